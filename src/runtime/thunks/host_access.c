#include "runtime/thunks/host_access.h"

#include "base/heap.h"

plait_status plait_host_open(const plait_run *run, plait_slice slice, void **data) {
  void *address = plait_run_address(run, slice);
  if (run->device->shares_host_memory) {
    *data = address;
  } else {
    *data = plait_malloc_aligned((size_t)slice.size, PLAIT_DEVICE_ALIGNMENT);
    if (!*data) return plait_out_of_memory();
    PLAIT_TRY(run->device->vtable->copy(run->stream, PLAIT_DEVICE_TO_HOST, *data, address,
                                        (size_t)slice.size));
  }
  return plait_stream_synchronize(run->stream);
}

plait_status plait_host_close(const plait_run *run, plait_slice slice, void *data,
                              bool is_written) {
  if (run->device->shares_host_memory) return NULL;
  plait_status status = NULL;
  if (is_written) {
    status = run->device->vtable->copy(run->stream, PLAIT_HOST_TO_DEVICE,
                                       plait_run_address(run, slice), data, (size_t)slice.size);
    if (!status) status = plait_stream_synchronize(run->stream);
  }
  plait_free(data);
  return status;
}
