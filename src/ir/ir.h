/* The tensor IR: SSA with regions, all in one arena.
 *
 * A region is a single block, which may use values of the blocks around it. There are no use
 * lists: a pass walks a block in order and builds its new list of ops as it goes. */
#ifndef PLAIT_IR_IR_H
#define PLAIT_IR_IR_H

#include "base/list.h"
#include "base/sharding.h"
#include "base/table.h"
#include "ir/attribute.h"
#include "ir/ops.h"
#include "plait/plait.h"

/* How deep regions may nest, which bounds the recursion of every walk. */
enum { PLAIT_MAX_NESTING = 100 };

typedef struct plait_op plait_op;
typedef struct plait_block plait_block;

/* The innermost line of the user's own code that made an op. `file` is NULL when unknown. */
typedef struct {
  const char *file;
  int line, column;
} plait_location;

typedef struct plait_value {
  plait_shape shape;
  int id;                          /* below the module's value_count, to index side tables */
  int position;                    /* among its op's results, or its block's parameters */
  plait_op *op;                    /* NULL for a parameter */
  struct plait_value *replacement; /* see ir/rewrite.h */
} plait_value;

typedef PLAIT_LIST(plait_value *) plait_values;
typedef PLAIT_LIST(plait_op *) plait_op_list;

typedef struct {
  plait_attr_key key;
  plait_attr value;
} plait_op_attr;

struct plait_op {
  plait_opcode code;
  plait_values operands;
  plait_values results;
  PLAIT_LIST(plait_op_attr) attrs;
  PLAIT_LIST(plait_block *) regions;
  plait_location location;
};

struct plait_block {
  plait_values parameters;
  plait_op_list ops;
  plait_values results;
};

/* What a caller allows for a parameter: otherwise, the position of the result that reuses it. */
enum { PLAIT_NOT_DONATED = -1, PLAIT_DONATED_TO_ANY = -2 };

typedef struct {
  const char *name;
  plait_block *body;
  int *donations;                                         /* one per parameter */
  const plait_format *parameter_formats, *result_formats; /* of the main function, as imported */
  const bool *has_open_layout; /* for each of its results: whether the compiler may choose */

  /* Of the main function of a module with several partitions, until it is partitioned. */
  const struct plait_annotation *parameter_shardings, *result_shardings;
} plait_function;

typedef struct {
  plait_arena *arena;
  const char *name;
  PLAIT_LIST(plait_function *) functions;
  plait_table functions_by_name;
  plait_function *main;
  int value_count;

  /* Device r * partition_count + p is replica r of partition p. */
  int replica_count, partition_count;
  plait_digits mesh_axes; /* of its first mesh, each as one digit that need not be prime */
} plait_module;

plait_module *plait_module_create(plait_arena *arena);

/* A function with an empty body. The name is not copied. */
plait_function *plait_module_add_function(plait_module *module, const char *name);
plait_function *plait_module_find_function(const plait_module *module, const char *name);
void plait_module_keep_only_main(plait_module *module);

plait_block *plait_block_create(plait_module *module);
plait_value *plait_block_add_parameter(plait_module *module, plait_block *block, plait_shape shape);

/* An op in no block yet, with no operands, results or attributes. */
plait_op *plait_op_create(plait_module *module, plait_opcode code, plait_location location);
plait_value *plait_op_add_result(plait_module *module, plait_op *op, plait_shape shape);

/* Adds or replaces an attribute. The list of integers is copied. */
void plait_op_set(plait_module *module, plait_op *op, plait_attr_key key, plait_attr value);
void plait_op_set_int(plait_module *module, plait_op *op, plait_attr_key key, int64_t value);
void plait_op_set_ints(plait_module *module, plait_op *op, plait_attr_key key, plait_ints value);

/* Changes one number of a list, which other ops that share the list do not see. */
void plait_op_set_item(plait_module *module, plait_op *op, plait_attr_key key, int64_t at,
                       int64_t value);

/* NULL when the op has no such attribute. */
const plait_attr *plait_op_find(const plait_op *op, plait_attr_key key);

/* For attributes that the verifier guarantees. */
int64_t plait_op_int(const plait_op *op, plait_attr_key key);
plait_ints plait_op_ints(const plait_op *op, plait_attr_key key);
const char *plait_op_string(const plait_op *op, plait_attr_key key);
plait_literal plait_op_literal(const plait_op *op);

static inline plait_value *plait_operand(const plait_op *op, int position) {
  return op->operands.items[position];
}

static inline plait_value *plait_result(const plait_op *op, int position) {
  return op->results.items[position];
}

static inline bool plait_op_has_trait(const plait_op *op, unsigned trait) {
  return (plait_ops[op->code].traits & trait) != 0;
}

/* The op that made `value` if it has this code, or NULL. */
static inline plait_op *plait_made_by(const plait_value *value, plait_opcode code) {
  return value->op && value->op->code == code ? value->op : NULL;
}

/* Whether the value is a constant that holds one element for all. */
static inline bool plait_is_splat(const plait_value *value) {
  return plait_made_by(value, PLAIT_OP_CONSTANT) && plait_op_literal(value->op).is_splat;
}

/* Whether the op, or any op in its regions, does more than compute its results. */
bool plait_op_has_effects(const plait_op *op);

/* Consumes a failure and returns it after the op's source line and name. */
plait_status plait_op_blame(const plait_op *op, plait_status failure);

#endif
