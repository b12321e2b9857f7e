/* Moves a sum across devices out of a loop that only accumulates it, as one over gradients does.
 *
 * `state += all_reduce(x)` becomes `state += x`, with the state starting from zero. After the loop
 * it is reduced once and added to its real initial value. The sum may be reshaped, transposed or
 * scaled on its way to the state, provided that nothing else reads any value on that way. */
#include "ir/collectives.h"
#include "ir/combiner.h"
#include "ir/rewrite.h"
#include "spmd/spmd.h"

/* The builder's context: how often each value is used, by id. It grows with the program. */
typedef PLAIT_LIST(int) use_counts;

static int *uses_of(const plait_builder *b, const plait_value *value) {
  use_counts *counts = b->context;
  while (counts->count <= value->id) PLAIT_PUSH(b->module->arena, *counts, 1);
  return &counts->items[value->id];
}

static bool has_one_use(const plait_builder *b, const plait_value *value) {
  return *uses_of(b, value) == 1;
}

static bool sums_across_devices(const plait_op *op) {
  return op->code == PLAIT_OP_ALL_REDUCE &&
         plait_region_lone_op(op->regions.items[0]) == PLAIT_OP_ADD;
}

/* By the op's address. */
static plait_table sums_in(plait_arena *arena, const plait_block *block) {
  plait_table sums = {0};
  PLAIT_EACH (op, block->ops) {
    if (sums_across_devices(op)) plait_table_add(arena, &sums, (uintptr_t)op, op);
  }
  return sums;
}

/* The operand that an op only moves or scales, or NULL. */
static plait_value **linear_operand(const plait_op *op) {
  plait_value **operands = op->operands.items;
  if (op->code == PLAIT_OP_RESHAPE || op->code == PLAIT_OP_TRANSPOSE) return operands;
  if (op->code == PLAIT_OP_MULTIPLY && plait_is_splat(operands[0])) return operands + 1;
  bool scales = op->code == PLAIT_OP_MULTIPLY ||
                (op->code == PLAIT_OP_DIVIDE && plait_element_is_float(operands[0]->shape.element));
  return scales && plait_is_splat(operands[1]) ? operands : NULL;
}

/* Follows a term back to the place that holds the one of those sums from which it alone comes. */
static plait_value **find_sum(const plait_builder *b, const plait_table *sums, plait_value **term) {
  for (; term && (*term)->op && has_one_use(b, *term); term = linear_operand((*term)->op)) {
    if (plait_table_find(sums, (uintptr_t)(*term)->op, NULL, NULL)) return term;
  }
  return NULL;
}

/* For state that nothing in the loop reads but the one add that makes its next value. */
static plait_value **find_accumulated_sum(const plait_builder *b, const plait_table *sums,
                                          const plait_op *loop, int at) {
  const plait_block *condition = loop->regions.items[0], *body = loop->regions.items[1];
  const plait_value *state = body->parameters.items[at], *next = body->results.items[at];
  const plait_op *add = plait_made_by(next, PLAIT_OP_ADD);
  if (!add || !has_one_use(b, next) || !has_one_use(b, state) ||
      *uses_of(b, condition->parameters.items[at]))
    return NULL;
  if (plait_operand(add, 0) != state && plait_operand(add, 1) != state) return NULL;
  return find_sum(b, sums, &add->operands.items[plait_operand(add, 0) == state]);
}

static void remove_unused_sums(const plait_builder *b, plait_block *block) {
  int kept = 0;
  PLAIT_EACH (op, block->ops) {
    if (!sums_across_devices(op) || *uses_of(b, plait_result(op, 0))) block->ops.items[kept++] = op;
  }
  block->ops.count = kept;
}

static bool defer_sums(plait_builder *b, plait_op *op) {
  if (op->code != PLAIT_OP_WHILE) return false;
  plait_arena *arena = b->module->arena;
  plait_builder plain = {b->module, b->block, b->location};
  plait_table candidates = sums_in(arena, op->regions.items[1]);
  plait_op *loop = NULL, **sums = PLAIT_NEW_ARRAY(arena, plait_op *, op->results.count);
  PLAIT_EACH (result, op->results) {
    plait_value **sum = find_accumulated_sum(b, &candidates, op, result_at);
    if (!sum) continue;
    if (!loop) loop = plait_build_like(&plain, op, op->operands);
    sums[result_at] = (*sum)->op;
    *uses_of(b, *sum) = 0;
    *sum = plait_operand(sums[result_at], 0);
    loop->operands.items[result_at] = plait_build_filled(&plain, result->shape, 0);
  }
  if (!loop) return false;
  remove_unused_sums(b, op->regions.items[1]);

  PLAIT_EACH (result, op->results) plait_op_add_result(b->module, loop, result->shape);
  plait_build_append(&plain, loop);
  PLAIT_EACH (result, op->results) {
    plait_value *value = plait_result(loop, result_at);
    if (sums[result_at]) {
      value = plait_build_all_reduce(&plain, value, PLAIT_OP_ADD, plait_op_groups(sums[result_at]));
      value = plait_build_binary(&plain, PLAIT_OP_ADD, plait_operand(op, result_at), value);
    }
    int count = *uses_of(b, result);
    *uses_of(b, value) = count;
    result->replacement = value;
  }
  return true;
}

plait_status plait_defer_sums(plait_module *module) {
  if (plait_module_device_count(module) == 1) return NULL;
  use_counts all = {plait_count_uses(module, module->main->body), module->value_count};
  plait_rewrite(module, module->main->body, defer_sums, &all);
  return NULL;
}
