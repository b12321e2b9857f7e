#include "api/compile.h"

#include <string.h>

#include "api/backends.h"
#include "base/needed.h"
#include "base/versioned.h"

plait_compile_target plait_target_of(const plait_device *device) {
  return (plait_compile_target){device, .run_on_host = plait_run_on_host};
}

typedef struct {
  plait_destination to;
  const plait_recipe *recipe;
  const char *dump_root;
  plait_program_maker *make; /* or NULL for the compiler */
  void *context;
  plait_executable *executable;
} compilation;

static plait_status compile_and_assemble(plait_arena *arena, void *context) {
  compilation *job = context;
  plait_compile_target target =
      plait_target_of(job->to.client ? job->to.client->executors[0].device : job->to.stand_in);
  PLAIT_TRY(plait_dump_begin(arena, job->dump_root, &target.dump));

  plait_program *program;
  PLAIT_TRY(job->make ? job->make(arena, job->recipe, &target, job->context, &program)
                      : plait_compile_program(arena, job->recipe, &target, &program));
  PLAIT_TRY(
      plait_executable_assemble(job->to, program, job->recipe, target.dump, &job->executable));
  return plait_dump_end(target.dump, program->name);
}

/* Takes the stand-in, if there is one. */
static plait_status build(compilation job, plait_executable **executable) {
  plait_arena *arena = plait_arena_create();
  plait_status status =
      arena ? plait_arena_run(arena, compile_and_assemble, &job) : plait_out_of_memory();
  if (!status) {
    *executable = job.executable;
  } else if (job.executable) {
    plait_executable_destroy(job.executable);
  } else if (job.to.stand_in) {
    job.to.stand_in->vtable->destroy(job.to.stand_in);
  }
  plait_arena_destroy(arena);
  return status;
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

/* The limit guards the first compile alone. Loading ignores it, so that a saved executable opens
 * even where its program has come to need a little more. */
static plait_status compile_within_limit(plait_arena *arena, const plait_recipe *recipe,
                                         const plait_compile_target *target, void *limit_gib,
                                         plait_program **program) {
  PLAIT_TRY(plait_compile_program(arena, recipe, target, program));
  return check_memory(*program, *(const double *)limit_gib);
}

plait_status plait_compile_for(plait_client *client, const plait_recipe *recipe,
                               plait_executable **executable) {
  plait_settings settings;
  PLAIT_TRY(plait_recipe_check(recipe, &settings));
  plait_destination to = {recipe->options.target ? NULL : client};
  if (!to.client) PLAIT_TRY(plait_stand_in_create(recipe->options.target, &to.stand_in));
  return build(
      (compilation){to, recipe, settings.dump, compile_within_limit, &settings.memory_limit_gib},
      executable);
}

plait_status plait_compile(plait_client *client, const void *program, size_t size,
                           const plait_compile_options *options, plait_executable **executable) {
  PLAIT_NEED(executable);
  plait_recipe recipe = {{program, size}};
  PLAIT_TRY(plait_versioned_read(options, &recipe.options, sizeof recipe.options));
  return plait_compile_for(client, &recipe, executable);
}

/* Loading */

plait_status plait_load_with(plait_client *client, const plait_recipe *recipe,
                             const plait_load_options *options, plait_program_maker *make,
                             void *context, plait_executable **executable) {
  plait_settings settings;
  plait_load_options known;
  PLAIT_TRY(plait_recipe_check(recipe, &settings));
  PLAIT_TRY(plait_versioned_read(options, &known, sizeof known));
  if (known.origin && recipe->options.is_portable) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "a portable executable has no origin");
  }
  PLAIT_TRY(plait_slices_check(recipe->options.slices, known.slices));

  plait_destination to = {client, .origin = known.origin};
  if (!client) PLAIT_TRY(plait_stand_in_create(recipe->options.target, &to.stand_in));
  return build((compilation){to, recipe, "", make, context}, executable);
}

plait_status plait_load_recipe(plait_client *client, const plait_recipe *recipe,
                               const plait_load_options *options, plait_executable **executable) {
  if (!client) return plait_errorf(PLAIT_INVALID_ARGUMENT, "loading needs a client");
  return plait_load_with(client, recipe, options, NULL, NULL, executable);
}

plait_status plait_load(plait_client *client, const plait_executable *executable,
                        const plait_load_options *options, plait_executable **loaded) {
  PLAIT_NEED(executable);
  PLAIT_NEED(loaded);
  const char *kind = executable->device->kind;
  if (client && strcmp(client->executors[0].device->kind, kind) != 0) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "the executable is for a %s device, but the client has %s devices", kind,
                        client->executors[0].device->kind);
  }
  return plait_load_recipe(client, &executable->recipe, options, loaded);
}

/* Analysing. The compiler gives the same thunks each time, so this is about those that run. */

typedef struct {
  const plait_executable *executable;
  plait_kept_analysis *kept;
} inquiry;

static plait_status analyze(plait_arena *arena, void *context) {
  inquiry *job = context;
  plait_arena *lasting = plait_arena_create_child(arena);
  plait_kept_analysis *kept = PLAIT_NEW(lasting, plait_kept_analysis);
  kept->arena = lasting;
  plait_compile_target target = plait_target_of(job->executable->device);
  target.analysis = &kept->findings;
  target.analysis_arena = lasting;
  plait_program *program;
  PLAIT_TRY(plait_compile_program(arena, &job->executable->recipe, &target, &program));
  if (kept->findings.thunk_count != (size_t)job->executable->thunk_count) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "the executable's thunks are not those that its program compiles to");
  }
  plait_arena_detach(lasting);
  job->kept = kept;
  return NULL;
}

static plait_status keep_analysis(plait_executable *executable) {
  inquiry job = {executable};
  plait_status status = plait_with_arena(analyze, &job);

  plait_kept_analysis *none = NULL;
  if (job.kept && !atomic_compare_exchange_strong(&executable->analysis, &none, job.kept)) {
    plait_arena_destroy(job.kept->arena);
  }
  return status;
}

plait_status plait_executable_analyze(plait_executable *executable, plait_analysis *analysis) {
  PLAIT_NEED(executable);
  PLAIT_TRY(plait_versioned_check(analysis));
  if (!executable->analysis) PLAIT_TRY(keep_analysis(executable));
  plait_versioned_write(analysis, &executable->analysis->findings, sizeof *analysis);
  return NULL;
}
