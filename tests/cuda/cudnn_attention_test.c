/* Attention on cuDNN must be what base/attention.h defines, which is written out here in doubles.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/backend.h"
#include "cuda/routines/cudnn/graph.h"
#include "support/cases.h"
#include "support/gpu.h"

#define ROLE(name) PLAIT_ATTENTION_##name

enum { MOST_KEYS = 64 };

/* Tensors. A head counts over the batch and the groups too. */

static bool has(const routine_case *c, plait_attention_role role) {
  return c->routine.attention.tensors[role].is_present;
}

static guarded_array *array_of(routine_case *c, plait_attention_role role) {
  return &c->arrays[plait_attention_buffer(&c->routine.attention, role)];
}

static int64_t head_count(const plait_attention *a) {
  return a->batch * a->heads * a->group;
}

static int64_t offset_of(const routine_case *c, plait_attention_role role, int64_t head,
                         int64_t row, int64_t column) {
  const plait_attention *a = &c->routine.attention;
  const plait_attention_tensor *t = &a->tensors[role];
  return head / a->group / a->heads * t->batch + head / a->group % a->heads * t->head +
         head % a->group * t->group + row * t->row + column * t->column;
}

static double at(routine_case *c, plait_attention_role role, int64_t head, int64_t row,
                 int64_t column) {
  return guarded_array_get(array_of(c, role), offset_of(c, role, head, row, column));
}

static int64_t length_of(routine_case *c, plait_attention_role role, int64_t head) {
  return has(c, role) ? ((int32_t *)array_of(c, role)->data)[offset_of(c, role, head, 0, 0)]
                      : INT32_MAX;
}

/* The second batch's lengths are short, and the first's too long. Beyond them are NaNs. */
static void fill_operands(routine_case *c) {
  const plait_attention *a = &c->routine.attention;
  for (plait_attention_role role = 0; role <= ROLE(OUTPUT_GRADIENT); role++) {
    if (!has(c, role) || role == ROLE(OUTPUT) || role == ROLE(STATISTICS)) continue;
    guarded_array *array = array_of(c, role);
    uint64_t seed = role;
    if (role == ROLE(SEEDS)) guarded_array_fill_bits(array, &seed);
    int32_t whole = (int32_t)(role == ROLE(KEY_LENGTHS) ? a->keys : a->queries);
    if (array->element == PLAIT_I32)
      memcpy(array->data, (int32_t[]){whole + 9, (2 * whole + 1) / 3}, 8);
    for (int64_t i = 0; plait_element_is_float(array->element) && i < array->count; i++)
      guarded_array_set(array, i - array->origin, (double)random_between(&seed, -100, 100) / 64);
  }
  int64_t last = head_count(a) - 1;
  for (int64_t key = length_of(c, ROLE(KEY_LENGTHS), last); key < a->keys; key++) {
    for (plait_attention_role role = ROLE(KEY); role <= ROLE(VALUE); role++)
      guarded_array_set(array_of(c, role), offset_of(c, role, last, key, 0), NAN);
  }
}

/* The definition */

static bool is_visible(routine_case *c, int64_t head, int64_t query, int64_t key) {
  const plait_attention_rules *rules = &c->routine.attention.rules;
  return key - query >= rules->lowest && key - query <= rules->highest &&
         query < length_of(c, ROLE(QUERY_LENGTHS), head) &&
         key < length_of(c, ROLE(KEY_LENGTHS), head);
}

static double dot(routine_case *c, plait_attention_role x, plait_attention_role y, int64_t head,
                  int64_t query, int64_t key) {
  const plait_attention *a = &c->routine.attention;
  double sum = 0;
  for (int64_t i = (x == ROLE(QUERY) ? a->depth : a->width) - 1; i >= 0; i--)
    sum += at(c, x, head, query, i) * at(c, y, head, key, i);
  return sum;
}

/* Of one head: the weights after dropout, and the gradients of the scores. */
typedef struct {
  double kept[MOST_KEYS][MOST_KEYS], gradients[MOST_KEYS][MOST_KEYS], statistics[MOST_KEYS];
} pairs;

static void define_row(routine_case *c, int64_t head, int64_t query, const double *factors,
                       pairs *p) {
  const plait_attention *a = &c->routine.attention;
  double weights[MOST_KEYS] = {0}, *gradients = p->gradients[query], total = 0, mean = 0;
  for (int64_t key = 0; key < a->keys; key++) {
    if (!is_visible(c, head, query, key)) continue;
    double score = a->rules.scale * dot(c, ROLE(QUERY), ROLE(KEY), head, query, key);
    total += weights[key] =
        exp(score + (has(c, ROLE(BIAS)) ? at(c, ROLE(BIAS), head, query, key) : 0));
    gradients[key] = factors[key] * dot(c, ROLE(OUTPUT_GRADIENT), ROLE(VALUE), head, query, key);
    mean += weights[key] * gradients[key];
  }
  p->statistics[query] = log(total);
  for (int64_t key = 0; total > 0 && key < a->keys; key++) {
    p->kept[query][key] = weights[key] / total * factors[key];
    gradients[key] = weights[key] / total * (gradients[key] - mean / total);
  }
}

static void assert_near(routine_case *c, plait_attention_role role, int64_t head, int64_t row,
                        int64_t column, double wanted) {
  double got = at(c, role, head, row, column);
  double unit = c->routine.attention.tensors[ROLE(QUERY)].element == PLAIT_F16 ? 0x1p-11 : 0x1p-8;
  if (got == wanted || fabs(got - wanted) <= 8 * unit * (1 + fabs(wanted))) return;
  print_error("tensor %d differs at [%ld, %ld, %ld]: %g, not %g\n", role, head, row, column, got,
              wanted);
  fail();
}

/* A result must be `scale` times the product of the pairs, or of their transpose, and an operand.
 */
static void check_product(routine_case *c, int64_t head, plait_attention_role role, double scale,
                          double (*matrix)[MOST_KEYS], plait_attention_role operand) {
  const plait_attention *a = &c->routine.attention;
  bool is_of_keys = role == ROLE(KEY_GRADIENT) || role == ROLE(VALUE_GRADIENT);
  int64_t columns = role == ROLE(OUTPUT) || role == ROLE(VALUE_GRADIENT) ? a->width : a->depth;
  for (int64_t i = (is_of_keys ? a->keys : a->queries) * columns - 1; i >= 0; i--) {
    int64_t row = i / columns;
    double sum = 0;
    for (int64_t k = 0; k < (is_of_keys ? a->queries : a->keys); k++) {
      double factor = is_of_keys ? matrix[k][row] : matrix[row][k];
      if (factor != 0) sum += factor * at(c, operand, head, k, i % columns);
    }
    assert_near(c, role, head, row, i % columns, scale * sum);
  }
}

/* Dropout. With rows of the identity for values, the output shows which weights were kept. */

static routine_case reveal_dropout(gpu on, const attention_variant *variant, int changed_word) {
  assert_true(variant->width >= variant->keys);
  routine_case c = attention_case(variant, false);
  fill_operands(&c);
  ((uint32_t *)array_of(&c, ROLE(SEEDS))->data)[plait_max(changed_word, 0)] += changed_word >= 0;
  for (int64_t i = head_count(&c.routine.attention) * variant->keys * variant->width - 1; i >= 0;
       i--) {
    int64_t column = i % variant->width, key = i / variant->width % variant->keys;
    guarded_array_set(array_of(&c, ROLE(VALUE)),
                      offset_of(&c, ROLE(VALUE), i / variant->width / variant->keys, key, column),
                      key == column);
  }
  assert_true(run_on_gpu(on, &c.routine, c.arrays, 0));
  return c;
}

static void check_head(routine_case *c, int64_t head, routine_case *revealed) {
  const plait_attention *a = &c->routine.attention;
  pairs *p = calloc(1, sizeof *p);
  for (int64_t query = 0; query < a->queries; query++) {
    double factors[MOST_KEYS];
    for (int64_t key = 0; key < a->keys; key++) {
      bool is_kept = !revealed || at(revealed, ROLE(OUTPUT), head, query, key) != 0;
      factors[key] = is_kept / (1 - a->rules.dropout_rate);
    }
    define_row(c, head, query, factors, p);
    assert_near(c, ROLE(STATISTICS), head, query, 0, p->statistics[query]);
    for (int64_t key = 0; has(c, ROLE(BIAS_GRADIENT)) && key < a->keys; key++)
      assert_near(c, ROLE(BIAS_GRADIENT), head, query, key, p->gradients[query][key]);
  }
  check_product(c, head, ROLE(OUTPUT), 1, p->kept, ROLE(VALUE));
  check_product(c, head, ROLE(VALUE_GRADIENT), 1, p->kept, ROLE(OUTPUT_GRADIENT));
  check_product(c, head, ROLE(QUERY_GRADIENT), a->rules.scale, p->gradients, ROLE(KEY));
  check_product(c, head, ROLE(KEY_GRADIENT), a->rules.scale, p->gradients, ROLE(QUERY));
  free(p);
}

/* The backward pass's tensors include all the forward one's, in the same places. */
static void check_variant(gpu on, const attention_variant *variant, unsigned misaligned) {
  print_message("%s\n", variant->name);
  routine_case forward = attention_case(variant, false), c = attention_case(variant, true);
  fill_operands(&c);
  assert_true(run_on_gpu(on, &forward.routine, c.arrays, misaligned));
  assert_true(run_on_gpu(on, &c.routine, c.arrays, misaligned));
  bool drops = variant->dropout_rate > 0;
  routine_case revealed = drops ? reveal_dropout(on, variant, -1) : forward;
  for (int64_t head = 0; head < head_count(&c.routine.attention); head++)
    check_head(&c, head, drops ? &revealed : NULL);
  if (drops) destroy_case(&revealed);
  destroy_case(&forward);
  destroy_case(&c);
}

static void both_passes_follow_the_definition(void **state) {
  (void)state;
  gpu on = open_gpu(0);
  for (int i = 0; i < attention_variant_count; i++)
    check_variant(on, &attention_variants[i], i % 2 ? 0 : ~0U);
  close_gpu(on);
}

/* Of the visible pairs: the share that two runs both keep. */
static double share_kept(routine_case *x, routine_case *y) {
  const plait_attention *a = &x->routine.attention;
  double visible = 0, kept = 0;
  for (int64_t i = head_count(a) * a->queries * a->keys - 1; i >= 0; i--) {
    int64_t key = i % a->keys, query = i / a->keys % a->queries, head = i / a->keys / a->queries;
    visible += is_visible(x, head, query, key);
    kept +=
        at(x, ROLE(OUTPUT), head, query, key) != 0 && at(y, ROLE(OUTPUT), head, query, key) != 0;
  }
  return kept / visible;
}

static void dropout_follows_its_rate_seed_and_offset(void **state) {
  (void)state;
  gpu on = open_gpu(0);
  const attention_variant *variant = &attention_variants[0];
  double keep = 1 - variant->dropout_rate;
  routine_case first = reveal_dropout(on, variant, -1);
  static const int changes[] = {-1, 0, 2}; /* nothing, the seed, the offset */
  for (int i = 0; i < 3; i++) {
    routine_case other = reveal_dropout(on, variant, changes[i]);
    double share = share_kept(&first, &other);
    if (fabs(share - (i ? keep * keep : keep)) > 0.06) {
      print_error("the share kept differs: %g\n", share);
      fail();
    }
    destroy_case(&other);
  }
  destroy_case(&first);
  close_gpu(on);
}

static void what_cudnn_lacks_is_declined(void **state) {
  (void)state;
  gpu on = open_gpu(0);
  const attention_variant lacking[] = {
      {"f32", PLAIT_F32, 1, 16, 16, 16, 16, -1, -1},
      {"an odd depth", PLAIT_F16, 1, 16, 16, 60, 16, -1, -1},
      {"a band without the diagonal", PLAIT_F16, 1, 16, 16, 16, 16, 0, 4},
      {"dropout for one query", PLAIT_F16, 1, 1, 16, 16, 16, -1, -1, 0.25},
  };
  for (size_t i = 0; i < 2 * PLAIT_COUNT_OF(lacking); i++) {
    routine_case c = attention_case(&lacking[i / 2], i % 2);
    assert_false(plait_device_supports(on.device, &c.routine));
    destroy_case(&c);
  }
  close_gpu(on);
}

static void more_batches_or_heads_than_a_grid_holds_are_declined(void **state) {
  (void)state;
  plait_device *device = NULL;
  assert_ok(plait_cuda_device_stand_in("sm_90", &device));
  routine_case c = attention_case(&attention_variants[0], false);
  for (int64_t count = 65535; count <= 65536; count++) {
    plait_routine batches = c.routine, heads = c.routine;
    batches.attention.batch = heads.attention.heads = count;
    assert_int_equal(plait_device_supports(device, &batches), count == 65535);
    assert_int_equal(plait_device_supports(device, &heads), count == 65535);
  }
  destroy_case(&c);
  device->vtable->destroy(device);
}

/* Planted mistakes: the three that the real planner is known to accept. */

static void *original;

static cudnnStatus_t invert_mask(cudnnBackendDescriptor_t descriptor,
                                 cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                 int64_t count, const void *values) {
  static const cudnnPointwiseMode_t inverse = CUDNN_POINTWISE_CMP_LE;
  if (name == CUDNN_ATTR_POINTWISE_MODE &&
      *(const cudnnPointwiseMode_t *)values == CUDNN_POINTWISE_CMP_GE)
    values = &inverse;
  return ((__typeof__(cudnnBackendSetAttribute) *)original)(descriptor, name, type, count, values);
}

static cudnnStatus_t swap_keep_and_drop(cudnnBackendDescriptor_t descriptor,
                                        cudnnBackendAttributeName_t name,
                                        cudnnBackendAttributeType_t type, int64_t count,
                                        const void *values) {
  double other = 0;
  if (name == CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY) {
    other = 1 - *(const double *)values;
    values = &other;
  }
  return ((__typeof__(cudnnBackendSetAttribute) *)original)(descriptor, name, type, count, values);
}

/* The backward pass is the one with more tensors. Its scalars lie on the host. */
static cudnnStatus_t lose_dropout_scale(cudnnBackendDescriptor_t descriptor,
                                        cudnnBackendAttributeName_t name,
                                        cudnnBackendAttributeType_t type, int64_t count,
                                        const void *values) {
  enum { FORWARD_BINDINGS = 10 };
  for (int64_t i = 0;
       name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS && count > FORWARD_BINDINGS && i < count;
       i++) {
    float *scalar = ((float *const *)values)[i];
    bool is_on_host = (uintptr_t)scalar >> 48 == 0;
    if (is_on_host && *scalar == (float)(1 / (1 - attention_variants[0].dropout_rate))) *scalar = 1;
  }
  return ((__typeof__(cudnnBackendSetAttribute) *)original)(descriptor, name, type, count, values);
}

static void the_double_catches_mistakes(void **state) {
  (void)state;
  const planted_mistake mistakes[] = {
      {&plait_cudnn_library, "cudnnBackendSetAttribute", invert_mask,
       both_passes_follow_the_definition, "tensor 9 differs"},
      {&plait_cudnn_library, "cudnnBackendSetAttribute", swap_keep_and_drop,
       dropout_follows_its_rate_seed_and_offset, "share kept differs"},
      {&plait_cudnn_library, "cudnnBackendSetAttribute", lose_dropout_scale,
       both_passes_follow_the_definition, "tensor 13 differs"},
  };
  for (size_t i = 0; i < PLAIT_COUNT_OF(mistakes); i++) assert_caught(&mistakes[i], &original);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(both_passes_follow_the_definition),
      cmocka_unit_test(dropout_follows_its_rate_seed_and_offset),
      cmocka_unit_test(what_cudnn_lacks_is_declined),
      cmocka_unit_test(more_batches_or_heads_than_a_grid_holds_are_declined),
      cmocka_unit_test(the_double_catches_mistakes),
  };
  use_doubles();
  return cmocka_run_group_tests(tests, NULL, NULL);
}
