#include "ir/annotation.h"

#include "ir/collectives.h"
#include "ir/signature.h"

/* The list has a header, then the fields of each digit, then the order. */
enum { OPEN_DIMS, BLOCKS, DIGIT_COUNT, HEADER_FIELDS };
enum { DIM, STRIDE, SIZE, PRIORITY, DIGIT_FIELDS };

static const int64_t *digit_fields(plait_ints list, int64_t position) {
  return list.items + HEADER_FIELDS + position * DIGIT_FIELDS;
}

plait_ints plait_annotation_write(plait_arena *arena, const plait_annotation *annotation) {
  const plait_sharding *sharding = &annotation->sharding;
  int count = HEADER_FIELDS + DIGIT_FIELDS * sharding->digits.count + annotation->order.count;
  int64_t *list = PLAIT_NEW_ARRAY(arena, int64_t, count), *next = list;
  *next++ = (int64_t)annotation->open_dims;
  *next++ = annotation->blocks;
  *next++ = sharding->digits.count;
  PLAIT_EACH (digit, sharding->digits) {
    int dim = (int)sharding->dims[digit_at];
    *next++ = dim;
    *next++ = digit.stride;
    *next++ = digit.size;
    *next++ = dim < 0 ? 0 : annotation->priorities[dim];
  }
  PLAIT_EACH (partition, annotation->order) *next++ = partition;
  return (plait_ints){list, count};
}

plait_annotation plait_annotation_read(plait_ints list) {
  plait_annotation annotation = {.open_dims = (uint64_t)list.items[OPEN_DIMS],
                                 .blocks = (unsigned)list.items[BLOCKS]};
  int count = annotation.sharding.digits.count = (int)list.items[DIGIT_COUNT];
  for (int i = 0; i < count; i++) {
    const int64_t *fields = digit_fields(list, i);
    annotation.sharding.dims[i] = (int8_t)fields[DIM];
    annotation.sharding.digits.items[i] =
        (plait_digit){(int32_t)fields[STRIDE], (int32_t)fields[SIZE]};
    if (fields[DIM] >= 0) annotation.priorities[fields[DIM]] = (uint8_t)fields[PRIORITY];
  }
  annotation.order =
      (plait_ints){digit_fields(list, count), list.count - HEADER_FIELDS - count * DIGIT_FIELDS};
  return annotation;
}

static plait_status check_order(plait_ints order, int partition_count) {
  PLAIT_REQUIRE(!order.count || order.count == partition_count, "the mesh lists %d devices, not %d",
                order.count, partition_count);
  if (!order.count) return NULL;

  uint8_t listed[PLAIT_MAX_DEVICES / 8] = {0}; /* a bit for each */
  PLAIT_EACH (device, order) {
    if (device >= 0 && device < order.count) listed[device / 8] |= (uint8_t)(1 << device % 8);
  }
  for (int i = 0; i < order.count; i++) {
    PLAIT_REQUIRE(listed[i / 8] >> i % 8 & 1, "the mesh does not list device %d", i);
  }
  return NULL;
}

plait_status plait_annotation_check(plait_ints list, plait_shape shape, int partition_count) {
  int64_t count = list.count < HEADER_FIELDS ? -1 : list.items[DIGIT_COUNT];
  PLAIT_REQUIRE(
      count >= 0 && count <= PLAIT_MAX_DIGITS && HEADER_FIELDS + count * DIGIT_FIELDS <= list.count,
      "the sharding has the wrong length");
  plait_digits earlier = {0};
  for (int64_t i = 0, last_dim = PLAIT_COPIED; i < count; i++) {
    const int64_t *fields = digit_fields(list, i);
    int64_t stride = fields[STRIDE], size = fields[SIZE];
    PLAIT_REQUIRE(fields[DIM] >= last_dim, "the sharding's dimensions are out of order");
    PLAIT_REQUIRE(fields[DIM] < shape.rank, "the sharding has too many dimensions");
    PLAIT_REQUIRE(stride >= 1 && size >= 2 && size <= partition_count / stride &&
                      partition_count % (stride * size) == 0,
                  "the sharding does not suit %d devices", partition_count);
    plait_digit digit = {(int32_t)stride, (int32_t)size};
    PLAIT_REQUIRE(plait_digits_allow(&earlier, digit), "the sharding uses an axis twice");
    earlier.items[earlier.count++] = digit;
    last_dim = fields[DIM];
  }
  return check_order(plait_annotation_read(list).order, partition_count);
}

plait_annotation plait_op_annotation(const plait_op *op) {
  return plait_annotation_read(plait_op_ints(op, PLAIT_ATTR_SHARDING));
}

static plait_value *build_annotated(plait_builder *b, plait_opcode code, plait_value *x,
                                    const plait_annotation *annotation, plait_shape shape) {
  plait_op *op = plait_build_start(b, code, PLAIT_VALUES(x));
  plait_ints list = plait_annotation_write(b->module->arena, annotation);
  plait_op_set(b->module, op, PLAIT_ATTR_SHARDING, plait_attr_ints(list.items, list.count));
  return plait_build_finish(b, op, shape);
}

plait_value *plait_build_constraint(plait_builder *b, plait_value *x,
                                    const plait_annotation *annotation) {
  return build_annotated(b, PLAIT_OP_SHARDING_CONSTRAINT, x, annotation, x->shape);
}

plait_value *plait_build_manual_edge(plait_builder *b, plait_opcode code, plait_value *x,
                                     const plait_sharding *manual, plait_shape shape) {
  return build_annotated(b, code, x, &(plait_annotation){*manual}, shape);
}

plait_value *plait_build_reorder(plait_builder *b, plait_value *x, plait_ints order, bool is_back) {
  if (!order.count || x->shape.element == PLAIT_TOKEN) return x;
  int count = plait_module_device_count(b->module);
  int64_t *pairs = PLAIT_NEW_ARRAY(b->module->arena, int64_t, 2 * count);
  for (int device = 0; device < count; device++) {
    int partition = device % order.count;
    pairs[2 * device + is_back] = device;
    pairs[2 * device + !is_back] = device - partition + order.items[partition];
  }
  return plait_build_collective_permute(b, x, (plait_ints){pairs, 2 * count});
}

plait_rule_dim plait_rule_dim_at(plait_ints rule, int position) {
  const int64_t *fields = rule.items + (ptrdiff_t)position * PLAIT_RULE_DIM_FIELDS;
  return (plait_rule_dim){fields[0], fields[1], fields[2]};
}
