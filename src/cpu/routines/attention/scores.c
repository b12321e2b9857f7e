#include "cpu/routines/attention/scores.h"

#include <math.h>
#include <string.h>

/* The floor */

/* This far below the highest score, a weight is zero even as a subnormal. */
enum { VANISHING_GAP = 110 };

static double largest_magnitude(const plait_head *head, plait_attention_role role, int64_t rows) {
  const plait_attention_plan *plan = head->plan;
  int64_t columns = plait_head_columns(head, role);
  float *tile =
      plait_head_floats(head, columns == plan->a.depth ? plan->worker.keys : plan->worker.values);
  double largest = 0;
  for (int64_t i = 0; i * PLAIT_KEY_TILE < rows; i++) {
    plait_range piece = plait_range_piece((plait_range){0, rows}, PLAIT_KEY_TILE, i);
    plait_head_read_rows(head, role, piece, tile);
    double next = plan->softmax->largest_magnitude(tile, plait_range_size(piece) * columns);
    if (isnan(next) || next > largest) largest = next;
  }
  return largest;
}

static float find_floor(const plait_head *head) {
  const plait_attention *a = &head->plan->a;
  bool adds = a->rules.hiding == PLAIT_HIDDEN_ADDS_FILL;
  if (adds && head->tensors[PLAIT_ATTENTION_BIAS]) return NAN;

  double others = largest_magnitude(head, PLAIT_ATTENTION_VALUE, a->keys), product = 0;
  if (a->is_backward)
    others += largest_magnitude(head, PLAIT_ATTENTION_OUTPUT_GRADIENT, a->queries);
  if (adds || a->is_backward) {
    product = largest_magnitude(head, PLAIT_ATTENTION_QUERY, a->queries) *
              largest_magnitude(head, PLAIT_ATTENTION_KEY, a->keys) * (double)a->depth;
  }
  if (!isfinite(others) || !isfinite((float)product)) return NAN;
  double hidden = (float)a->rules.fill + (adds ? product * fabs(a->rules.scale) : 0);

  /* Statistics may stand in for the highest score, which they exceed by at most this. */
  return (float)(hidden + VANISHING_GAP + log((double)a->keys));
}

void plait_survey_head(void *context, int64_t number, int worker) {
  const plait_attention_job *job = context;
  plait_head head = plait_head_open(job, number, worker);
  plait_job_floats(job, job->plan->floors)[number] = find_floor(&head);
}

bool plait_clear_floor(const plait_attention_job *job, int64_t number, const float *highest,
                       int64_t count) {
  if (!job->plan->must_survey) return true;
  float floor = plait_job_floats(job, job->plan->floors)[number];
  bool clears = true;
  for (int64_t i = 0; i < count; i++) clears &= highest[i] > floor;
  return clears;
}

/* Spans */

plait_range plait_keys_in_reach(const plait_head *head, plait_range queries) {
  const plait_attention_rules *rules = &head->plan->a.rules;
  queries.end = plait_min(queries.end, head->query_length);
  if (!plait_range_size(queries)) return (plait_range){0};
  plait_range band = {queries.begin + rules->lowest, queries.end + rules->highest};
  return plait_range_within(band, (plait_range){0, head->key_length});
}

static uint32_t lanes_between(int64_t begin, int64_t end) {
  plait_range lanes = plait_range_within((plait_range){begin, end}, (plait_range){0, PLAIT_PANEL});
  return plait_range_size(lanes) ? (uint32_t)((1ULL << lanes.end) - (1ULL << lanes.begin)) : 0;
}

static bool sees_all(const plait_head *head, plait_range panel, plait_range keys) {
  const plait_attention_rules *rules = &head->plan->a.rules;
  return !head->tensors[PLAIT_ATTENTION_MASK] && panel.end <= head->query_length &&
         keys.end <= head->key_length && keys.begin - (panel.end - 1) >= rules->lowest &&
         keys.end - 1 - panel.begin <= rules->highest;
}

static void mark_band(const plait_head *head, plait_key_span *span) {
  const plait_attention_rules *rules = &head->plan->a.rules;
  int64_t first = span->panel.begin, end = plait_min(span->panel.end, head->query_length);
  for (int64_t s = span->keys.begin; s < span->keys.end; s++) {
    uint32_t lanes =
        lanes_between(s - rules->highest - first, plait_min(s - rules->lowest + 1, end) - first);
    span->storage[s - span->keys.begin] = s < head->key_length ? lanes : 0;
  }
}

/* Eight bools from each of up to eight rows, as a byte for each column with a bit for each row. */
static uint64_t transpose_bools(const uint8_t *corner, int64_t stride, int64_t rows) {
  uint64_t columns = 0;
  for (int64_t r = 0; r < rows; r++) {
    uint64_t row;
    memcpy(&row, corner + r * stride, sizeof row);
    columns |= (row & 0x0101010101010101) << r;
  }
  return columns;
}

static void apply_mask(const plait_head *head, plait_key_span *span) {
  const plait_attention_tensor *mask = &head->plan->a.tensors[PLAIT_ATTENTION_MASK];
  const uint8_t *corner =
      plait_head_element(head, PLAIT_ATTENTION_MASK, span->panel.begin, span->keys.begin);
  int64_t rows = plait_range_size(span->panel), count = plait_range_size(span->keys), s = 0;

  for (; mask->row && mask->column == 1 && s + 8 <= count; s += 8) {
    uint32_t lanes[8] = {0};
    for (int64_t t = 0; t < rows; t += 8) {
      uint64_t columns =
          transpose_bools(corner + t * mask->row + s, mask->row, plait_min(8, rows - t));
      for (int i = 0; i < 8; i++) lanes[i] |= (uint32_t)(columns >> 8 * i & 0xff) << t;
    }
    for (int i = 0; i < 8; i++) span->storage[s + i] &= lanes[i];
  }
  for (; s < count; s++) {
    const uint8_t *column = corner + s * mask->column;
    uint32_t lanes = !mask->row && *column ? UINT32_MAX : 0;
    for (int64_t t = 0; mask->row && t < rows; t++)
      lanes |= (uint32_t)(column[t * mask->row] & 1) << t;
    span->storage[s] &= lanes;
  }
}

static void trim(plait_key_span *span) {
  for (; plait_range_size(span->keys) && !span->visible[0]; span->keys.begin++) span->visible++;
  while (plait_range_size(span->keys) && !span->visible[plait_range_size(span->keys) - 1])
    span->keys.end--;
}

bool plait_find_span(const plait_head *head, plait_range panel, plait_range tile, bool skips,
                     plait_key_span *span) {
  span->panel = panel;
  span->keys = skips ? plait_range_within(tile, plait_keys_in_reach(head, panel)) : tile;
  span->visible = NULL;
  if (plait_range_size(span->keys) && !sees_all(head, panel, span->keys)) {
    span->visible = span->storage;
    mark_band(head, span);
    if (head->tensors[PLAIT_ATTENTION_MASK]) apply_mask(head, span);
    if (skips) trim(span);
  }
  return plait_range_size(span->keys) > 0;
}

/* Scores */

void plait_multiply_span(const plait_head *head, const plait_key_span *span,
                         plait_attention_role role, plait_range tile, const float *strips,
                         float *products) {
  const plait_attention_plan *plan = head->plan;
  bool has_keys = role == PLAIT_ATTENTION_KEY;
  int64_t depth = plait_head_columns(head, role);
  const float *rows = plait_head_floats(head, has_keys ? plan->worker.keys : plan->worker.values);
  plait_head_multiply(
      head, PLAIT_F32,
      (plait_product_tile){
          .lhs = rows + (span->keys.begin - tile.begin) * depth,
          .lhs_rows = has_keys ? plan->by_depth : plan->by_width,
          .lhs_depth = plan->by_one,
          .rhs = strips + span->panel.begin % plan->block_size * depth,
          .rhs_depth = plan->by_line,
          .result = products,
          .result_rows = plan->by_line,
          .rows = plait_range_size(span->keys),
          .columns = plait_round_up(plait_range_size(span->panel), plan->simd->lanes),
          .depth = depth,
      });
}

plait_scoring plait_head_scoring(const plait_head *head) {
  const plait_attention_rules *rules = &head->plan->a.rules;
  return (plait_scoring){(float)rules->scale, (float)rules->fill,
                         rules->hiding == PLAIT_HIDDEN_ADDS_FILL};
}

void plait_score_span(const plait_head *head, const plait_key_span *span, plait_range tile,
                      float *scores, float *maxima) {
  const plait_attention_plan *plan = head->plan;
  plait_multiply_span(head, span, PLAIT_ATTENTION_KEY, tile,
                      plait_head_floats(head, plan->worker.query_strips), scores);

  plait_scoring how = plait_head_scoring(head);
  how.visible = span->visible;
  if (head->tensors[PLAIT_ATTENTION_BIAS]) {
    float *bias = plait_head_floats(head, plan->worker.bias);
    plait_matrix_view view = plait_head_pairs(head, PLAIT_ATTENTION_BIAS, span->panel, span->keys);
    plan->simd->gather(&view, bias, PLAIT_PANEL);
    how.bias = bias;
  }
  plan->softmax->score(scores, plait_range_size(span->keys), &how, maxima);
}

/* Dropout */

static void hash_positions(const uint32_t *seeds, int64_t first, int64_t count, uint32_t *words) {
  for (int64_t i = 0; i < count; i++) {
    uint32_t word = (uint32_t)(first + i) + seeds[0];
    PLAIT_DROPOUT_MIX(word);
    word ^= seeds[1];
    PLAIT_DROPOUT_MIX(word);
    words[i] = word;
  }
}

const plait_dropout *plait_find_dropout(const plait_head *head, const plait_key_span *span,
                                        plait_span_dropout *dropout) {
  const uint32_t *seeds = (const uint32_t *)head->tensors[PLAIT_ATTENTION_SEEDS];
  if (!seeds) return NULL;
  hash_positions(seeds, span->panel.begin, PLAIT_PANEL, dropout->lane_words);
  hash_positions(seeds + 2, span->keys.begin, plait_range_size(span->keys), dropout->line_words);

  double rate = head->plan->a.rules.dropout_rate;
  dropout->how = (plait_dropout){dropout->line_words, dropout->lane_words,
                                 plait_dropout_threshold(rate), (float)(1 / (1 - rate))};
  return &dropout->how;
}
