#include "spmd/rules.h"

#include <string.h>

#include "ir/annotation.h"
#include "ir/attention.h"
#include "ir/combiner.h"
#include "ir/dimensions.h"
#include "ir/literal.h"

typedef struct {
  plait_arena *arena;
  const plait_op *op;
  plait_sharding_rule rule;
} describer;

static void add_tensor(describer *x, plait_value *value) {
  int *factors = PLAIT_NEW_ARRAY(x->arena, int, value->shape.rank);
  for (int d = 0; d < value->shape.rank; d++) factors[d] = PLAIT_WHOLE;
  PLAIT_PUSH(x->arena, x->rule.tensors, (plait_rule_tensor){value, factors});
}

static plait_shape shape_of(const describer *x, int tensor) {
  assert(x->rule.tensors.items);
  return x->rule.tensors.items[tensor].value->shape;
}

static int add_factor(describer *x, plait_factor_kind kind, int64_t size, int64_t parts) {
  PLAIT_PUSH(x->arena, x->rule.factors, (plait_factor){kind, size, parts});
  return x->rule.factors.count - 1;
}

static void put(describer *x, int tensor, int64_t d, int factor) {
  x->rule.tensors.items[tensor].factors[d] = factor;
}

/* A factor along dimension `d` of every result that has one. */
static int add_result_factor(describer *x, int64_t d, plait_factor_kind kind, int64_t parts) {
  int factor = add_factor(x, kind, shape_of(x, x->rule.operand_count).dims[d], parts);
  for (int t = x->rule.operand_count; t < x->rule.tensors.count; t++) {
    if (d < shape_of(x, t).rank) put(x, t, d, factor);
  }
  return factor;
}

/* A factor along dimension `d` of every tensor that has one. */
static void add_common_factor(describer *x, int d, plait_factor_kind kind, int64_t parts) {
  int factor = add_result_factor(x, d, kind, parts);
  for (int t = 0; t < x->rule.operand_count; t++) {
    if (d < shape_of(x, t).rank) put(x, t, d, factor);
  }
}

static int result_rank(const describer *x) {
  return shape_of(x, x->rule.operand_count).rank;
}

/* For ops that move dimensions about. Each dimension of the result gets a factor. */
static void describe_traced(describer *x) {
  for (int d = 0; d < result_rank(x); d++) add_result_factor(x, d, PLAIT_FACTOR_PASSES, 0);
  for (int t = 0; t < x->rule.operand_count; t++) {
    int sources[PLAIT_MAX_RANK];
    plait_op_passing_dims(x->op, t, sources);
    for (int d = 0; d < result_rank(x); d++) {
      if (sources[d] >= 0) put(x, t, sources[d], d);
    }
  }
}

static bool is_filled_with(const plait_value *value, double number) {
  while (plait_made_by(value, PLAIT_OP_BROADCAST_IN_DIM)) value = plait_operand(value->op, 0);
  return plait_made_by(value, PLAIT_OP_CONSTANT) &&
         plait_literal_is(plait_op_literal(value->op), number);
}

/* Whether every device may start from a reduction's initial values. */
static bool may_start_everywhere(const plait_op *op) {
  plait_opcode code = plait_region_lone_op(op->regions.items[0]);
  return plait_counts_repeats(code)
             ? is_filled_with(plait_operand(op, 1), code == PLAIT_OP_MULTIPLY)
             : plait_reduce_may_repeat_initial(op);
}

static void describe_reduced_dims(describer *x) {
  if (!may_start_everywhere(x->op)) return;
  plait_ints dimensions = plait_op_ints(x->op, PLAIT_ATTR_DIMENSIONS);
  if (dimensions.count > 1 && !plait_combiner_commutes(x->op->regions.items[0])) return;
  PLAIT_EACH (d, dimensions) {
    int factor = add_factor(x, PLAIT_FACTOR_REDUCED, shape_of(x, 0).dims[d], 0);
    for (int t = 0; t < x->op->results.count; t++) put(x, t, d, factor);
  }
}

static void add_contraction(describer *x, int64_t lhs, int64_t rhs) {
  int factor = add_factor(x, PLAIT_FACTOR_REDUCED, shape_of(x, 0).dims[lhs], 0);
  put(x, 0, lhs, factor);
  put(x, 1, rhs, factor);
}

static void describe_contracting_dims(describer *x) {
  plait_ints lhs = plait_op_ints(x->op, PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS);
  plait_ints rhs = plait_op_ints(x->op, PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS);
  for (int i = 0; i < lhs.count; i++) add_contraction(x, lhs.items[i], rhs.items[i]);
}

static int add_passage(describer *x, int operand, int64_t from, int64_t to, plait_factor about) {
  int factor = add_result_factor(x, to, about.kind, about.parts);
  put(x, operand, from, factor);
  return factor;
}

/* An operand with holes between its elements can be cut if they fall alike in every tile. */
static plait_factor shift_with_holes(int64_t result_size, int64_t dilation) {
  if (dilation == 1) return (plait_factor){PLAIT_FACTOR_SHIFTED};
  if (result_size % dilation) return (plait_factor){PLAIT_FACTOR_SHIFTED, .parts = 1};
  return (plait_factor){PLAIT_FACTOR_SHIFTED, .parts = result_size / dilation};
}

/* A kernel that is longer than the result, as in the gradient of weights, is the one to cut. */
static void describe_spatial_dim(describer *x, int at) {
  const plait_op *op = x->op;
  int64_t from = plait_op_ints(op, PLAIT_ATTR_INPUT_SPATIAL_DIMENSIONS).items[at],
          along = plait_op_ints(op, PLAIT_ATTR_KERNEL_SPATIAL_DIMENSIONS).items[at],
          to = plait_op_ints(op, PLAIT_ATTR_OUTPUT_SPATIAL_DIMENSIONS).items[at],
          dilation = plait_op_ints(op, PLAIT_ATTR_LHS_DILATION).items[at];
  int64_t taps = shape_of(x, 1).dims[along], size = shape_of(x, 2).dims[to];
  if (taps > size && size && dilation == 1 &&
      !plait_op_ints(op, PLAIT_ATTR_WINDOW_REVERSAL).items[at]) {
    int factor = add_factor(x, PLAIT_FACTOR_TAPS, taps, taps);
    put(x, 0, from, factor);
    put(x, 1, along, factor);
  } else if (taps) {
    add_passage(x, 0, from, to, shift_with_holes(size, dilation));
  }
}

/* Groups lead the output features, and the input's batch or features. */
static void describe_convolution(describer *x) {
  const plait_op *op = x->op;
  int64_t batch = plait_op_int(op, PLAIT_ATTR_INPUT_BATCH_DIMENSION),
          features = plait_op_int(op, PLAIT_ATTR_INPUT_FEATURE_DIMENSION),
          batch_groups = plait_op_int(op, PLAIT_ATTR_BATCH_GROUP_COUNT),
          feature_groups = plait_op_int(op, PLAIT_ATTR_FEATURE_GROUP_COUNT),
          groups = batch_groups * feature_groups;
  if (batch_groups == 1) {
    add_passage(x, 0, batch, plait_op_int(op, PLAIT_ATTR_OUTPUT_BATCH_DIMENSION),
                (plait_factor){PLAIT_FACTOR_PASSES});
  }
  int outputs = add_passage(x, 1, plait_op_int(op, PLAIT_ATTR_KERNEL_OUTPUT_FEATURE_DIMENSION),
                            plait_op_int(op, PLAIT_ATTR_OUTPUT_FEATURE_DIMENSION),
                            (plait_factor){PLAIT_FACTOR_PASSES, .parts = groups > 1 ? groups : 0});
  if (groups > 1) put(x, 0, batch_groups > 1 ? batch : features, outputs);
  if (feature_groups == 1)
    add_contraction(x, features, plait_op_int(op, PLAIT_ATTR_KERNEL_INPUT_FEATURE_DIMENSION));
  for (int at = 0; at < result_rank(x) - 2; at++) describe_spatial_dim(x, at);
}

/* Dimension `d` of the tensors that are indexed, and of the results if they are those, updated. */
static void add_indexed_dim(describer *x, int64_t d, int whole_count, bool updates) {
  int factor = add_factor(x, PLAIT_FACTOR_INDEXED, shape_of(x, 0).dims[d], 0);
  for (int i = 0; i < whole_count; i++) {
    put(x, i, d, factor);
    if (updates) put(x, x->rule.operand_count + i, d, factor);
  }
}

/* A large update at a fixed place is shifted there, like the operand of a pad. */
static void describe_dynamic_window(describer *x) {
  bool updates = x->op->code == PLAIT_OP_DYNAMIC_UPDATE_SLICE;
  plait_shape window = shape_of(x, updates ? 1 : x->rule.operand_count);
  int64_t starts[PLAIT_MAX_RANK];
  bool is_fixed = updates && plait_find_fixed_starts(x->op, starts);
  for (int d = 0; d < window.rank; d++) {
    if (window.dims[d] == shape_of(x, 0).dims[d]) {
      add_common_factor(x, d, PLAIT_FACTOR_PASSES, 0);
    } else if (is_fixed && 2 * window.dims[d] >= shape_of(x, 0).dims[d]) {
      add_common_factor(x, d, PLAIT_FACTOR_SHIFTED, 0);
    } else {
      add_indexed_dim(x, d, 1, updates);
    }
  }
}

/* The dimensions of a gather's result or a scatter's updates, which are tensors `pieces` on. */
static void describe_indexing(describer *x, int whole_count, int pieces) {
  const plait_op *op = x->op;
  bool is_gather = op->code == PLAIT_OP_GATHER;
  plait_shape whole = shape_of(x, 0), shape = shape_of(x, pieces);
  plait_piece_dim dims[PLAIT_MAX_RANK];
  plait_indexing_dims(op, dims);
  bool sums = !is_gather && plait_region_lone_op(op->regions.items[0]) == PLAIT_OP_ADD;

  uint64_t spanned = 0;
  for (int d = 0; d < shape.rank; d++) {
    int in_whole = dims[d].in_whole;
    if (in_whole >= 0 && (shape.dims[d] != 1 || whole.dims[in_whole] == 1))
      spanned |= (uint64_t)1 << in_whole;
    if (in_whole >= 0 ? whole.dims[in_whole] != shape.dims[d] : !is_gather && !sums) continue;
    bool is_reduced = !is_gather && in_whole < 0;
    int factor = add_factor(x, is_reduced ? PLAIT_FACTOR_REDUCED : PLAIT_FACTOR_PASSES,
                            shape.dims[d], is_reduced ? shape.dims[d] : 0);
    if (dims[d].in_indices >= 0) put(x, whole_count, dims[d].in_indices, factor);
    for (int i = 0; i < whole_count; i++) {
      put(x, pieces + i, d, factor);
      if (in_whole < 0) continue;
      put(x, i, in_whole, factor);
      if (!is_gather) put(x, x->rule.operand_count + i, in_whole, factor);
    }
  }

  plait_ints indexed = plait_op_ints(
      op, is_gather ? PLAIT_ATTR_START_INDEX_MAP : PLAIT_ATTR_SCATTER_DIMS_TO_OPERAND_DIMS);
  PLAIT_EACH (d, indexed) {
    if (!(spanned >> d & 1)) add_indexed_dim(x, d, whole_count, !is_gather);
  }
}

static bool classify_window(const plait_op *op, int d, plait_factor *factor) {
  int64_t size = plait_result(op, 0)->shape.dims[d];
  bool is_reversed;
  if (plait_op_scanned_dim(op, &is_reversed) == d) {
    factor->kind = PLAIT_FACTOR_SCANNED;
    return op->results.count == 1 && may_start_everywhere(op);
  }
  if (op->code == PLAIT_OP_CUMULATIVE || plait_window_is_trivial(op, d)) return true;
  if (op->code == PLAIT_OP_REDUCE_WINDOW) {
    *factor = shift_with_holes(size, plait_op_ints(op, PLAIT_ATTR_BASE_DILATIONS).items[d]);
    return true;
  }

  /* A select_and_scatter can be cut between windows that do not overlap. */
  const int64_t *padding = plait_op_ints(op, PLAIT_ATTR_PADDING).items + (ptrdiff_t)2 * d;
  int64_t stride = plait_op_ints(op, PLAIT_ATTR_WINDOW_STRIDES).items[d];
  factor->parts = plait_operand(op, 1)->shape.dims[d];
  return !padding[0] && !padding[1] && factor->parts * stride == size &&
         plait_op_ints(op, PLAIT_ATTR_WINDOW_DIMENSIONS).items[d] <= stride;
}

/* How an op that keeps its dimensions in order treats one of them. Returns false for whole. */
static bool classify_dim(const plait_op *op, int d, plait_factor *factor) {
  plait_shape from = plait_operand(op, 0)->shape, to = plait_result(op, 0)->shape;
  switch (op->code) {
    case PLAIT_OP_ALL_TO_ALL:
      return d != plait_op_int(op, PLAIT_ATTR_DIMENSION) &&
             d != plait_op_int(op, PLAIT_ATTR_CONCAT_DIMENSION);
    case PLAIT_OP_ALL_GATHER:
    case PLAIT_OP_REDUCE_SCATTER:
    case PLAIT_OP_SORT:
      return d != plait_op_int(op, PLAIT_ATTR_DIMENSION);
    case PLAIT_OP_ALL_REDUCE:
    case PLAIT_OP_COLLECTIVE_BROADCAST:
    case PLAIT_OP_COLLECTIVE_PERMUTE:
    case PLAIT_OP_SHARDING_CONSTRAINT:
      return true;
    case PLAIT_OP_CUMULATIVE:
    case PLAIT_OP_REDUCE_WINDOW:
    case PLAIT_OP_SELECT_AND_SCATTER:
      return classify_window(op, d, factor);
    case PLAIT_OP_FFT:
      return d < to.rank - plait_op_ints(op, PLAIT_ATTR_FFT_LENGTH).count;
    case PLAIT_OP_TOP_K:
      return d < to.rank - 1;
    case PLAIT_OP_HOUSEHOLDER_PRODUCT:
    case PLAIT_OP_LU:
    case PLAIT_OP_QR:
      return d < to.rank - 2;
    default:
      break;
  }

  int sources[PLAIT_MAX_RANK];
  plait_op_passing_dims(op, 0, sources);
  if (sources[d] == d) return true;
  factor->kind = PLAIT_FACTOR_SHIFTED;
  if (op->code == PLAIT_OP_REVERSE || plait_rotation_of(op)) factor->parts = to.dims[d];
  if (op->code == PLAIT_OP_PAD) {
    *factor =
        shift_with_holes(to.dims[d], plait_op_ints(op, PLAIT_ATTR_INTERIOR_PADDING).items[d] + 1);
    return true;
  }
  return d < from.rank && (op->code == PLAIT_OP_SLICE || op->code == PLAIT_OP_CONCATENATE ||
                           op->code == PLAIT_OP_REVERSE);
}

static void describe_in_order(describer *x) {
  for (int d = 0; d < result_rank(x); d++) {
    plait_factor factor = {PLAIT_FACTOR_PASSES};
    if (classify_dim(x->op, d, &factor)) add_common_factor(x, d, factor.kind, factor.parts);
  }
}

static bool has_factor(plait_rule_tensor tensor, int factor) {
  for (int d = 0; d < tensor.value->shape.rank; d++) {
    if (tensor.factors[d] == factor) return true;
  }
  return false;
}

/* Nothing tells a handler which tile it has, or sums what it makes. So whatever the rule says, only
 * a factor that leads from an operand to all the results is cut. */
static bool leads_through(const describer *x, int factor) {
  bool is_in_operand = false, is_in_result = false;
  PLAIT_EACH (tensor, x->rule.tensors) {
    bool has_it = has_factor(tensor, factor);
    if (tensor_at < x->rule.operand_count) {
      is_in_operand |= has_it;
    } else if (tensor.value->shape.element != PLAIT_TOKEN) {
      int64_t alias =
          plait_op_ints(x->op, PLAIT_ATTR_RESULT_ALIASES).items[tensor_at - x->rule.operand_count];
      if (!has_it || (alias >= 0 && !has_factor(x->rule.tensors.items[alias], factor)))
        return false;
      is_in_result = true;
    }
  }
  return is_in_operand && is_in_result;
}

static void describe_custom_call(describer *x) {
  const plait_attr *given = plait_op_find(x->op, PLAIT_ATTR_SHARDING_RULE);
  int next = 0;
  PLAIT_EACH (tensor, x->rule.tensors) {
    for (int d = 0; given && d < tensor.value->shape.rank; d++) {
      plait_rule_dim dim = plait_rule_dim_at(given->ints, next++);
      if (dim.factor < 0) continue;
      while (dim.factor >= x->rule.factors.count) add_factor(x, PLAIT_FACTOR_PASSES, 0, 0);
      plait_factor *factor = &x->rule.factors.items[dim.factor];
      bool is_repeated = has_factor(tensor, (int)dim.factor);
      if (!dim.passes || is_repeated) factor->kind = PLAIT_FACTOR_ALIKE;
      if (!is_repeated) tensor.factors[d] = (int)dim.factor;
      factor->size = factor->parts = dim.parts;
    }
  }
  for (int i = 0; i < x->rule.factors.count; i++) {
    if (!leads_through(x, i)) x->rule.factors.items[i].kind = PLAIT_FACTOR_ALIKE;
  }
}

/* Every head is a problem of its own. */
static void describe_attention(describer *x) {
  plait_attention_parts parts = plait_attention_parts_of(x->op);
  int batch_rank = plait_attention_batch_rank(&parts);
  for (int d = 0; d < batch_rank; d++) add_common_factor(x, d, PLAIT_FACTOR_PASSES, 0);

  plait_ints roles = plait_op_ints(x->op, PLAIT_ATTR_ROLES);
  for (const char *axis = "hg"; *axis; axis++) {
    int factor = add_factor(x, PLAIT_FACTOR_PASSES, plait_attention_size(&parts, *axis), 0);
    PLAIT_EACH (role, roles) {
      const char *axes = plait_attention_axes(role, parts.has_heads_first);
      put(x, role_at, batch_rank + (strchr(axes, *axis) - axes), factor);
    }
  }
}

static void describe(describer *x) {
  const plait_op *op = x->op;
  switch (op->code) {
    case PLAIT_OP_BROADCAST_IN_DIM:
    case PLAIT_OP_TRANSPOSE:
      describe_traced(x);
      break;
    case PLAIT_OP_REDUCE:
      describe_traced(x);
      describe_reduced_dims(x);
      break;
    case PLAIT_OP_DOT_GENERAL:
      describe_traced(x);
      describe_contracting_dims(x);
      break;
    case PLAIT_OP_CONVOLUTION:
      describe_convolution(x);
      break;
    case PLAIT_OP_DYNAMIC_SLICE:
    case PLAIT_OP_DYNAMIC_UPDATE_SLICE:
      describe_dynamic_window(x);
      break;
    case PLAIT_OP_GATHER:
      describe_indexing(x, 1, 2);
      break;
    case PLAIT_OP_SCATTER:
      describe_indexing(x, op->results.count, op->results.count + 1);
      break;
    case PLAIT_OP_ATTENTION:
      describe_attention(x);
      break;
    case PLAIT_OP_CUSTOM_CALL:
      describe_custom_call(x);
      break;
    default:
      if (op->operands.count && op->results.count && !plait_op_has_trait(op, PLAIT_EFFECTS))
        describe_in_order(x);
  }
}

plait_operand_range plait_linear_operands(const plait_op *op, const plait_sharding *shardings) {
  switch (op->code) {
    case PLAIT_OP_ADD:
    case PLAIT_OP_DYNAMIC_UPDATE_SLICE:
    case PLAIT_OP_SUBTRACT:
      return (plait_operand_range){0, 2};
    case PLAIT_OP_BROADCAST_IN_DIM:
    case PLAIT_OP_DYNAMIC_SLICE:
    case PLAIT_OP_GATHER:
    case PLAIT_OP_NEGATE:
    case PLAIT_OP_RESHAPE:
    case PLAIT_OP_REVERSE:
    case PLAIT_OP_SLICE:
    case PLAIT_OP_TRANSPOSE:
      return (plait_operand_range){0, 1};
    case PLAIT_OP_CONCATENATE:
      return (plait_operand_range){0, op->operands.count};
    case PLAIT_OP_SELECT:
      return (plait_operand_range){1, 3};
    case PLAIT_OP_REDUCE:
      return (plait_operand_range){0, plait_region_lone_op(op->regions.items[0]) == PLAIT_OP_ADD &&
                                          may_start_everywhere(op)};
    case PLAIT_OP_CONVERT:
    case PLAIT_OP_DIVIDE:
      return (plait_operand_range){0,
                                   plait_element_is_float(plait_operand(op, 0)->shape.element) &&
                                       plait_element_is_float(plait_result(op, 0)->shape.element)};
    case PLAIT_OP_MULTIPLY: {
      int which = plait_sharding_tiles(&shardings[plait_operand(op, 1)->id], PLAIT_UNREDUCED) > 1;
      return (plait_operand_range){which, which + 1};
    }
    default:
      return (plait_operand_range){0};
  }
}

int64_t plait_rotation_of(const plait_op *op) {
  if (op->code != PLAIT_OP_CONCATENATE || op->operands.count != 2) return 0;
  const plait_op *tail = plait_made_by(plait_operand(op, 0), PLAIT_OP_SLICE);
  const plait_op *head = plait_made_by(plait_operand(op, 1), PLAIT_OP_SLICE);
  if (!tail || !head || plait_operand(tail, 0) != plait_operand(head, 0) ||
      !plait_shape_equal(plait_operand(tail, 0)->shape, plait_result(op, 0)->shape) ||
      !plait_ints_all(plait_op_ints(tail, PLAIT_ATTR_STRIDES), 1) ||
      !plait_ints_all(plait_op_ints(head, PLAIT_ATTR_STRIDES), 1) ||
      !plait_ints_all(plait_op_ints(head, PLAIT_ATTR_START_INDICES), 0)) {
    return 0;
  }
  int64_t d = plait_op_int(op, PLAIT_ATTR_DIMENSION);
  int64_t shift = plait_op_ints(tail, PLAIT_ATTR_START_INDICES).items[d];
  return shift == plait_result(head, 0)->shape.dims[d] ? shift : 0;
}

plait_sharding_rule plait_sharding_rule_of(plait_arena *arena, const plait_op *op) {
  describer x = {arena, op};
  if (plait_rotation_of(op)) {
    add_tensor(&x, plait_operand(plait_operand(op, 0)->op, 0));
  } else {
    PLAIT_EACH (operand, op->operands) add_tensor(&x, operand);
  }
  x.rule.operand_count = x.rule.tensors.count;
  PLAIT_EACH (result, op->results) add_tensor(&x, result);
  describe(&x);
  return x.rule;
}

plait_sharding_rule plait_sharding_rule_alike(plait_arena *arena, plait_values values) {
  describer x = {arena, .rule.operand_count = values.count - 1};
  PLAIT_EACH (value, values) add_tensor(&x, value);
  for (int d = 0; d < result_rank(&x); d++) add_common_factor(&x, d, PLAIT_FACTOR_PASSES, 0);
  return x.rule;
}
