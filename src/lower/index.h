/* Flat indices, taken apart and put together. */
#ifndef PLAIT_LOWER_INDEX_H
#define PLAIT_LOWER_INDEX_H

#include "base/shape.h"
#include "kernel/builder.h"

typedef struct {
  int64_t size;
  int64_t stride; /* how far one step along it moves in some other tensor */
} plait_axis;

/* The dimensions that a flat index counts through, outermost first. */
typedef PLAIT_LIST(plait_axis) plait_axes;

void plait_axes_add(plait_kbuilder *b, plait_axes *axes, int64_t size, int64_t stride);
int64_t plait_axes_count(plait_axes axes);

/* `base` plus each of the index's coordinates times its axis's stride. A NULL base is 0. */
plait_node *plait_axes_offset(plait_kbuilder *b, plait_axes axes, plait_node *index,
                              plait_node *base);

/* Row-major strides, in the builder's arena. */
int64_t *plait_strides_of(plait_kbuilder *b, plait_shape shape);

/* The coordinate of a flat index along dimension `d`. */
plait_node *plait_coordinate(plait_kbuilder *b, plait_shape shape, plait_node *index, int d);

/* Both guards, either of which may be NULL for true. */
plait_node *plait_guard_both(plait_kbuilder *b, plait_node *guard, plait_node *other);

/* Whether `position` is from 0 to `last`. */
plait_node *plait_index_within(plait_kbuilder *b, plait_node *position, int64_t last);

/* Which of `size` elements, spread `dilation` apart, is at `position`. Narrows `guard` to there
 * being one. */
plait_node *plait_undilate(plait_kbuilder *b, plait_node *position, int64_t dilation, int64_t size,
                           plait_node **guard);

#endif
