/* What the thunks that use a clique have in common. */
#ifndef PLAIT_RUNTIME_THUNKS_CLIQUE_THUNK_H
#define PLAIT_RUNTIME_THUNKS_CLIQUE_THUNK_H

#include "collectives/call.h"
#include "runtime/cliques/clique.h"
#include "runtime/saved/encoding.h"
#include "runtime/thunks/collective.h"

enum { PLAIT_NOBODY = -1 };

typedef struct {
  plait_thunk base;
  int *devices; /* as in its plait_device_table, with any padding at the end of each row */
  int count, width;
  bool has_pairs; /* rather than groups; then its clique is that of all devices */
  plait_communication communication;
} plait_clique_thunk;

typedef struct {
  plait_clique *clique; /* NULL if the device is in no group */
  int source, target;   /* by the pairs */
  plait_task **tasks;   /* of an asynchronous collective */
} plait_clique_state;

void plait_clique_thunk_set_devices(plait_program *program, plait_clique_thunk *thunk,
                                    plait_device_table table);

/* Of the clique that the seat is in, or of size zero. It looks only at the seat's place. */
plait_clique_key plait_clique_thunk_key(const plait_clique_thunk *thunk, const plait_seat *seat);

/* For vtables, with a plait_clique_state. */
void plait_clique_thunk_prepare(const plait_thunk *thunk, const plait_seat *seat,
                                plait_requests *requests);
plait_status plait_clique_thunk_initialize(const plait_thunk *thunk, const plait_seat *seat,
                                           void *state);
void plait_clique_thunk_print(const plait_thunk *thunk, plait_text *text);

/* Reading fails unless the devices are the program's, and none has two places in the groups, or on
 * one side of the pairs. */
void plait_write_device_table(const plait_thunk *thunk, plait_thunk_writer *w);
plait_device_table plait_read_device_table(plait_thunk_reader *r, bool has_pairs);

static inline plait_span plait_run_span(const plait_run *run, plait_slice slice,
                                        plait_element element) {
  int64_t count = plait_elements_in(slice.size, element);
  return (plait_span){plait_run_address(run, slice), count, element};
}

/* A device with groups of its own orders their operations on its stream. Otherwise the host does,
 * and has to wait for the stream first. */
static inline plait_status plait_run_ready_for_group(const plait_run *run) {
  return run->device->groups ? NULL : plait_stream_synchronize(run->stream);
}

static inline plait_mode plait_run_mode(const plait_run *run, bool is_async) {
  if (!run->device->groups) return (plait_mode){.sync_op = !is_async};
  return (plait_mode){!is_async, !is_async, run->stream};
}

/* The group for spans in the device's memory. */
static inline plait_group *plait_clique_data_group(const plait_clique *clique) {
  return clique->device_group ? clique->device_group : clique->group;
}

/* After plait_run_ready_for_group(). */
plait_status plait_run_fill_with_zeros(const plait_run *run, plait_slice slice);

#endif
