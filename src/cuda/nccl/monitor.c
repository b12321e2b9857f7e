/* The group's thread, which ends its tasks in order.
 *
 * An operation that has failed may never finish, so the thread polls both its event and the
 * communicator. An error there, a fault on any peer or the deadline is a fault of the group. The
 * communicator is then aborted, which makes its kernels return. An idle group polls nothing. */
#include "cuda/nccl/groups.h"

#if PLAIT_HAS_NCCL

#include <sched.h>

#include "collectives/watcher.h"
#include "cuda/nccl/state.h"

enum {
  SPIN_NANOSECONDS = 50 * 1000,
  LONGEST_PAUSE_NANOSECONDS = 1000 * 1000,
  WAITED_PER_PAUSE = 16,
  PATROL_NANOSECONDS = 50 * 1000 * 1000,
};

/* Faults */

void plait_nccl_fail(plait_group *base, plait_status fault) {
  plait_nccl_group *group = (plait_nccl_group *)base;
  if (!atomic_compare_exchange_strong(&group->fault, &(plait_status){NULL}, fault)) {
    plait_status_free(fault);
    return;
  }
  plait_group_abort_with(group->host, plait_status_code(fault), plait_status_message(fault));
  plait_signal_raise(&group->changed);
}

void plait_nccl_abort_communicator(plait_nccl_group *group) {
  if (group->communicator) plait_nccl.ncclCommAbort(group->communicator);
  group->communicator = NULL;
}

/* A host group looks for its peers' faults only while it has something to do. */
static plait_status probe_peers(plait_group *host) {
  static const plait_mode blocking = {.sync_op = true};
  plait_span nothing = {.element = PLAIT_U8};
  plait_group_start();
  plait_status status =
      plait_recv(host, nothing, 0, -1, host->rank, PLAIT_NCCL_PROBE_TAG, blocking, NULL);
  if (!status)
    status = plait_send(host, nothing, 0, -1, host->rank, PLAIT_NCCL_PROBE_TAG, blocking, NULL);
  return plait_status_first(status, plait_group_end());
}

/* Polling */

typedef struct {
  double timeout;
  int64_t start, next_patrol;
} vigil;

static vigil begin_vigil(double timeout) {
  int64_t now = plait_now();
  return (vigil){timeout, now, now + PATROL_NANOSECONDS};
}

/* Lets a little time pass, unless there is a reason to wait no longer. */
static plait_status pause_vigil(plait_nccl_group *group, vigil *so_far) {
  uint32_t seen = plait_signal_read(&group->changed);
  PLAIT_TRY(plait_status_clone(group->fault));
  int64_t now = plait_now(), waited = now - so_far->start;
  if (waited > plait_duration(so_far->timeout)) {
    return plait_errorf(PLAIT_DEADLINE_EXCEEDED, "rank %d timed out after %g s in NCCL",
                        group->base.rank, so_far->timeout);
  }
  if (now > so_far->next_patrol) {
    so_far->next_patrol = now + PATROL_NANOSECONDS;
    PLAIT_TRY(probe_peers(group->host));
    PLAIT_TRY(plait_watcher_check(group->host, NULL));
  }
  int64_t pause = plait_min(waited / WAITED_PER_PAUSE, LONGEST_PAUSE_NANOSECONDS);
  if (waited < SPIN_NANOSECONDS) {
    sched_yield();
  } else {
    plait_signal_sleep(&group->changed, seen, now + pause);
  }
  return NULL;
}

static plait_status read_state(const plait_nccl_group *group, ncclResult_t *state) {
  PLAIT_TRY(PLAIT_NCCL(ncclCommGetAsyncError, group->communicator, state));
  return plait_nccl_check(*state, "NCCL");
}

plait_status plait_nccl_settle(plait_nccl_group *group, double timeout) {
  for (vigil so_far = begin_vigil(timeout);;) {
    ncclResult_t state;
    PLAIT_TRY(read_state(group, &state));
    if (state == ncclSuccess) return NULL;
    PLAIT_TRY(pause_vigil(group, &so_far));
  }
}

/* Whoever has the lock is polling the communicator too. The last look cannot be left to them. */
static plait_status check_communicator(plait_nccl_group *group, bool is_last) {
  if (is_last ? pthread_mutex_lock(&group->calls) : pthread_mutex_trylock(&group->calls))
    return NULL;
  plait_status status = plait_status_clone(group->fault);
  if (!status) status = read_state(group, &(ncclResult_t){ncclSuccess});
  pthread_mutex_unlock(&group->calls);
  return status;
}

static plait_status await_end(plait_nccl_group *group, const plait_nccl_task *task) {
  for (vigil so_far = begin_vigil(group->base.timeout);;) {
    PLAIT_TRY(plait_status_clone(group->fault));
    CUresult result = plait_driver.cuEventQuery(task->end);
    if (result != CUDA_ERROR_NOT_READY) {
      PLAIT_TRY(plait_driver_check(result, "cuEventQuery"));
      return check_communicator(group, true);
    }
    PLAIT_TRY(check_communicator(group, false));
    PLAIT_TRY(pause_vigil(group, &so_far));
  }
}

/* Ending tasks */

static void abort_now(plait_nccl_group *group) {
  pthread_mutex_lock(&group->calls);
  plait_nccl_abort_communicator(group);
  pthread_mutex_unlock(&group->calls);
}

/* Even a task that fails is done only once the GPU has left its memory alone. */
static void end_task(plait_nccl_group *group, plait_nccl_task *task) {
  plait_status status = await_end(group, task);
  if (status) {
    plait_nccl_fail(&group->base, status);
    status = plait_status_clone(group->fault);
    abort_now(group);
    if (task->end) plait_driver.cuEventSynchronize(task->end);
  }
  plait_device *device = &group->device->base;
  if (task->staging) device->vtable->deallocate(device, task->staging, (size_t)task->staging_size);

  pthread_mutex_lock(&group->lock);
  if (task->end) plait_driver.cuEventDestroy(task->end);
  task->end = NULL;
  plait_task_finish(&task->base, status);
  group->first = task->later;
  pthread_mutex_unlock(&group->lock);
  plait_signal_raise(&group->changed);
  plait_task_release(&task->base);
}

static plait_nccl_task *oldest_task(plait_nccl_group *group) {
  pthread_mutex_lock(&group->lock);
  plait_nccl_task *task = group->first;
  pthread_mutex_unlock(&group->lock);
  return task;
}

static void *run_monitor(void *context) {
  plait_nccl_group *group = context;
  plait_status entered = plait_cuda_enter(group->device);
  if (entered) plait_nccl_fail(&group->base, plait_status_clone(entered));
  for (;;) {
    uint32_t seen = plait_signal_read(&group->changed);
    bool is_closing = group->is_closing;
    plait_nccl_task *task = oldest_task(group);
    if (task) {
      end_task(group, task);
    } else if (is_closing) {
      break;
    } else {
      plait_signal_sleep(&group->changed, seen, PLAIT_NO_DEADLINE);
    }
  }
  plait_cuda_leave_quietly(entered);
  return NULL;
}

plait_status plait_nccl_start_monitor(plait_nccl_group *group) {
  PLAIT_TRY(plait_thread_start("plait-nccl", run_monitor, group, &group->monitor));
  group->has_monitor = true;
  return NULL;
}

/* For other threads */

void plait_nccl_watch(plait_nccl_task *task) {
  plait_nccl_group *group = plait_nccl_group_of(&task->base);
  pthread_mutex_lock(&group->lock);
  *(group->first ? &group->last->later : &group->first) = task;
  group->last = task;
  pthread_mutex_unlock(&group->lock);
  plait_signal_raise(&group->changed);
}

void plait_nccl_wait(plait_task *task, int64_t deadline) {
  plait_nccl_group *group = plait_nccl_group_of(task);
  for (;;) {
    uint32_t seen = plait_signal_read(&group->changed);
    int64_t now = plait_now();
    if (task->is_done || now >= deadline) return;
    if (plait_signal_wait(&group->changed, seen, plait_min(deadline, now + PATROL_NANOSECONDS)))
      continue;
    plait_status stop = plait_watcher_check(task->group, NULL);
    if (stop) plait_nccl_fail(task->group, stop);
  }
}

void plait_nccl_drain(plait_nccl_group *group) {
  for (;;) {
    uint32_t seen = plait_signal_read(&group->changed);
    if (!oldest_task(group)) return;
    plait_signal_wait(&group->changed, seen, PLAIT_NO_DEADLINE);
  }
}

#endif
