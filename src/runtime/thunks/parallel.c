/* Kernels that do not depend on each other. Where a launch does its work on the calling thread, the
 * pool's threads share them. Otherwise, and in a profile, they run in order. */
#include "base/pool.h"
#include "runtime/saved/encoding.h"
#include "runtime/thunks/thunks.h"

typedef struct {
  plait_thunk base;
  size_t workspace_each;
} parallel_thunk;

typedef struct {
  const parallel_thunk *thunk;
  const plait_run *run;
  _Atomic(plait_status) failure; /* the first */
} job;

static void prepare(const plait_thunk *base, const plait_seat *seat, plait_requests *requests) {
  (void)seat;
  plait_request_workspace(
      requests, ((const parallel_thunk *)base)->workspace_each * (size_t)base->child_count);
}

static void run_child(void *context, int64_t child, int worker) {
  (void)worker;
  job *shared = context;
  plait_run run = *shared->run;
  run.workspace = (uint8_t *)run.workspace + (size_t)child * shared->thunk->workspace_each;
  plait_status failure = plait_thunk_execute(shared->thunk->base.children[child], &run);
  plait_status none = NULL;
  if (failure && !atomic_compare_exchange_strong(&shared->failure, &none, failure)) {
    plait_status_free(failure);
  }
}

static plait_status execute(const plait_thunk *thunk, const plait_run *run) {
  job shared = {(const parallel_thunk *)thunk, run};
  if (run->device->launches_on_caller && !run->recording) {
    plait_pool_run(thunk->child_count, run_child, &shared);
  } else {
    for (int i = 0; i < thunk->child_count; i++) run_child(&shared, i, 0);
  }
  return shared.failure;
}

plait_thunk *plait_read_parallel_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 0, r->child_count);
  for (int i = 0; i < r->child_count; i++) {
    plait_read_require(r->in, r->children[i]->vtable->read == plait_read_kernel_thunk,
                       "only kernels run side by side");
  }
  return plait_thunk_parallel(r->program, r->children, r->child_count);
}

plait_thunk *plait_thunk_parallel(plait_program *program, plait_thunk *const *kernels, int count) {
  static const plait_thunk_vtable vtable = {.name = "parallel",
                                            .prepare = prepare,
                                            .execute = execute,
                                            .read = plait_read_parallel_thunk};
  parallel_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, NULL, 0);
  thunk->base.children = PLAIT_COPY_ARRAY(program->arena, plait_thunk *, kernels, count);
  thunk->base.child_count = count;

  int64_t most_slices = 0;
  for (int i = 0; i < count; i++) most_slices = plait_max(most_slices, kernels[i]->slice_count);
  thunk->workspace_each = (size_t)most_slices * sizeof(void *);
  return &thunk->base;
}
