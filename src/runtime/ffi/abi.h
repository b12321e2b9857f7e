/* What a handler of XLA's foreign function interface sees, declared from the layouts of its version
 * 0.3. Its errors are our statuses, and its futures are our events. */
#ifndef PLAIT_RUNTIME_FFI_ABI_H
#define PLAIT_RUNTIME_FFI_ABI_H

#include "device/event.h"
#include "runtime/cliques/clique.h"

typedef struct {
  size_t struct_size;
  void *extensions;
} ffi_header;

typedef enum { FFI_INSTANTIATE, FFI_PREPARE, FFI_INITIALIZE, FFI_EXECUTE, FFI_STAGES } ffi_stage;

enum { FFI_BUFFER = 1 };
enum { FFI_ARRAY = 1, FFI_DICTIONARY = 2, FFI_SCALAR = 3, FFI_STRING = 4 };

typedef struct {
  const char *data;
  size_t size;
} ffi_string;

typedef struct {
  int type;
  const void *value;
} ffi_scalar;

typedef struct {
  int type;
  size_t count;
  const void *items;
} ffi_array;

typedef struct {
  ffi_header header;
  int type;
  void *data;
  int64_t rank;
  const int64_t *dims;
} ffi_buffer;

typedef struct {
  ffi_header header;
  int64_t count;
  const int *kinds;
  ffi_buffer **items;
} ffi_buffers;

/* Sorted by name. */
typedef struct {
  ffi_header header;
  int64_t count;
  const int *kinds;
  const ffi_string **names;
  const void **items;
} ffi_dictionary;

/* What a handler left for its later stages. */
typedef struct {
  void *object;
  int64_t type_id;
  void (*destroy)(void *object);
} ffi_state;

/* Opaque to the handler, which passes it back. */
typedef struct {
  ffi_stage stage;
  ffi_state states[FFI_EXECUTE]; /* by the stage that set each */
  int64_t run_id;
  int device_ordinal;
  const plait_execute_options *options; /* NULL while it is instantiated */

  const plait_seat *seat;
  plait_clique *clique; /* if the handler has requested one */
  plait_clique_requirements needs;
} ffi_context;

typedef struct {
  ffi_header header;
  const void *api;
  ffi_context *context;
  ffi_stage stage;
  ffi_buffers operands, results;
  ffi_dictionary attributes;
  plait_event *future; /* set by a handler that finishes later */
} ffi_call_frame;

typedef plait_status ffi_handler(ffi_call_frame *);

typedef struct {
  ffi_handler *stages[FFI_STAGES];
} ffi_stages;

/* The table of calls that handlers make. */
const void *plait_ffi_api(void);

#endif
