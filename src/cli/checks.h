/* The ops of StableHLO's `check` dialect, which its test programs use as ops or as custom calls.
 * They are taken out of a function, which then also returns what they look at. */
#ifndef PLAIT_CLI_CHECKS_H
#define PLAIT_CLI_CHECKS_H

#include "import/mlir.h"

typedef struct {
  const char *kind; /* such as "check.expect_eq" */
  const plait_mlir_op *op;
} plait_check;

typedef PLAIT_LIST(plait_check) plait_checks;

/* At any depth. */
bool plait_holds_checks(const plait_mlir_block *block);

/* Takes those that stand directly in the body, look at tensors and have no result. Their operands
 * follow the body's own results. */
plait_checks plait_take_checks(plait_arena *arena, plait_mlir_block *body);

/* How many results they have added. */
int plait_checks_operand_count(plait_checks checks);

/* Takes those results. The error names the first check that fails, and the element. */
plait_status plait_judge_checks(plait_arena *arena, plait_checks checks,
                                const plait_literal *operands);

/* Part 0 or 1 of an element of any type. */
double plait_literal_number(plait_literal literal, int64_t index, int part);

#endif
