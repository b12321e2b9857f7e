/* Opening a saved executable in two steps, for the doors that change its options in between. */
#ifndef PLAIT_API_SAVING_H
#define PLAIT_API_SAVING_H

#include "runtime/recipe.h"
#include "runtime/saved/container.h"

typedef struct {
  plait_recipe recipe;
  const plait_execute_options *execute_options; /* or NULL */
  plait_sections sections;
} plait_saved;

/* Inside plait_arena_run(). The result points into the file and the arena. */
plait_status plait_saved_read(plait_arena *arena, plait_bytes file, plait_saved *saved);

/* As plait_executable_deserialize(). The thunks are used only if they suit the recipe as it is. */
plait_status plait_saved_load(plait_client *client, const plait_saved *saved,
                              const plait_load_options *options, plait_executable **executable);

#endif
