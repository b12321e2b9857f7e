/* The backward pass rebuilds each tile's weights from the statistics, and adds the tile's share to
 * all three gradients where they lie.
 *
 * To give threads work when heads are few, the queries and the keys are each cut into n pieces. In
 * round r, piece i of the queries meets piece i + r of the keys, modulo n. So no two tasks of a
 * round add to the same rows, and every sum has one order. */
#include <string.h>

#include "cpu/routines/attention/forward.h"

/* Beyond this, rounding the statistics loses too much of the logarithm in them. That happens to a
 * query whose every score is a huge fill. */
enum { LARGEST_TRUSTED_STATISTIC = 256 };

/* The lines of plait_softmax_gradient, for each query of a head from some query on. */
typedef struct {
  float *shifts, *inverses, *means;
} query_facts;

static query_facts facts_from(const plait_attention_job *job, int64_t number, int64_t query) {
  int64_t length = plait_round_up(job->plan->a.queries, PLAIT_PANEL);
  float *first = plait_job_floats(job, job->plan->per_rows) + number * 3 * length + query;
  return (query_facts){first, first + length, first + 2 * length};
}

/* Before the rounds */

static void clear_rows(const plait_head *head, plait_attention_role role, plait_range rows,
                       int64_t columns) {
  size_t size = (size_t)columns * (size_t)plait_elements[head->plan->a.tensors[role].element].bytes;
  for (int64_t i = rows.begin; i < rows.end; i++)
    memset(plait_head_element(head, role, i, 0), 0, size);
}

/* Each block clears its own rows, and a share of the keys'. */
static void clear_gradients(const plait_head *head, plait_range block) {
  const plait_attention *a = &head->plan->a;
  int64_t share = plait_ceil_div(a->keys, head->plan->block_count);
  plait_range keys =
      plait_range_piece((plait_range){0, a->keys}, share, block.begin / PLAIT_QUERY_BLOCK);
  clear_rows(head, PLAIT_ATTENTION_QUERY_GRADIENT, block, a->depth);
  clear_rows(head, PLAIT_ATTENTION_KEY_GRADIENT, keys, a->depth);
  clear_rows(head, PLAIT_ATTENTION_VALUE_GRADIENT, keys, a->width);
  if (head->tensors[PLAIT_ATTENTION_BIAS_GRADIENT])
    clear_rows(head, PLAIT_ATTENTION_BIAS_GRADIENT, block, a->keys);
}

/* The mean of a query's weight gradients is also its output times the output's gradient. */
static void find_means(const plait_head *head, plait_range block, float *means) {
  const plait_attention_plan *plan = head->plan;
  float *outputs = plait_head_floats(head, plan->worker.gradient_strips);
  float *gradients = plait_head_floats(head, plan->worker.sums);
  plait_head_read_rows(head, PLAIT_ATTENTION_OUTPUT, block, outputs);
  plait_head_read_rows(head, PLAIT_ATTENTION_OUTPUT_GRADIENT, block, gradients);
  for (int64_t t = 0, width = plan->a.width; t < plait_range_size(block); t++) {
    means[t] = plan->softmax->dot(outputs + t * width, gradients + t * width, width);
  }
}

static bool take_statistics(const plait_head *head, plait_range block, query_facts facts) {
  bool leaves_out = head->plan->a.rules.hiding == PLAIT_HIDDEN_IS_LEFT_OUT;
  for (int64_t t = 0; t < plait_range_size(block); t++) {
    float statistic =
        *(float *)plait_head_element(head, PLAIT_ATTENTION_STATISTICS, block.begin + t, 0);
    bool sees_nothing = leaves_out && statistic == -INFINITY;
    if (!sees_nothing && !(fabsf(statistic) < LARGEST_TRUSTED_STATISTIC)) return false;
    facts.shifts[t] = plait_shift_for(statistic);
    facts.inverses[t] = sees_nothing ? 0 : 1;
  }
  return true;
}

static void prepare_block(void *context, int64_t task, int worker) {
  const plait_attention_job *job = context;
  const plait_attention_plan *plan = job->plan;
  int64_t number = task / plan->block_count;
  plait_head head = plait_head_open(job, number, worker);
  plait_range block = plait_range_piece((plait_range){0, plan->a.queries}, PLAIT_QUERY_BLOCK,
                                        task % plan->block_count);
  query_facts facts = facts_from(job, number, block.begin);

  clear_gradients(&head, block);
  find_means(&head, block, facts.means);
  if (take_statistics(&head, block, facts)) return;

  plait_softmax_sums sums;
  plait_sweep_block(job, number, &head, block, &sums);
  for (int64_t t = 0; t < plait_range_size(block); t++) {
    facts.inverses[t] = plait_inverse_of(&head, sums.totals[t]);
    facts.shifts[t] = isfinite(facts.inverses[t]) ? plait_shift_for(sums.maxima[t]) : NAN;
  }
}

/* The rounds */

/* A block of queries and a tile of keys. */
typedef struct {
  const plait_head *head;
  plait_range block, tile;
  query_facts facts;
  bool skips[PLAIT_BLOCK_PANELS];
  plait_key_span spans[PLAIT_BLOCK_PANELS];
  int panel_count;
  bool has_read_block;
} meeting;

/* Where key `s` is in panel p's strip of the weights or of the scores' gradients. */
static float *line_of(const meeting *m, int64_t array, int64_t p, int64_t s) {
  return plait_head_floats(m->head, array) + p * PLAIT_TILE_STRIP +
         (s - m->tile.begin) * PLAIT_PANEL;
}

static void differentiate_span(const meeting *m, int64_t p) {
  const plait_head *head = m->head;
  const plait_attention_plan *plan = head->plan;
  const plait_key_span *span = &m->spans[p];
  int64_t lines = plait_range_size(span->keys), first = p * PLAIT_PANEL;
  float *scores = line_of(m, plan->worker.scores, p, span->keys.begin);
  float *gradients = line_of(m, plan->worker.gradients, p, span->keys.begin);

  float unused[PLAIT_PANEL] = {0};
  plait_score_span(head, span, m->tile, scores, unused);
  plait_multiply_span(head, span, PLAIT_ATTENTION_VALUE, m->tile,
                      plait_head_floats(head, plan->worker.gradient_strips), gradients);

  plait_span_dropout dropout;
  bool gives_bias = head->tensors[PLAIT_ATTENTION_BIAS_GRADIENT] != NULL;
  plait_softmax_gradient how = {
      .shifts = m->facts.shifts + first,
      .inverses = m->facts.inverses + first,
      .means = m->facts.means + first,
      .scale = gives_bias ? 1 : (float)plan->a.rules.scale,
      .visible = plan->a.rules.hiding == PLAIT_HIDDEN_ADDS_FILL ? NULL : span->visible,
      .dropout = plait_find_dropout(head, span, &dropout),
  };
  plan->softmax->differentiate(scores, gradients, lines, &how);
  if (!gives_bias) return;

  plait_matrix_view view =
      plait_head_pairs(head, PLAIT_ATTENTION_BIAS_GRADIENT, span->panel, span->keys);
  plan->simd->scatter(&view, gradients, PLAIT_PANEL);
  plan->softmax->scale(gradients, lines * PLAIT_PANEL, (float)plan->a.rules.scale);
}

static void add_to_queries(const meeting *m, int64_t p) {
  const plait_attention_plan *plan = m->head->plan;
  const plait_key_span *span = &m->spans[p];
  const float *keys = plait_head_floats(m->head, plan->worker.keys);
  plait_head_multiply(m->head, PLAIT_F32,
                      (plait_product_tile){
                          .lhs = line_of(m, plan->worker.gradients, p, span->keys.begin),
                          .lhs_rows = plan->by_one,
                          .lhs_depth = plan->by_line,
                          .rhs = keys + (span->keys.begin - m->tile.begin) * plan->a.depth,
                          .rhs_depth = plan->by_depth,
                          .result = plait_head_element(m->head, PLAIT_ATTENTION_QUERY_GRADIENT,
                                                       span->panel.begin, 0),
                          .result_rows = plan->down[PLAIT_ATTENTION_QUERY_GRADIENT],
                          .rows = plait_range_size(span->panel),
                          .columns = plan->a.depth,
                          .depth = plait_range_size(span->keys),
                          .accumulate = true,
                      });
}

/* Adds to the gradient of some keys, or of their values. `queries` count from the block's first. */
static void add_to_keys(const meeting *m, plait_attention_role role, plait_range keys,
                        plait_range queries) {
  const plait_attention_plan *plan = m->head->plan;
  bool has_depth = role == PLAIT_ATTENTION_KEY_GRADIENT;
  plait_head_multiply(
      m->head, PLAIT_F32,
      (plait_product_tile){
          .lhs =
              line_of(m, has_depth ? plan->worker.gradients : plan->worker.scores, 0, keys.begin),
          .lhs_rows = plan->by_line,
          .lhs_depth = plan->by_query + queries.begin,
          .rhs = plait_head_floats(m->head, has_depth ? plan->worker.queries : plan->worker.sums),
          .rhs_depth = (has_depth ? plan->by_depth : plan->by_width) + queries.begin,
          .result = plait_head_element(m->head, role, keys.begin, 0),
          .result_rows = plan->down[role],
          .rows = plait_range_size(keys),
          .columns = plait_head_columns(m->head, role),
          .depth = plait_range_size(queries),
          .accumulate = true,
      });
}

static bool holds(const plait_key_span *span, int64_t s) {
  return span->keys.begin <= s && s < span->keys.end;
}

/* The keys from `s` up to where the next span begins or ends. */
static plait_range keys_in_same_spans(const meeting *m, int64_t s) {
  plait_range keys = {s, m->tile.end};
  for (int p = 0; p < m->panel_count; p++) {
    plait_range span = m->spans[p].keys;
    if (plait_range_size(span) && span.end > s)
      keys.end = plait_min(keys.end, span.begin > s ? span.begin : span.end);
  }
  return keys;
}

/* Neighbouring panels make one product, as deep as all of them, for the keys that they share. */
static void add_to_tile(const meeting *m) {
  for (plait_range keys = {.end = m->tile.begin}; keys.end < m->tile.end;) {
    keys = keys_in_same_spans(m, keys.end);
    for (int64_t first = 0, end; first < m->panel_count; first = end + 1) {
      for (end = first; end < m->panel_count && holds(&m->spans[end], keys.begin);) end++;
      if (end == first) continue;
      plait_range queries = {first * PLAIT_PANEL,
                             plait_min(end * PLAIT_PANEL, plait_range_size(m->block))};
      add_to_keys(m, PLAIT_ATTENTION_VALUE_GRADIENT, keys, queries);
      add_to_keys(m, PLAIT_ATTENTION_KEY_GRADIENT, keys, queries);
    }
  }
}

static void read_operands(meeting *m) {
  const plait_head *head = m->head;
  const plait_attention_layout *w = &head->plan->worker;
  plait_head_read_rows(head, PLAIT_ATTENTION_KEY, m->tile, plait_head_floats(head, w->keys));
  plait_head_read_rows(head, PLAIT_ATTENTION_VALUE, m->tile, plait_head_floats(head, w->values));
  if (m->has_read_block) return;

  plait_attention_role query = PLAIT_ATTENTION_QUERY, gradient = PLAIT_ATTENTION_OUTPUT_GRADIENT;
  plait_head_read_rows(head, query, m->block, plait_head_floats(head, w->queries));
  plait_head_read_strips(head, query, m->block, plait_head_floats(head, w->query_strips));
  plait_head_read_rows(head, gradient, m->block, plait_head_floats(head, w->sums));
  plait_head_read_strips(head, gradient, m->block, plait_head_floats(head, w->gradient_strips));
  m->has_read_block = true;
}

static void meet_tile(meeting *m) {
  bool has_pairs = false;
  for (int p = 0; p < m->panel_count; p++) {
    plait_range panel = plait_range_piece(m->block, PLAIT_PANEL, p);
    has_pairs |= plait_find_span(m->head, panel, m->tile, m->skips[p], &m->spans[p]);
  }
  if (!has_pairs) return;

  read_operands(m);
  for (int p = 0; p < m->panel_count; p++) {
    if (!plait_range_size(m->spans[p].keys)) continue;
    differentiate_span(m, p);
    add_to_queries(m, p);
  }
  add_to_tile(m);
}

static void meet_keys(const plait_attention_job *job, int64_t number, const plait_head *head,
                      plait_range block, plait_range keys) {
  meeting m = {head, block, .facts = facts_from(job, number, block.begin),
               .panel_count = (int)plait_ceil_div(plait_range_size(block), PLAIT_PANEL)};
  bool all_skip = true;
  for (int64_t p = 0; p < m.panel_count; p++) {
    int64_t count = plait_range_size(plait_range_piece(block, PLAIT_PANEL, p));
    m.skips[p] = plait_clear_floor(job, number, m.facts.shifts + p * PLAIT_PANEL, count);
    all_skip &= m.skips[p];
  }
  if (all_skip) keys = plait_range_within(keys, plait_keys_in_reach(head, block));
  for (int64_t i = 0; i * PLAIT_KEY_TILE < plait_range_size(keys); i++) {
    m.tile = plait_range_piece(keys, PLAIT_KEY_TILE, i);
    meet_tile(&m);
  }
}

typedef struct {
  const plait_attention_job *job;
  int64_t number;
} round_of_job;

static plait_range piece_of(int64_t size, int64_t pieces, int64_t i) {
  int64_t step = plait_round_up(plait_ceil_div(size, pieces), PLAIT_QUERY_BLOCK);
  return plait_range_piece((plait_range){0, size}, step, i);
}

static void meet_pieces(void *context, int64_t task, int worker) {
  const round_of_job *turn = context;
  const plait_attention_plan *plan = turn->job->plan;
  int64_t n = plan->rounds, number = task / n;
  plait_head head = plait_head_open(turn->job, number, worker);
  plait_range queries = piece_of(plan->a.queries, n, task % n);
  plait_range keys = piece_of(plan->a.keys, n, (task + turn->number) % n);
  for (int64_t i = 0; i * PLAIT_QUERY_BLOCK < plait_range_size(queries); i++) {
    meet_keys(turn->job, number, &head, plait_range_piece(queries, PLAIT_QUERY_BLOCK, i), keys);
  }
}

void plait_attend_backward(plait_attention_job *job) {
  const plait_attention_plan *plan = job->plan;
  if (plan->must_survey)
    plait_run_tasks(plan->is_parallel, plan->head_count, plait_survey_head, job);
  plait_run_tasks(plan->is_parallel, plan->head_count * plan->block_count, prepare_block, job);
  for (round_of_job turn = {job}; turn.number < plan->rounds; turn.number++) {
    plait_run_tasks(plan->is_parallel, plan->head_count * plan->rounds, meet_pieces, &turn);
  }
}
