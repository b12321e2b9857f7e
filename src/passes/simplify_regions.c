/* Rules for ops that have regions. */
#include "ir/combiner.h"
#include "ir/dimensions.h"
#include "ir/literal.h"
#include "passes/simplify.h"

bool plait_can_map(const plait_block *region) {
  PLAIT_EACH (op, region->ops) {
    if (op->code != PLAIT_OP_CONSTANT && !plait_op_has_trait(op, PLAIT_ELEMENTWISE)) return false;
    if (plait_result(op, 0)->shape.rank) return false;
  }
  return true;
}

/* What is still a scalar is a constant, or comes from outside the region. */
static void widen(plait_builder *b, plait_values values, plait_shape like) {
  plait_bring_up_to_date(values);
  PLAIT_EACH (value, values) {
    if (value->shape.rank != like.rank) values.items[value_at] = plait_build_spread(b, value, like);
  }
}

plait_values plait_build_mapped(plait_builder *b, plait_block *region, plait_values arguments) {
  assert(arguments.count);
  plait_shape like = arguments.items[0]->shape;
  PLAIT_EACH (parameter, region->parameters) parameter->replacement = arguments.items[parameter_at];
  PLAIT_EACH (op, region->ops) {
    if (op->code == PLAIT_OP_CONSTANT) {
      plait_build_append(b, op);
      continue;
    }
    plait_value *scalar = plait_result(op, 0);
    plait_op *wide = plait_build_like(b, op, op->operands);
    widen(b, wide->operands, like);
    scalar->replacement =
        plait_build_finish(b, wide, plait_shape_with_element(like, scalar->shape.element));
  }
  widen(b, region->results, like);
  return region->results;
}

static bool simplify_map(plait_builder *b, plait_op *op) {
  plait_block *region = op->regions.items[0];
  return plait_can_map(region) &&
         plait_replace_all(op, plait_build_mapped(b, region, op->operands));
}

/* Each result takes no element of its input, or just one. */
static bool simplify_reduce(plait_builder *b, plait_op *op) {
  int count = op->results.count;
  plait_shape shape = plait_result(op, 0)->shape;
  int64_t terms = plait_shape_count(plait_operand(op, 0)->shape) / plait_shape_count(shape);
  if (terms > 1 || !plait_can_map(op->regions.items[0])) return false;

  plait_values arguments = {0};
  for (int i = 0; i < count; i++) {
    PLAIT_PUSH(b->module->arena, arguments,
               plait_build_spread(b, plait_operand(op, count + i), shape));
  }
  if (!terms) return plait_replace_all(op, arguments);
  for (int i = 0; i < count; i++) {
    PLAIT_PUSH(b->module->arena, arguments,
               plait_build_reshape(b, plait_operand(op, i), plait_shape_dims(shape)));
  }
  return plait_replace_all(op, plait_build_mapped(b, op->regions.items[0], arguments));
}

static void recognise_cumulative(plait_builder *b, plait_op *op) {
  bool is_reversed;
  int d = plait_op_scanned_dim(op, &is_reversed);
  if (d < 0) return;
  op->code = PLAIT_OP_CUMULATIVE;
  op->attrs.count = 0;
  plait_op_set_int(b->module, op, PLAIT_ATTR_DIMENSION, d);
  plait_op_set_int(b->module, op, PLAIT_ATTR_REVERSE, is_reversed);
}

/* A window pads with its initial value anyway, so it can do the work of a pad that has the same.
 * It may then become a scan, which takes that value only once, so repeats must not matter. */
static void absorb_pad(plait_builder *b, plait_op *op) {
  const plait_op *pad = plait_made_by(plait_operand(op, 0), PLAIT_OP_PAD);
  if (!pad || op->results.count > 1 || !plait_reduce_may_repeat_initial(op) ||
      !plait_are_same_splat(plait_operand(pad, 1), plait_operand(op, 1)))
    return;
  plait_shape inner = plait_operand(pad, 0)->shape;
  const int64_t *edges[] = {plait_op_ints(pad, PLAIT_ATTR_EDGE_PADDING_LOW).items,
                            plait_op_ints(pad, PLAIT_ATTR_EDGE_PADDING_HIGH).items};
  const int64_t *interior = plait_op_ints(pad, PLAIT_ATTR_INTERIOR_PADDING).items;

  int64_t padding[2 * PLAIT_MAX_RANK], dilations[PLAIT_MAX_RANK];
  for (int d = 0; d < inner.rank; d++) {
    if (!inner.dims[d] || plait_op_ints(op, PLAIT_ATTR_BASE_DILATIONS).items[d] != 1) return;
    dilations[d] = interior[d] + 1;
    for (int side = 0, at = 2 * d; side < 2; side++, at++) {
      if (edges[side][d] < 0) return;
      padding[at] = plait_op_ints(op, PLAIT_ATTR_PADDING).items[at] + edges[side][d];
    }
  }
  op->operands.items[0] = plait_operand(pad, 0);
  plait_op_set_ints(b->module, op, PLAIT_ATTR_PADDING, (plait_ints){padding, 2 * inner.rank});
  plait_op_set_ints(b->module, op, PLAIT_ATTR_BASE_DILATIONS, (plait_ints){dilations, inner.rank});
}

static bool simplify_reduce_window(plait_builder *b, plait_op *op) {
  recognise_cumulative(b, op);
  if (op->code == PLAIT_OP_REDUCE_WINDOW) absorb_pad(b, op);
  return false;
}

static bool simplify_sort(plait_builder *b, plait_op *op) {
  (void)b;
  int64_t length = plait_operand(op, 0)->shape.dims[plait_op_int(op, PLAIT_ATTR_DIMENSION)];
  return length == 1 && plait_replace_all(op, op->operands);
}

/* An index out of range takes the last branch. */
static bool simplify_case(plait_builder *b, plait_op *op) {
  const plait_op *index = plait_made_by(plait_operand(op, 0), PLAIT_OP_CONSTANT);
  int last = op->regions.count - 1;
  if (!index && last) return false;
  int64_t taken = index ? plait_literal_integer(plait_op_literal(index), 0) : 0;
  plait_block *branch = op->regions.items[taken < 0 || taken > last ? last : taken];
  return plait_replace_all(op, plait_build_splice(b, branch, NULL));
}

static bool simplify_while(plait_builder *b, plait_op *op) {
  (void)b;
  bool never_runs = plait_is_constant(op->regions.items[0]->results.items[0], 0);
  return never_runs && plait_replace_all(op, op->operands);
}

plait_rule *const plait_region_rules[PLAIT_OP_COUNT] = {
    [PLAIT_OP_CASE] = simplify_case,     [PLAIT_OP_MAP] = simplify_map,
    [PLAIT_OP_REDUCE] = simplify_reduce, [PLAIT_OP_REDUCE_WINDOW] = simplify_reduce_window,
    [PLAIT_OP_SORT] = simplify_sort,     [PLAIT_OP_WHILE] = simplify_while,
};
