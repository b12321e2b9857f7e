/* Rules for sums with a sparse term: zeros, into which a few slices were written or scattered. The
 * gradient of indexing is one. The term's updates are applied to the other term instead, so only
 * the rows that they name are touched. */
#include <math.h>

#include "passes/simplify.h"

/* How many updates of zeros, one upon another, a sum is pushed through. */
enum { MAX_SPARSE_UPDATES = 8 };

static bool is_sparse(const plait_value *value) {
  for (int i = 0; i < MAX_SPARSE_UPDATES && plait_made_by(value, PLAIT_OP_DYNAMIC_UPDATE_SLICE);
       i++) {
    value = plait_operand(value->op, 0);
    if (plait_is_constant(value, 0)) return true;
  }
  return false;
}

static bool add_into_slice(plait_builder *b, plait_op *sum, plait_value *x,
                           const plait_op *sparse) {
  plait_value *update = plait_operand(sparse, 1), *const *starts = sparse->operands.items + 2;
  plait_value *old = plait_build_dynamic_slice(b, x, starts, update->shape.dims);
  update = plait_build_binary(b, PLAIT_OP_ADD, old, update);
  plait_value *rest = plait_build_binary(b, PLAIT_OP_ADD, x, plait_operand(sparse, 0));
  return plait_replace(sum, plait_build_update_slice(b, rest, update, starts));
}

/* In a narrow float, small updates to one place count only if they are summed among themselves:
 * added one by one to something larger, each would be rounded away. */
static bool must_sum_updates_first(const plait_op *scatter) {
  plait_element element = plait_result(scatter, 0)->shape.element;
  return plait_element_is_float(element) && plait_elements[element].bits < 32 &&
         !plait_op_int(scatter, PLAIT_ATTR_UNIQUE_INDICES);
}

static bool adds_into_zeros(const plait_op *scatter) {
  if (!scatter || scatter->results.count != 1 || !plait_is_constant(plait_operand(scatter, 0), 0) ||
      must_sum_updates_first(scatter)) {
    return false;
  }
  const plait_block *region = scatter->regions.items[0];
  const plait_op *add = plait_made_by(region->results.items[0], PLAIT_OP_ADD);
  return add && plait_operand(add, 0) == region->parameters.items[0] &&
         plait_operand(add, 1) == region->parameters.items[1];
}

static bool add_by_scatter(plait_builder *b, plait_op *sum, plait_value *x,
                           const plait_op *scatter) {
  plait_op *op = plait_build_like(b, scatter, scatter->operands);
  op->operands.items[0] = x;
  op->regions.items[0] = plait_block_clone(b->module, scatter->regions.items[0]);
  return plait_replace(sum, plait_build_finish(b, op, x->shape));
}

static bool simplify_sparse_sum(plait_builder *b, plait_op *op) {
  for (int side = 1; side >= 0; side--) {
    plait_value *x = plait_operand(op, 1 - side), *term = plait_operand(op, side);
    if (is_sparse(term)) return add_into_slice(b, op, x, term->op);
    if (adds_into_zeros(plait_made_by(term, PLAIT_OP_SCATTER)) && plait_has_one_use(b, term)) {
      return add_by_scatter(b, op, x, term->op);
    }
  }
  return false;
}

/* A step of gradient descent, x - rate * gradient, where the gradient has few rows. The sign and
 * the rate go to the updates, which leaves a plain sum. */
static bool simplify_sparse_step(plait_builder *b, plait_op *op) {
  plait_value *term = plait_operand(op, 1), *rate = NULL;
  if (plait_made_by(term, PLAIT_OP_MULTIPLY) && plait_has_one_use(b, term)) {
    int side = isfinite(plait_float_splat(plait_operand(term->op, 1)));
    rate = plait_operand(term->op, side);
    term = plait_operand(term->op, !side);
  }
  bool scatters = adds_into_zeros(plait_made_by(term, PLAIT_OP_SCATTER));
  bool updates = plait_made_by(term, PLAIT_OP_DYNAMIC_UPDATE_SLICE) &&
                 plait_is_constant(plait_operand(term->op, 0), 0);
  if (!(scatters || updates) || !plait_has_one_use(b, term)) return false;
  if (rate ? !isfinite(plait_float_splat(rate)) : op->code == PLAIT_OP_ADD) return false;

  plait_value *update = plait_operand(term->op, 1 + scatters);
  if (plait_shape_count(update->shape) > plait_shape_count(term->shape) / 2) return false;
  if (rate) {
    plait_literal factor = plait_op_literal(rate->op);
    factor.shape = update->shape;
    update = plait_build_binary(b, PLAIT_OP_MULTIPLY, update, plait_build_constant(b, factor));
  }
  if (op->code == PLAIT_OP_SUBTRACT) update = plait_build_unary(b, PLAIT_OP_NEGATE, update);

  plait_op scaled = *plait_build_like(b, term->op, term->op->operands);
  scaled.operands.items[1 + scatters] = update;
  return (scatters ? add_by_scatter : add_into_slice)(b, op, plait_operand(op, 0), &scaled);
}

static bool simplify_add(plait_builder *b, plait_op *op) {
  return simplify_sparse_sum(b, op) || simplify_sparse_step(b, op);
}

plait_rule *const plait_sparse_rules[PLAIT_OP_COUNT] = {
    [PLAIT_OP_ADD] = simplify_add,
    [PLAIT_OP_SUBTRACT] = simplify_sparse_step,
};
