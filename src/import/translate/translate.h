/* What the parts of translation share.
 *
 * An op that the IR has too is translated by its row of the op table. Any other, and any that
 * needs adjusting, has a meaning: a function that builds IR for it. Meanings see programs that
 * nothing has checked, so every op they build is verified at once; what they index by, they must
 * check themselves. */
#ifndef PLAIT_IMPORT_TRANSLATE_TRANSLATE_H
#define PLAIT_IMPORT_TRANSLATE_TRANSLATE_H

#include "import/mlir.h"
#include "ir/builder.h"

/* What the regions around an op mean for it. */
typedef struct {
  plait_digits manual; /* of the manual computations that it is in */
  bool is_in_reducer;  /* of a collective */
} plait_surroundings;

/* One op on its way, with its tuples flattened. */
typedef struct {
  struct plait_translator *translator;
  plait_arenas arenas;
  const plait_mlir_op *source;
  plait_builder *b;
  plait_surroundings around;
  plait_values operands;
  plait_shapes shapes; /* of its results */
} plait_translation;

typedef struct plait_meaning {
  const char *name;
  int operand_count, result_count; /* or PLAIT_VARIADIC */

  /* One of these two. */
  plait_value *(*build)(plait_translation *t);
  plait_values (*build_all)(plait_translation *t);
} plait_meaning;

/* Each ends with a row of zeros. */
extern const plait_meaning plait_adjusted_meanings[];
extern const plait_meaning plait_chlo_meanings[];
extern const plait_meaning plait_collective_meanings[];
extern const plait_meaning plait_device_meanings[];
extern const plait_meaning plait_composed_meanings[];

plait_values plait_translate_custom_call(plait_translation *t);
plait_values plait_translate_cudnn_attention(plait_translation *t);
plait_values plait_translate_ragged_all_to_all(plait_translation *t);

/* For CHLO's broadcast_add and its like: gives all operands the result's dimensions. */
void plait_translation_broadcast_operands(plait_translation *t);

static inline plait_value *plait_translation_operand(const plait_translation *t, int position) {
  return t->operands.items[position];
}

/* A list that outlasts its function. */
plait_values plait_translation_keep(const plait_translation *t, plait_values values);

/* Unwinds with the op's source line and name before the message. */
_Noreturn void plait_translation_fail(const plait_translation *t, plait_code code,
                                      const char *format, ...) PLAIT_PRINTF(3, 4);

_Noreturn void plait_translation_blame(const plait_translation *t, plait_status failure);

#define PLAIT_DEMAND(t, condition, ...)                                               \
  do {                                                                                \
    if (!(condition)) plait_translation_fail(t, PLAIT_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

/* Starts an op with the source op's operands and regions, and the attributes that `code` needs. */
plait_op *plait_translation_start(plait_translation *t, plait_opcode code);

/* Gives the op the source op's results, and appends it. */
plait_values plait_translation_finish(plait_translation *t, plait_op *op);

/* Translates a region's ops in place, with these values for its parameters. */
plait_values plait_translation_inline(plait_translation *t, const plait_mlir_block *region,
                                      plait_values arguments);

/* Has a function translated too, if the program has it. */
void plait_translation_needs(plait_translation *t, const char *function);

/* The positions of a member's tensors among those of a tuple start here. Moves `type` to it. */
int plait_translation_enter_member(const plait_translation *t, const plait_mlir_type **type,
                                   int64_t index);

/* Attributes, in whichever form the program wrote them. A NULL `attr` is reported as missing. */
int64_t plait_translation_as_int(const plait_translation *t, const char *name,
                                 const plait_attr *attr);
plait_ints plait_translation_as_ints(const plait_translation *t, const char *name,
                                     const plait_attr *attr);
const char *plait_translation_as_string(const plait_translation *t, const char *name,
                                        const plait_attr *attr);

int64_t plait_translation_int(const plait_translation *t, const char *name);
plait_ints plait_translation_ints(const plait_translation *t, const char *name);
const char *plait_translation_string(const plait_translation *t, const char *name);

/* Sets the attributes of op's signature, with defaults for those that the program left out. */
void plait_translation_set_attrs(const plait_translation *t, plait_op *op);

/* The mesh that the module defines under this name. */
const plait_attr *plait_translation_mesh(const plait_translation *t, const char *name);

/* Takes the module's op and its body, and sets its numbers of replicas and partitions. */
void plait_count_devices(const plait_translation *t, const plait_mlir_block *body);

/* Takes the op of the main function, once its body is translated. */
void plait_read_end_shardings(const plait_translation *t, plait_function *main);

/* The same for their formats. */
void plait_read_end_formats(const plait_translation *t, plait_function *main);

/* Rounds the operands of a product as its algorithm says, and returns its precision attribute. */
int64_t plait_translate_precision(plait_translation *t);

/* Applies what the attributes of the op just translated say about sharding, and returns its
 * results. Whatever was built for it starts at `first_built` in the block. */
plait_values plait_apply_shardings(plait_translation *t, int first_built, plait_values results);

#endif
