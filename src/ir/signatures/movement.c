/* The signatures of ops that rearrange elements. */
#include "ir/signature.h"

static plait_status check_result_dims(const plait_op *op, const int64_t *dims, int rank) {
  return plait_check_result(op, plait_operand_shape(op, 0).element, (plait_ints){dims, rank});
}

static plait_status check_broadcast_in_dim(const plait_op *op) {
  plait_shape from = plait_operand_shape(op, 0), to = plait_result_shape(op, 0);
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_BROADCAST_DIMENSIONS, from.rank));
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_BROADCAST_DIMENSIONS, to.rank, NULL));
  plait_ints placement = plait_op_ints(op, PLAIT_ATTR_BROADCAST_DIMENSIONS);
  for (int d = 0; d < from.rank; d++) {
    PLAIT_REQUIRE(from.dims[d] == 1 || from.dims[d] == to.dims[placement.items[d]],
                  "dimension %d of the operand is neither 1 nor the result's size", d);
  }
  return check_result_dims(op, to.dims, to.rank);
}

static plait_status check_concatenate(const plait_op *op) {
  plait_shape first = plait_operand_shape(op, 0);
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_DIMENSION, first.rank, NULL));
  int64_t along = plait_op_int(op, PLAIT_ATTR_DIMENSION);
  int64_t dims[PLAIT_MAX_RANK] = {0};
  PLAIT_EACH (part, op->operands) {
    plait_shape shape = part->shape;
    PLAIT_REQUIRE(shape.rank == first.rank && shape.element == first.element,
                  "the operands' ranks or element types differ");
    for (int d = 0; d < first.rank; d++) {
      PLAIT_REQUIRE(d == along || shape.dims[d] == first.dims[d],
                    "the operands differ in dimension %d", d);
      dims[d] = d == along ? plait_saturating_add(dims[d], shape.dims[d]) : shape.dims[d];
    }
  }
  return check_result_dims(op, dims, first.rank);
}

/* A window of `sizes` in the first operand, placed by the operands from `first_start` on. */
static plait_status check_dynamic_window(const plait_op *op, plait_ints sizes, int first_start) {
  plait_shape whole = plait_operand_shape(op, 0);
  PLAIT_REQUIRE(op->operands.count == first_start + whole.rank && sizes.count == whole.rank,
                "needs a start and a size for each of %d dimensions", whole.rank);
  for (int d = 0; d < whole.rank; d++) {
    plait_shape start = plait_operand_shape(op, first_start + d);
    PLAIT_REQUIRE(!start.rank && plait_element_is_integer(start.element) &&
                      start.element == plait_operand_shape(op, first_start).element,
                  "the starts must be scalars of one integer type");
    PLAIT_REQUIRE(sizes.items[d] >= 0 && sizes.items[d] <= whole.dims[d],
                  "the slice does not fit dimension %d", d);
  }
  return NULL;
}

static plait_status check_dynamic_slice(const plait_op *op) {
  plait_ints sizes = plait_op_ints(op, PLAIT_ATTR_SLICE_SIZES);
  PLAIT_TRY(check_dynamic_window(op, sizes, 1));
  return check_result_dims(op, sizes.items, sizes.count);
}

static plait_status check_dynamic_update_slice(const plait_op *op) {
  PLAIT_REQUIRE(op->operands.count >= 2, "needs an update");
  plait_shape whole = plait_operand_shape(op, 0), update = plait_operand_shape(op, 1);
  PLAIT_REQUIRE(update.element == whole.element, "the update has another element type");
  PLAIT_TRY(check_dynamic_window(op, plait_shape_dims(update), 2));
  return check_result_dims(op, whole.dims, whole.rank);
}

static plait_status check_pad(const plait_op *op) {
  plait_shape from = plait_operand_shape(op, 0);
  PLAIT_TRY(plait_check_shape("the padding value", plait_operand_shape(op, 1), from.element,
                              (plait_ints){0}));
  PLAIT_EACH (key, plait_signature_pad.attrs) PLAIT_TRY(plait_check_length(op, key, from.rank));
  const int64_t *low = plait_op_ints(op, PLAIT_ATTR_EDGE_PADDING_LOW).items;
  const int64_t *high = plait_op_ints(op, PLAIT_ATTR_EDGE_PADDING_HIGH).items;
  const int64_t *interior = plait_op_ints(op, PLAIT_ATTR_INTERIOR_PADDING).items;

  int64_t dims[PLAIT_MAX_RANK], reach = 1;
  for (int d = 0; d < from.rank; d++) {
    PLAIT_REQUIRE(interior[d] >= 0, "interior_padding is negative");
    plait_sweep sweep = {
        from.dims[d], plait_saturating_add(interior[d], 1), low[d], high[d], 1, 1, 1};
    PLAIT_TRY(plait_check_sweep(sweep, &reach, &dims[d]));
    PLAIT_REQUIRE(
        low[d] + high[d] + from.dims[d] + plait_max(from.dims[d] - 1, 0) * interior[d] >= 0,
        "dimension %d is padded to a negative size", d);
  }
  return check_result_dims(op, dims, from.rank);
}

static plait_status check_reshape(const plait_op *op) {
  plait_shape to = plait_result_shape(op, 0);
  PLAIT_REQUIRE(plait_shape_count(plait_operand_shape(op, 0)) == plait_shape_count(to),
                "the numbers of elements differ");
  return check_result_dims(op, to.dims, to.rank);
}

static plait_status check_reverse(const plait_op *op) {
  plait_shape from = plait_operand_shape(op, 0);
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_DIMENSIONS, from.rank, NULL));
  return check_result_dims(op, from.dims, from.rank);
}

static plait_status check_slice(const plait_op *op) {
  plait_shape from = plait_operand_shape(op, 0);
  PLAIT_EACH (key, plait_signature_slice.attrs) PLAIT_TRY(plait_check_length(op, key, from.rank));
  const int64_t *starts = plait_op_ints(op, PLAIT_ATTR_START_INDICES).items;
  const int64_t *limits = plait_op_ints(op, PLAIT_ATTR_LIMIT_INDICES).items;
  const int64_t *strides = plait_op_ints(op, PLAIT_ATTR_STRIDES).items;

  int64_t dims[PLAIT_MAX_RANK];
  for (int d = 0; d < from.rank; d++) {
    PLAIT_REQUIRE(starts[d] >= 0 && starts[d] <= limits[d] && limits[d] <= from.dims[d],
                  "%" PRId64 ":%" PRId64 " does not fit dimension %d", starts[d], limits[d], d);
    PLAIT_REQUIRE(strides[d] >= 1 && strides[d] <= plait_max(from.dims[d], 1),
                  "the stride of dimension %d is out of range", d);
    dims[d] = plait_ceil_div(limits[d] - starts[d], strides[d]);
  }
  return check_result_dims(op, dims, from.rank);
}

static plait_status check_transpose(const plait_op *op) {
  plait_shape from = plait_operand_shape(op, 0);
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_PERMUTATION, from.rank));
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_PERMUTATION, from.rank, NULL));
  plait_ints permutation = plait_op_ints(op, PLAIT_ATTR_PERMUTATION);
  int64_t dims[PLAIT_MAX_RANK];
  for (int d = 0; d < from.rank; d++) dims[d] = from.dims[permutation.items[d]];
  return check_result_dims(op, dims, from.rank);
}

const plait_signature plait_signature_broadcast_in_dim = {
    check_broadcast_in_dim, PLAIT_TENSORS, 1, 0, PLAIT_KEYS(PLAIT_ATTR_BROADCAST_DIMENSIONS)};

const plait_signature plait_signature_concatenate = {check_concatenate, PLAIT_TENSORS, 1, 0,
                                                     PLAIT_KEYS(PLAIT_ATTR_DIMENSION)};

const plait_signature plait_signature_dynamic_slice = {check_dynamic_slice, PLAIT_TENSORS, 1, 0,
                                                       PLAIT_KEYS(PLAIT_ATTR_SLICE_SIZES)};

const plait_signature plait_signature_dynamic_update_slice = {check_dynamic_update_slice,
                                                              PLAIT_TENSORS, 1};

const plait_signature plait_signature_pad = {
    check_pad, PLAIT_TENSORS, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_EDGE_PADDING_LOW, PLAIT_ATTR_EDGE_PADDING_HIGH,
               PLAIT_ATTR_INTERIOR_PADDING)};

const plait_signature plait_signature_reshape = {check_reshape, PLAIT_TENSORS, 1};

const plait_signature plait_signature_reverse = {check_reverse, PLAIT_TENSORS, 1, 0,
                                                 PLAIT_KEYS(PLAIT_ATTR_DIMENSIONS)};

const plait_signature plait_signature_slice = {
    check_slice, PLAIT_TENSORS, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_START_INDICES, PLAIT_ATTR_LIMIT_INDICES, PLAIT_ATTR_STRIDES)};

const plait_signature plait_signature_transpose = {check_transpose, PLAIT_TENSORS, 1, 0,
                                                   PLAIT_KEYS(PLAIT_ATTR_PERMUTATION)};
