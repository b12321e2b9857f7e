/* Rules for ops that take positions from data. */
#include "ir/dimensions.h"
#include "passes/simplify.h"

static bool simplify_dynamic_slice(plait_builder *b, plait_op *op) {
  plait_value *x = plait_operand(op, 0);
  plait_shape shape = plait_result(op, 0)->shape;
  int64_t starts[PLAIT_MAX_RANK], limits[PLAIT_MAX_RANK];
  if (!plait_find_fixed_starts(op, starts)) return false;
  for (int d = 0; d < shape.rank; d++) limits[d] = starts[d] + shape.dims[d];
  return plait_replace(op, plait_build_slice(b, x, starts, limits, NULL));
}

static bool simplify_update_slice(plait_builder *b, plait_op *op) {
  (void)b;
  plait_value *x = plait_operand(op, 0), *update = plait_operand(op, 1);
  if (!plait_shape_count(update->shape)) return plait_replace(op, x);
  return plait_shape_same_dims(x->shape, update->shape) && plait_replace(op, update);
}

static bool has_one_index_vector(const plait_op *op, const plait_value *indices) {
  int64_t vector = plait_op_int(op, PLAIT_ATTR_INDEX_VECTOR_DIM);
  for (int d = 0; d < indices->shape.rank; d++) {
    if (d != vector && indices->shape.dims[d] != 1) return false;
  }
  return true;
}

/* Writes a scalar start for each of `rank` dimensions. */
static void split_index_vector(plait_builder *b, plait_value *indices, plait_ints map, int rank,
                               plait_value **starts) {
  plait_value *vector = plait_build_reshape(b, indices, PLAIT_INTS(map.count));
  plait_value *zero = plait_build_filled(b, (plait_shape){indices->shape.element}, 0);
  for (int d = 0; d < rank; d++) {
    int at = plait_ints_find(map, d);
    starts[d] = at < 0 ? zero
                       : plait_build_reshape(b, plait_build_slice_along(b, vector, 0, at, at + 1),
                                             (plait_ints){0});
  }
}

static bool simplify_gather(plait_builder *b, plait_op *op) {
  plait_value *x = plait_operand(op, 0), *indices = plait_operand(op, 1), *starts[PLAIT_MAX_RANK];
  if (!has_one_index_vector(op, indices)) return false;
  split_index_vector(b, indices, plait_op_ints(op, PLAIT_ATTR_START_INDEX_MAP), x->shape.rank,
                     starts);
  plait_value *slice =
      plait_build_dynamic_slice(b, x, starts, plait_op_ints(op, PLAIT_ATTR_SLICE_SIZES).items);
  return plait_replace(op,
                       plait_build_reshape(b, slice, plait_shape_dims(plait_result(op, 0)->shape)));
}

static void find_window_sizes(const plait_op *scatter, int64_t *sizes) {
  plait_ints window = plait_op_ints(scatter, PLAIT_ATTR_UPDATE_WINDOW_DIMS);
  plait_ints inserted = plait_op_ints(scatter, PLAIT_ATTR_INSERTED_WINDOW_DIMS);
  plait_ints batching = plait_op_ints(scatter, PLAIT_ATTR_INPUT_BATCHING_DIMS);
  const int64_t *update = plait_operand(scatter, 2)->shape.dims;
  for (int d = 0, next = 0; d < plait_operand(scatter, 0)->shape.rank; d++) {
    bool is_dropped = plait_ints_contain(inserted, d) || plait_ints_contain(batching, d);
    sizes[d] = is_dropped ? 1 : update[window.items[next++]];
  }
}

/* A negative start, made unsigned, is too large. */
static plait_value *window_fits(plait_builder *b, plait_shape whole, const int64_t *sizes,
                                plait_value *const *starts) {
  plait_value *fits = plait_build_filled(b, (plait_shape){PLAIT_BOOL}, 1);
  for (int d = 0; d < whole.rank; d++) {
    if (plait_is_constant(starts[d], 0)) continue;
    int64_t last = whole.dims[d] - sizes[d];
    bool is_narrow = plait_elements[starts[d]->shape.element].bits <= 32 && last <= INT32_MAX;
    plait_value *start = plait_build_convert(b, starts[d], is_narrow ? PLAIT_U32 : PLAIT_U64);
    plait_value *is_within =
        plait_build_compare(b, PLAIT_LE, start, plait_build_filled(b, start->shape, (double)last));
    fits = plait_build_binary(b, PLAIT_OP_AND, fits, is_within);
  }
  return fits;
}

/* Whether each line along the one indexed dimension gets exactly one update, of one element. If so,
 * finds where the dimensions of the updates lie in the whole. */
static bool updates_each_line_once(const plait_op *op, int64_t *placement) {
  plait_shape whole = plait_operand(op, 0)->shape, updates = plait_operand(op, 2)->shape;
  plait_ints indexed = plait_op_ints(op, PLAIT_ATTR_SCATTER_DIMS_TO_OPERAND_DIMS);
  if (indexed.count != 1 || whole.dims[indexed.items[0]] > INT32_MAX) return false;

  plait_piece_dim along[PLAIT_MAX_RANK];
  plait_indexing_dims(op, along);
  for (int d = 0, placed = 0; d < updates.rank; d++) {
    if (updates.dims[d] == 1) continue;
    if (along[d].in_whole < 0 || along[d].in_indices < 0) return false;
    placement[placed++] = along[d].in_whole;
  }
  return plait_shape_count(updates) * whole.dims[indexed.items[0]] == plait_shape_count(whole);
}

static plait_value *spread_along_lines(plait_builder *b, plait_value *x, plait_shape whole,
                                       const int64_t *placement) {
  int64_t dims[PLAIT_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < x->shape.rank; d++) {
    if (x->shape.dims[d] != 1) dims[rank++] = x->shape.dims[d];
  }
  return plait_build_broadcast(b, plait_build_reshape(b, x, (plait_ints){dims, rank}),
                               plait_shape_dims(whole), (plait_ints){placement, rank});
}

/* The gradient of picking one element from each row, as a cross-entropy does, needs no memory. */
static bool select_one_hot(plait_builder *b, plait_op *op) {
  plait_value *x = plait_operand(op, 0), *indices = plait_operand(op, 1);
  int64_t placement[PLAIT_MAX_RANK];
  if (!plait_is_splat(x) || !updates_each_line_once(op, placement)) return false;

  if (plait_elements[indices->shape.element].bits < 32) {
    indices = plait_build_convert(b, indices, PLAIT_I32);
  }
  indices = spread_along_lines(b, indices, x->shape, placement);
  int64_t d = plait_op_ints(op, PLAIT_ATTR_SCATTER_DIMS_TO_OPERAND_DIMS).items[0];
  plait_value *is_hit =
      plait_build_compare(b, PLAIT_EQ, plait_build_iota(b, indices->shape, d), indices);

  plait_value *update = spread_along_lines(b, plait_operand(op, 2), x->shape, placement);
  update = plait_build_mapped(b, op->regions.items[0], PLAIT_VALUES(x, update)).items[0];
  return plait_replace(op, plait_build_select(b, is_hit, update, x));
}

/* A scatter of one window becomes an update of a slice. That clamps a window which does not fit
 * instead of dropping it, so there it writes back what it read. */
static bool simplify_scatter(plait_builder *b, plait_op *op) {
  int count = op->results.count;
  if (!plait_shape_count(plait_operand(op, count + 1)->shape)) {
    return plait_replace_all(op, (plait_values){op->operands.items, count});
  }
  plait_value *x = plait_operand(op, 0), *indices = plait_operand(op, count);
  if (count > 1 || !plait_can_map(op->regions.items[0])) return false;
  if (!has_one_index_vector(op, indices)) return select_one_hot(b, op);

  plait_value *starts[PLAIT_MAX_RANK];
  int64_t sizes[PLAIT_MAX_RANK];
  split_index_vector(b, indices, plait_op_ints(op, PLAIT_ATTR_SCATTER_DIMS_TO_OPERAND_DIMS),
                     x->shape.rank, starts);
  find_window_sizes(op, sizes);

  plait_value *old = plait_build_dynamic_slice(b, x, starts, sizes);
  plait_value *update = plait_build_reshape(b, plait_operand(op, 2), plait_shape_dims(old->shape));
  update = plait_build_mapped(b, op->regions.items[0], PLAIT_VALUES(old, update)).items[0];
  plait_value *fits = plait_build_spread(b, window_fits(b, x->shape, sizes, starts), old->shape);
  return plait_replace(
      op, plait_build_update_slice(b, x, plait_build_select(b, fits, update, old), starts));
}

plait_rule *const plait_indexing_rules[PLAIT_OP_COUNT] = {
    [PLAIT_OP_DYNAMIC_SLICE] = simplify_dynamic_slice,
    [PLAIT_OP_DYNAMIC_UPDATE_SLICE] = simplify_update_slice,
    [PLAIT_OP_GATHER] = simplify_gather,
    [PLAIT_OP_SCATTER] = simplify_scatter,
};
