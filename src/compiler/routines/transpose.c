/* Describes a transpose to a device, when a kernel would have to load its elements one by one. */
#include "compiler/routines/routines.h"
#include "compiler/routines/view.h"

/* In elements: of the whole, and of the two dimensions that trade places as the innermost. */
enum { SMALLEST_CALL = 1 << 14, SHORTEST_SIDE = 8 };

static bool swaps_long_dims(const plait_product_dims *dims) {
  int64_t read_run = 0, written_run = 0;
  for (int64_t d = 0; d < dims->count; d++) {
    plait_product_dim dim = dims->dims[d];
    if (dim.lhs == 1 && dim.result != 1) read_run = dim.size;
    if (dim.result == 1 && dim.lhs != 0) written_run = dim.size;
  }
  return plait_min(read_run, written_run) >= SHORTEST_SIDE;
}

bool plait_match_transpose(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  if (plait_match_transposed_product(p, op, call) &&
      plait_device_supports(p->device, &call->routine))
    return true;
  plait_value *result = plait_result(op, 0);
  if (plait_shape_count(result->shape) < SMALLEST_CALL) return false;
  plait_view view = plait_deepest_view(p->arena, result, false);
  if (view.base == result) return false;

  call->operands[0].value = view.base;
  call->operands[0].offset = view.offset;
  call->routine = plait_routine_make(PLAIT_ROUTINE_TRANSPOSE);
  plait_transposition *transposition = &call->routine.transposition;
  transposition->element = result->shape.element;
  const int64_t *dense = plait_dense_view(p->arena, result).strides;
  for (int d = 0; d < result->shape.rank; d++) {
    plait_product_dim dim = {result->shape.dims[d], view.strides[d], 0, dense[d]};
    if (!plait_product_dims_add(&transposition->dims, dim)) return false;
  }
  return swaps_long_dims(&transposition->dims);
}
