/* Gives every stored value its memory, and adds the copies that are needed.
 *
 * A block must leave each result in a given storage: an output of the program, or a loop's state.
 * That wish travels back through in-place updates to the stage that first computes the value, which
 * writes there directly if the storage is free by then. Whatever ends up elsewhere is moved at the
 * end of the block. A storage is only overwritten by the block that owns it. */
#include <limits.h>

#include "compiler/plan/donation.h"
#include "compiler/plan/plan.h"
#include "lower/op.h"

enum { SMALLEST_REUSED_INPUT = 16 * 1024 }; /* in bytes; below this all is in cache anyway */

typedef struct {
  int last_use;           /* the position of its last reader, or INT_MAX for a block's result */
  plait_storage *wish;    /* where it must end up, after the updates that it goes through */
  const plait_read *read; /* by the stage that is being assigned, if that reads it */
} value_state;

typedef struct {
  plait_planner *p;
  value_state *values;
  plait_block_plan *plan;
} assigner;

static plait_storage *create_storage(const plait_planner *p, plait_slice slice,
                                     plait_element element) {
  plait_storage *storage = PLAIT_NEW(p->arena, plait_storage);
  *storage = (plait_storage){slice, element, .busy_until = -1};
  return storage;
}

static plait_storage *create_scratch(const assigner *a, int64_t size, plait_element element) {
  plait_storage *storage =
      create_storage(a->p, (plait_slice){PLAIT_IN_SCRATCH, .size = size}, element);
  storage->owner = a->plan;
  PLAIT_PUSH(a->p->arena, a->p->scratch, storage);
  return storage;
}

static void add_copy(const assigner *a, plait_storage *to, plait_storage *from) {
  if (!to->slice.size) return;
  plait_step *step = PLAIT_NEW(a->p->arena, plait_step);
  *step = (plait_step){PLAIT_STEP_COPY, .work = to->slice.size / 4, .to = to, .from = from};
  PLAIT_PUSH(a->p->arena, a->plan->steps, step);
}

/* Looking ahead. */

static void note_use(const assigner *a, plait_value *value, int position) {
  plait_storage *storage = plait_storage_of(a->p, value);
  if (!storage) {
    a->values[plait_unreshaped(value)->id].last_use = position;
  } else if (storage->owner == a->plan) {
    storage->busy_until = position;
  }
}

static void wish_for(const assigner *a, plait_value *value, plait_storage *storage) {
  value = plait_unreshaped(value);
  if (plait_producer(a->p, a->plan, value) && !a->values[value->id].wish) {
    a->values[value->id].wish = storage;
  }
}

static void look_ahead(const assigner *a, plait_storage *const *targets) {
  plait_stages stages = a->plan->stages;
  PLAIT_EACH (stage, stages) {
    PLAIT_EACH (result, stage->op->results) a->values[result->id].last_use = stage->position;
    PLAIT_EACH (read, stage->reads) note_use(a, read.value, stage->position);
  }
  PLAIT_EACH (result, a->plan->block->results) {
    note_use(a, result, INT_MAX);
    if (targets) wish_for(a, result, targets[result_at]);
  }

  for (int position = stages.count - 1; position >= 0; position--) {
    const plait_op *op = stages.items[position]->op;
    int in_place = op->code == PLAIT_OP_ALL_REDUCE ? 1 : plait_op_updated_operands(op);
    for (int i = 0; i < in_place; i++) {
      plait_value *operand = plait_unreshaped(plait_operand(op, i));
      if (a->values[operand->id].last_use == position) {
        wish_for(a, operand, a->values[plait_result(op, i)->id].wish);
      }
    }
  }
}

/* Choosing a result's storage. */

/* Whether all that the stage's step reads of the storage is read before the stage overwrites it:
 * by earlier stages row by row, and by the stage itself element by element. */
static bool reads_stay_ahead(const assigner *a, const plait_stage *stage,
                             const plait_storage *storage) {
  PLAIT_EACH (member, stage->step->stages) {
    PLAIT_EACH (read, member->reads) {
      if (plait_storage_of(a->p, read.value) != storage) continue;
      if (read.rows % stage->step->rows || (member == stage && !read.same_index)) return false;
    }
    if (member == stage) break;
  }
  return true;
}

/* An all-reduce may work in place, unless one that launches with it reads the same. */
static bool is_reduced_alone(const assigner *a, const plait_stage *stage,
                             const plait_storage *storage) {
  if (stage->op->code != PLAIT_OP_ALL_REDUCE) return false;
  PLAIT_EACH (member, stage->step->stages) {
    bool reads_it = plait_storage_of(a->p, plait_operand(member->op, 0)) == storage;
    if (reads_it != (member == stage)) return false;
  }
  return true;
}

/* Whether the stage may put a result there: the old value is dead before the stage's step, or dies
 * within it, and each of its elements is read before it is overwritten. */
static bool can_write(const assigner *a, const plait_stage *stage, const plait_storage *storage) {
  if (!storage || storage->owner != a->plan || storage->busy_until > stage->position) return false;
  if (storage->busy_until < stage->step->stages.items[0]->position) return true;
  if (is_reduced_alone(a, stage, storage)) return true;
  bool computes = stage->kind == PLAIT_STEP_LOOPS || stage->kind == PLAIT_STEP_ROUTINE;
  bool is_plain =
      computes && stage->op->results.count == 1 && !plait_op_updated_operands(stage->op);
  return is_plain && reads_stay_ahead(a, stage, storage);
}

/* An operand's storage that the result can take over, which is warmer than new scratch. */
static plait_storage *spent_input(const assigner *a, const plait_stage *stage, int64_t size) {
  if (size < SMALLEST_REUSED_INPUT) return NULL;
  PLAIT_EACH (read, stage->reads) {
    plait_storage *storage = plait_storage_of(a->p, read.value);
    if (!storage || storage->is_reserved || storage->slice.size != size) continue;
    bool is_in_step = read.same_index || stage->op->code == PLAIT_OP_ALL_REDUCE;
    if (is_in_step && read.is_read && can_write(a, stage, storage)) return storage;
  }
  return NULL;
}

static plait_storage *fresh_storage(const assigner *a, const plait_stage *stage,
                                    const plait_value *value) {
  plait_storage *wish = a->values[value->id].wish;
  if (can_write(a, stage, wish)) return wish;
  int64_t size = plait_shape_bytes(value->shape);
  plait_storage *spent = spent_input(a, stage, size);
  return spent ? spent : create_scratch(a, size, value->shape.element);
}

static bool is_spent_by(const assigner *a, const plait_stage *stage, const plait_storage *storage) {
  return storage && storage->owner == a->plan && storage->busy_until == stage->position;
}

/* The operand's own storage if the update is its last and only use there, or else a copy. */
static plait_storage *updated_storage(const assigner *a, const plait_stage *stage, int position) {
  plait_value *operand = plait_unreshaped(plait_operand(stage->op, position));
  plait_storage *old = plait_storage_of(a->p, operand);
  const plait_read *read = a->values[operand->id].read;
  if (read->updates == 1 && !read->is_read && is_spent_by(a, stage, old)) return old;

  plait_storage *copy = fresh_storage(a, stage, plait_result(stage->op, position));
  add_copy(a, copy, old);
  return copy;
}

/* A branch that passes on or updates a value from outside can do so in the value's own storage. */
static plait_storage *branch_storage(const assigner *a, const plait_stage *stage, int position) {
  PLAIT_EACH (branch, stage->regions) {
    plait_value *value = plait_unreshaped(branch->block->results.items[position]);
    while (plait_producer(a->p, branch, value) && plait_op_updated_operands(value->op)) {
      value = plait_unreshaped(plait_operand(value->op, value->position));
    }
    plait_storage *storage = plait_storage_of(a->p, value);
    if (is_spent_by(a, stage, storage)) return storage;
  }
  return fresh_storage(a, stage, plait_result(stage->op, position));
}

static void assign_results(const assigner *a, const plait_stage *stage) {
  const plait_op *op = stage->op;
  PLAIT_EACH (read, stage->reads) a->values[read.value->id].read = &stage->reads.items[read_at];
  PLAIT_EACH (result, op->results) {
    plait_value_plan *plan = plait_plan_of(a->p, result);
    if (plan->stays_in_row) continue;
    if (plait_op_updated_operands(op)) {
      plan->storage = updated_storage(a, stage, result_at);
    } else if (op->code == PLAIT_OP_CASE) {
      plan->storage = branch_storage(a, stage, result_at);
    } else {
      plan->storage = fresh_storage(a, stage, result);
    }
    plan->storage->busy_until = INT_MAX; /* keeps the op's other results out */
  }
}

/* Moving a block's results home. Each target is written once, after all that read it. What is left
 * when none can go are cycles, which a copy to the side opens. */

typedef struct move {
  plait_storage *to, *from; /* the same once it is done */
  struct move *next;        /* the move that overwrites `from`, if any */
  int readers;              /* the moves that have yet to read `to` */
} move;

static move *plan_moves(const assigner *a, plait_storage *const *targets) {
  plait_values results = a->plan->block->results;
  move *moves = PLAIT_NEW_ARRAY(a->p->arena, move, results.count);

  /* The block has ended, so `busy_until` is free to say which move writes a target. */
  for (int i = 0; i < results.count; i++) targets[i]->busy_until = i;
  PLAIT_EACH (result, results) {
    move *m = &moves[result_at];
    m->to = targets[result_at];
    m->from = plait_storage_of(a->p, result);
    if (m->from == m->to || m->from->owner != a->plan || !m->from->is_reserved) continue;
    m->next = &moves[m->from->busy_until];
    m->next->readers++;
  }
  return moves;
}

/* Makes a move if it can go, and then those that waited only for it. */
static void move_chain(const assigner *a, move *m) {
  for (; m && !m->readers && m->from != m->to; m = m->next) {
    add_copy(a, m->to, m->from);
    m->from = m->to;
    if (m->next) m->next->readers--;
  }
}

static void move_cycle(const assigner *a, move *last) {
  plait_storage *saved = create_scratch(a, last->from->slice.size, last->from->element);
  add_copy(a, saved, last->from);
  last->from = saved;
  move *first = last->next;
  last->next = NULL;
  first->readers--;
  move_chain(a, first);
}

static void move_results(const assigner *a, plait_storage *const *targets) {
  int count = a->plan->block->results.count;
  move *moves = plan_moves(a, targets);
  for (int i = 0; i < count; i++) move_chain(a, &moves[i]);
  for (int i = 0; i < count; i++) {
    if (moves[i].from != moves[i].to) move_cycle(a, &moves[i]);
  }
}

/* Blocks. */

static void assign_block(const assigner *outer, plait_block_plan *plan,
                         plait_storage *const *targets);

/* The op lends its results' storage to each of its blocks. A loop's state lives there too. */
static void assign_regions(const assigner *a, const plait_stage *stage) {
  plait_values results = stage->op->results;
  plait_storage **targets = PLAIT_NEW_ARRAY(a->p->arena, plait_storage *, results.count);
  bool *was_reserved = PLAIT_NEW_ARRAY(a->p->arena, bool, results.count);
  PLAIT_EACH (result, results) {
    targets[result_at] = plait_storage_of(a->p, result);
    was_reserved[result_at] = targets[result_at]->is_reserved;
  }

  PLAIT_EACH (region, stage->regions) {
    PLAIT_EACH (parameter, region->block->parameters) {
      plait_plan_of(a->p, parameter)->storage = targets[parameter_at];
    }
    bool is_condition = stage->op->code == PLAIT_OP_WHILE && region_at == 0;
    assign_block(a, region, is_condition ? NULL : targets);
  }

  for (int i = 0; i < results.count; i++) {
    targets[i]->owner = a->plan;
    targets[i]->is_reserved = was_reserved[i];
  }
}

static void assign_stage(const assigner *a, const plait_stage *stage) {
  assign_results(a, stage);
  if (stage->kind == PLAIT_STEP_CONTROL) assign_regions(a, stage);
  if (stage->kind == PLAIT_STEP_ROUTINE) {
    const plait_routine *routine = &plait_plan_of(a->p, plait_result(stage->op, 0))->call->routine;
    int64_t size = (int64_t)plait_device_workspace_size(a->p->device, routine);
    stage->step->workspace = create_scratch(a, size, PLAIT_U8);
  }
  PLAIT_EACH (result, stage->op->results) {
    plait_storage *storage = plait_storage_of(a->p, result);
    if (storage) storage->busy_until = a->values[result->id].last_use;
  }
}

static void assign_constants(const assigner *a) {
  PLAIT_EACH (op, a->plan->block->ops) {
    if (!plait_is_program_constant(op) || !plait_plan_of(a->p, plait_result(op, 0))->is_stored) {
      continue;
    }
    plait_literal literal = plait_op_literal(op);
    plait_bytes bytes = {literal.data, (size_t)plait_shape_bytes(literal.shape)};
    plait_plan_of(a->p, plait_result(op, 0))->storage = create_storage(
        a->p, plait_program_add_constant(a->p->program, bytes), literal.shape.element);
  }
}

/* Without targets, the results stay wherever they are computed. */
static void assign_block(const assigner *outer, plait_block_plan *plan,
                         plait_storage *const *targets) {
  const assigner a = {outer->p, outer->values, plan};
  for (int i = 0; targets && i < plan->block->results.count; i++) {
    targets[i]->owner = plan;
    targets[i]->is_reserved = true;
    targets[i]->busy_until = -1;
  }
  assign_constants(&a);
  look_ahead(&a, targets);

  plait_steps steps = plan->steps;
  plan->steps = (plait_steps){0};
  PLAIT_EACH (step, steps) {
    PLAIT_EACH (stage, step->stages) assign_stage(&a, stage);
    PLAIT_PUSH(a.p->arena, plan->steps, step);
  }
  if (targets) move_results(&a, targets);
}

void plait_assign_storage(plait_planner *p) {
  const plait_block *body = p->module->main->body;
  PLAIT_EACH (parameter, body->parameters) {
    plait_slice slice = plait_program_add_parameter(p->program, parameter->shape);
    plait_plan_of(p, parameter)->storage = create_storage(p, slice, parameter->shape.element);
  }

  const int *aliases = plait_pair_donations(p->module);
  plait_storage **targets = PLAIT_NEW_ARRAY(p->arena, plait_storage *, body->results.count);
  PLAIT_EACH (result, body->results) {
    int alias = aliases[result_at];
    plait_slice slice = plait_program_add_result(p->program, result->shape, alias);
    targets[result_at] = alias == PLAIT_NO_ALIAS
                             ? create_storage(p, slice, result->shape.element)
                             : plait_storage_of(p, body->parameters.items[alias]);
  }
  assigner top = {p, PLAIT_NEW_ARRAY(p->arena, value_state, p->module->value_count)};
  assign_block(&top, p->blocks.items[0], targets);
}
