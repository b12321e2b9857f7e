#include "compiler/prepare/prepare.h"
#include "ir/loops.h"
#include "ir/rewrite.h"

enum { SMALLEST_SKIPPED = 64 * 1024 }; /* in bytes; less may live in registers, and costs little */

/* Whether the loop writes one row of the carry in each turn, every row once, and never reads it. */
static bool stacks_rows(const int *uses, const plait_op *loop, int at) {
  const plait_block *condition = loop->regions.items[0], *body = loop->regions.items[1];
  const plait_value *stack = body->parameters.items[at], *next = body->results.items[at];
  const plait_op *update = plait_made_by(next, PLAIT_OP_DYNAMIC_UPDATE_SLICE);
  if (!update || plait_operand(update, 0) != stack || uses[stack->id] != 1 || uses[next->id] != 1 ||
      uses[condition->parameters.items[at]->id]) {
    return false;
  }
  int64_t trips = plait_trip_count(loop);
  plait_shape row = plait_operand(update, 1)->shape;
  return stack->shape.dims[0] == trips && row.dims[0] == 1 &&
         plait_shape_count(row) * trips == plait_shape_count(stack->shape) &&
         plait_counts_every_turn(loop, plait_operand(update, 2));
}

static bool skip_fills(plait_builder *b, plait_op *loop) {
  if (loop->code != PLAIT_OP_WHILE) return false;
  PLAIT_EACH (initial, loop->operands) {
    if (plait_shape_bytes(initial->shape) < SMALLEST_SKIPPED ||
        !stacks_rows(b->context, loop, initial_at)) {
      continue;
    }
    plait_value *unread = plait_build_filled(b, initial->shape, 0);
    plait_op_set_int(b->module, unread->op, PLAIT_ATTR_IS_UNREAD, true);
    loop->operands.items[initial_at] = unread;
  }
  return false;
}

plait_status plait_skip_fills(plait_module *module) {
  plait_block *body = module->main->body;
  plait_rewrite(module, body, skip_fills, plait_count_uses(module, body));
  return NULL;
}
