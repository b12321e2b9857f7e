/* Data movement that a routine can absorb into its strides. */
#ifndef PLAIT_COMPILER_ROUTINES_VIEW_H
#define PLAIT_COMPILER_ROUTINES_VIEW_H

#include "ir/ir.h"

/* A value's elements, found in the memory of `base`. Offset and strides count elements. */
typedef struct {
  plait_value *base;
  int64_t offset;
  int64_t *strides;
} plait_view;

/* The value in its own row-major memory. */
plait_view plait_dense_view(plait_arena *arena, plait_value *value);

/* Looks through the transposes, slices, reversals, broadcasts and reshapes that made the value, as
 * long as some dimension stays contiguous. If `widens`, also through conversions of 16-bit floats
 * to f32. */
plait_view plait_deepest_view(plait_arena *arena, plait_value *value, bool widens);

#endif
