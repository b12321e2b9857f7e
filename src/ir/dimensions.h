/* How an op's result dimensions relate to its operands'. */
#ifndef PLAIT_IR_DIMENSIONS_H
#define PLAIT_IR_DIMENSIONS_H

#include "ir/ir.h"

/* Writes, for each dimension of the op's first result, the dimension of the operand that passes
 * through to it, or -1. A dimension passes through if it keeps its size, and position i along it
 * depends on the operand's position i alone. */
void plait_op_passing_dims(const plait_op *op, int operand, int *sources);

/* The largest n such that, with the result and the operand each cut into n equal runs of elements,
 * run i of the result depends on run i of the operand alone. The same holds for n's divisors. */
int64_t plait_op_independent_rows(const plait_op *op, int operand);

/* The dimensions of a dot_general's operand (0 or 1) that are neither batch nor contracting. */
int plait_dot_free_dims(const plait_op *op, int operand, int64_t *dims);

/* A dimension of a gather's result or of a scatter's updates: the dimensions of the first operand
 * and of the indices that it runs along. Either may be -1. */
typedef struct {
  int in_whole, in_indices;
} plait_piece_dim;

void plait_indexing_dims(const plait_op *op, plait_piece_dim *dims);

/* The clamped start of a dynamic_slice or a dynamic_update_slice, if constants give it. */
bool plait_find_fixed_starts(const plait_op *op, int64_t *starts);

/* Whether a windowed op's window moves along dimension `d` one element at a time, covering one. */
bool plait_window_is_trivial(const plait_op *op, int d);

/* A scan arrives as a reduce_window whose window is as long as one dimension, padded on one side.
 * Returns that dimension for such an op or a cumulative one, and otherwise -1. */
int plait_op_scanned_dim(const plait_op *op, bool *is_reversed);

/* Whether element i of the result depends on element i of each operand alone. */
bool plait_op_keeps_positions(const plait_op *op);

#endif
