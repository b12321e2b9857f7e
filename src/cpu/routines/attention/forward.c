/* The forward pass. Each query keeps its highest score so far, and sums that are relative to it.
 * A tile with a higher score scales those sums down before it adds its own. */
#include "cpu/routines/attention/forward.h"

#include <string.h>

enum { MOST_PANELS = PLAIT_LONG_BLOCK / PLAIT_PANEL };

typedef enum { DONE, SKIPS_HIDDEN, TAKES_ALL } panel_mode;

typedef struct {
  const plait_head *head;
  plait_range block;
  plait_softmax_sums *sums;
  panel_mode modes[MOST_PANELS];
} sweep;

/* The panel's rows of the weighted values, or NULL if they are not wanted. */
static float *weighted_values(const sweep *s, plait_range panel) {
  const plait_attention_plan *plan = s->head->plan;
  if (plan->a.is_backward) return NULL;
  return plait_head_floats(s->head, plan->worker.sums) +
         (panel.begin - s->block.begin) * plan->a.width;
}

static void start_panel(const sweep *s, int64_t p) {
  for (int64_t i = p * PLAIT_PANEL; i < (p + 1) * PLAIT_PANEL; i++) {
    s->sums->maxima[i] = -INFINITY;
    s->sums->totals[i] = 0;
  }
  float *rows = weighted_values(s, plait_range_piece(s->block, PLAIT_PANEL, p));
  if (rows) memset(rows, 0, (size_t)s->head->plan->a.width * PLAIT_PANEL * sizeof *rows);
}

static void add_values(const sweep *s, const plait_key_span *span, plait_range tile, float *weights,
                       const float *factors) {
  const plait_attention_plan *plan = s->head->plan;
  float *rows = weighted_values(s, span->panel);
  int64_t width = plan->a.width, count = plait_range_size(span->panel);
  for (int64_t t = 0; t < count; t++) {
    if (factors[t] != 1) plan->softmax->scale(rows + t * width, width, factors[t]);
  }

  plait_span_dropout storage;
  const plait_dropout *dropout = plait_find_dropout(s->head, span, &storage);
  if (dropout) plan->softmax->drop(weights, plait_range_size(span->keys), dropout);

  const float *values = plait_head_floats(s->head, plan->worker.values);
  plait_head_multiply(s->head, PLAIT_F32,
                      (plait_product_tile){
                          .lhs = weights,
                          .lhs_rows = plan->by_one,
                          .lhs_depth = plan->by_line,
                          .rhs = values + (span->keys.begin - tile.begin) * width,
                          .rhs_depth = plan->by_width,
                          .result = rows,
                          .result_rows = plan->by_width,
                          .rows = count,
                          .columns = width,
                          .depth = plait_range_size(span->keys),
                          .accumulate = true,
                      });
}

static void add_span(const sweep *s, const plait_key_span *span, plait_range tile) {
  const plait_attention_plan *plan = s->head->plan;
  float *maxima = s->sums->maxima + (span->panel.begin - s->block.begin);
  float *totals = s->sums->totals + (span->panel.begin - s->block.begin);
  float *scores = plait_head_floats(s->head, plan->worker.scores);

  float factors[PLAIT_PANEL], shifts[PLAIT_PANEL], unused[PLAIT_PANEL] = {0};
  memcpy(factors, maxima, sizeof factors);
  plait_score_span(s->head, span, tile, scores, maxima);
  for (int i = 0; i < PLAIT_PANEL; i++) shifts[i] = plait_shift_for(maxima[i]);
  plan->softmax->exponentiate(factors, 1, shifts, unused);
  for (int i = 0; i < PLAIT_PANEL; i++) totals[i] *= factors[i];

  plan->softmax->exponentiate(scores, plait_range_size(span->keys), shifts, totals);
  if (!plan->a.is_backward) add_values(s, span, tile, scores, factors);
}

static void add_tile(const sweep *s, plait_range tile) {
  const plait_head *head = s->head;
  const plait_attention_layout *worker = &head->plan->worker;
  bool is_read = false;
  for (int p = 0; p < MOST_PANELS; p++) {
    plait_key_span span;
    plait_range panel = plait_range_piece(s->block, PLAIT_PANEL, p);
    if (s->modes[p] == DONE ||
        !plait_find_span(head, panel, tile, s->modes[p] == SKIPS_HIDDEN, &span))
      continue;
    if (!is_read) {
      plait_head_read_rows(head, PLAIT_ATTENTION_KEY, tile, plait_head_floats(head, worker->keys));
      plait_head_read_rows(head, PLAIT_ATTENTION_VALUE, tile,
                           plait_head_floats(head, worker->values));
      is_read = true;
    }
    add_span(s, &span, tile);
  }
}

static void go_past(const sweep *s, plait_range keys) {
  for (int p = 0; p < MOST_PANELS; p++) {
    if (s->modes[p] != DONE) start_panel(s, p);
  }
  for (int64_t i = 0; i * PLAIT_KEY_TILE < plait_range_size(keys); i++) {
    add_tile(s, plait_range_piece(keys, PLAIT_KEY_TILE, i));
  }
}

/* A panel for which skipping the hidden pairs turns out to matter goes again without. */
void plait_sweep_block(const plait_attention_job *job, int64_t number, const plait_head *head,
                       plait_range block, plait_softmax_sums *sums) {
  sweep s = {head, block, sums};
  int64_t panels = plait_ceil_div(plait_range_size(block), PLAIT_PANEL);
  for (int64_t p = 0; p < panels; p++) s.modes[p] = SKIPS_HIDDEN;
  plait_head_read_strips(head, PLAIT_ATTENTION_QUERY, block,
                         plait_head_floats(head, job->plan->worker.query_strips));
  go_past(&s, plait_keys_in_reach(head, block));

  bool is_done = true;
  for (int64_t p = 0; p < panels; p++) {
    int64_t count = plait_range_size(plait_range_piece(block, PLAIT_PANEL, p));
    bool clears = plait_clear_floor(job, number, sums->maxima + p * PLAIT_PANEL, count);
    s.modes[p] = clears ? DONE : TAKES_ALL;
    is_done &= clears;
  }
  if (!is_done) go_past(&s, (plait_range){0, job->plan->a.keys});
}

static void attend_block(void *context, int64_t task, int worker) {
  const plait_attention_job *job = context;
  const plait_attention_plan *plan = job->plan;
  int64_t number = task / plan->block_count, width = plan->a.width;
  plait_head head = plait_head_open(job, number, worker);

  /* Under a causal mask the last blocks take longest, so they go first. */
  plait_range block = plait_range_piece((plait_range){0, plan->a.queries}, plan->block_size,
                                        plan->block_count - 1 - task % plan->block_count);
  plait_softmax_sums sums;
  plait_sweep_block(job, number, &head, block, &sums);

  float *rows = plait_head_floats(&head, plan->worker.sums);
  for (int64_t t = 0; t < plait_range_size(block); t++) {
    plan->softmax->scale(rows + t * width, width, plait_inverse_of(&head, sums.totals[t]));
    float *statistic = plait_head_element(&head, PLAIT_ATTENTION_STATISTICS, block.begin + t, 0);
    *statistic = sums.maxima[t] + logf(sums.totals[t]);
  }
  plait_head_write_rows(&head, PLAIT_ATTENTION_OUTPUT, block, rows);
}

void plait_attend_forward(plait_attention_job *job) {
  const plait_attention_plan *plan = job->plan;
  if (plan->must_survey)
    plait_run_tasks(plan->is_parallel, plan->head_count, plait_survey_head, job);
  plait_run_tasks(plan->is_parallel, plan->head_count * plan->block_count, attend_block, job);
}
