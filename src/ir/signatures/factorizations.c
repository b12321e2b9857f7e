/* The signatures of the LU and QR factorisations. */
#include "ir/signature.h"

static plait_status check_matrices(plait_shape shape) {
  PLAIT_REQUIRE(shape.rank >= 2, "the operand must be a batch of matrices");
  PLAIT_REQUIRE(shape.dims[shape.rank - 2] <= INT32_MAX && shape.dims[shape.rank - 1] <= INT32_MAX,
                "the numbers of rows and columns must fit an i32");
  return NULL;
}

/* A vector for each of the first operand's matrices. */
static plait_status check_vectors(const plait_op *op, const char *what, plait_shape shape,
                                  plait_element element, int64_t length) {
  plait_shape a = plait_operand_shape(op, 0);
  int64_t dims[PLAIT_MAX_RANK];
  for (int d = 0; d < a.rank - 1; d++) dims[d] = d < a.rank - 2 ? a.dims[d] : length;
  return plait_check_shape(what, shape, element, (plait_ints){dims, a.rank - 1});
}

static int64_t diagonal_length(plait_shape a) {
  return plait_min(a.dims[a.rank - 2], a.dims[a.rank - 1]);
}

static plait_status check_lu(const plait_op *op) {
  plait_shape a = plait_operand_shape(op, 0);
  PLAIT_TRY(check_matrices(a));
  PLAIT_TRY(
      check_vectors(op, "the pivots", plait_result_shape(op, 1), PLAIT_I32, diagonal_length(a)));
  PLAIT_TRY(check_vectors(op, "the permutation", plait_result_shape(op, 2), PLAIT_I32,
                          a.dims[a.rank - 2]));
  return plait_check_result(op, a.element, plait_shape_dims(a));
}

static plait_status check_qr(const plait_op *op) {
  plait_shape a = plait_operand_shape(op, 0);
  PLAIT_TRY(check_matrices(a));
  PLAIT_TRY(
      check_vectors(op, "the taus", plait_result_shape(op, 1), a.element, diagonal_length(a)));
  return plait_check_result(op, a.element, plait_shape_dims(a));
}

static plait_status check_householder_product(const plait_op *op) {
  plait_shape a = plait_operand_shape(op, 0), taus = plait_operand_shape(op, 1);
  PLAIT_TRY(check_matrices(a));
  int64_t count = taus.rank ? taus.dims[taus.rank - 1] : 0;
  PLAIT_REQUIRE(count <= diagonal_length(a), "there are more reflectors than rows or columns");
  PLAIT_TRY(check_vectors(op, "the taus", taus, a.element, count));
  return plait_check_result(op, a.element, plait_shape_dims(a));
}

const plait_signature plait_signature_lu = {check_lu, PLAIT_INEXACT, 3, 0};
const plait_signature plait_signature_qr = {check_qr, PLAIT_INEXACT, 2, 0};
const plait_signature plait_signature_householder_product = {check_householder_product,
                                                             PLAIT_INEXACT, 1, 0};
