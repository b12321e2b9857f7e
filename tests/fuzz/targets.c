#include "targets.h"

#include <string.h>

#include "api/saving.h"
#include "base/heap.h"
#include "cli/cases.h"
#include "cli/npy.h"
#include "compiler/compiler.h"
#include "pjrt/messages.h"
#include "reword.h"
#include "runtime/saved/encoding.h"
#include "support/every_thunk.h"
#include "support/programs.h"
#include "support/random_program.h"
#include "support/test.h"

/* An input may ask for any amount of memory, and Plait must report that it is not there. */
const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
  return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

static plait_client *the_client(void) {
  static plait_client *client;
  plait_client_options options = {sizeof options, .device_count = 2};
  if (!client) assert_ok(plait_client_create(&options, &client));
  return client;
}

static const plait_device *the_device(void) {
  return the_client()->executors[0].device;
}

static plait_bytes bytes_of(const char *text) {
  return (plait_bytes){(const uint8_t *)text, strlen(text)};
}

/* Programs, as text and as bytecode */

static fuzz_seeds programs(plait_arena *arena) {
  fuzz_seeds seeds = {0};
  PLAIT_PUSH(arena, seeds, read_file(arena, TESTS_DIR "/c/import/sample.mlir"));
  strings paths = find_files(arena, TESTS_DIR "/fuzz/seeds/*.mlir");
  PLAIT_EACH (path, paths) PLAIT_PUSH(arena, seeds, read_file(arena, path));
  return seeds;
}

static fuzz_seeds text_seeds(plait_arena *arena) {
  fuzz_seeds seeds = programs(arena);
  strings paths = find_files(arena, TESTS_DIR "/ir/passes/*.mlir");
  PLAIT_EACH (path, paths) {
    strings cases = split_cases(arena, (const char *)read_file(arena, path).data);
    PLAIT_EACH (text, cases) {
      const char *end = strstr(text, "// becomes");
      if (end) PLAIT_PUSH(arena, seeds, (plait_bytes){(const uint8_t *)text, (size_t)(end - text)});
    }
  }
  return seeds;
}

static fuzz_seeds bytecode_seeds(plait_arena *arena) {
  fuzz_seeds seeds = {0};
  PLAIT_PUSH(arena, seeds, read_file(arena, TESTS_DIR "/c/import/sample.mlirbc"));
  strings paths = find_files(arena, TESTS_DIR "/fuzz/seeds/*.mlirbc");
  PLAIT_EACH (path, paths) PLAIT_PUSH(arena, seeds, read_file(arena, path));
  return seeds;
}

static plait_status compile(const plait_recipe *recipe) {
  plait_executable *executable;
  PLAIT_TRY(plait_load_recipe(the_client(), recipe, NULL, &executable));
  plait_executable_destroy(executable);
  return NULL;
}

static plait_status read_program(plait_arena *arena, plait_bytes input) {
  plait_recipe recipe = {input, {sizeof recipe.options}};
  plait_cases cases = plait_find_cases(arena, input, 0);
  if (!cases.count) return compile(&recipe);
  PLAIT_EACH (each, cases) {
    recipe.source = each.source;
    if (!each.refusal) PLAIT_TRY(compile(&recipe));
  }
  return NULL;
}

/* XLA's compile options */

static fuzz_seeds protobuf_seeds(plait_arena *arena) {
  plait_executable *executable = NULL;
  assert_ok(plait_executable_open(NULL, TESTS_DIR "/saved/version_1.plait", NULL, &executable));
  pjrt_string message = plait_pjrt_write_compile_options(arena, executable);
  plait_executable_destroy(executable);
  fuzz_seeds seeds = {0};
  PLAIT_PUSH(arena, seeds, (plait_bytes){(const uint8_t *)message.data, message.size});
  return seeds;
}

static plait_status read_protobuf(plait_arena *arena, plait_bytes input) {
  plait_recipe recipe = {read_file(arena, TESTS_DIR "/saved/version_1.mlir")};
  PLAIT_TRY(plait_pjrt_read_compile_options(arena, input, &recipe));
  return compile(&recipe);
}

/* Saved executables, with the checksum made right */

static fuzz_seeds saved_seeds(plait_arena *arena) {
  fuzz_seeds seeds = {0};
  PLAIT_PUSH(arena, seeds, read_file(arena, TESTS_DIR "/saved/version_1.plait"));
  fuzz_seeds sources = programs(arena);
  PLAIT_EACH (source, sources) {
    plait_executable *executable = NULL;
    void *data = NULL;
    size_t size = 0;
    assert_ok(plait_compile(the_client(), source.data, source.size, NULL, &executable));
    assert_ok(plait_executable_serialize(executable, NULL, &data, &size));
    PLAIT_PUSH(arena, seeds, (plait_bytes){PLAIT_COPY_ARRAY(arena, uint8_t, data, size), size});
    plait_serialized_free(data);
    plait_executable_destroy(executable);
  }
  return seeds;
}

static plait_status read_saved(plait_arena *arena, plait_bytes input) {
  uint8_t *file = PLAIT_COPY_ARRAY(arena, uint8_t, input.data, input.size);
  if (input.size >= PLAIT_CONTAINER_HEADER_SIZE) plait_container_seal(file, input.size);
  plait_executable *executable;
  PLAIT_TRY(plait_executable_deserialize(the_client(), file, input.size, NULL, &executable));
  plait_executable_destroy(executable);
  return NULL;
}

/* Their thunks alone, which can then change in length */

static plait_bytes encode(plait_arena *arena, const plait_program *program) {
  plait_text out = {arena};
  plait_program_encode(program, (plait_bytes){0}, &out);
  return plait_text_bytes(&out);
}

static fuzz_seeds thunk_seeds(plait_arena *arena) {
  fuzz_seeds seeds = {0}, sources = programs(arena);
  PLAIT_PUSH(arena, seeds, encode(arena, make_program_of_every_thunk(arena)));
  PLAIT_PUSH(arena, sources, bytes_of(make_random_program(arena, 1).text));
  PLAIT_EACH (source, sources) {
    plait_program *program = NULL;
    assert_ok(plait_compile_program(arena, &(plait_recipe){source},
                                    &(plait_compile_target){the_device()}, &program));
    PLAIT_PUSH(arena, seeds, encode(arena, program));
  }
  return seeds;
}

static plait_status decode(plait_arena *arena, const plait_recipe *recipe,
                           const plait_compile_target *target, void *input,
                           plait_program **program) {
  *program = plait_program_decode(arena, *(plait_bytes *)input, recipe->source, target->device);
  plait_program_print(*program, &(plait_text){arena});
  return NULL;
}

static plait_status read_thunks(plait_arena *arena, plait_bytes input) {
  (void)arena;
  plait_recipe recipe = {bytes_of("the original"), {sizeof recipe.options}};
  plait_executable *executable;
  PLAIT_TRY(plait_load_with(the_client(), &recipe, NULL, decode, &input, &executable));
  plait_executable_describe(executable, &(plait_executable_info){sizeof(plait_executable_info)});
  plait_executable_destroy(executable);
  return NULL;
}

/* NumPy's arrays */

static fuzz_seeds npy_seeds(plait_arena *arena) {
  fuzz_seeds seeds = {0};
  const int64_t dims[] = {2, 3, 1};
  for (int element = 0; element < PLAIT_TOKEN; element++) {
    plait_shape shape = {(plait_element)element, element % 4, dims};
    PLAIT_PUSH(arena, seeds, plait_npy_write(arena, plait_array_create(arena, shape)));
  }
  static const char turned[] =
      "\x93NUMPY\x02\x00\x38\x00\x00\x00{'descr': '>u2', 'fortran_order': True, 'shape': (2, 2)}"
      "abcdefgh";
  PLAIT_PUSH(arena, seeds, (plait_bytes){(const uint8_t *)turned, sizeof turned - 1});
  return seeds;
}

static plait_status read_npy(plait_arena *arena, plait_bytes input) {
  plait_array array = plait_npy_read(arena, input, PLAIT_BF16);
  plait_array again = plait_npy_read(arena, plait_npy_write(arena, array), array.shape.element);
  assert_true(plait_shape_equal(again.shape, array.shape));
  assert_memory_equal(again.data, array.data, (size_t)plait_shape_bytes(array.shape));
  return NULL;
}

const fuzz_target fuzz_targets[] = {
    {"text", text_seeds, read_program, reword},
    {"bytecode", bytecode_seeds, read_program},
    {"protobuf", protobuf_seeds, read_protobuf},
    {"saved", saved_seeds, read_saved},
    {"thunks", thunk_seeds, read_thunks},
    {"npy", npy_seeds, read_npy},
    {NULL},
};

typedef struct {
  const fuzz_target *target;
  plait_bytes input;
} attempt;

static plait_status run_attempt(plait_arena *arena, void *context) {
  const attempt *job = context;
  return job->target->run(arena, job->input);
}

bool fuzz_once(const fuzz_target *target, plait_bytes input) {
  plait_status status = plait_with_arena(run_attempt, &(attempt){target, input});
  plait_status_free(status);
  return !status;
}
