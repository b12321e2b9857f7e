/* The thunks that are made of sends and receives between devices, and the device's own number. */
#include <string.h>

#include "runtime/thunks/clique_thunk.h"
#include "runtime/thunks/host_access.h"

static const plait_mode blocking = {.sync_op = true};

#define VTABLE(kind, run, writer, reader)                                                    \
  {                                                                                          \
    .name = (kind), .state_size = sizeof(plait_clique_state),                                \
    .prepare = plait_clique_thunk_prepare, .initialize = plait_clique_thunk_initialize,      \
    .execute = (run), .print = plait_clique_thunk_print, .write = (writer), .read = (reader) \
  }

/* Ragged all-to-all */

typedef struct {
  plait_clique_thunk base;
  int64_t row_size;
} ragged_thunk;

/* The slice `data` has the rows. The slice `offsets`, and the sizes in the next, say which. */
static plait_status find_rows(const plait_thunk *thunk, const plait_run *run, void *const *lists,
                              int data, int offsets, int at, plait_span *rows) {
  int64_t first = ((const int64_t *)lists[offsets])[at];
  int64_t count = ((const int64_t *)lists[offsets + 1])[at];
  plait_slice slice = thunk->slices[data];
  int64_t row_size = ((const ragged_thunk *)thunk)->row_size, available = slice.size / row_size;
  if (count < 0 || (count && (first < 0 || first > available - count))) {
    return plait_errorf(PLAIT_OUT_OF_RANGE,
                        "%" PRId64 " rows from row %" PRId64 " on do not fit the %s's %" PRId64,
                        count, first, data == PLAIT_RAGGED_INPUT ? "input" : "output", available);
  }
  slice.offset += count ? first * row_size : 0;
  slice.size = count * row_size;
  *rows = plait_run_span(run, slice, PLAIT_U8);
  return NULL;
}

static plait_status move_rows(const plait_thunk *thunk, const plait_run *run, void *const *lists,
                              plait_group *group) {
  plait_mode mode = plait_run_mode(run, false);
  int count = (int)(thunk->slices[PLAIT_RAGGED_SEND_SIZES].size / (int64_t)sizeof(int64_t));
  for (int i = 0; i < count; i++) {
    int peer = i / (count / plait_group_size(group));
    plait_span from = {0}, to = {0};
    PLAIT_TRY(
        find_rows(thunk, run, lists, PLAIT_RAGGED_INPUT, PLAIT_RAGGED_INPUT_OFFSETS, i, &from));
    PLAIT_TRY(
        find_rows(thunk, run, lists, PLAIT_RAGGED_OUTPUT, PLAIT_RAGGED_OUTPUT_OFFSETS, i, &to));
    PLAIT_TRY(plait_recv(group, to, 0, -1, peer, 0, mode, NULL));
    PLAIT_TRY(plait_send(group, from, 0, -1, peer, 0, mode, NULL));
  }
  return NULL;
}

static plait_status exchange_rows(const plait_thunk *thunk, const plait_run *run,
                                  void *const *lists) {
  const plait_clique_state *state = plait_run_state(run, thunk);
  plait_group *group = plait_clique_data_group(state->clique);
  plait_group_start();
  plait_status status = plait_thunk_blame(thunk, move_rows(thunk, run, lists, group));
  /* Otherwise the end could wait for what a peer, with a failure of its own, has left out. */
  if (status) plait_group_abort(group, plait_status_message(status));
  return plait_status_first(status, plait_thunk_blame(thunk, plait_group_end()));
}

static plait_status execute_ragged(const plait_thunk *thunk, const plait_run *run) {
  void *lists[PLAIT_RAGGED_SLICE_COUNT] = {0};
  plait_status status = NULL;
  for (int i = PLAIT_RAGGED_INPUT_OFFSETS; i < PLAIT_RAGGED_OUTPUT && !status; i++)
    status = plait_host_open(run, thunk->slices[i], &lists[i]);
  if (!status) status = exchange_rows(thunk, run, lists);
  for (int i = PLAIT_RAGGED_INPUT_OFFSETS; i < PLAIT_RAGGED_OUTPUT; i++)
    status = plait_status_first(status, plait_host_close(run, thunk->slices[i], lists[i], false));
  return status;
}

static void write_ragged(const plait_thunk *thunk, plait_thunk_writer *w) {
  plait_write_device_table(thunk, w);
  plait_write_int(w->out, ((const ragged_thunk *)thunk)->row_size);
}

plait_thunk *plait_read_ragged_all_to_all_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, PLAIT_RAGGED_SLICE_COUNT, 0);
  plait_device_table groups = plait_read_device_table(r, false);
  int64_t list_size = r->slices[PLAIT_RAGGED_SEND_SIZES].size;
  bool fits = list_size % (groups.width * (int64_t)sizeof(int64_t)) == 0 &&
              groups.count == r->program->replica_count * r->program->partition_count;
  for (int i = 0; i < groups.count; i++) fits &= groups.items[i] != PLAIT_NOBODY;
  for (int i = PLAIT_RAGGED_INPUT_OFFSETS; i < PLAIT_RAGGED_OUTPUT; i++) {
    fits &= r->slices[i].size == list_size;
  }
  plait_read_require(r->in, fits, "the lists of a ragged all-to-all do not suit its groups");
  return plait_thunk_ragged_all_to_all(r->program, groups, r->slices,
                                       plait_read_int(r->in, 1, INT64_MAX));
}

plait_thunk *plait_thunk_ragged_all_to_all(plait_program *program, plait_device_table groups,
                                           const plait_slice *slices, int64_t row_size) {
  static const plait_thunk_vtable vtable =
      VTABLE("ragged_all_to_all", execute_ragged, write_ragged, plait_read_ragged_all_to_all_thunk);
  ragged_thunk *thunk =
      plait_thunk_create(program, &vtable, sizeof *thunk, slices, PLAIT_RAGGED_SLICE_COUNT);
  plait_clique_thunk_set_devices(program, &thunk->base, groups);
  thunk->row_size = row_size;
  return &thunk->base.base;
}

/* Send and receive */

typedef struct {
  plait_clique_thunk base;
  int channel;
} transfer_thunk;

static int channel_of(const plait_thunk *thunk) {
  return ((const transfer_thunk *)thunk)->channel;
}

static plait_status execute_send(const plait_thunk *thunk, const plait_run *run) {
  const plait_clique_state *state = plait_run_state(run, thunk);
  if (state->target == PLAIT_NOBODY) return NULL;
  plait_slice from = thunk->slices[0];
  void *data;
  plait_status status = plait_host_open(run, from, &data);
  if (!status)
    status = plait_thunk_blame(
        thunk, plait_clique_post(state->clique, data, from.size, state->target, channel_of(thunk)));
  return plait_status_first(status, plait_host_close(run, from, data, false));
}

static plait_status execute_receive(const plait_thunk *thunk, const plait_run *run) {
  const plait_clique_state *state = plait_run_state(run, thunk);
  plait_span to = {NULL, thunk->slices[0].size, PLAIT_U8};
  plait_status status = plait_host_open(run, thunk->slices[0], &to.data);
  if (!status && state->source == PLAIT_NOBODY) {
    memset(to.data, 0, (size_t)to.count);
  } else if (!status) {
    status = plait_thunk_blame(thunk, plait_recv(state->clique->group, to, 0, -1, state->source,
                                                 channel_of(thunk), blocking, NULL));
  }
  return plait_status_first(status, plait_host_close(run, thunk->slices[0], to.data, !status));
}

static void write_transfer(const plait_thunk *thunk, plait_thunk_writer *w) {
  plait_write_device_table(thunk, w);
  plait_write_int(w->out, channel_of(thunk));
  plait_write_int(w->out, thunk->vtable->execute == execute_receive);
}

plait_thunk *plait_read_device_transfer_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 1, 0);
  plait_device_table pairs = plait_read_device_table(r, true);
  int channel = (int)plait_read_int(r->in, INT32_MIN, INT32_MAX);
  return plait_read_int(r->in, 0, 1)
             ? plait_thunk_device_receive(r->program, pairs, channel, r->slices[0])
             : plait_thunk_device_send(r->program, pairs, channel, r->slices[0]);
}

static plait_thunk *create_transfer(plait_program *program, const plait_thunk_vtable *vtable,
                                    plait_device_table pairs, int channel, plait_slice slice) {
  transfer_thunk *thunk = plait_thunk_create(program, vtable, sizeof *thunk, &slice, 1);
  plait_clique_thunk_set_devices(program, &thunk->base, pairs);
  thunk->base.has_pairs = true;
  thunk->base.communication = PLAIT_FOR_TRANSFERS;
  thunk->channel = channel;
  return &thunk->base.base;
}

plait_thunk *plait_thunk_device_send(plait_program *program, plait_device_table pairs, int channel,
                                     plait_slice from) {
  static const plait_thunk_vtable vtable =
      VTABLE("send", execute_send, write_transfer, plait_read_device_transfer_thunk);
  return create_transfer(program, &vtable, pairs, channel, from);
}

plait_thunk *plait_thunk_device_receive(plait_program *program, plait_device_table pairs,
                                        int channel, plait_slice to) {
  static const plait_thunk_vtable vtable =
      VTABLE("recv", execute_receive, write_transfer, plait_read_device_transfer_thunk);
  return create_transfer(program, &vtable, pairs, channel, to);
}

/* The device's number */

static plait_status execute_device_id(const plait_thunk *thunk, const plait_run *run) {
  return run->device->vtable->copy(run->stream, PLAIT_HOST_TO_DEVICE,
                                   plait_run_address(run, thunk->slices[0]), &run->seat->position,
                                   sizeof(int32_t));
}

plait_thunk *plait_read_device_id_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 1, 0);
  plait_read_require(r->in, r->slices[0].size == sizeof(int32_t), "a device's id is not an i32");
  return plait_thunk_device_id(r->program, r->slices[0]);
}

plait_thunk *plait_thunk_device_id(plait_program *program, plait_slice to) {
  static const plait_thunk_vtable vtable = {
      .name = "device_id", .execute = execute_device_id, .read = plait_read_device_id_thunk};
  return plait_thunk_create(program, &vtable, sizeof(plait_thunk), &to, 1);
}
