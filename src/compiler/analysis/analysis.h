/* What a plan that has been emitted tells about its executable: text, costs and memory. */
#ifndef PLAIT_COMPILER_ANALYSIS_ANALYSIS_H
#define PLAIT_COMPILER_ANALYSIS_ANALYSIS_H

#include "compiler/plan/plan.h"

/* All that the result points to is in `arena`. */
plait_analysis plait_analyze(const plait_planner *p, plait_arena *arena);

/* Of each of the planner's emitted launches. A while or case thunk has no cost of its own. */
const plait_cost *plait_launch_costs(const plait_planner *p);

void plait_cost_add(plait_cost *sum, plait_cost more);
bool plait_cost_exceeds(plait_cost a, plait_cost b);

#endif
