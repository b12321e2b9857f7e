#include "ir/combiner.h"

/* A value on the left of a combiner, and the same on its right. */
typedef struct {
  const plait_value *left, *right;
} pair;

static pair parameters_of(const plait_block *region, int position) {
  plait_value *const *parameters = region->parameters.items;
  return (pair){parameters[position], parameters[region->results.count + position]};
}

static bool takes(const plait_op *op, int first, const plait_value *x, const plait_value *y) {
  return plait_operand(op, first) == x && plait_operand(op, first + 1) == y;
}

/* The commutative op that makes a result from its own two parameters, or else PLAIT_OP_COUNT. */
static plait_opcode op_of_result(const plait_block *region, int position) {
  const plait_op *op = region->results.items[position]->op;
  if (!op || !plait_op_has_trait(op, PLAIT_COMMUTES)) return PLAIT_OP_COUNT;
  pair x = parameters_of(region, position);
  return takes(op, 0, x.left, x.right) || takes(op, 0, x.right, x.left) ? op->code : PLAIT_OP_COUNT;
}

plait_opcode plait_region_lone_op(const plait_block *region) {
  bool is_alone = region->results.count == 1 && region->ops.count == 1;
  return is_alone ? op_of_result(region, 0) : PLAIT_OP_COUNT;
}

bool plait_counts_repeats(plait_opcode code) {
  return code == PLAIT_OP_ADD || code == PLAIT_OP_MULTIPLY || code == PLAIT_OP_XOR;
}

static bool compares(const plait_value *value, plait_direction direction, pair x) {
  const plait_op *op = plait_made_by(value, PLAIT_OP_COMPARE);
  return op && takes(op, 0, x.left, x.right) &&
         plait_op_int(op, PLAIT_ATTR_COMPARISON_DIRECTION) == direction &&
         plait_op_int(op, PLAIT_ATTR_COMPARE_TYPE) == PLAIT_ORDER_NATURAL;
}

/* The condition on which `value` is the left of the pair and otherwise the right, or NULL. */
static const plait_value *picks_left(const plait_value *value, pair x) {
  const plait_op *op = plait_made_by(value, PLAIT_OP_SELECT);
  return op && takes(op, 1, x.left, x.right) ? plait_operand(op, 0) : NULL;
}

/* left > right or left < right, and for floats: or left is NaN. */
static bool is_better(const plait_value *test, pair x) {
  const plait_op *either = plait_made_by(test, PLAIT_OP_OR);
  if (either && compares(plait_operand(either, 1), PLAIT_NE, (pair){x.left, x.left})) {
    test = plait_operand(either, 0);
  } else if (plait_element_is_float(x.left->shape.element)) {
    return false;
  }
  return compares(test, PLAIT_GT, x) || compares(test, PLAIT_LT, x);
}

static bool is_earlier_tie(const plait_value *test, pair values, pair positions) {
  const plait_op *both = plait_made_by(test, PLAIT_OP_AND);
  return both && compares(plait_operand(both, 0), PLAIT_EQ, values) &&
         compares(plait_operand(both, 1), PLAIT_LT, positions);
}

bool plait_combiner_finds_extreme(const plait_block *region) {
  if (region->results.count != 2) return false;
  pair values = parameters_of(region, 0), positions = parameters_of(region, 1);
  const plait_value *wins = picks_left(region->results.items[0], values);
  const plait_value *stays = picks_left(region->results.items[1], positions);
  if (!wins || !stays || plait_element_is_complex(values.left->shape.element)) return false;

  const plait_op *either = plait_made_by(stays, PLAIT_OP_OR);
  return either && plait_operand(either, 0) == wins && is_better(wins, values) &&
         is_earlier_tie(plait_operand(either, 1), values, positions);
}

bool plait_combiner_commutes(const plait_block *region) {
  for (int i = 0; i < region->results.count; i++) {
    if (op_of_result(region, i) == PLAIT_OP_COUNT) return plait_combiner_finds_extreme(region);
  }
  return true;
}

static bool is_zero_constant(const plait_value *value) {
  if (!plait_made_by(value, PLAIT_OP_CONSTANT)) return false;
  const uint8_t *bytes = plait_op_literal(value->op).data;
  for (int i = 0; i < plait_elements[value->shape.element].bytes; i++) {
    if (bytes[i]) return false;
  }
  return true;
}

bool plait_reduce_may_repeat_initial(const plait_op *op) {
  int count = op->results.count;
  for (int i = 0; i < count; i++) {
    plait_opcode code = op_of_result(op->regions.items[0], i);
    if (!plait_counts_repeats(code)) continue;
    if (code == PLAIT_OP_MULTIPLY || !is_zero_constant(plait_operand(op, count + i))) return false;
  }
  return true;
}
