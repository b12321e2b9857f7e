#include "compiler/prepare/prepare.h"
#include "ir/combiner.h"
#include "ir/rewrite.h"

enum {
  CHUNK_SPAN = 8192,      /* the elements that one row of partial results should cover */
  FEWEST_TERMS = 16,      /* in a partial result, or it saves too little */
  SMALLEST_SPLIT = 32768, /* of reductions down columns, in elements */
};

/* A partial reduction covers `chunk` steps along `dim`, and the reduced dimensions after it. */
typedef struct {
  int dim;
  int64_t chunk;
} cut;

static bool wants_split(const plait_op *op) {
  plait_shape shape = plait_operand(op, 0)->shape;
  int64_t count = plait_shape_count(shape), outputs = plait_shape_count(plait_result(op, 0)->shape);
  if (count <= CHUNK_SPAN || !plait_reduce_may_repeat_initial(op)) return false;
  PLAIT_EACH (result, op->results) {
    if (result->shape.element != plait_operand(op, result_at)->shape.element) return false;
  }

  int first = 0;
  while (shape.dims[first] == 1) first++;
  bool runs_down_columns = plait_ints_contain(plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), first);
  return count / outputs > CHUNK_SPAN || (runs_down_columns && count >= SMALLEST_SPLIT);
}

/* A divisor of `size` within a factor of two of `wanted`, or else `wanted` itself. */
static int64_t nearby_divisor(int64_t size, int64_t wanted) {
  for (int64_t step = 0; step < wanted; step++) {
    if (2 * step <= wanted && size % (wanted - step) == 0) return wanted - step;
    if (size % (wanted + step) == 0) return wanted + step;
  }
  return wanted;
}

static bool find_cut(const plait_op *op, cut *found) {
  plait_shape shape = plait_operand(op, 0)->shape;
  int64_t terms = 1;
  for (int d = shape.rank - 1; d >= 0; d--) {
    if (shape.dims[d] == 1 || !plait_ints_contain(plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), d)) {
      continue;
    }
    int64_t span = plait_dims_product(shape, d + 1, shape.rank);
    int64_t wanted = plait_max(CHUNK_SPAN / span, plait_ceil_div(FEWEST_TERMS, terms));
    if (wanted == 1 || shape.dims[d] > 2 * wanted) {
      *found = (cut){d, nearby_divisor(shape.dims[d], wanted)};
      return shape.rank < PLAIT_MAX_RANK;
    }
    terms *= shape.dims[d];
  }
  return false;
}

/* A reduce like `model`, of other inputs along other dimensions. */
static plait_values reduce_like(plait_builder *b, const plait_op *model, plait_values inputs,
                                plait_ints dimensions) {
  plait_module *module = b->module;
  plait_op *op = plait_build_start(b, PLAIT_OP_REDUCE, inputs);
  for (int i = inputs.count; i < model->operands.count; i++) {
    PLAIT_PUSH(module->arena, op->operands, plait_operand(model, i));
  }
  PLAIT_PUSH(module->arena, op->regions, plait_block_clone(module, model->regions.items[0]));
  plait_op_set_ints(module, op, PLAIT_ATTR_DIMENSIONS, dimensions);

  plait_shape from = plait_operand(op, 0)->shape;
  int64_t dims[PLAIT_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < from.rank; d++) {
    if (!plait_ints_contain(dimensions, d)) dims[rank++] = from.dims[d];
  }
  PLAIT_EACH (input, inputs) {
    plait_op_add_result(module, op,
                        plait_shape_make(module->arena, input->shape.element, rank, dims));
  }
  plait_build_append(b, op);

  plait_values results = {0};
  PLAIT_EACH (result, op->results) PLAIT_PUSH(module->arena, results, plait_current(result));
  return results;
}

/* The results of `chunks` chunks from `start` on. They keep the dimensions up to the cut. */
static plait_values reduce_chunks(plait_builder *b, const plait_op *op, cut at, int64_t start,
                                  int64_t chunks) {
  plait_shape shape = plait_operand(op, 0)->shape;
  int64_t dims[PLAIT_MAX_RANK], reduced[PLAIT_MAX_RANK];
  int reduced_count = 0;
  for (int d = 0; d < shape.rank; d++) {
    dims[d < at.dim ? d : d + 1] = shape.dims[d];
    if (d >= at.dim && plait_ints_contain(plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), d)) {
      reduced[reduced_count++] = d + 1;
    }
  }
  dims[at.dim] = chunks;
  dims[at.dim + 1] = at.chunk;

  plait_values inputs = {0};
  for (int i = 0; i < op->results.count; i++) {
    plait_value *part = plait_operand(op, i);
    if (chunks * at.chunk < shape.dims[at.dim]) {
      part = plait_build_slice_along(b, part, at.dim, start, start + chunks * at.chunk);
    }
    PLAIT_PUSH(b->module->arena, inputs,
               plait_build_reshape(b, part, (plait_ints){dims, shape.rank + 1}));
  }
  return reduce_like(b, op, inputs, (plait_ints){reduced, reduced_count});
}

/* The driver offers the last reduction here again, to be cut in its turn if it is still long. */
static bool split(plait_builder *b, plait_op *op) {
  cut at;
  if (op->code != PLAIT_OP_REDUCE || !wants_split(op) || !find_cut(op, &at)) return false;

  int64_t size = plait_operand(op, 0)->shape.dims[at.dim], left_over = size % at.chunk;
  plait_values partial = reduce_chunks(b, op, at, 0, size / at.chunk);
  if (left_over) {
    plait_values rest = reduce_chunks(b, op, (cut){at.dim, left_over}, size - left_over, 1);
    assert(rest.count == partial.count);
    PLAIT_EACH (last, rest) {
      partial.items[last_at] =
          plait_build_concatenate(b, PLAIT_VALUES(partial.items[last_at], last), at.dim);
    }
  }

  int64_t outer[PLAIT_MAX_RANK];
  int count = 0;
  for (int d = 0; d <= at.dim; d++) {
    if (plait_ints_contain(plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), d)) outer[count++] = d;
  }
  return plait_replace_all(op, reduce_like(b, op, partial, (plait_ints){outer, count}));
}

plait_status plait_split_reductions(plait_module *module) {
  plait_rewrite(module, module->main->body, split, NULL);
  return NULL;
}
