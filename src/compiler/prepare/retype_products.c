#include "compiler/prepare/prepare.h"
#include "ir/rewrite.h"
#include "lower/fold.h"

/* Multiply-adds. A smaller product is better left whole, to a kernel. */
enum { SMALLEST_WORK = 1 << 15 };
enum { FEWEST_ROWS = 8, MOST_PIECES = 16, SHALLOW_DEPTH = 4 };

static plait_value *build_product(plait_builder *b, const plait_op *op, plait_value *lhs,
                                  plait_value *rhs, plait_element element) {
  plait_shape shape = plait_shape_with_element(plait_result(op, 0)->shape, element);
  return plait_build_finish(b, plait_build_like(b, op, PLAIT_VALUES(lhs, rhs)), shape);
}

static plait_value *build_from_parts(plait_builder *b, const plait_op *op) {
  plait_element part = plait_element_part(plait_result(op, 0)->shape.element);
  plait_value *re[2], *im[2];
  for (int i = 0; i < 2; i++) {
    re[i] = plait_build_unary(b, PLAIT_OP_REAL, plait_operand(op, i));
    im[i] = plait_build_unary(b, PLAIT_OP_IMAG, plait_operand(op, i));
  }
  plait_value *re_re = build_product(b, op, re[0], re[1], part);
  plait_value *im_im = build_product(b, op, im[0], im[1], part);
  plait_value *real = plait_build_binary(b, PLAIT_OP_SUBTRACT, re_re, im_im);
  plait_value *re_im = build_product(b, op, re[0], im[1], part);
  plait_value *im_re = build_product(b, op, im[0], re[1], part);
  plait_value *imag = plait_build_binary(b, PLAIT_OP_ADD, re_im, im_re);
  return plait_build_binary(b, PLAIT_OP_COMPLEX, real, imag);
}

static plait_value *build_converted(plait_builder *b, const plait_op *op, plait_element operands,
                                    plait_element sums) {
  plait_value *lhs = plait_build_convert(b, plait_operand(op, 0), operands);
  plait_value *rhs = plait_build_convert(b, plait_operand(op, 1), operands);
  return plait_build_convert(b, build_product(b, op, lhs, rhs, sums),
                             plait_result(op, 0)->shape.element);
}

/* Each part of such a product costs less than a pass over its result. */
static bool is_shallow(const plait_op *op) {
  return plait_op_work(op) <= SHALLOW_DEPTH * plait_shape_count(plait_result(op, 0)->shape);
}

static bool has_matrices(const plait_op *dot) {
  int64_t larger = plait_max(plait_shape_count(plait_operand(dot, 0)->shape),
                             plait_shape_count(plait_operand(dot, 1)->shape));
  return plait_op_work(dot) >= FEWEST_ROWS * larger;
}

/* Bytes are exact as bf16s, and their sums as f32s while those stay within 2^24. So the depth, or
 * the first dimension of it, is cut into pieces that short. Returns NULL if they would be too
 * short. */
static plait_value *build_from_bytes(plait_builder *b, const plait_op *dot) {
  plait_shape lhs = plait_operand(dot, 0)->shape, result = plait_result(dot, 0)->shape;
  plait_ints summed[] = {plait_op_ints(dot, PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS),
                         plait_op_ints(dot, PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS)};
  if (!summed[0].count) return NULL;
  int64_t largest = plait_elements[lhs.element].kind == PLAIT_KIND_SIGNED ? 128 : 255;
  int64_t length = lhs.dims[summed[0].items[0]],
          depth = plait_op_work(dot) / plait_shape_count(result);
  int64_t piece = (1 << 24) / (largest * largest) / (depth / length);
  if (piece * MOST_PIECES < length) return NULL;

  plait_value *total = NULL;
  for (int64_t start = 0; start < length; start += piece) {
    plait_value *sides[2];
    for (int i = 0; i < 2; i++) {
      sides[i] = plait_build_slice_along(b, plait_operand(dot, i), summed[i].items[0], start,
                                         plait_min(start + piece, length));
      sides[i] = plait_build_convert(b, sides[i], PLAIT_BF16);
    }
    plait_value *sums =
        plait_build_convert(b, build_product(b, dot, sides[0], sides[1], PLAIT_F32), PLAIT_I32);
    total = total ? plait_build_binary(b, PLAIT_OP_ADD, total, sums) : sums;
  }
  return plait_build_convert(b, total, result.element);
}

/* Sums wrap, so those of 32 bits hold all narrower ones. */
static bool retype_integers(plait_builder *b, plait_op *dot) {
  plait_element operands = plait_operand(dot, 0)->shape.element;
  int bits = plait_elements[operands].bits,
      result_bits = plait_elements[plait_result(dot, 0)->shape.element].bits;
  if (operands != plait_operand(dot, 1)->shape.element || bits >= 32 || result_bits > 32 ||
      !has_matrices(dot)) {
    return false;
  }
  plait_value *product = bits <= 8 ? build_from_bytes(b, dot) : NULL;
  return plait_replace(dot, product ? product : build_converted(b, dot, PLAIT_I32, PLAIT_I32));
}

static bool retype_product(plait_builder *b, plait_op *op) {
  if (op->code != PLAIT_OP_DOT_GENERAL && op->code != PLAIT_OP_CONVOLUTION) return false;
  if (plait_op_work(op) < SMALLEST_WORK) return false;
  plait_element operands = plait_operand(op, 0)->shape.element;
  plait_element result = plait_result(op, 0)->shape.element;
  if (plait_element_is_complex(operands) && operands == result) {
    if (is_shallow(op)) return false;
    return plait_replace(op, build_from_parts(b, op));
  }
  if (op->code == PLAIT_OP_DOT_GENERAL && plait_element_is_integer(operands) &&
      plait_element_is_integer(result)) {
    return retype_integers(b, op);
  }
  if (!plait_element_is_float(operands) || !plait_element_is_float(result)) return false;

  if (operands == PLAIT_F64 || result == PLAIT_F64) {
    return operands != result && plait_replace(op, build_converted(b, op, PLAIT_F64, PLAIT_F64));
  }
  bool small_operands = plait_elements[operands].bytes == 1,
       small_result = plait_elements[result].bytes == 1;
  if (!small_operands && !small_result) return false;

  /* A bf16 has the range and the precision of every float of one byte. */
  return plait_replace(op,
                       build_converted(b, op, small_operands ? PLAIT_BF16 : operands, PLAIT_F32));
}

plait_status plait_retype_products(plait_module *module) {
  plait_rewrite(module, module->main->body, retype_product, NULL);
  return NULL;
}
