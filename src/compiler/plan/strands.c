/* A step joins the strands of the steps that it conflicts with, and so merges them. The search ends
 * before a step that would merge two heavy ones. */
#include "compiler/plan/strands.h"

#include "ir/loops.h"

enum {
  HEAVY_WORK = PLAIT_SMALL_WORK / 4,
  WORK_WORTH_WAKING = 8 * PLAIT_SMALL_WORK, /* beside the heaviest strand */
  LEAST_STEP_WORK = 32,                     /* a step on scalars costs as much as a few vectors */
  UNKNOWN_TRIPS = 64,
};

typedef struct strand {
  struct strand *merged_into;
  int64_t work;
  plait_steps steps;
} strand;

typedef PLAIT_LIST(strand *) strands;

typedef struct {
  strand *writer;
  strands readers; /* since then */
} storage_users;

typedef struct {
  plait_arena *arena;
  plait_table users; /* by storage */
  strand *current;
  strands conflicts;
} finder;

static int64_t work_of(const plait_step *step) {
  if (step->kind != PLAIT_STEP_CONTROL) return plait_max(step->work, LEAST_STEP_WORK);
  const plait_stage *stage = step->stages.items[0];
  int64_t work = 0;
  PLAIT_EACH (region, stage->regions) {
    PLAIT_EACH (inner, region->steps) work = plait_saturating_add(work, work_of(inner));
  }
  if (stage->op->code != PLAIT_OP_WHILE) return work / stage->regions.count;
  int64_t trips = plait_trip_count(stage->op);
  return plait_saturating_mul(work, trips ? trips : UNKNOWN_TRIPS);
}

static strand *root_of(strand *s) {
  while (s->merged_into) s = s->merged_into;
  return s;
}

static void note_use(void *context, plait_storage *storage, bool is_written) {
  finder *f = context;
  storage_users *users = plait_table_find(&f->users, (uintptr_t)storage, NULL, NULL);
  if (!users) {
    users = PLAIT_NEW(f->arena, storage_users);
    plait_table_add(f->arena, &f->users, (uintptr_t)storage, users);
  }
  if (users->writer) PLAIT_PUSH(f->arena, f->conflicts, users->writer);
  if (!is_written) {
    PLAIT_PUSH(f->arena, users->readers, f->current);
    return;
  }
  PLAIT_EACH (reader, users->readers) PLAIT_PUSH(f->arena, f->conflicts, reader);
  *users = (storage_users){f->current};
}

static bool joins_heavy_strands(const finder *f) {
  const strand *heavy = NULL;
  PLAIT_EACH (other, f->conflicts) {
    const strand *root = root_of(other);
    if (root == f->current || root->work < HEAVY_WORK) continue;
    if (heavy && heavy != root) return true;
    heavy = root;
  }
  return false;
}

static void merge(strand *into, strand *other) {
  if (other == into) return;
  other->merged_into = into;
  into->work = plait_saturating_add(into->work, other->work);
}

/* Gives each step a strand, for as long as that goes. Returns how many have one. */
static int trace_steps(const plait_planner *p, plait_launch run, strand *of_step) {
  finder f = {p->arena};
  for (int i = 0; i < run.step_count; i++) {
    f.current = &of_step[i];
    f.conflicts.count = 0;
    plait_visit_storage(p, run.steps[i], true, note_use, &f);
    if (joins_heavy_strands(&f)) return i;
    PLAIT_EACH (other, f.conflicts) merge(f.current, root_of(other));
  }
  return run.step_count;
}

static bool repays_waking(const strand *of_step, int count) {
  int64_t total = 0, heaviest = 0;
  for (int i = 0; i < count; i++) {
    if (of_step[i].merged_into) continue;
    total = plait_saturating_add(total, plait_min(of_step[i].work, heaviest));
    heaviest = plait_max(heaviest, of_step[i].work);
  }
  return total >= WORK_WORTH_WAKING;
}

int plait_find_strands(const plait_planner *p, plait_launch run, plait_launches *found) {
  strand *of_step = PLAIT_NEW_ARRAY(p->arena, strand, run.step_count);
  for (int i = 0; i < run.step_count; i++) of_step[i].work = work_of(run.steps[i]);
  if (!repays_waking(of_step, run.step_count)) return 0;
  int count = trace_steps(p, run, of_step);
  if (!repays_waking(of_step, count)) return 0;

  /* Light strands share one kernel. */
  strand light = {0};
  strands all = {0};
  for (int i = 0; i < count; i++) {
    strand *root = root_of(&of_step[i]);
    if (root->work < HEAVY_WORK) root = &light;
    if (!root->steps.count) PLAIT_PUSH(p->arena, all, root);
    PLAIT_PUSH(p->arena, root->steps, run.steps[i]);
  }
  PLAIT_EACH (s, all) {
    PLAIT_PUSH(p->arena, *found,
               (plait_launch){s->steps.items, s->steps.count, .is_small = true,
                              .is_beside_last = s_at > 0});
  }
  return count;
}

int plait_count_light_steps(plait_launch run) {
  int count = 0;
  while (count < run.step_count && work_of(run.steps[count]) < HEAVY_WORK) count++;
  return count;
}
