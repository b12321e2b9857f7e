/* Shardy's meshes and shardings, as digits of a device's number. */
#ifndef PLAIT_IMPORT_TRANSLATE_MESH_H
#define PLAIT_IMPORT_TRANSLATE_MESH_H

#include "import/translate/translate.h"
#include "ir/annotation.h"
#include "ir/collectives.h"

/* The devices that a mesh spans. */
int plait_mesh_size(const plait_translation *t, const plait_attr *mesh);

/* Its axes of more than one device. */
plait_digits plait_mesh_axes(const plait_translation *t, const plait_attr *mesh);

/* Fails unless the list is an annotation for this shape. */
plait_annotation plait_read_annotation(const plait_translation *t, plait_ints list,
                                       plait_shape shape);

/* Of a tensor with this shape. A NULL sharding leaves everything open. */
plait_annotation plait_read_sharding(const plait_translation *t, const plait_attr *sharding,
                                     plait_shape shape);

/* The digits of the axes with these names, in the sharding's mesh. None may be named twice. */
plait_digits plait_read_axes(const plait_translation *t, const plait_attr *sharding,
                             const plait_attr *names);

/* The groups of ids that a collective names by a mesh and some of its axes. */
plait_device_groups plait_read_axis_groups(const plait_translation *t, const plait_attr *groups);

/* The device that a sharding confines its op to, or -1. */
int64_t plait_read_only_device(const plait_translation *t, const plait_attr *sharding);

#endif
