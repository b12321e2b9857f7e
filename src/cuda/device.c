#include "cuda/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "cuda/copy.h"
#include "cuda/module.h"
#include "cuda/nccl/groups.h"
#include "cuda/routines/routines.h"

enum { OLDEST_ARCHITECTURE = 75 };

plait_status plait_cuda_enter(const plait_cuda_device *device) {
  if (device->context) return PLAIT_DRIVER(cuCtxPushCurrent, device->context);
  return plait_errorf(PLAIT_FAILED_PRECONDITION, "sm_%d is only a target to compile for",
                      device->architecture);
}

plait_status plait_cuda_leave(plait_status status) {
  CUcontext left;
  return plait_status_first(status, PLAIT_DRIVER(cuCtxPopCurrent, &left));
}

void plait_cuda_leave_quietly(plait_status entered) {
  plait_status_free(entered ? entered : plait_cuda_leave(NULL));
}

static plait_status allocate(plait_device *base, size_t size, void **address) {
  plait_cuda_device *device = (plait_cuda_device *)base;
  PLAIT_TRY(plait_cuda_enter(device));
  return plait_cuda_leave(plait_cuda_memory_allocate(&device->memory, size, address));
}

static void deallocate(plait_device *base, void *address, size_t size) {
  plait_cuda_device *device = (plait_cuda_device *)base;
  plait_status entered = plait_cuda_enter(device);
  plait_cuda_memory_deallocate(&device->memory, address, size);
  plait_cuda_leave_quietly(entered);
}

static plait_memory_usage memory_usage(plait_device *base) {
  plait_cuda_device *device = (plait_cuda_device *)base;
  plait_status entered = plait_cuda_enter(device);
  plait_memory_usage usage = plait_cuda_memory_usage(&device->memory);
  plait_cuda_leave_quietly(entered);
  return usage;
}

static plait_status create_stream(plait_device *device, plait_stream **stream) {
  return plait_cuda_stream_create((plait_cuda_device *)device, stream);
}

static void destroy(plait_device *base) {
  plait_cuda_device *device = (plait_cuda_device *)base;
  if (device->context) {
    plait_status entered = plait_cuda_enter(device);
    plait_cuda_routines_finish(device);
    plait_cuda_memory_finish(&device->memory);
    plait_cuda_leave_quietly(entered);
    plait_driver.cuDevicePrimaryCtxRelease(device->handle);
  }
  plait_free(device);
}

static const plait_device_vtable vtable = {
    .allocate = allocate,
    .deallocate = deallocate,
    .memory_usage = memory_usage,
    .create_stream = create_stream,
    .copy = plait_cuda_copy,
    .load = plait_cuda_load,
    .code = plait_cuda_code,
    .reload = plait_cuda_reload,
    .code_size = plait_cuda_code_size,
    .unload = plait_cuda_unload,
    .launch = plait_cuda_launch,
    .supports = plait_cuda_supports,
    .workspace_size = plait_cuda_workspace_size,
    .plan = plait_cuda_plan,
    .destroy_plan = plait_cuda_destroy_plan,
    .run = plait_cuda_run,
    .destroy = destroy,
};

static plait_status create(int architecture, plait_cuda_device **device) {
  if (architecture < OLDEST_ARCHITECTURE) {
    return plait_errorf(PLAIT_UNIMPLEMENTED, "sm_%d is too old: Plait needs sm_%d or later",
                        architecture, OLDEST_ARCHITECTURE);
  }
  plait_cuda_device *made = plait_calloc(1, sizeof *made);
  if (!made) return plait_out_of_memory();
  made->base = (plait_device){&vtable, "cuda", made->description, .is_wide = true,
                              .groups = &plait_nccl_groups};
  made->architecture = architecture;
  snprintf(made->description, sizeof made->description, "cuda, sm_%d", architecture);
  *device = made;
  return NULL;
}

plait_status plait_cuda_device_stand_in(const char *name, plait_device **device) {
  if (strncmp(name, "sm_", 3) != 0) return NULL;
  size_t digits = strspn(name + 3, "0123456789");
  if (digits < 2 || digits > 3 || name[3 + digits]) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "\"%s\" is not a GPU's name, such as sm_90", name);
  }
  return create((int)strtol(name + 3, NULL, 10), (plait_cuda_device **)device);
}

plait_status plait_cuda_count_devices(int *count) {
  PLAIT_TRY(plait_driver_start());
  PLAIT_TRY(PLAIT_DRIVER(cuDeviceGetCount, count));
  return *count ? NULL : plait_errorf(PLAIT_FAILED_PRECONDITION, "the CUDA driver finds no GPU");
}

static plait_status open_gpu(int ordinal, plait_cuda_device **opened) {
  CUdevice handle;
  int major, minor;
  PLAIT_TRY(PLAIT_DRIVER(cuDeviceGet, &handle, ordinal));
  PLAIT_TRY(PLAIT_DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                         handle));
  PLAIT_TRY(PLAIT_DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                         handle));
  PLAIT_TRY(create(10 * major + minor, opened));

  plait_cuda_device *device = *opened;
  assert(device);
  device->ordinal = ordinal;
  device->handle = handle;
  CUcontext context;
  PLAIT_TRY(PLAIT_DRIVER(cuDevicePrimaryCtxRetain, &context, handle));
  device->context = context;
  PLAIT_TRY(plait_cuda_routines_start(device));
  PLAIT_TRY(plait_cuda_enter(device));
  return plait_cuda_leave(plait_cuda_memory_start(&device->memory, handle, ordinal));
}

plait_status plait_cuda_device_create(int ordinal, plait_device **device) {
  int count = 0;
  PLAIT_TRY(plait_cuda_count_devices(&count));
  if (ordinal < 0 || ordinal >= count) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no GPU %d: the CUDA driver finds %d",
                        ordinal, count);
  }
  plait_cuda_device *opened = NULL;
  plait_status status = open_gpu(ordinal, &opened);
  if (status) {
    if (opened) destroy(&opened->base);
    return plait_status_wrap(status, "GPU %d", ordinal);
  }
  *device = &opened->base;
  return NULL;
}
