/* A launch takes all that it needs under the client's lock, so that a failure to start changes
 * nothing. Its executions then run on their devices' queues. If they are too quick to be worth
 * waking other threads, are sure to end, and have nothing before them, they run in turn on the
 * caller's instead. */
#include "runtime/launch.h"

#include <string.h>

#include "base/heap.h"
#include "base/pool.h"
#include "runtime/cliques/turn.h"
#include "runtime/execution.h"
#include "runtime/profile.h"
#include "runtime/topology.h"

/* Results are allocated up front, so the caller may get only this far ahead. */
enum { MOST_QUEUED = 8 };

/* To sleep and be woken takes tens of microseconds, which would be most of a launch this short. */
enum { BRIEF_NANOSECONDS = 100 * 1000 };

/* The client whose queue this thread is working on, if any. A host callback that launches something
 * holds that queue up, and so must not wait for one. */
static _Thread_local const plait_client *served_client;

static plait_executor *executor_at(const plait_launch *launch, int at) {
  return launch->executions[at]->instance->executor;
}

/* Running and finishing */

static void fail(plait_launch *launch, plait_status status) {
  plait_status none = NULL;
  if (!atomic_compare_exchange_strong(&launch->failure, &none, status)) plait_status_free(status);
  launch->cancelled = true;
}

static plait_status run_thunks(plait_execution *execution) {
  const plait_seat *seat = &execution->instance->seat;
  int cpus = plait_cpus_to_occupy(seat->client, seat->device_ids, plait_seat_count(seat));
  int before = plait_pool_occupy(cpus);
  plait_status status = plait_execution_run(execution);
  plait_pool_occupy(before);
  return status;
}

/* A failure is kept before the cliques hear of it, so that the cause comes before its echoes. */
static void run(plait_execution *execution) {
  plait_launch *launch = execution->launch;
  const plait_seat *seat = &execution->instance->seat;
  plait_launch_stamp stamp = {launch->executable->program->fingerprint, launch->options.launch_id};
  if (execution->previous) plait_event_wait_until(execution->previous, PLAIT_NO_DEADLINE);
  plait_turn turn;
  plait_status status = plait_cliques_acquire(
      &turn, (plait_turn_request){seat, launch->executable->program->name, stamp,
                                  execution->turn_number, &launch->cancelled});
  if (!status) {
    if (!launch->only_forms_cliques) status = run_thunks(execution);
    if (status) fail(launch, status);
    status = plait_cliques_release(&turn, launch->failure);
  }
  if (status) fail(launch, status);
}

static void destroy_launch(plait_launch *launch) {
  for (int i = 0; i < launch->execution_count; i++) plait_execution_destroy(launch->executions[i]);
  plait_event_release(launch->done);
  plait_event_release(launch->ended);
  plait_profile_release(launch->options.profile);
  plait_profile_release(launch->started_profile);
  plait_executable_destroy(launch->executable);
  plait_free(launch);
}

static void unpin(plait_launch *launch) {
  for (int i = 0; i < launch->execution_count; i++) plait_execution_unpin(launch->executions[i]);
}

static void dequeue(plait_launch *launch) {
  for (int i = 0; i < launch->execution_count; i++) {
    plait_queue *queue = launch->executions[i]->queue;
    executor_at(launch, i)->queued_count--;
    if (--queue->count) continue;
    plait_allocation_release(queue->scratch);
    queue->scratch = NULL;
  }
  plait_signal_raise(&launch->executable->client->dequeued);
}

/* Destroys a launch that has run, and returns its outcome. */
static plait_status finish(plait_launch *launch) {
  plait_client *client = launch->executable->client;
  pthread_mutex_lock(&client->lock);
  plait_launch **link = &client->unfinished;
  while (*link != launch) link = &(*link)->next;
  *link = launch->next;
  if (launch->is_queued) {
    dequeue(launch);
  } else {
    unpin(launch);
  }
  pthread_mutex_unlock(&client->lock);

  plait_status status = launch->failure;
  if (!status && !launch->only_forms_cliques)
    launch->executable->last_nanoseconds = launch->nanoseconds;
  destroy_launch(launch);
  return status;
}

/* The last to leave a queued launch finishes it. The events come after that, so whoever waited for
 * one finds the memory free and the queues empty. */
static void leave(plait_launch *launch) {
  if (--launch->running) return;
  plait_event *done = plait_event_retain(launch->done), *ended = plait_event_retain(launch->ended);
  plait_event_complete(done, finish(launch));
  plait_event_complete(ended, NULL);
  plait_event_release(done);
  plait_event_release(ended);
}

static plait_status run_queued(void *context) {
  plait_execution *execution = context;
  served_client = execution->launch->executable->client;
  run(execution);
  leave(execution->launch);
  return NULL;
}

/* A failure reaches the results just as it would have from the queues. */
static plait_event *run_here(plait_launch *launch, plait_buffer **results, size_t result_count) {
  for (int i = 0; i < launch->execution_count; i++) run(launch->executions[i]);
  plait_status status = finish(launch);
  if (!status) return plait_event_done();
  plait_event *failed = plait_event_failed(status);
  for (size_t i = 0; i < result_count; i++) {
    if (results[i]->shape.element != PLAIT_TOKEN) results[i]->ready = plait_event_retain(failed);
  }
  return failed;
}

/* Starting, under the client's lock */

static int longest_queue(const plait_launch *launch) {
  int64_t longest = 0;
  for (int i = 0; i < launch->execution_count; i++) {
    longest = plait_max(longest,
                        plait_executor_queued(executor_at(launch, i), launch->options.stream_id));
  }
  return (int)longest;
}

/* A signal lets the caller go a little further ahead, since it can act on one only once it returns:
 * otherwise Ctrl-C would do nothing while the queue is stuck. */
static void wait_for_room(const plait_launch *launch) {
  plait_client *client = launch->executable->client;
  for (int most = MOST_QUEUED; longest_queue(launch) >= most && served_client != client;) {
    uint32_t seen = plait_signal_read(&client->dequeued);
    pthread_mutex_unlock(&client->lock);
    if (!plait_signal_wait_interruptibly(&client->dequeued, seen)) most = 2 * MOST_QUEUED;
    pthread_mutex_lock(&client->lock);
  }
}

static bool waits_for_peers(const plait_executable *executable) {
  const plait_program *program = executable->program;
  if (!executable->requests.may_block) return false;
  return program->replica_count * program->partition_count > 1 ||
         plait_whole_clique(&executable->instances.items[0].seat);
}

static bool has_its_arguments(const plait_launch *launch) {
  for (int i = 0; i < launch->execution_count; i++) {
    const plait_execution *execution = launch->executions[i];
    for (int at = 0; at < execution->argument_count; at++) {
      if (!plait_event_is_ready(execution->arguments[at].ready)) return false;
    }
  }
  return true;
}

static bool must_queue(const plait_launch *launch) {
  const plait_executable *executable = launch->executable;
  plait_execute_mode mode = launch->options.mode;
  if (mode == PLAIT_ASYNCHRONOUS || waits_for_peers(executable) || !has_its_arguments(launch)) {
    return true;
  }
  if (served_client == executable->client) return false;
  if (longest_queue(launch)) return true;
  if (mode == PLAIT_SYNCHRONOUS) return launch->execution_count > 1;
  return executable->requests.may_block || executable->program->may_not_end ||
         (double)executable->last_nanoseconds > executable->inline_nanoseconds;
}

/* Whether the caller had better stay awake for a queued launch than go on without it. */
static bool is_brief(const plait_launch *launch) {
  const plait_executable *executable = launch->executable;
  double nanoseconds = (double)executable->last_nanoseconds;
  return launch->options.mode == PLAIT_AUTOMATIC && nanoseconds <= BRIEF_NANOSECONDS &&
         nanoseconds <= executable->inline_nanoseconds && !longest_queue(launch) &&
         has_its_arguments(launch);
}

static plait_status prepare_to_queue(plait_launch *launch) {
  if (launch->options.mode == PLAIT_SYNCHRONOUS && served_client == launch->executable->client) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "a callback cannot wait for an execution that may have to wait for it");
  }
  PLAIT_TRY(plait_event_create(&launch->done));
  PLAIT_TRY(plait_event_create(&launch->ended));
  for (int i = 0; i < launch->execution_count; i++) {
    PLAIT_TRY(plait_executor_find_queue(executor_at(launch, i), launch->options.stream_id,
                                        &launch->executions[i]->queue));
  }
  return NULL;
}

static plait_status reserve(plait_launch *launch, plait_buffer *const *arguments,
                            plait_buffer **results) {
  for (int i = 0; i < launch->execution_count; i++) {
    plait_execution *execution = launch->executions[i];
    PLAIT_TRY(plait_execution_pin(execution, arguments));
    if (arguments) arguments += execution->argument_count;
  }
  launch->is_queued = must_queue(launch);
  launch->is_brief = launch->is_queued && is_brief(launch);
  if (launch->is_queued) PLAIT_TRY(prepare_to_queue(launch));
  for (int i = 0; i < launch->execution_count; i++) {
    plait_execution *execution = launch->executions[i];
    PLAIT_TRY(plait_execution_reserve(execution, results));
    if (results) results += execution->result_count;
  }
  return NULL;
}

/* A device's cliques serve one execution at a time, whatever queues they are in. */
static void take_turn(plait_execution *execution) {
  plait_executor *executor = execution->instance->executor;
  if (executor->last_turn_queue == execution->queue) {
    plait_event_release(executor->last_turn);
  } else {
    execution->previous = executor->last_turn;
  }
  executor->last_turn = plait_event_retain(execution->launch->ended);
  executor->last_turn_queue = execution->queue;
}

static void enqueue(plait_launch *launch) {
  unpin(launch);
  launch->running = 1 + launch->execution_count;
  for (int i = 0; i < launch->execution_count; i++) {
    plait_execution *execution = launch->executions[i];
    if (waits_for_peers(launch->executable)) take_turn(execution);
    executor_at(launch, i)->queued_count++;
    execution->queue->count++;
    plait_status status = plait_stream_call(execution->queue->stream, run_queued, execution);
    if (!status) continue;
    launch->running--;
    fail(launch, status);
  }
}

static void commit(plait_launch *launch, plait_buffer *const *arguments) {
  plait_client *client = launch->executable->client;
  if (!launch->only_forms_cliques) launch->id = ++client->launch_count;
  launch->next = client->unfinished;
  client->unfinished = launch;
  for (int i = 0; i < launch->execution_count; i++) {
    plait_execution *execution = launch->executions[i];
    execution->turn_number = plait_cliques_number_launch(&execution->instance->seat);
    plait_execution_commit(execution, arguments);
    if (arguments) arguments += execution->argument_count;
  }
  if (launch->is_queued) enqueue(launch);
}

static plait_status create_executions(plait_launch *launch, const plait_invocation *call) {
  for (int i = 0; i < launch->execution_count; i++) {
    launch->executions[i] = plait_execution_create(launch, &call->instances[i]);
    if (!launch->executions[i]) return plait_out_of_memory();
  }
  return NULL;
}

static plait_status start(plait_launch *launch, const plait_invocation *call) {
  PLAIT_TRY(plait_check_not_forked(launch->executable->client->forks));
  PLAIT_TRY(create_executions(launch, call));
  plait_client *client = launch->executable->client;
  pthread_mutex_lock(&client->lock);
  wait_for_room(launch);
  plait_status status = reserve(launch, call->arguments, call->results);
  if (status) {
    unpin(launch);
  } else {
    commit(launch, call->arguments);
  }
  pthread_mutex_unlock(&client->lock);
  return status;
}

/* The entry points */

static void *keep_list(uint8_t **room, const void *items, size_t size) {
  void *kept = size ? memcpy(*room, items, size) : NULL;
  *room += size;
  return kept;
}

/* Returns NULL when memory runs out. */
static plait_launch *create_launch(const plait_invocation *call) {
  const plait_execute_options *given = &call->options;
  size_t own = sizeof(plait_launch) + (size_t)call->instance_count * sizeof(plait_execution *);
  size_t sends = given->send_count * sizeof(plait_channel);
  size_t receives = given->receive_count * sizeof(plait_channel);
  size_t user_data = given->user_data_count * sizeof(plait_user_data);
  plait_launch *launch = plait_malloc(own + sends + receives + user_data);
  if (!launch) return NULL;
  memset(launch, 0, own); /* glibc's calloc() has no fast path */

  uint8_t *room = (uint8_t *)launch + own;
  launch->executable = plait_executable_retain(call->executable);
  launch->execution_count = call->instance_count;
  launch->options = *given;
  launch->options.sends = keep_list(&room, given->sends, sends);
  launch->options.receives = keep_list(&room, given->receives, receives);
  launch->options.user_data = keep_list(&room, given->user_data, user_data);
  plait_profile_retain(given->profile);
  launch->started_profile = plait_profile_started();
  return launch;
}

plait_status plait_launch_start(const plait_invocation *call, plait_event **done) {
  plait_launch *launch = create_launch(call);
  if (!launch) return plait_out_of_memory();
  plait_buffer **results = call->results;
  size_t result_count =
      (size_t)call->instance_count * (size_t)call->executable->program->results.count;
  for (size_t i = 0; i < result_count; i++) results[i] = NULL;

  plait_status status = start(launch, call);
  if (status) {
    for (size_t i = 0; i < result_count; i++) {
      plait_buffer_destroy(results[i]);
      results[i] = NULL;
    }
    destroy_launch(launch);
    return status;
  }

  plait_event *event;
  if (launch->is_queued) {
    event = plait_event_retain(launch->done);
    bool waits_briefly = launch->is_brief;
    leave(launch);
    if (waits_briefly) plait_event_wait_until(event, plait_now() + BRIEF_NANOSECONDS);
    if (call->options.mode == PLAIT_SYNCHRONOUS) plait_event_wait_until(event, PLAIT_NO_DEADLINE);
  } else {
    event = run_here(launch, results, result_count);
  }
  if (done) {
    *done = event;
  } else {
    plait_event_release(event);
  }
  return NULL;
}

plait_status plait_launch_forming(plait_executable *executable) {
  plait_invocation call = {executable, executable->instances.items, executable->instances.count};
  plait_launch *launch = create_launch(&call);
  if (!launch) return plait_out_of_memory();
  launch->only_forms_cliques = launch->is_queued = true;
  plait_status status = create_executions(launch, &call);

  pthread_mutex_lock(&executable->client->lock);
  if (!status) status = prepare_to_queue(launch);
  if (!status) commit(launch, NULL);
  pthread_mutex_unlock(&executable->client->lock);
  if (status) {
    destroy_launch(launch);
  } else {
    leave(launch);
  }
  return status;
}

void plait_client_cancel(plait_client *client) {
  pthread_mutex_lock(&client->lock);
  for (plait_launch *launch = client->unfinished; launch; launch = launch->next) {
    fail(launch, plait_errorf(PLAIT_CANCELLED, "the execution was cancelled"));
  }
  pthread_mutex_unlock(&client->lock);
}
