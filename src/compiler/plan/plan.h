/* The plan that turns a function into thunks, and the phases that fill it in.
 *
 *   value   is either stored in memory, or computed again by whoever needs it (inlined).
 *   stage   computes the stored results of one op, with all that is inlined into it.
 *   step    runs at one point of a block's order: stages that share a loop over rows, or a copy.
 *   launch  becomes one thunk: a large step, or a run of small ones, loops and all.
 *
 * A reshape is never stored. It is another name for its operand's memory. */
#ifndef PLAIT_COMPILER_PLAN_PLAN_H
#define PLAIT_COMPILER_PLAN_PLAN_H

#include "compiler/compiler.h"
#include "ir/ir.h"

typedef struct plait_block_plan plait_block_plan;
typedef struct plait_step plait_step;
typedef PLAIT_LIST(plait_step *) plait_steps;

/* Memory that holds one value after another. */
typedef struct {
  plait_slice slice;
  plait_element element; /* of its first value */
  bool is_local;         /* in the frame of the one kernel that uses it, so it has no slice */

  const plait_block_plan *owner; /* the block that may overwrite it, if any */
  int busy_until;                /* the position of the owner's last stage that reads it */
  bool is_reserved;              /* for one of the owner's results */

  int first_launch, last_launch; /* that use it, counting from 1; 0 if none does */
} plait_storage;

/* A stage's use of a stored value. */
typedef struct {
  plait_value *value;
  int updates;     /* how many of the op's results start out as this value */
  bool is_read;    /* apart from that */
  bool same_index; /* element i is read only to compute element i */
  int64_t rows;    /* as in plait_op_independent_rows() */
} plait_read;

typedef PLAIT_LIST(plait_read) plait_reads;

/* A call of one of the device's tuned routines. Its results are its op's. */
typedef struct {
  plait_routine routine;
  struct {
    plait_value *value;
    int64_t offset; /* in elements */
  } operands[PLAIT_ROUTINE_MAX_BUFFERS];
} plait_routine_call;

typedef enum {
  PLAIT_STEP_LOOPS, /* lowered to kernel IR */
  PLAIT_STEP_ROUTINE,
  PLAIT_STEP_CONTROL, /* while or case */
  PLAIT_STEP_FOREIGN, /* leaves the program: custom calls, transfers and collectives */
  PLAIT_STEP_COPY,    /* has no stage */
} plait_step_kind;

typedef struct {
  plait_op *op;
  plait_step_kind kind;
  plait_reads reads;
  int64_t work;                           /* roughly, in simple operations on elements */
  PLAIT_LIST(plait_block_plan *) regions; /* of a control op */

  plait_step *step;
  int position; /* in its block's order */
} plait_stage;

typedef PLAIT_LIST(plait_stage *) plait_stages;

struct plait_step {
  plait_step_kind kind;
  plait_stages stages;
  int64_t rows; /* of the loop that the stages share; 1 for a single stage */
  int64_t work;
  plait_storage *to, *from; /* of a copy */
  plait_storage *workspace; /* of a routine */

  /* Collectives that overlap other work have two steps with the same stages: a start and a wait. */
  plait_step *wait;
  const plait_thunk *started; /* of a wait, once its start has been emitted */
  bool is_wait;
};

typedef struct {
  plait_step **steps;
  int step_count;
  bool is_small;       /* one kernel that runs on one thread */
  bool is_beside_last; /* it may run at the same time as the launch before it */
} plait_launch;

typedef PLAIT_LIST(plait_launch) plait_launches;

/* A launch and the thunk that it became. */
typedef struct {
  plait_launch launch;
  const plait_thunk *thunk;
} plait_emitted;

struct plait_block_plan {
  plait_block *block;
  plait_stages stages;
  plait_values captures; /* the stored values of enclosing blocks that it uses, perhaps repeated */
  plait_steps steps;
  plait_launches launches; /* none if the whole block is inside a kernel */
};

typedef struct {
  const plait_block *block; /* that defines it; NULL inside a region on scalars */
  bool is_stored;
  plait_routine_call *call; /* on an op's first result, if a routine computes the op */
  plait_stage *stage;       /* NULL for a parameter or a constant */
  bool stays_in_row;        /* only its own step reads it, so one row at a time is kept */
  plait_storage *storage;
} plait_value_plan;

typedef struct {
  plait_arena *arena;
  plait_module *module;
  const plait_device *device;
  plait_program *program;
  plait_settings settings;

  int *use_counts;                       /* by value id */
  plait_value_plan *values;              /* by value id */
  PLAIT_LIST(plait_block_plan *) blocks; /* outer ones first, so main leads */
  PLAIT_LIST(plait_storage *) scratch;   /* all that is no parameter, result or constant */
  PLAIT_LIST(plait_emitted) emitted;
} plait_planner;

/* Below this much work a step is not worth waking a second thread for. */
enum { PLAIT_SMALL_WORK = 1 << 16 };

static inline plait_value_plan *plait_plan_of(const plait_planner *p, const plait_value *value) {
  return &p->values[value->id];
}

/* The value whose memory this one shares. */
static inline plait_value *plait_unreshaped(plait_value *value) {
  while (plait_made_by(value, PLAIT_OP_RESHAPE)) value = plait_operand(value->op, 0);
  return value;
}

static inline plait_storage *plait_storage_of(const plait_planner *p, plait_value *value) {
  return plait_plan_of(p, plait_unreshaped(value))->storage;
}

/* The phases, in order. */
void plait_choose_stored_values(plait_planner *p); /* fusion.c */
void plait_make_stages(plait_planner *p);          /* stages.c */
void plait_gather_collectives(plait_planner *p);   /* gather_collectives.c */
void plait_order_stages(plait_planner *p);         /* order.c */
void plait_group_stages(plait_planner *p);         /* grouping.c */
void plait_assign_storage(plait_planner *p);       /* storage.c */
void plait_overlap_collectives(plait_planner *p);  /* overlap_collectives.c */
void plait_form_launches(plait_planner *p);        /* launches.c */
void plait_place_scratch(plait_planner *p);        /* scratch.c */

/* Whether a stage can join a step of collectives, provided that it needs none of their results. */
bool plait_can_launch_together(const plait_planner *p, const plait_step *step,
                               const plait_stage *stage);

/* How an op is carried out, once routines have been chosen. */
plait_step_kind plait_step_kind_of(const plait_planner *p, const plait_op *op);

/* Whether the op is a constant so large that it lives with the program, not inside kernels. */
bool plait_is_program_constant(const plait_op *op);

/* The stage of this block that computes a stored value, or NULL. */
static inline plait_stage *plait_producer(const plait_planner *p, const plait_block_plan *plan,
                                          const plait_value *value) {
  return plait_plan_of(p, value)->block == plan->block ? plait_plan_of(p, value)->stage : NULL;
}

/* What one element of an op that can be inlined costs, in simple operations. */
int plait_inline_cost(const plait_op *op);

/* Calls `visit` for each use, by the op's regions on scalars, of a value from outside them. */
typedef void plait_value_visitor(void *context, plait_value *value);
void plait_visit_captures(const plait_planner *p, const plait_op *op, plait_value_visitor *visit,
                          void *context);

/* Calls `visit` for the storage that a step uses, some of it more than once. With `enters_regions`,
 * that includes whatever only the blocks inside a control step use. */
typedef void plait_storage_visitor(void *context, plait_storage *storage, bool is_written);
void plait_visit_storage(const plait_planner *p, const plait_step *step, bool enters_regions,
                         plait_storage_visitor *visit, void *context);

#endif
