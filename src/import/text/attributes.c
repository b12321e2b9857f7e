/* Attributes in text. They come out as the bytecode reader would give them. */
#include <string.h>

#include "import/text/text.h"

void plait_items_add(plait_scanner *s, plait_items *list, const char *name, plait_attr item) {
  PLAIT_PUSH(s->arenas.lasting, list->items, item);
  if (name) PLAIT_PUSH(s->arenas.lasting, list->names, name);
}

plait_attr plait_items_finish(plait_items list, plait_attr_kind kind) {
  return (plait_attr){kind, .list = {list.items.items, list.names.items, list.items.count}};
}

static plait_attr parse_array(plait_scanner *s) {
  plait_items array = {0};
  plait_expect(s, "[");
  for (int i = 0; plait_more(s, i, "]"); i++) plait_items_add(s, &array, NULL, plait_parse_attr(s));
  return plait_items_finish(array, PLAIT_ATTR_IS_ARRAY);
}

void plait_claim_key(plait_scanner *s, plait_table *claimed, const char *key) {
  if (!plait_table_add_string(s->arenas.scratch, claimed, key))
    plait_scan_fail(s, "the attribute %s is given twice", key);
}

/* Fields of a dialect's attribute may end with a comma. */
static plait_attr parse_fields(plait_scanner *s, const char *closing) {
  plait_items fields = {0};
  plait_table claimed = {0};
  for (int i = 0; plait_more(s, i, closing) && !plait_accept(s, closing); i++) {
    const char *name = plait_scan_key(s);
    plait_claim_key(s, &claimed, name);
    plait_items_add(s, &fields, name,
                    plait_accept(s, "=") ? plait_parse_attr(s) : plait_attr_int(PLAIT_BOOL, true));
  }
  return plait_items_finish(fields, PLAIT_ATTR_IS_DICTIONARY);
}

plait_attr plait_parse_dictionary(plait_scanner *s) {
  plait_expect(s, "{");
  return parse_fields(s, "}");
}

typedef struct {
  const char *letters[2], *names[2], *spatial_name;
} convolution_roles;

/* `[b, 0, 1, f]` says which dimension has each role. */
static void parse_roles(plait_scanner *s, const convolution_roles *roles, plait_items *fields) {
  int64_t *spatial = PLAIT_NEW_ARRAY(s->arenas.lasting, int64_t, PLAIT_MAX_RANK);
  memset(spatial, -1, PLAIT_MAX_RANK * sizeof *spatial);
  int spatial_count = 0;
  plait_expect(s, "[");
  for (int d = 0; plait_more(s, d, "]"); d++) {
    int role = plait_accept(s, roles->letters[0]) ? 0 : plait_accept(s, roles->letters[1]) ? 1 : -1;
    if (role >= 0) {
      plait_items_add(s, fields, roles->names[role], plait_attr_int(PLAIT_I64, d));
      continue;
    }
    int64_t number = plait_scan_size(s);
    if (number >= PLAIT_MAX_RANK || spatial[number] >= 0)
      plait_scan_fail(s, "a spatial dimension is repeated or out of range");
    spatial[number] = d;
    spatial_count++;
  }
  plait_items_add(s, fields, roles->spatial_name, plait_attr_ints(spatial, spatial_count));
}

plait_attr plait_parse_convolution_dims(plait_scanner *s) {
  static const convolution_roles roles[] = {
      {{"b", "f"},
       {"input_batch_dimension", "input_feature_dimension"},
       "input_spatial_dimensions"},
      {{"i", "o"},
       {"kernel_input_feature_dimension", "kernel_output_feature_dimension"},
       "kernel_spatial_dimensions"},
      {{"b", "f"},
       {"output_batch_dimension", "output_feature_dimension"},
       "output_spatial_dimensions"},
  };
  plait_items fields = {0};
  parse_roles(s, &roles[0], &fields);
  plait_expect(s, "x");
  parse_roles(s, &roles[1], &fields);
  plait_expect(s, "->");
  parse_roles(s, &roles[2], &fields);
  return plait_items_finish(fields, PLAIT_ATTR_IS_DICTIONARY);
}

static plait_attr parse_word(plait_scanner *s) {
  return plait_attr_string(plait_scan_key(s));
}

static plait_attr skip_attr(plait_scanner *s) {
  if (plait_peek(s) == '<') plait_skip_brackets(s);
  return plait_mlir_unread();
}

/* `kind` is what follows the dialect's name: nothing for an enumeration. */
static plait_attr parse_stablehlo_attr(plait_scanner *s, plait_bytes kind) {
  static const char *const records[] = {
      ".axis_ref", ".mesh",          ".mesh_axis", ".replica_group_mesh_axes", ".channel_handle",
      ".dot",      ".dot_algorithm", ".gather",    ".output_operand_alias",    ".scatter"};
  for (size_t i = 0; i < PLAIT_COUNT_OF(records); i++) {
    if (plait_bytes_spell(kind, records[i]) && plait_accept(s, "<")) return parse_fields(s, ">");
  }
  if (kind.size && !plait_bytes_spell(kind, ".conv")) return skip_attr(s);

  plait_expect(s, "<");
  if (kind.size && plait_accept_keyword(s, "raw")) return parse_fields(s, ">");
  if (!kind.size) plait_scan_word(s);
  plait_attr attr = kind.size ? plait_parse_convolution_dims(s) : parse_word(s);
  plait_expect(s, ">");
  return attr;
}

/* Aliases that used others could describe an attribute of exponential size. */
static plait_attr parse_alias_use(plait_scanner *s, plait_bytes name) {
  const plait_alias *alias = plait_find_named(&s->aliases, name);
  if (alias && alias->attr && !s->is_in_alias) return *alias->attr;
  s->at = name.data;
  plait_scan_fail(s,
                  s->is_in_alias ? "an alias cannot use another" : "this attribute is not defined");
}

static plait_attr parse_dialect_attr(plait_scanner *s) {
  static const char *const dialects[] = {"#stablehlo", "#mhlo", "#chlo"};
  plait_bytes name = plait_scan_name(s, '#');
  const uint8_t *dot = memchr(name.data, '.', name.size);
  if (!dot && plait_peek(s) != '<') return parse_alias_use(s, name);

  plait_bytes dialect = {name.data, dot ? (size_t)(dot - name.data) : name.size};
  plait_bytes kind = {name.data + dialect.size, name.size - dialect.size};
  if (plait_bytes_spell(dialect, "#sdy")) return plait_parse_sdy_attr(s, kind);
  for (size_t i = 0; i < PLAIT_COUNT_OF(dialects); i++) {
    if (plait_bytes_spell(dialect, dialects[i])) return parse_stablehlo_attr(s, kind);
  }
  return skip_attr(s);
}

static plait_attr parse_number(plait_scanner *s, bool may_have_type) {
  const uint8_t *digits = s->at;
  plait_element element = plait_skip_number(s) ? PLAIT_F64 : PLAIT_I64;
  const uint8_t *after_digits = s->at;
  if (may_have_type && plait_accept(s, ":")) {
    const plait_mlir_type *type = plait_parse_type(s);
    if (type->kind != PLAIT_MLIR_ELEMENT || plait_element_is_complex(type->shape.element))
      return plait_mlir_unread();
    element = type->shape.element;
  }
  const uint8_t *after = s->at;
  s->at = digits;
  uint64_t bits = plait_scan_number(s, element);
  if (s->at != after_digits)
    plait_scan_fail(s, "expected a number of type %s", plait_elements[element].name);
  s->at = after;
  return plait_mlir_number(element, bits);
}

static plait_attr parse_named_attr(plait_scanner *s) {
  const plait_mlir_type *type;
  if (plait_accept_keyword(s, "dense")) return plait_parse_dense(s, &type);
  if (plait_accept_keyword(s, "array")) return plait_parse_dense_array(s);
  if (plait_accept_keyword(s, "true") || plait_accept_keyword(s, "unit"))
    return plait_attr_int(PLAIT_BOOL, true);
  if (plait_accept_keyword(s, "false")) return plait_attr_int(PLAIT_BOOL, false);
  if (plait_accept_keyword(s, "dense_resource"))
    plait_scan_fail(s, "dense_resource constants are not supported");

  plait_bytes word = plait_scan_word(s);
  if (!word.size) plait_scan_fail(s, "expected an attribute");
  return plait_peek(s) == '<' ? skip_attr(s) : plait_mlir_string(s->arenas, word);
}

static plait_attr parse_attr(plait_scanner *s, bool may_have_type) {
  int c = plait_peek(s);
  if (c == '-' || (c >= '0' && c <= '9')) return parse_number(s, may_have_type);
  switch (c) {
    case '"':
      return plait_scan_string(s);
    case '@':
      s->at++;
      return parse_word(s);
    case '[':
      return parse_array(s);
    case '{':
      return plait_parse_dictionary(s);
    case '#':
      return parse_dialect_attr(s);
    case '<':
      return skip_attr(s);
    case '!':
    case '(':
      plait_parse_types(s);
      if (plait_accept(s, "->")) plait_parse_types(s);
      return plait_mlir_unread();
    default:
      return parse_named_attr(s);
  }
}

plait_attr plait_parse_attr(plait_scanner *s) {
  plait_scan_descend(s);
  plait_attr attr = parse_attr(s, true);
  s->depth--;
  return attr;
}

plait_attr plait_parse_keyword_value(plait_scanner *s) {
  if (plait_accept(s, "<")) return parse_fields(s, ">"); /* a product's algorithm */
  return parse_attr(s, false);
}

void plait_add_attr(plait_scanner *s, plait_mlir_op *op, const char *name, plait_attr value) {
  const plait_attr *handle = plait_attr_item(&value, "handle");
  if (handle && !strcmp(name, "channel_handle")) {
    plait_add_attr(s, op, "channel_id", *handle);
  } else if (value.kind == PLAIT_ATTR_IS_DICTIONARY && strstr(name, "dimension_numbers")) {
    plait_add_attrs(s, op, value);
  } else {
    const plait_attr *copy = PLAIT_COPY_ARRAY(s->arenas.scratch, plait_attr, &value, 1);
    PLAIT_PUSH(s->arenas.scratch, op->attrs, (plait_mlir_attr){name, copy});
  }
}

void plait_add_attrs(plait_scanner *s, plait_mlir_op *op, plait_attr dictionary) {
  for (int i = 0; i < dictionary.list.count; i++) {
    plait_add_attr(s, op, dictionary.list.names[i], dictionary.list.items[i]);
  }
}

void plait_parse_alias(plait_scanner *s) {
  bool is_type = plait_peek(s) == '!';
  plait_alias alias = {plait_scan_name(s, is_type ? '!' : '#')};
  if (plait_find_named(&s->aliases, alias.name)) {
    s->at = alias.name.data;
    plait_scan_fail(s, "this alias is already defined");
  }
  plait_expect(s, "=");
  if (is_type) {
    alias.type = plait_parse_type(s);
  } else if (plait_accept_keyword(s, "loc")) {
    alias.location_text = s->at;
    plait_skip_brackets(s);
  } else {
    s->is_in_alias = true;
    plait_attr attr = plait_parse_attr(s);
    alias.attr = PLAIT_COPY_ARRAY(s->arenas.scratch, plait_attr, &attr, 1);
    s->is_in_alias = false;
  }
  *(plait_alias *)plait_add_named(s, &s->aliases, alias.name, sizeof alias) = alias;
}
