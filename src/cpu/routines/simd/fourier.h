/* The template of the Fourier transform's kernels. Each lane holds a different line, so a butterfly
 * is plain arithmetic on whole vectors. The stages work in place, each on shorter blocks than the
 * last, and leave the result in the order of its reversed digits. */
#ifndef PLAIT_CPU_ROUTINES_SIMD_FOURIER_H
#define PLAIT_CPU_ROUTINES_SIMD_FOURIER_H

#include "cpu/routines/simd/kernels.h"
#include "cpu/routines/simd/vector.h"

typedef struct {
  vector re, im;
} point;

INLINE point plus(point a, point b) {
  return (point){a.re + b.re, a.im + b.im};
}

INLINE point minus(point a, point b) {
  return (point){a.re - b.re, a.im - b.im};
}

INLINE point times(point a, point b) {
  return (point){multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

INLINE point times_minus_i(point a) {
  return (point){a.im, -a.re};
}

INLINE point add_multiple(point sum, real factor, point a) {
  return (point){multiply_add(splat(factor), a.re, sum.re),
                 multiply_add(splat(factor), a.im, sum.im)};
}

/* Pairing input j with input radix - j halves the multiplications. */
INLINE void odd_butterfly(int radix, const real *roots, int64_t root_step, point *values) {
  point sums[PLAIT_FFT_MAX_RADIX / 2 + 1], differences[PLAIT_FFT_MAX_RADIX / 2 + 1];
  point first = values[0];
#pragma GCC unroll 2
  for (int j = 1; j <= radix / 2; j++) {
    sums[j] = plus(values[j], values[radix - j]);
    differences[j] = minus(values[j], values[radix - j]);
    values[0] = plus(values[0], sums[j]);
  }
#pragma GCC unroll 2
  for (int k = 1; k <= radix / 2; k++) {
    point even = first, odd = {0};
    int power = 0;
#pragma GCC unroll 2
    for (int j = 1; j <= radix / 2; j++) {
      power += power + k < radix ? k : k - radix;
      even = add_multiple(even, roots[2 * power * root_step], sums[j]);
      odd = add_multiple(odd, roots[2 * power * root_step + 1], differences[j]);
    }
    values[k] = minus(even, times_minus_i(odd));
    values[radix - k] = plus(even, times_minus_i(odd));
  }
}

INLINE void butterfly_4(point *values) {
  point a = plus(values[0], values[2]), b = minus(values[0], values[2]);
  point c = plus(values[1], values[3]), d = times_minus_i(minus(values[1], values[3]));
  values[0] = plus(a, c);
  values[1] = plus(b, d);
  values[2] = minus(a, c);
  values[3] = minus(b, d);
}

INLINE point times_eighth_root(point a) {
  const real half_root = (real)0.70710678118654752440;
  return (point){(a.re + a.im) * half_root, (a.im - a.re) * half_root};
}

INLINE void butterfly_8(point *values) {
  point even[4], odd[4];
  UNROLLED for (int j = 0; j < 4; j++) {
    even[j] = plus(values[j], values[j + 4]);
    odd[j] = minus(values[j], values[j + 4]);
    if (j % 2) odd[j] = times_eighth_root(odd[j]);
    if (j / 2) odd[j] = times_minus_i(odd[j]);
  }
  butterfly_4(even);
  butterfly_4(odd);
  UNROLLED for (int k = 0; k < 8; k++) values[k] = k % 2 ? odd[k / 2] : even[k / 2];
}

INLINE void butterfly(int radix, const real *roots, int64_t root_step, point *values) {
  if (radix == 2) {
    point sum = plus(values[0], values[1]);
    values[1] = minus(values[0], values[1]);
    values[0] = sum;
  } else if (radix == 4) {
    butterfly_4(values);
  } else if (radix == 8) {
    butterfly_8(values);
  } else {
    odd_butterfly(radix, roots, root_step, values);
  }
}

/* Consecutive blocks of points, each of which is to be transformed. */
typedef struct {
  point *points;
  int64_t count, length;
  int64_t root_step; /* the lines' length over this one */
} point_blocks;

/* On every `apart`-th point from `first` on. Result k is multiplied by root k * `power`. */
INLINE void run_butterfly(int radix, const real *roots, int64_t radix_step, point *first,
                          int64_t apart, int64_t power, bool has_twiddles) {
  point values[PLAIT_FFT_MAX_RADIX];
#pragma GCC unroll 8
  for (int j = 0; j < radix; j++) values[j] = first[j * apart];
  butterfly(radix, roots, radix_step, values);
#pragma GCC unroll 8
  for (int k = 0; k < radix; k++) {
    const real *root = roots + 2 * power * k;
    point twiddle = {splat(root[0]), splat(root[1])};
    first[k * apart] = has_twiddles && k ? times(values[k], twiddle) : values[k];
  }
}

/* Radices 2 and 8 come only last, where there are no twiddles. */
INLINE void run_stage(int radix, const real *roots, point_blocks b) {
  int64_t apart = b.length / radix, radix_step = apart * b.root_step;
  for (point *block = b.points; block < b.points + b.count * b.length; block += b.length) {
    run_butterfly(radix, roots, radix_step, block, apart, 0, false);
    for (int64_t j = 1; j < apart && radix != 2 && radix != 8; j++) {
      run_butterfly(radix, roots, radix_step, block + j, apart, j * b.root_step, true);
    }
  }
}

/* Blocks are finished one by one until they fit the nearest cache, and then stage by stage. */
FUNCTION void transform_blocks(const real *roots, point_blocks b) {
  enum { NEAR_POINTS = (16 << 10) / sizeof(point) };
  if (b.length == 1) return;
  int radix = plait_fourier_radix(b.length);
  if (radix == 4) {
    run_stage(4, roots, b);
  } else if (radix == 8) {
    run_stage(8, roots, b);
  } else if (radix == 2) {
    run_stage(2, roots, b);
  } else if (radix == 3) {
    run_stage(3, roots, b);
  } else if (radix == 5) {
    run_stage(5, roots, b);
  } else {
    run_stage(radix, roots, b);
  }

  point_blocks shorter = {b.points, b.count * radix, b.length / radix, b.root_step * radix};
  int64_t rounds = b.length > NEAR_POINTS ? shorter.count : 1;
  if (rounds > 1) shorter.count = 1;
  for (int64_t i = 0; i < rounds; i++, shorter.points += shorter.length) {
    transform_blocks(roots, shorter);
  }
}

#endif
