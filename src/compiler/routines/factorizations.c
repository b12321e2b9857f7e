/* Describes to a device the narrow factorisations that passes/linear_algebra.c leaves. */
#include "compiler/routines/routines.h"
#include "lower/algorithm.h"

static plait_factor_method method_of(const plait_op *op) {
  if (op->code != PLAIT_OP_CHOLESKY)
    return op->code == PLAIT_OP_LU ? PLAIT_FACTOR_LU : PLAIT_FACTOR_QR;
  return plait_op_int(op, PLAIT_ATTR_LOWER) ? PLAIT_FACTOR_LOWER_CHOLESKY
                                            : PLAIT_FACTOR_UPPER_CHOLESKY;
}

bool plait_match_factorization(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  (void)p;
  plait_shape shape = plait_operand(op, 0)->shape;
  int64_t rows = shape.dims[shape.rank - 2], columns = shape.dims[shape.rank - 1];
  if (rows <= PLAIT_TINY) return false; /* a kernel factors many of those at once, in registers */

  call->operands[0].value = plait_operand(op, 0);
  call->routine = plait_routine_make(PLAIT_ROUTINE_FACTORIZATION);
  call->routine.factorization = (plait_factorization){
      method_of(op), shape.element, plait_dims_product(shape, 0, shape.rank - 2), rows, columns};
  return true;
}
