/* Shares the grid loops out among tasks. Task t takes the t-th part of each such loop. */
#include <math.h>

#include "cpu/schedule/schedule.h"
#include "cpu/schedule/vector_choice.h"
#include "kernel/loops.h"
#include "kernel/rewrite.h"

enum {
  TASK_COST = 8192, /* in instructions: a few microseconds, far more than it takes to hand out */
  MOST_TASKS = 256, /* enough to keep 64 cores evenly busy */
};

typedef struct {
  plait_rewriter r;
  int64_t task_count;
  int64_t most_trips; /* of the loops that are shared out */
  bool *is_shared;    /* by the loop's id */
} divider;

static double cost_of(const plait_kblock *block) {
  double total = 0;
  PLAIT_EACH (node, block->nodes) {
    double inner = plait_kops[node->op].cost;
    if (plait_node_is_access(node)) {
      bool is_contiguous = node->access->stride == 1 && node->operands[1]->lanes == 1;
      inner = is_contiguous ? 1 + node->lanes * node->access->bytes / 32.0 : node->lanes;
    }
    for (int i = 0; i < plait_control_block_count(node); i++) {
      inner += cost_of(node->control->blocks[i]);
    }
    total += plait_node_is_counted(node) ? inner * plait_expected_trips(node) : inner;
  }
  return total;
}

static bool is_grid(const plait_node *node) {
  return node->op == PLAIT_K_LOOP && node->control->kind == PLAIT_LOOP_GRID;
}

/* Whether every task may run the block, as long as the grid loops in it are shared out. */
static bool only_leads_to_grids(const plait_kblock *block) {
  bool has_grid = false;
  PLAIT_EACH (node, block->nodes) {
    if (node->op == PLAIT_K_STORE || (plait_node_is_control(node) && !is_grid(node))) return false;
    has_grid |= is_grid(node);
  }
  return has_grid;
}

static int64_t longest_grid(const plait_kblock *block) {
  int64_t longest = 0;
  PLAIT_EACH (node, block->nodes) {
    if (!is_grid(node)) continue;
    longest = plait_max(longest, plait_loop_most_trips(node));
    if (only_leads_to_grids(node->control->blocks[0])) {
      longest = plait_max(longest, longest_grid(node->control->blocks[0]));
    }
  }
  return longest;
}

/* An outer loop is best, since its parts are contiguous, unless it is too short to go round. */
static void choose_loops(divider *d, const plait_kblock *block) {
  enum { ENOUGH_TRIPS = 16 };
  PLAIT_EACH (node, block->nodes) {
    if (!is_grid(node)) continue;
    const plait_kblock *body = node->control->blocks[0];
    int64_t trips = plait_loop_most_trips(node);
    if (trips < plait_min(d->task_count, ENOUGH_TRIPS) && only_leads_to_grids(body) &&
        longest_grid(body) > trips) {
      choose_loops(d, body);
    } else {
      d->is_shared[node->id] = true;
      d->most_trips = plait_max(d->most_trips, trips);
    }
  }
}

/* Where the part of `task` begins. */
static plait_node *part_start(plait_rewriter *r, const plait_node *loop, plait_node *task) {
  plait_kbuilder *b = r->b;
  plait_node *scaled =
      plait_k_scaled_sum(b, task, plait_loop_most_trips(loop), plait_k_index(b, 0));
  plait_node *trips_before = plait_k_floor_div(b, scaled, b->kernel->task_count);
  return plait_k_scaled_sum(b, trips_before, loop->control->step,
                            plait_rewritten(r, loop->operands[0]));
}

static bool share_out(plait_rewriter *r, const plait_node *old) {
  if (!((divider *)r)->is_shared[old->id]) return false;
  assert(plait_loop_is_fixed(old));
  plait_node *task = plait_k_task(r->b);
  plait_node *begin = part_start(r, old, task),
             *end = part_start(r, old, plait_k_plus(r->b, task, 1));
  plait_rewrite_results_as(r, old,
                           plait_rewrite_range(r, old, begin, end, plait_rewrite_initial(r, old)));
  return true;
}

const plait_kernel *plait_cpu_make_tasks(plait_arena *arena, const plait_kernel *kernel) {
  if (!only_leads_to_grids(kernel->body)) return kernel;
  divider d = {.task_count = (int64_t)fmin(cost_of(kernel->body) / TASK_COST, MOST_TASKS)};
  if (d.task_count < 2) return kernel;

  d.is_shared = PLAIT_NEW_ARRAY(arena, bool, kernel->node_count);
  choose_loops(&d, kernel->body);
  d.task_count =
      plait_min(d.task_count, d.most_trips) & ~(int64_t)1; /* an even count shares out best */
  if (!d.task_count) return kernel;

  plait_rewriter_init(&d.r, arena, kernel, share_out);
  d.r.b->kernel->task_count = d.task_count;
  return plait_rewriter_run(&d.r);
}
