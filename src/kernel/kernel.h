/* The kernel IR: structured SSA on scalars and short vectors, with loops and branches.
 *
 * Lowering writes scalar loops with no target in mind. A back end schedules them into vectors and
 * tasks, plait_kernel_legalize() removes the abstract ops, and an emitter or the portable executor
 * takes the result. Each step builds a new kernel through kernel/builder.h. */
#ifndef PLAIT_KERNEL_KERNEL_H
#define PLAIT_KERNEL_KERNEL_H

#include "base/list.h"
#include "kernel/ops.h"

enum { PLAIT_MAX_LANES = 16 };

/* Narrower types exist in memory alone, and complex numbers are pairs of nodes. */
typedef enum {
  PLAIT_K_VOID,
  PLAIT_K_BOOL,
  PLAIT_K_I32,
  PLAIT_K_I64,
  PLAIT_K_F32,
  PLAIT_K_F64,
  PLAIT_K_ADDRESS,
} plait_ktype;

typedef struct plait_node plait_node;
typedef struct plait_kblock plait_kblock;
typedef PLAIT_LIST(plait_node *) plait_nodes;

/* Where a load or a store goes, in items of `bytes` bytes from its address operand.
 *
 * With a scalar index (i64), lane i is item `index + displacement + i * stride`. With a vector
 * index (i32 or i64, signed), it is item `index[i] + displacement`. A lane whose mask is false
 * touches no memory, and loads zero. The mask has the access's lanes; usually it is a constant.
 * Lanes store in order. Items of one or two bytes load as an i32, extended with zeros. */
typedef struct {
  int bytes;
  int64_t stride;
  int64_t displacement;
} plait_access;

typedef enum {
  PLAIT_LOOP_SEQUENTIAL,
  PLAIT_LOOP_PARALLEL, /* no iteration reads or writes what another writes */
  PLAIT_LOOP_GRID,     /* parallel, and iterations may go to different tasks; see plait_kernel */
} plait_loop_kind;

/* loop    operands: begin, end (i64), initial values. Block 0 takes the index and the carried
 *         values, and yields their next values. It runs for begin, begin + step, ... below end.
 * reduce  operands as for loop. Block 0 takes the index and yields elements. Block 1 takes two
 *         sets of values and yields their combination. The elements are combined in any order,
 *         with the initial values mixed in any number of times but at least once. A product
 *         may enter a sum of floats unrounded.
 * while   operands: initial values. Block 0 takes the carried values and yields the next ones. It
 *         directly holds one `break`, which ends the loop when its scalar operand is true.
 * if      operand: a scalar bool. Block 0 runs if it is true, block 1 if not.
 *
 * A loop's or a while's results are the values that it carried into the iteration that it did not
 * finish. All results are `result` nodes, which directly follow the control node in its block. */
typedef struct {
  plait_kblock *blocks[2];
  plait_nodes results;
  plait_loop_kind kind;
  int64_t step;
} plait_control;

/* What a buffer, local or table node addresses. */
typedef struct {
  int64_t size;
  bool is_written;  /* if not, loads from it are pure */
  const void *data; /* of a table */
} plait_memory;

struct plait_node {
  plait_kopcode op;
  plait_ktype type;
  int lanes; /* 1, 2, 4, 8 or 16; the operands of a lanewise op all have as many */
  int id;    /* below the kernel's node_count, to index side tables */
  int operand_count;
  plait_node **operands;
  plait_kblock *block; /* NULL for a constant */

  union {
    int64_t immediate;
    uint64_t bits; /* of a constant: a bool is 0 or 1, an i32 sign-extended, an f32 zero-extended */
  };
  int64_t low, high; /* bounds on every lane of an integer, read as signed */

  union {
    const int64_t *factors; /* affine */
    plait_access *access;   /* load, store */
    plait_memory *memory;   /* buffer, local, table */
    plait_control *control; /* loop, reduce, while, if */
  };
};

struct plait_kblock {
  plait_kblock *parent;
  plait_node *owner; /* the control node; NULL for a kernel's body */
  int depth;
  plait_kblock *branch;   /* the innermost block of an `if` at or around this one, or the body */
  plait_kblock *certain;  /* the outermost block that never runs without running this one */
  plait_nodes parameters; /* not among `nodes` */
  plait_nodes nodes;
  plait_nodes yields;
};

/* A launch runs the body once for each task, in any order or at once.
 *
 * Buffers that are written overlap no other buffer. A kernel that has grid loops has its stores
 * inside them alone, and no innermost grid iteration depends on another, even of another loop. */
typedef struct {
  const char *name;
  plait_kblock *body; /* holds every buffer, local, table and task node that is used */
  int node_count;
  int buffer_count;
  int64_t task_count;
  int thread_count; /* in each task, once it is scheduled for a GPU; until then 0 */
} plait_kernel;

static inline bool plait_ktype_is_float(plait_ktype type) {
  return type == PLAIT_K_F32 || type == PLAIT_K_F64;
}

static inline bool plait_ktype_is_integer(plait_ktype type) {
  return type == PLAIT_K_I32 || type == PLAIT_K_I64;
}

/* Of a number or an address. */
static inline int plait_ktype_bytes(plait_ktype type) {
  return type == PLAIT_K_I32 || type == PLAIT_K_F32 ? 4 : 8;
}

static inline bool plait_node_has_trait(const plait_node *node, unsigned trait) {
  return (plait_kops[node->op].traits & trait) == trait;
}

static inline bool plait_node_is_const(const plait_node *node) {
  return node->op == PLAIT_K_CONST;
}

/* Whether the node is this integer or bool constant. */
static inline bool plait_node_equals(const plait_node *node, int64_t value) {
  return node->op == PLAIT_K_CONST && node->immediate == value;
}

static inline bool plait_node_is_control(const plait_node *node) {
  return node->op == PLAIT_K_LOOP || node->op == PLAIT_K_REDUCE || node->op == PLAIT_K_WHILE ||
         node->op == PLAIT_K_IF;
}

/* Whether it is a loop with an index. */
static inline bool plait_node_is_counted(const plait_node *node) {
  return node->op == PLAIT_K_LOOP || node->op == PLAIT_K_REDUCE;
}

static inline bool plait_node_is_access(const plait_node *node) {
  return node->op == PLAIT_K_LOAD || node->op == PLAIT_K_STORE;
}

/* The buffer, local or table node that a load or a store reaches. */
static inline plait_node *plait_access_base(const plait_node *access) {
  plait_node *address = access->operands[0];
  while (address->op == PLAIT_K_OFFSET) address = address->operands[0];
  return address;
}

static inline int plait_control_block_count(const plait_node *node) {
  if (!plait_node_is_control(node)) return 0;
  return node->control->blocks[1] ? 2 : 1;
}

/* Whether `inner` is `outer` or lies in it. */
static inline bool plait_kblock_within(const plait_kblock *inner, const plait_kblock *outer) {
  while (inner && inner->depth > outer->depth) inner = inner->parent;
  return inner == outer;
}

#endif
