/* What a product says about its precision: a word for each operand, or else an algorithm. */
#include "import/translate/translate.h"

static bool spells(const plait_attr *attr, const char *word) {
  return attr && attr->kind == PLAIT_ATTR_IS_STRING && plait_bytes_spell(attr->string, word);
}

/* Text groups the fields of an algorithm, and bytecode does not. */
static const plait_attr *algorithm_field(const plait_translation *t, const char *name) {
  const plait_attr *grouped = plait_attr_item(plait_mlir_find(t->source, "algorithm"), name);
  return grouped ? grouped : plait_mlir_find(t->source, name);
}

static plait_value *round_to(plait_builder *b, plait_value *x, const plait_attr *type) {
  const plait_element_info *own = &plait_elements[x->shape.element];
  if (own->kind != PLAIT_KIND_FLOAT) return x;
  if (spells(type, "tf32") && own->bits >= 32) return plait_build_tf32(b, x);
  for (int element = 0; element < PLAIT_ELEMENT_COUNT; element++) {
    const plait_element_info *info = &plait_elements[element];
    if (info->kind == PLAIT_KIND_FLOAT && info->bits < own->bits && spells(type, info->name)) {
      return plait_build_convert(b, x, element);
    }
  }
  return x;
}

static void round_operands(plait_translation *t) {
  plait_value **x = t->operands.items;
  plait_element given = x[0]->shape.element;
  x[0] = round_to(t->b, x[0], algorithm_field(t, "lhs_precision_type"));
  x[1] = round_to(t->b, x[1], algorithm_field(t, "rhs_precision_type"));
  if (x[0]->shape.element == x[1]->shape.element) return;
  for (int i = 0; i < 2; i++) x[i] = plait_build_convert(t->b, x[i], given);
}

/* An algorithm of several passes only approaches the whole operands, so it gets those. */
int64_t plait_translate_precision(plait_translation *t) {
  const plait_attr *passes = algorithm_field(t, "num_primitive_operations");
  if (passes && passes->kind == PLAIT_ATTR_IS_INT) {
    if (passes->integer != 1) return PLAIT_HIGHEST_PRECISION;
    round_operands(t);
    bool is_tf32 = spells(algorithm_field(t, "lhs_precision_type"), "tf32");
    return is_tf32 ? PLAIT_HIGH_PRECISION : PLAIT_HIGHEST_PRECISION;
  }

  const plait_attr *words = plait_mlir_find(t->source, "precision_config");
  plait_attr_items all = plait_items_of(words ? words : plait_mlir_find(t->source, "precision"));
  int64_t precision = PLAIT_UNSTATED_PRECISION;
  for (int i = 0; i < all.count; i++) {
    if (spells(&all.items[i], "HIGHEST")) return PLAIT_HIGHEST_PRECISION;
    if (spells(&all.items[i], "HIGH")) precision = PLAIT_HIGH_PRECISION;
  }
  return precision;
}
