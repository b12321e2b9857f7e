/* The description of a custom call, as bytes. */
#include "runtime/ffi/custom_call.h"
#include "runtime/saved/encoding.h"

enum { DEEPEST_DICTIONARY = 128 };

static void write_attribute(plait_text *out, const plait_call_attribute *attribute) {
  plait_write_string(out, attribute->name);
  plait_write_int(out, attribute->kind);
  plait_write_int(out, attribute->element);
  plait_write_blob(out, attribute->bytes);
  plait_write_int(out, attribute->item_count);
  for (int i = 0; i < attribute->item_count; i++) write_attribute(out, &attribute->items[i]);
}

static plait_call_attribute read_attribute(plait_reader *in, int depth) {
  plait_read_require(in, depth < DEEPEST_DICTIONARY, "attributes nest too deeply");
  plait_call_attribute attribute = {plait_read_string(in)};
  attribute.kind = (plait_call_attribute_kind)plait_read_int(in, 0, PLAIT_CALL_DICTIONARY);
  attribute.element = (plait_element)plait_read_int(in, 0, PLAIT_TOKEN - 1);
  attribute.bytes = plait_read_blob(in);
  plait_read_require(in,
                     attribute.kind != PLAIT_CALL_SCALAR ||
                         attribute.bytes.size == (size_t)plait_elements[attribute.element].bytes,
                     "a scalar attribute has the wrong size");

  PLAIT_LIST(plait_call_attribute) items = {0};
  for (int left = plait_read_length(in); left > 0; left--) {
    plait_call_attribute item = read_attribute(in, depth + 1);
    PLAIT_PUSH(in->arena, items, item);
  }
  attribute.items = items.items;
  attribute.item_count = items.count;
  return attribute;
}

plait_bytes plait_custom_call_encode(plait_program *program, const plait_custom_call *call) {
  plait_text out = {program->sources.arena};
  plait_write_string(&out, call->target);
  plait_write_int(&out, call->operand_count);
  for (int i = 0; i < call->operand_count + call->result_count; i++) {
    plait_write_shape(&out, call->shapes[i]);
  }
  write_attribute(&out, &call->attributes);
  return plait_text_bytes(&out);
}

plait_thunk *plait_read_custom_call_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, r->slice_count, 0);
  plait_custom_call call = {.target = plait_read_string(r->in), .slices = r->slices};
  call.operand_count = (int)plait_read_int(r->in, 0, r->slice_count);
  call.result_count = r->slice_count - call.operand_count;

  plait_shape *shapes = PLAIT_NEW_ARRAY(r->in->arena, plait_shape, r->slice_count);
  for (int i = 0; i < r->slice_count; i++) {
    shapes[i] = plait_read_shape(r->in);
    plait_read_require(r->in, plait_shape_bytes(shapes[i]) <= r->slices[i].size,
                       "a handler's buffer is larger than its slice");
  }
  call.shapes = shapes;
  call.attributes = read_attribute(r->in, 0);
  return plait_thunk_custom_call(r->program, &call);
}
