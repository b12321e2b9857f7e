/* What the compiler's parts need to know about collectives. */
#ifndef PLAIT_COMPILER_COLLECTIVES_H
#define PLAIT_COMPILER_COLLECTIVES_H

#include "compiler/plan/plan.h"
#include "runtime/thunks/collective.h"

/* Whether it is one that can be grouped with others, and overlap other work. */
static inline bool plait_is_plain_collective(const plait_op *op) {
  return plait_op_has_trait(op, PLAIT_COLLECTIVE) && op->code != PLAIT_OP_RAGGED_ALL_TO_ALL;
}

/* Whether process groups have the reduction that the op's region describes. */
bool plait_find_reduction(const plait_op *op, plait_reduction *reduction);

/* The op's groups or pairs. */
plait_device_table plait_device_table_of(const plait_op *op);

/* Whether a stage can join a step of collectives, provided that it needs none of their results. */
bool plait_can_launch_together(const plait_planner *p, const plait_step *step,
                               const plait_stage *stage);

/* For a step of plain collectives. */
plait_status plait_emit_collectives(plait_planner *p, const plait_step *step, plait_thunk **thunk);

#endif
