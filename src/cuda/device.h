/* One GPU, through its primary context, which other libraries of the process share. */
#ifndef PLAIT_CUDA_DEVICE_H
#define PLAIT_CUDA_DEVICE_H

#include "cuda/backend.h"
#include "cuda/memory.h"

typedef struct {
  plait_device base;
  int architecture; /* 90 for sm_90 */
  int ordinal;
  CUdevice handle;
  CUcontext context; /* NULL in a stand-in */
  plait_cuda_memory memory;
  struct plait_cuda_handles *handles; /* what the routines keep for each device */
  char description[32];
} plait_cuda_device;

/* Makes the device's context the thread's current one, until plait_cuda_leave() puts back whichever
 * was before. Calls may nest. Fails on a stand-in. */
plait_status plait_cuda_enter(const plait_cuda_device *device);

/* Returns its argument, so that `return plait_cuda_leave(work())` needs no variable. */
plait_status plait_cuda_leave(plait_status status);

/* For work that goes ahead even without the context, such as cleaning up. It takes whatever
 * plait_cuda_enter() returned, and drops any failure. */
void plait_cuda_leave_quietly(plait_status entered);

#endif
