#include "cpu/routines/copy/blocks.h"

#include <string.h>

#include "cpu/routines/method.h"

enum { BLOCK_HEIGHT = 128, BLOCK_WIDTH = 256, SQUARE_BYTES = 16, COLLIDING_BYTES = 2048 };

#define INLINE static inline __attribute__((always_inline))

typedef struct {
  const plait_block_copy *copy;
  char *from, *to;
  int64_t heights, widths; /* how many blocks there are each way */
} job;

/* Strides count bytes. */
typedef struct {
  char *from, *to;
  int64_t height, width, from_down, from_across, to_down;
} block;

typedef uint8_t square_row __attribute__((vector_size(SQUARE_BYTES)));

static plait_product_dim take_last(plait_product_dims *dims, plait_side side) {
  plait_dims_arrange(dims, side);
  plait_product_dim last = plait_dims_last(dims);
  if (dims->count) dims->count--;
  return last;
}

static int target_bytes(const plait_block_copy *copy) {
  return plait_elements[copy->kernels ? copy->kernels->element : copy->element].bytes;
}

plait_block_copy plait_block_copy_plan(const plait_simd_kernels *kernels, plait_element element,
                                       plait_product_dims dims) {
  plait_block_copy copy = {kernels, element, dims};
  bool contiguous = plait_dims_have_unit_stride(&dims, PLAIT_SIDE_RESULT);
  copy.across = contiguous ? take_last(&copy.outer, PLAIT_SIDE_RESULT) : (plait_product_dim){1, 1};
  copy.down = take_last(&copy.outer, PLAIT_SIDE_LHS);
  plait_dims_arrange(&copy.outer, PLAIT_SIDE_RESULT);

  bool in_vectors = copy.across.lhs == 1 || copy.down.lhs == 1;
  copy.cycles =
      (double)plait_product_dims_size(&dims) * (in_vectors ? 0.15 * target_bytes(&copy) : 2);
  return copy;
}

/* Byte i of the interleaving of two rows' halves, for elements of `size` bytes. */
#define ZIP(size, half, i) \
  ((half)*8 + (i) / (2 * (size)) * (size) + (i) % (size) + (i) / (size) % 2 * 16)
#define ZIP_4(size, half, i) \
  ZIP(size, half, i), ZIP(size, half, (i) + 1), ZIP(size, half, (i) + 2), ZIP(size, half, (i) + 3)
#define ZIPPED(a, b, size, half)                                                                  \
  __builtin_shufflevector(a, b, ZIP_4(size, half, 0), ZIP_4(size, half, 4), ZIP_4(size, half, 8), \
                          ZIP_4(size, half, 12))

/* For elements of one or two bytes, by the same rounds as transpose() in simd/vector.h. */
INLINE void transpose_square(int bytes, const block *b, const char *from, char *to) {
  int side = SQUARE_BYTES / bytes, half = side / 2, rounds = __builtin_ctz((unsigned)side);
  square_row rows[SQUARE_BYTES], zipped[SQUARE_BYTES];
#pragma GCC unroll 16
  for (int i = 0; i < side; i++) memcpy(&rows[i], from + i * b->from_across, SQUARE_BYTES);
#pragma GCC unroll 4
  for (int round = 0; round < rounds; round++) {
#pragma GCC unroll 8
    for (int i = 0; i < half; i++) {
      square_row low = rows[i], high = rows[i + half];
      zipped[2 * i] = bytes == 1 ? ZIPPED(low, high, 1, 0) : ZIPPED(low, high, 2, 0);
      zipped[2 * i + 1] = bytes == 1 ? ZIPPED(low, high, 1, 1) : ZIPPED(low, high, 2, 1);
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++) rows[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; i++) memcpy(to + i * b->to_down, &rows[i], SQUARE_BYTES);
}

/* A band is a cache line of the target wide, so few lines are in use at once. */
INLINE void copy_bits(int bytes, block b) {
  int side = SQUARE_BYTES / bytes, band = PLAIT_CACHE_LINE / bytes;
  for (int64_t first = 0; first < b.width; first += band) {
    int64_t width = plait_min(band, b.width - first), i = 0;
    const char *from = b.from + first * b.from_across;
    char *to = b.to + first * bytes;
    for (; bytes <= 2 && b.from_down == bytes && width >= side && i + side <= b.height; i += side) {
      for (int64_t next = 0; next < width; next += side) {
        int64_t j = plait_min(next, width - side); /* the last square may overlap */
        transpose_square(bytes, &b, from + i * bytes + j * b.from_across,
                         to + i * b.to_down + j * bytes);
      }
    }
    for (; i < b.height; i++) {
      for (int64_t j = 0; j < width; j++) {
        memcpy(to + i * b.to_down + j * bytes, from + i * b.from_down + j * b.from_across,
               (size_t)bytes);
      }
    }
  }
}

static void copy_as_reals(const plait_block_copy *copy, block b) {
  int64_t down[BLOCK_HEIGHT], across[BLOCK_WIDTH];
  plait_matrix_view view = {b.from,   copy->element, down, copy->across.lhs == 1 ? NULL : across,
                            b.height, b.width};
  plait_tabulate_stride(copy->down.lhs, view.height, down);
  if (view.across) plait_tabulate_stride(copy->across.lhs, view.width, across);
  copy->kernels->gather(&view, b.to, copy->down.result);
}

/* Rows that are a large power of two apart share a few sets of the cache, which would drop each
 * before its line was full. So a square is turned in a buffer, and written a row at a time. */
static void copy_through_buffer(const plait_block_copy *copy, block b) {
  enum { SIDE = 64, ROW_BYTES = 256 };
  _Alignas(PLAIT_CACHE_LINE) char buffer[SIDE * ROW_BYTES];
  int64_t down[SIDE], across[SIDE], to_down[SIDE];
  int64_t bytes = target_bytes(copy), most = ROW_BYTES / bytes;
  plait_tabulate_stride(copy->down.lhs, SIDE, down);
  plait_tabulate_stride(copy->across.lhs, SIDE, across);
  plait_tabulate_stride(copy->down.result, SIDE, to_down);
  for (int64_t j = 0; j < b.width; j += most) {
    for (int64_t i = 0; i < b.height; i += SIDE) {
      int64_t height = plait_min(SIDE, b.height - i), width = plait_min(most, b.width - j);
      char *from = b.from + i * b.from_down + j * b.from_across;
      char *to = b.to + i * b.to_down + j * bytes;
      copy->kernels->gather(&(plait_matrix_view){from, copy->element, down, across, height, width},
                            buffer, most);
      copy->kernels->scatter(
          &(plait_matrix_view){to, copy->kernels->element, to_down, NULL, height, width}, buffer,
          most);
    }
  }
}

static void copy_task(void *context, int64_t index, int worker) {
  (void)worker;
  const job *j = context;
  const plait_block_copy *copy = j->copy;
  int64_t column = index % j->widths * BLOCK_WIDTH;
  int64_t row = index / j->widths % j->heights * BLOCK_HEIGHT;
  plait_offsets at = plait_dims_cursor_at(&copy->outer, index / j->widths / j->heights).offsets;
  plait_offsets_step(&at, copy->down, row);
  plait_offsets_step(&at, copy->across, column);

  int bytes = plait_elements[copy->element].bytes;
  block b = {
      .from = j->from + at.lhs * bytes,
      .to = j->to + at.result * target_bytes(copy),
      .height = plait_min(BLOCK_HEIGHT, copy->down.size - row),
      .width = plait_min(BLOCK_WIDTH, copy->across.size - column),
      .from_down = copy->down.lhs * bytes,
      .from_across = copy->across.lhs * bytes,
      .to_down = copy->down.result * target_bytes(copy),
  };
  if (copy->kernels && copy->down.lhs == 1 && b.to_down % COLLIDING_BYTES == 0) {
    copy_through_buffer(copy, b);
  } else if (copy->kernels) {
    copy_as_reals(copy, b);
  } else if (bytes == 1) {
    copy_bits(1, b);
  } else if (bytes == 2) {
    copy_bits(2, b);
  } else {
    copy_bits(16, b);
  }
}

void plait_block_copy_run(const plait_block_copy *copy, void *from, void *to) {
  job j = {copy, from, to, plait_ceil_div(copy->down.size, BLOCK_HEIGHT),
           plait_ceil_div(copy->across.size, BLOCK_WIDTH)};
  int64_t blocks = plait_product_dims_size(&copy->outer) * j.heights * j.widths;
  plait_run_tasks(copy->cycles >= 2 * PLAIT_TASK_CYCLES, blocks, copy_task, &j);
}
