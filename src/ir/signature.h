/* What each op asks of its operands, results, attributes and regions. The op table names these, and
 * ir/signatures/ defines them. */
#ifndef PLAIT_IR_SIGNATURE_H
#define PLAIT_IR_SIGNATURE_H

#include "ir/ir.h"

/* Sets of element kinds. */
enum {
  PLAIT_BOOLS = 1 << PLAIT_KIND_BOOL,
  PLAIT_SIGNED = 1 << PLAIT_KIND_SIGNED,
  PLAIT_INTEGERS = PLAIT_SIGNED | 1 << PLAIT_KIND_UNSIGNED,
  PLAIT_FLOATS = 1 << PLAIT_KIND_FLOAT,
  PLAIT_INEXACT = PLAIT_FLOATS | 1 << PLAIT_KIND_COMPLEX,
  PLAIT_TENSORS = PLAIT_BOOLS | PLAIT_INTEGERS | PLAIT_INEXACT,
  PLAIT_TOKENS = 1 << PLAIT_KIND_TOKEN,
};

typedef struct {
  const plait_attr_key *items;
  int count;
} plait_attr_keys;

#define PLAIT_KEYS(...) \
  { (const plait_attr_key[]){__VA_ARGS__}, PLAIT_COUNT_OF(((const plait_attr_key[]){__VA_ARGS__})) }

typedef struct plait_signature {
  /* Runs once everything below has been checked. */
  plait_status (*check)(const plait_op *op);

  /* The kinds that the first operand may have. Without PLAIT_TOKENS the op has no token anywhere,
   * and has an operand if their number is open. */
  unsigned kinds;
  int result_count, region_count; /* or PLAIT_VARIADIC */
  plait_attr_keys attrs;
} plait_signature;

#define PLAIT_AS_SIGNATURE(id, name, operands, signature, traits) \
  extern const plait_signature plait_signature_##signature;
PLAIT_OPS(PLAIT_AS_SIGNATURE)

/* Checks the devices that a collective or a transfer names against those of the module. */
plait_status plait_check_devices(const plait_module *module, const plait_op *op);

/* Checks the attributes sharding, sharding_rule and device, if the op has them. */
plait_status plait_check_annotations(const plait_module *module, const plait_op *op);

/* The rest is for writing checks. */

#define PLAIT_REQUIRE(condition, ...)                                           \
  do {                                                                          \
    if (!(condition)) return plait_errorf(PLAIT_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

static inline plait_shape plait_operand_shape(const plait_op *op, int position) {
  return plait_operand(op, position)->shape;
}

static inline plait_shape plait_result_shape(const plait_op *op, int position) {
  return plait_result(op, position)->shape;
}

/* `what` names the value in the message. */
plait_status plait_check_shape(const char *what, plait_shape shape, plait_element element,
                               plait_ints dims);
plait_status plait_check_result(const plait_op *op, plait_element element, plait_ints dims);
plait_status plait_check_same_shapes(const char *what, plait_values values, plait_values models);
plait_status plait_check_same_dims(plait_values values);

/* A region that combines two sets of scalars, with the element types of `inputs`, into one. */
plait_status plait_check_reducer(const plait_block *region, plait_values inputs);

plait_status plait_check_length(const plait_op *op, plait_attr_key key, int length);

/* That an attribute's numbers are dimensions below `rank`, and that none is already in the bit set
 * `seen`, to which they are added. `seen` may be NULL. */
plait_status plait_check_dims(const plait_op *op, plait_attr_key key, int rank, uint64_t *seen);

/* One dimension of a tensor that is dilated, padded and then swept by a dilated window. */
typedef struct {
  int64_t size, dilation, low, high;
  int64_t window, window_dilation, stride;
} plait_sweep;

/* Finds how many windows fit. `reach` starts at 1, and gathers the extent of all dimensions. */
plait_status plait_check_sweep(plait_sweep sweep, int64_t *reach, int64_t *count);

#endif
