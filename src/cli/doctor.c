/* plait doctor. A missing engine is no failure, but a setting that would stop every program is. */
#include <unistd.h>

#include "api/engines.h"
#include "base/build.h"
#include "base/machine.h"
#include "base/pool.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/words.h"
#include "cpu/isa.h"

static const char *list_instruction_sets(plait_arena *arena, const char *quote) {
  plait_text text = {arena};
  for (plait_isa isa = PLAIT_ISA_PORTABLE; isa < PLAIT_ISA_COUNT; isa++) {
    if (!plait_isa_is_available(isa)) continue;
    plait_text_printf(&text, "%s%s%s%s", text.size ? ", " : "", quote, plait_isa_name(isa), quote);
  }
  return plait_text_string(&text);
}

static void print_text(plait_arena *arena, plait_isa isa, plait_engines engines) {
  printf("Plait     %s, build %s\n", plait_version(), plait_build_id);
  printf("CPU       uses %s, and has %s\n", plait_isa_name(isa), list_instruction_sets(arena, ""));
  printf("threads   %d; affinity and the container's quota allow %d of %ld CPUs\n",
         plait_pool_threads(), plait_machine_cpus(), sysconf(_SC_NPROCESSORS_ONLN));
  printf("memory    %s\n", plait_as_quantity(arena, (double)plait_machine_memory(), "B"));
  PLAIT_EACH (engine, engines) {
    printf("%-9s %s for %s: %s\n", engine.name, engine.found ? "ready" : "NOT READY",
           engine.purpose, engine.found ? engine.found : engine.problem);
  }
}

static void print_json(plait_arena *arena, plait_isa isa, plait_engines engines) {
  printf(
      "{\"version\": \"%s\", \"build\": \"%s\", \"instruction_set\": \"%s\", "
      "\"instruction_sets\": [%s],\n\"threads\": %d, \"cpus\": %d, \"memory_bytes\": %" PRId64
      ", \"engines\": {",
      plait_version(), plait_build_id, plait_isa_name(isa), list_instruction_sets(arena, "\""),
      plait_pool_threads(), plait_machine_cpus(), plait_machine_memory());
  PLAIT_EACH (engine, engines) {
    printf("%s\n  \"%s\": {\"found\": %s, \"problem\": %s}", engine_at ? "," : "", engine.name,
           plait_as_json(arena, engine.found), plait_as_json(arena, engine.problem));
  }
  printf("}}\n");
}

plait_status plait_command_doctor(plait_arena *arena, const plait_command_line *line) {
  plait_isa isa;
  PLAIT_TRY(plait_pool_check_environment());
  PLAIT_TRY(plait_isa_choose(&isa));
  (line->is_json ? print_json : print_text)(arena, isa, plait_find_engines(arena));
  return NULL;
}
