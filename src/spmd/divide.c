/* Divides one op: brings its operands to the cuts of its factors, and runs it on tiles. */
#include "ir/combiner.h"
#include "ir/dimensions.h"
#include "ir/rewrite.h"
#include "spmd/cuts.h"
#include "spmd/edges.h"
#include "spmd/indexed.h"
#include "spmd/tiles.h"

typedef struct {
  const plait_partitioner *p;
  plait_builder *b;
  const plait_op *op;
  plait_sharding_rule rule;
  plait_cuts cuts;
} division;

/* The operands. */

static bool has_cut(const division *x, int tensor, int d, plait_factor_kind kind) {
  int factor = x->rule.tensors.items[tensor].factors[d];
  return factor != PLAIT_WHOLE && x->cuts.by_factor[factor].count &&
         x->rule.factors.items[factor].kind == kind;
}

static bool is_shifted(const division *x, int operand, int d) {
  if (x->op->code == PLAIT_OP_DYNAMIC_UPDATE_SLICE && operand == 0) return false;
  return has_cut(x, operand, d, PLAIT_FACTOR_SHIFTED) ||
         (operand == 0 && has_cut(x, operand, d, PLAIT_FACTOR_TAPS));
}

static const plait_digits *cut_of(const division *x, int tensor, int d) {
  return &x->cuts.by_factor[x->rule.tensors.items[tensor].factors[d]];
}

static plait_shape shape_of(const division *x, int tensor) {
  return x->rule.tensors.items[tensor].value->shape;
}

static plait_sharding sharding_of(const division *x, int tensor) {
  plait_sharding sharding = {0};
  for (int d = 0; d < shape_of(x, tensor).rank && x->cuts.used.count; d++) {
    if (x->rule.tensors.items[tensor].factors[d] != PLAIT_WHOLE)
      plait_sharding_set(&sharding, d, cut_of(x, tensor, d));
  }
  return sharding;
}

static plait_reach reach_of(const division *x, int operand, int d) {
  int factor = x->rule.tensors.items[operand].factors[d];
  return plait_reach_of(x->op, operand, d, x->rule.factors.items[factor], cut_of(x, operand, d));
}

/* Whether the operand loses a cut because the op cannot be divided there, not by choice. */
static bool must_gather(const division *x, plait_rule_tensor tensor, const plait_sharding *wanted) {
  for (int d = 0; d < tensor.value->shape.rank; d++) {
    plait_digits own = plait_sharding_get(plait_home_of(x->p, tensor.value), d);
    if (!own.count || plait_sharding_tiles(wanted, d) > 1) continue;
    if (tensor.factors[d] == PLAIT_WHOLE) return true;
    plait_factor factor = x->rule.factors.items[tensor.factors[d]];
    if (factor.kind == PLAIT_FACTOR_SHIFTED || factor.kind == PLAIT_FACTOR_ALIKE ||
        x->cuts.by_factor[tensor.factors[d]].count || factor.parts % own.items[0].size)
      return true;
  }
  return false;
}

/* What stands in for an operand's elements that do not exist, or NULL for zero. */
static plait_value *filler_of(const division *x, int operand) {
  plait_opcode code = x->op->code;
  bool has_one = code == PLAIT_OP_PAD || code == PLAIT_OP_REDUCE ||
                 code == PLAIT_OP_REDUCE_WINDOW || code == PLAIT_OP_CUMULATIVE;
  if (!has_one) return NULL;
  return plait_obtain(x->p, x->b, plait_operand(x->op, x->op->results.count + operand),
                      &(plait_sharding){0});
}

static plait_value *shift(const division *x, plait_value *tile, int operand, int d) {
  plait_reach reach = reach_of(x, operand, d);
  if (x->op->code == PLAIT_OP_REVERSE)
    return plait_build_tile_shift(x->b, tile, &reach.digits, -1, -1);
  tile = plait_build_reach(x->b, tile, &reach);
  bool sees_past_ends = x->op->code == PLAIT_OP_CONVOLUTION || filler_of(x, operand);
  return sees_past_ends ? plait_mask_reach(x->b, tile, &reach, filler_of(x, operand)) : tile;
}

static plait_sharding wanted_for(const division *x, int operand) {
  plait_sharding wanted = sharding_of(x, operand);
  for (int d = 0; d < shape_of(x, operand).rank; d++) {
    if (!is_shifted(x, operand, d)) continue;
    plait_reach reach = reach_of(x, operand, d);
    if (!plait_reach_is_near(&reach)) plait_sharding_set(&wanted, d, &(plait_digits){0});
  }
  if (x->op->code == PLAIT_OP_SCATTER && operand == 0) {
    plait_sharding_set(&wanted, PLAIT_UNREDUCED, &x->cuts.partial);
  } else if (operand >= x->cuts.linear.first && operand < x->cuts.linear.end) {
    plait_sharding_set(&wanted, PLAIT_UNREDUCED, &x->cuts.carried);
  }
  return wanted;
}

static plait_value *local_operand(const division *x, int operand) {
  plait_rule_tensor tensor = x->rule.tensors.items[operand];
  plait_sharding wanted = wanted_for(x, operand);
  if (must_gather(x, tensor, &wanted)) plait_note_gather(x->p, x->op, operand);

  plait_value *tile = plait_obtain(x->p, x->b, tensor.value, &wanted);
  for (int d = 0; d < tensor.value->shape.rank; d++) {
    if (is_shifted(x, operand, d)) tile = shift(x, tile, operand, d);
    if (has_cut(x, operand, d, PLAIT_FACTOR_REDUCED) ||
        has_cut(x, operand, d, PLAIT_FACTOR_SCANNED)) {
      plait_reach own = plait_reach_of_tile(d, tensor.value->shape.dims[d], cut_of(x, operand, d));
      tile = plait_mask_reach(x->b, tile, &own, filler_of(x, operand));
    }
  }
  return tile;
}

/* The op on tiles. */

static void fit_passing_dim(plait_module *module, plait_op *local, int d, int64_t tiles) {
  int64_t length = plait_operand(local, 0)->shape.dims[d];
  if (local->code == PLAIT_OP_SLICE)
    plait_op_set_item(module, local, PLAIT_ATTR_LIMIT_INDICES, d, length);
  const plait_attr *sizes = plait_op_find(local, PLAIT_ATTR_SLICE_SIZES);
  if (sizes && sizes->ints.items[d] > 1)
    plait_op_set_item(module, local, PLAIT_ATTR_SLICE_SIZES, d, length);
  if (local->code != PLAIT_OP_CONVOLUTION) return;

  plait_attr_key key = d == plait_op_int(local, PLAIT_ATTR_INPUT_BATCH_DIMENSION)
                           ? PLAIT_ATTR_BATCH_GROUP_COUNT
                           : PLAIT_ATTR_FEATURE_GROUP_COUNT;
  plait_op_set_int(module, local, key, plait_ceil_div(plait_op_int(local, key), tiles));
}

static void fit_scanned_dim(plait_module *module, plait_op *local, const plait_op *op) {
  if (op->code != PLAIT_OP_REDUCE_WINDOW) return;
  bool is_reversed;
  int d = plait_op_scanned_dim(op, &is_reversed);
  int64_t length = plait_operand(local, 0)->shape.dims[d];
  plait_op_set_item(module, local, PLAIT_ATTR_WINDOW_DIMENSIONS, d, length);
  plait_op_set_item(module, local, PLAIT_ATTR_PADDING, 2 * d + is_reversed, length - 1);
}

static void fit_attributes(const division *x, plait_op *local) {
  plait_module *module = x->b->module;
  for (int d = 0; x->cuts.used.count && d < plait_operand(local, 0)->shape.rank; d++) {
    if (is_shifted(x, 0, d)) {
      plait_reach reach = reach_of(x, 0, d);
      plait_forget_shift(module, local, &reach);
    } else if (has_cut(x, 0, d, PLAIT_FACTOR_PASSES)) {
      fit_passing_dim(module, local, d, plait_digits_tiles(cut_of(x, 0, d)));
    } else if (has_cut(x, 0, d, PLAIT_FACTOR_SCANNED)) {
      fit_scanned_dim(module, local, x->op);
    } else if (has_cut(x, 0, d, PLAIT_FACTOR_INDEXED) && local->code == PLAIT_OP_SLICE) {
      plait_op_set_item(module, local, PLAIT_ATTR_START_INDICES, d, 0);
      fit_passing_dim(module, local, d, 1);
    }
  }
}

/* Every operand has been shifted to the result's tile, so each fills in its own part. */
static plait_value *overlay(const division *x, plait_values operands, int d) {
  plait_value *result = operands.items[0];
  for (int i = 1; i < operands.count; i++) {
    plait_reach reach = reach_of(x, i, d);
    result = plait_mask_reach(x->b, operands.items[i], &reach, result);
  }
  return result;
}

static plait_value *local_concatenate(const division *x, plait_values operands) {
  assert(operands.count);
  int d = (int)plait_op_int(x->op, PLAIT_ATTR_DIMENSION);
  int64_t rotation = plait_rotation_of(x->op);
  plait_value *result = operands.items[0];
  if (is_shifted(x, 0, d)) {
    result = overlay(x, operands, d);
  } else if (rotation) {
    plait_value *tail = plait_build_slice_along(x->b, result, d, rotation, result->shape.dims[d]);
    result = plait_build_concatenate(
        x->b, PLAIT_VALUES(tail, plait_build_slice_along(x->b, result, d, 0, rotation)), d);
  } else {
    result = plait_build_concatenate(x->b, operands, d);
  }
  return result;
}

static plait_values only(const division *x, plait_value *value) {
  return (plait_values){PLAIT_COPY_ARRAY(x->b->module->arena, plait_value *, &value, 1), 1};
}

static plait_values local_results(const division *x, plait_values operands) {
  if (x->op->code == PLAIT_OP_CONCATENATE) return only(x, local_concatenate(x, operands));
  plait_module *module = x->b->module;
  plait_op *local = plait_build_like(x->b, x->op, operands);
  if (operands.count) fit_attributes(x, local);
  PLAIT_EACH (result, x->op->results) {
    plait_sharding sharding = sharding_of(x, x->rule.operand_count + result_at);
    plait_op_add_result(module, local,
                        plait_sharding_local_shape(module->arena, &sharding, result->shape));
  }
  plait_build_append(x->b, local);
  return local->results;
}

/* What the devices still owe each other. */

/* Starts an op with a copy of the region of the one being divided. */
static plait_op *start_with_region(const division *x, plait_opcode code, plait_values operands) {
  plait_op *op = plait_build_start(x->b, code, operands);
  PLAIT_PUSH(x->b->module->arena, op->regions,
             plait_block_clone(x->b->module, x->op->regions.items[0]));
  return op;
}

/* Reduces tensors of rows, one from each device, to tensors with these dimensions. */
static plait_values reduce_rows(const division *x, plait_values rows, plait_ints dims) {
  plait_module *module = x->b->module;
  plait_op *reduce = start_with_region(x, PLAIT_OP_REDUCE, rows);
  plait_op_set_ints(module, reduce, PLAIT_ATTR_DIMENSIONS, PLAIT_INTS(0));
  PLAIT_EACH (value, rows) {
    PLAIT_PUSH(module->arena, reduce->operands, filler_of(x, value_at));
    plait_op_add_result(module, reduce,
                        (plait_shape){value->shape.element, 1, value->shape.dims + 1});
  }
  plait_build_append(x->b, reduce);

  plait_values results = {PLAIT_NEW_ARRAY(module->arena, plait_value *, rows.count), rows.count};
  PLAIT_EACH (result, reduce->results)
    results.items[result_at] = plait_build_reshape(x->b, result, dims);
  return results;
}

static plait_value *gather_rows(const division *x, plait_value *tile, const plait_digits *digits) {
  plait_value *row = plait_build_reshape(x->b, tile, PLAIT_INTS(1, plait_shape_count(tile->shape)));
  return plait_build_all_gather(x->b, row, 0, plait_groups_along(x->b, digits));
}

/* Sums stay unreduced for now. With any other region, each device reduces the results of all. */
static plait_values finish_reduction(division *x, plait_values results) {
  plait_opcode code = plait_region_lone_op(x->op->regions.items[0]);
  if (code == PLAIT_OP_ADD) return results;
  plait_digits partial = x->cuts.partial;
  x->cuts.partial.count = 0;
  if (code != PLAIT_OP_COUNT) {
    return only(x, plait_build_all_reduce(x->b, results.items[0], code,
                                          plait_groups_along(x->b, &partial)));
  }
  plait_values rows = {0};
  PLAIT_EACH (result, results)
    PLAIT_PUSH(x->b->module->arena, rows, gather_rows(x, result, &partial));
  return reduce_rows(x, rows, plait_shape_dims(results.items[0]->shape));
}

/* Each device has scanned its own tile, and now takes in the totals of those before it. */
static plait_value *finish_scan(const division *x, plait_value *tile, int d, bool is_reversed) {
  plait_builder *b = x->b;
  const plait_digits *digits = cut_of(x, 0, d);
  int64_t last = is_reversed ? 0 : tile->shape.dims[d] - 1, tiles = plait_digits_tiles(digits);
  plait_value *total = plait_build_slice_along(b, tile, d, last, last + 1);
  plait_value *start = plait_build_tile_start(b, digits, is_reversed ? -1 : tiles, -1);
  plait_value *earlier =
      plait_build_masked(b, gather_rows(x, total, digits), 0, start, tiles, filler_of(x, 0));
  plait_value *carry =
      reduce_rows(x, PLAIT_VALUES(earlier), plait_shape_dims(total->shape)).items[0];
  carry = plait_build_spread_like(b, carry, tile);
  plait_op *map = start_with_region(
      x, PLAIT_OP_MAP, is_reversed ? PLAIT_VALUES(tile, carry) : PLAIT_VALUES(carry, tile));
  return plait_build_finish(b, map, tile->shape);
}

/* A shifted update has covered the whole tile, which keeps its own elements beyond the real one. */
static plait_value *finish_update(const division *x, plait_value *updated, plait_value *tile) {
  for (int d = 0; d < tile->shape.rank; d++) {
    if (!is_shifted(x, 1, d)) continue;
    plait_reach reach = reach_of(x, 1, d);
    updated = plait_mask_reach(x->b, updated, &reach, tile);
  }
  return updated;
}

static plait_values finish(division *x, plait_values operands, plait_values results) {
  if (!operands.count || !results.count) return results;
  if (x->op->code == PLAIT_OP_DYNAMIC_UPDATE_SLICE)
    return only(x, finish_update(x, results.items[0], operands.items[0]));
  if (x->op->code == PLAIT_OP_REDUCE && x->cuts.partial.count) return finish_reduction(x, results);
  bool is_reversed;
  int d = plait_op_scanned_dim(x->op, &is_reversed);
  if (d < 0 || !has_cut(x, 0, d, PLAIT_FACTOR_SCANNED)) return results;
  return only(x, finish_scan(x, results.items[0], d, is_reversed));
}

static plait_sharding indexed_cuts(const division *x) {
  plait_sharding cuts = {0};
  for (int d = 0; x->cuts.used.count && d < shape_of(x, 0).rank; d++) {
    if (has_cut(x, 0, d, PLAIT_FACTOR_INDEXED)) plait_sharding_set(&cuts, d, cut_of(x, 0, d));
  }
  return cuts;
}

/* Where exchanging edges cannot make a slice, it is taken like a dynamic one, unless adding up the
 * devices' parts would cost more than gathering the operand. Returns whether the rule changed. */
static bool index_far_slices(division *x) {
  plait_sharding wanted = wanted_for(x, 0);
  plait_rule_tensor from = x->rule.tensors.items[0], to = x->rule.tensors.items[1];
  bool has_changed = false;
  for (int d = 0; d < from.value->shape.rank; d++) {
    int64_t size = from.value->shape.dims[d];
    plait_factor *factor = &x->rule.factors.items[from.factors[d]];
    if (factor->kind != PLAIT_FACTOR_SHIFTED || plait_sharding_tiles(&wanted, d) > 1 ||
        plait_sharding_tiles(plait_home_of(x->p, from.value), d) == 1 ||
        plait_op_ints(x->op, PLAIT_ATTR_STRIDES).items[d] > 1 ||
        (2 * factor->size > size && !cut_of(x, 0, d)->count))
      continue;
    *factor = (plait_factor){PLAIT_FACTOR_INDEXED, size};
    to.factors[d] = PLAIT_WHOLE;
    has_changed = true;
  }
  return has_changed;
}

void plait_partition_by_rule(const plait_partitioner *p, plait_builder *b, const plait_op *op) {
  plait_arena *arena = p->module->arena;
  division x = {p, b, op, plait_sharding_rule_of(arena, op)};
  x.cuts = plait_choose_cuts(p, op, &x.rule);
  if (op->code == PLAIT_OP_SLICE && index_far_slices(&x))
    x.cuts = plait_choose_cuts(p, op, &x.rule);

  plait_values operands = {0};
  for (int i = 0; i < x.rule.operand_count; i++) PLAIT_PUSH(arena, operands, local_operand(&x, i));
  plait_sharding indexed = indexed_cuts(&x);
  plait_values conditions = {0};
  if (indexed.digits.count) conditions = plait_localise_indices(b, op, operands, &indexed);
  plait_values results = finish(&x, operands, local_results(&x, operands));

  PLAIT_EACH (result, op->results) {
    plait_sharded made = {results.items[result_at], sharding_of(&x, operands.count + result_at)};
    if (conditions.count)
      made = plait_merge_own_parts(b, made, conditions, &indexed.digits, result->shape,
                                   plait_home_of(p, result));
    plait_sharding_set(&made.sharding, PLAIT_UNREDUCED, &x.cuts.partial);
    plait_provide(p, b, result, made);
  }
}
