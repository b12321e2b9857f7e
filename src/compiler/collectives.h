/* What the compiler's parts need to know about collectives. */
#ifndef PLAIT_COMPILER_COLLECTIVES_H
#define PLAIT_COMPILER_COLLECTIVES_H

#include "ir/ir.h"
#include "plait/collectives.h"

/* Whether it is one that can be grouped with others, and overlap other work. */
static inline bool plait_is_plain_collective(const plait_op *op) {
  return plait_op_has_trait(op, PLAIT_COLLECTIVE) && op->code != PLAIT_OP_RAGGED_ALL_TO_ALL;
}

/* Whether process groups have the reduction that the op's region describes. */
bool plait_find_reduction(const plait_op *op, plait_reduction *reduction);

#endif
