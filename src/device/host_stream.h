/* Streams whose work is done by threads of the host. */
#ifndef PLAIT_DEVICE_HOST_STREAM_H
#define PLAIT_DEVICE_HOST_STREAM_H

#include "device/stream.h"

/* A stream with a thread of its own, which starts with the first work. Any thread may use it, and
 * its own functions may queue more work or destroy it. `name` is static, and at most 15 bytes.
 * In a forked child it takes no work, and destroying it does nothing. */
plait_status plait_host_stream_create(const char *name, plait_stream **stream);

/* Whether the caller is this host stream's thread. */
bool plait_host_stream_is_current(plait_stream *stream);

/* A stream that does each piece of work in the call that queues it, for one thread at a time. */
plait_status plait_immediate_stream_create(plait_stream **stream);

#endif
