#include "cli/checks.h"

#include <math.h>
#include <string.h>

#include "ir/literal.h"

static const char *kind_of(const plait_mlir_op *op) {
  const plait_attr *target = plait_mlir_find(op, "call_target_name");
  bool is_call = plait_mlir_is(op, "custom_call") && target && target->kind == PLAIT_ATTR_IS_STRING;
  return is_call ? (const char *)target->string.data : op->name->name;
}

static bool is_check(const plait_mlir_op *op) {
  return !strncmp(kind_of(op), "check.", strlen("check."));
}

bool plait_holds_checks(const plait_mlir_block *block) {
  PLAIT_EACH (op, block->ops) {
    if (is_check(op)) return true;
    PLAIT_EACH (region, op->regions) {
      if (plait_holds_checks(region)) return true;
    }
  }
  return false;
}

/* An operand of a type that Plait lacks is left for translation to refuse. */
static bool can_be_taken(const plait_mlir_op *op) {
  PLAIT_EACH (operand, op->operands) {
    if (operand->type->leaves.count != 1 && !operand->type->what) return false;
  }
  return is_check(op) && !op->results.count;
}

plait_checks plait_take_checks(plait_arena *arena, plait_mlir_block *body) {
  plait_checks found = {0};
  int kept = 0;
  PLAIT_EACH (op, body->ops) {
    plait_mlir_op *last = body->ops.items[body->ops.count - 1];
    if (op == last || !can_be_taken(op)) {
      body->ops.items[kept++] = op;
      continue;
    }
    PLAIT_PUSH(arena, found, (plait_check){kind_of(op), op});
    PLAIT_EACH (operand, op->operands) PLAIT_PUSH(arena, last->operands, operand);
  }
  body->ops.count = kept;
  return found;
}

int plait_checks_operand_count(plait_checks checks) {
  int count = 0;
  PLAIT_EACH (check, checks) count += check.op->operands.count;
  return count;
}

double plait_literal_number(plait_literal literal, int64_t index, int part) {
  plait_element element = plait_element_part(literal.shape.element);
  int parts = element == literal.shape.element ? 1 : 2;
  if (part >= parts) return 0;
  uint64_t bits =
      plait_bits_load(element, literal.data, (literal.is_splat ? 0 : index) * parts + part);
  if (plait_element_is_float(element)) return plait_float_decode(element, bits);
  return element == PLAIT_U64 ? (double)bits : (double)plait_integer_decode(element, bits);
}

static double number_attr(const plait_mlir_op *op, const char *name, double otherwise) {
  const plait_attr *attr = plait_mlir_find(op, name);
  if (attr && attr->kind == PLAIT_ATTR_IS_FLOAT) return attr->real;
  return attr && attr->kind == PLAIT_ATTR_IS_INT ? (double)attr->integer : otherwise;
}

/* How many numbers of the type lie from one finite number up to another. */
static double ulps_between(plait_element element, double x, double y) {
  uint64_t a = plait_float_encode(element, fabs(x)), b = plait_float_encode(element, fabs(y));
  return (double)((x < 0) != (y < 0) ? a + b : a > b ? a - b : b - a);
}

/* The defaults are those of StableHLO's interpreter, which allows custom calls more than ops. */
static bool numbers_agree(plait_check check, plait_element element, double got, double wanted) {
  bool is_same = got == wanted || (isnan(got) && isnan(wanted));
  if (!is_same && !(isfinite(got) && isfinite(wanted))) return false;
  bool is_call = check.kind != check.op->name->name;
  if (strstr(check.kind, "close")) {
    double ulps = is_same ? 0 : ulps_between(element, got, wanted);
    return ulps >= number_attr(check.op, "min_ulp_difference", 0) &&
           ulps <= number_attr(check.op, "max_ulp_difference", is_call ? 3 : 1);
  }
  if (is_same || !strstr(check.kind, "almost_eq")) return is_same;
  return fabs(got - wanted) <= number_attr(check.op, "tolerance", is_call ? 0.001 : 0.0001);
}

static plait_status compare(plait_arena *arena, plait_check check, plait_literal got,
                            plait_literal wanted) {
  if (!plait_shape_equal(got.shape, wanted.shape)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "it compares %s with %s",
                        plait_shape_string(arena, got.shape),
                        plait_shape_string(arena, wanted.shape));
  }
  plait_element element = plait_element_part(got.shape.element);
  for (int64_t i = 0; plait_elements[element].bytes && i < plait_shape_count(got.shape); i++) {
    for (int part = 0; part < 2; part++) {
      double x = plait_literal_number(got, i, part), y = plait_literal_number(wanted, i, part);
      bool agrees = plait_element_is_float(element)
                        ? numbers_agree(check, element, x, y)
                        : plait_literal_integer(got, i) == plait_literal_integer(wanted, i);
      if (agrees) continue;
      return plait_errorf(PLAIT_FAILED_PRECONDITION, "element %" PRId64 " is %.17g, not %.17g", i,
                          x, y);
    }
  }
  return NULL;
}

static plait_status judge(plait_arena *arena, plait_check check, const plait_literal *operands) {
  static const char *const kinds[] = {"expect_eq", "expect_eq_const", "expect_almost_eq",
                                      "expect_almost_eq_const", "expect_close"};
  bool is_known = false;
  for (size_t i = 0; i < PLAIT_COUNT_OF(kinds); i++) {
    is_known |= !strcmp(check.kind + strlen("check."), kinds[i]);
  }
  if (!is_known) return plait_errorf(PLAIT_UNIMPLEMENTED, "this check is unknown");

  const plait_attr *value = plait_mlir_find(check.op, "value");
  int count = check.op->operands.count;
  if (count == 2) return compare(arena, check, operands[0], operands[1]);
  if (count == 1 && value && value->kind == PLAIT_ATTR_IS_LITERAL) {
    return compare(arena, check, operands[0], value->literal);
  }
  return plait_errorf(PLAIT_UNIMPLEMENTED, "it needs two operands, or one and a constant");
}

plait_status plait_judge_checks(plait_arena *arena, plait_checks checks,
                                const plait_literal *operands) {
  PLAIT_EACH (check, checks) {
    PLAIT_TRY_IN(judge(arena, check, operands), "%s, check %d of %d", check.kind, check_at + 1,
                 checks.count);
    operands += check.op->operands.count;
  }
  return NULL;
}
