/* Rules for products. A dot_general can name its dimensions in any order, so the transposes around
 * it are mostly needless. */
#include "ir/dimensions.h"
#include "passes/simplify.h"

static const plait_attr_key batching_keys[] = {PLAIT_ATTR_LHS_BATCHING_DIMENSIONS,
                                               PLAIT_ATTR_RHS_BATCHING_DIMENSIONS};
static const plait_attr_key contracting_keys[] = {PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS,
                                                  PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS};

static bool replace_empty_sum(plait_builder *b, plait_op *op) {
  if (plait_shape_count(plait_operand(op, 0)->shape) &&
      plait_shape_count(plait_operand(op, 1)->shape))
    return false;
  return plait_replace(op, plait_build_filled(b, plait_result(op, 0)->shape, 0));
}

/* Broadcasts a factor to the result, in which its free dimensions start at `first_free`. */
static plait_value *spread_factor(plait_builder *b, const plait_op *dot, int side, int first_free) {
  plait_value *x = plait_operand(dot, side);
  plait_ints batching = plait_op_ints(dot, batching_keys[side]);
  plait_ints contracting = plait_op_ints(dot, contracting_keys[side]);
  int64_t sizes[PLAIT_MAX_RANK], placement[PLAIT_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < x->shape.rank; d++) {
    if (plait_ints_contain(contracting, d)) continue;
    int batch = plait_ints_find(batching, d);
    sizes[rank] = x->shape.dims[d];
    placement[rank++] = batch >= 0 ? batch : first_free++;
  }
  plait_shape result = plait_result(dot, 0)->shape;
  x = plait_build_convert(b, plait_build_reshape(b, x, (plait_ints){sizes, rank}), result.element);
  return plait_build_broadcast(b, x, plait_shape_dims(result), (plait_ints){placement, rank});
}

static bool replace_single_term(plait_builder *b, plait_op *op) {
  plait_shape lhs = plait_operand(op, 0)->shape;
  plait_ints contracting = plait_op_ints(op, contracting_keys[0]);
  PLAIT_EACH (d, contracting) {
    if (lhs.dims[d] != 1) return false;
  }
  const plait_element_info *from = &plait_elements[lhs.element];
  const plait_element_info *to = &plait_elements[plait_result(op, 0)->shape.element];
  if (from != to && (from->kind != to->kind || from->bits >= to->bits)) return false;

  plait_value *x = spread_factor(b, op, 0, plait_op_ints(op, batching_keys[0]).count);
  plait_value *y = spread_factor(b, op, 1, lhs.rank - contracting.count);
  return plait_replace(op, plait_build_binary(b, PLAIT_OP_MULTIPLY, x, y));
}

static void rename_dims(plait_module *module, plait_op *op, plait_attr_key key, plait_ints names) {
  plait_ints dims = plait_op_ints(op, key);
  int64_t renamed[PLAIT_MAX_RANK];
  PLAIT_EACH (d, dims) renamed[d_at] = names.items[d];
  plait_op_set_ints(module, op, key, (plait_ints){renamed, dims.count});
}

static void absorb_transpose(plait_module *module, plait_op *dot, int side) {
  const plait_op *transpose = plait_made_by(plait_operand(dot, side), PLAIT_OP_TRANSPOSE);
  if (!transpose) return;
  plait_ints permutation = plait_op_ints(transpose, PLAIT_ATTR_PERMUTATION);
  int64_t free_dims[PLAIT_MAX_RANK];
  int count = plait_dot_free_dims(dot, side, free_dims);
  for (int i = 0; i < count; i++) free_dims[i] = permutation.items[free_dims[i]];
  if (!plait_ints_increase((plait_ints){free_dims, count})) return;

  rename_dims(module, dot, batching_keys[side], permutation);
  rename_dims(module, dot, contracting_keys[side], permutation);
  dot->operands.items[side] = plait_operand(transpose, 0);
}

static bool simplify_dot(plait_builder *b, plait_op *op) {
  if (replace_empty_sum(b, op) || replace_single_term(b, op)) return true;
  absorb_transpose(b->module, op, 0);
  absorb_transpose(b->module, op, 1);
  return false;
}

/* (x y)' is y' x'. */
static bool swap_factors(plait_builder *b, plait_op *op) {
  const plait_op *dot = plait_made_by(plait_operand(op, 0), PLAIT_OP_DOT_GENERAL);
  if (!dot || !plait_has_one_use(b, plait_operand(op, 0))) return false;
  plait_ints permutation = plait_op_ints(op, PLAIT_ATTR_PERMUTATION);
  int batch = plait_op_ints(dot, batching_keys[0]).count, rank = permutation.count;
  int first_right =
      plait_operand(dot, 0)->shape.rank - plait_op_ints(dot, contracting_keys[0]).count;
  PLAIT_EACH (from, permutation) {
    int wanted =
        from_at < batch ? from_at : batch + (from_at - 2 * batch + first_right) % (rank - batch);
    if (from != wanted) return false;
  }

  plait_op *swapped = plait_build_start(b, PLAIT_OP_DOT_GENERAL,
                                        PLAIT_VALUES(plait_operand(dot, 1), plait_operand(dot, 0)));
  swapped->location = dot->location;
  PLAIT_EACH (attr, dot->attrs) plait_op_set(b->module, swapped, attr.key, attr.value);
  for (int side = 0; side < 2; side++) {
    plait_op_set_ints(b->module, swapped, batching_keys[side],
                      plait_op_ints(dot, batching_keys[1 - side]));
    plait_op_set_ints(b->module, swapped, contracting_keys[side],
                      plait_op_ints(dot, contracting_keys[1 - side]));
  }
  return plait_replace(op, plait_build_finish(b, swapped, plait_result(op, 0)->shape));
}

plait_rule *const plait_product_rules[PLAIT_OP_COUNT] = {
    [PLAIT_OP_CONVOLUTION] = replace_empty_sum,
    [PLAIT_OP_DOT_GENERAL] = simplify_dot,
    [PLAIT_OP_TRANSPOSE] = swap_factors,
};
