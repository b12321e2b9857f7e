/* The signatures of attention, and of the count that moves its dropout on. */
#include <math.h>

#include "ir/attention.h"
#include "ir/signature.h"

static const struct {
  const char *name;
  bool is_optional;
} roles[PLAIT_ATTENTION_ROLE_COUNT] = {
    [PLAIT_ATTENTION_QUERY] = {"the query"},
    [PLAIT_ATTENTION_KEY] = {"the key"},
    [PLAIT_ATTENTION_VALUE] = {"the value"},
    [PLAIT_ATTENTION_BIAS] = {"the bias", true},
    [PLAIT_ATTENTION_MASK] = {"the mask", true},
    [PLAIT_ATTENTION_QUERY_LENGTHS] = {"the query lengths", true},
    [PLAIT_ATTENTION_KEY_LENGTHS] = {"the key lengths", true},
    [PLAIT_ATTENTION_SEEDS] = {"the seeds", true},
    [PLAIT_ATTENTION_OUTPUT] = {"the output"},
    [PLAIT_ATTENTION_STATISTICS] = {"the statistics"},
    [PLAIT_ATTENTION_OUTPUT_GRADIENT] = {"the output's gradient"},
    [PLAIT_ATTENTION_QUERY_GRADIENT] = {"the query's gradient"},
    [PLAIT_ATTENTION_KEY_GRADIENT] = {"the key's gradient"},
    [PLAIT_ATTENTION_VALUE_GRADIENT] = {"the value's gradient"},
    [PLAIT_ATTENTION_BIAS_GRADIENT] = {"the bias's gradient", true},
};

static plait_status check_roles(const plait_op *op) {
  plait_ints given = plait_op_ints(op, PLAIT_ATTR_ROLES);
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_ROLES, op->operands.count + op->results.count));
  PLAIT_TRY(plait_check_dims(op, PLAIT_ATTR_ROLES, PLAIT_ATTENTION_ROLE_COUNT, NULL));
  PLAIT_REQUIRE(op->results.count && plait_ints_increase(given),
                "the roles must be in order, and end with results");

  bool is_backward = given.items[given.count - 1] > PLAIT_ATTENTION_STATISTICS;
  for (int role = 0;
       role <= (is_backward ? PLAIT_ATTENTION_VALUE_GRADIENT : PLAIT_ATTENTION_STATISTICS);
       role++) {
    PLAIT_REQUIRE(roles[role].is_optional || plait_ints_contain(given, role), "%s is missing",
                  roles[role].name);
  }
  int first_result = is_backward ? PLAIT_ATTENTION_QUERY_GRADIENT : PLAIT_ATTENTION_OUTPUT;
  PLAIT_REQUIRE(given.items[op->operands.count] == first_result, "the first result must be %s",
                roles[first_result].name);
  return NULL;
}

static plait_status check_rules(const plait_attention_parts *parts) {
  plait_attention_rules rules = parts->rules;
  PLAIT_REQUIRE(isfinite((float)rules.scale), "the scale must be finite");
  PLAIT_REQUIRE(plait_min(rules.lowest, rules.highest) >= -PLAIT_ATTENTION_UNBOUNDED &&
                    plait_max(rules.lowest, rules.highest) <= PLAIT_ATTENTION_UNBOUNDED,
                "the band is out of range");
  PLAIT_REQUIRE(
      rules.hiding == PLAIT_HIDDEN_IS_LEFT_OUT ? rules.fill == -INFINITY : !isnan(rules.fill),
      "the fill cannot be %g", rules.fill);
  PLAIT_REQUIRE(rules.dropout_rate >= 0 && rules.dropout_rate < 1,
                "the dropout rate must be at least 0 and below 1, but is %g", rules.dropout_rate);
  PLAIT_REQUIRE(rules.dropout_rate == 0 || parts->tensors[PLAIT_ATTENTION_SEEDS],
                "dropout needs seeds");
  return NULL;
}

static plait_element required_element(const plait_attention_parts *parts,
                                      plait_attention_role role) {
  plait_element given = parts->tensors[role]->shape.element;
  switch (role) {
    case PLAIT_ATTENTION_MASK:
      return PLAIT_BOOL;
    case PLAIT_ATTENTION_QUERY_LENGTHS:
    case PLAIT_ATTENTION_KEY_LENGTHS:
      return PLAIT_I32;
    case PLAIT_ATTENTION_SEEDS:
      return PLAIT_U32;
    case PLAIT_ATTENTION_STATISTICS:
      return plait_attention_precision(parts);
    default:
      return plait_element_is_float(given) ? given
                                           : parts->tensors[PLAIT_ATTENTION_QUERY]->shape.element;
  }
}

static plait_status check_tensor(const plait_attention_parts *parts, plait_attention_role role) {
  int64_t dims[PLAIT_MAX_RANK];
  int rank = plait_attention_batch_rank(parts);
  for (int d = 0; d < rank; d++) dims[d] = parts->tensors[PLAIT_ATTENTION_QUERY]->shape.dims[d];
  for (const char *axis = plait_attention_axes(role, parts->has_heads_first); *axis; axis++) {
    dims[rank++] = plait_attention_size(parts, *axis);
  }
  return plait_check_shape(roles[role].name, parts->tensors[role]->shape,
                           required_element(parts, role), (plait_ints){dims, rank});
}

static plait_status check_attention(const plait_op *op) {
  PLAIT_TRY(check_roles(op));
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_BAND, 2));
  int rank = plait_operand_shape(op, 0).rank;
  PLAIT_REQUIRE(rank >= 4 && plait_operand_shape(op, 1).rank == rank &&
                    plait_operand_shape(op, 2).rank == rank,
                "the query, key and value must have one rank, of at least 4");

  plait_attention_parts parts = plait_attention_parts_of(op);
  for (int role = 0; role < PLAIT_ATTENTION_ROLE_COUNT; role++) {
    if (parts.tensors[role]) PLAIT_TRY(check_tensor(&parts, role));
  }
  int64_t rows = plait_shape_count(parts.tensors[PLAIT_ATTENTION_STATISTICS]->shape);
  int64_t keys = plait_attention_size(&parts, 's');
  PLAIT_REQUIRE(plait_saturating_mul(rows, keys) <= PLAIT_MAX_ELEMENTS &&
                    plait_max(keys, plait_attention_size(&parts, 't')) <= INT32_MAX,
                "there are too many scores");
  return check_rules(&parts);
}

static plait_status check_execution_count(const plait_op *op) {
  return plait_check_result(op, PLAIT_U32, (plait_ints){0});
}

const plait_signature plait_signature_attention = {
    check_attention, PLAIT_FLOATS, PLAIT_VARIADIC, 0,
    PLAIT_KEYS(PLAIT_ATTR_ROLES, PLAIT_ATTR_HEADS_FIRST, PLAIT_ATTR_SCALE, PLAIT_ATTR_BAND,
               PLAIT_ATTR_HIDING, PLAIT_ATTR_FILL, PLAIT_ATTR_DROPOUT_RATE)};
const plait_signature plait_signature_execution_count = {check_execution_count, PLAIT_TENSORS, 1,
                                                         0};
