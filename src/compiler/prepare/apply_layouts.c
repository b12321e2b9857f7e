#include "compiler/layouts.h"
#include "compiler/prepare/prepare.h"
#include "ir/rewrite.h"

static bool transpose_around(plait_builder *outer, plait_op *op) {
  if (op->code != PLAIT_OP_CUSTOM_CALL) return false;
  plait_builder b = {outer->module, outer->block, outer->location}; /* the new call is final */
  plait_arena *arena = b.module->arena;

  plait_values operands = {0}, results = {0};
  PLAIT_EACH (operand, op->operands) {
    plait_ints layout = plait_call_layout(op, PLAIT_ATTR_OPERAND_LAYOUTS, operand_at);
    PLAIT_PUSH(arena, operands, plait_build_stored(&b, operand, layout));
  }
  plait_op *call = plait_build_like(&b, op, operands);
  plait_build_append(&b, call);
  PLAIT_EACH (result, op->results) {
    plait_ints layout = plait_call_layout(op, PLAIT_ATTR_RESULT_LAYOUTS, result_at);
    plait_value *stored =
        plait_op_add_result(b.module, call, plait_stored_shape(arena, result->shape, layout));
    PLAIT_PUSH(arena, results, plait_build_logical(&b, stored, layout));
  }
  return plait_replace_all(op, results);
}

plait_status plait_apply_layouts(plait_module *module) {
  plait_rewrite(module, module->main->body, transpose_around, NULL);
  return NULL;
}
