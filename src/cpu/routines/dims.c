#include "cpu/routines/dims.h"

#include <stdlib.h>
#include <string.h>

plait_dims_cursor plait_dims_cursor_at(const plait_product_dims *dims, int64_t position) {
  plait_dims_cursor cursor = {0};
  for (int64_t d = dims->count - 1; d >= 0 && position; d--) {
    cursor.index[d] = position % dims->dims[d].size;
    position /= dims->dims[d].size;
    plait_offsets_step(&cursor.offsets, dims->dims[d], cursor.index[d]);
  }
  return cursor;
}

static inline void tabulate_from(int64_t start, int64_t stride, int64_t count, int64_t *table) {
  typedef int64_t pair __attribute__((vector_size(16)));
  pair next = {start, start + stride};
#pragma GCC unroll 2
  for (int64_t i = 0; i + 1 < count; i += 2, next += 2 * stride)
    memcpy(table + i, &next, sizeof next);
  if (count % 2) table[count - 1] = next[0];
}

void plait_tabulate_stride(int64_t stride, int64_t count, int64_t *table) {
  tabulate_from(0, stride, count, table);
}

void plait_dims_tabulate(const plait_product_dims *dims, plait_side side, int64_t first,
                         int64_t count, int64_t *table) {
  plait_product_dim last = plait_dims_last(dims);
  int64_t stride = plait_dim_stride(last, side);
  if (dims->count <= 1) {
    tabulate_from(first * stride, stride, count, table);
    return;
  }
  plait_dims_cursor cursor = plait_dims_cursor_at(dims, first);
  for (int64_t done = 0, run; done < count; done += run) {
    plait_offsets at = cursor.offsets;
    int64_t start = plait_dim_stride((plait_product_dim){0, at.lhs, at.rhs, at.result}, side);
    run = plait_min(count - done, last.size - cursor.index[dims->count - 1]);
    tabulate_from(start, stride, run, table + done);
    plait_dims_cursor_advance(&cursor, dims, run);
  }
}

/* A dimension that does not move in this buffer goes first. */
static int64_t rank_of(plait_product_dim dim, plait_side side) {
  int64_t stride = llabs(plait_dim_stride(dim, side));
  return stride ? stride : INT64_MAX;
}

void plait_dims_arrange(plait_product_dims *dims, plait_side side) {
  plait_product_dims merged = {0};
  for (int64_t d = 0; d < dims->count; d++) plait_product_dims_add(&merged, dims->dims[d]);
  dims->count = merged.count;
  for (int64_t d = 0; d < merged.count; d++) {
    int64_t at = d;
    for (; at > 0 && rank_of(dims->dims[at - 1], side) < rank_of(merged.dims[d], side); at--) {
      dims->dims[at] = dims->dims[at - 1];
    }
    dims->dims[at] = merged.dims[d];
  }
}

bool plait_dims_are_dense(const plait_product_dims *dims, plait_side side) {
  int64_t expected = 1;
  for (int64_t d = dims->count - 1; d >= 0; d--) {
    if (plait_dim_stride(dims->dims[d], side) != expected) return false;
    expected *= dims->dims[d].size;
  }
  return true;
}

bool plait_dims_have_unit_stride(const plait_product_dims *dims, plait_side side) {
  for (int64_t d = 0; d < dims->count; d++) {
    if (plait_dim_stride(dims->dims[d], side) == 1) return true;
  }
  return false;
}

int64_t plait_dims_span(const plait_product_dims *dims, plait_side side) {
  int64_t span = 0;
  for (int64_t d = 0; d < dims->count; d++) {
    span += (dims->dims[d].size - 1) * llabs(plait_dim_stride(dims->dims[d], side));
  }
  return span;
}
