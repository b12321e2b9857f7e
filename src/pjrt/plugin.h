/* The objects behind PJRT's handles, and what the plugin's files share. */
#ifndef PLAIT_PJRT_PLUGIN_H
#define PLAIT_PJRT_PLUGIN_H

#include "base/format.h"
#include "pjrt/abi.h"
#include "pjrt/store.h"
#include "runtime/buffer.h"
#include "runtime/executable.h"

typedef struct pjrt_client pjrt_client;
typedef struct pjrt_device pjrt_device;

typedef struct {
  pjrt_device *device;
  plait_memory_kind kind;
} pjrt_memory;

/* It is its own description. */
struct pjrt_device {
  pjrt_client *client; /* NULL in a topology, where it is only a description */
  const char *kind;
  int id;
  plait_device_place place;
  plait_executor *executor; /* NULL if it is another process's */
  char name[32];
  pjrt_named_value slice_index;
  pjrt_memory memories[PLAIT_MEMORY_KIND_COUNT];
};

/* Fills in a description, and leaves the rest zero. */
void plait_pjrt_describe_device(pjrt_device *device, const char *kind, int id,
                                plait_device_place place);

static inline int plait_pjrt_memory_id(const pjrt_memory *memory) {
  return memory->device->id * PLAIT_MEMORY_KIND_COUNT + (int)memory->kind;
}

struct pjrt_client {
  plait_client *client;
  pjrt_store store;
  char version[128];

  /* By id, and then by kind. Every list of devices or memories that PJRT asks for is a part of the
   * last two. */
  pjrt_device *device_table;
  pjrt_device **devices;
  pjrt_memory **memories;
};

typedef struct {
  plait_buffer *buffer;
  pjrt_device *device;

  /* External references pin the allocation, which they may use even after the buffer is deleted. */
  _Atomic(plait_allocation *) pinned;
  atomic_int pin_count;
} pjrt_buffer;

/* The order of a tensor's dimensions, as the layouts extension hands it out. */
typedef struct {
  bool is_on_heap; /* so that its receiver frees it */
  int rank;
  const int *minor_to_major; /* NULL for row-major */
} pjrt_layout_handle;

/* Serves as both the loaded executable and the executable. */
typedef struct {
  plait_references references;
  plait_executable *executable;
  pjrt_client *client; /* NULL if it is not loaded */
  atomic_bool is_deleted;
  plait_executable_info info;

  /* The answers to PJRT's questions, which must last as long as the executable. */
  plait_arena *arena;
  pjrt_string assignment, fingerprint;
  size_t device_count;   /* none if it is portable */
  pjrt_device **devices; /* the local ones, as is the next list */
  struct pjrt_logical_id {
    int replica, partition;
  } * logical_ids;
  struct pjrt_signature {
    const char **shardings; /* NULL if the program has none */
    size_t *sharding_sizes;
    const char **memory_kinds;
    size_t *memory_kind_sizes;
    const pjrt_layout_handle **layouts;
    int *types;
    size_t *ranks;
    int64_t *dims; /* of all, one after another */
  } parameters, results;

  /* Made under the lock, when first asked for. */
  pthread_mutex_t lock;
  pjrt_string optimized_program, options;
  pjrt_named_value *costs;
} pjrt_executable;

/* Makes the handle of an executable, which it takes over even if that fails. */
plait_status plait_pjrt_executable_adopt(pjrt_client *client, plait_executable *executable,
                                         pjrt_executable **handle);

/* What a program is passed as. */
typedef struct {
  pjrt_header header;
  plait_bytes code;
  pjrt_string format;
} pjrt_program;

/* Takes a CompileOptionsProto. With a target, there is no client. */
plait_status plait_pjrt_compile(pjrt_client *client, const char *target,
                                const pjrt_program *program, plait_bytes options,
                                pjrt_executable **handle);

/* Each file fills its slots of the table. */
void plait_pjrt_add_client_calls(pjrt_call **calls);
void plait_pjrt_add_device_calls(pjrt_call **calls);
void plait_pjrt_add_topology_calls(pjrt_call **calls);
void plait_pjrt_add_buffer_calls(pjrt_call **calls);
void plait_pjrt_add_compile_calls(pjrt_call **calls);
void plait_pjrt_add_executable_calls(pjrt_call **calls);
void plait_pjrt_add_analysis_calls(pjrt_call **calls);
void plait_pjrt_add_execute_calls(pjrt_call **calls);
void plait_pjrt_add_serialize_calls(pjrt_call **calls);

/* The layouts extension leads to this one. */
typedef struct {
  pjrt_extension base;
  pjrt_call *parameters, *results;
} pjrt_shardings_extension;
extern const pjrt_shardings_extension plait_pjrt_shardings_extension;
const pjrt_extension *plait_pjrt_layouts_extension(void);

extern pjrt_error_maker *const plait_pjrt_make_error;
pjrt_call plait_pjrt_error_destroy, plait_pjrt_error_message, plait_pjrt_error_code;

/* Calls that several slots share. A client and a topology are asked for the name alike. */
pjrt_call plait_pjrt_do_nothing, plait_pjrt_platform_name;

pjrt_string plait_pjrt_string(const char *string);
bool plait_pjrt_string_is(pjrt_string string, const char *expected);

/* With a zero byte after it, on the heap. NULL when memory runs out. */
char *plait_pjrt_copy_string(pjrt_string string);

/* The deleter of whatever lasts long enough without one. */
void plait_pjrt_free_nothing(void *owner);

/* PJRT has tokens as empty arrays of booleans. */
plait_shape plait_pjrt_visible_shape(plait_shape shape);
int plait_pjrt_type(plait_element element);
plait_status plait_pjrt_shape(int type, pjrt_ints dims, plait_shape *shape);

/* Finds the dense layout that PJRT describes, which may be NULL. `room` has the shape's rank, and
 * holds the format's layout unless that is row-major. */
plait_status plait_pjrt_read_layout(plait_shape shape, const pjrt_layout *layout, int *room,
                                    plait_format *format);

/* A handle takes over its buffer, even if it cannot be made. The buffer may be NULL and follow
 * later. Destroying accepts NULL. */
plait_status plait_pjrt_buffer_create(pjrt_device *device, plait_buffer *buffer,
                                      pjrt_buffer **handle);
void plait_pjrt_buffer_destroy(pjrt_buffer *handle);

#endif
