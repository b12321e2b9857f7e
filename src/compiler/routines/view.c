#include "compiler/routines/view.h"

enum { MOST_OPS_LOOKED_THROUGH = 8 };

plait_view plait_dense_view(plait_arena *arena, plait_value *value) {
  plait_view view = {value, .strides = PLAIT_NEW_ARRAY(arena, int64_t, value->shape.rank)};
  plait_shape_strides(value->shape, view.strides);
  return view;
}

/* A reshape keeps a view strided if the dimensions that it merges continue each other. */
static bool reshape_strides(plait_shape from, const int64_t *old, plait_shape to,
                            int64_t *strides) {
  int next = from.rank - 1;
  int64_t left = 1, stride = 1; /* of the merged dimension being handed out */
  for (int d = to.rank - 1; d >= 0; d--) {
    for (; left % to.dims[d]; next--) {
      if (from.dims[next] == 1) continue;
      if (left == 1) stride = old[next];
      if (old[next] != left * stride) return false;
      left *= from.dims[next];
    }
    strides[d] = stride;
    stride *= to.dims[d];
    left /= to.dims[d];
  }
  return true;
}

/* Turns a view of the op's operand into one of its result, whose strides start as zeros. */
static bool apply(const plait_op *op, const int64_t *old, plait_view *view) {
  plait_shape from = plait_operand(op, 0)->shape, to = plait_result(op, 0)->shape;
  if (op->code == PLAIT_OP_RESHAPE) return reshape_strides(from, old, to, view->strides);

  for (int d = 0; d < from.rank; d++) {
    if (op->code == PLAIT_OP_TRANSPOSE) {
      view->strides[d] = old[plait_op_ints(op, PLAIT_ATTR_PERMUTATION).items[d]];
    } else if (op->code == PLAIT_OP_BROADCAST_IN_DIM) {
      if (from.dims[d] > 1)
        view->strides[plait_op_ints(op, PLAIT_ATTR_BROADCAST_DIMENSIONS).items[d]] = old[d];
    } else if (op->code == PLAIT_OP_SLICE) {
      view->offset += old[d] * plait_op_ints(op, PLAIT_ATTR_START_INDICES).items[d];
      if (to.dims[d] > 1)
        view->strides[d] = old[d] * plait_op_ints(op, PLAIT_ATTR_STRIDES).items[d];
    } else {
      bool is_reversed = plait_ints_contain(plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), d);
      if (is_reversed) view->offset += old[d] * (from.dims[d] - 1);
      view->strides[d] = is_reversed ? -old[d] : old[d];
    }
  }
  return true;
}

static bool is_strided(const plait_op *op) {
  return op->code == PLAIT_OP_RESHAPE || op->code == PLAIT_OP_TRANSPOSE ||
         op->code == PLAIT_OP_SLICE || op->code == PLAIT_OP_BROADCAST_IN_DIM ||
         op->code == PLAIT_OP_REVERSE;
}

static bool has_contiguous_dim(plait_shape shape, const int64_t *strides) {
  for (int d = 0; d < shape.rank; d++) {
    if (shape.dims[d] > 1 && strides[d] == 1) return true;
  }
  return false;
}

static bool is_widened_half(const plait_value *value) {
  if (value->shape.element != PLAIT_F32 || !plait_made_by(value, PLAIT_OP_CONVERT)) return false;
  plait_element from = plait_operand(value->op, 0)->shape.element;
  return from == PLAIT_BF16 || from == PLAIT_F16;
}

static plait_view look_through(plait_arena *arena, plait_value *value, bool widens, int ops_left) {
  if (widens && is_widened_half(value))
    return look_through(arena, plait_operand(value->op, 0), widens, ops_left);
  if (widens && value->op && plait_op_find(value->op, PLAIT_ATTR_IS_KEPT)) ops_left = 0;
  if (ops_left && value->op && is_strided(value->op) && plait_shape_count(value->shape)) {
    plait_view inner = look_through(arena, plait_operand(value->op, 0), widens, ops_left - 1);
    plait_view view = {inner.base, inner.offset,
                       PLAIT_NEW_ARRAY(arena, int64_t, value->shape.rank)};
    if (apply(value->op, inner.strides, &view) && has_contiguous_dim(value->shape, view.strides))
      return view;
  }
  return plait_dense_view(arena, value);
}

plait_view plait_deepest_view(plait_arena *arena, plait_value *value, bool widens) {
  return look_through(arena, value, widens, MOST_OPS_LOOKED_THROUGH);
}
