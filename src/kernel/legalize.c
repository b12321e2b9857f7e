/* Expands the abstract ops: math functions, reductions and index arithmetic. */
#include "kernel/legalize.h"

#include "kernel/math.h"
#include "kernel/rewrite.h"
#include "kernel/shorthand.h"

static plait_node *add_multiple(plait_kbuilder *b, plait_node *total, plait_node *term,
                                int64_t factor) {
  if (factor == -1) return plait_k_binary(b, PLAIT_K_SUB, total, term);
  if (factor > 0 && !(factor & (factor - 1))) {
    term =
        plait_k_binary(b, PLAIT_K_SHL, term, plait_k_index(b, __builtin_ctzll((uint64_t)factor)));
  } else {
    term = plait_k_binary(b, PLAIT_K_MUL, term, plait_k_index(b, factor));
  }
  return plait_k_binary(b, PLAIT_K_ADD, total, term);
}

static int innermost_depth(const plait_node *affine) {
  int depth = 0;
  for (int i = 0; i < affine->operand_count; i++) {
    depth = (int)plait_max(depth, affine->operands[i]->block->depth);
  }
  return depth;
}

/* Adds `scale` times the terms from blocks of these depths. Outer terms come first, so that their
 * sum leaves the inner loops. */
static plait_node *add_terms(plait_rewriter *r, plait_node *total, const plait_node *affine,
                             int64_t scale, int first_depth, int last_depth) {
  for (int depth = first_depth; depth <= last_depth; depth++) {
    for (int i = 0; i < affine->operand_count; i++) {
      if (affine->operands[i]->block->depth != depth) continue;
      plait_node *term = plait_rewritten(r, affine->operands[i]);
      total = add_multiple(r->b, total, term,
                           (int64_t)((uint64_t)affine->factors[i] * (uint64_t)scale));
    }
  }
  return total;
}

plait_node *plait_expand_floor_div(plait_kbuilder *b, plait_node *x, int64_t divisor,
                                   bool may_be_negative) {
  int bits = 8 * plait_ktype_bytes(x->type);
  plait_node *sign = k_sar(b, x, bits - 1);
  if (bits == 32 && divisor > INT32_MAX) return sign;
  if (!(divisor & (divisor - 1))) return k_sar(b, x, __builtin_ctzll((uint64_t)divisor));
  if (!may_be_negative) sign = k_int(b, x, 0);

  /* The floor of a negative x / d is ~(~x / d). */
  return k_xor(b, plait_k_binary(b, PLAIT_K_UDIV, k_xor(b, x, sign), k_int(b, x, divisor)), sign);
}

/* Splits an index into the three parts of a machine's address: what outer loops add to the base,
 * what the innermost one adds, and a constant. */
static void expand_access(plait_rewriter *r, const plait_node *old) {
  plait_kbuilder *b = r->b;
  const plait_node *index = old->operands[1];
  plait_access access = *old->access;
  access.displacement += index->immediate;

  int depth = innermost_depth(index);
  plait_node *zero = plait_k_index(b, 0);
  plait_node *outer = add_terms(r, zero, index, access.bytes, 0, depth - 1);
  plait_node *inner = add_terms(r, zero, index, 1, depth, depth);
  plait_node *address = plait_k_offset(b, plait_rewritten(r, old->operands[0]), outer);
  plait_node *mask = plait_rewritten(r, old->operands[2]);

  if (old->op == PLAIT_K_STORE) {
    plait_k_store(b, access, address, inner, mask, plait_rewritten(r, old->operands[3]));
  } else {
    plait_rewrite_as(r, old, plait_k_load(b, old->type, old->lanes, access, address, inner, mask));
  }
}

static void expand_reduce(plait_rewriter *r, const plait_node *old) {
  int count = old->control->results.count;
  plait_node *begin = plait_rewritten(r, old->operands[0]);
  plait_node *end = plait_rewritten(r, old->operands[1]);
  plait_node *loop = plait_k_begin_loop(r->b, PLAIT_LOOP_SEQUENTIAL, begin, end, 1, count,
                                        plait_rewrite_initial(r, old));
  plait_k_end(r->b, count,
              plait_rewrite_iteration(r, old, plait_loop_index(loop), plait_loop_carried(loop)));
  plait_rewrite_results_as(r, old, plait_control_results(loop));
}

static bool expand(plait_rewriter *r, const plait_node *old) {
  if (old->op == PLAIT_K_REDUCE) {
    expand_reduce(r, old);
  } else if (old->op == PLAIT_K_AFFINE) {
    plait_node *constant = plait_k_index(r->b, old->immediate);
    plait_rewrite_as(r, old, add_terms(r, constant, old, 1, 0, innermost_depth(old)));
  } else if (old->op == PLAIT_K_FLOOR_DIV) {
    plait_node *x = plait_rewritten(r, old->operands[0]);
    plait_rewrite_as(r, old, plait_expand_floor_div(r->b, x, old->immediate, old->low < 0));
  } else if (plait_node_has_trait(old, PLAIT_K_MATH)) {
    plait_node **operands = plait_rewritten_all(r, old->operand_count, old->operands);
    plait_rewrite_as(r, old, plait_math_expand(r->b, old->op, operands));
  } else if (plait_node_is_access(old) && old->operands[1]->op == PLAIT_K_AFFINE) {
    expand_access(r, old);
  } else {
    return false;
  }
  return true;
}

plait_kernel *plait_kernel_legalize(plait_arena *arena, const plait_kernel *kernel) {
  plait_rewriter r;
  plait_rewriter_init(&r, arena, kernel, expand);
  return plait_rewriter_run(&r);
}
