/* Element-wise mathematics, written as mathematics:
 *
 *   {"atanh", "x", "(log_plus_one(x) - log_plus_one(-x)) / 2"}
 *
 * A body is any number of `name = expression;` and then an expression. Expressions have C's
 * + - * / < > <= >= == & | and ?:, numbers, inf, nan and pi, and calls of the IR's element-wise ops
 * and of other formulas. chebyshev(t, c0, c1, ...) sums a Chebyshev series. */
#ifndef PLAIT_IMPORT_TRANSLATE_FORMULA_H
#define PLAIT_IMPORT_TRANSLATE_FORMULA_H

#include "ir/builder.h"

typedef struct {
  const char *name, *parameters, *body;
} plait_formula;

/* Ends with a row of zeros. */
extern const plait_formula plait_formulas[];

/* NULL if there is none. */
const plait_formula *plait_formula_find(plait_bytes name);

/* The arguments are real tensors of one type, which the formula's numbers take too. */
plait_value *plait_formula_build(plait_builder *b, const char *name, plait_values arguments);

#endif
