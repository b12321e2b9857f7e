/* What a program says about how its tensors are sharded. These ops exist until it is partitioned:
 *
 *   sharding_constraint  is its operand, sharded as its annotation says.
 *   sharding_group       asks that the operands of all with one group_id be sharded alike.
 *   enter_manual         is each device's own tile of its operand.
 *   leave_manual         puts such tiles together again.
 *
 * Between the last two, the program itself deals with the annotation's digits. */
#ifndef PLAIT_IR_ANNOTATION_H
#define PLAIT_IR_ANNOTATION_H

#include "base/sharding.h"
#include "ir/builder.h"

/* Stands for a dimension: digits along which the tensor must be copied rather than cut. */
enum { PLAIT_COPIED = -2 };

/* The ways in which shardings may not spread through a constraint. */
enum { PLAIT_BLOCKS_FORWARD = 1, PLAIT_BLOCKS_BACKWARD = 2 };

typedef struct plait_annotation {
  plait_sharding sharding;
  uint64_t open_dims;                 /* a bit for each that may be cut further */
  uint8_t priorities[PLAIT_MAX_RANK]; /* of each dimension; the lowest spreads first */
  unsigned blocks;

  /* Empty, or for each number that the digits speak of, the partition that really has it. */
  plait_ints order;
} plait_annotation;

/* An annotation is kept and printed as a list, which must pass the check before it is read. */
plait_ints plait_annotation_write(plait_arena *arena, const plait_annotation *annotation);
plait_annotation plait_annotation_read(plait_ints list);
plait_status plait_annotation_check(plait_ints list, plait_shape shape, int partition_count);

plait_annotation plait_op_annotation(const plait_op *op);

plait_value *plait_build_constraint(plait_builder *b, plait_value *x,
                                    const plait_annotation *annotation);

/* `code` is enter_manual or leave_manual, and `shape` the result's. */
plait_value *plait_build_manual_edge(plait_builder *b, plait_opcode code, plait_value *x,
                                     const plait_sharding *manual, plait_shape shape);

/* Sends the `x` of each partition i to partition order[i], or else the other way. */
plait_value *plait_build_reorder(plait_builder *b, plait_value *x, plait_ints order, bool is_back);

/* A custom call's attribute sharding_rule has these three numbers for each dimension of each
 * operand and result in turn. Dimensions with one factor are cut alike, into a number of tiles that
 * divides `parts`. */
typedef struct {
  int64_t factor; /* or -1 */
  int64_t parts;
  int64_t passes; /* whether the call itself can run on such tiles */
} plait_rule_dim;

enum { PLAIT_RULE_DIM_FIELDS = 3, PLAIT_MAX_FACTORS = 1 << 12 };

plait_rule_dim plait_rule_dim_at(plait_ints rule, int position);

#endif
