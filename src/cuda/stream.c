#include "cuda/stream.h"

#include "base/heap.h"
#include "base/thread.h"
#include "cuda/copy.h"
#include "cuda/replay.h"
#include "device/host_stream.h"

enum { WATCH_NANOSECONDS = 100 * 1000 };

static void keep_failure(plait_cuda_stream *stream, plait_status status) {
  stream->failure = plait_status_first(stream->failure, status);
}

plait_status plait_cuda_stream_take_failure(plait_cuda_stream *stream) {
  plait_status status = stream->failure;
  stream->failure = NULL;
  return status;
}

/* Work on the GPU */

/* The batch is empty while there is host work, so it never has to wait for that. */
static plait_status enter_and_flush(plait_cuda_stream *stream) {
  PLAIT_TRY(plait_cuda_enter(stream->device));
  keep_failure(stream, plait_cuda_replay_flush(stream->replay, stream->handle));
  return NULL;
}

plait_status plait_cuda_stream_enter(plait_cuda_stream *stream) {
  if (stream->has_host_work) keep_failure(stream, plait_stream_synchronize(stream->host));
  stream->has_host_work = false;
  return enter_and_flush(stream);
}

plait_status plait_cuda_stream_follow(plait_cuda_stream *stream, plait_cuda_stream *leader) {
  PLAIT_TRY(plait_cuda_stream_enter(leader));
  PLAIT_TRY(plait_cuda_leave(PLAIT_DRIVER(cuEventRecord, leader->marker, leader->handle)));
  PLAIT_TRY(plait_cuda_stream_enter(stream));
  return plait_cuda_leave(
      PLAIT_DRIVER(cuStreamWaitEvent, stream->handle, leader->marker, CU_EVENT_WAIT_DEFAULT));
}

/* Spins at first, as the driver would, since most waits are short. */
static plait_status await(CUevent event, const atomic_bool *cancelled, _Atomic uint32_t *stop) {
  plait_signal never = {0};
  int64_t start = plait_now();
  while (cancelled && plait_driver.cuEventQuery(event) == CUDA_ERROR_NOT_READY) {
    if (*cancelled) *stop = 1;
    int64_t now = plait_now();
    if (now - start > WATCH_NANOSECONDS) plait_signal_sleep(&never, 0, now + WATCH_NANOSECONDS);
  }
  return PLAIT_DRIVER(cuEventSynchronize, event);
}

plait_status plait_cuda_stream_await(plait_cuda_stream *stream, CUevent event) {
  return await(event, stream->cancelled, stream->stop);
}

static plait_status await_gpu(plait_cuda_stream *stream) {
  PLAIT_TRY(plait_cuda_stream_enter(stream));
  plait_status status = PLAIT_DRIVER(cuEventRecord, stream->marker, stream->handle);
  if (!status) status = plait_cuda_stream_await(stream, stream->marker);
  return plait_cuda_leave(status);
}

static plait_status synchronize(plait_stream *base) {
  plait_cuda_stream *stream = (plait_cuda_stream *)base;
  keep_failure(stream, await_gpu(stream));
  keep_failure(stream, plait_stream_synchronize(stream->host));
  stream->cancelled = NULL;
  if (stream->stop) *stream->stop = 0;
  return plait_cuda_stream_take_failure(stream);
}

/* What kernels borrow */

static void free_workspace(plait_cuda_stream *stream) {
  plait_device *device = &stream->device->base;
  if (stream->workspace)
    device->vtable->deallocate(device, stream->workspace, stream->workspace_bytes);
  stream->workspace = NULL;
  stream->workspace_bytes = 0;
}

plait_status plait_cuda_stream_workspace(plait_cuda_stream *stream, size_t size, void **address) {
  if (size > stream->workspace_bytes) {
    keep_failure(stream, synchronize(&stream->base));
    free_workspace(stream);
    plait_device *device = &stream->device->base;
    PLAIT_TRY_IN(device->vtable->allocate(device, size, &stream->workspace),
                 "a kernel's workspace");
    stream->workspace_bytes = size;
  }
  *address = stream->workspace;
  return NULL;
}

static plait_status map_stop(plait_cuda_stream *stream) {
  void *flag = (void *)stream->stop;
  if (!flag)
    PLAIT_TRY(PLAIT_DRIVER(cuMemHostAlloc, &flag, sizeof *stream->stop, CU_MEMHOSTALLOC_DEVICEMAP));
  stream->stop = flag;
  *stream->stop = 0;
  return PLAIT_DRIVER(cuMemHostGetDevicePointer, &stream->stop_on_device, flag, 0);
}

plait_status plait_cuda_stream_watch(plait_cuda_stream *stream, const atomic_bool *cancelled,
                                     void **address) {
  if (!stream->stop_on_device) {
    PLAIT_TRY(plait_cuda_enter(stream->device));
    PLAIT_TRY(plait_cuda_leave(map_stop(stream)));
  }
  stream->cancelled = cancelled;
  *address = (void *)stream->stop_on_device;
  return NULL;
}

/* Work on the host. Each piece follows a milestone, which waits for the GPU to get that far. */

typedef struct {
  const plait_cuda_stream *stream;
  CUevent event;
  const atomic_bool *cancelled;
  plait_status failure; /* the stream's until then */
} milestone;

static plait_status reach(void *context) {
  milestone passed = *(milestone *)context;
  plait_free(context);
  if (!passed.event) return passed.failure;
  plait_status status = plait_cuda_enter(passed.stream->device);
  if (!status) {
    status = await(passed.event, passed.cancelled, passed.stream->stop);
    plait_driver.cuEventDestroy(passed.event);
    status = plait_cuda_leave(status);
  }
  return plait_status_first(passed.failure, status);
}

/* A fault of the GPU is the milestone's failure, so the host work behind it still happens. */
static plait_status queue_milestone(plait_cuda_stream *stream) {
  milestone *next = plait_calloc(1, sizeof *next);
  if (!next) return plait_out_of_memory();
  plait_status status = enter_and_flush(stream);
  if (!status) {
    status =
        PLAIT_DRIVER(cuEventCreate, &next->event, CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
    if (!status) status = PLAIT_DRIVER(cuEventRecord, next->event, stream->handle);
    status = plait_cuda_leave(status);
  }
  next->stream = stream;
  next->cancelled = stream->cancelled;
  stream->cancelled = NULL;
  next->failure = plait_status_first(plait_cuda_stream_take_failure(stream), status);

  status = plait_stream_call(stream->host, reach, next);
  if (status) keep_failure(stream, reach(next));
  return status;
}

static plait_status call(plait_stream *base, plait_host_function *function, void *context) {
  plait_cuda_stream *stream = (plait_cuda_stream *)base;
  PLAIT_TRY(queue_milestone(stream));
  stream->has_host_work = true;
  return plait_stream_call(stream->host, function, context);
}

plait_status plait_cuda_stream_consult(plait_cuda_stream *stream, plait_host_function *function,
                                       void *context) {
  return plait_stream_call(stream->host, function, context);
}

static plait_status record(plait_stream *base, plait_event *event) {
  plait_cuda_stream *stream = (plait_cuda_stream *)base;
  PLAIT_TRY(queue_milestone(stream));
  return plait_stream_record(stream->host, event);
}

static plait_status wait_for(plait_stream *base, plait_event *event) {
  plait_cuda_stream *stream = (plait_cuda_stream *)base;
  PLAIT_TRY(queue_milestone(stream));
  stream->has_host_work = true;
  return plait_stream_wait(stream->host, event);
}

/* Life */

static void release(plait_cuda_stream *stream) {
  plait_cuda_replay_destroy(stream->replay);
  plait_cuda_staging_destroy(stream->staging);
  free_workspace(stream);
  if (stream->stop) plait_driver.cuMemFreeHost((void *)stream->stop);
  if (stream->marker) plait_driver.cuEventDestroy(stream->marker);
  if (stream->handle) plait_driver.cuStreamDestroy(stream->handle);
  plait_stream_destroy(stream->host);
  plait_free(stream);
}

static void destroy(plait_stream *base) {
  plait_cuda_stream *stream = (plait_cuda_stream *)base;
  plait_status_free(synchronize(base));
  plait_status entered = plait_cuda_enter(stream->device);
  release(stream);
  plait_cuda_leave_quietly(entered);
}

static const plait_stream_vtable vtable = {call, record, wait_for, synchronize, destroy};

static plait_status create(plait_cuda_device *device, plait_stream **stream) {
  plait_cuda_stream *made = plait_malloc(sizeof *made);
  if (!made) return plait_out_of_memory();
  *made = (plait_cuda_stream){{&vtable}, device};

  /* Not blocking means that it ignores the default stream, which is somebody else's. */
  plait_status status = PLAIT_DRIVER(cuStreamCreate, &made->handle, CU_STREAM_NON_BLOCKING);
  if (!status) status = PLAIT_DRIVER(cuEventCreate, &made->marker, CU_EVENT_DISABLE_TIMING);
  if (!status) status = plait_host_stream_create("plait-cuda", &made->host);
  if (status) {
    release(made);
    return status;
  }
  *stream = &made->base;
  return NULL;
}

plait_status plait_cuda_stream_create(plait_cuda_device *device, plait_stream **stream) {
  PLAIT_TRY(plait_cuda_enter(device));
  return plait_cuda_leave(create(device, stream));
}

plait_cuda_stream *plait_cuda_stream_of(plait_stream *stream) {
  return stream && stream->vtable == &vtable ? (plait_cuda_stream *)stream : NULL;
}
