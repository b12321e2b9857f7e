#include "compiler/emit/foreign.h"

#include <string.h>

#include "compiler/collectives.h"
#include "compiler/layouts.h"
#include "compiler/prepare/prepare.h"
#include "ir/literal.h"
#include "ir/rewrite.h"
#include "runtime/ffi/custom_call.h"
#include "runtime/thunks/collective.h"
#include "runtime/thunks/thunks.h"

/* Layouts */

static plait_ints layout_at(const plait_op *op, plait_attr_key key, int at) {
  return plait_op_find(op, key)->list.items[at].ints;
}

static bool transpose_around(plait_builder *outer, plait_op *op) {
  if (op->code != PLAIT_OP_CUSTOM_CALL) return false;
  plait_builder b = {outer->module, outer->block, outer->location}; /* the new call is final */
  plait_arena *arena = b.module->arena;

  plait_values operands = {0}, results = {0};
  PLAIT_EACH (operand, op->operands) {
    plait_ints layout = layout_at(op, PLAIT_ATTR_OPERAND_LAYOUTS, operand_at);
    PLAIT_PUSH(arena, operands, plait_build_stored(&b, operand, layout));
  }
  plait_op *call = plait_build_like(&b, op, operands);
  plait_build_append(&b, call);
  PLAIT_EACH (result, op->results) {
    plait_ints layout = layout_at(op, PLAIT_ATTR_RESULT_LAYOUTS, result_at);
    plait_value *stored =
        plait_op_add_result(b.module, call, plait_stored_shape(arena, result->shape, layout));
    PLAIT_PUSH(arena, results, plait_build_logical(&b, stored, layout));
  }
  return plait_replace_all(op, results);
}

plait_status plait_apply_layouts(plait_module *module) {
  plait_rewrite(module, module->main->body, transpose_around, NULL);
  return NULL;
}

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

/* Thunks */

typedef PLAIT_LIST(plait_thunk *) thunk_list;

static plait_slice slice_of(const plait_planner *p, plait_value *value) {
  return plait_storage_of(p, value)->slice;
}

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
        plait_logical_shape(p->arena, value->shape, layout_at(op, layouts, value_at));
    slices[value_at] = slice_of(p, value);
  }
  return NULL;
}

static plait_status emit_custom_call(plait_planner *p, const plait_op *op, thunk_list *thunks) {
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

/* The last operand and the last result are tokens. */
static void emit_transfer(plait_planner *p, const plait_op *op, thunk_list *thunks) {
  bool is_host = plait_op_int(op, PLAIT_ATTR_IS_HOST_TRANSFER);
  int64_t channel = plait_op_int(op, PLAIT_ATTR_CHANNEL_ID);
  plait_device_table pairs = plait_device_table_of(op);
  for (int i = 0; i < op->operands.count - 1; i++) {
    plait_slice from = slice_of(p, plait_operand(op, i));
    PLAIT_PUSH(p->arena, *thunks,
               is_host ? plait_thunk_send(p->program, channel, from)
                       : plait_thunk_device_send(p->program, pairs, (int)channel, from));
  }
  for (int i = 0; i < op->results.count - 1; i++) {
    plait_slice to = slice_of(p, plait_result(op, i));
    PLAIT_PUSH(p->arena, *thunks,
               is_host ? plait_thunk_receive(p->program, channel, to)
                       : plait_thunk_device_receive(p->program, pairs, (int)channel, to));
  }
}

static void emit_ragged_all_to_all(plait_planner *p, const plait_op *op, thunk_list *thunks) {
  plait_slice slices[PLAIT_RAGGED_SLICE_COUNT] = {slice_of(p, plait_operand(op, 0))};
  for (int i = PLAIT_RAGGED_INPUT_OFFSETS; i < PLAIT_RAGGED_OUTPUT; i++)
    slices[i] = slice_of(p, plait_operand(op, i + 1));
  plait_value *output = plait_result(op, 0);
  slices[PLAIT_RAGGED_OUTPUT] = slice_of(p, output);
  int64_t row_size = plait_shape_bytes(output->shape) / output->shape.dims[0];
  PLAIT_PUSH(p->arena, *thunks,
             plait_thunk_copy(p->program, slice_of(p, output), slice_of(p, plait_operand(op, 1))));
  PLAIT_PUSH(
      p->arena, *thunks,
      plait_thunk_ragged_all_to_all(p->program, plait_device_table_of(op), slices, row_size));
}

static plait_status emit_op(plait_planner *p, const plait_op *op, thunk_list *thunks) {
  switch (op->code) {
    case PLAIT_OP_AFTER_ALL:
      return NULL;
    case PLAIT_OP_CUSTOM_CALL:
      PLAIT_TRY_IN(emit_custom_call(p, op, thunks), "%s",
                   plait_op_string(op, PLAIT_ATTR_CALL_TARGET_NAME));
      return NULL;
    case PLAIT_OP_SEND:
    case PLAIT_OP_RECV:
      emit_transfer(p, op, thunks);
      return NULL;
    case PLAIT_OP_RAGGED_ALL_TO_ALL:
      emit_ragged_all_to_all(p, op, thunks);
      return NULL;
    case PLAIT_OP_EXECUTION_COUNT:
      PLAIT_PUSH(p->arena, *thunks,
                 plait_thunk_execution_count(p->program, slice_of(p, plait_result(op, 0))));
      return NULL;
    case PLAIT_OP_DEVICE_ID:
      PLAIT_PUSH(p->arena, *thunks,
                 plait_thunk_device_id(p->program, slice_of(p, plait_result(op, 0))));
      return NULL;
    default:
      return plait_errorf(PLAIT_UNIMPLEMENTED, "this op is not supported");
  }
}

plait_status plait_emit_foreign(plait_planner *p, const plait_op *op, plait_thunk **thunk) {
  thunk_list thunks = {0};
  plait_status status = emit_op(p, op, &thunks);
  if (status) return plait_op_blame(op, status);

  if (op->location.file) {
    char *source = plait_arena_printf(p->arena, "%s:%d", op->location.file, op->location.line);
    PLAIT_EACH (each, thunks) plait_thunk_at(p->program, each, source);
  }
  if (thunks.count == 1) *thunk = thunks.items[0];
  if (thunks.count > 1) *thunk = plait_thunk_sequence(p->program, thunks.items, thunks.count);
  return NULL;
}
