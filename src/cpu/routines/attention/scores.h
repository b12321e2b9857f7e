/* Which pairs a panel needs, and their scores. */
#ifndef PLAIT_CPU_ROUTINES_ATTENTION_SCORES_H
#define PLAIT_CPU_ROUTINES_ATTENTION_SCORES_H

#include "cpu/routines/attention/head.h"

/* The keys of a tile that a panel works on. */
typedef struct {
  plait_range panel, keys;
  const uint32_t *visible; /* from the first of those keys on, as in plait_scoring */
  uint32_t storage[PLAIT_KEY_TILE];
} plait_key_span;

/* Hidden pairs may be skipped for a query whose highest score is above its head's floor, since
 * their weights are then zeros that only multiply finite numbers. The floor is NaN if the head has
 * other numbers. This works it out for one head, as a task. */
plait_pool_task plait_survey_head;

/* Whether that holds for each of `count` queries of head `number`. */
bool plait_clear_floor(const plait_attention_job *job, int64_t number, const float *highest,
                       int64_t count);

/* The keys that the band and the lengths let some of the queries see. */
plait_range plait_keys_in_reach(const plait_head *head, plait_range queries);

/* Finds the panel's span, and returns whether it has keys. With `skips` it leaves out those at
 * either end that no query sees. Otherwise it has all the tile's. */
bool plait_find_span(const plait_head *head, plait_range panel, plait_range tile, bool skips,
                     plait_key_span *span);

/* The products of a panel with the span's rows of a tile, as a strip. `role` is that of the tile,
 * which is in the worker's memory, and `strips` is the block's. */
void plait_multiply_span(const plait_head *head, const plait_key_span *span,
                         plait_attention_role role, plait_range tile, const float *strips,
                         float *products);

/* The scores of a span, for a block whose queries and a tile whose keys have been read. */
void plait_score_span(const plait_head *head, const plait_key_span *span, plait_range tile,
                      float *scores, float *maxima);

/* The rules, without a bias and with every pair visible. */
plait_scoring plait_head_scoring(const plait_head *head);

typedef struct {
  plait_dropout how;
  uint32_t line_words[PLAIT_KEY_TILE], lane_words[PLAIT_PANEL];
} plait_span_dropout;

/* Returns `&dropout->how`, or NULL if there is no dropout. */
const plait_dropout *plait_find_dropout(const plait_head *head, const plait_key_span *span,
                                        plait_span_dropout *dropout);

#endif
