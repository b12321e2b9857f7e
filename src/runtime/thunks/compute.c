/* The thunks that hand one piece of work to the device. */
#include <string.h>

#include "device/routine_reach.h"
#include "runtime/client.h"
#include "runtime/saved/encoding.h"
#include "runtime/thunks/host_access.h"
#include "runtime/thunks/thunks.h"

static void request_addresses(const plait_thunk *thunk, const plait_seat *seat,
                              plait_requests *requests) {
  (void)seat;
  plait_request_workspace(requests, (size_t)thunk->slice_count * sizeof(void *));
}

/* Kernel */

typedef struct {
  plait_thunk base;
  int kernel;
  const char *name;
} kernel_thunk;

static plait_status execute_kernel(const plait_thunk *thunk, const plait_run *run) {
  return run->device->vtable->launch(run->stream, run->kernels, ((kernel_thunk *)thunk)->kernel,
                                     plait_run_addresses(run, thunk), run->cancelled);
}

static void print_kernel(const plait_thunk *base, plait_text *text) {
  const kernel_thunk *thunk = (const kernel_thunk *)base;
  plait_text_printf(text, "%d %s", thunk->kernel, thunk->name);
}

static void write_kernel(const plait_thunk *thunk, plait_thunk_writer *w) {
  plait_write_int(w->out, ((const kernel_thunk *)thunk)->kernel);
}

plait_thunk *plait_read_kernel_thunk(plait_thunk_reader *r) {
  int number = (int)plait_read_int(r->in, 0, r->program->sources.kernels.count - 1);
  const plait_kernel *kernel = r->program->sources.kernels.items[number];
  plait_read_arity(r, kernel->buffer_count, 0);
  PLAIT_EACH (node, kernel->body->nodes) {
    plait_read_require(
        r->in, node->op != PLAIT_K_BUFFER || node->memory->size <= r->slices[node->immediate].size,
        "a kernel's buffer is larger than its slice");
  }
  return plait_thunk_kernel(r->program, number, r->slices);
}

plait_thunk *plait_thunk_kernel(plait_program *program, int kernel, const plait_slice *buffers) {
  static const plait_thunk_vtable vtable = {
      .name = "kernel",
      .prepare = request_addresses,
      .execute = execute_kernel,
      .print = print_kernel,
      .write = write_kernel,
      .read = plait_read_kernel_thunk,
  };
  const plait_kernel *source = program->sources.kernels.items[kernel];
  kernel_thunk *thunk =
      plait_thunk_create(program, &vtable, sizeof *thunk, buffers, source->buffer_count);
  thunk->kernel = kernel;
  thunk->name = plait_arena_printf(program->arena, "%s", source->name ? source->name : "");
  return &thunk->base;
}

/* Routine. Its last slice is the workspace, and its state is a hold on the plan. */

typedef struct {
  plait_thunk base;
  plait_routine routine;
} routine_thunk;

static plait_status initialize_routine(const plait_thunk *thunk, const plait_seat *seat,
                                       void *hold) {
  plait_executor *executor = plait_client_executor(seat->client, seat->device_ids[seat->position]);
  return plait_plan_acquire(&executor->plans, seat->device,
                            &((const routine_thunk *)thunk)->routine, hold);
}

static plait_status execute_routine(const plait_thunk *thunk, const plait_run *run) {
  const plait_plan_hold *hold = plait_run_state(run, thunk);
  void **addresses = plait_run_addresses(run, thunk);
  return run->device->vtable->run(run->stream, hold->plan, addresses,
                                  addresses[thunk->slice_count - 1]);
}

static void release_routine(plait_device *device, void *hold) {
  plait_plan_release(device, hold);
}

static void print_routine(const plait_thunk *thunk, plait_text *text) {
  plait_routine_print(&((const routine_thunk *)thunk)->routine, text);
}

static void write_routine(const plait_thunk *thunk, plait_thunk_writer *w) {
  plait_write_words(w->out, &((const routine_thunk *)thunk)->routine, sizeof(plait_routine));
}

plait_thunk *plait_read_routine_thunk(plait_thunk_reader *r) {
  plait_routine routine;
  plait_reach reaches[PLAIT_ROUTINE_MAX_BUFFERS];
  plait_read_words(r->in, &routine, sizeof routine);
  plait_read_require(r->in, plait_routine_reach(&routine, reaches), "a routine is malformed");
  int count = plait_routine_operand_count(&routine) + plait_routine_result_count(&routine);
  plait_read_arity(r, count + 1, 0);
  for (int i = 0; i < count; i++) {
    plait_slice slice = r->slices[i];
    plait_read_require(r->in, slice.offset + reaches[i].first >= 0 && reaches[i].end <= slice.size,
                       "a routine reaches beyond its buffer");
  }

  plait_slice workspace = r->slices[count];
  plait_read_require(r->in,
                     plait_device_supports(r->device, &routine) &&
                         plait_device_workspace_size(r->device, &routine) <= (size_t)workspace.size,
                     "the device cannot run a routine in the workspace that it has");
  return plait_thunk_routine(r->program, &routine, r->slices, workspace);
}

plait_thunk *plait_thunk_routine(plait_program *program, const plait_routine *routine,
                                 const plait_slice *buffers, plait_slice workspace) {
  static const plait_thunk_vtable vtable = {
      .name = "routine",
      .state_size = sizeof(plait_plan_hold),
      .prepare = request_addresses,
      .initialize = initialize_routine,
      .execute = execute_routine,
      .release = release_routine,
      .print = print_routine,
      .write = write_routine,
      .read = plait_read_routine_thunk,
  };
  plait_slice slices[PLAIT_ROUTINE_MAX_BUFFERS + 1];
  int count = plait_routine_operand_count(routine) + plait_routine_result_count(routine);
  memcpy(slices, buffers, (size_t)count * sizeof *slices);
  slices[count] = workspace;

  routine_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, slices, count + 1);
  thunk->routine = *routine;
  return &thunk->base;
}

/* Execution count. It is the one state that changes, and executions may overlap. */

static plait_status execute_count(const plait_thunk *thunk, const plait_run *run) {
  uint32_t count = atomic_fetch_add((_Atomic uint32_t *)plait_run_state(run, thunk), 1);
  void *data = NULL;
  plait_status status = plait_host_open(run, thunk->slices[0], &data);
  if (!status) memcpy(data, &count, sizeof count);
  return plait_status_first(status, plait_host_close(run, thunk->slices[0], data, !status));
}

plait_thunk *plait_read_execution_count_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 1, 0);
  plait_read_require(r->in, r->slices[0].size == sizeof(uint32_t), "a count is not a ui32");
  return plait_thunk_execution_count(r->program, r->slices[0]);
}

plait_thunk *plait_thunk_execution_count(plait_program *program, plait_slice to) {
  static const plait_thunk_vtable vtable = {
      .name = "execution_count",
      .state_size = sizeof(_Atomic uint32_t),
      .execute = execute_count,
      .read = plait_read_execution_count_thunk,
  };
  return plait_thunk_create(program, &vtable, sizeof(plait_thunk), &to, 1);
}

/* Copy */

static plait_status execute_copy(const plait_thunk *thunk, const plait_run *run) {
  void *to = plait_run_address(run, thunk->slices[0]);
  const void *from = plait_run_address(run, thunk->slices[1]);
  if (to == from) return NULL;
  return run->device->vtable->copy(run->stream, PLAIT_ON_DEVICE, to, from,
                                   (size_t)thunk->slices[0].size);
}

plait_thunk *plait_read_copy_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 2, 0);
  plait_read_require(r->in, r->slices[0].size == r->slices[1].size, "a copy's sizes differ");
  return plait_thunk_copy(r->program, r->slices[0], r->slices[1]);
}

plait_thunk *plait_thunk_copy(plait_program *program, plait_slice to, plait_slice from) {
  static const plait_thunk_vtable vtable = {
      .name = "copy", .execute = execute_copy, .read = plait_read_copy_thunk};
  assert(to.size == from.size);
  return plait_thunk_create(program, &vtable, sizeof(plait_thunk), (plait_slice[]){to, from}, 2);
}
