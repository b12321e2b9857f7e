/* libFuzzer's way in: fuzzer --target=NAME CORPUS [libFuzzer's flags]. It puts its seeds in CORPUS
 * if that is a folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "targets.h"

int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

static const fuzz_target *target;

static plait_status write_seeds(plait_arena *arena, void *folder) {
  fuzz_seeds seeds = target->make_seeds(arena);
  PLAIT_EACH (seed, seeds) {
    PLAIT_TRY(
        plait_file_write(plait_arena_printf(arena, "%s/seed%d", (char *)folder, seed_at), seed));
  }
  return NULL;
}

int LLVMFuzzerInitialize(const int *count, char ***words) {
  const char *name = *count > 2 ? strchr((*words)[1], '=') : NULL;
  for (target = fuzz_targets; name && target->name; target++) {
    if (strcmp(target->name, name + 1) != 0) continue;
    plait_status_free(plait_with_arena(write_seeds, (*words)[2]));
    return 0;
  }
  fprintf(stderr, "usage: fuzzer --target=NAME CORPUS [FLAG ...]\n");
  exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_once(target, (plait_bytes){data, size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  if (!target->mutate || seed % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
  plait_arena *arena = plait_arena_create();
  plait_bytes changed = target->mutate(arena, (plait_bytes){data, size}, &(uint64_t){seed});
  if (changed.size && changed.size <= capacity) {
    size = changed.size;
    memmove(data, changed.data, size);
  }
  plait_arena_destroy(arena);
  return size;
}
