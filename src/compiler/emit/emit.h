/* Turns a finished plan into the program's thunks and kernels. */
#ifndef PLAIT_COMPILER_EMIT_EMIT_H
#define PLAIT_COMPILER_EMIT_EMIT_H

#include "compiler/plan/plan.h"

/* Sets the program's root, and the planner's `emitted`. Fails for an op that nothing can run. */
plait_status plait_emit_thunks(plait_planner *p);

#endif
