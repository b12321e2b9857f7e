#include "runtime/thunks/collective.h"

#include "base/heap.h"
#include "collectives/group.h"
#include "runtime/profile.h"
#include "runtime/thunks/clique_thunk.h"

/* Collectives */

enum { MOST_TASKS = 2 };

typedef struct {
  plait_clique_thunk base;
  plait_collective_kind kind;
  plait_element element;
  plait_reduction reduction;
  bool is_async;
} collective_thunk;

static plait_status initialize_collective(const plait_thunk *thunk, const plait_seat *seat,
                                          void *memory) {
  plait_clique_state *state = memory;
  if (((const collective_thunk *)thunk)->is_async) {
    state->tasks = plait_calloc(MOST_TASKS, sizeof *state->tasks);
    if (!state->tasks) return plait_out_of_memory();
  }
  return plait_clique_thunk_initialize(thunk, seat, state);
}

/* An execution that fails between the start and the wait leaves its tasks behind. */
static void forget_tasks(const plait_clique_state *state) {
  for (int i = 0; state->tasks && i < MOST_TASKS; i++) {
    plait_task_release(state->tasks[i]);
    state->tasks[i] = NULL;
  }
}

static void release_collective(plait_device *device, void *memory) {
  (void)device;
  plait_clique_state *state = memory;
  forget_tasks(state);
  plait_free(state->tasks);
}

static plait_status permute(const plait_run *run, const plait_clique_state *state, plait_span input,
                            plait_span output, plait_mode mode) {
  plait_group *group = plait_clique_data_group(state->clique);
  size_t size = (size_t)output.count * (size_t)plait_elements[output.element].bytes;
  if (state->source == state->clique->rank)
    return run->device->vtable->copy(run->stream, PLAIT_ON_DEVICE, output.data, input.data, size);
  plait_task **tasks = state->tasks;
  plait_status status = NULL;
  plait_group_start();
  if (state->source != PLAIT_NOBODY)
    status = plait_recv(group, output, 0, -1, state->source, 0, mode, tasks);
  if (!status && state->target != PLAIT_NOBODY)
    status = plait_send(group, input, 0, -1, state->target, 0, mode, tasks ? tasks + 1 : NULL);
  if (status) plait_group_abort(group, plait_status_message(status));
  return plait_status_first(status, plait_group_end());
}

static plait_status launch(const collective_thunk *thunk, const plait_run *run) {
  const plait_thunk *base = &thunk->base.base;
  const plait_clique_state *state = plait_run_state(run, base);
  PLAIT_TRY(plait_run_ready_for_group(run));
  if (!state->clique) return plait_run_fill_with_zeros(run, base->slices[1]);

  forget_tasks(state);
  plait_group *group = plait_clique_data_group(state->clique);
  plait_span input = plait_run_span(run, base->slices[0], thunk->element);
  plait_span output = plait_run_span(run, base->slices[1], thunk->element);
  plait_mode mode = plait_run_mode(run, thunk->is_async);
  switch (thunk->kind) {
    case PLAIT_ALL_GATHER:
      return plait_all_gather(group, input, output, 0, -1, mode, state->tasks);
    case PLAIT_ALL_REDUCE:
      return plait_all_reduce(group, input, output, thunk->reduction, mode, state->tasks);
    case PLAIT_ALL_TO_ALL:
      return plait_all_to_all(group, input, output, NULL, NULL, mode, state->tasks);
    case PLAIT_BROADCAST:
      return plait_broadcast(group, input, output, 0, mode, state->tasks);
    case PLAIT_REDUCE_SCATTER:
      return plait_reduce_scatter(group, input, output, thunk->reduction, mode, state->tasks);
    default:
      if (state->source == PLAIT_NOBODY) PLAIT_TRY(plait_run_fill_with_zeros(run, base->slices[1]));
      return permute(run, state, input, output, mode);
  }
}

static plait_status execute_collective(const plait_thunk *thunk, const plait_run *run) {
  return plait_thunk_blame(thunk, launch((const collective_thunk *)thunk, run));
}

static void print_collective(const plait_thunk *thunk, plait_text *text) {
  if (((const collective_thunk *)thunk)->is_async) plait_text_printf(text, "start ");
  plait_clique_thunk_print(thunk, text);
}

static void write_collective(const plait_thunk *base, plait_thunk_writer *w) {
  const collective_thunk *thunk = (const collective_thunk *)base;
  plait_write_int(w->out, thunk->kind);
  plait_write_int(w->out, thunk->element);
  plait_write_int(w->out, thunk->reduction);
  plait_write_int(w->out, thunk->is_async);
  plait_write_device_table(base, w);
}

/* The process groups check the sizes of all but a permute. */
plait_thunk *plait_read_collective_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 2, 0);
  plait_collective collective = {.input = r->slices[0], .output = r->slices[1]};
  collective.kind = (plait_collective_kind)plait_read_int(r->in, 0, PLAIT_REDUCE_SCATTER);
  collective.element = (plait_element)plait_read_int(r->in, 0, PLAIT_TOKEN - 1);
  collective.reduction = (plait_reduction)plait_read_int(r->in, 0, PLAIT_REDUCE_XOR);
  collective.is_async = plait_read_int(r->in, 0, 1);
  bool is_permute = collective.kind == PLAIT_PERMUTE;
  collective.devices = plait_read_device_table(r, is_permute);
  plait_read_require(r->in, !is_permute || collective.input.size == collective.output.size,
                     "a permute's sizes differ");
  return plait_thunk_collective(r->program, &collective);
}

plait_thunk *plait_thunk_collective(plait_program *program, const plait_collective *collective) {
#define VTABLE(name)                                                                             \
  {                                                                                              \
    name, sizeof(plait_clique_state),                                                            \
        .prepare = plait_clique_thunk_prepare, .initialize = initialize_collective,              \
        .execute = execute_collective, .release = release_collective, .print = print_collective, \
        .write = write_collective, .read = plait_read_collective_thunk                           \
  }
  static const plait_thunk_vtable vtables[] = {
      [PLAIT_ALL_GATHER] = VTABLE("all_gather"),
      [PLAIT_ALL_REDUCE] = VTABLE("all_reduce"),
      [PLAIT_ALL_TO_ALL] = VTABLE("all_to_all"),
      [PLAIT_BROADCAST] = VTABLE("collective_broadcast"),
      [PLAIT_PERMUTE] = VTABLE("collective_permute"),
      [PLAIT_REDUCE_SCATTER] = VTABLE("reduce_scatter"),
  };
#undef VTABLE
  plait_slice slices[] = {collective->input, collective->output};
  collective_thunk *thunk =
      plait_thunk_create(program, &vtables[collective->kind], sizeof *thunk, slices, 2);
  plait_clique_thunk_set_devices(program, &thunk->base, collective->devices);
  thunk->base.has_pairs = collective->kind == PLAIT_PERMUTE;
  thunk->kind = collective->kind;
  thunk->element = collective->element;
  thunk->reduction = collective->reduction;
  thunk->is_async = collective->is_async;
  return &thunk->base.base;
}

/* Groups */

/* If the rest of a group were launched without it, the peers would only see ranks that disagree. */
static void tell_peers(const plait_thunk *thunk, const plait_run *run, plait_status failure) {
  for (int i = 0; i < thunk->child_count; i++) {
    const plait_clique_state *state = plait_run_state(run, thunk->children[i]);
    if (!state->clique) continue;
    plait_group_abort(plait_clique_data_group(state->clique), plait_status_message(failure));
  }
}

static plait_status execute_group(const plait_thunk *thunk, const plait_run *run) {
  plait_status status = NULL;
  plait_group_start();
  for (int i = 0; i < thunk->child_count && !status; i++)
    status = plait_thunk_execute(thunk->children[i], run);
  if (status) tell_peers(thunk, run, status);
  return plait_status_first(status, plait_thunk_blame(thunk, plait_group_end()));
}

plait_thunk *plait_read_collective_group_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 0, r->child_count);
  for (int i = 0; i < r->child_count; i++) {
    plait_read_require(r->in, r->children[i]->vtable->read == plait_read_collective_thunk,
                       "a group's member is not a collective");
  }
  return plait_thunk_collective_group(r->program, r->children, r->child_count);
}

plait_thunk *plait_thunk_collective_group(plait_program *program, plait_thunk *const *members,
                                          int count) {
  static const plait_thunk_vtable vtable = {.name = "collective_group",
                                            .execute = execute_group,
                                            .read = plait_read_collective_group_thunk};
  plait_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, NULL, 0);
  thunk->children = PLAIT_COPY_ARRAY(program->arena, plait_thunk *, members, count);
  thunk->child_count = count;
  return thunk;
}

typedef struct {
  plait_thunk base;
  const plait_thunk *group;
} wait_thunk;

static void record_tasks(const plait_thunk *thunk, const plait_run *run, plait_task *const *tasks) {
  int64_t start = INT64_MAX, end = 0;
  for (int i = 0; i < MOST_TASKS; i++) {
    if (!tasks[i] || !tasks[i]->is_done) continue;
    start = plait_min(start, tasks[i]->launched_at);
    end = plait_max(end, tasks[i]->ended_at);
  }
  if (end) plait_record_communication(run->recording, thunk, start, end);
}

static plait_status execute_wait(const plait_thunk *thunk, const plait_run *run) {
  const plait_thunk *group = ((const wait_thunk *)thunk)->group;
  plait_stream *calc_stream = plait_run_mode(run, true).calc_stream;
  for (int i = 0; i < group->child_count; i++) {
    const plait_clique_state *state = plait_run_state(run, group->children[i]);
    for (int k = 0; k < MOST_TASKS; k++) {
      if (!state->tasks[k]) continue;
      plait_status status = plait_task_wait_on_stream(state->tasks[k], calc_stream);
      PLAIT_TRY(plait_thunk_blame(group->children[i], status));
    }
    if (run->recording) record_tasks(group->children[i], run, state->tasks);
    forget_tasks(state);
  }
  return NULL;
}

static void write_wait(const plait_thunk *thunk, plait_thunk_writer *w) {
  plait_write_earlier_thunk(w, ((const wait_thunk *)thunk)->group);
}

plait_thunk *plait_read_collective_wait_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 0, 0);
  const plait_thunk *group = plait_read_earlier_thunk(r);
  bool is_async = group->vtable->read == plait_read_collective_group_thunk;
  for (int i = 0; is_async && i < group->child_count; i++) {
    is_async = ((const collective_thunk *)group->children[i])->is_async;
  }
  plait_read_require(r->in, is_async, "a wait is not for a group of asynchronous collectives");
  return plait_thunk_collective_wait(r->program, group);
}

plait_thunk *plait_thunk_collective_wait(plait_program *program, const plait_thunk *group) {
  static const plait_thunk_vtable vtable = {
      .name = "collective_wait",
      .execute = execute_wait,
      .write = write_wait,
      .read = plait_read_collective_wait_thunk,
  };
  wait_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, NULL, 0);
  thunk->group = group;
  return &thunk->base;
}
