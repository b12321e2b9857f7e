#include "api/saving.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/compile.h"
#include "base/heap.h"
#include "kernel/fingerprint.h"
#include "runtime/executable.h"
#include "runtime/saved/encoding.h"
#include "runtime/thunks/thunks.h"
#include "support/every_thunk.h"
#include "support/programs.h"
#include "support/random_program.h"
#include "support/test.h"
#include "support/test_device.h"

static plait_arena *arena;
static plait_client *client; /* of two devices */

static int set_up(void **state) {
  (void)state;
  arena = plait_arena_create();
  assert_ok(plait_client_create(
      &(plait_client_options){sizeof(plait_client_options), .device_count = 2}, &client));
  return 0;
}

static int tear_down(void **state) {
  (void)state;
  plait_client_destroy(client);
  plait_arena_destroy(arena);
  return 0;
}

static plait_bytes source_in(const char *path) {
  return read_file(arena, plait_arena_printf(arena, "%s/%s", TESTS_DIR, path));
}

static plait_executable *compile(plait_bytes source, const plait_compile_options *options) {
  plait_executable *executable = NULL;
  assert_ok(plait_compile(client, source.data, source.size, options, &executable));
  return executable;
}

static plait_executable *compile_small(void) {
  return compile(source_in("saved/version_1.mlir"), NULL);
}

static plait_bytes into_arena(const void *data, size_t size) {
  plait_bytes copy = {PLAIT_COPY_ARRAY(arena, uint8_t, data, size), size};
  plait_free((void *)data);
  return copy;
}

static plait_bytes serialize(const plait_executable *executable,
                             const plait_save_options *options) {
  void *data = NULL;
  size_t size = 0;
  assert_ok(plait_executable_serialize(executable, options, &data, &size));
  return into_arena(data, size);
}

static plait_bytes small_file(void) {
  plait_executable *executable = compile_small();
  plait_bytes file = serialize(executable, NULL);
  plait_executable_destroy(executable);
  return file;
}

static plait_executable *deserialize(plait_bytes file, const plait_load_options *options) {
  plait_executable *executable = NULL;
  assert_ok(plait_executable_deserialize(client, file.data, file.size, options, &executable));
  return executable;
}

static plait_status refusal_of(plait_bytes file) {
  plait_executable *executable = NULL;
  plait_status status =
      plait_executable_deserialize(client, file.data, file.size, NULL, &executable);
  assert_null(executable);
  return status;
}

static plait_executable_info describe(const plait_executable *executable) {
  plait_executable_info info = {sizeof info};
  plait_executable_describe(executable, &info);
  return info;
}

static const char *print(const plait_program *program) {
  plait_text text = {arena};
  plait_program_print(program, &text);
  return plait_text_string(&text);
}

/* The first result on the first device, for arguments that count up from 1 as f32s. */
static plait_bytes run(plait_executable *executable) {
  plait_executable_info info = describe(executable);
  size_t inputs = info.parameter_count * info.local_device_count;
  size_t outputs = info.result_count * info.local_device_count;
  plait_buffer **buffers = PLAIT_NEW_ARRAY(arena, plait_buffer *, inputs + outputs);
  for (size_t i = 0; i < inputs; i++) {
    size_t at = i % info.parameter_count;
    plait_shape shape = info.parameters[at];
    float *data = PLAIT_NEW_ARRAY(arena, float, plait_shape_count(shape));
    for (int64_t k = 0; k < plait_shape_count(shape); k++) data[k] = (float)(1 + k % 7);
    assert_ok(plait_buffer_from_host_as(executable->client,
                                        info.local_devices[i / info.parameter_count], shape, data,
                                        NULL, info.parameter_formats[at], &buffers[i]));
  }
  assert_ok(plait_execute(executable, buffers, inputs, NULL, buffers + inputs, outputs, NULL));
  size_t size = plait_shape_size(info.results[0]);
  uint8_t *result = PLAIT_NEW_ARRAY(arena, uint8_t, size);
  assert_ok(plait_buffer_to_host(buffers[inputs], result, size));
  for (size_t i = 0; i < inputs + outputs; i++) plait_buffer_destroy(buffers[i]);
  return (plait_bytes){result, size};
}

/* For the small program. `why` is NULL if the saved thunks must have been used. Destroys it. */
static void assert_works(plait_executable *executable, const char *why) {
  const char *given = describe(executable).why_recompiled;
  if (why ? !given || !strstr(given, why) : given != NULL) fail_msg("%s", given);
  assert_memory_equal(run(executable).data, ((float[]){321, 654}), 2 * sizeof(float));
  plait_executable_destroy(executable);
}

/* Round trips */

static void assert_comes_back(plait_bytes source) {
  plait_executable *original = compile(source, NULL);
  plait_executable *loaded = deserialize(serialize(original, NULL), NULL);
  plait_executable_info before = describe(original), after = describe(loaded);
  if (after.why_recompiled) fail_msg("%s", after.why_recompiled);
  assert_string_equal(print(loaded->program), print(original->program));
  assert_int_equal(after.fingerprint, before.fingerprint);
  assert_memory_equal(&after.device_memory, &before.device_memory, sizeof after.device_memory);
  assert_ok(plait_executable_analyze(loaded, &(plait_analysis){sizeof(plait_analysis)}));

  plait_bytes expected = run(original);
  assert_memory_equal(run(loaded).data, expected.data, expected.size);
  plait_executable_destroy(original);
  plait_executable_destroy(loaded);
}

static void programs_come_back_with_the_same_thunks_code_and_bits(void **state) {
  (void)state;
  assert_comes_back(source_in("fuzz/seeds/routines.mlir"));
  assert_comes_back(source_in("fuzz/seeds/sharded.mlir"));
  assert_comes_back(source_in("c/import/sample.mlirbc"));
  for (uint64_t seed = 0; seed < (getenv("PLAIT_TEST_FULL") ? 200 : 10); seed++) {
    const char *text = make_random_program(arena, seed).text;
    assert_comes_back((plait_bytes){(const uint8_t *)text, strlen(text)});
  }
}

static plait_bytes encode(const plait_program *program) {
  plait_text out = {arena};
  plait_program_encode(program, (plait_bytes){0}, &out);
  return plait_text_bytes(&out);
}

static void the_other_kinds_of_thunk_come_back_too(void **state) {
  (void)state;
  plait_program *original = make_program_of_every_thunk(arena);
  plait_bytes encoded = encode(original);
  plait_program *decoded =
      plait_program_decode(arena, encoded, (plait_bytes){0}, client->executors[0].device);
  assert_string_equal(print(decoded), print(original));
  assert_int_equal(decoded->state_size, original->state_size);
  plait_bytes again = encode(decoded);
  assert_int_equal(again.size, encoded.size);
  assert_memory_equal(again.data, encoded.data, encoded.size);
}

static void a_kind_without_a_reader_is_found_at_once(void **state) {
  (void)state;
  static const plait_thunk_vtable vtable = {.name = "forgetful"};
  plait_program *program = plait_program_create(arena, "p");
  program->root = plait_thunk_create(program, &vtable, sizeof(plait_thunk), NULL, 0);
  assert_error(plait_program_verify(program), PLAIT_INTERNAL, "forgetful: this kind has no reader");
}

enum { WEIGHT_BYTES = 100000 };
#define WEIGHTS "tensor<25000xf32>"

static const uint8_t *random_weights(size_t size) {
  uint8_t *weights = PLAIT_NEW_ARRAY(arena, uint8_t, size);
  uint64_t seed = 1;
  for (size_t i = 0; i < size; i++) weights[i] = (uint8_t)random_between(&seed, 0, 63);
  return weights;
}

/* A program whose `ops` make %y of the argument %x and the constant %w. */
static plait_bytes with_weights(const char *ops) {
  const uint8_t *weights = random_weights(WEIGHT_BYTES);
  plait_text text = {arena};
  plait_text_printf(&text, "func.func @main(%%x: " WEIGHTS ") -> " WEIGHTS " {\n");
  plait_text_printf(&text, "%%w = stablehlo.constant dense<\"0x");
  for (int i = 0; i < WEIGHT_BYTES; i++) plait_text_printf(&text, "%02X", weights[i]);
  plait_text_printf(&text, "\"> : " WEIGHTS "\n%s\nreturn %%y : " WEIGHTS "\n}", ops);
  return plait_text_bytes(&text);
}

static void work_on_weights_stays_done(void **state) {
  (void)state;
  assert_comes_back(
      with_weights(
          "%zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
          "%sum = stablehlo.reduce(%w init: %zero) applies stablehlo.add across dimensions = [0]\n"
          "  : (" WEIGHTS ", tensor<f32>) -> tensor<f32>\n"
          "%sums = stablehlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> " WEIGHTS "\n"
          "%y = stablehlo.add %x, %sums : " WEIGHTS));
}

static void weights_are_in_the_file_once(void **state) {
  (void)state;
  assert_comes_back(with_weights("%y = stablehlo.add %x, %w : " WEIGHTS));

  const uint8_t *weights = random_weights(WEIGHT_BYTES + 1);
  plait_program *program = make_program_of_every_thunk(arena);
  plait_program_add_constant(program, (plait_bytes){weights + 1, WEIGHT_BYTES});
  plait_bytes original = {weights, WEIGHT_BYTES + 1};
  plait_text out = {arena};
  plait_program_encode(program, original, &out);
  assert_true(out.size < 1000);
  program = plait_program_decode(arena, plait_text_bytes(&out), original, NULL);
  assert_ptr_equal(program->sources.constants.items[1].bytes.data, weights + 1);
}

/* Options */

static const int both[] = {2}, column_major[] = {0, 1};
static const plait_layout layouts[] = {{column_major, 2}};
static const plait_override overrides[] = {
    {"plait_small_work", PLAIT_OVERRIDE_STRING, {.string = "100"}},
    {"plait_use_routines", PLAIT_OVERRIDE_BOOL, {.boolean = false}},
    {"xla_number", PLAIT_OVERRIDE_INT, {.integer = -5}},
    {"plait_memory_limit_gib", PLAIT_OVERRIDE_DOUBLE, {.real = 1.5}},
};

static const plait_compile_options all_compile_options = {
    sizeof all_compile_options,
    .devices = (const int[]){1},
    .device_count = 1,
    .replica_count = 1,
    .partition_count = 1,
    .parameter_layouts = layouts,
    .parameter_layout_count = 1,
    .parameters_are_tupled = true,
    .target = "neon",
    .matrix_precision = PLAIT_PRECISION_FULL,
    .profile_version = INT64_MIN,
    .slices = {both, 1},
    .overrides = overrides,
    .override_count = PLAIT_COUNT_OF(overrides),
};

static const plait_execute_options all_execute_options = {
    sizeof all_execute_options,
    .kept_arguments = (const int64_t[]){0},
    .kept_argument_count = 1,
    .launch_id = UINT64_MAX,
    .stream_id = 3,
    .mode = PLAIT_ASYNCHRONOUS,
    .device = 1,
    .arguments_are_tupled = true,
    .results_are_tupled = true,
    .checks_only_sizes = true,
    .slices = {both, 1},
};

static const plait_load_options with_slices = {sizeof with_slices, .slices = {both, 1}};

static void assert_has_all_options(const plait_executable *executable) {
  plait_executable_info info = describe(executable);
  const plait_compile_options *c = info.options;
  assert_true(c->device_count == 1 && c->devices[0] == 1 && info.local_devices[0] == 1);
  assert_true(c->replica_count == 1 && c->partition_count == 1 && c->parameters_are_tupled);
  assert_memory_equal(c->parameter_layouts[0].minor_to_major, column_major, sizeof column_major);
  assert_memory_equal(info.parameter_formats[0].layout, column_major, sizeof column_major);
  assert_string_equal(c->target, "neon");
  assert_true(c->matrix_precision == PLAIT_PRECISION_FULL && c->profile_version == INT64_MIN);
  assert_true(c->slices.count == 1 && c->slices.sizes[0] == 2 && c->override_count == 4);
  for (size_t i = 0; i < c->override_count; i++) {
    assert_string_equal(c->overrides[i].name, overrides[i].name);
    assert_int_equal(c->overrides[i].type, overrides[i].type);
  }
  assert_string_equal(c->overrides[0].value.string, "100");
  assert_true(!c->overrides[1].value.boolean && c->overrides[2].value.integer == -5 &&
              c->overrides[3].value.real == 1.5);

  const plait_execute_options *e = info.execute_options;
  assert_true(e->kept_argument_count == 1 && e->kept_arguments[0] == 0);
  assert_true(e->launch_id == UINT64_MAX && e->stream_id == 3 && e->mode == PLAIT_ASYNCHRONOUS);
  assert_true(e->device == 1 && e->arguments_are_tupled && e->results_are_tupled);
  assert_true(e->checks_only_sizes && e->slices.count == 1 && e->slices.sizes[0] == 2);
}

static void every_option_comes_back(void **state) {
  (void)state;
  plait_executable *original = compile(source_in("saved/version_1.mlir"), &all_compile_options);
  plait_save_options options = {sizeof options, &all_execute_options};
  plait_bytes file = serialize(original, &options);
  plait_executable *loaded = deserialize(file, &with_slices);
  assert_has_all_options(loaded);
  assert_int_equal(describe(loaded).fingerprint, describe(original).fingerprint);
  plait_executable_destroy(loaded);

  plait_load_options elsewhere = {sizeof elsewhere, .slices = {(int[]){1, 1}, 2}};
  assert_error(plait_executable_deserialize(client, file.data, file.size, &elsewhere, &loaded),
               PLAIT_FAILED_PRECONDITION, "slices");

  plait_execute_options local = {sizeof local, .sends = &(plait_channel){0}, .send_count = 1};
  options.execute_options = &local;
  assert_error(plait_executable_serialize(original, &options, &(void *){0}, &(size_t){0}),
               PLAIT_INVALID_ARGUMENT, "callbacks cannot be saved");
  plait_executable_destroy(original);
}

static void a_file_of_version_1_opens(void **state) {
  (void)state;
  plait_executable *executable;
  assert_ok(
      plait_executable_open(client, TESTS_DIR "/saved/version_1.plait", &with_slices, &executable));
  assert_has_all_options(executable);
  assert_works(executable, "no thunks for");
}

static void a_portable_file_of_version_1_keeps_each_override(void **state) {
  (void)state;
  plait_executable *executable;
  assert_ok(plait_executable_open(client, TESTS_DIR "/saved/version_1_portable.plait", NULL,
                                  &executable));
  plait_executable_info info = describe(executable);
  assert_true(info.options->is_portable && info.local_device_count == 2);
  assert_int_equal(info.options->matrix_precision, PLAIT_PRECISION_BF16);
  assert_int_equal(info.options->override_count, 9); /* every name, and every precision */

  plait_settings settings;
  assert_ok(plait_settings_read(info.options, &settings));
  assert_int_equal(settings.matrix_precision, PLAIT_PRECISION_FULL);
  assert_true(settings.small_work == 1000 && settings.inline_milliseconds == 0.25);
  plait_executable_destroy(executable);
}

/* Bytecode from JAX, with open shardings and a custom partitioner's answer. */
static void a_sharded_file_of_version_1_runs(void **state) {
  (void)state;
  plait_executable *executable;
  assert_ok(
      plait_executable_open(client, TESTS_DIR "/saved/version_1_sharded.plait", NULL, &executable));
  plait_executable_info info = describe(executable);
  assert_true(info.parameters[1].dims[1] == 2 && info.results[0].dims[1] == 2);
  assert_memory_equal(run(executable).data, ((float[]){3, 12, 27, 48}), 4 * sizeof(float));
  plait_executable_destroy(executable);
}

static void an_origin_moves_it_and_a_portable_one_stays_portable(void **state) {
  (void)state;
  plait_executable *moved =
      deserialize(small_file(), &(plait_load_options){sizeof(plait_load_options), .origin = 1});
  assert_int_equal(describe(moved).local_devices[0], 1);
  assert_null(describe(moved).execute_options);
  assert_works(moved, NULL);

  plait_compile_options options = {sizeof options, .is_portable = true};
  plait_executable *original = compile(source_in("saved/version_1.mlir"), &options);
  plait_executable *loaded = deserialize(serialize(original, NULL), NULL);
  assert_int_equal(describe(loaded).local_device_count, 2);
  plait_executable_destroy(original);
  plait_executable_destroy(loaded);
}

/* Other builds and machines */

static void loading_ignores_the_limit_on_memory(void **state) {
  (void)state;
  plait_override limit = {"plait_memory_limit_gib", PLAIT_OVERRIDE_DOUBLE, {.real = 1e-9}};
  plait_recipe recipe = {source_in("saved/version_1.mlir"),
                         {sizeof recipe.options, .overrides = &limit, .override_count = 1}};
  plait_executable *executable = NULL;
  assert_error(plait_compile_for(client, &recipe, &executable), PLAIT_RESOURCE_EXHAUSTED, "limit");
  assert_ok(plait_load_recipe(client, &recipe, NULL, &executable));
  plait_executable_destroy(executable);
}

static plait_sections sections_of(plait_bytes file) {
  plait_sections sections;
  assert_ok(plait_container_unpack(arena, file, &sections));
  return sections;
}

static plait_bytes pack(plait_sections sections) {
  plait_bytes file = {0};
  assert_ok(plait_container_pack(sections, &file));
  return into_arena(file.data, file.size);
}

static plait_bytes with_section(plait_section added) {
  plait_sections sections = sections_of(small_file());
  PLAIT_PUSH(arena, sections, added);
  return pack(sections);
}

static void thunks_that_do_not_suit_are_compiled_again(void **state) {
  (void)state;
  plait_bytes file = small_file();
  plait_load_options anew = {sizeof anew, .recompiles = true};
  assert_works(deserialize(file, &anew), "asked for");

  plait_client *other;
  plait_executable *executable;
  assert_ok(plait_client_create_with(test_device_create, &(plait_client_options){.device_count = 1},
                                     &other));
  assert_ok(plait_executable_deserialize(other, file.data, file.size, NULL, &executable));
  assert_works(executable, "no thunks for");
  plait_client_destroy(other);

  plait_sections sections = sections_of(file);
  plait_section *thunks = &sections.items[sections.count - 1];
  thunks->data.size--;
  assert_works(deserialize(pack(sections), NULL), "unsound: the data ends too soon");
  thunks->key.size--;
  assert_works(deserialize(pack(sections), NULL), "no thunks for");
  sections.count--;
  assert_works(deserialize(pack(sections), NULL), "no thunks for");
}

static void thunks_must_fit_the_layouts_in_the_options(void **state) {
  (void)state;
  plait_compile_options options = {sizeof options, .parameter_layouts = layouts,
                                   .parameter_layout_count = 1};
  plait_executable *original = compile(source_in("saved/version_1.mlir"), &options);
  plait_executable *of_a_vector =
      compile(with_weights("%y = stablehlo.add %x, %w : " WEIGHTS), NULL);
  plait_sections sections = sections_of(serialize(original, NULL));
  plait_sections others = sections_of(serialize(of_a_vector, NULL));
  sections.items[sections.count - 1].data = others.items[others.count - 1].data;
  assert_works(deserialize(pack(sections), NULL), "do not fit the options' layouts");
  plait_executable_destroy(original);
  plait_executable_destroy(of_a_vector);
}

static void what_a_later_version_adds_is_skipped_or_refused(void **state) {
  (void)state;
  plait_bytes word = {(const uint8_t *)"word", 4};
  assert_works(deserialize(with_section((plait_section){"cubn", word, word}), NULL), NULL);
  assert_error(refusal_of(with_section((plait_section){"NEWS"})), PLAIT_UNIMPLEMENTED,
               "a section NEWS that this Plait does not know");
  assert_error(refusal_of(with_section((plait_section){"PROG", .data = word})), PLAIT_DATA_LOSS,
               "two sections PROG");

  plait_text option = {arena};
  plait_write_string(&option, "haste");
  assert_error(refusal_of(with_section((plait_section){"EXEC", .data = plait_text_bytes(&option)})),
               PLAIT_UNIMPLEMENTED, "the option \"haste\"");

  plait_bytes file = small_file();
  ((uint8_t *)file.data)[12] = 2;
  plait_container_seal((uint8_t *)file.data, file.size);
  assert_error(refusal_of(file), PLAIT_UNIMPLEMENTED, "version 2 of the format");
}

/* Faults */

static void every_cut_and_every_flipped_bit_is_refused(void **state) {
  (void)state;
  plait_bytes file = small_file();
  uint8_t *bytes = (uint8_t *)file.data;
  for (size_t size = 0; size < file.size; size++) {
    assert_error(refusal_of((plait_bytes){bytes, size}), PLAIT_DATA_LOSS,
                 size < 8 ? "not a saved executable" : "cut off");
  }
  for (size_t bit = 0; bit < 8 * file.size; bit++) {
    bytes[bit / 8] ^= 1 << bit % 8;
    assert_error(refusal_of(file), PLAIT_DATA_LOSS, "saved executable");
    bytes[bit / 8] ^= 1 << bit % 8;
  }
  assert_works(deserialize(file, NULL), NULL);
}

static plait_status restore_kernel(plait_arena *scratch, void *bytes) {
  plait_kernel_restore(scratch, "hostile", *(plait_bytes *)bytes);
  return NULL;
}

/* A kernel whose first node is a buffer or a load from one, and whose second loops up to that. */
static plait_status refusal_of_loop(plait_loop_kind kind, bool ends_at_address) {
  enum { CONSTANT = 0, SCALAR = 1 };
  /* clang-format off */
  const int64_t numbers[] = {
      1, 1,
      PLAIT_K_BUFFER, 0, PLAIT_K_ADDRESS, SCALAR, 0, 8, false,
      PLAIT_K_LOAD, 3, 1, CONSTANT, PLAIT_K_I64, SCALAR, 0, CONSTANT, PLAIT_K_BOOL, SCALAR, true,
          PLAIT_K_I64, SCALAR, 0, INT64_MIN, INT64_MAX, 8, 1, 0,
      PLAIT_K_LOOP, 2, CONSTANT, PLAIT_K_I64, SCALAR, 0, ends_at_address ? 1 : 2, kind, 1,
          PLAIT_K_CONST, 0,
      PLAIT_K_CONST, 0};
  /* clang-format on */
  plait_text out = {arena};
  plait_write_words(&out, numbers, sizeof numbers);
  plait_bytes bytes = plait_text_bytes(&out);
  return plait_with_arena(restore_kernel, &bytes);
}

static void a_kernel_that_would_break_the_scheduler_is_refused(void **state) {
  (void)state;
  assert_ok(refusal_of_loop(PLAIT_LOOP_SEQUENTIAL, false));
  assert_error(refusal_of_loop(PLAIT_LOOP_SEQUENTIAL, true), PLAIT_DATA_LOSS, "an address");
  assert_error(refusal_of_loop(PLAIT_LOOP_GRID, false), PLAIT_DATA_LOSS, "not of a fixed size");
}

static plait_status decode_program(plait_arena *scratch, void *program) {
  plait_program_decode(scratch, encode(program), (plait_bytes){0}, client->executors[0].device);
  return NULL;
}

/* Of a transpose of 4 x 4 floats, whose rows are `stride` apart, from `offset` in the scratch. */
static plait_status refusal_of_transpose(int64_t stride, int64_t offset) {
  plait_routine routine = plait_routine_make(PLAIT_ROUTINE_TRANSPOSE);
  routine.transposition = (plait_transposition){PLAIT_F32, {2, {{4, 1, 0, 4}, {4, stride, 0, 1}}}};
  plait_program *program = plait_program_create(arena, "p");
  program->scratch_size = 1 << 20;
  plait_slice buffers[] = {{PLAIT_IN_SCRATCH, 0, offset, 64}, {PLAIT_IN_SCRATCH, 0, 128, 64}};
  program->root = plait_thunk_routine(program, &routine, buffers,
                                      (plait_slice){PLAIT_IN_SCRATCH, 0, 256, 1 << 19});
  return plait_with_arena(decode_program, program);
}

static void a_thunk_that_reaches_too_far_is_refused(void **state) {
  (void)state;
  assert_ok(refusal_of_transpose(4, 0));
  assert_ok(refusal_of_transpose(-4, 48));
  assert_error(refusal_of_transpose(5, 0), PLAIT_DATA_LOSS, "beyond its buffer");
  assert_error(refusal_of_transpose(-4, 44), PLAIT_DATA_LOSS, "beyond its buffer");
  assert_error(refusal_of_transpose(INT64_MIN, 0), PLAIT_DATA_LOSS, "malformed");
  assert_error(refusal_of_transpose(4, 1 << 20), PLAIT_DATA_LOSS, "outside its block");
}

static void a_failed_write_leaves_the_old_file_and_nothing_else(void **state) {
  (void)state;
  char folder[] = "/tmp/plait-saving-XXXXXX";
  assert_non_null(mkdtemp(folder));
  const char *path = plait_arena_printf(arena, "%s/model.plait", folder);
  plait_executable *executable = compile_small(), *opened;
  assert_error(plait_executable_open(client, path, NULL, &opened), PLAIT_NOT_FOUND, path);
  assert_ok(plait_executable_save(executable, path, NULL));

  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
  plait_status status = plait_executable_save(executable, path, NULL);
  setrlimit(RLIMIT_FSIZE, &usual);
  assert_error(status, PLAIT_RESOURCE_EXHAUSTED, path);
  plait_executable_destroy(executable);

  assert_ok(plait_executable_open(client, path, NULL, &opened));
  assert_works(opened, NULL);
  assert_int_equal(unlink(path), 0);
  assert_int_equal(rmdir(folder), 0);
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  plait_executable *original = compile_small();
  for (int64_t allowed = 0;; allowed++) {
    void *data = NULL;
    size_t size = 0;
    plait_executable *loaded = NULL;
    plait_heap_fail_after(allowed);
    plait_status status = plait_executable_serialize(original, NULL, &data, &size);
    if (!status) status = plait_executable_deserialize(client, data, size, NULL, &loaded);
    bool has_failed = !plait_heap_fail_after(-1);
    plait_serialized_free(data);
    if (status) {
      assert_error(status, PLAIT_RESOURCE_EXHAUSTED, "memory");
    } else {
      assert_works(loaded, NULL);
    }
    if (!has_failed) break;
  }
  plait_executable_destroy(original);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(programs_come_back_with_the_same_thunks_code_and_bits),
      cmocka_unit_test(the_other_kinds_of_thunk_come_back_too),
      cmocka_unit_test(a_kind_without_a_reader_is_found_at_once),
      cmocka_unit_test(work_on_weights_stays_done),
      cmocka_unit_test(weights_are_in_the_file_once),
      cmocka_unit_test(every_option_comes_back),
      cmocka_unit_test(a_file_of_version_1_opens),
      cmocka_unit_test(a_portable_file_of_version_1_keeps_each_override),
      cmocka_unit_test(a_sharded_file_of_version_1_runs),
      cmocka_unit_test(an_origin_moves_it_and_a_portable_one_stays_portable),
      cmocka_unit_test(loading_ignores_the_limit_on_memory),
      cmocka_unit_test(thunks_that_do_not_suit_are_compiled_again),
      cmocka_unit_test(thunks_must_fit_the_layouts_in_the_options),
      cmocka_unit_test(what_a_later_version_adds_is_skipped_or_refused),
      cmocka_unit_test(every_cut_and_every_flipped_bit_is_refused),
      cmocka_unit_test(a_kernel_that_would_break_the_scheduler_is_refused),
      cmocka_unit_test(a_thunk_that_reaches_too_far_is_refused),
      cmocka_unit_test(a_failed_write_leaves_the_old_file_and_nothing_else),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
