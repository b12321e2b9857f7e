/* The public face of host streams. */
#include "device/host_stream.h"
#include "plait/collectives.h"

static plait_status null_argument(void) {
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "an argument is NULL");
}

plait_status plait_calc_stream_create(plait_stream **stream) {
  return stream ? plait_host_stream_create("plait-calc", stream) : null_argument();
}

plait_status plait_calc_stream_call(plait_stream *stream, plait_status (*function)(void *),
                                    void *context) {
  return stream && function ? plait_stream_call(stream, function, context) : null_argument();
}

plait_status plait_calc_stream_synchronize(plait_stream *stream) {
  if (!stream) return null_argument();
  if (plait_host_stream_is_current(stream)) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "a calc stream cannot wait for itself");
  }
  return plait_stream_synchronize(stream);
}

void plait_calc_stream_destroy(plait_stream *stream) {
  plait_stream_destroy(stream);
}
