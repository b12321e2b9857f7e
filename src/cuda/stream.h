/* A stream of a GPU.
 *
 * Kernels, routines and copies within the GPU gather in a batch, which reaches the driver when
 * anything else needs the stream; see replay.h. Host functions, and the recording of and waiting
 * for Plait's events, run on a thread of the stream's own. The driver's own callbacks would not do,
 * since they may neither block nor call CUDA, and never run after a fault. */
#ifndef PLAIT_CUDA_STREAM_H
#define PLAIT_CUDA_STREAM_H

#include "cuda/device.h"

typedef struct {
  plait_stream base;
  plait_cuda_device *device;
  CUstream handle; /* for use between plait_cuda_stream_enter() and plait_cuda_leave() */

  /* The rest is private to stream.c, copy.c and replay.c. */
  struct plait_cuda_replay *replay;
  struct plait_cuda_staging *staging;
  plait_status failure;
  CUevent marker;
  plait_stream *host;
  bool has_host_work; /* which later work on the GPU must follow */
  void *workspace;
  size_t workspace_bytes;

  /* A kernel with an endless loop watches `stop`, in pinned memory. Whoever waits for the stream
   * sets that once `*cancelled` is set. */
  const atomic_bool *cancelled;
  _Atomic uint32_t *stop;
  CUdeviceptr stop_on_device;
} plait_cuda_stream;

plait_status plait_cuda_stream_create(plait_cuda_device *device, plait_stream **stream);

/* NULL for any other kind of stream. */
plait_cuda_stream *plait_cuda_stream_of(plait_stream *stream);

/* As plait_cuda_enter(), and whatever then goes on `handle` follows all the work queued so far.
 * It blocks while that includes a host function, or a wait for an event that has yet to happen. */
plait_status plait_cuda_stream_enter(plait_cuda_stream *stream);

/* Holds the later work of `stream` back, on the GPU, until that queued on `leader` is done. */
plait_status plait_cuda_stream_follow(plait_cuda_stream *stream, plait_cuda_stream *leader);

/* As plait_stream_call(), but the GPU and the function do not wait for each other. It serves to
 * give the stream an outcome that only the host can learn. */
plait_status plait_cuda_stream_consult(plait_cuda_stream *stream, plait_host_function *function,
                                       void *context);

/* The failure that it has kept, if any, without waiting for its work. */
plait_status plait_cuda_stream_take_failure(plait_cuda_stream *stream);

/* Within plait_cuda_stream_enter(): blocks until an event that was recorded on it has happened. */
plait_status plait_cuda_stream_await(plait_cuda_stream *stream, CUevent event);

/* Device memory for the next kernel to use as it likes. */
plait_status plait_cuda_stream_workspace(plait_cuda_stream *stream, size_t size, void **address);

/* The device address of an i32 that becomes 1 if `*cancelled` is set while the stream is awaited.
 * It is 0 again after the next synchronize. */
plait_status plait_cuda_stream_watch(plait_cuda_stream *stream, const atomic_bool *cancelled,
                                     void **address);

#endif
