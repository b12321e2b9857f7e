/* Builds a formula by recursive descent. Formulas are Plait's own, so a fault in one asserts. */
#include "import/translate/formula.h"

#include <math.h>
#include <string.h>

#include "import/decimal.h"
#include "import/mlir.h"

typedef struct {
  plait_bytes name;
  plait_value *value;
} variable;

typedef struct {
  plait_builder *b;
  plait_shape shape; /* of numbers */
  const char *at;
  PLAIT_LIST(variable) variables;
} evaluator;

const plait_formula *plait_formula_find(plait_bytes name) {
  for (const plait_formula *formula = plait_formulas; formula->name; formula++) {
    if (plait_bytes_spell(name, formula->name)) return formula;
  }
  return NULL;
}

static bool take(evaluator *e, const char *token) {
  e->at += strspn(e->at, " ");
  if (strncmp(e->at, token, strlen(token)) != 0) return false;
  e->at += strlen(token);
  return true;
}

static void expect(evaluator *e, const char *token) {
  bool is_there = take(e, token);
  assert(is_there);
  (void)is_there;
}

static plait_bytes take_name(evaluator *e) {
  e->at += strspn(e->at, " ");
  plait_bytes name = {(const uint8_t *)e->at,
                      strspn(e->at, "abcdefghijklmnopqrstuvwxyz_0123456789")};
  e->at += name.size;
  return name;
}

static plait_value *number(evaluator *e, double value) {
  return plait_build_filled(e->b, e->shape, value);
}

static plait_value *look_up(evaluator *e, plait_bytes name) {
  for (int i = e->variables.count - 1; i >= 0; i--) {
    variable known = e->variables.items[i];
    if (known.name.size == name.size && !memcmp(known.name.data, name.data, name.size))
      return known.value;
  }
  if (plait_bytes_spell(name, "inf")) return number(e, INFINITY);
  if (plait_bytes_spell(name, "nan")) return number(e, NAN);
  assert(plait_bytes_spell(name, "pi"));
  return number(e, M_PI);
}

/* Clenshaw's recurrence. */
static plait_value *chebyshev(evaluator *e, plait_values arguments) {
  plait_value *t = arguments.items[0], *twice = plait_build_binary(e->b, PLAIT_OP_ADD, t, t);
  plait_value *last = number(e, 0), *before_last = last;
  for (int i = arguments.count - 1; i > 0; i--) {
    plait_value *sum = plait_build_binary(e->b, PLAIT_OP_MULTIPLY, i > 1 ? twice : t, last);
    sum = plait_build_binary(e->b, PLAIT_OP_SUBTRACT, sum, before_last);
    before_last = last;
    last = plait_build_binary(e->b, PLAIT_OP_ADD, sum, arguments.items[i]);
  }
  return last;
}

static plait_value *expression(evaluator *e);

static plait_value *call(evaluator *e, plait_bytes name) {
  plait_values arguments = {0};
  do {
    PLAIT_PUSH(e->b->module->arena, arguments, expression(e));
  } while (take(e, ","));
  expect(e, ")");

  if (plait_bytes_spell(name, "chebyshev")) return chebyshev(e, arguments);
  const plait_formula *formula = plait_formula_find(name);
  if (formula) return plait_formula_build(e->b, formula->name, arguments);
  int code = 0;
  while (code < PLAIT_OP_COUNT && !plait_bytes_spell(name, plait_ops[code].name)) code++;
  assert(code < PLAIT_OP_COUNT);
  if (arguments.count == 1) return plait_build_unary(e->b, code, arguments.items[0]);
  return plait_build_binary(e->b, code, arguments.items[0], arguments.items[1]);
}

static plait_value *primary(evaluator *e) {
  if (take(e, "-")) return plait_build_unary(e->b, PLAIT_OP_NEGATE, primary(e));
  if (take(e, "(")) {
    plait_value *inner = expression(e);
    expect(e, ")");
    return inner;
  }
  double value;
  size_t length = plait_read_decimal(plait_attr_string(e->at).string, &value);
  e->at += length;
  if (length) return number(e, value);
  plait_bytes name = take_name(e);
  return take(e, "(") ? call(e, name) : look_up(e, name);
}

static const struct {
  const char *token;
  int precedence;
  plait_opcode code;
  plait_direction direction;
} operators[] = {
    {"|", 1, PLAIT_OP_OR},
    {"&", 2, PLAIT_OP_AND},
    {"==", 3, PLAIT_OP_COMPARE, PLAIT_EQ},
    {"<=", 3, PLAIT_OP_COMPARE, PLAIT_LE},
    {">=", 3, PLAIT_OP_COMPARE, PLAIT_GE},
    {"<", 3, PLAIT_OP_COMPARE, PLAIT_LT},
    {">", 3, PLAIT_OP_COMPARE, PLAIT_GT},
    {"+", 4, PLAIT_OP_ADD},
    {"-", 4, PLAIT_OP_SUBTRACT},
    {"*", 5, PLAIT_OP_MULTIPLY},
    {"/", 5, PLAIT_OP_DIVIDE},
};

/* Takes operators that bind more tightly than `precedence`. */
static plait_value *operations(evaluator *e, int precedence) {
  plait_value *left = primary(e);
  for (size_t i = 0; i < PLAIT_COUNT_OF(operators);) {
    if (operators[i].precedence <= precedence || !take(e, operators[i].token)) {
      i++;
      continue;
    }
    plait_value *right = operations(e, operators[i].precedence);
    left = operators[i].code == PLAIT_OP_COMPARE
               ? plait_build_compare(e->b, operators[i].direction, left, right)
               : plait_build_binary(e->b, operators[i].code, left, right);
    i = 0;
  }
  return left;
}

static plait_value *expression(evaluator *e) {
  plait_value *condition = operations(e, 0);
  if (!take(e, "?")) return condition;
  plait_value *if_true = expression(e);
  expect(e, ":");
  return plait_build_select(e->b, condition, if_true, expression(e));
}

plait_value *plait_formula_build(plait_builder *b, const char *name, plait_values arguments) {
  const plait_formula *formula = plait_formula_find(plait_attr_string(name).string);
  assert(formula && arguments.count);
  evaluator e = {b, arguments.items[0]->shape, formula->parameters};
  PLAIT_EACH (argument, arguments)
    PLAIT_PUSH(b->module->arena, e.variables, (variable){take_name(&e), argument});

  for (e.at = formula->body; strchr(e.at, ';'); expect(&e, ";")) {
    variable defined = {take_name(&e)};
    expect(&e, "=");
    defined.value = expression(&e);
    PLAIT_PUSH(b->module->arena, e.variables, defined);
  }
  return expression(&e);
}
