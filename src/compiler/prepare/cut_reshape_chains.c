/* The simplifier merges reshapes, but they meet again when a barrier or an idle collective between
 * them goes. The plan never stores a reshape, so nothing else would bound how deep it recurses. */
#include "compiler/prepare/prepare.h"
#include "ir/rewrite.h"

enum { LONGEST_CHAIN = 16 };

static bool cut_chain(plait_builder *b, plait_op *op) {
  (void)b;
  if (op->code != PLAIT_OP_RESHAPE) return false;
  plait_value *source = plait_operand(op, 0);
  int length = 1;
  for (; plait_made_by(source, PLAIT_OP_RESHAPE); length++) source = plait_operand(source->op, 0);
  if (length > LONGEST_CHAIN) op->operands.items[0] = source;
  return false;
}

plait_status plait_cut_reshape_chains(plait_module *module) {
  plait_rewrite(module, module->main->body, cut_chain, NULL);
  return NULL;
}
