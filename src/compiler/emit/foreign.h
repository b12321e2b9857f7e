/* Thunks for the ops that neither kernels nor routines carry out. */
#ifndef PLAIT_COMPILER_EMIT_FOREIGN_H
#define PLAIT_COMPILER_EMIT_FOREIGN_H

#include "compiler/plan/plan.h"

/* Every operand and result has storage, and no result shares any with an operand. `thunk` stays
 * NULL if there is nothing to do. Fails for an op that is not supported. */
plait_status plait_emit_foreign(plait_planner *p, const plait_op *op, plait_thunk **thunk);

#endif
