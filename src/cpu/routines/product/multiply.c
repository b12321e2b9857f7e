#include "cpu/routines/product/multiply.h"

#include "cpu/routines/method.h"
#include "cpu/routines/product/task.h"

enum {
  MOST_BATCH_PANELS = 16, /* in one call of a kernel: they must stay in cache for the next rows */
  ADJOINING_ROWS_AHEAD = 32,
};

typedef struct {
  const plait_product_set *set;
  void *const *buffers;
  char *workspace;
} job;

/* The block of rhs that a worker packed last, which its next task may well need too. */
typedef struct {
  const plait_blocked_product *product;
  const char *rhs;
  int64_t depth, column;
} packed_block;

typedef plait_product_range range;
typedef plait_product_task task;

/* Columns of a block that one call of a micro-kernel covers: all whole panels, or the rest. */
typedef struct {
  int64_t columns, panels;
  int64_t lhs_bytes, rhs_bytes, result_bytes; /* from the start of the block */
  plait_tile_kernel *kernel, *last_kernel;    /* the block's last tile may have fewer rows */
} band;

typedef struct {
  band items[2];
  int count;
} bands;

static range piece(plait_cut cut, int64_t index, int64_t length) {
  int64_t first = index * cut.size - plait_max(0, index - cut.longer) * cut.unit;
  return (range){first,
                 plait_min(index < cut.longer ? cut.size : cut.size - cut.unit, length - first)};
}

/* Finds the product that a task belongs to, and makes `*index` relative to it. */
static task start_task(const job *j, plait_round round, int64_t *index, int worker) {
  const plait_blocked_product *b = j->set->products;
  for (int64_t count = j->set->count; count > 1; count -= count / 2) {
    if (b[count / 2].first_task[round] <= *index) b += count / 2;
  }
  *index -= b->first_task[round];

  const plait_strategy *s = &b->strategy;
  task t = {
      .product = b,
      .strategy = s,
      .kernels = s->kernels,
      .epilogue = &j->set->epilogue,
      .area = j->workspace + j->set->shared_bytes + worker * j->set->worker_bytes,
      .partials = j->workspace + b->partials,
      .lhs_bytes = plait_elements[s->product.elements.lhs].bytes,
      .rhs_bytes = plait_elements[s->product.elements.rhs].bytes,
      .result_bytes = plait_elements[s->product.elements.result].bytes,
      .real_bytes = plait_strategy_real_bytes(s),
  };
  t.lhs = (char *)j->buffers[s->swapped] + (s->swapped ? b->start.rhs : b->start.lhs) * t.lhs_bytes;
  t.rhs =
      (char *)j->buffers[!s->swapped] + (s->swapped ? b->start.lhs : b->start.rhs) * t.rhs_bytes;
  void *const *next = j->buffers + 2;
  if (t.epilogue->has_addend) t.addend = (char *)*next++ + b->start.result * t.result_bytes;
  if (t.epilogue->bias_length) t.bias = *next++;
  t.result = (char *)*next + b->start.result * t.result_bytes;
  return t;
}

/* Copies the chunk of rhs to [panel][depth][a tile's columns]. */
static void pack_rhs(const task *t, char *rhs) {
  const plait_product_layout *at = &t->product->layout;
  packed_block *packed = (packed_block *)t->area;
  if (packed->rhs == rhs && packed->depth == t->chunk.first && packed->column == t->columns.first) {
    return;
  }
  *packed = (packed_block){t->product, rhs, t->chunk.first, t->columns.first};

  int64_t width = plait_strategy_tile_columns(t->strategy), stride = width * t->product->chunk;
  char *panel = t->area + at->packed_rhs;
  plait_matrix_view view = {rhs,
                            (plait_element)t->strategy->product.elements.rhs,
                            plait_task_table(t, at->rhs_depth),
                            NULL,
                            t->chunk.count,
                            t->columns.count};
  if (plait_dims_are_dense(&t->strategy->product.columns, PLAIT_SIDE_RHS)) {
    view.data = rhs + t->columns.first * t->rhs_bytes;
    t->kernels->pack(&view, panel, width, stride);
    return;
  }
  for (int64_t c = 0; c < t->columns.count; c += width, panel += stride * t->real_bytes) {
    view.across = plait_task_table(t, at->rhs_columns) + c;
    view.width = plait_min(width, t->columns.count - c);
    t->kernels->gather(&view, panel, width);
  }
}

/* Copies some of the block's rows, for the chunk. */
static void pack_lhs(const task *t, char *lhs, range rows) {
  const plait_product *p = &t->strategy->product;
  const plait_product_layout *at = &t->product->layout;
  plait_matrix_view view = {lhs,
                            (plait_element)p->elements.lhs,
                            plait_task_table(t, at->lhs_rows) + rows.first,
                            plait_task_table(t, at->lhs_depth),
                            rows.count,
                            t->chunk.count};
  if (view.width > 0 && plait_dims_are_dense(&p->depth, PLAIT_SIDE_LHS)) {
    view.data = lhs + view.across[0] * t->lhs_bytes;
    view.across = NULL;
  }
  t->kernels->gather(&view, t->area + at->packed_lhs, plait_packed_row_stride(t->product));
}

static void add_band(const task *t, bands *all, range columns, int64_t panels) {
  if (columns.count == 0 || panels == 0) return;
  const plait_strategy *s = t->strategy;
  plait_element element = plait_strategy_tile_element(s);
  int vectors = (int)plait_min(s->tile_vectors, plait_ceil_div(columns.count, t->kernels->lanes));
  int last_rows = (int)((t->rows.count - 1) % s->tile_rows + 1);
  all->items[all->count++] = (band){
      .columns = columns.count,
      .panels = panels,
      .lhs_bytes = s->form == PLAIT_TILE_LANEWISE ? columns.first * t->real_bytes : 0,
      .rhs_bytes =
          columns.first * (s->packs_rhs ? t->product->chunk : 1) * plait_elements[element].bytes,
      .result_bytes = columns.first * t->real_bytes,
      .kernel = t->kernels->find_tile(s->form, element, s->tile_rows, vectors),
      .last_kernel = t->kernels->find_tile(s->form, element, last_rows, vectors),
  };
}

static bands choose_kernels(const task *t) {
  const plait_strategy *s = t->strategy;
  int64_t width = s->form == PLAIT_TILE_INNER ? t->columns.count : plait_strategy_tile_columns(s);
  int64_t panels = t->columns.count / width;
  bands all = {0};
  add_band(t, &all, (range){0, width}, panels);
  add_band(t, &all, (range){panels * width, t->columns.count % width}, 1);
  return all;
}

/* Runs the micro-kernels over `rows` rows and all the block's columns. Moves `tile` along. */
static inline void multiply_strip(const task *t, const bands *all, plait_product_tile *tile,
                                  int64_t rows) {
  static const int64_t no_rows[PLAIT_TILE_MAX_ROWS];
  const char *lhs = tile->lhs, *rhs = tile->rhs, *bias = tile->bias;
  char *result = tile->result;
  const int64_t *lhs_rows = tile->lhs_rows, *result_rows = tile->result_rows;
  int64_t step = t->strategy->tile_rows;

  /* The next rows that lie in other cache lines. */
  int64_t ahead = rows > 1 && lhs_rows[1] == lhs_rows[0] + 1 ? ADJOINING_ROWS_AHEAD : step;
  for (int64_t r = 0; r < rows; r += step) {
    tile->rows = plait_min(step, rows - r);
    tile->lhs_rows = lhs_rows + r;
    tile->result_rows = result_rows + r;
    tile->lhs_rows_ahead = r + ahead + PLAIT_TILE_MAX_ROWS > rows ? no_rows : lhs_rows + r + ahead;
    for (const band *b = all->items; b < all->items + all->count; b++) {
      tile->lhs = lhs + b->lhs_bytes;
      tile->rhs = rhs + b->rhs_bytes;
      tile->result = result + b->result_bytes;
      if (bias) tile->bias = bias + b->result_bytes;
      tile->columns = b->columns;
      tile->panels = b->panels;
      (tile->rows == step ? b->kernel : b->last_kernel)(tile);
    }
  }
}

/* Points a tile at the chunk of rhs, packed if need be. */
static void take_rhs(const task *t, char *rhs, plait_product_tile *tile) {
  const plait_product_layout *at = &t->product->layout;
  if (t->strategy->form == PLAIT_TILE_INNER) {
    tile->rhs = rhs + t->chunk.first * t->rhs_bytes;
    tile->rhs_columns = plait_task_table(t, at->rhs_columns);
  } else if (t->strategy->packs_rhs) {
    pack_rhs(t, rhs);
    tile->rhs = t->area + at->packed_rhs;
    tile->rhs_depth = plait_task_table(t, at->packed_rhs_depth);
  } else {
    tile->rhs = rhs + t->columns.first * t->rhs_bytes;
    tile->rhs_depth = plait_task_table(t, at->rhs_depth);
  }
}

/* `tile` says where the block's sums go. */
static void multiply_chunk(const task *t, const bands *all, char *lhs, char *rhs,
                           plait_product_tile *tile) {
  const plait_product_layout *at = &t->product->layout;
  const plait_strategy *s = t->strategy;
  tile->depth = t->chunk.count;
  take_rhs(t, rhs, tile);

  if (!s->packs_lhs) {
    if (s->form == PLAIT_TILE_INNER) lhs += t->chunk.first * t->lhs_bytes;
    if (s->form == PLAIT_TILE_LANEWISE) lhs += t->columns.first * t->lhs_bytes;
    tile->lhs = lhs;
    tile->lhs_rows = plait_task_table(t, at->lhs_rows);
    tile->lhs_depth = plait_task_table(t, at->lhs_depth);
    multiply_strip(t, all, tile, t->rows.count);
    return;
  }
  for (int64_t r = 0; r < t->rows.count; r += PLAIT_STRIP_ROWS) {
    range rows = {r, plait_min(PLAIT_STRIP_ROWS, t->rows.count - r)};
    pack_lhs(t, lhs, rows);
    plait_product_tile strip = *tile;
    strip.lhs = t->area + at->packed_lhs;
    strip.lhs_rows = plait_task_table(t, at->packed_rows);
    strip.lhs_depth = plait_task_table(t, at->packed_lhs_depth);
    strip.result_rows += r;
    multiply_strip(t, all, &strip, rows.count);
  }
}

static void move_to_chunk(task *t, range chunk) {
  if (chunk.first == t->chunk.first) return;
  t->chunk = chunk;
  const plait_strategy *s = t->strategy;
  const plait_product_layout *at = &t->product->layout;
  if (s->form != PLAIT_TILE_INNER || s->packs_lhs) {
    plait_task_tabulate(t, &s->product.depth, PLAIT_SIDE_LHS, chunk, at->lhs_depth);
  }
  if (s->form != PLAIT_TILE_INNER) {
    plait_task_tabulate(t, &s->product.depth, PLAIT_SIDE_RHS, chunk, at->rhs_depth);
  }
}

/* Fills the tables that hold for the whole task. */
static void tabulate_block(const task *t) {
  const plait_blocked_product *b = t->product;
  const plait_strategy *s = t->strategy;
  const plait_product_layout *at = &b->layout;
  plait_task_tabulate(t, &s->product.rows, PLAIT_SIDE_LHS, t->rows, at->lhs_rows);
  if (b->parts.count == 1 || t->addend) plait_task_tabulate_result(t);
  if (b->parts.count > 1 || s->stages_result) {
    int64_t stride = b->parts.count > 1 ? s->columns : b->columns.size;
    plait_tabulate_stride(stride, t->rows.count, plait_task_table(t, at->staged_rows));
  }
  if (s->form == PLAIT_TILE_INNER || !plait_dims_are_dense(&s->product.columns, PLAIT_SIDE_RHS)) {
    plait_task_tabulate(t, &s->product.columns, PLAIT_SIDE_RHS, t->columns, at->rhs_columns);
  }
  if (s->packs_rhs) {
    plait_tabulate_stride(plait_strategy_tile_columns(s), b->chunk,
                          plait_task_table(t, at->packed_rhs_depth));
  }
  if (s->packs_lhs) {
    plait_tabulate_stride(plait_packed_row_stride(b), plait_min(PLAIT_STRIP_ROWS, t->rows.count),
                          plait_task_table(t, at->packed_rows));
    plait_tabulate_stride(1, b->chunk, plait_task_table(t, at->packed_lhs_depth));
  }
}

static char *partial_block(const task *t, int64_t part, int64_t batch) {
  const plait_strategy *s = t->strategy;
  int64_t row = (part * s->batch + batch) * s->rows + t->rows.first;
  return t->partials + (row * s->columns + t->columns.first) * t->real_bytes;
}

/* Sums the block over some of the depth. `first` says where to, and what the sums start from. */
static void sum_over(task *t, const bands *all, range depth, plait_offsets offsets,
                     const plait_product_tile *first) {
  const plait_strategy *s = t->strategy;
  int64_t chunk = t->product->chunk, k = 0;
  do { /* without any depth, the sums are still written */
    plait_offsets at = offsets;
    if (s->streams) { /* every chunk is like the first, so its tables serve */
      move_to_chunk(t, (range){0, chunk});
      plait_offsets_step(&at, s->product.depth.dims[0], (depth.first + k) / chunk);
    } else {
      move_to_chunk(t, (range){depth.first + k, plait_min(chunk, depth.count - k)});
    }
    plait_product_tile tile = *first;
    if (k > 0) {
      tile.accumulate = true;
      tile.addend_distance = 0;
    }
    k += chunk;
    if (k < depth.count) {
      tile.bias = NULL;
      tile.rectifies = false;
    }
    multiply_chunk(t, all, t->lhs + at.lhs * t->lhs_bytes, t->rhs + at.rhs * t->rhs_bytes, &tile);
  } while (k < depth.count);
}

/* One product of the batch, over one part of the depth. */
static void multiply_block(task *t, const bands *all, int64_t part, int64_t batch,
                           plait_offsets offsets, plait_product_tile *tile) {
  const plait_blocked_product *b = t->product;
  const plait_strategy *s = t->strategy;
  bool is_part = b->parts.count > 1;
  int64_t stride = is_part ? s->columns : b->columns.size;
  tile->accumulate = t->addend && part == 0;
  if (is_part || s->stages_result) {
    tile->result = is_part ? partial_block(t, part, batch) : t->area + b->layout.staged;
    tile->result_rows = plait_task_table(t, b->layout.staged_rows);
    if (tile->accumulate) plait_task_read_addend(t, offsets.result, tile->result, stride);
  } else {
    tile->result = t->result + (offsets.result + t->columns.first) * t->result_bytes;
    tile->result_rows = plait_task_table(t, b->layout.result_rows);
    if (t->addend) tile->addend_distance = (intptr_t)t->addend - (intptr_t)t->result;
  }

  sum_over(t, all, piece(b->parts, part, s->depth), offsets, tile);
  if (!is_part && s->stages_result)
    plait_task_write_result(t, offsets.result, tile->result, stride);
}

/* Takes the next digit of a number in mixed radix. */
static int64_t take_digit(int64_t *number, int64_t radix) {
  if (radix == 1) return 0;
  int64_t digit = *number % radix;
  *number /= radix;
  return digit;
}

/* What is the same for all of a task's tiles. */
static plait_product_tile start_tile(const task *t) {
  const plait_strategy *s = t->strategy;
  plait_product_tile tile = {0};
  if (plait_strategy_batch_is_panels(s)) {
    plait_offsets_step(&tile.panel_strides, plait_dims_last(&s->product.batch), 1);
  } else {
    int64_t width = tile.bias_panel_stride = plait_strategy_tile_columns(s);
    tile.panel_strides = (plait_offsets){s->form == PLAIT_TILE_LANEWISE ? width : 0,
                                         s->packs_rhs ? width * t->product->chunk : width, width};
  }
  if (t->product->tiles_finish) {
    tile.bias = t->bias ? t->bias + t->columns.first * t->real_bytes : NULL;
    tile.rectifies = t->epilogue->activation == PLAIT_ACTIVATION_RELU;
  }
  return tile;
}

static void multiply_task(void *context, int64_t index, int worker) {
  task t = start_task(context, PLAIT_ROUND_MULTIPLY, &index, worker);
  const plait_blocked_product *b = t.product;
  const plait_strategy *s = t.strategy;
  t.rows = piece(b->rows, take_digit(&index, b->rows.count), s->rows);
  t.columns = piece(b->columns, take_digit(&index, b->columns.count), s->columns);
  t.chunk.first = -1;
  int64_t part = take_digit(&index, b->parts.count);
  range batch = piece(b->batch, index, s->batch);

  packed_block *packed = (packed_block *)t.area;
  if (packed->product != b) *packed = (packed_block){0};
  tabulate_block(&t);
  bands all = choose_kernels(&t);

  plait_product_tile tile = start_tile(&t);
  bool finishes_apart = b->parts.count == 1 && !b->tiles_finish;
  plait_dims_cursor cursor = plait_dims_cursor_at(&s->product.batch, batch.first);
  for (int64_t i = 0, count = 1; i < batch.count; i += count) {
    if (plait_strategy_batch_is_panels(s) && b->parts.count == 1) {
      int64_t in_line =
          plait_dims_last(&s->product.batch).size - cursor.index[s->product.batch.count - 1];
      count = all.items[0].panels =
          plait_min(plait_min(in_line, batch.count - i), MOST_BATCH_PANELS);
    }
    multiply_block(&t, &all, part, batch.first + i, cursor.offsets, &tile);
    for (int64_t done = 0; finishes_apart && done < count; done++) {
      plait_task_finish_result(&t, cursor.offsets.result + done * tile.panel_strides.result);
    }
    plait_dims_cursor_advance(&cursor, &s->product.batch, count);
  }
}

static void add_parts_task(void *context, int64_t index, int worker) {
  task t = start_task(context, PLAIT_ROUND_ADD_PARTS, &index, worker);
  const plait_blocked_product *b = t.product;
  const plait_strategy *s = t.strategy;
  int64_t first = take_digit(&index, plait_ceil_div(s->rows, b->rows_to_add)) * b->rows_to_add;
  t.rows = (range){first, plait_min(b->rows_to_add, s->rows - first)};
  t.kernels->sum_parts(partial_block(&t, 0, index), t.rows.count * s->columns, b->parts.count,
                       s->batch * s->rows * s->columns);

  int64_t result_offset = plait_dims_cursor_at(&s->product.batch, index).offsets.result;
  for (int64_t c = 0; c < b->columns.count; c++) {
    t.columns = piece(b->columns, c, s->columns);
    plait_task_tabulate_result(&t);
    plait_task_write_result(&t, result_offset, partial_block(&t, 0, index), s->columns);
    plait_task_finish_result(&t, result_offset);
  }
}

void plait_product_set_run(const plait_product_set *set, void *const *buffers, char *workspace) {
  if (set->count == 0) return;
  int workers = plait_product_set_workers(set);
  for (int w = 0; w < workers; w++) {
    *(packed_block *)(workspace + set->shared_bytes + w * set->worker_bytes) = (packed_block){0};
  }
  job j = {set, buffers, workspace};
  plait_run_tasks(workers > 1, set->tasks[PLAIT_ROUND_MULTIPLY], multiply_task, &j);
  int64_t adding = set->tasks[PLAIT_ROUND_ADD_PARTS];
  plait_run_tasks(workers > 1 && adding > 1, adding, add_parts_task, &j);
}
