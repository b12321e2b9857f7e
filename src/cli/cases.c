#include "cli/cases.h"

#include <string.h>

#include "base/wire.h"
#include "ir/print.h"
#include "ir/verify.h"

typedef struct {
  plait_bytes part;
  plait_device_counts counts;
  plait_mlir_block *top;
  const char *entry;
  plait_bytes translated;
} job;

static plait_status read_part(plait_arena *arena, void *context) {
  job *j = context;
  plait_arenas arenas = {arena, arena};
  j->top = plait_read_mlir(arenas, j->part);
  return NULL;
}

static plait_status translate_entry(plait_arena *arena, void *context) {
  job *j = context;
  plait_arenas arenas = {arena, arena};
  plait_module *module = plait_translate(arenas, j->top, j->entry, j->counts);
  if (module->partition_count > 1 && j->counts.replicas > 1) {
    module = plait_translate(arenas, j->top, j->entry, (plait_device_counts){0});
  }
  PLAIT_TRY(plait_module_verify(module));
  plait_text text = {arena};
  plait_module_print(module, &text);
  j->translated = plait_text_bytes(&text);
  return NULL;
}

/* Consumes the status. */
static const char *message_of(plait_arena *arena, plait_status status) {
  const char *message =
      status ? plait_arena_printf(arena, "%s", plait_status_message(status)) : NULL;
  plait_status_free(status);
  return message;
}

static void add_cases(plait_arena *arena, job j, int line, plait_cases *cases) {
  const char *refusal = message_of(arena, plait_arena_run(arena, read_part, &j));
  if (refusal) {
    const char *name = plait_arena_printf(arena, "the part from line %d", line);
    PLAIT_PUSH(arena, *cases, (plait_case){.name = name, .refusal = refusal});
    return;
  }

  const plait_mlir_block *functions = j.top;
  const plait_mlir_op *first = j.top->ops.count ? j.top->ops.items[0] : NULL;
  if (first && plait_mlir_is(first, "module") && first->regions.count) {
    functions = first->regions.items[0];
  }
  PLAIT_EACH (function, functions->ops) {
    const plait_attr *name = plait_mlir_find(function, "sym_name");
    if (!name || name->kind != PLAIT_ATTR_IS_STRING || !function->regions.count) continue;
    plait_mlir_block *body = function->regions.items[0];
    if (!plait_holds_checks(body)) continue;
    plait_checks checks = plait_take_checks(arena, body);
    j.entry = (const char *)name->string.data;
    refusal =
        plait_holds_checks(body)
            ? "a check must stand directly in the function's body, on tensors, and have no result"
            : message_of(arena, plait_arena_run(arena, translate_entry, &j));
    PLAIT_PUSH(
        arena, *cases,
        (plait_case){j.translated, plait_arena_printf(arena, "@%s", j.entry), checks, refusal});
  }
}

static const uint8_t *find(plait_bytes bytes, const char *word) {
  return bytes.size ? memmem(bytes.data, bytes.size, word, strlen(word)) : NULL;
}

plait_cases plait_find_cases(plait_arena *arena, plait_bytes file, int replica_count) {
  plait_cases cases = {0};
  if (!find(file, "check.expect_")) return cases;
  for (int line = 1; file.size;) {
    plait_bytes after_start = {file.data + 1, file.size - 1};
    const uint8_t *divider = plait_is_bytecode(file) ? NULL : find(after_start, "// -----");
    size_t size = divider ? (size_t)(divider - file.data) : file.size;
    add_cases(arena, (job){{file.data, size}, {replica_count}}, line, &cases);
    for (size_t i = 0; i < size; i++) line += file.data[i] == '\n';
    file = (plait_bytes){file.data + size, file.size - size};
  }
  return cases;
}
