#include "ir/dimensions.h"

#include "ir/literal.h"

int plait_dot_free_dims(const plait_op *op, int operand, int64_t *dims) {
  plait_ints batch = plait_op_ints(
      op, operand ? PLAIT_ATTR_RHS_BATCHING_DIMENSIONS : PLAIT_ATTR_LHS_BATCHING_DIMENSIONS);
  plait_ints contracting = plait_op_ints(
      op, operand ? PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS : PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS);
  int count = 0;
  for (int d = 0; d < plait_operand(op, operand)->shape.rank; d++) {
    if (!plait_ints_contain(batch, d) && !plait_ints_contain(contracting, d)) dims[count++] = d;
  }
  return count;
}

bool plait_find_fixed_starts(const plait_op *op, int64_t *starts) {
  bool updates = op->code == PLAIT_OP_DYNAMIC_UPDATE_SLICE;
  plait_shape whole = plait_operand(op, 0)->shape;
  plait_shape window = (updates ? plait_operand(op, 1) : plait_result(op, 0))->shape;
  for (int d = 0; d < whole.rank; d++) {
    const plait_value *start = plait_operand(op, 1 + updates + d);
    int64_t last = whole.dims[d] - window.dims[d];
    if (last && !plait_made_by(start, PLAIT_OP_CONSTANT)) return false;
    int64_t wanted = last ? plait_literal_integer(plait_op_literal(start->op), 0) : 0;
    if (wanted < 0 && start->shape.element == PLAIT_U64) wanted = last;
    starts[d] = plait_min(plait_max(wanted, 0), last);
  }
  return true;
}

static bool is_one_if_present(const plait_op *op, plait_attr_key key, int d) {
  const plait_attr *attr = plait_op_find(op, key);
  return !attr || attr->ints.items[d] == 1;
}

bool plait_window_is_trivial(const plait_op *op, int d) {
  const int64_t *padding = plait_op_ints(op, PLAIT_ATTR_PADDING).items + (ptrdiff_t)2 * d;
  return is_one_if_present(op, PLAIT_ATTR_WINDOW_DIMENSIONS, d) &&
         is_one_if_present(op, PLAIT_ATTR_WINDOW_STRIDES, d) &&
         is_one_if_present(op, PLAIT_ATTR_BASE_DILATIONS, d) && !padding[0] && !padding[1];
}

/* The only dimension in which the window is not trivial, or -1. */
static int swept_dimension(const plait_op *op) {
  int found = -1;
  for (int d = 0; d < plait_operand(op, 0)->shape.rank; d++) {
    if (plait_window_is_trivial(op, d)) continue;
    if (found >= 0) return -1;
    found = d;
  }
  return found;
}

int plait_op_scanned_dim(const plait_op *op, bool *is_reversed) {
  if (op->code == PLAIT_OP_CUMULATIVE) {
    *is_reversed = plait_op_int(op, PLAIT_ATTR_REVERSE);
    return (int)plait_op_int(op, PLAIT_ATTR_DIMENSION);
  }
  int d = op->code == PLAIT_OP_REDUCE_WINDOW ? swept_dimension(op) : -1;
  if (d < 0) return -1;
  int64_t size = plait_operand(op, 0)->shape.dims[d];
  const int64_t *padding = plait_op_ints(op, PLAIT_ATTR_PADDING).items + (ptrdiff_t)2 * d;
  *is_reversed = padding[0] == 0;
  bool scans = plait_op_ints(op, PLAIT_ATTR_WINDOW_DIMENSIONS).items[d] == size &&
               is_one_if_present(op, PLAIT_ATTR_WINDOW_STRIDES, d) &&
               is_one_if_present(op, PLAIT_ATTR_BASE_DILATIONS, d) &&
               is_one_if_present(op, PLAIT_ATTR_WINDOW_DILATIONS, d) &&
               plait_min(padding[0], padding[1]) == 0 &&
               plait_max(padding[0], padding[1]) == size - 1;
  return scans ? d : -1;
}

bool plait_op_keeps_positions(const plait_op *op) {
  if (op->code == PLAIT_OP_BITCAST_CONVERT) {
    return plait_operand(op, 0)->shape.rank == plait_result(op, 0)->shape.rank;
  }
  return plait_op_has_trait(op, PLAIT_ELEMENTWISE) || op->code == PLAIT_OP_RESHAPE ||
         op->code == PLAIT_OP_MAP;
}

/* For ops whose result has the dimensions of the operand, in order. Sizes are compared later. */
static bool leaves_alone(const plait_op *op, int d) {
  switch (op->code) {
    case PLAIT_OP_BITCAST_CONVERT:
    case PLAIT_OP_DYNAMIC_SLICE:
    case PLAIT_OP_MAP:
    case PLAIT_OP_SLICE:
      return true;
    case PLAIT_OP_CONCATENATE:
    case PLAIT_OP_CUMULATIVE:
    case PLAIT_OP_SORT:
      return d != plait_op_int(op, PLAIT_ATTR_DIMENSION);
    case PLAIT_OP_PAD:
      return !plait_op_ints(op, PLAIT_ATTR_EDGE_PADDING_LOW).items[d] &&
             !plait_op_ints(op, PLAIT_ATTR_INTERIOR_PADDING).items[d];
    case PLAIT_OP_REVERSE:
      return !plait_ints_contain(plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), d);
    case PLAIT_OP_REDUCE_WINDOW:
    case PLAIT_OP_SELECT_AND_SCATTER:
      return plait_window_is_trivial(op, d);
    case PLAIT_OP_TOP_K:
      return d < plait_result(op, 0)->shape.rank - 1;
    case PLAIT_OP_FFT:
      return d < plait_result(op, 0)->shape.rank - plait_op_ints(op, PLAIT_ATTR_FFT_LENGTH).count;
    case PLAIT_OP_CHOLESKY:
    case PLAIT_OP_LU:
    case PLAIT_OP_QR:
    case PLAIT_OP_TRIANGULAR_SOLVE:
      return d < plait_result(op, 0)->shape.rank - 2;
    default:
      return plait_op_has_trait(op, PLAIT_ELEMENTWISE);
  }
}

static void trace_dot(const plait_op *op, int operand, int *sources) {
  plait_ints batch = plait_op_ints(
      op, operand ? PLAIT_ATTR_RHS_BATCHING_DIMENSIONS : PLAIT_ATTR_LHS_BATCHING_DIMENSIONS);
  for (int i = 0; i < batch.count; i++) sources[i] = (int)batch.items[i];

  int64_t free_dims[PLAIT_MAX_RANK];
  int count = plait_dot_free_dims(op, operand, free_dims);
  int first = operand ? plait_result(op, 0)->shape.rank - count : batch.count;
  for (int i = 0; i < count; i++) sources[first + i] = (int)free_dims[i];
}

void plait_indexing_dims(const plait_op *op, plait_piece_dim *dims) {
  bool gathers = op->code == PLAIT_OP_GATHER;
  plait_ints window =
      plait_op_ints(op, gathers ? PLAIT_ATTR_OFFSET_DIMS : PLAIT_ATTR_UPDATE_WINDOW_DIMS);
  plait_ints collapsed = plait_op_ints(
      op, gathers ? PLAIT_ATTR_COLLAPSED_SLICE_DIMS : PLAIT_ATTR_INSERTED_WINDOW_DIMS);
  plait_ints whole_batching = plait_op_ints(
      op, gathers ? PLAIT_ATTR_OPERAND_BATCHING_DIMS : PLAIT_ATTR_INPUT_BATCHING_DIMS);
  plait_ints indices_batching =
      plait_op_ints(op, gathers ? PLAIT_ATTR_START_INDICES_BATCHING_DIMS
                                : PLAIT_ATTR_SCATTER_INDICES_BATCHING_DIMS);
  const plait_value *pieces =
      gathers ? plait_result(op, 0) : plait_operand(op, op->results.count + 1);

  for (int d = 0, next_whole = 0, next_indices = 0; d < pieces->shape.rank; d++) {
    if (plait_ints_contain(window, d)) {
      while (plait_ints_contain(collapsed, next_whole) ||
             plait_ints_contain(whole_batching, next_whole))
        next_whole++;
      dims[d] = (plait_piece_dim){next_whole++, -1};
    } else {
      if (next_indices == plait_op_int(op, PLAIT_ATTR_INDEX_VECTOR_DIM)) next_indices++;
      int batch = plait_ints_find(indices_batching, next_indices);
      dims[d] =
          (plait_piece_dim){batch < 0 ? -1 : (int)whole_batching.items[batch], next_indices++};
    }
  }
}

static void trace_gather_indices(const plait_op *op, int *sources) {
  plait_piece_dim dims[PLAIT_MAX_RANK] = {0};
  plait_indexing_dims(op, dims);
  for (int d = 0; d < plait_result(op, 0)->shape.rank; d++) sources[d] = dims[d].in_indices;
}

static void trace(const plait_op *op, int operand, int *sources) {
  int rank = plait_operand(op, operand)->shape.rank;
  if (op->code == PLAIT_OP_BROADCAST_IN_DIM) {
    plait_ints targets = plait_op_ints(op, PLAIT_ATTR_BROADCAST_DIMENSIONS);
    for (int d = 0; d < rank; d++) sources[targets.items[d]] = d;
  } else if (op->code == PLAIT_OP_TRANSPOSE) {
    plait_ints permutation = plait_op_ints(op, PLAIT_ATTR_PERMUTATION);
    for (int d = 0; d < rank; d++) sources[d] = (int)permutation.items[d];
  } else if (op->code == PLAIT_OP_REDUCE) {
    for (int d = 0, kept = 0; d < rank; d++) {
      if (!plait_ints_contain(plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), d)) sources[kept++] = d;
    }
  } else if (op->code == PLAIT_OP_DOT_GENERAL) {
    trace_dot(op, operand, sources);
  } else if (op->code == PLAIT_OP_GATHER) {
    if (operand == 1) trace_gather_indices(op, sources);
  } else {
    rank = (int)plait_min(rank, plait_result(op, 0)->shape.rank);
    for (int d = 0; d < rank; d++) sources[d] = leaves_alone(op, d) ? d : -1;
  }
}

void plait_op_passing_dims(const plait_op *op, int operand, int *sources) {
  plait_shape from = plait_operand(op, operand)->shape, to = plait_result(op, 0)->shape;
  for (int d = 0; d < to.rank; d++) sources[d] = -1;
  trace(op, operand, sources);
  for (int d = 0; d < to.rank; d++) {
    if (sources[d] >= 0 && from.dims[sources[d]] != to.dims[d]) sources[d] = -1;
  }
}

int64_t plait_op_independent_rows(const plait_op *op, int operand) {
  plait_shape from = plait_operand(op, operand)->shape, to = plait_result(op, 0)->shape;
  if (plait_op_keeps_positions(op)) return plait_max(plait_shape_count(to), 1);

  int sources[PLAIT_MAX_RANK] = {0};
  plait_op_passing_dims(op, operand, sources);
  int64_t rows = 1;
  for (int d = 0, next = 0; d < to.rank; d++) {
    if (to.dims[d] == 1) continue;
    while (next < from.rank && from.dims[next] == 1) next++;
    if (sources[d] != next++) break;
    rows *= to.dims[d];
  }
  return plait_max(rows, 1);
}
