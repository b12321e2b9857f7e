/* The signatures of constants and element-wise ops. */
#include "ir/signature.h"

static plait_status check_constant(const plait_op *op) {
  plait_shape shape = plait_op_literal(op).shape;
  return plait_check_result(op, shape.element, plait_shape_dims(shape));
}

static plait_status check_iota(const plait_op *op) {
  return plait_check_dims(op, PLAIT_ATTR_IOTA_DIMENSION, plait_result_shape(op, 0).rank, NULL);
}

/* The operands are alike, and the result has their dimensions and this element type. */
static plait_status check_mapping(const plait_op *op, plait_element element) {
  plait_shape first = plait_operand_shape(op, 0);
  PLAIT_EACH (operand, op->operands) {
    PLAIT_REQUIRE(plait_shape_equal(operand->shape, first), "the operands' types differ");
  }
  return plait_check_result(op, element, plait_shape_dims(first));
}

static plait_status check_uniform(const plait_op *op) {
  return check_mapping(op, plait_operand_shape(op, 0).element);
}

static plait_status check_part(const plait_op *op) {
  return check_mapping(op, plait_element_part(plait_operand_shape(op, 0).element));
}

static plait_status check_predicate(const plait_op *op) {
  return check_mapping(op, PLAIT_BOOL);
}

static plait_status check_convert(const plait_op *op) {
  return check_mapping(op, plait_result_shape(op, 0).element);
}

static plait_status check_compare(const plait_op *op) {
  PLAIT_REQUIRE(plait_op_int(op, PLAIT_ATTR_COMPARE_TYPE) == PLAIT_ORDER_NATURAL ||
                    plait_element_is_float(plait_operand_shape(op, 0).element),
                "only floats have a total order");
  return check_predicate(op);
}

static plait_status check_complex(const plait_op *op) {
  plait_element part = plait_operand_shape(op, 0).element;
  PLAIT_REQUIRE(part == PLAIT_F32 || part == PLAIT_F64, "the parts must be f32 or f64");
  return check_mapping(op, part == PLAIT_F32 ? PLAIT_C64 : PLAIT_C128);
}

static plait_status check_reduce_precision(const plait_op *op) {
  int64_t exponent = plait_op_int(op, PLAIT_ATTR_EXPONENT_BITS);
  int64_t mantissa = plait_op_int(op, PLAIT_ATTR_MANTISSA_BITS);
  PLAIT_REQUIRE(exponent >= 1 && exponent <= INT32_MAX && mantissa >= 0 && mantissa <= INT32_MAX,
                "exponent_bits or mantissa_bits is out of range");
  return check_uniform(op);
}

static plait_status check_select(const plait_op *op) {
  plait_shape shape = plait_operand_shape(op, 1);
  plait_ints dims = plait_shape_dims(shape);
  PLAIT_TRY(plait_check_shape("the condition", plait_operand_shape(op, 0), PLAIT_BOOL, dims));
  PLAIT_REQUIRE(plait_shape_equal(plait_operand_shape(op, 2), shape), "the choices' types differ");
  return plait_check_result(op, shape.element, dims);
}

static plait_status check_bitcast_convert(const plait_op *op) {
  plait_shape wide = plait_operand_shape(op, 0), narrow = plait_result_shape(op, 0);
  PLAIT_REQUIRE(plait_element_is_complex(wide.element) == plait_element_is_complex(narrow.element),
                "cannot cast between complex and real types");
  if (plait_elements[wide.element].bits < plait_elements[narrow.element].bits) {
    wide = narrow;
    narrow = plait_operand_shape(op, 0);
  }
  int ratio = plait_elements[wide.element].bits / plait_elements[narrow.element].bits;
  if (ratio > 1) {
    PLAIT_REQUIRE(narrow.rank && narrow.dims[narrow.rank - 1] == ratio,
                  "the narrower type needs a last dimension of %d", ratio);
    narrow.rank--;
  }
  PLAIT_REQUIRE(plait_shape_same_dims(wide, narrow), "the dimensions differ");
  return NULL;
}

const plait_signature plait_signature_constant = {check_constant, 0, 1, 0,
                                                  PLAIT_KEYS(PLAIT_ATTR_VALUE)};
const plait_signature plait_signature_iota = {check_iota, 0, 1, 0,
                                              PLAIT_KEYS(PLAIT_ATTR_IOTA_DIMENSION)};

const plait_signature plait_signature_uniform = {check_uniform, PLAIT_TENSORS, 1};
const plait_signature plait_signature_bits = {check_uniform, PLAIT_BOOLS | PLAIT_INTEGERS, 1};
const plait_signature plait_signature_integers = {check_uniform, PLAIT_INTEGERS, 1};
const plait_signature plait_signature_numbers = {check_uniform, PLAIT_INTEGERS | PLAIT_INEXACT, 1};
const plait_signature plait_signature_floats = {check_uniform, PLAIT_FLOATS, 1};
const plait_signature plait_signature_inexact = {check_uniform, PLAIT_INEXACT, 1};
const plait_signature plait_signature_sign = {check_uniform, PLAIT_SIGNED | PLAIT_INEXACT, 1};

const plait_signature plait_signature_abs = {check_part, PLAIT_SIGNED | PLAIT_INEXACT, 1};
const plait_signature plait_signature_part = {check_part, PLAIT_INEXACT, 1};
const plait_signature plait_signature_complex = {check_complex, PLAIT_FLOATS, 1};
const plait_signature plait_signature_is_finite = {check_predicate, PLAIT_FLOATS, 1};
const plait_signature plait_signature_convert = {check_convert, PLAIT_TENSORS, 1};
const plait_signature plait_signature_bitcast_convert = {check_bitcast_convert, PLAIT_TENSORS, 1};
const plait_signature plait_signature_select = {check_select, PLAIT_BOOLS, 1};

const plait_signature plait_signature_compare = {
    check_compare, PLAIT_TENSORS, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_COMPARISON_DIRECTION, PLAIT_ATTR_COMPARE_TYPE)};

const plait_signature plait_signature_reduce_precision = {
    check_reduce_precision, PLAIT_FLOATS, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_EXPONENT_BITS, PLAIT_ATTR_MANTISSA_BITS)};
