#include "compiler/prepare/prepare.h"
#include "ir/rewrite.h"

/* The product is left with a stated precision, so a second run passes it by. */
static bool round_product(plait_builder *b, plait_op *op) {
  const plait_attr *stated = plait_op_find(op, PLAIT_ATTR_PRECISION);
  if (!stated || stated->integer != PLAIT_UNSTATED_PRECISION) return false;

  plait_precision precision = *(const plait_precision *)b->context;
  plait_op_set_int(
      b->module, op, PLAIT_ATTR_PRECISION,
      precision == PLAIT_PRECISION_FULL ? PLAIT_HIGHEST_PRECISION : PLAIT_HIGH_PRECISION);
  if (precision == PLAIT_PRECISION_FULL || plait_operand(op, 0)->shape.element != PLAIT_F32) {
    return false;
  }
  PLAIT_EACH (x, op->operands) {
    op->operands.items[x_at] = precision == PLAIT_PRECISION_BF16
                                   ? plait_build_convert(b, x, PLAIT_BF16)
                                   : plait_build_tf32(b, x);
  }
  return false;
}

void plait_round_factors(plait_module *module, plait_precision precision) {
  if (precision == PLAIT_PRECISION_DEFAULT) return;
  plait_rewrite(module, module->main->body, round_product, &precision);
}
