/* The calls that handlers make. Each takes one struct of arguments. */
#include <string.h>

#include "base/heap.h"
#include "runtime/ffi/registry.h"

/* Errors and futures */

static plait_status error_create(void *raw) {
  const struct {
    ffi_header header;
    const char *message;
    int code;
  } *args = raw;
  return plait_status_create((plait_code)args->code, args->message);
}

typedef struct {
  ffi_header header;
  plait_status error;
  const char *message;
} error_args;

static plait_status error_message(void *raw) {
  error_args *args = raw;
  args->message = plait_status_message(args->error);
  return NULL;
}

static plait_status error_destroy(void *raw) {
  plait_status_free(((error_args *)raw)->error);
  return NULL;
}

typedef struct {
  ffi_header header;
  plait_event *future;
  plait_status error;
} future_args;

/* One reference is for whoever completes it, and one for the call that waits. */
static plait_status future_create(void *raw) {
  future_args *args = raw;
  PLAIT_TRY(plait_event_create(&args->future));
  plait_event_retain(args->future);
  return NULL;
}

static plait_status complete(plait_event *future, plait_status status) {
  plait_event_complete(future, status);
  plait_event_release(future);
  return NULL;
}

static plait_status future_succeed(void *raw) {
  return complete(((future_args *)raw)->future, NULL);
}

static plait_status future_fail(void *raw) {
  future_args *args = raw;
  return complete(args->future, args->error);
}

/* Registration */

static plait_status copy_name(ffi_string name, char **copy) {
  *copy = plait_calloc(name.size + 1, 1);
  if (!*copy) return plait_out_of_memory();
  memcpy(*copy, name.data, name.size);
  return NULL;
}

static plait_status register_handler(void *raw) {
  const struct {
    ffi_header header;
    ffi_string name, platform;
    void *stages[FFI_STAGES];
  } *args = raw;
  char *name;
  PLAIT_TRY(copy_name(args->name, &name));
  plait_ffi_handler handler = {sizeof handler, args->stages[FFI_INSTANTIATE],
                               args->stages[FFI_PREPARE], args->stages[FFI_INITIALIZE],
                               args->stages[FFI_EXECUTE]};
  plait_status status = plait_ffi_register_handler(name, &handler);
  plait_free(name);
  return status;
}

static plait_status register_type(void *raw) {
  const struct {
    ffi_header header;
    ffi_string name;
    void *type_id;
    const void *type_info;
  } *args = raw;
  char *name;
  PLAIT_TRY(copy_name(args->name, &name));
  plait_status status = plait_ffi_register_type(name, args->type_id, args->type_info);
  plait_free(name);
  return status;
}

/* State */

typedef struct {
  ffi_header header;
  ffi_context *context;
  ffi_stage stage;
  const int64_t *type_id;
  void *object;
} state_args;

static plait_status check_state_args(const state_args *args) {
  if (args->header.struct_size >= sizeof *args && args->stage < FFI_EXECUTE) return NULL;
  return plait_errorf(PLAIT_UNIMPLEMENTED,
                      "state needs a handler built for FFI 0.3 or later, and "
                      "a stage before execute");
}

static plait_status state_set(void *raw) {
  const state_args *args = raw;
  PLAIT_TRY(check_state_args(args));
  ffi_state *place = &args->context->states[args->stage];
  if (args->stage != args->context->stage || place->object) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "a stage may set only its own state, once");
  }
  ffi_state state = {args->object, *args->type_id};
  PLAIT_TRY(plait_ffi_find_type(&state));
  *place = state;
  return NULL;
}

static plait_status state_get(void *raw) {
  state_args *args = raw;
  PLAIT_TRY(check_state_args(args));
  const ffi_state *state = &args->context->states[args->stage];
  if (!state->object || state->type_id != *args->type_id) {
    return plait_errorf(PLAIT_NOT_FOUND, "the handler has set no state of that type");
  }
  args->object = state->object;
  return NULL;
}

/* The execution context */

typedef struct {
  ffi_header header;
  ffi_context *context;
  union {
    int64_t run_id;
    int32_t device_ordinal;
    int64_t *thread_count;
    struct {
      void (*run)(void *context);
      void *context;
    } task;
    struct {
      size_t size, alignment;
      void *data;
    } allocation;
    struct {
      size_t size;
      void *data;
    } freed;
    struct {
      const int64_t *type_id;
      void *data;
    } user;
  };
} context_args;

static plait_status get_stream(void *raw) {
  (void)raw;
  return plait_errorf(PLAIT_UNIMPLEMENTED, "a handler runs on the host, and has no stream");
}

static plait_status get_user_data(void *raw) {
  context_args *args = raw;
  const plait_execute_options *options = args->context->options;
  for (size_t i = 0; options && i < options->user_data_count; i++) {
    if (options->user_data[i].type_id != *args->user.type_id) continue;
    args->user.data = options->user_data[i].data;
    return NULL;
  }
  return plait_errorf(PLAIT_NOT_FOUND, "the execution has no user data of type %" PRId64,
                      *args->user.type_id);
}

static plait_status allocate(void *raw) {
  context_args *args = raw;
  size_t alignment = (size_t)plait_max((int64_t)args->allocation.alignment, sizeof(void *));
  args->allocation.data = plait_malloc_aligned(args->allocation.size, alignment);
  return args->allocation.data ? NULL : plait_out_of_memory();
}

static plait_status deallocate(void *raw) {
  plait_free(((context_args *)raw)->freed.data);
  return NULL;
}

/* A handler's task may block, which a pool worker must not. So it has one thread: its own. */
static plait_status thread_count(void *raw) {
  *((context_args *)raw)->thread_count = 1;
  return NULL;
}

static plait_status schedule(void *raw) {
  const context_args *args = raw;
  args->task.run(args->task.context);
  return NULL;
}

static plait_status run_id(void *raw) {
  context_args *args = raw;
  args->run_id = args->context->run_id;
  return NULL;
}

static plait_status device_ordinal(void *raw) {
  context_args *args = raw;
  args->device_ordinal = args->context->device_ordinal;
  return NULL;
}

const void *plait_ffi_api(void) {
  static const struct {
    ffi_header header;
    struct {
      ffi_header header;
      int major, minor;
    } version;
    const void *xla_internals;
    plait_status (*calls[18])(void *);
  } api = {
      .header = {sizeof api},
      .version = {{sizeof api.version}, 0, 3},
      .calls = {error_create, error_message, error_destroy, register_handler, get_stream,
                register_type, get_user_data, state_set, state_get, allocate, deallocate, schedule,
                thread_count, future_create, future_succeed, future_fail, run_id, device_ordinal},
  };
  return &api;
}
