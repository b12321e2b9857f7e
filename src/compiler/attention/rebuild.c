/* Builds attention ops for a site. */
#include <string.h>

#include "compiler/attention/site.h"
#include "ir/shorthand.h"

/* The site's axes that make up each of the op's. */
typedef struct {
  plait_labels batch, heads, group;
  bool has_heads_first;
} grouping;

static bool is_before(plait_labels labels, int first, int second) {
  PLAIT_EACH (axis, labels) {
    if (axis == first || axis == second) return axis == first;
  }
  return false;
}

/* Results are laid out as the query is, which is most likely how they are wanted. */
static grouping group_axes(const plait_site *site) {
  const plait_score_axes *axes = &site->axes;
  plait_labels in_memory = plait_origin_of(axes, site->query).labels;
  unsigned others = plait_labels_set(site->scores.labels) & ~(1U << axes->query | 1U << axes->key);
  unsigned with_keys = plait_labels_set(site->key.labels);
  plait_labels all = plait_labels_join(
      plait_labels_within(in_memory, others),
      plait_labels_within(site->scores.labels, others & ~plait_labels_set(in_memory)));

  grouping g = {plait_labels_within(all, with_keys), .group = plait_labels_within(all, ~with_keys)};
  if (g.batch.count > 1 ||
      (g.batch.count && !is_before(in_memory, g.batch.items[0], axes->query))) {
    g.heads = plait_label(g.batch.items[--g.batch.count]);
  }
  plait_labels inner = plait_labels_join(g.heads, g.group);
  g.has_heads_first = inner.count && is_before(in_memory, inner.items[0], axes->query);
  return g;
}

/* A role's labels, and the op's dimensions for it. */
static plait_labels label_role(const plait_site *site, plait_attention_role role, int64_t *dims,
                               int *rank) {
  grouping g = group_axes(site);
  const char *letters = "hgtsdw";
  const plait_labels meanings[] = {g.heads,
                                   g.group,
                                   plait_label(site->axes.query),
                                   plait_label(site->axes.key),
                                   plait_label(PLAIT_AXIS_DEPTH),
                                   plait_label(PLAIT_AXIS_WIDTH)};
  plait_labels labels = g.batch;
  dims[0] = plait_labels_size(&site->axes, g.batch);
  *rank = 1;
  for (const char *axis = plait_attention_axes(role, g.has_heads_first); *axis; axis++) {
    plait_labels next = meanings[strchr(letters, *axis) - letters];
    labels = plait_labels_join(labels, next);
    dims[(*rank)++] = plait_labels_size(&site->axes, next);
  }
  return labels;
}

static void set_operand(plait_builder *b, plait_site *site, plait_attention_role role,
                        plait_labelled x) {
  if (!x.value) return;
  int64_t dims[PLAIT_MAX_AXES];
  int rank;
  plait_labels labels = label_role(site, role, dims, &rank);
  x.value = plait_current(x.value);
  plait_value *arranged =
      plait_build_arranged(b, &site->axes, plait_origin_of(&site->axes, x), labels);
  site->built.tensors[role] = plait_build_reshape(b, arranged, (plait_ints){dims, rank});
}

/* Combines `x` into `all` over only the axes that one of them has. */
static void combine(plait_builder *b, const plait_site *site, plait_opcode code,
                    plait_labelled *all, plait_labelled x) {
  if (all->value) {
    int64_t dims[PLAIT_MAX_AXES];
    int rank;
    plait_labels labels =
        plait_labels_within(label_role(site, PLAIT_ATTENTION_BIAS, dims, &rank),
                            plait_labels_set(all->labels) | plait_labels_set(x.labels));
    plait_value *first = plait_build_arranged(b, &site->axes, *all, labels);
    x = (plait_labelled){
        plait_build_binary(b, code, first, plait_build_arranged(b, &site->axes, x, labels)),
        labels};
  }
  *all = x;
}

static plait_value *times(plait_builder *b, plait_value *x, double factor) {
  if ((float)factor == 1) return x;
  return with_number(b, PLAIT_OP_MULTIPLY, plait_build_convert(b, x, PLAIT_F32), factor);
}

static void set_bias(plait_builder *b, plait_site *site) {
  plait_labelled sum = {0};
  PLAIT_EACH (bias, site->biases) {
    plait_value *wide = plait_build_convert(b, plait_current(bias.tensor.value), PLAIT_F32);
    combine(b, site, PLAIT_OP_ADD, &sum,
            (plait_labelled){times(b, wide, bias.factor), bias.tensor.labels});
  }
  set_operand(b, site, PLAIT_ATTENTION_BIAS, sum);
}

/* The clamp keeps the sum from wrapping around. */
static plait_labelled length_of(plait_builder *b, plait_mask_condition condition) {
  plait_value *length = plait_current(condition.length.value);
  if (condition.limit) {
    length =
        with_number(b, PLAIT_OP_MINIMUM, with_number(b, PLAIT_OP_MAXIMUM, length, -0x1p30), 0x1p30);
    length = with_number(b, PLAIT_OP_ADD, length, (double)condition.limit);
  }
  return (plait_labelled){length, condition.length.labels};
}

static void set_conditions(plait_builder *b, plait_site *site) {
  plait_labelled mask = {0}, query_lengths = {0}, key_lengths = {0};
  PLAIT_EACH (condition, site->conditions) {
    if (condition.kind == PLAIT_CONDITION_BAND) continue;
    if (condition.kind != PLAIT_CONDITION_OPAQUE && condition.holds_below) {
      combine(b, site, PLAIT_OP_MINIMUM,
              condition.kind == PLAIT_CONDITION_KEY_LENGTH ? &key_lengths : &query_lengths,
              length_of(b, condition));
      continue;
    }
    plait_value *bools = plait_current(condition.bools.value);
    if (condition.is_negated) bools = plait_build_unary(b, PLAIT_OP_NOT, bools);
    combine(b, site, PLAIT_OP_AND, &mask, (plait_labelled){bools, condition.bools.labels});
  }
  set_operand(b, site, PLAIT_ATTENTION_MASK, mask);
  set_operand(b, site, PLAIT_ATTENTION_QUERY_LENGTHS, query_lengths);
  set_operand(b, site, PLAIT_ATTENTION_KEY_LENGTHS, key_lengths);
}

unsigned plait_site_roles(const plait_site *site) {
  unsigned roles = 0;
  PLAIT_EACH (outlet, site->outlets) roles |= 1U << outlet.role;
  return roles;
}

/* The inputs' own type, unless something wants more. */
static plait_element result_element(const plait_site *site, bool is_backward) {
  plait_element element = plait_origin_of(&site->axes, site->query).value->shape.element;
  PLAIT_EACH (outlet, site->outlets) {
    bool counts = (outlet.role != PLAIT_ATTENTION_OUTPUT) == is_backward;
    if (counts && outlet.value.value->shape.element != element) return PLAIT_F32;
  }
  return element;
}

static bool build_forward(plait_builder *b, const plait_device *device, plait_site *site) {
  site->built = (plait_attention_parts){plait_site_rules(site), group_axes(site).has_heads_first};
  set_operand(b, site, PLAIT_ATTENTION_QUERY, site->query);
  set_operand(b, site, PLAIT_ATTENTION_KEY, site->key);
  set_operand(b, site, PLAIT_ATTENTION_VALUE, site->value);
  set_bias(b, site);
  set_conditions(b, site);
  return plait_build_attention_for(b, device, &site->built, result_element(site, false), false);
}

static bool build_backward(plait_builder *b, const plait_device *device, plait_site *site) {
  set_operand(b, site, PLAIT_ATTENTION_OUTPUT_GRADIENT, site->output_gradient);
  bool gives_bias = plait_site_roles(site) >> PLAIT_ATTENTION_BIAS_GRADIENT & 1;
  return plait_build_attention_for(b, device, &site->built, result_element(site, true), gives_bias);
}

plait_value *plait_build_outlet(plait_builder *b, const plait_device *device,
                                const plait_outlet *outlet) {
  plait_site *site = outlet->site;
  plait_value **tensors = site->built.tensors;
  if (!tensors[PLAIT_ATTENTION_OUTPUT] && !build_forward(b, device, site))
    plait_expand_attention(b, &site->built);
  if (!tensors[outlet->role] && !build_backward(b, device, site))
    plait_expand_attention(b, &site->built);

  int64_t dims[PLAIT_MAX_AXES], summed[PLAIT_MAX_AXES];
  int rank, count = 0;
  plait_labelled x = {tensors[outlet->role], label_role(site, outlet->role, dims, &rank)};
  PLAIT_EACH (axis, x.labels) {
    if (!plait_labels_have(outlet->value.labels, axis)) summed[count++] = axis_at;
  }
  if (count) {
    plait_value *wide =
        plait_build_convert(b, plait_build_arranged(b, &site->axes, x, x.labels), PLAIT_F32);
    x.value = plait_build_reduce(b, PLAIT_OP_ADD, wide,
                                 plait_build_filled(b, (plait_shape){PLAIT_F32}, 0),
                                 (plait_ints){summed, count});
    x.labels = plait_labels_within(x.labels, plait_labels_set(outlet->value.labels));
  }

  plait_shape shape = outlet->value.value->shape;
  x.value = plait_build_convert(b, times(b, x.value, outlet->factor), shape.element);
  return plait_build_reshape(b, plait_build_arranged(b, &site->axes, x, outlet->value.labels),
                             plait_shape_dims(shape));
}

bool plait_device_takes_site(plait_module *module, const plait_device *device, plait_site *site) {
  plait_builder trial = {module, plait_block_create(module)};
  bool has_backward = plait_site_roles(site) != 1U << PLAIT_ATTENTION_OUTPUT;
  bool takes = build_forward(&trial, device, site) &&
               (!has_backward || build_backward(&trial, device, site));
  site->built = (plait_attention_parts){0};
  return takes;
}
