/* Shardy's attributes in text. They come out as the bytecode reader would give them. */
#include "import/text/text.h"

typedef plait_attr item_parser(plait_scanner *s);

static plait_attr parse_list(plait_scanner *s, const char *opening, item_parser *parse_item,
                             const char *closing) {
  plait_items items = {0};
  plait_expect(s, opening);
  for (int i = 0; plait_more(s, i, closing); i++) plait_items_add(s, &items, NULL, parse_item(s));
  return plait_items_finish(items, PLAIT_ATTR_IS_ARRAY);
}

static plait_attr parse_size(plait_scanner *s) {
  return plait_attr_int(PLAIT_I64, plait_scan_size(s));
}

static plait_attr as_record(plait_items fields) {
  return plait_items_finish(fields, PLAIT_ATTR_IS_DICTIONARY);
}

/* `"x"=2` */
static plait_attr parse_mesh_axis(plait_scanner *s) {
  plait_items axis = {0};
  plait_items_add(s, &axis, "name", plait_scan_string(s));
  plait_expect(s, "=");
  plait_items_add(s, &axis, "size", parse_size(s));
  return as_record(axis);
}

/* `<["x"=2, "y"=4], device_ids=[...]>` */
plait_attr plait_parse_mesh(plait_scanner *s) {
  plait_items mesh = {0};
  plait_expect(s, "<");
  plait_items_add(s, &mesh, "axes", parse_list(s, "[", parse_mesh_axis, "]"));
  if (plait_accept(s, ",")) {
    plait_expect_keyword(s, "device_ids");
    plait_expect(s, "=");
    plait_items_add(s, &mesh, "device_ids", parse_list(s, "[", parse_size, "]"));
  }
  plait_expect(s, ">");
  return as_record(mesh);
}

/* `"x"`, or the sub-axis `"x":(2)4` */
static plait_attr parse_axis(plait_scanner *s) {
  plait_items axis = {0}, part = {0};
  plait_items_add(s, &axis, "name", plait_scan_string(s));
  if (!plait_accept(s, ":")) return as_record(axis);
  plait_expect(s, "(");
  plait_items_add(s, &part, "pre_size", parse_size(s));
  plait_expect(s, ")");
  plait_items_add(s, &part, "size", parse_size(s));
  plait_items_add(s, &axis, "sub_axis", as_record(part));
  return as_record(axis);
}

/* `{"x", "y", ?}p1` */
static plait_attr parse_dimension(plait_scanner *s) {
  plait_items dimension = {0}, axes = {0};
  bool is_closed = true;
  plait_expect(s, "{");
  for (int i = 0; is_closed && plait_more(s, i, "}"); i++) {
    is_closed = !plait_accept(s, "?");
    if (is_closed) plait_items_add(s, &axes, NULL, parse_axis(s));
  }
  if (!is_closed) plait_expect(s, "}");
  plait_items_add(s, &dimension, "axes", plait_items_finish(axes, PLAIT_ATTR_IS_ARRAY));
  plait_items_add(s, &dimension, "is_closed", plait_attr_int(PLAIT_BOOL, is_closed));
  if (plait_accept(s, "p")) plait_items_add(s, &dimension, "priority", parse_size(s));
  return as_record(dimension);
}

static plait_attr parse_mesh_or_name(plait_scanner *s) {
  if (plait_accept_keyword(s, "mesh")) return plait_parse_mesh(s);
  plait_expect(s, "@");
  return plait_attr_string(plait_scan_key(s));
}

/* `<@mesh, [{"x"}, {}], replicated={"y"}, unreduced={"z"}>` */
plait_attr plait_parse_sharding(plait_scanner *s) {
  plait_items sharding = {0};
  plait_expect(s, "<");
  plait_items_add(s, &sharding, "mesh", parse_mesh_or_name(s));
  plait_expect(s, ",");
  plait_items_add(s, &sharding, "dimensions", parse_list(s, "[", parse_dimension, "]"));
  while (plait_accept(s, ",")) {
    bool is_replicated = plait_accept_keyword(s, "replicated");
    if (!is_replicated) plait_expect_keyword(s, "unreduced");
    plait_expect(s, "=");
    if (!is_replicated && plait_peek(s) != '{') {
      bool is_sum = plait_bytes_spell(plait_scan_word(s), "sum");
      plait_items_add(s, &sharding, "reduction", plait_attr_int(PLAIT_I64, !is_sum));
    }
    plait_items_add(s, &sharding, is_replicated ? "replicated" : "unreduced",
                    parse_list(s, "{", parse_axis, "}"));
  }
  plait_expect(s, ">");
  return as_record(sharding);
}

plait_attr plait_parse_shardings(plait_scanner *s) {
  return parse_list(s, "[", plait_parse_sharding, "]");
}

plait_attr plait_parse_manual_axes(plait_scanner *s) {
  return parse_list(s, "{", plait_scan_string, "}");
}

static bool factor_is_next(plait_scanner *s) {
  return plait_peek(s) >= 'i' && plait_peek(s) <= 'z';
}

/* Factors are named i to z, and then z_1, z_2 and so on. */
static plait_attr parse_factor(plait_scanner *s) {
  if (!factor_is_next(s)) plait_scan_fail(s, "expected a factor, from i to z");
  int64_t number = *s->at++ - 'i';
  if (plait_accept(s, "_")) number = plait_saturating_add(number, plait_scan_size(s));
  return plait_attr_int(PLAIT_I64, number);
}

/* `ij` */
static plait_attr parse_factor_product(plait_scanner *s) {
  plait_items factors = {0};
  do {
    plait_items_add(s, &factors, NULL, parse_factor(s));
  } while (factor_is_next(s));
  return plait_items_finish(factors, PLAIT_ATTR_IS_ARRAY);
}

static plait_attr parse_tensor_factors(plait_scanner *s) {
  return parse_list(s, "[", parse_factor_product, "]");
}

/* `{i=8, j=4}` */
static plait_attr parse_factor_sizes(plait_scanner *s) {
  plait_items sizes = {0};
  bool has_any = plait_accept(s, "{");
  for (int i = 0; has_any && plait_more(s, i, "}"); i++) {
    if (parse_factor(s).integer != i) plait_scan_fail(s, "the factors are out of order");
    plait_expect(s, "=");
    plait_items_add(s, &sizes, NULL, parse_size(s));
  }
  return plait_items_finish(sizes, PLAIT_ATTR_IS_ARRAY);
}

/* `<([i, j], [j])->([i]) {i=8, j=4} reduction={j}, custom>` */
static plait_attr parse_rule(plait_scanner *s) {
  plait_items rule = {0};
  plait_expect(s, "<");
  plait_items_add(s, &rule, "operands", parse_list(s, "(", parse_tensor_factors, ")"));
  plait_expect(s, "->");
  plait_items_add(s, &rule, "results", parse_list(s, "(", parse_tensor_factors, ")"));
  plait_items_add(s, &rule, "factor_sizes", parse_factor_sizes(s));
  while (!plait_accept(s, ">")) {
    plait_accept(s, ",");
    if (plait_accept_keyword(s, "custom")) continue;
    const char *name = plait_scan_key(s);
    plait_expect(s, "=");
    plait_items_add(s, &rule, name, parse_list(s, "{", parse_factor, "}"));
  }
  return as_record(rule);
}

plait_attr plait_parse_sdy_attr(plait_scanner *s, plait_bytes kind) {
  if (plait_bytes_spell(kind, ".mesh")) return plait_parse_mesh(s);
  if (plait_bytes_spell(kind, ".sharding")) return plait_parse_sharding(s);
  if (plait_bytes_spell(kind, ".op_sharding_rule")) return parse_rule(s);

  const uint8_t *start = s->at;
  plait_attr attr;
  plait_expect(s, "<");
  if (plait_bytes_spell(kind, ".sharding_per_value")) {
    attr = plait_parse_shardings(s);
  } else if (!kind.size && plait_accept_keyword(s, "manual_axes")) {
    attr = plait_parse_manual_axes(s);
  } else {
    s->at = start;
    plait_skip_brackets(s);
    return plait_mlir_unread();
  }
  plait_expect(s, ">");
  return attr;
}
