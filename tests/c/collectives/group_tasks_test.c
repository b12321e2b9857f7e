/* Tasks, streams, batches, and the arguments that one rank can refuse by itself. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectives/host/state.h"
#include "collectives/host/windows.h"
#include "collectives/world.h"
#include "device/stream.h"

typedef struct {
  int32_t value, seen;
  atomic_bool may_start;
  plait_task *task;
} computation;

static plait_status produce(void *context) {
  computation *state = context;
  while (!state->may_start) sleep_milliseconds(1);
  state->value = 21;
  return NULL;
}

static plait_status consume(void *context) {
  computation *state = context;
  state->seen = state->value;
  return NULL;
}

/* It never ends unless the operation runs beside it. */
static plait_status outlast_task(void *context) {
  while (!plait_task_is_done(((computation *)context)->task)) sleep_milliseconds(1);
  return NULL;
}

static void check_order(member *self, plait_mode mode) {
  computation state = {0};
  plait_span span = ints(&state.value, 1);
  CHECK_OK(plait_calc_stream_call(mode.calc_stream, produce, &state));
  CHECK_OK(plait_all_reduce(self->group, span, span, PLAIT_REDUCE_SUM, mode, &state.task));
  CHECK(plait_task_rank(state.task) == self->rank &&
        plait_task_is_sync(state.task) == mode.sync_op);
  CHECK(plait_task_kind_of(state.task) == PLAIT_TASK_ALL_REDUCE);
  if (!mode.sync_op) CHECK_OK(plait_task_wait_on_stream(state.task, mode.calc_stream));
  CHECK_OK(plait_calc_stream_call(mode.calc_stream, consume, &state));

  CHECK_ERROR(plait_task_wait(state.task, 0.01), PLAIT_DEADLINE_EXCEEDED, "not done after 0.01 s");
  CHECK(!plait_task_is_done(state.task));
  state.may_start = true;
  CHECK_OK(plait_calc_stream_synchronize(mode.calc_stream));
  CHECK(state.seen == 21 * self->size && plait_task_is_done(state.task));
  plait_task_release(state.task);
}

static void check_overlap(member *self, plait_stream *stream) {
  computation state = {.may_start = true};
  plait_span span = ints(&state.value, 1);
  CHECK_OK(plait_calc_stream_call(stream, produce, &state));
  CHECK_OK(plait_all_reduce(self->group, span, span, PLAIT_REDUCE_SUM,
                            (plait_mode){.calc_stream = stream}, &state.task));
  CHECK_OK(plait_calc_stream_call(stream, outlast_task, &state));
  CHECK_OK(plait_calc_stream_synchronize(stream));
  CHECK(state.value == 21 * self->size);
  plait_task_release(state.task);
}

static void check_ring_on_stream(member *self, plait_stream *stream) {
  int32_t sent = self->rank, received = -1;
  plait_mode mode = {true, true, stream};
  int next = (self->rank + 1) % self->size, previous = (self->rank + self->size - 1) % self->size;
  plait_group_start();
  CHECK_OK(plait_send(self->group, ints(&sent, 1), 0, -1, next, 0, mode, NULL));
  CHECK_OK(plait_barrier(self->group, mode, NULL));
  CHECK_OK(plait_barrier(self->group, mode, NULL));
  CHECK_OK(plait_recv(self->group, ints(&received, 1), 0, -1, previous, 0, mode, NULL));
  CHECK_OK(plait_group_end());
  CHECK_OK(plait_calc_stream_synchronize(stream));
  CHECK(received == previous);
}

static plait_status fail_to_compute(void *context) {
  (void)context;
  return plait_status_create(PLAIT_DATA_LOSS, "bad batch");
}

static void use_streams(member *self) {
  plait_stream *stream;
  CHECK_OK(plait_calc_stream_create(&stream));
  check_order(self, (plait_mode){true, true, stream});
  check_ring_on_stream(self, stream);
  CHECK(!((plait_host_group *)self->group)->has_thread);
  check_order(self, (plait_mode){true, false, stream});
  check_order(self, (plait_mode){false, false, stream});
  check_overlap(self, stream);

  meet_outside(self);
  if (self->rank == 1) CHECK_OK(plait_calc_stream_call(stream, fail_to_compute, NULL));
  CHECK_OK(plait_barrier(self->group, (plait_mode){true, false, stream}, NULL));
  CHECK_ERROR(plait_calc_stream_synchronize(stream), PLAIT_DATA_LOSS,
              self->rank == 1 ? "bad batch" : "the compute of rank 1 failed: bad batch");
  plait_calc_stream_destroy(stream);
}

static void operations_keep_their_place_in_streams(void **state) {
  run_world((world){transport_of(state), 3}, use_streams);
}

static void wait_briefly(member *self) {
  plait_task *task;
  if (self->rank == 1) meet_outside(self);
  CHECK_OK(plait_barrier(self->group, ASYNCHRONOUS, &task));
  if (self->rank == 0) {
    CHECK_ERROR(plait_task_wait(task, 0), PLAIT_DEADLINE_EXCEEDED, "barrier on rank 0");
    CHECK_ERROR(plait_task_wait(task, 0.02), PLAIT_DEADLINE_EXCEEDED, "not done");
    meet_outside(self);
  }
  plait_group_destroy(self->group);
  self->group = NULL;
  CHECK_OK(plait_task_wait(task, 0));
  plait_task_release(task);
}

static void a_task_outlasts_a_wait_and_its_group(void **state) {
  run_world((world){transport_of(state), 2}, wait_briefly);
}

typedef struct {
  const member *self;
  int tag;
} talker;

static void *ping_pong(void *context) {
  const talker *own = context;
  int rank = own->self->rank;
  for (int32_t turn = 0; turn < 200; turn++) {
    int32_t value = turn % 2 == rank ? turn + own->tag : -1;
    CHECK_OK((turn % 2 == rank ? plait_send : plait_recv)(own->self->group, ints(&value, 1), 0, -1,
                                                          !rank, own->tag, BLOCKING, NULL));
    CHECK(value == turn + own->tag);
  }
  return NULL;
}

static void share_among_threads(member *self) {
  talker talkers[] = {{self, 1000}, {self, 2000}};
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&threads[i], NULL, ping_pong, &talkers[i]));
  for (int i = 0; i < 200; i++) check_group_works(self->group);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void threads_share_a_group(void **state) {
  run_world((world){transport_of(state), 2}, share_among_threads);
}

static const plait_stream_vtable *real_stream;
static plait_group *shared_group;

/* Does what a second thread might, just as the first turns to the stream. */
static plait_status overtake_and_record(plait_stream *stream, plait_event *event) {
  stream->vtable = real_stream;
  CHECK_OK(plait_barrier(shared_group, (plait_mode){true, true, stream}, NULL));
  return plait_stream_record(stream, event);
}

static void share_a_stream(member *self) {
  plait_stream *stream;
  CHECK_OK(plait_calc_stream_create(&stream));
  shared_group = self->group;
  real_stream = stream->vtable;
  plait_stream_vtable overtaking = *real_stream;
  overtaking.record = overtake_and_record;
  stream->vtable = &overtaking;
  CHECK_OK(plait_barrier(self->group, (plait_mode){true, true, stream}, NULL));
  CHECK(stream->vtable == real_stream);
  CHECK_OK(plait_calc_stream_synchronize(stream));
  plait_calc_stream_destroy(stream);
}

static void threads_share_a_calc_stream(void **state) {
  run_world((world){transport_of(state), 1}, share_a_stream);
}

static plait_status synchronize(void *stream) {
  return plait_calc_stream_synchronize(stream);
}

static void misuse_a_stream(member *self) {
  (void)self;
  plait_stream *stream;
  CHECK_OK(plait_calc_stream_create(&stream));
  CHECK_OK(plait_calc_stream_call(stream, synchronize, stream));
  CHECK_ERROR(synchronize(stream), PLAIT_FAILED_PRECONDITION, "wait for itself");

  pid_t child = fork();
  if (!child) {
    CHECK_ERROR(plait_calc_stream_call(stream, consume, NULL), PLAIT_FAILED_PRECONDITION, "forked");
    CHECK_ERROR(synchronize(stream), PLAIT_FAILED_PRECONDITION, "forked");
    plait_calc_stream_destroy(stream);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  plait_calc_stream_destroy(stream);
}

static void a_stream_refuses_what_would_never_end(void **state) {
  run_world((world){transport_of(state), 1}, misuse_a_stream);
}

static void destroy_within_batch(member *self) {
  plait_group_start();
  CHECK_OK(plait_barrier(self->group, BLOCKING, NULL));
  plait_group_destroy(self->group);
  self->group = NULL;
  CHECK_ERROR(plait_group_end(), PLAIT_FAILED_PRECONDITION, "barrier on rank 0|was destroyed");
}

static void a_batch_outlasts_its_group(void **state) {
  run_world((world){transport_of(state), 1}, destroy_within_batch);
}

static void options_may_be_of_another_version(void **state) {
  (void)state;
  plait_group *group;
  plait_group_options older = {offsetof(plait_group_options, id), 0, 1, "not seen", .timeout = -1};
  assert_ok(plait_group_create(&older, &group));
  assert_string_equal(plait_group_id(group), "world");
  plait_group_destroy(group);

  struct {
    plait_group_options known;
    int64_t added;
  } newer = {{sizeof newer, 0, 1}};
  assert_ok(plait_group_create(&newer.known, &group));
  plait_group_destroy(group);
  newer.added = 1;
  assert_error(plait_group_create(&newer.known, &group), PLAIT_UNIMPLEMENTED, "does not have");
}

/* What one process sends over one of its links. */
static const plait_link_vtable *real_link;
static int64_t frames_sent, bytes_sent;

static bool send_and_count(plait_link *link, plait_lane lane, const plait_frame *frame,
                           const void *payload, bool may_lend) {
  if (!real_link->send(link, lane, frame, payload, may_lend)) return false;
  frames_sent++;
  bytes_sent += frame->size;
  return true;
}

static void watch_link(const member *self, int peer) {
  static plait_link_vtable counting;
  plait_link *link = ((plait_host_group *)self->group)->peers[peer].link;
  real_link = link->vtable;
  counting = *real_link;
  counting.send = send_and_count;
  link->vtable = &counting;
}

static void count_frames(member *self) {
  watch_link(self, !self->rank);
  int32_t values[16][8] = {0};
  plait_group_start();
  for (int i = 0; i < 16; i++) {
    plait_span span = ints(values[i], 8);
    CHECK_OK(i % 4 ? plait_all_reduce(self->group, span, span, PLAIT_REDUCE_SUM, BLOCKING, NULL)
                   : plait_broadcast(self->group, span, span, 1, BLOCKING, NULL));
  }
  CHECK_OK(plait_group_end());
  CHECK(frames_sent == 1);
}

static void small_collectives_share_a_frame(void **state) {
  run_world((world){transport_of(state), 2}, count_frames);
}

/* Ranks 0 and 1 lead their hosts, and 2 and 3 have no need to speak. */
static void count_traffic(member *self) {
  watch_link(self, self->rank ^ 1);
  int32_t values[100] = {0};
  plait_span span = ints(values, 100);
  CHECK_OK(plait_all_reduce(self->group, span, span, PLAIT_REDUCE_SUM, BLOCKING, NULL));
  CHECK(bytes_sent == (self->rank < 2 ? (int64_t)sizeof values : 0));
}

static void hosts_reduce_before_they_send(void **state) {
  run_world((world){transport_of(state), 4}, count_traffic);
}

#define REFUSED(call, text) CHECK_ERROR(call, PLAIT_INVALID_ARGUMENT, text)

static void refuse_spans(plait_group *group) {
  int32_t data[8] = {0};
  plait_span one = ints(data, 1), two = ints(data + 4, 2), floats = {data + 2, 1, PLAIT_F32};
  plait_reduction sum = PLAIT_REDUCE_SUM;
  REFUSED(plait_all_reduce(group, one, two, sum, BLOCKING, NULL), "all_reduce: an input of 1|of 2");
  REFUSED(plait_all_reduce(group, one, floats, sum, BLOCKING, NULL), "input is i32|output is f32");
  REFUSED(plait_all_reduce(group, ints(NULL, 1), one, sum, BLOCKING, NULL), "the input is NULL");
  REFUSED(plait_all_reduce(group, one, ints(data, -1), sum, BLOCKING, NULL), "has -1 elements");
  REFUSED(plait_all_reduce(group, two, ints(data + 5, 2), sum, BLOCKING, NULL), "not in place");
  REFUSED(plait_all_reduce(group, one, one, PLAIT_REDUCE_AVERAGE, BLOCKING, NULL), "for i32");
  REFUSED(plait_all_reduce(group, floats, floats, PLAIT_REDUCE_XOR, BLOCKING, NULL), "'xor'|f32");
  REFUSED(plait_all_reduce(group, one, one, 99, BLOCKING, NULL), "no reduction 99");
  REFUSED(plait_send(group, (plait_span){data, 1, 77}, 0, -1, 0, 0, BLOCKING, NULL), "type, 77");
  REFUSED(plait_all_to_all(group, one, ints(data + 1, 1), NULL, NULL, BLOCKING, NULL), "divide");

  plait_span other = ints(data, 2);
  int64_t even[] = {1, 1}, short_of[] = {1, 0}, negative[] = {3, -1}, lopsided[] = {2, 0};
  REFUSED(plait_all_to_all(group, two, other, even, NULL, BLOCKING, NULL), "counts are NULL");
  REFUSED(plait_all_to_all(group, two, other, short_of, even, BLOCKING, NULL), "add up to 1");
  REFUSED(plait_all_to_all(group, two, other, even, negative, BLOCKING, NULL), "negative");
  REFUSED(plait_all_to_all(group, two, other, even, lopsided, BLOCKING, NULL), "sends itself 1");
  REFUSED(plait_all_to_all(group, two, two, even, even, BLOCKING, NULL), "overlap");
  CHECK_ERROR(plait_recv(group, two, 1, 2, 0, 0, BLOCKING, NULL), PLAIT_OUT_OF_RANGE, "offset 1");
  CHECK_ERROR(plait_send(group, two, 0, -2, 0, 0, BLOCKING, NULL), PLAIT_OUT_OF_RANGE, "numel -2");
}

static void refuse_batches(plait_group *group) {
  CHECK_ERROR(plait_group_end(), PLAIT_FAILED_PRECONDITION, "without a group start");
  int32_t value = 1;
  plait_span span = ints(&value, 1);
  plait_task *task;
  plait_group_start();
  plait_group_start();
  CHECK_OK(plait_all_reduce(group, span, span, PLAIT_REDUCE_SUM, BLOCKING, &task));
  REFUSED(plait_send(group, span, 0, -1, 0, 0, BLOCKING, NULL), "earlier all_reduce");
  CHECK_OK(plait_group_end());
  CHECK_ERROR(plait_task_wait(task, -1), PLAIT_FAILED_PRECONDITION, "plait_group_end");
  CHECK_OK(plait_group_end());
  CHECK(value == 2);
  plait_task_release(task);
}

static void refuse_groups(const member *self) {
  plait_group *group;
  REFUSED(plait_subgroup_create(self->group, "", (int[]){0, 2}, 2, 0, &group), "no rank 2");
  REFUSED(plait_subgroup_create(self->group, "", (int[]){1, 1}, 2, 0, &group), "listed twice");
  REFUSED(plait_subgroup_create(self->group, "", (int[]){!self->rank}, 1, 0, &group), "not among");
  REFUSED(plait_subgroup_create(self->group, NULL, &self->rank, 1, 0, &group), "needs an id");
  REFUSED(plait_group_create(NULL, &group), "`options` is NULL");
  size_t size = sizeof(plait_group_options);
  REFUSED(plait_group_create(&(plait_group_options){4, 0, 1}, &group), "struct_size is 4");
  REFUSED(plait_group_create(&(plait_group_options){size, 0, 0}, &group), "ranks, not 0");
  REFUSED(plait_group_create(&(plait_group_options){size, 2, 2}, &group), "no rank 2");
  REFUSED(plait_group_create(&(plait_group_options){size, 0, 1, .timeout = -1}, &group), "timeout");
  plait_store nowhere = plait_directory_store("/proc/self/nowhere");
  CHECK_ERROR(plait_group_create(&(plait_group_options){size, 0, 1, .store = &nowhere}, &group),
              PLAIT_UNAVAILABLE, "the store: cannot create /proc/self/nowhere");
}

static void refuse(member *self) {
  plait_group *group = self->group;
  REFUSED(plait_barrier(NULL, BLOCKING, NULL), "the group is NULL");
  REFUSED(plait_barrier(group, (plait_mode){.use_calc_stream = true}, NULL), "needs sync_op");
  REFUSED(plait_broadcast(group, ints(NULL, 0), ints(NULL, 0), 2, BLOCKING, NULL), "no rank 2");
  refuse_spans(group);
  refuse_batches(group);
  refuse_groups(self);

  const plait_backend *real = group->backend;
  plait_backend lesser = *real;
  lesser.name = "lesser";
  lesser.kinds &= ~(1u << PLAIT_TASK_GATHER);
  group->backend = &lesser;
  CHECK_ERROR(plait_gather(group, ints(NULL, 0), ints(NULL, 0), 0, BLOCKING, NULL),
              PLAIT_UNIMPLEMENTED, "gather: the back end 'lesser' lacks");
  group->backend = real;
  check_group_works(group);
}

static void bad_arguments_leave_the_group_whole(void **state) {
  run_world((world){transport_of(state), 2}, refuse);
}

static void launchers_give_the_rank(void **state) {
  (void)state;
  static const char *const variables[][2] = {{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                             {"PMI_RANK", "PMI_SIZE"},
                                             {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                             {"RANK", "WORLD_SIZE"}};
  int rank, size;
  for (int i = 0; i < 4; i++) unsetenv(variables[i][0]);
  assert_error(plait_rank_from_environment(&rank, &size), PLAIT_NOT_FOUND, "mpirun");
  for (int i = 0; i < 4; i++) {
    setenv(variables[i][0], (char[]){(char)('0' + i), 0}, true);
    setenv(variables[i][1], (char[]){(char)('5' + i), 0}, true);
    assert_ok(plait_rank_from_environment(&rank, &size));
    assert_true(rank == i && size == 5 + i);
  }
  setenv("RANK", "8", true);
  assert_error(plait_rank_from_environment(&rank, &size), PLAIT_INVALID_ARGUMENT, "from 0 to 7");
  setenv("WORLD_SIZE", "9x", true);
  assert_error(plait_rank_from_environment(&rank, &size), PLAIT_INVALID_ARGUMENT, "is '9x'");
}

static void use_windows(member *self) {
  plait_windows *windows = NULL;
  plait_status status = plait_windows_open(self->group, 5000, &windows);
  if (self->transport == LOOPBACK_HOSTS) {
    CHECK_ERROR(status, PLAIT_UNIMPLEMENTED, "one host");
    return;
  }
  CHECK_OK(status);
  char *own = windows->addresses[self->rank], *next = windows->addresses[(self->rank + 1) % 3];
  next[4999] = (char)(self->rank + 1);
  CHECK_OK(plait_barrier(self->group, BLOCKING, NULL));
  CHECK(own[0] == 0 && own[4999] == (self->rank + 2) % 3 + 1);
  plait_windows_close(windows);
  CHECK_ERROR(plait_windows_open(self->group, self->rank ? 64 : 128, &windows),
              PLAIT_INVALID_ARGUMENT, "wants windows of|128");
}

static void ranks_of_one_host_share_windows(void **state) {
  run_world((world){transport_of(state), 3}, use_windows);
}

int main(int count, char **arguments) {
  const struct CMUnitTest tests[] = {
      ON_TRANSPORT(ranks_of_one_host_share_windows, THREADS),
      ON_TRANSPORT(ranks_of_one_host_share_windows, PROCESSES),
      ON_TRANSPORT(ranks_of_one_host_share_windows, LOOPBACK_HOSTS),
      ON_EVERY_TRANSPORT(operations_keep_their_place_in_streams),
      ON_EVERY_TRANSPORT(a_task_outlasts_a_wait_and_its_group),
      ON_EVERY_TRANSPORT(threads_share_a_group),
      ON_TRANSPORT(threads_share_a_calc_stream, THREADS),
      ON_TRANSPORT(a_stream_refuses_what_would_never_end, THREADS),
      ON_TRANSPORT(a_batch_outlasts_its_group, THREADS),
      cmocka_unit_test(options_may_be_of_another_version),
      ON_TRANSPORT(small_collectives_share_a_frame, PROCESSES),
      ON_TRANSPORT(hosts_reduce_before_they_send, LOOPBACK_TIERS),
      ON_TRANSPORT(bad_arguments_leave_the_group_whole, THREADS),
      cmocka_unit_test(launchers_give_the_rank),
  };
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
