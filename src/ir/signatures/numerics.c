/* The signatures of products, factorisations, transforms and random bits. */
#include "ir/signature.h"

/* Appends the sizes of the dimensions that are neither batching nor contracting. */
static plait_status add_free_dims(const plait_op *op, plait_shape shape, plait_attr_key batching,
                                  plait_attr_key contracting, int64_t *dims, int *rank) {
  uint64_t bound = 0;
  PLAIT_TRY(plait_check_dims(op, batching, shape.rank, &bound));
  PLAIT_TRY(plait_check_dims(op, contracting, shape.rank, &bound));
  for (int d = 0; d < shape.rank; d++) {
    if (!(bound >> d & 1)) dims[(*rank)++] = shape.dims[d];
  }
  return NULL;
}

static plait_status check_paired_dims(const plait_op *op, const char *what, plait_attr_key lhs_key,
                                      plait_attr_key rhs_key) {
  plait_ints lhs = plait_op_ints(op, lhs_key), rhs = plait_op_ints(op, rhs_key);
  PLAIT_TRY(plait_check_length(op, rhs_key, lhs.count));
  for (int i = 0; i < lhs.count; i++) {
    int64_t left = plait_operand_shape(op, 0).dims[lhs.items[i]];
    int64_t right = plait_operand_shape(op, 1).dims[rhs.items[i]];
    PLAIT_REQUIRE(left == right, "%s sizes differ: %" PRId64 " vs %" PRId64, what, left, right);
  }
  return NULL;
}

static plait_status check_dot_general(const plait_op *op) {
  plait_shape lhs = plait_operand_shape(op, 0), rhs = plait_operand_shape(op, 1);
  PLAIT_REQUIRE(lhs.element == rhs.element, "the operands' element types differ");
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_LHS_BATCHING_DIMENSIONS, lhs.rank, NULL));
  plait_ints batching = plait_op_ints(op, PLAIT_ATTR_LHS_BATCHING_DIMENSIONS);

  int64_t dims[2 * PLAIT_MAX_RANK];
  int rank = 0;
  PLAIT_EACH (d, batching) dims[rank++] = lhs.dims[d];
  PLAIT_TRY(add_free_dims(op, lhs, PLAIT_ATTR_LHS_BATCHING_DIMENSIONS,
                          PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS, dims, &rank));
  PLAIT_TRY(add_free_dims(op, rhs, PLAIT_ATTR_RHS_BATCHING_DIMENSIONS,
                          PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS, dims, &rank));
  PLAIT_TRY(check_paired_dims(op, "batching", PLAIT_ATTR_LHS_BATCHING_DIMENSIONS,
                              PLAIT_ATTR_RHS_BATCHING_DIMENSIONS));
  PLAIT_TRY(check_paired_dims(op, "contracting", PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS,
                              PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS));
  return plait_check_result(op, plait_result_shape(op, 0).element, (plait_ints){dims, rank});
}

/* The three attributes that give each dimension of one of a convolution's tensors a role. */
static plait_status check_roles(const plait_op *op, int rank, plait_attr_key first,
                                plait_attr_key second, plait_attr_key spatial) {
  uint64_t seen = 0;
  PLAIT_TRY(plait_check_dims(op, first, rank, &seen));
  PLAIT_TRY(plait_check_dims(op, second, rank, &seen));
  PLAIT_TRY(plait_check_dims(op, spatial, rank, &seen));
  return plait_check_length(op, spatial, rank - 2);
}

static plait_status check_convolution_groups(const plait_op *op, int64_t *dims) {
  const int64_t *input = plait_operand_shape(op, 0).dims, *kernel = plait_operand_shape(op, 1).dims;
  int64_t batch = input[plait_op_int(op, PLAIT_ATTR_INPUT_BATCH_DIMENSION)];
  int64_t features = input[plait_op_int(op, PLAIT_ATTR_INPUT_FEATURE_DIMENSION)];
  int64_t kernel_inputs = kernel[plait_op_int(op, PLAIT_ATTR_KERNEL_INPUT_FEATURE_DIMENSION)];
  int64_t outputs = kernel[plait_op_int(op, PLAIT_ATTR_KERNEL_OUTPUT_FEATURE_DIMENSION)];
  int64_t feature_groups = plait_op_int(op, PLAIT_ATTR_FEATURE_GROUP_COUNT);
  int64_t batch_groups = plait_op_int(op, PLAIT_ATTR_BATCH_GROUP_COUNT);

  PLAIT_REQUIRE(plait_min(feature_groups, batch_groups) == 1,
                "one group count must be 1 and the other positive");
  PLAIT_REQUIRE(batch % batch_groups == 0 && outputs % batch_groups == 0 &&
                    features % feature_groups == 0 && outputs % feature_groups == 0,
                "the groups do not divide the batch or the features");
  PLAIT_REQUIRE(kernel_inputs == features / feature_groups,
                "the kernel has the wrong number of input features");
  dims[plait_op_int(op, PLAIT_ATTR_OUTPUT_BATCH_DIMENSION)] = batch / batch_groups;
  dims[plait_op_int(op, PLAIT_ATTR_OUTPUT_FEATURE_DIMENSION)] = outputs;
  return NULL;
}

static int64_t item(const plait_op *op, plait_attr_key key, int position) {
  return plait_op_ints(op, key).items[position];
}

static plait_status check_convolution_windows(const plait_op *op, int64_t *dims) {
  plait_shape input = plait_operand_shape(op, 0), kernel = plait_operand_shape(op, 1);
  int count = input.rank - 2;
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_WINDOW_STRIDES, count));
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_PADDING, 2 * count));
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_LHS_DILATION, count));
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_RHS_DILATION, count));
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_WINDOW_REVERSAL, count));

  int64_t batch = input.dims[plait_op_int(op, PLAIT_ATTR_INPUT_BATCH_DIMENSION)];
  int64_t features = input.dims[plait_op_int(op, PLAIT_ATTR_INPUT_FEATURE_DIMENSION)];
  int64_t reach = plait_max(batch * features, 1);
  for (int i = 0; i < count; i++) {
    plait_sweep sweep = {input.dims[item(op, PLAIT_ATTR_INPUT_SPATIAL_DIMENSIONS, i)],
                         item(op, PLAIT_ATTR_LHS_DILATION, i),
                         item(op, PLAIT_ATTR_PADDING, 2 * i),
                         item(op, PLAIT_ATTR_PADDING, 2 * i + 1),
                         kernel.dims[item(op, PLAIT_ATTR_KERNEL_SPATIAL_DIMENSIONS, i)],
                         item(op, PLAIT_ATTR_RHS_DILATION, i),
                         item(op, PLAIT_ATTR_WINDOW_STRIDES, i)};
    PLAIT_TRY(
        plait_check_sweep(sweep, &reach, &dims[item(op, PLAIT_ATTR_OUTPUT_SPATIAL_DIMENSIONS, i)]));
  }
  return NULL;
}

static plait_status check_convolution(const plait_op *op) {
  plait_shape input = plait_operand_shape(op, 0), kernel = plait_operand_shape(op, 1);
  int rank = input.rank;
  PLAIT_REQUIRE(kernel.rank == rank && kernel.element == input.element,
                "the operands' ranks or element types differ");
  PLAIT_TRY(check_roles(op, rank, PLAIT_ATTR_INPUT_BATCH_DIMENSION,
                        PLAIT_ATTR_INPUT_FEATURE_DIMENSION, PLAIT_ATTR_INPUT_SPATIAL_DIMENSIONS));
  PLAIT_TRY(check_roles(op, rank, PLAIT_ATTR_KERNEL_INPUT_FEATURE_DIMENSION,
                        PLAIT_ATTR_KERNEL_OUTPUT_FEATURE_DIMENSION,
                        PLAIT_ATTR_KERNEL_SPATIAL_DIMENSIONS));
  PLAIT_TRY(check_roles(op, rank, PLAIT_ATTR_OUTPUT_BATCH_DIMENSION,
                        PLAIT_ATTR_OUTPUT_FEATURE_DIMENSION, PLAIT_ATTR_OUTPUT_SPATIAL_DIMENSIONS));

  int64_t dims[PLAIT_MAX_RANK] = {0};
  PLAIT_TRY(check_convolution_groups(op, dims));
  PLAIT_TRY(check_convolution_windows(op, dims));
  return plait_check_result(op, plait_result_shape(op, 0).element, (plait_ints){dims, rank});
}

static plait_status check_square(plait_shape shape) {
  PLAIT_REQUIRE(shape.rank >= 2 && shape.dims[shape.rank - 1] == shape.dims[shape.rank - 2],
                "the matrices must be square");
  return NULL;
}

static plait_status check_cholesky(const plait_op *op) {
  PLAIT_TRY(check_square(plait_operand_shape(op, 0)));
  return plait_check_same_shapes("the result", op->results, op->operands);
}

static plait_status check_triangular_solve(const plait_op *op) {
  plait_shape a = plait_operand_shape(op, 0), b = plait_operand_shape(op, 1);
  PLAIT_TRY(check_square(a));
  PLAIT_REQUIRE(a.rank == b.rank && a.element == b.element,
                "the operands' ranks or element types differ");
  int open = plait_op_int(op, PLAIT_ATTR_LEFT_SIDE) ? a.rank - 1 : a.rank - 2;
  for (int d = 0; d < a.rank; d++) {
    PLAIT_REQUIRE(d == open || a.dims[d] == b.dims[d], "the operands differ in dimension %d", d);
  }
  return plait_check_result(op, b.element, plait_shape_dims(b));
}

static plait_status check_fft(const plait_op *op) {
  int64_t type = plait_op_int(op, PLAIT_ATTR_FFT_TYPE);
  plait_shape signal = plait_operand_shape(op, 0), spectrum = plait_result_shape(op, 0);
  if (type == PLAIT_IRFFT) {
    signal = spectrum;
    spectrum = plait_operand_shape(op, 0);
  }
  bool is_real = type == PLAIT_RFFT || type == PLAIT_IRFFT;
  PLAIT_REQUIRE(
      plait_element_is_complex(spectrum.element) &&
          signal.element == (is_real ? plait_element_part(spectrum.element) : spectrum.element),
      "the element types do not suit the transform");

  plait_ints lengths = plait_op_ints(op, PLAIT_ATTR_FFT_LENGTH);
  int rank = signal.rank;
  PLAIT_REQUIRE(lengths.count >= 1 && lengths.count <= plait_min(rank, 3) &&
                    plait_ints_equal(
                        lengths, (plait_ints){signal.dims + rank - lengths.count, lengths.count}),
                "fft_length must be the last one to three dimensions");
  int64_t dims[PLAIT_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    bool is_halved = is_real && d == rank - 1 && signal.dims[d];
    dims[d] = is_halved ? signal.dims[d] / 2 + 1 : signal.dims[d];
  }
  return plait_check_shape("the spectrum", spectrum, spectrum.element, (plait_ints){dims, rank});
}

static plait_status check_rng_bit_generator(const plait_op *op) {
  plait_shape state = plait_operand_shape(op, 0);
  bool is_three_fry = plait_op_int(op, PLAIT_ATTR_RNG_ALGORITHM) == PLAIT_RNG_THREE_FRY;
  PLAIT_REQUIRE(state.element == PLAIT_U64 && state.rank == 1 && state.dims[0] >= 2 &&
                    state.dims[0] <= (is_three_fry ? 2 : 3),
                "the state must be two ui64 words, or three for Philox");
  plait_shape bits = plait_result_shape(op, 1);
  PLAIT_REQUIRE(!plait_element_is_complex(bits.element) && plait_elements[bits.element].bits >= 8,
                "the output must be of a real type of 8 bits or more");
  return plait_check_result(op, PLAIT_U64, plait_shape_dims(state));
}

const plait_signature plait_signature_dot_general = {
    check_dot_general, PLAIT_TENSORS, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_LHS_BATCHING_DIMENSIONS, PLAIT_ATTR_RHS_BATCHING_DIMENSIONS,
               PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS, PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS)};

const plait_signature plait_signature_convolution = {
    check_convolution, PLAIT_TENSORS, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_INPUT_BATCH_DIMENSION, PLAIT_ATTR_INPUT_FEATURE_DIMENSION,
               PLAIT_ATTR_INPUT_SPATIAL_DIMENSIONS, PLAIT_ATTR_KERNEL_INPUT_FEATURE_DIMENSION,
               PLAIT_ATTR_KERNEL_OUTPUT_FEATURE_DIMENSION, PLAIT_ATTR_KERNEL_SPATIAL_DIMENSIONS,
               PLAIT_ATTR_OUTPUT_BATCH_DIMENSION, PLAIT_ATTR_OUTPUT_FEATURE_DIMENSION,
               PLAIT_ATTR_OUTPUT_SPATIAL_DIMENSIONS, PLAIT_ATTR_WINDOW_STRIDES, PLAIT_ATTR_PADDING,
               PLAIT_ATTR_LHS_DILATION, PLAIT_ATTR_RHS_DILATION, PLAIT_ATTR_WINDOW_REVERSAL,
               PLAIT_ATTR_FEATURE_GROUP_COUNT, PLAIT_ATTR_BATCH_GROUP_COUNT)};

const plait_signature plait_signature_cholesky = {check_cholesky, PLAIT_INEXACT, 1, 0,
                                                  PLAIT_KEYS(PLAIT_ATTR_LOWER)};

const plait_signature plait_signature_triangular_solve = {
    check_triangular_solve, PLAIT_INEXACT, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_LEFT_SIDE, PLAIT_ATTR_LOWER, PLAIT_ATTR_UNIT_DIAGONAL,
               PLAIT_ATTR_TRANSPOSE_A)};

const plait_signature plait_signature_fft = {
    check_fft, PLAIT_INEXACT, 1, 0, PLAIT_KEYS(PLAIT_ATTR_FFT_TYPE, PLAIT_ATTR_FFT_LENGTH)};

const plait_signature plait_signature_rng_bit_generator = {
    check_rng_bit_generator, PLAIT_INTEGERS, 2, 0, PLAIT_KEYS(PLAIT_ATTR_RNG_ALGORITHM)};
