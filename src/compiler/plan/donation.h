#ifndef PLAIT_COMPILER_PLAN_DONATION_H
#define PLAIT_COMPILER_PLAN_DONATION_H

#include "ir/ir.h"

/* For each of main's results, the donated parameter whose memory it takes, or PLAIT_NO_ALIAS. */
const int *plait_pair_donations(const plait_module *module);

#endif
