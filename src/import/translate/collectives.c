/* StableHLO's ops among devices. Whichever way they name their groups, by replicas, by partitions
 * or by both, the IR gets lists of device numbers. */
#include "import/translate/mesh.h"

typedef enum { REPLICAS, PARTITIONS, REPLICAS_OF_ALL_PARTITIONS, DEVICES } naming;

static bool is_set(const plait_translation *t, const char *name) {
  return plait_mlir_find(t->source, name) && plait_translation_int(t, name) > 0;
}

static naming naming_with_global_ids(const plait_translation *t) {
  if (!is_set(t, "use_global_device_ids"))
    return is_set(t, "channel_id") ? REPLICAS_OF_ALL_PARTITIONS : REPLICAS;
  return DEVICES;
}

static naming naming_by_channel(const plait_translation *t) {
  return is_set(t, "channel_id") ? PARTITIONS : REPLICAS;
}

/* Groups */

static int id_count(const plait_module *module, naming how) {
  if (how == DEVICES) return plait_module_device_count(module);
  return how == PARTITIONS ? module->partition_count : module->replica_count;
}

/* Adds the devices that one group of ids stands for, in one partition or replica. */
static void add_devices(const plait_translation *t, plait_int_list *devices, plait_ints ids,
                        naming how, int other) {
  int64_t partitions = t->b->module->partition_count, count = id_count(t->b->module, how);
  PLAIT_EACH (id, ids) {
    PLAIT_DEMAND(t, id >= PLAIT_NO_DEVICE && id < count,
                 "names %s %" PRId64 " in a program for %" PRId64,
                 how == DEVICES      ? "device"
                 : how == PARTITIONS ? "partition"
                                     : "replica",
                 id, count);
    int64_t device = how == PARTITIONS ? other * partitions + id : id * partitions + other;
    PLAIT_PUSH(t->arenas.lasting, *devices, how == DEVICES || id == PLAIT_NO_DEVICE ? id : device);
  }
}

static plait_device_groups to_devices(const plait_translation *t, plait_ints ids, int size,
                                      naming how) {
  const plait_module *module = t->b->module;
  int others = plait_module_device_count(module) / id_count(module, how);
  plait_int_list devices = {0};
  for (int first = 0; first < ids.count; first += size) {
    for (int other = 0; other < others; other++)
      add_devices(t, &devices, (plait_ints){ids.items + first, size}, how, other);
  }
  if (how == REPLICAS_OF_ALL_PARTITIONS) size *= others;
  return (plait_device_groups){{devices.items, devices.count}, size};
}

static plait_device_groups one_group_of_all(const plait_translation *t, naming how) {
  int count = id_count(t->b->module, how);
  int64_t *ids = PLAIT_NEW_ARRAY(t->arenas.scratch, int64_t, count);
  for (int i = 0; i < count; i++) ids[i] = i;
  return to_devices(t, (plait_ints){ids, count}, count, how);
}

static plait_device_groups as_groups(const plait_translation *t, const plait_attr *attr,
                                     naming how) {
  PLAIT_DEMAND(t, attr, "the attribute replica_groups is missing");
  if (attr->kind != PLAIT_ATTR_IS_LITERAL) {
    if (plait_module_device_count(t->b->module) == 1) return one_group_of_all(t, how);
    PLAIT_DEMAND(t, plait_attr_item(attr, "mesh"),
                 "replica_groups must be a table of ids, or axes of a mesh");
    plait_device_groups ids = plait_read_axis_groups(t, attr);
    return to_devices(t, ids.devices, ids.size, how);
  }
  plait_ints ids = plait_translation_as_ints(t, "replica_groups", attr);
  if (!ids.count) return one_group_of_all(t, how);
  PLAIT_DEMAND(t, attr->literal.shape.rank == 2, "replica_groups must have a row for each group");
  return to_devices(t, ids, (int)attr->literal.shape.dims[1], how);
}

static plait_device_groups read_groups(const plait_translation *t, naming how) {
  return as_groups(t, plait_mlir_find(t->source, "replica_groups"), how);
}

static plait_ints read_pairs(const plait_translation *t) {
  plait_ints ids = plait_translation_ints(t, "source_target_pairs");
  PLAIT_DEMAND(t, ids.count % 2 == 0, "source_target_pairs must be pairs");
  return to_devices(t, ids, 2, naming_by_channel(t)).devices;
}

/* The device's place in its group, or -1 if it is in none. */
static plait_value *own_rank(plait_builder *b, plait_device_groups groups) {
  int64_t count = plait_module_device_count(b->module);
  int32_t *ranks = PLAIT_NEW_ARRAY(b->module->arena, int32_t, count);
  for (int i = 0; i < count; i++) ranks[i] = -1;
  PLAIT_EACH (device, groups.devices) {
    if (device != PLAIT_NO_DEVICE) ranks[device] = device_at % groups.size;
  }
  plait_literal table = {plait_shape_make(b->module->arena, PLAIT_I32, 1, &count), ranks};
  plait_value *id = plait_build_device_id(b);
  plait_value *rank =
      plait_build_dynamic_slice(b, plait_build_constant(b, table), &id, (int64_t[]){1});
  return plait_build_reshape(b, rank, (plait_ints){0});
}

/* Collectives. One with several operands becomes an op for each. */

/* The op is built even for groups of one, so that it is checked. */
static plait_value *finish(plait_translation *t, plait_op *op, plait_device_groups groups, int at) {
  plait_op_set_groups(t->b->module, op, groups);
  plait_value *result = plait_build_finish(t->b, op, t->shapes.items[at]);
  bool is_alone = groups.size == 1 && op->code != PLAIT_OP_COLLECTIVE_BROADCAST;
  return is_alone ? plait_operand(op, 0) : result;
}

static plait_op *start(plait_translation *t, plait_opcode code, int at) {
  PLAIT_DEMAND(t, at < t->operands.count, "needs an operand for each result");
  plait_value *operand = plait_translation_operand(t, at);
  return plait_build_start(t->b, code, PLAIT_VALUES(operand));
}

/* A reduction may widen its operand. Its region is translated anew for each, so regions within
 * regions would take exponential time. */
static plait_op *start_reduction(plait_translation *t, plait_opcode code, int at) {
  PLAIT_DEMAND(t, t->source->regions.count == 1, "needs one region");
  PLAIT_DEMAND(t, !t->around.is_in_reducer, "cannot stand in the region of another collective");
  plait_op *op = start(t, code, at);
  plait_shape scalar = {.element = t->shapes.items[at].element};
  op->operands.items[0] = plait_build_convert(t->b, plait_operand(op, 0), scalar.element);

  plait_builder body = plait_build_region(t->b, op);
  plait_build_parameter(&body, scalar);
  plait_build_parameter(&body, scalar);
  plait_translation inside = *t;
  inside.b = &body;
  inside.around.is_in_reducer = true;
  plait_build_return(&body, plait_translation_inline(&inside, t->source->regions.items[0],
                                                     body.block->parameters));
  return op;
}

static void copy_int(plait_translation *t, plait_op *op, plait_attr_key key, const char *name) {
  plait_op_set_int(t->b->module, op, key, plait_translation_int(t, name));
}

static plait_values for_each_result(plait_translation *t,
                                    plait_value *(*build)(plait_translation *, int at)) {
  int expected = t->shapes.count + is_set(t, "has_dynamic_root");
  PLAIT_DEMAND(t, t->operands.count == expected, "has %d operands but needs %d", t->operands.count,
               expected);
  plait_values results = {0};
  for (int i = 0; i < t->shapes.count; i++) PLAIT_PUSH(t->arenas.scratch, results, build(t, i));
  return results;
}

static plait_value *gather_one(plait_translation *t, int at) {
  plait_op *op = start(t, PLAIT_OP_ALL_GATHER, at);
  copy_int(t, op, PLAIT_ATTR_DIMENSION, "all_gather_dim");
  return finish(t, op, read_groups(t, naming_with_global_ids(t)), at);
}

static plait_value *reduce_one(plait_translation *t, int at) {
  plait_op *op = start_reduction(t, PLAIT_OP_ALL_REDUCE, at);
  return finish(t, op, read_groups(t, naming_with_global_ids(t)), at);
}

static plait_value *cross_replica_sum(plait_translation *t) {
  return plait_build_all_reduce(t->b, plait_translation_operand(t, 0), PLAIT_OP_ADD,
                                read_groups(t, REPLICAS));
}

static plait_value *reduce_scatter(plait_translation *t) {
  plait_op *op = start_reduction(t, PLAIT_OP_REDUCE_SCATTER, 0);
  copy_int(t, op, PLAIT_ATTR_DIMENSION, "scatter_dimension");
  return finish(t, op, read_groups(t, naming_with_global_ids(t)), 0);
}

static plait_value *exchange_one(plait_translation *t, int at) {
  plait_device_groups groups = read_groups(t, naming_by_channel(t));
  PLAIT_DEMAND(t, plait_translation_int(t, "split_count") == groups.size,
               "split_count must be the size of a group, %d", groups.size);
  plait_op *op = start(t, PLAIT_OP_ALL_TO_ALL, at);
  copy_int(t, op, PLAIT_ATTR_DIMENSION, "split_dimension");
  copy_int(t, op, PLAIT_ATTR_CONCAT_DIMENSION, "concat_dimension");
  return finish(t, op, groups, at);
}

static plait_value *collective_permute(plait_translation *t) {
  return plait_build_collective_permute(t->b, plait_translation_operand(t, 0), read_pairs(t));
}

plait_values plait_translate_ragged_all_to_all(plait_translation *t) {
  enum { FIRST_LIST = 2, OUTPUT_OFFSETS = 4, OPERAND_COUNT = 6 };
  PLAIT_DEMAND(t, t->operands.count == OPERAND_COUNT, "needs %d operands", OPERAND_COUNT);
  const plait_attr *config = plait_mlir_find(t->source, "backend_config");
  plait_device_groups groups =
      as_groups(t, plait_attr_item(config, "replica_groups"),
                plait_attr_item(config, "channel_id") ? PARTITIONS : REPLICAS);
  plait_op *op = plait_build_start(t->b, PLAIT_OP_RAGGED_ALL_TO_ALL, t->operands);
  plait_op_set_groups(t->b->module, op, groups);
  plait_value **operands = op->operands.items;
  for (int i = FIRST_LIST; i < OPERAND_COUNT; i++) {
    PLAIT_DEMAND(t, operands[i]->shape.rank == 1, "operand %d must be a list", i);
    operands[i] = plait_build_convert(t->b, operands[i], PLAIT_I64);
  }
  operands[OUTPUT_OFFSETS] = plait_build_all_to_all(t->b, operands[OUTPUT_OFFSETS], 0, 0, groups);
  return plait_translation_finish(t, op);
}

/* Roots. A dynamic one is a place in the group, from the last operand. */

static plait_value *root_of(plait_translation *t, int at) {
  if (!is_set(t, "has_dynamic_root"))
    return plait_build_filled(t->b, (plait_shape){.element = PLAIT_I32}, 0);
  plait_value *roots = plait_translation_operand(t, t->shapes.count);
  PLAIT_DEMAND(t, roots->shape.rank == 1 && roots->shape.dims[0] == t->shapes.count,
               "the last operand must have a root for each of the others");
  plait_value *root = plait_build_slice_along(t->b, roots, 0, at, at + 1);
  return plait_build_convert(t->b, plait_build_reshape(t->b, root, (plait_ints){0}), PLAIT_I32);
}

static plait_value *reduce_to_root(plait_translation *t, int at) {
  plait_builder *b = t->b;
  plait_value *sum = reduce_one(t, at);
  plait_value *rank = own_rank(b, read_groups(t, naming_with_global_ids(t)));
  plait_value *is_root = plait_build_compare(b, PLAIT_EQ, rank, root_of(t, at));
  is_root = plait_build_broadcast(b, is_root, plait_shape_dims(sum->shape), (plait_ints){0});
  return plait_build_select(b, is_root, sum, plait_build_filled(b, sum->shape, 0));
}

/* With a dynamic root, each device gathers all, and picks. */
static plait_value *broadcast_one(plait_translation *t, int at) {
  plait_builder *b = t->b;
  plait_device_groups groups = read_groups(t, naming_by_channel(t));
  plait_value *x = plait_translation_operand(t, at);
  if (!is_set(t, "has_dynamic_root")) return plait_build_collective_broadcast(b, x, groups);

  int64_t count = plait_shape_count(x->shape);
  plait_value *row = plait_build_reshape(b, x, PLAIT_INTS(1, count));
  plait_value *root = root_of(t, at);
  plait_value *starts[] = {root, plait_build_filled(b, root->shape, 0)};
  row = plait_build_dynamic_slice(b, plait_build_all_gather(b, row, 0, groups), starts,
                                  row->shape.dims);
  return plait_build_reshape(b, row, plait_shape_dims(x->shape));
}

static plait_values all_gather(plait_translation *t) {
  return for_each_result(t, gather_one);
}

static plait_values all_reduce(plait_translation *t) {
  return for_each_result(t, reduce_one);
}

static plait_values all_to_all(plait_translation *t) {
  return for_each_result(t, exchange_one);
}

static plait_values collective_broadcast(plait_translation *t) {
  return for_each_result(t, broadcast_one);
}

static plait_values collective_reduce(plait_translation *t) {
  return for_each_result(t, reduce_to_root);
}

/* Ids */

static plait_value *part_of_id(plait_translation *t, plait_opcode code) {
  plait_value *id = plait_build_convert(t->b, plait_build_device_id(t->b), PLAIT_U32);
  plait_value *count = plait_build_filled(t->b, id->shape, t->b->module->partition_count);
  return plait_build_binary(t->b, code, id, count);
}

static plait_value *partition_id(plait_translation *t) {
  return part_of_id(t, PLAIT_OP_REMAINDER);
}

static plait_value *replica_id(plait_translation *t) {
  return part_of_id(t, PLAIT_OP_DIVIDE);
}

/* Transfers */

/* The feeds are transfers with the host, on a channel of their own. */
static plait_values feed(plait_translation *t, plait_opcode code) {
  plait_op *op = plait_build_start(t->b, code, t->operands);
  plait_op_set_int(t->b->module, op, PLAIT_ATTR_CHANNEL_ID, PLAIT_FEED_CHANNEL);
  plait_op_set_int(t->b->module, op, PLAIT_ATTR_IS_HOST_TRANSFER, true);
  plait_op_set_ints(t->b->module, op, PLAIT_ATTR_SOURCE_TARGET_PAIRS, (plait_ints){0});
  return plait_translation_finish(t, op);
}

static plait_values infeed(plait_translation *t) {
  return feed(t, PLAIT_OP_RECV);
}

static plait_values outfeed(plait_translation *t) {
  return feed(t, PLAIT_OP_SEND);
}

static plait_values transfer(plait_translation *t) {
  plait_op *op = plait_translation_start(t, t->source->name->code);
  if (!plait_op_int(op, PLAIT_ATTR_IS_HOST_TRANSFER)) {
    if (!plait_op_ints(op, PLAIT_ATTR_SOURCE_TARGET_PAIRS).count) {
      plait_translation_fail(t, PLAIT_UNIMPLEMENTED,
                             "a transfer must be with the host, or have source_target_pairs");
    }
    plait_op_set_ints(t->b->module, op, PLAIT_ATTR_SOURCE_TARGET_PAIRS, read_pairs(t));
  }
  return plait_translation_finish(t, op);
}

enum { ANY = PLAIT_VARIADIC };

const plait_meaning plait_collective_meanings[] = {
    {"all_gather", ANY, ANY, .build_all = all_gather},
    {"all_reduce", ANY, ANY, .build_all = all_reduce},
    {"all_to_all", ANY, ANY, .build_all = all_to_all},
    {"collective_broadcast", ANY, ANY, .build_all = collective_broadcast},
    {"collective_permute", 1, 1, collective_permute},
    {"collective_reduce", ANY, ANY, .build_all = collective_reduce},
    {"cross-replica-sum", 1, 1, cross_replica_sum},
    {"infeed", 1, ANY, .build_all = infeed},
    {"outfeed", ANY, 1, .build_all = outfeed},
    {"partition_id", 0, 1, partition_id},
    {"recv", 1, ANY, .build_all = transfer},
    {"reduce_scatter", 1, 1, reduce_scatter},
    {"replica_id", 0, 1, replica_id},
    {"send", ANY, 1, .build_all = transfer},
    {0},
};
