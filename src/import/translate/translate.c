/* Walks the functions of a program, and hands each op to its meaning. */
#include "import/translate/translate.h"

#include <string.h>

#include "base/hash.h"
#include "ir/verify.h"

/* A call from inside a manual computation, whose axes the callee must leave alone too. */
typedef struct {
  const plait_mlir_op *callee;
  plait_digits manual;
} manual_call;

typedef struct plait_translator {
  plait_arenas arenas;
  plait_module *module;
  plait_table sources; /* the ops that define functions, by name */
  plait_table meshes;
  PLAIT_LIST(manual_call) manual_calls;
  plait_table manual_axes_seen; /* by callee and axis */
} translator;

void plait_translation_fail(const plait_translation *t, plait_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  plait_status failure = plait_verrorf(code, format, arguments);
  va_end(arguments);
  plait_translation_blame(t, failure);
}

void plait_translation_blame(const plait_translation *t, plait_status failure) {
  failure = plait_status_wrap(failure, "%s", t->source->name->name);
  plait_location at = t->source->location;
  if (at.file) failure = plait_status_wrap(failure, "%s:%d", at.file, at.line);
  plait_arena_unwind(t->arenas.scratch, failure);
}

static const plait_meaning *find_meaning(const char *name) {
  const plait_meaning *const tables[] = {plait_adjusted_meanings, plait_chlo_meanings,
                                         plait_collective_meanings, plait_device_meanings,
                                         plait_composed_meanings};
  for (size_t i = 0; i < PLAIT_COUNT_OF(tables); i++) {
    for (const plait_meaning *row = tables[i]; row->name; row++) {
      if (!strcmp(row->name, name)) return row;
    }
  }
  return NULL;
}

/* PLAIT_OP_COUNT if there is none. CHLO's constant, erf, tan and top_k are the IR's. */
static int find_code(const char *name) {
  if (!strncmp(name, "chlo.", strlen("chlo."))) name += strlen("chlo.");
  int code = 0;
  while (code < PLAIT_OP_COUNT && strcmp(plait_ops[code].name, name) != 0) code++;
  return code;
}

/* ir/print.h has device numbers where StableHLO has its ways of grouping. */
static bool is_printed_collective(const plait_mlir_name *name) {
  return plait_mlir_is_printed(name) && name->code != PLAIT_OP_COUNT &&
         (plait_ops[name->code].traits & (PLAIT_COLLECTIVE | PLAIT_EFFECTS));
}

static void resolve(plait_arena *arena, plait_mlir_name *name) {
  static const char broadcasting[] = "chlo.broadcast_";
  if (name->is_resolved) return;
  name->is_resolved = true;
  name->broadcasts = !strncmp(name->name, broadcasting, strlen(broadcasting));
  const char *plain = name->broadcasts ? name->name + strlen(broadcasting) : name->name;
  name->code = find_code(plain);
  name->meaning = is_printed_collective(name) ? NULL : find_meaning(plain);
  if (name->broadcasts && name->code == PLAIT_OP_COUNT) {
    name->meaning = find_meaning(plait_arena_printf(arena, "chlo.%s", plain));
  }
}

plait_values plait_translation_keep(const plait_translation *t, plait_values values) {
  values.items = PLAIT_COPY_ARRAY(t->arenas.scratch, plait_value *, values.items, values.count);
  return values;
}

static plait_shapes leaves_of(const plait_translation *t, const plait_mlir_type *type) {
  if (type->what)
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED, "%s are not supported", type->what);
  return type->leaves;
}

static plait_shapes flatten_types(const plait_translation *t, plait_mlir_values values) {
  if (values.count == 1) return leaves_of(t, values.items[0]->type);
  plait_shapes shapes = {0};
  PLAIT_EACH (value, values) {
    plait_shapes leaves = leaves_of(t, value->type);
    PLAIT_EACH (leaf, leaves) PLAIT_PUSH(t->arenas.scratch, shapes, leaf);
  }
  return shapes;
}

/* The list is the op's own to change, except that get_tuple_element borrows its tuple's: a copy for
 * each member of a long one would take quadratic memory. */
static plait_values flatten_operands(const plait_translation *t) {
  plait_values flat = {0};
  bool borrows = t->source->operands.count == 1 && plait_mlir_is(t->source, "get_tuple_element");
  PLAIT_EACH (operand, t->source->operands) {
    PLAIT_DEMAND(t, operand->leaves.count == leaves_of(t, operand->type).count,
                 "operand %d is defined outside the function", operand_at);
    if (borrows) return operand->leaves;
    PLAIT_EACH (leaf, operand->leaves) PLAIT_PUSH(t->arenas.lasting, flat, leaf);
  }
  return flat;
}

/* Lets `flat` stand for the program's values, whose types it must have. */
static void bind_values(const plait_translation *t, plait_mlir_values values, plait_values flat) {
  plait_shapes shapes = flatten_types(t, values);
  PLAIT_DEMAND(t, flat.count == shapes.count, "expected %d values but found %d", flat.count,
               shapes.count);
  PLAIT_EACH (leaf, flat) {
    PLAIT_DEMAND(t, plait_shape_equal(leaf->shape, shapes.items[leaf_at]),
                 "expected %s but found %s", plait_shape_string(t->arenas.scratch, leaf->shape),
                 plait_shape_string(t->arenas.scratch, shapes.items[leaf_at]));
  }
  int used = 0;
  PLAIT_EACH (value, values) {
    int count = value->type->leaves.count;
    if (count) value->leaves = (plait_values){flat.items + used, count};
    used += count;
  }
}

static plait_translation start_translation(translator *owner, plait_builder *b,
                                           const plait_mlir_op *source) {
  b->location = source->location;
  return (plait_translation){owner, owner->arenas, source, b};
}

/* Calls are checked later, once their callees are there. */
static bool verify_at_once(plait_builder *b, plait_op *op) {
  if (op->code == PLAIT_OP_CALL || op->code == PLAIT_OP_COMPOSITE) return false;
  plait_status failure = plait_op_verify(b->module, op);
  if (failure) plait_arena_unwind(b->module->arena, failure);
  return false;
}

static void demand_count(const plait_translation *t, const char *what, int count, int expected) {
  PLAIT_DEMAND(t, expected == PLAIT_VARIADIC || count == expected, "has %d %s but needs %d", count,
               what, expected);
}

static plait_values build_meaning(plait_translation *t, const plait_meaning *meaning) {
  demand_count(t, "operands", t->operands.count, meaning->operand_count);
  demand_count(t, "results", t->shapes.count, meaning->result_count);
  t->b->rule = verify_at_once;
  if (meaning->build_all) return meaning->build_all(t);
  plait_value *result = meaning->build(t);
  return plait_translation_keep(t, PLAIT_VALUES(result));
}

static void translate_op(plait_translation *t) {
  plait_mlir_name *name = t->source->name;
  resolve(t->arenas.scratch, name);
  int first_built = t->b->block->ops.count;
  t->operands = flatten_operands(t);
  t->shapes = flatten_types(t, t->source->results);
  if (name->broadcasts) plait_translation_broadcast_operands(t);
  if (!name->meaning && name->code == PLAIT_OP_COUNT) {
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED, "the op %s is not supported", name->written);
  }
  plait_values results = name->meaning
                             ? build_meaning(t, name->meaning)
                             : plait_translation_finish(t, plait_translation_start(t, name->code));
  bind_values(t, t->source->results, plait_apply_shardings(t, first_built, results));
}

plait_values plait_translation_inline(plait_translation *t, const plait_mlir_block *region,
                                      plait_values arguments) {
  bind_values(t, region->parameters, arguments);
  PLAIT_EACH (source, region->ops) {
    plait_builder b = {t->b->module, t->b->block};
    plait_translation inner = start_translation(t->translator, &b, source);
    inner.around = t->around;
    bool is_last = source_at == region->ops.count - 1;
    if (is_last && (plait_mlir_is(source, "return") || plait_mlir_is(source, "sdy.return"))) {
      return flatten_operands(&inner);
    }
    translate_op(&inner);
  }
  plait_translation_fail(t, PLAIT_INVALID_ARGUMENT, "a region does not end with a return");
}

static void translate_region(const plait_translation *t, const plait_mlir_block *region,
                             plait_block *block) {
  plait_builder b = {t->b->module, block};
  plait_shapes shapes = flatten_types(t, region->parameters);
  PLAIT_EACH (shape, shapes) plait_build_parameter(&b, shape);
  plait_translation inside = *t;
  inside.b = &b;
  block->results = plait_translation_inline(&inside, region, block->parameters);
}

plait_op *plait_translation_start(plait_translation *t, plait_opcode code) {
  plait_op *op = plait_op_create(t->b->module, code, t->source->location);
  op->operands = t->operands;
  plait_translation_set_attrs(t, op);
  PLAIT_EACH (region, t->source->regions) {
    translate_region(t, region, plait_build_region(t->b, op).block);
  }
  return op;
}

plait_values plait_translation_finish(plait_translation *t, plait_op *op) {
  PLAIT_EACH (shape, t->shapes) plait_op_add_result(t->b->module, op, shape);
  plait_build_append(t->b, op);
  return op->results;
}

int plait_translation_enter_member(const plait_translation *t, const plait_mlir_type **type,
                                   int64_t index) {
  plait_mlir_types members = (*type)->members;
  PLAIT_DEMAND(t, index >= 0 && index < members.count, "the tuple has no member %" PRId64, index);
  int first = 0;
  for (int i = 0; i < index; i++) first += members.items[i]->leaves.count;
  *type = members.items[index];
  return first;
}

static const char *symbol_of(const plait_mlir_op *op, const char *attr_name) {
  const plait_attr *attr = plait_mlir_find(op, attr_name);
  return attr && attr->kind == PLAIT_ATTR_IS_STRING ? (const char *)attr->string.data : "";
}

static bool defines(const void *op, const void *name) {
  return !strcmp(symbol_of(op, "sym_name"), name);
}

static const plait_mlir_op *find_source(const translator *owner, const char *name) {
  return plait_table_find(&owner->sources, plait_hash_string(name), defines, name);
}

const plait_attr *plait_translation_mesh(const plait_translation *t, const char *name) {
  const plait_mlir_op *op =
      plait_table_find(&t->translator->meshes, plait_hash_string(name), defines, name);
  PLAIT_DEMAND(t, op, "there is no mesh @%s", name);
  return plait_mlir_find(op, "mesh");
}

/* Only a call that brings its callee a new axis is noted, so there are few for each function. */
static void note_manual_call(translator *owner, manual_call call) {
  bool is_new = false;
  PLAIT_EACH (digit, call.manual) {
    uint64_t key =
        plait_hash_bytes(plait_hash_mix(0, (uintptr_t)call.callee), &digit, sizeof digit);
    if (plait_table_find(&owner->manual_axes_seen, key, NULL, NULL)) continue;
    plait_table_add(owner->arenas.scratch, &owner->manual_axes_seen, key, owner);
    is_new = true;
  }
  if (is_new) PLAIT_PUSH(owner->arenas.scratch, owner->manual_calls, call);
}

void plait_translation_needs(plait_translation *t, const char *function) {
  plait_module *module = t->translator->module;
  const plait_mlir_op *source = find_source(t->translator, function);
  if (!source) return;
  if (!plait_module_find_function(module, function)) plait_module_add_function(module, function);
  note_manual_call(t->translator, (manual_call){source, t->around.manual});
}

/* A pairing that cannot be honoured still gives the memory up. */
static int donation_of(const plait_attr *attrs, const plait_block *body, int parameter,
                       bool *is_claimed) {
  const plait_attr *alias = plait_attr_item(attrs, "tf.aliasing_output");
  const plait_attr *donor = plait_attr_item(attrs, "jax.buffer_donor");
  if (!alias || alias->kind != PLAIT_ATTR_IS_INT) {
    bool is_donor = donor && donor->kind == PLAIT_ATTR_IS_INT && donor->integer;
    return is_donor ? PLAIT_DONATED_TO_ANY : PLAIT_NOT_DONATED;
  }
  int64_t result = alias->integer;
  if (result < 0 || result >= body->results.count || is_claimed[result] ||
      plait_shape_bytes(body->results.items[result]->shape) !=
          plait_shape_bytes(body->parameters.items[parameter]->shape)) {
    return PLAIT_DONATED_TO_ANY;
  }
  is_claimed[result] = true;
  return (int)result;
}

static int *find_donations(const plait_translation *t, const plait_block *body) {
  const plait_attr *all = plait_mlir_find(t->source, "arg_attrs");
  int described = all && all->kind == PLAIT_ATTR_IS_ARRAY ? all->list.count : 0;
  int *donations = PLAIT_NEW_ARRAY(t->arenas.lasting, int, body->parameters.count);
  bool *is_claimed = PLAIT_NEW_ARRAY(t->arenas.scratch, bool, body->results.count);
  PLAIT_EACH (parameter, t->source->regions.items[0]->parameters) {
    const plait_attr *attrs = parameter_at < described ? &all->list.items[parameter_at] : NULL;
    PLAIT_EACH (leaf, parameter->leaves) {
      donations[leaf->position] = donation_of(attrs, body, leaf->position, is_claimed);
    }
  }
  return donations;
}

static void translate_function(translator *owner, plait_function *function) {
  plait_builder b = {owner->module};
  plait_translation t = start_translation(owner, &b, find_source(owner, function->name));
  PLAIT_DEMAND(&t, t.source->regions.count == 1 && t.source->regions.items[0]->ops.count,
               "@%s has no body", function->name);
  translate_region(&t, t.source->regions.items[0], function->body);
  function->donations = find_donations(&t, function->body);
  if (function != owner->module->main) return;
  plait_read_end_formats(&t, function);
  plait_read_end_shardings(&t, function);
}

/* Translates the callee again where the call stands, for the checks alone. */
static void check_manual_call(translator *owner, const manual_call *call) {
  plait_builder b = {owner->module};
  plait_translation t = start_translation(owner, &b, call->callee);
  t.around.manual = call->manual;
  translate_region(&t, call->callee->regions.items[0], plait_block_create(owner->module));
}

/* Returns the name of the only public function, or "main" if there is not just one. */
static const char *list_functions(translator *owner, const plait_mlir_block *top) {
  const char *entry = NULL;
  int public_count = 0;
  PLAIT_EACH (op, top->ops) {
    plait_builder b = {owner->module};
    plait_translation t = start_translation(owner, &b, op);
    if (plait_mlir_is(op, "sdy.mesh")) {
      plait_table_add(owner->arenas.scratch, &owner->meshes,
                      plait_hash_string(symbol_of(op, "sym_name")), op);
      continue;
    }
    PLAIT_DEMAND(&t, plait_mlir_is(op, "func"), "this op must be inside a function");

    const char *name = symbol_of(op, "sym_name");
    PLAIT_DEMAND(&t, !find_source(owner, name), "@%s is defined twice", name);
    plait_table_add(owner->arenas.scratch, &owner->sources, plait_hash_string(name), op);
    if (!strcmp(symbol_of(op, "sym_visibility"), "private")) continue;
    entry = name;
    public_count++;
  }
  return public_count == 1 ? entry : "main";
}

/* Text may leave out the module around its functions and meshes. */
static const plait_mlir_block *open_module(translator *owner, const plait_mlir_block *top) {
  plait_mlir_op implied = {&(plait_mlir_name){"module", "module"}};
  bool is_written = top->ops.count == 1 && plait_mlir_is(top->ops.items[0], "module");
  plait_builder b = {owner->module};
  plait_translation t = start_translation(owner, &b, is_written ? top->ops.items[0] : &implied);
  PLAIT_DEMAND(&t, !is_written || t.source->regions.count == 1, "needs one region");

  const plait_mlir_block *body = is_written ? t.source->regions.items[0] : top;
  plait_count_devices(&t, body);
  owner->module->name = symbol_of(t.source, "sym_name");
  return body;
}

plait_module *plait_translate(plait_arenas arenas, const plait_mlir_block *top, const char *entry,
                              plait_device_counts counts) {
  translator owner = {arenas, plait_module_create(arenas.lasting)};
  owner.module->replica_count = (int)plait_max(counts.replicas, 1);
  owner.module->partition_count = (int)plait_max(counts.partitions, 1);
  const char *usual_entry = list_functions(&owner, open_module(&owner, top));
  if (!entry) entry = usual_entry;
  if (!find_source(&owner, entry)) {
    plait_arena_unwind(arenas.scratch, plait_errorf(PLAIT_INVALID_ARGUMENT,
                                                    "the program has no function @%s", entry));
  }

  owner.module->main = plait_module_add_function(owner.module, entry);
  PLAIT_EACH (function, owner.module->functions) translate_function(&owner, function);
  PLAIT_EACH (call, owner.manual_calls) check_manual_call(&owner, &call);
  return owner.module;
}
