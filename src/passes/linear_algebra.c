/* Factorisations and triangular solves, as products and small blocks.
 *
 * Each algorithm cuts its matrix in two, recurses on one part, updates the other with a product and
 * recurses on that, until a block is small enough for the op's own loops. Nearly all the arithmetic
 * thus runs in products. JAX's custom calls for LU and QR become ops here too. */
#include <math.h>
#include <string.h>

#include "ir/rewrite.h"
#include "ir/verify.h"
#include "passes/matrix.h"
#include "passes/passes.h"

enum {
  BLOCK = 32,            /* the most rows or columns that are left to an op */
  MOST_REFLECTORS = 128, /* applying more at once wastes work on their products with each other */
  LONGEST_DIAGONAL = 1 << 18, /* the number of ops made grows with it */
};

/* Where to cut a size above BLOCK: near the middle, and so that most blocks come out full. */
static int64_t middle_of(int64_t size) {
  return plait_round_up(size / 2, BLOCK);
}

static plait_value *zeros(plait_builder *b, const plait_value *like, int64_t rows,
                          int64_t columns) {
  return plait_build_filled(b, plait_matrix_shape(b, like, rows, columns), 0);
}

static plait_value *keep_where(plait_builder *b, plait_direction direction, plait_value *a,
                               double other) {
  plait_value *mask = plait_matrix_mask(b, a->shape, direction);
  return plait_build_select(b, mask, a, plait_build_filled(b, a->shape, other));
}

static plait_value *identity(plait_builder *b, plait_shape shape) {
  return plait_build_convert(b, plait_matrix_mask(b, shape, PLAIT_EQ), shape.element);
}

/* Repeats each of a batch of vectors or numbers over the further dimensions of `shape`. */
static plait_value *spread(plait_builder *b, plait_value *x, plait_shape shape) {
  int64_t placement[PLAIT_MAX_RANK];
  for (int d = 0; d < x->shape.rank; d++) placement[d] = d;
  return plait_build_broadcast(b, x, plait_shape_dims(shape),
                               (plait_ints){placement, x->shape.rank});
}

/* Triangular solves. */

typedef struct {
  bool is_lower, has_unit_diagonal;
  plait_transpose transpose;
} triangle;

static plait_value *solve_block(plait_builder *b, triangle t, bool is_left, plait_value *a,
                                plait_value *rhs) {
  plait_op *op = plait_build_start(b, PLAIT_OP_TRIANGULAR_SOLVE, PLAIT_VALUES(a, rhs));
  plait_op_set_int(b->module, op, PLAIT_ATTR_LEFT_SIDE, is_left);
  plait_op_set_int(b->module, op, PLAIT_ATTR_LOWER, t.is_lower);
  plait_op_set_int(b->module, op, PLAIT_ATTR_UNIT_DIAGONAL, t.has_unit_diagonal);
  plait_op_set_int(b->module, op, PLAIT_ATTR_TRANSPOSE_A, t.transpose);
  return plait_build_finish(b, op, rhs->shape);
}

/* op(a) x = rhs */
static plait_value *solve(plait_builder *b, triangle t, plait_value *a, plait_value *rhs) {
  if (plait_matrix_rows(a) <= BLOCK) return solve_block(b, t, true, a, rhs);

  int64_t half = middle_of(plait_matrix_rows(a));
  plait_halves rows = plait_matrix_cut_rows(b, a, half), x = plait_matrix_cut_rows(b, rhs, half);
  plait_halves top = plait_matrix_cut_columns(b, rows.first, half);
  plait_halves bottom = plait_matrix_cut_columns(b, rows.second, half);
  plait_value *corner = t.is_lower ? bottom.first : top.second;

  if (t.is_lower == (t.transpose == PLAIT_NO_TRANSPOSE)) {
    x.first = solve(b, t, top.first, x.first);
    x.second = solve(b, t, bottom.second,
                     plait_matrix_less_product(b, x.second, t.transpose, corner, x.first));
  } else {
    x.second = solve(b, t, bottom.second, x.second);
    x.first = solve(b, t, top.first,
                    plait_matrix_less_product(b, x.first, t.transpose, corner, x.second));
  }
  return plait_matrix_join_rows(b, x.first, x.second);
}

static plait_value *triangular_solve(plait_builder *b, const plait_op *op, plait_value *a,
                                     plait_value *rhs) {
  triangle t = {plait_op_int(op, PLAIT_ATTR_LOWER), plait_op_int(op, PLAIT_ATTR_UNIT_DIAGONAL),
                (plait_transpose)plait_op_int(op, PLAIT_ATTR_TRANSPOSE_A)};
  if (plait_op_int(op, PLAIT_ATTR_LEFT_SIDE)) return solve(b, t, a, rhs);
  if (plait_matrix_rows(a) <= BLOCK) return solve_block(b, t, false, a, rhs);

  if (t.transpose == PLAIT_ADJOINT) a = plait_matrix_conjugate(b, a);
  t.transpose = t.transpose == PLAIT_NO_TRANSPOSE ? PLAIT_TRANSPOSE : PLAIT_NO_TRANSPOSE;
  return plait_matrix_transpose(b, solve(b, t, a, plait_matrix_transpose(b, rhs)));
}

/* Cholesky factors. */

static plait_value *cholesky_block(plait_builder *b, bool is_lower, plait_value *a) {
  plait_op *op = plait_build_start(b, PLAIT_OP_CHOLESKY, PLAIT_VALUES(a));
  plait_op_set_int(b->module, op, PLAIT_ATTR_LOWER, is_lower);
  return plait_build_finish(b, op, a->shape);
}

static plait_value *upper_cholesky(plait_builder *b, plait_value *a) {
  int64_t n = plait_matrix_rows(a), half = middle_of(n);
  if (n <= BLOCK) return cholesky_block(b, false, a);

  plait_halves rows = plait_matrix_cut_rows(b, a, half);
  plait_halves top = plait_matrix_cut_columns(b, rows.first, half);
  top.first = upper_cholesky(b, top.first);
  top.second = solve(b, (triangle){.transpose = PLAIT_ADJOINT}, top.first, top.second);

  plait_value *rest = plait_matrix_cut_columns(b, rows.second, half).second;
  rest =
      upper_cholesky(b, plait_matrix_less_product(b, rest, PLAIT_ADJOINT, top.second, top.second));
  plait_value *bottom = plait_matrix_join_columns(b, zeros(b, a, n - half, half), rest);
  return plait_matrix_join_rows(b, plait_matrix_join_columns(b, top.first, top.second), bottom);
}

/* A block that fails makes all later ones NaN. The earlier ones must become so too. */
static plait_value *spread_failure(plait_builder *b, plait_value *upper) {
  int64_t n = plait_matrix_rows(upper);
  plait_value *last = plait_matrix_cut_rows(b, upper, n - 1).second;
  last = plait_matrix_cut_columns(b, last, n - 1).second;
  last = plait_build_reshape(b, last, (plait_ints){last->shape.dims, last->shape.rank - 2});
  plait_value *has_failed = spread(b, plait_build_compare(b, PLAIT_NE, last, last), upper->shape);
  return plait_build_select(b, has_failed, keep_where(b, PLAIT_GT, upper, NAN), upper);
}

static plait_value *cholesky(plait_builder *b, bool is_lower, plait_value *a) {
  if (plait_matrix_rows(a) <= BLOCK) return cholesky_block(b, is_lower, a);
  if (is_lower) return plait_matrix_transpose(b, cholesky(b, false, plait_matrix_transpose(b, a)));
  return spread_failure(b, upper_cholesky(b, a));
}

/* LU factors. */

typedef struct {
  plait_value *factors, *pivots, *order;
} lu_result;

static plait_shape positions_shape(plait_builder *b, const plait_value *a, int64_t length) {
  return plait_shape_with_element(plait_vector_shape(b, a, length), PLAIT_I32);
}

static int64_t diagonal_length(const plait_value *a) {
  return plait_min(plait_matrix_rows(a), plait_matrix_columns(a));
}

static lu_result lu_block(plait_builder *b, plait_value *a) {
  plait_op *op = plait_build_start(b, PLAIT_OP_LU, PLAIT_VALUES(a));
  plait_op_add_result(b->module, op, a->shape);
  plait_op_add_result(b->module, op, positions_shape(b, a, diagonal_length(a)));
  plait_op_add_result(b->module, op, positions_shape(b, a, plait_matrix_rows(a)));
  plait_build_append(b, op);
  return (lu_result){plait_result(op, 0), plait_result(op, 1), plait_result(op, 2)};
}

static lu_result lu(plait_builder *b, plait_value *a) {
  if (diagonal_length(a) <= BLOCK) return lu_block(b, a);

  int64_t half = middle_of(diagonal_length(a));
  plait_halves columns = plait_matrix_cut_columns(b, a, half);
  lu_result first = lu(b, columns.first);
  plait_halves left = plait_matrix_cut_rows(b, first.factors, half);
  plait_halves right =
      plait_matrix_cut_rows(b, plait_matrix_reorder(b, columns.second, first.order), half);
  right.first =
      solve(b, (triangle){.is_lower = true, .has_unit_diagonal = true}, left.first, right.first);
  lu_result second = lu(
      b, plait_matrix_less_product(b, right.second, PLAIT_NO_TRANSPOSE, left.second, right.first));

  plait_value *top = plait_matrix_join_columns(b, left.first, right.first);
  plait_value *bottom = plait_matrix_join_columns(
      b, plait_matrix_reorder(b, left.second, second.order), second.factors);
  plait_value *skipped = plait_build_filled(b, second.pivots->shape, (double)half);
  plait_value *later_pivots = plait_build_binary(b, PLAIT_OP_ADD, second.pivots, skipped);
  plait_halves order = plait_matrix_cut_columns(b, first.order, half);
  order.second = plait_matrix_reorder(b, order.second, second.order);
  plait_value *factors = plait_matrix_join_rows(b, top, bottom);
  plait_value *pivots = plait_matrix_join_columns(b, first.pivots, later_pivots);
  return (lu_result){factors, pivots, plait_matrix_join_columns(b, order.first, order.second)};
}

/* QR factors. */

/* Reflector j is I - taus[j] v v^H, where v is 1 and then column j below the diagonal. */
typedef struct {
  plait_value *factors, *taus;
} reflectors;

/* Multiplies `c` by the product of the reflectors, or by its adjoint. With their vectors as V and
 * their taus as the diagonal D, that product is I - V (I + D S)^-1 D V^H, where S is the part of
 * V^H V above the diagonal. The adjoint has the part below it, and the conjugate of D. */
static plait_value *reflect(plait_builder *b, reflectors r, bool is_adjoint, plait_value *c) {
  plait_value *is_below = plait_matrix_mask(b, r.factors->shape, PLAIT_GT);
  plait_value *v = plait_build_select(b, is_below, r.factors, identity(b, r.factors->shape));
  plait_value *taus = is_adjoint ? plait_matrix_conjugate(b, r.taus) : r.taus;

  plait_value *sides[] = {v, c};
  for (int i = 0; i < 2; i++) {
    plait_value *product = plait_matrix_product(b, PLAIT_ADJOINT, v, sides[i]);
    sides[i] = plait_build_binary(b, PLAIT_OP_MULTIPLY, product, spread(b, taus, product->shape));
  }
  plait_value *weights =
      solve(b, (triangle){.is_lower = is_adjoint, .has_unit_diagonal = true}, sides[0], sides[1]);
  return plait_matrix_less_product(b, c, PLAIT_NO_TRANSPOSE, v, weights);
}

static reflectors qr_block(plait_builder *b, plait_value *a) {
  plait_op *op = plait_build_start(b, PLAIT_OP_QR, PLAIT_VALUES(a));
  plait_op_add_result(b->module, op, a->shape);
  plait_op_add_result(b->module, op, plait_vector_shape(b, a, diagonal_length(a)));
  plait_build_append(b, op);
  return (reflectors){plait_result(op, 0), plait_result(op, 1)};
}

/* Both of these take panels of columns off the left, and then join their results from the right.
 * There are too many panels for recursion. */

typedef struct {
  reflectors left;
  plait_value *top; /* the result's rows beside the panel's diagonal */
} panel;

static reflectors qr(plait_builder *b, plait_value *a) {
  PLAIT_LIST(panel) panels = {0};
  while (diagonal_length(a) > BLOCK) {
    int64_t count = plait_min(middle_of(diagonal_length(a)), MOST_REFLECTORS);
    plait_halves columns = plait_matrix_cut_columns(b, a, count);
    reflectors left = qr(b, columns.first);
    plait_halves right = plait_matrix_cut_rows(b, reflect(b, left, true, columns.second), count);
    PLAIT_PUSH(b->module->arena, panels, (panel){left, right.first});
    a = right.second;
  }

  reflectors result = qr_block(b, a);
  for (int i = panels.count - 1; i >= 0; i--) {
    panel next = panels.items[i];
    plait_value *right = plait_matrix_join_rows(b, next.top, result.factors);
    result.factors = plait_matrix_join_columns(b, next.left.factors, right);
    result.taus = plait_matrix_join_columns(b, next.left.taus, result.taus);
  }
  return result;
}

/* The leading columns of the product of the reflectors. The later reflectors leave the rows and
 * columns of the earlier ones alone. */
static plait_value *multiply_out(plait_builder *b, reflectors r) {
  PLAIT_LIST(panel) panels = {0};
  while (plait_matrix_columns(r.taus) > MOST_REFLECTORS) {
    plait_halves columns = plait_matrix_cut_columns(b, r.factors, MOST_REFLECTORS);
    plait_halves taus = plait_matrix_cut_columns(b, r.taus, MOST_REFLECTORS);
    r = (reflectors){plait_matrix_cut_rows(b, columns.second, MOST_REFLECTORS).second, taus.second};
    plait_value *top = zeros(b, r.factors, MOST_REFLECTORS, plait_matrix_columns(r.factors));
    PLAIT_PUSH(b->module->arena, panels, (panel){{columns.first, taus.first}, top});
  }

  plait_value *q = identity(b, r.factors->shape);
  int64_t count = plait_matrix_columns(r.taus);
  if (!count) return q;
  r.factors = plait_matrix_cut_columns(b, r.factors, count).first;
  q = reflect(b, r, false, q);
  for (int i = panels.count - 1; i >= 0; i--) {
    panel next = panels.items[i];
    plait_value *right = plait_matrix_join_rows(b, next.top, q);
    q = plait_matrix_join_columns(b, identity(b, next.left.factors->shape), right);
    q = reflect(b, next.left, false, q);
  }
  return q;
}

/* The pass. */

/* Floats narrower than f32 would lose too much in each step. */
static plait_value *widened(plait_builder *b, const plait_op *op, int operand) {
  plait_value *x = plait_operand(op, operand);
  return plait_elements[x->shape.element].bits < 32 ? plait_build_convert(b, x, PLAIT_F32) : x;
}

static bool replace(plait_builder *b, plait_op *op, plait_values values) {
  PLAIT_EACH (value, values) {
    values.items[value_at] =
        plait_build_convert(b, value, plait_result(op, value_at)->shape.element);
  }
  return plait_replace_all(op, values);
}

/* Of such results only a permutation can have elements. */
static bool replace_empty(plait_builder *b, plait_op *op) {
  plait_values values = {0};
  PLAIT_EACH (result, op->results) {
    plait_shape shape = result->shape;
    plait_value *value = plait_shape_count(shape) ? plait_build_iota(b, shape, shape.rank - 1)
                                                  : plait_build_filled(b, shape, 0);
    PLAIT_PUSH(b->module->arena, values, value);
  }
  return plait_replace_all(op, values);
}

static bool expand(plait_builder *b, plait_op *op) {
  if (!plait_shape_count(plait_result(op, 0)->shape)) return replace_empty(b, op);
  plait_value *a = widened(b, op, 0);
  switch (op->code) {
    case PLAIT_OP_CHOLESKY:
      return replace(b, op, PLAIT_VALUES(cholesky(b, plait_op_int(op, PLAIT_ATTR_LOWER), a)));
    case PLAIT_OP_TRIANGULAR_SOLVE:
      return replace(b, op, PLAIT_VALUES(triangular_solve(b, op, a, widened(b, op, 1))));
    case PLAIT_OP_LU: {
      lu_result result = lu(b, a);
      return replace(b, op, PLAIT_VALUES(result.factors, result.pivots, result.order));
    }
    case PLAIT_OP_QR: {
      reflectors result = qr(b, a);
      return replace(b, op, PLAIT_VALUES(result.factors, result.taus));
    }
    default:
      return replace(b, op, PLAIT_VALUES(multiply_out(b, (reflectors){a, widened(b, op, 1)})));
  }
}

static bool is_linear_algebra(plait_opcode code) {
  return code == PLAIT_OP_CHOLESKY || code == PLAIT_OP_TRIANGULAR_SOLVE || code == PLAIT_OP_LU ||
         code == PLAIT_OP_QR || code == PLAIT_OP_HOUSEHOLDER_PRODUCT;
}

static plait_status adopt_custom_call(const plait_module *module, plait_op *op) {
  static const struct {
    const char *target;
    plait_opcode code;
  } known[] = {{"LuDecomposition", PLAIT_OP_LU},
               {"Qr", PLAIT_OP_QR},
               {"ProductOfElementaryHouseholderReflectors", PLAIT_OP_HOUSEHOLDER_PRODUCT}};
  for (size_t i = 0; i < PLAIT_COUNT_OF(known); i++) {
    if (strcmp(plait_op_string(op, PLAIT_ATTR_CALL_TARGET_NAME), known[i].target) != 0) continue;
    op->code = known[i].code;
    op->attrs.count = 0;
    return plait_op_verify(module, op);
  }
  return NULL;
}

static plait_status check_size(const plait_op *op) {
  int64_t length = diagonal_length(plait_operand(op, 0));
  if (length <= LONGEST_DIAGONAL) return NULL;
  return plait_op_blame(
      op, plait_errorf(PLAIT_UNIMPLEMENTED,
                       "the matrix's diagonal has %" PRId64 " elements, over the limit of %d",
                       length, LONGEST_DIAGONAL));
}

static bool rule(plait_builder *b, plait_op *op) {
  plait_status *failure = b->context;
  if (op->code == PLAIT_OP_CUSTOM_CALL && !*failure) *failure = adopt_custom_call(b->module, op);
  if (*failure || !is_linear_algebra(op->code)) return false;
  *failure = check_size(op);
  plait_builder without_rule = {b->module, b->block, b->location};
  return !*failure && expand(&without_rule, op);
}

plait_status plait_expand_linear_algebra(plait_module *module) {
  plait_status failure = NULL;
  plait_rewrite(module, module->main->body, rule, &failure);
  return failure;
}
