/* Buffers, beyond what plait/plait.h shows of them. */
#ifndef PLAIT_RUNTIME_BUFFER_H
#define PLAIT_RUNTIME_BUFFER_H

#include "base/shape.h"
#include "runtime/allocation.h"

struct plait_buffer {
  plait_executor *executor;
  _Atomic(plait_allocation *) allocation; /* NULL once deleted or donated; changes under the lock */
  plait_event *ready;
  plait_shape shape;
  plait_format format;

  /* Of a tuple, which is a token on no device. Otherwise NULL. */
  plait_buffer **members;
  size_t member_count;
  bool is_member; /* of a tuple, which will destroy it */

  int64_t dims[]; /* and then the layout, or the members */
};

/* A buffer that is ready, but has no allocation yet. The shape and format have been checked.
 * Returns NULL when memory runs out. */
plait_buffer *plait_buffer_create(plait_executor *executor, plait_shape shape, plait_format format);

/* A tuple whose members are all NULL, or NULL when memory runs out. */
plait_buffer *plait_tuple_create_empty(size_t count);

/* As plait_buffer_to_host(), but into any layout that has been checked, and without waiting. */
plait_status plait_buffer_download(plait_buffer *buffer, const int *layout, void *data, size_t size,
                                   plait_event **done);

/* As plait_buffer_copy(), into any kind of memory. */
plait_status plait_buffer_copy_to(plait_buffer *buffer, int device, plait_memory_kind memory,
                                  plait_buffer **copy);

/* Keeps the memory alive, and safe from donation, until plait_allocation_unpin(). */
plait_status plait_buffer_pin(plait_buffer *buffer, plait_allocation **allocation);

/* Gives up the memory, and keeps the handle. */
void plait_buffer_delete(plait_buffer *buffer);

plait_status plait_buffer_deleted_error(void);
plait_status plait_buffer_tuple_error(void);

#endif
