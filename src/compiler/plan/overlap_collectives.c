/* Lets a large collective run beside the steps that follow it. It starts where it stood, and is
 * waited for just before the first step that uses its results or overwrites its operands. */
#include "compiler/collectives.h"
#include "compiler/plan/plan.h"
#include "ir/collectives.h"

enum {
  FEWEST_BYTES_TO_OVERLAP = 1 << 20, /* for less, waking the clique's thread takes too long */
  MOST_STEPS_TO_OVERLAP = 64,        /* keeps the search linear */
};

typedef struct {
  const plait_planner *p;
  const plait_step *start;
  bool is_found;
} conflict;

static void check_storage(void *context, plait_storage *storage, bool is_written) {
  conflict *c = context;
  PLAIT_EACH (stage, c->start->stages) {
    c->is_found |= storage == plait_storage_of(c->p, plait_result(stage->op, 0));
    c->is_found |= is_written && storage == plait_storage_of(c->p, plait_operand(stage->op, 0));
  }
}

static bool is_large_collective(const plait_step *step) {
  if (step->kind != PLAIT_STEP_FOREIGN || !plait_is_plain_collective(step->stages.items[0]->op))
    return false;
  int64_t bytes = 0;
  PLAIT_EACH (stage, step->stages) bytes += plait_shape_bytes(plait_result(stage->op, 0)->shape);
  return bytes >= FEWEST_BYTES_TO_OVERLAP;
}

/* The last step that can run beside the one at `start`, or that one if it is not worth it. */
static int last_beside(const plait_planner *p, plait_steps steps, int start) {
  conflict c = {p, steps.items[start]};
  bool is_worth_it = false;
  int last = start;
  for (; last + 1 < steps.count && last - start < MOST_STEPS_TO_OVERLAP; last++) {
    const plait_step *next = steps.items[last + 1];
    plait_visit_storage(p, next, true, check_storage, &c);
    if (c.is_found) break;
    is_worth_it |= next->kind == PLAIT_STEP_ROUTINE || next->kind == PLAIT_STEP_CONTROL ||
                   next->work > PLAIT_SMALL_WORK;
  }
  return is_worth_it ? last : start;
}

static void overlap_in_block(const plait_planner *p, plait_block_plan *plan) {
  plait_steps steps = plan->steps;
  plait_steps *waits_after = PLAIT_NEW_ARRAY(p->arena, plait_steps, steps.count);
  plan->steps = (plait_steps){0};
  PLAIT_EACH (step, steps) {
    int last = is_large_collective(step) ? last_beside(p, steps, step_at) : step_at;
    if (last > step_at) {
      step->wait = PLAIT_NEW(p->arena, plait_step);
      *step->wait = (plait_step){step->kind, step->stages, .is_wait = true};
      PLAIT_PUSH(p->arena, waits_after[last], step->wait);
    }
    PLAIT_PUSH(p->arena, plan->steps, step);
    PLAIT_EACH (wait, waits_after[step_at]) PLAIT_PUSH(p->arena, plan->steps, wait);
  }
}

void plait_overlap_collectives(plait_planner *p) {
  if (plait_module_device_count(p->module) == 1) return;
  PLAIT_EACH (plan, p->blocks) overlap_in_block(p, plan);
}
