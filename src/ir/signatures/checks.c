/* The checks that many signatures share. */
#include <stdio.h>

#include "ir/signature.h"

/* Bounds every index into a padded, dilated tensor, with room for sums of many. */
#define MAX_REACH ((int64_t)1 << 56)

plait_status plait_check_shape(const char *what, plait_shape shape, plait_element element,
                               plait_ints dims) {
  if (shape.element == element && plait_ints_equal(plait_shape_dims(shape), dims)) return NULL;
  char sizes[160] = "";
  size_t length = 0;
  for (int d = 0; d < dims.count && length < sizeof sizes; d++) {
    length +=
        (size_t)snprintf(sizes + length, sizeof sizes - length, "%" PRId64 "x", dims.items[d]);
  }
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "%s must be %s<%s%s>", what,
                      element == PLAIT_TOKEN ? "" : "tensor", sizes, plait_elements[element].name);
}

plait_status plait_check_result(const plait_op *op, plait_element element, plait_ints dims) {
  return plait_check_shape("the result", plait_result_shape(op, 0), element, dims);
}

plait_status plait_check_same_shapes(const char *what, plait_values values, plait_values models) {
  PLAIT_REQUIRE(values.count == models.count, "%s: expected %d but found %d", what, models.count,
                values.count);
  PLAIT_EACH (model, models) {
    PLAIT_TRY_IN(plait_check_shape("the type", values.items[model_at]->shape, model->shape.element,
                                   plait_shape_dims(model->shape)),
                 "%s: at position %d", what, model_at);
  }
  return NULL;
}

plait_status plait_check_same_dims(plait_values values) {
  PLAIT_EACH (value, values) {
    PLAIT_REQUIRE(plait_shape_same_dims(value->shape, values.items[0]->shape),
                  "the operands' dimensions differ");
  }
  return NULL;
}

plait_status plait_check_reducer(const plait_block *region, plait_values inputs) {
  int count = inputs.count;
  PLAIT_REQUIRE(region->parameters.count == 2 * count && region->results.count == count,
                "the region must take %d scalars and return %d", 2 * count, count);
  PLAIT_EACH (input, inputs) {
    PLAIT_TRY(plait_check_shape("a result of the region", region->results.items[input_at]->shape,
                                input->shape.element, (plait_ints){0}));
  }
  plait_values first = {region->parameters.items, count};
  plait_values second = {region->parameters.items + count, count};
  PLAIT_TRY(plait_check_same_shapes("the region's parameters", first, region->results));
  return plait_check_same_shapes("the region's parameters", second, region->results);
}

plait_status plait_check_length(const plait_op *op, plait_attr_key key, int length) {
  int count = plait_op_ints(op, key).count;
  PLAIT_REQUIRE(count == length, "%s has %d numbers but needs %d", plait_attrs[key].name, count,
                length);
  return NULL;
}

plait_status plait_check_dims(const plait_op *op, plait_attr_key key, int rank, uint64_t *seen) {
  const plait_attr *attr = plait_op_find(op, key);
  plait_ints dims = attr->kind == PLAIT_ATTR_IS_INT ? (plait_ints){&attr->integer, 1} : attr->ints;
  const char *name = plait_attrs[key].name;
  uint64_t used = seen ? *seen : 0;
  PLAIT_EACH (d, dims) {
    PLAIT_REQUIRE(d >= 0 && d < rank, "%s names dimension %" PRId64 " of a tensor of rank %d", name,
                  d, rank);
    PLAIT_REQUIRE(!(used >> d & 1), "%s names dimension %" PRId64 ", which is already used", name,
                  d);
    used |= (uint64_t)1 << d;
  }
  if (seen) *seen = used;
  return NULL;
}

static int64_t dilate(int64_t size, int64_t dilation) {
  return size ? plait_saturating_add(plait_saturating_mul(size - 1, dilation), 1) : 0;
}

static int64_t magnitude(int64_t value) {
  return value == INT64_MIN ? INT64_MAX : plait_max(value, -value);
}

plait_status plait_check_sweep(plait_sweep sweep, int64_t *reach, int64_t *count) {
  PLAIT_REQUIRE(sweep.stride > 0 && sweep.dilation > 0 && sweep.window_dilation > 0,
                "strides and dilations must be positive");
  int64_t dilated = dilate(sweep.size, sweep.dilation);
  int64_t window = dilate(sweep.window, sweep.window_dilation);

  int64_t extent = plait_saturating_add(magnitude(sweep.low), magnitude(sweep.high));
  extent = plait_max(plait_saturating_add(extent, dilated), window);
  extent =
      plait_max(plait_max(extent, sweep.stride), plait_max(sweep.dilation, sweep.window_dilation));
  *reach = plait_saturating_mul(*reach, extent);
  PLAIT_REQUIRE(*reach <= MAX_REACH, "the padding, strides or dilations are too large");

  int64_t padded = sweep.low + dilated + sweep.high;
  *count = padded <= 0 || window > padded ? 0 : (padded - window) / sweep.stride + 1;
  return NULL;
}
