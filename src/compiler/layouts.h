/* Every tensor inside a program is row-major. One that others see in another layout is held as the
 * row-major tensor that has the same bytes: its stored form. Layouts go from minor to major. */
#ifndef PLAIT_COMPILER_LAYOUTS_H
#define PLAIT_COMPILER_LAYOUTS_H

#include "ir/builder.h"

/* The layout of one of a custom call's operands or results, as `key` says. */
static inline plait_ints plait_call_layout(const plait_op *call, plait_attr_key key, int position) {
  return plait_op_find(call, key)->list.items[position].ints;
}

plait_shape plait_stored_shape(plait_arena *arena, plait_shape logical, plait_ints layout);
plait_shape plait_logical_shape(plait_arena *arena, plait_shape stored, plait_ints layout);

plait_value *plait_build_stored(plait_builder *b, plait_value *logical, plait_ints layout);
plait_value *plait_build_logical(plait_builder *b, plait_value *stored, plait_ints layout);

#endif
