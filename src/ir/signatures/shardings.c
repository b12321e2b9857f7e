/* The signatures of the ops that say how tensors are sharded. */
#include "ir/annotation.h"
#include "ir/signature.h"

static plait_status check_rule(const plait_op *op, plait_ints rule) {
  int64_t dim_count = 0;
  PLAIT_EACH (operand, op->operands) dim_count += operand->shape.rank;
  PLAIT_EACH (result, op->results) dim_count += result->shape.rank;
  PLAIT_REQUIRE(rule.count == dim_count * PLAIT_RULE_DIM_FIELDS,
                "the sharding rule does not suit the ranks of the tensors");
  for (int i = 0; i < dim_count; i++) {
    plait_rule_dim dim = plait_rule_dim_at(rule, i);
    PLAIT_REQUIRE(dim.factor >= -1 && dim.factor < PLAIT_MAX_FACTORS && dim.parts >= 0,
                  "the sharding rule has a factor that is out of range");
  }
  return NULL;
}

plait_status plait_check_annotations(const plait_module *module, const plait_op *op) {
  PLAIT_EACH (attr, op->attrs) {
    if (attr.key == PLAIT_ATTR_SHARDING || attr.key == PLAIT_ATTR_GROUP_ID)
      PLAIT_REQUIRE(module->partition_count > 1, "the program has only one partition");
    if (attr.key == PLAIT_ATTR_SHARDING_RULE) PLAIT_TRY(check_rule(op, attr.value.ints));
    if (attr.key == PLAIT_ATTR_SHARDING) {
      PLAIT_TRY(plait_annotation_check(attr.value.ints, plait_operand_shape(op, 0),
                                       module->partition_count));
    }
    if (attr.key == PLAIT_ATTR_DEVICE) {
      PLAIT_REQUIRE(attr.value.integer >= 0 && attr.value.integer < module->partition_count,
                    "there is no device %" PRId64, attr.value.integer);
    }
  }
  return NULL;
}

static plait_status check_constraint(const plait_op *op) {
  return plait_check_same_shapes("the result", op->results, op->operands);
}

static plait_status check_manual_edge(const plait_op *op) {
  bool enters = op->code == PLAIT_OP_ENTER_MANUAL;
  plait_shape outer = enters ? plait_operand_shape(op, 0) : plait_result_shape(op, 0);
  plait_shape inner = enters ? plait_result_shape(op, 0) : plait_operand_shape(op, 0);
  PLAIT_REQUIRE(outer.element == inner.element && outer.rank == inner.rank,
                "the two sides differ in type");

  plait_sharding manual = plait_op_annotation(op).sharding;
  for (int d = 0; d < outer.rank; d++) {
    plait_digits digits = plait_sharding_get(&manual, d);
    int64_t size = inner.dims[d];
    PLAIT_EACH (digit, digits) size = plait_saturating_mul(size, digit.size);
    PLAIT_REQUIRE(size == outer.dims[d], "the tiles do not make up dimension %d", d);
  }
  return NULL;
}

static plait_status check_nothing_more(const plait_op *op) {
  (void)op;
  return NULL;
}

enum { ANYTHING = PLAIT_TENSORS | PLAIT_TOKENS };

const plait_signature plait_signature_constraint = {check_constraint, ANYTHING, 1, 0,
                                                    PLAIT_KEYS(PLAIT_ATTR_SHARDING)};
const plait_signature plait_signature_manual_edge = {check_manual_edge, ANYTHING, 1, 0,
                                                     PLAIT_KEYS(PLAIT_ATTR_SHARDING)};
const plait_signature plait_signature_sharding_group = {check_nothing_more, ANYTHING, 0, 0,
                                                        PLAIT_KEYS(PLAIT_ATTR_GROUP_ID)};
