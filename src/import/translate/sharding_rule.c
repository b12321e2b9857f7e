#include "import/translate/sharding_rule.h"

#include <stdlib.h>

#include "ir/annotation.h"

static void add_dim(const plait_translation *t, plait_int_list *list, plait_rule_dim dim) {
  PLAIT_PUSH(t->arenas.scratch, *list, dim.factor);
  PLAIT_PUSH(t->arenas.scratch, *list, dim.parts);
  PLAIT_PUSH(t->arenas.scratch, *list, dim.passes);
}

/* Shardy's rule, in which a dimension is a product of factors, the most significant first. */
typedef struct {
  plait_ints sizes;
  bool *is_blocked, *stays_whole;
} factors;

static void check_factor(const plait_translation *t, const factors *all, int64_t factor) {
  PLAIT_DEMAND(t, factor >= 0 && factor < all->sizes.count,
               "the sharding rule names a factor that has no size");
}

static void mark(const plait_translation *t, const factors *all, const plait_attr *rule,
                 const char *name, bool *marks) {
  const plait_attr *attr = plait_attr_item(rule, name);
  plait_ints marked = attr ? plait_translation_as_ints(t, name, attr) : (plait_ints){0};
  PLAIT_EACH (factor, marked) {
    check_factor(t, all, factor);
    marks[factor] = true;
  }
}

/* Only the leading factor can be cut: the tiles of a later one are not runs of the dimension. */
static plait_rule_dim read_dim(const plait_translation *t, const factors *all,
                               const plait_attr *dimension, int64_t size) {
  plait_ints own = plait_translation_as_ints(t, "a dimension's factors", dimension);
  plait_rule_dim dim = {-1};
  int64_t product = 1;
  PLAIT_EACH (factor, own) {
    check_factor(t, all, factor);
    if (product > 1) all->stays_whole[factor] = true;
    if (product == 1) dim = (plait_rule_dim){factor, all->sizes.items[factor]};
    product = plait_saturating_mul(product, plait_max(all->sizes.items[factor], 0));
  }
  if (dim.factor < 0) return dim;
  if (product != size) all->stays_whole[dim.factor] = true;
  return all->is_blocked[dim.factor] ? (plait_rule_dim){-1} : dim;
}

static void read_tensors(const plait_translation *t, const factors *all, const plait_attr *attr,
                         plait_values values, plait_int_list *list) {
  plait_attr_items tensors = plait_items_of(attr);
  PLAIT_DEMAND(t, tensors.count == values.count, "the sharding rule describes %d tensors, not %d",
               tensors.count, values.count);
  PLAIT_EACH (value, values) {
    plait_attr_items dimensions = plait_items_of(&tensors.items[value_at]);
    PLAIT_DEMAND(t, dimensions.count == value->shape.rank,
                 "the sharding rule does not suit the ranks of the tensors");
    PLAIT_EACH (dimension, dimensions)
      add_dim(t, list, read_dim(t, all, &dimension, value->shape.dims[dimension_at]));
  }
}

static plait_int_list read_factors(const plait_translation *t, const plait_attr *rule,
                                   const plait_op *op) {
  plait_ints sizes =
      plait_translation_as_ints(t, "factor_sizes", plait_attr_item(rule, "factor_sizes"));
  factors all = {sizes, PLAIT_NEW_ARRAY(t->arenas.scratch, bool, sizes.count),
                 PLAIT_NEW_ARRAY(t->arenas.scratch, bool, sizes.count)};
  mark(t, &all, rule, "blocked_propagation", all.is_blocked);
  mark(t, &all, rule, "need_replication", all.stays_whole);
  mark(t, &all, rule, "permutation", all.stays_whole);
  mark(t, &all, rule, "reduction", all.stays_whole);

  plait_int_list list = {0};
  read_tensors(t, &all, plait_attr_item(rule, "operands"), op->operands, &list);
  read_tensors(t, &all, plait_attr_item(rule, "results"), op->results, &list);
  for (int at = 0; at < list.count; at += PLAIT_RULE_DIM_FIELDS) {
    int64_t factor = list.items[at];
    list.items[at + PLAIT_RULE_DIM_FIELDS - 1] = factor >= 0 && !all.stays_whole[factor];
  }
  return list;
}

static void add_batch_dims(const plait_translation *t, plait_values values, long count,
                           plait_int_list *list) {
  PLAIT_EACH (value, values) {
    for (int d = 0; d < value->shape.rank; d++) {
      add_dim(t, list,
              d < count ? (plait_rule_dim){d, value->shape.dims[d], true} : (plait_rule_dim){-1});
    }
  }
}

void plait_read_sharding_rule(const plait_translation *t, plait_op *op) {
  const plait_attr *printed = plait_mlir_find(t->source, "sharding_rule");
  const plait_attr *rule = plait_mlir_find(t->source, "sdy.sharding_rule");
  const plait_attr *batch =
      plait_attr_item(plait_mlir_find(t->source, "mhlo.frontend_attributes"), "num_batch_dims");

  plait_int_list list = {0};
  if (printed) {
    plait_ints numbers = plait_translation_as_ints(t, "sharding_rule", printed);
    PLAIT_EACH (number, numbers) PLAIT_PUSH(t->arenas.scratch, list, number);
  } else if (rule) {
    list = read_factors(t, rule, op);
  } else if (batch) {
    long count = strtol(plait_translation_as_string(t, "num_batch_dims", batch), NULL, 10);
    add_batch_dims(t, op->operands, count, &list);
    add_batch_dims(t, op->results, count, &list);
  }
  if (!list.count) return;
  plait_op_set_ints(t->b->module, op, PLAIT_ATTR_SHARDING_RULE,
                    (plait_ints){list.items, list.count});
}
