/* Cuts each block's steps into launches, and finds when each storage is in use.
 *
 * A run of small steps becomes one kernel. A while or a case that holds nothing but small steps is
 * itself small, so such a loop runs without ever leaving native code. If parts of a run are
 * independent and long enough, each is a kernel, and they run side by side. */
#include "compiler/plan/plan.h"
#include "compiler/plan/strands.h"

enum {
  MOST_STEPS = 256, /* in one launch: kernels compile side by side, and share no registers */
  LARGEST_LOCAL = 32 * 1024,
};

typedef struct {
  plait_planner *p;
  int now;
  bool is_in_kernel; /* whether the storage being visited is used by one small kernel */
} timeline;

static bool is_small(const plait_planner *p, const plait_step *step) {
  if (step->kind == PLAIT_STEP_LOOPS || step->kind == PLAIT_STEP_COPY) {
    return p->settings.small_work && step->work <= p->settings.small_work;
  }
  if (step->kind != PLAIT_STEP_CONTROL) return false;
  PLAIT_EACH (region, step->stages.items[0]->regions) {
    PLAIT_EACH (inner, region->steps) {
      if (!is_small(p, inner)) return false;
    }
  }
  return true;
}

/* Scratch is local for as long as one small kernel is its only user. */
static void touch(void *context, plait_storage *storage, bool is_written) {
  (void)is_written;
  const timeline *c = context;
  if (!storage->first_launch) storage->first_launch = c->now;
  storage->last_launch = c->now;
  storage->is_local = c->is_in_kernel && storage->first_launch == c->now &&
                      storage->slice.space == PLAIT_IN_SCRATCH &&
                      storage->slice.size <= LARGEST_LOCAL;
}

/* Launches that run side by side share one moment, so their scratch does not overlap. */
static void tick(timeline *c, plait_launch launch) {
  c->now += !launch.is_beside_last;
  c->is_in_kernel = launch.is_small;
  for (int i = 0; i < launch.step_count; i++) {
    plait_visit_storage(c->p, launch.steps[i], launch.is_small, touch, c);
  }
}

static void form_launches(timeline *c, plait_block_plan *plan);

/* What a control thunk uses from outside stays alive from before its blocks until after them. */
static void enter_regions(timeline *c, plait_launch launch) {
  const plait_stage *stage = launch.steps[0]->stages.items[0];
  PLAIT_EACH (region, stage->regions) {
    form_launches(c, region);
    if (stage->op->code != PLAIT_OP_WHILE || region_at > 0) continue;

    /* The thunk itself reads the predicate, after the condition. */
    c->now++;
    c->is_in_kernel = false;
    touch(c, plait_storage_of(c->p, region->block->results.items[0]), false);
  }
  tick(c, launch);
}

/* From the step at `first`: one large step, or as many small ones as go in a kernel. */
static plait_launch run_from(const plait_planner *p, const plait_block_plan *plan, int first) {
  plait_step **steps = plan->steps.items + first;
  int64_t most = plait_min(plan->steps.count - first, MOST_STEPS);
  plait_launch run = {steps, 1, is_small(p, steps[0])};
  while (run.is_small && run.step_count < most && is_small(p, steps[run.step_count])) {
    run.step_count++;
  }
  if (run.step_count == 1 && steps[0]->kind == PLAIT_STEP_COPY) run.is_small = false;
  return run;
}

/* Adds launches for some of the steps from `first` on, and returns how many steps they hold. */
static int add_launches(const plait_planner *p, plait_block_plan *plan, int first) {
  plait_launch run = run_from(p, plan, first);
  bool may_divide = run.step_count > 1 && p->device->launches_on_caller;
  int taken = may_divide ? plait_find_strands(p, run, &plan->launches) : 0;
  if (taken) return taken;
  int position = plan->launches.count;
  PLAIT_PUSH(p->arena, plan->launches, run);

  /* Light steps at the start may be all that ties the rest together. If so, they launch alone. */
  int light = may_divide ? plait_count_light_steps(run) : 0;
  if (light == 0 || light == run.step_count) return run.step_count;
  taken = plait_find_strands(p, run_from(p, plan, first + light), &plan->launches);
  if (!taken) return run.step_count;
  plan->launches.items[position].step_count = light;
  return light + taken;
}

static void form_launches(timeline *c, plait_block_plan *plan) {
  for (int next = 0; next < plan->steps.count;) next += add_launches(c->p, plan, next);
  PLAIT_EACH (launch, plan->launches) {
    tick(c, launch);
    if (!launch.is_small && launch.steps[0]->kind == PLAIT_STEP_CONTROL) enter_regions(c, launch);
  }
}

void plait_form_launches(plait_planner *p) {
  form_launches(&(timeline){p}, p->blocks.items[0]);
}
