#include "ir/verify.h"

#include "ir/signature.h"

static bool is_of_kinds(plait_shape shape, unsigned kinds) {
  return (kinds >> plait_elements[shape.element].kind & 1) != 0;
}

static plait_status check_count(const char *what, int count, int expected) {
  PLAIT_REQUIRE(expected == PLAIT_VARIADIC || count == expected, "has %d %s but needs %d", count,
                what, expected);
  return NULL;
}

static plait_status check_kinds(const plait_op *op, unsigned kinds) {
  if (kinds & PLAIT_TOKENS) return NULL;
  PLAIT_EACH (operand, op->operands) {
    PLAIT_REQUIRE(is_of_kinds(operand->shape, operand_at ? PLAIT_TENSORS : kinds),
                  "cannot take %s as operand %d", plait_elements[operand->shape.element].name,
                  operand_at);
  }
  PLAIT_EACH (result, op->results) {
    PLAIT_REQUIRE(is_of_kinds(result->shape, PLAIT_TENSORS), "cannot make a token");
  }
  PLAIT_REQUIRE(op->operands.count || !plait_ops[op->code].operand_count, "needs an operand");
  return NULL;
}

static plait_status check_attr(const plait_op *op, plait_attr_key key) {
  const plait_attr_info *info = &plait_attrs[key];
  const plait_attr *attr = plait_op_find(op, key);
  PLAIT_REQUIRE(attr, "the attribute %s is missing", info->name);
  PLAIT_REQUIRE(info->has_any_kind || attr->kind == info->kind,
                "the attribute %s is of the wrong kind", info->name);
  PLAIT_REQUIRE(!info->choices || (attr->integer >= 0 && attr->integer < info->choice_count),
                "the attribute %s has an unknown value", info->name);
  return NULL;
}

static plait_status check_callee(const plait_module *module, const plait_op *op) {
  const char *name = plait_op_string(op, PLAIT_ATTR_CALLEE);
  const plait_function *callee = plait_module_find_function(module, name);
  PLAIT_REQUIRE(callee, "there is no function @%s", name);
  PLAIT_TRY(plait_check_same_shapes("the arguments", op->operands, callee->body->parameters));
  return plait_check_same_shapes("the results", op->results, callee->body->results);
}

static plait_status check_op(const plait_module *module, const plait_op *op) {
  const plait_signature *signature = plait_ops[op->code].signature;
  PLAIT_TRY(check_count("operands", op->operands.count, plait_ops[op->code].operand_count));
  PLAIT_TRY(check_count("results", op->results.count, signature->result_count));
  PLAIT_TRY(check_count("regions", op->regions.count, signature->region_count));
  PLAIT_EACH (result, op->results) PLAIT_TRY(plait_shape_check(result->shape));
  PLAIT_TRY(check_kinds(op, signature->kinds));
  PLAIT_EACH (key, signature->attrs) PLAIT_TRY(check_attr(op, key));
  if (plait_op_has_trait(op, PLAIT_COLLECTIVE) || plait_op_find(op, PLAIT_ATTR_SOURCE_TARGET_PAIRS))
    PLAIT_TRY(plait_check_devices(module, op));
  PLAIT_TRY(plait_check_annotations(module, op));
  bool is_call = op->code == PLAIT_OP_CALL || op->code == PLAIT_OP_COMPOSITE;
  return is_call ? check_callee(module, op) : signature->check(op);
}

static void print_shapes(plait_values values, plait_text *text) {
  enum { MAX_SHOWN = 8 };
  for (int i = 0; i < values.count && i < MAX_SHOWN; i++) {
    if (i) plait_text_printf(text, ", ");
    plait_shape_print(values.items[i]->shape, text);
  }
  if (values.count > MAX_SHOWN) plait_text_printf(text, ", ...");
}

plait_status plait_op_verify(const plait_module *module, const plait_op *op) {
  plait_status failure = check_op(module, op);
  if (!failure) return NULL;

  /* The arena may unwind, so the failure is let go of while the types are written. */
  plait_status_free(failure);
  plait_text types = {module->arena};
  print_shapes(op->operands, &types);
  plait_text_printf(&types, ") -> (");
  print_shapes(op->results, &types);
  return plait_op_blame(op,
                        plait_status_wrap(check_op(module, op), "(%s)", plait_text_string(&types)));
}

typedef enum { UNDEFINED, VISIBLE, OUT_OF_SCOPE } visibility;

typedef struct {
  const plait_module *module;
  uint8_t *visibility; /* by value id */
} verifier;

static plait_status define(verifier *v, plait_values values, const plait_op *op) {
  PLAIT_EACH (value, values) {
    PLAIT_REQUIRE(v->visibility[value->id] == UNDEFINED, "a value is defined twice");
    PLAIT_REQUIRE(value->op == op && value->position == value_at && !value->replacement,
                  "a value does not know where it is defined");
    v->visibility[value->id] = VISIBLE;
  }
  return NULL;
}

static plait_status check_uses(const verifier *v, plait_values values) {
  PLAIT_EACH (value, values) {
    PLAIT_REQUIRE(v->visibility[value->id] == VISIBLE, "a value is used where it is not defined");
  }
  return NULL;
}

static void end_scope(verifier *v, plait_values values) {
  PLAIT_EACH (value, values) v->visibility[value->id] = OUT_OF_SCOPE;
}

static plait_status verify_block(verifier *v, const plait_block *block, int depth) {
  PLAIT_REQUIRE(depth <= PLAIT_MAX_NESTING, "regions nest more than %d deep", PLAIT_MAX_NESTING);
  PLAIT_EACH (parameter, block->parameters) PLAIT_TRY(plait_shape_check(parameter->shape));
  PLAIT_TRY(define(v, block->parameters, NULL));
  PLAIT_EACH (op, block->ops) {
    plait_status failure = check_uses(v, op->operands);
    if (failure) return plait_op_blame(op, failure);
    PLAIT_EACH (region, op->regions) PLAIT_TRY(verify_block(v, region, depth + 1));
    PLAIT_TRY(plait_op_verify(v->module, op));
    PLAIT_TRY(define(v, op->results, op));
  }
  PLAIT_TRY(check_uses(v, block->results));

  end_scope(v, block->parameters);
  PLAIT_EACH (op, block->ops) end_scope(v, op->results);
  return NULL;
}

static plait_status check_donations(const plait_module *module, const plait_function *function) {
  const plait_block *body = function->body;
  bool *is_claimed = PLAIT_NEW_ARRAY(module->arena, bool, body->results.count);
  PLAIT_EACH (parameter, body->parameters) {
    int result = function->donations[parameter_at];
    if (result == PLAIT_NOT_DONATED || result == PLAIT_DONATED_TO_ANY) continue;
    PLAIT_REQUIRE(result >= 0 && result < body->results.count && !is_claimed[result] &&
                      plait_shape_bytes(body->results.items[result]->shape) ==
                          plait_shape_bytes(parameter->shape),
                  "parameter %d cannot be donated to result %d", parameter_at, result);
    is_claimed[result] = true;
  }
  return NULL;
}

plait_status plait_module_verify(const plait_module *module) {
  PLAIT_REQUIRE(module->main, "the program has no main function");
  verifier v = {module, PLAIT_NEW_ARRAY(module->arena, uint8_t, module->value_count)};
  PLAIT_EACH (function, module->functions) PLAIT_TRY(verify_block(&v, function->body, 0));
  return check_donations(module, module->main);
}
