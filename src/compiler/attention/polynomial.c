#include "compiler/attention/polynomial.h"

#include <math.h>
#include <stdlib.h>

#include "base/list.h"

enum { HIGHEST_POWER = 4 };

static bool are_alike(plait_polynomial_term x, plait_polynomial_term y) {
  return x.e == y.e && x.z == y.z && x.g == y.g && x.m == y.m && x.selections == y.selections;
}

static bool add_term(plait_polynomial *x, plait_polynomial_term term) {
  if (!isnormal(term.coefficient) || abs(term.z) > HIGHEST_POWER || term.e > 1 ||
      term.g + term.m > 1)
    return false;
  for (int i = 0; i < x->count; i++) {
    if (!are_alike(x->items[i], term)) continue;
    x->items[i].coefficient += term.coefficient;
    if (x->items[i].coefficient == 0) x->items[i] = x->items[--x->count];
    return true;
  }
  if (x->count == PLAIT_MOST_TERMS) return false;
  x->items[x->count++] = term;
  return true;
}

bool plait_polynomial_add(plait_polynomial *x, double factor, const plait_polynomial *y) {
  for (int i = 0; i < y->count; i++) {
    plait_polynomial_term term = y->items[i];
    term.coefficient *= factor;
    if (!add_term(x, term)) return false;
  }
  return true;
}

bool plait_polynomial_multiply(plait_polynomial *x, const plait_polynomial *y) {
  plait_polynomial product = {0};
  PLAIT_EACH (a, *x) {
    PLAIT_EACH (b, *y) {
      plait_polynomial_term term = {
          a.coefficient * b.coefficient, a.e + b.e, a.z + b.z, a.g + b.g, a.m + b.m,
          a.selections | b.selections};
      if (!add_term(&product, term)) return false;
    }
  }
  *x = product;
  return true;
}

/* Only Z is known not to be zero. */
bool plait_polynomial_invert(plait_polynomial *x) {
  plait_polynomial_term *term = x->items;
  if (x->count != 1 || !are_alike(*term, (plait_polynomial_term){.z = term->z})) return false;
  *term = (plait_polynomial_term){1 / term->coefficient, .z = -term->z};
  return true;
}

/* E sums to Z, and G E to M Z. */
bool plait_polynomial_sum_rows(plait_polynomial *x) {
  plait_polynomial sum = {0};
  PLAIT_EACH (term, *x) {
    if (term.e != 1 || term.selections) return false;
    if (!add_term(&sum,
                  (plait_polynomial_term){term.coefficient, .z = term.z + 1, .m = term.m + term.g}))
      return false;
  }
  *x = sum;
  return true;
}

static double coefficient_of(const plait_polynomial *x, plait_polynomial_term wanted) {
  PLAIT_EACH (term, *x) {
    if (are_alike(term, wanted)) return term.coefficient;
  }
  return 0;
}

double plait_multiple_of_weights(const plait_polynomial *x) {
  return x->count == 1 ? coefficient_of(x, (plait_polynomial_term){.e = 1, .z = -1}) : 0;
}

double plait_multiple_of_gradient(const plait_polynomial *x, unsigned selections) {
  double own =
      coefficient_of(x, (plait_polynomial_term){.e = 1, .z = -1, .g = 1, .selections = selections});
  double mean =
      coefficient_of(x, (plait_polynomial_term){.e = 1, .z = -1, .m = 1, .selections = selections});
  return x->count == 2 && own == -mean ? own : 0;
}
