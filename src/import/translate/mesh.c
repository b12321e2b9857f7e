#include "import/translate/mesh.h"

#include <string.h>

static plait_attr_items list_in(const plait_attr *record, const char *name) {
  return plait_items_of(plait_attr_item(record, name));
}

static int64_t size_in(const plait_translation *t, const plait_attr *record, const char *name) {
  int64_t size = plait_translation_as_int(t, name, plait_attr_item(record, name));
  PLAIT_DEMAND(t, size >= 1 && size <= PLAIT_MAX_DEVICES, "an axis has the %s %" PRId64, name,
               size);
  return size;
}

static const char *name_in(const plait_translation *t, const plait_attr *record) {
  return plait_translation_as_string(t, "name", plait_attr_item(record, "name"));
}

int plait_mesh_size(const plait_translation *t, const plait_attr *mesh) {
  plait_attr_items axes = list_in(mesh, "axes");
  int64_t size = 1;
  PLAIT_EACH (axis, axes) {
    size *= size_in(t, &axis, "size");
    PLAIT_DEMAND(t, size <= PLAIT_MAX_DEVICES, "a mesh has over %d devices", PLAIT_MAX_DEVICES);
  }
  return (int)size;
}

plait_digits plait_mesh_axes(const plait_translation *t, const plait_attr *mesh) {
  plait_attr_items axes = list_in(mesh, "axes");
  plait_digits digits = {0};
  int32_t stride = plait_mesh_size(t, mesh);
  PLAIT_EACH (axis, axes) {
    int32_t size = (int32_t)size_in(t, &axis, "size");
    stride /= size;
    if (size > 1) digits.items[digits.count++] = (plait_digit){stride, size};
  }
  return digits;
}

static const plait_attr *mesh_of(const plait_translation *t, const plait_attr *sharding) {
  const plait_attr *mesh = plait_attr_item(sharding, "mesh");
  PLAIT_DEMAND(t, mesh, "a sharding is missing or has no mesh");
  if (mesh->kind == PLAIT_ATTR_IS_STRING)
    mesh = plait_translation_mesh(t, (const char *)mesh->string.data);
  return mesh;
}

static plait_ints devices_of(const plait_translation *t, const plait_attr *mesh) {
  const plait_attr *devices = plait_attr_item(mesh, "device_ids");
  return devices ? plait_translation_as_ints(t, "device_ids", devices) : (plait_ints){0};
}

int64_t plait_read_only_device(const plait_translation *t, const plait_attr *sharding) {
  const plait_attr *mesh = mesh_of(t, sharding);
  plait_ints devices = devices_of(t, mesh);
  if (list_in(mesh, "axes").count || devices.count != 1) return -1;
  PLAIT_DEMAND(t, devices.items[0] >= 0, "there is no device %" PRId64, devices.items[0]);
  return devices.items[0];
}

/* Empty if the mesh has its devices in order. */
static plait_ints order_of(const plait_translation *t, const plait_attr *mesh) {
  plait_ints devices = devices_of(t, mesh);
  PLAIT_EACH (device, devices) {
    if (device != device_at && list_in(mesh, "axes").count) return devices;
  }
  return (plait_ints){0};
}

/* `part` is the sub-axis, or NULL for all of it. */
static void add_axis(const plait_translation *t, const plait_attr *mesh, const char *name,
                     const plait_attr *part, plait_digits *digits) {
  plait_attr_items axes = list_in(mesh, "axes");
  int64_t stride = plait_mesh_size(t, mesh);
  PLAIT_EACH (axis, axes) {
    int64_t whole = size_in(t, &axis, "size");
    stride /= whole;
    if (strcmp(name_in(t, &axis), name) != 0) continue;

    int64_t before = part ? size_in(t, part, "pre_size") : 1;
    int64_t size = part ? size_in(t, part, "size") : whole;
    PLAIT_DEMAND(t, whole % (before * size) == 0, "a part of the axis \"%s\" does not divide it",
                 name);
    stride *= whole / before / size;
    PLAIT_DEMAND(t, plait_digits_add_axis(digits, stride, size), "the sharding uses an axis twice");
    return;
  }
  plait_translation_fail(t, PLAIT_INVALID_ARGUMENT, "the mesh has no axis \"%s\"", name);
}

static void add_axes(const plait_translation *t, const plait_attr *mesh, plait_attr_items axes,
                     int dim, plait_sharding *sharding) {
  int first = sharding->digits.count;
  PLAIT_EACH (axis, axes) {
    const plait_attr *part = plait_attr_item(&axis, "sub_axis");
    if (!part) part = plait_attr_item(&axis, "sub_axis_info");
    add_axis(t, mesh, name_in(t, &axis), part, &sharding->digits);
  }
  for (int i = first; i < sharding->digits.count; i++) sharding->dims[i] = (int8_t)dim;
}

plait_annotation plait_read_annotation(const plait_translation *t, plait_ints list,
                                       plait_shape shape) {
  plait_status failure = plait_annotation_check(list, shape, t->b->module->partition_count);
  if (failure) plait_translation_blame(t, failure);
  return plait_annotation_read(list);
}

plait_annotation plait_read_sharding(const plait_translation *t, const plait_attr *sharding,
                                     plait_shape shape) {
  if (!sharding) return (plait_annotation){.open_dims = UINT64_MAX};
  const plait_attr *mesh = mesh_of(t, sharding);
  const plait_attr *reduction = plait_attr_item(sharding, "reduction");
  if (reduction && plait_translation_as_int(t, "reduction", reduction)) {
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED, "only sums may be left unreduced");
  }

  plait_annotation annotation = {.order = order_of(t, mesh)};
  add_axes(t, mesh, list_in(sharding, "replicated"), PLAIT_COPIED, &annotation.sharding);
  add_axes(t, mesh, list_in(sharding, "unreduced"), PLAIT_UNREDUCED, &annotation.sharding);
  plait_attr_items dimensions = list_in(sharding, "dimensions");
  PLAIT_DEMAND(t, dimensions.count <= shape.rank, "the sharding has too many dimensions");
  PLAIT_EACH (dimension, dimensions) {
    add_axes(t, mesh, list_in(&dimension, "axes"), dimension_at, &annotation.sharding);
    bool is_closed =
        plait_translation_as_int(t, "is_closed", plait_attr_item(&dimension, "is_closed"));
    annotation.open_dims |= (uint64_t)!is_closed << dimension_at;
    const plait_attr *priority = plait_attr_item(&dimension, "priority");
    if (!priority) continue;
    annotation.priorities[dimension_at] =
        (uint8_t)plait_min(plait_translation_as_int(t, "priority", priority), UINT8_MAX);
  }
  PLAIT_EACH (digit, annotation.sharding.digits) {
    PLAIT_DEMAND(
        t, annotation.sharding.dims[digit_at] < 0 || plait_digits_allow(&t->around.manual, digit),
        "the sharding uses an axis that a manual computation around it has taken");
  }
  return plait_read_annotation(t, plait_annotation_write(t->arenas.lasting, &annotation), shape);
}

plait_digits plait_read_axes(const plait_translation *t, const plait_attr *sharding,
                             const plait_attr *names) {
  plait_digits digits = {0};
  plait_attr_items list = plait_items_of(names);
  PLAIT_EACH (name, list) {
    const char *axis = plait_translation_as_string(t, "an axis", &name);
    plait_digits earlier = digits;
    add_axis(t, mesh_of(t, sharding), axis, NULL, &digits);
    PLAIT_DEMAND(
        t,
        digits.count == earlier.count || plait_digits_allow(&earlier, digits.items[earlier.count]),
        "the axis \"%s\" is named twice", axis);
  }
  return digits;
}

plait_device_groups plait_read_axis_groups(const plait_translation *t, const plait_attr *groups) {
  const plait_attr *mesh = mesh_of(t, groups);
  int count = plait_mesh_size(t, mesh);
  plait_annotation along = {.order = order_of(t, mesh)};
  add_axes(t, mesh, list_in(groups, "axes"), PLAIT_COPIED, &along.sharding);
  plait_status failure = plait_annotation_check(plait_annotation_write(t->arenas.scratch, &along),
                                                (plait_shape){0}, count);
  if (failure) plait_translation_blame(t, failure);

  plait_device_groups places =
      plait_groups_of_digits(t->arenas.scratch, &along.sharding.digits, count);
  if (!along.order.count) return places;
  int64_t *ids = PLAIT_NEW_ARRAY(t->arenas.scratch, int64_t, count);
  PLAIT_EACH (place, places.devices) ids[place_at] = along.order.items[place];
  return (plait_device_groups){{ids, count}, places.size};
}
