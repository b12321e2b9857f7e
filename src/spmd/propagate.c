/* Spreads shardings from the annotated values to all others, forwards and backwards.
 *
 * A link says which dimensions of some values should be cut alike. Visiting one only ever appends
 * digits to open dimensions, so the sweeps settle. Links that keep every element in place go first:
 * where they disagree with a product, moving the product's operands is the cheaper way out. Any
 * outcome is right, since the partitioner moves whatever does not fit.
 *
 * All this happens once for each priority. Until its turn, a dimension stays out of it. */
#include "spmd/propagate.h"

#include "ir/builder.h"
#include "spmd/carry.h"
#include "spmd/rules.h"
#include "spmd/terms.h"

enum { MOST_SWEEPS = 16 }; /* keeps the time linear */

typedef struct {
  const plait_op *op; /* a reshape, a barrier or an edge of a manual region; or else: */
  plait_sharding_rule rule;
  bool goes_first;
} value_link;

typedef struct {
  int id, dim, priority;
} waiting_dim;

typedef struct {
  plait_arena *arena;
  plait_sharding *shardings;
  uint64_t *closed_dims, *waiting_dims;
  PLAIT_LIST(waiting_dim) waiting;
  bool *needs_even_tiles;
  PLAIT_LIST(value_link) links;
  plait_table groups; /* the first value of each sharding group */
  bool has_terms, has_changed;
} propagator;

/* Finding the links. */

static void annotate(propagator *p, const plait_value *value, const plait_annotation *annotation) {
  p->shardings[value->id] = annotation->sharding;
  p->closed_dims[value->id] = ~annotation->open_dims;
  p->has_terms |= plait_sharding_tiles(&annotation->sharding, PLAIT_UNREDUCED) > 1;
  for (int d = 0; d < value->shape.rank; d++) {
    if (!annotation->priorities[d]) continue;
    p->waiting_dims[value->id] |= (uint64_t)1 << d;
    PLAIT_PUSH(p->arena, p->waiting, (waiting_dim){value->id, d, annotation->priorities[d]});
  }
}

static void link_alike(propagator *p, plait_values values) {
  if (!values.items[0]->shape.rank) return;
  PLAIT_PUSH(p->arena, p->links,
             (value_link){.rule = plait_sharding_rule_alike(p->arena, values), .goes_first = true});
}

/* A result of a while, a case or a barrier, and all that flows into it. */
static void link_flow(propagator *p, const plait_op *op, int position) {
  plait_values values = {0};
  if (op->code != PLAIT_OP_CASE) PLAIT_PUSH(p->arena, values, plait_operand(op, position));
  PLAIT_EACH (region, op->regions) {
    if (region->parameters.count) PLAIT_PUSH(p->arena, values, region->parameters.items[position]);
    if (op->code == PLAIT_OP_CASE || region_at)
      PLAIT_PUSH(p->arena, values, region->results.items[position]);
  }
  PLAIT_PUSH(p->arena, values, plait_result(op, position));
  link_alike(p, values);
}

static void link_group(propagator *p, const plait_op *op) {
  uint64_t group = (uint64_t)plait_op_int(op, PLAIT_ATTR_GROUP_ID);
  plait_value *value = plait_operand(op, 0),
              *first = plait_table_find(&p->groups, group, NULL, NULL);
  if (plait_made_by(value, PLAIT_OP_CONSTANT) || plait_made_by(value, PLAIT_OP_IOTA))
    p->closed_dims[value->id] = 0;
  if (!first) plait_table_add(p->arena, &p->groups, group, value);
  if (first && plait_shape_same_dims(first->shape, value->shape))
    link_alike(p, PLAIT_VALUES(first, value));
}

static void link_block(propagator *p, const plait_block *block);

static void link_op(propagator *p, const plait_op *op) {
  switch (op->code) {
    case PLAIT_OP_CONSTANT:
    case PLAIT_OP_IOTA: /* any tile of these is free, so they tie nothing together */
      p->closed_dims[plait_result(op, 0)->id] = UINT64_MAX;
      return;
    case PLAIT_OP_CASE:
    case PLAIT_OP_OPTIMIZATION_BARRIER:
    case PLAIT_OP_WHILE:
      for (int i = 0; i < op->results.count; i++) link_flow(p, op, i);
      PLAIT_EACH (region, op->regions) link_block(p, region);
      return;
    case PLAIT_OP_ENTER_MANUAL:
    case PLAIT_OP_LEAVE_MANUAL:
    case PLAIT_OP_RESHAPE:
      PLAIT_PUSH(p->arena, p->links, (value_link){op, .goes_first = true});
      return;
    case PLAIT_OP_SHARDING_GROUP:
      link_group(p, op);
      return;
    case PLAIT_OP_SHARDING_CONSTRAINT: {
      plait_annotation annotation = plait_op_annotation(op);
      annotate(p, plait_result(op, 0), &annotation);
      if (!annotation.blocks) break;
      PLAIT_PUSH(p->arena, p->links, (value_link){op, .goes_first = true});
      return;
    }
    default:
      break;
  }
  bool goes_first = plait_op_has_trait(op, PLAIT_ELEMENTWISE) || op->code == PLAIT_OP_TRANSPOSE ||
                    op->code == PLAIT_OP_SHARDING_CONSTRAINT;
  value_link found = {.rule = plait_sharding_rule_of(p->arena, op), .goes_first = goes_first};
  if (found.rule.factors.count) PLAIT_PUSH(p->arena, p->links, found);
}

static void link_block(propagator *p, const plait_block *block) {
  PLAIT_EACH (op, block->ops) link_op(p, op);
}

/* Visiting them. */

/* What a value has to offer its neighbours. */
static plait_sharding spreading(const propagator *p, const plait_value *value) {
  plait_sharding sharding = p->shardings[value->id];
  for (uint64_t rest = p->waiting_dims[value->id]; rest; rest &= rest - 1)
    plait_sharding_set(&sharding, __builtin_ctzll(rest), &(plait_digits){0});
  return sharding;
}

static void extend(propagator *p, const plait_value *value, int d, const plait_digits *wanted) {
  if ((p->closed_dims[value->id] | p->waiting_dims[value->id]) >> d & 1) return;
  plait_sharding *sharding = &p->shardings[value->id];
  plait_digits digits = plait_sharding_get(sharding, d);
  if (plait_digits_shared(&digits, wanted) < digits.count) return;

  while (digits.count < wanted->count) {
    plait_digit next = wanted->items[digits.count];
    int64_t tiles = plait_digits_tiles(&digits) * next.size, size = value->shape.dims[d];
    if (tiles > size || (p->needs_even_tiles[value->id] && size % tiles)) return;
    if (!plait_digits_allow(&sharding->digits, next)) return;
    digits.items[digits.count++] = next;
    plait_sharding_set(sharding, d, &digits);
    p->has_changed = true;
  }
}

static void extend_all(propagator *p, const plait_value *value, plait_sharding wanted) {
  for (int d = 0; d < value->shape.rank; d++) {
    plait_digits digits = plait_sharding_get(&wanted, d);
    extend(p, value, d, &digits);
  }
}

/* The finest cut that any tensor has along the factor. The first wins a tie. */
static plait_digits finest_cut(const propagator *p, const plait_sharding_rule *rule, int factor) {
  plait_digits finest = {0};
  PLAIT_EACH (tensor, rule->tensors) {
    const plait_sharding *sharding = &p->shardings[tensor.value->id];
    for (int d = 0; d < tensor.value->shape.rank && sharding->digits.count; d++) {
      if (tensor.factors[d] != factor || p->waiting_dims[tensor.value->id] >> d & 1) continue;
      plait_digits digits = plait_sharding_get(sharding, d);
      if (plait_digits_tiles(&digits) > plait_digits_tiles(&finest)) finest = digits;
    }
  }
  while (rule->factors.items[factor].parts % plait_digits_tiles(&finest)) finest.count--;
  return finest;
}

static void visit_rule(propagator *p, const plait_sharding_rule *rule) {
  for (int factor = 0; factor < rule->factors.count; factor++) {
    plait_digits finest = finest_cut(p, rule, factor);
    if (!finest.count) continue;
    PLAIT_EACH (tensor, rule->tensors) {
      for (int d = 0; d < tensor.value->shape.rank; d++) {
        if (tensor.factors[d] == factor) extend(p, tensor.value, d, &finest);
      }
    }
  }
}

static void visit_op(propagator *p, const plait_op *op) {
  const plait_value *x = plait_operand(op, 0), *y = plait_result(op, 0);
  plait_sharding before = spreading(p, x), after = spreading(p, y);
  if (op->code == PLAIT_OP_RESHAPE) {
    extend_all(p, y, plait_sharding_reshaped(&before, x->shape, y->shape));
    extend_all(p, x, plait_sharding_reshaped(&after, y->shape, x->shape));
    return;
  }
  plait_annotation annotation = plait_op_annotation(op);
  if (op->code == PLAIT_OP_SHARDING_CONSTRAINT) {
    if (!(annotation.blocks & PLAIT_BLOCKS_FORWARD)) extend_all(p, y, before);
    if (!(annotation.blocks & PLAIT_BLOCKS_BACKWARD)) extend_all(p, x, after);
    return;
  }
  bool enters = op->code == PLAIT_OP_ENTER_MANUAL;
  const plait_value *outer = enters ? x : y, *inner = enters ? y : x;
  const plait_sharding *manual = &annotation.sharding;
  plait_sharding known = plait_sharding_beside(enters ? &after : &before, manual, inner->shape);
  extend_all(p, outer, plait_sharding_outside(&known, manual, outer->shape.rank));
  known = spreading(p, outer);
  extend_all(p, inner, plait_sharding_inside(&known, manual, outer->shape.rank));
}

static void settle(propagator *p, bool first_only) {
  p->has_changed = true;
  for (int sweep = 0; sweep < MOST_SWEEPS && (p->has_changed || sweep % 2); sweep++) {
    if (sweep % 2 == 0) p->has_changed = false;
    for (int i = 0; i < p->links.count; i++) {
      const value_link *next = &p->links.items[sweep % 2 ? p->links.count - 1 - i : i];
      if (first_only && !next->goes_first) continue;
      if (next->op) {
        visit_op(p, next->op);
      } else {
        visit_rule(p, &next->rule);
      }
    }
  }
}

/* Wakes the dimensions of the next priority. Returns false if none are left. */
static bool take_turn(propagator *p) {
  int next = UINT8_MAX, kept = 0, count = p->waiting.count;
  PLAIT_EACH (entry, p->waiting) next = (int)plait_min(next, entry.priority);
  PLAIT_EACH (entry, p->waiting) {
    if (entry.priority == next) {
      p->waiting_dims[entry.id] &= ~((uint64_t)1 << entry.dim);
    } else {
      p->waiting.items[kept++] = entry;
    }
  }
  p->waiting.count = kept;
  return count > 0;
}

/* A caller can only name whole axes, so what was chosen for a parameter or a result stops there. */
static void keep_whole_axes(propagator *p, const plait_digits *axes, plait_values values) {
  PLAIT_EACH (value, values) {
    for (int d = 0; d < value->shape.rank; d++) {
      if (p->closed_dims[value->id] >> d & 1) continue;
      plait_digits digits = plait_sharding_get(&p->shardings[value->id], d);
      digits = plait_digits_nameable(&digits, value->shape.dims[d], axes);
      plait_sharding_set(&p->shardings[value->id], d, &digits);
    }
  }
}

const plait_sharding *plait_propagate_shardings(plait_module *module,
                                                const plait_annotation *parameters) {
  plait_arena *arena = plait_arena_create_child(module->arena);
  propagator p = {
      .arena = arena,
      .shardings = PLAIT_NEW_ARRAY(module->arena, plait_sharding, module->value_count),
      .closed_dims = PLAIT_NEW_ARRAY(arena, uint64_t, module->value_count),
      .waiting_dims = PLAIT_NEW_ARRAY(arena, uint64_t, module->value_count),
      .needs_even_tiles = PLAIT_NEW_ARRAY(arena, bool, module->value_count),
  };
  const plait_block *body = module->main->body;
  PLAIT_EACH (parameter, body->parameters) {
    annotate(&p, parameter, &parameters[parameter_at]);
    p.needs_even_tiles[parameter->id] = true;
  }
  PLAIT_EACH (result, body->results) p.needs_even_tiles[result->id] = true;

  link_block(&p, body);
  if (p.has_terms) plait_spread_terms(body, p.shardings);
  do {
    settle(&p, true);
    settle(&p, false);
  } while (take_turn(&p));
  for (int id = 0; id < module->value_count; id++) {
    if (p.shardings[id].dims[0] == PLAIT_COPIED)
      plait_sharding_set(&p.shardings[id], PLAIT_COPIED, &(plait_digits){0});
  }
  keep_whole_axes(&p, &module->mesh_axes, body->parameters);
  keep_whole_axes(&p, &module->mesh_axes, body->results);
  plait_arena_destroy(arena);
  return p.shardings;
}
