#include "runtime/ffi/custom_call.h"

#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "runtime/client.h"
#include "runtime/ffi/registry.h"
#include "runtime/saved/encoding.h"
#include "runtime/thunks/host_access.h"
#include "runtime/xla_types.h"

typedef struct {
  plait_thunk base;
  const char *target;
  int operand_count;
  const ffi_buffer *buffers; /* without their data */
  const int *kinds;
  ffi_dictionary attributes;
  plait_bytes encoded; /* until the program is loaded */
} call_thunk;

typedef struct {
  ffi_stages handler;
  ffi_state instance;
  plait_clique *clique;
} call_state;

/* Calling the handler */

/* The workspace holds a buffer for each slice, and then a pointer to each buffer. */
static size_t workspace_size(const plait_thunk *thunk) {
  return (size_t)thunk->slice_count * (sizeof(ffi_buffer) + sizeof(ffi_buffer *));
}

static ffi_call_frame make_frame(const call_thunk *thunk, ffi_context *context, void *workspace) {
  int count = thunk->base.slice_count, operand_count = thunk->operand_count;
  ffi_buffer *buffers = workspace;
  ffi_buffer **pointers = (ffi_buffer **)(buffers + count);
  for (int i = 0; i < count; i++) {
    buffers[i] = thunk->buffers[i];
    pointers[i] = &buffers[i];
  }
  ffi_header list = {sizeof(ffi_buffers)};
  return (ffi_call_frame){
      .header = {offsetof(ffi_call_frame, future)}, /* handlers insist on exactly this */
      .api = plait_ffi_api(),
      .context = context,
      .operands = {list, operand_count, thunk->kinds, pointers},
      .results = {list, count - operand_count, thunk->kinds, pointers + operand_count},
      .attributes = thunk->attributes,
  };
}

static plait_status call_stage(const call_thunk *thunk, const ffi_stages *handler, ffi_stage stage,
                               ffi_call_frame frame) {
  if (!handler->stages[stage]) return NULL;
  frame.stage = frame.context->stage = stage;
  plait_status status = handler->stages[stage](&frame);
  if (frame.future) {
    status = plait_status_first(status, plait_event_wait(frame.future));
    plait_event_release(frame.future);
  }
  return status ? plait_status_wrap(status, "%s", thunk->target) : NULL;
}

static int ordinal_of(const plait_seat *seat) {
  return seat->device_ids[seat->position] - seat->client->first_local;
}

static void destroy_state(ffi_state state) {
  if (state.object && state.destroy) state.destroy(state.object);
}

/* The stages */

static void prepare(const plait_thunk *thunk, const plait_seat *seat, plait_requests *requests) {
  (void)seat;
  plait_request_workspace(requests, workspace_size(thunk));
}

static plait_status initialize(const plait_thunk *base, const plait_seat *seat, void *raw_state) {
  const call_thunk *thunk = (const call_thunk *)base;
  call_state *state = raw_state;
  PLAIT_TRY(plait_ffi_find_handler(thunk->target, &state->handler));

  void *workspace = plait_malloc(workspace_size(base));
  if (!workspace) return plait_out_of_memory();
  ffi_context context = {.device_ordinal = ordinal_of(seat), .seat = seat};
  plait_status status =
      call_stage(thunk, &state->handler, FFI_INSTANTIATE, make_frame(thunk, &context, workspace));
  state->instance = context.states[FFI_INSTANTIATE];
  state->clique = context.clique;
  plait_free(workspace);
  if (state->clique) plait_request_known_clique(seat, base, state->clique, context.needs);
  return status;
}

/* The last slice that is the same memory as slice `at`. So a result stands for its operand. */
static int owner_of(const plait_thunk *thunk, const plait_run *run, int at) {
  plait_slice slice = thunk->slices[at];
  int last = thunk->slice_count - 1;
  while (thunk->slices[last].size != slice.size ||
         plait_run_address(run, thunk->slices[last]) != plait_run_address(run, slice)) {
    last--;
  }
  return last;
}

static plait_status open_buffers(const call_thunk *thunk, const plait_run *run,
                                 ffi_buffer *buffers) {
  const plait_thunk *base = &thunk->base;
  for (int i = base->slice_count - 1; i >= 0; i--) {
    int owner = run->device->shares_host_memory ? i : owner_of(base, run, i);
    if (owner == i) PLAIT_TRY(plait_host_open(run, base->slices[i], &buffers[i].data));
    buffers[i].data = buffers[owner].data;
  }
  return NULL;
}

static plait_status close_buffers(const call_thunk *thunk, const plait_run *run,
                                  ffi_buffer *buffers, plait_status status) {
  const plait_thunk *base = &thunk->base;
  if (run->device->shares_host_memory) return status;
  for (int i = 0; i < base->slice_count; i++) {
    if (owner_of(base, run, i) != i) continue;
    bool is_written = !status && i >= thunk->operand_count;
    status = plait_status_first(
        status, plait_host_close(run, base->slices[i], buffers[i].data, is_written));
  }
  return status;
}

static plait_status execute(const plait_thunk *base, const plait_run *run) {
  const call_thunk *thunk = (const call_thunk *)base;
  const call_state *state = plait_run_state(run, base);
  ffi_context context = {.states = {state->instance},
                         .run_id = run->id,
                         .options = run->options,
                         .device_ordinal = ordinal_of(run->seat),
                         .seat = run->seat,
                         .clique = state->clique};
  ffi_call_frame frame = make_frame(thunk, &context, run->workspace);

  plait_status status = open_buffers(thunk, run, run->workspace);
  for (ffi_stage stage = FFI_PREPARE; stage < FFI_STAGES && !status; stage++) {
    status = call_stage(thunk, &state->handler, stage, frame);
  }
  destroy_state(context.states[FFI_INITIALIZE]);
  destroy_state(context.states[FFI_PREPARE]);
  return plait_thunk_blame(base, close_buffers(thunk, run, run->workspace, status));
}

static void release(plait_device *device, void *state) {
  (void)device;
  destroy_state(((call_state *)state)->instance);
}

static void print(const plait_thunk *thunk, plait_text *text) {
  plait_text_printf(text, "%s", ((const call_thunk *)thunk)->target);
}

static void write_call(const plait_thunk *thunk, plait_thunk_writer *w) {
  plait_bytes encoded = ((const call_thunk *)thunk)->encoded;
  plait_text_append(w->out, encoded.data, encoded.size);
}

/* Making the thunk */

static ffi_dictionary make_dictionary(plait_arena *arena, const plait_call_attribute *dictionary);

static const ffi_string *make_string(plait_arena *arena, const void *data, size_t size) {
  ffi_string string = {PLAIT_COPY_ARRAY(arena, char, data, size), size};
  return PLAIT_COPY_ARRAY(arena, ffi_string, &string, 1);
}

static const void *make_attribute(plait_arena *arena, const plait_call_attribute *attribute,
                                  int *kind) {
  plait_bytes bytes = attribute->bytes;
  if (attribute->kind == PLAIT_CALL_DICTIONARY) {
    *kind = FFI_DICTIONARY;
    ffi_dictionary dictionary = make_dictionary(arena, attribute);
    return PLAIT_COPY_ARRAY(arena, ffi_dictionary, &dictionary, 1);
  }
  if (attribute->kind == PLAIT_CALL_STRING) {
    *kind = FFI_STRING;
    return make_string(arena, bytes.data, bytes.size);
  }

  int type = plait_xla_types[attribute->element];
  const void *data = PLAIT_COPY_ARRAY(arena, uint8_t, bytes.data, bytes.size);
  if (attribute->kind == PLAIT_CALL_SCALAR) {
    *kind = FFI_SCALAR;
    return PLAIT_COPY_ARRAY(arena, ffi_scalar, (&(ffi_scalar){type, data}), 1);
  }
  *kind = FFI_ARRAY;
  size_t count = bytes.size / (size_t)plait_elements[attribute->element].bytes;
  return PLAIT_COPY_ARRAY(arena, ffi_array, (&(ffi_array){type, count, data}), 1);
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const plait_call_attribute *)a)->name, ((const plait_call_attribute *)b)->name);
}

static ffi_dictionary make_dictionary(plait_arena *arena, const plait_call_attribute *dictionary) {
  int count = dictionary->item_count;
  plait_call_attribute *sorted =
      PLAIT_COPY_ARRAY(arena, plait_call_attribute, dictionary->items, count);
  qsort(sorted, (size_t)count, sizeof *sorted, compare_names);

  int *kinds = PLAIT_NEW_ARRAY(arena, int, count);
  ffi_dictionary made = {{sizeof made},
                         count,
                         kinds,
                         PLAIT_NEW_ARRAY(arena, const ffi_string *, count),
                         PLAIT_NEW_ARRAY(arena, const void *, count)};
  for (int i = 0; i < count; i++) {
    made.names[i] = make_string(arena, sorted[i].name, strlen(sorted[i].name));
    made.items[i] = make_attribute(arena, &sorted[i], &kinds[i]);
  }
  return made;
}

plait_thunk *plait_thunk_custom_call(plait_program *program, const plait_custom_call *call) {
  static const plait_thunk_vtable vtable = {
      .name = "custom_call",
      .state_size = sizeof(call_state),
      .prepare = prepare,
      .initialize = initialize,
      .execute = execute,
      .release = release,
      .print = print,
      .write = write_call,
      .read = plait_read_custom_call_thunk,
  };
  plait_arena *arena = program->arena;
  int count = call->operand_count + call->result_count;
  ffi_buffer *buffers = PLAIT_NEW_ARRAY(arena, ffi_buffer, count);
  int *kinds = PLAIT_NEW_ARRAY(arena, int, count);
  for (int i = 0; i < count; i++) {
    plait_shape shape = call->shapes[i];
    buffers[i] = (ffi_buffer){{sizeof *buffers},
                              plait_xla_types[shape.element],
                              NULL,
                              shape.rank,
                              PLAIT_COPY_ARRAY(arena, int64_t, shape.dims, shape.rank)};
    kinds[i] = FFI_BUFFER;
  }

  call_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, call->slices, count);
  thunk->target = plait_arena_printf(arena, "%s", call->target);
  thunk->operand_count = call->operand_count;
  thunk->buffers = buffers;
  thunk->kinds = kinds;
  thunk->attributes = make_dictionary(arena, &call->attributes);
  thunk->encoded = plait_custom_call_encode(program, call);
  return &thunk->base;
}
