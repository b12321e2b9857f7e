/* Whole compiles of varied programs, where the sanitizers can see them. */
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "base/wire.h"
#include "compiler/compiler.h"
#include "cpu/device.h"
#include "support/random_program.h"
#include "support/test.h"
#include "support/test_device.h"

static plait_client *open_client(plait_device_maker *make) {
  plait_client *client = NULL;
  assert_ok(plait_client_create_with(make, &(plait_client_options){.device_count = 1}, &client));
  return client;
}

/* For a program whose one parameter and one result have as many bytes. */
static void run(plait_client *client, const char *text, plait_shape shape, const void *in,
                void *out) {
  plait_executable *executable = NULL;
  plait_buffer *argument = NULL, *result = NULL;
  assert_ok(plait_compile(client, text, strlen(text), NULL, &executable));
  assert_ok(plait_buffer_from_host(client, 0, shape, in, NULL, &argument));
  assert_ok(plait_execute(executable, &argument, 1, NULL, &result, 1, NULL));
  assert_ok(plait_buffer_to_host(result, out, (size_t)plait_shape_bytes(shape)));
  plait_buffer_destroy(argument);
  plait_buffer_destroy(result);
  plait_executable_destroy(executable);
}

static void compare_devices(plait_client *cpu, plait_client *other, uint64_t seed) {
  plait_arena *arena = plait_arena_create();
  random_program program = make_random_program(arena, seed);
  plait_shape shape = {PLAIT_I32, 2, (int64_t[]){program.rows, program.columns}};
  int64_t count = plait_shape_count(shape);
  int32_t *in = PLAIT_NEW_ARRAY(arena, int32_t, 3 * count), *on_cpu = in + count;
  int32_t *on_other = on_cpu + count;
  uint64_t numbers = seed;
  for (int64_t i = 0; i < count; i++) in[i] = (int32_t)random_between(&numbers, -5, 50);

  run(cpu, program.text, shape, in, on_cpu);
  run(other, program.text, shape, in, on_other);
  if (memcmp(on_cpu, on_other, (size_t)count * sizeof *in) != 0) fail_msg("%s", program.text);
  plait_arena_destroy(arena);
}

static void the_cpu_and_the_test_device_agree(void **state) {
  (void)state;
  plait_client *cpu = open_client(plait_cpu_device_create),
               *other = open_client(test_device_create);
  uint64_t first = 10000, count = getenv("PLAIT_TEST_FULL") ? 3000 : 100;
  for (uint64_t seed = first; seed < first + count; seed++) compare_devices(cpu, other, seed);
  plait_client_destroy(cpu);
  plait_client_destroy(other);
}

static void a_result_leaves_a_donated_scalar_until_it_has_been_read(void **state) {
  (void)state;
  static const char text[] =
      "func.func @main(%low: tensor<i32> {jax.buffer_donor = true}) -> tensor<4xi8> {\n"
      "  %x = stablehlo.constant dense<[9, 1, 7, 2]> : tensor<4xi32>\n"
      "  %high = stablehlo.constant dense<8> : tensor<i32>\n"
      "  %y = stablehlo.clamp %low, %x, %high\n"
      "    : (tensor<i32>, tensor<4xi32>, tensor<i32>) -> tensor<4xi32>\n"
      "  %z = stablehlo.convert %y : (tensor<4xi32>) -> tensor<4xi8>\n"
      "  return %z : tensor<4xi8>\n"
      "}";
  plait_client *client = open_client(test_device_create);
  int8_t out[4];
  run(client, text, (plait_shape){PLAIT_I32}, &(int32_t){3}, out);
  assert_memory_equal(out, ((int8_t[]){8, 3, 7, 3}), sizeof out);
  plait_client_destroy(client);
}

/* `targets` has a letter for each saved answer, which says that its call returns its operand. */
static plait_status compile_with_answers(plait_arena *arena, void *targets) {
  static const char text[] =
      "module attributes {mhlo.num_partitions = 2 : i32} {\n"
      "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
      "  %y = stablehlo.custom_call @a(%x) : (tensor<4xf32>) -> tensor<4xf32>\n"
      "  %z = stablehlo.custom_call @b(%y) : (tensor<4xf32>) -> tensor<4xf32>\n"
      "  return %z : tensor<4xf32>\n"
      "}}";
  plait_text answers = {arena};
  for (const char *target = targets; *target; target++) {
    plait_write_string(&answers, (char[]){*target, 0});
    for (int list = 0; list < 2; list++) { /* of operands and of results */
      plait_write_int(&answers, 1);
      plait_write_tiling(&answers, &(plait_sharding){0});
    }
    plait_write_blob(&answers, (plait_bytes){0});
  }
  plait_recipe recipe = {{(const uint8_t *)text, strlen(text)},
                         .divisions = plait_text_bytes(&answers)};
  plait_program *program;
  return plait_compile_program(arena, &recipe, &(plait_compile_target){&(plait_device){0}},
                               &program);
}

static void saved_divisions_must_be_in_the_order_of_their_calls(void **state) {
  (void)state;
  assert_ok(plait_with_arena(compile_with_answers, "ab"));
  assert_error(plait_with_arena(compile_with_answers, "ba"), PLAIT_DATA_LOSS, "does not fit");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_cpu_and_the_test_device_agree),
      cmocka_unit_test(a_result_leaves_a_donated_scalar_until_it_has_been_read),
      cmocka_unit_test(saved_divisions_must_be_in_the_order_of_their_calls),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
