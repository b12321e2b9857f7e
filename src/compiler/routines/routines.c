#include "compiler/routines/routines.h"

static plait_routine_matcher *const matchers[PLAIT_OP_COUNT] = {
    [PLAIT_OP_ATTENTION] = plait_match_attention,
    [PLAIT_OP_CHOLESKY] = plait_match_factorization,
    [PLAIT_OP_CONVOLUTION] = plait_match_product,
    [PLAIT_OP_DOT_GENERAL] = plait_match_product,
    [PLAIT_OP_FFT] = plait_match_fft,
    [PLAIT_OP_LU] = plait_match_factorization,
    [PLAIT_OP_QR] = plait_match_factorization,
    [PLAIT_OP_SORT] = plait_match_sort,
    [PLAIT_OP_TOP_K] = plait_match_top_k,
    [PLAIT_OP_TRANSPOSE] = plait_match_transpose,
};

static plait_routine_call *try_matcher(const plait_planner *p, plait_op *op,
                                       plait_routine_matcher *matcher) {
  if (!p->settings.use_routines) return NULL;
  plait_routine_call call = {0};
  if (!matcher(p, op, &call) || !plait_device_supports(p->device, &call.routine)) return NULL;
  return PLAIT_COPY_ARRAY(p->arena, plait_routine_call, &call, 1);
}

plait_routine_call *plait_match_routine(const plait_planner *p, plait_op *op) {
  return matchers[op->code] ? try_matcher(p, op, matchers[op->code]) : NULL;
}

plait_routine_call *plait_match_stored_op(const plait_planner *p, plait_op *op) {
  bool ends_epilogue = op->code == PLAIT_OP_ADD || op->code == PLAIT_OP_MAXIMUM;
  return ends_epilogue ? try_matcher(p, op, plait_match_epilogue) : NULL;
}
