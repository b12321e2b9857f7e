/* A loop that computes a large value from other positions of its old self, as a stencil does,
 * cannot work in place, and so copies the value back after every turn. Two turns in one body write
 * there and back again instead. */
#include "compiler/prepare/prepare.h"
#include "ir/dimensions.h"
#include "ir/loops.h"
#include "ir/rewrite.h"
#include "lower/op.h"

enum {
  SMALLEST_COPY = 64 * 1024, /* in bytes */
  LONGEST_BODY = 256,        /* in ops, which are all compiled twice */
};

static bool is_rebuilt_carry(const plait_block *body, const plait_value *value) {
  if (value->position >= body->parameters.count || body->parameters.items[value->position] != value)
    return false;
  const plait_op *maker = body->results.items[value->position]->op;
  while (maker && maker->code == PLAIT_OP_DYNAMIC_UPDATE_SLICE) maker = plait_operand(maker, 0)->op;
  return plait_shape_bytes(value->shape) >= SMALLEST_COPY && maker &&
         !plait_op_updated_operands(maker);
}

static bool copies_its_state(const plait_block *body) {
  bool reads_around = false;
  PLAIT_EACH (op, body->ops) {
    if (plait_op_has_trait(op, PLAIT_CONTROL)) return false;
    bool shifts = op->code == PLAIT_OP_SLICE || op->code == PLAIT_OP_PAD ||
                  op->code == PLAIT_OP_CONCATENATE || op->code == PLAIT_OP_REDUCE_WINDOW ||
                  op->code == PLAIT_OP_GATHER;
    reads_around |= shifts && is_rebuilt_carry(body, plait_operand(op, 0));
  }
  return reads_around;
}

/* Appends a copy of the body, and returns the state after it. */
static plait_values take_turn(plait_builder *b, const plait_block *body, plait_values state) {
  return plait_build_splice(b, plait_block_clone(b->module, body), state.items);
}

static bool double_turns(plait_builder *outer, plait_op *loop) {
  if (loop->code != PLAIT_OP_WHILE || plait_op_has_effects(loop)) return false;
  const plait_block *body = loop->regions.items[1];
  int64_t trips = plait_trip_count(loop);
  if (trips < 4 || body->ops.count > LONGEST_BODY || !copies_its_state(body)) return false;

  if (trips % 2) loop->operands = take_turn(outer, body, loop->operands);
  plait_builder b = {outer->module, plait_block_create(outer->module), outer->location};
  PLAIT_EACH (parameter, body->parameters) plait_build_parameter(&b, parameter->shape);
  plait_build_return(&b, take_turn(&b, body, take_turn(&b, body, b.block->parameters)));
  loop->regions.items[1] = b.block;
  return false;
}

plait_status plait_alternate_buffers(plait_module *module) {
  plait_rewrite(module, module->main->body, double_turns, NULL);
  return NULL;
}
