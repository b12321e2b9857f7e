#include "compiler/plan/plan.h"

#include "lower/op.h"

plait_step_kind plait_step_kind_of(const plait_planner *p, const plait_op *op) {
  if (plait_op_has_trait(op, PLAIT_CONTROL)) return PLAIT_STEP_CONTROL;
  if (op->results.count && plait_plan_of(p, plait_result(op, 0))->call) return PLAIT_STEP_ROUTINE;
  return plait_op_has_lowering(op) ? PLAIT_STEP_LOOPS : PLAIT_STEP_FOREIGN;
}

bool plait_is_program_constant(const plait_op *op) {
  enum { MOST_BYTES_IN_A_KERNEL = 1024 };
  if (op->code != PLAIT_OP_CONSTANT) return false;
  plait_literal literal = plait_op_literal(op);
  return !literal.is_splat && plait_shape_bytes(literal.shape) > MOST_BYTES_IN_A_KERNEL;
}

int plait_inline_cost(const plait_op *op) {
  enum { COSTLY = 12 };
  if (plait_op_has_trait(op, PLAIT_COSTLY)) return COSTLY;
  switch (op->code) {
    case PLAIT_OP_MAP: /* never free, so that one which another's region captures is stored */
      return COSTLY * (int)plait_max(op->regions.items[0]->ops.count, 1);
    case PLAIT_OP_CONCATENATE:
    case PLAIT_OP_GATHER:
    case PLAIT_OP_PAD:
      return op->operands.count;
    case PLAIT_OP_CONSTANT:
      return 0;
    default:
      return plait_op_has_trait(op, PLAIT_MOVES_DATA) ? 0 : 1;
  }
}

static void visit_outer(const plait_planner *p, plait_values values, plait_value_visitor *visit,
                        void *context) {
  PLAIT_EACH (value, values) {
    if (plait_plan_of(p, value)->block) visit(context, value);
  }
}

void plait_visit_captures(const plait_planner *p, const plait_op *op, plait_value_visitor *visit,
                          void *context) {
  PLAIT_EACH (region, op->regions) {
    PLAIT_EACH (inner, region->ops) {
      visit_outer(p, inner->operands, visit, context);
      plait_visit_captures(p, inner, visit, context);
    }
    visit_outer(p, region->results, visit, context);
  }
}

static void visit_stage(const plait_planner *p, const plait_stage *stage,
                        plait_storage_visitor *visit, void *context) {
  PLAIT_EACH (read, stage->reads) {
    plait_storage *storage = plait_storage_of(p, read.value);
    if (storage && read.is_read) visit(context, storage, false);
  }
  PLAIT_EACH (result, stage->op->results) {
    plait_storage *storage = plait_storage_of(p, result);
    if (storage) visit(context, storage, true);
  }
}

void plait_visit_storage(const plait_planner *p, const plait_step *step, bool enters_regions,
                         plait_storage_visitor *visit, void *context) {
  if (step->kind == PLAIT_STEP_COPY) {
    visit(context, step->from, false);
    visit(context, step->to, true);
  }
  if (step->workspace) visit(context, step->workspace, true);

  PLAIT_EACH (stage, step->stages) {
    visit_stage(p, stage, visit, context);
    if (!enters_regions) continue;
    PLAIT_EACH (region, stage->regions) {
      PLAIT_EACH (inner, region->steps) plait_visit_storage(p, inner, true, visit, context);
    }
  }
}
