/* Forming and closing groups. */
#include "cuda/nccl/groups.h"

#if PLAIT_HAS_NCCL

#include <stdio.h>

#include "base/hash.h"
#include "base/heap.h"
#include "collectives/host/state.h"
#include "cuda/nccl/state.h"

enum { SECONDS_TO_FINALIZE = 1 };

static const plait_mode blocking = {.sync_op = true};

plait_nccl_calls plait_nccl;
static const char *const names[] = {PLAIT_NCCL_FUNCTIONS(PLAIT_CUDA_NAME) NULL};
plait_cuda_library plait_nccl_library = {"NCCL", "libnccl.so.2", "install NCCL 2.28 or later",
                                         names, &plait_nccl};

plait_status plait_nccl_check(ncclResult_t result, const char *function) {
  if (result == ncclSuccess || result == ncclInProgress) return NULL;
  bool is_outside = result == ncclSystemError || result == ncclRemoteError;
  const char *detail = plait_nccl.ncclGetLastError(NULL);
  return plait_errorf(is_outside ? PLAIT_UNAVAILABLE : PLAIT_INTERNAL, "%s: %s%s%s", function,
                      plait_nccl.ncclGetErrorString(result), *detail ? ": " : "", detail);
}

plait_status plait_nccl_run_errand(plait_nccl_group *group, plait_nccl_errand *errand,
                                   void *context) {
  pthread_mutex_lock(&group->order);
  plait_nccl_drain(group);
  pthread_mutex_lock(&group->calls);
  plait_status status = plait_status_clone(group->fault);
  if (!status) status = plait_cuda_enter(group->device);
  if (!status) {
    status = errand(group, context);
    if (status) plait_nccl_abort_communicator(group);
    status = plait_cuda_leave(status);
  }
  if (status) plait_nccl_fail(&group->base, plait_status_clone(status));
  pthread_mutex_unlock(&group->calls);
  pthread_mutex_unlock(&group->order);
  return status;
}

/* Closing */

/* Nothing is under way, so a peer that is slow to follow is no reason to wait. */
static void retire_communicator(plait_nccl_group *group) {
  plait_nccl_destroy_device_communicators(group);
  if (group->communicator && !group->fault) {
    plait_status status = PLAIT_NCCL(ncclCommFinalize, group->communicator);
    if (!status) status = plait_nccl_settle(group, SECONDS_TO_FINALIZE);
    if (!status) {
      plait_nccl.ncclCommDestroy(group->communicator);
      group->communicator = NULL;
    }
    plait_status_free(status);
  }
  plait_nccl_abort_communicator(group);
}

/* The locks stay usable, since tasks outlive this. */
static void close_group(plait_group *base) {
  plait_nccl_group *group = (plait_nccl_group *)base;
  group->is_closing = true;
  plait_signal_raise(&group->changed);
  if (group->has_monitor) pthread_join(group->monitor, NULL);

  plait_status entered = plait_cuda_enter(group->device);
  retire_communicator(group);
  plait_cuda_leave_quietly(entered);
  if (group->stream) plait_stream_destroy(&group->stream->base);
  plait_nccl_forget_folds(group);
  if (group->owns_host) plait_group_destroy(group->host);
  plait_status_free(group->fault);
}

/* Forming */

static plait_status create_subgroup(plait_group *parent, const plait_group_options *options,
                                    const int *ranks, plait_group **group);

static const char *transport(const plait_group *group, int rank) {
  (void)group, (void)rank;
  return "NCCL";
}

static const plait_backend backend = {
    .name = "nccl",
    .kinds = (1U << PLAIT_TASK_KIND_COUNT) - 1,
    .task_size = sizeof(plait_nccl_task),
    .launches_groups_together = true,
    .launch = plait_nccl_launch,
    .wait = plait_nccl_wait,
    .wait_on_stream = plait_nccl_wait_on_stream,
    .split = create_subgroup,
    .transport = transport,
    .abort = plait_nccl_fail,
    .close = close_group,
};

/* All but the communicator. `*group` is to be destroyed even after a failure. */
static plait_status allocate(plait_cuda_device *device, plait_group *host,
                             plait_nccl_group **group) {
  PLAIT_TRY(plait_cuda_library_load(&plait_nccl_library));
  plait_group_options options = {
      .rank = host->rank, .size = host->size, .id = host->id, .timeout = host->timeout};
  PLAIT_TRY(plait_group_allocate(&backend, sizeof **group, &options, (plait_group **)group));
  plait_nccl_group *made = *group;
  made->device = device;
  made->host = host;
  pthread_mutex_init(&made->order, NULL);
  pthread_mutex_init(&made->calls, NULL);
  pthread_mutex_init(&made->lock, NULL);
  PLAIT_TRY(plait_cuda_stream_create(device, (plait_stream **)&made->stream));
  return plait_nccl_start_monitor(made);
}

/* The peers are told of a failure, since they may be waiting for this rank. */
static plait_status conclude(plait_nccl_group *made, plait_group *host, plait_status status,
                             plait_group **group) {
  *group = status ? NULL : (plait_group *)made;
  if (!status) return NULL;
  plait_group_abort_with(host, plait_status_code(status), plait_status_message(status));
  if (made) plait_nccl_fail(&made->base, plait_status_clone(status));
  plait_group_destroy((plait_group *)made);
  return plait_status_wrap(status, "forming a group on NCCL");
}

static plait_status read_id(const plait_store *store, const char *key, ncclUniqueId *id) {
  size_t size = 0;
  PLAIT_TRY_IN(store->get(store->context, key, id, sizeof *id, &size), "the store");
  if (size == sizeof *id) return NULL;
  return plait_errorf(PLAIT_DATA_LOSS, "the store has %zu bytes for an id of NCCL's", size);
}

/* Rank 0 puts the id in the store, under a key that only this attempt has. */
static plait_status share_id(plait_group *host, ncclUniqueId *id) {
  const plait_store *store = &((plait_host_group *)host)->store;
  char key[32] = "";
  bool is_first = host->rank == 0;
  if (is_first) {
    PLAIT_TRY(PLAIT_NCCL(ncclGetUniqueId, id));
    snprintf(key, sizeof key, "plait/nccl/%" PRIx64, plait_hash_bytes(0, id, sizeof *id));
    PLAIT_TRY_IN(store->set(store->context, key, id, sizeof *id), "the store");
  }
  plait_span name = {key, sizeof key - 1, PLAIT_U8};
  plait_status status = plait_broadcast(host, name, name, 0, blocking, NULL);
  if (!status && !is_first) status = read_id(store, key, id);
  if (!status) status = plait_barrier(host, blocking, NULL);
  if (is_first && store->remove) store->remove(store->context, key);
  return status;
}

static ncclConfig_t configuration(void) {
  ncclConfig_t made = NCCL_CONFIG_INITIALIZER;
  made.blocking = false;
  made.splitShare = false; /* sharing would have one abort end parent and child */
  return made;
}

static plait_status initialize(plait_nccl_group *group, void *context) {
  (void)context;
  ncclUniqueId id;
  ncclConfig_t config = configuration();
  PLAIT_TRY(share_id(group->host, &id));
  PLAIT_TRY(PLAIT_NCCL(ncclCommInitRankConfig, &group->communicator, group->base.size, id,
                       group->base.rank, &config));
  return plait_nccl_settle(group, group->base.timeout);
}

static plait_status create(plait_device *device, plait_group *host, plait_group **group) {
  plait_nccl_group *made = NULL;
  plait_status status = allocate((plait_cuda_device *)device, host, &made);
  if (!status) status = plait_nccl_run_errand(made, initialize, NULL);
  return conclude(made, host, status, group);
}

/* Only the members call this, so the parent's communicator cannot be split. */
static plait_status create_subgroup(plait_group *parent, const plait_group_options *options,
                                    const int *ranks, plait_group **group) {
  const plait_nccl_group *from = (plait_nccl_group *)parent;
  plait_group *host;
  PLAIT_TRY(plait_subgroup_create(from->host, options->id, ranks, options->size, options->timeout,
                                  &host));
  plait_status status = create(&from->device->base, host, group);
  if (*group) {
    ((plait_nccl_group *)*group)->owns_host = true;
  } else {
    plait_group_destroy(host);
  }
  return status;
}

typedef struct {
  int colour, key;
  ncclComm_t child; /* NCCL writes it at any time until the parent has settled */
} division;

static plait_status divide(plait_nccl_group *parent, void *context) {
  division *wanted = context;
  ncclConfig_t config = configuration();
  PLAIT_TRY(PLAIT_NCCL(ncclCommSplit, parent->communicator, wanted->colour, wanted->key,
                       &wanted->child, &config));
  return plait_nccl_settle(parent, parent->base.timeout);
}

static plait_status await_child(plait_nccl_group *group, void *context) {
  (void)context;
  if (!group->communicator)
    return plait_errorf(PLAIT_INTERNAL, "ncclCommSplit gave no communicator");
  return plait_nccl_settle(group, group->base.timeout);
}

static plait_status split(plait_group *base, int colour, plait_group *host, plait_group **group) {
  plait_nccl_group *parent = (plait_nccl_group *)base, *made = NULL;
  division wanted = {host ? colour : NCCL_SPLIT_NOCOLOR, host ? host->rank : 0};
  plait_status status = host ? allocate(parent->device, host, &made) : NULL;
  if (status) plait_nccl_fail(base, plait_status_clone(status));
  if (!status) status = plait_nccl_run_errand(parent, divide, &wanted);
  if (made) made->communicator = wanted.child;
  if (made && !status) status = plait_nccl_run_errand(made, await_child, NULL);
  return conclude(made, host, status, group);
}

const plait_group_factory plait_nccl_groups = {create, split, plait_nccl_device_communicator};

#else

static plait_status create(plait_device *device, plait_group *host, plait_group **group) {
  (void)device, (void)host, (void)group;
  return plait_errorf(PLAIT_UNIMPLEMENTED,
                      "collectives on GPUs need NCCL, and Plait was built without nccl.h");
}

const plait_group_factory plait_nccl_groups = {create};

#endif
