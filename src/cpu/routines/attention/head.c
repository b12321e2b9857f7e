#include "cpu/routines/attention/head.h"

#include <string.h>

static int64_t read_length(const plait_head *head, plait_attention_role role, int64_t size) {
  const int32_t *length = (const int32_t *)head->tensors[role];
  return length ? plait_min(plait_max(*length, 0), size) : size;
}

plait_head plait_head_open(const plait_attention_job *job, int64_t number, int worker) {
  const plait_attention *a = &job->plan->a;
  int64_t member = number % a->group, group = number / a->group;
  int64_t in_batch = group % a->heads, batch = group / a->heads;

  plait_head head = {job->plan, .memory = job->workspace + worker * job->plan->worker.size};
  for (int role = 0; role < PLAIT_ATTENTION_ROLE_COUNT; role++) {
    const plait_attention_tensor *tensor = &a->tensors[role];
    if (!tensor->is_present) continue;
    int64_t offset = batch * tensor->batch + in_batch * tensor->head + member * tensor->group;
    head.tensors[role] = job->tensors[role] + offset * plait_elements[tensor->element].bytes;
  }
  head.query_length = read_length(&head, PLAIT_ATTENTION_QUERY_LENGTHS, a->queries);
  head.key_length = read_length(&head, PLAIT_ATTENTION_KEY_LENGTHS, a->keys);
  return head;
}

void *plait_head_element(const plait_head *head, plait_attention_role role, int64_t row,
                         int64_t column) {
  const plait_attention_tensor *tensor = &head->plan->a.tensors[role];
  int64_t offset = row * tensor->row + column * tensor->column;
  return head->tensors[role] + offset * plait_elements[tensor->element].bytes;
}

int64_t plait_head_columns(const plait_head *head, plait_attention_role role) {
  bool has_depth = role == PLAIT_ATTENTION_QUERY || role == PLAIT_ATTENTION_KEY ||
                   role == PLAIT_ATTENTION_QUERY_GRADIENT || role == PLAIT_ATTENTION_KEY_GRADIENT;
  return has_depth ? head->plan->a.depth : head->plan->a.width;
}

static plait_matrix_view view_rows(const plait_head *head, plait_attention_role role,
                                   plait_range rows) {
  const plait_attention_plan *plan = head->plan;
  const plait_attention_tensor *tensor = &plan->a.tensors[role];
  return (plait_matrix_view){plait_head_element(head, role, rows.begin, 0),
                             tensor->element,
                             plan->down[role],
                             tensor->column == 1 ? NULL : plan->across[role],
                             plait_range_size(rows),
                             plait_head_columns(head, role)};
}

static plait_matrix_view view_transposed(const plait_head *head, plait_attention_role role,
                                         plait_range rows, plait_range columns) {
  const plait_attention_plan *plan = head->plan;
  return (plait_matrix_view){plait_head_element(head, role, rows.begin, columns.begin),
                             plan->a.tensors[role].element,
                             plan->across[role],
                             plan->down[role],
                             plait_range_size(columns),
                             plait_range_size(rows)};
}

plait_matrix_view plait_head_pairs(const plait_head *head, plait_attention_role role,
                                   plait_range panel, plait_range keys) {
  return view_transposed(head, role, panel, keys);
}

static plait_range meaningful_rows(const plait_head *head, plait_attention_role role,
                                   plait_range rows) {
  if (head->plan->a.rules.hiding != PLAIT_HIDDEN_IS_LEFT_OUT) return rows;
  bool has_keys = role == PLAIT_ATTENTION_KEY || role == PLAIT_ATTENTION_VALUE;
  return (plait_range){rows.begin,
                       plait_min(rows.end, has_keys ? head->key_length : head->query_length)};
}

void plait_head_read_rows(const plait_head *head, plait_attention_role role, plait_range rows,
                          float *to) {
  plait_matrix_view view = view_rows(head, role, meaningful_rows(head, role, rows));
  if (view.height) head->plan->simd->gather(&view, to, view.width);
  int64_t rest = (plait_range_size(rows) - view.height) * view.width;
  memset(to + view.height * view.width, 0, (size_t)rest * sizeof *to);
}

void plait_head_write_rows(const plait_head *head, plait_attention_role role, plait_range rows,
                           float *from) {
  plait_matrix_view view = view_rows(head, role, rows);
  head->plan->simd->scatter(&view, from, view.width);
}

void plait_head_read_strips(const plait_head *head, plait_attention_role role, plait_range block,
                            float *strips) {
  plait_range columns = {0, plait_head_columns(head, role)};
  for (int64_t p = 0; p * PLAIT_PANEL < plait_range_size(block); p++) {
    plait_range rows = meaningful_rows(head, role, plait_range_piece(block, PLAIT_PANEL, p));
    plait_matrix_view view = view_transposed(head, role, rows, columns);
    float *strip = strips + p * PLAIT_PANEL * columns.end;
    if (view.width < PLAIT_PANEL)
      memset(strip, 0, (size_t)columns.end * PLAIT_PANEL * sizeof *strip);
    if (view.width) head->plan->simd->gather(&view, strip, PLAIT_PANEL);
  }
}

/* The last two tiles share their rows, since a tile of one or two runs at half the speed. */
static int64_t next_rows(int64_t left, int64_t most) {
  if (left <= most) return left;
  return left < 2 * most ? plait_round_up((left + 1) / 2, 2) : most;
}

static void multiply_panels(const plait_simd_kernels *simd, plait_element rhs,
                            plait_product_tile tile) {
  int vectors = (int)plait_ceil_div(tile.columns, simd->lanes);
  for (int64_t left = tile.rows; left > 0; left -= tile.rows) {
    tile.rows = next_rows(left, simd->outer_rows[vectors - 1]);
    tile.lhs_rows_ahead = tile.lhs_rows;
    simd->find_tile(PLAIT_TILE_OUTER, rhs, (int)tile.rows, vectors)(&tile);
    tile.lhs_rows += tile.rows;
    tile.result_rows += tile.rows;
  }
}

void plait_head_multiply(const plait_head *head, plait_element rhs, plait_product_tile whole) {
  enum { ROWS_THAT_HIDE_LOADS = 6 };
  const plait_simd_kernels *simd = head->plan->simd;
  int widest_rows = simd->outer_rows[PLAIT_TILE_MAX_VECTORS - 1];
  bool goes_wide = widest_rows >= plait_min(whole.rows, ROWS_THAT_HIDE_LOADS);
  int64_t step = (int64_t)simd->lanes * (goes_wide ? PLAIT_TILE_MAX_VECTORS : 2);

  plait_product_tile tile = whole;
  tile.columns = step;
  tile.panels = whole.columns / step;
  tile.panel_strides = (plait_offsets){.rhs = step, .result = step};
  if (tile.panels) multiply_panels(simd, rhs, tile);

  int64_t done = tile.panels * step;
  if (done == whole.columns) return;
  tile.columns = whole.columns - done;
  tile.panels = 1;
  tile.rhs = (const char *)whole.rhs + done * plait_elements[rhs].bytes;
  tile.result = (float *)whole.result + done;
  multiply_panels(simd, rhs, tile);
}
