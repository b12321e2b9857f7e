#include "cli/session.h"

#include <string.h>

#include "api/compile.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/thread.h"
#include "cli/progress.h"
#include "import/import.h"

void plait_session_drop_arguments(plait_session *session) {
  PLAIT_EACH (buffer, session->arguments) plait_buffer_destroy(buffer);
  session->arguments.count = 0;
}

static void drop_results(plait_session *session) {
  PLAIT_EACH (buffer, session->results) plait_buffer_destroy(buffer);
  session->results.count = 0;
}

static void drop_executable(plait_session *session) {
  plait_executable_destroy(session->executable);
  session->executable = NULL;
}

static void drop_handles(plait_session *session) {
  plait_session_drop_arguments(session);
  drop_results(session);
  drop_executable(session);
  plait_client_destroy(session->client);
  session->client = NULL;
}

static plait_status open_on(plait_session *session, plait_client *client) {
  drop_executable(session);
  plait_load_options options = {sizeof options, .recompiles = session->line->recompiles};
  plait_progress_begin("compiling");
  int64_t start = plait_now();
  plait_status status =
      session->is_saved ? plait_saved_load(client, &session->saved, &options, &session->executable)
                        : plait_compile_for(client, &session->saved.recipe, &session->executable);
  session->load_nanoseconds = plait_now() - start;
  plait_progress_end();
  if (status) return plait_status_wrap(status, "%s", session->line->program);

  session->info.struct_size = sizeof session->info;
  plait_executable_describe(session->executable, &session->info);
  return NULL;
}

typedef struct {
  const plait_recipe *recipe;
  int count;
} counting;

static plait_status count_devices(plait_arena *arena, void *context) {
  counting *job = context;
  const plait_compile_options *options = &job->recipe->options;
  plait_settings settings;
  PLAIT_TRY(plait_recipe_check(job->recipe, &settings));

  plait_module *module;
  plait_device_counts counts = {options->replica_count, options->partition_count};
  PLAIT_TRY(plait_import_for(arena, job->recipe->source, counts, &module));
  job->count = module->replica_count * module->partition_count;
  return NULL;
}

static void forget_devices(plait_compile_options *options) {
  options->devices = NULL;
  options->device_count = 0;
}

/* Gives a program for one device the replicas that --devices asks for, and counts its devices. */
static plait_status settle_devices(plait_session *session, int *count) {
  const plait_command_line *line = session->line;
  plait_recipe *recipe = &session->saved.recipe;
  counting job = {recipe};
  plait_status status = plait_with_arena(count_devices, &job);

  /* A program that states no number may have collectives that make no sense for one device. */
  if (line->device_count > 1 && (status || job.count == 1)) {
    plait_status_free(status);
    recipe->options.replica_count = line->device_count;
    forget_devices(&recipe->options);
    status = plait_with_arena(count_devices, &job);
  }
  PLAIT_TRY_IN(status, "%s", line->program);
  *count = job.count;
  if (!line->device_count || line->device_count == job.count) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "%s is for %d devices, but --devices says %d",
                      line->program, job.count, line->device_count);
}

plait_status plait_session_compile(plait_session *session) {
  int count;
  if (session->line->device_count) PLAIT_TRY(settle_devices(session, &count));
  return open_on(session, NULL);
}

plait_status plait_session_load(plait_session *session) {
  drop_handles(session);
  forget_devices(
      &session->saved.recipe.options); /* whichever it was saved for, it runs on the first */

  plait_client_options options = {sizeof options, session->line->backend};
  PLAIT_TRY(settle_devices(session, &options.device_count));
  PLAIT_TRY(plait_client_create(&options, &session->client));
  return open_on(session, session->client);
}

plait_status plait_session_execute(plait_session *session, plait_profile *profile) {
  drop_results(session);
  size_t count = session->info.result_count * session->info.local_device_count;
  for (size_t i = 0; i < count; i++) PLAIT_PUSH(session->arena, session->results, NULL);

  plait_execute_options options = {sizeof options, .mode = PLAIT_SYNCHRONOUS, .profile = profile};
  plait_event *done;
  PLAIT_TRY(plait_execute(session->executable, session->arguments.items,
                          (size_t)session->arguments.count, &options, session->results.items, count,
                          &done));
  plait_status status = plait_event_wait(done);
  plait_event_release(done);
  return status;
}

static plait_status read_program(plait_arena *arena, void *context) {
  plait_session *session = context;
  const plait_command_line *line = session->line;
  session->saved.recipe = (plait_recipe){session->file, {sizeof(plait_compile_options)}};
  session->is_saved = plait_container_has_signature(session->file);
  if (session->is_saved) PLAIT_TRY(plait_saved_read(arena, session->file, &session->saved));

  plait_compile_options *options = &session->saved.recipe.options;
  PLAIT_LIST(plait_override) overrides = {0};
  for (size_t i = 0; i < options->override_count; i++) {
    PLAIT_PUSH(arena, overrides, options->overrides[i]);
  }
  PLAIT_EACH (override, line->overrides) PLAIT_PUSH(arena, overrides, override);
  options->overrides = overrides.items;
  options->override_count = (size_t)overrides.count;

  /* Unless told otherwise, `compile` brings a saved executable up to date for this machine. */
  if (line->target || line->command == plait_command_compile) options->target = line->target;
  return NULL;
}

typedef struct {
  plait_session session;
  plait_session_work *work;
} job;

static plait_status do_job(plait_arena *arena, void *context) {
  job *asked = context;
  PLAIT_TRY_IN(plait_arena_run(arena, read_program, &asked->session), "%s",
               asked->session.line->program);
  return asked->work(&asked->session);
}

plait_status plait_session_run(plait_arena *arena, const plait_command_line *line,
                               plait_session_work *work) {
  job asked = {{arena, line}, work};
  PLAIT_TRY(plait_file_read(line->program, &asked.session.file));
  plait_status status = plait_arena_run(arena, do_job, &asked);
  drop_handles(&asked.session);
  plait_profile_destroy(asked.session.profile);
  plait_free((void *)asked.session.file.data);
  return status;
}
