/* Brings collectives to what process groups do: equal blocks that lie one after another in memory,
 * and a few reductions of the usual types. */
#include "compiler/collectives.h"
#include "compiler/prepare/prepare.h"
#include "ir/collectives.h"
#include "ir/rewrite.h"

/* Blocks */

static bool leads(plait_shape shape, int64_t dimension) {
  return plait_ints_all((plait_ints){shape.dims, (int)dimension}, 1);
}

/* Moves one dimension to another place, and keeps the order of the rest. */
static plait_value *move_dimension(plait_builder *b, plait_value *x, int from, int to) {
  int64_t order[PLAIT_MAX_RANK];
  for (int d = 0, next = 0; d < x->shape.rank; d++) {
    next += next == from;
    order[d] = d == to ? from : next++;
  }
  return plait_build_transpose(b, x, (plait_ints){order, x->shape.rank});
}

/* Cuts a dimension into `count` blocks, which a new first dimension numbers. */
static plait_value *stack(plait_builder *b, plait_value *x, int dimension, int count) {
  int64_t dims[PLAIT_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < x->shape.rank; d++) {
    if (d == dimension) dims[rank++] = count;
    dims[rank++] = x->shape.dims[d] / (d == dimension ? count : 1);
  }
  return move_dimension(b, plait_build_reshape(b, x, (plait_ints){dims, rank}), dimension, 0);
}

/* The reverse, which gives the op's result. */
static plait_value *unstack(plait_builder *b, const plait_op *op, plait_value *blocks,
                            int dimension) {
  plait_ints dims = plait_shape_dims(plait_result(op, 0)->shape);
  return plait_build_reshape(b, move_dimension(b, blocks, 0, dimension), dims);
}

static int dimension_of(const plait_op *op, plait_attr_key key) {
  return (int)plait_op_int(op, key);
}

static plait_value *gather_blocks(plait_builder *b, const plait_op *op) {
  plait_value *x = plait_operand(op, 0);
  int64_t dims[PLAIT_MAX_RANK] = {1};
  for (int d = 0; d < x->shape.rank; d++) dims[d + 1] = x->shape.dims[d];
  plait_value *own = plait_build_reshape(b, x, (plait_ints){dims, x->shape.rank + 1});
  return plait_build_all_gather(b, own, 0, plait_op_groups(op));
}

static plait_value *own_blocks(plait_builder *b, const plait_op *op) {
  return stack(b, plait_operand(op, 0), dimension_of(op, PLAIT_ATTR_DIMENSION),
               plait_op_groups(op).size);
}

static plait_value *exchange_blocks(plait_builder *b, const plait_op *op) {
  return plait_build_all_to_all(b, own_blocks(b, op), 0, 0, plait_op_groups(op));
}

/* Combines the blocks by the op's region, in the order of the group. */
static plait_value *fold_blocks(plait_builder *b, const plait_op *op, plait_value *blocks) {
  plait_shape shape = plait_result(op, 0)->shape;
  plait_value *so_far = NULL;
  for (int i = 0; i < blocks->shape.dims[0]; i++) {
    plait_value *next = plait_build_slice_along(b, blocks, 0, i, i + 1);
    next = plait_build_reshape(b, next, plait_shape_dims(shape));
    if (so_far) {
      plait_op *map = plait_build_start(b, PLAIT_OP_MAP, PLAIT_VALUES(so_far, next));
      PLAIT_PUSH(b->module->arena, map->regions,
                 plait_block_clone(b->module, op->regions.items[0]));
      next = plait_build_finish(b, map, shape);
    }
    so_far = next;
  }
  return so_far;
}

/* Each of these returns NULL for an op that is fine as it is. */

static plait_value *shape_all_reduce(plait_builder *b, const plait_op *op) {
  if (plait_find_reduction(op, &(plait_reduction){0})) return NULL;
  if (plait_ints_contain(plait_op_groups(op).devices, PLAIT_NO_DEVICE)) return NULL; /* refused */
  return fold_blocks(b, op, gather_blocks(b, op));
}

static plait_value *shape_reduce_scatter(plait_builder *b, const plait_op *op) {
  if (!plait_find_reduction(op, &(plait_reduction){0}))
    return fold_blocks(b, op, exchange_blocks(b, op));
  if (leads(plait_operand(op, 0)->shape, dimension_of(op, PLAIT_ATTR_DIMENSION))) return NULL;

  plait_value *blocks = own_blocks(b, op);
  plait_op *flat = plait_build_like(b, op, PLAIT_VALUES(blocks));
  plait_op_set_int(b->module, flat, PLAIT_ATTR_DIMENSION, 0);
  plait_shape block = blocks->shape;
  int64_t *dims = PLAIT_COPY_ARRAY(b->module->arena, int64_t, block.dims, block.rank);
  dims[0] = 1;
  block.dims = dims;
  return unstack(b, op, plait_build_finish(b, flat, block), 0);
}

static plait_value *shape_all_gather(plait_builder *b, const plait_op *op) {
  int dimension = dimension_of(op, PLAIT_ATTR_DIMENSION);
  if (leads(plait_operand(op, 0)->shape, dimension)) return NULL;
  return unstack(b, op, gather_blocks(b, op), dimension);
}

static plait_value *shape_all_to_all(plait_builder *b, const plait_op *op) {
  int concat = dimension_of(op, PLAIT_ATTR_CONCAT_DIMENSION);
  if (leads(plait_operand(op, 0)->shape, dimension_of(op, PLAIT_ATTR_DIMENSION)) &&
      leads(plait_result(op, 0)->shape, concat)) {
    return NULL;
  }
  return unstack(b, op, exchange_blocks(b, op), concat);
}

/* As along a mesh's axis of size one. */
static bool involves_no_peer(const plait_module *module, const plait_op *op) {
  if (op->code == PLAIT_OP_COLLECTIVE_PERMUTE || !plait_is_plain_collective(op)) return false;
  plait_device_groups groups = plait_op_groups(op);
  return groups.size == 1 && groups.devices.count == plait_module_device_count(module) &&
         !plait_ints_contain(groups.devices, PLAIT_NO_DEVICE) &&
         plait_shape_equal(plait_operand(op, 0)->shape, plait_result(op, 0)->shape);
}

static plait_value *shape_collective(plait_builder *b, const plait_op *op) {
  plait_shape shape = plait_result(op, 0)->shape;
  if (!plait_shape_count(shape)) return plait_build_filled(b, shape, 0);
  if (involves_no_peer(b->module, op)) return plait_operand(op, 0);
  if (shape.rank == PLAIT_MAX_RANK) {
    plait_status failure = plait_errorf(PLAIT_UNIMPLEMENTED, "the rank is too high");
    plait_arena_unwind(b->module->arena, plait_op_blame(op, failure));
  }
  switch (op->code) {
    case PLAIT_OP_ALL_GATHER:
      return shape_all_gather(b, op);
    case PLAIT_OP_ALL_REDUCE:
      return shape_all_reduce(b, op);
    case PLAIT_OP_ALL_TO_ALL:
      return shape_all_to_all(b, op);
    case PLAIT_OP_REDUCE_SCATTER:
      return shape_reduce_scatter(b, op);
    default:
      return NULL;
  }
}

/* Kernels cannot ask for the device's number, so one op at the top of the program serves all. */
static bool apply(plait_builder *outer, plait_op *op) {
  plait_op **device_id = outer->context;
  if (op->code == PLAIT_OP_DEVICE_ID) {
    if (*device_id) return plait_replace(op, plait_result(*device_id, 0));
    *device_id = op;
    return true;
  }
  if (!plait_op_has_trait(op, PLAIT_COLLECTIVE)) return false;
  plait_builder b = {outer->module, outer->block, outer->location}; /* what it builds is final */
  plait_value *replacement = shape_collective(&b, op);
  return replacement && plait_replace(op, replacement);
}

plait_status plait_shape_collectives(plait_module *module) {
  plait_block *body = module->main->body;
  plait_op *device_id = NULL;
  plait_rewrite(module, body, apply, &device_id);
  if (!device_id) return NULL;

  plait_op_list ops = {0};
  PLAIT_PUSH(module->arena, ops, device_id);
  PLAIT_EACH (op, body->ops) PLAIT_PUSH(module->arena, ops, op);
  body->ops = ops;
  return NULL;
}
