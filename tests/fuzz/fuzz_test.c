/* A short run of every target that needs no libFuzzer: the seeds with a few bytes changed, and the
 * inputs in found/, each of which once broke the target that its name starts with. */
#include <stdlib.h>
#include <string.h>

#include "support/programs.h"
#include "support/test.h"
#include "targets.h"

/* The copy ends where its allocation does, so that the sanitizer sees any read beyond. */
static plait_bytes mutate(plait_arena *arena, plait_bytes seed, uint64_t *random) {
  size_t size = seed.size;
  if (!random_between(random, 0, 15)) size = (size_t)random_between(random, 1, (int64_t)size);
  uint8_t *bytes = PLAIT_COPY_ARRAY(arena, uint8_t, seed.data, size);
  for (int64_t left = random_between(random, 1, 2); left > 0; left--) {
    uint8_t *byte = &bytes[random_bits(random) % size];
    const uint8_t choices[] = {*byte + 1,
                               *byte - 1,
                               *byte + 2,
                               *byte - 2,
                               (uint8_t)random_bits(random),
                               bytes[random_bits(random) % size]};
    *byte = choices[random_bits(random) % sizeof choices];
  }
  return (plait_bytes){bytes, size};
}

static void changed_seeds_are_read_or_refused(void **state) {
  int turns = getenv("PLAIT_TEST_FULL") ? 2000 : 200;
  for (const fuzz_target *target = fuzz_targets; target->name; target++) {
    fuzz_seeds seeds = target->make_seeds(*state);
    uint64_t random = 1;
    int accepted = 0;
    for (int turn = 0; turn < turns; turn++) {
      plait_bytes seed = seeds.items[turn % seeds.count];
      bool is_by_format = target->mutate && random_between(&random, 0, 1);
      accepted +=
          fuzz_once(target, (is_by_format ? target->mutate : mutate)(*state, seed, &random));
    }
    print_message("%s: %d of %d accepted\n", target->name, accepted, turns);
    assert_in_range(accepted, 1, turns - 1); /* or else the target sees too little */
  }
}

static void past_findings_stay_mended(void **state) {
  strings paths = find_files(*state, TESTS_DIR "/fuzz/found/*");
  PLAIT_EACH (path, paths) {
    const char *name = strrchr(path, '/') + 1;
    const fuzz_target *target = fuzz_targets;
    while (target->name && strncmp(name, target->name, strlen(target->name)) != 0) target++;
    assert_non_null(target->name);
    fuzz_once(target, read_file(*state, path));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(changed_seeds_are_read_or_refused),
      cmocka_unit_test(past_findings_stay_mended),
  };
  return cmocka_run_group_tests(tests, create_arena, destroy_arena);
}
