/* Finds small steps that can run side by side. */
#ifndef PLAIT_COMPILER_PLAN_STRANDS_H
#define PLAIT_COMPILER_PLAN_STRANDS_H

#include "compiler/plan/plan.h"

/* Divides the start of a run of small steps into launches, none of which writes what another uses,
 * and appends them to `found`. Returns how many steps they hold, or 0 if that would not repay
 * waking other threads. */
int plait_find_strands(const plait_planner *p, plait_launch run, plait_launches *found);

/* How many steps at the start of the run do next to nothing. What follows often depends on them. */
int plait_count_light_steps(plait_launch run);

#endif
