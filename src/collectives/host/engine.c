/* The progress engine.
 *
 * Launched tasks wait in the inbox, in order, until their calc stream lets them go. The driver
 * admits them, and advances the oldest collective and all sends and receives in turn. A thread that
 * waits for a task becomes the driver if there is none, so a synchronous call involves no second
 * thread. The group's own thread, which is its stream, starts with the first task that nobody has
 * promised to wait for, and drives whenever nobody else does. */
#include <sched.h>

#include "base/pool.h"
#include "collectives/host/state.h"
#include "collectives/watcher.h"
#include "device/stream.h"

enum {
  SPINS_BEFORE_CLOCK = 64,
  SPIN_NANOSECONDS = 15 * 1000,
  YIELD_NANOSECONDS = 200 * 1000,
  NETWORK_PATIENCE = 8, /* times both: answers take longer, and waking takes a second thread */
  COSTLY_YIELD_NANOSECONDS = 500 * 1000,
  FIRST_BAN_NANOSECONDS = 4 * 1000 * 1000,
  LONGEST_BAN_NANOSECONDS = 200 * 1000 * 1000,
  PATROL_NANOSECONDS = 50 * 1000 * 1000,
  BUSY_PASSES_PER_PATROL = 256,
};

void plait_engine_finish(plait_host_group *group, plait_host_task *task, plait_status status) {
  plait_task_finish(&task->base, status);
  if (task->is_direct) return;
  group->unfinished--;
  plait_signal_raise(&group->changed);
  plait_task_release(&task->base);
}

/* A yield to another waiting rank is over in microseconds, but one to a thread that computes costs
 * a whole time slice, whereas a sleeper gets the CPU back as soon as it is woken. So a costly yield
 * bans yields for a while, and a repeat soon after doubles the ban. Returns whether it yielded. */
static bool yield_if_cheap(plait_host_group *group, int64_t now) {
  int64_t ban = group->yield_ban, ban_end = group->yield_ban_end;
  if (now < ban_end) return false;
  sched_yield();
  int64_t later = plait_now();
  if (later - now < COSTLY_YIELD_NANOSECONDS) return true;
  ban = now < ban_end + ban ? plait_min(2 * ban, LONGEST_BAN_NANOSECONDS) : FIRST_BAN_NANOSECONDS;
  group->yield_ban = ban;
  group->yield_ban_end = later + ban;
  return true;
}

/* A rank that sleeps leaves its CPUs to those that it waits for. */
static void sleep_on(plait_signal *signal, uint32_t seen, int64_t deadline) {
  if (plait_signal_read(signal) != seen) return;
  int cpus = plait_pool_occupy(0);
  plait_signal_sleep(signal, seen, deadline);
  plait_pool_occupy(cpus);
}

/* For a thread that is not the driver. */
static void await_signal(plait_host_group *group, plait_signal *signal, uint32_t seen,
                         int64_t deadline) {
  int64_t now = plait_now(), awake_until = plait_min(now + YIELD_NANOSECONDS, deadline);
  while (plait_signal_read(signal) == seen && now < awake_until && yield_if_cheap(group, now)) {
    now = plait_now();
  }
  sleep_on(signal, seen, deadline);
}

/* The driver's work */

static void fail_queue(plait_host_group *group, plait_task_queue *queue) {
  while (queue->first) {
    plait_engine_finish(group, plait_queue_pop(queue), plait_status_clone(group->fault));
  }
}

/* Tasks end only once no peer can touch their memory any more. */
static void fail(plait_host_group *group, plait_status fault) {
  plait_board_post_fault(group->board, fault);
  for (int rank = 0; rank < group->base.size; rank++) {
    group->peers[rank].link->vtable->fail(group->peers[rank].link);
  }
  pthread_mutex_lock(&group->lock);
  group->fault = fault;
  group->has_failed = true;
  plait_task_queue inbox = group->inbox;
  group->inbox.first = NULL;
  pthread_mutex_unlock(&group->lock);

  fail_queue(group, &group->collectives);
  fail_queue(group, &group->pairwise);
  fail_queue(group, &inbox);
}

static void start(plait_host_group *group, plait_host_task *task) {
  const plait_call *call = &task->base.operation.call;
  task->idle_since = 0;
  if (plait_call_is_pairwise(call)) {
    task->is_matched = false;
    task->bytes_left = plait_call_block_size(call);
    plait_board_post_call(group->board, call);
  }
  plait_queue_push(plait_call_is_pairwise(call) ? &group->pairwise : &group->collectives, task);
}

/* With the lock held. Returns the reason for an abort. */
static plait_status admit(plait_host_group *group) {
  atomic_store_explicit(&group->has_news, false, memory_order_relaxed);
  while (group->inbox.first && !group->inbox.first->is_held) {
    start(group, plait_queue_pop(&group->inbox));
  }
  plait_status reason = group->abort_reason;
  group->abort_reason = NULL;
  return reason;
}

static bool is_busy(const plait_host_group *group) {
  return group->collectives.first || group->pairwise.first;
}

static plait_status try_advance(plait_host_group *group, bool *moved) {
  if (group->has_news) {
    pthread_mutex_lock(&group->lock);
    plait_status reason = admit(group);
    pthread_mutex_unlock(&group->lock);
    PLAIT_TRY(reason);
  }
  if (group->board->alarm && is_busy(group)) PLAIT_TRY(plait_find_peer_fault(group));
  if (group->collectives.first) PLAIT_TRY(plait_exchange_advance(group, moved));
  if (group->pairwise.first) PLAIT_TRY(plait_pairwise_advance(group, moved));
  return NULL;
}

/* Returns whether anything happened. */
static bool advance(plait_host_group *group) {
  bool moved = false;
  plait_status fault = group->has_failed ? NULL : try_advance(group, &moved);
  if (fault) fail(group, fault);
  return moved || fault;
}

static void patrol_if_due(plait_host_group *group, int64_t now) {
  if (now < group->next_patrol || group->has_failed) return;
  group->next_patrol = now + PATROL_NANOSECONDS;
  plait_status fault = plait_watcher_check(&group->base, group->awaited);
  if (!fault) fault = plait_patrol(group, now);
  if (fault) fail(group, fault);
}

/* Peers ring the bell only for a rank that dozes, so it looks once more after saying that it does.
 * Returns whether that look found anything. */
static bool doze(plait_host_group *group, int64_t deadline) {
  plait_network *network = group->network;
  group->board->is_dozing = true;
  uint32_t seen = plait_signal_read(&group->board->bell);
  bool moved = advance(group);
  if (!moved) {
    if (network) network->vtable->count_dozers(network, 1);
    sleep_on(&group->board->bell, seen, plait_min(deadline, group->next_patrol));
    if (network) network->vtable->count_dozers(network, -1);
  }
  group->board->is_dozing = false;
  return moved;
}

/* The kernel may wake two ranks on one CPU, and then spinning only keeps the other from running. */
static bool shares_cpu(plait_host_group *group) {
  int cpu = sched_getcpu() + 1;
  if (group->board->cpu != cpu) group->board->cpu = cpu;
  plait_team team = group->topology.neighbours;
  for (int i = 0; i < team.count; i++) {
    const plait_board *board = group->peers[team.ranks[i]].mailbox->board;
    if (board != group->board && board->cpu == cpu) return true;
  }
  return false;
}

/* How long the driver has had nothing to do. A zeroed one has just had something. */
typedef struct {
  unsigned spins;
  int64_t since;
} idleness;

/* Spins, then yields, then sleeps; a little of it with each call. Returns false at the deadline. */
static bool idle(plait_host_group *group, idleness *so_far, int64_t deadline) {
  plait_network *network = group->network;
  bool has_traffic = network && network->vtable->poll(network);
  if (!network && !group->is_crowded && ++so_far->spins < SPINS_BEFORE_CLOCK) {
    plait_relax();
    return true;
  }
  int64_t now = plait_now();
  patrol_if_due(group, now);
  if (now >= deadline) return false;
  if (!so_far->since || has_traffic) so_far->since = now;

  int64_t waited = (now - so_far->since) / (network ? NETWORK_PATIENCE : 1);
  if (has_traffic || (waited < SPIN_NANOSECONDS && !group->is_crowded && !shares_cpu(group)))
    return true;
  if (waited < YIELD_NANOSECONDS && yield_if_cheap(group, now)) return true;
  if (is_busy(group) && doze(group, deadline)) *so_far = (idleness){0};
  return true;
}

static const plait_operation *awaited_for_good(const plait_task *task, int64_t deadline) {
  return task && deadline == PLAIT_NO_DEADLINE ? &task->operation : NULL;
}

/* Drives until the task, if there is one, is done, nothing is under way, or the deadline comes. */
static void drive(plait_host_group *group, const plait_task *task, int64_t deadline) {
  idleness so_far = {0};
  group->awaited = awaited_for_good(task, deadline);
  do {
    if (advance(group)) {
      so_far = (idleness){0};
      if (++group->busy_passes % BUSY_PASSES_PER_PATROL == 0) patrol_if_due(group, plait_now());
      if (deadline != PLAIT_NO_DEADLINE && plait_now() >= deadline) return;
    } else if (is_busy(group) && !idle(group, &so_far, deadline)) {
      return;
    }
  } while (is_busy(group) && !(task && task->is_done));
}

/* Taking turns at driving */

/* With the lock held. */
static bool needs_driver(const plait_host_group *group) {
  return !group->has_driver && !group->has_failed && (group->is_busy || group->has_news);
}

/* With the lock held. */
static void assign_sequence(plait_host_group *group, plait_call *call) {
  if (!plait_call_is_pairwise(call)) call->sequence = ++group->sequence;
}

/* Once the lock is free, another thread may destroy the group. */
static void end_turn(plait_host_group *group) {
  pthread_mutex_lock(&group->lock);
  bool has_waiter = group->has_waiter;
  group->has_driver = group->has_waiter = false;
  group->is_busy = is_busy(group);
  bool needs_another = needs_driver(group);
  if (has_waiter || needs_another) plait_signal_raise(&group->changed);
  if (needs_another) plait_signal_raise(&group->needed);
  pthread_mutex_unlock(&group->lock);
}

/* Returns false if another thread drives, or if there is nothing to do. */
static bool take_turn(plait_host_group *group, const plait_task *task, int64_t deadline) {
  pthread_mutex_lock(&group->lock);
  bool drives = needs_driver(group);
  plait_status reason = drives ? admit(group) : NULL;
  group->has_driver |= drives;
  pthread_mutex_unlock(&group->lock);
  if (!drives) return false;

  if (reason) fail(group, reason);
  drive(group, task, deadline);
  end_turn(group);
  return true;
}

/* With nothing else to do, a blocking call needs no heap, inbox or reference count. */
bool plait_engine_run(plait_group *base, const plait_operation *operation, plait_status *outcome) {
  plait_host_group *group = (plait_host_group *)base;
  plait_host_task task; /* assigned field by field, which is measurably faster than zeroing it */
  task.base.group = base;
  task.base.operation = *operation;
  task.base.mode.sync_op = true;
  task.base.status = NULL;
  atomic_init(&task.base.is_done, false);
  task.is_direct = true;

  pthread_mutex_lock(&group->lock);
  bool is_free = !group->has_driver && !group->has_failed && !group->has_news && !group->unfinished;
  if (is_free) {
    group->has_driver = true;
    assign_sequence(group, &task.base.operation.call);
  }
  pthread_mutex_unlock(&group->lock);
  if (!is_free) return false;

  start(group, &task);
  drive(group, &task.base, PLAIT_NO_DEADLINE);
  end_turn(group);
  *outcome = task.base.status;
  return true;
}

static void *run_group(void *context) {
  plait_host_group *group = context;
  for (;;) {
    uint32_t seen = plait_signal_read(&group->needed);
    pthread_mutex_lock(&group->lock);
    bool is_closed = group->is_closed;
    pthread_mutex_unlock(&group->lock);
    if (is_closed) return NULL;
    if (!take_turn(group, NULL, PLAIT_NO_DEADLINE)) {
      await_signal(group, &group->needed, seen, PLAIT_NO_DEADLINE);
    }
  }
}

/* With the lock held: has whoever drives, or might, look at the inbox. */
static void spread_news(plait_host_group *group, bool is_attended) {
  if (group->has_driver) {
    group->has_news = true;
    plait_board_ring(group->board);
    return;
  }
  atomic_store_explicit(&group->has_news, true, memory_order_relaxed);
  if (!is_attended) plait_signal_raise(&group->needed);
}

/* The abort outranks the inbox, so whichever thread drives next fails every task at once. */
static void request_abort(plait_host_group *group, plait_status reason) {
  pthread_mutex_lock(&group->lock);
  if (group->abort_reason || group->has_failed || group->is_closed) {
    plait_status_free(reason);
  } else {
    group->abort_reason = reason;
    spread_news(group, true);
  }
  pthread_mutex_unlock(&group->lock);
}

/* While another thread drives, this one's watcher has no part in the patrols, so it is asked here.
 * Returns its reason to stop, if it has one. */
static plait_status wait_beside_driver(plait_host_group *group, const plait_task *task,
                                       uint32_t seen, int64_t deadline, int64_t *next_check) {
  int64_t now = plait_now();
  if (!*next_check) *next_check = now + PATROL_NANOSECONDS;
  if (now < *next_check) {
    await_signal(group, &group->changed, seen, plait_min(deadline, *next_check));
    return NULL;
  }
  *next_check = 0;
  return plait_watcher_check(&group->base, awaited_for_good(task, deadline));
}

void plait_engine_wait(plait_task *task, int64_t deadline) {
  plait_host_group *group = (plait_host_group *)task->group;
  int64_t next_check = 0;
  do {
    uint32_t seen = plait_signal_read(&group->changed);
    if (task->is_done) return;
    if (take_turn(group, task, deadline)) continue;
    plait_status reason = wait_beside_driver(group, task, seen, deadline, &next_check);
    if (reason) plait_engine_abort(&group->base, reason);
  } while (deadline == PLAIT_NO_DEADLINE || plait_now() < deadline);
}

/* Until every task is done and the last driver has left. */
static void wait_for_all(plait_host_group *group) {
  for (int64_t next_check = 0;;) {
    uint32_t seen = plait_signal_read(&group->changed);
    pthread_mutex_lock(&group->lock);
    bool is_quiet = !group->unfinished && !group->has_driver && !needs_driver(group);
    group->has_waiter |= group->has_driver;
    pthread_mutex_unlock(&group->lock);
    if (is_quiet) return;
    if (take_turn(group, NULL, PLAIT_NO_DEADLINE)) continue;
    plait_status reason = wait_beside_driver(group, NULL, seen, PLAIT_NO_DEADLINE, &next_check);
    if (reason) request_abort(group, reason);
  }
}

void plait_engine_abort(plait_group *base, plait_status reason) {
  plait_host_group *group = (plait_host_group *)base;
  request_abort(group, reason);
  wait_for_all(group);
}

void plait_engine_stop(plait_host_group *group) {
  wait_for_all(group);
  pthread_mutex_lock(&group->lock);
  group->is_closed = true;
  pthread_mutex_unlock(&group->lock);
  plait_signal_raise(&group->needed);
  if (group->has_thread) pthread_join(group->thread, NULL);
}

/* Streams */

/* Peers must neither wait for, nor go on with, what failed compute did not produce. */
static void let_go(void *context, plait_status compute) {
  plait_host_task *task = context;
  plait_host_group *group = (plait_host_group *)task->base.group;
  if (compute) {
    plait_engine_abort(&group->base,
                       plait_errorf(plait_status_code(compute), "the compute of rank %d failed: %s",
                                    group->base.rank, plait_status_message(compute)));
  } else {
    pthread_mutex_lock(&group->lock);
    task->is_held = false;
    if (!group->has_failed) spread_news(group, task->is_attended);
    pthread_mutex_unlock(&group->lock);
    plait_signal_raise(&group->changed);
  }
  plait_task_release(&task->base);
}

/* This comes before the tasks enter the inbox. Otherwise another thread could get a task in behind
 * one of them, and have the stream wait for it ahead of that one's event.
 *
 * The event takes the stream's failure, and waiting for it gives that back. */
static plait_status mark_calc_streams(plait_task *tasks) {
  for (plait_task *each = tasks; each; each = each->next) {
    plait_host_task *task = (plait_host_task *)each;
    if (!each->mode.calc_stream) continue;
    PLAIT_TRY(plait_event_create(&task->reached));
    PLAIT_TRY(plait_stream_record(each->mode.calc_stream, task->reached));
    PLAIT_TRY(plait_stream_wait(each->mode.calc_stream, task->reached));
  }
  return NULL;
}

static plait_status follow_calc_streams(plait_task *tasks) {
  for (plait_task *each = tasks; each; each = each->next) {
    plait_event *reached = ((plait_host_task *)each)->reached;
    if (!reached) continue;
    plait_status status = plait_event_on_ready(reached, let_go, plait_task_retain(each));
    if (!status) continue;
    plait_task_release(each);
    return status;
  }
  return NULL;
}

static plait_status wait_as_stream_work(void *task) {
  plait_status status = plait_task_wait(task, -1);
  plait_task_release(task);
  return status;
}

plait_status plait_engine_wait_on_stream(plait_task *task, plait_stream *stream) {
  plait_status status = plait_stream_call(stream, wait_as_stream_work, plait_task_retain(task));
  if (!status) return NULL;
  plait_engine_abort(task->group, plait_status_clone(status)); /* it may have no other waiter */
  plait_task_release(task);
  return status;
}

/* Launching */

/* With the lock held. Off the calc stream, even a task that it waits for runs on the group's. */
static plait_status enqueue(plait_host_group *group, plait_task *tasks, bool is_attended) {
  bool needs_thread = false;
  for (plait_task *each = tasks; each; each = each->next) {
    plait_host_task *task = (plait_host_task *)plait_task_retain(each);
    task->is_held = each->mode.calc_stream;
    task->is_attended = is_attended && (!task->is_held || each->mode.use_calc_stream);
    needs_thread |= !task->is_attended;
    assign_sequence(group, &each->operation.call);
    group->unfinished++;
    plait_queue_push(&group->inbox, task);
  }
  spread_news(group, !needs_thread);
  if (!needs_thread || group->has_thread) return NULL;
  PLAIT_TRY(plait_thread_start("plait-group", run_group, group, &group->thread));
  group->has_thread = true;
  return NULL;
}

/* With the lock held. A batch may end after one of its groups has been destroyed. */
static plait_status check_open(const plait_host_group *group) {
  if (group->is_closed) return plait_errorf(PLAIT_FAILED_PRECONDITION, "the group was destroyed");
  return plait_status_clone(group->fault);
}

void plait_engine_launch(plait_group *base, plait_task *tasks, bool is_attended) {
  plait_host_group *group = (plait_host_group *)base;
  if (tasks->next) plait_exchange_form_bundles(tasks);
  plait_status status = mark_calc_streams(tasks);

  pthread_mutex_lock(&group->lock);
  plait_status refusal = check_open(group);
  if (!refusal) status = plait_status_first(status, enqueue(group, tasks, is_attended));
  pthread_mutex_unlock(&group->lock);

  if (!refusal && !status) status = follow_calc_streams(tasks);
  for (plait_task *task = tasks; task; task = task->next) {
    if (refusal) plait_task_finish(task, plait_status_clone(refusal));
    plait_event_release(((plait_host_task *)task)->reached);
  }
  plait_status_free(refusal);
  if (status) plait_engine_abort(base, status);
}
