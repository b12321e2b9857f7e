/* StableHLO's own test files, from ../shared/stablehlo beside the checkout. Skipped without them.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/checks.h"
#include "ir/literal.h"
#include "ir/verify.h"
#include "support/programs.h"
#include "support/test.h"

static char corpus[] = TESTS_DIR "/../../shared/stablehlo/corpus.tar.xz";
static char folder[] = "/tmp/plait-corpus-XXXXXX";
static bool is_unpacked;

static bool run_command(char *const *words) {
  pid_t child;
  int status = 1;
  return !posix_spawnp(&child, words[0], NULL, NULL, words, environ) &&
         waitpid(child, &status, 0) == child && !status;
}

static int unpack(void **state) {
  is_unpacked = !access(corpus, R_OK) && mkdtemp(folder);
  if (is_unpacked && !run_command((char *[]){"tar", "-xJf", corpus, "-C", folder, NULL})) return -1;
  return create_arena(state);
}

static int clean_up(void **state) {
  if (is_unpacked) run_command((char *[]){"rm", "-rf", folder, NULL});
  return destroy_arena(state);
}

static strings corpus_files(plait_arena *arena, const char *pattern) {
  if (!is_unpacked) {
    print_message("there is no %s\n", corpus);
    skip();
  }
  return find_files(arena, plait_arena_printf(arena, "%s/%s", folder, pattern));
}

typedef struct {
  plait_bytes source;
  plait_mlir_block *top, *functions;
  const char *entry;
  plait_module *module;
} program;

static plait_status read_program(plait_arena *arena, void *context) {
  program *p = context;
  plait_arenas arenas = {arena, arena};
  p->top = plait_read_mlir(arenas, p->source);
  bool has_module = p->top->ops.count && !strcmp(p->top->ops.items[0]->name->name, "module");
  p->functions = has_module ? p->top->ops.items[0]->regions.items[0] : p->top;
  return NULL;
}

static plait_status translate_entry(plait_arena *arena, void *context) {
  program *p = context;
  p->module =
      plait_translate((plait_arenas){arena, arena}, p->top, p->entry, (plait_device_counts){0});
  return plait_module_verify(p->module);
}

static const char *string_attr(const plait_mlir_op *op, const char *name) {
  const plait_attr *attr = plait_mlir_find(op, name);
  return attr ? (const char *)attr->string.data : "";
}

static bool has_body(const plait_mlir_op *op) {
  return op->regions.count && op->regions.items[0]->ops.count;
}

/* Consumes the status. */
static bool is_refusal(plait_status status) {
  static const char *const reasons[] = {"more than one device",
                                        "in a program for 1",
                                        "with the host",
                                        "quantised",
                                        "dynamic shapes",
                                        "type f6",
                                        "type tf32",
                                        "op interpreter.",
                                        "buffer types"};
  bool is_known = false;
  for (size_t i = 0; i < PLAIT_COUNT_OF(reasons); i++)
    is_known |= strstr(plait_status_message(status), reasons[i]) != NULL;
  if (!is_known) fprintf(stderr, "%s\n", plait_status_message(status));
  plait_status_free(status);
  return is_known;
}

/* These break StableHLO's constraints: they only show an encoding. */
static bool is_only_an_encoding(const char *name) {
  return strstr(name, "rng_algorithm") || strstr(name, "rng_bit_generator") ||
         !strcmp(name, "composite_regions");
}

static void bytecode_of_every_version_is_read(void **state) {
  strings paths = corpus_files(*state, "bytecode/*.bc");
  PLAIT_EACH (path, paths) {
    plait_arena *arena = plait_arena_create_child(*state);
    program p = {read_file(arena, path)};
    assert_ok(plait_arena_run(arena, read_program, &p));
    int imported = 0;
    PLAIT_EACH (function, p.functions->ops) {
      p.entry = string_attr(function, "sym_name");
      if (!has_body(function) || is_only_an_encoding(p.entry)) continue;
      plait_status status = plait_arena_run(arena, translate_entry, &p);
      imported += !status;
      if (status && !is_refusal(status)) fail_msg("@%s of %s", p.entry, path);
    }
    assert_true(imported > 150);
    plait_arena_destroy(arena);
  }
}

/* Makes the constants of main into its arguments, so that the work is done at run time. */
static plait_literal *take_constants(plait_module *module) {
  plait_block *body = module->main->body;
  plait_literal *arguments = PLAIT_NEW_ARRAY(module->arena, plait_literal, body->ops.count);
  module->main->donations = NULL;
  int kept = 0;
  PLAIT_EACH (op, body->ops) {
    if (op->code != PLAIT_OP_CONSTANT ||
        plait_literal_size(plait_op_literal(op)) !=
            (size_t)plait_shape_bytes(plait_result(op, 0)->shape)) {
      body->ops.items[kept++] = op;
      continue;
    }
    arguments[body->parameters.count] = plait_op_literal(op);
    PLAIT_PUSH(module->arena, body->parameters, plait_result(op, 0));
  }
  body->ops.count = kept;
  return arguments;
}

typedef struct {
  int passed, refused, failed;
} tally;

static bool passes_its_checks(plait_arena *arena, plait_module *module, plait_checks all) {
  plait_literal *arguments = take_constants(module), *results;
  assert_ok(run_text(arena, print_module(module), arguments, module->main->body->parameters.count,
                     &results));
  results += module->main->body->results.count - plait_checks_operand_count(all);
  plait_status status = plait_judge_checks(arena, all, results);
  if (status) fprintf(stderr, "%s\n", plait_status_message(status));
  plait_status_free(status);
  return !status;
}

static void judge_case(plait_arena *arena, const char *path, const char *text, tally *counts) {
  program p = {plait_attr_string(text).string};
  assert_ok(plait_arena_run(arena, read_program, &p));
  PLAIT_EACH (function, p.functions->ops) {
    plait_checks all = has_body(function) ? plait_take_checks(arena, function->regions.items[0])
                                          : (plait_checks){0};
    if (!all.count) continue;
    p.entry = string_attr(function, "sym_name");
    plait_status status = plait_arena_run(arena, translate_entry, &p);
    bool is_refused = status != NULL;
    bool is_right = is_refused ? is_refusal(status) : passes_its_checks(arena, p.module, all);
    if (!is_right) fprintf(stderr, "  in @%s of %s\n", p.entry, path);
    *(!is_right ? &counts->failed : is_refused ? &counts->refused : &counts->passed) += 1;
  }
}

static void the_interpreter_programs_pass_their_checks(void **state) {
  strings paths = corpus_files(*state, "interpret/*.mlir");
  tally counts = {0};
  PLAIT_EACH (path, paths) {
    plait_arena *arena = plait_arena_create_child(*state);
    strings cases = split_cases(arena, (const char *)read_file(arena, path).data);
    PLAIT_EACH (text, cases) judge_case(arena, path, text, &counts);
    plait_arena_destroy(arena);
  }
  print_message("%d passed, %d refused, %d failed\n", counts.passed, counts.refused, counts.failed);
  assert_int_equal(counts.failed, 0);
  assert_true(counts.passed > 400);
}

static const char *replace_first(plait_arena *arena, const char *text, const char *old,
                                 const char *new) {
  const char *at = strstr(text, old);
  assert_non_null(at);
  return plait_arena_printf(arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

/* The case's text, with another function as the main one. */
static const char *as_parallel_program(plait_arena *arena, const char *text, const char *name,
                                       int replicas, int partitions) {
  text = replace_first(arena, strstr(text, "module @"), "func @main(", "func @driver(");
  text = replace_first(arena, text, plait_arena_printf(arena, "func @%s(", name), "func @main(");
  return plait_arena_printf(
      arena, "module attributes {mhlo.num_replicas = %d : i32, mhlo.num_partitions = %d : i32} %s",
      replicas, partitions, strchr(text, '{'));
}

static plait_literal constant_behind(plait_arena *arena, const plait_mlir_block *body,
                                     const plait_mlir_value *value) {
  if (value->type->shape.element == PLAIT_TOKEN) return (plait_literal){value->type->shape};
  int at = 0;
  while (body->ops.items[at]->results.items[0] != value) at++;
  plait_literal literal = plait_mlir_find(body->ops.items[at], "value")->literal;
  size_t size = (size_t)plait_shape_bytes(literal.shape), given = plait_literal_size(literal);
  char *data = PLAIT_NEW_ARRAY(arena, char, size);
  for (size_t i = 0; i < size; i++) data[i] = ((const char *)literal.data)[i % given];
  return (plait_literal){literal.shape, data};
}

static const plait_mlir_block *body_of(const program *p, const plait_attr *name) {
  int at = 0;
  while (strcmp(string_attr(p->functions->ops.items[at], "sym_name"),
                (const char *)name->string.data) != 0)
    at++;
  return p->functions->ops.items[at]->regions.items[0];
}

/* The host's side of a channel, which hands on what it was sent. */
typedef struct {
  uint8_t bytes[256];
  size_t sent, received;
} queue;

static plait_status enqueue(void *context, const plait_chunk *chunk) {
  queue *q = context;
  if (chunk->size > sizeof q->bytes - q->sent) return plait_errorf(PLAIT_OUT_OF_RANGE, "full");
  if (chunk->data) memcpy(q->bytes + q->sent, chunk->data, chunk->size);
  q->sent += chunk->size;
  return NULL;
}

static plait_status dequeue(void *context, const plait_chunk *chunk) {
  queue *q = context;
  if (chunk->size > q->sent - q->received) return plait_errorf(PLAIT_OUT_OF_RANGE, "empty");
  memcpy(chunk->data, q->bytes + q->received, chunk->size);
  q->received += chunk->size;
  return NULL;
}

enum { QUEUE_COUNT = 3 }; /* the feeds, and channels 1 and 2 */

static void fill_infeed(plait_arena *arena, const program *p, const plait_attr *names,
                        queue *feed) {
  for (int i = 0; names && i < names->list.count; i++) {
    const plait_mlir_block *body = body_of(p, &names->list.items[i]);
    plait_literal fed = constant_behind(arena, body, body->ops.items[0]->results.items[0]);
    assert(fed.data);
    assert_ok(
        enqueue(feed, &(plait_chunk){.data = (void *)fed.data, .size = plait_literal_size(fed)}));
  }
}

/* One function for all devices is one program. Different ones only meet through the host, and run
 * in turn, for the corpus lists each sender before its receiver. */
static plait_literal *run_grid(plait_arena *arena, const program *p, const plait_mlir_op *run,
                               const plait_literal *arguments, queue *queues) {
  plait_channel sends[QUEUE_COUNT], receives[QUEUE_COUNT];
  for (int i = 0; i < QUEUE_COUNT; i++) {
    sends[i] = (plait_channel){i ? i : PLAIT_FEED_CHANNEL, enqueue, &queues[i]};
    receives[i] = (plait_channel){sends[i].id, dequeue, &queues[i]};
  }
  plait_execute_options options = {sizeof options, .sends = sends, .receives = receives,
                                   .send_count = QUEUE_COUNT, .receive_count = QUEUE_COUNT};

  const plait_attr *grid = plait_mlir_find(run, "programs"), *rows = grid->list.items;
  bool is_one_program = plait_attr_equal(&rows[0], &rows[grid->list.count - 1]);
  int replicas = is_one_program ? grid->list.count : 1, devices = replicas * rows->list.count;
  PLAIT_LIST(plait_literal) all = {0};
  for (int r = 0; r < grid->list.count; r += replicas) {
    const plait_attr *name = &rows[r].list.items[0];
    const plait_mlir_block *body = body_of(p, name);
    const char *text =
        as_parallel_program(arena, (const char *)p->source.data, (const char *)name->string.data,
                            replicas, rows->list.count);
    plait_literal *results;
    int argument_count = devices * body->parameters.count;
    assert_ok(run_text_with(arena, text, devices, &options, arguments, argument_count, &results));
    arguments += argument_count;
    for (int i = 0; i < devices * body->ops.items[body->ops.count - 1]->operands.count; i++)
      PLAIT_PUSH(arena, all, results[i]);
  }
  assert_int_equal(all.count, run->results.count);
  return all.items;
}

/* Such a case's main function has constants, one interpreter.run_parallel, and checks. */
static void judge_parallel_case(plait_arena *arena, const char *text) {
  program p = {plait_attr_string(text).string};
  assert_ok(plait_arena_run(arena, read_program, &p));
  plait_mlir_block *body = p.functions->ops.items[p.functions->ops.count - 1]->regions.items[0];
  plait_checks all = plait_take_checks(arena, body);
  const plait_mlir_op *run = body->ops.items[body->ops.count - 2];

  plait_literal *arguments = PLAIT_NEW_ARRAY(arena, plait_literal, run->operands.count);
  PLAIT_EACH (operand, run->operands) arguments[operand_at] = constant_behind(arena, body, operand);
  queue queues[QUEUE_COUNT] = {0};
  fill_infeed(arena, &p, plait_mlir_find(run, "infeed"), queues);
  const plait_literal *results = run_grid(arena, &p, run, arguments, queues);

  PLAIT_EACH (c, all) {
    int at = 0;
    while (run->results.items[at] != c.op->operands.items[0]) at++;
    assert_ok(plait_judge_checks(arena, (plait_checks){&c, 1}, &results[at]));
  }
  if (all.count) return;
  assert_int_equal(queues->sent, plait_literal_size(arguments[0])); /* the case of outfeed */
  assert_memory_equal(queues->bytes, arguments[0].data, queues->sent);
}

/* One case is left out: it is about the printing of the reference interpreter itself. */
static void the_programs_for_several_devices_pass_their_checks(void **state) {
  strings paths = corpus_files(*state, "interpret/*.mlir");
  int count = 0;
  PLAIT_EACH (path, paths) {
    strings cases = split_cases(*state, (const char *)read_file(*state, path).data);
    PLAIT_EACH (text, cases) {
      if (!strstr(text, "run_parallel") || strstr(text, "interpreter.print")) continue;
      judge_parallel_case(*state, text);
      count++;
    }
  }
  print_message("%d passed\n", count);
  assert_true(count >= 37);
}

static void the_test_data_is_read_and_prints_back(void **state) {
  strings paths = corpus_files(
      *state, getenv("PLAIT_TEST_FULL") ? "testdata/*.mlir" : "testdata/*float32*.mlir");
  PLAIT_EACH (path, paths) {
    plait_arena *arena = plait_arena_create_child(*state);
    plait_module *module = import_text(arena, (const char *)read_file(arena, path).data);
    assert_ok(run_passes(module));
    const char *printed = print_module(module);
    assert_string_equal(print_module(import_text(arena, printed)), printed);
    plait_arena_destroy(arena);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bytecode_of_every_version_is_read),
      cmocka_unit_test(the_interpreter_programs_pass_their_checks),
      cmocka_unit_test(the_programs_for_several_devices_pass_their_checks),
      cmocka_unit_test(the_test_data_is_read_and_prints_back),
  };
  return cmocka_run_group_tests(tests, unpack, clean_up);
}
