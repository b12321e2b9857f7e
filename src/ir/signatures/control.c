/* The signatures of control flow, calls and ops with effects. */
#include "ir/signature.h"

enum { ANYTHING = PLAIT_TENSORS | PLAIT_TOKENS };

static plait_status check_case(const plait_op *op) {
  PLAIT_TRY(plait_check_shape("the index", plait_operand_shape(op, 0), PLAIT_I32, (plait_ints){0}));
  PLAIT_REQUIRE(op->regions.count, "needs a branch");
  PLAIT_EACH (branch, op->regions) {
    PLAIT_REQUIRE(!branch->parameters.count, "a branch cannot have parameters");
    PLAIT_TRY(plait_check_same_shapes("a branch's results", branch->results, op->results));
  }
  return NULL;
}

static plait_status check_barrier(const plait_op *op) {
  return plait_check_same_shapes("the results", op->results, op->operands);
}

static plait_status check_while(const plait_op *op) {
  const plait_block *condition = op->regions.items[0], *body = op->regions.items[1];
  PLAIT_TRY(
      plait_check_same_shapes("the condition's parameters", condition->parameters, op->operands));
  PLAIT_REQUIRE(condition->results.count == 1, "the condition must have one result");
  PLAIT_TRY(plait_check_shape("the condition", condition->results.items[0]->shape, PLAIT_BOOL,
                              (plait_ints){0}));
  PLAIT_TRY(plait_check_same_shapes("the body's parameters", body->parameters, op->operands));
  PLAIT_TRY(plait_check_same_shapes("the body's results", body->results, op->operands));
  return check_barrier(op);
}

static plait_status check_after_all(const plait_op *op) {
  PLAIT_EACH (operand, op->operands) {
    PLAIT_REQUIRE(operand->shape.element == PLAIT_TOKEN, "the operands must be tokens");
  }
  PLAIT_REQUIRE(plait_result_shape(op, 0).element == PLAIT_TOKEN, "the result must be a token");
  return NULL;
}

static bool ends_with_only_token(plait_values values) {
  PLAIT_EACH (value, values) {
    if ((value->shape.element == PLAIT_TOKEN) != (value_at == values.count - 1)) return false;
  }
  return values.count > 0;
}

static plait_status check_transfer(const plait_op *op) {
  PLAIT_REQUIRE(ends_with_only_token(op->operands) && ends_with_only_token(op->results),
                "the last operand and the last result, and no others, must be tokens");
  return NULL;
}

static bool is_layout(const plait_attr *layout, int rank) {
  if (layout->kind != PLAIT_ATTR_IS_INTS || layout->ints.count != rank) return false;
  for (int d = 0; d < rank; d++) {
    if (!plait_ints_contain(layout->ints, d)) return false;
  }
  return true;
}

static plait_status check_layouts(const plait_op *op, plait_attr_key key, plait_values values) {
  const plait_attr *layouts = plait_op_find(op, key);
  const char *name = plait_attrs[key].name;
  PLAIT_REQUIRE(layouts->kind == PLAIT_ATTR_IS_ARRAY && layouts->list.count == values.count,
                "%s must be an array of %d layouts", name, values.count);
  PLAIT_EACH (value, values) {
    PLAIT_REQUIRE(is_layout(&layouts->list.items[value_at], value->shape.rank),
                  "item %d of %s is not an order of the dimensions", value_at, name);
  }
  return NULL;
}

static plait_status check_custom_call(const plait_op *op) {
  plait_attr_kind config = plait_op_find(op, PLAIT_ATTR_BACKEND_CONFIG)->kind;
  PLAIT_REQUIRE(config == PLAIT_ATTR_IS_STRING || config == PLAIT_ATTR_IS_DICTIONARY,
                "backend_config must be a string or a dictionary");
  PLAIT_TRY(check_layouts(op, PLAIT_ATTR_OPERAND_LAYOUTS, op->operands));
  PLAIT_TRY(check_layouts(op, PLAIT_ATTR_RESULT_LAYOUTS, op->results));
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_RESULT_ALIASES, op->results.count));

  plait_ints aliases = plait_op_ints(op, PLAIT_ATTR_RESULT_ALIASES);
  PLAIT_EACH (operand, aliases) {
    if (operand == -1) continue;
    PLAIT_REQUIRE(operand >= 0 && operand < op->operands.count &&
                      plait_ints_find(aliases, operand) == operand_at &&
                      plait_shape_equal(plait_operand_shape(op, (int)operand),
                                        plait_result_shape(op, operand_at)),
                  "result %d cannot share the memory of operand %" PRId64, operand_at, operand);
  }
  return NULL;
}

const plait_signature plait_signature_case = {check_case, ANYTHING, PLAIT_VARIADIC, PLAIT_VARIADIC};
const plait_signature plait_signature_while = {check_while, ANYTHING, PLAIT_VARIADIC, 2};
const plait_signature plait_signature_barrier = {check_barrier, ANYTHING, PLAIT_VARIADIC};
const plait_signature plait_signature_after_all = {check_after_all, ANYTHING, 1};

/* The verifier checks these two against their callee. */
const plait_signature plait_signature_call = {NULL, ANYTHING, PLAIT_VARIADIC, 0,
                                              PLAIT_KEYS(PLAIT_ATTR_CALLEE)};
const plait_signature plait_signature_composite = {
    NULL, ANYTHING, PLAIT_VARIADIC, 0,
    PLAIT_KEYS(PLAIT_ATTR_NAME, PLAIT_ATTR_CALLEE, PLAIT_ATTR_COMPOSITE_ATTRIBUTES)};

const plait_signature plait_signature_custom_call = {
    check_custom_call, ANYTHING, PLAIT_VARIADIC, 0,
    PLAIT_KEYS(PLAIT_ATTR_CALL_TARGET_NAME, PLAIT_ATTR_API_VERSION, PLAIT_ATTR_HAS_SIDE_EFFECT,
               PLAIT_ATTR_BACKEND_CONFIG, PLAIT_ATTR_OPERAND_LAYOUTS, PLAIT_ATTR_RESULT_LAYOUTS,
               PLAIT_ATTR_RESULT_ALIASES)};

const plait_signature plait_signature_send = {
    check_transfer, ANYTHING, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_CHANNEL_ID, PLAIT_ATTR_IS_HOST_TRANSFER, PLAIT_ATTR_SOURCE_TARGET_PAIRS)};
const plait_signature plait_signature_recv = {
    check_transfer, ANYTHING, PLAIT_VARIADIC, 0,
    PLAIT_KEYS(PLAIT_ATTR_CHANNEL_ID, PLAIT_ATTR_IS_HOST_TRANSFER, PLAIT_ATTR_SOURCE_TARGET_PAIRS)};
