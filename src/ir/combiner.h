/* What can be told about a reduction from its region, the combiner. */
#ifndef PLAIT_IR_COMBINER_H
#define PLAIT_IR_COMBINER_H

#include "ir/ir.h"

/* The commutative op that a region applies to its two parameters if it does nothing else, or
 * PLAIT_OP_COUNT. */
plait_opcode plait_region_lone_op(const plait_block *region);

/* Whether the op is an add, a multiply or an xor, to which a repeated operand matters. */
bool plait_counts_repeats(plait_opcode code);

/* Whether the region is that of argmax or argmin, on a value and its position. */
bool plait_combiner_finds_extreme(const plait_block *region);

/* Whether the elements may be combined in any order. StableHLO asks a region to be associative
 * only, so one that is not known to commute takes them from left to right. */
bool plait_combiner_commutes(const plait_block *region);

/* Whether a reduce gives the same result however often its initial values are mixed in. StableHLO
 * promises that for all, but users expect a sum that starts at 5 to add 5 once. */
bool plait_reduce_may_repeat_initial(const plait_op *op);

#endif
