/* Ops that the IR has in a stricter or a more general form. */
#include "import/translate/translate.h"
#include "ir/rewrite.h"

static plait_values forward(plait_translation *t) {
  return t->operands;
}

static plait_values get_tuple_element(plait_translation *t) {
  PLAIT_DEMAND(t, t->source->operands.count == 1, "needs one operand");
  const plait_mlir_type *type = t->source->operands.items[0]->type;
  int first = plait_translation_enter_member(t, &type, plait_translation_int(t, "index"));
  return type->leaves.count ? (plait_values){t->operands.items + first, type->leaves.count}
                            : (plait_values){0};
}

static plait_values create_token(plait_translation *t) {
  return plait_translation_finish(t, plait_translation_start(t, PLAIT_OP_AFTER_ALL));
}

/* Branch 0 is the one for false. */
static plait_values if_as_case(plait_translation *t) {
  PLAIT_DEMAND(
      t,
      plait_translation_operand(t, 0)->shape.element == PLAIT_BOOL && t->source->regions.count == 2,
      "needs a bool and two branches");
  t->operands.items[0] = plait_build_convert(t->b, plait_translation_operand(t, 0), PLAIT_I32);
  plait_op *op = plait_translation_start(t, PLAIT_OP_CASE);
  plait_block *if_true = op->regions.items[0];
  op->regions.items[0] = op->regions.items[1];
  op->regions.items[1] = if_true;
  return plait_translation_finish(t, op);
}

static plait_op *start_as_named(plait_translation *t) {
  return plait_translation_start(t, t->source->name->code);
}

/* The scheduler overlaps collectives by itself, so a future is just its value. */
static plait_values async_start(plait_translation *t) {
  PLAIT_DEMAND(t, t->source->regions.count == 1, "needs one region");
  const plait_mlir_block *body = t->source->regions.items[0];
  return plait_translation_inline(t, body,
                                  body->parameters.count ? t->operands : (plait_values){0});
}

/* A composite's regions say nothing that its decomposition does not. */
static plait_values call(plait_translation *t) {
  plait_mlir_op bare = *t->source;
  bare.regions.count = 0;
  plait_translation without_regions = *t;
  without_regions.source = &bare;
  plait_op *op = start_as_named(&without_regions);
  plait_translation_needs(t, plait_op_string(op, PLAIT_ATTR_CALLEE));
  return plait_translation_finish(t, op);
}

static plait_values broadcast_scalars(plait_translation *t) {
  PLAIT_EACH (x, t->operands) {
    if (x->shape.rank) continue;
    plait_ints dims = plait_shape_dims(plait_translation_operand(t, 1)->shape);
    t->operands.items[x_at] = plait_build_broadcast(t->b, x, dims, (plait_ints){0});
  }
  return plait_translation_finish(t, start_as_named(t));
}

static plait_values multiply_add(plait_translation *t) {
  plait_element element = t->shapes.items[0].element;
  if (plait_element_is_float(element) && plait_elements[element].bits < 32) {
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED, "only f32 and f64 can be rounded once");
  }
  return plait_translation_finish(t, start_as_named(t));
}

static plait_values compare(plait_translation *t) {
  plait_op *op = start_as_named(t);
  if (!plait_element_is_float(plait_translation_operand(t, 0)->shape.element)) {
    plait_op_set_int(t->b->module, op, PLAIT_ATTR_COMPARE_TYPE, PLAIT_ORDER_NATURAL);
  }
  return plait_translation_finish(t, op);
}

/* A stride beyond the dimension's size picks the same element as one of that size. */
static plait_values slice(plait_translation *t) {
  plait_op *op = start_as_named(t);
  plait_ints strides = plait_op_ints(op, PLAIT_ATTR_STRIDES);
  plait_shape shape = plait_translation_operand(t, 0)->shape;
  if (strides.count == shape.rank && !plait_ints_all(strides, 1)) {
    int64_t limited[PLAIT_MAX_RANK];
    PLAIT_EACH (stride, strides)
      limited[stride_at] = plait_min(stride, plait_max(shape.dims[stride_at], 1));
    plait_op_set_ints(t->b->module, op, PLAIT_ATTR_STRIDES, (plait_ints){limited, shape.rank});
  }
  return plait_translation_finish(t, op);
}

static plait_values sort(plait_translation *t) {
  plait_op *op = start_as_named(t);
  int64_t dimension = plait_op_int(op, PLAIT_ATTR_DIMENSION);
  if (dimension < 0 && t->operands.count) {
    plait_op_set_int(t->b->module, op, PLAIT_ATTR_DIMENSION,
                     dimension + plait_translation_operand(t, 0)->shape.rank);
  }
  return plait_translation_finish(t, op);
}

static void promote(plait_translation *t, int position, plait_element element) {
  if (position >= t->operands.count) return;
  plait_value *x = plait_translation_operand(t, position);
  const plait_element_info *from = &plait_elements[x->shape.element];
  const plait_element_info *to = &plait_elements[element];
  bool are_integers =
      plait_element_is_integer(x->shape.element) && plait_element_is_integer(element);
  if ((from->kind == to->kind || are_integers) && from->bits <= to->bits) {
    t->operands.items[position] = plait_build_convert(t->b, x, element);
  }
}

/* A region may work in wider types than the operands have, and then the results have those. */
static plait_values reduction(plait_translation *t) {
  int count = t->shapes.count;
  bool has_indices = t->source->name->code == PLAIT_OP_SCATTER;
  PLAIT_EACH (shape, t->shapes) {
    promote(t, shape_at, shape.element);
    promote(t, count + has_indices + shape_at, shape.element);
  }
  return plait_translation_finish(t, start_as_named(t));
}

static void widen_parameters(plait_translation *t, plait_block *region, plait_element element) {
  plait_block narrow = *region;
  *region = (plait_block){0};
  plait_builder b = {t->b->module, region, t->b->location};
  plait_values arguments = {0};
  PLAIT_EACH (parameter, narrow.parameters) {
    plait_value *wide =
        plait_build_parameter(&b, plait_shape_with_element(parameter->shape, element));
    PLAIT_PUSH(t->arenas.scratch, arguments,
               plait_build_convert(&b, wide, parameter->shape.element));
  }
  region->results = plait_build_splice(&b, &narrow, arguments.items);
}

/* Only the second region says how wide the work is, so the first is fitted to it. */
static plait_values select_and_scatter(plait_translation *t) {
  plait_element given = plait_translation_operand(t, 0)->shape.element;
  plait_element element = t->shapes.items[0].element;
  for (int i = 0; i < t->operands.count; i++) promote(t, i, element);
  plait_op *op = start_as_named(t);
  if (given != element && op->regions.count) widen_parameters(t, op->regions.items[0], element);
  return plait_translation_finish(t, op);
}

static void unify_factors(plait_translation *t) {
  if (plait_translation_operand(t, 0)->shape.element ==
      plait_translation_operand(t, 1)->shape.element)
    return;
  PLAIT_EACH (x, t->operands) {
    t->operands.items[x_at] = plait_build_convert(t->b, x, t->shapes.items[0].element);
  }
}

static plait_values product(plait_translation *t) {
  unify_factors(t);
  int64_t precision = plait_translate_precision(t);
  plait_op *op = start_as_named(t);
  plait_op_set_int(t->b->module, op, PLAIT_ATTR_PRECISION, precision);
  return plait_translation_finish(t, op);
}

static plait_values dot(plait_translation *t) {
  unify_factors(t);
  int64_t precision = plait_translate_precision(t);
  plait_op *op = plait_translation_start(t, PLAIT_OP_DOT_GENERAL);
  plait_op_set_int(t->b->module, op, PLAIT_ATTR_PRECISION, precision);
  int64_t last = plait_translation_operand(t, 0)->shape.rank - 1;
  plait_op_set_ints(t->b->module, op, PLAIT_ATTR_LHS_CONTRACTING_DIMENSIONS, PLAIT_INTS(last));
  plait_op_set_ints(t->b->module, op, PLAIT_ATTR_RHS_CONTRACTING_DIMENSIONS, PLAIT_INTS(0));
  return plait_translation_finish(t, op);
}

static plait_value *broadcast(plait_translation *t) {
  plait_ints sizes = plait_translation_ints(t, "broadcast_sizes");
  plait_ints dims = plait_shape_dims(t->shapes.items[0]);
  int rank = plait_translation_operand(t, 0)->shape.rank;
  PLAIT_DEMAND(t,
               dims.count == sizes.count + rank &&
                   plait_ints_equal(sizes, (plait_ints){dims.items, sizes.count}),
               "the result must have broadcast_sizes before the operand's dimensions");
  int64_t placement[PLAIT_MAX_RANK];
  for (int d = 0; d < rank; d++) placement[d] = sizes.count + d;
  return plait_build_broadcast(t->b, plait_translation_operand(t, 0), dims,
                               (plait_ints){placement, rank});
}

static plait_value *get_dimension_size(plait_translation *t) {
  int64_t dimension = plait_translation_int(t, "dimension");
  plait_shape shape = plait_translation_operand(t, 0)->shape;
  PLAIT_DEMAND(t, dimension >= 0 && dimension < shape.rank && shape.dims[dimension] <= INT32_MAX,
               "dimension %" PRId64 " does not exist, or its size is not an i32", dimension);
  return plait_build_filled(t->b, (plait_shape){PLAIT_I32}, (double)shape.dims[dimension]);
}

static plait_values dynamic_op(plait_translation *t) {
  plait_translation_fail(t, PLAIT_UNIMPLEMENTED, "dynamic shapes are not supported");
}

enum { ANY = PLAIT_VARIADIC };

const plait_meaning plait_adjusted_meanings[] = {
    {"async_done", 1, ANY, .build_all = forward},
    {"async_start", ANY, ANY, .build_all = async_start},
    {"broadcast", 1, 1, broadcast},
    {"call", ANY, ANY, .build_all = call},
    {"clamp", 3, 1, .build_all = broadcast_scalars},
    {"compare", 2, 1, .build_all = compare},
    {"composite", ANY, ANY, .build_all = call},
    {"convolution", 2, 1, .build_all = product},
    {"create_token", 0, 1, .build_all = create_token},
    {"custom_call", ANY, ANY, .build_all = plait_translate_custom_call},
    {"dot", 2, 1, .build_all = dot},
    {"dot_general", 2, 1, .build_all = product},
    {"dynamic_broadcast_in_dim", ANY, ANY, .build_all = dynamic_op},
    {"dynamic_conv", ANY, ANY, .build_all = dynamic_op},
    {"dynamic_gather", ANY, ANY, .build_all = dynamic_op},
    {"dynamic_iota", ANY, ANY, .build_all = dynamic_op},
    {"dynamic_pad", ANY, ANY, .build_all = dynamic_op},
    {"dynamic_reshape", ANY, ANY, .build_all = dynamic_op},
    {"fma", 3, 1, .build_all = multiply_add},
    {"get_dimension_size", 1, 1, get_dimension_size},
    {"get_tuple_element", ANY, ANY, .build_all = get_tuple_element},
    {"if", 1, ANY, .build_all = if_as_case},
    {"real_dynamic_slice", ANY, ANY, .build_all = dynamic_op},
    {"reduce", ANY, ANY, .build_all = reduction},
    {"reduce_window", ANY, ANY, .build_all = reduction},
    {"scatter", ANY, ANY, .build_all = reduction},
    {"select", 3, 1, .build_all = broadcast_scalars},
    {"select_and_scatter", 3, 1, .build_all = select_and_scatter},
    {"set_dimension_size", ANY, ANY, .build_all = dynamic_op},
    {"slice", 1, 1, .build_all = slice},
    {"sort", ANY, ANY, .build_all = sort},
    {"tuple", ANY, ANY, .build_all = forward},
    {"unrealized_conversion_cast", ANY, ANY, .build_all = forward},
    {0},
};
