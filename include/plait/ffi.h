/* Custom calls. Plait calls handlers that were written for XLA's foreign function interface, with
 * buffers in the host's memory. Registrations hold for the whole process, and are never undone. */
#ifndef PLAIT_FFI_H
#define PLAIT_FFI_H

#include "plait/collectives.h"
#include "plait/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each stage is an XLA_FFI_Handler *. Only `execute` is required. */
typedef struct {
  size_t struct_size;
  void *instantiate; /* once, as a program is compiled */
  void *prepare, *initialize, *execute;
} plait_ffi_handler;

/* Serves the custom calls of this name in programs compiled from now on. */
PLAIT_EXPORT plait_status plait_ffi_register_handler(const char *name,
                                                     const plait_ffi_handler *handler);

/* Declares a type of state that handlers keep. `type_id` is an XLA_FFI_TypeId *, which is given a
 * value if it has none, and `type_info` is an XLA_FFI_TypeInfo *. */
PLAIT_EXPORT plait_status plait_ffi_register_type(const char *name, void *type_id,
                                                  const void *type_info);

/* For handlers that work with other devices; see docs/sharding.md. `context` is the
 * XLA_FFI_ExecutionContext * of a stage that is under way. */

/* The device's position in the program, replica * partition_count + partition, and their number. */
PLAIT_EXPORT void plait_ffi_position(const void *context, int *position, int *count);

typedef struct {
  size_t struct_size;
  const int *positions; /* of the members, by rank, the caller among them; NULL for all, in order */
  int size;
  int barrier_count;  /* above 0 for a device communicator, with so many barriers within a host */
  size_t window_size; /* bytes on each member that all can read and write; zeros at first */
} plait_ffi_clique_request;

/* For the instantiate stage, once. A call that requests on one device must do so on all, and the
 * members of a clique must request alike. */
PLAIT_EXPORT plait_status plait_ffi_request_clique(void *context,
                                                   const plait_ffi_clique_request *request);

/* For later stages: the requested clique's group, and its windows by rank, which are NULL if it has
 * none. Plait owns both, and they last until the stage ends. Either pointer may be NULL. */
PLAIT_EXPORT plait_status plait_ffi_clique(void *context, plait_group **group,
                                           void *const **windows);

/* Likewise, on a GPU: the clique's ncclDevComm, for kernels that the handler launches itself. */
PLAIT_EXPORT plait_status plait_ffi_device_communicator(void *context, const void **communicator);

#ifdef __cplusplus
}
#endif

#endif
