/* The custom calls that JAX makes for cuDNN's attention. */
#include <math.h>
#include <string.h>

#include "import/decimal.h"
#include "import/translate/translate.h"
#include "ir/attention.h"
#include "ir/shorthand.h"

/* cuDNN's configuration is JSON, in which every name that matters here occurs once. */

/* What follows the name, or NULL. */
static const char *find_field(const char *json, const char *name) {
  size_t length = strlen(name);
  for (const char *at = json; (at = strstr(at, name)); at += length) {
    if (at > json && at[-1] == '"' && at[length] == '"')
      return at + length + strspn(at + length, "\": \t\r\n[");
  }
  return NULL;
}

/* XLA writes integers as strings, and leaves out fields that are zero. */
static double number_at(const plait_translation *t, const char *name, const char *text) {
  if (!text) return 0;
  bool is_negative = *text == '-';
  text += is_negative;
  double value;
  PLAIT_DEMAND(t, plait_read_decimal((plait_bytes){(const uint8_t *)text, strlen(text)}, &value),
               "%s must be a number", name);
  return is_negative ? -value : value;
}

static double number_field(const plait_translation *t, const char *json, const char *name) {
  return number_at(t, name, find_field(json, name));
}

static bool field_is(const char *json, const char *name, const char *word) {
  const char *text = find_field(json, name);
  return text && !strncmp(text, word, strlen(word)) && strchr("\",} \t\r\n", text[strlen(word)]);
}

typedef struct {
  plait_translation *t;
  plait_builder *b;
  const char *json;
  bool has_lengths;
  plait_attention_parts parts;
  int next_operand;
  int64_t batch, heads, group, queries, keys;
} cudnn_call;

static void read_rules(cudnn_call *c) {
  const char *json = c->json;
  bool is_causal =
      field_is(json, "mask_type", "CAUSAL") || field_is(json, "mask_type", "PADDING_CAUSAL");
  c->has_lengths =
      field_is(json, "mask_type", "PADDING") || field_is(json, "mask_type", "PADDING_CAUSAL");
  bool is_known = is_causal || c->has_lengths || field_is(json, "mask_type", "NO_MASK") ||
                  !find_field(json, "mask_type");
  if (!is_known || field_is(json, "is_paged_attention", "true") ||
      number_field(c->t, json, "max_seg_per_batch") > 1) {
    plait_translation_fail(
        c->t, PLAIT_UNIMPLEMENTED,
        "cuDNN attention with ALiBi, pages or packed sequences is not supported");
  }

  /* A window ends at the query's own position, whatever the mask's type. */
  double window = fmin(number_field(c->t, json, "sliding_window_length"), INT32_MAX);
  c->parts.rules = (plait_attention_rules){
      .scale = number_field(c->t, json, "fmha_scale"),
      .lowest = window > 0 ? 1 - (int64_t)window : -PLAIT_ATTENTION_UNBOUNDED,
      .highest = is_causal || window > 0 ? 0 : PLAIT_ATTENTION_UNBOUNDED,
      .fill = -INFINITY,
      .dropout_rate = number_field(c->t, json, "dropout_rate"),
  };
}

/* Only the dimension numbers of the products tell the layout. Both of these have a query, or its
 * gradient's factor, on the right, whose batch dimensions are 0 and that of the heads. */
static bool has_heads_first(const cudnn_call *c, bool is_backward) {
  const char *name =
      is_backward ? "bmm1_grad_gemm1_dot_dimension_numbers" : "bmm1_dot_dimension_numbers";
  const char *numbers = find_field(c->json, name);
  const char *list = numbers ? find_field(numbers, "rhs_batch_dimensions") : NULL;
  const char *comma = list ? strchr(list, ',') : NULL;
  PLAIT_DEMAND(c->t, comma, "the configuration lacks the batch dimensions of %s", name);
  return number_at(c->t, name, comma + strspn(comma, ",\" \t\r\n")) == 1;
}

static plait_value *take_operand(cudnn_call *c, int rank) {
  PLAIT_DEMAND(c->t, c->next_operand < c->t->operands.count, "there are too few operands");
  plait_value *x = plait_translation_operand(c->t, c->next_operand++);
  PLAIT_DEMAND(c->t, x->shape.rank == rank, "operand %d must have rank %d", c->next_operand - 1,
               rank);
  return x;
}

/* Takes the next operand, whose heads are at `axis`, and splits them into heads and group. */
static plait_value *take_by_heads(cudnn_call *c, int rank, int axis, int64_t group) {
  plait_value *x = take_operand(c, rank);
  int64_t heads = x->shape.dims[axis], dims[5];
  PLAIT_DEMAND(c->t, heads == 1 || heads == c->heads * group,
               "operand %d must have %" PRId64 " heads, or one", c->next_operand - 1,
               c->heads * group);
  for (int d = 0; d < rank; d++) dims[d + (d > axis)] = x->shape.dims[d];
  dims[axis + 1] = heads == 1 ? 1 : group;
  dims[axis] /= dims[axis + 1];
  return plait_build_reshape(c->b, x, (plait_ints){dims, rank + 1});
}

static int heads_axis(const cudnn_call *c) {
  return c->parts.has_heads_first ? 1 : 2;
}

static plait_value *take_shared(cudnn_call *c) {
  plait_value *x = take_by_heads(c, 4, heads_axis(c), 1);
  int64_t dims[5];
  memcpy(dims, x->shape.dims, sizeof dims);
  dims[heads_axis(c) + 1] = c->group;
  return plait_build_broadcast(c->b, x, (plait_ints){dims, 5}, PLAIT_INTS(0, 1, 2, 3, 4));
}

static void take_inputs(cudnn_call *c) {
  plait_shape query = take_operand(c, 4)->shape, key = take_operand(c, 4)->shape;
  int axis = heads_axis(c);
  c->heads = key.dims[axis];
  PLAIT_DEMAND(c->t, c->heads && query.dims[axis] && query.dims[axis] % c->heads == 0,
               "the query's heads must be a multiple of the key's");
  c->group = query.dims[axis] / c->heads;
  c->batch = query.dims[0];
  c->queries = query.dims[3 - axis];
  c->keys = key.dims[3 - axis];

  c->next_operand = 0;
  c->parts.tensors[PLAIT_ATTENTION_QUERY] = take_by_heads(c, 4, axis, c->group);
  c->parts.tensors[PLAIT_ATTENTION_KEY] = take_shared(c);
  c->parts.tensors[PLAIT_ATTENTION_VALUE] = take_shared(c);
}

/* Returns it as it is before broadcasting. */
static plait_value *take_bias(cudnn_call *c) {
  plait_value *bias = take_by_heads(c, 4, 1, c->group);
  c->parts.tensors[PLAIT_ATTENTION_BIAS] = plait_build_broadcast(
      c->b, bias, PLAIT_INTS(c->batch, c->heads, c->group, c->queries, c->keys),
      PLAIT_INTS(0, 1, 2, 3, 4));
  return bias;
}

static void take_lengths(cudnn_call *c) {
  for (int role = PLAIT_ATTENTION_QUERY_LENGTHS;
       c->has_lengths && role <= PLAIT_ATTENTION_KEY_LENGTHS; role++) {
    c->parts.tensors[role] = plait_build_broadcast(
        c->b, take_operand(c, 1), PLAIT_INTS(c->batch, c->heads, c->group), PLAIT_INTS(0));
  }
  PLAIT_DEMAND(c->t, c->next_operand == c->t->operands.count, "there are too many operands");
}

/* Dropout. The statistics are all that passes from a forward call to its backward call, perhaps in
 * another program, so the offset travels in their lowest bits: each head's first queries hold a few
 * bits each, and with 32 queries or more that is one ulp. */

static int64_t bits_per_query(const cudnn_call *c) {
  return plait_min(plait_ceil_div(32, plait_max(c->queries, 1)), 8);
}

/* Where in the offset each query's bits belong. A shift by 32 or more gives zero. */
static plait_value *places_in_offset(const cudnn_call *c, plait_shape words) {
  return with_number(c->b, PLAIT_OP_MULTIPLY, plait_build_iota(c->b, words, 3),
                     (double)bits_per_query(c));
}

static plait_value *hide_offset(const cudnn_call *c, plait_value *statistics, plait_value *offset) {
  plait_builder *b = c->b;
  uint32_t field = (1U << bits_per_query(c)) - 1;
  plait_value *finite = with_number(b, PLAIT_OP_MAXIMUM, statistics, -0x1p127);
  plait_value *rest =
      with_number(b, PLAIT_OP_AND, plait_build_bitcast(b, finite, PLAIT_U32), ~field);
  offset = plait_build_broadcast(b, offset, plait_shape_dims(rest->shape), PLAIT_INTS(0, 1, 2));
  offset =
      plait_build_binary(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL, offset, places_in_offset(c, rest->shape));
  plait_value *both =
      plait_build_binary(b, PLAIT_OP_OR, rest, with_number(b, PLAIT_OP_AND, offset, field));
  return plait_build_bitcast(b, both, PLAIT_F32);
}

static plait_value *recover_offset(const cudnn_call *c, plait_value *statistics) {
  plait_builder *b = c->b;
  PLAIT_DEMAND(c->t, statistics->shape.element == PLAIT_F32, "the statistics must be of f32");
  plait_value *bits = plait_build_bitcast(b, statistics, PLAIT_U32);
  bits = with_number(b, PLAIT_OP_AND, bits, (1U << bits_per_query(c)) - 1);
  bits = plait_build_binary(b, PLAIT_OP_SHIFT_LEFT, bits, places_in_offset(c, bits->shape));
  return plait_build_reduce(b, PLAIT_OP_OR, bits,
                            plait_build_filled(b, (plait_shape){PLAIT_U32}, 0), PLAIT_INTS(3));
}

/* For each head, as many bits of the count as the statistics can hold. */
static plait_value *next_offset(const cudnn_call *c) {
  plait_op *op = plait_build_start(c->b, PLAIT_OP_EXECUTION_COUNT, (plait_values){0});
  plait_value *count = plait_build_finish(c->b, op, (plait_shape){PLAIT_U32});
  int64_t bits = plait_min(bits_per_query(c) * c->queries, 32);
  count = with_number(c->b, PLAIT_OP_AND, count, (double)((1ULL << bits) - 1));
  return plait_build_broadcast(c->b, count, PLAIT_INTS(c->batch, c->heads, c->group),
                               (plait_ints){0});
}

static void make_seeds(cudnn_call *c, plait_value *offset) {
  plait_builder *b = c->b;
  double seed = number_field(c->t, c->json, "seed"), high = floor(seed / 0x1p32);
  PLAIT_DEMAND(c->t, fabs(seed) <= 0x1p64, "the seed is out of range");
  plait_ints dims = PLAIT_INTS(c->batch, c->heads, c->group, PLAIT_DROPOUT_SEED_WORDS);
  plait_value *words = plait_build_broadcast(b, offset, dims, PLAIT_INTS(0, 1, 2));

  words = with_number(b, PLAIT_OP_ADD, plait_build_dropout_mix(b, words), seed - high * 0x1p32);
  words = with_number(b, PLAIT_OP_ADD, plait_build_dropout_mix(b, words), fmod(high, 0x1p32));
  for (int d = 0; d < dims.count; d++) {
    words = plait_build_binary(b, PLAIT_OP_ADD, plait_build_dropout_mix(b, words),
                               plait_build_iota(b, words->shape, d));
  }
  c->parts.tensors[PLAIT_ATTENTION_SEEDS] = plait_build_dropout_mix(b, words);
}

/* Results. They are typed with the heads first; their layouts only say how XLA would store them. */

static plait_value *heads_first(const cudnn_call *c, plait_value *x) {
  return c->parts.has_heads_first ? x : plait_build_transpose(c->b, x, PLAIT_INTS(0, 2, 3, 1, 4));
}

/* Sums over the dimensions that `dims` has as 1. */
static plait_value *sum_down_to(plait_builder *b, plait_value *x, const int64_t *dims) {
  int64_t summed[5];
  int count = 0;
  for (int d = 0; d < x->shape.rank; d++) {
    if (dims[d] == 1 && x->shape.dims[d] != 1) summed[count++] = d;
  }
  if (!count) return x;
  plait_value *zero = plait_build_filled(b, (plait_shape){PLAIT_F32}, 0);
  return plait_build_reduce(b, PLAIT_OP_ADD, plait_build_convert(b, x, PLAIT_F32), zero,
                            (plait_ints){summed, count});
}

/* The last result is a workspace, which here the buffer assignment provides. */
static plait_values give_results(const cudnn_call *c, plait_values values) {
  plait_shapes shapes = c->t->shapes;
  PLAIT_DEMAND(c->t, shapes.count == values.count + 1, "there must be %d results",
               values.count + 1);
  plait_values results = {0};
  PLAIT_EACH (shape, shapes) {
    plait_value *x =
        shape_at < values.count ? values.items[shape_at] : plait_build_filled(c->b, shape, 0);
    x = plait_build_convert(c->b, plait_build_reshape(c->b, x, plait_shape_dims(shape)),
                            shape.element);
    PLAIT_PUSH(c->t->arenas.scratch, results, x);
  }
  return results;
}

static plait_element input_element(const cudnn_call *c) {
  return c->parts.tensors[PLAIT_ATTENTION_QUERY]->shape.element;
}

static plait_values forward_call(cudnn_call *c, bool has_bias) {
  if (has_bias) take_bias(c);
  take_lengths(c);
  plait_value *offset = c->parts.rules.dropout_rate > 0 ? next_offset(c) : NULL;
  if (offset) make_seeds(c, offset);
  plait_build_attention(c->b, &c->parts, input_element(c), false);

  plait_value *output = heads_first(c, c->parts.tensors[PLAIT_ATTENTION_OUTPUT]);
  plait_value *statistics = c->parts.tensors[PLAIT_ATTENTION_STATISTICS];
  if (c->t->shapes.count < 3) return give_results(c, PLAIT_VALUES(output));
  return give_results(
      c, PLAIT_VALUES(output, offset ? hide_offset(c, statistics, offset) : statistics));
}

static plait_value *sum_over_group(const cudnn_call *c, plait_attention_role role) {
  plait_value *x = heads_first(c, c->parts.tensors[role]);
  return sum_down_to(c->b, x, (int64_t[]){c->batch, c->heads, 1, c->keys, x->shape.dims[4]});
}

static plait_values backward_call(cudnn_call *c, bool has_bias) {
  plait_value **tensors = c->parts.tensors;
  tensors[PLAIT_ATTENTION_STATISTICS] = take_by_heads(c, 3, 1, c->group);
  tensors[PLAIT_ATTENTION_OUTPUT_GRADIENT] = take_by_heads(c, 4, heads_axis(c), c->group);
  const plait_value *bias = has_bias ? take_bias(c) : NULL;
  tensors[PLAIT_ATTENTION_OUTPUT] = take_by_heads(c, 4, heads_axis(c), c->group);
  take_lengths(c);
  if (c->parts.rules.dropout_rate > 0)
    make_seeds(c, recover_offset(c, tensors[PLAIT_ATTENTION_STATISTICS]));

  bool gives_bias = bias && c->t->shapes.count > 4;
  plait_build_attention(c->b, &c->parts, input_element(c), gives_bias);
  plait_value *gradients[] = {
      heads_first(c, tensors[PLAIT_ATTENTION_QUERY_GRADIENT]),
      sum_over_group(c, PLAIT_ATTENTION_KEY_GRADIENT),
      sum_over_group(c, PLAIT_ATTENTION_VALUE_GRADIENT),
      gives_bias ? sum_down_to(c->b, tensors[PLAIT_ATTENTION_BIAS_GRADIENT], bias->shape.dims)
                 : NULL,
  };
  return give_results(c, (plait_values){gradients, gives_bias ? 4 : 3});
}

plait_values plait_translate_cudnn_attention(plait_translation *t) {
  const char *target = plait_translation_string(t, "call_target_name");
  if (strstr(target, "F8")) {
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED,
                           "cuDNN attention on 8-bit floats is not supported");
  }
  const plait_attr *functions = plait_mlir_find(t->source, "called_computations");
  if (functions && (functions->kind != PLAIT_ATTR_IS_ARRAY || functions->list.count)) {
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED,
                           "cuDNN attention with a score_mod is not supported");
  }
  bool is_backward = strstr(target, "Backward"), has_bias = strstr(target, "Bias");
  cudnn_call c = {t, t->b, plait_translation_string(t, "backend_config")};
  read_rules(&c);
  c.parts.has_heads_first = has_heads_first(&c, is_backward);
  take_inputs(&c);
  return is_backward ? backward_call(&c, has_bias) : forward_call(&c, has_bias);
}
