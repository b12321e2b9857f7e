/* A scatter applies its updates in order, on one thread. If they only accumulate, it can be cut
 * into runs that each go to a copy of the target. The run becomes a batching dimension, which is
 * parallel, and the copies are combined at the end. */
#include "compiler/prepare/prepare.h"
#include "ir/combiner.h"
#include "ir/dimensions.h"
#include "ir/rewrite.h"

/* Costs are in elements of a vector loop. */
enum {
  WINDOW_COST = 8, /* of the shortest window */
  COPY_COST = 4,   /* of each element of a copy of the target, with a margin */
  SHORTEST_RUN = 1 << 17,
  MOST_RUNS = 32,
};

/* Whether the first dimensions of the updates and of the indices count windows, and nothing else
 * lets threads share the work. */
static bool is_one_sequence(const plait_op *op) {
  plait_piece_dim along[PLAIT_MAX_RANK];
  plait_indexing_dims(op, along);
  for (int i = 0; i < op->operands.count; i++) {
    int rank = plait_operand(op, i)->shape.rank;
    if (!rank || rank == PLAIT_MAX_RANK) return false;
  }
  return along[0].in_indices == 0 && !plait_op_ints(op, PLAIT_ATTR_INPUT_BATCHING_DIMS).count;
}

static int64_t count_runs(const plait_op *op) {
  plait_shape updates = plait_operand(op, 2)->shape;
  int64_t count = plait_shape_count(updates), window = 1;
  PLAIT_EACH (d, plait_op_ints(op, PLAIT_ATTR_UPDATE_WINDOW_DIMS)) window *= updates.dims[d];
  int64_t target = plait_shape_count(plait_operand(op, 0)->shape);
  if (!count || !target) return 1;

  int64_t cost = plait_saturating_mul(count / window, plait_max(window, WINDOW_COST));
  int64_t most = plait_min(cost / COPY_COST / target, cost / SHORTEST_RUN);
  most = plait_min(most, count / target); /* the copies take no more memory than the updates */
  int64_t runs = 1;
  while (2 * runs <= plait_min(plait_min(most, MOST_RUNS), updates.dims[0])) runs *= 2;
  return runs;
}

/* The first `runs * length` along dimension 0, with that dimension as two. */
static plait_value *in_runs(plait_builder *b, plait_value *x, int64_t runs, int64_t length) {
  int64_t dims[PLAIT_MAX_RANK] = {runs, length};
  for (int d = 1; d < x->shape.rank; d++) dims[d + 1] = x->shape.dims[d];
  if (runs * length < x->shape.dims[0]) x = plait_build_slice_along(b, x, 0, 0, runs * length);
  return plait_build_reshape(b, x, (plait_ints){dims, x->shape.rank + 1});
}

/* Copies of the target, or of the identity if the target must count only once. */
static plait_value *start_copies(plait_builder *b, plait_opcode code, plait_value *target,
                                 int64_t runs) {
  int rank = target->shape.rank;
  int64_t dims[PLAIT_MAX_RANK] = {runs}, placement[PLAIT_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    dims[d + 1] = target->shape.dims[d];
    placement[d] = d + 1;
  }
  if (!plait_counts_repeats(code)) {
    return plait_build_broadcast(b, target, (plait_ints){dims, rank + 1},
                                 (plait_ints){placement, rank});
  }
  plait_shape shape = plait_shape_make(b->module->arena, target->shape.element, rank + 1, dims);
  if (code == PLAIT_OP_MULTIPLY) return plait_build_filled(b, shape, 1);
  if (!plait_element_is_complex(shape.element)) return plait_build_filled(b, shape, -0.0);
  return plait_build_unary(b, PLAIT_OP_NEGATE, plait_build_filled(b, shape, 0));
}

static plait_op *scatter_like(plait_builder *b, const plait_op *model, plait_values operands) {
  plait_op *op = plait_build_like(b, model, operands);
  op->regions.items[0] = plait_block_clone(b->module, model->regions.items[0]);
  return op;
}

static plait_value *scatter_runs(plait_builder *b, const plait_op *model, plait_values operands) {
  static const plait_attr_key lists[] = {PLAIT_ATTR_UPDATE_WINDOW_DIMS,
                                         PLAIT_ATTR_INSERTED_WINDOW_DIMS,
                                         PLAIT_ATTR_SCATTER_DIMS_TO_OPERAND_DIMS};
  plait_module *module = b->module;
  plait_op *op = scatter_like(b, model, operands);
  for (size_t i = 0; i < PLAIT_COUNT_OF(lists); i++) {
    PLAIT_EACH (d, plait_op_ints(model, lists[i]))
      plait_op_set_item(module, op, lists[i], d_at, d + 1);
  }
  plait_op_set_int(module, op, PLAIT_ATTR_INDEX_VECTOR_DIM,
                   plait_op_int(model, PLAIT_ATTR_INDEX_VECTOR_DIM) + 1);
  plait_op_set_ints(module, op, PLAIT_ATTR_INPUT_BATCHING_DIMS, PLAIT_INTS(0));
  plait_op_set_ints(module, op, PLAIT_ATTR_SCATTER_INDICES_BATCHING_DIMS, PLAIT_INTS(0));
  return plait_build_finish(b, op, operands.items[0]->shape);
}

static bool split(plait_builder *b, plait_op *op) {
  if (op->code != PLAIT_OP_SCATTER) return false;
  plait_opcode code = plait_region_lone_op(op->regions.items[0]);
  if (code == PLAIT_OP_COUNT || !is_one_sequence(op)) return false;
  plait_value *total = plait_operand(op, 0), *indices = plait_operand(op, 1);
  plait_value *updates = plait_operand(op, 2);
  int64_t runs = count_runs(op), windows = updates->shape.dims[0], length = windows / runs;
  if (runs == 1 || plait_result(op, 0)->shape.element != total->shape.element) return false;
  /* Complex products have no identity: an infinity times 1 + 0i has a NaN in it. */
  if (code == PLAIT_OP_MULTIPLY && plait_element_is_complex(total->shape.element)) return false;

  plait_value *operands[] = {start_copies(b, code, total, runs), NULL, NULL};
  for (int i = 1; i < 3; i++) operands[i] = in_runs(b, plait_operand(op, i), runs, length);
  plait_value *copies = scatter_runs(b, op, (plait_values){operands, 3});
  for (int64_t run = 0; run < runs; run++) {
    plait_value *copy = plait_build_slice_along(b, copies, 0, run, run + 1);
    total = plait_build_binary(b, code, total,
                               plait_build_reshape(b, copy, plait_shape_dims(total->shape)));
  }
  if (runs * length == windows) return plait_replace(op, total);

  indices = plait_build_slice_along(b, indices, 0, runs * length, windows);
  updates = plait_build_slice_along(b, updates, 0, runs * length, windows);
  plait_op *rest = scatter_like(b, op, PLAIT_VALUES(total, indices, updates));
  return plait_replace(op, plait_build_finish(b, rest, total->shape));
}

plait_status plait_split_scatters(plait_module *module) {
  plait_rewrite(module, module->main->body, split, NULL);
  return NULL;
}
