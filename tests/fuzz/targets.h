/* A target for each reader of outside bytes. Each carries on as far as loading, and accepts any
 * failure that is a status. None executes what it has read. */
#ifndef PLAIT_TESTS_FUZZ_TARGETS_H
#define PLAIT_TESTS_FUZZ_TARGETS_H

#include "base/list.h"

typedef PLAIT_LIST(plait_bytes) fuzz_seeds;

typedef struct {
  const char *name;
  fuzz_seeds (*make_seeds)(plait_arena *);
  plait_status (*run)(plait_arena *, plait_bytes input); /* inside plait_arena_run() */
  /* Optional: a mutation that knows the format. */
  plait_bytes (*mutate)(plait_arena *, plait_bytes input, uint64_t *random);
} fuzz_target;

/* Ends with a row of zeros. */
extern const fuzz_target fuzz_targets[];

/* Returns whether the input was accepted. */
bool fuzz_once(const fuzz_target *target, plait_bytes input);

#endif
