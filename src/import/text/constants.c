/* Dense constants in text. */
#include "import/text/text.h"

static void parse_element(plait_scanner *s, plait_element element, plait_text *raw) {
  plait_element part = plait_element_part(element);
  bool is_complex = part != element;
  for (int i = 0; i <= is_complex; i++) {
    if (is_complex) plait_expect(s, i ? "," : "(");
    uint64_t bits = plait_scan_number(s, part);
    plait_text_append(raw, &bits, (size_t)plait_elements[part].bytes);
  }
  if (is_complex) plait_expect(s, ")");
}

static void parse_rows(plait_scanner *s, plait_shape shape, int dimension, plait_text *raw) {
  if (dimension == shape.rank) {
    parse_element(s, shape.element, raw);
    return;
  }
  plait_expect(s, "[");
  int64_t count = 0;
  for (; plait_more(s, count, "]"); count++) parse_rows(s, shape, dimension + 1, raw);
  if (count == shape.dims[dimension]) return;
  s->at--;
  plait_scan_fail(s, "the row has %" PRId64 " elements but the type says %" PRId64, count,
                  shape.dims[dimension]);
}

static plait_bytes bytes_of(const plait_text *raw) {
  return (plait_bytes){(const uint8_t *)plait_text_string(raw), raw->size};
}

static plait_attr parse_elements(plait_scanner *s, plait_shape shape) {
  plait_text raw = {s->arenas.scratch};
  int c = plait_peek(s);
  const uint8_t *first = s->at;
  if (c == '[') {
    parse_rows(s, shape, 0, &raw);
  } else if (c != '"' && c != '>') {
    /* One bool is written as all its bits, so that it cannot pass for eight packed ones. */
    parse_element(s, shape.element, &raw);
    if (shape.element == PLAIT_BOOL && raw.data[0]) raw.data[0] = (char)UINT8_MAX;
  }
  plait_attr attr;
  if (plait_mlir_literal(s->arenas, shape, c == '"' ? plait_scan_hex(s) : bytes_of(&raw), &attr))
    return attr;
  s->at = first;
  plait_scan_fail(s, "the amount of data does not suit the constant's type");
}

/* The type comes last, so the elements are first passed over. */
plait_attr plait_parse_dense(plait_scanner *s, const plait_mlir_type **type) {
  plait_expect(s, "<");
  const uint8_t *elements = s->at--;
  plait_skip_brackets(s);
  plait_expect(s, ":");
  *type = plait_parse_type(s);
  if ((*type)->kind != PLAIT_MLIR_TENSOR || (*type)->shape.element == PLAIT_TOKEN)
    return plait_mlir_unread();

  const uint8_t *after = s->at;
  s->at = elements;
  plait_attr attr = parse_elements(s, (*type)->shape);
  plait_expect(s, ">");
  s->at = after;
  return attr;
}

plait_attr plait_parse_dense_array(plait_scanner *s) {
  plait_expect(s, "<");
  const plait_mlir_type *type = plait_parse_type(s);
  if (type->kind != PLAIT_MLIR_ELEMENT)
    plait_scan_fail(s, "an array cannot have this element type");
  plait_accept(s, ":");
  plait_text raw = {s->arenas.scratch};
  int64_t count = 0;
  for (; plait_more(s, count, ">"); count++) parse_element(s, type->shape.element, &raw);

  plait_attr attr;
  plait_mlir_literal(s->arenas, plait_shape_make(s->arenas.lasting, type->shape.element, 1, &count),
                     bytes_of(&raw), &attr);
  return type->shape.element == PLAIT_I64 ? plait_attr_ints(attr.literal.data, (int)count) : attr;
}
