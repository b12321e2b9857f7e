#include "ir/print.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ir/annotation.h"
#include "ir/collectives.h"
#include "ir/literal.h"
#include "ir/signature.h"

/* Larger constants are written as their bytes. */
enum { MAX_LISTED_ELEMENTS = 64 };

typedef struct {
  plait_text *text;
  int *numbers; /* by value id */
  int next_number;
  int indent;
} printer;

static void put(printer *p, const char *string) {
  plait_text_append(p->text, string, strlen(string));
}

static void separate(printer *p, int64_t position) {
  if (position) put(p, ", ");
}

static void print_string(printer *p, plait_bytes string) {
  put(p, "\"");
  for (size_t i = 0; i < string.size; i++) {
    uint8_t c = string.data[i];
    bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    plait_text_printf(p->text, is_plain ? "%c" : "\\%02X", c);
  }
  put(p, "\"");
}

static void print_name(printer *p, const char *name) {
  const char *plain = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.";
  if (name[0] >= 'A' && !name[strspn(name, plain)]) {
    put(p, name);
  } else {
    print_string(p, plait_attr_string(name).string);
  }
}

static void print_float(printer *p, plait_element element, uint64_t bits) {
  double value = plait_float_decode(element, bits);
  if (!isfinite(value)) {
    plait_text_printf(p->text, "0x%" PRIX64, bits);
    return;
  }
  char digits[40];
  (void)snprintf(digits, sizeof digits, "%.*g", element == PLAIT_F64 ? 17 : 9, value);
  char *comma = strchr(digits, ','); /* the locale's decimal point */
  if (comma) *comma = '.';
  put(p, digits);
  if (!strpbrk(digits, ".e")) put(p, ".0");
}

static void print_number(printer *p, plait_element element, uint64_t bits) {
  if (plait_element_is_float(element)) {
    print_float(p, element, bits);
  } else if (element == PLAIT_BOOL) {
    put(p, bits ? "true" : "false");
  } else if (element == PLAIT_U64) {
    plait_text_printf(p->text, "%" PRIu64, bits);
  } else {
    plait_text_printf(p->text, "%" PRId64, plait_integer_decode(element, bits));
  }
}

static void print_element(printer *p, plait_literal literal, int64_t index) {
  plait_element part = plait_element_part(literal.shape.element);
  if (part == literal.shape.element) {
    print_number(p, part, plait_bits_load(part, literal.data, index));
    return;
  }
  put(p, "(");
  print_number(p, part, plait_bits_load(part, literal.data, 2 * index));
  put(p, ", ");
  print_number(p, part, plait_bits_load(part, literal.data, 2 * index + 1));
  put(p, ")");
}

static void print_rows(printer *p, plait_literal literal, int dimension, int64_t *index) {
  if (dimension == literal.shape.rank) {
    print_element(p, literal, (*index)++);
    return;
  }
  put(p, "[");
  for (int64_t i = 0; i < literal.shape.dims[dimension]; i++) {
    separate(p, i);
    print_rows(p, literal, dimension + 1, index);
  }
  put(p, "]");
}

static void print_literal(printer *p, plait_literal literal) {
  int64_t count = plait_shape_count(literal.shape), index = 0;
  put(p, "dense<");
  if (literal.is_splat) {
    print_element(p, literal, 0);
  } else if (count > MAX_LISTED_ELEMENTS) {
    put(p, "\"0x");
    const uint8_t *bytes = literal.data;
    for (size_t i = 0, size = plait_literal_size(literal); i < size; i++) {
      const char *digits = "0123456789ABCDEF";
      plait_text_append(p->text, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
    }
    put(p, "\"");
  } else if (count) {
    print_rows(p, literal, 0, &index);
  }
  put(p, "> : ");
  plait_shape_print(literal.shape, p->text);
}

static void print_ints(printer *p, plait_ints ints) {
  PLAIT_EACH (item, ints) plait_text_printf(p->text, "%s%" PRId64, item_at ? ", " : "", item);
}

static void print_attr(printer *p, const plait_attr *attr);

static void print_list(printer *p, const plait_attr *list) {
  bool is_named = list->kind == PLAIT_ATTR_IS_DICTIONARY;
  put(p, is_named ? "{" : "[");
  for (int i = 0; i < list->list.count; i++) {
    separate(p, i);
    if (is_named) {
      print_name(p, list->list.names[i]);
      put(p, " = ");
    }
    print_attr(p, &list->list.items[i]);
  }
  put(p, is_named ? "}" : "]");
}

/* With the types that tell one kind from another. */
static void print_attr(printer *p, const plait_attr *attr) {
  const char *element = plait_elements[attr->element].name;
  switch (attr->kind) {
    case PLAIT_ATTR_IS_INT:
      print_number(p, attr->element, (uint64_t)attr->integer);
      if (attr->element != PLAIT_BOOL) plait_text_printf(p->text, " : %s", element);
      break;
    case PLAIT_ATTR_IS_FLOAT:
      print_float(p, attr->element, plait_float_encode(attr->element, attr->real));
      plait_text_printf(p->text, " : %s", element);
      break;
    case PLAIT_ATTR_IS_INTS:
      put(p, attr->ints.count ? "array<i64: " : "array<i64");
      print_ints(p, attr->ints);
      put(p, ">");
      break;
    case PLAIT_ATTR_IS_STRING:
      print_string(p, attr->string);
      break;
    case PLAIT_ATTR_IS_LITERAL:
      print_literal(p, attr->literal);
      break;
    default:
      print_list(p, attr);
  }
}

/* Without types, where the key implies them. */
static void print_op_attr(printer *p, plait_attr_key key, const plait_attr *attr) {
  const plait_attr_info *info = &plait_attrs[key];
  plait_text_printf(p->text, "%s = ", info->name);
  if (info->choices) {
    put(p, info->choices[attr->integer]);
  } else if (attr->kind == PLAIT_ATTR_IS_INT) {
    plait_text_printf(p->text, "%" PRId64, attr->integer);
  } else if (attr->kind == PLAIT_ATTR_IS_INTS) {
    put(p, "[");
    print_ints(p, attr->ints);
    put(p, "]");
  } else {
    print_attr(p, attr);
  }
}

static void print_op_attrs(printer *p, const plait_op *op) {
  plait_attr_keys keys = plait_ops[op->code].signature->attrs;
  if (!keys.count) return;
  put(p, " {");
  PLAIT_EACH (key, keys) {
    separate(p, key_at);
    print_op_attr(p, key, plait_op_find(op, key));
  }
  PLAIT_EACH (attr, op->attrs) {
    if (attr.key != PLAIT_ATTR_DEVICE && attr.key != PLAIT_ATTR_SHARDING_RULE) continue;
    put(p, ", ");
    print_op_attr(p, attr.key, &attr.value);
  }
  put(p, "}");
}

static void print_value(printer *p, const plait_value *value) {
  plait_text_printf(p->text, "%%%d", p->numbers[value->id]);
}

static void print_definition(printer *p, const plait_value *value) {
  p->numbers[value->id] = p->next_number++;
  print_value(p, value);
}

static void print_uses(printer *p, plait_values values) {
  PLAIT_EACH (value, values) {
    put(p, value_at ? ", " : " ");
    print_value(p, value);
  }
}

static void start_line(printer *p) {
  plait_text_printf(p->text, "%*s", 2 * p->indent, "");
}

static void print_parameters(printer *p, const plait_block *block, const int *donations) {
  put(p, "(");
  PLAIT_EACH (parameter, block->parameters) {
    separate(p, parameter_at);
    print_definition(p, parameter);
    put(p, ": ");
    plait_shape_print(parameter->shape, p->text);
    int donation = donations ? donations[parameter_at] : PLAIT_NOT_DONATED;
    if (donation == PLAIT_DONATED_TO_ANY) put(p, " {jax.buffer_donor = true}");
    if (donation >= 0) plait_text_printf(p->text, " {tf.aliasing_output = %d}", donation);
  }
  put(p, ")");
}

static void print_op(printer *p, const plait_op *op);

static void print_body(printer *p, const plait_block *block) {
  put(p, " {\n");
  p->indent++;
  PLAIT_EACH (op, block->ops) print_op(p, op);
  start_line(p);
  put(p, "return");
  print_uses(p, block->results);
  put(p, "\n");
  p->indent--;
  start_line(p);
  put(p, "}");
}

static void print_op(printer *p, const plait_op *op) {
  start_line(p);
  PLAIT_EACH (result, op->results) {
    separate(p, result_at);
    print_definition(p, result);
  }
  plait_text_printf(p->text, "%s%s", op->results.count ? " = " : "", plait_ops[op->code].name);
  if (op->code == PLAIT_OP_CONSTANT) {
    put(p, " ");
    print_literal(p, plait_op_literal(op));
    put(p, "\n");
    return;
  }

  print_uses(p, op->operands);
  print_op_attrs(p, op);
  PLAIT_EACH (region, op->regions) {
    put(p, " ");
    print_parameters(p, region, NULL);
    print_body(p, region);
  }
  put(p, op->results.count ? " : " : " : ()");
  PLAIT_EACH (result, op->results) {
    separate(p, result_at);
    plait_shape_print(result->shape, p->text);
  }
  put(p, "\n");
}

static void print_annotations(printer *p, const char *name, const plait_annotation *annotations,
                              int count) {
  plait_text_printf(p->text, "%s = [", name);
  for (int i = 0; i < count; i++) {
    put(p, i ? ", {sharding = [" : "{sharding = [");
    print_ints(p, plait_annotation_write(p->text->arena, &annotations[i]));
    put(p, "]}");
  }
  put(p, "]");
}

static bool leave_all_open(const plait_annotation *annotations, int count) {
  for (int i = 0; annotations && i < count; i++) {
    if (~annotations[i].open_dims || annotations[i].sharding.digits.count) return false;
  }
  return true;
}

static void print_end_shardings(printer *p, const plait_function *function) {
  const plait_block *body = function->body;
  if (leave_all_open(function->parameter_shardings, body->parameters.count) &&
      leave_all_open(function->result_shardings, body->results.count))
    return;
  put(p, " attributes {");
  print_annotations(p, "parameter_shardings", function->parameter_shardings,
                    body->parameters.count);
  put(p, ", ");
  print_annotations(p, "result_shardings", function->result_shardings, body->results.count);
  put(p, "}");
}

static void open_module(printer *p, const plait_module *module) {
  plait_text_printf(p->text,
                    "module attributes {mhlo.num_replicas = %d, mhlo.num_partitions = %d} {\n",
                    module->replica_count, module->partition_count);
  if (!module->mesh_axes.count) return;
  put(p, "sdy.mesh @mesh = <[");
  PLAIT_EACH (axis, module->mesh_axes) {
    separate(p, axis_at);
    plait_text_printf(p->text, "\"%d\"=%d", axis_at, axis.size);
  }
  put(p, "]>\n");
}

void plait_module_print(const plait_module *module, plait_text *text) {
  printer p = {text, PLAIT_NEW_ARRAY(text->arena, int, module->value_count)};
  bool has_devices = plait_module_device_count(module) > 1;
  if (has_devices) open_module(&p, module);
  PLAIT_EACH (function, module->functions) {
    p.next_number = 0;
    put(&p, function == module->main ? "func.func @" : "func.func private @");
    print_name(&p, function->name);
    print_parameters(&p, function->body, function->donations);
    print_end_shardings(&p, function);
    print_body(&p, function->body);
    put(&p, "\n");
  }
  if (has_devices) put(&p, "}\n");
}
