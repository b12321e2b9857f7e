/* Describes products and convolutions to a device, with the moves around them as strides. */
#include "compiler/routines/routines.h"
#include "compiler/routines/view.h"
#include "ir/dimensions.h"
#include "lower/fold.h"

/* Multiply-adds. Below these a kernel wins, by fusing and by having nothing to set up. */
enum { SMALLEST_CALL = 4096, SMALLEST_MATRIX_PRODUCT = 256, LONGEST_FUSED_INNER_PRODUCT = 8192 };

/* How the two operands and the result lie in memory. */
typedef struct {
  plait_product_elements elements;
  const int64_t *lhs, *rhs, *result; /* strides */
} layout;

static layout bind_operands(const plait_planner *p, plait_op *op, const int64_t *result_strides,
                            plait_routine_call *call) {
  plait_view views[2];
  for (int i = 0; i < 2; i++) {
    views[i] = plait_deepest_view(p->arena, plait_operand(op, i), true);
    call->operands[i].value = views[i].base;
    call->operands[i].offset = views[i].offset;
  }
  plait_product_elements elements = {views[0].base->shape.element, views[1].base->shape.element,
                                     plait_result(op, 0)->shape.element};
  const plait_attr *precision = plait_op_find(op, PLAIT_ATTR_PRECISION);
  elements.may_use_tf32 = precision && precision->integer != PLAIT_HIGHEST_PRECISION;
  return (layout){elements, views[0].strides, views[1].strides, result_strides};
}

static bool add_result_dims(const plait_op *op, layout memory, plait_product *product) {
  plait_shape result = plait_result(op, 0)->shape;
  int in_lhs[PLAIT_MAX_RANK], in_rhs[PLAIT_MAX_RANK];
  plait_op_passing_dims(op, 0, in_lhs);
  plait_op_passing_dims(op, 1, in_rhs);
  for (int d = 0; d < result.rank; d++) {
    plait_product_dim dim = {result.dims[d], in_lhs[d] < 0 ? 0 : memory.lhs[in_lhs[d]],
                             in_rhs[d] < 0 ? 0 : memory.rhs[in_rhs[d]], memory.result[d]};
    plait_product_dims *list = &product->batch;
    if (in_rhs[d] < 0) list = &product->rows;
    if (in_lhs[d] < 0) list = &product->columns;
    if (!plait_product_dims_add(list, dim)) return false;
  }
  return true;
}

static bool add_depth_dims(const plait_op *op, layout memory, plait_product *product) {
  plait_ints lhs = plait_op_ints(op, PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS);
  plait_ints rhs = plait_op_ints(op, PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS);
  for (int i = 0; i < lhs.count; i++) {
    plait_product_dim dim = {plait_operand(op, 0)->shape.dims[lhs.items[i]],
                             memory.lhs[lhs.items[i]], memory.rhs[rhs.items[i]]};
    if (!plait_product_dims_add(&product->depth, dim)) return false;
  }
  return true;
}

static bool describe_product(const plait_op *op, layout memory, plait_routine *routine) {
  *routine = plait_routine_make(PLAIT_ROUTINE_PRODUCT);
  plait_product *product = &routine->product;
  product->elements = memory.elements;
  if (!add_result_dims(op, memory, product) || !add_depth_dims(op, memory, product)) return false;

  int64_t area =
      plait_product_dims_size(&product->rows) * plait_product_dims_size(&product->columns);
  int64_t depth = plait_product_dims_size(&product->depth);
  if (area == 1) return depth > LONGEST_FUSED_INNER_PRODUCT;
  return depth > 1 && plait_saturating_mul(area, depth) >= SMALLEST_MATRIX_PRODUCT;
}

static plait_convolution_dim describe_spatial_dim(const plait_op *op, layout memory, int i) {
  int64_t lhs = plait_op_ints(op, PLAIT_ATTR_INPUT_SPATIAL_DIMENSIONS).items[i];
  int64_t rhs = plait_op_ints(op, PLAIT_ATTR_KERNEL_SPATIAL_DIMENSIONS).items[i];
  int64_t result = plait_op_ints(op, PLAIT_ATTR_OUTPUT_SPATIAL_DIMENSIONS).items[i];
  return (plait_convolution_dim){
      .lhs_size = plait_operand(op, 0)->shape.dims[lhs],
      .rhs_size = plait_operand(op, 1)->shape.dims[rhs],
      .result_size = plait_result(op, 0)->shape.dims[result],
      .window_stride = plait_op_ints(op, PLAIT_ATTR_WINDOW_STRIDES).items[i],
      .padding = plait_op_ints(op, PLAIT_ATTR_PADDING).items[(ptrdiff_t)2 * i],
      .lhs_dilation = plait_op_ints(op, PLAIT_ATTR_LHS_DILATION).items[i],
      .rhs_dilation = plait_op_ints(op, PLAIT_ATTR_RHS_DILATION).items[i],
      .reversed = plait_op_ints(op, PLAIT_ATTR_WINDOW_REVERSAL).items[i] != 0,
      .lhs = memory.lhs[lhs],
      .rhs = memory.rhs[rhs],
      .result = memory.result[result],
  };
}

static bool describe_convolution(const plait_op *op, layout memory, plait_routine *routine) {
  *routine = plait_routine_make(PLAIT_ROUTINE_CONVOLUTION);
  plait_convolution *c = &routine->convolution;
  c->dim_count = plait_op_ints(op, PLAIT_ATTR_INPUT_SPATIAL_DIMENSIONS).count;
  if (c->dim_count < 1 || c->dim_count > PLAIT_CONVOLUTION_MAX_DIMS) return false;
  for (int i = 0; i < c->dim_count; i++) c->dims[i] = describe_spatial_dim(op, memory, i);

  int64_t batch = plait_op_int(op, PLAIT_ATTR_INPUT_BATCH_DIMENSION);
  int64_t feature = plait_op_int(op, PLAIT_ATTR_INPUT_FEATURE_DIMENSION);
  int64_t output = plait_op_int(op, PLAIT_ATTR_KERNEL_OUTPUT_FEATURE_DIMENSION);
  c->elements = memory.elements;
  c->batch = plait_operand(op, 0)->shape.dims[batch];
  c->input_features = plait_operand(op, 0)->shape.dims[feature];
  c->output_features = plait_operand(op, 1)->shape.dims[output];
  c->feature_groups = plait_op_int(op, PLAIT_ATTR_FEATURE_GROUP_COUNT);
  c->batch_groups = plait_op_int(op, PLAIT_ATTR_BATCH_GROUP_COUNT);

  c->strides.lhs_batch = memory.lhs[batch];
  c->strides.lhs_feature = memory.lhs[feature];
  c->strides.rhs_input = memory.rhs[plait_op_int(op, PLAIT_ATTR_KERNEL_INPUT_FEATURE_DIMENSION)];
  c->strides.rhs_output = memory.rhs[output];
  c->strides.result_batch = memory.result[plait_op_int(op, PLAIT_ATTR_OUTPUT_BATCH_DIMENSION)];
  c->strides.result_feature = memory.result[plait_op_int(op, PLAIT_ATTR_OUTPUT_FEATURE_DIMENSION)];
  return true;
}

static bool match(const plait_planner *p, plait_op *op, const int64_t *result_strides,
                  plait_routine_call *call) {
  if (plait_op_work(op) <= SMALLEST_CALL) return false;
  if (!plait_shape_count(plait_operand(op, 0)->shape) ||
      !plait_shape_count(plait_operand(op, 1)->shape)) {
    return false;
  }
  layout memory = bind_operands(p, op, result_strides, call);
  return op->code == PLAIT_OP_DOT_GENERAL ? describe_product(op, memory, &call->routine)
                                          : describe_convolution(op, memory, &call->routine);
}

bool plait_match_product(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  return match(p, op, plait_dense_view(p->arena, plait_result(op, 0)).strides, call);
}

/* A transpose that is a product's only user has the product write in its order. */
bool plait_match_transposed_product(const plait_planner *p, plait_op *op,
                                    plait_routine_call *call) {
  const plait_value *source = plait_operand(op, 0);
  bool is_product =
      plait_made_by(source, PLAIT_OP_DOT_GENERAL) || plait_made_by(source, PLAIT_OP_CONVOLUTION);
  if (!is_product || p->use_counts[source->id] != 1 ||
      plait_plan_of(p, source)->block != plait_plan_of(p, plait_result(op, 0))->block) {
    return false;
  }

  plait_ints permutation = plait_op_ints(op, PLAIT_ATTR_PERMUTATION);
  const int64_t *dense = plait_dense_view(p->arena, plait_result(op, 0)).strides;
  int64_t strides[PLAIT_MAX_RANK] = {0};
  for (int d = 0; d < permutation.count; d++) strides[permutation.items[d]] = dense[d];
  return match(p, source->op, strides, call);
}
