/* Makes a stage of each op with stored results, and finds what it reads through its inlined ops. */
#include "compiler/plan/plan.h"
#include "ir/dimensions.h"
#include "lower/fold.h"
#include "lower/op.h"

/* How a stage has reached a value so far. */
typedef struct {
  const plait_stage *stage;
  int read; /* its position among the stage's reads, if the value is stored */
  int64_t rows;
  bool same_index;
} visit;

typedef struct {
  plait_planner *p;
  visit *visits; /* by value id */
  plait_stage *stage;
  int64_t own_work; /* of the stage's op alone */
} finder;

static plait_read *read_of(finder *f, plait_value *value) {
  visit *seen = &f->visits[value->id];
  if (seen->stage != f->stage) {
    *seen = (visit){f->stage, f->stage->reads.count};
    PLAIT_PUSH(f->p->arena, f->stage->reads, (plait_read){value, .same_index = true});
  }
  return &f->stage->reads.items[seen->read];
}

static void follow_operands(finder *f, const plait_op *op, int64_t rows, bool same_index);

/* A value is followed again only if the new way to it allows fewer rows or loses the index. Each
 * time the rows at least halve, so that happens just a few times. */
static void follow(finder *f, plait_value *value, int64_t rows, bool same_index) {
  if (plait_plan_of(f->p, value)->is_stored) {
    plait_read *read = read_of(f, value);
    read->is_read = true;
    read->rows = plait_gcd(read->rows, rows);
    read->same_index &= same_index;
    return;
  }

  visit *seen = &f->visits[value->id];
  if (seen->stage == f->stage) {
    rows = plait_gcd(rows, seen->rows);
    same_index &= seen->same_index;
    if (rows == seen->rows && same_index == seen->same_index) return;
  } else {
    int64_t count = plait_min(plait_shape_count(value->shape), f->own_work);
    int64_t work = plait_saturating_mul(count, plait_inline_cost(value->op));
    f->stage->work = plait_saturating_add(f->stage->work, work);
  }
  *seen = (visit){f->stage, .rows = rows, .same_index = same_index};
  follow_operands(f, value->op, rows, same_index);
}

static void follow_whole(void *f, plait_value *value) {
  follow(f, value, 1, false);
}

/* `rows` and `same_index` describe the way from the stage to the op. 0 rows is no limit yet. */
static void follow_operands(finder *f, const plait_op *op, int64_t rows, bool same_index) {
  for (int i = plait_op_updated_operands(op); i < op->operands.count; i++) {
    follow(f, plait_operand(op, i), plait_gcd(rows, plait_op_independent_rows(op, i)),
           same_index && plait_op_keeps_positions(op));
  }
  plait_visit_captures(f->p, op, follow_whole, f);
}

/* Within a small kernel a scatter takes its windows one by one, while a wide device stands idle. */
static int64_t waiting_work(const plait_planner *p, const plait_op *op) {
  enum { WORK_OF_A_WAIT = 1024 };
  if (!p->device->is_wide || op->code != PLAIT_OP_SCATTER) return 0;
  const plait_value *indices = plait_operand(op, op->results.count);
  return plait_saturating_mul(plait_shape_count(indices->shape), WORK_OF_A_WAIT);
}

static void find_reads(finder *f, plait_stage *stage) {
  const plait_op *op = stage->op;
  f->stage = stage;
  if (plait_op_find(op, PLAIT_ATTR_IS_UNREAD)) return;
  int updated = plait_op_updated_operands(op);
  for (int i = 0; i < updated; i++) read_of(f, plait_unreshaped(plait_operand(op, i)))->updates++;

  if (stage->kind == PLAIT_STEP_LOOPS) {
    f->own_work = plait_op_work(op);
    stage->work = plait_saturating_mul(f->own_work, 1 + plait_inline_cost(op) / 2);
    stage->work = plait_saturating_add(stage->work, waiting_work(f->p, op));
    follow_operands(f, op, 0, true);
  } else if (stage->kind == PLAIT_STEP_ROUTINE) {
    const plait_routine_call *call = plait_plan_of(f->p, plait_result(op, 0))->call;
    for (int i = 0; i < plait_routine_operand_count(&call->routine); i++) {
      bool is_addend = i == PLAIT_ADDEND_OPERAND && call->routine.epilogue.has_addend;
      follow(f, call->operands[i].value, 1, is_addend);
    }
  } else {
    for (int i = updated; i < op->operands.count; i++) follow_whole(f, plait_operand(op, i));
    PLAIT_EACH (region, stage->regions) {
      PLAIT_EACH (value, region->captures) follow_whole(f, value);
    }
  }
}

static bool needs_stage(const plait_planner *p, const plait_op *op) {
  if (!op->results.count) return plait_op_has_effects(op);
  if (!plait_plan_of(p, plait_result(op, 0))->is_stored) return false;
  return !plait_is_program_constant(op);
}

static void note_capture(const plait_planner *p, plait_block_plan *plan, plait_value *value) {
  if (plait_plan_of(p, value)->block != plan->block) PLAIT_PUSH(p->arena, plan->captures, value);
}

static plait_block_plan *plan_block(finder *f, plait_block *block) {
  plait_planner *p = f->p;
  plait_block_plan *plan = PLAIT_NEW(p->arena, plait_block_plan);
  plan->block = block;
  PLAIT_PUSH(p->arena, p->blocks, plan);

  PLAIT_EACH (op, block->ops) {
    if (!needs_stage(p, op)) continue;
    plait_stage *stage = PLAIT_NEW(p->arena, plait_stage);
    *stage = (plait_stage){op, plait_step_kind_of(p, op)};
    for (int i = 0; stage->kind == PLAIT_STEP_CONTROL && i < op->regions.count; i++) {
      PLAIT_PUSH(p->arena, stage->regions, plan_block(f, op->regions.items[i]));
    }
    find_reads(f, stage);
    PLAIT_EACH (read, stage->reads) note_capture(p, plan, read.value);
    PLAIT_EACH (result, op->results) plait_plan_of(p, result)->stage = stage;
    PLAIT_PUSH(p->arena, plan->stages, stage);
  }
  PLAIT_EACH (result, block->results) note_capture(p, plan, plait_unreshaped(result));
  return plan;
}

void plait_make_stages(plait_planner *p) {
  finder f = {p, PLAIT_NEW_ARRAY(p->arena, visit, p->module->value_count)};
  plan_block(&f, p->module->main->body);
}
