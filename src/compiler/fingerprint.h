#ifndef PLAIT_COMPILER_FINGERPRINT_H
#define PLAIT_COMPILER_FINGERPRINT_H

#include "ir/ir.h"
#include "runtime/program.h"
#include "runtime/recipe.h"

/* A hash of what a compile starts from, which is the same in every process. It takes the module as
 * imported, and a program that has its formats. */
uint64_t plait_compile_fingerprint(const plait_module *module, const plait_recipe *recipe,
                                   const plait_settings *settings, const plait_program *program);

#endif
