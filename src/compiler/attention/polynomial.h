/* The algebra of a softmax and its derivative. With m for a row's highest score,
 *
 *   E = exp(score - m)     Z = the row's sum of E     so the weights are E / Z
 *   G = their gradient     M = the row's sum of G E / Z
 *
 * and the scores' gradient is (G - M) E / Z. However autodiff has ordered its steps, each value on
 * the way is a short polynomial in those four, whose powers may be negative. */
#ifndef PLAIT_COMPILER_ATTENTION_POLYNOMIAL_H
#define PLAIT_COMPILER_ATTENTION_POLYNOMIAL_H

#include "base/common.h"

enum { PLAIT_MOST_TERMS = 4 };

typedef struct {
  double coefficient;
  int e, z, g, m;
  unsigned selections; /* a bit for each mask that has put zeros where it hides */
} plait_polynomial_term;

/* Zero has no terms. */
typedef struct {
  plait_polynomial_term items[PLAIT_MOST_TERMS];
  int count;
} plait_polynomial;

static inline plait_polynomial plait_monomial(plait_polynomial_term term) {
  return (plait_polynomial){{term}, term.coefficient != 0};
}

/* These change `x`, and return false if the result is not a short polynomial. */
bool plait_polynomial_add(plait_polynomial *x, double factor, const plait_polynomial *y);
bool plait_polynomial_multiply(plait_polynomial *x, const plait_polynomial *y);
bool plait_polynomial_invert(plait_polynomial *x);
bool plait_polynomial_sum_rows(plait_polynomial *x);

/* The number that the weights are multiplied by in `x`, or zero if it is something else. */
double plait_multiple_of_weights(const plait_polynomial *x);

/* The same for the scores' gradient, after exactly these selections. */
double plait_multiple_of_gradient(const plait_polynomial *x, unsigned selections);

#endif
