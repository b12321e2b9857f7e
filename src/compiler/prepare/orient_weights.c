/* A product is quickest when its result's last dimension is also the last of the operand that has
 * it, since vectors then need neither gathering nor summing across. If that operand is the same in
 * every turn of a loop, it is transposed once, before the loop. */
#include "compiler/prepare/prepare.h"
#include "ir/dimensions.h"
#include "ir/rewrite.h"

enum {
  SHORTEST_VECTOR = 8,
  LARGEST_OPERAND = 256 * 1024, /* in bytes; beyond the cache, memory sets the pace either way */
};

typedef struct {
  int *defining_loop; /* by value id: the number of the loop whose body defines it, once seen */
  int id_count;
  int loop_count; /* so far, which is the number of the current one */
} orienter;

static bool is_invariant(const orienter *o, const plait_value *value) {
  return value->id >= o->id_count || o->defining_loop[value->id] != o->loop_count;
}

static void renumber_dims(plait_module *module, plait_op *dot, plait_attr_key key, int moved) {
  plait_ints dims = plait_op_ints(dot, key);
  PLAIT_EACH (d, dims) plait_op_set_item(module, dot, key, d_at, d - (d > moved));
}

static void orient(const orienter *o, plait_builder *before, plait_op *dot, int side) {
  plait_shape result = plait_result(dot, 0)->shape;
  plait_value *operand = plait_operand(dot, side);
  if (!result.rank || result.dims[result.rank - 1] < SHORTEST_VECTOR ||
      plait_shape_bytes(operand->shape) > LARGEST_OPERAND)
    return;
  int sources[PLAIT_MAX_RANK];
  int64_t free_dims[PLAIT_MAX_RANK];
  plait_op_passing_dims(dot, side, sources);
  int moved = sources[result.rank - 1];
  if (moved < 0 || !plait_dot_free_dims(dot, side, free_dims)) return;

  const plait_op *transpose = plait_made_by(operand, PLAIT_OP_TRANSPOSE);
  plait_value *source = transpose ? plait_operand(transpose, 0) : operand;
  if (!is_invariant(o, source)) return;
  int rank = source->shape.rank;
  int64_t order[PLAIT_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    int from = d == rank - 1 ? moved : d + (d >= moved);
    order[d] = transpose ? plait_op_ints(transpose, PLAIT_ATTR_PERMUTATION).items[from] : from;
  }

  plait_value *oriented = plait_build_transpose(before, source, (plait_ints){order, rank});
  if (oriented != source) plait_op_set_int(before->module, oriented->op, PLAIT_ATTR_IS_KEPT, true);
  dot->operands.items[side] = oriented;
  renumber_dims(before->module, dot,
                side ? PLAIT_ATTR_RHS_BATCHING_DIMENSIONS : PLAIT_ATTR_LHS_BATCHING_DIMENSIONS,
                moved);
  renumber_dims(
      before->module, dot,
      side ? PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS : PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS, moved);
}

static void mark_defined(const orienter *o, plait_values values) {
  PLAIT_EACH (value, values) {
    if (value->id < o->id_count) o->defining_loop[value->id] = o->loop_count;
  }
}

static bool orient_in_loop(plait_builder *before, plait_op *loop) {
  if (loop->code != PLAIT_OP_WHILE) return false;
  orienter *o = before->context;
  const plait_block *body = loop->regions.items[1];
  o->loop_count++;
  mark_defined(o, body->parameters);
  PLAIT_EACH (op, body->ops) {
    mark_defined(o, op->results);
    for (int side = 0; side < 2 && op->code == PLAIT_OP_DOT_GENERAL; side++)
      orient(o, before, op, side);
  }
  return false;
}

plait_status plait_orient_weights(plait_module *module) {
  orienter o = {PLAIT_NEW_ARRAY(module->arena, int, module->value_count), module->value_count};
  plait_rewrite(module, module->main->body, orient_in_loop, &o);
  return NULL;
}
