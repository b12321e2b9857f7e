#include "collectives/host/ucx/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fork.h"
#include "collectives/host/network.h"

#if PLAIT_HAS_UCX

plait_ucx_library plait_ucx;
PLAIT_LOADING_LOCK(lock); /* of that, and of the environment */

/* Only the environment reaches these in every version of UCX. So they are set while it reads them,
 * unless the user has set them. */
typedef struct {
  const char *name, *value;
  bool is_ours;
} setting;

/* Left alone, its mere loading takes signals, patches libc's memory functions, and logs to stdout.
 */
static setting manners[] = {
    {"UCX_ERROR_SIGNALS", ""},
    {"UCX_DEBUG_SIGNO", "0"},
    {"UCX_MEM_EVENTS", "n"},
    {"UCX_LOG_FILE", "stderr"},
    {0},
};

static setting tuning[] = {
    {"UCX_TLS", "^sm"},              /* ranks that can share memory do so without UCX */
    {"UCX_TCP_TX_SEG_SIZE", "132k"}, /* half a frame for each system call, rather than 8 KiB */
    {"UCX_TCP_RX_SEG_SIZE", "132k"},
    {0},
};

static void apply(setting *settings) {
  for (setting *each = settings; each->name; each++) {
    each->is_ours = !getenv(each->name);
    setenv(each->name, each->value, false);
  }
}

static void withdraw(const setting *settings) {
  for (const setting *each = settings; each->name; each++) {
    if (each->is_ours) unsetenv(each->name);
  }
}

static plait_status missing(const char *reason) {
  return plait_errorf(PLAIT_FAILED_PRECONDITION,
                      "the group spans hosts, which needs UCX 1.13 or later: install Debian's "
                      "libucx0 or conda-forge's ucx, or set PLAIT_UCX to its libucp.so.0 (%s)",
                      reason);
}

static plait_status load(void) {
  const char *chosen = getenv("PLAIT_UCX");
  apply(manners);
  void *handle = dlopen(chosen && *chosen ? chosen : "libucp.so.0", RTLD_NOW);
  withdraw(manners);
  if (!handle) return missing(dlerror());
#define FIND(name) \
  if (!(*(void **)&plait_ucx.name = dlsym(handle, #name))) return missing("it lacks " #name);
  PLAIT_UCX_FUNCTIONS(FIND)
#undef FIND

  Dl_info origin = {.dli_fname = "?"};
  dladdr(*(void **)&plait_ucx.ucp_cleanup, &origin);
  snprintf(plait_ucx.description, sizeof plait_ucx.description, "UCX %s (%s)",
           plait_ucx.ucp_get_version_string(), origin.dli_fname);
  return NULL;
}

plait_status plait_ucx_check(ucs_status_t result, const char *action) {
  if (result == UCS_OK) return NULL;
  return plait_errorf(PLAIT_UNAVAILABLE, "%s cannot %s: %s", plait_ucx.description, action,
                      plait_ucx.ucs_status_string(result));
}

static plait_status start(ucp_context_h *context, ucp_worker_h *worker) {
  if (!plait_ucx.description[0]) PLAIT_TRY(load());
  ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
  PLAIT_TRY(plait_ucx_check(
      plait_ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features, NULL, context), "start"));
  ucp_worker_params_t threading = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                   .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  return plait_ucx_check(plait_ucx.ucp_worker_create(*context, &threading, worker),
                         "make a worker");
}

plait_status plait_ucx_start(ucp_context_h *context, ucp_worker_h *worker) {
  pthread_mutex_lock(&lock);
  apply(tuning);
  plait_status status = start(context, worker);
  withdraw(tuning);
  pthread_mutex_unlock(&lock);
  return status;
}

plait_status plait_network_find(const char **description) {
  pthread_mutex_lock(&lock);
  plait_status status = plait_ucx.description[0] ? NULL : load();
  pthread_mutex_unlock(&lock);
  *description = plait_ucx.description;
  return status;
}

#else

plait_status plait_network_create(int station_count, plait_network **network) {
  (void)station_count;
  (void)network;
  return plait_network_find(NULL);
}

plait_status plait_network_find(const char **description) {
  (void)description;
  return plait_errorf(PLAIT_FAILED_PRECONDITION,
                      "the group spans hosts, which needs UCX: install Debian's libucx-dev or "
                      "conda-forge's ucx, and build Plait again");
}

#endif
