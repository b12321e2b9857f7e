/* A thunk is one step of a program. It never changes once compiled, and has three stages: prepare
 * says what it will need, initialize builds its state on one device, and execute puts its work on a
 * stream. This header is for those who write a kind of thunk; thunks/ has the kinds. */
#ifndef PLAIT_RUNTIME_THUNK_H
#define PLAIT_RUNTIME_THUNK_H

#include "base/float_mode.h"
#include "device/device.h"
#include "plait/plait.h"
#include "runtime/program.h"

/* What a program's thunks need of each execution. */
typedef struct {
  size_t workspace_size; /* on the host, for one thunk at a time */
  bool may_block; /* on its caller or on other devices, so each device needs a thread of its own */
  bool has_new_cliques; /* that can form without any other process */
} plait_requests;

typedef struct plait_clique_requests plait_clique_requests;
typedef struct plait_recording plait_recording;
typedef struct plait_thunk_writer plait_thunk_writer;
typedef struct plait_thunk_reader plait_thunk_reader;

/* One device's place in a program. */
typedef struct {
  plait_client *client;
  plait_device *device;
  const int *device_ids; /* by position */
  int position;          /* replica * partition_count + partition */
  int replica_count, partition_count;
  plait_clique_requests *cliques; /* see cliques/clique.h */
} plait_seat;

static inline int plait_seat_count(const plait_seat *seat) {
  return seat->replica_count * seat->partition_count;
}

/* One execution on one device. */
typedef struct {
  const plait_seat *seat;
  plait_device *device;
  plait_stream *stream;
  const plait_kernel_set *kernels;
  const uint8_t *state;

  void *const *blocks[PLAIT_SPACE_COUNT];
  void *workspace;

  int64_t id; /* of the launch, among those of its client */
  plait_float_mode outer_float_mode;
  const atomic_bool *cancelled;
  const plait_execute_options *options;
  plait_recording *recording; /* NULL unless it is profiled */
} plait_run;

/* Only `name`, `execute` and `read` are required. A thunk with children executes them; the other
 * stages reach every thunk through plait_thunk_visit(). The first two run as the program is loaded,
 * for one seat after another, so they must not wait for other devices. */
typedef struct {
  const char *name;
  size_t state_size;
  bool runs_one_child; /* rather than all of them */

  void (*prepare)(const plait_thunk *, const plait_seat *, plait_requests *);
  /* `state` starts zeroed. It is released even if this fails, or is never reached. */
  plait_status (*initialize)(const plait_thunk *, const plait_seat *, void *state);
  plait_status (*execute)(const plait_thunk *, const plait_run *);
  void (*release)(plait_device *, void *state);

  /* Whatever the name, slices and children do not say, on one line. */
  void (*print)(const plait_thunk *, plait_text *);

  /* For saved executables; see saved/encoding.h. */
  void (*write)(const plait_thunk *, plait_thunk_writer *);
  plait_thunk *(*read)(plait_thunk_reader *);
} plait_thunk_vtable;

/* The first member of every kind. */
struct plait_thunk {
  const plait_thunk_vtable *vtable;
  const plait_slice *slices; /* all the memory that it uses itself */
  plait_thunk **children;
  int slice_count, child_count;
  int number; /* in the order of a visit, once plait_thunk_number() has run */
  size_t state_offset;
  const char *source; /* such as "model.py:41", or NULL; in the program's arena */
};

/* Allocates a thunk of `size` bytes, and reserves its state. The slices are copied. */
void *plait_thunk_create(plait_program *program, const plait_thunk_vtable *vtable, size_t size,
                         const plait_slice *slices, int slice_count);

/* Until the program is loaded, a visitor may put another thunk in `*place`. */
typedef plait_status plait_thunk_visitor(plait_thunk **place, void *context);

/* Visits a thunk, and then the children of whatever is in its place. Stops at a failure. */
plait_status plait_thunk_visit(plait_thunk **place, plait_thunk_visitor *visitor, void *context);

/* Numbers a program's thunks, and returns how many there are. */
int plait_thunk_number(plait_thunk *root);

/* A line for it and for each thunk below it. */
void plait_thunk_print(const plait_thunk *thunk, int depth, plait_text *text);

/* Names the thunk and its source in a failure. Accepts NULL. */
plait_status plait_thunk_blame(const plait_thunk *thunk, plait_status status);

static inline void plait_request_workspace(plait_requests *requests, size_t size) {
  if (size > requests->workspace_size) requests->workspace_size = size;
}

/* In profile.c. It waits for the stream. */
plait_status plait_thunk_execute_timed(const plait_thunk *thunk, const plait_run *run);

static inline plait_status plait_thunk_execute(const plait_thunk *thunk, const plait_run *run) {
  if (__builtin_expect(run->recording != NULL, 0)) return plait_thunk_execute_timed(thunk, run);
  return thunk->vtable->execute(thunk, run);
}

static inline const void *plait_run_state(const plait_run *run, const plait_thunk *thunk) {
  return run->state + thunk->state_offset;
}

static inline void *plait_run_address(const plait_run *run, plait_slice slice) {
  return (uint8_t *)run->blocks[slice.space][slice.index] + slice.offset;
}

/* The addresses of a thunk's slices, in the workspace. */
static inline void **plait_run_addresses(const plait_run *run, const plait_thunk *thunk) {
  void **addresses = run->workspace;
  for (int i = 0; i < thunk->slice_count; i++) {
    addresses[i] = plait_run_address(run, thunk->slices[i]);
  }
  return addresses;
}

static inline bool plait_run_is_cancelled(const plait_run *run) {
  return atomic_load_explicit(run->cancelled, memory_order_relaxed);
}

#endif
