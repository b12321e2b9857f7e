/* plait bench */
#include <stdlib.h>

#include "base/thread.h"
#include "cli/arrays.h"
#include "cli/progress.h"
#include "cli/words.h"

enum { FEWEST_RUNS = 3, MOST_RUNS = 1 << 20 };

typedef PLAIT_LIST(int64_t) durations;

static int compare_durations(const void *a, const void *b) {
  int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
  return (x > y) - (x < y);
}

/* Donated arguments are used up, so they are placed anew, off the clock. */
static plait_status time_one(plait_session *session, plait_arrays arguments, int64_t *duration) {
  const plait_executable_info *info = &session->info;
  if (!session->arguments.count || info->device_memory.donated_bytes ||
      info->host_memory.donated_bytes) {
    PLAIT_TRY(plait_place_arguments(session, arguments));
  }
  int64_t start = plait_now();
  PLAIT_TRY(plait_session_execute(session, NULL));
  *duration = plait_now() - start;
  return NULL;
}

static void print_times(const plait_session *session, int64_t first, durations sorted) {
  plait_arena *arena = session->arena;
  const struct {
    const char *name;
    int64_t nanoseconds;
  } figures[] = {
      {"load", session->load_nanoseconds},
      {"first", first},
      {"best", sorted.items[0]},
      {"median", sorted.items[sorted.count / 2]},
      {"worst", sorted.items[sorted.count - 1]},
  };
  bool is_json = session->line->is_json;
  for (size_t i = 0; i < PLAIT_COUNT_OF(figures); i++) {
    double nanoseconds = (double)figures[i].nanoseconds;
    if (is_json) {
      printf("%s\"%s_seconds\": %.9f, ", i ? "" : "{", figures[i].name, nanoseconds * 1e-9);
    } else {
      printf("%-7s %s\n", figures[i].name, plait_as_time(arena, nanoseconds));
    }
  }
  printf(is_json ? "\"runs\": %d}\n" : "runs    %d\n", sorted.count);
}

static plait_status bench(plait_session *session) {
  const plait_command_line *line = session->line;
  plait_arrays arguments;
  PLAIT_TRY(plait_session_load(session));
  PLAIT_TRY(plait_read_arguments(session, line->is_random || !line->inputs.count, &arguments));

  plait_progress_begin("timing");
  int64_t first, next;
  PLAIT_TRY(time_one(session, arguments, &first));
  durations all = {0};
  int64_t deadline = plait_now() + (int64_t)((line->seconds > 0 ? line->seconds : 1) * 1e9);
  while (all.count < FEWEST_RUNS || (all.count < MOST_RUNS && plait_now() < deadline)) {
    PLAIT_TRY(time_one(session, arguments, &next));
    PLAIT_PUSH(session->arena, all, next);
  }
  plait_progress_end();

  qsort(all.items, (size_t)all.count, sizeof *all.items, compare_durations);
  print_times(session, first, all);
  return NULL;
}

plait_status plait_command_bench(plait_arena *arena, const plait_command_line *line) {
  return plait_session_run(arena, line, bench);
}
