/* Custom calls: those that stand for ops of the IR, and the normal form of the rest. */
#include <math.h>
#include <string.h>

#include "import/translate/translate.h"
#include "ir/attention.h"

/* JAX keeps the dictionary for an FFI handler in an attribute of its own. */
static plait_attr configuration(const plait_translation *t) {
  const plait_attr *config = plait_mlir_find(t->source, "mhlo.backend_config");
  if (!config) config = plait_mlir_find(t->source, "backend_config");
  return config ? *config : plait_attr_string("");
}

static int64_t configured_int(const plait_translation *t, const plait_attr *config,
                              const char *name) {
  return plait_translation_as_int(t, name, plait_attr_item(config, name));
}

static double configured_real(const plait_translation *t, const plait_attr *config,
                              const char *name) {
  const plait_attr *attr = plait_attr_item(config, name);
  PLAIT_DEMAND(t, attr && attr->kind == PLAIT_ATTR_IS_FLOAT, "the attribute %s must be a float",
               name);
  return attr->real;
}

static plait_values forward(plait_translation *t) {
  return t->operands;
}

static plait_values uninitialised(plait_translation *t) {
  plait_values results = {0};
  PLAIT_EACH (shape, t->shapes)
    PLAIT_PUSH(t->arenas.scratch, results, plait_build_filled(t->b, shape, 0));
  return results;
}

static plait_values as_erf(plait_translation *t) {
  return plait_translation_finish(t, plait_translation_start(t, PLAIT_OP_ERF));
}

static plait_values as_tan(plait_translation *t) {
  return plait_translation_finish(t, plait_translation_start(t, PLAIT_OP_TAN));
}

static plait_values as_top_k(plait_translation *t) {
  plait_op *op = plait_build_start(t->b, PLAIT_OP_TOP_K, t->operands);
  int64_t k = configured_int(t, plait_mlir_find(t->source, "mhlo.attributes"), "k");
  plait_op_set_int(t->b->module, op, PLAIT_ATTR_K, k);
  return plait_translation_finish(t, op);
}

static void compare_by_call(plait_translation *t, plait_op *sort) {
  const plait_attr *functions = plait_mlir_find(t->source, "called_computations");
  PLAIT_DEMAND(t, functions && functions->kind == PLAIT_ATTR_IS_ARRAY && functions->list.count == 1,
               "ApproxTopK needs one comparator");
  const char *comparator =
      plait_translation_as_string(t, "called_computations", functions->list.items);
  plait_translation_needs(t, comparator);

  plait_builder body = plait_build_region(t->b, sort);
  PLAIT_EACH (input, sort->operands) {
    plait_build_parameter(&body, (plait_shape){input->shape.element});
    plait_build_parameter(&body, (plait_shape){input->shape.element});
  }
  plait_op *call = plait_build_start(&body, PLAIT_OP_CALL, body.block->parameters);
  plait_op_set(body.module, call, PLAIT_ATTR_CALLEE, plait_attr_string(comparator));
  plait_build_return(&body,
                     PLAIT_VALUES(plait_build_finish(&body, call, (plait_shape){PLAIT_BOOL})));
}

/* The exact answer is the best approximation: sort, and keep the front. */
static plait_values approximate_top_k(plait_translation *t) {
  int count = t->shapes.count;
  PLAIT_DEMAND(t, t->operands.count == 2 * count,
               "ApproxTopK needs an input and an initial value for each result");
  plait_attr config = configuration(t);
  int64_t along = configured_int(t, &config, "reduction_dim");

  plait_op *sort = plait_build_start(t->b, PLAIT_OP_SORT, (plait_values){t->operands.items, count});
  plait_op_set_int(t->b->module, sort, PLAIT_ATTR_DIMENSION, along);
  plait_op_set_int(t->b->module, sort, PLAIT_ATTR_IS_STABLE, true);
  compare_by_call(t, sort);
  PLAIT_EACH (input, sort->operands) plait_op_add_result(t->b->module, sort, input->shape);
  plait_build_append(t->b, sort);

  plait_values results = {0};
  PLAIT_EACH (shape, t->shapes) {
    PLAIT_DEMAND(t, along < shape.rank, "a result of ApproxTopK has the wrong rank");
    PLAIT_PUSH(
        t->arenas.scratch, results,
        plait_build_slice_along(t->b, plait_result(sort, shape_at), along, 0, shape.dims[along]));
  }
  return results;
}

/* plait.jax passes the op's own tensors, with the heads after the sequence. */
static plait_values attention(plait_translation *t) {
  const plait_attr *config = plait_mlir_find(t->source, "mhlo.backend_config");
  plait_attention_rules rules = {
      .scale = configured_real(t, config, "scale"),
      .lowest = configured_int(t, config, "lowest"),
      .highest = configured_int(t, config, "highest"),
      .fill = -INFINITY,
      .dropout_rate = configured_real(t, config, "dropout_rate"),
  };
  int64_t roles = configured_int(t, config, "roles");
  plait_op *op = plait_build_start(t->b, PLAIT_OP_ATTENTION, t->operands);
  plait_set_attention_attrs(t->b->module, op, rules, false, (unsigned)roles);
  return plait_translation_finish(t, op);
}

static const struct {
  const char *target;
  plait_values (*build)(plait_translation *t);
} known_targets[] = {
    {"AllocateBuffer", uninitialised},
    {"ApproxTopK", approximate_top_k},
    {"LayoutConstraint", forward},
    {"MoveToDevice", forward},
    {"MoveToHost", forward},
    {"SPMDFullToShardShape", forward},
    {"SPMDShardToFullShape", forward},
    {"Sharding", forward},
    {"annotate_device_placement", forward},
    {"mhlo.erf", as_erf},
    {"mhlo.tan", as_tan},
    {"mhlo.topk", as_top_k},
    {"plait_attention", attention},
    {"ragged_all_to_all", plait_translate_ragged_all_to_all},
};

static plait_ints row_major(const plait_translation *t, int rank) {
  int64_t *order = PLAIT_NEW_ARRAY(t->arenas.lasting, int64_t, rank);
  for (int d = 0; d < rank; d++) order[d] = rank - 1 - d;
  return (plait_ints){order, rank};
}

static void set_layouts(const plait_translation *t, plait_op *op, plait_attr_key key,
                        plait_shapes shapes) {
  const char *name = plait_attrs[key].name;
  const plait_attr *given = plait_mlir_find(t->source, name);
  int count = given && given->kind == PLAIT_ATTR_IS_ARRAY ? given->list.count : 0;
  PLAIT_DEMAND(t, !count || count == shapes.count, "%s needs %d layouts", name, shapes.count);

  plait_attr *layouts = PLAIT_NEW_ARRAY(t->arenas.lasting, plait_attr, shapes.count);
  PLAIT_EACH (shape, shapes) {
    plait_ints order = count ? plait_translation_as_ints(t, name, &given->list.items[shape_at])
                             : row_major(t, shape.rank);
    layouts[shape_at] = plait_attr_ints(order.items, order.count);
  }
  plait_op_set(t->b->module, op, key,
               (plait_attr){PLAIT_ATTR_IS_ARRAY, .list = {layouts, NULL, shapes.count}});
}

/* Follows a path into nested tuples, and returns the position of the tensor at its end. */
static int follow(const plait_translation *t, const plait_mlir_type *type, const plait_attr *alias,
                  const char *name) {
  const plait_attr *given = plait_attr_item(alias, name);
  plait_ints path = given ? plait_translation_as_ints(t, name, given) : (plait_ints){0};
  int position = 0;
  PLAIT_EACH (index, path) position += plait_translation_enter_member(t, &type, index);
  PLAIT_DEMAND(t, type->kind == PLAIT_MLIR_TENSOR, "%s does not lead to a tensor", name);
  return position;
}

static const plait_mlir_type *as_tuple(const plait_translation *t, plait_mlir_values values) {
  plait_mlir_types types = {0};
  PLAIT_EACH (value, values) PLAIT_PUSH(t->arenas.scratch, types, value->type);
  return plait_mlir_tuple(t->arenas, types);
}

static void set_aliases(const plait_translation *t, plait_op *op) {
  const plait_attr *aliases = plait_mlir_find(t->source, "output_operand_aliases");
  if (!aliases || aliases->kind != PLAIT_ATTR_IS_ARRAY || !aliases->list.count) return;
  plait_mlir_values results = t->source->results;
  const plait_mlir_type *outputs =
      results.count == 1 ? results.items[0]->type : as_tuple(t, results);
  const plait_mlir_type *inputs = as_tuple(t, t->source->operands);

  int64_t *operands = PLAIT_NEW_ARRAY(t->arenas.scratch, int64_t, t->shapes.count);
  for (int i = 0; i < t->shapes.count; i++) operands[i] = -1;
  for (int i = 0; i < aliases->list.count; i++) {
    const plait_attr *alias = &aliases->list.items[i];
    const plait_mlir_type *input = inputs;
    int first =
        plait_translation_enter_member(t, &input, configured_int(t, alias, "operand_index"));
    int result = follow(t, outputs, alias, "output_tuple_indices");
    operands[result] = first + follow(t, input, alias, "operand_tuple_indices");
  }
  plait_op_set_ints(t->b->module, op, PLAIT_ATTR_RESULT_ALIASES,
                    (plait_ints){operands, t->shapes.count});
}

plait_values plait_translate_custom_call(plait_translation *t) {
  const char *target = plait_translation_string(t, "call_target_name");
  for (size_t i = 0; i < PLAIT_COUNT_OF(known_targets); i++) {
    if (!strcmp(target, known_targets[i].target)) return known_targets[i].build(t);
  }
  if (strstr(target, "__cudnn$fmha") == target) return plait_translate_cudnn_attention(t);

  enum { TYPED_FFI = 4 };
  plait_op *op = plait_translation_start(t, PLAIT_OP_CUSTOM_CALL);
  plait_op_set(t->b->module, op, PLAIT_ATTR_BACKEND_CONFIG, configuration(t));
  if (plait_mlir_find(t->source, "mhlo.backend_config")) {
    plait_op_set_int(t->b->module, op, PLAIT_ATTR_API_VERSION, TYPED_FFI);
  }

  plait_shapes operand_shapes = {0};
  PLAIT_EACH (operand, t->operands) PLAIT_PUSH(t->arenas.scratch, operand_shapes, operand->shape);
  set_layouts(t, op, PLAIT_ATTR_OPERAND_LAYOUTS, operand_shapes);
  set_layouts(t, op, PLAIT_ATTR_RESULT_LAYOUTS, t->shapes);
  set_aliases(t, op);
  return plait_translation_finish(t, op);
}
