/* How attention reaches a device. docs/attention.md has the user's view. */
#ifndef PLAIT_COMPILER_ATTENTION_ATTENTION_H
#define PLAIT_COMPILER_ATTENTION_ATTENTION_H

#include "device/device.h"
#include "ir/attention.h"

/* Runs after the general passes. Turns the attention that the program spells out into attention
 * ops, where the device has a routine for it and that is quicker. Afterwards every attention op has
 * one batch dimension and is one that the device takes: any other is spelled out, as all are
 * without `uses_routines`. */
plait_status plait_settle_attention(plait_module *module, const plait_device *device,
                                    bool uses_routines);

/* find.c. Returns whether it found any. */
bool plait_find_attention(plait_module *module, const plait_device *device);

/* expand.c: the op's meaning. Computes the results of `parts`, which has one batch dimension, with
 * products and element-wise ops, and puts them in their places. */
void plait_expand_attention(plait_builder *b, plait_attention_parts *parts);

/* routine.c. Whether the device takes an op that has one batch dimension. */
bool plait_device_takes_attention(plait_arena *arena, const plait_device *device,
                                  const plait_op *op);

/* settle.c. Builds the pass in a form that the device takes, as plait_build_attention() would.
 * If there is none, it builds nothing and returns false. */
bool plait_build_attention_for(plait_builder *b, const plait_device *device,
                               plait_attention_parts *parts, plait_element element,
                               bool gives_bias_gradient);

#endif
