/* The template of the products' micro-kernels. */
#ifndef PLAIT_CPU_ROUTINES_SIMD_TILES_H
#define PLAIT_CPU_ROUTINES_SIMD_TILES_H

#include "cpu/routines/simd/elements.h"
#include "cpu/routines/simd/kernels.h"

/* What is fixed when a kernel is compiled. */
typedef struct {
  plait_tile_form form;
  plait_element rhs;
  int rows, vectors;
  bool is_ragged; /* the columns end inside the last vector */
} tile_shape;

typedef vector tile_sums[PLAIT_TILE_MAX_ROWS][PLAIT_TILE_MAX_VECTORS];

/* Integers of 32 bits travel as the f32s with their bits. */
INLINE plait_element moved_as(const tile_shape shape) {
  return shape.rhs == PLAIT_I32 ? REAL_ELEMENT : shape.rhs;
}

INLINE vector add_product(const tile_shape shape, vector a, vector b, vector sum) {
  if (shape.rhs != PLAIT_I32) return multiply_add(a, b, sum);
  return (vector)((words)a * (words)b + (words)sum);
}

INLINE int64_t lanes_of(const tile_shape shape, const plait_product_tile *tile, int v) {
  return shape.is_ragged && v == shape.vectors - 1 ? tile->columns & (LANES - 1) : LANES;
}

/* A kernel with more rows than its tile repeats the last row, and stores it once. */
INLINE int64_t row_of(const tile_shape shape, const plait_product_tile *tile, int r) {
  return r < shape.rows - 1 ? r : tile->rows - 1;
}

/* Puts in order the sums that were made from even and odd columns. */
INLINE void zip_pairs(const tile_shape shape, tile_sums sums) {
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    UNROLLED for (int v = 0; v + 1 < shape.vectors; v += 2) {
      vector even = sums[r][v], odd = sums[r][v + 1];
      sums[r][v] = SHUFFLE(even, odd, ZIP_LOW);
      sums[r][v + 1] = SHUFFLE(even, odd, ZIP_HIGH);
    }
  }
}

INLINE void sum_panel(const tile_shape shape, const plait_product_tile *tile, const real *lhs,
                      const char *rhs, tile_sums sums) {
  const bool in_pairs = shape.rhs == PLAIT_BF16 && shape.vectors % 2 == 0 && !shape.is_ragged;
  const real *rows[PLAIT_TILE_MAX_ROWS];
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    rows[r] = lhs + tile->lhs_rows[row_of(shape, tile, r)];
    UNROLLED for (int v = 0; v < shape.vectors; v++) sums[r][v] = (vector){0};
  }
  const int64_t *rows_ahead = tile->lhs_rows_ahead;
  const int64_t *lhs_depth = tile->lhs_depth + tile->depth;
  const int64_t *rhs_depth = tile->rhs_depth + tile->depth;
  for (int64_t k = -tile->depth; k < 0; k++) {
    vector right[PLAIT_TILE_MAX_VECTORS];
    UNROLLED for (int v = 0; v < shape.vectors; v++) {
      const char *from = rhs + (rhs_depth[k] + (int64_t)v * LANES) * element_bytes(moved_as(shape));
      right[v] = in_pairs ? load_alternate_bf16(from - v % 2 * LANES * 2, v % 2)
                          : load_elements(moved_as(shape), from, lanes_of(shape, tile, v));
    }
    if (shape.rows == 6 && shape.vectors == 4) { /* no other has loads and registers to spare */
      __builtin_prefetch(lhs + rows_ahead[k & (PLAIT_TILE_MAX_ROWS - 1)] + lhs_depth[k], 0, 2);
    }
    UNROLLED for (int r = 0; r < shape.rows; r++) {
      const real *from = rows[r] + lhs_depth[k];
      UNROLLED for (int v = 0; v < shape.vectors; v++) {
        int64_t count = lanes_of(shape, tile, v);
        vector left = shape.form == PLAIT_TILE_OUTER
                          ? splat_bits(from)
                          : load_elements(REAL_ELEMENT, from + (int64_t)v * LANES, count);
        sums[r][v] = add_product(shape, left, right[v], sums[r][v]);
      }
    }
  }
  if (in_pairs) zip_pairs(shape, sums);
}

INLINE const real *addend_of(const plait_product_tile *tile, const real *result) {
  return (const real *)((const char *)result + tile->addend_distance);
}

INLINE void accumulate_panel(const tile_shape shape, const plait_product_tile *tile,
                             const real *addend, tile_sums sums) {
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    const real *row = addend + tile->result_rows[row_of(shape, tile, r)];
    UNROLLED for (int v = 0; v < shape.vectors; v++) {
      vector old = load_elements(REAL_ELEMENT, row + (int64_t)v * LANES, lanes_of(shape, tile, v));
      sums[r][v] =
          shape.rhs == PLAIT_I32 ? (vector)((words)sums[r][v] + (words)old) : sums[r][v] + old;
    }
  }
}

INLINE void finish_panel(const tile_shape shape, const plait_product_tile *tile, const real *bias,
                         tile_sums sums) {
  if (bias) {
    UNROLLED for (int v = 0; v < shape.vectors; v++) {
      vector term =
          load_elements(REAL_ELEMENT, bias + (int64_t)v * LANES, lanes_of(shape, tile, v));
      UNROLLED for (int r = 0; r < shape.rows; r++) sums[r][v] += term;
    }
  }
  if (!tile->rectifies) return;
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    UNROLLED for (int v = 0; v < shape.vectors; v++) sums[r][v] = rectified(sums[r][v]);
  }
}

INLINE void store_panel(const tile_shape shape, const plait_product_tile *tile, real *result,
                        tile_sums sums) {
  const int64_t *result_rows = tile->result_rows;
  int64_t last_lanes = lanes_of(shape, tile, shape.vectors - 1);
  bool all_rows = tile->rows == shape.rows;
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    if (r == shape.rows - 1 && !all_rows) break;
    real *to = result + result_rows[r];
    UNROLLED for (int v = 0; v < shape.vectors; v++, to += LANES) {
      store_elements(REAL_ELEMENT, to, sums[r][v], v < shape.vectors - 1 ? LANES : last_lanes);
    }
  }
}

INLINE void prefetch_panel(const tile_shape shape, const plait_product_tile *tile, real *result) {
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    UNROLLED for (int at = 0; at < shape.vectors * VECTOR_BYTES; at += 64) {
      __builtin_prefetch((char *)(result + tile->result_rows[row_of(shape, tile, r)]) + at, 1);
    }
  }
}

INLINE void multiply_panels(const tile_shape shape, const plait_product_tile *tile) {
  const real *lhs = tile->lhs, *bias = tile->bias;
  const char *rhs = tile->rhs;
  real *result = tile->result;
  for (int64_t left = tile->panels; left > 0; left--) {
    tile_sums sums;
    if (shape.rows > 2 && shape.vectors > 1) prefetch_panel(shape, tile, result);
    sum_panel(shape, tile, lhs, rhs, sums);
    if (tile->accumulate) accumulate_panel(shape, tile, addend_of(tile, result), sums);
    finish_panel(shape, tile, bias, sums);
    store_panel(shape, tile, result, sums);
    if (bias) bias += tile->bias_panel_stride;
    lhs += tile->panel_strides.lhs;
    rhs += tile->panel_strides.rhs * element_bytes(moved_as(shape));
    result += tile->panel_strides.result;
  }
}

INLINE void multiply_tile(const tile_shape shape, const plait_product_tile *tile) {
  if (tile->columns & (LANES - 1)) {
    multiply_panels((tile_shape){shape.form, shape.rhs, shape.rows, shape.vectors, true}, tile);
  } else {
    multiply_panels(shape, tile);
  }
}

enum { INNER_ROWS = REGISTERS / 8, INNER_COLUMNS = 4, LONG_COLUMN_BYTES = 256 };

typedef real inner_row __attribute__((vector_size(INNER_COLUMNS * REAL_BYTES)));

/* Writes the sum of each vector's lanes, for a count that is a power of two. Every round halves
 * the lanes that a sum is spread over. */
INLINE void add_across(vector *sums, int count, real *totals) {
  UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
    int pairs = (count + 1) / 2;
    UNROLLED for (int i = 0; i < INNER_ROWS * INNER_COLUMNS / 2; i++) {
      if (i >= pairs) break;
      vector a = sums[2 * i], b = count > 1 ? sums[2 * i + 1] : a;
      sums[i] = SHUFFLE(a, b, EVEN_LANES) + SHUFFLE(a, b, ODD_LANES);
    }
    count = pairs;
  }
  for (int i = 0; i < count; i++) store(totals + i * LANES, sums[i]);
}

INLINE void add_inner_step(const tile_shape shape, const real *const *rows,
                           const char *const *columns, int64_t k, int64_t count, vector *sums) {
  vector right[INNER_COLUMNS];
  UNROLLED for (int c = 0; c < INNER_COLUMNS; c++) {
    right[c] = load_elements(shape.rhs, columns[c] + k * element_bytes(shape.rhs), count);
  }
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    vector left = load_elements(REAL_ELEMENT, rows[r] + k, count);
    UNROLLED for (int c = 0; c < INNER_COLUMNS; c++) {
      sums[r * INNER_COLUMNS + c] = multiply_add(left, right[c], sums[r * INNER_COLUMNS + c]);
    }
  }
}

/* A few columns of an inner tile, `apart` from each other. */
typedef struct {
  const char *rhs[INNER_COLUMNS];
  real *result;
  int64_t count, apart;
} inner_columns;

INLINE void store_inner_row(const plait_product_tile *tile, real *to, const real *totals,
                            const inner_columns *columns) {
  if (columns->count < INNER_COLUMNS || columns->apart > 1) {
    for (int64_t c = 0; c < columns->count; c++, to += columns->apart) {
      *to = tile->accumulate ? totals[c] + *addend_of(tile, to) : totals[c];
    }
    return;
  }
  inner_row sum, old;
  memcpy(&sum, totals, sizeof sum);
  if (tile->accumulate) {
    memcpy(&old, addend_of(tile, to), sizeof old);
    sum += old;
  }
  memcpy(to, &sum, sizeof sum);
}

/* The inner products of a few rows from `first` on with a few columns. With several rows, it
 * meanwhile prefetches what follows one of the columns. */
INLINE void multiply_inner_block(const tile_shape shape, const plait_product_tile *tile,
                                 int64_t first, const inner_columns *columns) {
  const real *rows[INNER_ROWS];
  vector sums[INNER_ROWS * INNER_COLUMNS];
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    rows[r] = (const real *)tile->lhs + tile->lhs_rows[plait_min(first + r, tile->rows - 1)];
    UNROLLED for (int c = 0; c < INNER_COLUMNS; c++) sums[r * INNER_COLUMNS + c] = (vector){0};
  }
  int64_t rest = tile->depth & (LANES - 1), whole = tile->depth - rest;
  int64_t next =
      tile->columns > 1 ? INNER_COLUMNS * (tile->rhs_columns[1] - tile->rhs_columns[0]) : 0;
  const char *ahead = columns->rhs[first / shape.rows % INNER_COLUMNS];
  for (int64_t k = 0; k < whole; k += LANES) {
    if (shape.rows > 1) __builtin_prefetch(ahead + (next + k) * element_bytes(shape.rhs), 0, 2);
    add_inner_step(shape, rows, columns->rhs, k, LANES, sums);
  }
  if (rest) add_inner_step(shape, rows, columns->rhs, whole, rest, sums);

  real totals[INNER_ROWS * INNER_COLUMNS];
  add_across(sums, shape.rows * INNER_COLUMNS, totals);
  UNROLLED for (int r = 0; r < shape.rows; r++) {
    if (r > 0 && first + r >= tile->rows) break;
    store_inner_row(tile, columns->result + tile->result_rows[first + r],
                    totals + r * INNER_COLUMNS, columns);
  }
}

/* For one row, long columns are taken from far apart, so that each continues a run through memory.
 * Too few columns or rows for a block are made up by repeating the last. */
INLINE void multiply_inner(const tile_shape shape, const plait_product_tile *original) {
  const plait_product_tile tile = *original; /* which the stores cannot change */
  int64_t blocks = plait_ceil_div(tile.columns, INNER_COLUMNS);
  bool are_long = shape.rows == 1 && tile.depth * element_bytes(shape.rhs) >= LONG_COLUMN_BYTES;
  for (int64_t block = 0; block < blocks; block++) {
    int64_t first = are_long ? block : block * INNER_COLUMNS;
    inner_columns columns = {.result = (real *)tile.result + first, .apart = are_long ? blocks : 1};
    UNROLLED for (int c = 0; c < INNER_COLUMNS; c++) {
      int64_t column = first + c * columns.apart;
      int64_t offset = tile.rhs_columns[plait_min(column, tile.columns - 1)];
      columns.rhs[c] = (const char *)tile.rhs + offset * element_bytes(shape.rhs);
      columns.count += column < tile.columns;
    }
    for (int64_t r = 0; r < (shape.rows == 1 ? 1 : tile.rows); r += shape.rows) {
      multiply_inner_block(shape, &tile, r, &columns);
    }
  }
}

/* The kernels, as X(form, rhs element, rows, vectors). Each also serves one row fewer. Narrow
 * elements are read in place only for a few rows: with more, converting them once is cheaper. */
#define FEW_ROWS(X, form, rhs, vectors) X(form, rhs, 1, vectors) X(form, rhs, 2, vectors)
#define SOME_ROWS(X, form, rhs, vectors) FEW_ROWS(X, form, rhs, vectors) X(form, rhs, 4, vectors)
#define MANY_ROWS(X, vectors) SOME_ROWS(X, OUTER, REAL, vectors) X(OUTER, REAL, 6, vectors)
#define MOST_ROWS(X, vectors) MANY_ROWS(X, vectors) X(OUTER, REAL, 8, vectors)

#if REGISTERS == 32
#define OUTER_ROWS 8, 8, 8, 6
#define OUTER_TILES(X) MOST_ROWS(X, 1) MOST_ROWS(X, 2) MOST_ROWS(X, 3) MANY_ROWS(X, 4)
#else
#define OUTER_ROWS 8, 6, 4, 2
#define OUTER_TILES(X) \
  MOST_ROWS(X, 1) MANY_ROWS(X, 2) SOME_ROWS(X, OUTER, REAL, 3) FEW_ROWS(X, OUTER, REAL, 4)
#endif

#if REAL_BYTES == 4 && VECTOR_BYTES > 16
#define NARROW_TILES(X, rhs) \
  FEW_ROWS(X, OUTER, rhs, 1) \
  FEW_ROWS(X, OUTER, rhs, 2) FEW_ROWS(X, OUTER, rhs, 3) FEW_ROWS(X, OUTER, rhs, 4)
#else
#define NARROW_TILES(X, rhs)
#endif

#if REAL_BYTES == 4
#define INTEGER_TILES(X) SOME_ROWS(X, OUTER, I32, 1) SOME_ROWS(X, OUTER, I32, 2)
#else
#define INTEGER_TILES(X)
#endif

#define TILES(X)                  \
  INTEGER_TILES(X)                \
  OUTER_TILES(X)                  \
  SOME_ROWS(X, LANEWISE, REAL, 1) \
  SOME_ROWS(X, LANEWISE, REAL, 2) NARROW_TILES(X, BF16) NARROW_TILES(X, F16)

#define ELEMENT_REAL REAL_ELEMENT
#define ELEMENT_BF16 PLAIT_BF16
#define ELEMENT_F16 PLAIT_F16
#define ELEMENT_I32 PLAIT_I32

#define AS_FUNCTION(form, rhs, rows, vectors)                                              \
  FUNCTION void tile_##form##_##rhs##_##rows##x##vectors(const plait_product_tile *tile) { \
    multiply_tile((tile_shape){PLAIT_TILE_##form, ELEMENT_##rhs, rows, vectors}, tile);    \
  }
TILES(AS_FUNCTION)

#if REAL_BYTES == 4
#define INNER_TILES(X) X(REAL) X(BF16) X(F16)
#else
#define INNER_TILES(X) X(REAL)
#endif

#define AS_INNER_FUNCTION(rhs)                                                         \
  FUNCTION void tile_INNER_##rhs(const plait_product_tile *tile) {                     \
    if (tile->rows == 1) {                                                             \
      multiply_inner((tile_shape){PLAIT_TILE_INNER, ELEMENT_##rhs, 1}, tile);          \
    } else {                                                                           \
      multiply_inner((tile_shape){PLAIT_TILE_INNER, ELEMENT_##rhs, INNER_ROWS}, tile); \
    }                                                                                  \
  }
INNER_TILES(AS_INNER_FUNCTION)

#define AS_INNER_ENTRY(rhs) tile_INNER_##rhs,
#define ELEMENT_INDEX(element) \
  ((element) == PLAIT_BF16 ? 1 : (element) == PLAIT_F16 ? 2 : (element) == PLAIT_I32 ? 3 : 0)
#define AS_ENTRY(form, rhs, rows, vectors)                                     \
  [PLAIT_TILE_##form][ELEMENT_INDEX(ELEMENT_##rhs)][(rows) / 2][(vectors)-1] = \
      tile_##form##_##rhs##_##rows##x##vectors,

static plait_tile_kernel *find_tile(plait_tile_form form, plait_element rhs, int rows,
                                    int vectors) {
  static plait_tile_kernel *const inner[] = {INNER_TILES(AS_INNER_ENTRY)};
  static plait_tile_kernel *const tiles[2][4][PLAIT_TILE_MAX_ROWS / 2 + 1][PLAIT_TILE_MAX_VECTORS] =
      {TILES(AS_ENTRY)};
  if (form == PLAIT_TILE_INNER) return inner[ELEMENT_INDEX(rhs)];
  return tiles[form][ELEMENT_INDEX(rhs)][rows == 1 ? 0 : (rows + 1) / 2][vectors - 1];
}

#endif
