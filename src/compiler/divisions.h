/* Custom calls that their owner divides among devices, by giving a program for the tiles.
 *
 * The owner is asked once, before the compile, and its answers become part of the recipe. So an
 * executable can be compiled again after the owner is gone, or in another process. */
#ifndef PLAIT_COMPILER_DIVISIONS_H
#define PLAIT_COMPILER_DIVISIONS_H

#include "runtime/recipe.h"
#include "spmd/spmd.h"

typedef struct {
  bool (*knows)(const char *target);

  /* Changes the call's shardings as it sees fit, and gives a program in the module's arena. An
   * empty one returns its operands. */
  plait_status (*divide)(const plait_module *module, plait_divided_call *call,
                         plait_bytes *program);
} plait_call_owner;

/* Sets the recipe's divisions. Both functions run inside plait_arena_run(). */
plait_status plait_ask_for_divisions(plait_arena *arena, const plait_call_owner *owner,
                                     plait_recipe *recipe);

/* Gives the divider that repeats those answers, or NULL if there are none, and mixes them into
 * `hash`. The calls lose their configuration, which names something in the process that made them.
 */
plait_status plait_read_divisions(plait_module *module, plait_bytes divisions, uint64_t *hash,
                                  plait_call_divider **divider);

#endif
