/* Simplification: one walk, in which each op meets its rules after its operands have met theirs. */
#include "passes/simplify.h"

#include <math.h>
#include <string.h>

#include "ir/dimensions.h"
#include "ir/literal.h"
#include "passes/passes.h"

/* Folding builds a kernel for each op, so a program gets only so many. */
enum { MAX_FOLDS = 512 };

bool plait_has_one_use(const plait_builder *b, const plait_value *value) {
  const plait_simplifier *self = b->context;
  return value->id < self->use_count && self->uses[value->id] == 1;
}

bool plait_is_constant(const plait_value *value, double number) {
  return plait_made_by(value, PLAIT_OP_CONSTANT) &&
         plait_literal_is(plait_op_literal(value->op), number);
}

double plait_float_splat(const plait_value *value) {
  plait_element element = value->shape.element;
  if (!plait_element_is_float(element) || !plait_is_splat(value)) return NAN;
  return plait_float_decode(element, plait_bits_load(element, plait_op_literal(value->op).data, 0));
}

bool plait_are_same_splat(const plait_value *x, const plait_value *y) {
  if (!plait_is_splat(x) || !plait_is_splat(y)) return false;
  size_t size = (size_t)plait_elements[x->shape.element].bytes;
  return !memcmp(plait_op_literal(x->op).data, plait_op_literal(y->op).data, size);
}

plait_value *plait_build_spread(plait_builder *b, plait_value *element, plait_shape like) {
  plait_value *scalar = plait_build_reshape(b, element, (plait_ints){0});
  return plait_build_broadcast(b, scalar, plait_shape_dims(like), (plait_ints){0});
}

static bool replace_empty_results(plait_builder *b, plait_op *op) {
  PLAIT_EACH (result, op->results) {
    if (plait_shape_count(result->shape)) return false;
  }
  if (!op->results.count || plait_op_has_effects(op)) return false;
  PLAIT_EACH (result, op->results) result->replacement = plait_build_filled(b, result->shape, 0);
  return true;
}

static bool apply_rules(plait_builder *b, plait_op *op) {
  static plait_rule *const *const tables[] = {plait_arithmetic_rules, plait_movement_rules,
                                              plait_indexing_rules,   plait_sparse_rules,
                                              plait_product_rules,    plait_region_rules};
  if (op->code == PLAIT_OP_CONSTANT) return false;
  if (op->code != PLAIT_OP_CASE && plait_op_has_effects(op)) return false;
  if (replace_empty_results(b, op)) return true;
  for (size_t i = 0; i < PLAIT_COUNT_OF(tables); i++) {
    plait_rule *rule = tables[i][op->code];
    if (rule && rule(b, op)) return true;
  }
  if (plait_op_has_trait(op, PLAIT_MOVES_DATA) && plait_move_uniform_data(b, op)) return true;
  if (plait_op_has_trait(op, PLAIT_ELEMENTWISE) && plait_compute_before_broadcast(b, op))
    return true;
  return plait_fold_constants(b, op);
}

/* A replacement takes over the uses of what it replaces. Any count above 1 stands for many. */
static bool simplify(plait_builder *b, plait_op *op) {
  if (!apply_rules(b, op)) return false;
  plait_simplifier *self = b->context;
  PLAIT_EACH (result, op->results) {
    int heir = plait_current(result)->id;
    if (heir < self->use_count)
      self->uses[heir] = plait_has_one_use(b, result) ? self->uses[heir] : 2;
  }
  return true;
}

static bool computes_fixed_index(const plait_op *op) {
  PLAIT_EACH (operand, op->operands) {
    if (!plait_made_by(operand, PLAIT_OP_CONSTANT)) return false;
  }
  if (!plait_op_has_trait(op, PLAIT_ELEMENTWISE | PLAIT_MOVES_DATA)) return false;
  plait_shape shape = plait_result(op, 0)->shape;
  return plait_element_is_integer(shape.element) && plait_shape_count(shape) <= PLAIT_MAX_RANK;
}

/* Whether a gather or a scatter takes part of some dimension, and more than one element of it. */
static bool has_partial_window(const plait_op *op) {
  if (op->code != PLAIT_OP_GATHER && op->code != PLAIT_OP_SCATTER) return false;
  const plait_value *pieces =
      op->code == PLAIT_OP_GATHER ? plait_result(op, 0) : plait_operand(op, op->results.count + 1);
  plait_piece_dim along[PLAIT_MAX_RANK] = {0};
  plait_indexing_dims(op, along);
  for (int d = 0; d < pieces->shape.rank; d++) {
    int64_t size = pieces->shape.dims[d];
    if (along[d].in_indices < 0 && size > 1 &&
        size < plait_operand(op, 0)->shape.dims[along[d].in_whole])
      return true;
  }
  return false;
}

static bool simplify_index(plait_builder *b, plait_op *op) {
  bool takes_window = op->code == PLAIT_OP_DYNAMIC_SLICE || has_partial_window(op);
  return (takes_window || computes_fixed_index(op)) && simplify(b, op);
}

static plait_status run(plait_module *module, plait_rule *rule) {
  plait_block *body = module->main->body;
  plait_simplifier self = {plait_count_uses(module, body), module->value_count, MAX_FOLDS};
  plait_rewrite(module, body, rule, &self);
  return NULL;
}

plait_status plait_simplify(plait_module *module) {
  return run(module, simplify);
}

plait_status plait_simplify_indices(plait_module *module) {
  return run(module, simplify_index);
}
