/* Ops of StableHLO that are compositions of others. */
#include <string.h>

#include "import/translate/formula.h"
#include "import/translate/translate.h"
#include "ir/shorthand.h"

static plait_value *sum_over(plait_builder *b, plait_value *x, plait_ints dimensions) {
  if (!dimensions.count) return x;
  plait_value *zero = plait_build_filled(b, (plait_shape){x->shape.element}, 0);
  return plait_build_reduce(b, PLAIT_OP_ADD, x, zero, dimensions);
}

/* Batch normalisation */

/* Statistics are per feature. Narrow floats are worked on as f32. */
typedef struct {
  plait_builder *b;
  plait_element given;
  plait_value *x, *epsilon;
  int64_t feature;
} batch;

static batch start_batch(plait_translation *t) {
  plait_shape shape = plait_translation_operand(t, 0)->shape;
  const plait_attr *epsilon = plait_mlir_find(t->source, "epsilon");
  int64_t feature = plait_translation_int(t, "feature_index");
  PLAIT_DEMAND(t, epsilon && epsilon->kind == PLAIT_ATTR_IS_FLOAT, "epsilon must be a float");
  PLAIT_DEMAND(t, feature >= 0 && feature < shape.rank, "feature_index is out of range");
  PLAIT_EACH (x, t->operands) {
    PLAIT_DEMAND(t, plait_element_is_float(shape.element) && x->shape.element == shape.element,
                 "needs floats of one type");
    t->operands.items[x_at] =
        plait_build_convert(t->b, x, shape.element == PLAIT_F64 ? PLAIT_F64 : PLAIT_F32);
  }
  plait_value *x = plait_translation_operand(t, 0);
  return (batch){t->b, shape.element, x, plait_build_filled(t->b, x->shape, epsilon->real),
                 feature};
}

static plait_value *spread(const batch *n, plait_value *per_feature) {
  return plait_build_broadcast(n->b, per_feature, plait_shape_dims(n->x->shape),
                               PLAIT_INTS(n->feature));
}

static plait_value *total(const batch *n, plait_value *values) {
  int64_t others[PLAIT_MAX_RANK];
  for (int d = 0; d < n->x->shape.rank - 1; d++) others[d] = d + (d >= n->feature);
  return sum_over(n->b, values, (plait_ints){others, n->x->shape.rank - 1});
}

static plait_value *average(const batch *n, plait_value *sum) {
  int64_t count = plait_shape_count(n->x->shape) / plait_max(n->x->shape.dims[n->feature], 1);
  return plait_build_binary(n->b, PLAIT_OP_DIVIDE, sum,
                            plait_build_filled(n->b, sum->shape, (double)count));
}

static plait_value *standardise(const batch *n, plait_value *mean, plait_value *variance) {
  plait_value *means = spread(n, mean), *variances = spread(n, variance);
  return plait_formula_build(n->b, "standardise", PLAIT_VALUES(n->x, means, variances, n->epsilon));
}

static plait_value *normalise(const plait_translation *t, const batch *n, plait_value *mean,
                              plait_value *variance) {
  plait_value *standard = standardise(n, mean, variance);
  plait_value *scale = spread(n, plait_translation_operand(t, 1));
  plait_value *offset = spread(n, plait_translation_operand(t, 2));
  return plait_formula_build(n->b, "rescale", PLAIT_VALUES(standard, scale, offset));
}

static plait_values finish_batch(const plait_translation *t, const batch *n, plait_values results) {
  PLAIT_EACH (result, results)
    results.items[result_at] = plait_build_convert(n->b, result, n->given);
  return plait_translation_keep(t, results);
}

static plait_values batch_norm_inference(plait_translation *t) {
  batch n = start_batch(t);
  plait_value *output =
      normalise(t, &n, plait_translation_operand(t, 3), plait_translation_operand(t, 4));
  return finish_batch(t, &n, PLAIT_VALUES(output));
}

static plait_values batch_norm_training(plait_translation *t) {
  batch n = start_batch(t);
  plait_value *mean = average(&n, total(&n, n.x));
  plait_value *centred = plait_build_binary(t->b, PLAIT_OP_SUBTRACT, n.x, spread(&n, mean));
  plait_value *variance =
      average(&n, total(&n, plait_build_binary(t->b, PLAIT_OP_MULTIPLY, centred, centred)));
  plait_value *output = normalise(t, &n, mean, variance);
  return finish_batch(t, &n, PLAIT_VALUES(output, mean, variance));
}

static plait_values batch_norm_grad(plait_translation *t) {
  batch n = start_batch(t);
  plait_value *variance = plait_translation_operand(t, 3);
  plait_value *gradient = plait_translation_operand(t, 4);
  plait_value *standard = standardise(&n, plait_translation_operand(t, 2), variance);
  plait_value *of_scale =
      total(&n, plait_build_binary(t->b, PLAIT_OP_MULTIPLY, gradient, standard));
  plait_value *of_offset = total(&n, gradient);

  plait_value *scales = spread(&n, plait_translation_operand(t, 1));
  plait_value *variances = spread(&n, variance);
  plait_value *mean_gradient = spread(&n, average(&n, of_offset));
  plait_value *mean_product = spread(&n, average(&n, of_scale));
  plait_value *of_input = plait_formula_build(
      t->b, "batch_norm_gradient",
      PLAIT_VALUES(gradient, standard, scales, variances, n.epsilon, mean_gradient, mean_product));
  return finish_batch(t, &n, PLAIT_VALUES(of_input, of_scale, of_offset));
}

/* Einstein sums */

/* A tensor with a letter for each dimension. */
typedef struct {
  plait_value *value;
  char letters[2 * PLAIT_MAX_RANK + 1];
} term;

/* Reads the letters of a tensor of this rank, and then `ending`. */
static term read_term(const plait_translation *t, const char **config, int rank,
                      const char *ending) {
  term result = {0};
  for (int d = 0; d < rank; d++) {
    char letter = (*config)[d];
    PLAIT_DEMAND(t,
                 (letter | ' ') >= 'a' && (letter | ' ') <= 'z' && !strchr(result.letters, letter),
                 "einsum_config must give each dimension of a tensor a letter of its own");
    result.letters[d] = letter;
  }
  *config += rank;
  PLAIT_DEMAND(t, *ending ? !strncmp(*config, ending, strlen(ending)) : !**config,
               "einsum_config does not suit the ranks of the tensors");
  *config += strlen(ending);
  return result;
}

static void add_letter(term *x, char letter) {
  x->letters[strlen(x->letters)] = letter;
}

static int64_t position_in(const term *x, char letter) {
  const char *found = strchr(x->letters, letter);
  return found ? found - x->letters : -1;
}

static term sum_lone_letters(plait_builder *b, const term *x, const term *other,
                             const term *output) {
  term kept = {0};
  int64_t lone[PLAIT_MAX_RANK];
  int count = 0;
  for (int d = 0; x->letters[d]; d++) {
    if (position_in(other, x->letters[d]) < 0 && position_in(output, x->letters[d]) < 0) {
      lone[count++] = d;
    } else {
      add_letter(&kept, x->letters[d]);
    }
  }
  kept.value = sum_over(b, x->value, (plait_ints){lone, count});
  return kept;
}

/* Pairs up the letters that both factors have, and that the output has too or else has not. */
static void pair_letters(plait_builder *b, plait_op *dot, const term *factors, const term *output,
                         bool is_batch) {
  int64_t dims[2][PLAIT_MAX_RANK];
  int count = 0;
  for (int d = 0; factors[0].letters[d]; d++) {
    char letter = factors[0].letters[d];
    if (position_in(&factors[1], letter) < 0 || (position_in(output, letter) >= 0) != is_batch)
      continue;
    dims[0][count] = d;
    dims[1][count++] = position_in(&factors[1], letter);
  }
  plait_op_set_ints(
      b->module, dot,
      is_batch ? PLAIT_ATTR_LHS_BATCHING_DIMENSIONS : PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS,
      (plait_ints){dims[0], count});
  plait_op_set_ints(
      b->module, dot,
      is_batch ? PLAIT_ATTR_RHS_BATCHING_DIMENSIONS : PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS,
      (plait_ints){dims[1], count});
}

static term contract(const plait_translation *t, const term *factors, const term *output) {
  plait_op *dot = plait_build_start(t->b, PLAIT_OP_DOT_GENERAL,
                                    PLAIT_VALUES(factors[0].value, factors[1].value));
  pair_letters(t->b, dot, factors, output, true);
  pair_letters(t->b, dot, factors, output, false);

  term product = {0};
  plait_ints batching = plait_op_ints(dot, PLAIT_ATTR_LHS_BATCHING_DIMENSIONS);
  PLAIT_EACH (d, batching) add_letter(&product, factors[0].letters[d]);
  for (int side = 0; side < 2; side++) {
    for (const char *letter = factors[side].letters; *letter; letter++) {
      if (position_in(&factors[1 - side], *letter) < 0) add_letter(&product, *letter);
    }
  }

  plait_shape shape = t->shapes.items[0];
  int64_t dims[PLAIT_MAX_RANK];
  int rank = 0;
  for (; product.letters[rank]; rank++)
    dims[rank] = shape.dims[position_in(output, product.letters[rank])];
  product.value =
      plait_build_finish(t->b, dot, plait_shape_make(t->arenas.lasting, shape.element, rank, dims));
  return product;
}

static plait_value *einsum(plait_translation *t) {
  const char *config = plait_translation_string(t, "einsum_config");
  term given[2] = {0}, factors[2] = {0};
  PLAIT_EACH (x, t->operands) {
    given[x_at] = read_term(t, &config, x->shape.rank, x_at == t->operands.count - 1 ? "->" : ",");
    given[x_at].value = x;
  }
  int rank = t->shapes.items[0].rank;
  term output = read_term(t, &config, rank, "");
  for (int i = 0; i < t->operands.count; i++)
    factors[i] = sum_lone_letters(t->b, &given[i], &given[1 - i], &output);
  term result = t->operands.count == 2 ? contract(t, factors, &output) : factors[0];

  int64_t permutation[PLAIT_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    permutation[d] = position_in(&result, output.letters[d]);
    PLAIT_DEMAND(t, permutation[d] >= 0, "no operand has the letter '%c'", output.letters[d]);
  }
  return plait_build_transpose(t->b, result.value, (plait_ints){permutation, rank});
}

/* The rest */

static plait_values torch_index_select(plait_translation *t) {
  plait_shape whole = plait_translation_operand(t, 0)->shape;
  plait_shape indices = plait_translation_operand(t, 1)->shape;
  int64_t along = plait_translation_int(t, "dim");
  int64_t batch_count = plait_translation_int(t, "batch_dims");
  if (along < 0) along += whole.rank;
  if (batch_count < 0) batch_count += indices.rank;
  PLAIT_DEMAND(t, batch_count >= 0 && batch_count <= along && along < whole.rank,
               "dim or batch_dims is out of range");

  int64_t counting[PLAIT_MAX_RANK], sizes[PLAIT_MAX_RANK], offsets[PLAIT_MAX_RANK];
  int offset_count = 0;
  for (int d = 0; d < whole.rank; d++) {
    bool is_offset = d >= batch_count && d != along;
    counting[d] = d;
    sizes[d] = is_offset ? whole.dims[d] : plait_min(whole.dims[d], 1);
    if (is_offset) offsets[offset_count++] = d < along ? d : d - 1 + indices.rank - batch_count;
  }
  plait_module *module = t->b->module;
  plait_op *op = plait_translation_start(t, PLAIT_OP_GATHER);
  plait_op_set_ints(module, op, PLAIT_ATTR_OFFSET_DIMS, (plait_ints){offsets, offset_count});
  plait_op_set_ints(module, op, PLAIT_ATTR_COLLAPSED_SLICE_DIMS, PLAIT_INTS(along));
  plait_op_set_ints(module, op, PLAIT_ATTR_OPERAND_BATCHING_DIMS,
                    (plait_ints){counting, (int)batch_count});
  plait_op_set_ints(module, op, PLAIT_ATTR_START_INDICES_BATCHING_DIMS,
                    (plait_ints){counting, (int)batch_count});
  plait_op_set_ints(module, op, PLAIT_ATTR_START_INDEX_MAP, PLAIT_INTS(along));
  plait_op_set_ints(module, op, PLAIT_ATTR_SLICE_SIZES, (plait_ints){sizes, whole.rank});
  plait_op_set_int(module, op, PLAIT_ATTR_INDEX_VECTOR_DIM, indices.rank);
  return plait_translation_finish(t, op);
}

/* Doubles that are uniform between 0 and 1 and are neither. The key differs from op to op. */
static plait_value *uniform_doubles(plait_builder *b, plait_shape shape) {
  plait_shape state = plait_shape_make(b->module->arena, PLAIT_U64, 1, (int64_t[]){2});
  plait_value *key = plait_build_filled(b, state, b->module->value_count);
  plait_op *op = plait_build_start(b, PLAIT_OP_RNG_BIT_GENERATOR, PLAIT_VALUES(key));
  plait_op_set_int(b->module, op, PLAIT_ATTR_RNG_ALGORITHM, PLAIT_RNG_THREE_FRY);
  plait_op_add_result(b->module, op, state);
  plait_value *bits = plait_build_finish(b, op, plait_shape_with_element(shape, PLAIT_U64));

  bits = with_number(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL, bits, 11);
  plait_value *odd = plait_build_convert(b, with_number(b, PLAIT_OP_OR, bits, 1), PLAIT_F64);
  return with_number(b, PLAIT_OP_MULTIPLY, odd, 0x1p-53);
}

/* StableHLO lets this op be deterministic. Plait keeps no state, so it draws the same each time. */
static plait_value *rng(plait_translation *t) {
  plait_builder *b = t->b;
  plait_shape shape = t->shapes.items[0];
  const char *distribution = plait_translation_string(t, "rng_distribution");
  bool is_uniform = !strcmp(distribution, "UNIFORM");
  PLAIT_DEMAND(t, is_uniform || !strcmp(distribution, "NORMAL"), "rng_distribution cannot be %.40s",
               distribution);
  bool is_float = plait_element_is_float(shape.element);
  PLAIT_DEMAND(t, is_float || (is_uniform && !plait_element_is_complex(shape.element)),
               "cannot draw this type from this distribution");
  plait_value *u = uniform_doubles(b, shape), *given[2], *wide[2];
  for (int i = 0; i < 2; i++) {
    given[i] = plait_build_broadcast(b, plait_translation_operand(t, i), plait_shape_dims(shape),
                                     (plait_ints){0});
    wide[i] = plait_build_convert(b, given[i], PLAIT_F64);
  }
  plait_value *drawn =
      plait_formula_build(b, is_uniform ? "uniform" : "normal", PLAIT_VALUES(u, wide[0], wide[1]));
  drawn = plait_build_convert(b, is_float ? drawn : plait_build_unary(b, PLAIT_OP_FLOOR, drawn),
                              shape.element);
  if (!is_uniform) return drawn;

  /* Rounding may have reached the upper bound, which is left out. */
  return plait_build_select(b, plait_build_compare(b, PLAIT_LT, drawn, given[1]), drawn, given[0]);
}

const plait_meaning plait_composed_meanings[] = {
    {"batch_norm_grad", 5, 3, .build_all = batch_norm_grad},
    {"batch_norm_inference", 5, 1, .build_all = batch_norm_inference},
    {"batch_norm_training", 3, 3, .build_all = batch_norm_training},
    {"einsum", 2, 1, einsum},
    {"rng", 3, 1, rng},
    {"torch_index_select", 2, 1, .build_all = torch_index_select},
    {"unary_einsum", 1, 1, einsum},
    {0},
};
