#include "passes/matrix.h"

plait_shape plait_matrix_shape(plait_builder *b, const plait_value *a, int64_t rows,
                               int64_t columns) {
  int rank = a->shape.rank;
  int64_t *dims = PLAIT_COPY_ARRAY(b->module->arena, int64_t, a->shape.dims, rank);
  dims[rank - 2] = rows;
  dims[rank - 1] = columns;
  return (plait_shape){a->shape.element, rank, dims};
}

plait_shape plait_vector_shape(plait_builder *b, const plait_value *a, int64_t length) {
  plait_shape shape = plait_matrix_shape(b, a, length, 0);
  shape.rank--;
  return shape;
}

static plait_halves cut(plait_builder *b, plait_value *a, int dimension, int64_t at) {
  plait_value *first = plait_build_slice_along(b, a, dimension, 0, at);
  return (plait_halves){first,
                        plait_build_slice_along(b, a, dimension, at, a->shape.dims[dimension])};
}

plait_halves plait_matrix_cut_rows(plait_builder *b, plait_value *a, int64_t at) {
  return cut(b, a, a->shape.rank - 2, at);
}

plait_halves plait_matrix_cut_columns(plait_builder *b, plait_value *a, int64_t at) {
  return cut(b, a, a->shape.rank - 1, at);
}

plait_value *plait_matrix_join_rows(plait_builder *b, plait_value *top, plait_value *bottom) {
  return plait_build_concatenate(b, PLAIT_VALUES(top, bottom), top->shape.rank - 2);
}

plait_value *plait_matrix_join_columns(plait_builder *b, plait_value *left, plait_value *right) {
  return plait_build_concatenate(b, PLAIT_VALUES(left, right), left->shape.rank - 1);
}

/* 0, 1, 2 and so on. */
static int64_t *leading_dims(plait_builder *b, int count) {
  int64_t *dims = PLAIT_NEW_ARRAY(b->module->arena, int64_t, count);
  for (int d = 0; d < count; d++) dims[d] = d;
  return dims;
}

plait_value *plait_matrix_transpose(plait_builder *b, plait_value *a) {
  int rank = a->shape.rank;
  int64_t *permutation = leading_dims(b, rank);
  permutation[rank - 2] = rank - 1;
  permutation[rank - 1] = rank - 2;
  return plait_build_transpose(b, a, (plait_ints){permutation, rank});
}

plait_value *plait_matrix_conjugate(plait_builder *b, plait_value *a) {
  if (!plait_element_is_complex(a->shape.element)) return a;
  plait_value *re = plait_build_unary(b, PLAIT_OP_REAL, a);
  plait_value *im = plait_build_unary(b, PLAIT_OP_IMAG, a);
  return plait_build_binary(b, PLAIT_OP_COMPLEX, re, plait_build_unary(b, PLAIT_OP_NEGATE, im));
}

plait_value *plait_matrix_mask(plait_builder *b, plait_shape shape, plait_direction direction) {
  int64_t longest = plait_max(shape.dims[shape.rank - 2], shape.dims[shape.rank - 1]);
  shape.element = longest > INT32_MAX ? PLAIT_I64 : PLAIT_I32;
  plait_value *row = plait_build_iota(b, shape, shape.rank - 2);
  return plait_build_compare(b, direction, row, plait_build_iota(b, shape, shape.rank - 1));
}

plait_value *plait_matrix_product(plait_builder *b, plait_transpose op, plait_value *a,
                                  plait_value *x) {
  int rank = a->shape.rank;
  bool is_transposed = op != PLAIT_NO_TRANSPOSE;
  if (op == PLAIT_ADJOINT) a = plait_matrix_conjugate(b, a);
  plait_op *dot = plait_build_start(b, PLAIT_OP_DOT_GENERAL, PLAIT_VALUES(a, x));
  plait_ints batch = {leading_dims(b, rank), rank - 2};
  plait_op_set_ints(b->module, dot, PLAIT_ATTR_LHS_BATCHING_DIMENSIONS, batch);
  plait_op_set_ints(b->module, dot, PLAIT_ATTR_RHS_BATCHING_DIMENSIONS, batch);
  plait_op_set_ints(b->module, dot, PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS,
                    PLAIT_INTS(rank - 1 - is_transposed));
  plait_op_set_ints(b->module, dot, PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS, PLAIT_INTS(rank - 2));
  int64_t rows = is_transposed ? plait_matrix_columns(a) : plait_matrix_rows(a);
  return plait_build_finish(b, dot, plait_matrix_shape(b, a, rows, plait_matrix_columns(x)));
}

plait_value *plait_matrix_less_product(plait_builder *b, plait_value *c, plait_transpose op,
                                       plait_value *a, plait_value *x) {
  return plait_build_binary(b, PLAIT_OP_SUBTRACT, c, plait_matrix_product(b, op, a, x));
}

plait_value *plait_matrix_reorder(plait_builder *b, plait_value *a, plait_value *order) {
  int rank = a->shape.rank, row = order->shape.rank - 1;
  int64_t sizes[PLAIT_MAX_RANK];
  for (int d = 0; d < rank; d++) sizes[d] = d > row ? a->shape.dims[d] : 1;
  const int64_t *dims = leading_dims(b, rank);

  plait_module *module = b->module;
  plait_op *gather = plait_build_start(b, PLAIT_OP_GATHER, PLAIT_VALUES(a, order));
  plait_op_set_ints(module, gather, PLAIT_ATTR_OPERAND_BATCHING_DIMS, (plait_ints){dims, row});
  plait_op_set_ints(module, gather, PLAIT_ATTR_START_INDICES_BATCHING_DIMS,
                    (plait_ints){dims, row});
  plait_op_set_ints(module, gather, PLAIT_ATTR_COLLAPSED_SLICE_DIMS, PLAIT_INTS(row));
  plait_op_set_ints(module, gather, PLAIT_ATTR_START_INDEX_MAP, PLAIT_INTS(row));
  plait_op_set_ints(module, gather, PLAIT_ATTR_OFFSET_DIMS,
                    (plait_ints){dims + row + 1, rank - row - 1});
  plait_op_set_ints(module, gather, PLAIT_ATTR_SLICE_SIZES, (plait_ints){sizes, rank});
  plait_op_set_int(module, gather, PLAIT_ATTR_INDEX_VECTOR_DIM, row + 1);
  plait_op_set_int(module, gather, PLAIT_ATTR_INDICES_ARE_SORTED, false);
  return plait_build_finish(b, gather, a->shape);
}
