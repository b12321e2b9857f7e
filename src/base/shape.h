/* Facts about shapes, which plait/types.h declares. */
#ifndef PLAIT_BASE_SHAPE_H
#define PLAIT_BASE_SHAPE_H

#include "base/element.h"
#include "base/text.h"

enum { PLAIT_MAX_RANK = 64 };

/* Keeps every index and byte offset, and sums of many of them, far from overflow. */
#define PLAIT_MAX_ELEMENTS ((int64_t)1 << 48)

/* Refuses a shape from outside that breaks the limits above. The rest assume that it passed. */
plait_status plait_shape_check(plait_shape shape);

int64_t plait_shape_count(plait_shape shape);
int64_t plait_shape_bytes(plait_shape shape);
bool plait_shape_same_dims(plait_shape a, plait_shape b);
bool plait_shape_equal(plait_shape a, plait_shape b);

/* The product of the dimensions from `first` up to, but without, `end`. */
int64_t plait_dims_product(plait_shape shape, int first, int end);

/* Writes each dimension's row-major stride, in elements. */
void plait_shape_strides(plait_shape shape, int64_t *strides);

/* Copies the dimensions into the arena. */
plait_shape plait_shape_make(plait_arena *arena, plait_element element, int rank,
                             const int64_t *dims);

static inline plait_shape plait_shape_with_element(plait_shape shape, plait_element element) {
  shape.element = element;
  return shape;
}

/* As MLIR writes it: "tensor<2x3xf32>". */
void plait_shape_print(plait_shape shape, plait_text *text);
const char *plait_shape_string(plait_arena *arena, plait_shape shape);

#endif
