#include "runtime/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/needed.h"
#include "base/versioned.h"
#include "cpu/device.h"
#include "cuda/backend.h"

const char *plait_version(void) {
  return PLAIT_VERSION;
}

static plait_status open_cpu(int index, plait_device **device) {
  (void)index;
  return plait_cpu_device_create(device);
}

static plait_status create_on_gpus(plait_client_options *options, plait_client **client) {
#ifdef PLAIT_HAS_CUDA
  if (!options->device_count) PLAIT_TRY(plait_cuda_count_devices(&options->device_count));
  return plait_client_open(plait_cuda_device_create, options, client);
#else
  (void)options, (void)client;
  return plait_errorf(PLAIT_FAILED_PRECONDITION,
                      "this build has no CUDA back end: install the CUDA 13 toolkit, and build "
                      "Plait again");
#endif
}

plait_status plait_client_create(const plait_client_options *options, plait_client **client) {
  PLAIT_NEED(client);
  plait_client_options known;
  PLAIT_TRY(plait_versioned_read(options, &known, sizeof known));
  const char *backend = known.backend ? known.backend : getenv("PLAIT_BACKEND");
  if (!backend || !*backend || strcmp(backend, "cpu") == 0) {
    return plait_client_open(open_cpu, &known, client);
  }
  if (strcmp(backend, "cuda") == 0) return create_on_gpus(&known, client);
  return plait_errorf(PLAIT_NOT_FOUND,
                      "%sthere is no back end \"%.60s\", only \"cpu\" and \"cuda\"",
                      known.backend ? "" : "PLAIT_BACKEND: ", backend);
}
