/* A line is cut into chunks, each of which is scanned alone. A scan of the chunks' totals then says
 * what comes before each. The driver offers that scan here again, to be cut in its turn. */
#include "compiler/prepare/prepare.h"
#include "ir/combiner.h"
#include "ir/rewrite.h"

enum { CHUNK = 32, ENOUGH_LINES = 1 << 13 };

typedef struct {
  plait_builder *b;
  const plait_op *op;
  int dim;
  bool reverse;
} scan;

/* Narrow floats are summed in f32, which chunks would round in between. */
static bool wants_split(const plait_op *op) {
  if (op->code != PLAIT_OP_CUMULATIVE || op->results.count != 1) return false;
  plait_shape shape = plait_operand(op, 0)->shape;
  const plait_block *region = op->regions.items[0];
  int64_t length = shape.dims[plait_op_int(op, PLAIT_ATTR_DIMENSION)];
  int64_t count = plait_shape_count(shape);
  bool is_narrow = plait_element_is_float(shape.element) && plait_elements[shape.element].bits < 32;
  bool can_restart = plait_counts_repeats(plait_region_lone_op(region))
                         ? !is_narrow
                         : plait_reduce_may_repeat_initial(op);
  return can_restart && count && length > 4 * CHUNK && count / length < ENOUGH_LINES &&
         shape.rank < PLAIT_MAX_RANK && region->results.items[0]->shape.element == shape.element;
}

static plait_op *start_with_region(const scan *s, plait_opcode code, plait_values operands) {
  plait_op *op = plait_build_start(s->b, code, operands);
  PLAIT_PUSH(s->b->module->arena, op->regions,
             plait_block_clone(s->b->module, s->op->regions.items[0]));
  return op;
}

static plait_value *scan_along(const scan *s, plait_value *x, plait_value *initial, int dim) {
  plait_op *op = start_with_region(s, PLAIT_OP_CUMULATIVE, PLAIT_VALUES(x, initial));
  plait_op_set_int(s->b->module, op, PLAIT_ATTR_DIMENSION, dim);
  plait_op_set_int(s->b->module, op, PLAIT_ATTR_REVERSE, s->reverse);
  return plait_build_finish(s->b, op, x->shape);
}

/* Adds elements where the scan starts and where it ends. A negative number takes some away. */
static plait_value *extend(const scan *s, plait_value *x, plait_value *padding, int64_t at_start,
                           int64_t at_end) {
  int64_t low[PLAIT_MAX_RANK] = {0}, high[PLAIT_MAX_RANK] = {0};
  low[s->dim] = s->reverse ? at_end : at_start;
  high[s->dim] = s->reverse ? at_start : at_end;
  return at_start || at_end ? plait_build_pad(s->b, x, padding, low, high) : x;
}

/* What each chunk starts from, in the shape of the chunks. */
static plait_value *carry_between(const scan *s, plait_value *chunks) {
  plait_value *initial = plait_operand(s->op, 1);
  int64_t last = s->reverse ? 0 : CHUNK - 1, dims[PLAIT_MAX_RANK], placement[PLAIT_MAX_RANK];
  int rank = chunks->shape.rank - 1;
  for (int d = 0; d < rank; d++) {
    placement[d] = d <= s->dim ? d : d + 1;
    dims[d] = chunks->shape.dims[placement[d]];
  }
  plait_value *totals = plait_build_slice_along(s->b, chunks, s->dim + 1, last, last + 1);
  totals = plait_build_reshape(s->b, totals, (plait_ints){dims, rank});
  plait_value *before = extend(s, scan_along(s, totals, initial, s->dim), initial, 1, -1);
  return plait_build_broadcast(s->b, before, plait_shape_dims(chunks->shape),
                               (plait_ints){placement, rank});
}

static bool split(plait_builder *b, plait_op *op) {
  if (!wants_split(op)) return false;
  scan s = {b, op, (int)plait_op_int(op, PLAIT_ATTR_DIMENSION),
            plait_op_int(op, PLAIT_ATTR_REVERSE)};
  plait_value *x = plait_operand(op, 0), *seed = plait_operand(op, 1);
  plait_opcode code = plait_region_lone_op(op->regions.items[0]);
  if (plait_counts_repeats(code))
    seed = plait_build_filled(b, seed->shape, code == PLAIT_OP_MULTIPLY);

  int64_t length = x->shape.dims[s.dim], spare = plait_round_up(length, CHUNK) - length;
  x = extend(&s, x, seed, 0, spare);
  int64_t dims[PLAIT_MAX_RANK];
  for (int d = 0; d < x->shape.rank; d++) dims[d <= s.dim ? d : d + 1] = x->shape.dims[d];
  dims[s.dim] /= CHUNK;
  dims[s.dim + 1] = CHUNK;
  plait_value *chunks = plait_build_reshape(b, x, (plait_ints){dims, x->shape.rank + 1});
  chunks = scan_along(&s, chunks, seed, s.dim + 1);

  /* The region may not commute, and in a reversed scan the carry comes from the right. */
  plait_value *sides[2];
  sides[s.reverse] = carry_between(&s, chunks);
  sides[!s.reverse] = chunks;
  plait_op *join = start_with_region(&s, PLAIT_OP_MAP, (plait_values){sides, 2});
  plait_value *whole = plait_build_reshape(b, plait_build_finish(b, join, chunks->shape),
                                           plait_shape_dims(x->shape));
  return plait_replace(op, extend(&s, whole, seed, 0, -spare));
}

plait_status plait_split_scans(plait_module *module) {
  plait_rewrite(module, module->main->body, split, NULL);
  return NULL;
}
