/* The signatures of ops that combine or order elements, mostly by a region on scalars. */
#include "ir/signature.h"

static plait_status check_scalar(const char *what, const plait_value *value,
                                 plait_element element) {
  return plait_check_shape(what, value->shape, element, (plait_ints){0});
}

/* A region that takes `copies` scalars of each input in turn, and returns one scalar. */
static plait_status check_scalar_function(const plait_block *region, plait_values inputs,
                                          int copies, plait_element result) {
  PLAIT_REQUIRE(region->parameters.count == copies * inputs.count && region->results.count == 1,
                "the region must take %d scalars and return 1", copies * inputs.count);
  PLAIT_EACH (parameter, region->parameters) {
    plait_element element = inputs.items[parameter_at / copies]->shape.element;
    PLAIT_TRY(check_scalar("a parameter of the region", parameter, element));
  }
  return check_scalar("the result of the region", region->results.items[0], result);
}

/* Inputs, then initial values, and results of these dimensions. */
static plait_status check_reduction(const plait_op *op, plait_ints dims) {
  int count = op->results.count;
  PLAIT_REQUIRE(op->operands.count == 2 * count,
                "needs an input and an initial value for each result");
  plait_values inputs = {op->operands.items, count};
  PLAIT_TRY(plait_check_same_dims(inputs));
  PLAIT_EACH (input, inputs) {
    plait_element element = input->shape.element;
    PLAIT_TRY(check_scalar("an initial value", plait_operand(op, count + input_at), element));
    PLAIT_TRY(plait_check_shape("a result", plait_result_shape(op, input_at), element, dims));
  }
  return plait_check_reducer(op->regions.items[0], inputs);
}

static plait_status check_reduce(const plait_op *op) {
  plait_shape input = plait_operand_shape(op, 0);
  uint64_t reduced = 0;
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_DIMENSIONS, input.rank, &reduced));
  int64_t dims[PLAIT_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < input.rank; d++) {
    if (!(reduced >> d & 1)) dims[rank++] = input.dims[d];
  }
  return check_reduction(op, (plait_ints){dims, rank});
}

static plait_status check_cumulative(const plait_op *op) {
  plait_shape input = plait_operand_shape(op, 0);
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_DIMENSION, input.rank, NULL));
  return check_reduction(op, plait_shape_dims(input));
}

static int64_t dilation(const plait_op *op, plait_attr_key key, int dimension) {
  return op->code == PLAIT_OP_REDUCE_WINDOW ? plait_op_ints(op, key).items[dimension] : 1;
}

static plait_status count_windows(const plait_op *op, int64_t *counts) {
  plait_shape input = plait_operand_shape(op, 0);
  PLAIT_EACH (key, plait_ops[op->code].signature->attrs) {
    PLAIT_TRY(plait_check_length(op, key, key == PLAIT_ATTR_PADDING ? 2 * input.rank : input.rank));
  }
  const int64_t *padding = plait_op_ints(op, PLAIT_ATTR_PADDING).items;
  int64_t reach = 1;
  for (int d = 0; d < input.rank; d++, padding += 2) {
    plait_sweep sweep = {input.dims[d],
                         dilation(op, PLAIT_ATTR_BASE_DILATIONS, d),
                         padding[0],
                         padding[1],
                         plait_op_ints(op, PLAIT_ATTR_WINDOW_DIMENSIONS).items[d],
                         dilation(op, PLAIT_ATTR_WINDOW_DILATIONS, d),
                         plait_op_ints(op, PLAIT_ATTR_WINDOW_STRIDES).items[d]};
    PLAIT_REQUIRE(sweep.window > 0, "window_dimensions must be positive");
    PLAIT_TRY(plait_check_sweep(sweep, &reach, &counts[d]));
  }
  return NULL;
}

static plait_status check_reduce_window(const plait_op *op) {
  int64_t counts[PLAIT_MAX_RANK];
  PLAIT_TRY(count_windows(op, counts));
  return check_reduction(op, (plait_ints){counts, plait_operand_shape(op, 0).rank});
}

static plait_status check_select_and_scatter(const plait_op *op) {
  plait_shape input = plait_operand_shape(op, 0);
  plait_values inputs = {op->operands.items, 1};
  int64_t counts[PLAIT_MAX_RANK];
  PLAIT_TRY(count_windows(op, counts));
  PLAIT_TRY(plait_check_shape("the source", plait_operand_shape(op, 1), input.element,
                              (plait_ints){counts, input.rank}));
  PLAIT_TRY(check_scalar("the initial value", plait_operand(op, 2), input.element));
  PLAIT_TRY(check_scalar_function(op->regions.items[0], inputs, 2, PLAIT_BOOL));
  PLAIT_TRY(plait_check_reducer(op->regions.items[1], inputs));
  return plait_check_result(op, input.element, plait_shape_dims(input));
}

static plait_status check_map(const plait_op *op) {
  plait_element element = plait_result_shape(op, 0).element;
  PLAIT_TRY(plait_check_same_dims(op->operands));
  PLAIT_TRY(check_scalar_function(op->regions.items[0], op->operands, 1, element));
  return plait_check_result(op, element, plait_shape_dims(plait_operand_shape(op, 0)));
}

static plait_status check_sort(const plait_op *op) {
  PLAIT_TRY(plait_check_same_dims(op->operands));
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_DIMENSION, plait_operand_shape(op, 0).rank, NULL));
  PLAIT_TRY(check_scalar_function(op->regions.items[0], op->operands, 2, PLAIT_BOOL));
  return plait_check_same_shapes("the results", op->results, op->operands);
}

static plait_status check_top_k(const plait_op *op) {
  plait_shape input = plait_operand_shape(op, 0);
  int64_t k = plait_op_int(op, PLAIT_ATTR_K);
  PLAIT_REQUIRE(input.rank && k >= 0 && k <= input.dims[input.rank - 1],
                "k does not fit the last dimension");
  PLAIT_REQUIRE(input.dims[input.rank - 1] <= INT32_MAX, "the positions do not fit an i32");
  int64_t dims[PLAIT_MAX_RANK];
  for (int d = 0; d < input.rank; d++) dims[d] = d == input.rank - 1 ? k : input.dims[d];
  PLAIT_TRY(plait_check_result(op, input.element, (plait_ints){dims, input.rank}));
  return plait_check_shape("the positions", plait_result_shape(op, 1), PLAIT_I32,
                           (plait_ints){dims, input.rank});
}

const plait_signature plait_signature_reduce = {check_reduce, PLAIT_TENSORS, PLAIT_VARIADIC, 1,
                                                PLAIT_KEYS(PLAIT_ATTR_DIMENSIONS)};

const plait_signature plait_signature_cumulative = {
    check_cumulative, PLAIT_TENSORS, PLAIT_VARIADIC, 1,
    PLAIT_KEYS(PLAIT_ATTR_DIMENSION, PLAIT_ATTR_REVERSE)};

const plait_signature plait_signature_reduce_window = {
    check_reduce_window, PLAIT_TENSORS, PLAIT_VARIADIC, 1,
    PLAIT_KEYS(PLAIT_ATTR_WINDOW_DIMENSIONS, PLAIT_ATTR_WINDOW_STRIDES, PLAIT_ATTR_BASE_DILATIONS,
               PLAIT_ATTR_WINDOW_DILATIONS, PLAIT_ATTR_PADDING)};

const plait_signature plait_signature_select_and_scatter = {
    check_select_and_scatter, PLAIT_TENSORS, 1, 2,
    PLAIT_KEYS(PLAIT_ATTR_WINDOW_DIMENSIONS, PLAIT_ATTR_WINDOW_STRIDES, PLAIT_ATTR_PADDING)};

const plait_signature plait_signature_map = {check_map, PLAIT_TENSORS, 1, 1};

const plait_signature plait_signature_sort = {
    check_sort, PLAIT_TENSORS, PLAIT_VARIADIC, 1,
    PLAIT_KEYS(PLAIT_ATTR_DIMENSION, PLAIT_ATTR_IS_STABLE)};

const plait_signature plait_signature_top_k = {
    check_top_k, PLAIT_BOOLS | PLAIT_INTEGERS | PLAIT_FLOATS, 2, 0, PLAIT_KEYS(PLAIT_ATTR_K)};
