/* Brings independent collectives next to each other, so that they can launch together.
 *
 * A stage's level is the number of collectives, one after another, that it waits for. Those of one
 * level are independent, so each waits for the last of them that uses its clique, and whatever
 * needs their results is put off until the level is over. That keeps values alive for longer, so a
 * level closes once it has gathered a few megabytes. */
#include <stdlib.h>

#include "compiler/collectives.h"
#include "compiler/plan/plan.h"
#include "ir/collectives.h"

enum { MOST_BYTES_IN_A_LEVEL = 8 << 20, MOST_MEMBERS = 128 };

static bool uses_all_in_order(const plait_planner *p, const plait_op *op) {
  if (op->code == PLAIT_OP_COLLECTIVE_PERMUTE) return true;
  plait_device_groups groups = plait_op_groups(op);
  return groups.size == plait_module_device_count(p->module) &&
         !plait_ints_contain(groups.devices, PLAIT_NO_DEVICE) &&
         plait_ints_increase(groups.devices);
}

static bool share_cliques(const plait_planner *p, const plait_op *a, const plait_op *b) {
  if (uses_all_in_order(p, a) || uses_all_in_order(p, b))
    return uses_all_in_order(p, a) && uses_all_in_order(p, b);
  plait_device_groups x = plait_op_groups(a), y = plait_op_groups(b);
  return x.size == y.size && plait_ints_equal(x.devices, y.devices);
}

bool plait_can_launch_together(const plait_planner *p, const plait_step *step,
                               const plait_stage *stage) {
  if (!step->stages.count || step->stages.count >= MOST_MEMBERS) return false;
  const plait_op *first = step->stages.items[0]->op;
  return plait_is_plain_collective(first) && plait_is_plain_collective(stage->op) &&
         share_cliques(p, first, stage->op);
}

static int64_t result_bytes(const plait_stage *stage) {
  int64_t bytes = 0;
  PLAIT_EACH (result, stage->op->results)
    bytes = plait_saturating_add(bytes, plait_shape_bytes(result->shape));
  return bytes;
}

typedef struct {
  plait_stage *stage;
  int level;
  int anchor; /* the position that it moves to, within its level */
} place;

typedef struct {
  int64_t bytes;
  PLAIT_LIST(place) leaders; /* the last collective for each clique */
} level;

static int level_after_producers(const plait_planner *p, const plait_block_plan *plan,
                                 const place *places, const plait_stage *stage) {
  int64_t found = 0;
  PLAIT_EACH (read, stage->reads) {
    const plait_stage *producer = plait_producer(p, plan, read.value);
    if (!producer) continue;
    int own = places[producer->position].level;
    found = plait_max(found, own + plait_is_plain_collective(producer->op));
  }
  return (int)found;
}

static void find_levels(const plait_planner *p, const plait_block_plan *plan, place *places,
                        level *levels) {
  int lowest = 0, highest = 0, last_effect = 0;
  PLAIT_EACH (stage, plan->stages) {
    stage->position = stage_at;
    int at = (int)plait_max(lowest, level_after_producers(p, plan, places, stage));
    if (stage->kind != PLAIT_STEP_LOOPS && plait_op_has_effects(stage->op))
      at = last_effect = (int)plait_max(at, last_effect);
    places[stage_at] = (place){stage, at, stage_at};

    highest = (int)plait_max(highest, at);
    if (at == highest && !plait_is_plain_collective(stage->op)) continue;
    levels[at].bytes = plait_saturating_add(levels[at].bytes, result_bytes(stage));
    if (levels[at].bytes > MOST_BYTES_IN_A_LEVEL) lowest = at + 1;
  }
}

static void find_anchor(const plait_planner *p, level *among, place *own) {
  PLAIT_EACH (leader, among->leaders) {
    if (!share_cliques(p, leader.stage->op, own->stage->op)) continue;
    own->anchor = leader.anchor;
    return;
  }
  PLAIT_PUSH(p->arena, among->leaders, *own);
}

static int compare_places(const void *left, const void *right) {
  const place *x = left, *y = right;
  if (x->level != y->level) return x->level - y->level;
  return x->anchor != y->anchor ? x->anchor - y->anchor : x->stage->position - y->stage->position;
}

static void gather_in_block(const plait_planner *p, plait_block_plan *plan) {
  int count = plan->stages.count;
  place *places = PLAIT_NEW_ARRAY(p->arena, place, count);
  level *levels = PLAIT_NEW_ARRAY(p->arena, level, count);
  find_levels(p, plan, places, levels);
  for (int i = count - 1; i >= 0; i--) {
    if (plait_is_plain_collective(places[i].stage->op))
      find_anchor(p, &levels[places[i].level], &places[i]);
  }
  qsort(places, (size_t)count, sizeof *places, compare_places);
  for (int i = 0; i < count; i++) plan->stages.items[i] = places[i].stage;
}

void plait_gather_collectives(plait_planner *p) {
  if (plait_module_device_count(p->module) == 1) return;
  PLAIT_EACH (plan, p->blocks) {
    if (plan->stages.count) gather_in_block(p, plan);
  }
}
