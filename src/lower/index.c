#include "lower/index.h"

void plait_axes_add(plait_kbuilder *b, plait_axes *axes, int64_t size, int64_t stride) {
  if (size != 1) PLAIT_PUSH(b->arena, *axes, (plait_axis){size, stride});
}

int64_t plait_axes_count(plait_axes axes) {
  int64_t count = 1;
  PLAIT_EACH (axis, axes) count *= axis.size;
  return count;
}

/* A coordinate is the difference of two quotients of the index. Collecting each quotient's factor
 * makes the quotient vanish between axes that continue each other, so loops need no split there. */
plait_node *plait_axes_offset(plait_kbuilder *b, plait_axes axes, plait_node *index,
                              plait_node *base) {
  plait_node *offset = base ? base : plait_k_index(b, 0);
  if (!plait_axes_count(axes)) return offset;

  int64_t period = 1, inner_span = 0;
  for (int i = axes.count - 1; i >= 0; i--) {
    plait_axis axis = axes.items[i];
    if (axis.stride != inner_span) {
      plait_node *quotient = plait_k_floor_div(b, index, period);
      offset = plait_k_scaled_sum(b, quotient, axis.stride - inner_span, offset);
    }
    period *= axis.size;
    inner_span = axis.size * axis.stride;
  }
  return offset;
}

int64_t *plait_strides_of(plait_kbuilder *b, plait_shape shape) {
  int64_t *strides = PLAIT_NEW_ARRAY(b->arena, int64_t, shape.rank);
  plait_shape_strides(shape, strides);
  return strides;
}

plait_node *plait_coordinate(plait_kbuilder *b, plait_shape shape, plait_node *index, int d) {
  if (shape.dims[d] == 1 || !plait_shape_count(shape)) return plait_k_index(b, 0);
  plait_node *quotient = plait_k_floor_div(b, index, plait_dims_product(shape, d + 1, shape.rank));
  return plait_dims_product(shape, 0, d) == 1 ? quotient
                                              : plait_k_floor_mod(b, quotient, shape.dims[d]);
}

plait_node *plait_guard_both(plait_kbuilder *b, plait_node *guard, plait_node *other) {
  if (!guard || !other) return guard ? guard : other;
  return plait_k_binary(b, PLAIT_K_AND, guard, other);
}

plait_node *plait_index_within(plait_kbuilder *b, plait_node *position, int64_t last) {
  return plait_guard_both(b, plait_k_binary(b, PLAIT_K_LE, plait_k_index(b, 0), position),
                          plait_k_binary(b, PLAIT_K_LE, position, plait_k_index(b, last)));
}

plait_node *plait_undilate(plait_kbuilder *b, plait_node *position, int64_t dilation, int64_t size,
                           plait_node **guard) {
  if (size <= 1) dilation = 1;
  *guard = plait_guard_both(b, *guard, plait_index_within(b, position, (size - 1) * dilation));
  if (dilation == 1) return position;

  plait_node *gap = plait_k_floor_mod(b, position, dilation);
  *guard = plait_guard_both(b, *guard, plait_k_binary(b, PLAIT_K_LE, gap, plait_k_index(b, 0)));
  return plait_k_floor_div(b, position, dilation);
}
