/* Puts a batch of tasks on the GPU, as one group of NCCL's, whichever of our groups they are on. */
#include "cuda/nccl/groups.h"

#if PLAIT_HAS_NCCL

#include "cuda/nccl/state.h"

#define EACH_TASK(task, tasks)                                   \
  for (plait_nccl_task *task = (plait_nccl_task *)(tasks); task; \
       task = (plait_nccl_task *)task->base.next)

/* By address, which is the order of locking. */
#define EACH_GROUP(group, tasks) \
  for (plait_nccl_group *group = next_group(tasks, NULL); group; group = next_group(tasks, group))

static plait_nccl_group *next_group(const plait_task *tasks, const plait_nccl_group *after) {
  plait_nccl_group *next = NULL;
  for (; tasks; tasks = tasks->next) {
    plait_nccl_group *group = plait_nccl_group_of(tasks);
    if ((uintptr_t)group > (uintptr_t)after && (!next || (uintptr_t)group < (uintptr_t)next))
      next = group;
  }
  return next;
}

/* Streams */

static plait_status choose_stream(plait_nccl_task *task, const plait_nccl_task *previous) {
  plait_nccl_group *group = plait_nccl_group_of(&task->base);
  plait_mode mode = task->base.mode;
  plait_cuda_stream *calc = plait_cuda_stream_of(mode.calc_stream);
  if (mode.calc_stream && (!calc || calc->device != group->device))
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the calc stream is not one of the group's GPU");
  task->stream = calc && mode.use_calc_stream ? calc : group->stream;
  bool is_joined = previous && previous->stream == task->stream &&
                   previous->base.mode.calc_stream == mode.calc_stream;
  if (!calc || task->stream == calc || is_joined) return NULL;
  return plait_cuda_stream_follow(task->stream, calc);
}

/* Streams gather their work, which must reach the driver before NCCL's does. */
static plait_status flush_streams(plait_task *tasks) {
  EACH_TASK (task, tasks) {
    PLAIT_TRY(plait_cuda_stream_enter(task->stream));
    PLAIT_TRY(plait_cuda_leave(NULL));
  }
  return NULL;
}

static plait_status mark_end(plait_nccl_task *task) {
  if (!task->stream) return NULL;
  PLAIT_TRY(plait_cuda_stream_enter(task->stream));
  plait_status status = PLAIT_DRIVER(cuEventCreate, &task->end, CU_EVENT_DISABLE_TIMING);
  if (!status) status = PLAIT_DRIVER(cuEventRecord, task->end, task->stream->handle);
  /* The group's own stream is never synchronized, so nobody else would see this. */
  if (task->stream == plait_nccl_group_of(&task->base)->stream)
    status = plait_status_first(plait_cuda_stream_take_failure(task->stream), status);
  return plait_cuda_leave(status);
}

/* Rounds */

typedef struct {
  plait_status (*issue_collective)(const plait_nccl_task *);
  bool has_pairwise;
} round_of_calls;

static plait_status issue_tasks(plait_task *tasks, round_of_calls part) {
  EACH_GROUP (group, tasks) PLAIT_TRY(plait_status_clone(group->fault));
  EACH_TASK (task, tasks) {
    if (!plait_call_is_pairwise(&task->base.operation.call)) PLAIT_TRY(part.issue_collective(task));
  }
  EACH_TASK (task, tasks) {
    if (part.has_pairwise && plait_call_is_pairwise(&task->base.operation.call))
      PLAIT_TRY(plait_nccl_issue(task));
  }
  return NULL;
}

/* The work is on the streams only once every communicator has settled. After a failure it might
 * get there at any time, so they are aborted before anything else is queued. */
static plait_status issue_round(plait_task *tasks, round_of_calls part) {
  PLAIT_TRY(plait_cuda_enter(plait_nccl_group_of(tasks)->device));
  EACH_GROUP (group, tasks) pthread_mutex_lock(&group->calls);
  plait_status status = plait_nccl_check(plait_nccl.ncclGroupStart(), "ncclGroupStart");
  if (!status) {
    status = issue_tasks(tasks, part);
    status =
        plait_status_first(status, plait_nccl_check(plait_nccl.ncclGroupEnd(), "ncclGroupEnd"));
  }
  EACH_GROUP (group, tasks) {
    if (!status) status = plait_nccl_settle(group, group->base.timeout);
  }
  EACH_GROUP (group, tasks) {
    if (status) {
      plait_nccl_fail(&group->base, plait_status_clone(status));
      plait_nccl_abort_communicator(group);
    }
    pthread_mutex_unlock(&group->calls);
  }
  return plait_cuda_leave(status);
}

static plait_status queue_on_streams(plait_task *tasks) {
  bool has_folds = false;
  const plait_nccl_task *previous = NULL;
  EACH_TASK (task, tasks) {
    PLAIT_TRY(plait_status_clone(plait_nccl_group_of(&task->base)->fault));
    PLAIT_TRY(choose_stream(task, previous));
    PLAIT_TRY(plait_nccl_prepare(task));
    has_folds |= task->is_folded;
    previous = task;
  }

  /* Once the ranks agree, a peer's GPU may be waiting for this one, and some calls of the driver's
   * wait for that GPU. So whatever may block comes first, and keeps the GPU busy meanwhile. */
  PLAIT_TRY(flush_streams(tasks));
  PLAIT_TRY(plait_nccl_agree(tasks));
  PLAIT_TRY(issue_round(tasks, (round_of_calls){plait_nccl_issue, !has_folds}));
  if (!has_folds) return NULL;
  EACH_TASK (task, tasks) PLAIT_TRY(plait_nccl_launch_fold(task));
  PLAIT_TRY(flush_streams(tasks));
  return issue_round(tasks, (round_of_calls){plait_nccl_share, true});
}

void plait_nccl_launch(plait_group *first, plait_task *tasks, bool is_attended) {
  (void)first, (void)is_attended;
  EACH_GROUP (group, tasks) pthread_mutex_lock(&group->order);
  plait_status status = queue_on_streams(tasks);
  EACH_TASK (task, tasks) status = plait_status_first(status, mark_end(task));
  EACH_GROUP (group, tasks) {
    if (status) plait_nccl_fail(&group->base, plait_status_clone(status));
  }
  plait_status_free(status);
  EACH_TASK (task, tasks) plait_nccl_watch((plait_nccl_task *)plait_task_retain(&task->base));
  EACH_GROUP (group, tasks) pthread_mutex_unlock(&group->order);
}

/* Waiting on a stream */

static plait_status report_outcome(void *task) {
  plait_status status = plait_task_wait(task, -1);
  plait_task_release(task);
  return status;
}

static plait_status follow_end(plait_cuda_stream *stream, const plait_nccl_task *task) {
  plait_nccl_group *group = plait_nccl_group_of(&task->base);
  PLAIT_TRY(plait_cuda_stream_enter(stream));
  pthread_mutex_lock(&group->lock);
  plait_status status = NULL;
  if (task->end)
    status = PLAIT_DRIVER(cuStreamWaitEvent, stream->handle, task->end, CU_EVENT_WAIT_DEFAULT);
  pthread_mutex_unlock(&group->lock);
  return plait_cuda_leave(status);
}

/* An aborted operation ends like any other on the GPU, so the stream must also ask how it went. */
plait_status plait_nccl_wait_on_stream(plait_task *base, plait_stream *stream) {
  const plait_nccl_task *task = (plait_nccl_task *)base;
  plait_cuda_stream *gpu = plait_cuda_stream_of(stream);
  if (gpu && gpu != task->stream) PLAIT_TRY(follow_end(gpu, task));
  plait_task_retain(base);
  plait_status status = gpu ? plait_cuda_stream_consult(gpu, report_outcome, base)
                            : plait_stream_call(stream, report_outcome, base);
  if (status) plait_task_release(base);
  return status;
}

#endif
