/* A product with a vector reads each element of its matrix once. If that matrix has yet to be
 * computed, as dequantised weights or one layer of a stack have, storing it for a routine costs
 * more than the product. So would storing the real and imaginary parts of a complex one. Spelled
 * as a multiplication and a sum, the product fuses with whatever makes the matrix. */
#include "compiler/prepare/prepare.h"
#include "compiler/routines/view.h"
#include "ir/dimensions.h"
#include "ir/rewrite.h"
#include "lower/fold.h"
#include "lower/op.h"

enum { SMALLEST_MATRIX = 1 << 15 };

typedef struct {
  const int *use_counts;
  const plait_block **blocks; /* by value id: the block that defines it, once that is seen */
  int id_count;
} finder;

static bool is_worth_fusing(const plait_builder *b, plait_value *matrix) {
  const finder *f = b->context;
  if (plait_element_is_complex(matrix->shape.element)) return true;
  plait_value *base = plait_deepest_view(b->module->arena, matrix, true).base;
  return base->op && base->id < f->id_count && base->op->operands.count &&
         plait_op_can_inline(base->op) && f->use_counts[base->id] == 1 &&
         f->blocks[base->id] == b->block &&
         plait_shape_count(base->shape) == plait_shape_count(matrix->shape);
}

static plait_ints dims_of(const plait_op *dot, int side, bool summed) {
  static const plait_attr_key keys[2][2] = {
      {PLAIT_ATTR_LHS_BATCHING_DIMENSIONS, PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS},
      {PLAIT_ATTR_RHS_BATCHING_DIMENSIONS, PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS}};
  return plait_op_ints(dot, keys[side][summed]);
}

/* Lays the vector out like the matrix, which is the operand on `side`. */
static plait_value *spread_vector(plait_builder *b, const plait_op *dot, int side) {
  plait_value *vector = plait_operand(dot, !side);
  int64_t sizes[PLAIT_MAX_RANK], placement[PLAIT_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < vector->shape.rank; d++) {
    for (int summed = 0; summed < 2; summed++) {
      int at = plait_ints_find(dims_of(dot, !side, summed), d);
      if (at < 0) continue;
      sizes[rank] = vector->shape.dims[d];
      placement[rank++] = dims_of(dot, side, summed).items[at];
    }
  }
  return plait_build_broadcast(b, plait_build_reshape(b, vector, (plait_ints){sizes, rank}),
                               plait_shape_dims(plait_operand(dot, side)->shape),
                               (plait_ints){placement, rank});
}

/* The sums come out in the matrix's order, which is the result's if the batch leads. */
static bool batch_leads(const plait_op *dot, int side) {
  PLAIT_EACH (d, dims_of(dot, side, false)) {
    if (d != d_at) return false;
  }
  return true;
}

static plait_value *build_sums(plait_builder *b, const plait_op *dot, int side) {
  plait_shape result = plait_result(dot, 0)->shape;
  plait_value *matrix = plait_operand(dot, side);
  plait_element element =
      plait_elements[matrix->shape.element].bytes < 4 ? PLAIT_F32 : matrix->shape.element;
  if (plait_elements[result.element].bytes > plait_elements[element].bytes)
    element = result.element;
  plait_value *vector = plait_build_convert(b, spread_vector(b, dot, side), element);
  plait_value *terms =
      plait_build_binary(b, PLAIT_OP_MULTIPLY, plait_build_convert(b, matrix, element), vector);

  int64_t summed[PLAIT_MAX_RANK];
  int count = 0;
  for (int d = 0; d < matrix->shape.rank; d++) {
    if (plait_ints_contain(dims_of(dot, side, true), d)) summed[count++] = d;
  }
  plait_value *zero = plait_build_filled(b, (plait_shape){element}, 0);
  plait_value *sums = plait_build_reduce(b, PLAIT_OP_ADD, terms, zero, (plait_ints){summed, count});
  return plait_build_reshape(b, plait_build_convert(b, sums, result.element),
                             plait_shape_dims(result));
}

static bool has_inexact_types(const plait_op *dot) {
  plait_element lhs = plait_operand(dot, 0)->shape.element,
                result = plait_result(dot, 0)->shape.element;
  if (lhs != plait_operand(dot, 1)->shape.element) return false;
  return plait_element_is_complex(lhs)
             ? lhs == result
             : plait_element_is_float(lhs) && plait_element_is_float(result);
}

static bool fuse_matvec(plait_builder *b, plait_op *op) {
  const finder *f = b->context;
  PLAIT_EACH (result, op->results) {
    if (result->id < f->id_count) f->blocks[result->id] = b->block;
  }
  if (op->code != PLAIT_OP_DOT_GENERAL || !has_inexact_types(op)) return false;
  for (int side = 0; side < 2; side++) {
    int64_t count = plait_shape_count(plait_operand(op, side)->shape);
    if (count >= SMALLEST_MATRIX && count == plait_op_work(op) && batch_leads(op, side) &&
        is_worth_fusing(b, plait_operand(op, side))) {
      return plait_replace(op, build_sums(b, op, side));
    }
  }
  return false;
}

plait_status plait_fuse_matvecs(plait_module *module) {
  finder f = {plait_count_uses(module, module->main->body),
              PLAIT_NEW_ARRAY(module->arena, const plait_block *, module->value_count),
              module->value_count};
  plait_rewrite(module, module->main->body, fuse_matvec, &f);
  return NULL;
}
