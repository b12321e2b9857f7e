/* Chooses which values are stored. Every other value is computed inside the stages that use it.
 *
 * Walking back from the results, each use asks for its operand in a context: a stage together with
 * the way that it indexes. A value that is wanted in one context, once per element, is inlined for
 * free. Otherwise inlining repeats work, so only cheap values are inlined. Storing costs little
 * when in doubt, since grouping keeps a value in registers or cache if its readers are near. */
#include "compiler/plan/plan.h"
#include "compiler/routines/routines.h"
#include "ir/dimensions.h"
#include "lower/fold.h"
#include "lower/op.h"

enum {
  MANY_CONTEXTS = -1,
  CHEAP_COST = 6,
  CHEAP_IN_SCALARS = 8,
  SHORTEST_FUSED_WINDOW = 8,
  DEEPEST_CHAIN = 200, /* bounds the recursion of lowering */
  MOST_SEAMS = 7,      /* in the concatenations inlined into each other; a loop splits at each */
};

typedef struct {
  /* Of the expression that inlining would build. */
  int cost, loads, depth, seams;

  bool must_store;
  bool is_updated; /* some op overwrites it in place */
  bool is_carried; /* by a loop, whose next state may overwrite it */

  int context;      /* 0 while nothing wants it */
  bool is_repeated; /* some element is wanted many times */
} facts;

typedef struct {
  plait_planner *p;
  facts *facts;
  int context_count;
  const plait_block *block;
} fuser;

static facts *facts_of(const fuser *f, const plait_value *value) {
  return &f->facts[value->id];
}

/* Worth computing again in each context that wants it. */
static bool is_cheap(const facts *x) {
  return x->cost <= CHEAP_COST && x->loads <= 1;
}

/* Worth computing again even for each use of an element. */
static bool is_free(const facts *x) {
  return !x->cost || (!x->loads && x->cost <= CHEAP_COST / 2);
}

static int64_t count_of(const plait_value *value) {
  return plait_shape_count(value->shape);
}

/* Whether the op asks for an element of the operand more than once. */
static bool repeats_operand(const plait_op *op, int operand) {
  switch (op->code) {
    case PLAIT_OP_BROADCAST_IN_DIM:
    case PLAIT_OP_DOT_GENERAL:
    case PLAIT_OP_GATHER:
      return plait_op_work(op) > count_of(plait_operand(op, operand));
    case PLAIT_OP_DYNAMIC_SLICE:
    case PLAIT_OP_DYNAMIC_UPDATE_SLICE:
    case PLAIT_OP_PAD:
    case PLAIT_OP_SCATTER:
      return false; /* their indices and padding leave the inner loops */
    case PLAIT_OP_CUMULATIVE:
    case PLAIT_OP_REDUCE:
      return operand >= op->results.count;
    default:
      return !plait_op_can_inline(op);
  }
}

/* Forwards: what inlining each value would cost. */

static bool can_be_inlined(const plait_op *op) {
  return plait_op_can_inline(op) && !plait_is_program_constant(op) &&
         !plait_op_find(op, PLAIT_ATTR_IS_KEPT);
}

static int accumulate(const plait_op *op, int total, int more) {
  bool picks_one = op->code == PLAIT_OP_CONCATENATE; /* of its operands for each element */
  return (int)(picks_one ? plait_max(total, more) : plait_min(total + more, INT16_MAX));
}

static void add_operand_cost(const fuser *f, facts *sum, const plait_op *op, int position) {
  const plait_value *operand = plait_operand(op, position);
  if (position && operand == plait_operand(op, position - 1)) return;

  const facts *x = facts_of(f, operand);
  bool is_repeated = repeats_operand(op, position);
  bool is_loaded = x->must_store || (is_repeated && !is_free(x)) ||
                   (f->p->use_counts[operand->id] > 1 && !is_cheap(x));
  if (!x->must_store) sum->depth = (int)plait_max(sum->depth, x->depth + 1);
  if (count_of(operand) == 1 && count_of(plait_result(op, 0)) > 1) return; /* it leaves the loop */
  if (!is_loaded) sum->cost = accumulate(op, sum->cost, x->cost);
  int seams = is_loaded ? 0 : x->seams;
  sum->seams =
      op->code == PLAIT_OP_CONCATENATE ? sum->seams + seams : (int)plait_max(sum->seams, seams);

  /* What is broadcast stays in cache, so loading it again is nothing to avoid. */
  bool is_small = op->code == PLAIT_OP_BROADCAST_IN_DIM && is_repeated;
  if (!is_small) sum->loads = accumulate(op, sum->loads, is_loaded ? 1 : x->loads);
}

static void estimate_op(const fuser *f, const plait_op *op) {
  if (!can_be_inlined(op)) {
    PLAIT_EACH (result, op->results) facts_of(f, result)->must_store = true;
    return;
  }
  facts *x = facts_of(f, plait_result(op, 0));
  for (int i = 0; i < op->operands.count; i++) add_operand_cost(f, x, op, i);
  x->cost += plait_inline_cost(op);
  if (op->code == PLAIT_OP_CONCATENATE) x->seams += op->operands.count - 1;
  x->must_store =
      (x->depth > DEEPEST_CHAIN || x->seams > MOST_SEAMS) && op->code != PLAIT_OP_RESHAPE;
}

static void estimate_block(const fuser *f, const plait_block *block) {
  PLAIT_EACH (parameter, block->parameters) {
    *plait_plan_of(f->p, parameter) = (plait_value_plan){block, .is_stored = true};
    facts_of(f, parameter)->must_store = true;
    facts_of(f, parameter)->is_carried = block != f->p->module->main->body;
  }
  PLAIT_EACH (op, block->ops) {
    PLAIT_EACH (result, op->results) plait_plan_of(f->p, result)->block = block;
    for (int i = 0; i < plait_op_updated_operands(op); i++) {
      facts_of(f, plait_unreshaped(plait_operand(op, i)))->is_updated = true;
    }
    estimate_op(f, op);
    if (!plait_op_has_trait(op, PLAIT_CONTROL)) continue;
    PLAIT_EACH (region, op->regions) estimate_block(f, region);
  }
}

/* Backwards: who wants each value. */

static void want(fuser *f, const plait_value *value, int context, bool is_repeated) {
  facts *x = facts_of(f, value);
  x->context = !x->context || x->context == context ? context : MANY_CONTEXTS;
  x->is_repeated |= is_repeated || plait_plan_of(f->p, value)->block != f->block;
}

static void want_repeatedly(void *f, plait_value *value) {
  want(f, value, MANY_CONTEXTS, true);
}

static void want_stored(fuser *f, plait_value *value) {
  value = plait_unreshaped(value);
  want_repeatedly(f, value);
  facts_of(f, value)->must_store = true;
}

/* A scatter takes short windows one by one, with no vectors. That suits only what is cheap, and
 * only if threads share the scatter. */
static bool is_too_slow_in_scatter(const fuser *f, const plait_op *op, const plait_value *operand) {
  if (op->code != PLAIT_OP_SCATTER) return false;
  int64_t work = plait_op_work(op), indices = count_of(plait_operand(op, op->results.count));
  if (work <= SHORTEST_FUSED_WINDOW || work >= SHORTEST_FUSED_WINDOW * indices) return false;
  bool is_shared = plait_op_ints(op, PLAIT_ATTR_INPUT_BATCHING_DIMS).count;
  return !is_shared || facts_of(f, operand)->cost > CHEAP_IN_SCALARS;
}

static void want_operands(fuser *f, const plait_op *op, int context, bool is_repeated) {
  int updated = plait_op_updated_operands(op);
  PLAIT_EACH (operand, op->operands) {
    bool keeps_context = context == MANY_CONTEXTS || plait_op_keeps_positions(op);
    if (operand_at < updated) {
      want_stored(f, operand);
    } else {
      want(
          f, operand, keeps_context ? context : ++f->context_count,
          is_repeated || repeats_operand(op, operand_at) || is_too_slow_in_scatter(f, op, operand));
    }
  }
  plait_visit_captures(f->p, op, want_repeatedly, f);
}

/* Reading a part of a value later, inside some other stage, would keep the value from being updated
 * in place before then. */
static bool must_read_early(const fuser *f, const plait_op *op) {
  bool selects = op->code == PLAIT_OP_DYNAMIC_SLICE || op->code == PLAIT_OP_SLICE ||
                 op->code == PLAIT_OP_GATHER;
  if (!selects || count_of(plait_result(op, 0)) >= count_of(plait_operand(op, 0))) return false;
  const facts *whole = facts_of(f, plait_unreshaped(plait_operand(op, 0)));
  return whole->is_updated || (whole->is_carried && facts_of(f, plait_result(op, 0))->is_repeated);
}

static bool is_inlined(const fuser *f, const plait_op *op) {
  if (op->code == PLAIT_OP_RESHAPE) return true;
  if (!plait_op_can_inline(op)) return false;
  const facts *x = facts_of(f, plait_result(op, 0));
  if (x->must_store || must_read_early(f, op)) return false;
  if (x->is_repeated) return is_free(x);
  return x->context != MANY_CONTEXTS || is_cheap(x);
}

static bool is_wanted(const fuser *f, const plait_op *op) {
  PLAIT_EACH (result, op->results) {
    if (facts_of(f, result)->context) return true;
  }
  return plait_op_has_effects(op);
}

static void decide_block(fuser *f, const plait_block *block);

static void decide_op(fuser *f, plait_op *op) {
  plait_routine_call *call = plait_match_routine(f->p, op);
  if (!call && is_inlined(f, op)) {
    const facts *x = facts_of(f, plait_result(op, 0));
    want_operands(f, op, x->context, x->is_repeated);
    return;
  }

  if (!call) call = plait_match_stored_op(f->p, op);
  PLAIT_EACH (result, op->results) plait_plan_of(f->p, result)->is_stored = true;
  if (call) {
    plait_plan_of(f->p, plait_result(op, 0))->call = call;
    for (int i = 0; i < plait_routine_operand_count(&call->routine); i++) {
      want_stored(f, call->operands[i].value);
    }
  } else if (plait_op_has_lowering(op)) {
    want_operands(f, op, ++f->context_count, false);
  } else {
    PLAIT_EACH (operand, op->operands) want_stored(f, operand);
  }

  if (!plait_op_has_trait(op, PLAIT_CONTROL)) return;
  PLAIT_EACH (region, op->regions) decide_block(f, region);
}

static void decide_block(fuser *f, const plait_block *block) {
  const plait_block *outer = f->block;
  f->block = block;
  PLAIT_EACH (result, block->results) want_stored(f, result);
  for (int i = block->ops.count - 1; i >= 0; i--) {
    if (is_wanted(f, block->ops.items[i])) decide_op(f, block->ops.items[i]);
  }
  f->block = outer;
}

void plait_choose_stored_values(plait_planner *p) {
  int count = p->module->value_count;
  p->values = PLAIT_NEW_ARRAY(p->arena, plait_value_plan, count);
  fuser f = {p, PLAIT_NEW_ARRAY(p->arena, facts, count)};
  estimate_block(&f, p->module->main->body);
  decide_block(&f, p->module->main->body);
}
