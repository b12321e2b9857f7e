#include "cli/command_line.h"

#include <stdlib.h>
#include <string.h>

#include "base/sharding.h"

enum { COMPILE = 1, RUN = 2, INSPECT = 4, BENCH = 8, DOCTOR = 16 };
enum { WITH_PROGRAM = COMPILE | RUN | INSPECT | BENCH, WITH_INPUTS = RUN | BENCH };

typedef struct {
  const char *name;
  int bit;
  plait_command *run;
  const char *operands, *help;
} command;

static const command commands[] = {
    {"compile", COMPILE, plait_command_compile, " PROGRAM -o FILE",
     "Compile a program, and save the executable"},
    {"run", RUN, plait_command_run, " PROGRAM [ARGUMENT.npy ...]", "Run a program"},
    {"inspect", INSPECT, plait_command_inspect, " PROGRAM",
     "Show a program's signature, memory, cost, cliques and thunks"},
    {"bench", BENCH, plait_command_bench, " PROGRAM [ARGUMENT.npy ...]",
     "Time a program, on random arguments if none are given"},
    {"doctor", DOCTOR, plait_command_doctor, "", "Show what Plait finds on this machine"},
    {NULL},
};

typedef enum { SWITCH, TEXT, COUNT, SECONDS, OVERRIDE } flag_type;

typedef struct {
  const char *name, *value;
  int commands;
  flag_type type;
  size_t at;
  const char *help;
} flag;

#define AT(member) offsetof(plait_command_line, member)
static const flag flags[] = {
    {"output", "FILE", COMPILE, TEXT, AT(output), "Where to save it (also -o)"},
    {"output", "FOLDER", RUN, TEXT, AT(output),
     "Write result0.npy and so on there, instead of printing (also -o)"},
    {"random", NULL, WITH_INPUTS, SWITCH, AT(is_random),
     "Make up the arguments that are not given"},
    {"report", "FILE", RUN, TEXT, AT(report), "Write a profile, as one HTML page"},
    {"trace", "FILE", RUN, TEXT, AT(trace), "Write the timeline, as JSON for Perfetto"},
    {"seconds", "S", BENCH, SECONDS, AT(seconds), "How long to keep running it (default 1)"},
    {"devices", "N", WITH_PROGRAM, COUNT, AT(device_count),
     "Run N replicas of a program for one device"},
    {"backend", "NAME", WITH_INPUTS, TEXT, AT(backend),
     "cpu or cuda (default PLAIT_BACKEND, or cpu)"},
    {"target", "NAME", COMPILE | INSPECT, TEXT, AT(target),
     "Compile for another machine, such as avx512, neon or sm_90"},
    {"option", "NAME=VALUE", WITH_PROGRAM, OVERRIDE, 0, "Set a compile option; may be repeated"},
    {"recompile", NULL, WITH_PROGRAM, SWITCH, AT(recompiles),
     "Use only the StableHLO of a saved executable"},
    {"json", NULL, INSPECT | BENCH | DOCTOR, SWITCH, AT(is_json), "Print JSON"},
    {NULL},
};
#undef AT

static const char about_programs[] =
    "\nA PROGRAM is StableHLO, as text or bytecode, or a saved executable.\n";

static void print_help(void) {
  printf("Usage: plait COMMAND [OPTION ...]\n\nCompiles and runs StableHLO programs.\n\n");
  for (const command *each = commands; each->name; each++) {
    printf("  %-9s %s\n", each->name, each->help);
  }
  printf(
      "%s`plait COMMAND --help` lists the options, and `plait --version` gives the version.\n"
      "The exit code is 0 for success, 1 for a failure and 2 for a mistake in the usage.\n",
      about_programs);
}

static void print_command_help(plait_arena *arena, const command *chosen) {
  printf("Usage: plait %s%s [OPTION ...]\n\n%s.\n\n", chosen->name, chosen->operands, chosen->help);
  for (const flag *each = flags; each->name; each++) {
    if (!(each->commands & chosen->bit)) continue;
    const char *usage =
        plait_arena_printf(arena, "%s %s", each->name, each->value ? each->value : "");
    printf("  --%-18s %s\n", usage, each->help);
  }
  if (chosen->bit & WITH_PROGRAM) printf("%s", about_programs);
}

static plait_status wrong_value(const flag *given, const char *wanted, const char *value) {
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "--%s wants %s, but got \"%s\"", given->name, wanted,
                      value);
}

static plait_status set_flag(plait_arena *arena, const flag *given, const char *value,
                             plait_command_line *line) {
  void *field = (char *)line + given->at;
  const char *equals = strchr(value, '=');
  char *end;
  double number = strtod(value, &end);
  switch (given->type) {
    case SWITCH:
      *(bool *)field = true;
      return NULL;
    case TEXT:
      *(const char **)field = value;
      return *value ? NULL : wrong_value(given, given->value, value);
    case COUNT:
      if (value[strspn(value, "0123456789")] || number < 1 || number > PLAIT_MAX_DEVICES) {
        return wrong_value(given, "a whole number from 1 to 65536", value);
      }
      *(int *)field = (int)number;
      return NULL;
    case SECONDS:
      *(double *)field = number;
      return !*end && number > 0 && number < 1e9 ? NULL
                                                 : wrong_value(given, "a positive number", value);
    default:
      if (!equals || equals == value) return wrong_value(given, given->value, value);
      const char *name = plait_arena_printf(arena, "%.*s", (int)(equals - value), value);
      PLAIT_PUSH(arena, line->overrides, (plait_override){name, .value.string = equals + 1});
      return NULL;
  }
}

/* Takes "--name value" or "--name=value" at `*word`, and leaves that at the last word taken. */
static plait_status parse_flag(plait_arena *arena, const command *chosen, char ***word,
                               plait_command_line *line) {
  const char *text = strcmp(**word, "-o") ? **word : "--output";
  size_t size = strcspn(text, "=");
  const char *name = plait_arena_printf(arena, "%.*s", (int)size, text);
  const char *value = text[size] ? text + size + 1 : NULL;

  const flag *found = flags;
  while (found->name && (!(found->commands & chosen->bit) || name[1] != '-' ||
                         strcmp(name + 2, found->name) != 0)) {
    found++;
  }
  if (!found->name) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "%s has no option %s", chosen->name, name);
  }
  if (found->type == SWITCH) {
    return value ? wrong_value(found, "no value", value) : set_flag(arena, found, "", line);
  }
  if (!value && !(*word)[1]) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "%s must be followed by %s", name, found->value);
  }
  return set_flag(arena, found, value ? value : *++*word, line);
}

static plait_status add_operand(plait_arena *arena, const command *chosen, const char *word,
                                plait_command_line *line) {
  if (chosen->bit & WITH_PROGRAM && !line->program) {
    line->program = word;
  } else if (chosen->bit & WITH_INPUTS) {
    PLAIT_PUSH(arena, line->inputs, word);
  } else {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "%s has no use for \"%s\"", chosen->name, word);
  }
  return NULL;
}

static bool asks_for_help(const char *word) {
  return !strcmp(word, "--help") || !strcmp(word, "-h");
}

static plait_status parse_command(plait_arena *arena, const command *chosen, char **word,
                                  plait_command_line *line) {
  for (bool takes_flags = true; *word; word++) {
    if (!takes_flags || **word != '-' || !(*word)[1]) {
      PLAIT_TRY(add_operand(arena, chosen, *word, line));
    } else if (asks_for_help(*word)) {
      print_command_help(arena, chosen);
      return NULL;
    } else if (!strcmp(*word, "--")) {
      takes_flags = false;
    } else {
      PLAIT_TRY(parse_flag(arena, chosen, &word, line));
    }
  }
  if ((chosen->bit & WITH_PROGRAM && !line->program) || (chosen->bit == COMPILE && !line->output)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the usage is: plait %s%s", chosen->name,
                        chosen->operands);
  }
  line->command = chosen->run;
  return NULL;
}

plait_status plait_command_line_parse(plait_arena *arena, char **words, plait_command_line *line) {
  *line = (plait_command_line){0};
  if (!*words) return plait_errorf(PLAIT_INVALID_ARGUMENT, "a command is missing");
  if (asks_for_help(*words)) {
    print_help();
    return NULL;
  }
  if (!strcmp(*words, "--version")) {
    printf("plait %s\n", plait_version());
    return NULL;
  }
  for (const command *each = commands; each->name; each++) {
    if (!strcmp(each->name, *words)) return parse_command(arena, each, words + 1, line);
  }
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no command \"%s\"", *words);
}
