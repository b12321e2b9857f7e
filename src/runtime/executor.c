#include "runtime/executor.h"

#include "base/heap.h"
#include "device/host_stream.h"
#include "runtime/client.h"

static plait_status start_queue(plait_queue *queue) {
  return plait_host_stream_create("plait-queue", &queue->stream);
}

plait_status plait_executor_start(plait_executor *executor) {
  executor->plans = PLAIT_EMPTY_PLAN_CACHE;
  return start_queue(&executor->queues);
}

void plait_executor_finish(plait_executor *executor) {
  plait_stream_destroy(executor->queues.stream);
  for (plait_queue *queue = executor->queues.next, *next; queue; queue = next) {
    next = queue->next;
    plait_stream_destroy(queue->stream);
    plait_free(queue);
  }
  plait_event_release(executor->last_turn);
  plait_stream_destroy(executor->spare_stream);
  if (executor->device) executor->device->vtable->destroy(executor->device);
}

static bool serves(const plait_queue *queue, int64_t stream_id) {
  return queue->count && queue->stream_id == stream_id;
}

int plait_executor_queued(const plait_executor *executor, int64_t stream_id) {
  for (const plait_queue *queue = &executor->queues; queue; queue = queue->next) {
    if (serves(queue, stream_id)) return queue->count;
  }
  return 0;
}

static plait_status add_queue_after(plait_queue *last) {
  plait_queue *made = plait_calloc(1, sizeof *made);
  plait_status status = made ? start_queue(made) : plait_out_of_memory();
  if (status) {
    plait_free(made);
  } else {
    last->next = made;
  }
  return status;
}

/* An id keeps its queue while it has anything queued, and otherwise takes the first empty one. */
plait_status plait_executor_find_queue(plait_executor *executor, int64_t stream_id,
                                       plait_queue **queue) {
  bool is_in_use = plait_executor_queued(executor, stream_id);
  plait_queue *found = &executor->queues;
  while (is_in_use ? !serves(found, stream_id) : found->count > 0) {
    if (!found->next) PLAIT_TRY(add_queue_after(found));
    found = found->next;
  }
  found->stream_id = stream_id;
  *queue = found;
  return NULL;
}

void plait_executor_drain(plait_executor *executor) {
  if (executor->client->forks != plait_forks()) return;
  for (plait_queue *queue = &executor->queues; queue; queue = queue->next) {
    if (plait_host_stream_is_current(queue->stream)) continue;
    plait_status_free(plait_stream_synchronize(queue->stream));
  }
}

plait_status plait_executor_borrow_stream(plait_executor *executor, plait_stream **stream) {
  *stream = atomic_exchange(&executor->spare_stream, NULL);
  return *stream ? NULL : executor->device->vtable->create_stream(executor->device, stream);
}

plait_status plait_executor_return_stream(plait_executor *executor, plait_stream *stream,
                                          plait_status status) {
  status = plait_status_first(status, plait_stream_synchronize(stream));
  plait_stream_destroy(atomic_exchange(&executor->spare_stream, stream));
  return status;
}

plait_status plait_executor_copy(plait_executor *executor, plait_copy_kind kind, void *to,
                                 const void *from, size_t size) {
  plait_stream *stream;
  PLAIT_TRY(plait_executor_borrow_stream(executor, &stream));
  return plait_executor_return_stream(executor, stream,
                                      executor->device->vtable->copy(stream, kind, to, from, size));
}
