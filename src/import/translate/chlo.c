/* CHLO's ops, and StableHLO's of their kind. JAX expands CHLO's before it makes bytecode, but its
 * text still has them. */
#include <string.h>

#include "import/translate/formula.h"
#include "import/translate/translate.h"
#include "ir/literal.h"
#include "ir/shorthand.h"

void plait_translation_broadcast_operands(plait_translation *t) {
  PLAIT_DEMAND(t, t->shapes.count == 1, "needs one result");
  plait_ints dims = plait_shape_dims(t->shapes.items[0]);
  bool is_placed = plait_mlir_find(t->source, "broadcast_dimensions");
  PLAIT_EACH (x, t->operands) {
    int64_t trailing[PLAIT_MAX_RANK];
    for (int d = 0; d < x->shape.rank; d++) trailing[d] = dims.count - x->shape.rank + d;
    plait_ints placement = {trailing, x->shape.rank};
    if (is_placed && x->shape.rank < dims.count)
      placement = plait_translation_ints(t, "broadcast_dimensions");
    t->operands.items[x_at] = plait_build_broadcast(t->b, x, dims, placement);
  }
}

/* The op's name without its dialect, or "broadcast_". */
static const char *function_name(const plait_translation *t) {
  const char *name = t->source->name->meaning->name, *dot = strchr(name, '.');
  return dot ? dot + 1 : name;
}

static plait_value *compute_in(plait_translation *t, plait_element element) {
  plait_element given = plait_translation_operand(t, 0)->shape.element;
  PLAIT_EACH (x, t->operands) {
    PLAIT_DEMAND(t, plait_element_is_float(given) && x->shape.element == given,
                 "needs floats of one type");
    t->operands.items[x_at] = plait_build_convert(t->b, x, element);
  }
  plait_value *result = plait_formula_build(t->b, function_name(t), t->operands);
  return result->shape.element == element ? plait_build_convert(t->b, result, given) : result;
}

static plait_value *special(plait_translation *t) {
  return compute_in(t, PLAIT_F64);
}

static plait_value *elementary(plait_translation *t) {
  plait_value *x = plait_translation_operand(t, 0);
  const char *of_parts = plait_arena_printf(t->arenas.scratch, "complex_%s", function_name(t));
  if (!plait_element_is_complex(x->shape.element) ||
      !plait_formula_find(plait_attr_string(of_parts).string)) {
    return compute_in(t, x->shape.element == PLAIT_F64 ? PLAIT_F64 : PLAIT_F32);
  }
  plait_value *real = plait_build_unary(t->b, PLAIT_OP_REAL, x);
  plait_value *imag = plait_build_unary(t->b, PLAIT_OP_IMAG, x);
  return plait_formula_build(t->b, of_parts, PLAIT_VALUES(real, imag));
}

static plait_value *square(plait_translation *t) {
  plait_value *x = plait_translation_operand(t, 0);
  return plait_build_binary(t->b, PLAIT_OP_MULTIPLY, x, x);
}

static plait_value *conjugate(plait_translation *t) {
  plait_value *x = plait_translation_operand(t, 0);
  if (!plait_element_is_complex(x->shape.element)) return x;
  plait_value *real = plait_build_unary(t->b, PLAIT_OP_REAL, x);
  plait_value *imag = plait_build_unary(t->b, PLAIT_OP_IMAG, x);
  return plait_build_binary(t->b, PLAIT_OP_COMPLEX, real,
                            plait_build_unary(t->b, PLAIT_OP_NEGATE, imag));
}

static plait_value *constant_like(plait_translation *t) {
  const plait_attr *value = plait_mlir_find(t->source, "value");
  plait_shape shape = t->shapes.items[0];
  bool is_float = plait_element_is_float(plait_element_part(shape.element));
  PLAIT_DEMAND(t, value && value->kind == (is_float ? PLAIT_ATTR_IS_FLOAT : PLAIT_ATTR_IS_INT),
               "needs a number of the result's type");
  if (is_float) return plait_build_filled(t->b, shape, value->real);
  uint64_t *bits = PLAIT_NEW(t->arenas.lasting, uint64_t);
  plait_bits_store(shape.element, bits, 0, (uint64_t)value->integer);
  return plait_build_constant(t->b, (plait_literal){shape, bits, true});
}

/* Counts a float's steps from zero, with its sign. Comparing these sees subnormals too. */
static plait_value *steps_from_zero(plait_builder *b, plait_value *bits) {
  plait_value *magnitude =
      with_number(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL, with_number(b, PLAIT_OP_SHIFT_LEFT, bits, 1), 1);
  plait_value *is_negative = plait_build_compare(b, PLAIT_NE, bits, magnitude);
  return plait_build_select(b, is_negative, plait_build_unary(b, PLAIT_OP_NEGATE, magnitude),
                            magnitude);
}

static plait_value *next_after(plait_translation *t) {
  static const plait_element by_bytes[] = {
      [1] = PLAIT_I8, [2] = PLAIT_I16, [4] = PLAIT_I32, [8] = PLAIT_I64};
  plait_builder *b = t->b;
  plait_value *x = plait_translation_operand(t, 0), *y = plait_translation_operand(t, 1);
  const plait_element_info *info = &plait_elements[x->shape.element];
  PLAIT_DEMAND(t,
               info->kind == PLAIT_KIND_FLOAT && info->specials == PLAIT_SPECIALS_IEEE &&
                   plait_shape_equal(x->shape, y->shape),
               "needs floats of one type, which has infinities");
  plait_value *from = plait_build_bitcast(b, x, by_bytes[info->bytes]);
  plait_value *to = plait_build_bitcast(b, y, by_bytes[info->bytes]);
  plait_value *here = steps_from_zero(b, from), *there = steps_from_zero(b, to);
  plait_value *zero = plait_build_filled(b, from->shape, 0);

  /* From zero, the next float has the sign of the target. */
  plait_value *is_zero = plait_build_compare(b, PLAIT_EQ, here, zero);
  plait_value *sign =
      with_number(b, PLAIT_OP_SHIFT_LEFT,
                  with_number(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL, to, info->bits - 1), info->bits - 1);
  from = plait_build_select(b, is_zero, sign, from);
  plait_value *shrinks =
      plait_build_compare(b, PLAIT_NE, plait_build_compare(b, PLAIT_LT, there, here),
                          plait_build_compare(b, PLAIT_LT, from, zero));
  plait_value *next = plait_build_select(b, shrinks, with_number(b, PLAIT_OP_SUBTRACT, from, 1),
                                         with_number(b, PLAIT_OP_ADD, from, 1));
  next = plait_build_bitcast(
      b, plait_build_select(b, plait_build_compare(b, PLAIT_EQ, here, there), to, next),
      x->shape.element);

  next = plait_build_select(b, plait_build_compare(b, PLAIT_EQ, y, y), next, y);
  return plait_build_select(b, plait_build_compare(b, PLAIT_EQ, x, x), next, x);
}

/* Long multiplication in halves, of which only the upper ones have a sign. */
static plait_value *multiply_high(plait_translation *t) {
  plait_builder *b = t->b;
  plait_value *x = plait_translation_operand(t, 0), *y = plait_translation_operand(t, 1);
  PLAIT_DEMAND(t, plait_element_is_integer(x->shape.element), "needs integers");
  int half = plait_elements[x->shape.element].bits / 2;
  double mask = (double)(((int64_t)1 << half) - 1);
  bool is_signed = plait_elements[x->shape.element].kind == PLAIT_KIND_SIGNED;
  plait_opcode shift = is_signed ? PLAIT_OP_SHIFT_RIGHT_ARITHMETIC : PLAIT_OP_SHIFT_RIGHT_LOGICAL;
  plait_value *x_low = with_number(b, PLAIT_OP_AND, x, mask);
  plait_value *x_high = with_number(b, shift, x, half);
  plait_value *y_low = with_number(b, PLAIT_OP_AND, y, mask);
  plait_value *y_high = with_number(b, shift, y, half);

  plait_value *carry = with_number(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL,
                                   plait_build_binary(b, PLAIT_OP_MULTIPLY, x_low, y_low), half);
  plait_value *first = plait_build_binary(
      b, PLAIT_OP_ADD, plait_build_binary(b, PLAIT_OP_MULTIPLY, x_high, y_low), carry);
  plait_value *second = plait_build_binary(b, PLAIT_OP_MULTIPLY, x_low, y_high);
  second = plait_build_binary(b, PLAIT_OP_ADD, second, with_number(b, PLAIT_OP_AND, first, mask));
  plait_value *sum = plait_build_binary(b, PLAIT_OP_MULTIPLY, x_high, y_high);
  sum = plait_build_binary(b, PLAIT_OP_ADD, sum, with_number(b, shift, first, half));
  return plait_build_binary(b, PLAIT_OP_ADD, sum, with_number(b, shift, second, half));
}

const plait_meaning plait_chlo_meanings[] = {
    {"chlo.acos", 1, 1, elementary},
    {"chlo.acosh", 1, 1, elementary},
    {"chlo.asin", 1, 1, elementary},
    {"chlo.asinh", 1, 1, elementary},
    {"chlo.atan", 1, 1, elementary},
    {"chlo.atanh", 1, 1, elementary},
    {"chlo.bessel_i1e", 1, 1, special},
    {"chlo.conj", 1, 1, conjugate},
    {"chlo.constant_like", 1, 1, constant_like},
    {"chlo.cosh", 1, 1, elementary},
    {"chlo.digamma", 1, 1, special},
    {"chlo.erf_inv", 1, 1, special},
    {"chlo.erfc", 1, 1, special},
    {"chlo.is_inf", 1, 1, elementary},
    {"chlo.is_neg_inf", 1, 1, elementary},
    {"chlo.is_pos_inf", 1, 1, elementary},
    {"chlo.lgamma", 1, 1, special},
    {"chlo.mulhi", 2, 1, multiply_high},
    {"chlo.next_after", 2, 1, next_after},
    {"chlo.polygamma", 2, 1, special},
    {"chlo.sinh", 1, 1, elementary},
    {"chlo.square", 1, 1, square},
    {"chlo.zeta", 2, 1, special},
    {"exp2", 1, 1, elementary},
    {"log2", 1, 1, elementary},
    {0},
};
