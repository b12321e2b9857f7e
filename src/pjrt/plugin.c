/* The plugin's table, and its calls for errors and events. */
#include "pjrt/plugin.h"

#include <string.h>

#include "base/heap.h"

pjrt_string plait_pjrt_string(const char *string) {
  return (pjrt_string){string, strlen(string)};
}

bool plait_pjrt_string_is(pjrt_string string, const char *expected) {
  return string.size == strlen(expected) && !memcmp(string.data, expected, string.size);
}

char *plait_pjrt_copy_string(pjrt_string string) {
  char *copy = plait_calloc(string.size + 1, 1);
  return copy && string.size ? memcpy(copy, string.data, string.size) : copy;
}

void plait_pjrt_free_nothing(void *owner) {
  (void)owner;
}

plait_status plait_pjrt_do_nothing(void *raw) {
  (void)raw;
  return NULL;
}

plait_status plait_pjrt_platform_name(void *raw) {
  struct {
    pjrt_header header;
    void *client_or_topology;
    pjrt_string name;
  } *args = raw;
  args->name = plait_pjrt_string("plait");
  return NULL;
}

/* Callers write their programs in the version named here, which stays readable for years. */
static plait_status plugin_attributes(void *raw) {
  struct {
    pjrt_header header;
    const pjrt_named_value *attributes;
    size_t count;
  } *args = raw;
  static const char name[] = "stablehlo_current_version";
  static const int64_t version[] = {1, 24, 0};
  static const pjrt_named_value attribute = {
      .header = {sizeof attribute},
      .name = {name, sizeof name - 1},
      .type = PJRT_VALUE_IS_INTS,
      .ints = version,
      .count = PLAIT_COUNT_OF(version),
  };
  args->attributes = &attribute;
  args->count = 1;
  return NULL;
}

/* Errors */

static plait_status make_error(int code, const char *message, size_t size) {
  return plait_errorf(code ? (plait_code)code : PLAIT_UNKNOWN, "%.*s", (int)size, message);
}

pjrt_error_maker *const plait_pjrt_make_error = make_error;

typedef struct {
  pjrt_header header;
  plait_status error;
  union {
    pjrt_string message;
    int code;
  };
} error_args;

plait_status plait_pjrt_error_destroy(void *raw) {
  plait_status_free(((error_args *)raw)->error);
  return NULL;
}

plait_status plait_pjrt_error_message(void *raw) {
  error_args *args = raw;
  args->message = plait_pjrt_string(plait_status_message(args->error));
  return NULL;
}

plait_status plait_pjrt_error_code(void *raw) {
  error_args *args = raw;
  args->code = (int)plait_status_code(args->error);
  return NULL;
}

/* Events */

typedef struct {
  void (*call)(plait_status owned, void *context);
  void *context;
} event_listener;

typedef struct {
  pjrt_header header;
  plait_event *event;
  union {
    bool is_ready;
    event_listener listener;
  };
} event_args;

static plait_status event_destroy(void *raw) {
  plait_event_release(((event_args *)raw)->event);
  return NULL;
}

static plait_status event_is_ready(void *raw) {
  event_args *args = raw;
  args->is_ready = plait_event_is_ready(args->event);
  return NULL;
}

static plait_status event_await(void *raw) {
  return plait_event_wait(((event_args *)raw)->event);
}

static void tell_listener(void *context, plait_status status) {
  event_listener listener = *(event_listener *)context;
  plait_free(context);
  listener.call(plait_status_clone(status), listener.context);
}

static plait_status event_on_ready(void *raw) {
  event_args *args = raw;
  event_listener *listener = plait_malloc(sizeof *listener);
  if (!listener) return plait_out_of_memory();
  *listener = args->listener;
  plait_status status = plait_event_on_ready(args->event, tell_listener, listener);
  if (status) plait_free(listener);
  return status;
}

/* The table */

#define AS_REFUSAL(name)                                                     \
  static plait_status refuse_##name(void *raw) {                             \
    (void)raw;                                                               \
    return plait_errorf(PLAIT_UNIMPLEMENTED, "Plait has no PJRT_%s", #name); \
  }
PJRT_CALLS(AS_REFUSAL)

#define AS_REFUSAL_SLOT(name) refuse_##name,
static pjrt_api api = {
    .header = {sizeof api},
    .version = {{sizeof api.version}, PJRT_MAJOR_VERSION, PJRT_MINOR_VERSION},
    .calls = {PJRT_CALLS(AS_REFUSAL_SLOT)},
};

static void fill_table(void) {
  pjrt_call **calls = api.calls;
  calls[PJRT_Plugin_Initialize] = plait_pjrt_do_nothing;
  calls[PJRT_Plugin_Attributes] = plugin_attributes;
  calls[PJRT_Error_Destroy] = plait_pjrt_error_destroy;
  calls[PJRT_Error_Message] = plait_pjrt_error_message;
  calls[PJRT_Error_GetCode] = plait_pjrt_error_code;
  calls[PJRT_Error_ForEachPayload] = plait_pjrt_do_nothing; /* our errors have none */
  calls[PJRT_Event_Destroy] = event_destroy;
  calls[PJRT_Event_IsReady] = event_is_ready;
  calls[PJRT_Event_Error] = event_await;
  calls[PJRT_Event_Await] = event_await;
  calls[PJRT_Event_OnReady] = event_on_ready;

  plait_pjrt_add_client_calls(calls);
  plait_pjrt_add_device_calls(calls);
  plait_pjrt_add_topology_calls(calls);
  plait_pjrt_add_buffer_calls(calls);
  plait_pjrt_add_compile_calls(calls);
  plait_pjrt_add_executable_calls(calls);
  plait_pjrt_add_analysis_calls(calls);
  plait_pjrt_add_execute_calls(calls);
  plait_pjrt_add_serialize_calls(calls);
  api.header.extensions = plait_pjrt_layouts_extension();
}

const pjrt_api *GetPjrtApi(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_table);
  return &api;
}
