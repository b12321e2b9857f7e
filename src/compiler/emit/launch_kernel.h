#ifndef PLAIT_COMPILER_EMIT_LAUNCH_KERNEL_H
#define PLAIT_COMPILER_EMIT_LAUNCH_KERNEL_H

#include "compiler/plan/plan.h"

typedef struct {
  plait_kernel *kernel;
  PLAIT_LIST(plait_slice) buffers;
} plait_lowered_launch;

/* The kernel, in `arena`, of a launch that is small or is one step of loops. */
plait_lowered_launch plait_lower_launch(const plait_planner *p, plait_arena *arena,
                                        plait_launch launch);

#endif
