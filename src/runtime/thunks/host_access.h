/* Lets code on the host read and write a slice, on any device. */
#ifndef PLAIT_RUNTIME_THUNKS_HOST_ACCESS_H
#define PLAIT_RUNTIME_THUNKS_HOST_ACCESS_H

#include "runtime/thunk.h"

/* Waits for the stream, and gives the slice's own memory if the host can use that, or else a copy.
 * `*data` is to be closed even after a failure. */
plait_status plait_host_open(const plait_run *run, plait_slice slice, void **data);

/* Puts a copy that was written back on the device. Accepts NULL for one that was not. */
plait_status plait_host_close(const plait_run *run, plait_slice slice, void *data, bool is_written);

#endif
