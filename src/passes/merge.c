/* Common subexpressions. An op is replaced by an equal one that came before it, in its own block or
 * in one around it.
 *
 * Two kinds of merge are left undone. A region on scalars takes nothing from outside that it did
 * not already take. And moving data is free only where it fuses into its user, so an op that does
 * that is merged only within its block. */
#include "base/hash.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

typedef struct scope {
  const struct scope *root; /* the outermost scope that its ops may be merged into */
  bool is_open;
} scope;

/* The latest op of its kind. */
typedef struct {
  const plait_op *op;
  const scope *scope;
} entry;

typedef struct {
  plait_arena *arena;
  plait_table entries;
  const plait_value **twins; /* by id: the counterpart in the region last compared with */
  const plait_block **homes; /* by id: the region that defines it, once that is hashed */
} merger;

typedef struct {
  merger *merger;
  const plait_op *op;
} query;

static bool same_uses(const merger *m, plait_values a, plait_values b) {
  if (a.count != b.count) return false;
  PLAIT_EACH (value, a) {
    if (value != b.items[value_at] && m->twins[value->id] != b.items[value_at]) return false;
  }
  return true;
}

static bool same_shapes(plait_values a, plait_values b) {
  if (a.count != b.count) return false;
  PLAIT_EACH (value, a) {
    if (!plait_shape_equal(value->shape, b.items[value_at]->shape)) return false;
  }
  return true;
}

static void pair_up(merger *m, plait_values a, plait_values b) {
  PLAIT_EACH (value, a) m->twins[value->id] = b.items[value_at];
}

static bool same_op(merger *m, const plait_op *a, const plait_op *b);

static bool same_block(merger *m, const plait_block *a, const plait_block *b) {
  if (a->ops.count != b->ops.count || !same_shapes(a->parameters, b->parameters)) return false;
  pair_up(m, a->parameters, b->parameters);
  PLAIT_EACH (op, a->ops) {
    if (!same_op(m, op, b->ops.items[op_at])) return false;
    pair_up(m, op->results, b->ops.items[op_at]->results);
  }
  return same_uses(m, a->results, b->results);
}

static bool same_op(merger *m, const plait_op *a, const plait_op *b) {
  if (a->code != b->code || a->regions.count != b->regions.count) return false;
  if (!same_uses(m, a->operands, b->operands) || !same_shapes(a->results, b->results)) return false;
  if (a->attrs.count != b->attrs.count) return false;
  PLAIT_EACH (attr, a->attrs) {
    if (!plait_attr_equal(&attr.value, plait_op_find(b, attr.key))) return false;
  }
  PLAIT_EACH (region, a->regions) {
    if (!same_block(m, region, b->regions.items[region_at])) return false;
  }
  return true;
}

static bool matches(const void *item, const void *key) {
  const query *q = key;
  return same_op(q->merger, q->op, ((const entry *)item)->op);
}

static uint64_t hash_shape(uint64_t hash, plait_shape shape) {
  for (int d = 0; d < shape.rank; d++) hash = plait_hash_mix(hash, (uint64_t)shape.dims[d]);
  return plait_hash_mix(hash, shape.element);
}

/* The sum over the attributes does not depend on their order. */
static uint64_t hash_kind(uint64_t hash, const plait_op *op) {
  hash = plait_hash_mix(hash, op->code);
  PLAIT_EACH (attr, op->attrs) hash += plait_attr_hash(attr.key, &attr.value);
  return hash;
}

/* Equal regions have values of their own, so only those that they take from outside count. */
static uint64_t hash_captures(const merger *m, uint64_t hash, const plait_block *region,
                              plait_values uses) {
  PLAIT_EACH (value, uses) {
    if (m->homes[value->id] != region) hash = plait_hash_mix(hash, (uint64_t)value->id);
  }
  return hash;
}

static uint64_t hash_region(merger *m, uint64_t hash, const plait_block *region) {
  PLAIT_EACH (parameter, region->parameters) m->homes[parameter->id] = region;
  PLAIT_EACH (op, region->ops) {
    hash = hash_captures(m, hash_kind(hash, op), region, op->operands);
    PLAIT_EACH (result, op->results) m->homes[result->id] = region;
  }
  return hash_captures(m, hash, region, region->results);
}

static uint64_t hash_op(merger *m, uint64_t hash, const plait_op *op) {
  hash = hash_shape(hash_kind(hash, op), plait_result(op, 0)->shape);
  PLAIT_EACH (operand, op->operands) hash = plait_hash_mix(hash, (uint64_t)operand->id);
  PLAIT_EACH (region, op->regions) hash = hash_region(m, hash, region);
  return hash;
}

static bool can_merge(const plait_op *op) {
  if (!op->results.count || op->code == PLAIT_OP_OPTIMIZATION_BARRIER) return false;
  return !plait_op_has_trait(op, PLAIT_CONTROL) && !plait_op_has_effects(op);
}

static bool merge_op(merger *m, const scope *here, plait_op *op) {
  bool stays_local = op->code == PLAIT_OP_IOTA || plait_op_has_trait(op, PLAIT_MOVES_DATA);
  uint64_t hash = hash_op(m, (uintptr_t)(stays_local ? here : here->root), op);
  entry *found = plait_table_find(&m->entries, hash, matches, &(query){m, op});
  if (found && found->scope->is_open) return plait_replace_all(op, found->op->results);

  if (!found) {
    found = PLAIT_NEW(m->arena, entry);
    plait_table_add(m->arena, &m->entries, hash, found);
  }
  *found = (entry){op, here};
  return false;
}

static void merge_block(merger *m, plait_block *block, const scope *root) {
  scope *here = PLAIT_NEW(m->arena, scope);
  *here = (scope){root ? root : here, true};
  int kept = 0;
  PLAIT_EACH (op, block->ops) {
    plait_bring_up_to_date(op->operands);
    PLAIT_EACH (region, op->regions) {
      merge_block(m, region, plait_op_has_trait(op, PLAIT_CONTROL) ? here->root : NULL);
    }
    if (!can_merge(op) || !merge_op(m, here, op)) block->ops.items[kept++] = op;
  }
  block->ops.count = kept;
  plait_bring_up_to_date(block->results);
  here->is_open = false;
}

plait_status plait_merge_duplicates(plait_module *module) {
  plait_arena *arena = plait_arena_create_child(module->arena);
  merger m = {arena, .twins = PLAIT_NEW_ARRAY(arena, const plait_value *, module->value_count),
              .homes = PLAIT_NEW_ARRAY(arena, const plait_block *, module->value_count)};
  merge_block(&m, module->main->body, NULL);
  plait_arena_destroy(arena);
  return NULL;
}
