/* Orders each block's stages. The program's own order stands, except that a stage which updates a
 * value in place waits for the value's other readers, and whatever needs that stage waits too.
 *
 * If a reader needs the update itself, nothing can go on. The first waiting stage then runs anyway,
 * and storage assignment gives it a copy. Every edge is looked at a fixed number of times. */
#include "compiler/plan/plan.h"

typedef struct {
  int missing;  /* stages that must run first and have not */
  int blockers; /* values that it updates and others have yet to read */
  bool is_reached, is_done;
  PLAIT_LIST(int) successors;
} stage_state;

typedef struct {
  const plait_block_plan *plan; /* that the counts are for */
  int readers_left;
  int updater; /* its position plus one, or 0 */
} value_state;

typedef struct {
  plait_planner *p;
  value_state *values;
  plait_block_plan *plan;
  stage_state *states;
  plait_stages ordered;
  PLAIT_LIST(int) ready;
} orderer;

static void add_edge(orderer *o, int from, int to) {
  PLAIT_PUSH(o->p->arena, o->states[from].successors, to);
  o->states[to].missing++;
}

static void count_read(orderer *o, int position, plait_read read) {
  const plait_stage *producer = plait_producer(o->p, o->plan, read.value);
  if (producer) add_edge(o, producer->position, position);

  value_state *value = &o->values[read.value->id];
  if (value->plan != o->plan) *value = (value_state){o->plan};
  value->readers_left++;
  if (read.updates) value->updater = position + 1;
}

static void find_edges(orderer *o) {
  int last_effect = -1;
  PLAIT_EACH (stage, o->plan->stages) {
    stage->position = stage_at;
    PLAIT_EACH (read, stage->reads) count_read(o, stage_at, read);
    if (stage->kind == PLAIT_STEP_LOOPS || !plait_op_has_effects(stage->op)) continue;
    if (last_effect >= 0) add_edge(o, last_effect, stage_at);
    last_effect = stage_at;
  }
  PLAIT_EACH (stage, o->plan->stages) {
    PLAIT_EACH (read, stage->reads) {
      const value_state *value = &o->values[read.value->id];
      o->states[stage_at].blockers += value->updater == stage_at + 1 && value->readers_left > 1;
    }
  }
}

static void release_if_ready(orderer *o, int position) {
  stage_state *state = &o->states[position];
  if (!state->is_reached || state->is_done || state->missing || state->blockers > 0) return;
  state->is_done = true;
  PLAIT_PUSH(o->p->arena, o->ready, position);
}

static void run(orderer *o, int position) {
  plait_stage *stage = o->plan->stages.items[position];
  PLAIT_PUSH(o->p->arena, o->ordered, stage);
  PLAIT_EACH (read, stage->reads) {
    value_state *value = &o->values[read.value->id];
    if (--value->readers_left != 1 || !value->updater) continue;
    o->states[value->updater - 1].blockers--;
    release_if_ready(o, value->updater - 1);
  }
  PLAIT_EACH (successor, o->states[position].successors) {
    o->states[successor].missing--;
    release_if_ready(o, successor);
  }
}

static void run_from(orderer *o, int position) {
  release_if_ready(o, position);
  PLAIT_EACH (next, o->ready) run(o, next);
  o->ready.count = 0;
}

/* The first walk reaches the stages in the program's order. The second frees those still blocked.
 */
static void order_block(orderer *o) {
  int count = o->plan->stages.count;
  o->states = PLAIT_NEW_ARRAY(o->p->arena, stage_state, count);
  find_edges(o);
  for (int i = 0; i < count; i++) {
    o->states[i].is_reached = true;
    run_from(o, i);
  }
  for (int i = 0; i < count; i++) {
    o->states[i].blockers = 0;
    run_from(o, i);
  }
  o->plan->stages = o->ordered;
}

void plait_order_stages(plait_planner *p) {
  value_state *values = PLAIT_NEW_ARRAY(p->arena, value_state, p->module->value_count);
  PLAIT_EACH (plan, p->blocks) order_block(&(orderer){p, values, plan});
}
