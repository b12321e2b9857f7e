/* Reads masks by their meaning, so that a band or a length need not be stored and can be skipped.
 *
 * A mask is a tensor with two values, one where all of some conditions hold and one elsewhere.
 * Element-wise ops keep it so, which is how tril(ones) == 0 and (1 - mask) * -1e9 are read. */
#ifndef PLAIT_COMPILER_ATTENTION_MASKS_H
#define PLAIT_COMPILER_ATTENTION_MASKS_H

#include "compiler/attention/axes.h"

enum { PLAIT_MOST_CONDITIONS = 6 };

typedef enum {
  PLAIT_CONDITION_OPAQUE,
  PLAIT_CONDITION_BAND,         /* compares key - query with `limit` */
  PLAIT_CONDITION_QUERY_LENGTH, /* compares the position with `length` + `limit` */
  PLAIT_CONDITION_KEY_LENGTH,
} plait_condition_kind;

typedef struct {
  plait_labelled bools; /* the condition as the program has it, or its negation */
  bool is_negated;

  plait_condition_kind kind;
  bool holds_below; /* rather than from the limit on */
  int64_t limit;
  plait_labelled length; /* of i32 */
} plait_mask_condition;

typedef struct {
  plait_mask_condition items[PLAIT_MOST_CONDITIONS];
  int count;
  double where_all_hold, elsewhere;
} plait_mask;

/* Reads `x` so that its conditions hold where it equals `wanted`. This cannot fail for bools. It
 * looks at a bounded number of ops. */
bool plait_read_mask(const plait_score_axes *axes, plait_labelled x, double wanted,
                     plait_mask *mask);

#endif
