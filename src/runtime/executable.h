/* A program, loaded on its devices. It never changes, so any number of threads may execute it. */
#ifndef PLAIT_RUNTIME_EXECUTABLE_H
#define PLAIT_RUNTIME_EXECUTABLE_H

#include "runtime/allocation.h"
#include "runtime/recipe.h"
#include "runtime/thunk.h"

/* What the program has on one device of this process. */
typedef struct {
  plait_seat seat;
  plait_executor *executor;
  plait_allocation *constants;
  uint8_t *state;
} plait_instance;

struct plait_executable {
  plait_references references;
  plait_client *client; /* NULL if it is not loaded, and then it has no instances */
  plait_device *device; /* one of the client's, which are alike, or else a stand-in that it owns */
  plait_program *program; /* its arena holds this struct too */
  plait_recipe recipe;
  const int *devices; /* by position */
  plait_slice_config slices;

  int thunk_count;
  plait_kernel_set *kernels;
  plait_requests requests;
  PLAIT_LIST(plait_instance) instances; /* in the order of their positions */
  int *instance_devices;

  /* That a launch took, summed over its devices. INT64_MAX until one has finished. */
  _Atomic int64_t last_nanoseconds;
  double inline_nanoseconds; /* the most that is worth running on the caller's thread */

  _Atomic(struct plait_kept_analysis *) analysis; /* once somebody has asked */
};

typedef struct plait_kept_analysis {
  plait_arena *arena; /* holds this struct too */
  plait_analysis findings;
} plait_kept_analysis;

/* Where a program is to be loaded: on a client, or for a stand-in device. */
typedef struct {
  plait_client *client;
  plait_device *stand_in; /* passes to the executable, once there is one */
  int origin;             /* is added to the number of every device */
} plait_destination;

/* Verifies the program, copies the recipe, loads the kernels and constants, and takes the thunks
 * through prepare and initialize. Call it inside plait_arena_run() on the arena that the program
 * was created from.
 *
 * `*executable` is set as soon as there is anything to undo. After a failure, or an unwinding, the
 * caller destroys it before the arena. */
plait_status plait_executable_assemble(plait_destination to, plait_program *program,
                                       const plait_recipe *recipe, plait_dump *dump,
                                       plait_executable **executable);

/* plait_executable_destroy() is the release. */
plait_executable *plait_executable_retain(plait_executable *executable);

#endif
