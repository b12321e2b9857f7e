/* Groups stages into steps that share one loop over rows.
 *
 * If row r of a stage needs only row r of the others in its step, the step can finish one row
 * before it starts the next. With rows of one element that is element-wise fusion with several
 * outputs; with longer rows it is a softmax or a norm that stays in cache.
 *
 * A stage joins the step of its latest producer, or a later one that reads the same input. It only
 * ever moves earlier, and never before a producer, so no cycle can form. A small stage that joins
 * nothing also moves up, to be out of the way of the large ones that follow. */
#include "compiler/plan/plan.h"
#include "lower/op.h"

enum {
  FEWEST_ROWS = 8,         /* for the threads to share */
  LONGEST_ROW = 16 * 1024, /* in elements, so that several stay in cache */
  MOST_STAGES = 128,
};

typedef struct group group;
struct group {
  plait_step step;  /* first, so that a stage's step is its group */
  int major, minor; /* its place in the order: small groups follow the large one they moved up to */
  group *next_small, *last_small;
  int64_t largest; /* the most elements in a value that its stages pass to each other */
  bool is_open;
};

/* The last group that read a value, and the rows by which it did. */
typedef struct {
  const plait_block_plan *plan;
  group *group;
  int64_t rows;
} reading;

typedef struct {
  plait_planner *p;
  reading *readings; /* by value id */
  plait_block_plan *plan;
  PLAIT_LIST(group *) majors;
  int minor_count;
} grouper;

static bool comes_before(const group *x, const group *y) {
  return x->major != y->major ? x->major < y->major : x->minor < y->minor;
}

static group *producing_group(const grouper *g, const plait_value *value) {
  const plait_stage *producer = plait_producer(g->p, g->plan, value);
  return producer ? (group *)producer->step : NULL;
}

static group *latest_producer(const grouper *g, const plait_stage *stage) {
  group *latest = g->majors.items[0];
  PLAIT_EACH (read, stage->reads) {
    group *producer = producing_group(g, read.value);
    if (producer && comes_before(latest, producer)) latest = producer;
  }
  return latest;
}

static bool can_move(const plait_stage *stage) {
  return stage->kind == PLAIT_STEP_LOOPS && !plait_op_updated_operands(stage->op);
}

static int64_t result_count(const plait_stage *stage) {
  return plait_shape_count(plait_result(stage->op, 0)->shape);
}

/* Sharing is free where it costs neither side any rows, and each row passes on one element. Short
 * of that it must save a pass over much memory, and leave rows that suit threads and the cache. */
static bool is_worth_sharing(const group *target, const plait_stage *stage, int64_t rows,
                             int64_t largest) {
  bool keeps_rows = rows == target->step.rows && rows == plait_op_max_rows(stage->op);
  if (rows > 1 && keeps_rows && largest <= rows) return true;
  bool is_large = plait_saturating_add(target->step.work, stage->work) > PLAIT_SMALL_WORK;
  return is_large && rows >= FEWEST_ROWS && largest / rows <= LONGEST_ROW;
}

/* `rows` is what the reason for joining allows, or 0 for no limit. */
static bool try_joining(const grouper *g, group *target, const plait_stage *stage, int64_t rows) {
  if (!target->is_open || target->step.stages.count >= MOST_STAGES) return false;
  rows = plait_gcd(plait_gcd(rows, target->step.rows), plait_op_max_rows(stage->op));
  int64_t largest = target->largest;
  PLAIT_EACH (read, stage->reads) {
    if (producing_group(g, read.value) != target) continue;
    rows = plait_gcd(rows, read.rows);
    largest = plait_max(largest, plait_shape_count(read.value->shape));
  }
  if (!is_worth_sharing(target, stage, rows, largest)) return false;
  target->step.rows = rows;
  target->largest = largest;
  return true;
}

static group *join_sibling(const grouper *g, const plait_stage *stage, const group *earliest) {
  PLAIT_EACH (read, stage->reads) {
    reading last = g->readings[read.value->id];
    if (last.plan != g->plan || comes_before(last.group, earliest)) continue;
    if (plait_shape_count(read.value->shape) < result_count(stage)) continue;
    /* Stages that go element by element lose nothing by sharing a loop, however they read. */
    bool is_alike = last.group->step.rows == result_count(stage);
    int64_t rows = is_alike ? 0 : plait_gcd(last.rows, read.rows);
    if (try_joining(g, last.group, stage, rows)) return last.group;
  }
  return NULL;
}

static group *add_major(grouper *g) {
  group *added = PLAIT_NEW(g->p->arena, group);
  added->major = g->majors.count;
  added->last_small = added;
  PLAIT_PUSH(g->p->arena, g->majors, added);
  return added;
}

static group *add_minor(grouper *g, int major) {
  group *added = PLAIT_NEW(g->p->arena, group), *leader = g->majors.items[major];
  *added = (group){.major = major, .minor = ++g->minor_count};
  leader->last_small = leader->last_small->next_small = added;
  return added;
}

static group *choose_group(grouper *g, const plait_stage *stage) {
  group *chosen = NULL;
  if (can_move(stage) && result_count(stage)) {
    group *producer = latest_producer(g, stage);
    if (try_joining(g, producer, stage, 0)) return producer;
    chosen = join_sibling(g, stage, producer);
    if (chosen) return chosen;

    bool moves_up = stage->work <= PLAIT_SMALL_WORK && result_count(stage) <= LONGEST_ROW;
    chosen = moves_up ? add_minor(g, producer->major) : add_major(g);
    chosen->is_open = true;
    chosen->step.rows = plait_op_max_rows(stage->op);
  } else {
    chosen = g->majors.items[g->majors.count - 1];
    bool joins = plait_can_launch_together(g->p, &chosen->step, stage) &&
                 comes_before(latest_producer(g, stage), chosen);
    if (!joins) chosen = add_major(g);
    chosen->step.rows = 1;
  }
  chosen->step.kind = stage->kind;
  return chosen;
}

static void add_stage(grouper *g, plait_stage *stage) {
  group *chosen = choose_group(g, stage);
  stage->step = &chosen->step;
  PLAIT_PUSH(g->p->arena, chosen->step.stages, stage);
  chosen->step.work = plait_saturating_add(chosen->step.work, stage->work);
  if (!chosen->is_open) return;
  PLAIT_EACH (read, stage->reads) {
    g->readings[read.value->id] = (reading){g->plan, chosen, read.rows};
  }
}

static void list_steps(const grouper *g) {
  plait_block_plan *plan = g->plan;
  plan->stages.count = 0;
  PLAIT_EACH (leader, g->majors) {
    for (group *next = leader; next; next = next->next_small) {
      if (!next->step.stages.count) continue;
      if (next->step.stages.count == 1) next->step.rows = 1;
      PLAIT_PUSH(g->p->arena, plan->steps, &next->step);
      PLAIT_EACH (stage, next->step.stages) {
        stage->position = plan->stages.count;
        PLAIT_PUSH(g->p->arena, plan->stages, stage);
      }
    }
  }
}

static void find_values_that_stay_in_rows(const grouper *g) {
  const plait_planner *p = g->p;
  PLAIT_EACH (stage, g->plan->stages) {
    PLAIT_EACH (result, stage->op->results) {
      int64_t rows = stage->step->rows;
      plait_plan_of(p, result)->stays_in_row =
          rows > 1 && plait_shape_count(result->shape) / rows <= LONGEST_ROW;
    }
    PLAIT_EACH (read, stage->reads) {
      const plait_stage *producer = plait_producer(p, g->plan, read.value);
      if (producer && producer->step != stage->step) {
        plait_plan_of(p, read.value)->stays_in_row = false;
      }
    }
  }
  PLAIT_EACH (result, g->plan->block->results) {
    plait_plan_of(p, plait_unreshaped(result))->stays_in_row = false;
  }
}

void plait_group_stages(plait_planner *p) {
  reading *readings = PLAIT_NEW_ARRAY(p->arena, reading, p->module->value_count);
  PLAIT_EACH (plan, p->blocks) {
    grouper g = {p, readings, plan};
    add_major(&g); /* an empty one, for small stages with no producer to follow */
    PLAIT_EACH (stage, plan->stages) add_stage(&g, stage);
    list_steps(&g);
    find_values_that_stay_in_rows(&g);
  }
}
