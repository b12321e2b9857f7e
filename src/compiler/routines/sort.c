/* Describes sort and top_k to a device, which takes recognising a sort's comparator. */
#include <math.h>

#include "compiler/routines/routines.h"
#include "ir/literal.h"
#include "lower/algorithm.h"

/* In elements. Below this a kernel wins, as it can stay inside a compiled loop. */
enum { SMALLEST_CALL = 48 };

/* How a comparator orders one key. */
typedef struct {
  bool descending;
  plait_float_order floats;
} key_order;

static bool is_constant(const plait_value *value, double wanted) {
  const plait_op *op = plait_made_by(value, PLAIT_OP_CONSTANT);
  if (!op) return false;
  plait_element element = value->shape.element;
  uint64_t bits = plait_bits_load(element, plait_op_literal(op).data, 0);
  return bits == plait_float_encode(element, wanted);
}

static const plait_op *comparison(const plait_value *value, plait_direction direction) {
  const plait_op *op = plait_made_by(value, PLAIT_OP_COMPARE);
  return op && plait_op_int(op, PLAIT_ATTR_COMPARISON_DIRECTION) == direction ? op : NULL;
}

static bool is_total(const plait_op *compare) {
  return plait_op_int(compare, PLAIT_ATTR_COMPARE_TYPE) == PLAIT_ORDER_TOTAL;
}

/* JAX's select(x != x, NaN, select(x == 0, 0, x)). */
static bool is_canonical_form(const plait_value *value, const plait_value *x) {
  const plait_op *outer = plait_made_by(value, PLAIT_OP_SELECT);
  const plait_op *inner = outer ? plait_made_by(plait_operand(outer, 2), PLAIT_OP_SELECT) : NULL;
  if (!inner || !plait_element_is_float(x->shape.element) || plait_operand(inner, 2) != x)
    return false;
  const plait_op *is_nan = comparison(plait_operand(outer, 0), PLAIT_NE);
  const plait_op *is_zero = comparison(plait_operand(inner, 0), PLAIT_EQ);
  if (!is_nan || !is_zero || is_total(is_nan) || is_total(is_zero)) return false;

  int x_at = plait_operand(is_zero, 1) == x;
  return plait_operand(is_nan, 0) == x && plait_operand(is_nan, 1) == x &&
         plait_operand(is_zero, x_at) == x && is_constant(plait_operand(is_zero, !x_at), 0) &&
         is_constant(plait_operand(outer, 1), NAN) && is_constant(plait_operand(inner, 1), 0);
}

/* Whether `value` is a strict comparison of the key whose two parameters are `pair`. Floats in
 * their natural order have no defined place for a NaN, so the canonical order serves for them. */
static bool match_key(const plait_value *value, plait_value *const *pair, key_order *order) {
  const plait_op *less = comparison(value, PLAIT_LT);
  const plait_op *op = less ? less : comparison(value, PLAIT_GT);
  for (int swapped = 0; op && swapped < 2; swapped++) {
    const plait_value *a = plait_operand(op, swapped), *b = plait_operand(op, !swapped);
    bool plain = a == pair[0] && b == pair[1];
    if (!plain && !(is_total(op) && is_canonical_form(a, pair[0]) && is_canonical_form(b, pair[1])))
      continue;
    order->descending = (less != NULL) == swapped;
    order->floats = plain && is_total(op) ? PLAIT_FLOATS_TOTAL : PLAIT_FLOATS_CANONICAL;
    return true;
  }
  return false;
}

static bool is_tie_of(const plait_value *value, const plait_op *compare) {
  const plait_op *equal = comparison(value, PLAIT_EQ);
  if (!equal || is_total(equal) != is_total(compare)) return false;
  int first = plait_operand(equal, 1) == plait_operand(compare, 0);
  return plait_operand(equal, first) == plait_operand(compare, 0) &&
         plait_operand(equal, !first) == plait_operand(compare, 1);
}

/* Of `key < key' or (key == key' and rest)`, returns `rest`. Otherwise NULL. */
static const plait_value *match_leading_key(const plait_value *value, plait_value *const *pair,
                                            key_order *order) {
  const plait_op *either = plait_made_by(value, PLAIT_OP_OR);
  if (!either) return NULL;
  int key_at = plait_made_by(plait_operand(either, 0), PLAIT_OP_AND) != NULL;
  const plait_op *both = plait_made_by(plait_operand(either, !key_at), PLAIT_OP_AND);
  if (!both || !match_key(plait_operand(either, key_at), pair, order)) return NULL;
  for (int tie_at = 0; tie_at < 2; tie_at++) {
    if (is_tie_of(plait_operand(both, tie_at), plait_operand(either, key_at)->op)) {
      return plait_operand(both, !tie_at);
    }
  }
  return NULL;
}

static bool describe_comparator(const plait_block *comparator, plait_sort *sort) {
  const plait_value *rest = comparator->results.items[0];
  while (rest && sort->key_count < sort->operand_count) {
    plait_value *const *pair = comparator->parameters.items + 2 * sort->key_count;
    key_order order = {0};
    bool is_last = match_key(rest, pair, &order);
    if (!is_last) rest = match_leading_key(rest, pair, &order);
    sort->operands[sort->key_count].descending = order.descending;
    sort->operands[sort->key_count++].float_order = order.floats;
    if (is_last) return true;
  }
  return false;
}

bool plait_match_sort(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  (void)p;
  plait_shape shape = plait_operand(op, 0)->shape;
  if (op->operands.count > PLAIT_SORT_MAX_OPERANDS || plait_shape_count(shape) < SMALLEST_CALL)
    return false;
  int64_t dimension = plait_op_int(op, PLAIT_ATTR_DIMENSION);
  if (shape.dims[dimension] <= PLAIT_TINY) return false; /* a kernel sorts many such rows at once */

  call->routine = plait_routine_make(PLAIT_ROUTINE_SORT);
  plait_sort *sort = &call->routine.sort;
  *sort = (plait_sort){1, shape.dims[dimension], 1, .operand_count = op->operands.count};
  for (int d = 0; d < shape.rank; d++) {
    if (d != dimension) *(d < dimension ? &sort->outer : &sort->inner) *= shape.dims[d];
  }
  PLAIT_EACH (operand, op->operands) {
    call->operands[operand_at].value = operand;
    sort->operands[operand_at].element = operand->shape.element;
  }
  return describe_comparator(op->regions.items[0], sort);
}

bool plait_match_top_k(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  (void)p;
  plait_shape shape = plait_operand(op, 0)->shape;
  int64_t count = plait_shape_count(shape), length = shape.dims[shape.rank - 1];
  if (count < SMALLEST_CALL) return false;
  call->operands[0].value = plait_operand(op, 0);
  call->routine = plait_routine_make(PLAIT_ROUTINE_TOP_K);
  call->routine.top_k =
      (plait_top_k){shape.element, count / length, length, plait_op_int(op, PLAIT_ATTR_K)};
  return true;
}
