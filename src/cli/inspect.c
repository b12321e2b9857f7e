/* plait inspect */
#include "base/table.h"
#include "cli/arrays.h"
#include "cli/words.h"
#include "runtime/executable.h"
#include "runtime/thunks/clique_thunk.h"

typedef PLAIT_LIST(const char *) strings;

typedef struct {
  const plait_session *session;
  plait_arena *arena;
  plait_analysis analysis;
  strings cliques; /* each as "[0, 2]" */
  plait_table known_cliques;
} findings;

/* Cliques */

static void add_clique(findings *f, plait_clique_key key) {
  plait_text text = {f->arena};
  for (int i = 0; i < key.size; i++) {
    plait_text_printf(&text, "%s%d%s", i ? ", " : "[", key.positions ? key.positions[i] : i,
                      i + 1 < key.size ? "" : "]");
  }
  if (!plait_table_add_string(f->arena, &f->known_cliques, text.data)) return;
  PLAIT_PUSH(f->arena, f->cliques, text.data);
}

static plait_status add_cliques(plait_thunk **place, void *context) {
  findings *f = context;
  if ((*place)->vtable->prepare != plait_clique_thunk_prepare) return NULL;
  const plait_executable_info *info = &f->session->info;
  plait_seat seat = {.replica_count = info->replica_count,
                     .partition_count = info->partition_count};
  for (; seat.position < plait_seat_count(&seat); seat.position++) {
    plait_clique_key key = plait_clique_thunk_key((const plait_clique_thunk *)*place, &seat);
    bool is_first_member = key.size && seat.position == (key.positions ? key.positions[0] : 0);
    if (is_first_member) add_clique(f, key);
  }
  return NULL;
}

/* Figures. Their keys in JSON are the names of the fields in plait.h. */

typedef struct {
  const char *name, *key;
  double value;
} figure;

static void print_figures(const findings *f, const char *title, const char *unit,
                          const figure *figures) {
  bool is_json = f->session->line->is_json;
  printf(is_json ? ",\n\"%s\": {" : "\n%s\n", title);
  for (const figure *each = figures; each->name; each++) {
    if (is_json) {
      printf("\"%s\": %.0f%s", each->key, each->value, each[1].name ? ", " : "}");
    } else {
      printf("  %-16s %s\n", each->name, plait_as_quantity(f->arena, each->value, unit));
    }
  }
}

static void print_memory(const findings *f, const char *title, plait_memory_stats stats) {
  const figure figures[] = {
      {"code", "code_bytes", (double)stats.code_bytes},
      {"constants", "constant_bytes", (double)stats.constant_bytes},
      {"parameters", "parameter_bytes", (double)stats.parameter_bytes},
      {"results", "result_bytes", (double)stats.result_bytes},
      {"donated", "donated_bytes", (double)stats.donated_bytes},
      {"scratch", "scratch_bytes", (double)stats.scratch_bytes},
      {"peak", "peak_bytes", (double)stats.peak_bytes},
      {NULL},
  };
  print_figures(f, title, "B", figures);
}

static void print_memory_and_cost(const findings *f) {
  const plait_executable_info *info = &f->session->info;
  print_memory(f, "device_memory", info->device_memory);
  if (f->session->line->is_json || info->host_memory.peak_bytes) {
    print_memory(f, "host_memory", info->host_memory);
  }
  plait_cost cost = f->analysis.cost;
  const figure figures[] = {{"flops", "flops", cost.flops},
                            {"transcendentals", "transcendentals", cost.transcendentals},
                            {"bytes accessed", "bytes_accessed", cost.bytes_accessed},
                            {NULL}};
  print_figures(f, "cost", "", figures);
}

/* The signature */

static const char *list_dims(plait_arena *arena, plait_shape shape) {
  plait_text text = {arena};
  for (int d = 0; d < shape.rank; d++) {
    plait_text_printf(&text, "%s%" PRId64, d ? ", " : "", shape.dims[d]);
  }
  return plait_text_string(&text);
}

static void print_ends(const findings *f, bool are_results) {
  const plait_executable_info *info = &f->session->info;
  bool is_json = f->session->line->is_json;
  printf(is_json ? ",\n\"%s\": [" : "\n%s\n", are_results ? "results" : "parameters");
  for (size_t i = 0; i < (are_results ? info->result_count : info->parameter_count); i++) {
    plait_shape tile = (are_results ? info->results : info->parameters)[i];
    plait_shape whole = (are_results ? plait_whole_result : plait_whole_parameter)(f->session, i);
    if (is_json) {
      printf("%s\n  {\"type\": \"%s\", \"shape\": [%s], \"tile\": [%s]}", i ? "," : "",
             plait_elements[tile.element].name, list_dims(f->arena, whole),
             list_dims(f->arena, tile));
    } else if (plait_shape_equal(tile, whole)) {
      printf("  %-3zu %s\n", i, plait_shape_string(f->arena, whole));
    } else {
      printf("  %-3zu %s, in tiles of %s\n", i, plait_shape_string(f->arena, whole),
             plait_shape_string(f->arena, tile));
    }
  }
  if (is_json) printf("]");
}

/* The two forms */

static const char *describe_origin(const findings *f) {
  const char *why = f->session->info.why_recompiled;
  if (!f->session->is_saved) return "StableHLO";
  return why ? plait_arena_printf(f->arena, "a saved executable, recompiled because %s",
                                  plait_as_plain(f->arena, why))
             : "a saved executable, with its own thunks";
}

static void print_text(const findings *f) {
  const plait_executable_info *info = &f->session->info;
  plait_arena *arena = f->arena;
  printf("name         %s\nfingerprint  %016" PRIx64
         "\nfrom         %s\nfor          %s\n"
         "replicas     %d\npartitions   %d\n",
         plait_as_plain(arena, info->name), info->fingerprint, describe_origin(f),
         f->session->executable->device->description, info->replica_count, info->partition_count);
  print_ends(f, false);
  print_ends(f, true);
  print_memory_and_cost(f);

  if (f->cliques.count) printf("\ncliques\n");
  PLAIT_EACH (clique, f->cliques) printf("  %s\n", clique);
  printf("\nthunks\n");
  for (size_t i = 0; i < f->analysis.thunk_count; i++) {
    plait_thunk_info thunk = f->analysis.thunks[i];
    printf("  %-3zu %*s%s%s%s%s%s\n", i, 2 * thunk.depth, "", thunk.kind, *thunk.details ? " " : "",
           plait_as_plain(arena, thunk.details), *thunk.source ? " at " : "",
           plait_as_plain(arena, thunk.source));
  }
}

static void print_json(const findings *f) {
  const plait_executable_info *info = &f->session->info;
  plait_arena *arena = f->arena;
  bool is_saved = f->session->is_saved;
  printf("{\"name\": %s, \"fingerprint\": \"%016" PRIx64
         "\", \"device\": %s,\n"
         "\"is_saved\": %s, \"why_recompiled\": %s, \"replicas\": %d, \"partitions\": %d",
         plait_as_json(arena, info->name), info->fingerprint,
         plait_as_json(arena, f->session->executable->device->description),
         is_saved ? "true" : "false", plait_as_json(arena, is_saved ? info->why_recompiled : NULL),
         info->replica_count, info->partition_count);
  print_ends(f, false);
  print_ends(f, true);
  print_memory_and_cost(f);

  printf(",\n\"cliques\": [");
  PLAIT_EACH (clique, f->cliques) printf("%s%s", clique_at ? ", " : "", clique);
  printf("],\n\"thunks\": [");
  for (size_t i = 0; i < f->analysis.thunk_count; i++) {
    plait_thunk_info thunk = f->analysis.thunks[i];
    printf(
        "%s\n  {\"kind\": \"%s\", \"details\": %s, \"source\": %s, \"depth\": %d, "
        "\"flops\": %.0f, \"transcendentals\": %.0f, \"bytes_accessed\": %.0f, "
        "\"live_bytes\": %zu}",
        i ? "," : "", thunk.kind, plait_as_json(arena, thunk.details),
        plait_as_json(arena, thunk.source), thunk.depth, thunk.cost.flops,
        thunk.cost.transcendentals, thunk.cost.bytes_accessed, thunk.live_bytes);
  }
  printf("]}\n");
}

static plait_status inspect(plait_session *session) {
  findings f = {session, session->arena, {sizeof f.analysis}};
  PLAIT_TRY(plait_session_compile(session));
  PLAIT_TRY(plait_executable_analyze(session->executable, &f.analysis));
  PLAIT_TRY(plait_thunk_visit(&session->executable->program->root, add_cliques, &f));
  (session->line->is_json ? print_json : print_text)(&f);
  return NULL;
}

plait_status plait_command_inspect(plait_arena *arena, const plait_command_line *line) {
  return plait_session_run(arena, line, inspect);
}
