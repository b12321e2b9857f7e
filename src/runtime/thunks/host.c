/* The thunks that pass a tensor to or from the callbacks in the execute options. */
#include "runtime/saved/encoding.h"
#include "runtime/thunks/host_access.h"
#include "runtime/thunks/thunks.h"

typedef struct {
  plait_thunk base;
  int64_t channel;
  bool is_receive;
} transfer_thunk;

static void prepare(const plait_thunk *thunk, const plait_seat *seat, plait_requests *requests) {
  (void)thunk, (void)seat;
  requests->may_block = true;
}

static const plait_channel *find_channel(const transfer_thunk *thunk,
                                         const plait_execute_options *options) {
  const plait_channel *channels = thunk->is_receive ? options->receives : options->sends;
  for (size_t i = 0; i < (thunk->is_receive ? options->receive_count : options->send_count); i++) {
    if (channels[i].id == thunk->channel) return &channels[i];
  }
  return NULL;
}

static plait_status pass_chunks(const plait_channel *channel, plait_chunk chunk) {
  size_t most = channel->chunk_size ? channel->chunk_size : chunk.total_size;
  do {
    size_t left = chunk.total_size - chunk.offset;
    chunk.size = left < most ? left : most;
    PLAIT_TRY(channel->callback(channel->context, &chunk));
    chunk.data = (uint8_t *)chunk.data + chunk.size;
    chunk.offset += chunk.size;
  } while (chunk.offset < chunk.total_size);
  return NULL;
}

/* The callback is the caller's own code, so it gets the caller's floating-point mode. */
static plait_status call_back(const transfer_thunk *thunk, const plait_run *run, void *data) {
  const plait_channel *channel = find_channel(thunk, run->options);
  if (!channel) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no callback for channel %" PRId64,
                        thunk->channel);
  }
  plait_chunk whole = {run->seat->device_ids[run->seat->position], thunk->channel, data,
                       .total_size = (size_t)thunk->base.slices[0].size};
  plait_float_mode_restore(run->outer_float_mode);
  plait_status status = pass_chunks(channel, whole);
  plait_float_mode_enter();
  return status;
}

static plait_status execute(const plait_thunk *base, const plait_run *run) {
  const transfer_thunk *thunk = (const transfer_thunk *)base;
  void *data;
  plait_status status = plait_host_open(run, base->slices[0], &data);
  if (!status) status = call_back(thunk, run, data);
  plait_status closing = plait_host_close(run, base->slices[0], data, thunk->is_receive && !status);
  return plait_thunk_blame(base, plait_status_first(status, closing));
}

static void print(const plait_thunk *thunk, plait_text *text) {
  plait_text_printf(text, "channel %" PRId64, ((const transfer_thunk *)thunk)->channel);
}

static void write_transfer(const plait_thunk *base, plait_thunk_writer *w) {
  const transfer_thunk *thunk = (const transfer_thunk *)base;
  plait_write_int(w->out, thunk->channel);
  plait_write_int(w->out, thunk->is_receive);
}

plait_thunk *plait_read_host_transfer_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 1, 0);
  int64_t channel = plait_read_any_int(r->in);
  return plait_read_int(r->in, 0, 1) ? plait_thunk_receive(r->program, channel, r->slices[0])
                                     : plait_thunk_send(r->program, channel, r->slices[0]);
}

static const plait_thunk_vtable send_vtable = {
    .name = "send",
    .prepare = prepare,
    .execute = execute,
    .print = print,
    .write = write_transfer,
    .read = plait_read_host_transfer_thunk,
};
static const plait_thunk_vtable receive_vtable = {
    .name = "recv",
    .prepare = prepare,
    .execute = execute,
    .print = print,
    .write = write_transfer,
    .read = plait_read_host_transfer_thunk,
};

static plait_thunk *create(plait_program *program, const plait_thunk_vtable *vtable,
                           int64_t channel, plait_slice slice) {
  transfer_thunk *thunk = plait_thunk_create(program, vtable, sizeof *thunk, &slice, 1);
  thunk->channel = channel;
  thunk->is_receive = vtable == &receive_vtable;
  return &thunk->base;
}

plait_thunk *plait_thunk_send(plait_program *program, int64_t channel, plait_slice from) {
  return create(program, &send_vtable, channel, from);
}

plait_thunk *plait_thunk_receive(plait_program *program, int64_t channel, plait_slice to) {
  return create(program, &receive_vtable, channel, to);
}
