/* Types in text. */
#include "import/text/text.h"

static plait_mlir_types parse_type_list(plait_scanner *s, const char *closing) {
  plait_mlir_types types = {0};
  for (int i = 0; plait_more(s, i, closing); i++)
    PLAIT_PUSH(s->arenas.scratch, types, plait_parse_type(s));
  return types;
}

plait_mlir_types plait_parse_types(plait_scanner *s) {
  if (plait_accept(s, "(")) return parse_type_list(s, ")");
  plait_mlir_types types = {0};
  PLAIT_PUSH(s->arenas.scratch, types, plait_parse_type(s));
  return types;
}

static const plait_mlir_type *parse_tensor(plait_scanner *s) {
  plait_int_list dims = {0};
  for (int c; ((c = plait_peek(s)) >= '0' && c <= '9') || c == '?' || c == '*';
       plait_expect(s, "x")) {
    bool is_dynamic = plait_accept(s, "?") || plait_accept(s, "*");
    PLAIT_PUSH(s->arenas.scratch, dims, is_dynamic ? -1 : plait_scan_size(s));
  }
  const plait_mlir_type *type =
      plait_mlir_tensor(s->arenas, plait_parse_type(s), (plait_ints){dims.items, dims.count});
  if (plait_accept(s, ",")) {
    plait_parse_attr(s);
    if (!type->what) type = plait_mlir_unsupported(s->arenas, "tensors with an encoding");
  }
  plait_expect(s, ">");
  return type;
}

static const plait_mlir_type *parse_dialect_type(plait_scanner *s) {
  plait_bytes name = plait_scan_name(s, '!');
  const plait_alias *alias = plait_find_named(&s->aliases, name);
  if (alias) return alias->type;
  if (plait_bytes_spell(name, "!stablehlo.future")) {
    plait_expect(s, "<");
    return plait_mlir_tuple(s->arenas, parse_type_list(s, ">"));
  }
  if (plait_peek(s) == '<') plait_skip_brackets(s);
  if (plait_bytes_spell(name, "!mhlo.token")) return plait_mlir_element(s->arenas, PLAIT_TOKEN);
  if (plait_bytes_spell(name, "!quant.uniform"))
    return plait_mlir_unsupported(s->arenas, "quantised types");
  return plait_mlir_named_type(s->arenas, name);
}

static const plait_mlir_type *parse_type(plait_scanner *s) {
  if (plait_peek(s) == '!') return parse_dialect_type(s);
  plait_bytes word = plait_scan_word(s);
  if (!word.size) plait_scan_fail(s, "expected a type");
  if (plait_bytes_spell(word, "tensor")) {
    plait_expect(s, "<");
    return parse_tensor(s);
  }
  if (plait_bytes_spell(word, "tuple")) {
    plait_expect(s, "<");
    return plait_mlir_tuple(s->arenas, parse_type_list(s, ">"));
  }
  if (plait_bytes_spell(word, "complex")) {
    plait_expect(s, "<");
    const plait_mlir_type *part = plait_parse_type(s);
    plait_expect(s, ">");
    return plait_mlir_complex(s->arenas, part);
  }
  if (plait_peek(s) == '<') plait_skip_brackets(s);
  return plait_mlir_named_type(s->arenas, word);
}

const plait_mlir_type *plait_parse_type(plait_scanner *s) {
  plait_scan_descend(s);
  const plait_mlir_type *type = parse_type(s);
  s->depth--;
  return type;
}
