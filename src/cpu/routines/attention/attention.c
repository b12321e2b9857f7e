/* Plans attention: how it is cut into tasks, and where their memory lies. */
#include "cpu/routines/attention/plan.h"

enum { WANTED_TASKS = 16, SHORTEST_ROUND = 512, MULTIPLY_ADDS_PER_CYCLE = 8 };

static bool takes_tensor(const plait_attention *a, plait_attention_role role) {
  plait_attention_tensor tensor = a->tensors[role];
  bool is_float =
      tensor.element == PLAIT_F32 || tensor.element == PLAIT_BF16 || tensor.element == PLAIT_F16;
  switch (role) {
    case PLAIT_ATTENTION_MASK:
      return tensor.element == PLAIT_BOOL;
    case PLAIT_ATTENTION_QUERY_LENGTHS:
    case PLAIT_ATTENTION_KEY_LENGTHS:
      return tensor.element == PLAIT_I32;
    case PLAIT_ATTENTION_SEEDS:
      return tensor.element == PLAIT_U32 && tensor.row == 1;
    case PLAIT_ATTENTION_STATISTICS:
      return tensor.element == PLAIT_F32;
    case PLAIT_ATTENTION_QUERY_GRADIENT: /* these three are summed where they lie */
    case PLAIT_ATTENTION_KEY_GRADIENT:
      return tensor.element == PLAIT_F32 && (tensor.column == 1 || a->depth == 1);
    case PLAIT_ATTENTION_VALUE_GRADIENT:
      return tensor.element == PLAIT_F32 && (tensor.column == 1 || a->width == 1);
    case PLAIT_ATTENTION_BIAS_GRADIENT:
      return is_float && (tensor.column == 1 || a->keys == 1);
    default:
      return is_float;
  }
}

static bool supports(const plait_routine *routine) {
  const plait_attention *a = &routine->attention;
  int last_needed = a->is_backward ? PLAIT_ATTENTION_VALUE_GRADIENT : PLAIT_ATTENTION_STATISTICS;
  for (int role = 0; role < PLAIT_ATTENTION_ROLE_COUNT; role++) {
    bool is_needed = role >= PLAIT_ATTENTION_OUTPUT && role <= last_needed;
    if (a->tensors[role].is_present ? !takes_tensor(a, role) : is_needed) return false;
  }
  return true;
}

static const plait_softmax_kernels *softmax_kernels_for(plait_isa isa) {
  switch (isa) {
#if defined(__x86_64__)
    case PLAIT_ISA_AVX512:
      return &plait_softmax_avx512;
    case PLAIT_ISA_AVX2:
      return &plait_softmax_avx2;
#endif
    default:
      return &plait_softmax_plain;
  }
}

static bool may_hide(const plait_attention *a) {
  bool has_band = a->rules.lowest > 1 - a->queries || a->rules.highest < a->keys - 1;
  return has_band || plait_attention_buffer(a, PLAIT_ATTENTION_SEEDS) >
                         plait_attention_buffer(a, PLAIT_ATTENTION_MASK);
}

/* How many query heads can go past their keys together. */
static int64_t count_shared_heads(const plait_attention *a) {
  if (a->tensors[PLAIT_ATTENTION_KEY].group || a->tensors[PLAIT_ATTENTION_VALUE].group ||
      a->tensors[PLAIT_ATTENTION_KEY_LENGTHS].group) {
    return 1;
  }
  int64_t count = plait_min(a->group, PLAIT_DECODE_ROWS / a->queries);
  while (a->group % count) count--;
  return count;
}

static void cut_into_tasks(plait_attention_plan *plan) {
  const plait_attention *a = &plan->a;
  plan->head_count = a->batch * a->heads * a->group;
  bool has_many_queries = plan->head_count * (a->queries / PLAIT_LONG_BLOCK) >= WANTED_TASKS;
  plan->block_size = has_many_queries && !a->is_backward ? PLAIT_LONG_BLOCK : PLAIT_QUERY_BLOCK;
  plan->block_count = plait_ceil_div(a->queries, plan->block_size);
  int64_t work = plait_saturating_mul(plait_saturating_mul(plan->head_count * a->queries, a->keys),
                                      a->depth + a->width);
  plan->is_parallel = work / MULTIPLY_ADDS_PER_CYCLE >= (int64_t)2 * PLAIT_TASK_CYCLES;

  if (a->is_backward) {
    plan->rounds = plait_min(plait_ceil_div(WANTED_TASKS, plan->head_count),
                             plait_max(plait_min(a->queries, a->keys) / SHORTEST_ROUND, 1));
  } else if (a->queries <= PLAIT_DECODE_QUERIES &&
             !plait_attention_has(plan, PLAIT_ATTENTION_SEEDS)) {
    plan->shared_heads = count_shared_heads(a);
    plan->parts = plait_ceil_div(a->keys, PLAIT_DECODE_KEYS);
  }
  plan->must_survey = !plan->parts && a->rules.hiding != PLAIT_HIDDEN_IS_LEFT_OUT && may_hide(a);
}

static int64_t reserve_floats(int64_t *size, int64_t count) {
  return plait_reserve(size, count * (int64_t)sizeof(float));
}

static plait_attention_layout lay_out_worker(const plait_attention_plan *plan) {
  const plait_attention *a = &plan->a;
  int64_t rows = plan->parts ? PLAIT_DECODE_ROWS : plan->block_size;
  int64_t strips = a->is_backward ? PLAIT_BLOCK_PANELS : 1;
  int64_t scores = plan->parts ? rows * PLAIT_DECODE_KEYS : strips * PLAIT_TILE_STRIP;

  plait_attention_layout w = {0};
  w.keys = reserve_floats(&w.size, PLAIT_KEY_TILE * a->depth);
  w.values = reserve_floats(&w.size, PLAIT_KEY_TILE * a->width);
  w.queries = reserve_floats(&w.size, plan->parts || a->is_backward ? rows * a->depth : 0);
  w.sums = reserve_floats(&w.size, rows * a->width);
  w.query_strips = reserve_floats(&w.size, plan->parts ? 0 : rows * a->depth);
  w.gradient_strips = reserve_floats(&w.size, a->is_backward ? rows * a->width : 0);
  w.scores = reserve_floats(&w.size, scores);
  w.gradients = reserve_floats(&w.size, a->is_backward ? scores : 0);
  w.bias = reserve_floats(&w.size,
                          plait_attention_has(plan, PLAIT_ATTENTION_BIAS) ? PLAIT_TILE_STRIP : 0);
  return w;
}

/* Returns its size. */
static int64_t lay_out_workspace(plait_attention_plan *plan) {
  const plait_attention *a = &plan->a;
  int64_t per_head = plan->parts * a->queries * (a->width + 2);
  if (a->is_backward) per_head = 3 * plait_round_up(a->queries, PLAIT_PANEL);

  plan->worker = lay_out_worker(plan);
  int64_t size = plan->worker.size * (plan->is_parallel ? plait_pool_threads() : 1);
  plan->floors = reserve_floats(&size, plan->head_count);
  plan->per_rows = reserve_floats(&size, plan->head_count * per_head);
  return size;
}

/* The tables follow the plan. Without one to write, they are only measured. */
typedef struct {
  char *plan;
  int64_t size, length;
} table_maker;

static int64_t *make_multiples(table_maker *maker, int64_t stride) {
  int64_t start = plait_reserve(&maker->size, maker->length * (int64_t)sizeof(int64_t));
  if (!maker->plan) return NULL;
  int64_t *table = (int64_t *)(maker->plan + start);
  for (int64_t i = 0; i < maker->length; i++) table[i] = i * stride;
  return table;
}

static void make_tables(plait_attention_plan *plan, table_maker *maker) {
  const plait_attention *a = &plan->a;
  for (int role = 0; role < PLAIT_ATTENTION_ROLE_COUNT; role++) {
    if (!plait_attention_has(plan, role)) continue;
    plan->down[role] = make_multiples(maker, a->tensors[role].row);
    plan->across[role] = make_multiples(maker, a->tensors[role].column);
  }
  plan->by_one = make_multiples(maker, 1);
  plan->by_line = make_multiples(maker, PLAIT_PANEL);
  plan->by_depth = make_multiples(maker, a->depth);
  plan->by_width = make_multiples(maker, a->width);
  plan->by_part = make_multiples(maker, PLAIT_DECODE_KEYS);

  int64_t *by_query = make_multiples(maker, 0);
  for (int64_t t = 0; by_query && t < PLAIT_QUERY_BLOCK; t++) {
    by_query[t] = t / PLAIT_PANEL * PLAIT_TILE_STRIP + t % PLAIT_PANEL;
  }
  plan->by_query = by_query;
}

static plait_routine_needs make_plan(const plait_routine *routine, plait_isa isa, void *memory) {
  plait_attention_plan plan = {routine->attention, plait_simd_kernels_for(isa, PLAIT_F32),
                               softmax_kernels_for(isa)};
  cut_into_tasks(&plan);
  int64_t workspace = lay_out_workspace(&plan);

  int64_t longest = plait_max(plait_max(plan.a.depth, plan.a.width), plan.block_size);
  table_maker maker = {memory, plait_round_up(sizeof plan, PLAIT_CACHE_LINE),
                       longest + PLAIT_TILE_MAX_ROWS};
  make_tables(&plan, &maker);
  if (memory) *(plait_attention_plan *)memory = plan;
  return (plait_routine_needs){maker.size, workspace};
}

static void run(const void *plan, void *const *buffers, char *workspace) {
  plait_attention_job job = {plan, .workspace = workspace};
  for (int role = 0, next = 0; role < PLAIT_ATTENTION_ROLE_COUNT; role++) {
    if (plait_attention_has(plan, role)) job.tensors[role] = buffers[next++];
  }

  if (job.plan->a.is_backward) {
    plait_attend_backward(&job);
  } else if (job.plan->parts) {
    plait_attend_few(&job);
  } else {
    plait_attend_forward(&job);
  }
}

const plait_routine_method plait_attention_method = {supports, make_plan, run};
