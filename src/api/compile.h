/* Compiling and loading from a recipe, for the doors that have more to say than plait.h does. */
#ifndef PLAIT_API_COMPILE_H
#define PLAIT_API_COMPILE_H

#include "compiler/compiler.h"
#include "runtime/executable.h"

/* Compiling, analysing and saving all start from this, so that they get the same thunks. */
plait_compile_target plait_target_of(const plait_device *device);

/* As plait_compile(). */
plait_status plait_compile_for(plait_client *client, const plait_recipe *recipe,
                               plait_executable **executable);

/* As plait_load(): compiles for the client, whatever target or dump the recipe names. */
plait_status plait_load_recipe(plait_client *client, const plait_recipe *recipe,
                               const plait_load_options *options, plait_executable **executable);

/* Stands in for plait_compile_program(). */
typedef plait_status plait_program_maker(plait_arena *arena, const plait_recipe *recipe,
                                         const plait_compile_target *target, void *context,
                                         plait_program **program);

/* The same with a program from elsewhere, and a recipe that may be wrong. Without a client, the
 * executable is for the recipe's target, and is not loaded. */
plait_status plait_load_with(plait_client *client, const plait_recipe *recipe,
                             const plait_load_options *options, plait_program_maker *make,
                             void *context, plait_executable **executable);

#endif
