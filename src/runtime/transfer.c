/* Data on its way into, out of and between buffers. */
#include <string.h>

#include "base/format.h"
#include "base/heap.h"
#include "base/needed.h"
#include "runtime/buffer.h"

/* Either side that is NULL is memory of the host. */
static plait_status copy_bytes(const plait_allocation *target, void *to,
                               const plait_allocation *source, const void *from) {
  const plait_allocation *any = source ? source : target;
  bool to_device = target && !target->memory, from_device = source && !source->memory;
  if (!to_device && !from_device) {
    if (to && from) memcpy(to, from, any->size); /* an empty tensor needs no data */
    return NULL;
  }
  plait_copy_kind kind = PLAIT_ON_DEVICE;
  if (to_device != from_device) kind = to_device ? PLAIT_HOST_TO_DEVICE : PLAIT_DEVICE_TO_HOST;
  return plait_executor_copy((from_device ? source : target)->executor, kind, to, from, any->size);
}

/* From the host */

static plait_status check_host_tensor(plait_shape shape, const void *data) {
  if (shape.rank > 0 && !shape.dims) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the shape's dimensions are NULL");
  }
  PLAIT_TRY(plait_shape_check(shape));
  if (data || !plait_shape_bytes(shape)) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the data is NULL");
}

/* Makes a buffer that takes over the allocation, even if memory runs out and it returns NULL. */
static plait_buffer *adopt(plait_allocation *allocation, plait_shape shape, const int *layout) {
  plait_format format = {allocation->memory, layout};
  plait_buffer *made = plait_buffer_create(allocation->executor, shape, format);
  if (made) {
    made->allocation = allocation;
  } else {
    plait_allocation_release(allocation);
  }
  return made;
}

static bool lies_as(plait_shape shape, const int64_t *byte_strides, const int *layout) {
  int64_t dense[PLAIT_MAX_RANK];
  plait_layout_strides(shape, layout, dense);
  for (int d = 0; d < shape.rank; d++) {
    if (shape.dims[d] > 1 && byte_strides[d] != dense[d]) return false;
  }
  return true;
}

static plait_status fill(plait_buffer *buffer, const void *data, const int64_t *byte_strides) {
  const plait_allocation *allocation = buffer->allocation;
  const int *layout = buffer->format.layout;
  if (byte_strides ? lies_as(buffer->shape, byte_strides, layout) : !layout) {
    return copy_bytes(allocation, allocation->address, NULL, data);
  }
  int64_t row_major[PLAIT_MAX_RANK];
  plait_layout_strides(buffer->shape, NULL, row_major);
  bool is_direct = !plait_allocation_is_beyond_host(allocation);
  void *packed = is_direct ? allocation->address : plait_malloc(allocation->size);
  if (!packed) return plait_out_of_memory();
  plait_layout_pack(buffer->shape, byte_strides ? byte_strides : row_major, data, layout, packed);
  if (is_direct) return NULL;

  plait_status status = copy_bytes(allocation, allocation->address, NULL, packed);
  plait_free(packed);
  return status;
}

/* One whose memory holds nothing yet. */
static plait_status allocate(plait_client *client, int device, plait_shape shape,
                             plait_format format, plait_buffer **buffer) {
  plait_executor *executor;
  PLAIT_TRY(plait_client_find_executor(client, device, &executor));
  plait_allocation *allocation;
  size_t size = (size_t)plait_shape_bytes(shape);
  PLAIT_TRY(plait_allocation_create_in(executor, format.memory, size, &allocation));
  *buffer = adopt(allocation, shape, format.layout);
  return *buffer ? NULL : plait_out_of_memory();
}

/* Gives the buffer to the caller, unless filling it failed. */
static plait_status hand_over(plait_buffer *made, plait_status status, plait_buffer **buffer) {
  if (status) {
    plait_buffer_destroy(made);
  } else {
    *buffer = made;
  }
  return status;
}

plait_status plait_buffer_from_host_as(plait_client *client, int device, plait_shape shape,
                                       const void *data, const int64_t *byte_strides,
                                       plait_format format, plait_buffer **buffer) {
  PLAIT_NEED(client);
  PLAIT_NEED(buffer);
  PLAIT_TRY(check_host_tensor(shape, data));
  PLAIT_TRY(plait_format_check(shape.rank, &format));
  plait_buffer *made = NULL;
  PLAIT_TRY(allocate(client, device, shape, format, &made));
  return hand_over(made, fill(made, data, byte_strides), buffer);
}

plait_status plait_buffer_from_host(plait_client *client, int device, plait_shape shape,
                                    const void *data, const int64_t *byte_strides,
                                    plait_buffer **buffer) {
  return plait_buffer_from_host_as(client, device, shape, data, byte_strides, (plait_format){0},
                                   buffer);
}

plait_status plait_buffer_borrow(plait_client *client, int device, plait_shape shape,
                                 const void *data, void (*release)(void *), void *context,
                                 plait_buffer **buffer) {
  PLAIT_NEED(client);
  PLAIT_NEED(buffer);
  plait_executor *executor;
  PLAIT_TRY(plait_client_find_executor(client, device, &executor));
  if (!executor->device->shares_host_memory || !data || (uintptr_t)data % PLAIT_DEVICE_ALIGNMENT) {
    PLAIT_TRY(plait_buffer_from_host(client, device, shape, data, NULL, buffer));
    if (release) release(context);
    return NULL;
  }
  PLAIT_TRY(check_host_tensor(shape, data));
  plait_allocation *allocation;
  PLAIT_TRY(plait_allocation_borrow(executor, data, (size_t)plait_shape_bytes(shape), &allocation));
  *buffer = adopt(allocation, shape, NULL);
  if (!*buffer) return plait_out_of_memory();
  allocation->give_back = release;
  allocation->context = context;
  return NULL;
}

/* From a buffer, once it is ready */

/* How the elements change places on their way to the host. */
typedef struct {
  plait_shape shape;
  int64_t dims[PLAIT_MAX_RANK], byte_strides[PLAIT_MAX_RANK];
  int layout[PLAIT_MAX_RANK];
} reordering;

typedef struct transfer {
  plait_allocation *from;       /* pinned */
  plait_allocation *allocation; /* which holds `to`; NULL if that is the host's memory */
  void *to;
  reordering *order; /* or NULL */
  plait_event *done;

  /* Once its source has happened. */
  plait_status source_failure;
  struct transfer *next;
} transfer;

static void free_transfer(transfer *job) {
  if (job->from) plait_allocation_unpin(job->from);
  plait_allocation_release(job->allocation);
  plait_event_release(job->done);
  plait_free(job->order);
  plait_free(job);
}

static plait_status carry(const transfer *job) {
  const plait_allocation *from = job->from;
  const reordering *order = job->order;
  if (!order) return copy_bytes(job->allocation, job->to, from, from->address);

  void *near = plait_malloc(from->size);
  plait_status status = near ? copy_bytes(NULL, near, from, from->address) : plait_out_of_memory();
  if (!status) plait_layout_pack(order->shape, order->byte_strides, near, order->layout, job->to);
  plait_free(near);
  return status;
}

static void finish(transfer *job) {
  plait_status status = job->source_failure ? job->source_failure : carry(job);
  /* Whoever waited may donate the source straight away, so unpin it first. */
  plait_event *done = plait_event_retain(job->done);
  free_transfer(job);
  plait_event_complete(done, status);
  plait_event_release(done);
}

static void finish_now(void *context, plait_status source_status) {
  transfer *job = context;
  job->source_failure = plait_status_clone(source_status);
  finish(job);
}

/* A copy may be the source of the next, in a chain of any length. So a thread that is finishing one
 * takes up those that this wakes afterwards, and its stack does not grow. */
static void finish_in_turn(void *context, plait_status source_status) {
  static _Thread_local transfer *woken;
  static _Thread_local bool is_finishing;
  transfer *job = context;
  job->source_failure = plait_status_clone(source_status);
  job->next = woken;
  woken = job;
  if (is_finishing) return;

  is_finishing = true;
  while ((job = woken)) {
    woken = job->next;
    finish(job);
  }
  is_finishing = false;
}

static plait_status plan_order(const plait_buffer *from, const int *layout, reordering **order) {
  int rank = from->shape.rank;
  if (plait_layout_equal(rank, from->format.layout, layout)) return NULL;
  reordering *made = *order = plait_malloc(sizeof *made);
  if (!made) return plait_out_of_memory();
  made->shape = (plait_shape){from->shape.element, rank, made->dims};
  plait_layout_strides(from->shape, from->format.layout, made->byte_strides);
  for (int i = 0; i < rank; i++) {
    made->dims[i] = from->dims[i];
    made->layout[i] = plait_layout_dim(rank, layout, i);
  }
  return NULL;
}

static plait_status start_transfer(plait_buffer *from, plait_allocation *allocation, void *to,
                                   const int *layout, plait_event **done) {
  transfer *job = plait_malloc(sizeof *job);
  if (!job) return plait_out_of_memory();
  *job =
      (transfer){.allocation = allocation ? plait_allocation_retain(allocation) : NULL, .to = to};

  plait_status status = plan_order(from, layout, &job->order);
  if (!status) status = plait_buffer_pin(from, &job->from);
  if (!status) status = plait_event_create(&job->done);
  plait_event *event = status ? NULL : plait_event_retain(job->done);
  plait_event_callback *callback = plait_event_is_ready(from->ready) ? finish_now : finish_in_turn;
  if (!status) status = plait_event_on_ready(from->ready, callback, job);
  if (status) {
    plait_event_release(event);
    free_transfer(job);
    return status;
  }
  *done = event;
  return NULL;
}

plait_status plait_buffer_download(plait_buffer *buffer, const int *layout, void *data, size_t size,
                                   plait_event **done) {
  if (buffer->members) return plait_buffer_tuple_error();
  size_t needed = (size_t)plait_shape_bytes(buffer->shape);
  if (size != needed || (needed && !data)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the buffer has %zu bytes, but its destination %zu",
                        needed, data ? size : 0);
  }
  return start_transfer(buffer, NULL, data, layout, done);
}

plait_status plait_buffer_to_host(plait_buffer *buffer, void *data, size_t size) {
  PLAIT_NEED(buffer);
  plait_event *done = NULL;
  PLAIT_TRY(plait_buffer_download(buffer, NULL, data, size, &done));
  plait_status status = plait_event_wait(done);
  plait_event_release(done);
  return status;
}

plait_status plait_buffer_copy_to(plait_buffer *buffer, int device, plait_memory_kind memory,
                                  plait_buffer **copy) {
  if (buffer->members) return plait_buffer_tuple_error();
  plait_format format = {memory, buffer->format.layout};
  plait_buffer *made = NULL;
  PLAIT_TRY(allocate(buffer->executor->client, device, buffer->shape, format, &made));
  plait_allocation *allocation = made->allocation;
  return hand_over(
      made, start_transfer(buffer, allocation, allocation->address, format.layout, &made->ready),
      copy);
}

plait_status plait_buffer_copy(plait_buffer *buffer, int device, plait_buffer **copy) {
  PLAIT_NEED(buffer);
  PLAIT_NEED(copy);
  return plait_buffer_copy_to(buffer, device, buffer->format.memory, copy);
}
