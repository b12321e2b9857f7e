#include "compiler/prepare/prepare.h"
#include "ir/dimensions.h"
#include "ir/rewrite.h"

enum { SMALLEST_WIDENED = 1024 }; /* in elements; below this, the seams cost more than a copy */

static bool widen(plait_builder *b, plait_op *op) {
  if (op->code != PLAIT_OP_DYNAMIC_UPDATE_SLICE) return false;
  plait_value *whole = plait_operand(op, 0), *update = plait_operand(op, 1);
  int64_t count = plait_shape_count(whole->shape), low[PLAIT_MAX_RANK], high[PLAIT_MAX_RANK];
  bool is_computed = update->op && plait_op_has_trait(update->op, PLAIT_ELEMENTWISE);
  if (!is_computed || count < SMALLEST_WIDENED ||
      plait_shape_count(update->shape) < count - count / 4 || !plait_find_fixed_starts(op, low)) {
    return false;
  }
  for (int d = 0; d < whole->shape.rank; d++) {
    high[d] = whole->shape.dims[d] - update->shape.dims[d] - low[d];
  }

  plait_value *yes = plait_build_filled(b, plait_shape_with_element(update->shape, PLAIT_BOOL), 1);
  plait_value *no = plait_build_filled(b, (plait_shape){PLAIT_BOOL}, 0);
  plait_value *zero = plait_build_filled(b, (plait_shape){whole->shape.element}, 0);
  plait_value *is_inside = plait_build_pad(b, yes, no, low, high);
  update = plait_build_pad(b, update, zero, low, high);
  return plait_replace(op, plait_build_select(b, is_inside, update, whole));
}

plait_status plait_widen_updates(plait_module *module) {
  plait_rewrite(module, module->main->body, widen, NULL);
  return NULL;
}
