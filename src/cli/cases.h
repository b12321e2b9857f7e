/* A test file of StableHLO's has parts between lines of `// -----`, and in them functions with
 * checks. Each of those is a case: a program of its own, with the checks taken out. */
#ifndef PLAIT_CLI_CASES_H
#define PLAIT_CLI_CASES_H

#include "cli/checks.h"

typedef struct {
  plait_bytes source;
  const char *name;
  plait_checks checks;
  const char *refusal; /* why it has no source, or NULL */
} plait_case;

typedef PLAIT_LIST(plait_case) plait_cases;

/* An ordinary program has none. A case for one device gets `replica_count` replicas, unless that is
 * 0. */
plait_cases plait_find_cases(plait_arena *arena, plait_bytes file, int replica_count);

#endif
