/* The launch of operations, one at a time or as a batch between group start and end. */
#include "base/heap.h"
#include "base/thread.h"
#include "collectives/group.h"
#include "collectives/watcher.h"

typedef struct {
  int depth;
  plait_task **tasks;
  int count, capacity;
} batch;

static _Thread_local batch open_batch;

static void launch(plait_task *tasks, bool is_attended) {
  for (plait_task *task = tasks; task; task = task->next) {
    if (!task->mode.sync_op) task->launched_at = plait_now();
    atomic_store_explicit(&task->is_launched, true, memory_order_release);
  }
  tasks->group->backend->launch(tasks->group, tasks, is_attended);
}

/* Does the waiting that the task's mode asks for, and reports a failure that is already known. */
static plait_status honour_mode(plait_task *task) {
  if (task->mode.sync_op) return plait_task_wait_on_stream(task, task->mode.calc_stream);
  return task->is_done ? plait_status_clone(task->status) : NULL;
}

static bool writes_over(const plait_operation *writer, const plait_operation *other) {
  const char *written = writer->output;
  return plait_ranges_overlap(written, writer->output_size, other->input, other->input_size) ||
         plait_ranges_overlap(written, writer->output_size, other->output, other->output_size);
}

static plait_status add_to_batch(batch *to, plait_task *task) {
  for (int i = 0; i < to->count; i++) {
    const plait_operation *earlier = &to->tasks[i]->operation, *added = &task->operation;
    if (!writes_over(earlier, added) && !writes_over(added, earlier)) continue;
    return plait_errorf(PLAIT_INVALID_ARGUMENT,
                        "%s overlaps the memory of an earlier %s since group start, and one of "
                        "them writes it",
                        plait_task_kind_name(added->call.kind),
                        plait_task_kind_name(earlier->call.kind));
  }
  if (to->count == to->capacity) {
    int capacity = 2 * to->capacity + 16;
    plait_task **tasks = plait_realloc(to->tasks, (size_t)capacity * sizeof *tasks);
    if (!tasks) return plait_out_of_memory();
    to->tasks = tasks;
    to->capacity = capacity;
  }
  to->tasks[to->count++] = plait_task_retain(task);
  return NULL;
}

plait_status plait_group_submit(plait_group *group, plait_operation *operation, plait_mode mode,
                                plait_task **task) {
  operation->number = plait_watcher_number(group, &operation->call);

  plait_status status;
  bool is_blocking = mode.sync_op && !mode.calc_stream && !open_batch.depth;
  if (is_blocking && !task && group->backend->run &&
      group->backend->run(group, operation, &status)) {
    if (operation->input_starts) plait_free(operation->input_starts);
    return status;
  }
  plait_task *made = plait_task_create(group, operation, mode);
  if (!made) return plait_out_of_memory();

  if (open_batch.depth) {
    status = add_to_batch(&open_batch, made);
  } else {
    launch(made, mode.sync_op);
    status = honour_mode(made);
  }
  if (task && !status) {
    *task = made;
  } else {
    plait_task_release(made);
  }
  return status;
}

void plait_group_start(void) {
  open_batch.depth++;
}

/* A waiter drives only the group that it waits for, so several groups need their own threads. */
static bool is_attended(const batch *ended) {
  for (int i = 0; i < ended->count; i++) {
    const plait_task *task = ended->tasks[i];
    if (!task->mode.sync_op || task->group != ended->tasks[0]->group) return false;
  }
  return true;
}

static bool launch_together(const plait_group *a, const plait_group *b) {
  return a == b || (a->backend == b->backend && a->backend->launches_groups_together);
}

/* Lists the tasks that launch with the one at `first`. */
static plait_task *link_group(const batch *ended, int first) {
  plait_task *last = ended->tasks[first];
  for (int i = first + 1; i < ended->count; i++) {
    if (launch_together(ended->tasks[i]->group, last->group)) last = last->next = ended->tasks[i];
  }
  return ended->tasks[first];
}

plait_status plait_group_end(void) {
  if (!open_batch.depth) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "group end without a group start");
  }
  if (--open_batch.depth) return NULL;
  batch ended = open_batch;
  open_batch = (batch){0};

  bool attended = is_attended(&ended);
  for (int i = 0; i < ended.count; i++) {
    if (!ended.tasks[i]->is_launched) launch(link_group(&ended, i), attended);
  }
  plait_status status = NULL;
  for (int i = 0; i < ended.count; i++) {
    status = plait_status_first(status, honour_mode(ended.tasks[i]));
    plait_task_release(ended.tasks[i]);
  }
  plait_free(ended.tasks);
  return status;
}
