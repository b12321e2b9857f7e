/* What the rules of simplification share.
 *
 * Each rule makes the program strictly simpler: fewer ops, smaller ones, or cheaper kinds. None
 * changes a float result, except as XLA does too: adding a zero of either sign does nothing, small
 * powers are products and roots, and a scatter adds into its target in place of zeros, each update
 * scaled by itself. */
#ifndef PLAIT_PASSES_SIMPLIFY_H
#define PLAIT_PASSES_SIMPLIFY_H

#include "ir/rewrite.h"

/* The builder's context. */
typedef struct {
  int *uses; /* by id, of the values that the pass began with */
  int use_count;
  int folds_left;
} plait_simplifier;

/* Rules by opcode. They never see an op whose results are empty. */
extern plait_rule *const plait_arithmetic_rules[PLAIT_OP_COUNT];
extern plait_rule *const plait_movement_rules[PLAIT_OP_COUNT];
extern plait_rule *const plait_indexing_rules[PLAIT_OP_COUNT];
extern plait_rule *const plait_sparse_rules[PLAIT_OP_COUNT];
extern plait_rule *const plait_product_rules[PLAIT_OP_COUNT];
extern plait_rule *const plait_region_rules[PLAIT_OP_COUNT];

/* Rules for any op that is element-wise, that moves data, or whose operands are constants. */
bool plait_compute_before_broadcast(plait_builder *b, plait_op *op);
bool plait_move_uniform_data(plait_builder *b, plait_op *op);
bool plait_fold_constants(plait_builder *b, plait_op *op);

/* May say no for a value with one use. */
bool plait_has_one_use(const plait_builder *b, const plait_value *value);

/* Whether a value is a constant whose elements all equal `number`. */
bool plait_is_constant(const plait_value *value, double number);

/* The value of a splat of real floats, or NaN. */
double plait_float_splat(const plait_value *value);

/* Whether two values of one element type are constants filled with the same bits. */
bool plait_are_same_splat(const plait_value *x, const plait_value *y);

/* Fills the dimensions of `like` with a value of one element. */
plait_value *plait_build_spread(plait_builder *b, plait_value *element, plait_shape like);

/* Whether a region on scalars can be applied to whole tensors by plait_build_mapped(). */
bool plait_can_map(const plait_block *region);

/* Uses the region up. The arguments have equal dimensions, and so have the results. */
plait_values plait_build_mapped(plait_builder *b, plait_block *region, plait_values arguments);

#endif
