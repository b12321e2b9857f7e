/* A few queries against a long cache. Reading the keys and values is then all the work, so they
 * are read once for the heads that share them, and where they lie. A task takes one part of the
 * cache, with a row of scores for each query; the parts are merged as an online softmax would. */
#include <string.h>

#include "cpu/routines/attention/forward.h"

enum { PART_LINES = PLAIT_DECODE_KEYS / PLAIT_PANEL };

/* Row r is query r % queries of head r / queries. */
typedef struct {
  const plait_attention_plan *plan;
  plait_head heads[PLAIT_DECODE_ROWS];
  int64_t rows;
  plait_range keys; /* those that the rows of scores hold */
  uint32_t visible[PLAIT_DECODE_ROWS][PART_LINES];
  float *scores;
} part;

/* What a part leaves for a query: its highest score, its total, then its weighted values. */
static float *partial_result(const plait_attention_job *job, int64_t row, int64_t part_number) {
  const plait_attention_plan *plan = job->plan;
  return plait_job_floats(job, plan->per_rows) +
         (row * plan->parts + part_number) * (plan->a.width + 2);
}

/* A bit for each of `count` bools. */
static uint32_t gather_bools(const uint8_t *bools, int64_t stride, int64_t count) {
  uint32_t bits = 0;
  int64_t i = 0;
  for (; stride == 1 && i + 8 <= count; i += 8) {
    uint64_t eight;
    memcpy(&eight, bools + i, sizeof eight);
    bits |= (uint32_t)((eight & 0x0101010101010101) * 0x0102040810204080 >> 56) << i;
  }
  for (; i < count; i++) bits |= (uint32_t)(bools[i * stride] & 1) << i;
  return bits;
}

/* Returns the keys from the row's first visible one to its last. */
static plait_range mark_visible(part *x, int64_t row) {
  const plait_attention *a = &x->plan->a;
  const plait_head *head = &x->heads[row / a->queries];
  int64_t t = row % a->queries;
  plait_range reach = plait_keys_in_reach(head, (plait_range){t, t + 1}), seen = {0};

  for (int64_t i = 0; i * PLAIT_PANEL < plait_range_size(x->keys); i++) {
    plait_range line = plait_range_piece(x->keys, PLAIT_PANEL, i);
    plait_range keys = plait_range_within(line, reach);
    int64_t count = plait_range_size(keys);
    uint32_t bits = (uint32_t)((1ULL << count) - 1);
    if (count && head->tensors[PLAIT_ATTENTION_MASK]) {
      bits = gather_bools(plait_head_element(head, PLAIT_ATTENTION_MASK, t, keys.begin),
                          a->tensors[PLAIT_ATTENTION_MASK].column, count);
    }
    x->visible[row][i] = bits ? bits << (keys.begin - line.begin) : 0;
    if (!bits) continue;
    seen = plait_range_hull(seen, (plait_range){keys.begin + __builtin_ctz(bits),
                                                keys.begin + PLAIT_PANEL - __builtin_clz(bits)});
  }
  return seen;
}

/* A tile of keys or values for a kernel: in place if it can read them there, or else a copy. */
typedef struct {
  const void *data;
  plait_element element;
  const int64_t *rows;
} tile_rows;

static tile_rows find_rows(const part *x, plait_attention_role role, plait_range tile) {
  const plait_attention_plan *plan = x->plan;
  const plait_attention_tensor *tensor = &plan->a.tensors[role];
  bool has_keys = role == PLAIT_ATTENTION_KEY;
  bool has_kernel =
      has_keys || tensor->element == PLAIT_F32 ||
      (x->rows <= 2 && plan->simd->find_tile(PLAIT_TILE_OUTER, tensor->element, 1, 1));
  if (has_kernel && tensor->column == 1) {
    return (tile_rows){plait_head_element(x->heads, role, tile.begin, 0), tensor->element,
                       plan->down[role]};
  }
  float *copy = plait_head_floats(x->heads, has_keys ? plan->worker.keys : plan->worker.values);
  plait_head_read_rows(x->heads, role, tile, copy);
  return (tile_rows){copy, PLAIT_F32, has_keys ? plan->by_depth : plan->by_width};
}

static void multiply_keys(const part *x, plait_range keys) {
  const plait_attention_plan *plan = x->plan;
  float *queries = plait_head_floats(x->heads, plan->worker.queries);
  for (int64_t h = 0; h < plan->shared_heads; h++) {
    plait_head_read_rows(&x->heads[h], PLAIT_ATTENTION_QUERY, (plait_range){0, plan->a.queries},
                         queries + h * plan->a.queries * plan->a.depth);
  }
  for (int64_t i = 0; i * PLAIT_KEY_TILE < plait_range_size(keys); i++) {
    plait_range tile = plait_range_piece(keys, PLAIT_KEY_TILE, i);
    tile_rows rhs = find_rows(x, PLAIT_ATTENTION_KEY, tile);
    plan->simd->find_tile(PLAIT_TILE_INNER, rhs.element, 0, 0)(&(plait_product_tile){
        .lhs = queries,
        .lhs_rows = plan->by_depth,
        .rhs = rhs.data,
        .rhs_columns = rhs.rows,
        .result = x->scores + (tile.begin - x->keys.begin),
        .result_rows = plan->by_part,
        .rows = x->rows,
        .columns = plait_range_size(tile),
        .depth = plan->a.depth,
    });
  }
}

static const float *read_bias(const part *x, int64_t row) {
  const plait_attention_plan *plan = x->plan;
  const plait_head *head = &x->heads[row / plan->a.queries];
  if (!head->tensors[PLAIT_ATTENTION_BIAS]) return NULL;
  float *bias = plait_head_floats(head, plan->worker.bias);
  plait_range query = {row % plan->a.queries, row % plan->a.queries + 1};
  for (int64_t i = 0; i * PLAIT_KEY_TILE < plait_range_size(x->keys); i++) {
    plait_range tile = plait_range_piece(x->keys, PLAIT_KEY_TILE, i);
    plait_matrix_view view = plait_head_pairs(head, PLAIT_ATTENTION_BIAS, query, tile);
    plan->simd->gather(&view, bias + i * PLAIT_KEY_TILE, 1);
  }
  return bias;
}

static float highest_score(const plait_softmax_kernels *softmax, float *scores, int64_t lines) {
  float maxima[PLAIT_PANEL], highest = -INFINITY;
  for (int i = 0; i < PLAIT_PANEL; i++) maxima[i] = -INFINITY;
  softmax->score(scores, lines, &(plait_scoring){.scale = 1}, maxima);
  for (int i = 0; i < PLAIT_PANEL; i++) highest = maxima[i] > highest ? maxima[i] : highest;
  return highest;
}

/* Turns a row's products into weights, and writes its highest score and its total. */
static void weigh_row(const part *x, int64_t row, float *result) {
  const plait_softmax_kernels *softmax = x->plan->softmax;
  int64_t count = plait_range_size(x->keys), lines = plait_ceil_div(count, PLAIT_PANEL);
  float *scores = x->scores + row * PLAIT_DECODE_KEYS;
  float shifts[PLAIT_PANEL] = {0}, totals[PLAIT_PANEL] = {0};

  plait_scoring how = plait_head_scoring(x->heads);
  how.bias = read_bias(x, row);
  how.visible = x->visible[row];
  softmax->score(scores, lines, &how, shifts);
  for (int64_t i = count; i < lines * PLAIT_PANEL; i++) scores[i] = -INFINITY;

  result[0] = highest_score(softmax, scores, lines);
  for (int i = 0; i < PLAIT_PANEL; i++) shifts[i] = plait_shift_for(result[0]);
  softmax->exponentiate(scores, lines, shifts, totals);
  float total = 0;
  for (int i = 0; i < PLAIT_PANEL; i++) total += totals[i];
  result[1] = total;
}

static void multiply_values(const part *x, plait_range keys, float *sums) {
  const plait_attention_plan *plan = x->plan;
  memset(sums, 0, (size_t)(x->rows * plan->a.width) * sizeof *sums);
  for (int64_t i = 0; i * PLAIT_KEY_TILE < plait_range_size(keys); i++) {
    plait_range tile = plait_range_piece(keys, PLAIT_KEY_TILE, i);
    tile_rows rhs = find_rows(x, PLAIT_ATTENTION_VALUE, tile);
    plait_head_multiply(x->heads, rhs.element,
                        (plait_product_tile){
                            .lhs = x->scores + (tile.begin - x->keys.begin),
                            .lhs_rows = plan->by_part,
                            .lhs_depth = plan->by_one,
                            .rhs = rhs.data,
                            .rhs_depth = rhs.rows,
                            .result = sums,
                            .result_rows = plan->by_width,
                            .rows = x->rows,
                            .columns = plan->a.width,
                            .depth = plait_range_size(tile),
                            .accumulate = true,
                        });
  }
}

static void merge_parts(void *context, int64_t number, int worker) {
  const plait_attention_job *job = context;
  const plait_attention_plan *plan = job->plan;
  plait_head head = plait_head_open(job, number, worker);
  int64_t width = plan->a.width, stride = width + 2;

  for (int64_t t = 0; t < plan->a.queries; t++) {
    float *first = partial_result(job, number * plan->a.queries + t, 0), highest = first[0];
    for (int64_t p = 1; p < plan->parts; p++) highest = fmaxf(highest, first[p * stride]);
    for (int64_t p = 0; plan->parts > 1 && p < plan->parts; p++) {
      float *each = first + p * stride;
      plan->softmax->scale(each + 1, width + 1, expf(each[0] - plait_shift_for(highest)));
    }
    plan->simd->sum_parts(first + 1, width + 1, plan->parts, stride);

    plan->softmax->scale(first + 2, width, plait_inverse_of(&head, first[1]));
    plait_head_write_rows(&head, PLAIT_ATTENTION_OUTPUT, (plait_range){t, t + 1}, first + 2);
    *(float *)plait_head_element(&head, PLAIT_ATTENTION_STATISTICS, t, 0) =
        highest + logf(first[1]);
  }
}

static void attend_part(void *context, int64_t task, int worker) {
  const plait_attention_job *job = context;
  const plait_attention_plan *plan = job->plan;
  const plait_attention *a = &plan->a;
  int64_t first_head = task / plan->parts * plan->shared_heads, number = task % plan->parts;

  part x; /* too large to zero for each task */
  x.plan = plan;
  x.rows = plan->shared_heads * a->queries;
  x.keys = plait_range_piece((plait_range){0, a->keys}, PLAIT_DECODE_KEYS, number);
  x.heads[0] = plait_head_open(job, first_head, worker);
  for (int64_t h = 1; h < plan->shared_heads; h++)
    x.heads[h] = plait_head_open(job, first_head + h, worker);
  x.scores = plait_head_floats(x.heads, plan->worker.scores);

  plait_range seen = {0}, all = x.keys;
  for (int64_t row = 0; row < x.rows; row++) seen = plait_range_hull(seen, mark_visible(&x, row));
  bool leaves_out = a->rules.hiding == PLAIT_HIDDEN_IS_LEFT_OUT;
  if (leaves_out) x.keys.end = seen.end;

  /* Unless hidden pairs are left out, their values still count: zero times an infinity is NaN.
   * Checking for those would be as slow as using them. */
  multiply_keys(&x, a->rules.hiding == PLAIT_HIDDEN_ADDS_FILL ? all : seen);
  int64_t first_row = first_head * a->queries;
  for (int64_t row = 0; row < x.rows; row++)
    weigh_row(&x, row, partial_result(job, first_row + row, number));
  float *sums = plait_head_floats(x.heads, plan->worker.sums);
  multiply_values(&x, leaves_out ? seen : all, sums);
  for (int64_t row = 0; row < x.rows; row++) {
    memcpy(partial_result(job, first_row + row, number) + 2, sums + row * a->width,
           (size_t)a->width * sizeof *sums);
  }
  for (int64_t h = 0; plan->parts == 1 && h < plan->shared_heads; h++)
    merge_parts(context, first_head + h, worker);
}

void plait_attend_few(plait_attention_job *job) {
  const plait_attention_plan *plan = job->plan;
  plait_run_tasks(plan->is_parallel, plan->head_count / plan->shared_heads * plan->parts,
                  attend_part, job);
  if (plan->parts > 1) plait_run_tasks(plan->is_parallel, plan->head_count, merge_parts, job);
}
