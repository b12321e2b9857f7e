#include <stdlib.h>

#include "cpu/routines/arrays.h"

/* The most that a random convolution has of each. */
typedef struct {
  int64_t dim_count, batch, groups, features, size, window, step;
} limits;

static plait_convolution_dim random_dim(limits most, uint64_t *seed) {
  plait_convolution_dim dim = {.window_stride = 1, .lhs_dilation = 1, .rhs_dilation = 1};
  dim.lhs_size = random_between(seed, most.size < 8 ? 0 : 1, most.size);
  dim.rhs_size = random_between(seed, 1, most.window);
  if (random_between(seed, 0, 2) == 0) dim.window_stride = random_between(seed, 1, most.step);
  if (random_between(seed, 0, 2) == 0) dim.lhs_dilation = random_between(seed, 1, most.step);
  if (random_between(seed, 0, 2) == 0) dim.rhs_dilation = random_between(seed, 1, most.step);
  dim.reversed = random_between(seed, 0, 3) == 0;

  int64_t window = (dim.rhs_size - 1) * dim.rhs_dilation + 1;
  int64_t input = dim.lhs_size ? (dim.lhs_size - 1) * dim.lhs_dilation + 1 : 0;
  dim.padding = random_between(seed, -2, window + 1);
  int64_t padded = dim.padding + input + random_between(seed, -2, window + 1);
  dim.result_size = padded < window ? 0 : (padded - window) / dim.window_stride + 1;
  return dim;
}

static plait_routine random_convolution(limits most, uint64_t *seed) {
  plait_routine routine = plait_routine_make(PLAIT_ROUTINE_CONVOLUTION);
  plait_convolution *conv = &routine.convolution;
  conv->elements = random_product_elements(seed);
  int64_t groups = random_between(seed, 1, most.groups);
  bool by_batch = random_between(seed, 0, 1);
  conv->feature_groups = by_batch ? 1 : groups;
  conv->batch_groups = by_batch ? groups : 1;
  conv->batch = conv->batch_groups * random_between(seed, 1, most.batch);
  conv->input_features = conv->feature_groups * random_between(seed, 1, most.features);
  conv->output_features = groups * random_between(seed, 1, most.features);
  conv->dim_count = most.dim_count;
  for (int64_t d = 0; d < conv->dim_count; d++) conv->dims[d] = random_dim(most, seed);
  return routine;
}

/* In row-major order, the layouts are NHWC and HWIO. */
static void lay_out(plait_convolution *conv, array_layout layout, guarded_array *arrays,
                    uint64_t *seed) {
  int n = (int)conv->dim_count;
  array_axis lhs[5] = {{conv->batch, &conv->strides.lhs_batch}}, rhs[5];
  array_axis result[5] = {{conv->batch / conv->batch_groups, &conv->strides.result_batch}};
  for (int d = 0; d < n; d++) {
    plait_convolution_dim *dim = &conv->dims[d];
    lhs[d + 1] = (array_axis){dim->lhs_size, &dim->lhs};
    rhs[d] = (array_axis){dim->rhs_size, &dim->rhs};
    result[d + 1] = (array_axis){dim->result_size, &dim->result};
  }
  lhs[n + 1] = (array_axis){conv->input_features, &conv->strides.lhs_feature};
  rhs[n] = (array_axis){conv->input_features / conv->feature_groups, &conv->strides.rhs_input};
  rhs[n + 1] = (array_axis){conv->output_features, &conv->strides.rhs_output};
  result[n + 1] = (array_axis){conv->output_features, &conv->strides.result_feature};
  arrays[0] = guarded_array_lay_out((plait_element)conv->elements.lhs, lhs, n + 2, layout, seed);
  arrays[1] = guarded_array_lay_out((plait_element)conv->elements.rhs, rhs, n + 2, layout, seed);
  arrays[2] =
      guarded_array_lay_out((plait_element)conv->elements.result, result, n + 2, layout, seed);
}

/* The sum over the window's dimensions from `d` on, and over the input features. */
static double window_sum(const plait_convolution *conv, const int64_t *position, int64_t d,
                         const double *lhs, const double *rhs) {
  double sum = 0;
  if (d == conv->dim_count) {
    for (int64_t i = conv->input_features / conv->feature_groups - 1; i >= 0; i--) {
      sum += lhs[i * conv->strides.lhs_feature] * rhs[i * conv->strides.rhs_input];
    }
    return sum;
  }
  const plait_convolution_dim *dim = &conv->dims[d];
  for (int64_t tap = 0; tap < dim->rhs_size; tap++) {
    int64_t in_window = dim->reversed ? dim->rhs_size - 1 - tap : tap;
    int64_t at = position[d] * dim->window_stride + in_window * dim->rhs_dilation - dim->padding;
    if (at < 0 || at % dim->lhs_dilation || at / dim->lhs_dilation >= dim->lhs_size) continue;
    sum += window_sum(conv, position, d + 1, lhs + at / dim->lhs_dilation * dim->lhs,
                      rhs + tap * dim->rhs);
  }
  return sum;
}

static void convolve_plainly(const plait_convolution *conv, const guarded_array *arrays,
                             guarded_array *result) {
  double *lhs = guarded_array_read(&arrays[0]), *rhs = guarded_array_read(&arrays[1]);
  int64_t batch = conv->batch / conv->batch_groups, count = batch * conv->output_features;
  for (int64_t d = 0; d < conv->dim_count; d++) count *= conv->dims[d].result_size;

  for (int64_t i = 0; i < count; i++) {
    int64_t position[PLAIT_CONVOLUTION_MAX_DIMS] = {0}, rest = i, at = 0;
    for (int64_t d = 0; d < conv->dim_count; rest /= conv->dims[d++].result_size) {
      position[d] = rest % conv->dims[d].result_size;
      at += position[d] * conv->dims[d].result;
    }
    int64_t n = rest % batch, feature = rest / batch;
    int64_t image = feature * conv->batch_groups / conv->output_features * batch + n;
    int64_t first_input = feature * conv->feature_groups / conv->output_features *
                          (conv->input_features / conv->feature_groups);
    int64_t lhs_at = image * conv->strides.lhs_batch + first_input * conv->strides.lhs_feature;
    double sum = window_sum(conv, position, 0, lhs + arrays[0].origin + lhs_at,
                            rhs + arrays[1].origin + feature * conv->strides.rhs_output);
    at += n * conv->strides.result_batch + feature * conv->strides.result_feature;
    guarded_array_set(result, at, sum);
  }
  free(lhs);
  free(rhs);
}

/* Fills the operands. The fourth array becomes the right result. */
static void check(const plait_routine *routine, guarded_array *arrays, uint64_t *seed) {
  arrays[3] = guarded_array_like(&arrays[2], seed);
  guarded_array_fill_whole(&arrays[0], seed);
  guarded_array_fill_whole(&arrays[1], seed);
  convolve_plainly(&routine->convolution, arrays, &arrays[3]);
  assert_routine_gives(routine, arrays, &arrays[3]);
}

static void check_random_cases(limits most, int count, uint64_t seed) {
  for (int i = routine_case_count(count); i > 0; i--) {
    plait_routine routine = random_convolution(most, &seed);
    guarded_array arrays[4];
    lay_out(&routine.convolution, (array_layout)(i % LAYOUT_COUNT), arrays, &seed);
    check(&routine, arrays, &seed);
    if (i % LAYOUT_COUNT != LAYOUT_SLICED) {
      assert_epilogue_follows(routine, arrays, &arrays[3], routine.convolution.output_features,
                              &seed);
    }
    for (int a = 0; a < 4; a++) guarded_array_destroy(&arrays[a]);
  }
}

static void small_windows_are_right(void **state) {
  (void)state;
  for (int64_t dims = 0; dims <= PLAIT_CONVOLUTION_MAX_DIMS; dims++) {
    check_random_cases((limits){dims, 2, 3, 3, 5, 3, dims < 3 ? 4 : 2}, dims ? 150 : 20,
                       dims << 20);
  }
}

static void many_features_are_right(void **state) {
  (void)state;
  check_random_cases((limits){2, 3, 1, 70, 9, 3, 2}, 45, 4 << 20);
}

static void wide_images_with_few_features_are_right(void **state) {
  (void)state;
  check_random_cases((limits){2, 2, 2, 4, 45, 5, 2}, 45, 5 << 20);
}

static void depthwise_convolutions_are_right(void **state) {
  (void)state;
  check_random_cases((limits){2, 1, 70, 1, 14, 3, 2}, 60, 6 << 20);
  check_random_cases((limits){2, 2, 40, 2, 10, 8, 2}, 30, 7 << 20);
}

/* As in the gradient of a kernel, or the filtering of a signal. */
static void large_windows_are_right(void **state) {
  (void)state;
  check_random_cases((limits){2, 12, 1, 12, 12, 12, 2}, 15, 8 << 20);
  check_random_cases((limits){1, 1, 1, 2, 1500, 300, 3}, 24, 9 << 20);
}

/* The features come first, so their groups are turned into the lanes, as f32s. With 1024 of them
 * the copy's rows collide in the cache, which has a path of its own. */
static void narrow_operands_with_a_power_of_two_of_features_are_right(void **state) {
  (void)state;
  enum { FEATURES = 1024, SIDE = 9, WINDOW = 3, LEFT = SIDE - WINDOW + 1 };
  uint64_t seed = 0;
  plait_routine routine = plait_routine_make(PLAIT_ROUTINE_CONVOLUTION);
  routine.convolution = (plait_convolution){
      .elements = {PLAIT_BF16, PLAIT_F16, PLAIT_F32},
      .batch = 1,
      .input_features = FEATURES,
      .output_features = FEATURES,
      .feature_groups = FEATURES,
      .batch_groups = 1,
      .strides = {.lhs_feature = SIDE * SIDE, .rhs_output = WINDOW * WINDOW, .result_feature = 1},
      .dim_count = 2,
      .dims = {{SIDE, WINDOW, LEFT, 1, 0, 1, 1, .lhs = SIDE, WINDOW, LEFT * FEATURES},
               {SIDE, WINDOW, LEFT, 1, 0, 1, 1, .lhs = 1, 1, FEATURES}},
  };
  guarded_array arrays[4] = {guarded_array_create(PLAIT_BF16, FEATURES * SIDE * SIDE, &seed),
                             guarded_array_create(PLAIT_F16, FEATURES * WINDOW * WINDOW, &seed),
                             guarded_array_create(PLAIT_F32, FEATURES * LEFT * LEFT, &seed)};
  check(&routine, arrays, &seed);
  for (int a = 0; a < 4; a++) guarded_array_destroy(&arrays[a]);
}

static void too_many_phases_are_declined(void **state) {
  (void)state;
  uint64_t seed = 0;
  plait_routine routine = random_convolution((limits){1, 1, 1, 1, 1, 1, 1}, &seed);
  routine.convolution.dims[0] = (plait_convolution_dim){2, 1, 1001, 1, 0, 1000, 1, 0, 1, 1, 1};
  assert_false(plait_cpu_routine_supported(&routine));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(small_windows_are_right),
      cmocka_unit_test(many_features_are_right),
      cmocka_unit_test(wide_images_with_few_features_are_right),
      cmocka_unit_test(depthwise_convolutions_are_right),
      cmocka_unit_test(large_windows_are_right),
      cmocka_unit_test(narrow_operands_with_a_power_of_two_of_features_are_right),
      cmocka_unit_test(too_many_phases_are_declined),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
