/* Mistakes in calling the public API, each of which gets an error that names it. */
#include <string.h>

#include "plait/ffi.h"
#include "support/public_api.h"
#include "support/test_device.h"

#define REFUSED(call, text) assert_error(call, PLAIT_INVALID_ARGUMENT, text)
#define LACKS(call, name) REFUSED(call, "`" name "` is NULL")

static const char negating[] =
    "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
    "  %y = stablehlo.negate %x : tensor<4xf32>\n"
    "  return %y : tensor<4xf32>\n"
    "}";

static void buffers_refuse_null(void **state) {
  (void)state;
  _Alignas(64) float data[4] = {0};
  plait_buffer *x = floats_on(0, FLOATS(4), NULL), *made;
  LACKS(plait_buffer_from_host(NULL, 0, FLOATS(4), data, NULL, &made), "client");
  LACKS(plait_buffer_from_host(test_client, 0, FLOATS(4), data, NULL, NULL), "buffer");
  LACKS(plait_buffer_borrow(NULL, 0, FLOATS(4), data, NULL, NULL, &made), "client");
  LACKS(plait_buffer_borrow(test_client, 0, FLOATS(4), data, NULL, NULL, NULL), "buffer");
  LACKS(plait_buffer_copy(NULL, 0, &made), "buffer");
  LACKS(plait_buffer_copy(x, 0, NULL), "copy");
  LACKS(plait_buffer_to_host(NULL, data, sizeof data), "buffer");
  LACKS(plait_tuple_create(NULL, 1, &made), "members");
  LACKS(plait_tuple_create(&x, 1, NULL), "tuple");
}

static void executables_refuse_null(void **state) {
  (void)state;
  plait_executable *executable = compiled(negating, NULL), *made;
  plait_tile tiles[2];
  LACKS(plait_compile(test_client, negating, strlen(negating), NULL, NULL), "executable");
  LACKS(plait_load(test_client, NULL, NULL, &made), "executable");
  LACKS(plait_load(test_client, executable, NULL, NULL), "loaded");
  LACKS(plait_executable_parameter_tiles(NULL, 0, 0, tiles), "executable");
  LACKS(plait_executable_result_tiles(NULL, 0, 0, tiles), "executable");
  LACKS(plait_executable_result_tiles(executable, 0, 0, NULL), "tiles");
  LACKS(plait_executable_analyze(NULL, &(plait_analysis){sizeof(plait_analysis)}), "executable");
  REFUSED(plait_executable_analyze(executable, NULL), "is NULL");

  void *data;
  size_t size;
  LACKS(plait_executable_serialize(NULL, NULL, &data, &size), "executable");
  LACKS(plait_executable_serialize(executable, NULL, NULL, &size), "data");
  LACKS(plait_executable_serialize(executable, NULL, &data, NULL), "size");
  LACKS(plait_executable_save(executable, NULL, NULL), "path");
  LACKS(plait_executable_open(test_client, NULL, NULL, &made), "path");
  LACKS(plait_executable_deserialize(test_client, NULL, 100, NULL, &made), "data");
  LACKS(plait_executable_deserialize(test_client, "", 0, NULL, NULL), "executable");
}

static void the_rest_refuse_null(void **state) {
  (void)state;
  LACKS(plait_client_create(NULL, NULL), "client");
  LACKS(plait_event_wait(NULL), "event");
  LACKS(plait_event_on_ready(plait_event_done(), NULL, NULL), "callback");
  LACKS(plait_profile_create(NULL), "profile");
  LACKS(plait_profile_start(NULL), "profile");
  LACKS(plait_profile_read(NULL, &(plait_profile_info){sizeof(plait_profile_info)}), "profile");
  LACKS(plait_ffi_request_clique(NULL, NULL), "context");
  LACKS(plait_ffi_clique(NULL, NULL, NULL), "context");

  plait_client *client;
  plait_client_options options = {sizeof options, .process_count = 2, .store = &(plait_store){0}};
  REFUSED(plait_client_create(&options, &client), "with `set` and `get`");
}

static void an_execution_needs_two_lists_and_a_client(void **state) {
  (void)state;
  plait_executable *executable = compiled(negating, NULL), *unloaded;
  plait_buffer *x = floats_on(0, FLOATS(4), NULL), *y;
  LACKS(plait_execute(NULL, &x, 1, NULL, &y, 1, NULL), "executable");
  LACKS(plait_execute(executable, NULL, 1, NULL, &y, 1, NULL), "arguments");
  LACKS(plait_execute(executable, &x, 1, NULL, NULL, 1, NULL), "results");
  REFUSED(plait_execute(executable, &x, 1, NULL, &x, 1, NULL), "overlap");
  assert_floats(executed(executable, x, NULL), -1, -2, -3, -4);

  assert_ok(plait_compile(NULL, negating, strlen(negating), NULL, &unloaded));
  assert_error(execute_failure(destroy_executable_later(unloaded), x, NULL),
               PLAIT_FAILED_PRECONDITION, "compiled without a client");
}

static void a_struct_size_that_no_version_has_is_refused(void **state) {
  (void)state;
  plait_executable *executable = compiled(negating, NULL);
  const size_t sizes[] = {0, sizeof(plait_compile_options *), 12, SIZE_MAX - 7};
  for (size_t i = 0; i < PLAIT_COUNT_OF(sizes); i++) {
    REFUSED(compile_failure(negating, &(plait_compile_options){sizes[i]}), "struct_size is");
    REFUSED(plait_executable_analyze(executable, &(plait_analysis){sizes[i]}), "struct_size is");
  }
}

static void an_ignored_override_still_needs_a_type(void **state) {
  (void)state;
  plait_override typeless = {"xla_flag", 1000};
  REFUSED(compile_failure(negating, COMPILE_OPTIONS(.overrides = &typeless, .override_count = 1)),
          "override 0 has a value of type 1000");
}

static void an_empty_list_of_devices_is_no_list(void **state) {
  (void)state;
  plait_executable *executable = compiled(negating, COMPILE_OPTIONS(.devices = (int[]){3}));
  assert_int_equal(info_of(executable).local_devices[0], 0);
}

static void a_buffer_is_in_at_most_one_tuple(void **state) {
  (void)state;
  plait_buffer *x = floats_on(0, FLOATS(4), NULL), *member, *tuple;
  assert_ok(plait_buffer_copy(x, 0, &member));
  REFUSED(plait_tuple_create((plait_buffer *[]){member, NULL}, 2, &tuple), "member 1");
  assert_ok(plait_tuple_create(&member, 1, &tuple));
  destroy_buffer_later(tuple);
  REFUSED(plait_tuple_create(&member, 1, &tuple), "in a tuple already");

  tuple = executed(compiled(negating, NULL), x, EXECUTE_OPTIONS(.results_are_tupled = true));
  member = plait_tuple_member(tuple, 0);
  REFUSED(plait_tuple_create(&member, 1, &tuple), "in a tuple already");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CLIENT_TEST(buffers_refuse_null),
      CLIENT_TEST(executables_refuse_null),
      CLIENT_TEST(the_rest_refuse_null),
      CLIENT_TEST(an_execution_needs_two_lists_and_a_client),
      CLIENT_TEST(a_struct_size_that_no_version_has_is_refused),
      CLIENT_TEST(an_ignored_override_still_needs_a_type),
      CLIENT_TEST(an_empty_list_of_devices_is_no_list),
      CLIENT_TEST(a_buffer_is_in_at_most_one_tuple),
  };
  return run_on_each_device(tests, PLAIT_COUNT_OF(tests));
}
