/* The public face of host streams. */
#include "base/needed.h"
#include "device/host_stream.h"
#include "plait/collectives.h"

plait_status plait_calc_stream_create(plait_stream **stream) {
  PLAIT_NEED(stream);
  return plait_host_stream_create("plait-calc", stream);
}

plait_status plait_calc_stream_call(plait_stream *stream, plait_status (*function)(void *),
                                    void *context) {
  PLAIT_NEED(stream);
  PLAIT_NEED(function);
  return plait_stream_call(stream, function, context);
}

plait_status plait_calc_stream_synchronize(plait_stream *stream) {
  PLAIT_NEED(stream);
  if (plait_host_stream_is_current(stream)) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "a calc stream cannot wait for itself");
  }
  return plait_stream_synchronize(stream);
}

void plait_calc_stream_destroy(plait_stream *stream) {
  plait_stream_destroy(stream);
}
