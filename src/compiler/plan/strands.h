/* Finds small steps that can run side by side. */
#ifndef PLAIT_COMPILER_PLAN_STRANDS_H
#define PLAIT_COMPILER_PLAN_STRANDS_H

#include "compiler/plan/plan.h"

/* Divides the first of a run of small steps into launches, none of which writes what another uses.
 * Returns how many steps that took, or 0 if it would not repay waking other threads. */
int plait_find_strands(const plait_planner *p, plait_launch run, plait_launches *found);

/* How many steps at the start of the run do next to nothing. What follows often depends on them. */
int plait_count_light_steps(plait_launch run);

#endif
