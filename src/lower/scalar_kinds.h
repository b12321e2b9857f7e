/* What the files behind scalar.h share: the arithmetic of each kind of element. */
#ifndef PLAIT_LOWER_SCALAR_KINDS_H
#define PLAIT_LOWER_SCALAR_KINDS_H

#include "kernel/shorthand.h"
#include "lower/scalar.h"

/* Integers. Results are wrapped to the element's width. */

plait_node *plait_integer_wrap(plait_kbuilder *b, plait_element element, plait_node *x);

/* `x` from before it was wrapped, for a use that reads only its low bits. */
plait_node *plait_integer_unwrap(plait_element element, plait_node *x);

plait_node *plait_integer_to_bits(plait_kbuilder *b, plait_element element, plait_node *x);
plait_node *plait_integer_unary(plait_kbuilder *b, plait_element element, plait_opcode code,
                                plait_node *x);
plait_node *plait_integer_binary(plait_kbuilder *b, plait_element element, plait_opcode code,
                                 plait_node *x, plait_node *y);

/* Whether the element uses the sign bit of its node as a digit, and so needs the unsigned ops. */
static inline bool plait_integer_fills_node(plait_element element) {
  return element == PLAIT_U32 || element == PLAIT_U64;
}

/* Float formats. */

/* The nearest value of the format to an f32 or an f64. */
plait_node *plait_format_round(plait_kbuilder *b, plait_element element, plait_node *x);

/* The same but cheaper, for a result of + - * / or sqrt on values of the format. */
plait_node *plait_format_round_arithmetic(plait_kbuilder *b, plait_element element, plait_node *x);

/* Between a bit pattern and its value, without rounding. */
plait_node *plait_format_decode(plait_kbuilder *b, plait_element element, plait_node *bits);
plait_node *plait_format_encode(plait_kbuilder *b, plait_element element, plait_node *x);

plait_node *plait_format_reduce_precision(plait_kbuilder *b, plait_element element, plait_node *x,
                                          int64_t exponent_bits, int64_t mantissa_bits);

/* Real and complex floats. */

plait_node *plait_float_unary(plait_kbuilder *b, plait_element element, plait_opcode code,
                              plait_node *x);
plait_node *plait_float_binary(plait_kbuilder *b, plait_element element, plait_opcode code,
                               plait_node *x, plait_node *y);

plait_scalar plait_complex_unary(plait_kbuilder *b, plait_opcode code, plait_scalar z);
plait_scalar plait_complex_binary(plait_kbuilder *b, plait_opcode code, plait_scalar z,
                                  plait_scalar w);

#endif
