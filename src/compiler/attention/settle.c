/* Leaves only attention ops that the device takes. */
#include <string.h>

#include "compiler/attention/attention.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

bool plait_build_attention_for(plait_builder *b, const plait_device *device,
                               plait_attention_parts *parts, plait_element element,
                               bool gives_bias_gradient) {
  /* Gradients are sums of many tiles, which a device may want to keep in f32. */
  bool may_widen = plait_attention_is_backward(parts) && plait_elements[element].bits < 32;
  for (int widens = 0; widens <= may_widen; widens++) {
    plait_builder trial = {b->module, plait_block_create(b->module), b->location};
    plait_attention_parts built = *parts;
    plait_op *op =
        plait_build_attention(&trial, &built, widens ? PLAIT_F32 : element, gives_bias_gradient);
    if (!plait_device_takes_attention(b->module->arena, device, op)) continue;
    PLAIT_PUSH(b->module->arena, b->block->ops, op);
    *parts = built;
    return true;
  }
  return false;
}

static plait_value *with_one_batch_dim(plait_builder *b, plait_value *x, int batch_rank) {
  int64_t dims[PLAIT_MAX_RANK] = {1};
  for (int d = 0; d < batch_rank; d++) dims[0] *= x->shape.dims[d];
  int rest = x->shape.rank - batch_rank;
  memcpy(dims + 1, x->shape.dims + batch_rank, (size_t)rest * sizeof *dims);
  return plait_build_reshape(b, x, (plait_ints){dims, rest + 1});
}

typedef struct {
  const plait_device *device;
  bool uses_routines;
  const int *use_counts;
} settler;

static bool settle_op(plait_builder *b, plait_op *op) {
  if (op->code != PLAIT_OP_ATTENTION) return false;
  const settler *s = b->context;
  plait_attention_parts parts = plait_attention_parts_of(op);
  plait_ints roles = plait_op_ints(op, PLAIT_ATTR_ROLES);
  int batch_rank = plait_attention_batch_rank(&parts);
  PLAIT_EACH (operand, op->operands) {
    parts.tensors[roles.items[operand_at]] = with_one_batch_dim(b, operand, batch_rank);
  }

  const plait_value *bias_gradient = parts.tensors[PLAIT_ATTENTION_BIAS_GRADIENT];
  bool gives_bias_gradient = bias_gradient && s->use_counts[bias_gradient->id];
  if (bias_gradient && !gives_bias_gradient) op->results.count--;
  parts.tensors[PLAIT_ATTENTION_BIAS_GRADIENT] = NULL;
  if (!s->uses_routines ||
      !plait_build_attention_for(b, s->device, &parts, plait_result(op, 0)->shape.element,
                                 gives_bias_gradient)) {
    plait_expand_attention(b, &parts);
  }
  PLAIT_EACH (result, op->results) {
    plait_value *x = parts.tensors[roles.items[op->operands.count + result_at]];
    result->replacement = plait_build_convert(
        b, plait_build_reshape(b, x, plait_shape_dims(result->shape)), result->shape.element);
  }
  return true;
}

/* What a program has. */
typedef struct {
  const int *use_counts;
  bool has_backward_dropout, has_forward_to_repeat;
} survey;

static void survey_block(const plait_block *block, survey *found) {
  PLAIT_EACH (op, block->ops) {
    PLAIT_EACH (region, op->regions) survey_block(region, found);
    if (op->code != PLAIT_OP_ATTENTION) continue;
    plait_attention_parts parts = plait_attention_parts_of(op);
    if (!parts.tensors[PLAIT_ATTENTION_SEEDS]) continue;
    found->has_backward_dropout |= plait_attention_is_backward(&parts);
    found->has_forward_to_repeat |=
        !found->use_counts[parts.tensors[PLAIT_ATTENTION_STATISTICS]->id];
  }
}

static bool use_shared_count(plait_builder *b, plait_op *op) {
  return op->code == PLAIT_OP_EXECUTION_COUNT && plait_replace(op, b->context);
}

/* A forward pass that keeps no statistics, in a program with a backward pass, will be run again for
 * them. Nothing links the two runs, and loops may put any number of others between them, so only
 * one count for the whole execution gives both the same mask. */
static void share_counts_if_repeated(plait_module *module) {
  plait_block *body = module->main->body;
  survey found = {plait_count_uses(module, body)};
  survey_block(body, &found);
  if (!found.has_backward_dropout || !found.has_forward_to_repeat) return;

  plait_builder start = {module, plait_block_create(module)};
  plait_op *op = plait_build_start(&start, PLAIT_OP_EXECUTION_COUNT, (plait_values){0});
  plait_rewrite(module, body, use_shared_count,
                plait_build_finish(&start, op, (plait_shape){PLAIT_U32}));
  PLAIT_EACH (each, body->ops) PLAIT_PUSH(module->arena, start.block->ops, each);
  body->ops = start.block->ops;
}

static bool has_op(const plait_block *block, plait_opcode code) {
  PLAIT_EACH (op, block->ops) {
    if (op->code == code) return true;
    PLAIT_EACH (region, op->regions) {
      if (has_op(region, code)) return true;
    }
  }
  return false;
}

plait_status plait_settle_attention(plait_module *module, const plait_device *device,
                                    bool uses_routines) {
  plait_block *body = module->main->body;
  bool has_ops = has_op(body, PLAIT_OP_ATTENTION);
  if (has_ops && has_op(body, PLAIT_OP_EXECUTION_COUNT)) share_counts_if_repeated(module);
  bool has_found = uses_routines && plait_find_attention(module, device);
  if (has_ops) {
    settler s = {device, uses_routines, plait_count_uses(module, body)};
    plait_rewrite(module, body, settle_op, &s);
  }
  if (!has_ops && !has_found) return NULL;

  /* Merging would undo what barriers kept apart. */
  PLAIT_TRY(plait_simplify(module));
  return plait_remove_dead_code(module);
}
