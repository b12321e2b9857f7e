/* One query head as a worker sees it: its tensors, and the copies and products made of them. */
#ifndef PLAIT_CPU_ROUTINES_ATTENTION_HEAD_H
#define PLAIT_CPU_ROUTINES_ATTENTION_HEAD_H

#include "cpu/routines/attention/plan.h"

typedef struct {
  const plait_attention_plan *plan;
  char *tensors[PLAIT_ATTENTION_ROLE_COUNT];
  int64_t query_length, key_length; /* from 0 to the sizes */
  char *memory;                     /* the worker's */
} plait_head;

typedef struct {
  int64_t begin, end;
} plait_range;

static inline int64_t plait_range_size(plait_range range) {
  return plait_max(range.end - range.begin, 0);
}

static inline plait_range plait_range_within(plait_range range, plait_range bounds) {
  return (plait_range){plait_max(range.begin, bounds.begin), plait_min(range.end, bounds.end)};
}

/* Piece `i` of a range that is cut every `step`. It is empty beyond the last. */
static inline plait_range plait_range_piece(plait_range whole, int64_t step, int64_t i) {
  int64_t begin = whole.begin + i * step;
  return (plait_range){begin, plait_min(begin + step, whole.end)};
}

/* The smallest range that holds both. */
static inline plait_range plait_range_hull(plait_range a, plait_range b) {
  if (!plait_range_size(a) || !plait_range_size(b)) return plait_range_size(a) ? a : b;
  return (plait_range){plait_min(a.begin, b.begin), plait_max(a.end, b.end)};
}

plait_head plait_head_open(const plait_attention_job *job, int64_t number, int worker);

/* Takes an offset in the plan's worker layout. */
static inline float *plait_head_floats(const plait_head *head, int64_t offset) {
  return (float *)(head->memory + offset);
}

void *plait_head_element(const plait_head *head, plait_attention_role role, int64_t row,
                         int64_t column);

/* The size of the role's second axis, where that is depth or width. */
int64_t plait_head_columns(const plait_head *head, plait_attention_role role);

/* Copy at most a block of such a tensor's rows, to or from dense rows of f32. Those that are left
 * out for lying beyond the lengths read as zeros. */
void plait_head_read_rows(const plait_head *head, plait_attention_role role, plait_range rows,
                          float *to);
void plait_head_write_rows(const plait_head *head, plait_attention_role role, plait_range rows,
                           float *from);

/* The same for the rows of a block's queries, into a strip for each panel. */
void plait_head_read_strips(const plait_head *head, plait_attention_role role, plait_range block,
                            float *strips);

/* A panel's part of a tensor of queries by keys, as a strip is laid out. */
plait_matrix_view plait_head_pairs(const plait_head *head, plait_attention_role role,
                                   plait_range panel, plait_range keys);

/* An outer product of any size, with one panel. Its rhs may be narrow for up to two rows. */
void plait_head_multiply(const plait_head *head, plait_element rhs, plait_product_tile whole);

#endif
