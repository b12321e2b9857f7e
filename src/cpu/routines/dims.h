/* Walks over a list of dimensions as if it were one, the last varying fastest. */
#ifndef PLAIT_CPU_ROUTINES_DIMS_H
#define PLAIT_CPU_ROUTINES_DIMS_H

#include "device/routines.h"

typedef enum { PLAIT_SIDE_LHS, PLAIT_SIDE_RHS, PLAIT_SIDE_RESULT } plait_side;

/* In elements. */
typedef struct {
  int64_t lhs, rhs, result;
} plait_offsets;

typedef struct {
  int64_t index[PLAIT_PRODUCT_MAX_DIMS];
  plait_offsets offsets;
} plait_dims_cursor;

static inline int64_t plait_dim_stride(plait_product_dim dim, plait_side side) {
  return side == PLAIT_SIDE_LHS ? dim.lhs : side == PLAIT_SIDE_RHS ? dim.rhs : dim.result;
}

/* Of an empty list, one of size 1. */
static inline plait_product_dim plait_dims_last(const plait_product_dims *dims) {
  return dims->count ? dims->dims[dims->count - 1] : (plait_product_dim){1, 1, 1, 1};
}

static inline void plait_offsets_step(plait_offsets *offsets, plait_product_dim dim,
                                      int64_t steps) {
  offsets->lhs += steps * dim.lhs;
  offsets->rhs += steps * dim.rhs;
  offsets->result += steps * dim.result;
}

/* Moves on by `steps`, which go no further than the end of the last dimension. */
static inline void plait_dims_cursor_advance(plait_dims_cursor *cursor,
                                             const plait_product_dims *dims, int64_t steps) {
  for (int64_t d = dims->count - 1; d >= 0; d--, steps = 1) {
    plait_offsets_step(&cursor->offsets, dims->dims[d], steps);
    cursor->index[d] += steps;
    if (cursor->index[d] < dims->dims[d].size) return;
    plait_offsets_step(&cursor->offsets, dims->dims[d], -cursor->index[d]);
    cursor->index[d] = 0;
  }
}

plait_dims_cursor plait_dims_cursor_at(const plait_product_dims *dims, int64_t position);

/* Writes the offsets in one buffer of `count` positions from `first` on. */
void plait_dims_tabulate(const plait_product_dims *dims, plait_side side, int64_t first,
                         int64_t count, int64_t *table);

/* Writes 0, stride, 2 * stride and so on. */
void plait_tabulate_stride(int64_t stride, int64_t count, int64_t *table);

/* Merges what can be merged, and puts the smallest strides of one buffer last. */
void plait_dims_arrange(plait_product_dims *dims, plait_side side);

/* Whether the offsets in one buffer are 0, 1, 2 and so on. */
bool plait_dims_are_dense(const plait_product_dims *dims, plait_side side);

/* Whether some dimension has a stride of 1 in one buffer. */
bool plait_dims_have_unit_stride(const plait_product_dims *dims, plait_side side);

/* The distance between the lowest and the highest offset in one buffer. */
int64_t plait_dims_span(const plait_product_dims *dims, plait_side side);

#endif
