#include "spmd/carry.h"

/* Gives the digit to the dimension whose tiles so far are runs of `span` elements, if any. */
static void place_digit(plait_sharding *sharding, plait_shape shape, plait_digit digit,
                        int64_t span) {
  for (int d = 0; d < shape.rank; d++) {
    plait_digits digits = plait_sharding_get(sharding, d);
    int64_t left = shape.dims[d] / plait_digits_tiles(&digits);
    if (left % digit.size || left * plait_dims_product(shape, d + 1, shape.rank) != span) continue;
    digits.items[digits.count++] = digit;
    plait_sharding_set(sharding, d, &digits);
    return;
  }
}

static plait_sharding place_digits(const plait_sharding *sharding, plait_shape from,
                                   plait_shape to) {
  plait_sharding reshaped = {0};
  for (int d = 0; d < from.rank && plait_shape_count(from); d++) {
    plait_digits digits = plait_sharding_get(sharding, d);
    if (from.dims[d] % plait_digits_tiles(&digits)) continue;
    int64_t span = plait_dims_product(from, d, from.rank);
    PLAIT_EACH (digit, digits) {
      place_digit(&reshaped, to, digit, span);
      span /= digit.size;
    }
  }
  return reshaped;
}

/* A digit may find a place while one before it in its dimension does not, and then has no way back.
 * Each round drops such digits, so the rounds end. */
plait_sharding plait_sharding_reshaped(const plait_sharding *sharding, plait_shape from,
                                       plait_shape to) {
  for (plait_sharding kept = *sharding;;) {
    plait_sharding reshaped = place_digits(&kept, from, to);
    kept = place_digits(&reshaped, to, from);
    if (kept.digits.count == reshaped.digits.count) return reshaped;
  }
}

plait_sharding plait_sharding_outside(const plait_sharding *inner, const plait_sharding *manual,
                                      int rank) {
  plait_sharding outer = {0};
  for (int d = PLAIT_UNREDUCED; d < rank; d++) {
    plait_digits digits = plait_sharding_get(manual, d), rest = plait_sharding_get(inner, d);
    PLAIT_EACH (digit, rest) digits.items[digits.count++] = digit;
    plait_sharding_set(&outer, d, &digits);
  }
  return outer;
}

plait_sharding plait_sharding_inside(const plait_sharding *outer, const plait_sharding *manual,
                                     int rank) {
  plait_sharding inner = {0};
  for (int d = 0; d < rank; d++) {
    plait_digits digits = plait_sharding_get(outer, d), own = plait_sharding_get(manual, d);
    if (plait_digits_shared(&digits, &own) < own.count) continue;
    int end = own.count;
    while (end < digits.count && plait_digits_allow(&manual->digits, digits.items[end])) end++;
    digits = plait_digits_part(&digits, own.count, end);
    plait_sharding_set(&inner, d, &digits);
  }
  return inner;
}

plait_sharding plait_sharding_beside(const plait_sharding *inner, const plait_sharding *manual,
                                     plait_shape shape) {
  plait_sharding kept = {0};
  for (int d = 0; d < shape.rank; d++) {
    plait_digits digits = plait_sharding_get(inner, d);
    int count = 0;
    while (count < digits.count && plait_digits_allow(&manual->digits, digits.items[count]))
      count++;
    digits.count = count;
    while (shape.dims[d] % plait_digits_tiles(&digits)) digits.count--;
    plait_sharding_set(&kept, d, &digits);
  }
  return kept;
}

/* How many of the digits from `first` on make up a whole axis of the mesh, or 0. */
static int axis_length(const plait_digits *axes, const plait_digits *digits, int first) {
  plait_digits rest = plait_digits_part(digits, first, digits->count);
  PLAIT_EACH (axis, *axes) {
    plait_digits primes = {0};
    plait_digits_add_axis(&primes, axis.stride, axis.size);
    if (plait_digits_shared(&rest, &primes) == primes.count) return primes.count;
  }
  return 0;
}

plait_digits plait_digits_nameable(const plait_digits *digits, int64_t size,
                                   const plait_digits *axes) {
  plait_digits kept = {0};
  for (int more; (more = axis_length(axes, digits, kept.count));) {
    plait_digits longer = plait_digits_part(digits, 0, kept.count + more);
    if (size % plait_digits_tiles(&longer)) break;
    kept = longer;
  }
  return kept;
}
