/* How a sharding carries over reshapes, and over the edges of regions and programs. */
#ifndef PLAIT_SPMD_CARRY_H
#define PLAIT_SPMD_CARRY_H

#include "ir/annotation.h"

/* The digits of a sharding of `from` that also cut `to` into the same runs of elements. All of
 * them carry back too, so that under the two shardings a reshape moves no data. */
plait_sharding plait_sharding_reshaped(const plait_sharding *sharding, plait_shape from,
                                       plait_shape to);

/* At the edge of a manual region, `manual` says how the region's own digits cut the outer tensor.
 * They come first in each dimension, and the inner tensor has the rest. */
plait_sharding plait_sharding_outside(const plait_sharding *inner, const plait_sharding *manual,
                                      int rank);
plait_sharding plait_sharding_inside(const plait_sharding *outer, const plait_sharding *manual,
                                     int rank);

/* The part of an inner tensor's sharding that can go with the region's digits: even tiles, along
 * other digits. */
plait_sharding plait_sharding_beside(const plait_sharding *inner, const plait_sharding *manual,
                                     plait_shape shape);

/* The part of a dimension's cut that a caller can name: even tiles, along whole mesh axes. */
plait_digits plait_digits_nameable(const plait_digits *digits, int64_t size,
                                   const plait_digits *axes);

#endif
