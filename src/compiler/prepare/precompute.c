/* Folding in the simplifier interprets each op, which suits a few elements. Here the ops that
 * depend only on constants are fused into kernels, which run natively on this machine. */
#include "compiler/plan/plan.h"
#include "compiler/prepare/prepare.h"
#include "ir/combiner.h"
#include "ir/literal.h"
#include "ir/rewrite.h"
#include "lower/fold.h"
#include "lower/op.h"
#include "passes/passes.h"

enum {
  SMALLEST_SOURCE = 16 * 1024, /* in bytes */
  WORK_PER_BYTE = 8,           /* of the large constants, for all the ops together */
  DEEPEST_CHAIN = 64,
};

typedef struct {
  bool is_known;
  bool computes;        /* it is more than a rearrangement of constants */
  int64_t source_bytes; /* of the largest constant that it comes from */
  int depth;
  int known_uses;

  bool is_needed;
  void *data;   /* once it has memory */
  int last_job; /* that has reached it, counting from 1 */
} value_state;

typedef struct {
  plait_module *module;
  const int *uses;
  value_state *values;
  int64_t budget;
  PLAIT_LIST(plait_host_job) jobs;

  /* Of the job being made. */
  plait_lowering *l;
  PLAIT_LIST(void *) buffers;
} precomputer;

static value_state *state_of(const precomputer *c, const plait_value *value) {
  return &c->values[value->id];
}

/* What is known, and what it takes. */

static bool has_closed_regions(const plait_op *op) {
  PLAIT_EACH (region, op->regions) {
    if (plait_region_lone_op(region) == PLAIT_OP_COUNT) return false;
  }
  return true;
}

static void classify(precomputer *c, const plait_op *op) {
  if (op->results.count != 1 || !plait_op_has_lowering(op) || !has_closed_regions(op)) return;
  const plait_value *result = plait_result(op, 0);
  value_state found = {true, op->operands.count && !plait_op_has_trait(op, PLAIT_MOVES_DATA)};
  if (plait_is_program_constant(op)) {
    found.source_bytes = plait_shape_bytes(result->shape);
    found.data = (void *)plait_op_literal(op).data;
  }
  PLAIT_EACH (operand, op->operands) {
    const value_state *from = state_of(c, operand);
    if (!from->is_known) return;
    found.computes |= from->computes;
    found.source_bytes = plait_max(found.source_bytes, from->source_bytes);
    found.depth = (int)plait_max(found.depth, from->depth + 1);
  }

  int64_t work = op->operands.count ? plait_op_work(op) : 0;
  bool grows = found.source_bytes && plait_shape_bytes(result->shape) > found.source_bytes;
  if (grows || work > c->budget || found.depth > DEEPEST_CHAIN) return;
  c->budget -= work;
  *state_of(c, result) = found;
  PLAIT_EACH (operand, op->operands) state_of(c, operand)->known_uses++;
}

static bool becomes_constant(const precomputer *c, const plait_value *value) {
  const value_state *state = state_of(c, value);
  return state->is_known && state->computes && state->source_bytes >= SMALLEST_SOURCE &&
         state->known_uses < c->uses[value->id];
}

static void find_needs(const precomputer *c, const plait_block *body) {
  for (int i = body->ops.count - 1; i >= 0; i--) {
    const plait_op *op = body->ops.items[i];
    if (op->results.count != 1) continue;
    value_state *state = state_of(c, plait_result(op, 0));
    state->is_needed |= becomes_constant(c, plait_result(op, 0));
    PLAIT_EACH (operand, op->operands) state_of(c, operand)->is_needed |= state->is_needed;
  }
}

/* Kernels. A value with several uses gets memory, so that no kernel repeats work. */

static bool gets_memory(const precomputer *c, const plait_op *op) {
  const plait_value *result = plait_result(op, 0);
  return op->operands.count &&
         (becomes_constant(c, result) || !plait_op_can_inline(op) || c->uses[result->id] > 1);
}

static plait_node *place(precomputer *c, const plait_value *value, bool is_written) {
  plait_node *address =
      plait_k_buffer(c->l->b, c->buffers.count, plait_shape_bytes(value->shape), is_written);
  PLAIT_PUSH(c->module->arena, c->buffers, state_of(c, value)->data);
  plait_lowering_place(c->l, value, address, NULL);
  return address;
}

static void place_sources(precomputer *c, const plait_op *op) {
  PLAIT_EACH (operand, op->operands) {
    value_state *state = state_of(c, operand);
    if (state->last_job > c->jobs.count) continue;
    state->last_job = c->jobs.count + 1;
    if (state->data) {
      place(c, operand, false);
    } else {
      place_sources(c, operand->op);
    }
  }
}

static void add_job(precomputer *c, const plait_op *op) {
  plait_arena *arena = c->module->arena;
  const plait_value *result = plait_result(op, 0);
  state_of(c, result)->data =
      plait_arena_allocate(arena, (size_t)plait_shape_bytes(result->shape), 1);
  c->l = plait_lowering_create(plait_kbuilder_create(arena, "precompute"), c->uses);
  c->buffers = (__typeof__(c->buffers)){0};

  place_sources(c, op);
  plait_node *address = place(c, result, true);
  if (plait_op_updated_operands(op)) plait_lower_copy(c->l, plait_operand(op, 0), address);
  plait_lower_op(c->l, op, plait_whole_part(c->l));
  PLAIT_PUSH(arena, c->jobs, (plait_host_job){plait_kbuilder_finish(c->l->b), c->buffers.items});
}

static bool replace_by_constant(plait_builder *b, plait_op *op) {
  const precomputer *c = b->context;
  if (op->code == PLAIT_OP_CONSTANT || op->results.count != 1) return false;
  const plait_value *result = plait_result(op, 0);
  if (!becomes_constant(c, result)) return false;
  plait_literal literal = {result->shape, state_of(c, result)->data};
  return plait_replace(op, plait_build_constant(b, plait_literal_compact(literal)));
}

plait_status plait_precompute(plait_module *module, plait_host_runner *run) {
  plait_block *body = module->main->body;
  precomputer c = {module};
  PLAIT_EACH (op, body->ops) {
    int64_t bytes =
        plait_is_program_constant(op) ? plait_shape_bytes(plait_result(op, 0)->shape) : 0;
    if (bytes >= SMALLEST_SOURCE) c.budget += WORK_PER_BYTE * bytes;
  }
  if (!c.budget || !run) return NULL;

  c.uses = plait_count_uses(module, body);
  c.values = PLAIT_NEW_ARRAY(module->arena, value_state, module->value_count);
  PLAIT_EACH (op, body->ops) classify(&c, op);
  find_needs(&c, body);
  PLAIT_EACH (op, body->ops) {
    bool is_needed = op->results.count == 1 && state_of(&c, plait_result(op, 0))->is_needed;
    if (is_needed && gets_memory(&c, op)) add_job(&c, op);
  }
  if (!c.jobs.count) return NULL;

  PLAIT_TRY(run(c.jobs.items, c.jobs.count));
  plait_rewrite(module, body, replace_by_constant, &c);
  return plait_remove_dead_code(module);
}
