/* Copies a kernel through the builder, so that whatever a pass substitutes is simplified again. */
#ifndef PLAIT_KERNEL_REWRITE_H
#define PLAIT_KERNEL_REWRITE_H

#include "kernel/builder.h"

typedef struct plait_rewriter plait_rewriter;

/* Returns true if it has dealt with the node, and false to have it copied. */
typedef bool plait_rewrite_rule(plait_rewriter *r, const plait_node *old);

/* A pass makes this the first member of its own state. */
struct plait_rewriter {
  plait_kbuilder *b;
  const plait_kernel *source;
  plait_rewrite_rule *rule;
  plait_node **copies; /* by old id. Copying a block again overwrites them. */
};

void plait_rewriter_init(plait_rewriter *r, plait_arena *arena, const plait_kernel *source,
                         plait_rewrite_rule *rule);

/* Rewrites the whole body, and returns the new kernel. */
plait_kernel *plait_rewriter_run(plait_rewriter *r);

/* What stands for an old node, or for several, in the new kernel. */
plait_node *plait_rewritten(plait_rewriter *r, const plait_node *old);
plait_node **plait_rewritten_all(plait_rewriter *r, int count, plait_node *const *old);

static inline void plait_rewrite_as(plait_rewriter *r, const plait_node *old, plait_node *copy) {
  r->copies[old->id] = copy;
}

void plait_rewrite_results_as(plait_rewriter *r, const plait_node *control,
                              plait_node *const *results);

/* Copies one node, with the rule applied to the nodes in its blocks. */
void plait_rewrite_copy(plait_rewriter *r, const plait_node *old);

/* Rewrites a block's nodes into the open block, and returns what it yields. */
plait_node **plait_rewrite_block(plait_rewriter *r, const plait_kblock *block,
                                 plait_node *const *parameters);

/* The combination of two sets of values by an old reduce. */
plait_node **plait_rewrite_combine(plait_rewriter *r, const plait_node *reduce,
                                   plait_node *const *left, plait_node *const *right);

/* One iteration of an old loop or reduce, in the open block: the values that follow `carried`. */
plait_node **plait_rewrite_iteration(plait_rewriter *r, const plait_node *loop, plait_node *index,
                                     plait_node *const *carried);

/* The initial values of an old loop or reduce. */
plait_node **plait_rewrite_initial(plait_rewriter *r, const plait_node *loop);

/* Opens a loop or a reduce like the old one, over another range. */
plait_node *plait_rewrite_begin_loop(plait_rewriter *r, const plait_node *old, plait_node *begin,
                                     plait_node *end, plait_node *const *initial);

/* Closes it with what its block 0 yields, and returns its results. */
plait_node **plait_rewrite_end_loop(plait_rewriter *r, const plait_node *old,
                                    plait_node *const *yields);

/* A whole copy of an old loop or reduce over another range. Returns its results. */
plait_node **plait_rewrite_range(plait_rewriter *r, const plait_node *old, plait_node *begin,
                                 plait_node *end, plait_node *const *initial);

#endif
