/* Process groups on NCCL, with a thread and a GPU for each rank. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collectives/conformance.h"
#include "cuda/nccl/state.h"
#include "support/mirror.h"

typedef struct {
  member *self;
  gpu on;
  plait_group *group; /* which a test may replace */
} rank_state;

static void (*current_test)(rank_state *);

static void run_rank(member *self) {
  int count = 0;
  CHECK_OK(plait_cuda_count_devices(&count));
  if (count < self->size) {
    if (!self->rank) print_message("skipped: it needs %d GPUs\n", self->size);
    return;
  }
  rank_state own = {self, open_gpu(self->rank)};
  CHECK_OK(own.on.device->groups->create(own.on.device, self->group, &own.group));
  current_test(&own);
  plait_group_destroy(own.group);
  close_gpu(own.on);
}

static void run_on_gpus(int size, double timeout, void (*test)(rank_state *)) {
  current_test = test;
  run_world((world){THREADS, size, timeout}, run_rank);
}

/* Meanings */

static void conform(rank_state *own) {
  CHECK(!strcmp(plait_group_backend(own->group), "nccl"));
  member mirrored = *own->self;
  mirrored.group = mirror_group(own->on, own->group);
  mirrored.frame_count = 1000;
  check_conformance(&mirrored, false);
  own->group = mirrored.group;
}

static void conforms(void **state) {
  (void)state;
  static const int sizes[] = {4, 1, 2, 3, 8};
  for (size_t i = 0; i < (is_full_test() ? PLAIT_COUNT_OF(sizes) : 2); i++)
    run_on_gpus(sizes[i], 0, conform);
}

static plait_status reduce_by(plait_group *group, int turn, plait_span input, void *output,
                              plait_reduction reduction) {
  plait_span whole = {output, input.count, input.element}, block = whole;
  block.count /= plait_group_size(group);
  if (turn % 3 == 0) return plait_all_reduce(group, input, whole, reduction, BLOCKING, NULL);
  if (turn % 3 == 1) return plait_reduce(group, input, whole, reduction, 1, BLOCKING, NULL);
  return plait_reduce_scatter(group, input, block, reduction, BLOCKING, NULL);
}

/* Floats are small and whole, so that NCCL's order does not matter. Rank 1 has a NaN. */
static void fill(plait_span span, int rank, uint64_t seed) {
  plait_element part = plait_element_part(span.element);
  guarded_array array = {part, span.count * (part == span.element ? 1 : 2), 0, span.data};
  if (!plait_element_is_float(part)) guarded_array_fill_bits(&array, &seed);
  for (int64_t i = 0; part == PLAIT_BOOL && i < array.count; i++) array.data[i] &= 1;
  if (!plait_element_is_float(part)) return;
  for (int64_t i = 0; i < array.count; i++)
    guarded_array_set(&array, i, 3 * (double)random_between(&seed, 1, 40));
  if (rank == 1 && part == span.element) guarded_array_set(&array, 1, NAN);
}

static bool are_same(plait_span span, char *other) {
  guarded_array x = {span.element, span.count, 0, span.data},
                y = {span.element, span.count, 0, other};
  int bytes = plait_elements[span.element].bytes;
  for (int64_t i = 0; i < span.count; i++) {
    bool are_nans = plait_element_is_float(span.element) && isnan(guarded_array_get(&x, i)) &&
                    isnan(guarded_array_get(&y, i));
    if (!are_nans && memcmp(x.data + i * bytes, y.data + i * bytes, (size_t)bytes) != 0)
      return false;
  }
  return true;
}

static void reduce_like_the_host(rank_state *own) {
  static const struct {
    plait_element element;
    plait_reduction reduction;
    int count;
  } cases[] = {
      {PLAIT_F32, PLAIT_REDUCE_MAX, 2},      {PLAIT_BF16, PLAIT_REDUCE_SUM, 9},
      {PLAIT_I16, PLAIT_REDUCE_MIN, 9},      {PLAIT_F64, PLAIT_REDUCE_AVERAGE, 9},
      {PLAIT_C64, PLAIT_REDUCE_SUM, 9},      {PLAIT_U64, PLAIT_REDUCE_MAX, 9},
      {PLAIT_C128, PLAIT_REDUCE_PRODUCT, 9}, {PLAIT_BOOL, PLAIT_REDUCE_SUM, 9},
      {PLAIT_I64, PLAIT_REDUCE_XOR, 9},      {PLAIT_F16, PLAIT_REDUCE_MIN, 9},
      {PLAIT_U16, PLAIT_REDUCE_PRODUCT, 9},  {PLAIT_I8, PLAIT_REDUCE_MIN, 9},
  };
  own->group = mirror_group(own->on, own->group);
  for (int i = 0; i < (int)PLAIT_COUNT_OF(cases); i++) {
    double input[18], wanted[18] = {0}, got[18] = {0};
    plait_span span = {input, cases[i].count, cases[i].element};
    fill(span, own->self->rank, (uint64_t)i * MAX_RANKS + (uint64_t)own->self->rank);
    CHECK_OK(reduce_by(own->self->group, i, span, wanted, cases[i].reduction));
    CHECK_OK(reduce_by(own->group, i, span, got, cases[i].reduction));
    span.data = wanted;
    CHECK(are_same(span, (char *)got));
  }
}

static void reductions_give_the_bits_that_the_host_does(void **state) {
  (void)state;
  run_on_gpus(3, 0, reduce_like_the_host);
}

/* Streams and batches */

static void copy_on(const rank_state *own, int32_t *to, const int32_t *from) {
  CHECK_OK(own->on.device->vtable->copy(own->on.stream, PLAIT_ON_DEVICE, to, from, sizeof *to));
}

/* Compute feeds each sum and then uses it, with no wait on the host. */
static void join_streams(rank_state *own) {
  const plait_mode modes[] = {
      {false, false, own->on.stream}, {true, false, own->on.stream}, {true, true, own->on.stream}};
  for (size_t i = 0; i < PLAIT_COUNT_OF(modes); i++) {
    int32_t values[] = {own->self->rank + 1, -1, -1, -1},
            *data = upload(own->on, values, sizeof values);
    plait_task *task;
    copy_on(own, data + 1, data);
    CHECK_OK(plait_all_reduce(own->group, ints(data + 1, 1), ints(data + 2, 1), PLAIT_REDUCE_SUM,
                              modes[i], &task));
    if (!modes[i].sync_op) CHECK_OK(plait_task_wait_on_stream(task, own->on.stream));
    copy_on(own, data + 3, data + 2);
    download_and_free(own->on, data, values, sizeof values);
    CHECK(values[3] == 3 && plait_task_is_done(task));
    plait_task_release(task);
  }
}

static void streams_are_joined_by_events(void **state) {
  (void)state;
  run_on_gpus(2, 0, join_streams);
}

static void *original;
static atomic_bool has_copied;

static CUresult note_copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  has_copied = true;
  return ((__typeof__(cuMemcpyAsync) *)original)(to, from, size, stream);
}

/* Rank 1 joins the sum only once the driver has what rank 0 queued before its own call. */
static void come_late(rank_state *own) {
  int rank = own->self->rank;
  int32_t values[] = {-1, 1}, *data = upload(own->on, values, sizeof values);
  if (!rank) original = replace_function(&plait_driver_library, "cuMemcpyAsync", note_copy);
  meet_outside(own->self);

  for (int64_t deadline = plait_now() + plait_duration(20); rank && !has_copied; usleep(100))
    CHECK(plait_now() < deadline);
  copy_on(own, data, data + 1);
  CHECK_OK(plait_all_reduce(own->group, ints(data, 1), ints(data, 1), PLAIT_REDUCE_SUM,
                            (plait_mode){true, true, own->on.stream}, NULL));
  download_and_free(own->on, data, values, sizeof values);
  CHECK(values[0] == 2);
}

static void earlier_work_runs_while_a_rank_waits_for_its_peers(void **state) {
  (void)state;
  run_on_gpus(2, 0, come_late);
}

static _Thread_local int groups_ended;

static ncclResult_t count_group_end(void) {
  groups_ended++;
  return ((ncclResult_t(*)(void))original)();
}

/* Ranks 2 and 0 split off, in that order. */
static void split_and_batch(rank_state *own) {
  int rank = own->self->rank;
  plait_group *host = NULL, *pair;
  if (rank != 1)
    CHECK_OK(plait_subgroup_create(own->self->group, "pair", (int[]){2, 0}, 2, 0, &host));
  CHECK_OK(own->on.device->groups->split(own->group, 5, host, &pair));
  CHECK(!pair == !host);
  if (!rank) original = replace_function(&plait_nccl_library, "ncclGroupEnd", count_group_end);
  meet_outside(own->self);

  int32_t values[] = {rank, 1, -1, -1}, *data = upload(own->on, values, sizeof values);
  plait_group_start();
  CHECK_OK(plait_all_reduce(own->group, ints(data + 1, 1), ints(data + 1, 1), PLAIT_REDUCE_SUM,
                            BLOCKING, NULL));
  if (pair)
    CHECK_OK(plait_all_gather(pair, ints(data, 1), ints(data + 2, 2), 0, -1, BLOCKING, NULL));
  CHECK_OK(plait_group_end());
  download_and_free(own->on, data, values, sizeof values);
  CHECK(groups_ended == 1 && values[1] == 3 && (!pair || (values[2] == 2 && values[3] == 0)));
  plait_group_destroy(pair);
  plait_group_destroy(host);
}

static void a_batch_over_split_groups_is_one_group_of_nccl(void **state) {
  (void)state;
  run_on_gpus(3, 0, split_and_batch);
}

static void ask_for_barriers(rank_state *own) {
  const int32_t *few, *fewer, *many;
  const plait_group_factory *factory = own->on.device->groups;
  CHECK_OK(factory->device_communicator(own->group, 2, (const void **)&few));
  CHECK_OK(factory->device_communicator(own->group, 1, (const void **)&fewer));
  CHECK_OK(factory->device_communicator(own->group, 8, (const void **)&many));
  CHECK(few == fewer && few != many && many[0] == own->self->rank && many[1] == 2);
  CHECK(!is_simulated() || (few[2] == 2 && many[2] == 8));
}

static void device_communicators_meet_their_requirements(void **state) {
  (void)state;
  run_on_gpus(2, 0, ask_for_barriers);
}

/* Faults */

static plait_status sum_on_stream(const rank_state *own, plait_element element) {
  int32_t value = 1, *data = upload(own->on, &value, sizeof value);
  plait_span span = {data, 1, element};
  plait_status status = plait_all_reduce(own->group, span, span, PLAIT_REDUCE_SUM,
                                         (plait_mode){true, true, own->on.stream}, NULL);
  status = plait_status_first(status, plait_stream_synchronize(own->on.stream));
  download_and_free(own->on, data, &value, sizeof value);
  return status;
}

static void disagree(rank_state *own) {
  CHECK_ERROR(sum_on_stream(own, own->self->rank ? PLAIT_F32 : PLAIT_I32), PLAIT_INVALID_ARGUMENT,
              "disagree|rank 0: all_reduce(1 x i32, sum)|rank 1: all_reduce(1 x f32, sum)");
  CHECK_ERROR(sum_on_stream(own, PLAIT_I32), PLAIT_INVALID_ARGUMENT, "disagree");
}

/* Only the receiver can tell, and by then the sender's GPU is waiting. */
static void send_another_tag(rank_state *own) {
  int rank = own->self->rank;
  int32_t value = 1, *data = upload(own->on, &value, sizeof value);
  CHECK_ERROR((rank ? plait_recv : plait_send)(own->group, ints(data, 1), 0, -1, !rank, rank,
                                               BLOCKING, NULL),
              PLAIT_INVALID_ARGUMENT, "disagree|tag 0|tag 1");
  download_and_free(own->on, data, &value, sizeof value);
}

static void ranks_that_disagree_get_an_error(void **state) {
  (void)state;
  run_on_gpus(2, 0, disagree);
  run_on_gpus(2, 0, send_another_tag);
}

static _Thread_local bool is_lazy;

static ncclResult_t leave_out(const void *input, void *output, size_t count, ncclDataType_t type,
                              ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  if (is_lazy) return ncclSuccess;
  return ((__typeof__(ncclAllReduce) *)original)(input, output, count, type, op, communicator,
                                                 stream);
}

/* Rank 1 agrees to a sum, but its GPU never joins in. */
static plait_status sum_without_peer(rank_state *own) {
  is_lazy = own->self->rank;
  if (is_lazy) original = replace_function(&plait_nccl_library, "ncclAllReduce", leave_out);
  meet_outside(own->self);
  return sum_on_stream(own, PLAIT_I32);
}

static void stall(rank_state *own) {
  plait_status status = sum_without_peer(own);
  CHECK_ERROR(status, is_lazy ? PLAIT_OK : PLAIT_DEADLINE_EXCEEDED,
              is_lazy ? "" : "timed out|NCCL");
  meet_outside(own->self);
}

static void a_stalled_operation_is_aborted_at_the_deadline(void **state) {
  (void)state;
  run_on_gpus(2, 2, stall);
}

static ncclResult_t lose_peer(ncclComm_t communicator, ncclResult_t *state) {
  (void)communicator;
  *state = ncclRemoteError;
  return ncclSuccess;
}

static void fail_later(rank_state *own) {
  plait_status status = sum_without_peer(own);
  if (is_lazy) replace_function(&plait_nccl_library, "ncclCommGetAsyncError", lose_peer);
  CHECK_ERROR(status, is_lazy ? PLAIT_OK : PLAIT_UNAVAILABLE, is_lazy ? "" : "remote process");
  meet_outside(own->self);
}

static void abort_later(rank_state *own) {
  plait_status status = sum_without_peer(own);
  if (is_lazy) plait_group_abort(own->group, "a test");
  CHECK_ERROR(status, is_lazy ? PLAIT_OK : PLAIT_ABORTED, is_lazy ? "" : "rank 1 aborted|a test");
}

static void an_error_or_an_abort_frees_a_waiting_gpu(void **state) {
  (void)state;
  run_on_gpus(2, 0, fail_later);
  run_on_gpus(2, 0, abort_later);
}

/* Planted mistakes */

static ncclResult_t never_poll(ncclComm_t communicator, ncclResult_t *state) {
  (void)communicator;
  *state = ncclSuccess;
  return ncclSuccess;
}

static ncclResult_t receive_less(void *output, size_t count, ncclDataType_t type, int peer,
                                 ncclComm_t communicator, cudaStream_t stream) {
  return ((__typeof__(ncclRecv) *)original)(output, count - 1, type, peer, communicator, stream);
}

static ncclResult_t forget_key(ncclComm_t parent, int colour, int key, ncclComm_t *child,
                               ncclConfig_t *config) {
  (void)key;
  static __typeof__(ncclCommSplit) *split; /* the test reuses `original` */
  if (!split) split = original;
  return split(parent, colour, 0, child, config);
}

static CUresult forget_wait(CUstream stream, CUevent event, unsigned flags) {
  (void)stream, (void)event, (void)flags;
  return CUDA_SUCCESS;
}

static void the_double_catches_mistakes(void **state) {
  (void)state;
  const planted_mistake mistakes[] = {
      {&plait_nccl_library, "ncclCommGetAsyncError", never_poll, streams_are_joined_by_events,
       "still in progress"},
      {&plait_nccl_library, "ncclRecv", receive_less, conforms, "disagree on what is sent"},
      {&plait_nccl_library, "ncclCommSplit", forget_key,
       a_batch_over_split_groups_is_one_group_of_nccl, "values[2] == 2"},
      {&plait_driver_library, "cuStreamWaitEvent", forget_wait, streams_are_joined_by_events,
       "values[3] == 3"},
  };
  for (size_t i = 0; i < PLAIT_COUNT_OF(mistakes); i++) assert_caught(&mistakes[i], &original);
}

int main(int count, char **arguments) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(conforms),
      cmocka_unit_test(reductions_give_the_bits_that_the_host_does),
      cmocka_unit_test(streams_are_joined_by_events),
      cmocka_unit_test(earlier_work_runs_while_a_rank_waits_for_its_peers),
      cmocka_unit_test(a_batch_over_split_groups_is_one_group_of_nccl),
      cmocka_unit_test(device_communicators_meet_their_requirements),
      cmocka_unit_test(ranks_that_disagree_get_an_error),
      cmocka_unit_test(a_stalled_operation_is_aborted_at_the_deadline),
      cmocka_unit_test(an_error_or_an_abort_frees_a_waiting_gpu),
      cmocka_unit_test(the_double_catches_mistakes),
  };
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  use_doubles();
  setenv("CUDA_DOUBLE_GPUS", "8", true);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
