/* The pipeline, from top to bottom. */
#include "compiler/compiler.h"

#include "base/hash.h"
#include "compiler/analysis/analysis.h"
#include "compiler/attention/attention.h"
#include "compiler/divisions.h"
#include "compiler/formats.h"
#include "compiler/plan/plan.h"
#include "compiler/plan/print.h"
#include "compiler/prepare/precompute.h"
#include "compiler/prepare/prepare.h"
#include "import/import.h"
#include "ir/fingerprint.h"
#include "ir/loops.h"
#include "ir/print.h"
#include "ir/rewrite.h"
#include "ir/verify.h"
#include "passes/passes.h"
#include "spmd/spmd.h"

static const plait_pass split_scans = {"split_scans", plait_split_scans};

static const plait_pass preparations[] = {
    {"defer_sums", plait_defer_sums},
    {"shape_collectives", plait_shape_collectives},
    {"apply_layouts", plait_apply_layouts},
    {"cut_reshape_chains", plait_cut_reshape_chains},
    {"fuse_matvecs", plait_fuse_matvecs},
    {"retype_products", plait_retype_products},
    {"orient_weights", plait_orient_weights},
    {"widen_updates", plait_widen_updates},
    {"skip_fills", plait_skip_fills},
    {"alternate_buffers", plait_alternate_buffers},
    {"split_reductions", plait_split_reductions},
};

/* These follow precomputing, whose sums must be split to be accurate, but whose scatters need not.
 */
static const plait_pass last_preparations[] = {
    {"split_scatters", plait_split_scatters},
    /* Last, since it relies on knowing every update and every result. */
    {"unshare_fills", plait_unshare_fills},
};

static const struct {
  const char *name;
  void (*run)(plait_planner *);
} phases[] = {
    {"fuse", plait_choose_stored_values},
    {"make_stages", plait_make_stages},
    {"gather_collectives", plait_gather_collectives},
    {"order", plait_order_stages},
    {"group", plait_group_stages},
    {"assign_storage", plait_assign_storage},
    {"overlap_collectives", plait_overlap_collectives},
    {"form_launches", plait_form_launches},
    {"place_scratch", plait_place_scratch},
};

static plait_status end_stage(const plait_module *module, const char *name, plait_dump *dump) {
  if (!dump) return NULL;
  PLAIT_DUMP_STAGE(dump, name, plait_module_print, module);
  PLAIT_TRY_IN(plait_module_verify(module), "after %s", name);
  plait_dump_time(dump, "verify");
  return NULL;
}

static plait_status partition(plait_module *module, const plait_recipe *recipe,
                              plait_call_divider *divider, plait_dump *dump,
                              plait_program *program) {
  program->replica_count = module->replica_count;
  program->partition_count = module->partition_count;
  if (module->partition_count == 1) return NULL;

  PLAIT_TRY(plait_simplify_indices(module));
  plait_open_ends open = {recipe->open_parameters, recipe->open_results};
  plait_end_shardings ends = plait_partition_module(module, open, divider, program->arena, dump);
  program->parameter_shardings = ends.parameters;
  program->result_shardings = ends.results;
  /* A tile of the wrong shape would be read out of bounds, so this stage is always checked. */
  PLAIT_TRY_IN(plait_module_verify(module), "after partition");
  return end_stage(module, "partition", dump);
}

static plait_status run_passes(plait_module *module, const plait_pass *passes, int count,
                               plait_dump *dump) {
  for (int i = 0; i < count; i++) {
    PLAIT_TRY(passes[i].run(module));
    PLAIT_TRY(end_stage(module, passes[i].name, dump));
  }
  return NULL;
}

static uint64_t hash_formats(uint64_t hash, const plait_format *formats, plait_values values) {
  PLAIT_EACH (value, values) {
    plait_format format = formats[value_at];
    size_t size = format.layout ? (size_t)value->shape.rank * sizeof(int) : 0;
    hash = plait_hash_bytes(plait_hash_mix(hash, format.memory), format.layout, size);
  }
  return hash;
}

static uint64_t fingerprint(const plait_module *module, const plait_recipe *recipe,
                            const plait_settings *settings, const plait_program *program) {
  uint64_t hash = plait_recipe_hash(plait_module_fingerprint(module), recipe);
  hash = hash_formats(hash, program->parameter_formats, module->main->body->parameters);
  hash = hash_formats(hash, program->result_formats, module->main->body->results);
  return plait_settings_hash(hash, settings);
}

static plait_status check_memory(const plait_program *program, double limit_gib) {
  plait_memory_stats device, host;
  plait_program_count_memory(program, &device, &host);
  double gib = ((double)device.peak_bytes + (double)device.constant_bytes) / (1 << 30);
  if (gib <= limit_gib) return NULL;
  return plait_errorf(PLAIT_RESOURCE_EXHAUSTED,
                      "%s needs %g GiB on each device, but plait_memory_limit_gib is %g",
                      program->name, gib, limit_gib);
}

plait_status plait_compile_program(plait_arena *arena, const plait_recipe *recipe,
                                   const plait_compile_target *target, plait_program **program) {
  plait_dump *dump = target->dump;
  plait_settings settings;
  PLAIT_TRY(plait_settings_read(&recipe->options, &settings));
  plait_module *module;
  plait_device_counts counts = {recipe->options.replica_count, recipe->options.partition_count};
  PLAIT_TRY(plait_import_for(arena, recipe->source, counts, &module));
  PLAIT_DUMP_STAGE(dump, "import", plait_module_print, module);

  plait_program *made = plait_program_create(arena, module->name);
  PLAIT_TRY(plait_choose_formats(module, &recipe->options, made));
  plait_call_divider *divider;
  uint64_t hash_of_divisions = 0;
  PLAIT_TRY(plait_read_divisions(module, recipe->divisions, &hash_of_divisions, &divider));
  made->fingerprint =
      plait_hash_mix(fingerprint(module, recipe, &settings, made), hash_of_divisions);
  plait_dump_time(dump, "fingerprint");

  PLAIT_TRY(run_passes(module, plait_passes, 1, dump));
  plait_round_factors(module, (plait_precision)settings.matrix_precision);
  PLAIT_TRY(partition(module, recipe, divider, dump, made));
  if (divider) plait_round_factors(module, (plait_precision)settings.matrix_precision);
  plait_transpose_ends(module, made);
  PLAIT_TRY(run_passes(module, plait_passes + 1, plait_pass_count - 1, dump));
  made->may_not_end = plait_block_may_not_end(module->main->body);
  PLAIT_TRY(plait_settle_attention(module, target->device, settings.use_routines));
  PLAIT_TRY(end_stage(module, "attention", dump));
  if (target->device->is_wide) PLAIT_TRY(run_passes(module, &split_scans, 1, dump));
  PLAIT_TRY(run_passes(module, preparations, PLAIT_COUNT_OF(preparations), dump));
  PLAIT_TRY(plait_precompute(module, target->run_on_host));
  PLAIT_TRY(end_stage(module, "precompute", dump));
  PLAIT_TRY(run_passes(module, last_preparations, PLAIT_COUNT_OF(last_preparations), dump));

  plait_planner planner = {
      .arena = arena,
      .module = module,
      .device = target->device,
      .program = made,
      .settings = settings,
      .use_counts = plait_count_uses(module, module->main->body),
  };
  for (size_t i = 0; i < PLAIT_COUNT_OF(phases); i++) {
    phases[i].run(&planner);
    plait_dump_time(dump, phases[i].name);
  }
  PLAIT_DUMP_STAGE(dump, "plan", plait_plan_print, &planner);

  PLAIT_TRY(plait_emit_thunks(&planner));
  plait_dump_time(dump, "lower");
  plait_restore_end_shapes(made);
  if (target->analysis) *target->analysis = plait_analyze(&planner, target->analysis_arena);
  *program = made;
  return check_memory(made, settings.memory_limit_gib);
}
