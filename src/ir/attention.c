#include "ir/attention.h"

#include <string.h>

#include "ir/shorthand.h"

static double real_attr(const plait_op *op, plait_attr_key key) {
  return plait_op_find(op, key)->real;
}

plait_attention_parts plait_attention_parts_of(const plait_op *op) {
  const int64_t *band = plait_op_ints(op, PLAIT_ATTR_BAND).items;
  plait_attention_parts parts = {
      .rules = {real_attr(op, PLAIT_ATTR_SCALE), band[0], band[1],
                plait_op_int(op, PLAIT_ATTR_HIDING), real_attr(op, PLAIT_ATTR_FILL),
                real_attr(op, PLAIT_ATTR_DROPOUT_RATE)},
      .has_heads_first = plait_op_int(op, PLAIT_ATTR_HEADS_FIRST),
  };
  const int64_t *roles = plait_op_ints(op, PLAIT_ATTR_ROLES).items;
  PLAIT_EACH (operand, op->operands) parts.tensors[*roles++] = operand;
  PLAIT_EACH (result, op->results) parts.tensors[*roles++] = result;
  return parts;
}

const char *plait_attention_axes(plait_attention_role role, bool has_heads_first) {
  static const char *const axes[PLAIT_ATTENTION_ROLE_COUNT][2] = {
      [PLAIT_ATTENTION_QUERY] = {"thgd", "hgtd"},
      [PLAIT_ATTENTION_KEY] = {"shgd", "hgsd"},
      [PLAIT_ATTENTION_VALUE] = {"shgw", "hgsw"},
      [PLAIT_ATTENTION_BIAS] = {"hgts", "hgts"},
      [PLAIT_ATTENTION_MASK] = {"hgts", "hgts"},
      [PLAIT_ATTENTION_QUERY_LENGTHS] = {"hg", "hg"},
      [PLAIT_ATTENTION_KEY_LENGTHS] = {"hg", "hg"},
      [PLAIT_ATTENTION_SEEDS] = {"hg4", "hg4"},
      [PLAIT_ATTENTION_OUTPUT] = {"thgw", "hgtw"},
      [PLAIT_ATTENTION_STATISTICS] = {"hgt", "hgt"},
      [PLAIT_ATTENTION_OUTPUT_GRADIENT] = {"thgw", "hgtw"},
      [PLAIT_ATTENTION_QUERY_GRADIENT] = {"thgd", "hgtd"},
      [PLAIT_ATTENTION_KEY_GRADIENT] = {"shgd", "hgsd"},
      [PLAIT_ATTENTION_VALUE_GRADIENT] = {"shgw", "hgsw"},
      [PLAIT_ATTENTION_BIAS_GRADIENT] = {"hgts", "hgts"},
  };
  return axes[role][has_heads_first];
}

int64_t plait_attention_size(const plait_attention_parts *parts, char axis) {
  for (int role = PLAIT_ATTENTION_QUERY; role <= PLAIT_ATTENTION_VALUE; role++) {
    const char *axes = plait_attention_axes(role, parts->has_heads_first);
    const char *found = strchr(axes, axis);
    if (found)
      return parts->tensors[role]->shape.dims[plait_attention_batch_rank(parts) + (found - axes)];
  }
  return PLAIT_DROPOUT_SEED_WORDS;
}

plait_shape plait_attention_shape(plait_arena *arena, const plait_attention_parts *parts,
                                  plait_attention_role role, plait_element element) {
  int64_t dims[PLAIT_MAX_RANK];
  int rank = plait_attention_batch_rank(parts);
  memcpy(dims, parts->tensors[PLAIT_ATTENTION_QUERY]->shape.dims, (size_t)rank * sizeof *dims);
  for (const char *axis = plait_attention_axes(role, parts->has_heads_first); *axis; axis++) {
    dims[rank++] = plait_attention_size(parts, *axis);
  }
  return plait_shape_make(arena, element, rank, dims);
}

plait_element plait_attention_precision(const plait_attention_parts *parts) {
  return parts->tensors[PLAIT_ATTENTION_QUERY]->shape.element == PLAIT_F64 ? PLAIT_F64 : PLAIT_F32;
}

static void set_real(plait_module *module, plait_op *op, plait_attr_key key, double value) {
  plait_op_set(module, op, key, (plait_attr){PLAIT_ATTR_IS_FLOAT, PLAIT_F64, .real = value});
}

void plait_set_attention_attrs(plait_module *module, plait_op *op, plait_attention_rules rules,
                               bool has_heads_first, unsigned roles) {
  int64_t list[PLAIT_ATTENTION_ROLE_COUNT];
  int count = 0;
  for (int role = 0; role < PLAIT_ATTENTION_ROLE_COUNT; role++) {
    if (roles >> role & 1) list[count++] = role;
  }
  plait_op_set_ints(module, op, PLAIT_ATTR_ROLES, (plait_ints){list, count});
  plait_op_set_int(module, op, PLAIT_ATTR_HEADS_FIRST, has_heads_first);
  set_real(module, op, PLAIT_ATTR_SCALE, rules.scale);
  plait_op_set_ints(module, op, PLAIT_ATTR_BAND, PLAIT_INTS(rules.lowest, rules.highest));
  plait_op_set_int(module, op, PLAIT_ATTR_HIDING, rules.hiding);
  set_real(module, op, PLAIT_ATTR_FILL, rules.fill);
  set_real(module, op, PLAIT_ATTR_DROPOUT_RATE, rules.dropout_rate);
}

plait_op *plait_build_attention(plait_builder *b, plait_attention_parts *parts,
                                plait_element element, bool gives_bias_gradient) {
  int first = PLAIT_ATTENTION_OUTPUT, last = PLAIT_ATTENTION_STATISTICS;
  if (plait_attention_is_backward(parts)) {
    first = PLAIT_ATTENTION_QUERY_GRADIENT;
    last = gives_bias_gradient ? PLAIT_ATTENTION_BIAS_GRADIENT : PLAIT_ATTENTION_VALUE_GRADIENT;
  }

  plait_op *op = plait_build_start(b, PLAIT_OP_ATTENTION, (plait_values){0});
  unsigned roles = 0;
  for (int role = 0; role <= last; role++) {
    if (role >= first) {
      plait_element type =
          role == PLAIT_ATTENTION_STATISTICS ? plait_attention_precision(parts) : element;
      parts->tensors[role] = plait_op_add_result(
          b->module, op, plait_attention_shape(b->module->arena, parts, role, type));
    } else if (parts->tensors[role]) {
      PLAIT_PUSH(b->module->arena, op->operands, parts->tensors[role]);
    }
    if (parts->tensors[role]) roles |= 1U << role;
  }
  plait_set_attention_attrs(b->module, op, parts->rules, parts->has_heads_first, roles);
  plait_build_append(b, op);
  for (int role = first; role <= last; role++)
    parts->tensors[role] = plait_current(parts->tensors[role]);
  return op;
}

static plait_value *fold_down(plait_builder *b, plait_value *x, int bits) {
  return plait_build_binary(b, PLAIT_OP_XOR, x,
                            with_number(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL, x, bits));
}

plait_value *plait_build_dropout_mix(plait_builder *b, plait_value *x) {
  x = with_number(b, PLAIT_OP_MULTIPLY, fold_down(b, x, 16), PLAIT_DROPOUT_FIRST_FACTOR);
  x = with_number(b, PLAIT_OP_MULTIPLY, fold_down(b, x, 13), PLAIT_DROPOUT_SECOND_FACTOR);
  return fold_down(b, x, 16);
}
