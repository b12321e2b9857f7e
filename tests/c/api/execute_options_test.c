/* Every option of executing. */
#include <pthread.h>
#include <string.h>

#include "plait/ffi.h"
#include "runtime/buffer.h"
#include "runtime/ffi/abi.h"
#include "support/public_api.h"
#include "support/test_device.h"

#define V "tensor<4xf32>"
#define TOKEN "!stablehlo.token"
#define HOST_CHANNEL(id)                                                               \
  "{is_host_transfer = true, channel_handle = #stablehlo.channel_handle<handle = " #id \
  ", "                                                                                 \
  "type = 2>}"
#define SEND(token, value, after, id)                                                            \
  "  " token " = \"stablehlo.send\"(" value ", " after ") " HOST_CHANNEL(id) " : (" V ", " TOKEN \
                                                                             ") -> " TOKEN "\n"
#define START "  %t = stablehlo.after_all : " TOKEN "\n"

static const char doubling[] = "func.func @main(%x: " V " {jax.buffer_donor = true}) -> " V
                               " {\n"
                               "  %y = stablehlo.add %x, %x : " V
                               "\n"
                               "  return %y : " V "\n}";

/* Sends its argument on channel 1, and only then reads it again. */
static const char sending[] = "func.func @main(%x: " V ") -> " V " {\n" START SEND(
    "%u", "%x", "%t",
    1) "  %r:2 = \"stablehlo.recv\"(%u) " HOST_CHANNEL(2) " : (" TOKEN ") -> (" V ", " TOKEN
                                                          ")\n"
                                                          "  %y = stablehlo.add %x, %r#0 : " V
                                                          "\n"
                                                          "  return %y : " V "\n}";

static plait_buffer *vector(void) {
  return floats_on(0, FLOATS(4), NULL);
}

/* Tuples */

static void arguments_and_results_can_be_tuples(void **state) {
  (void)state;
  static const char text[] =
      "func.func @main(%t: tuple<" V ", " V ">) -> (" V ", " V
      ") {\n"
      "  %a = stablehlo.get_tuple_element %t[0] : (tuple<" V ", " V ">) -> " V
      "\n"
      "  %b = stablehlo.get_tuple_element %t[1] : (tuple<" V ", " V ">) -> " V
      "\n"
      "  %d = stablehlo.subtract %a, %b : " V
      "\n"
      "  return %d, %a : " V ", " V "\n}";
  plait_executable *executable = compiled(text, COMPILE_OPTIONS(.parameters_are_tupled = true));
  plait_buffer *members[2], *tuple = NULL, *results[2];
  assert_ok(plait_buffer_copy(floats_on(0, FLOATS(4), (float[]){5, 5, 5, 5}), 0, &members[0]));
  assert_ok(plait_buffer_copy(vector(), 0, &members[1]));
  assert_ok(plait_tuple_create(members, 2, &tuple));
  destroy_buffer_later(tuple);

  const plait_execute_options *tupled = EXECUTE_OPTIONS(.arguments_are_tupled = true);
  assert_ok(plait_execute(executable, &tuple, 1, tupled, results, 2, NULL));
  assert_floats(destroy_buffer_later(results[0]), 4, 3, 2, 1);
  assert_floats(destroy_buffer_later(results[1]), 5, 5, 5, 5);

  assert_ok(plait_execute(executable, members, 2, EXECUTE_OPTIONS(.results_are_tupled = true),
                          results, 1, NULL));
  const plait_execute_options *both =
      EXECUTE_OPTIONS(.arguments_are_tupled = true, .results_are_tupled = true);
  plait_buffer *again = executed(executable, destroy_buffer_later(results[0]), both);
  assert_floats(plait_tuple_member(again, 0), -1, -2, -3, -4);
  assert_floats(plait_tuple_member(again, 1), 4, 3, 2, 1);
  assert_null(plait_tuple_member(again, 2));

  assert_error(execute_failure(compiled(text, NULL), tuple, both), PLAIT_INVALID_ARGUMENT,
               "not compiled for tupled parameters");
  assert_error(execute_failure(executable, vector(), both), PLAIT_INVALID_ARGUMENT,
               "not a tuple of 2");
  assert_error(execute_failure(compiled(doubling, NULL), tuple, NULL), PLAIT_INVALID_ARGUMENT,
               "is a tuple");
  assert_error(plait_buffer_to_host(tuple, NULL, 0), PLAIT_INVALID_ARGUMENT, "is a tuple");
  assert_error(plait_buffer_copy(tuple, 0, results), PLAIT_INVALID_ARGUMENT, "is a tuple");
  plait_buffer *twice = vector();
  assert_error(plait_tuple_create((plait_buffer *[]){twice, twice}, 2, results),
               PLAIT_INVALID_ARGUMENT, "member 1");
}

static void shapes_are_checked_strictly_or_by_size(void **state) {
  (void)state;
  plait_executable *executable = compiled(doubling, NULL);
  const plait_execute_options *by_size = EXECUTE_OPTIONS(.checks_only_sizes = true);
  plait_buffer *square = floats_on(0, FLOATS(2, 2), NULL);
  assert_error(execute_failure(executable, square, NULL), PLAIT_INVALID_ARGUMENT, "2x2xf32");
  assert_floats(executed(executable, square, by_size), 2, 4, 6, 8);
  assert_error(execute_failure(executable, floats_on(0, FLOATS(3), NULL), by_size),
               PLAIT_INVALID_ARGUMENT, "3xf32");
}

/* Handlers */

typedef struct {
  int64_t type_id;
  pthread_t thread; /* of the last call */
} visits;

static visits seen;

/* Fills its result with the float that is the execution's user data. */
static plait_status spread_user_data(ffi_call_frame *frame) {
  enum { GET_USER_DATA = 6 };
  const struct {
    ffi_header header, version_header;
    int version[2];
    void *internals;
    plait_status (*calls[GET_USER_DATA + 1])(void *);
  } *api = frame->api;
  struct {
    ffi_header header;
    void *context;
    const int64_t *type_id;
    const float *data;
  } args = {{sizeof args}, frame->context, &seen.type_id};
  seen.thread = pthread_self();
  PLAIT_TRY(api->calls[GET_USER_DATA](&args));
  for (int i = 0; i < 4; i++) ((float *)frame->results.items[0]->data)[i] = *args.data;
  return NULL;
}

static plait_executable *compile_spreading(const plait_compile_options *options) {
  plait_ffi_handler handler = {sizeof handler, .execute = (void *)spread_user_data};
  assert_ok(plait_ffi_register_handler("spread", &handler));
  assert_ok(plait_ffi_register_type("a float", &seen.type_id, NULL));
  return compiled("func.func @main(%x: " V ") -> " V
                  " {\n"
                  "  %y = stablehlo.custom_call @spread() {api_version = 4 : i32} : () -> " V
                  "\n"
                  "  return %y : " V "\n}",
                  options);
}

static void handlers_get_the_user_data_of_their_type(void **state) {
  (void)state;
  plait_executable *executable = compile_spreading(NULL);
  float other = 1, ours = 7;
  plait_user_data data[] = {{seen.type_id + 1, &other}, {seen.type_id, &ours}};
  plait_buffer *y =
      executed(executable, vector(), EXECUTE_OPTIONS(.user_data = data, .user_data_count = 2));
  data[1].data = NULL; /* the list is not needed after the call */
  assert_floats(y, 7, 7, 7, 7);
  assert_error(
      execute_failure(executable, y, EXECUTE_OPTIONS(.user_data = data, .user_data_count = 1)),
      PLAIT_NOT_FOUND, "no user data");
}

/* Modes */

static bool runs_here(plait_executable *executable, plait_execute_mode mode) {
  plait_user_data data = {seen.type_id, &(float){0}};
  assert_ok(
      execute_failure(executable, vector(),
                      EXECUTE_OPTIONS(.user_data = &data, .user_data_count = 1, .mode = mode)));
  return pthread_equal(seen.thread, pthread_self());
}

static plait_executable *inlined_below(double milliseconds) {
  plait_override limit = {
      "plait_inline_milliseconds", PLAIT_OVERRIDE_DOUBLE, {.real = milliseconds}};
  return compile_spreading(COMPILE_OPTIONS(.overrides = &limit, .override_count = 1));
}

static void the_mode_decides_on_which_thread_it_runs(void **state) {
  (void)state;
  plait_executable *quick = inlined_below(1e6), *slow = inlined_below(0);
  assert_true(runs_here(slow, PLAIT_SYNCHRONOUS));
  assert_false(runs_here(slow, PLAIT_AUTOMATIC));
  assert_false(runs_here(quick, PLAIT_AUTOMATIC)); /* it has not been timed yet */
  assert_true(runs_here(quick, PLAIT_AUTOMATIC));
  assert_false(runs_here(quick, PLAIT_ASYNCHRONOUS));
  assert_error(execute_failure(quick, vector(), EXECUTE_OPTIONS(.mode = 3)), PLAIT_INVALID_ARGUMENT,
               "no execute mode 3");
}

/* The host's side of `sending`, which holds the execution up until its gate opens. */
typedef struct {
  plait_event *reached, *gate;
  plait_channel send, receive;
  plait_execute_options options;
} host;

static plait_status wait_at_gate(void *context, const plait_chunk *chunk) {
  (void)chunk;
  host *side = context;
  plait_event_complete(side->reached, NULL);
  return plait_event_wait(side->gate);
}

static plait_status give_zeros(void *context, const plait_chunk *chunk) {
  (void)context;
  memset(chunk->data, 0, chunk->size);
  return NULL;
}

static void open_host(host *side, int64_t stream_id) {
  *side = (host){
      .send = {1, wait_at_gate, side},
      .receive = {2, give_zeros},
      .options = *EXECUTE_OPTIONS(.sends = &side->send, .receives = &side->receive, .send_count = 1,
                                  .receive_count = 1, .stream_id = stream_id)};
  assert_ok(plait_event_create(&side->reached));
  assert_ok(plait_event_create(&side->gate));
}

static void close_host(host *side) {
  plait_event_release(side->reached);
  plait_event_release(side->gate);
}

static void *open_gate_soon(void *context) {
  host *side = context;
  plait_event_wait_until(side->gate, plait_now() + 20000000);
  plait_event_complete(side->gate, NULL);
  return NULL;
}

static void a_synchronous_call_waits_for_its_turn_and_its_end(void **state) {
  (void)state;
  host side;
  open_host(&side, 0);
  plait_executable *second = compiled(doubling, NULL);
  plait_buffer *first = executed(compiled(sending, NULL), vector(), &side.options);
  pthread_t opener;
  assert_int_equal(pthread_create(&opener, NULL, open_gate_soon, &side), 0);
  plait_buffer *y = executed(second, vector(), EXECUTE_OPTIONS(.mode = PLAIT_SYNCHRONOUS));
  assert_true(plait_event_is_ready(first->ready) && plait_event_is_ready(y->ready));
  pthread_join(opener, NULL);
  close_host(&side);
}

/* Stream ids */

static void one_stream_id_is_in_order_and_two_run_side_by_side(void **state) {
  (void)state;
  plait_executable *executable = compiled(sending, NULL);
  host first, behind, beside;
  open_host(&first, 5);
  open_host(&behind, 5);
  open_host(&beside, -6);
  plait_buffer *results[] = {executed(executable, vector(), &first.options),
                             executed(executable, vector(), &behind.options),
                             executed(executable, vector(), &beside.options)};
  assert_ok(plait_event_wait(first.reached));
  plait_event_complete(behind.gate, NULL);
  plait_event_complete(beside.gate, NULL);
  assert_floats(results[2], 1, 2, 3, 4);
  assert_false(plait_event_wait_until(behind.reached, plait_now() + 10000000));

  plait_event_complete(first.gate, NULL);
  assert_floats(results[1], 1, 2, 3, 4);
  assert_true(plait_event_is_ready(results[0]->ready));
  close_host(&first), close_host(&behind), close_host(&beside);
}

static void collectives_of_several_stream_ids_take_turns(void **state) {
  (void)state;
  if (!test_client->executors[0].device->shares_host_memory) return;
  enum { ROUNDS = 60 };
  plait_executable *executable = compiled(
      "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
      "  %y = \"stablehlo.all_reduce\"(%x) ({\n"
      "    ^bb0(%a: tensor<f32>, %b: tensor<f32>):\n"
      "    %s = stablehlo.add %a, %b : tensor<f32>\n"
      "    stablehlo.return %s : tensor<f32>\n"
      "  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<f32>) -> tensor<f32>\n"
      "  return %y : tensor<f32>\n}",
      COMPILE_OPTIONS(.replica_count = 2));
  plait_buffer *results[ROUNDS][2];
  for (int round = 0; round < ROUNDS; round++) {
    plait_buffer *arguments[] = {floats_on(0, (plait_shape){PLAIT_F32}, &(float){(float)round}),
                                 floats_on(1, (plait_shape){PLAIT_F32}, &(float){100})};
    assert_ok(plait_execute(executable, arguments, 2, EXECUTE_OPTIONS(.stream_id = round % 5),
                            results[round], 2, NULL));
  }
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < 2; i++)
      assert_floats(destroy_buffer_later(results[round][i]), 100.F + round);
  }
}

/* Copies */

static void a_long_chain_of_copies_may_wait_for_one_result(void **state) {
  (void)state;
  if (!test_client->executors[0].device->shares_host_memory) return;
  host side;
  open_host(&side, 0);
  plait_buffer *last = NULL, *result = executed(compiled(sending, NULL), vector(), &side.options);
  for (int i = 0; i < 150000; i++) {
    plait_buffer *previous = last;
    assert_ok(plait_buffer_copy(previous ? previous : result, i % 2, &last));
    plait_buffer_destroy(previous);
  }
  plait_event_complete(side.gate, NULL);
  assert_floats(destroy_buffer_later(last), 1, 2, 3, 4);
  close_host(&side);
}

/* Donation */

static bool is_donated(plait_buffer *buffer) {
  return !buffer->allocation;
}

static void a_kept_argument_is_not_donated(void **state) {
  (void)state;
  plait_executable *executable = compiled(doubling, NULL);
  plait_buffer *x = vector();
  const void *memory = x->allocation->address;
  assert_floats(executed(executable, x, EXECUTE_OPTIONS((int64_t[]){0}, 1)), 2, 4, 6, 8);
  assert_error(execute_failure(executable, x, EXECUTE_OPTIONS((int64_t[]){1}, 1)),
               PLAIT_INVALID_ARGUMENT, "no argument 1 to keep");
  assert_floats(x, 1, 2, 3, 4);
  assert_ptr_equal(executed(executable, x, NULL)->allocation->address, memory);
  assert_true(is_donated(x));
}

static void donation_spares_a_reader_of_another_stream_id(void **state) {
  (void)state;
  host side;
  open_host(&side, 1);
  plait_buffer *x = vector(), *read_later = executed(compiled(sending, NULL), x, &side.options);
  assert_ok(plait_event_wait(side.reached));
  assert_floats(executed(compiled(doubling, NULL), x, EXECUTE_OPTIONS(.stream_id = 2)), 2, 4, 6, 8);
  assert_true(is_donated(x));
  plait_event_complete(side.gate, NULL);
  assert_floats(read_later, 1, 2, 3, 4);
  close_host(&side);
}

/* Channels */

typedef struct {
  uint8_t bytes[16];
  size_t sizes[4], count;
} mailbox;

static plait_status take_chunk(void *context, const plait_chunk *chunk) {
  mailbox *box = context;
  if (chunk->total_size != sizeof box->bytes) return plait_status_create(PLAIT_INTERNAL, "size");
  memcpy(box->bytes + chunk->offset, chunk->data, chunk->size);
  box->sizes[box->count++] = chunk->size;
  return NULL;
}

static plait_status give_chunk(void *context, const plait_chunk *chunk) {
  mailbox *box = context;
  memcpy(chunk->data, box->bytes + chunk->offset, chunk->size);
  box->sizes[box->count++] = chunk->size;
  return NULL;
}

static void each_channel_has_its_callback_and_its_chunks(void **state) {
  (void)state;
  plait_executable *executable = compiled(sending, NULL);
  mailbox unused = {0}, sent = {0}, given = {0};
  memcpy(given.bytes, (float[]){10, 20, 30, 40}, sizeof given.bytes);
  plait_channel sends[] = {{2, take_chunk, &unused}, {1, take_chunk, &sent, .chunk_size = 6}};
  plait_channel receive = {2, give_chunk, &given, .chunk_size = 8};
  plait_execute_options options = {sizeof options, .sends = sends, .receives = &receive,
                                   .send_count = 2, .receive_count = 1};
  assert_floats(executed(executable, vector(), &options), 11, 22, 33, 44);
  assert_memory_equal(sent.bytes, ((float[]){1, 2, 3, 4}), sizeof sent.bytes);
  assert_memory_equal(sent.sizes, ((size_t[]){6, 6, 4, 0}), sizeof sent.sizes);
  assert_memory_equal(given.sizes, ((size_t[]){8, 8, 0, 0}), sizeof given.sizes);
  assert_int_equal(unused.count, 0);

  options.send_count = 1;
  assert_error(execute_failure(executable, vector(), &options), PLAIT_INVALID_ARGUMENT,
               "no callback for channel 1");
  sends[0].callback = NULL;
  assert_error(execute_failure(executable, vector(), &options), PLAIT_INVALID_ARGUMENT,
               "channel 2 is NULL");
}

static void a_column_major_tensor_is_sent_row_major(void **state) {
  (void)state;
  plait_executable *executable = compiled(
      "func.func @main(%x: tensor<2x2xf32> {mhlo.layout_mode = \"{0,1}\"}) -> tensor<2x2xf32> "
      "{\n" START
      "  %u = \"stablehlo.send\"(%x, %t) " HOST_CHANNEL(1) " : (tensor<2x2xf32>, " TOKEN
                                                           ") -> " TOKEN
                                                           "\n"
                                                           "  return %x : tensor<2x2xf32>\n}",
      NULL);
  mailbox sent = {0};
  plait_buffer *x = floats_as(FLOATS(2, 2), NULL, (plait_format){.layout = (int[]){0, 1}});
  assert_ok(execute_failure(
      executable, x,
      EXECUTE_OPTIONS(.sends = &(plait_channel){1, take_chunk, &sent}, .send_count = 1)));
  assert_memory_equal(sent.bytes, ((float[]){1, 2, 3, 4}), sizeof sent.bytes);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CLIENT_TEST(arguments_and_results_can_be_tuples),
      CLIENT_TEST(shapes_are_checked_strictly_or_by_size),
      CLIENT_TEST(handlers_get_the_user_data_of_their_type),
      CLIENT_TEST(the_mode_decides_on_which_thread_it_runs),
      CLIENT_TEST(a_synchronous_call_waits_for_its_turn_and_its_end),
      CLIENT_TEST(one_stream_id_is_in_order_and_two_run_side_by_side),
      CLIENT_TEST(collectives_of_several_stream_ids_take_turns),
      CLIENT_TEST(a_long_chain_of_copies_may_wait_for_one_result),
      CLIENT_TEST(a_kept_argument_is_not_donated),
      CLIENT_TEST(donation_spares_a_reader_of_another_stream_id),
      CLIENT_TEST(each_channel_has_its_callback_and_its_chunks),
      CLIENT_TEST(a_column_major_tensor_is_sent_row_major),
  };
  return run_on_each_device(tests, PLAIT_COUNT_OF(tests));
}
