/* The pipeline. plait_compile_program(), at the end, runs the four parts of this file in order. */
#include "compiler/compiler.h"

#include "base/hash.h"
#include "compiler/analysis/analysis.h"
#include "compiler/attention/attention.h"
#include "compiler/divisions.h"
#include "compiler/emit/emit.h"
#include "compiler/fingerprint.h"
#include "compiler/formats.h"
#include "compiler/plan/plan.h"
#include "compiler/plan/print.h"
#include "compiler/prepare/prepare.h"
#include "import/import.h"
#include "ir/loops.h"
#include "ir/print.h"
#include "ir/rewrite.h"
#include "ir/verify.h"
#include "passes/passes.h"
#include "spmd/spmd.h"

typedef struct {
  const plait_recipe *recipe;
  const plait_compile_target *target;
  plait_settings settings;
  plait_module *module;
  plait_call_divider *divider; /* NULL unless the recipe divides custom calls */
  plait_program *program;
} compilation;

/* Takes what a pass returned. If it succeeded and there is a dump, prints and verifies the module.
 */
static plait_status end_pass(const compilation *c, const char *name, plait_status status) {
  plait_dump *dump = c->target->dump;
  if (status || !dump) return status;
  PLAIT_DUMP_STAGE(dump, name, plait_module_print, c->module);
  PLAIT_TRY_IN(plait_module_verify(c->module), "after %s", name);
  plait_dump_time(dump, "verify");
  return NULL;
}

/* 1. The module, and a program that has nothing but its name, formats and fingerprint. */

static plait_status import(plait_arena *arena, compilation *c) {
  const plait_compile_options *options = &c->recipe->options;
  PLAIT_TRY(plait_settings_read(options, &c->settings));
  plait_device_counts counts = {options->replica_count, options->partition_count};
  PLAIT_TRY(plait_import_for(arena, c->recipe->source, counts, &c->module));
  PLAIT_DUMP_STAGE(c->target->dump, "import", plait_module_print, c->module);

  c->program = plait_program_create(arena, c->module->name);
  c->program->replica_count = c->module->replica_count;
  c->program->partition_count = c->module->partition_count;
  PLAIT_TRY(plait_choose_formats(c->module, options, c->program));

  uint64_t hash_of_divisions = 0;
  PLAIT_TRY(plait_read_divisions(c->module, c->recipe->divisions, &hash_of_divisions, &c->divider));
  uint64_t hash = plait_compile_fingerprint(c->module, c->recipe, &c->settings, c->program);
  c->program->fingerprint = plait_hash_mix(hash, hash_of_divisions);
  plait_dump_time(c->target->dump, "fingerprint");
  return NULL;
}

/* 2. One simple function, for one device. */

static plait_status partition(const compilation *c) {
  PLAIT_TRY(plait_simplify_indices(c->module));
  plait_open_ends open = {c->recipe->open_parameters, c->recipe->open_results};
  plait_end_shardings ends =
      plait_partition_module(c->module, open, c->divider, c->program->arena, c->target->dump);
  c->program->parameter_shardings = ends.parameters;
  c->program->result_shardings = ends.results;

  /* A tile of the wrong shape would be read out of bounds, so this pass is always checked. */
  PLAIT_TRY_IN(plait_module_verify(c->module), "after partition");
  return NULL;
}

static plait_status simplify(const compilation *c) {
  plait_module *m = c->module;
  plait_precision precision = (plait_precision)c->settings.matrix_precision;
  PLAIT_TRY(end_pass(c, "inline", plait_inline(m)));
  plait_round_factors(m, precision);
  if (m->partition_count > 1) PLAIT_TRY(end_pass(c, "partition", partition(c)));
  if (c->divider) plait_round_factors(m, precision); /* its answers bring products of their own */
  plait_transpose_ends(m, c->program);

  for (int i = 1; i < plait_pass_count; i++) { /* the first is inlining */
    PLAIT_TRY(end_pass(c, plait_passes[i].name, plait_passes[i].run(m)));
  }

  /* Asked now, because a preparation can hide how a loop counts. */
  c->program->may_not_end = plait_block_may_not_end(m->main->body);
  return NULL;
}

/* 3. The same function, in the form that plans best. */

static plait_status prepare(const compilation *c) {
  plait_module *m = c->module;
  const plait_device *device = c->target->device;
  PLAIT_TRY(end_pass(c, "attention", plait_settle_attention(m, device, c->settings.use_routines)));
  if (device->is_wide) PLAIT_TRY(end_pass(c, "split_scans", plait_split_scans(m)));
  PLAIT_TRY(end_pass(c, "defer_sums", plait_defer_sums(m)));
  PLAIT_TRY(end_pass(c, "shape_collectives", plait_shape_collectives(m)));
  PLAIT_TRY(end_pass(c, "apply_layouts", plait_apply_layouts(m)));
  PLAIT_TRY(end_pass(c, "cut_reshape_chains", plait_cut_reshape_chains(m)));
  PLAIT_TRY(end_pass(c, "fuse_matvecs", plait_fuse_matvecs(m)));
  PLAIT_TRY(end_pass(c, "retype_products", plait_retype_products(m)));
  PLAIT_TRY(end_pass(c, "orient_weights", plait_orient_weights(m)));
  PLAIT_TRY(end_pass(c, "widen_updates", plait_widen_updates(m)));
  PLAIT_TRY(end_pass(c, "skip_fills", plait_skip_fills(m)));
  PLAIT_TRY(end_pass(c, "alternate_buffers", plait_alternate_buffers(m)));

  /* The sums that are precomputed must be split to be accurate, but the scatters need not. */
  PLAIT_TRY(end_pass(c, "split_reductions", plait_split_reductions(m)));
  PLAIT_TRY(end_pass(c, "precompute", plait_precompute(m, c->target->run_on_host)));
  PLAIT_TRY(end_pass(c, "split_scatters", plait_split_scatters(m)));

  /* Last, since it relies on knowing every update and every result. */
  return end_pass(c, "unshare_fills", plait_unshare_fills(m));
}

/* 4. The plan, and its thunks and kernels. */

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

static plait_status plan_and_emit(plait_arena *arena, const compilation *c) {
  const plait_compile_target *target = c->target;
  plait_planner planner = {
      .arena = arena,
      .module = c->module,
      .device = target->device,
      .program = c->program,
      .settings = c->settings,
      .use_counts = plait_count_uses(c->module, c->module->main->body),
  };
  for (size_t i = 0; i < PLAIT_COUNT_OF(phases); i++) {
    phases[i].run(&planner);
    plait_dump_time(target->dump, phases[i].name);
  }
  PLAIT_DUMP_STAGE(target->dump, "plan", plait_plan_print, &planner);

  PLAIT_TRY(plait_emit_thunks(&planner));
  plait_dump_time(target->dump, "lower");
  plait_restore_end_shapes(c->program);
  if (target->analysis) *target->analysis = plait_analyze(&planner, target->analysis_arena);
  return NULL;
}

plait_status plait_compile_program(plait_arena *arena, const plait_recipe *recipe,
                                   const plait_compile_target *target, plait_program **program) {
  compilation c = {recipe, target};
  PLAIT_TRY(import(arena, &c));
  PLAIT_TRY(simplify(&c));
  PLAIT_TRY(prepare(&c));
  PLAIT_TRY(plan_and_emit(arena, &c));
  *program = c.program;
  return NULL;
}
