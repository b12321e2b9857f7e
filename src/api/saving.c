/* The sections of a saved executable. docs/format.md describes them. */
#include "api/saving.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "api/compile.h"
#include "api/saved_options.h"
#include "base/build.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/heap.h"
#include "base/needed.h"
#include "base/versioned.h"
#include "runtime/saved/encoding.h"

#define PROGRAM "PROG"
#define COMPILE_OPTIONS "OPTS"
#define EXECUTE_OPTIONS "EXEC"
#define THUNKS "thnk"
#define CODE "code"

static const plait_bytes no_key;

/* Names all that shapes the thunks beside the program. A device's description has its instruction
 * set, and the number of threads on which the routines' workspaces depend. */
static plait_bytes tag_of(plait_arena *arena, const plait_recipe *recipe,
                          const plait_device *device) {
  plait_bytes options = plait_recipe_encode(arena, recipe);
  plait_text tag = {arena};
  plait_text_printf(&tag, "Plait %s, build %s; %s; options %016" PRIx64, plait_version(),
                    plait_build_id, device->description,
                    plait_hash_bytes(0, options.data, options.size));
  return plait_text_bytes(&tag);
}

static plait_bytes key_of_code(const plait_device *device) {
  return (plait_bytes){(const uint8_t *)device->description, strlen(device->description)};
}

/* Saving */

typedef struct {
  const plait_executable *executable;
  plait_save_options options;
  plait_bytes file;
} saving;

/* An executable has let its kernel IR go, so that nobody else pays for saving. The compiler gives
 * the same again. */
static plait_status encode_thunks(plait_arena *arena, const plait_executable *executable,
                                  plait_bytes *thunks) {
  const plait_recipe *recipe = &executable->recipe;
  plait_compile_target target = plait_target_of(executable->device);
  plait_program *program;
  PLAIT_TRY(plait_compile_program(arena, recipe, &target, &program));
  plait_text out = {arena};
  plait_program_encode(program, recipe->source, &out);
  *thunks = plait_text_bytes(&out);
  return NULL;
}

static plait_status write_sections(plait_arena *arena, void *context) {
  saving *job = context;
  const plait_recipe *recipe = &job->executable->recipe;
  plait_sections sections = {0};
  PLAIT_PUSH(arena, sections,
             (plait_section){COMPILE_OPTIONS, .data = plait_recipe_encode(arena, recipe)});

  const plait_execute_options *given = job->options.execute_options;
  if (given) {
    plait_execute_options known;
    plait_section section = {EXECUTE_OPTIONS};
    PLAIT_TRY(plait_versioned_read(given, &known, sizeof known));
    PLAIT_TRY(plait_execute_options_encode(arena, &known, &section.data));
    PLAIT_PUSH(arena, sections, section);
  }
  PLAIT_PUSH(arena, sections, (plait_section){PROGRAM, .data = recipe->source});

  plait_section thunks = {THUNKS, tag_of(arena, recipe, job->executable->device)};
  PLAIT_TRY(encode_thunks(arena, job->executable, &thunks.data));
  PLAIT_PUSH(arena, sections, thunks);

  const plait_device *device = job->executable->device;
  if (device->vtable->code) {
    plait_section code = {CODE, key_of_code(device),
                          device->vtable->code(job->executable->kernels)};
    if (code.data.size) PLAIT_PUSH(arena, sections, code);
  }
  return plait_container_pack(sections, &job->file);
}

plait_status plait_executable_serialize(const plait_executable *executable,
                                        const plait_save_options *options, void **data,
                                        size_t *size) {
  PLAIT_NEED(executable);
  PLAIT_NEED(data);
  PLAIT_NEED(size);
  saving job = {executable};
  PLAIT_TRY(plait_versioned_read(options, &job.options, sizeof job.options));
  PLAIT_TRY(plait_with_arena(write_sections, &job));
  *data = (void *)job.file.data;
  *size = job.file.size;
  return NULL;
}

void plait_serialized_free(void *data) {
  plait_free(data);
}

plait_status plait_executable_save(const plait_executable *executable, const char *path,
                                   const plait_save_options *options) {
  PLAIT_NEED(path);
  void *data = NULL;
  size_t size = 0;
  PLAIT_TRY(plait_executable_serialize(executable, options, &data, &size));
  plait_status status = plait_file_write(path, (plait_bytes){data, size});
  plait_free(data);
  return status;
}

/* Reading */

static plait_status check_kinds(plait_sections sections) {
  static const char *const known[] = {PROGRAM, COMPILE_OPTIONS, EXECUTE_OPTIONS};
  bool is_seen[PLAIT_COUNT_OF(known)] = {0};
  PLAIT_EACH (section, sections) {
    if (section.kind[0] < 'A' || section.kind[0] > 'Z') continue;
    size_t kind = 0;
    while (kind < PLAIT_COUNT_OF(known) && strcmp(known[kind], section.kind) != 0) kind++;
    if (kind == PLAIT_COUNT_OF(known) || section.key.size) {
      for (char *c = section.kind; *c; c++) *c = isgraph((uint8_t)*c) ? *c : '?';
      return plait_errorf(PLAIT_UNIMPLEMENTED,
                          "the saved executable has a section %s that this Plait does not know: "
                          "get a newer one",
                          section.kind);
    }
    if (is_seen[kind]) {
      return plait_errorf(PLAIT_DATA_LOSS, "the saved executable has two sections %s", known[kind]);
    }
    is_seen[kind] = true;
  }
  return NULL;
}

static plait_status decode_options(plait_arena *arena, void *context) {
  plait_saved *saved = context;
  const plait_section *compile = plait_sections_find(saved->sections, COMPILE_OPTIONS, no_key);
  const plait_section *execute = plait_sections_find(saved->sections, EXECUTE_OPTIONS, no_key);
  saved->recipe = plait_recipe_decode(arena, compile ? compile->data : no_key);
  if (execute) {
    plait_execute_options options = plait_execute_options_decode(arena, execute->data);
    saved->execute_options = PLAIT_COPY_ARRAY(arena, plait_execute_options, &options, 1);
  }
  return NULL;
}

plait_status plait_saved_read(plait_arena *arena, plait_bytes file, plait_saved *saved) {
  *saved = (plait_saved){0};
  PLAIT_TRY(plait_container_unpack(arena, file, &saved->sections));
  PLAIT_TRY(check_kinds(saved->sections));
  const plait_section *program = plait_sections_find(saved->sections, PROGRAM, no_key);
  if (!program) return plait_errorf(PLAIT_DATA_LOSS, "the saved executable has no program");
  PLAIT_TRY_IN(plait_arena_run(arena, decode_options, saved), "the saved options");
  saved->recipe.source = program->data;
  return NULL;
}

/* Loading */

typedef struct {
  const plait_saved *saved;
  bool recompiles;
  const plait_device *device;
  plait_bytes thunks;
  plait_program *program;
} loading;

/* The compiler makes sure of this, and those who report the options rely on it. */
static bool layouts_fit(const plait_compile_options *options, const plait_program *program) {
  if (options->parameter_layout_count > (size_t)program->parameters.count) return false;
  for (size_t i = 0; i < options->parameter_layout_count; i++) {
    plait_layout layout = options->parameter_layouts[i];
    if (layout.minor_to_major && layout.rank != (size_t)program->parameters.items[i].rank)
      return false;
  }
  return true;
}

static plait_status decode_thunks(plait_arena *arena, void *context) {
  loading *job = context;
  const plait_recipe *recipe = &job->saved->recipe;
  job->program = plait_program_decode(arena, job->thunks, recipe->source, job->device);
  if (layouts_fit(&recipe->options, job->program)) return NULL;
  return plait_errorf(PLAIT_DATA_LOSS, "the parameters do not fit the options' layouts");
}

/* Returns why the thunks cannot be used, or NULL once they are the job's program. */
static const char *try_thunks(plait_arena *arena, loading *job) {
  if (job->recompiles) return "that was asked for";
  plait_bytes tag = tag_of(arena, &job->saved->recipe, job->device);
  const plait_section *found = plait_sections_find(job->saved->sections, THUNKS, tag);
  if (!found) return plait_arena_printf(arena, "it has no thunks for %s", (const char *)tag.data);

  job->thunks = found->data;
  plait_status status = plait_arena_run(arena, decode_thunks, job);
  if (!status) return NULL;
  if (plait_status_code(status) == PLAIT_RESOURCE_EXHAUSTED) plait_arena_unwind(arena, status);
  char why[256];
  (void)snprintf(why, sizeof why, "%s", plait_status_message(status));
  plait_status_free(status);
  return plait_arena_printf(arena, "its thunks are unsound: %s", why);
}

static plait_status restore(plait_arena *arena, const plait_recipe *recipe,
                            const plait_compile_target *target, void *context,
                            plait_program **program) {
  loading *job = context;
  job->device = target->device;
  const char *why = try_thunks(arena, job);
  if (why) PLAIT_TRY(plait_compile_program(arena, recipe, target, &job->program));
  *program = job->program;
  const plait_section *code =
      plait_sections_find(job->saved->sections, CODE, key_of_code(job->device));
  if (code && !job->recompiles) job->program->sources.code = code->data;

  plait_arena *lasting = job->program->arena;
  if (why) job->program->why_recompiled = plait_arena_printf(lasting, "%s", why);
  const plait_section *execute = plait_sections_find(job->saved->sections, EXECUTE_OPTIONS, no_key);
  if (execute) {
    plait_execute_options options = plait_execute_options_decode(lasting, execute->data);
    job->program->execute_options = PLAIT_COPY_ARRAY(lasting, plait_execute_options, &options, 1);
  }
  return NULL;
}

plait_status plait_saved_load(plait_client *client, const plait_saved *saved,
                              const plait_load_options *options, plait_executable **executable) {
  plait_load_options known;
  PLAIT_TRY(plait_versioned_read(options, &known, sizeof known));
  loading job = {saved, known.recompiles};
  return plait_load_with(client, &saved->recipe, options, restore, &job, executable);
}

typedef struct {
  plait_client *client;
  plait_bytes file;
  const plait_load_options *options;
  plait_executable **executable;
} opening;

static plait_status read_and_load(plait_arena *arena, void *context) {
  const opening *job = context;
  plait_saved saved;
  PLAIT_TRY(plait_saved_read(arena, job->file, &saved));
  return plait_saved_load(job->client, &saved, job->options, job->executable);
}

plait_status plait_executable_deserialize(plait_client *client, const void *data, size_t size,
                                          const plait_load_options *options,
                                          plait_executable **executable) {
  if (size) PLAIT_NEED(data);
  PLAIT_NEED(executable);
  return plait_with_arena(read_and_load, &(opening){client, {data, size}, options, executable});
}

plait_status plait_executable_open(plait_client *client, const char *path,
                                   const plait_load_options *options,
                                   plait_executable **executable) {
  PLAIT_NEED(path);
  plait_bytes file;
  PLAIT_TRY(plait_file_read(path, &file));
  plait_status status =
      plait_executable_deserialize(client, file.data, file.size, options, executable);
  plait_free((void *)file.data);
  return status ? plait_status_wrap(status, "%s", path) : NULL;
}
