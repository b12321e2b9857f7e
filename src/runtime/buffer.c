#include "runtime/buffer.h"

#include <string.h>

#include "base/format.h"
#include "base/heap.h"
#include "base/needed.h"

plait_buffer *plait_buffer_create(plait_executor *executor, plait_shape shape,
                                  plait_format format) {
  size_t rank = (size_t)shape.rank, layout_size = format.layout ? rank * sizeof(int) : 0;
  plait_buffer *made = plait_malloc(sizeof *made + rank * sizeof(int64_t) + layout_size);
  if (!made) return NULL;
  *made = (plait_buffer){.executor = executor,
                         .ready = plait_event_done(),
                         .shape = {shape.element, shape.rank, made->dims},
                         .format = format};
  plait_client_retain(executor->client);
  for (int i = 0; i < shape.rank; i++) made->dims[i] = shape.dims[i];
  if (format.layout) made->format.layout = memcpy(made->dims + rank, format.layout, layout_size);
  return made;
}

void plait_buffer_destroy(plait_buffer *buffer) {
  if (!buffer) return;
  for (size_t i = 0; i < buffer->member_count; i++) plait_buffer_destroy(buffer->members[i]);
  plait_allocation_release(buffer->allocation);
  plait_event_release(buffer->ready);
  if (buffer->executor) plait_client_release(buffer->executor->client);
  plait_free(buffer);
}

size_t plait_shape_size(plait_shape shape) {
  return (size_t)plait_shape_bytes(shape);
}

plait_shape plait_buffer_shape(const plait_buffer *buffer) {
  return buffer->shape;
}

plait_format plait_buffer_format(const plait_buffer *buffer) {
  return buffer->format;
}

plait_status plait_buffer_deleted_error(void) {
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the buffer has been deleted or donated");
}

plait_status plait_buffer_pin(plait_buffer *buffer, plait_allocation **allocation) {
  pthread_mutex_lock(&buffer->executor->client->lock);
  *allocation = buffer->allocation;
  if (*allocation) atomic_fetch_add(&plait_allocation_retain(*allocation)->pins, 1);
  pthread_mutex_unlock(&buffer->executor->client->lock);
  return *allocation ? NULL : plait_buffer_deleted_error();
}

void plait_buffer_delete(plait_buffer *buffer) {
  pthread_mutex_lock(&buffer->executor->client->lock);
  plait_allocation *allocation = atomic_exchange(&buffer->allocation, NULL);
  pthread_mutex_unlock(&buffer->executor->client->lock);
  plait_allocation_release(allocation);
}

/* Tuples */

plait_status plait_buffer_tuple_error(void) {
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the buffer is a tuple");
}

plait_buffer *plait_tuple_create_empty(size_t count) {
  if (count > INT32_MAX) return NULL;
  plait_buffer *made = plait_calloc(1, sizeof *made + count * sizeof(plait_buffer *));
  if (!made) return NULL;
  made->shape.element = PLAIT_TOKEN;
  made->members = (plait_buffer **)(void *)made->dims;
  made->member_count = count;
  return made;
}

/* Marks them all, or none. */
static plait_status claim_members(plait_buffer *const *members, size_t count) {
  size_t claimed = 0;
  for (; claimed < count; claimed++) {
    plait_buffer *member = members[claimed];
    if (!member || member->members || member->is_member) break;
    member->is_member = true;
  }
  if (claimed == count) return NULL;

  for (size_t i = 0; i < claimed; i++) members[i]->is_member = false;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "member %zu is NULL, a tuple, or in a tuple already",
                      claimed);
}

plait_status plait_tuple_create(plait_buffer *const *members, size_t count, plait_buffer **tuple) {
  if (count) PLAIT_NEED(members);
  PLAIT_NEED(tuple);
  plait_buffer *made = plait_tuple_create_empty(count);
  if (!made) return plait_out_of_memory();
  plait_status status = claim_members(members, count);
  if (status) {
    plait_buffer_destroy(made);
    return status;
  }
  for (size_t i = 0; i < count; i++) made->members[i] = members[i];
  *tuple = made;
  return NULL;
}

plait_buffer *plait_tuple_member(const plait_buffer *tuple, size_t position) {
  return position < tuple->member_count ? tuple->members[position] : NULL;
}
