/* The pretty forms of ops. Most are a run of operands, `keyword = value` pairs and attributes, and
 * then types, so one loop reads them all, and those of ir/print.h too. A few have a form of their
 * own. */
#include <string.h>

#include "import/text/text.h"

static void parse_optional_attrs(plait_scanner *s, plait_mlir_op *op) {
  if (plait_peek(s) == '{') plait_add_attrs(s, op, plait_parse_dictionary(s));
}

static void parse_keyword_attrs(plait_scanner *s, plait_mlir_op *op) {
  if (plait_accept_keyword(s, "attributes")) plait_add_attrs(s, op, plait_parse_dictionary(s));
}

static plait_mlir_types parse_bare_types(plait_scanner *s) {
  plait_mlir_types types = {0};
  do {
    PLAIT_PUSH(s->arenas.scratch, types, plait_parse_type(s));
  } while (plait_accept(s, ","));
  return types;
}

static plait_attr parse_symbol(plait_scanner *s) {
  plait_expect(s, "@");
  return plait_attr_string(plait_scan_key(s));
}

static plait_mlir_types parse_module(plait_scanner *s, plait_mlir_op *op) {
  if (plait_peek(s) == '@') plait_add_attr(s, op, "sym_name", parse_symbol(s));
  parse_keyword_attrs(s, op);
  plait_parse_region(s, op, (plait_parameters){0});
  return (plait_mlir_types){0};
}

static plait_mlir_types parse_function_results(plait_scanner *s, plait_mlir_op *op) {
  if (!plait_accept(s, "(")) return plait_parse_types(s);
  plait_mlir_types types = {0};
  plait_items attrs = {0};
  for (int i = 0; plait_more(s, i, ")"); i++) {
    PLAIT_PUSH(s->arenas.scratch, types, plait_parse_type(s));
    plait_attr none = {PLAIT_ATTR_IS_DICTIONARY};
    plait_items_add(s, &attrs, NULL, plait_peek(s) == '{' ? plait_parse_dictionary(s) : none);
  }
  plait_add_attr(s, op, "res_attrs", plait_items_finish(attrs, PLAIT_ATTR_IS_ARRAY));
  return types;
}

static plait_mlir_types parse_function(plait_scanner *s, plait_mlir_op *op) {
  if (plait_peek(s) != '@')
    plait_add_attr(s, op, "sym_visibility", plait_attr_string(plait_scan_key(s)));
  plait_add_attr(s, op, "sym_name", parse_symbol(s));
  plait_attr parameter_attrs;
  plait_parameters parameters = plait_parse_parameters(s, &parameter_attrs);
  plait_add_attr(s, op, "arg_attrs", parameter_attrs);

  const uint8_t *results_at = plait_accept(s, "->") ? s->at : NULL;
  plait_mlir_types results = results_at ? parse_function_results(s, op) : (plait_mlir_types){0};
  parse_keyword_attrs(s, op);
  if (plait_peek(s) != '{') return (plait_mlir_types){0};

  plait_parse_region(s, op, parameters);
  const plait_mlir_block *body = op->regions.items[0];
  const plait_mlir_op *last = body->ops.count ? body->ops.items[body->ops.count - 1] : NULL;
  if (results_at && last && plait_mlir_is(last, "return"))
    plait_check_types(s, results_at, results, last->operands);
  return (plait_mlir_types){0};
}

static plait_mlir_types parse_return(plait_scanner *s, plait_mlir_op *op) {
  parse_optional_attrs(s, op);
  for (bool has_more = plait_peek(s) == '%'; has_more; has_more = plait_accept(s, ","))
    plait_parse_operand(s, op);
  parse_optional_attrs(s, op);
  if (plait_accept(s, ":")) {
    const uint8_t *start = s->at;
    plait_check_types(s, start, parse_bare_types(s), op->operands);
  }
  return (plait_mlir_types){0};
}

static plait_mlir_types parse_mesh(plait_scanner *s, plait_mlir_op *op) {
  plait_add_attr(s, op, "sym_name", parse_symbol(s));
  plait_expect(s, "=");
  plait_add_attr(s, op, "mesh", plait_parse_mesh(s));
  parse_optional_attrs(s, op);
  return (plait_mlir_types){0};
}

/* `(%carry = %initial, ...) : types cond { ... } do { ... }` */
static plait_mlir_types parse_while(plait_scanner *s, plait_mlir_op *op) {
  plait_parameters carries = {0};
  plait_expect(s, "(");
  for (int i = 0; plait_more(s, i, ")"); i++) {
    plait_bytes name = plait_scan_name(s, '%');
    plait_expect(s, "=");
    plait_parse_operand(s, op);
    PLAIT_PUSH(s->arenas.scratch, carries, (plait_parameter){name, op->operands.items[i]->type});
  }
  const uint8_t *types_at = s->at;
  plait_mlir_types types = plait_accept(s, ":") ? parse_bare_types(s) : (plait_mlir_types){0};
  plait_check_types(s, types_at, types, op->operands);
  parse_keyword_attrs(s, op);
  plait_expect_keyword(s, "cond");
  plait_parse_region(s, op, carries);
  plait_expect_keyword(s, "do");
  plait_parse_region(s, op, carries);
  return types;
}

static void add_applying_region(plait_scanner *s, plait_mlir_op *reduce, plait_bytes applied) {
  if (reduce->operands.count != 2) plait_scan_fail(s, "a reduce that applies an op has one input");
  plait_arena *arena = s->arenas.scratch;
  const plait_mlir_type *scalar = reduce->operands.items[1]->type;
  plait_mlir_block *block = PLAIT_NEW(arena, plait_mlir_block);
  plait_mlir_op *op = plait_create_named(s, applied, reduce->location);
  plait_mlir_op *end = plait_create_named(s, plait_attr_string("return").string, reduce->location);
  for (int i = 0; i < 2; i++) {
    PLAIT_PUSH(arena, op->operands, plait_mlir_add_value(s->arenas, &block->parameters, scalar));
  }
  PLAIT_PUSH(arena, end->operands, plait_mlir_add_value(s->arenas, &op->results, scalar));
  PLAIT_PUSH(arena, block->ops, op);
  PLAIT_PUSH(arena, block->ops, end);
  PLAIT_PUSH(arena, reduce->regions, block);
}

/* `reducer(%a0: type, %b0: type) (%a1: type, %b1: type) { ... }`, whose parameters are a0, a1, b0,
 * b1. */
static void parse_reducer(plait_scanner *s, plait_mlir_op *op) {
  plait_parameters firsts = {0}, seconds = {0};
  plait_expect_keyword(s, "reducer");
  while (plait_peek(s) == '(') {
    plait_parameters pair = plait_parse_parameters(s, NULL);
    if (pair.count != 2) plait_scan_fail(s, "a reducer's parameters come in pairs");
    PLAIT_PUSH(s->arenas.scratch, firsts, pair.items[0]);
    PLAIT_PUSH(s->arenas.scratch, seconds, pair.items[1]);
  }
  PLAIT_EACH (second, seconds) PLAIT_PUSH(s->arenas.scratch, firsts, second);
  plait_parse_region(s, op, firsts);
}

/* `(%input init: %initial), ... [applies op] across dimensions = [...] : types [reducer]` */
static plait_mlir_types parse_reduce(plait_scanner *s, plait_mlir_op *op) {
  plait_mlir_op initials = {0};
  do {
    plait_expect(s, "(");
    plait_parse_operand(s, op);
    plait_expect_keyword(s, "init");
    plait_expect(s, ":");
    plait_parse_operand(s, &initials);
    plait_expect(s, ")");
  } while (plait_accept(s, ","));
  PLAIT_EACH (initial, initials.operands) PLAIT_PUSH(s->arenas.scratch, op->operands, initial);

  if (plait_accept_keyword(s, "applies")) add_applying_region(s, op, plait_scan_word(s));
  plait_expect_keyword(s, "across");
  plait_expect_keyword(s, "dimensions");
  plait_expect(s, "=");
  plait_add_attr(s, op, "dimensions", plait_parse_keyword_value(s));
  parse_optional_attrs(s, op);
  plait_expect(s, ":");
  plait_mlir_types types = plait_parse_signature(s, op);
  if (!op->regions.count) parse_reducer(s, op);
  return types;
}

/* What a keyword stands for, in one op or else in any. Others are the attribute's own name. */
static const struct {
  const char *op, *keyword, *attr;
} keywords[] = {
    {"broadcast", "sizes", "broadcast_sizes"},
    {"broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"convolution", "lhs_dilate", "lhs_dilation"},
    {"convolution", "pad", "padding"},
    {"convolution", "reverse", "window_reversal"},
    {"convolution", "rhs_dilate", "rhs_dilation"},
    {"convolution", "stride", "window_strides"},
    {"dynamic_slice", "sizes", "slice_sizes"},
    {"fft", "length", "fft_length"},
    {"fft", "type", "fft_type"},
    {"iota", "dim", "iota_dimension"},
    {"pad", "high", "edge_padding_high"},
    {"pad", "interior", "interior_padding"},
    {"pad", "low", "edge_padding_low"},
    {"reverse", "dims", "dimensions"},
    {"rng", "distribution", "rng_distribution"},
    {"rng_bit_generator", "algorithm", "rng_algorithm"},
    {"transpose", "dims", "permutation"},
    {NULL, "config", "einsum_config"},
    {NULL, "dim", "dimension"},
};

static const char *attr_for_keyword(const plait_mlir_op *op, const char *keyword) {
  for (size_t i = 0; i < PLAIT_COUNT_OF(keywords); i++) {
    if (!strcmp(keywords[i].keyword, keyword) &&
        (!keywords[i].op || plait_mlir_is(op, keywords[i].op)))
      return keywords[i].attr;
  }
  return keyword;
}

static void parse_size(plait_scanner *s, plait_mlir_op *op, const char *before, const char *name) {
  plait_expect(s, before);
  plait_add_attr(s, op, name, plait_attr_int(PLAIT_I64, plait_scan_size(s)));
}

static void parse_pair(plait_scanner *s, plait_mlir_op *op, const char *left, const char *right) {
  plait_add_attr(s, op, left, plait_parse_keyword_value(s));
  plait_expect(s, "x");
  plait_add_attr(s, op, right, plait_parse_keyword_value(s));
}

static void parse_window(plait_scanner *s, plait_mlir_op *op) {
  plait_attr window = plait_parse_dictionary(s);
  for (int i = 0; i < window.list.count; i++) {
    const char *keyword = window.list.names[i], *name = attr_for_keyword(op, keyword);
    if (name == keyword) plait_scan_fail(s, "a window has no field '%.40s'", keyword);
    plait_add_attr(s, op, name, window.list.items[i]);
  }
}

static void parse_keyword(plait_scanner *s, plait_mlir_op *op, const char *keyword) {
  if (!strcmp(keyword, "batching_dims")) {
    parse_pair(s, op, "lhs_batching_dimensions", "rhs_batching_dimensions");
  } else if (!strcmp(keyword, "contracting_dims")) {
    parse_pair(s, op, "lhs_contracting_dimensions", "rhs_contracting_dimensions");
  } else if (!strcmp(keyword, "dim_numbers")) {
    plait_add_attrs(s, op, plait_parse_convolution_dims(s));
  } else if (!strcmp(keyword, "window")) {
    parse_window(s, op);
  } else if (!strcmp(keyword, "in_shardings") || !strcmp(keyword, "out_shardings")) {
    plait_add_attr(s, op, keyword, plait_parse_shardings(s));
  } else if (!strcmp(keyword, "manual_axes")) {
    plait_add_attr(s, op, keyword, plait_parse_manual_axes(s));
  } else if (!strcmp(keyword, "format")) {
    parse_size(s, op, "e", "exponent_bits");
    parse_size(s, op, "m", "mantissa_bits");
  } else {
    plait_add_attr(s, op, attr_for_keyword(op, keyword), plait_parse_keyword_value(s));
  }
}

/* Only compare has words without a value: its direction before the operands, and its type after. */
static void parse_word(plait_scanner *s, plait_mlir_op *op) {
  const uint8_t *start = s->at;
  plait_bytes word = plait_scan_word(s);
  plait_attr string = plait_mlir_string(s->arenas, word);
  if (word.size && plait_accept(s, "=")) {
    parse_keyword(s, op, (const char *)string.string.data);
  } else if (word.size && plait_mlir_is(op, "compare")) {
    plait_add_attr(s, op, op->operands.count ? "compare_type" : "comparison_direction", string);
  } else {
    s->at = start;
    plait_scan_fail(s, "expected an operand, an attribute, or ':' and the types of %.60s",
                    op->name->written);
  }
}

/* `[start:limit:stride, ...]`, where a stride of 1 may be left out. */
static void parse_ranges(plait_scanner *s, plait_mlir_op *op) {
  plait_items starts = {0}, limits = {0}, strides = {0};
  plait_expect(s, "[");
  for (int i = 0; plait_more(s, i, "]"); i++) {
    plait_items_add(s, &starts, NULL, plait_attr_int(PLAIT_I64, plait_scan_size(s)));
    plait_expect(s, ":");
    plait_items_add(s, &limits, NULL, plait_attr_int(PLAIT_I64, plait_scan_size(s)));
    plait_items_add(s, &strides, NULL,
                    plait_attr_int(PLAIT_I64, plait_accept(s, ":") ? plait_scan_size(s) : 1));
  }
  plait_add_attr(s, op, "start_indices", plait_items_finish(starts, PLAIT_ATTR_IS_ARRAY));
  plait_add_attr(s, op, "limit_indices", plait_items_finish(limits, PLAIT_ATTR_IS_ARRAY));
  plait_add_attr(s, op, "strides", plait_items_finish(strides, PLAIT_ATTR_IS_ARRAY));
}

static void parse_item(plait_scanner *s, plait_mlir_op *op) {
  switch (plait_peek(s)) {
    case '%':
      plait_parse_operand(s, op);
      break;
    case '"':
      plait_add_attr(s, op, "name", plait_scan_string(s));
      break;
    case '{':
      parse_optional_attrs(s, op);
      break;
    case '<':
      plait_add_attr(s, op, "sharding", plait_parse_sharding(s));
      break;
    case '(':
      plait_parse_region(s, op, plait_parse_parameters(s, NULL));
      break;
    case '[':
      if (plait_mlir_is(op, "slice")) {
        parse_ranges(s, op);
      } else {
        parse_size(s, op, "[", "index");
        plait_expect(s, "]");
      }
      break;
    default:
      parse_word(s, op);
  }
}

/* Parentheses right after the name hold operands, except in the ops of ir/print.h, which have no
 * dialect: there they start a region. */
static void parse_head(plait_scanner *s, plait_mlir_op *op) {
  bool has_symbol = plait_peek(s) == '@';
  if (has_symbol)
    plait_add_attr(s, op, plait_mlir_is(op, "call") ? "callee" : "call_target_name",
                   parse_symbol(s));
  if (plait_peek(s) == '<') plait_skip_brackets(s);
  if ((plait_mlir_is_printed(op->name) && !has_symbol) || !plait_accept(s, "(")) return;
  for (int i = 0; plait_more(s, i, ")"); i++) parse_item(s, op);
}

/* Without an arrow, the results' types are the last ones given. */
static plait_mlir_types parse_op_types(plait_scanner *s, const plait_mlir_op *op,
                                       int64_t named_count) {
  const uint8_t *start = s->at;
  plait_mlir_types types = plait_peek(s) == '(' ? plait_parse_types(s) : parse_bare_types(s);
  if (plait_accept(s, "->")) {
    plait_check_types(s, start, types, op->operands);
    return plait_parse_types(s);
  }
  if (named_count >= types.count) return types;
  return (plait_mlir_types){types.items + types.count - named_count, (int)named_count};
}

/* A constant's type is its value's. */
static plait_mlir_types parse_value(plait_scanner *s, plait_mlir_op *op, int64_t named_count) {
  const plait_mlir_type *type;
  plait_add_attr(s, op, "value", plait_parse_dense(s, &type));
  parse_optional_attrs(s, op);
  plait_mlir_types types = {0};
  if (named_count) PLAIT_PUSH(s->arenas.scratch, types, type);
  return types;
}

plait_mlir_types plait_parse_pretty(plait_scanner *s, plait_mlir_op *op, int64_t named_count) {
  bool has_parentheses = plait_peek(s) == '(' && !plait_mlir_is_printed(op->name);
  if (plait_mlir_is(op, "module")) return parse_module(s, op);
  if (plait_mlir_is(op, "func")) return parse_function(s, op);
  if (plait_mlir_is(op, "return") || plait_mlir_is(op, "sdy.return")) return parse_return(s, op);
  if (plait_mlir_is(op, "sdy.mesh")) return parse_mesh(s, op);
  if (has_parentheses && plait_mlir_is(op, "while")) return parse_while(s, op);
  if (has_parentheses && plait_mlir_is(op, "reduce")) return parse_reduce(s, op);

  parse_head(s, op);
  if (has_parentheses && plait_mlir_is(op, "optimization_barrier")) return (plait_mlir_types){0};
  while (!plait_accept(s, ":")) {
    plait_accept(s, ",");
    if (plait_accept_keyword(s, "dense")) return parse_value(s, op, named_count);
    if (plait_accept_keyword(s, "dense_resource"))
      plait_scan_fail(s, "dense_resource constants are not supported");
    parse_item(s, op);
  }
  return parse_op_types(s, op, named_count);
}
