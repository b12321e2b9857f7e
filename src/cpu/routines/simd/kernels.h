/* The innermost loops of the routines, compiled once for each instruction set and for f32 and f64.
 * "Real" below is that type. All offsets and strides count elements. */
#ifndef PLAIT_CPU_ROUTINES_SIMD_KERNELS_H
#define PLAIT_CPU_ROUTINES_SIMD_KERNELS_H

#include "base/element.h"
#include "cpu/isa.h"
#include "cpu/routines/dims.h"

/* Memory is fastest when it is read in about this many long runs at once. */
enum { PLAIT_STREAMS = 8 };

enum { PLAIT_NETWORK_LEAST_VECTORS = 8 };

enum { PLAIT_TILE_MAX_ROWS = 8, PLAIT_TILE_MAX_VECTORS = 4, PLAIT_FFT_MAX_RADIX = 97 };

/* How a tile's sums lie in vectors. With r, c and k for a row, a column and a step of depth: */
typedef enum {
  PLAIT_TILE_OUTER,    /* lhs[lhs_rows[r] + lhs_depth[k]] * rhs[rhs_depth[k] + c] */
  PLAIT_TILE_LANEWISE, /* lhs[lhs_rows[r] + lhs_depth[k] + c] * rhs[rhs_depth[k] + c] */
  PLAIT_TILE_INNER,    /* lhs[lhs_rows[r] + k] * rhs[rhs_columns[c] + k] */
} plait_tile_form;

/* A few rows of a product. Tables of offsets stand in for strides, so that the rows and the depth
 * may each run over several dimensions, as those of a convolution do. */
typedef struct {
  const void *lhs, *rhs; /* only rhs may be narrower than real */
  void *result;          /* result[result_rows[r] + c] */
  const int64_t *lhs_rows, *result_rows, *lhs_depth, *rhs_depth, *rhs_columns;
  const int64_t *lhs_rows_ahead; /* PLAIT_TILE_MAX_ROWS rows to prefetch */
  int64_t rows, columns, depth;
  bool accumulate;          /* adds to the result, */
  intptr_t addend_distance; /* or rather to what lies this many bytes from it */

  /* The first two forms then add bias[c], unless it is NULL, and may take the maximum with 0. */
  const void *bias;
  bool rectifies;

  /* The first two forms do all that several times: for further columns, or for a batch. */
  int64_t panels;
  plait_offsets panel_strides;
  int64_t bias_panel_stride;
} plait_product_tile;

/* The columns must reach into the kernel's last vector. One of the inner form takes any number of
 * rows and columns. */
typedef void plait_tile_kernel(const plait_product_tile *tile);

/* A matrix whose element (i, j) is data[down[i] + across[j]], or data[down[i] + j] without
 * `across`. Its elements are real or, if that is f32, bf16 or f16. */
typedef struct {
  void *data;
  plait_element element;
  const int64_t *down, *across;
  int64_t height, width;
} plait_matrix_view;

/* A matrix of reals with contiguous columns, each followed by a vector of zeros. */
typedef struct {
  void *data;
  int64_t rows, columns, stride;
} plait_panel;

/* Where lines lie. Number k of line i is at data[starts[i] + k * stride], counting reals. If too
 * few are stored, the other numbers mirror them, as in the spectrum of a real line. */
typedef struct {
  void *data;
  const int64_t *starts;
  int64_t stride; /* 1 for real numbers */
  int64_t stored;
} plait_fourier_side;

/* Up to `lanes` lines to transform, whose length has no prime factor above PLAIT_FFT_MAX_RADIX. A
 * point is two vectors: the real and the imaginary parts of one number of each line. */
typedef struct {
  int64_t count, length;
  plait_fourier_side from, to;
  bool inverse;      /* which also divides by the length */
  const void *roots; /* exp(-2 pi i k / length) for each k, as pairs of reals */

  /* Which point ends up with number k of the result. Then `length` itself, and `lanes` zeros. */
  const int32_t *places;

  /* NULL, or points t, t^2, t^4 and so on: number k of the result is multiplied by t^k. */
  const void *twiddle_squares;

  /* NULL, or exp(-pi i k / length) up to half the length. One side is then a real line read as
   * complex numbers, and the other has length + 1 numbers of that real line's spectrum. */
  const void *fold_roots;
} plait_fourier_lines;

/* The radix of the stage that works on blocks of this length. */
static inline int plait_fourier_radix(int64_t length) {
  int64_t odd = length >> __builtin_ctzll((uint64_t)length);
  if (odd == 1) return length <= 8 ? (int)length : 4;
  int radix = 3;
  while (odd % radix) radix += 2;
  return radix;
}

typedef struct {
  plait_element element;
  int lanes;

  /* The most rows of an outer tile, by its vectors less one. */
  int outer_rows[PLAIT_TILE_MAX_VECTORS];
  int inner_rows; /* that an inner tile, if it has several, works on at once */

  /* NULL if there is no such kernel. With PLAIT_I32 for `rhs`, all three buffers hold integers. */
  plait_tile_kernel *(*find_tile)(plait_tile_form form, plait_element rhs, int rows, int vectors);

  /* Copy a view to and from a matrix of reals with contiguous rows. */
  void (*gather)(const plait_matrix_view *view, void *matrix, int64_t stride);
  void (*scatter)(const plait_matrix_view *view, void *matrix, int64_t stride);

  /* Copies a view without `across` to panels of `width` reals, which is whole vectors. The panels
   * are `stride` apart. */
  void (*pack)(const plait_matrix_view *view, void *panels, int64_t width, int64_t stride);

  /* Adds to the first of `parts` arrays of `count` reals all the others, in order. */
  void (*sum_parts)(void *first, int64_t count, int64_t parts, int64_t stride);

  /* Adds bias[i * bias_stride], unless it is NULL, to each of `count` reals, and may take the
   * maximum with 0. The stride is 0 or 1. */
  void (*finish)(void *reals, int64_t count, const void *bias, int64_t bias_stride, bool rectifies);

  /* `work` is aligned, and has room for 2 * length + lanes points. */
  void (*transform_lines)(const plait_fourier_lines *lines, void *work);

  /* In place. Cholesky's factor is the lower one. */
  void (*factor_cholesky)(const plait_panel *panel);
  void (*factor_lu)(const plait_panel *panel, int32_t *pivots);
  void (*factor_qr)(const plait_panel *panel, void *taus);

  /* Sorts `vectors` aligned vectors of numbers, a power of two from PLAIT_NETWORK_LEAST_VECTORS on.
   * The numbers are i32s for f32, and finite normal f64s for f64. The sorted ones run down the
   * first lane, then down the second, and so on. */
  void (*sort_numbers)(void *numbers, int64_t vectors);
} plait_simd_kernels;

extern const plait_simd_kernels plait_simd_plain_f32, plait_simd_plain_f64, plait_simd_avx2_f32,
    plait_simd_avx2_f64, plait_simd_avx512_f32, plait_simd_avx512_f64;

/* The kernels that compute on `element`: those for f64 if its parts are f64, else those for f32. */
const plait_simd_kernels *plait_simd_kernels_for(plait_isa isa, plait_element element);

#endif
