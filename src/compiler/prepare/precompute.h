/* Does the work that a program would repeat on its large constants, once, as it is compiled. */
#ifndef PLAIT_COMPILER_PREPARE_PRECOMPUTE_H
#define PLAIT_COMPILER_PREPARE_PRECOMPUTE_H

#include "compiler/compiler.h"
#include "ir/ir.h"

/* It takes time in proportion to the constants' size, and no new one is larger than its sources. */
plait_status plait_precompute(plait_module *module, plait_host_runner *run);

#endif
