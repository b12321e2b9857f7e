#include "import/import.h"

#include "import/mlir.h"
#include "ir/verify.h"

plait_mlir_block *plait_read_mlir(plait_arenas arenas, plait_bytes program) {
  return plait_is_bytecode(program) ? plait_read_bytecode(arenas, program)
                                    : plait_read_text(arenas, program);
}

typedef struct {
  plait_bytes program;
  plait_device_counts counts;
  plait_arena *scratch;
  plait_module *module;
} job;

static plait_status check_count(const char *what, int own, int asked) {
  if (!asked || own == asked) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the program has %d %s, but the options say %d", own,
                      what, asked);
}

static plait_status read_and_translate(plait_arena *arena, void *context) {
  job *j = context;
  j->scratch = plait_arena_create_child(arena);
  plait_arenas arenas = {arena, j->scratch};
  plait_mlir_block *top = plait_read_mlir(arenas, j->program);
  j->module = plait_translate(arenas, top, NULL, j->counts);
  PLAIT_TRY(check_count("replicas", j->module->replica_count, j->counts.replicas));
  PLAIT_TRY(check_count("partitions", j->module->partition_count, j->counts.partitions));
  return plait_module_verify(j->module);
}

plait_status plait_import_for(plait_arena *arena, plait_bytes program, plait_device_counts counts,
                              plait_module **out) {
  job j = {program, counts};
  plait_status status = plait_arena_run(arena, read_and_translate, &j);
  plait_arena_destroy(j.scratch);
  *out = status ? NULL : j.module;
  return status;
}

plait_status plait_import(plait_arena *arena, plait_bytes program, plait_module **out) {
  return plait_import_for(arena, program, (plait_device_counts){0}, out);
}
