#include "compiler/collectives.h"

#include "ir/combiner.h"

static bool has_native_arithmetic(plait_element element) {
  if (plait_elements[element].bits < 8) return false;
  return !plait_element_is_float(element) || plait_elements[element].bits > 8;
}

bool plait_find_reduction(const plait_op *op, plait_reduction *reduction) {
  static const struct {
    plait_opcode code;
    plait_reduction of_numbers, of_bools;
  } known[] = {
      {PLAIT_OP_ADD, PLAIT_REDUCE_SUM, PLAIT_REDUCE_OR},
      {PLAIT_OP_MULTIPLY, PLAIT_REDUCE_PRODUCT, PLAIT_REDUCE_AND},
      {PLAIT_OP_MINIMUM, PLAIT_REDUCE_MIN, PLAIT_REDUCE_AND},
      {PLAIT_OP_MAXIMUM, PLAIT_REDUCE_MAX, PLAIT_REDUCE_OR},
      {PLAIT_OP_AND, PLAIT_REDUCE_AND, PLAIT_REDUCE_AND},
      {PLAIT_OP_OR, PLAIT_REDUCE_OR, PLAIT_REDUCE_OR},
      {PLAIT_OP_XOR, PLAIT_REDUCE_XOR, PLAIT_REDUCE_XOR},
  };
  const plait_block *region = op->regions.items[0];
  plait_element element = region->parameters.items[0]->shape.element;
  for (size_t i = 0; i < PLAIT_COUNT_OF(known); i++) {
    if (known[i].code != plait_region_lone_op(region)) continue;
    *reduction = element == PLAIT_BOOL ? known[i].of_bools : known[i].of_numbers;
    bool orders = *reduction == PLAIT_REDUCE_MIN || *reduction == PLAIT_REDUCE_MAX;
    if (orders && plait_element_is_complex(element)) return false;
    return element == PLAIT_BOOL || has_native_arithmetic(element);
  }
  return false;
}
