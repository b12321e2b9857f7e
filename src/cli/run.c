/* plait run */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/arrays.h"
#include "cli/cases.h"
#include "cli/progress.h"
#include "cli/timeline.h"
#include "cli/words.h"
#include "ir/literal.h"

enum { MOST_PRINTED = 8 }; /* elements of a result */

static void print_element(plait_literal literal, int64_t index) {
  plait_element element = literal.shape.element, part = plait_element_part(element);
  int digits = part == PLAIT_F64 ? 17 : 9;
  if (element == PLAIT_U64) {
    printf(" %" PRIu64, (uint64_t)plait_literal_integer(literal, index));
  } else if (!plait_element_is_float(part)) {
    printf(" %" PRId64, plait_literal_integer(literal, index));
  } else {
    printf(" %.*g", digits, plait_literal_number(literal, index, 0));
    if (part != element) printf("%+.*gj", digits, plait_literal_number(literal, index, 1));
  }
}

static void print_results(plait_arena *arena, plait_arrays results) {
  PLAIT_EACH (result, results) {
    printf("result%d: %s", result_at, plait_shape_string(arena, result.shape));
    int64_t count = result.shape.element == PLAIT_TOKEN ? 0 : plait_shape_count(result.shape);
    for (int64_t i = 0; i < plait_min(count, MOST_PRINTED); i++) {
      print_element((plait_literal){result.shape, result.data}, i);
    }
    printf("%s\n", count > MOST_PRINTED ? " ..." : "");
  }
}

static plait_status write_results(plait_arena *arena, const char *folder, plait_arrays results) {
  PLAIT_EACH (result, results) {
    if (result.shape.element == PLAIT_TOKEN) continue;
    const char *path = plait_arena_printf(arena, "%s/result%d.npy", folder, result_at);
    PLAIT_TRY(plait_file_write(path, plait_npy_write(arena, result)));
  }
  return NULL;
}

/* The run that is timed is a second one, since the first pays for fresh memory and new threads. */
static plait_status write_profile(plait_session *session, plait_arrays arguments) {
  plait_profile_destroy(session->profile);
  session->profile = NULL;
  PLAIT_TRY(plait_profile_create(&session->profile));
  PLAIT_TRY(plait_place_arguments(session, arguments));
  plait_progress_begin("profiling");
  PLAIT_TRY(plait_session_execute(session, session->profile));

  plait_timeline timeline;
  const plait_command_line *line = session->line;
  PLAIT_TRY(plait_timeline_read(session, &timeline));
  if (line->trace) PLAIT_TRY(plait_file_write(line->trace, plait_timeline_trace(&timeline)));
  if (line->report) {
    plait_peaks peaks;
    PLAIT_TRY(plait_measure_peaks(session->arena, session->client, &peaks));
    PLAIT_TRY(plait_file_write(line->report, plait_timeline_report(&timeline, peaks)));
  }
  plait_progress_end();
  return NULL;
}

/* Each replica's part of the results must pass. */
static plait_status judge(const plait_session *session, plait_checks checks,
                          const plait_array *operands) {
  int count = plait_checks_operand_count(checks), replicas = session->info.replica_count;
  plait_literal *literals = PLAIT_NEW_ARRAY(session->arena, plait_literal, count);
  for (int replica = 0; replica < replicas; replica++) {
    for (int i = 0; i < count; i++) {
      plait_shape shape = operands[i].shape;
      if (replicas > 1 && shape.rank) {
        shape = (plait_shape){shape.element, shape.rank - 1, shape.dims + 1};
      }
      const uint8_t *data = operands[i].data;
      literals[i] = (plait_literal){shape, data + replica * plait_shape_bytes(shape)};
    }
    plait_status status = plait_judge_checks(session->arena, checks, literals);
    if (status) return replicas > 1 ? plait_status_wrap(status, "replica %d", replica) : status;
  }
  return NULL;
}

static plait_status run_case(plait_session *session, const plait_case *job) {
  const plait_command_line *line = session->line;
  if (job->refusal) return plait_status_create(PLAIT_INVALID_ARGUMENT, job->refusal);
  session->saved.recipe.source = job->source;
  if (!session->is_saved) session->saved.recipe.options.replica_count = 0; /* an earlier case's */
  plait_arrays arguments, results;
  PLAIT_TRY(plait_session_load(session));
  PLAIT_TRY(plait_read_arguments(session, line->is_random, &arguments));
  if (line->output && mkdir(line->output, 0777) && errno != EEXIST) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "cannot make the folder %s: %s", line->output,
                        strerror(errno));
  }
  PLAIT_TRY(plait_place_arguments(session, arguments));

  plait_progress_begin("running");
  PLAIT_TRY(plait_session_execute(session, NULL));
  PLAIT_TRY(plait_fetch_results(session, &results));
  plait_progress_end();

  results.count -= plait_checks_operand_count(job->checks);
  if (line->output) {
    PLAIT_TRY(write_results(session->arena, line->output, results));
  } else {
    print_results(session->arena, results);
  }
  if (line->report || line->trace) PLAIT_TRY(write_profile(session, arguments));
  return job->checks.count ? judge(session, job->checks, results.items + results.count) : NULL;
}

static plait_status run(plait_session *session) {
  const plait_command_line *line = session->line;
  plait_cases cases = {0};
  if (!session->is_saved)
    cases = plait_find_cases(session->arena, session->file, line->device_count);
  if (!cases.count) return run_case(session, &(plait_case){session->saved.recipe.source});
  if (cases.count > 1 && (line->output || line->report || line->trace)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT,
                        "%s has %d functions with checks, which cannot share the files to write",
                        line->program, cases.count);
  }

  int failed = 0;
  PLAIT_EACH (job, cases) {
    plait_status status = run_case(session, &job);
    plait_progress_end();
    const char *name = plait_as_plain(session->arena, job.name);
    printf("%s %s%s%s\n", status ? "FAILED" : "passed", name, status ? ": " : "",
           status ? plait_status_message(status) : "");
    failed += status != NULL;
    plait_status_free(status);
  }
  if (!failed) return NULL;
  return plait_errorf(PLAIT_FAILED_PRECONDITION, "%s: %d of %d functions with checks failed",
                      line->program, failed, cases.count);
}

plait_status plait_command_run(plait_arena *arena, const plait_command_line *line) {
  return plait_session_run(arena, line, run);
}
