#ifndef PLAIT_COMPILER_PLAN_PRINT_H
#define PLAIT_COMPILER_PLAN_PRINT_H

#include "compiler/plan/plan.h"

/* Lists the launches, steps and stages of a finished plan, and where each value is kept. */
void plait_plan_print(const plait_planner *p, plait_text *text);

#endif
