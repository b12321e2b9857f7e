#include "compiler/plan/plan.h"
#include "compiler/prepare/prepare.h"
#include "ir/builder.h"
#include "lower/op.h"

static void unshare(plait_builder *b, plait_value **use) {
  const plait_op *op = plait_unreshaped(*use)->op;
  if (!op || plait_is_program_constant(op)) return;
  if (op->code != PLAIT_OP_CONSTANT && op->code != PLAIT_OP_IOTA &&
      op->code != PLAIT_OP_BROADCAST_IN_DIM) {
    return;
  }

  b->location = op->location;
  plait_value *own =
      plait_build_finish(b, plait_build_like(b, op, op->operands), plait_result(op, 0)->shape);
  *use = plait_build_reshape(b, own, (plait_ints){(*use)->shape.dims, (*use)->shape.rank});
}

static void unshare_in(plait_module *module, plait_block *block) {
  plait_op_list ops = block->ops;
  block->ops = (plait_op_list){0};
  plait_builder b = {module, block};
  PLAIT_EACH (op, ops) {
    for (int i = 0; i < plait_op_updated_operands(op); i++) unshare(&b, &op->operands.items[i]);
    PLAIT_PUSH(module->arena, block->ops, op);
    if (!plait_op_has_trait(op, PLAIT_CONTROL)) continue;
    PLAIT_EACH (region, op->regions) unshare_in(module, region);
  }
  for (int i = 0; i < block->results.count; i++) unshare(&b, &block->results.items[i]);
}

plait_status plait_unshare_fills(plait_module *module) {
  unshare_in(module, module->main->body);
  return NULL;
}
