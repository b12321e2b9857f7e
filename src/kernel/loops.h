/* Rewrites of loops that any back end's schedule may use. Each returns its argument if it finds
 * nothing to do, and keeps every result bit for bit, apart from the order within a reduce. */
#ifndef PLAIT_KERNEL_LOOPS_H
#define PLAIT_KERNEL_LOOPS_H

#include "kernel/kernel.h"

/* Splits loops until their bodies need no division of an index and no test of one. */
const plait_kernel *plait_kernel_split_loops(plait_arena *arena, const plait_kernel *kernel);

/* Unrolls nests of very short loops completely. */
const plait_kernel *plait_kernel_unroll(plait_arena *arena, const plait_kernel *kernel);

/* Turns the locals that are only reached at constant indices into SSA values. */
const plait_kernel *plait_kernel_promote_locals(plait_arena *arena, const plait_kernel *kernel);

/* Whether a loop or a reduce has constant bounds. */
static inline bool plait_loop_is_fixed(const plait_node *loop) {
  return plait_node_is_const(loop->operands[0]) && plait_node_is_const(loop->operands[1]);
}

/* The most iterations that a loop or a reduce can make. */
int64_t plait_loop_most_trips(const plait_node *loop);

/* The sum of the costs of a block's nodes, those in inner blocks counted once. */
int64_t plait_kblock_size(const plait_kblock *block);

/* Calls `visit` for each node in the block and the blocks inside it, a control node first. */
typedef void plait_node_visitor(void *context, const plait_node *node);
void plait_kblock_walk(const plait_kblock *block, plait_node_visitor *visit, void *context);

#endif
