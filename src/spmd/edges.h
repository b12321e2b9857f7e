/* Shifts and windows along a sharded dimension, by exchanging the edges of tiles. */
#ifndef PLAIT_SPMD_EDGES_H
#define PLAIT_SPMD_EDGES_H

#include "base/sharding.h"
#include "ir/builder.h"
#include "spmd/rules.h"

/* Along dimension `dim` of an operand, tile t of the result needs the `length` elements from
 * `first + t * step` on. Those outside the operand's `size` wrap around, if it has even tiles. */
typedef struct {
  int dim;
  plait_digits digits;
  int64_t size, first, step, length;
  int64_t low, high; /* the padding that the op still needs, where it puts holes between them */
} plait_reach;

/* For a dimension of an op's operand that runs along a shifted factor, or a kernel's taps. */
plait_reach plait_reach_of(const plait_op *op, int operand, int dim, plait_factor factor,
                           const plait_digits *digits);

/* Of each device's own tile, in a dimension of this size. */
plait_reach plait_reach_of_tile(int dim, int64_t size, const plait_digits *digits);

/* Whether the elements lie so near each device's own tile that exchanging beats gathering. */
bool plait_reach_is_near(const plait_reach *reach);

/* The elements in reach. Along the dimension, `x` is the device's tile if they are near, and
 * otherwise the whole operand. */
plait_value *plait_build_reach(plait_builder *b, plait_value *x, const plait_reach *reach);

/* Puts `other`, as in plait_build_masked(), in place of those that lie outside the operand. */
plait_value *plait_mask_reach(plait_builder *b, plait_value *x, const plait_reach *reach,
                              plait_value *other);

/* Makes a copy of the op treat the dimension of its operand as already shifted and padded. */
void plait_forget_shift(plait_module *module, plait_op *op, const plait_reach *reach);

#endif
