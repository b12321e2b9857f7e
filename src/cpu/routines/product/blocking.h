/* Cuts products into tasks for the pool, and tasks into blocks that stay in cache.
 *
 * A task owns a block of the result, and sums it over the depth one chunk at a time. Where the
 * result is too small to give enough tasks, the depth is also cut into parts, whose sums a second
 * round of tasks adds up. Chunks and parts decide the order of a sum, so they follow from the shape
 * alone. Only the blocks depend on the number of threads. */
#ifndef PLAIT_CPU_ROUTINES_PRODUCT_BLOCKING_H
#define PLAIT_CPU_ROUTINES_PRODUCT_BLOCKING_H

#include "cpu/routines/product/strategy.h"

/* Rows of lhs that are packed together. Every tile's rows divide it. */
enum { PLAIT_STRIP_ROWS = 48 };

typedef enum { PLAIT_ROUND_MULTIPLY, PLAIT_ROUND_ADD_PARTS, PLAIT_ROUND_COUNT } plait_round;

/* A length cut into `count` pieces. The first `longer` have `size` and the others a `unit` less,
 * except that the last ends with the length. */
typedef struct {
  int64_t size, count, longer, unit;
} plait_cut;

/* Byte offsets in a worker's area of the workspace, whose first cache line is left free. */
typedef struct {
  int64_t lhs_rows, result_rows, packed_rows, staged_rows;
  int64_t rhs_columns, result_columns;
  int64_t lhs_depth, rhs_depth, packed_lhs_depth, packed_rhs_depth;
  int64_t packed_lhs, packed_rhs, staged;
  int64_t size;
} plait_product_layout;

typedef struct {
  plait_strategy strategy;
  plait_offsets start; /* in the three buffers, before any swap */
  plait_cut parts, batch, columns, rows;
  int64_t chunk;
  bool tiles_finish;   /* the micro-kernels apply the bias and the activation */
  int64_t rows_to_add; /* in a task of the second round */
  int64_t partials;    /* byte offset of [parts, batch, rows, columns] among the shared bytes */
  int64_t first_task[PLAIT_ROUND_COUNT];
  plait_product_layout layout;
} plait_blocked_product;

/* Between rows of packed lhs: an odd number of cache lines, so that they do not collide. */
static inline int64_t plait_packed_row_stride(const plait_blocked_product *product) {
  return plait_round_up(product->chunk, 32) + 16;
}

/* Products on the same buffers that write separate elements, run as one job. */
typedef struct {
  plait_isa isa;
  int threads;                     /* to make blocks for: 1, or at least plait_pool_threads() */
  plait_blocked_product *products; /* room for all, or NULL to learn only the totals below */
  plait_epilogue epilogue;
  int64_t count;
  int64_t tasks[PLAIT_ROUND_COUNT];
  int64_t shared_bytes, worker_bytes;
  double cycles;
} plait_product_set;

/* `share` is about the part of the set's work that this product is, at most 1. */
void plait_product_set_add(plait_product_set *set, const plait_product *product,
                           plait_offsets start, double share);

/* How many threads may work on it. */
int plait_product_set_workers(const plait_product_set *set);

int64_t plait_product_set_workspace(const plait_product_set *set);

#endif
