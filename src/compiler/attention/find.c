/* Finds attention by what its ops mean.
 *
 * One walk in program order does it. The maximum of some scores starts a site. From there on, each
 * op whose operands have a meaning gives its result one, in the algebra of polynomial.h, until a
 * product of the weights or of the scores' gradient leads out. A site is rewritten only if that
 * explains every use of every value in it, so that nothing as large as the scores is left. */
#include <math.h>

#include "compiler/attention/polynomial.h"
#include "compiler/attention/site.h"
#include "ir/combiner.h"
#include "ir/rewrite.h"

typedef enum {
  POLYNOMIAL,
  SCORES,
  MAXIMUM,
  SHIFTED, /* the scores less their maximum */
  TIES,    /* made of where the maximum is; its gradient is this times zero */
} meaning_kind;

typedef struct {
  plait_site *site;
  plait_labels labels;
  meaning_kind kind;
  plait_polynomial polynomial;
} meaning;

typedef struct {
  const meaning *meaning;
  const plait_outlet *outlet;
  int explained_uses;
  int position; /* in the walk, or 0 for a parameter */
} note;

typedef struct {
  plait_module *module;
  plait_arena *arena;
  const plait_device *device;
  note *notes; /* by value id, from the first site on */
  int note_count;
  int next_position, block_start;
  PLAIT_LIST(plait_site *) sites;
} finder;

static note *note_of(const finder *f, const plait_value *value) {
  return &f->notes[value->id];
}

static bool is_in_block(const finder *f, const plait_value *value) {
  return note_of(f, value)->position > f->block_start;
}

static const meaning *meaning_of(const finder *f, const plait_value *value) {
  return is_in_block(f, value) ? note_of(f, value)->meaning : NULL;
}

static void give_meaning(const finder *f, plait_value *value, meaning m) {
  note_of(f, value)->meaning = PLAIT_COPY_ARRAY(f->arena, meaning, &m, 1);
  PLAIT_PUSH(f->arena, m.site->members, value);
}

/* The op if the reduction is by one op from its neutral value, as a softmax's are. */
static plait_opcode reduction_of(const plait_op *op) {
  double initial;
  if (op->code != PLAIT_OP_REDUCE || op->results.count != 1 ||
      !plait_splat_number(plait_operand(op, 1), &initial))
    return PLAIT_OP_COUNT;
  plait_opcode code = plait_region_lone_op(op->regions.items[0]);
  return (code == PLAIT_OP_ADD && initial == 0) ||
                 (code == PLAIT_OP_MAXIMUM && initial == -INFINITY)
             ? code
             : PLAIT_OP_COUNT;
}

static void start_site(finder *f, const plait_op *reduce) {
  plait_site *site = plait_read_scores(f->arena, reduce);
  if (!site || !is_in_block(f, site->members.items[site->members.count - 1])) return;
  for (int i = 1; i < site->members.count; i++)
    note_of(f, site->members.items[i])->explained_uses++;
  give_meaning(f, site->scores.value, (meaning){site, site->scores.labels, SCORES});
  PLAIT_PUSH(f->arena, f->sites, site);
}

/* Sets a tensor that the site did not know yet, or checks that it is the same again. */
static bool agree_on(plait_site *site, plait_labelled *known, plait_labelled x) {
  if (!known->value) *known = x;
  return plait_same_origin(&site->axes, *known, x);
}

/* Steps back through data movement, a conversion, or a multiplication by a constant. */
static bool step_towards_product(const plait_score_axes *axes, plait_labelled *x, double *factor) {
  if (plait_made_by(x->value, PLAIT_OP_CONVERT)) {
    x->value = plait_operand(x->value->op, 0);
    return true;
  }
  const plait_op *multiply = plait_made_by(x->value, PLAIT_OP_MULTIPLY);
  for (int side = 0; multiply && side < 2; side++) {
    double number;
    if (!plait_splat_number(plait_operand(multiply, side), &number)) continue;
    x->value = plait_operand(multiply, 1 - side);
    *factor *= number;
    return isnormal(*factor);
  }
  return plait_step_back(axes, x);
}

/* What multiplies a value of the site is the weights' gradient, if a product with the values made
 * it. Its other factor is then the output's gradient. */
static void adopt_gradient(const finder *f, plait_site *site, plait_labelled x) {
  enum { MOST_STEPS = 6 };
  plait_value *passed[MOST_STEPS];
  int count = 0;
  double factor = 1;
  plait_labelled source = x, factors[2];
  while (!plait_made_by(source.value, PLAIT_OP_DOT_GENERAL)) {
    if (count == MOST_STEPS || !plait_is_attention_float(source.value->shape.element)) return;
    if (!step_towards_product(&site->axes, &source, &factor)) return;
    passed[count++] = source.value;
  }

  if (!is_in_block(f, source.value) || !plait_is_attention_float(source.value->shape.element) ||
      source.labels.count != site->scores.labels.count ||
      !plait_label_factors(&site->axes, source.value->op, source.labels, PLAIT_AXIS_WIDTH,
                           factors)) {
    return;
  }
  bool values_are_right = plait_labels_have(factors[1].labels, site->axes.key);
  plait_labelled values = factors[values_are_right], gradient = factors[!values_are_right];
  if (plait_labels_have(gradient.labels, site->axes.key) ||
      plait_labels_have(values.labels, site->axes.query) || !agree_on(site, &site->value, values) ||
      !agree_on(site, &site->output_gradient, gradient)) {
    return;
  }
  for (int i = 0; i < count; i++) {
    note_of(f, passed[i])->explained_uses++;
    PLAIT_PUSH(f->arena, site->members, passed[i]);
  }
  give_meaning(f, x.value,
               (meaning){site, x.labels, POLYNOMIAL,
                         plait_monomial((plait_polynomial_term){factor, .g = 1})});
}

/* What an operand of an element-wise op means, beside one that means `known`. */
static bool read_operand(const finder *f, const plait_op *op, int position, const meaning *known,
                         meaning *m) {
  plait_value *operand = plait_operand(op, position);
  double number;
  if (plait_splat_number(operand, &number)) {
    *m = (meaning){known->site, known->labels, POLYNOMIAL,
                   plait_monomial((plait_polynomial_term){number})};
    return isfinite(number);
  }
  if (!meaning_of(f, operand) && (op->code == PLAIT_OP_MULTIPLY || op->code == PLAIT_OP_DIVIDE)) {
    adopt_gradient(f, known->site, (plait_labelled){operand, known->labels});
  }
  if (!meaning_of(f, operand)) return false;
  *m = *meaning_of(f, operand);
  return m->site == known->site && plait_labels_equal(m->labels, known->labels);
}

static bool is_zero(const meaning *m) {
  return m->kind == POLYNOMIAL && !m->polynomial.count;
}

/* The gradient through the maximum is the row's sum of the scores' gradient, shared among ties. */
static bool follow_ties(const plait_op *op, meaning *x, const meaning *y) {
  if (op->code == PLAIT_OP_COMPARE) {
    bool finds_maximum =
        (x->kind == SCORES && y->kind == MAXIMUM) || (x->kind == MAXIMUM && y->kind == SCORES);
    x->kind = TIES;
    return finds_maximum && plait_op_int(op, PLAIT_ATTR_COMPARISON_DIRECTION) == PLAIT_EQ;
  }
  if (op->code == PLAIT_OP_MULTIPLY && x->kind == TIES && is_zero(y)) {
    *x = *y;
    return true;
  }
  /* A row's count of ties is at least 1. */
  bool is_count = !plait_labels_have(y->labels, y->site->axes.key);
  return is_zero(x) && y->kind == TIES &&
         (op->code == PLAIT_OP_MULTIPLY || (op->code == PLAIT_OP_DIVIDE && is_count));
}

static bool follow_binary(const finder *f, const plait_op *op, meaning *x) {
  meaning known = *x, y;
  if (!read_operand(f, op, 0, &known, x) || !read_operand(f, op, 1, &known, &y)) return false;
  if (op->code == PLAIT_OP_SUBTRACT && x->kind == SCORES && y.kind == MAXIMUM) {
    x->kind = SHIFTED;
    return true;
  }
  if (x->kind != POLYNOMIAL || y.kind != POLYNOMIAL) return follow_ties(op, x, &y);

  if (op->code == PLAIT_OP_DIVIDE && !plait_polynomial_invert(&y.polynomial)) return false;
  if (op->code == PLAIT_OP_DIVIDE || op->code == PLAIT_OP_MULTIPLY)
    return plait_polynomial_multiply(&x->polynomial, &y.polynomial);
  return op->code != PLAIT_OP_COMPARE &&
         plait_polynomial_add(&x->polynomial, op->code == PLAIT_OP_ADD ? 1 : -1, &y.polynomial);
}

static bool follow_select(const plait_op *op, int operand, meaning *x) {
  double other;
  if (!operand || x->kind != POLYNOMIAL ||
      !plait_splat_number(plait_operand(op, 3 - operand), &other) || other != 0)
    return false;
  plait_labelled condition = {plait_operand(op, 0), x->labels};
  unsigned same = 0;
  PLAIT_EACH (selection, x->site->selections) {
    if (selection.keeps_true == (operand == 1) &&
        plait_same_origin(&x->site->axes, selection.condition, condition)) {
      same |= 1U << selection_at;
    }
  }
  plait_polynomial selector = plait_monomial((plait_polynomial_term){1, .selections = same});
  return same && plait_polynomial_multiply(&x->polynomial, &selector);
}

static bool follow_reduce(const plait_op *op, meaning *x) {
  plait_labels along;
  plait_labelled operand = {plait_operand(op, 0), x->labels};
  const plait_score_axes *axes = &x->site->axes;
  if (reduction_of(op) == PLAIT_OP_COUNT ||
      !plait_labels_of_dims(axes, operand, plait_op_ints(op, PLAIT_ATTR_DIMENSIONS), &along))
    return false;
  if (!plait_labels_equal(along, plait_label(axes->key))) return false;

  x->labels = plait_labels_within(x->labels, ~(1U << axes->key));
  if (reduction_of(op) == PLAIT_OP_ADD)
    return x->kind == TIES || (x->kind == POLYNOMIAL && plait_polynomial_sum_rows(&x->polynomial));
  bool has_scores = x->kind == SCORES;
  x->kind = MAXIMUM;
  return has_scores;
}

static double multiple_of_gradient(const meaning *m) {
  unsigned all = (1U << m->site->selections.count) - 1;
  return m->kind == POLYNOMIAL ? plait_multiple_of_gradient(&m->polynomial, all) : 0;
}

/* A product of the weights or of the scores' gradient, over the keys or over the queries. */
static bool find_outlet(const finder *f, const plait_op *dot, int side, const meaning *x) {
  plait_site *site = x->site;
  double weights = x->kind == POLYNOMIAL ? plait_multiple_of_weights(&x->polynomial) : 0;
  bool has_weights = weights != 0;
  plait_outlet outlet = {
      site,
      {plait_result(dot, 0)},
      .factor = has_weights ? weights : multiple_of_gradient(x) / site->rules.scale};
  plait_labelled other, *expected;
  if (outlet.factor == 0 || !plait_label_product(&site->axes, dot, side, x->labels,
                                                 has_weights ? PLAIT_AXIS_WIDTH : PLAIT_AXIS_DEPTH,
                                                 &other, &outlet.value.labels)) {
    return false;
  }

  if (!plait_labels_have(outlet.value.labels, site->axes.key)) {
    outlet.role = has_weights ? PLAIT_ATTENTION_OUTPUT : PLAIT_ATTENTION_QUERY_GRADIENT;
    expected = has_weights ? &site->value : &site->key;
    if (plait_labels_have(other.labels, site->axes.query)) return false;
  } else {
    outlet.role = has_weights ? PLAIT_ATTENTION_VALUE_GRADIENT : PLAIT_ATTENTION_KEY_GRADIENT;
    expected = has_weights ? &site->output_gradient : &site->query;
    if (plait_labels_have(outlet.value.labels, site->axes.query) ||
        plait_labels_have(other.labels, site->axes.key))
      return false;
  }
  if (!agree_on(site, expected, other)) return false;
  PLAIT_PUSH(f->arena, site->outlets, outlet);
  return true;
}

/* Turns the meaning of an operand into that of the op's result. */
static bool follow(const finder *f, const plait_op *op, int operand, meaning *x) {
  switch (op->code) {
    case PLAIT_OP_ADD:
    case PLAIT_OP_COMPARE:
    case PLAIT_OP_DIVIDE:
    case PLAIT_OP_MULTIPLY:
    case PLAIT_OP_SUBTRACT:
      return follow_binary(f, op, x);
    case PLAIT_OP_CONVERT:
      return true;
    case PLAIT_OP_EXPONENTIAL:
      if (x->kind != SHIFTED) return false;
      *x = (meaning){x->site, x->labels, POLYNOMIAL,
                     plait_monomial((plait_polynomial_term){1, .e = 1})};
      return true;
    case PLAIT_OP_NEGATE:
      return x->kind == POLYNOMIAL &&
             plait_polynomial_multiply(&x->polynomial, &(plait_polynomial){{{-1}}, 1});
    case PLAIT_OP_REDUCE:
      return follow_reduce(op, x);
    case PLAIT_OP_SELECT:
      return follow_select(op, operand, x);
    default:
      return plait_label_result(&x->site->axes, op, x->labels, &x->labels);
  }
}

static void visit_op(finder *f, const plait_op *op) {
  if (op->results.count != 1) return;
  plait_value *result = plait_result(op, 0);
  if (!plait_is_attention_float(result->shape.element) && op->code != PLAIT_OP_COMPARE) return;
  if (reduction_of(op) == PLAIT_OP_MAXIMUM && !meaning_of(f, plait_operand(op, 0)))
    start_site(f, op);

  PLAIT_EACH (operand, op->operands) {
    if (!meaning_of(f, operand)) continue;
    meaning x = *meaning_of(f, operand);
    if (op->code == PLAIT_OP_DOT_GENERAL) {
      note_of(f, operand)->explained_uses += find_outlet(f, op, operand_at, &x);
    } else if (follow(f, op, operand_at, &x)) {
      PLAIT_EACH (each, op->operands)
        note_of(f, each)->explained_uses += meaning_of(f, each) != NULL;
      give_meaning(f, result, x);
    }
    return;
  }
}

static void visit_block(finder *f, const plait_block *block) {
  int outer_start = f->block_start;
  f->block_start = f->next_position;
  PLAIT_EACH (op, block->ops) {
    if (plait_op_has_trait(op, PLAIT_CONTROL)) {
      PLAIT_EACH (region, op->regions) visit_block(f, region);
    }
    f->next_position++;
    PLAIT_EACH (result, op->results) note_of(f, result)->position = f->next_position;
    visit_op(f, op);
  }
  f->block_start = outer_start;
}

/* Deciding */

/* The scores' gradient may have other uses, since the op gives it as the bias's. */
static bool explain_other_uses(const finder *f, plait_site *site, const int *use_counts) {
  PLAIT_EACH (member, site->members) {
    const note *n = note_of(f, member);
    if (n->explained_uses == use_counts[member->id]) continue;
    if (!n->meaning || n->meaning->site != site) return false;
    double factor = multiple_of_gradient(n->meaning);
    if (factor == 0) return false;
    PLAIT_PUSH(
        f->arena, site->outlets,
        (plait_outlet){site, {member, n->meaning->labels}, PLAIT_ATTENTION_BIAS_GRADIENT, factor});
  }
  return true;
}

static bool comes_before(const finder *f, plait_labelled x, const plait_outlet *outlet) {
  if (!x.value) return false;
  const plait_value *origin = plait_origin_of(&outlet->site->axes, x).value;
  return note_of(f, origin)->position < note_of(f, outlet->value.value)->position;
}

static bool has_operands_in_time(const finder *f, const plait_site *site) {
  PLAIT_EACH (outlet, site->outlets) {
    if (!comes_before(f, site->value, &outlet)) return false;
    if (outlet.role != PLAIT_ATTENTION_OUTPUT && !comes_before(f, site->output_gradient, &outlet))
      return false;
  }
  return site->outlets.count > 0;
}

/* An accelerator's routine is always far quicker than passes over its memory. */
static bool pays(const finder *f, plait_site *site) {
  return (!f->device->shares_host_memory || plait_site_is_quicker(site)) &&
         plait_device_takes_site(f->module, f->device, site);
}

static bool replace_outlet(plait_builder *b, plait_op *op) {
  const finder *f = b->context;
  if (op->results.count != 1 || plait_result(op, 0)->id >= f->note_count) return false;
  const plait_outlet *outlet = note_of(f, plait_result(op, 0))->outlet;
  return outlet && plait_replace(op, plait_build_outlet(b, f->device, outlet));
}

static bool replace_sites(finder *f) {
  plait_block *body = f->module->main->body;
  const int *use_counts = f->sites.count ? plait_count_uses(f->module, body) : NULL;
  bool has_any = false;
  PLAIT_EACH (site, f->sites) {
    if (!explain_other_uses(f, site, use_counts) || !has_operands_in_time(f, site) ||
        !pays(f, site))
      continue;
    PLAIT_EACH (outlet, site->outlets)
      note_of(f, outlet.value.value)->outlet = &site->outlets.items[outlet_at];
    has_any = true;
  }
  if (has_any) plait_rewrite(f->module, body, replace_outlet, f);
  return has_any;
}

static bool takes_a_maximum(const plait_block *block) {
  PLAIT_EACH (op, block->ops) {
    if (reduction_of(op) == PLAIT_OP_MAXIMUM) return true;
    PLAIT_EACH (region, op->regions) {
      if (takes_a_maximum(region)) return true;
    }
  }
  return false;
}

bool plait_find_attention(plait_module *module, const plait_device *device) {
  if (!takes_a_maximum(module->main->body)) return false;
  plait_arena *arena = plait_arena_create_child(module->arena);
  finder f = {module, arena, device, PLAIT_NEW_ARRAY(arena, note, module->value_count),
              module->value_count};
  visit_block(&f, module->main->body);
  bool has_any = replace_sites(&f);
  plait_arena_destroy(arena);
  return has_any;
}
