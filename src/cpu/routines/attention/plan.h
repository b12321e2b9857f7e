/* Attention on the CPU, which never holds more of the scores than a tile.
 *
 *   panel  PLAIT_PANEL queries. Their scores are a strip with a line for each key, so the softmax
 *          runs down the lanes and needs no sums across them.
 *   block  the panels that one task takes past the keys, which it converts to f32 once for all.
 *   tile   the keys that are in cache at a time.
 *
 * How work is cut up depends on the shape alone, so results do not depend on the threads. */
#ifndef PLAIT_CPU_ROUTINES_ATTENTION_PLAN_H
#define PLAIT_CPU_ROUTINES_ATTENTION_PLAN_H

#include "cpu/routines/attention/softmax.h"
#include "cpu/routines/method.h"
#include "cpu/routines/simd/kernels.h"

enum {
  PLAIT_KEY_TILE = 96,
  PLAIT_BLOCK_PANELS = 4,
  PLAIT_QUERY_BLOCK = PLAIT_BLOCK_PANELS * PLAIT_PANEL,
  PLAIT_LONG_BLOCK = 2 * PLAIT_QUERY_BLOCK,        /* the forward pass has room in cache for more */
  PLAIT_TILE_STRIP = PLAIT_KEY_TILE * PLAIT_PANEL, /* floats */

  /* With so few queries the keys fill the lanes instead: see decode.c. */
  PLAIT_DECODE_QUERIES = 8,
  PLAIT_DECODE_ROWS = 16,
  PLAIT_DECODE_KEYS = 512,
};

/* Where a worker's arrays of floats start in its share of the workspace, in bytes. */
typedef struct {
  int64_t keys, values;      /* a tile, in rows */
  int64_t queries, sums;     /* a block, in rows; the sums are the output or its gradient */
  int64_t query_strips;      /* the same queries: for each panel, a line for each step of depth */
  int64_t gradient_strips;   /* the output's gradient likewise */
  int64_t scores, gradients; /* strips of a tile; the backward pass has one for each panel */
  int64_t bias;              /* one such strip */
  int64_t size;
} plait_attention_layout;

typedef struct {
  plait_attention a;
  const plait_simd_kernels *simd;
  const plait_softmax_kernels *softmax;
  int64_t head_count, block_size, block_count;
  bool is_parallel;
  bool must_survey; /* hidden pairs may be skipped only if that is seen to change nothing */

  int64_t rounds;              /* of the backward pass */
  int64_t shared_heads, parts; /* of decoding; otherwise zero */

  /* The workspace has the workers' shares, and then these arrays of floats, at offsets in bytes. */
  plait_attention_layout worker;
  int64_t floors;   /* for each head */
  int64_t per_rows; /* what the backward pass knows of each query, or decoding of each part */

  /* Tables of the multiples of a stride, which are what products and copies take. */
  const int64_t *down[PLAIT_ATTENTION_ROLE_COUNT], *across[PLAIT_ATTENTION_ROLE_COUNT];
  const int64_t *by_one, *by_line, *by_depth, *by_width, *by_part;
  const int64_t *by_query; /* where each query of a block starts, in its panels' tile strips */
} plait_attention_plan;

/* One run. */
typedef struct {
  const plait_attention_plan *plan;
  char *tensors[PLAIT_ATTENTION_ROLE_COUNT];
  char *workspace;
} plait_attention_job;

void plait_attend_forward(plait_attention_job *job);  /* forward.c */
void plait_attend_backward(plait_attention_job *job); /* backward.c */
void plait_attend_few(plait_attention_job *job);      /* decode.c */

static inline bool plait_attention_has(const plait_attention_plan *plan,
                                       plait_attention_role role) {
  return plan->a.tensors[role].is_present;
}

static inline float *plait_job_floats(const plait_attention_job *job, int64_t offset) {
  return (float *)(job->workspace + offset);
}

#endif
