/* The routines for sort and top_k, which share out whole rows. */
#include "cpu/routines/sort/order.h"

enum { SORT_CYCLES = 15, SCAN_CYCLES = 1 }; /* for each element */

typedef struct rows_plan rows_plan;
typedef void row_function(const rows_plan *plan, void *const *buffers, int64_t row,
                          plait_sort_items items);

struct rows_plan {
  plait_routine routine;
  plait_key_order orders[PLAIT_SORT_MAX_OPERANDS]; /* of the keys */
  row_function *do_row;
  int64_t rows, rows_per_task, tasks;
  int64_t room; /* in items, a whole number of cache lines */
};

typedef struct {
  const rows_plan *plan;
  void *const *buffers;
  uint64_t *workspace;
} job;

/* With few tasks, each has room of its own. Otherwise each worker has. */
static int64_t room_count(const rows_plan *plan) {
  return plait_min(plan->tasks, plait_pool_threads());
}

static plait_routine_needs finish_plan(rows_plan plan, int64_t row_cycles, rows_plan *out) {
  plan.rows_per_task = plait_ceil_div(PLAIT_TASK_CYCLES, row_cycles + SORT_CYCLES);
  plan.tasks = plait_ceil_div(plan.rows, plan.rows_per_task);
  plan.room = plait_items_room(plan.room);
  if (out) *out = plan;
  return (plait_routine_needs){sizeof plan,
                               room_count(&plan) * 2 * plan.room * (int64_t)sizeof(uint64_t)};
}

static void rows_task(void *context, int64_t task, int worker) {
  const job *j = context;
  const rows_plan *plan = j->plan;
  uint64_t *room =
      j->workspace + (room_count(plan) == plan->tasks ? task : worker) * 2 * plan->room;
  int64_t end = plait_min(plan->rows, (task + 1) * plan->rows_per_task);
  for (int64_t row = task * plan->rows_per_task; row < end; row++) {
    plan->do_row(plan, j->buffers, row, (plait_sort_items){room, room + plan->room});
  }
}

static void run_rows(const void *memory, void *const *buffers, char *workspace) {
  const rows_plan *plan = memory;
  job j = {plan, buffers, (uint64_t *)workspace};
  plait_run_tasks(plan->tasks > 1, plan->tasks, rows_task, &j);
}

static void sort_row(const rows_plan *plan, void *const *buffers, int64_t row,
                     plait_sort_items items) {
  const plait_sort *sort = &plan->routine.sort;
  int64_t start = row / sort->inner * sort->length * sort->inner + row % sort->inner;
  if (sort->operand_count == 1) {
    int bytes = plan->orders[0].bytes;
    plait_row keys = {(char *)buffers[0] + start * bytes, sort->inner * bytes};
    char *to = (char *)buffers[1] + start * bytes;
    if (plait_keys_sort(items, plan->orders, keys, sort->length, to)) return;
  }

  /* The sorts are stable, so the last one, by the first key, counts most. */
  for (int64_t i = sort->key_count - 1; i >= 0; i--) {
    int bytes = plan->orders[i].bytes;
    plait_row keys = {(char *)buffers[i] + start * bytes, sort->inner * bytes};
    if (i == sort->key_count - 1) {
      plait_items_start_sorted(&items, &plan->orders[i], keys, sort->length);
    } else {
      plait_items_sort(&items, &plan->orders[i], keys);
    }
  }
  for (int64_t i = 0; i < sort->operand_count; i++) {
    int bytes = plait_elements[sort->operands[i].element].bytes;
    plait_row from = {(char *)buffers[i] + start * bytes, sort->inner * bytes};
    char *to = (char *)buffers[sort->operand_count + i] + start * bytes;
    plait_items_gather(&items, from, bytes, to, from.stride);
  }
}

static bool supports_sort(const plait_routine *routine) {
  const plait_sort *sort = &routine->sort;
  for (int64_t i = 0; i < sort->key_count; i++) {
    if (!plait_key_order_supports((plait_element)sort->operands[i].element, sort->length))
      return false;
  }
  return true;
}

static plait_routine_needs plan_sort(const plait_routine *routine, plait_isa isa, void *memory) {
  const plait_sort *sort = &routine->sort;
  rows_plan plan = {
      .routine = *routine,
      .do_row = sort_row,
      .rows = sort->length ? sort->outer * sort->inner : 0,
      .room = sort->length,
  };
  for (int64_t i = 0; i < sort->key_count; i++)
    plan.orders[i] = plait_key_order_make(sort->operands[i], isa);
  return finish_plan(plan, sort->length * sort->key_count * SORT_CYCLES, memory);
}

static void top_k_row(const rows_plan *plan, void *const *buffers, int64_t row,
                      plait_sort_items items) {
  const plait_top_k *top = &plan->routine.top_k;
  int bytes = plan->orders[0].bytes;
  plait_row keys = {(char *)buffers[0] + row * top->length * bytes, bytes};
  plait_items_select(&items, &plan->orders[0], keys, top->length, top->k);
  plait_items_gather(&items, keys, bytes, (char *)buffers[1] + row * top->k * bytes, bytes);
  int32_t *positions = (int32_t *)buffers[2] + row * top->k;
  for (int64_t i = 0; i < top->k; i++) positions[i] = (int32_t)(uint32_t)items.items[i];
}

static bool supports_top_k(const plait_routine *routine) {
  return plait_key_order_supports((plait_element)routine->top_k.element, routine->top_k.length);
}

static plait_routine_needs plan_top_k(const plait_routine *routine, plait_isa isa, void *memory) {
  const plait_top_k *top = &routine->top_k;
  rows_plan plan = {
      .routine = *routine,
      .orders = {plait_key_order_make((plait_sort_operand){top->element, true, PLAIT_FLOATS_TOTAL},
                                      isa)},
      .do_row = top_k_row,
      .rows = top->k ? top->rows : 0,
      .room = plait_items_select_room(top->length, top->k),
  };
  return finish_plan(plan, top->length * SCAN_CYCLES + plan.room * SORT_CYCLES, memory);
}

const plait_routine_method plait_sort_method = {supports_sort, plan_sort, run_rows};
const plait_routine_method plait_top_k_method = {supports_top_k, plan_top_k, run_rows};
