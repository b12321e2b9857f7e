/* Disagreements, lost ranks and timeouts: every rank gets an error that names the cause. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/heap.h"
#include "collectives/host/bulletin.h"
#include "collectives/host/mailbox.h"
#include "collectives/world.h"

enum { SECOND = 1000 * 1000 * 1000, LARGE = 300000 };

static plait_status reduce_zeros(plait_group *group, int64_t count, plait_element element,
                                 plait_reduction reduction) {
  plait_span span = {calloc(count + 1, 4), count, element};
  plait_status status = plait_all_reduce(group, span, span, reduction, BLOCKING, NULL);
  free(span.data);
  return status;
}

static plait_status sum_zeros(plait_group *group, int64_t count) {
  return reduce_zeros(group, count, PLAIT_F32, PLAIT_REDUCE_SUM);
}

/* A subgroup of all ranks, for a fault to spoil. */
static plait_group *copy_group(const member *self, double timeout) {
  static const int ranks[MAX_RANKS] = {0, 1, 2, 3, 4, 5, 6, 7};
  plait_group *copy;
  CHECK_OK(plait_subgroup_create(self->group, "copy", ranks, self->size, timeout, &copy));
  return copy;
}

/* Disagreements. In each, the last rank is the odd one. */

static plait_status differ_in_count(plait_group *group, bool is_odd) {
  return sum_zeros(group, is_odd ? LARGE : 4);
}

static plait_status differ_in_type(plait_group *group, bool is_odd) {
  return reduce_zeros(group, 4, is_odd ? PLAIT_I32 : PLAIT_F32, PLAIT_REDUCE_SUM);
}

static plait_status differ_in_reduction(plait_group *group, bool is_odd) {
  return reduce_zeros(group, LARGE, PLAIT_F32, is_odd ? PLAIT_REDUCE_MAX : PLAIT_REDUCE_SUM);
}

static plait_status differ_in_root(plait_group *group, bool is_odd) {
  int32_t value = 0;
  return plait_broadcast(group, ints(&value, 1), ints(&value, 1), is_odd, BLOCKING, NULL);
}

static plait_status differ_in_operation(plait_group *group, bool is_odd) {
  return is_odd ? plait_barrier(group, BLOCKING, NULL) : differ_in_root(group, false);
}

static plait_status differ_in_one_block(plait_group *group, bool is_odd) {
  int size = plait_group_size(group);
  int32_t input[MAX_RANKS] = {0}, output[MAX_RANKS + 1];
  int64_t sent[] = {1, 1, 1, 1}, received[] = {1 + is_odd, 1, 1, 1};
  return plait_all_to_all(group, ints(input, size), ints(output, size + is_odd), sent, received,
                          BLOCKING, NULL);
}

static plait_status reduce_in_batch(plait_group *group, int operations, int last_count) {
  int32_t values[3][2] = {0};
  plait_group_start();
  for (int i = 0; i < operations; i++) {
    plait_span span = ints(values[i], i == operations - 1 ? last_count : 1);
    CHECK_OK(plait_all_reduce(group, span, span, PLAIT_REDUCE_SUM, BLOCKING, NULL));
  }
  return plait_group_end();
}

static plait_status differ_within_batch(plait_group *group, bool is_odd) {
  return reduce_in_batch(group, 3, 1 + is_odd);
}

static plait_status differ_in_batching(plait_group *group, bool is_odd) {
  return reduce_in_batch(group, 2 + is_odd, 1);
}

static plait_status differ_in_message(plait_group *group, bool is_odd) {
  int32_t values[2] = {0};
  if (is_odd) return plait_recv(group, ints(values, 2), 0, -1, 0, 5, BLOCKING, NULL);
  if (plait_group_rank(group)) return plait_barrier(group, BLOCKING, NULL);
  return plait_send(group, ints(values, 1), 0, -1, plait_group_size(group) - 1, 5, BLOCKING, NULL);
}

static const struct {
  plait_status (*call)(plait_group *, bool is_odd);
  const char *text;
} disagreements[] = {
    {differ_in_count, "disagree on collective 2|: all_reduce(4 x f32, sum)|3: all_reduce(300000 x"},
    {differ_in_type, ": all_reduce(4 x f32, sum)|rank 3: all_reduce(4 x i32, sum)"},
    {differ_in_reduction, "f32, sum)|rank 3: all_reduce(300000 x f32, max)"},
    {differ_in_root, ": broadcast(1 x i32, root 0)|rank 3: broadcast(1 x i32, root 1)"},
    {differ_in_operation, ": broadcast(1 x i32, root 0)|rank 3: barrier()"},
    {differ_in_one_block, "from rank 0 to rank 3|0: all_to_all(1 x i32|3: all_to_all(2 x i32"},
    {differ_within_batch, "collective 4|: all_reduce(1 x i32, sum)|rank 3: all_reduce(2 x i32"},
    {differ_in_batching, "grouped with 1 more|rank 3: all_reduce(1 x i32, sum) grouped with 2"},
    {differ_in_message, "rank 0: send(1 x i32, to rank 3, tag 5)|3: recv(2 x i32, from rank 0"},
};

static void disagree(member *self) {
  for (size_t i = 0; i < PLAIT_COUNT_OF(disagreements); i++) {
    plait_group *group = copy_group(self, 0);
    check_group_works(group);
    CHECK_ERROR(disagreements[i].call(group, self->rank == self->size - 1), PLAIT_INVALID_ARGUMENT,
                disagreements[i].text);
    CHECK_ERROR(plait_barrier(group, ASYNCHRONOUS, NULL), PLAIT_INVALID_ARGUMENT, "disagree");
    plait_group_destroy(group);
  }
  check_group_works(self->group);
}

static void disagreements_reach_every_rank(void **state) {
  run_world((world){transport_of(state), 4}, disagree);
}

/* Timeouts */

static void stay_away(member *self) {
  plait_group *group = copy_group(self, 3);
  CHECK_OK(reduce_zeros(group, 7, PLAIT_I16, PLAIT_REDUCE_MIN));
  if (self->rank != 3) {
    CHECK_ERROR(sum_zeros(group, LARGE), PLAIT_DEADLINE_EXCEEDED,
                "timed out after 3 s in collective 2, all_reduce(300000 x f32, sum):\n  rank 3 has "
                "not arrived; its last operation was collective 1, all_reduce(7 x i16, min)");
  }
  meet_outside(self);
  /* The others have freed what they lent, so the latecomer must not read it. */
  CHECK_ERROR(sum_zeros(group, LARGE), PLAIT_DEADLINE_EXCEEDED, "rank 3 has not arrived");
  plait_group_destroy(group);
  check_group_works(self->group);
}

static void timeout_names_the_absent(void **state) {
  if (transport_of(state) != THREADS && transport_of(state) != LOOPBACK_TIERS && !is_full_test())
    skip();
  run_world((world){transport_of(state), 4}, stay_away);
}

static void use_another_tag(member *self) {
  int32_t value = 0;
  plait_status status = (self->rank ? plait_recv : plait_send)(
      self->group, ints(&value, 1), 0, -1, !self->rank, self->rank, BLOCKING, NULL);
  CHECK_ERROR(status, PLAIT_DEADLINE_EXCEEDED,
              "has not arrived|send(1 x i32, to rank 1, tag 0)|recv(1 x i32, from rank 0, tag 1)");
}

static void unmatched_messages_time_out(void **state) {
  run_world((world){transport_of(state), 2, .timeout = 1.5}, use_another_tag);
}

/* Lost ranks */

static void form_again_without_last(member *self) {
  CHECK_ERROR(plait_barrier(self->group, BLOCKING, NULL), PLAIT_UNAVAILABLE, "rank 3 is lost");
  plait_group *fresh;
  CHECK_OK(plait_subgroup_create(self->group, "rest", (int[]){0, 1, 2}, 3, 0, &fresh));
  check_group_works(fresh);
  plait_group_destroy(fresh);

  plait_group_destroy(self->group);
  self->options.size--;
  CHECK_OK(plait_group_create(&self->options, &self->group));
  check_group_works(self->group);
}

/* It dies in the middle of a collective, and leaves a child, which holds all its descriptors. */
static _Noreturn void die_at_work(member *self) {
  if (self->transport == PROCESSES && !fork()) {
    for (int i = 0; i < 5000 && !self->shared->words[0]; i++) sleep_milliseconds(1);
    _exit(0);
  }
  plait_span span = {calloc(LARGE, 4), LARGE, PLAIT_F32};
  for (int i = 0; i < 20; i++) {
    CHECK_OK(plait_all_reduce(self->group, span, span, PLAIT_REDUCE_SUM, ASYNCHRONOUS, NULL));
  }
  sleep_milliseconds(2);
  self->shared->time = plait_now();
  for (;;) kill(getpid(), SIGKILL);
}

static void lose_last_rank(member *self) {
  meet_outside(self);
  if (self->rank == 3) die_at_work(self);
  plait_status status = NULL;
  while (!status) status = sum_zeros(self->group, LARGE);
  CHECK(plait_now() - self->shared->time < (self->transport == PROCESSES ? 1L : 10L) * SECOND);
  CHECK_ERROR(status, PLAIT_UNAVAILABLE, "rank 3 is lost");
  form_again_without_last(self);
  self->shared->words[0] = 1;
}

static void survivors_name_a_killed_rank(void **state) {
  run_world((world){transport_of(state), 4, .killed = 1}, lose_last_rank);
}

/* Rank 3 dies after it has arrived, and rank 0, which leads rank 2, stays away. */
static void lose_a_rank_behind_a_slow_one(member *self) {
  meet_outside(self);
  if (self->rank == 3) {
    CHECK_OK(plait_barrier(self->group, ASYNCHRONOUS, NULL));
    sleep_milliseconds(50);
    kill(getpid(), SIGKILL);
  }
  if (self->rank != 0) {
    CHECK_ERROR(plait_barrier(self->group, BLOCKING, NULL), PLAIT_UNAVAILABLE, "rank 3 is lost");
  }
  self->shared->words[self->rank] = 1;
  while (!self->shared->words[1] || !self->shared->words[2]) sleep_milliseconds(1);
}

static void a_slow_rank_does_not_hide_a_dead_one(void **state) {
  run_world((world){transport_of(state), 4, .killed = 1}, lose_a_rank_behind_a_slow_one);
}

static void leave_early(member *self) {
  int32_t value;
  if (self->rank == 1) return;
  CHECK_ERROR(plait_recv(self->group, ints(&value, 1), 0, -1, 1, 0, BLOCKING, NULL),
              PLAIT_UNAVAILABLE, "recv on rank 0 of group 'world': rank 1 is lost");
}

static void a_rank_that_left_is_named(void **state) {
  run_world((world){transport_of(state), 2}, leave_early);
}

static void go_silent(member *self) {
  check_group_works(self->group);
  meet_outside(self);
  if (self->rank == 0) {
    silence_link();
    self->shared->time = plait_now();
  }
  meet_outside(self);
  plait_status status = sum_zeros(self->group, LARGE);
  const char *lost = strstr(plait_status_message(status), " is lost");
  CHECK(lost && (lost[-1] - '0') % 2 != self->rank % 2); /* either rank of the other host */
  CHECK_ERROR(status, PLAIT_UNAVAILABLE, "its host has gone silent");
  CHECK(plait_now() - self->shared->time < 10L * SECOND);
  meet_outside(self);
}

static void a_silent_link_is_noticed(void **state) {
  run_world((world){transport_of(state), 4}, go_silent);
}

static void send_and_leave(member *self) {
  static int32_t values[15000];
  if (self->rank == 0) {
    slow_link();
    values[14999] = 7;
  }
  CHECK_OK((self->rank ? plait_recv : plait_send)(self->group, ints(values, 15000), 0, -1,
                                                  !self->rank, 0, BLOCKING, NULL));
  CHECK(values[14999] == 7);
}

static void leaving_loses_nothing_in_transit(void **state) {
  run_world((world){transport_of(state), 2}, send_and_leave);
}

static void compute_for_long(member *self) {
  if (self->rank) sleep_milliseconds(9000);
  check_group_works(self->group);
}

static void a_busy_rank_is_not_lost(void **state) {
  if (!is_full_test()) skip();
  run_world((world){transport_of(state), 2}, compute_for_long);
}

static void abort_from_last(member *self) {
  int32_t value;
  plait_task *pending;
  CHECK_OK(plait_recv(self->group, ints(&value, 1), 0, -1, 0, 0, ASYNCHRONOUS, &pending));
  meet_outside(self);
  if (self->rank == 2) plait_group_abort(self->group, "no more data");
  CHECK_ERROR(plait_task_wait(pending, -1), PLAIT_ABORTED,
              "rank 2 aborted the group: no more data");
  plait_task_release(pending);
}

static void an_abort_reaches_every_rank(void **state) {
  run_world((world){transport_of(state), 3}, abort_from_last);
}

/* Forming */

static bool is_third_call(void *count) {
  return ++*(int *)count == 3;
}

/* The last rank stays away, so only the interruption ends the others' waits. */
static void interrupt_first(member *self) {
  int calls = 0;
  for (int is_async = 0; is_async < 2; is_async++) {
    plait_group *group;
    CHECK_OK(plait_subgroup_create(self->group, "all", (int[]){0, 1, 2}, 3, 0, &group));
    calls = 0;
    if (self->rank == 0) plait_interrupt_waits_if(is_third_call, &calls);
    if (self->rank < 2) {
      plait_task *task;
      plait_status status = plait_barrier(group, is_async ? ASYNCHRONOUS : BLOCKING, &task);
      sleep_milliseconds(10); /* for the group's thread to take the task on */
      if (!status) status = plait_task_wait(task, -1);
      CHECK_ERROR(status, PLAIT_CANCELLED, "rank 0 was interrupted");
      plait_task_release(task);
    }
    plait_interrupt_waits_if(NULL, NULL);
    meet_outside(self);
    plait_group_destroy(group);
  }
}

static void a_wait_can_be_interrupted(void **state) {
  run_world((world){transport_of(state), 3}, interrupt_first);
}

static void interrupt_destroying(member *self) {
  if (self->rank == 0) {
    int calls = 0;
    plait_task *task;
    CHECK_OK(plait_barrier(self->group, ASYNCHRONOUS, &task));
    sleep_milliseconds(10); /* for the group's thread to take the task on */
    plait_interrupt_waits_if(is_third_call, &calls);
    plait_group_destroy(self->group);
    self->group = NULL;
    CHECK_ERROR(plait_task_wait(task, 0), PLAIT_CANCELLED, "rank 0 was interrupted");
    plait_task_release(task);
  }
  meet_outside(self);
}

static void so_can_the_wait_of_a_destroy(void **state) {
  run_world((world){transport_of(state), 2}, interrupt_destroying);
}

static void read_bulletins(member *self) {
  plait_bulletin *bulletin = malloc(sizeof *bulletin);
  int next = (self->rank + 1) % self->size;
  plait_bulletin_read(self->group, next, bulletin);
  CHECK(bulletin->count == 0);
  for (uint64_t count = PLAIT_BULLETIN_WORDS; count > 0; count /= PLAIT_BULLETIN_WORDS) {
    meet_outside(self);
    for (bulletin->count = 0; bulletin->count < count; bulletin->count++)
      bulletin->words[bulletin->count] = count + (uint64_t)self->rank;
    plait_bulletin_post(self->group, bulletin);
    do {
      sleep_milliseconds(5);
      plait_bulletin_read(self->group, next, bulletin);
    } while (bulletin->count != count);
    CHECK(bulletin->words[count - 1] == count + (uint64_t)next);
    CHECK(!plait_rank_loss(self->group, next));
  }
  free(bulletin);
  meet_outside(self);
  if (self->rank == 1) raise(SIGKILL);
  while (!plait_rank_loss(self->group, next)) sleep_milliseconds(5);
}

static void bulletins_and_losses_need_no_operation(void **state) {
  run_world((world){transport_of(state), 2, .killed = 1}, read_bulletins);
}

static void form_alone(member *self) {
  self->options.size = 4;
  self->options.rank = 2;
  self->options.timeout = 0.1;
  CHECK_ERROR(plait_group_create(&self->options, &self->group), PLAIT_DEADLINE_EXCEEDED,
              "forming group 'world' as rank 2|not arrived: rank 0, rank 1, rank 3");
}

static void forming_names_the_absent(void **state) {
  run_world((world){transport_of(state), 1, .forms_no_group = true}, form_alone);
}

static void form_with_own_size(member *self) {
  meet_outside(self);
  self->options.size += self->rank;
  CHECK_ERROR(plait_group_create(&self->options, &self->group), PLAIT_INVALID_ARGUMENT,
              "disagree on its size|rank 0 says 2|rank 1 says 3");
}

static void forming_compares_sizes(void **state) {
  run_world((world){transport_of(state), 2, .forms_no_group = true}, form_with_own_size);
}

/* Process 2 poses as rank 0 as well. It replaces the card of process 0 before rank 1 arrives, and
 * then reads nothing until process 0 has been refused. */
enum { CARDS_SET, IS_REFUSED };

static plait_store real_store;

static plait_status set_in_turn(void *context, const char *key, const void *value, size_t size) {
  static const uint64_t turns[] = {0, 2, 1};
  const member *self = context;
  while (self->shared->words[CARDS_SET] < turns[self->rank]) sleep_milliseconds(1);
  plait_status status = real_store.set(real_store.context, key, value, size);
  self->shared->words[CARDS_SET]++;
  return status;
}

static plait_status get_in_turn(void *context, const char *key, void *value, size_t capacity,
                                size_t *size) {
  const member *self = context;
  while (self->rank == 2 && !self->shared->words[IS_REFUSED]) sleep_milliseconds(1);
  return real_store.get(real_store.context, key, value, capacity, size);
}

static void remove_at_once(void *context, const char *key) {
  (void)context;
  real_store.remove(real_store.context, key);
}

static void form_with_a_double(member *self) {
  real_store = *self->options.store;
  self->options.store = &(plait_store){self, set_in_turn, get_in_turn, remove_at_once};
  self->options.rank %= 2;
  self->options.size = 2;
  plait_status status = plait_group_create(&self->options, &self->group);
  if (self->rank == 0) {
    CHECK_ERROR(status, PLAIT_FAILED_PRECONDITION, "ranks 0 and 1 have found different members");
    self->shared->words[IS_REFUSED] = 1;
  } else {
    CHECK_OK(status);
    check_group_works(self->group);
  }
}

static void two_processes_cannot_have_one_rank(void **state) {
  run_world((world){transport_of(state), 3, .forms_no_group = true}, form_with_a_double);
}

static void form_without_ucx(member *self) {
  meet_outside(self);
  setenv("PLAIT_UCX", "libucp-that-is-not-installed.so", true);
  CHECK_ERROR(plait_group_create(&self->options, &self->group), PLAIT_FAILED_PRECONDITION,
              "spans hosts|install Debian's libucx0");
}

static void missing_ucx_says_what_to_install(void **state) {
  run_world((world){transport_of(state), 2, .forms_no_group = true}, form_without_ucx);
}

/* Other people's processes */

static int count_mailboxes(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  int count = 0;
  for (char line[512]; fgets(line, sizeof line, maps);) {
    CHECK(!strstr(line, "/dev/shm"));
    count += strstr(line, "/memfd:plait-mailbox (deleted)") != NULL;
  }
  fclose(maps);
  return count;
}

static int count_descriptors(void) {
  DIR *directory = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(directory)) count++;
  closedir(directory);
  return count;
}

static void fork_a_child(member *self) {
  int descriptors = count_descriptors();
  CHECK_OK(plait_group_create(&self->options, &self->group));
  CHECK(count_mailboxes() > 0 && count_descriptors() == descriptors);
  pid_t child = fork();
  if (!child) {
    CHECK(count_mailboxes() == 0);
    CHECK_ERROR(plait_barrier(self->group, BLOCKING, NULL), PLAIT_FAILED_PRECONDITION, "forked");
    plait_group_destroy(self->group);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  check_group_works(self->group);
  plait_group_destroy(self->group);
  self->group = NULL;
  CHECK(count_mailboxes() == 0);
}

static void a_forked_child_shares_nothing(void **state) {
  run_world((world){transport_of(state), 2, .forms_no_group = true}, fork_a_child);
}

static void a_mailbox_is_its_users_alone(void **state) {
  (void)state;
  plait_mailbox *mailbox, *stale;
  assert_ok(plait_mailbox_create(&mailbox));
  struct stat facts;
  assert_int_equal(fstat(mailbox->file, &facts), 0);
  assert_int_equal(facts.st_mode & 0777, 0600);
  assert_int_equal(facts.st_nlink, 0);
  plait_mailbox_close_file(mailbox);
  assert_ok(plait_mailbox_open(&mailbox->address, &stale));
  assert_null(stale);
  plait_mailbox_release(mailbox);
}

/* A first job is killed while it waits for rank 1, and leaves its entry in the store. */
static void form_over_stale_entry(member *self) {
  if (self->rank == 0) {
    pid_t child = fork();
    if (!child) _exit(plait_group_create(&self->options, &self->group) != NULL);
    const plait_store *store = self->options.store;
    for (size_t size = 0; !size; sleep_milliseconds(1)) {
      plait_status_free(store->get(store->context, "plait/world/0/0", &child, 0, &size));
    }
    CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
  }
  meet_outside(self);
  if (self->rank == 0) sleep_milliseconds(50);
  CHECK_OK(plait_group_create(&self->options, &self->group));
  check_group_works(self->group);
}

static void a_dead_jobs_entry_is_ignored(void **state) {
  run_world((world){transport_of(state), 2, .forms_no_group = true}, form_over_stale_entry);
}

static void check_signals(member *self) {
  check_group_works(self->group);
  static const int taken_by_ucx[] = {SIGHUP, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  for (size_t i = 0; i < PLAIT_COUNT_OF(taken_by_ucx); i++) {
    CHECK(signal(taken_by_ucx[i], SIG_DFL) == SIG_DFL);
  }
  CHECK(!getenv("UCX_MEM_EVENTS"));
}

static void ucx_takes_no_signals(void **state) {
  run_world((world){transport_of(state), 2}, check_signals);
}

static plait_status use_much(member *self, plait_stream *stream) {
  PLAIT_TRY(plait_group_create(&self->options, &self->group));
  int32_t values[3] = {0};
  int64_t one = 1;
  plait_mode mode = {.sync_op = true, .calc_stream = stream};
  plait_status status =
      plait_all_to_all(self->group, ints(values, 1), ints(values + 1, 1), &one, &one, mode, NULL);
  plait_status later = plait_calc_stream_synchronize(stream);
  if (status) plait_status_free(later);
  PLAIT_TRY(status ? status : later);

  plait_group_start();
  status = plait_send(self->group, ints(values, 1), 0, -1, 0, 0, BLOCKING, NULL);
  if (!status) status = plait_recv(self->group, ints(values + 2, 1), 0, -1, 0, 0, BLOCKING, NULL);
  if (!status) return plait_group_end();
  plait_group_abort(self->group, "half a pair");
  plait_status_free(plait_group_end());
  return status;
}

static void run_out_of_memory(member *self) {
  plait_stream *stream;
  CHECK_OK(plait_calc_stream_create(&stream));
  for (int64_t allowed = 0;; allowed++) {
    plait_heap_fail_after(allowed);
    plait_status status = use_much(self, stream);
    bool has_failed = !plait_heap_fail_after(-1);
    plait_group_destroy(self->group);
    self->group = NULL;
    CHECK_ERROR(status, has_failed ? PLAIT_RESOURCE_EXHAUSTED : PLAIT_OK, "");
    if (!has_failed) break;
  }
  plait_calc_stream_destroy(stream);
}

static void any_allocation_may_fail(void **state) {
  run_world((world){transport_of(state), 1, .forms_no_group = true}, run_out_of_memory);
}

int main(int count, char **arguments) {
  const struct CMUnitTest tests[] = {
      ON_EVERY_TRANSPORT(disagreements_reach_every_rank),
      ON_EVERY_TRANSPORT(timeout_names_the_absent),
      ON_EVERY_TRANSPORT(a_rank_that_left_is_named),
      ON_EVERY_TRANSPORT(an_abort_reaches_every_rank),
      ON_TRANSPORT(a_wait_can_be_interrupted, THREADS),
      ON_TRANSPORT(so_can_the_wait_of_a_destroy, THREADS),
      ON_TRANSPORT(bulletins_and_losses_need_no_operation, PROCESSES),
      ON_TRANSPORT(bulletins_and_losses_need_no_operation, LOOPBACK_HOSTS),
      ON_TRANSPORT(unmatched_messages_time_out, PROCESSES),
      ON_TRANSPORT(survivors_name_a_killed_rank, PROCESSES),
      ON_TRANSPORT(survivors_name_a_killed_rank, LOOPBACK_HOSTS),
      ON_TRANSPORT(survivors_name_a_killed_rank, LOOPBACK_TIERS),
      ON_TRANSPORT(survivors_name_a_killed_rank, NAMESPACES),
      ON_TRANSPORT(a_slow_rank_does_not_hide_a_dead_one, PROCESSES),
      ON_TRANSPORT(a_slow_rank_does_not_hide_a_dead_one, LOOPBACK_HOSTS),
      ON_TRANSPORT(a_slow_rank_does_not_hide_a_dead_one, LOOPBACK_TIERS),
      ON_TRANSPORT(a_silent_link_is_noticed, NAMESPACES),
      ON_TRANSPORT(leaving_loses_nothing_in_transit, NAMESPACES),
      ON_TRANSPORT(a_busy_rank_is_not_lost, LOOPBACK_HOSTS),
      ON_TRANSPORT(forming_names_the_absent, PROCESSES),
      ON_TRANSPORT(forming_compares_sizes, PROCESSES),
      ON_TRANSPORT(two_processes_cannot_have_one_rank, PROCESSES),
      ON_TRANSPORT(missing_ucx_says_what_to_install, LOOPBACK_HOSTS),
      ON_TRANSPORT(a_forked_child_shares_nothing, PROCESSES),
      cmocka_unit_test(a_mailbox_is_its_users_alone),
      ON_TRANSPORT(a_dead_jobs_entry_is_ignored, PROCESSES),
      ON_TRANSPORT(ucx_takes_no_signals, LOOPBACK_HOSTS),
      ON_TRANSPORT(any_allocation_may_fail, THREADS),
  };
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
