/* Plait's C API: compile a StableHLO program, and run it on buffers. See docs/c-api.md.
 *
 * Any thread may use any handle. Handles may be destroyed in any order, even while work that uses
 * them is under way, and every destroy function accepts NULL. A call that fails changes nothing.
 * One that returns a status refuses a NULL that it cannot use; the others must not be given one.
 *
 * A struct that starts with `struct_size` may grow at its end, and no other struct ever changes.
 * Zero it, and set that field to its sizeof. Options may be NULL, which is the same as all zeros.
 * An enum may gain values. */
#ifndef PLAIT_PLAIT_H
#define PLAIT_PLAIT_H

#include "plait/collectives.h"
#include "plait/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". */
PLAIT_EXPORT const char *plait_version(void);

/* A client has devices, numbered from 0, each of which does its work in the order given. */

typedef struct plait_client plait_client;

typedef struct {
  size_t struct_size;
  const char *backend; /* "cpu" or "cuda"; NULL is PLAIT_BACKEND, or else "cpu" */
  int device_count;    /* in this process; 0 is one CPU device, or every GPU */

  /* For a job of several processes, whose devices are numbered process by process. All make their
   * clients at about the same time, and then execute shared programs in the same order. The store
   * serves no other job, and must work for as long as any handle of the client exists. */
  int process_index, process_count;
  const plait_store *store;
} plait_client_options;

PLAIT_EXPORT plait_status plait_client_create(const plait_client_options *options,
                                              plait_client **client);

typedef struct {
  size_t struct_size;
  int device_count; /* of all processes */
  int first_local_device, local_device_count;
  int reserved; /* zero */
} plait_client_info;

PLAIT_EXPORT void plait_client_describe(const plait_client *client, plait_client_info *info);

/* Makes the executions that are running or waiting fail soon with PLAIT_CANCELLED. */
PLAIT_EXPORT void plait_client_cancel(plait_client *client);

/* Cancels what is unfinished, without waiting for it. */
PLAIT_EXPORT void plait_client_destroy(plait_client *client);

/* A buffer is a tensor on one local device, which never changes. It may not be computed yet. */

typedef struct plait_buffer plait_buffer;

/* A program can take and give buffers of any kind. Those on the host use no device memory while no
 * execution needs them. */
typedef enum {
  PLAIT_DEVICE_MEMORY = 0,
  PLAIT_PINNED_HOST_MEMORY = 1,
  PLAIT_UNPINNED_HOST_MEMORY = 2,
} plait_memory_kind;

/* Where a tensor's elements lie, and in which order. Zeros are row-major, on the device. */
typedef struct {
  plait_memory_kind memory;
  const int *layout; /* the dimensions from minor to major, so {0, 1} is column-major; or NULL */
} plait_format;

/* The bytes of a dense tensor, for a shape that Plait has given or accepted. */
PLAIT_EXPORT size_t plait_shape_size(plait_shape shape);

/* Copies the data before it returns. `byte_strides` has a step for each dimension, which may be
 * zero or negative, or is NULL for dense, row-major data. */
PLAIT_EXPORT plait_status plait_buffer_from_host(plait_client *client, int device,
                                                 plait_shape shape, const void *data,
                                                 const int64_t *byte_strides,
                                                 plait_buffer **buffer);

/* The same, for a buffer of any format. */
PLAIT_EXPORT plait_status plait_buffer_from_host_as(plait_client *client, int device,
                                                    plait_shape shape, const void *data,
                                                    const int64_t *byte_strides,
                                                    plait_format format, plait_buffer **buffer);

/* Uses dense data where it lies, if the device can read it and it is aligned to 64 bytes, and
 * otherwise copies it. Plait never writes to it, and it must not change until Plait calls
 * release(context), from any thread. `release` may be NULL, and is not called after a failure. */
PLAIT_EXPORT plait_status plait_buffer_borrow(plait_client *client, int device, plait_shape shape,
                                              const void *data, void (*release)(void *context),
                                              void *context, plait_buffer **buffer);

/* Keeps the format, and does not wait for the buffer. */
PLAIT_EXPORT plait_status plait_buffer_copy(plait_buffer *buffer, int device, plait_buffer **copy);

/* The dimensions and the layout last as long as the buffer. A row-major layout is always NULL. */
PLAIT_EXPORT plait_shape plait_buffer_shape(const plait_buffer *buffer);
PLAIT_EXPORT plait_format plait_buffer_format(const plait_buffer *buffer);

/* Waits for the buffer and copies it out, row-major; `size` must be its size in bytes. If the
 * execution that was to compute it failed, this returns that failure. */
PLAIT_EXPORT plait_status plait_buffer_to_host(plait_buffer *buffer, void *data, size_t size);

/* A tuple is a buffer that holds no data, but owns other buffers, and destroys them with itself.
 * They are not tuples, and are in no other. */
PLAIT_EXPORT plait_status plait_tuple_create(plait_buffer *const *members, size_t count,
                                             plait_buffer **tuple);

/* Lends a member, or returns NULL if there is no such. */
PLAIT_EXPORT plait_buffer *plait_tuple_member(const plait_buffer *tuple, size_t position);

PLAIT_EXPORT void plait_buffer_destroy(plait_buffer *buffer);

/* An executable is a compiled program, usually loaded on some of a client's devices. */

typedef struct plait_executable plait_executable;

/* What products and convolutions do with f32 operands. Sums stay in f32. */
typedef enum {
  PLAIT_PRECISION_DEFAULT = 0, /* a CPU keeps all bits, and a GPU may round to TF32 */
  PLAIT_PRECISION_FULL = 1,    /* every device keeps all bits */
  PLAIT_PRECISION_TF32 = 2,    /* every device rounds to 10 bits of mantissa */
  PLAIT_PRECISION_BF16 = 3,    /* every device rounds to 7 */
} plait_precision;

/* How many devices each slice of a job has. A slice is a host. A count of zero says nothing. */
typedef struct {
  const int *sizes;
  size_t count;
} plait_slice_config;

typedef enum {
  PLAIT_OVERRIDE_STRING = 0, /* is parsed, if the option has another type */
  PLAIT_OVERRIDE_BOOL = 1,
  PLAIT_OVERRIDE_INT = 2,
  PLAIT_OVERRIDE_DOUBLE = 3,
} plait_override_type;

/* A value for one of the options in docs/options.md. Names that start with "xla_" are ignored. */
typedef struct {
  const char *name;
  plait_override_type type;
  union {
    const char *string;
    bool boolean;
    int64_t integer;
    double real;
  } value;
} plait_override;

/* The order of a parameter's dimensions in memory, as in plait_format. */
typedef struct {
  const int *minor_to_major; /* NULL leaves it to the program */
  size_t rank;
} plait_layout;

typedef struct {
  size_t struct_size;

  /* devices[r * partition_count + p] runs replica r of partition p; by default, the first ones. */
  const int *devices;
  size_t device_count;

  /* For a program that does not say. One that says more than 1 must agree, unless these are 0. */
  int replica_count, partition_count;

  /* One for each parameter, or none. */
  const plait_layout *parameter_layouts;
  size_t parameter_layout_count;

  bool parameters_are_tupled; /* lets an execution pass all its arguments as one tuple */
  bool is_portable;           /* for one device, which each execution chooses */

  /* An instruction set, such as "avx512", or a GPU, such as "sm_90", which need not be here. The
   * executable is then not loaded, and needs no client. */
  const char *target;

  plait_precision matrix_precision; /* of the products that state none */
  int64_t profile_version;          /* changes only the fingerprint */
  plait_slice_config slices;        /* it loads only on a client that has these */

  /* Applied in order, after the fields above. */
  const plait_override *overrides;
  size_t override_count;
} plait_compile_options;

/* Takes StableHLO as bytecode or text. It needs neither that nor the options afterwards. Without a
 * client or a target, the executable is for this machine's CPU, and is not loaded. */
PLAIT_EXPORT plait_status plait_compile(plait_client *client, const void *program, size_t size,
                                        const plait_compile_options *options,
                                        plait_executable **executable);

typedef struct {
  size_t struct_size;
  int origin;      /* is added to the number of every device that it was compiled for */
  bool recompiles; /* ignores the thunks of a saved executable, and so need not trust them */
  plait_slice_config slices; /* must be the compiled ones */
} plait_load_options;

/* Makes a second executable, loaded on a client whose devices are of the same kind. */
PLAIT_EXPORT plait_status plait_load(plait_client *client, const plait_executable *executable,
                                     const plait_load_options *options, plait_executable **loaded);

PLAIT_EXPORT void plait_executable_destroy(plait_executable *executable);

/* Inspection. Shapes, sizes and costs are those of one device, and all pointers last as long as the
 * executable. */

typedef struct {
  size_t code_bytes, constant_bytes;
  size_t parameter_bytes, result_bytes;
  size_t donated_bytes; /* counted in both of those, but allocated once */
  size_t scratch_bytes; /* needed while it runs */
  size_t peak_bytes;    /* parameters, results and scratch, less what is donated */
} plait_memory_stats;

typedef struct {
  size_t struct_size;
  const char *name;

  /* Of the program and the options. Source locations and the machine are no part of it. */
  uint64_t fingerprint;
  const plait_compile_options *options;

  size_t parameter_count, result_count;
  const plait_shape *parameters, *results;
  const plait_format *parameter_formats, *result_formats;
  plait_memory_stats device_memory, host_memory;

  int replica_count, partition_count;

  /* This process's, in the order of the options' `devices`. All of them if it is portable, and none
   * if it is not loaded. */
  size_t local_device_count;
  const int *local_devices;

  plait_slice_config slices; /* its client's, or else those of the options */
  int own_slice;

  /* NULL unless it was a saved executable whose thunks were not used, or that had such options. */
  const char *why_recompiled;
  const struct plait_execute_options *execute_options;
} plait_executable_info;

PLAIT_EXPORT void plait_executable_describe(const plait_executable *executable,
                                            plait_executable_info *info);

/* A dimension of a whole tensor is cut into `count` tiles, of which a partition has one. */
typedef struct {
  int64_t index, count;
} plait_tile;

/* How a parameter or result is sharded. `tiles` gets an entry for each dimension, and a last one
 * that counts the terms of a sum that is left to the caller, which is usually {0, 1}. */
PLAIT_EXPORT plait_status plait_executable_parameter_tiles(const plait_executable *executable,
                                                           size_t parameter, int partition,
                                                           plait_tile *tiles);
PLAIT_EXPORT plait_status plait_executable_result_tiles(const plait_executable *executable,
                                                        size_t result, int partition,
                                                        plait_tile *tiles);

/* A loop's body counts once, and so does the dearest branch of a conditional. */
typedef struct {
  double flops, transcendentals, bytes_accessed;
} plait_cost;

/* A thunk is a step of an executable. They are numbered from 0, each before those inside it. */
typedef struct {
  const char *kind;    /* such as "kernel", "routine" or "while" */
  const char *details; /* may be empty, as may the next */
  const char *source;  /* such as "model.py:41" */
  int depth;           /* how many thunks it is inside */
  plait_cost cost;     /* with that of the thunks inside it */
  size_t live_bytes;   /* of the scratch, in use while it runs */
} plait_thunk_info;

/* A part of the scratch, and the thunks from the first to the last that need it. */
typedef struct {
  size_t offset, size;
  size_t first_thunk, last_thunk;
} plait_scratch_block;

typedef struct {
  size_t struct_size;
  const char *text; /* the optimised program, and then its thunks */
  plait_cost cost;
  size_t thunk_count, block_count;
  const plait_thunk_info *thunks;
  const plait_scratch_block *blocks; /* the buffer assignment */
} plait_analysis;

/* The first call compiles the program again, so that nobody else pays for this. */
PLAIT_EXPORT plait_status plait_executable_analyze(plait_executable *executable,
                                                   plait_analysis *analysis);

/* A profile collects the times of thunks. A device finishes each timed thunk before the next. */

typedef struct plait_profile plait_profile;

PLAIT_EXPORT plait_status plait_profile_create(plait_profile **profile);

/* Collects every execution of the process that starts between the two, as well as those that name
 * the profile in their options. One profile at a time may be started. */
PLAIT_EXPORT plait_status plait_profile_start(plait_profile *profile);
PLAIT_EXPORT void plait_profile_stop(plait_profile *profile);

enum { PLAIT_WHOLE_EXECUTION = -1 };

/* The stream id of the spans of collectives that run beside other thunks. */
#define PLAIT_COMMUNICATION_STREAM INT64_MIN

typedef struct {
  plait_executable *executable; /* which the profile keeps alive */
  int64_t thunk;                /* its number, or PLAIT_WHOLE_EXECUTION */
  int64_t launch;               /* counts the client's calls of plait_execute(), from 1 */
  int device;
  int64_t stream_id;
  int64_t start, duration; /* in nanoseconds of CLOCK_MONOTONIC */
} plait_profile_span;

typedef struct {
  size_t struct_size;
  size_t span_count;
  const plait_profile_span *spans; /* by execution, and for each stream id by start */
  size_t dropped_count;            /* thunks beyond a million or so are only counted */
} plait_profile_info;

/* Of the executions that are done. The spans last until the profile is next read, or destroyed. */
PLAIT_EXPORT plait_status plait_profile_read(plait_profile *profile, plait_profile_info *info);

/* Stops it too. */
PLAIT_EXPORT void plait_profile_destroy(plait_profile *profile);

/* Execution */

/* A part of the tensor of a send or recv op. Tensors inside a program are row-major on every
 * device, so that is the order of the bytes. Even an empty tensor has one chunk. */
typedef struct {
  int device;
  int64_t channel;
  void *data; /* to be read for a send, and filled for a recv */
  size_t offset, size, total_size;
} plait_chunk;

/* The host's side of the ops of one channel. The callback is called on any thread until the
 * execution is done, and may block. A failure that it returns fails the execution. */
typedef struct {
  int64_t id;
  plait_status (*callback)(void *context, const plait_chunk *chunk);
  void *context;
  size_t chunk_size; /* in bytes, at most; 0 for whole tensors */
} plait_channel;

/* What a handler gets when it asks for user data of a type that plait/ffi.h has registered. */
typedef struct {
  int64_t type_id;
  void *data;
} plait_user_data;

typedef enum {
  PLAIT_AUTOMATIC = 0,    /* a quick program runs on the caller's thread, and any other does not */
  PLAIT_SYNCHRONOUS = 1,  /* the call returns when the execution is done */
  PLAIT_ASYNCHRONOUS = 2, /* it never runs on the caller's thread */
} plait_execute_mode;

/* The lists are not needed after the call. */
typedef struct plait_execute_options {
  size_t struct_size;

  /* Positions of arguments that stay usable, even if the program asks to have them donated. */
  const int64_t *kept_arguments;
  size_t kept_argument_count;

  const plait_channel *sends, *receives;
  size_t send_count, receive_count;

  const plait_user_data *user_data;
  size_t user_data_count;

  uint64_t launch_id; /* processes that execute together must pass the same */

  /* A device runs the executions of one id in order, and those of different ids side by side.
   * Programs with collectives still take turns. */
  int64_t stream_id;
  plait_execute_mode mode;
  int device; /* for a portable executable */

  bool arguments_are_tupled; /* each device has one argument, a tuple of the real ones */
  bool results_are_tupled;   /* and one result */
  bool checks_only_sizes;    /* takes an argument of any shape and layout for its bytes */

  plait_slice_config slices; /* must be the compiled ones */
  plait_profile *profile;
} plait_execute_options;

/* Starts the program, and fills `results` with new buffers. It may return before they are computed.
 * A failure after that reaches them, whatever is computed from them, and `done`, which may be NULL.
 *
 * Both lists have all the buffers of the first local device, then those of the next, and so on.
 * They must not overlap. A failure on one device is a failure on all.
 *
 * An argument that the program asks to have donated gives its memory to a result, and can then only
 * be destroyed. */
PLAIT_EXPORT plait_status plait_execute(plait_executable *executable,
                                        plait_buffer *const *arguments, size_t argument_count,
                                        const plait_execute_options *options,
                                        plait_buffer **results, size_t result_count,
                                        plait_event **done);

/* A saved executable opens with any later Plait, on any machine. See docs/format.md. */

typedef struct {
  size_t struct_size;
  /* Kept for whoever opens it, or NULL. They may have no callbacks, user data or profile. */
  const plait_execute_options *execute_options;
} plait_save_options;

/* After a failure or a crash, the file has its old contents. */
PLAIT_EXPORT plait_status plait_executable_save(const plait_executable *executable,
                                                const char *path,
                                                const plait_save_options *options);

/* Refuses a damaged file with PLAIT_DATA_LOSS. Without a client, the executable is not loaded, but
 * can tell how many devices it needs. */
PLAIT_EXPORT plait_status plait_executable_open(plait_client *client, const char *path,
                                                const plait_load_options *options,
                                                plait_executable **executable);

/* The same two, in memory. */
PLAIT_EXPORT plait_status plait_executable_serialize(const plait_executable *executable,
                                                     const plait_save_options *options, void **data,
                                                     size_t *size);
PLAIT_EXPORT void plait_serialized_free(void *data);
PLAIT_EXPORT plait_status plait_executable_deserialize(plait_client *client, const void *data,
                                                       size_t size,
                                                       const plait_load_options *options,
                                                       plait_executable **executable);

#ifdef __cplusplus
}
#endif

#endif
