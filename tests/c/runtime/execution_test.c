/* Programs put together from thunks, on every device. */
#include <string.h>

#include "base/heap.h"
#include "runtime/buffer.h"
#include "runtime/executable.h"
#include "runtime/thunks/thunks.h"
#include "support/sample_work.h"
#include "support/test.h"
#include "support/test_device.h"

enum { DEVICES = 3 };

static const plait_shape scalar = {PLAIT_I32};
static const plait_slice parameter = {PLAIT_IN_PARAMETER, .size = 4};
static const plait_slice result = {PLAIT_IN_RESULT, .size = 4};

static plait_client *client;
static plait_executor *executor; /* of its first device */

static int open_client(void **state) {
  client = make_client(state, DEVICES);
  executor = &client->executors[0];
  return 0;
}

/* Every test ends with all memory given back. */
static int close_client(void **state) {
  (void)state;
  for (int i = 0; i < DEVICES; i++) plait_executor_drain(&client->executors[i]);
  for (int i = 0; i < DEVICES; i++) {
    plait_device *device = client->executors[i].device;
    assert_int_equal(device->vtable->memory_usage(device).bytes_in_use, 0);
  }
  assert_int_equal(client->references, 1);
  plait_client_destroy(client);
  return 0;
}

/* Programs from an i32 to an i32. Their thunks find the argument in the result. */

static plait_program *begin(int alias) {
  plait_program *program = plait_program_create(plait_arena_create(), "sample");
  plait_program_add_parameter(program, scalar);
  plait_program_add_result(program, scalar, alias);
  return program;
}

static plait_thunk *scale(plait_program *program, int factor, int addend) {
  plait_kernel *kernel = scaling_kernel(program->sources.arena, 1, factor, addend);
  return plait_thunk_kernel(program, plait_program_add_kernel(program, kernel), &result);
}

static plait_status load_root(plait_program *program, plait_executable **executable) {
  plait_arena *arena = program->sources.arena;
  plait_status status = plait_executable_assemble((plait_destination){client}, program,
                                                  &(plait_recipe){0}, NULL, executable);
  plait_arena_destroy(arena);
  return status;
}

static plait_executable *load(plait_program *program, plait_thunk *body) {
  plait_thunk *steps[] = {plait_thunk_copy(program, result, parameter), body};
  program->root = plait_thunk_sequence(program, steps, 2);
  plait_executable *executable = NULL;
  assert_ok(load_root(program, &executable));
  return executable;
}

static plait_executable *load_doubling(int alias) {
  plait_program *program = begin(alias);
  return load(program, scale(program, 2, 0));
}

/* Sends its argument on channel 1, and returns one more than it receives on channel 2. */
static plait_executable *load_exchange(int alias) {
  plait_program *program = begin(alias);
  plait_thunk *steps[] = {
      plait_thunk_at(program, plait_thunk_send(program, 1, result), "model.py:7"),
      plait_thunk_receive(program, 2, result), scale(program, 1, 1)};
  return load(program, plait_thunk_sequence(program, steps, 3));
}

static plait_buffer *upload(int32_t value) {
  plait_buffer *buffer = NULL;
  assert_ok(plait_buffer_from_host(client, 0, scalar, &value, NULL, &buffer));
  return buffer;
}

static plait_buffer *start(plait_executable *executable, plait_buffer *argument,
                           const plait_execute_options *options) {
  plait_buffer *made = NULL;
  assert_ok(plait_execute(executable, &argument, 1, options, &made, 1, NULL));
  return made;
}

/* These two destroy the buffer. */

static int32_t take(plait_buffer *buffer) {
  int32_t value = 0;
  assert_ok(plait_buffer_to_host(buffer, &value, sizeof value));
  plait_buffer_destroy(buffer);
  return value;
}

static plait_status take_failure(plait_buffer *buffer) {
  int32_t value;
  plait_status status = plait_buffer_to_host(buffer, &value, sizeof value);
  plait_buffer_destroy(buffer);
  return status;
}

static int32_t call(plait_executable *executable, int32_t value) {
  plait_buffer *argument = upload(value);
  plait_buffer *made = start(executable, argument, NULL);
  plait_buffer_destroy(argument);
  return take(made);
}

/* The host's side of an exchange, which holds the queue up until its gate opens. */

typedef struct {
  plait_execute_options options;
  plait_channel send, receive;
  plait_event *gate;
  int32_t sent;
} host;

static plait_status host_send(void *context, const plait_chunk *chunk) {
  host *side = context;
  memcpy(&side->sent, chunk->data, chunk->size);
  return plait_event_wait(side->gate);
}

static plait_status host_receive(void *context, const plait_chunk *chunk) {
  int32_t answer = ((host *)context)->sent * 10 + (int32_t)chunk->channel + chunk->device;
  memcpy(chunk->data, &answer, chunk->size);
  return NULL;
}

static void open_host(host *side) {
  *side = (host){{sizeof side->options, .sends = &side->send, .receives = &side->receive,
                  .send_count = 1, .receive_count = 1},
                 {1, host_send, side},
                 {2, host_receive, side}};
  assert_ok(plait_event_create(&side->gate));
}

/* Control flow */

static void loops_run_their_bodies(void **state) {
  (void)state;
  plait_program *program = begin(PLAIT_NO_ALIAS);
  program->scratch_size = 1;
  plait_slice predicate = {PLAIT_IN_SCRATCH, .size = 1};
  int compare = plait_program_add_kernel(program, comparing_kernel(program->sources.arena, 100));
  plait_thunk *condition = plait_thunk_kernel(program, compare, (plait_slice[]){result, predicate});
  plait_thunk *step = scale(program, 2, 1);
  plait_thunk *body = plait_thunk_sequence(program, (plait_thunk *[]){step, step, step}, 3);
  plait_executable *executable =
      load(program, plait_thunk_while(program, condition, predicate, body));

  assert_int_equal(call(executable, 0), 511);
  assert_int_equal(call(executable, 100), 100);
  plait_executable_destroy(executable);
}

static void an_index_out_of_range_takes_the_last_branch(void **state) {
  (void)state;
  plait_program *program = begin(PLAIT_NO_ALIAS);
  plait_thunk *branches[] = {scale(program, 0, 10), scale(program, 0, 20), scale(program, 0, 30)};
  plait_executable *executable =
      load(program, plait_thunk_conditional(program, result, branches, 3));

  const int32_t cases[][2] = {{0, 10}, {1, 20}, {2, 30}, {3, 30}, {-1, 30}, {INT32_MIN, 30}};
  for (size_t i = 0; i < PLAIT_COUNT_OF(cases); i++) {
    assert_int_equal(call(executable, cases[i][0]), cases[i][1]);
  }
  plait_executable_destroy(executable);
}

static void a_routine_reads_constants_whose_source_is_gone(void **state) {
  (void)state;
  plait_program *program = plait_program_create(plait_arena_create(), "product");
  plait_routine routine = small_product();
  float lhs[] = {1, 2, 3, 4}, rhs[] = {5, 6, 7, 8}, product[4];
  plait_slice buffers[] = {
      plait_program_add_constant(program, (plait_bytes){(uint8_t *)lhs, sizeof lhs}),
      plait_program_add_constant(program, (plait_bytes){(uint8_t *)rhs, sizeof rhs}),
      plait_program_add_result(program, (plait_shape){PLAIT_F32, 1, (int64_t[]){4}},
                               PLAIT_NO_ALIAS)};
  program->scratch_size = (int64_t)plait_device_workspace_size(executor->device, &routine);
  plait_slice workspace = {PLAIT_IN_SCRATCH, .size = program->scratch_size};
  program->root = plait_thunk_routine(program, &routine, buffers, workspace);
  plait_executable *executable = NULL;
  assert_ok(load_root(program, &executable));
  lhs[0] = rhs[0] = 0;

  plait_buffer *made = NULL;
  assert_ok(plait_execute(executable, NULL, 0, NULL, &made, 1, NULL));
  plait_executable_destroy(executable);
  assert_ok(plait_buffer_to_host(made, product, sizeof product));
  assert_memory_equal(product, ((float[]){19, 22, 43, 50}), sizeof product);
  plait_buffer_destroy(made);
}

static plait_status run_first_twice(plait_thunk **place, void *program) {
  if (strcmp((*place)->vtable->name, "sequence") != 0) return NULL;
  plait_thunk *body = (*place)->children[0];
  *place = plait_thunk_sequence(program, (plait_thunk *[]){body, body}, 2);
  return NULL;
}

static void thunks_can_be_rewritten_and_printed(void **state) {
  (void)state;
  plait_program *program = begin(0);
  plait_thunk *once = plait_thunk_sequence(program, (plait_thunk *[]){scale(program, 2, 0)}, 1);
  program->root = plait_thunk_conditional(program, parameter, &once, 1);
  assert_ok(plait_thunk_visit(&program->root, run_first_twice, program));

  plait_text text = {program->arena};
  plait_thunk_print(program->root, 0, &text);
  assert_string_equal(plait_text_string(&text),
                      "conditional (parameter0[0:4])\n"
                      "  sequence\n"
                      "    kernel 0 scale (result0[0:4])\n"
                      "    kernel 0 scale (result0[0:4])\n");
  plait_arena_destroy(program->sources.arena);
}

static void a_slice_outside_its_block_is_refused(void **state) {
  (void)state;
  plait_program *program = begin(PLAIT_NO_ALIAS);
  program->root = plait_thunk_copy(program, (plait_slice){PLAIT_IN_RESULT, 0, 1, 4}, parameter);
  plait_executable *executable = NULL;
  assert_error(load_root(program, &executable), PLAIT_INTERNAL, "copy: slice 0 is outside");
}

/* Donation */

static void a_donated_argument_becomes_the_result(void **state) {
  (void)state;
  plait_executable *executable = load_doubling(0);
  for (int round = 0; round < 20; round++) {
    plait_buffer *argument = upload(round);
    void *address = argument->allocation->address;
    plait_buffer *made = start(executable, argument, NULL), *again = NULL;
    assert_ptr_equal(made->allocation->address, address);
    assert_int_equal(take(made), 2 * round);
    assert_error(plait_execute(executable, &argument, 1, NULL, &again, 1, NULL),
                 PLAIT_INVALID_ARGUMENT, "argument 0: the buffer has been deleted or donated");
    assert_error(take_failure(argument), PLAIT_INVALID_ARGUMENT, "deleted or donated");
  }
  plait_executable_destroy(executable);
}

static void donation_spares_what_is_kept_pinned_or_borrowed(void **state) {
  (void)state;
  plait_executable *executable = load_doubling(0);
  plait_buffer *argument = upload(3);
  plait_execute_options keep = {sizeof keep, (int64_t[]){0}, 1};
  assert_int_equal(take(start(executable, argument, &keep)), 6);

  plait_allocation *pinned = NULL;
  assert_ok(plait_buffer_pin(argument, &pinned));
  assert_int_equal(take(start(executable, argument, NULL)), 6);
  plait_allocation_unpin(pinned);
  assert_int_equal(take(argument), 3);

  _Alignas(PLAIT_DEVICE_ALIGNMENT) int32_t lent = 4;
  assert_ok(plait_buffer_borrow(client, 0, scalar, &lent, NULL, NULL, &argument));
  assert_int_equal(take(start(executable, argument, NULL)), 8);
  assert_int_equal(lent, 4);
  plait_buffer_destroy(argument);
  plait_executable_destroy(executable);
}

static void donation_spares_an_argument_that_is_passed_twice(void **state) {
  (void)state;
  plait_program *program = begin(0);
  plait_slice second = plait_program_add_parameter(program, scalar);
  plait_slice other = plait_program_add_result(program, scalar, PLAIT_NO_ALIAS);
  plait_thunk *steps[] = {scale(program, 2, 0), plait_thunk_copy(program, other, second)};
  plait_executable *executable = load(program, plait_thunk_sequence(program, steps, 2));

  plait_buffer *argument = upload(5), *made[2];
  assert_ok(
      plait_execute(executable, (plait_buffer *[]){argument, argument}, 2, NULL, made, 2, NULL));
  assert_int_equal(take(made[0]), 10);
  assert_int_equal(take(made[1]), 5);
  assert_int_equal(take(argument), 5);
  plait_executable_destroy(executable);
}

/* Asynchrony */

static void queued_readers_see_an_argument_before_it_is_donated(void **state) {
  (void)state;
  plait_executable *exchange = load_exchange(PLAIT_NO_ALIAS);
  plait_executable *reading = load_doubling(PLAIT_NO_ALIAS), *donating = load_doubling(0);
  assert_int_equal(call(donating, 1), 2); /* now it is known to be quick */
  host side;
  open_host(&side);

  plait_buffer *argument = upload(4), *cloned = NULL;
  plait_buffer *exchanged = start(exchange, argument, &side.options);
  plait_buffer *read = start(reading, exchanged, NULL);
  assert_ok(plait_buffer_copy(read, 1, &cloned));
  void *address = exchanged->allocation->address;
  plait_buffer *donated = start(donating, exchanged, NULL);
  assert_ptr_equal(donated->allocation->address, address);
  assert_false(plait_event_is_ready(donated->ready));
  plait_executable_destroy(exchange);
  plait_executable_destroy(reading);
  plait_executable_destroy(donating);
  plait_buffer_destroy(argument);
  plait_buffer_destroy(exchanged);

  plait_event_complete(side.gate, NULL);
  assert_int_equal(take(cloned), 86);
  assert_int_equal(take(read), 86);
  assert_int_equal(take(donated), 86);
  plait_event_release(side.gate);
}

static void a_failure_reaches_what_depends_on_it_and_nothing_else(void **state) {
  (void)state;
  plait_executable *exchange = load_exchange(PLAIT_NO_ALIAS),
                   *doubling = load_doubling(PLAIT_NO_ALIAS);
  host side;
  open_host(&side);
  plait_buffer *argument = upload(4);
  plait_buffer *failed = start(exchange, argument, &side.options);
  plait_buffer *dependent = start(doubling, failed, NULL), *other = start(doubling, argument, NULL);
  plait_event_complete(side.gate, plait_errorf(PLAIT_ABORTED, "no"));

  assert_error(take_failure(dependent), PLAIT_ABORTED, "model.py:7: send: no");
  assert_int_equal(take(other), 8);
  assert_error(take_failure(start(doubling, failed, NULL)), PLAIT_ABORTED, "model.py:7: send: no");
  assert_error(take_failure(start(exchange, argument, NULL)), PLAIT_INVALID_ARGUMENT, "channel 1");
  plait_buffer_destroy(failed);
  plait_buffer_destroy(argument);
  plait_executable_destroy(exchange);
  plait_executable_destroy(doubling);
  plait_event_release(side.gate);
}

static plait_status receive_by_executing(void *doubling, const plait_chunk *chunk) {
  int32_t answer = call(doubling, 50);
  memcpy(chunk->data, &answer, chunk->size);
  return NULL;
}

static void a_callback_can_execute(void **state) {
  (void)state;
  plait_program *program = begin(PLAIT_NO_ALIAS);
  plait_executable *outer = load(program, plait_thunk_receive(program, 2, result));
  plait_executable *inner = load_doubling(0);
  plait_execute_options options = {sizeof options,
                                   .receives = &(plait_channel){2, receive_by_executing, inner},
                                   .receive_count = 1};
  plait_buffer *argument = upload(0);
  assert_int_equal(take(start(outer, argument, &options)), 100);
  plait_buffer_destroy(argument);
  plait_executable_destroy(outer);
  plait_executable_destroy(inner);
}

static void an_endless_loop_can_be_cancelled(void **state) {
  (void)state;
  plait_program *program = begin(PLAIT_NO_ALIAS);
  plait_slice always = plait_program_add_constant(program, (plait_bytes){(uint8_t[]){1}, 1});
  plait_thunk *nothing = plait_thunk_sequence(program, NULL, 0);
  plait_executable *endless = load(program, plait_thunk_while(program, nothing, always, nothing));
  plait_executable *doubling = load_doubling(PLAIT_NO_ALIAS);

  plait_buffer *argument = upload(1);
  plait_buffer *running = start(endless, argument, NULL),
               *waiting = start(doubling, argument, NULL);
  assert_false(plait_event_wait_until(running->ready, plait_now() + 5000000));
  plait_client_cancel(client);
  plait_buffer *later = start(doubling, argument, NULL);
  assert_error(take_failure(running), PLAIT_CANCELLED, "cancelled");
  assert_error(take_failure(waiting), PLAIT_CANCELLED, "cancelled");
  assert_int_equal(take(later), 2);
  plait_buffer_destroy(argument);
  plait_executable_destroy(endless);
  plait_executable_destroy(doubling);
}

typedef struct {
  plait_executable *executable;
  plait_buffer *count;
} counter;

static void *count_up(void *context) {
  counter *own = context;
  for (int i = 0; i < 500; i++) {
    plait_buffer *next = start(own->executable, own->count, NULL);
    plait_buffer_destroy(own->count);
    own->count = next;
  }
  return NULL;
}

static void threads_share_an_executable(void **state) {
  (void)state;
  plait_program *program = begin(0);
  program->scratch_size = 4;
  plait_slice scratch = {PLAIT_IN_SCRATCH, .size = 4};
  plait_thunk *steps[] = {plait_thunk_copy(program, scratch, result), scale(program, 0, 0),
                          plait_thunk_copy(program, result, scratch), scale(program, 1, 1)};
  plait_executable *executable = load(program, plait_thunk_sequence(program, steps, 4));

  counter counters[4];
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) {
    counters[i] = (counter){executable, upload(1000 * i)};
    assert_ok(plait_thread_start("test", count_up, &counters[i], &threads[i]));
  }
  for (int i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(take(counters[i].count), 1000 * i + 500);
  }
  plait_executable_destroy(executable);
}

/* Several devices */

static plait_executable *load_everywhere(plait_program *program, plait_thunk *body) {
  program->partition_count = DEVICES;
  return load(program, body);
}

/* Device i gets the argument i. */
static void start_everywhere(plait_executable *executable, const plait_execute_options *options,
                             plait_buffer **results) {
  plait_buffer *arguments[DEVICES];
  for (int32_t i = 0; i < DEVICES; i++) {
    assert_ok(plait_buffer_from_host(client, i, scalar, &i, NULL, &arguments[i]));
  }
  assert_ok(plait_execute(executable, arguments, DEVICES, options, results, DEVICES, NULL));
  for (int i = 0; i < DEVICES; i++) plait_buffer_destroy(arguments[i]);
}

static void each_device_works_on_its_own_buffers(void **state) {
  (void)state;
  plait_program *program = begin(0);
  plait_executable *executable = load_everywhere(program, scale(program, 10, 1));
  plait_buffer *results[DEVICES], *others[DEVICES];
  for (int round = 0; round < 20; round++) {
    start_everywhere(executable, NULL, results);
    plait_buffer *swapped[] = {results[1], results[0], results[2]};
    assert_error(plait_execute(executable, swapped, DEVICES, NULL, others, DEVICES, NULL),
                 PLAIT_INVALID_ARGUMENT, "it is not on device 0");
    for (int i = 0; i < DEVICES; i++) assert_int_equal(take(results[i]), 10 * i + 1);
  }
  plait_executable_destroy(executable);
}

static plait_status fail_on_last(void *context, const plait_chunk *chunk) {
  (void)context;
  return chunk->device == DEVICES - 1 ? plait_errorf(PLAIT_ABORTED, "on the last") : NULL;
}

static void a_failure_on_one_device_stops_and_fails_all(void **state) {
  (void)state;
  plait_program *program = begin(PLAIT_NO_ALIAS);
  plait_slice always = plait_program_add_constant(program, (plait_bytes){(uint8_t[]){1}, 1});
  plait_thunk *endless = plait_thunk_while(program, plait_thunk_sequence(program, NULL, 0), always,
                                           plait_thunk_send(program, 1, result));
  plait_executable *executable = load_everywhere(program, endless);
  plait_buffer *results[DEVICES];
  plait_execute_options options = {sizeof options, .sends = &(plait_channel){1, fail_on_last},
                                   .send_count = 1};
  start_everywhere(executable, &options, results);
  for (int i = 0; i < DEVICES; i++)
    assert_error(take_failure(results[i]), PLAIT_ABORTED, "the last");
  plait_executable_destroy(executable);
}

static void a_bad_assignment_is_refused(void **state) {
  (void)state;
  const struct {
    plait_compile_options options;
    const char *message;
  } cases[] = {{{0, (int[]){1}, 1}, "for 2 devices"},
               {{0, (int[]){1, 1}, 2}, "twice"},
               {{0, (int[]){0, 3}, 2}, "needs device 3"}};
  for (size_t i = 0; i < PLAIT_COUNT_OF(cases); i++) {
    plait_program *program = begin(PLAIT_NO_ALIAS);
    program->replica_count = 2;
    program->root = scale(program, 1, 1);
    plait_executable *executable = NULL;
    assert_error(
        plait_executable_assemble((plait_destination){client}, program,
                                  &(plait_recipe){.options = cases[i].options}, NULL, &executable),
        PLAIT_INVALID_ARGUMENT, cases[i].message);
    plait_arena_destroy(program->sources.arena);
  }
}

/* Failures to start */

static void a_wrong_call_is_refused_and_loses_nothing(void **state) {
  (void)state;
  plait_executable *executable = load_doubling(0);
  plait_buffer *argument = upload(3), *floats = NULL, *made = NULL;
  plait_shape pair = {PLAIT_F32, 1, (int64_t[]){2}};
  assert_ok(plait_buffer_from_host(client, 0, pair, (float[]){1, 2}, NULL, &floats));
  assert_error(plait_execute(executable, &floats, 1, NULL, &made, 1, NULL), PLAIT_INVALID_ARGUMENT,
               "argument 0: the program takes tensor<i32>, but was given tensor<2xf32>");
  assert_error(plait_execute(executable, NULL, 0, NULL, &made, 1, NULL), PLAIT_INVALID_ARGUMENT,
               "1 parameters");

  executable->program->scratch_size = (int64_t)1 << 50;
  assert_error(plait_execute(executable, &argument, 1, NULL, &made, 1, NULL),
               PLAIT_RESOURCE_EXHAUSTED, "the scratch of sample");
  assert_int_equal(take(argument), 3);
  plait_buffer_destroy(floats);
  plait_executable_destroy(executable);
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  for (int is_quick = 0; is_quick < 2; is_quick++) {
    for (int64_t successes = 0, has_failed = true; has_failed; successes++) {
      plait_executable *executable = load_doubling(0);
      if (is_quick) executable->last_nanoseconds = 0;
      plait_buffer *argument = upload(3), *made = NULL;

      plait_heap_fail_after(successes);
      plait_status refusal = plait_execute(executable, &argument, 1, NULL, &made, 1, NULL);
      plait_status failure = refusal ? NULL : plait_event_wait(made->ready);
      has_failed = !plait_heap_fail_after(-1);

      if (refusal || failure) {
        assert_error(plait_status_first(refusal, failure), PLAIT_RESOURCE_EXHAUSTED, "memory");
        plait_buffer_destroy(made);
      } else {
        assert_int_equal(take(made), 6);
      }
      if (refusal) assert_int_equal(take(start(executable, argument, NULL)), 6);
      plait_buffer_destroy(argument);
      plait_executable_destroy(executable);
    }
  }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_client, close_client)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(loops_run_their_bodies),
      TEST(an_index_out_of_range_takes_the_last_branch),
      TEST(a_routine_reads_constants_whose_source_is_gone),
      TEST(thunks_can_be_rewritten_and_printed),
      TEST(a_slice_outside_its_block_is_refused),
      TEST(a_donated_argument_becomes_the_result),
      TEST(donation_spares_what_is_kept_pinned_or_borrowed),
      TEST(donation_spares_an_argument_that_is_passed_twice),
      TEST(queued_readers_see_an_argument_before_it_is_donated),
      TEST(a_failure_reaches_what_depends_on_it_and_nothing_else),
      TEST(a_callback_can_execute),
      TEST(an_endless_loop_can_be_cancelled),
      TEST(threads_share_an_executable),
      TEST(each_device_works_on_its_own_buffers),
      TEST(a_failure_on_one_device_stops_and_fails_all),
      TEST(a_bad_assignment_is_refused),
      TEST(a_wrong_call_is_refused_and_loses_nothing),
      TEST(any_allocation_may_fail),
  };
  return run_on_each_device(tests, PLAIT_COUNT_OF(tests));
}
