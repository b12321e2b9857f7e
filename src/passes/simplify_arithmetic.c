/* Rules for element-wise ops. */
#include <math.h>

#include "passes/simplify.h"

static plait_element element_of(const plait_op *op) {
  return plait_result(op, 0)->shape.element;
}

/* The operand beside a constant `number`, or NULL. */
static plait_value *beside(const plait_op *op, double number) {
  if (plait_is_constant(plait_operand(op, 1), number)) return plait_operand(op, 0);
  bool is_first =
      plait_op_has_trait(op, PLAIT_COMMUTES) && plait_is_constant(plait_operand(op, 0), number);
  return is_first ? plait_operand(op, 1) : NULL;
}

static bool drop_neutral(plait_op *op, double neutral) {
  plait_value *x = beside(op, neutral);
  return x && plait_replace(op, x);
}

static bool be_absorbed(plait_builder *b, plait_op *op, double absorbing) {
  plait_value *x = beside(op, absorbing);
  return x && plait_replace(op, plait_build_filled(b, x->shape, absorbing));
}

static bool drop_zero(plait_builder *b, plait_op *op) {
  (void)b;
  return drop_neutral(op, 0);
}

static bool simplify_multiply(plait_builder *b, plait_op *op) {
  return drop_neutral(op, 1) || (plait_element_is_integer(element_of(op)) && be_absorbed(b, op, 0));
}

static bool simplify_and(plait_builder *b, plait_op *op) {
  return be_absorbed(b, op, 0) || drop_neutral(op, element_of(op) == PLAIT_BOOL ? 1 : -1);
}

static bool simplify_or(plait_builder *b, plait_op *op) {
  return drop_neutral(op, 0) || (element_of(op) == PLAIT_BOOL && be_absorbed(b, op, 1));
}

static bool drop_infinite_bound(plait_builder *b, plait_op *op) {
  (void)b;
  return plait_element_is_float(element_of(op)) &&
         drop_neutral(op, op->code == PLAIT_OP_MAXIMUM ? -INFINITY : INFINITY);
}

/* The reciprocal of a power of two is exact, as long as both are normal numbers. */
static bool simplify_divide(plait_builder *b, plait_op *op) {
  if (drop_neutral(op, 1)) return true;
  double divisor = plait_float_splat(plait_operand(op, 1));
  int exponent;
  if (fabs(frexp(divisor, &exponent)) != 0.5) return false;
  const plait_element_info *info = &plait_elements[element_of(op)];
  if (info->bits < 16 || exponent - 1 <= -info->bias || exponent - 1 >= info->bias) return false;

  plait_value *x = plait_operand(op, 0), *reciprocal = plait_build_filled(b, x->shape, 1 / divisor);
  return plait_replace(op, plait_build_binary(b, PLAIT_OP_MULTIPLY, x, reciprocal));
}

/* x to the power of 1/2 or -1/2. Unlike a root, pow takes -0 and -inf for their magnitudes. */
static plait_value *half_power(plait_builder *b, plait_value *x, bool is_negative) {
  plait_value *root = plait_build_unary(b, is_negative ? PLAIT_OP_RSQRT : PLAIT_OP_SQRT, x);
  plait_value *is_lowest =
      plait_build_compare(b, PLAIT_EQ, x, plait_build_filled(b, x->shape, -INFINITY));
  plait_value *limit = plait_build_filled(b, x->shape, is_negative ? 0 : INFINITY);
  return plait_build_select(b, is_lowest, limit, plait_build_unary(b, PLAIT_OP_ABS, root));
}

/* Steps by ones from 1, x^(1/2) or x^(-1/2). Each step moves away from 1 in the same direction,
 * so none overflows or underflows unless the result does. */
static plait_value *small_power(plait_builder *b, plait_value *x, double exponent) {
  bool is_whole = exponent == trunc(exponent);
  plait_value *power =
      is_whole ? plait_build_filled(b, x->shape, 1) : half_power(b, x, exponent < 0);
  if (!is_whole && fabs(exponent) > 1) x = plait_build_unary(b, PLAIT_OP_ABS, x);
  for (int step = 0; step < (int)fabs(exponent); step++) {
    power = plait_build_binary(b, exponent < 0 ? PLAIT_OP_DIVIDE : PLAIT_OP_MULTIPLY, power, x);
  }
  return power;
}

/* Narrow floats would round at each step, so they take only the powers that have one. */
static bool simplify_power(plait_builder *b, plait_op *op) {
  if (drop_neutral(op, 1)) return true;
  double exponent = plait_float_splat(plait_operand(op, 1));
  int bits = plait_elements[element_of(op)].bits;
  bool is_one_step = exponent == 0 || exponent == 2 || exponent == -1 || exponent == 0.5;
  bool is_small = exponent >= -2 && exponent <= 3 && 2 * exponent == trunc(2 * exponent);
  if (bits < 16 || !(bits == 16 ? is_one_step : is_small)) return false;
  return plait_replace(op, small_power(b, plait_operand(op, 0), exponent));
}

static bool simplify_select(plait_builder *b, plait_op *op) {
  (void)b;
  plait_value *condition = plait_operand(op, 0), *if_true = plait_operand(op, 1),
              *if_false = plait_operand(op, 2);
  if (if_true == if_false || plait_is_constant(condition, 1)) return plait_replace(op, if_true);
  return plait_is_constant(condition, 0) && plait_replace(op, if_false);
}

static bool drop_identity_cast(plait_builder *b, plait_op *op) {
  (void)b;
  return plait_operand(op, 0)->shape.element == element_of(op) &&
         plait_replace(op, plait_operand(op, 0));
}

static bool cancel_twice(plait_builder *b, plait_op *op) {
  (void)b;
  const plait_op *first = plait_made_by(plait_operand(op, 0), op->code);
  return first && plait_replace(op, plait_operand(first, 0));
}

static bool take_part(plait_builder *b, plait_op *op) {
  (void)b;
  const plait_op *pair = plait_made_by(plait_operand(op, 0), PLAIT_OP_COMPLEX);
  return pair && plait_replace(op, plait_operand(pair, op->code == PLAIT_OP_IMAG));
}

plait_rule *const plait_arithmetic_rules[PLAIT_OP_COUNT] = {
    [PLAIT_OP_ADD] = drop_zero,
    [PLAIT_OP_AND] = simplify_and,
    [PLAIT_OP_BITCAST_CONVERT] = drop_identity_cast,
    [PLAIT_OP_CONVERT] = drop_identity_cast,
    [PLAIT_OP_DIVIDE] = simplify_divide,
    [PLAIT_OP_IMAG] = take_part,
    [PLAIT_OP_MAXIMUM] = drop_infinite_bound,
    [PLAIT_OP_MINIMUM] = drop_infinite_bound,
    [PLAIT_OP_MULTIPLY] = simplify_multiply,
    [PLAIT_OP_NEGATE] = cancel_twice,
    [PLAIT_OP_NOT] = cancel_twice,
    [PLAIT_OP_OR] = simplify_or,
    [PLAIT_OP_POWER] = simplify_power,
    [PLAIT_OP_REAL] = take_part,
    [PLAIT_OP_SELECT] = simplify_select,
    [PLAIT_OP_SHIFT_LEFT] = drop_zero,
    [PLAIT_OP_SHIFT_RIGHT_ARITHMETIC] = drop_zero,
    [PLAIT_OP_SHIFT_RIGHT_LOGICAL] = drop_zero,
    [PLAIT_OP_SUBTRACT] = drop_zero,
    [PLAIT_OP_XOR] = drop_zero,
};

/* Adds the dimensions along which a broadcast varies to a bit set. False for any other value. */
static bool add_varying_dims(const plait_value *value, uint64_t *varying) {
  const plait_op *broadcast = plait_made_by(value, PLAIT_OP_BROADCAST_IN_DIM);
  if (!broadcast) return plait_is_splat(value);
  plait_ints placement = plait_op_ints(broadcast, PLAIT_ATTR_BROADCAST_DIMENSIONS);
  PLAIT_EACH (d, placement) {
    if (plait_operand(broadcast, 0)->shape.dims[d_at] != 1) *varying |= (uint64_t)1 << d;
  }
  return true;
}

/* The same broadcast or splat, with only the `varying` dimensions, whose sizes are `dims`. */
static plait_value *narrowed(plait_builder *b, const plait_value *value, uint64_t varying,
                             plait_ints dims) {
  if (plait_is_splat(value)) {
    plait_literal literal = plait_op_literal(value->op);
    literal.shape =
        plait_shape_make(b->module->arena, literal.shape.element, dims.count, dims.items);
    return plait_build_constant(b, literal);
  }
  plait_value *source = plait_operand(value->op, 0);
  plait_ints placement = plait_op_ints(value->op, PLAIT_ATTR_BROADCAST_DIMENSIONS);
  int64_t sizes[PLAIT_MAX_RANK], places[PLAIT_MAX_RANK];
  int rank = 0;
  PLAIT_EACH (d, placement) {
    if (source->shape.dims[d_at] == 1) continue;
    sizes[rank] = source->shape.dims[d_at];
    places[rank++] = __builtin_popcountll(varying & (((uint64_t)1 << d) - 1));
  }
  source = plait_build_reshape(b, source, (plait_ints){sizes, rank});
  return plait_build_broadcast(b, source, dims, (plait_ints){places, rank});
}

bool plait_compute_before_broadcast(plait_builder *b, plait_op *op) {
  uint64_t varying = 0;
  PLAIT_EACH (operand, op->operands) {
    if (!add_varying_dims(operand, &varying)) return false;
  }
  plait_shape shape = plait_result(op, 0)->shape;
  int64_t sizes[PLAIT_MAX_RANK], placement[PLAIT_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < shape.rank; d++) {
    if (!(varying >> d & 1)) continue;
    sizes[rank] = shape.dims[d];
    placement[rank++] = d;
  }
  if (rank == shape.rank) return false;

  plait_op *small = plait_build_like(b, op, op->operands);
  PLAIT_EACH (operand, op->operands) {
    small->operands.items[operand_at] = narrowed(b, operand, varying, (plait_ints){sizes, rank});
  }
  plait_value *result =
      plait_build_finish(b, small, plait_shape_make(b->module->arena, shape.element, rank, sizes));
  return plait_replace(
      op, plait_build_broadcast(b, result, plait_shape_dims(shape), (plait_ints){placement, rank}));
}
