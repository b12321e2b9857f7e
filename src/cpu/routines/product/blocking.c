#include "cpu/routines/product/blocking.h"

#include <stdlib.h>

#include "cpu/routines/method.h"

enum {
  MOST_TASKS = 64, /* that cutting the depth aims for */
  TASKS_PER_THREAD = 6,
  LEAST_ROWS = 12,  /* in a block that is still efficient */
  MOST_ROWS = 1024, /* in a block, which bounds its tables */
  MOST_COLUMNS = 4096,
  SHALLOW_DEPTH = 32,
  INNER_LHS_BYTES = 32 << 10,
  LONG_CHUNK = 1024,
  SHORT_CHUNK = 256,
  STREAMED_CHUNK = 64,
  CACHE_BYTES = 1 << 20,
  RHS_BLOCK_BYTES = 256 << 10,
  STAGED_BYTES = 256 << 10,
  STREAMED_RESULT_BYTES = 32 << 10,
  PARTIAL_BYTES = 2 << 20,
};

static plait_cut cut_into(int64_t length, int64_t count, int64_t unit) {
  int64_t units = plait_max(1, plait_ceil_div(length, unit));
  count = plait_min(count, units);
  return (plait_cut){plait_ceil_div(units, count) * unit, count, (units - 1) % count + 1, unit};
}

/* Into even pieces of at most about `limit`. */
static plait_cut cut_below(int64_t length, int64_t limit, int64_t multiple) {
  limit = plait_max(multiple, limit / multiple * multiple);
  return cut_into(length, plait_max(1, plait_ceil_div(length, limit)), multiple);
}

static int64_t tasks_repaid(const plait_strategy *s, double limit) {
  double tasks = s->cycles / PLAIT_TASK_CYCLES;
  return plait_max(1, (int64_t)(tasks < limit + 0.5 ? tasks : limit + 0.5));
}

static plait_cut cut_depth(const plait_strategy *s, double share) {
  int64_t block_columns = s->streams_rhs ? MOST_COLUMNS / 2 : plait_strategy_tile_columns(s);
  int64_t blocks =
      s->batch * plait_ceil_div(s->rows, LEAST_ROWS) * plait_ceil_div(s->columns, block_columns);
  int64_t result_bytes = s->batch * s->rows * s->columns * plait_strategy_real_bytes(s);
  int64_t least_depth = s->streams_rhs ? 64 * plait_min(s->rows, 4) : 256;

  int64_t parts = tasks_repaid(s, MOST_TASKS * share) / blocks;
  parts = plait_min(parts, s->depth / least_depth);
  parts = plait_min(parts, (int64_t)(PARTIAL_BYTES * share) / result_bytes);
  if (parts > 1) parts -= parts % 2;
  if (parts <= 1 || s->is_integer) return cut_into(s->depth, 1, 1);
  return cut_into(s->depth, parts, s->streams ? s->streams : s->kernels->lanes);
}

static int64_t longest_chunk(const plait_strategy *s, int64_t depth) {
  int64_t bytes = plait_strategy_real_bytes(s);
  plait_product_dim step = plait_dims_last(&s->product.depth);
  if (s->form == PLAIT_TILE_INNER) {
    return plait_max(SHORT_CHUNK, INNER_LHS_BYTES / (s->rows * bytes));
  }

  /* In place, each step of depth is a stream. Packed, short chunks leave room for long rows. But
   * each chunk rewrites the result. */
  if (s->streams_rhs && !s->packs_rhs) return PLAIT_STREAMS;
  if (s->streams_rhs) return plait_max(s->rows, STREAMED_CHUNK);
  if (s->packs_lhs) return SHORT_CHUNK;

  /* Long chunks read lhs in long runs, and if there is just one, a single packing of rhs serves all
   * of a worker's blocks of rows. But they leave room for few columns. */
  bool few_columns = s->columns * bytes * LONG_CHUNK <= RHS_BLOCK_BYTES;
  if (step.lhs == 1 && (depth <= LONG_CHUNK || few_columns)) return LONG_CHUNK;

  /* Lines that are a large power of two apart share a few sets of the cache. */
  int64_t apart = plait_gcd(llabs(step.lhs) * bytes, 16 << 10);
  return plait_min(SHORT_CHUNK, CACHE_BYTES / apart);
}

static int64_t choose_chunk(const plait_strategy *s, int64_t depth) {
  if (s->streams) return s->streams;
  int64_t multiple = s->form == PLAIT_TILE_INNER ? s->kernels->lanes : 1;
  return cut_below(depth, longest_chunk(s, depth), multiple).size;
}

/* The largest blocks that fit the caches. */
static void fit_blocks(plait_blocked_product *b) {
  const plait_strategy *s = &b->strategy;
  int64_t bytes = plait_strategy_real_bytes(s), columns = MOST_COLUMNS, rows = MOST_ROWS;
  if (s->streams_rhs && !s->packs_rhs) {
    columns = plait_min(columns, STREAMED_RESULT_BYTES / (s->tile_rows * bytes));
  } else if (s->packs_rhs || s->rows > s->tile_rows) {
    columns = plait_min(columns, RHS_BLOCK_BYTES / (b->chunk * bytes));
  }
  b->columns = cut_below(s->columns, columns, plait_strategy_tile_columns(s));
  if (s->stages_result) rows = plait_min(rows, STAGED_BYTES / (b->columns.size * bytes));
  b->rows = cut_below(s->rows, rows, s->tile_rows);
  b->batch = cut_into(s->batch, 1, 1);
}

static int64_t task_count(const plait_blocked_product *b) {
  return b->parts.count * b->batch.count * b->columns.count * b->rows.count;
}

/* Whether every block of rows packs rhs again, since a worker keeps only one chunk. */
static bool repacks_rhs(const plait_blocked_product *b) {
  return b->strategy.packs_rhs && b->chunk < b->parts.size;
}

/* Whether more blocks of rows would repeat less reading and packing than more blocks of columns. */
static bool prefers_cutting_rows(const plait_blocked_product *b) {
  const plait_strategy *s = &b->strategy;
  if (b->rows.size <= s->tile_rows) return false;
  if (b->columns.size <= plait_strategy_tile_columns(s)) return true;
  if (s->streams_rhs) return false;
  int64_t rhs_cost = b->columns.size * (repacks_rhs(b) ? 3 : 1);
  int64_t lhs_cost = b->rows.size * (s->packs_lhs ? 3 : 1);

  /* With little depth the time goes into writing the result, which wants long rows. */
  return rhs_cost < lhs_cost || s->depth <= SHALLOW_DEPTH;
}

/* Cuts the batch finer, or else the better side: towards `wanted` tasks, but to at most twice as
 * many. Returns false if the blocks are one tile. */
static bool add_blocks(plait_blocked_product *b, int64_t wanted) {
  const plait_strategy *s = &b->strategy;
  plait_cut *cut = b->batch.size > 1 ? &b->batch : prefers_cutting_rows(b) ? &b->rows : &b->columns;
  int64_t length = cut == &b->batch ? s->batch : cut == &b->rows ? s->rows : s->columns;
  if (cut->size == cut->unit) return false;
  int64_t count = plait_ceil_div(wanted, task_count(b) / cut->count);
  *cut = cut_into(length, plait_min(count, 2 * cut->count), cut->unit);
  return true;
}

static void share_blocks(plait_blocked_product *b, int threads, double share) {
  if (threads == 1) return;

  /* Spare tasks even out the threads, but would break up a stream, or repeat the packing. */
  const plait_strategy *s = &b->strategy;
  int per_thread = repacks_rhs(b) || s->packs_lhs ? 2 : TASKS_PER_THREAD;
  if (s->streams_rhs) per_thread = 1;
  int64_t wanted = tasks_repaid(&b->strategy, threads * per_thread * share);
  while (task_count(b) < wanted && add_blocks(b, wanted)) continue;

  /* Among few tasks, those left over would keep most threads waiting. */
  for (int64_t count = task_count(b); share == 1 && count > threads && count % threads;
       count = task_count(b)) {
    if (count >= (int64_t)threads * TASKS_PER_THREAD * 2 || !add_blocks(b, count + 1)) break;
  }
}

static plait_product_layout lay_out_worker(const plait_blocked_product *b) {
  const plait_strategy *s = &b->strategy;
  int64_t rows = b->rows.size, columns = b->columns.size, chunk = b->chunk;
  int64_t entry = sizeof(int64_t), real = plait_strategy_real_bytes(s);
  int64_t packs_lhs = s->packs_lhs;
  int64_t strip = s->form == PLAIT_TILE_INNER ? s->rows : PLAIT_STRIP_ROWS;
  int64_t sums_apart = s->stages_result || b->parts.count > 1;
  int64_t reads_columns = s->packs_rhs || s->form == PLAIT_TILE_INNER;

  plait_product_layout at = {.size = PLAIT_CACHE_LINE};
  at.lhs_rows = plait_reserve(&at.size, rows * entry);
  at.result_rows = plait_reserve(&at.size, rows * entry);
  at.packed_rows = plait_reserve(&at.size, packs_lhs * strip * entry);
  at.staged_rows = plait_reserve(&at.size, sums_apart * rows * entry);
  at.rhs_columns = plait_reserve(&at.size, reads_columns * columns * entry);
  at.result_columns = plait_reserve(&at.size, s->stages_result * columns * entry);
  at.lhs_depth = plait_reserve(&at.size, chunk * entry);
  at.rhs_depth = plait_reserve(&at.size, chunk * entry);
  at.packed_lhs_depth = plait_reserve(&at.size, packs_lhs * chunk * entry);
  at.packed_rhs_depth = plait_reserve(&at.size, s->packs_rhs * chunk * entry);
  at.packed_lhs = plait_reserve(&at.size, packs_lhs * strip * plait_packed_row_stride(b) * real);
  at.packed_rhs = plait_reserve(&at.size, s->packs_rhs * chunk * columns * real);
  at.staged =
      plait_reserve(&at.size, (s->stages_result && b->parts.count == 1) * rows * columns * real);
  return at;
}

static void plan_adding_parts(plait_product_set *set, plait_blocked_product *b) {
  const plait_strategy *s = &b->strategy;
  int64_t row_bytes = b->parts.count * s->columns * plait_strategy_real_bytes(s);
  b->partials = plait_reserve(&set->shared_bytes, s->batch * s->rows * row_bytes);
  b->rows_to_add = plait_min(b->rows.size, plait_ceil_div(64 << 10, row_bytes));
  set->tasks[PLAIT_ROUND_ADD_PARTS] += s->batch * plait_ceil_div(s->rows, b->rows_to_add);
}

static bool steps_by_multiples(const plait_product_dims *dims, int64_t unit) {
  for (int64_t d = 0; d < dims->count; d++) {
    if (dims->dims[d].result % unit) return false;
  }
  return true;
}

/* They must write the result themselves, and any bias must go by their columns. */
static bool tiles_can_finish(const plait_blocked_product *b, plait_epilogue epilogue) {
  const plait_strategy *s = &b->strategy;
  if (s->form == PLAIT_TILE_INNER || s->stages_result || b->parts.count > 1) return false;
  if (!epilogue.bias_length) return true;
  return epilogue.bias_step == 1 && epilogue.bias_length == s->columns &&
         b->start.result % s->columns == 0 && steps_by_multiples(&s->product.rows, s->columns) &&
         steps_by_multiples(&s->product.batch, s->columns);
}

static bool is_empty(const plait_product *p) {
  return !plait_product_dims_size(&p->batch) || !plait_product_dims_size(&p->rows) ||
         !plait_product_dims_size(&p->columns);
}

void plait_product_set_add(plait_product_set *set, const plait_product *product,
                           plait_offsets start, double share) {
  if (is_empty(product)) return;
  plait_blocked_product b = {
      .strategy = plait_strategy_choose(product, set->isa),
      .start = start,
      .first_task = {set->tasks[PLAIT_ROUND_MULTIPLY], set->tasks[PLAIT_ROUND_ADD_PARTS]},
  };
  b.parts = cut_depth(&b.strategy, share);
  b.chunk = choose_chunk(&b.strategy, b.parts.size);
  b.tiles_finish = tiles_can_finish(&b, set->epilogue);
  fit_blocks(&b);
  share_blocks(&b, set->threads, share);
  b.layout = lay_out_worker(&b);

  set->tasks[PLAIT_ROUND_MULTIPLY] += task_count(&b);
  if (b.parts.count > 1) plan_adding_parts(set, &b);
  set->worker_bytes = plait_max(set->worker_bytes, b.layout.size);
  set->cycles += b.strategy.cycles;
  if (set->products) set->products[set->count] = b;
  set->count++;
}

int plait_product_set_workers(const plait_product_set *set) {
  bool parallel = set->tasks[PLAIT_ROUND_MULTIPLY] > 1 && set->cycles >= 2 * PLAIT_TASK_CYCLES;
  return parallel ? set->threads : 1;
}

int64_t plait_product_set_workspace(const plait_product_set *set) {
  return set->shared_bytes + set->worker_bytes * plait_product_set_workers(set);
}
