/* Programs for several replicas, as text, through the public API. Device i gets the vector
 * (i, 10 * i), unless a test says otherwise. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/heap.h"
#include "base/thread.h"
#include "plait/ffi.h"
#include "plait/plait.h"
#include "runtime/client.h"
#include "runtime/collective_text.h"
#include "runtime/executable.h"
#include "runtime/ffi/abi.h"
#include "support/test.h"

enum { DEVICES = 4, LENGTH = 2 };

typedef int32_t vectors[DEVICES][LENGTH];

#define SUM_OF_ALL(to, from) ALL_REDUCE(to, from, SUM, GROUPS("[[0, 1, 2, 3]]", "1x4"))

static const vectors usual = {{0, 0}, {1, 10}, {2, 20}, {3, 30}};
static plait_client *client;

static int open_client(void **state) {
  (void)state;
  plait_client_options options = {sizeof options, .device_count = DEVICES};
  assert_ok(plait_client_create(&options, &client));
  return 0;
}

static int close_client(void **state) {
  (void)state;
  plait_client_destroy(client);
  return 0;
}

/* The body computes %y from %x. */
static plait_status compile(int replicas, const char *body, plait_executable **executable) {
  char text[4096];
  int size = snprintf(text, sizeof text, MODULE_FORMAT, replicas, DEVICES / replicas, body);
  return plait_compile(client, text, (size_t)size, NULL, executable);
}

static void start(plait_executable *executable, const vectors in, plait_buffer **results) {
  plait_shape shape = {PLAIT_I32, 1, (int64_t[]){LENGTH}};
  plait_buffer *arguments[DEVICES];
  for (int i = 0; i < DEVICES; i++)
    assert_ok(plait_buffer_from_host(client, i, shape, in[i], NULL, &arguments[i]));
  assert_ok(plait_execute(executable, arguments, DEVICES, NULL, results, DEVICES, NULL));
  for (int i = 0; i < DEVICES; i++) plait_buffer_destroy(arguments[i]);
}

static void expect(plait_executable *executable, const vectors in, const vectors expected) {
  plait_buffer *results[DEVICES];
  start(executable, in, results);
  for (int i = 0; i < DEVICES; i++) {
    int32_t out[LENGTH];
    assert_ok(plait_buffer_to_host(results[i], out, sizeof out));
    for (int k = 0; k < LENGTH; k++) assert_int_equal(out[k], expected[i][k]);
    plait_buffer_destroy(results[i]);
  }
}

static void expect_failure(plait_buffer **results, plait_code code, const char *text) {
  for (int i = 0; i < DEVICES; i++) {
    int32_t out[LENGTH];
    assert_error(plait_buffer_to_host(results[i], out, sizeof out), code, text);
    plait_buffer_destroy(results[i]);
  }
}

static void check(int replicas, const char *body, const vectors expected) {
  plait_executable *executable;
  assert_ok(compile(replicas, body, &executable));
  expect(executable, usual, expected);
  expect(executable, usual, expected);
  plait_executable_destroy(executable);
}

static void check_refusal(const char *body, plait_code code, const char *text) {
  plait_executable *executable;
  assert_error(compile(DEVICES, body, &executable), code, text);
}

/* Meanings */

static void every_way_to_name_groups(void **state) {
  (void)state;
  check(2, ALL_REDUCE("%y", "%x", SUM, GROUPS("[[0, 1]]", "1x2")),
        (vectors){{2, 20}, {4, 40}, {2, 20}, {4, 40}});
  check(2, ALL_REDUCE("%y", "%x", SUM, GROUPS("[[0], [1]]", "2x1") ", " CHANNEL("1")),
        (vectors){{1, 10}, {1, 10}, {5, 50}, {5, 50}});
  check(2,
        ALL_REDUCE("%y", "%x", SUM,
                   GROUPS("[[0, 1], [3, 2]]", "2x2") ", " CHANNEL("1") ", use_global_device_ids"),
        (vectors){{1, 10}, {1, 10}, {5, 50}, {5, 50}});
  check(2,
        "%y = \"stablehlo.collective_permute\"(%x) {" PAIRS(
            "[[1, 0]]", "1") ", " CHANNEL("1") "} : (" V ") -> " V,
        (vectors){{1, 10}, {0, 0}, {3, 30}, {0, 0}});
}

#define DIGITS                                                                           \
  REGION("%k = stablehlo.constant dense<10> : " S " %m = stablehlo.multiply %a, %k : " S \
         " %c = stablehlo.add %m, %b : " S)

static void any_region_reduces_in_the_order_of_the_group(void **state) {
  (void)state;
  check(DEVICES, ALL_REDUCE("%y", "%x", DIGITS, GROUPS("[[2, 0, 3, 1]]", "1x4")),
        (vectors){{2031, 20310}, {2031, 20310}, {2031, 20310}, {2031, 20310}});
  check(DEVICES,
        "%s = \"stablehlo.reduce_scatter\"(%x) " DIGITS " {scatter_dimension = 0 : i64, " GROUPS(
            "[[1, 2], [3, 0]]", "2x2") "} : (" V
                                       ") -> tensor<1xi32>\n"
                                       "%y = stablehlo.broadcast_in_dim %s, dims = [0] : "
                                       "(tensor<1xi32>) -> " V,
        (vectors){{300, 300}, {12, 12}, {120, 120}, {30, 30}});
}

#define RING PAIRS("[[1, 2], [2, 3], [3, 1]]", "3")

static void all_may_send_before_any_receives(void **state) {
  (void)state;
  check(DEVICES, SEND(RING) RECEIVE(RING), (vectors){{0, 0}, {3, 30}, {1, 10}, {2, 20}});
}

static void bad_groups_are_refused(void **state) {
  (void)state;
  check_refusal(ALL_REDUCE("%y", "%x", SUM, GROUPS("[[0, 1, 2, 4]]", "1x4")),
                PLAIT_INVALID_ARGUMENT, "names replica 4 in a program for 4");
  check_refusal(ALL_REDUCE("%y", "%x", SUM, GROUPS("[[0, 1], [1, 2]]", "2x2")),
                PLAIT_INVALID_ARGUMENT, "names device 1 twice");
  check_refusal(ALL_REDUCE("%y", "%x", SUM, GROUPS("[[0, 1]]", "1x2")), PLAIT_INVALID_ARGUMENT,
                "hold 2 of the program's 4 devices");
  check_refusal(ALL_REDUCE("%y", "%x", DIGITS, GROUPS("[[0, 1, 2], [3, -1, -1]]", "2x3")),
                PLAIT_UNIMPLEMENTED, "groups of different sizes");
  check_refusal(SEND(PAIRS("[[0, 1], [2, 1]]", "2")) RECEIVE(RING), PLAIT_INVALID_ARGUMENT,
                "among the targets: names device 1 twice");
}

/* Failures */

#define CALL(to, from, target) \
  to " = stablehlo.custom_call @" target "(" from ") {api_version = 4 : i32} : (" V ") -> " V "\n"

static plait_status refuse_negatives(ffi_call_frame *frame) {
  const int32_t *x = frame->operands.items[0]->data;
  memcpy(frame->results.items[0]->data, x, LENGTH * sizeof *x);
  return x[0] < 0 ? plait_status_create(PLAIT_OUT_OF_RANGE, "it is negative") : NULL;
}

static void register_handler(const char *name, ffi_handler *instantiate, ffi_handler *execute) {
  plait_ffi_handler handler = {sizeof handler, (void *)instantiate, .execute = (void *)execute};
  assert_ok(plait_ffi_register_handler(name, &handler));
}

static void a_failure_reaches_all_devices_and_does_not_last(void **state) {
  (void)state;
  register_handler("refuse_negatives", NULL, refuse_negatives);
  plait_executable *executable;
  assert_ok(compile(DEVICES,
                    CALL("%p", "%x", "refuse_negatives")
                        ALL_REDUCE("%q", "%p", SUM, GROUPS("[[0, 1], [2, 3]]", "2x2"))
                            ALL_REDUCE("%y", "%q", SUM, GROUPS("[[0, 2], [1, 3]]", "2x2")),
                    &executable));
  for (int culprit = 0; culprit < DEVICES; culprit++) {
    vectors bad = {0};
    bad[culprit][0] = -1;
    plait_buffer *results[DEVICES];
    start(executable, bad, results);
    expect(executable, usual, (vectors){{6, 60}, {6, 60}, {6, 60}, {6, 60}});
    expect_failure(results, PLAIT_OUT_OF_RANGE, "it is negative");
  }
  plait_executable_destroy(executable);
}

/* Loops for as long as the first number is not negative. */
#define LOOP(body)                                      \
  "%l = stablehlo.while(%v = %x) : " V                  \
  " cond {\n"                                           \
  "  %z = stablehlo.constant dense<0> : " S             \
  "\n"                                                  \
  "  %f = stablehlo.slice %v [0:1] : (" V               \
  ") -> tensor<1xi32>\n"                                \
  "  %g = stablehlo.reshape %f : (tensor<1xi32>) -> " S \
  "\n"                                                  \
  "  %h = stablehlo.compare GE, %g, %z : (" S ", " S    \
  ") -> tensor<i1>\n"                                   \
  "  stablehlo.return %h : tensor<i1> } do {\n" body " stablehlo.return %w : " V " }\n"

static void cancelling_wakes_those_who_wait(void **state) {
  (void)state;
  plait_executable *executable;
  assert_ok(compile(DEVICES, LOOP("%w = stablehlo.multiply %v, %v : " V) SUM_OF_ALL("%y", "%l"),
                    &executable));
  plait_buffer *results[DEVICES];
  start(executable, (vectors){{-1}, {-1}, {0}, {-1}}, results);
  plait_signal_wait(&(plait_signal){0}, 0, plait_now() + 20 * 1000 * 1000);
  plait_client_cancel(client);
  expect_failure(results, PLAIT_CANCELLED, "cancelled");
  expect(executable, (vectors){{-1}, {-1}, {-1}, {-1}}, (vectors){{-4}, {-4}, {-4}, {-4}});
  plait_executable_destroy(executable);
}

static void a_device_that_skips_a_collective_is_an_error(void **state) {
  (void)state;
  plait_executable *executable;
  assert_ok(
      compile(DEVICES, LOOP(SUM_OF_ALL("%w", "%v")) "%y = stablehlo.negate %l : " V, &executable));
  plait_buffer *results[DEVICES];
  start(executable, (vectors){{0}, {-1}, {0}, {0}}, results);
  expect_failure(results, PLAIT_INVALID_ARGUMENT, "barrier");
  plait_executable_destroy(executable);
}

static void check_deadlock(int replicas, const char *body, const vectors in, const char *text) {
  plait_executable *executable;
  assert_ok(compile(replicas, body, &executable));
  plait_buffer *results[DEVICES];
  start(executable, in, results);
  expect_failure(results, PLAIT_FAILED_PRECONDITION, text);
  plait_executable_destroy(executable);
  check(DEVICES, SUM_OF_ALL("%y", "%x"), (vectors){{6, 60}, {6, 60}, {6, 60}, {6, 60}});
}

#define IN_ROWS(to, from) ALL_REDUCE(to, from, SUM, GROUPS("[[0, 1], [2, 3]]", "2x2"))
#define IN_COLUMNS(to, from) ALL_REDUCE(to, from, SUM, GROUPS("[[0, 2], [1, 3]]", "2x2"))

static void devices_that_wait_in_different_cliques_are_an_error(void **state) {
  (void)state;
  check_deadlock(DEVICES, LOOP(IN_ROWS("%w", "%v")) IN_COLUMNS("%y", "%l"),
                 (vectors){{-1}, {0}, {-1}, {-1}},
                 "rank 1 (device 1, in process 0) waits for device 0 in all_reduce(2 x i32, sum)");
}

static void a_send_that_nobody_receives_is_an_error(void **state) {
  (void)state;
  check_deadlock(DEVICES, SEND(PAIRS("[[0, 3]]", "1")) "%y = stablehlo.negate %x : " V, usual,
                 "rank 0 (device 0, in process 0) waits for device 3 in send(");
}

static void a_receive_that_nobody_sends_is_an_error(void **state) {
  (void)state;
  check_deadlock(DEVICES, "%u = stablehlo.after_all : " TOKEN "\n" RECEIVE(PAIRS("[[0, 3]]", "1")),
                 usual, "rank 3 (device 3, in process 0) waits for device 0 in recv(");
  check_deadlock(1,
                 SEND(PAIRS("[[0, 3]]", "1") ", " CHANNEL("1"))
                     RECEIVE(PAIRS("[[0, 3]]", "1") ", " CHANNEL("2")),
                 usual, "rank 3 (device 3, in process 0) waits for device 0 in recv(");
}

static void requests_merge_and_loading_forms_them_in_order(void **state) {
  (void)state;
  plait_executable *executable;
  assert_ok(compile(DEVICES,
                    IN_COLUMNS("%p", "%x") IN_ROWS("%q", "%p") IN_COLUMNS("%r", "%q")
                        ALL_REDUCE("%y", "%r", SUM, GROUPS("[[3, 2, 1, 0]]", "1x4")),
                    &executable));
  for (int i = 0; i < DEVICES; i++) plait_executor_drain(&client->executors[i]);

  const int sizes[] = {4, 4, 2, 2}, second_devices[] = {1, 2, 2, 1};
  const plait_clique_requests *requests = executable->instances.items[0].seat.cliques;
  assert_int_equal(requests->merged.count, 4);
  for (int i = 0; i < 4; i++) {
    const plait_clique *clique = requests->merged.items[i].clique;
    assert_int_equal(clique->size, sizes[i]);
    assert_int_equal(clique->device_ids[1], second_devices[i]);
    assert_non_null(clique->group);
  }
  plait_executable_destroy(executable);
}

static plait_status dawdle_if_negative(ffi_call_frame *frame) {
  const int32_t *x = frame->operands.items[0]->data;
  memcpy(frame->results.items[0]->data, x, LENGTH * sizeof *x);
  if (x[0] < 0) plait_signal_sleep(&(plait_signal){0}, 0, plait_now() + 350 * 1000 * 1000);
  return NULL;
}

/* The others report their waits, and each report is still there when its device is the slow one. */
static void a_slow_device_is_no_deadlock(void **state) {
  (void)state;
  register_handler("dawdle", NULL, dawdle_if_negative);
  plait_executable *executable;
  assert_ok(compile(DEVICES,
                    CALL("%p", "%x", "dawdle") IN_ROWS("%q", "%p") CALL("%r", "%q", "dawdle")
                        IN_COLUMNS("%y", "%r"),
                    &executable));
  expect(executable, (vectors){{-1}, {2}, {1}, {-3}}, (vectors){{-1}, {-1}, {-1}, {-1}});
  expect(executable, (vectors){{2}, {-1}, {1}, {3}}, (vectors){{5}, {5}, {5}, {5}});
  plait_executable_destroy(executable);
}

/* Returns the failure of the call, or of the execution. */
static plait_status try_to_run(plait_executable *executable, plait_buffer **arguments) {
  plait_buffer *results[DEVICES];
  plait_event *done;
  PLAIT_TRY(plait_execute(executable, arguments, DEVICES, NULL, results, DEVICES, &done));
  plait_status status = plait_event_wait(done);
  plait_event_release(done);
  for (int i = 0; i < DEVICES; i++) plait_buffer_destroy(results[i]);
  return status;
}

/* An execution that fails dissolves the cliques, so the next has all of them to form. Some waits
 * end only at a patrol, so the quick tests try only some of the allocations. */
static void any_allocation_may_fail(void **state) {
  (void)state;
  register_handler("refuse", NULL, refuse_negatives);
  plait_executable *failing, *executable;
  assert_ok(compile(DEVICES, CALL("%p", "%x", "refuse") SUM_OF_ALL("%y", "%p"), &failing));
  assert_ok(compile(DEVICES,
                    SEND(RING) "%p, %v = \"stablehlo.recv\"(%u) {" RING "} : (" TOKEN ") -> (" V
                               ", " TOKEN ")\n" IN_ROWS("%q", "%p")
                                   IN_ROWS("%r", "%x") "%y = stablehlo.add %q, %r : " V,
                    &executable));
  plait_buffer *arguments[DEVICES];
  for (int i = 0; i < DEVICES; i++) {
    assert_ok(plait_buffer_from_host(client, i, (plait_shape){PLAIT_I32, 1, (int64_t[]){LENGTH}},
                                     (int32_t[LENGTH]){-1}, NULL, &arguments[i]));
  }
  int failures = 0;
  for (int successes = 0;; successes += getenv("PLAIT_TEST_FULL") ? 1 : 13) {
    assert_error(try_to_run(failing, arguments), PLAIT_OUT_OF_RANGE, "negative");
    plait_heap_fail_after(successes);
    plait_status status = try_to_run(executable, arguments);
    bool has_failed = !plait_heap_fail_after(-1);
    if (status) {
      assert_error(status, plait_status_code(status), "out of memory");
      failures++;
    }
    expect(executable, usual, (vectors){{4, 40}, {4, 40}, {8, 80}, {8, 80}});
    if (!has_failed) break;
  }
  assert_true(failures > 10);
  for (int i = 0; i < DEVICES; i++) plait_buffer_destroy(arguments[i]);
  plait_executable_destroy(executable);
  plait_executable_destroy(failing);
}

/* Handlers */

static plait_status request_pair(ffi_call_frame *frame) {
  int position, count;
  plait_ffi_position(frame->context, &position, &count);
  int pair[] = {position % 2, position % 2 + count / 2};
  plait_ffi_clique_request request = {sizeof request, pair, 2,
                                      .window_size = LENGTH * sizeof(int32_t)};
  return plait_ffi_request_clique(frame->context, &request);
}

static plait_status swap_through_windows(ffi_call_frame *frame) {
  plait_group *group;
  void *const *windows;
  PLAIT_TRY(plait_ffi_clique(frame->context, &group, &windows));
  int rank = plait_group_rank(group);
  memcpy(windows[rank], frame->operands.items[0]->data, LENGTH * sizeof(int32_t));
  PLAIT_TRY(plait_barrier(group, (plait_mode){.sync_op = true}, NULL));
  memcpy(frame->results.items[0]->data, windows[1 - rank], LENGTH * sizeof(int32_t));
  return plait_barrier(group, (plait_mode){.sync_op = true}, NULL);
}

static void a_handler_reads_the_windows_of_its_peers(void **state) {
  (void)state;
  register_handler("swap", request_pair, swap_through_windows);
  check(DEVICES, CALL("%y", "%x", "swap"), (vectors){{2, 20}, {3, 30}, {0, 0}, {1, 10}});
}

static plait_status request_barriers(ffi_call_frame *frame) {
  int position, count;
  plait_ffi_position(frame->context, &position, &count);
  int pair[] = {position % 2 + count / 2, position % 2};
  plait_ffi_clique_request request = {sizeof request, pair, 2, .barrier_count = 3};
  return plait_ffi_request_clique(frame->context, &request);
}

/* An ncclDevComm begins with the rank and the number of ranks. */
static plait_status read_device_communicator(ffi_call_frame *frame) {
  const void *communicator;
  PLAIT_TRY(plait_ffi_device_communicator(frame->context, &communicator));
  memcpy(frame->results.items[0]->data, communicator, LENGTH * sizeof(int32_t));
  return NULL;
}

static void only_gpus_have_device_communicators(void **state) {
  (void)state;
  register_handler("communicator", request_barriers, read_device_communicator);
  plait_executable *executable;
  assert_ok(compile(DEVICES, CALL("%y", "%x", "communicator"), &executable));
  if (client->executors[0].device->groups) {
    expect(executable, usual, (vectors){{1, 2}, {1, 2}, {0, 2}, {0, 2}});
  } else {
    plait_buffer *results[DEVICES];
    start(executable, usual, results);
    expect_failure(results, PLAIT_FAILED_PRECONDITION, "only a clique of GPUs");
  }
  plait_executable_destroy(executable);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_way_to_name_groups),
      cmocka_unit_test(any_region_reduces_in_the_order_of_the_group),
      cmocka_unit_test(all_may_send_before_any_receives),
      cmocka_unit_test(bad_groups_are_refused),
      cmocka_unit_test(a_failure_reaches_all_devices_and_does_not_last),
      cmocka_unit_test(cancelling_wakes_those_who_wait),
      cmocka_unit_test(a_device_that_skips_a_collective_is_an_error),
      cmocka_unit_test(devices_that_wait_in_different_cliques_are_an_error),
      cmocka_unit_test(a_send_that_nobody_receives_is_an_error),
      cmocka_unit_test(a_receive_that_nobody_sends_is_an_error),
      cmocka_unit_test(requests_merge_and_loading_forms_them_in_order),
      cmocka_unit_test(a_slow_device_is_no_deadlock),
      cmocka_unit_test(any_allocation_may_fail),
      cmocka_unit_test(a_handler_reads_the_windows_of_its_peers),
      cmocka_unit_test(only_gpus_have_device_communicators),
  };
  return cmocka_run_group_tests(tests, open_client, close_client);
}
