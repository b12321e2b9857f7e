/* Brings attributes to the one form that the IR has for each, and fills in defaults. */
#include <string.h>

#include "import/translate/translate.h"
#include "ir/literal.h"
#include "ir/signature.h"

/* A list is at most a pair per dimension, unless the program spells all of it out. */
enum { MAX_SPLAT_LENGTH = 2 * PLAIT_MAX_RANK };

static const plait_attr *of_kind(const plait_translation *t, const char *name,
                                 const plait_attr *attr, plait_attr_kind kind) {
  PLAIT_DEMAND(t, attr, "the attribute %s is missing", name);
  PLAIT_DEMAND(t, attr->kind == kind, "the attribute %s is of the wrong kind", name);
  return attr;
}

int64_t plait_translation_as_int(const plait_translation *t, const char *name,
                                 const plait_attr *attr) {
  return of_kind(t, name, attr, PLAIT_ATTR_IS_INT)->integer;
}

const char *plait_translation_as_string(const plait_translation *t, const char *name,
                                        const plait_attr *attr) {
  return (const char *)of_kind(t, name, attr, PLAIT_ATTR_IS_STRING)->string.data;
}

static void collect_ints(const plait_translation *t, const char *name, const plait_attr *attr,
                         plait_int_list *list) {
  plait_arena *arena = t->arenas.lasting;
  if (attr && attr->kind == PLAIT_ATTR_IS_ARRAY) {
    for (int i = 0; i < attr->list.count; i++) collect_ints(t, name, &attr->list.items[i], list);
  } else if (attr && attr->kind == PLAIT_ATTR_IS_LITERAL) {
    plait_literal literal = attr->literal;
    int64_t count = plait_shape_count(literal.shape);
    bool is_integral =
        literal.shape.element == PLAIT_BOOL || plait_element_is_integer(literal.shape.element);
    PLAIT_DEMAND(t, is_integral && (!literal.is_splat || count <= MAX_SPLAT_LENGTH),
                 "the attribute %s must be a short list of integers", name);
    for (int64_t i = 0; i < count; i++) PLAIT_PUSH(arena, *list, plait_literal_integer(literal, i));
  } else {
    PLAIT_PUSH(arena, *list, plait_translation_as_int(t, name, attr));
  }
}

plait_ints plait_translation_as_ints(const plait_translation *t, const char *name,
                                     const plait_attr *attr) {
  if (attr && attr->kind == PLAIT_ATTR_IS_INTS) return attr->ints;
  plait_int_list list = {0};
  collect_ints(t, name, attr, &list);
  return (plait_ints){list.items, list.count};
}

int64_t plait_translation_int(const plait_translation *t, const char *name) {
  return plait_translation_as_int(t, name, plait_mlir_find(t->source, name));
}

plait_ints plait_translation_ints(const plait_translation *t, const char *name) {
  return plait_translation_as_ints(t, name, plait_mlir_find(t->source, name));
}

const char *plait_translation_string(const plait_translation *t, const char *name) {
  return plait_translation_as_string(t, name, plait_mlir_find(t->source, name));
}

/* Names that programs use for values that the IR numbers. */
static const struct {
  plait_attr_key key;
  int value;
  const char *name;
} other_choices[] = {
    {PLAIT_ATTR_COMPARE_TYPE, PLAIT_ORDER_NATURAL, "NOTYPE"},
    {PLAIT_ATTR_COMPARE_TYPE, PLAIT_ORDER_NATURAL, "FLOAT"},
    {PLAIT_ATTR_COMPARE_TYPE, PLAIT_ORDER_NATURAL, "SIGNED"},
    {PLAIT_ATTR_COMPARE_TYPE, PLAIT_ORDER_NATURAL, "UNSIGNED"},
    {PLAIT_ATTR_API_VERSION, 0, "API_VERSION_UNSPECIFIED"},
    {PLAIT_ATTR_API_VERSION, 1, "API_VERSION_ORIGINAL"},
    {PLAIT_ATTR_API_VERSION, 2, "API_VERSION_STATUS_RETURNING"},
    {PLAIT_ATTR_API_VERSION, 3, "API_VERSION_STATUS_RETURNING_UNIFIED"},
    {PLAIT_ATTR_API_VERSION, 4, "API_VERSION_TYPED_FFI"},
};

static int64_t choice_named(const plait_translation *t, plait_attr_key key, const char *name) {
  const plait_attr_info *info = &plait_attrs[key];
  for (int i = 0; i < info->choice_count; i++) {
    if (!strcmp(info->choices[i], name)) return i;
  }
  for (size_t i = 0; i < PLAIT_COUNT_OF(other_choices); i++) {
    if (other_choices[i].key == key && !strcmp(other_choices[i].name, name))
      return other_choices[i].value;
  }
  plait_translation_fail(t, PLAIT_INVALID_ARGUMENT, "%s cannot be %.40s", info->name, name);
}

static int64_t default_int(const plait_translation *t, const plait_op *op, plait_attr_key key) {
  if (op->code == PLAIT_OP_SORT && key == PLAIT_ATTR_DIMENSION) return -1; /* the last */
  switch (key) {
    case PLAIT_ATTR_API_VERSION:
    case PLAIT_ATTR_BATCH_GROUP_COUNT:
    case PLAIT_ATTR_FEATURE_GROUP_COUNT:
      return 1;
    case PLAIT_ATTR_CHANNEL_ID:
    case PLAIT_ATTR_COMPARE_TYPE:
    case PLAIT_ATTR_HAS_SIDE_EFFECT:
    case PLAIT_ATTR_INDEX_VECTOR_DIM:
    case PLAIT_ATTR_INDICES_ARE_SORTED:
    case PLAIT_ATTR_IS_HOST_TRANSFER:
    case PLAIT_ATTR_IS_STABLE:
    case PLAIT_ATTR_LOWER:
    case PLAIT_ATTR_UNIQUE_INDICES:
      return 0;
    default:
      return plait_translation_as_int(t, plait_attrs[key].name, NULL);
  }
}

static plait_ints repeated(const plait_translation *t, int64_t value, int count) {
  int64_t *items = PLAIT_NEW_ARRAY(t->arenas.lasting, int64_t, count);
  for (int i = 0; i < count; i++) items[i] = value;
  return (plait_ints){items, count};
}

/* Any other list is empty by default, which the verifier refuses where it is wrong. */
static plait_ints default_ints(const plait_translation *t, const plait_op *op, plait_attr_key key) {
  int rank = op->operands.count ? plait_operand(op, 0)->shape.rank : 0;
  int swept = op->code == PLAIT_OP_CONVOLUTION ? (int)plait_max(rank - 2, 0) : rank;
  switch (key) {
    case PLAIT_ATTR_BASE_DILATIONS:
    case PLAIT_ATTR_LHS_DILATION:
    case PLAIT_ATTR_RHS_DILATION:
    case PLAIT_ATTR_WINDOW_DILATIONS:
    case PLAIT_ATTR_WINDOW_DIMENSIONS:
    case PLAIT_ATTR_WINDOW_STRIDES:
      return repeated(t, 1, swept);
    case PLAIT_ATTR_WINDOW_REVERSAL:
      return repeated(t, 0, swept);
    case PLAIT_ATTR_PADDING:
      return repeated(t, 0, 2 * swept);
    case PLAIT_ATTR_RESULT_ALIASES:
      return repeated(t, -1, t->shapes.count);
    default:
      return (plait_ints){0};
  }
}

static plait_attr normal_form(const plait_translation *t, const plait_op *op, plait_attr_key key) {
  const plait_attr_info *info = &plait_attrs[key];
  const plait_attr *attr = plait_mlir_find(t->source, info->name);
  if (!attr && key == PLAIT_ATTR_CALLEE) attr = plait_mlir_find(t->source, "decomposition");
  if (info->has_any_kind) return attr ? *attr : (plait_attr){PLAIT_ATTR_IS_DICTIONARY};

  if (info->kind == PLAIT_ATTR_IS_INT) {
    if (!attr) return plait_attr_int(PLAIT_I64, default_int(t, op, key));
    if (attr->kind != PLAIT_ATTR_IS_STRING)
      return plait_attr_int(PLAIT_I64, plait_translation_as_int(t, info->name, attr));
    return plait_attr_int(PLAIT_I64, choice_named(t, key, (const char *)attr->string.data));
  }
  if (info->kind == PLAIT_ATTR_IS_INTS) {
    /* No shape would show that these are missing. */
    bool is_required = op->code == PLAIT_OP_REVERSE;
    plait_ints ints =
        attr || is_required ? plait_translation_as_ints(t, info->name, attr) : (plait_ints){0};
    if (!ints.count) ints = default_ints(t, op, key);
    return plait_attr_ints(ints.items, ints.count);
  }
  return *of_kind(t, info->name, attr, info->kind);
}

void plait_translation_set_attrs(const plait_translation *t, plait_op *op) {
  plait_attr_keys keys = plait_ops[op->code].signature->attrs;
  if (!keys.count) return;
  op->attrs.items = PLAIT_NEW_ARRAY(t->arenas.lasting, plait_op_attr, keys.count);
  op->attrs.count = op->attrs.capacity = keys.count;
  PLAIT_EACH (key, keys) op->attrs.items[key_at] = (plait_op_attr){key, normal_form(t, op, key)};
}
