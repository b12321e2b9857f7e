/* The calls of plait/ffi.h by which handlers reach other devices. */
#include "base/needed.h"
#include "base/versioned.h"
#include "plait/ffi.h"
#include "runtime/cliques/clique.h"
#include "runtime/ffi/abi.h"

static plait_status check_devices(const plait_seat *seat, const int *devices, int count) {
  bool has_own = false;
  for (int i = 0; i < count; i++) {
    if (devices[i] < 0 || devices[i] >= plait_seat_count(seat)) {
      return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no position %d in a program for %d",
                          devices[i], plait_seat_count(seat));
    }
    for (int k = 0; k < i; k++) {
      if (devices[k] == devices[i])
        return plait_errorf(PLAIT_INVALID_ARGUMENT, "position %d is listed twice", devices[i]);
    }
    has_own |= devices[i] == seat->position;
  }
  if (has_own) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the clique lacks the caller's position, %d",
                      seat->position);
}

void plait_ffi_position(const void *context, int *position, int *count) {
  const plait_seat *seat = ((const ffi_context *)context)->seat;
  *position = seat->position;
  *count = plait_seat_count(seat);
}

plait_status plait_ffi_request_clique(void *context, const plait_ffi_clique_request *request) {
  PLAIT_NEED(context);
  ffi_context *call = context;
  if (call->stage != FFI_INSTANTIATE || call->clique) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "a call may request one clique, in its instantiate stage");
  }
  plait_ffi_clique_request whole;
  PLAIT_TRY(plait_versioned_read(request, &whole, sizeof whole));
  plait_clique_key key = {whole.positions, whole.size, PLAIT_FOR_COLLECTIVES};
  if (key.positions) {
    PLAIT_TRY(check_devices(call->seat, key.positions, key.size));
  } else {
    key.size = plait_seat_count(call->seat);
  }
  if (whole.barrier_count < 0)
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the barrier count is %d", whole.barrier_count);
  call->needs = (plait_clique_requirements){whole.window_size, whole.barrier_count};
  return plait_clique_find(call->seat, key, &call->clique);
}

plait_status plait_ffi_clique(void *context, plait_group **group, void *const **windows) {
  PLAIT_NEED(context);
  const ffi_context *call = context;
  if (call->stage == FFI_INSTANTIATE || !call->clique) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "a clique is for the stages after the instantiate that requests it");
  }
  if (group) *group = call->clique->group;
  if (windows) *windows = call->clique->windows ? call->clique->windows->addresses : NULL;
  return NULL;
}

plait_status plait_ffi_device_communicator(void *context, const void **communicator) {
  PLAIT_NEED(communicator);
  PLAIT_TRY(plait_ffi_clique(context, NULL, NULL));
  *communicator = ((const ffi_context *)context)->clique->device_communicator;
  if (*communicator) return NULL;
  return plait_errorf(
      PLAIT_FAILED_PRECONDITION,
      "only a clique of GPUs that was requested with barriers has a device communicator");
}
