#include "base/shape.h"

plait_status plait_shape_check(plait_shape shape) {
  if ((unsigned)shape.element >= PLAIT_ELEMENT_COUNT) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "unknown element type %d", (int)shape.element);
  }
  if (shape.rank < 0 || shape.rank > PLAIT_MAX_RANK) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "rank %d is outside 0 to %d", shape.rank,
                        PLAIT_MAX_RANK);
  }

  /* An empty dimension counts as one, so that the strides of an empty tensor are in range too. */
  int64_t count = 1;
  for (int d = 0; d < shape.rank; d++) {
    if (shape.dims[d] < 0) {
      return plait_errorf(PLAIT_INVALID_ARGUMENT, "dimension %d has the negative size %" PRId64, d,
                          shape.dims[d]);
    }
    count = plait_saturating_mul(count, plait_max(shape.dims[d], 1));
  }
  if (count > PLAIT_MAX_ELEMENTS) {
    return plait_errorf(PLAIT_RESOURCE_EXHAUSTED, "a tensor has more than 2^48 elements");
  }
  return NULL;
}

int64_t plait_shape_count(plait_shape shape) {
  return plait_dims_product(shape, 0, shape.rank);
}

int64_t plait_shape_bytes(plait_shape shape) {
  return plait_shape_count(shape) * plait_elements[shape.element].bytes;
}

bool plait_shape_same_dims(plait_shape a, plait_shape b) {
  if (a.rank != b.rank) return false;
  for (int d = 0; d < a.rank; d++) {
    if (a.dims[d] != b.dims[d]) return false;
  }
  return true;
}

bool plait_shape_equal(plait_shape a, plait_shape b) {
  return a.element == b.element && plait_shape_same_dims(a, b);
}

int64_t plait_dims_product(plait_shape shape, int first, int end) {
  int64_t product = 1;
  for (int d = first; d < end; d++) product *= shape.dims[d];
  return product;
}

void plait_shape_strides(plait_shape shape, int64_t *strides) {
  int64_t stride = 1;
  for (int d = shape.rank - 1; d >= 0; d--) {
    strides[d] = stride;
    stride *= shape.dims[d];
  }
}

plait_shape plait_shape_make(plait_arena *arena, plait_element element, int rank,
                             const int64_t *dims) {
  return (plait_shape){element, rank, PLAIT_COPY_ARRAY(arena, int64_t, dims, rank)};
}

void plait_shape_print(plait_shape shape, plait_text *text) {
  const char *name = plait_elements[shape.element].name;
  if (shape.element == PLAIT_TOKEN) {
    plait_text_printf(text, "%s", name);
    return;
  }
  plait_text_printf(text, "tensor<");
  for (int d = 0; d < shape.rank; d++) plait_text_printf(text, "%" PRId64 "x", shape.dims[d]);
  plait_text_printf(text, "%s>", name);
}

const char *plait_shape_string(plait_arena *arena, plait_shape shape) {
  plait_text text = {arena};
  plait_shape_print(shape, &text);
  return plait_text_string(&text);
}
