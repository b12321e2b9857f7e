/* The signatures of ops among devices. */
#include "ir/collectives.h"
#include "ir/signature.h"

/* Looks at every `step`th item from `first` on, and counts those that name a device. */
static plait_status check_distinct(const plait_module *module, plait_ints devices, int first,
                                   int step, int *count) {
  int device_count = plait_module_device_count(module);
  bool *is_named = PLAIT_NEW_ARRAY(module->arena, bool, device_count);
  *count = 0;
  for (int i = first; i < devices.count; i += step) {
    int64_t device = devices.items[i];
    if (device == PLAIT_NO_DEVICE) continue;
    PLAIT_REQUIRE(device >= 0 && device < device_count,
                  "names device %" PRId64 " in a program for %d", device, device_count);
    PLAIT_REQUIRE(!is_named[device], "names device %" PRId64 " twice", device);
    is_named[device] = true;
    ++*count;
  }
  return NULL;
}

static plait_status check_pairs(const plait_module *module, plait_ints pairs) {
  int sources, targets;
  PLAIT_TRY_IN(check_distinct(module, pairs, 0, 2, &sources), "among the sources");
  PLAIT_TRY_IN(check_distinct(module, pairs, 1, 2, &targets), "among the targets");
  PLAIT_REQUIRE(sources == targets && sources + targets == pairs.count,
                "source_target_pairs must be pairs of devices");
  return NULL;
}

plait_status plait_check_devices(const plait_module *module, const plait_op *op) {
  const plait_attr *pairs = plait_op_find(op, PLAIT_ATTR_SOURCE_TARGET_PAIRS);
  if (pairs) return check_pairs(module, pairs->ints);

  plait_device_groups groups = plait_op_groups(op);
  int named;
  PLAIT_TRY(check_distinct(module, groups.devices, 0, 1, &named));
  PLAIT_REQUIRE(groups.size > 0 && groups.devices.count % groups.size == 0 &&
                    (named == groups.devices.count || op->code == PLAIT_OP_ALL_REDUCE),
                "the groups must be of one size");
  PLAIT_REQUIRE(
      named == plait_module_device_count(module) || op->code == PLAIT_OP_COLLECTIVE_BROADCAST,
      "the groups hold %d of the program's %d devices", named, plait_module_device_count(module));
  return NULL;
}

static plait_status check_same_shape(const plait_op *op) {
  return plait_check_same_shapes("the result", op->results, op->operands);
}

static plait_status check_all_reduce(const plait_op *op) {
  PLAIT_TRY(plait_check_reducer(op->regions.items[0], op->operands));
  return check_same_shape(op);
}

/* Each key names a dimension, or is PLAIT_ATTR_COUNT. */
static plait_status check_resized(const plait_op *op, plait_attr_key divided,
                                  plait_attr_key multiplied) {
  plait_shape input = plait_operand_shape(op, 0);
  int size = plait_op_groups(op).size;
  int64_t dims[PLAIT_MAX_RANK];
  for (int d = 0; d < input.rank; d++) dims[d] = input.dims[d];
  if (divided != PLAIT_ATTR_COUNT) {
    PLAIT_TRY(plait_check_dims(op, divided, input.rank, NULL));
    int64_t *dim = &dims[plait_op_int(op, divided)];
    PLAIT_REQUIRE(*dim % size == 0, "%d devices cannot share a dimension of %" PRId64, size, *dim);
    *dim /= size;
  }
  if (multiplied != PLAIT_ATTR_COUNT) {
    PLAIT_TRY(plait_check_dims(op, multiplied, input.rank, NULL));
    int64_t *dim = &dims[plait_op_int(op, multiplied)];
    *dim = plait_saturating_mul(*dim, size);
  }
  return plait_check_result(op, input.element, (plait_ints){dims, input.rank});
}

static plait_status check_all_gather(const plait_op *op) {
  return check_resized(op, PLAIT_ATTR_COUNT, PLAIT_ATTR_DIMENSION);
}

static plait_status check_reduce_scatter(const plait_op *op) {
  PLAIT_TRY(plait_check_reducer(op->regions.items[0], op->operands));
  return check_resized(op, PLAIT_ATTR_DIMENSION, PLAIT_ATTR_COUNT);
}

static plait_status check_all_to_all(const plait_op *op) {
  return check_resized(op, PLAIT_ATTR_DIMENSION, PLAIT_ATTR_CONCAT_DIMENSION);
}

static plait_status check_ragged_all_to_all(const plait_op *op) {
  plait_shape input = plait_operand_shape(op, 0), output = plait_operand_shape(op, 1);
  PLAIT_REQUIRE(input.element == output.element && input.rank && input.rank == output.rank &&
                    plait_ints_equal((plait_ints){input.dims + 1, input.rank - 1},
                                     (plait_ints){output.dims + 1, output.rank - 1}),
                "the input and the output must have rows of one type");
  int64_t length = plait_shape_count(plait_operand_shape(op, 2));
  PLAIT_REQUIRE(length % plait_op_groups(op).size == 0,
                "needs equally many offsets for each member of a group");
  for (int i = 2; i < op->operands.count; i++) {
    PLAIT_TRY(plait_check_shape("a list of offsets or sizes", plait_operand_shape(op, i), PLAIT_I64,
                                PLAIT_INTS(length)));
  }
  return plait_check_result(op, output.element, plait_shape_dims(output));
}

static plait_status check_device_id(const plait_op *op) {
  return plait_check_result(op, PLAIT_I32, (plait_ints){0});
}

#define GROUPS PLAIT_ATTR_DEVICES, PLAIT_ATTR_GROUP_SIZE

const plait_signature plait_signature_all_gather = {check_all_gather, PLAIT_TENSORS, 1, 0,
                                                    PLAIT_KEYS(GROUPS, PLAIT_ATTR_DIMENSION)};
const plait_signature plait_signature_all_reduce = {check_all_reduce, PLAIT_TENSORS, 1, 1,
                                                    PLAIT_KEYS(GROUPS)};
const plait_signature plait_signature_all_to_all = {
    check_all_to_all, PLAIT_TENSORS, 1, 0,
    PLAIT_KEYS(GROUPS, PLAIT_ATTR_DIMENSION, PLAIT_ATTR_CONCAT_DIMENSION)};
const plait_signature plait_signature_collective_broadcast = {check_same_shape, PLAIT_TENSORS, 1, 0,
                                                              PLAIT_KEYS(GROUPS)};
const plait_signature plait_signature_collective_permute = {
    check_same_shape, PLAIT_TENSORS, 1, 0, PLAIT_KEYS(PLAIT_ATTR_SOURCE_TARGET_PAIRS)};
const plait_signature plait_signature_ragged_all_to_all = {check_ragged_all_to_all, PLAIT_TENSORS,
                                                           1, 0, PLAIT_KEYS(GROUPS)};
const plait_signature plait_signature_reduce_scatter = {check_reduce_scatter, PLAIT_TENSORS, 1, 1,
                                                        PLAIT_KEYS(GROUPS, PLAIT_ATTR_DIMENSION)};
const plait_signature plait_signature_device_id = {check_device_id, PLAIT_TENSORS, 1};
