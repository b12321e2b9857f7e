/* intrinsics.h does most of it. The three kinds of line that no macro can reach are rewritten, each
 * to one line: a kernel's heading, a shared array, and an instruction of PTX. What the host's
 * compiler makes is kept by the hash of its input. */
#include "doubles/cuda/translate.h"

#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "doubles/double.h"

/* With the checks, anything that C leaves undefined stops the test. */
static char *const command[] = {
    HOST_COMPILER,
    "-O0",
    "-pipe",
    "-fPIC",
    "-shared",
    "-nostdlib",
    "-ffp-contract=off",
    "-fno-asynchronous-unwind-tables",
    "-Werror=implicit-function-declaration",
    "-Wno-div-by-zero",
    "-Wno-overflow",
    "-Wno-shift-count-negative",
    "-Wno-shift-count-overflow",
    "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,float-cast-overflow",
    "-fsanitize=alignment", /* which a GPU faults on, and this machine would let pass */
    "-fsanitize-undefined-trap-on-error",
#ifdef __SANITIZE_ADDRESS__
    "-fsanitize=address",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
#endif
    "-I",
    DOUBLE_SOURCES,
};

enum { COMMAND_LENGTH = sizeof command / sizeof *command };

static bool has_before(const char *text, const char *word, const char *end) {
  return memmem(text, (size_t)(end - text), word, strlen(word)) != NULL;
}

/* Every parameter is an address. */
static bool translate_heading(const char *line, const char *rest, FILE *out, FILE *entries) {
  char name[256], threads[16];
  int length = 0;
  if (sscanf(line, "extern \"C\" __global__ void __launch_bounds__(%15[0-9]) %255[^(](%n", threads,
             name, &length) != 2) {
    return false;
  }
  const char *parameters = line + length, *end = strstr(rest - 1, "\n}");
  CUDA_DOUBLE_REQUIRE(end, "the kernel %s has no end", name);
  int count = 0;
  for (const char *at = parameters; (at = strchr(at, '*')); at++) count++;
  fprintf(out, "static void %s(gpu_thread *self%s%s\n", name, count ? ", " : "", parameters);

  fprintf(entries, "static void %s_run(gpu_thread *self, void *const *at) { %s(self", name, name);
  for (int i = 0; i < count; i++) fprintf(entries, ", at[%d]", i);
  bool meets = has_before(rest, "__sync", end) || has_before(rest, "__shfl", end);
  fprintf(entries, "); }\nconst gpu_entry %s_entry = {%s_run, %d, %s, %d};\n", name, name, count,
          threads, meets);
  return true;
}

static bool translate_shared(const char *line, FILE *out) {
  char name[64], size[32];
  if (sscanf(line, " __shared__ __align__(16) char %63[^[][%31[0-9]];", name, size) != 2) {
    return false;
  }
  fprintf(out, "char *%s = self->shared(self, %s);\n", name, size);
  return true;
}

static bool translate_instruction(const char *line, FILE *out) {
  char name[64], result[64], operand[64];
  if (sscanf(line, " asm(\"%63s %%0, %%1;\" : \"=%*c\"(%63[^)]) : \"%*c\"(%63[^)]));", name, result,
             operand) != 3) {
    return false;
  }
  for (char *dot; (dot = strchr(name, '.'));) *dot = '_';
  fprintf(out, "%s = ptx_%s(%s);\n", result, name, operand);
  return true;
}

static char *translate(const char *source) {
  char *text = NULL, *tail = NULL;
  size_t text_size, tail_size;
  FILE *out = open_memstream(&text, &text_size), *entries = open_memstream(&tail, &tail_size);
  fputs("#include \"intrinsics.h\"\n#line 1\n", out);
  while (*source) {
    size_t length = strcspn(source, "\n");
    char *line = strndup(source, length);
    source += length + (source[length] == '\n');
    if (!translate_heading(line, source, out, entries) && !translate_shared(line, out) &&
        !translate_instruction(line, out)) {
      fprintf(out, "%s\n", line);
    }
    free(line);
  }
  fclose(entries);
  fputs(tail, out);
  fclose(out);
  free(tail);
  return text;
}

static bool run_compiler(char *input, char *output) {
  char *arguments[COMMAND_LENGTH + 6] = {[COMMAND_LENGTH] = input, "-o", output, "-lm", "-lgcc"};
  memcpy(arguments, command, sizeof command);
  pid_t child;
  int status = 0;
  return !posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) &&
         waitpid(child, &status, 0) == child && status == 0;
}

/* Source that fails stays, for the compiler's messages to point into. */
static bool build(const char *text, const char *path) {
  char input[PATH_MAX], output[PATH_MAX];
  snprintf(input, sizeof input, "%s/%d.c", DOUBLE_CACHE, gettid());
  snprintf(output, sizeof output, "%s/%d.so", DOUBLE_CACHE, gettid());
  mkdir(DOUBLE_CACHE, 0777);
  FILE *file = fopen(input, "w");
  CUDA_DOUBLE_REQUIRE(file, "%s cannot be written", input);
  fputs(text, file);
  fclose(file);
  return run_compiler(input, output) && !unlink(input) && !rename(output, path);
}

void *compile_for_host(const char *source) {
  char *text = translate(source), path[PATH_MAX];
  uint64_t hash = plait_hash_bytes(plait_hash_string(INTRINSICS_HASH), text, strlen(text));
  for (int i = 0; i < COMMAND_LENGTH; i++) {
    hash = plait_hash_mix(hash, plait_hash_string(command[i]));
  }
  snprintf(path, sizeof path, "%s/%016" PRIx64 ".so", DOUBLE_CACHE, hash);
  bool exists = access(path, F_OK) == 0 || build(text, path);
  free(text);
  return exists ? dlopen(path, RTLD_NOW) : NULL;
}
