/* Recognises the ops that a device's tuned routines do better than plain loops. */
#ifndef PLAIT_COMPILER_ROUTINES_ROUTINES_H
#define PLAIT_COMPILER_ROUTINES_ROUTINES_H

#include "compiler/plan/plan.h"

/* A call that computes the op's results and that the device supports, or NULL. */
plait_routine_call *plait_match_routine(const plait_planner *p, plait_op *op);

/* The same for an op that could be fused into its users, but whose result is stored. */
plait_routine_call *plait_match_stored_op(const plait_planner *p, plait_op *op);

/* Fills in a zeroed call, unless the op is better left to a kernel. */
typedef bool plait_routine_matcher(const plait_planner *p, plait_op *op, plait_routine_call *call);

/* products.c */
plait_routine_matcher plait_match_product, plait_match_transposed_product;

/* epilogues.c */
plait_routine_matcher plait_match_epilogue;

/* factorizations.c */
plait_routine_matcher plait_match_factorization;

/* sort.c */
plait_routine_matcher plait_match_sort, plait_match_top_k;

/* transpose.c */
plait_routine_matcher plait_match_transpose;

/* attention/routine.c */
plait_routine_matcher plait_match_attention;

/* fft.c */
plait_routine_matcher plait_match_fft;

#endif
