/* Ops among devices. Each has one operand, and is tiled as in StableHLO: dimensions grow and shrink
 * by the size of a group, and the rank stays. Device r * partition_count + p is replica r of
 * partition p.
 *
 * The exception is ragged_all_to_all, which has the six operands of JAX's. Its four lists are of
 * i64, and its output offsets are the receiver's own, rather than those that a sender names.
 *
 * They have no effects. Every device runs the same program, so whatever merges, hoists or removes
 * one does so on all. */
#ifndef PLAIT_IR_COLLECTIVES_H
#define PLAIT_IR_COLLECTIVES_H

#include "ir/builder.h"

/* Groups of `size` devices, one after another, in which every device stands once. Two ops are
 * freer: all_reduce may pad a short group with PLAIT_NO_DEVICE, and collective_broadcast may leave
 * out devices, which get zeros. An op keeps these as the attributes devices and group_size. */
typedef struct {
  plait_ints devices;
  int size;
} plait_device_groups;

enum { PLAIT_NO_DEVICE = -1 };

static inline int plait_module_device_count(const plait_module *module) {
  return module->replica_count * module->partition_count;
}

/* Groups those of `count` devices that differ only in these digits, by tile. */
plait_device_groups plait_groups_of_digits(plait_arena *arena, const plait_digits *digits,
                                           int count);

plait_device_groups plait_op_groups(const plait_op *op);
void plait_op_set_groups(plait_module *module, plait_op *op, plait_device_groups groups);

/* The builders return their operand when there is nothing to do. `combine` is a binary op, which
 * becomes the op's region. */
plait_value *plait_build_all_reduce(plait_builder *b, plait_value *x, plait_opcode combine,
                                    plait_device_groups groups);
plait_value *plait_build_reduce_scatter(plait_builder *b, plait_value *x, plait_opcode combine,
                                        int dimension, plait_device_groups groups);
plait_value *plait_build_all_gather(plait_builder *b, plait_value *x, int dimension,
                                    plait_device_groups groups);

/* The op keeps `split_dimension` as its attribute dimension. */
plait_value *plait_build_all_to_all(plait_builder *b, plait_value *x, int split_dimension,
                                    int concat_dimension, plait_device_groups groups);

/* A device that is no pair's target gets zeros. */
plait_value *plait_build_collective_permute(plait_builder *b, plait_value *x,
                                            plait_ints source_target_pairs);

/* From the first of each group. */
plait_value *plait_build_collective_broadcast(plait_builder *b, plait_value *x,
                                              plait_device_groups groups);

/* The number of the device that runs it, as a scalar i32. */
plait_value *plait_build_device_id(plait_builder *b);

#endif
