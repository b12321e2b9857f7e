/* Makes the thunks of a custom call that plait_apply_layouts() has seen. */
#include <string.h>

#include "compiler/emit/parts.h"
#include "compiler/layouts.h"
#include "ir/literal.h"
#include "runtime/ffi/custom_call.h"

/* Attributes */

static plait_bytes store_numbers(plait_arena *arena, plait_element element, const int64_t *bits,
                                 int count) {
  size_t size = (size_t)count * (size_t)plait_elements[element].bytes;
  uint8_t *data = PLAIT_NEW_ARRAY(arena, uint8_t, size);
  for (int i = 0; i < count; i++) plait_bits_store(element, data, i, (uint64_t)bits[i]);
  return (plait_bytes){data, size};
}

static plait_bytes store_literal(plait_arena *arena, plait_literal literal) {
  size_t size = (size_t)plait_shape_bytes(literal.shape), given = plait_literal_size(literal);
  uint8_t *data = PLAIT_NEW_ARRAY(arena, uint8_t, size);
  for (size_t at = 0; at < size; at += given) memcpy(data + at, literal.data, given);
  return (plait_bytes){data, size};
}

static plait_status convert_attribute(plait_arena *arena, const plait_attr *attr,
                                      plait_call_attribute *out);

static plait_status convert_dictionary(plait_arena *arena, const plait_attr *attr,
                                       plait_call_attribute *out) {
  plait_call_attribute *items = PLAIT_NEW_ARRAY(arena, plait_call_attribute, attr->list.count);
  for (int i = 0; i < attr->list.count; i++) {
    const char *name = attr->list.names[i];
    PLAIT_TRY_IN(convert_attribute(arena, &attr->list.items[i], &items[i]), "attribute %s", name);
    items[i].name = name;
  }
  *out = (plait_call_attribute){
      .kind = PLAIT_CALL_DICTIONARY, .items = items, .item_count = attr->list.count};
  return NULL;
}

static plait_status convert_attribute(plait_arena *arena, const plait_attr *attr,
                                      plait_call_attribute *out) {
  plait_element element = attr->element;
  *out = (plait_call_attribute){.kind = PLAIT_CALL_SCALAR, .element = element};
  switch (attr->kind) {
    case PLAIT_ATTR_IS_INT:
      out->bytes = store_numbers(arena, element, &attr->integer, 1);
      return NULL;
    case PLAIT_ATTR_IS_FLOAT:
      out->bytes = store_numbers(arena, element,
                                 &(int64_t){(int64_t)plait_float_encode(element, attr->real)}, 1);
      return NULL;
    case PLAIT_ATTR_IS_INTS:
      out->kind = PLAIT_CALL_ARRAY;
      out->bytes = store_numbers(arena, element, attr->ints.items, attr->ints.count);
      return NULL;
    case PLAIT_ATTR_IS_LITERAL:
      out->kind = PLAIT_CALL_ARRAY;
      out->element = attr->literal.shape.element;
      out->bytes = store_literal(arena, attr->literal);
      return NULL;
    case PLAIT_ATTR_IS_STRING:
      out->kind = PLAIT_CALL_STRING;
      out->bytes = attr->string;
      return NULL;
    case PLAIT_ATTR_IS_DICTIONARY:
      return convert_dictionary(arena, attr, out);
    default:
      return plait_errorf(PLAIT_UNIMPLEMENTED,
                          "a handler takes numbers, arrays of numbers, strings and dictionaries");
  }
}

/* The call */

static plait_status check_interface(const plait_op *op) {
  enum { TYPED_FFI = 4 };
  const plait_attr *config = plait_op_find(op, PLAIT_ATTR_BACKEND_CONFIG);
  if (plait_op_int(op, PLAIT_ATTR_API_VERSION) != TYPED_FFI) {
    return plait_errorf(PLAIT_UNIMPLEMENTED,
                        "only custom calls of the typed FFI (api_version 4) are supported");
  }
  if (config->kind == PLAIT_ATTR_IS_STRING && config->string.size) {
    return plait_errorf(PLAIT_UNIMPLEMENTED, "backend_config must be a dictionary, not a string");
  }
  return NULL;
}

/* Fills in the shapes that the handler expects, and the slices. */
static plait_status describe_buffers(plait_planner *p, const plait_op *op, plait_attr_key layouts,
                                     plait_shape *shapes, plait_slice *slices) {
  plait_values values = layouts == PLAIT_ATTR_OPERAND_LAYOUTS ? op->operands : op->results;
  PLAIT_EACH (value, values) {
    const plait_element_info *element = &plait_elements[value->shape.element];
    /* XLA packs these several to a byte, so a handler would misread ours. */
    if (element->bits < 8 && element->kind != PLAIT_KIND_BOOL && element->bytes) {
      return plait_errorf(PLAIT_UNIMPLEMENTED, "a handler cannot take buffers of %s",
                          element->name);
    }
    shapes[value_at] =
        plait_logical_shape(p->arena, value->shape, plait_call_layout(op, layouts, value_at));
    slices[value_at] = plait_slice_of(p, value);
  }
  return NULL;
}

plait_status plait_emit_custom_call(plait_planner *p, const plait_op *op,
                                    plait_thunk_list *thunks) {
  PLAIT_TRY(check_interface(op));
  plait_arena *arena = p->arena;
  int first = op->operands.count, count = first + op->results.count;
  plait_shape *shapes = PLAIT_NEW_ARRAY(arena, plait_shape, count);
  plait_slice *slices = PLAIT_NEW_ARRAY(arena, plait_slice, count);
  PLAIT_TRY(describe_buffers(p, op, PLAIT_ATTR_OPERAND_LAYOUTS, shapes, slices));
  PLAIT_TRY(describe_buffers(p, op, PLAIT_ATTR_RESULT_LAYOUTS, shapes + first, slices + first));

  plait_ints aliases = plait_op_ints(op, PLAIT_ATTR_RESULT_ALIASES);
  PLAIT_EACH (operand, aliases) {
    if (operand < 0) continue;
    plait_slice result = slices[first + operand_at];
    PLAIT_PUSH(arena, *thunks, plait_thunk_copy(p->program, result, slices[operand]));
    slices[operand] = result;
  }

  plait_custom_call call = {.target = plait_op_string(op, PLAIT_ATTR_CALL_TARGET_NAME),
                            .operand_count = first,
                            .result_count = op->results.count,
                            .shapes = shapes,
                            .slices = slices};
  const plait_attr *config = plait_op_find(op, PLAIT_ATTR_BACKEND_CONFIG);
  PLAIT_TRY(convert_attribute(arena, config, &call.attributes));
  PLAIT_PUSH(arena, *thunks, plait_thunk_custom_call(p->program, &call));
  return NULL;
}
