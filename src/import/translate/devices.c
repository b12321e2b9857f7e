/* A program's devices and shardings. With one partition, shardings are ignored. */
#include <string.h>

#include "import/translate/mesh.h"
#include "import/translate/sharding_rule.h"

static bool is_partitioned(const plait_translation *t) {
  return t->b->module->partition_count > 1;
}

static int count_in(const plait_translation *module, const char *name, int otherwise) {
  int64_t count = plait_mlir_find(module->source, name) ? plait_translation_int(module, name) : 1;
  PLAIT_DEMAND(module, count >= 1 && count <= PLAIT_MAX_DEVICES,
               "%s is %" PRId64 ", but must be from 1 to %d", name, count, PLAIT_MAX_DEVICES);
  return count > 1 ? (int)count : otherwise;
}

void plait_count_devices(const plait_translation *t, const plait_mlir_block *body) {
  plait_module *module = t->b->module;
  module->replica_count = count_in(t, "mhlo.num_replicas", module->replica_count);
  module->partition_count = count_in(t, "mhlo.num_partitions", module->partition_count);
  PLAIT_EACH (op, body->ops) {
    const plait_attr *mesh = plait_mlir_find(op, "mesh");
    int size = plait_mesh_size(t, mesh);
    if (!module->mesh_axes.count) module->mesh_axes = plait_mesh_axes(t, mesh);
    if (module->partition_count == 1) module->partition_count = size;
    PLAIT_DEMAND(t, size == 1 || size == module->partition_count,
                 "a mesh has %d devices, but the program has %d partitions", size,
                 module->partition_count);
  }
  PLAIT_DEMAND(t, module->replica_count <= PLAIT_MAX_DEVICES / module->partition_count,
               "the program is for over %d devices", PLAIT_MAX_DEVICES);
}

static void refuse_gspmd(const plait_translation *t, const plait_attr *sharding) {
  if (!sharding || (sharding->kind == PLAIT_ATTR_IS_STRING &&
                    !strcmp((const char *)sharding->string.data, "{replicated}")))
    return;
  plait_translation_fail(
      t, PLAIT_UNIMPLEMENTED,
      "GSPMD's shardings are not supported; leave jax_use_shardy_partitioner on");
}

static plait_annotation read_end(const plait_translation *t, const plait_attr *attrs,
                                 plait_shape shape) {
  refuse_gspmd(t, plait_attr_item(attrs, "mhlo.sharding"));
  const plait_attr *printed = plait_attr_item(attrs, "sharding");
  plait_annotation annotation =
      printed ? plait_read_annotation(t, plait_translation_as_ints(t, "sharding", printed), shape)
              : plait_read_sharding(t, plait_attr_item(attrs, "sdy.sharding"), shape);
  for (int d = 0; d < shape.rank; d++) {
    PLAIT_DEMAND(t, shape.dims[d] % plait_sharding_tiles(&annotation.sharding, d) == 0,
                 "dimension %d of %s is not a multiple of the devices that share it", d,
                 plait_shape_string(t->arenas.scratch, shape));
  }
  return annotation;
}

static const plait_annotation *read_ends(const plait_translation *t, const char *name,
                                         const char *printed_name, plait_values values) {
  const plait_attr *printed = plait_mlir_find(t->source, printed_name);
  plait_attr_items described = plait_items_of(printed ? printed : plait_mlir_find(t->source, name));
  plait_annotation *annotations =
      PLAIT_NEW_ARRAY(t->arenas.lasting, plait_annotation, values.count);
  PLAIT_EACH (value, values) {
    const plait_attr *attrs = described.count == values.count ? &described.items[value_at] : NULL;
    annotations[value_at] = read_end(t, attrs, value->shape);
  }
  return annotations;
}

void plait_read_end_shardings(const plait_translation *t, plait_function *main) {
  if (!is_partitioned(t)) return;
  main->parameter_shardings =
      read_ends(t, "arg_attrs", "parameter_shardings", main->body->parameters);
  main->result_shardings = read_ends(t, "res_attrs", "result_shardings", main->body->results);
}

static plait_value *constrain(plait_translation *t, plait_value *x,
                              const plait_annotation *annotation) {
  bool says_much =
      x->shape.rank || plait_sharding_tiles(&annotation->sharding, PLAIT_UNREDUCED) > 1;
  return says_much ? plait_build_constraint(t->b, x, annotation) : x;
}

static plait_value *sharding_constraint(plait_translation *t) {
  plait_value *x = t->operands.items[0];
  if (!is_partitioned(t)) return x;
  plait_annotation annotation =
      plait_read_sharding(t, plait_mlir_find(t->source, "sharding"), x->shape);
  return constrain(t, x, &annotation);
}

static plait_value *propagation_barrier(plait_translation *t) {
  static const char *const directions[] = {"NONE", "FORWARD", "BACKWARD", "BOTH"};
  plait_value *x = t->operands.items[0];
  if (!is_partitioned(t)) return x;
  const plait_attr *given = plait_mlir_find(t->source, "allowed_direction");
  int64_t allowed = -1;
  if (given && given->kind == PLAIT_ATTR_IS_INT) allowed = given->integer;
  for (int i = 0; i < 4 && given && given->kind == PLAIT_ATTR_IS_STRING; i++) {
    if (plait_bytes_spell(given->string, directions[i])) allowed = i;
  }
  PLAIT_DEMAND(t, allowed >= 0 && allowed < 4, "allowed_direction is missing or unknown");

  unsigned blocks = (PLAIT_BLOCKS_FORWARD | PLAIT_BLOCKS_BACKWARD) & ~(unsigned)allowed;
  return constrain(t, x, &(plait_annotation){.open_dims = UINT64_MAX, .blocks = blocks});
}

static plait_value *constant(plait_translation *t) {
  return plait_translation_finish(t, plait_translation_start(t, PLAIT_OP_CONSTANT)).items[0];
}

static plait_values sharding_group(plait_translation *t) {
  if (is_partitioned(t))
    plait_translation_finish(t, plait_translation_start(t, PLAIT_OP_SHARDING_GROUP));
  return (plait_values){0};
}

/* Manual regions. */

typedef struct {
  plait_sharding manual;
  plait_annotation rest; /* for the tensor inside */
  plait_ints order;
} edge;

static edge read_edge(const plait_translation *t, const char *name, int position,
                      plait_shape outer) {
  plait_attr_items all = plait_items_of(plait_mlir_find(t->source, name));
  PLAIT_DEMAND(t, position < all.count, "%s is too short", name);
  plait_digits own =
      plait_read_axes(t, &all.items[position], plait_mlir_find(t->source, "manual_axes"));
  plait_annotation given = plait_read_sharding(t, &all.items[position], outer);

  if (given.order.count && plait_digits_tiles(&own) < t->b->module->partition_count) {
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED,
                           "a mesh that reorders its devices must have all its axes manual");
  }

  edge e = {.rest = given, .order = given.order};
  e.rest.sharding.digits.count = 0;
  PLAIT_EACH (digit, given.sharding.digits) {
    plait_sharding *side = plait_digits_contain(&own, digit) ? &e.manual : &e.rest.sharding;
    PLAIT_DEMAND(t, side == &e.manual || plait_digits_allow(&own, digit),
                 "a sharding has a part of a manual axis");
    plait_sharding_add(side, given.sharding.dims[digit_at], digit);
  }
  PLAIT_EACH (digit, own) {
    if (plait_digits_contain(&e.manual.digits, digit)) continue;
    plait_sharding_add(&e.manual, PLAIT_COPIED, digit);
  }
  return e;
}

static plait_values named_computation(plait_translation *t) {
  PLAIT_DEMAND(t, t->source->regions.count == 1, "needs one region");
  return plait_translation_inline(t, t->source->regions.items[0], t->operands);
}

/* Inside the region, the program itself deals with these axes. */
static void add_manual_axes(const plait_translation *t, plait_digits *manual) {
  plait_attr_items shardings = plait_items_of(plait_mlir_find(t->source, "in_shardings"));
  if (!shardings.count) shardings = plait_items_of(plait_mlir_find(t->source, "out_shardings"));
  if (!shardings.count) return;
  plait_digits own = plait_read_axes(t, shardings.items, plait_mlir_find(t->source, "manual_axes"));
  PLAIT_EACH (digit, own) {
    if (!plait_digits_allow(manual, digit)) continue;
    PLAIT_DEMAND(t, manual->count < PLAIT_MAX_DIGITS, "there are too many manual axes");
    manual->items[manual->count++] = digit;
  }
}

static plait_values manual_computation(plait_translation *t) {
  if (!is_partitioned(t)) return named_computation(t);
  PLAIT_EACH (operand, t->operands) {
    edge e = read_edge(t, "in_shardings", operand_at, operand->shape);
    plait_shape shape = plait_sharding_local_shape(t->arenas.lasting, &e.manual, operand->shape);
    plait_value *inside =
        plait_build_manual_edge(t->b, PLAIT_OP_ENTER_MANUAL, operand, &e.manual, shape);
    inside = plait_build_reorder(t->b, inside, e.order, false);
    t->operands.items[operand_at] =
        e.rest.sharding.digits.count ? constrain(t, inside, &e.rest) : inside;
  }

  plait_translation within = *t;
  add_manual_axes(t, &within.around.manual);
  plait_values results = named_computation(&within);
  PLAIT_DEMAND(t, results.count == t->shapes.count, "its region returns %d values", results.count);
  PLAIT_EACH (shape, t->shapes) {
    edge e = read_edge(t, "out_shardings", shape_at, shape);
    plait_value *inside = plait_build_reorder(t->b, results.items[shape_at], e.order, true);
    if (e.rest.sharding.digits.count) inside = constrain(t, inside, &e.rest);
    results.items[shape_at] =
        plait_build_manual_edge(t->b, PLAIT_OP_LEAVE_MANUAL, inside, &e.manual, shape);
  }
  return results;
}

/* Attributes that any op may have. */

/* The custom call or the transfer that the source op has become, or NULL. Some custom calls become
 * nothing, and the op before them is then another's. */
static plait_op *find_call_out(const plait_translation *t, int first_built) {
  plait_op_list ops = t->b->block->ops;
  plait_op *op = ops.count > first_built ? ops.items[ops.count - 1] : NULL;
  if (!op || (int)op->code != t->source->name->code) return NULL;
  return op->code == PLAIT_OP_CUSTOM_CALL || plait_op_has_trait(op, PLAIT_EFFECTS) ? op : NULL;
}

plait_values plait_apply_shardings(plait_translation *t, int first_built, plait_values results) {
  if (!is_partitioned(t)) return results;
  plait_op *op = find_call_out(t, first_built);
  if (op && op->code == PLAIT_OP_CUSTOM_CALL) plait_read_sharding_rule(t, op);
  if (op && plait_mlir_is_printed(t->source->name) && plait_mlir_find(t->source, "device"))
    plait_op_set_int(t->b->module, op, PLAIT_ATTR_DEVICE, plait_translation_int(t, "device"));

  plait_attr_items shardings = plait_items_of(plait_mlir_find(t->source, "sdy.sharding"));
  if (!shardings.count) {
    refuse_gspmd(t, plait_mlir_find(t->source, "mhlo.sharding"));
    return results;
  }
  int64_t device = plait_read_only_device(t, &shardings.items[0]);
  if (op && device >= 0) plait_op_set_int(t->b->module, op, PLAIT_ATTR_DEVICE, device);
  if (device >= 0 || shardings.count != results.count) return results;

  plait_values constrained = {0};
  PLAIT_EACH (result, results) {
    plait_annotation annotation =
        plait_read_sharding(t, &shardings.items[result_at], result->shape);
    PLAIT_PUSH(t->arenas.scratch, constrained, constrain(t, result, &annotation));
  }
  return constrained;
}

enum { ANY = PLAIT_VARIADIC };

const plait_meaning plait_device_meanings[] = {
    {"sdy.constant", 0, 1, constant},
    {"sdy.manual_computation", ANY, ANY, .build_all = manual_computation},
    {"sdy.named_computation", ANY, ANY, .build_all = named_computation},
    {"sdy.propagation_barrier", 1, 1, propagation_barrier},
    {"sdy.reshard", 1, 1, sharding_constraint},
    {"sdy.sharding_constraint", 1, 1, sharding_constraint},
    {"sdy.sharding_group", 1, 0, .build_all = sharding_group},
    {0},
};
