/* Reads MLIR text: blocks, the names of values, and the generic form of ops. */
#include <string.h>

#include "import/text/text.h"

typedef struct plait_scope {
  bool is_open;
} scope;

/* The latest definition of a name. `%0:2` names two values. */
typedef struct {
  plait_bytes name;
  plait_mlir_value **values;
  int64_t count;
  const scope *scope;
} definition;

typedef PLAIT_LIST(definition) definitions;

typedef struct {
  plait_bytes text;
  plait_mlir_name *name;
} op_name;

static void define(plait_scanner *s, plait_bytes name, plait_mlir_value **values, int64_t count) {
  definition *entry = plait_find_named(&s->values, name);
  if (entry && entry->scope->is_open) {
    s->at = name.data;
    plait_scan_fail(s, "this value is already defined");
  }
  if (!entry) entry = plait_add_named(s, &s->values, name, sizeof *entry);
  *entry = (definition){name, values, count, s->scope};
}

void plait_parse_operand(plait_scanner *s, plait_mlir_op *op) {
  plait_bytes name = plait_scan_name(s, '%');
  int64_t position =
      s->at < s->end && *s->at == '#' && plait_accept(s, "#") ? plait_scan_size(s) : 0;
  const definition *entry = plait_find_named(&s->values, name);
  if (!entry || !entry->scope->is_open || position >= entry->count) {
    s->at = name.data;
    plait_scan_fail(s, "this value is not defined here");
  }
  PLAIT_PUSH(s->arenas.scratch, op->operands, entry->values[position]);
}

plait_parameters plait_parse_parameters(plait_scanner *s, plait_attr *attrs) {
  plait_parameters parameters = {0};
  plait_items dictionaries = {0};
  plait_expect(s, "(");
  for (int i = 0; plait_more(s, i, ")"); i++) {
    plait_parameter parameter = {0};
    if (plait_peek(s) == '%' || !attrs) { /* a function without a body gives only types */
      parameter.name = plait_scan_name(s, '%');
      plait_expect(s, ":");
    }
    parameter.type = plait_parse_type(s);
    PLAIT_PUSH(s->arenas.scratch, parameters, parameter);
    if (attrs) {
      plait_attr none = {PLAIT_ATTR_IS_DICTIONARY};
      plait_items_add(s, &dictionaries, NULL,
                      plait_peek(s) == '{' ? plait_parse_dictionary(s) : none);
    }
    plait_parse_location(s, NULL);
  }
  if (attrs) *attrs = plait_items_finish(dictionaries, PLAIT_ATTR_IS_ARRAY);
  return parameters;
}

static bool same_type(const plait_mlir_type *a, const plait_mlir_type *b) {
  if (a == b) return true;
  if (a->kind != b->kind || a->leaves.count != b->leaves.count) return false;
  PLAIT_EACH (leaf, a->leaves) {
    if (!plait_shape_equal(leaf, b->leaves.items[leaf_at])) return false;
  }
  return true;
}

void plait_check_types(plait_scanner *s, const uint8_t *written_at, plait_mlir_types types,
                       plait_mlir_values values) {
  int same = 0;
  while (same < types.count && same < values.count &&
         same_type(types.items[same], values.items[same]->type))
    same++;
  if (same == types.count && same == values.count) return;
  s->at = written_at;
  if (types.count != values.count)
    plait_scan_fail(s, "there are %d types for %d values", types.count, values.count);
  plait_scan_fail(s, "type %d of these is not the type of its value", same + 1);
}

plait_mlir_types plait_parse_signature(plait_scanner *s, const plait_mlir_op *op) {
  const uint8_t *start = s->at;
  plait_check_types(s, start, plait_parse_types(s), op->operands);
  plait_expect(s, "->");
  return plait_parse_types(s);
}

plait_mlir_op *plait_create_named(plait_scanner *s, plait_bytes name, plait_location location) {
  op_name *entry = plait_find_named(&s->op_names, name);
  if (!entry) {
    entry = plait_add_named(s, &s->op_names, name, sizeof *entry);
    entry->name = plait_mlir_name_create(
        s->arenas, (const char *)plait_mlir_string(s->arenas, name).string.data);
  }
  plait_mlir_op *op = PLAIT_NEW(s->arenas.scratch, plait_mlir_op);
  op->name = entry->name;
  op->location = location;
  return op;
}

static plait_mlir_types parse_generic(plait_scanner *s, plait_mlir_op *op) {
  plait_expect(s, "(");
  for (int i = 0; plait_more(s, i, ")"); i++) plait_parse_operand(s, op);
  if (plait_accept(s, "<")) {
    plait_add_attrs(s, op, plait_parse_dictionary(s));
    plait_expect(s, ">");
  }
  if (plait_accept(s, "(")) {
    for (int i = 0; plait_more(s, i, ")"); i++) plait_parse_region(s, op, (plait_parameters){0});
  }
  if (plait_peek(s) == '{') plait_add_attrs(s, op, plait_parse_dictionary(s));
  plait_expect(s, ":");
  return plait_parse_signature(s, op);
}

/* `%a, %b:2 =`. Returns how many values they name. */
static int64_t parse_result_names(plait_scanner *s, definitions *names) {
  int64_t total = 0;
  if (plait_peek(s) != '%') return 0;
  for (int i = 0; plait_more(s, i, "="); i++) {
    definition entry = {plait_scan_name(s, '%')};
    entry.count = plait_accept(s, ":") ? plait_scan_size(s) : 1;
    total = plait_saturating_add(total, entry.count);
    PLAIT_PUSH(s->arenas.scratch, *names, entry);
  }
  return total;
}

/* An op's own syntax, its properties and its dictionary can each give an attribute. */
static void refuse_repeated_attrs(plait_scanner *s, const plait_mlir_op *op, const uint8_t *start) {
  if (op->attrs.count < 2) return;
  const uint8_t *end = s->at;
  s->at = start;
  plait_table claimed = {0};
  PLAIT_EACH (attr, op->attrs) plait_claim_key(s, &claimed, attr.name);
  s->at = end;
}

static plait_mlir_op *parse_op(plait_scanner *s) {
  plait_location location = plait_scan_position(s);
  const uint8_t *start = s->at;
  definitions names = {0};
  int64_t count = parse_result_names(s, &names);

  bool is_generic = plait_peek(s) == '"';
  plait_bytes name = is_generic ? plait_scan_string(s).string : plait_scan_word(s);
  if (!name.size) plait_scan_fail(s, "expected an op");
  plait_mlir_op *op = plait_create_named(s, name, location);
  plait_mlir_types types = is_generic ? parse_generic(s, op) : plait_parse_pretty(s, op, count);
  plait_parse_location(s, op);
  refuse_repeated_attrs(s, op, start);

  if (names.count && count != types.count) {
    s->at = start;
    plait_scan_fail(s, "the op has %d results but %" PRId64 " are named", types.count, count);
  }
  PLAIT_EACH (type, types) plait_mlir_add_value(s->arenas, &op->results, type);
  int64_t used = 0;
  PLAIT_EACH (entry, names) {
    define(s, entry.name, entry.count ? op->results.items + used : NULL, entry.count);
    used += entry.count;
  }
  return op;
}

static plait_mlir_block *open_block(plait_scanner *s, plait_parameters parameters) {
  s->scope = PLAIT_NEW(s->arenas.scratch, scope);
  s->scope->is_open = true;
  plait_mlir_block *block = PLAIT_NEW(s->arenas.scratch, plait_mlir_block);
  PLAIT_EACH (parameter, parameters)
    plait_mlir_add_value(s->arenas, &block->parameters, parameter.type);
  PLAIT_EACH (parameter, parameters) {
    if (parameter.name.size) define(s, parameter.name, &block->parameters.items[parameter_at], 1);
  }
  return block;
}

void plait_parse_region(plait_scanner *s, plait_mlir_op *op, plait_parameters parameters) {
  if (++s->region_depth > PLAIT_MLIR_MAX_NESTING)
    plait_scan_fail(s, "regions nest more than %d deep", PLAIT_MAX_NESTING);
  plait_expect(s, "{");
  if (!parameters.count && plait_peek(s) == '^') {
    plait_scan_name(s, '^');
    if (plait_peek(s) == '(') parameters = plait_parse_parameters(s, NULL);
    plait_expect(s, ":");
  }

  scope *outer = s->scope;
  plait_mlir_block *block = open_block(s, parameters);
  while (!plait_accept(s, "}")) {
    plait_mlir_op *inner = parse_op(s);
    PLAIT_PUSH(s->arenas.scratch, block->ops, inner);
  }
  PLAIT_PUSH(s->arenas.scratch, op->regions, block);
  s->scope->is_open = false;
  s->scope = outer;
  s->region_depth--;
}

static void skip_byte_order_mark(plait_scanner *s) {
  if (s->end - s->at >= 3 && !memcmp(s->at, "\xEF\xBB\xBF", 3)) s->start = s->at += 3;
  if (s->end - s->at >= 2 && (!memcmp(s->at, "\xFF\xFE", 2) || !memcmp(s->at, "\xFE\xFF", 2))) {
    plait_scan_fail(s, "the text is in UTF-16: save it as UTF-8");
  }
}

plait_mlir_block *plait_read_text(plait_arenas arenas, plait_bytes program) {
  const uint8_t *start = program.size ? program.data : (const uint8_t *)"";
  plait_scanner scanner = {arenas, start, start, start + program.size}, *s = &scanner;
  skip_byte_order_mark(s);

  plait_mlir_block *top = open_block(s, (plait_parameters){0});
  for (int c = plait_peek(s); s->at < s->end; c = plait_peek(s)) {
    if (c == '#' || c == '!') {
      plait_parse_alias(s);
    } else {
      plait_mlir_op *op = parse_op(s);
      PLAIT_PUSH(arenas.scratch, top->ops, op);
    }
  }
  plait_resolve_locations(s);
  return top;
}
