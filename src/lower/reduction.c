/* Ops that combine many elements through a region. */
#include "ir/combiner.h"
#include "ir/dimensions.h"
#include "lower/algorithm.h"
#include "lower/rules.h"

/* A reduction under way. Its op has inputs, then as many initial values. */
typedef struct {
  plait_lowering *l;
  const plait_op *op;
  int count;
  plait_opcode code;     /* of a lone add, multiply or xor, which needs no region */
  plait_scalar *initial; /* in the types that are accumulated */
  plait_node *loop;
} reduction;

static reduction start(plait_lowering *l, const plait_op *op) {
  const plait_block *region = op->regions.items[0];
  reduction r = {l, op, op->results.count, plait_region_lone_op(region)};
  if (!plait_counts_repeats(r.code)) r.code = PLAIT_OP_COUNT;

  r.initial = PLAIT_NEW_ARRAY(l->b->arena, plait_scalar, r.count);
  for (int i = 0; i < r.count; i++) {
    plait_element element = region->parameters.items[i]->shape.element;
    bool is_narrow = plait_element_is_float(element) && plait_elements[element].bits < 32;
    if (is_narrow && r.code != PLAIT_OP_COUNT) element = PLAIT_F32;
    plait_scalar given = plait_lower_only_element(l, plait_operand(op, r.count + i));
    r.initial[i] = plait_scalar_convert(l->b, given, element);
  }
  return r;
}

static plait_scalar *combine(const reduction *r, const plait_scalar *left,
                             const plait_scalar *right) {
  plait_scalar *both = PLAIT_NEW_ARRAY(r->l->b->arena, plait_scalar, 2 * r->count);
  if (r->code != PLAIT_OP_COUNT) {
    both[0] = plait_scalar_binary(r->l->b, r->code, left[0], right[0]);
    return both;
  }
  for (int i = 0; i < r->count; i++) {
    both[i] = left[i];
    both[r->count + i] = right[i];
  }
  return plait_lower_region(r->l, r->op->regions.items[0], both);
}

/* The inputs' elements, or the initial values where `inside` is false. */
static plait_scalar *read_inputs(const reduction *r, plait_node *index, plait_node *inside) {
  plait_kbuilder *b = r->l->b;
  plait_scalar *elements = PLAIT_NEW_ARRAY(b->arena, plait_scalar, r->count);
  for (int i = 0; i < r->count; i++) {
    plait_scalar element = plait_lower_element(r->l, plait_operand(r->op, i), index, inside);
    element = plait_scalar_convert(b, element, r->initial[i].element);
    elements[i] = inside ? plait_scalar_select(b, inside, element, r->initial[i]) : element;
  }
  return elements;
}

static plait_scalar *unpack(const reduction *r, plait_node *const *nodes) {
  return plait_scalars_from_nodes(r->l, r->count, r->initial, nodes);
}

static plait_scalar *to_result_types(const reduction *r, plait_scalar *values) {
  PLAIT_EACH (result, r->op->results) {
    values[result_at] = plait_scalar_convert(r->l->b, values[result_at], result->shape.element);
  }
  return values;
}

static plait_node *begin_in_order(reduction *r, int64_t extent) {
  plait_kbuilder *b = r->l->b;
  plait_nodes initial = plait_scalars_to_nodes(r->l, r->count, r->initial);
  r->loop = plait_k_begin_loop(b, PLAIT_LOOP_SEQUENTIAL, plait_k_index(b, 0),
                               plait_k_index(b, extent), 1, initial.count, initial.items);
  return plait_loop_index(r->loop);
}

static plait_scalar *end_loop(const reduction *r, const plait_scalar *next) {
  plait_nodes nodes = plait_scalars_to_nodes(r->l, r->count, next);
  plait_k_end(r->l->b, nodes.count, nodes.items);
  return unpack(r, plait_control_results(r->loop));
}

static bool starts_from_identity(const reduction *r) {
  return !plait_reduce_may_repeat_initial(r->op);
}

static bool takes_any_order(const reduction *r) {
  const plait_block *region = r->op->regions.items[0];
  return plait_combiner_commutes(region) && plait_region_is_plain(region) &&
         (r->code != PLAIT_OP_COUNT || !starts_from_identity(r));
}

/* argmax keeps the left of two NaNs, which out of order need not be the earlier one. */
static plait_scalar *combine_out_of_order(const reduction *r, const plait_scalar *left,
                                          const plait_scalar *right) {
  plait_scalar *combined = combine(r, left, right);
  if (!plait_combiner_finds_extreme(r->op->regions.items[0])) return combined;
  plait_kbuilder *b = r->l->b;
  plait_node *is_nan = plait_scalar_compare(b, PLAIT_NE, PLAIT_ORDER_NATURAL, right[0], right[0]);
  plait_node *is_earlier =
      plait_scalar_compare(b, PLAIT_LT, PLAIT_ORDER_NATURAL, right[1], left[1]);
  combined[1] =
      plait_scalar_select(b, plait_guard_both(b, is_nan, is_earlier), right[1], combined[1]);
  return combined;
}

static plait_node *begin_reduction(reduction *r, int64_t extent) {
  plait_kbuilder *b = r->l->b;
  if (!takes_any_order(r)) return begin_in_order(r, extent);

  const plait_scalar *seeds = r->initial;
  plait_scalar identity = {PLAIT_I32, plait_k_int(b, PLAIT_K_I32, r->code == PLAIT_OP_MULTIPLY)};
  if (starts_from_identity(r)) {
    identity = plait_scalar_convert(b, identity, seeds[0].element);
    seeds = &identity;
  }
  plait_nodes nodes = plait_scalars_to_nodes(r->l, r->count, seeds);
  r->loop = plait_k_begin_reduce(b, plait_k_index(b, 0), plait_k_index(b, extent), nodes.count,
                                 nodes.items);
  return plait_loop_index(r->loop);
}

static plait_scalar *end_reduction(const reduction *r, const plait_scalar *elements) {
  if (r->loop->op == PLAIT_K_LOOP) {
    plait_scalar *next = combine(r, unpack(r, plait_loop_carried(r->loop)), elements);
    return to_result_types(r, end_loop(r, next));
  }
  plait_nodes nodes = plait_scalars_to_nodes(r->l, r->count, elements);
  plait_k_next_block(r->l->b, nodes.count, nodes.items);
  plait_node **pair = r->l->b->block->parameters.items;
  plait_scalar *totals =
      end_loop(r, combine_out_of_order(r, unpack(r, pair), unpack(r, pair + nodes.count)));
  return to_result_types(r, starts_from_identity(r) ? combine(r, r->initial, totals) : totals);
}

plait_scalar *plait_lower_reduce(plait_lowering *l, const plait_op *op, plait_node *index) {
  plait_shape shape = plait_operand(op, 0)->shape;
  plait_ints dimensions = plait_op_ints(op, PLAIT_ATTR_DIMENSIONS);
  const int64_t *strides = plait_strides_of(l->b, shape);
  plait_axes kept = {0}, reduced = {0};
  for (int d = 0; d < shape.rank; d++) {
    plait_axes_add(l->b, plait_ints_contain(dimensions, d) ? &reduced : &kept, shape.dims[d],
                   strides[d]);
  }

  reduction r = start(l, op);
  plait_node *first = plait_axes_offset(l->b, kept, index, NULL);
  plait_node *step = begin_reduction(&r, plait_axes_count(reduced));
  return end_reduction(&r, read_inputs(&r, plait_axes_offset(l->b, reduced, step, first), NULL));
}

static int64_t dilation_along(const plait_op *op, plait_attr_key key, int d) {
  const plait_attr *attr = plait_op_find(op, key);
  return attr ? attr->ints.items[d] : 1;
}

/* Whether windows visit only the operand's own elements along `d`, and not the holes that dilation
 * puts between them. */
static bool skips_holes(const plait_op *op, int d) {
  return dilation_along(op, PLAIT_ATTR_BASE_DILATIONS, d) > 1 &&
         dilation_along(op, PLAIT_ATTR_WINDOW_DILATIONS, d) == 1 &&
         plait_reduce_may_repeat_initial(op) && plait_combiner_commutes(op->regions.items[0]);
}

/* The taps that a window visits. */
static plait_shape window_shape(plait_kbuilder *b, const plait_op *op) {
  plait_ints sizes = plait_op_ints(op, PLAIT_ATTR_WINDOW_DIMENSIONS);
  int64_t *taps = PLAIT_COPY_ARRAY(b->arena, int64_t, sizes.items, sizes.count);
  for (int d = 0; d < sizes.count; d++) {
    if (!skips_holes(op, d)) continue;
    taps[d] = plait_ceil_div(taps[d], dilation_along(op, PLAIT_ATTR_BASE_DILATIONS, d));
  }
  return (plait_shape){.rank = sizes.count, .dims = taps};
}

/* The operand's position along `d` of a tap of the window at `corner`. Narrows `inside`. */
static plait_node *tap_position(plait_kbuilder *b, const plait_op *op, int d, plait_node *corner,
                                plait_node *tap, plait_node **inside) {
  int64_t size = plait_operand(op, 0)->shape.dims[d];
  int64_t spacing = dilation_along(op, PLAIT_ATTR_BASE_DILATIONS, d);
  if (!skips_holes(op, d)) {
    int64_t step = dilation_along(op, PLAIT_ATTR_WINDOW_DILATIONS, d);
    return plait_undilate(b, plait_k_scaled_sum(b, tap, step, corner), spacing, size, inside);
  }

  plait_node *first = plait_k_floor_div(b, plait_k_plus(b, corner, spacing - 1), spacing);
  plait_node *position = plait_k_scaled_sum(b, tap, 1, first);
  int64_t width = plait_op_ints(op, PLAIT_ATTR_WINDOW_DIMENSIONS).items[d];
  if (width % spacing) {
    plait_node *offset =
        plait_k_affine(b, 2, (plait_node *[]){position, corner}, (int64_t[]){spacing, -1}, 0);
    *inside = plait_guard_both(b, *inside, plait_index_within(b, offset, width - 1));
  }
  return plait_undilate(b, position, 1, size, inside);
}

/* Where in operand 0 element `tap` of the window at `index` lies, among windows laid out as `grid`.
 * Sets `inside` to whether it is there at all, and not in the padding. */
static plait_node *window_element(plait_kbuilder *b, const plait_op *op, plait_shape grid,
                                  plait_node *index, plait_node *tap, plait_node **inside) {
  plait_shape input = plait_operand(op, 0)->shape, window = window_shape(b, op);
  const int64_t *strides = plait_strides_of(b, input);
  const int64_t *steps = plait_op_ints(op, PLAIT_ATTR_WINDOW_STRIDES).items;
  const int64_t *padding = plait_op_ints(op, PLAIT_ATTR_PADDING).items;

  plait_node *source = plait_k_index(b, 0);
  plait_axes untouched = {0};
  *inside = plait_k_bool(b, true);
  for (int d = 0; d < input.rank; d++) {
    bool is_trivial = plait_window_is_trivial(op, d);
    plait_axes_add(b, &untouched, grid.dims[d], is_trivial ? strides[d] : 0);
    if (is_trivial) continue;

    plait_node *corner = plait_k_scaled_sum(b, plait_coordinate(b, grid, index, d), steps[d],
                                            plait_k_index(b, -padding[(ptrdiff_t)2 * d]));
    plait_node *position =
        tap_position(b, op, d, corner, plait_coordinate(b, window, tap, d), inside);
    source = plait_k_scaled_sum(b, position, strides[d], source);
  }
  return plait_axes_offset(b, untouched, index, source);
}

plait_scalar *plait_lower_reduce_window(plait_lowering *l, const plait_op *op, plait_node *index) {
  reduction r = start(l, op);
  plait_node *tap = begin_reduction(&r, plait_shape_count(window_shape(l->b, op))), *inside;
  plait_node *source = window_element(l->b, op, plait_result(op, 0)->shape, index, tap, &inside);
  return end_reduction(&r, read_inputs(&r, source, inside));
}

void plait_lower_cumulative(plait_lowering *l, const plait_op *op, plait_part part) {
  plait_kbuilder *b = l->b;
  plait_shape shape = plait_result(op, 0)->shape;
  int d = (int)plait_op_int(op, PLAIT_ATTR_DIMENSION);
  int64_t length = shape.dims[d], inner = plait_dims_product(shape, d + 1, shape.rank);
  bool reverse = plait_op_int(op, PLAIT_ATTR_REVERSE);
  plait_node *first = plait_begin_lines(l, part, shape, d);
  if (reverse) first = plait_k_plus(b, first, (length - 1) * inner);

  reduction r = start(l, op);
  plait_node *index =
      plait_k_scaled_sum(b, begin_in_order(&r, length), reverse ? -inner : inner, first);
  plait_scalar *so_far = unpack(&r, plait_loop_carried(r.loop));
  plait_scalar *elements = read_inputs(&r, index, NULL);
  plait_scalar *next = reverse ? combine(&r, elements, so_far) : combine(&r, so_far, elements);
  PLAIT_EACH (result, op->results) {
    plait_lower_store(l, result, index, NULL,
                      plait_scalar_convert(b, next[result_at], result->shape.element));
  }
  end_loop(&r, next);
  plait_k_end(b, 0, NULL);
}

/* Which element of the window at `index` the select region picks, or -1 if all are padding. */
static plait_node *select_in_window(plait_lowering *l, const plait_op *op, plait_node *index) {
  plait_kbuilder *b = l->b;
  const plait_value *input = plait_operand(op, 0);
  int64_t taps = plait_shape_count(window_shape(b, op));
  plait_element counter = taps > INT32_MAX ? PLAIT_I64 : PLAIT_I32;
  plait_ktype type = plait_scalar_ktype(counter);

  plait_scalar none[] = {{counter, plait_k_int(b, type, -1)},
                         plait_lower_zero(l, input->shape.element)};
  reduction r = {l, op, 2, .initial = none};
  plait_node *tap = begin_in_order(&r, taps), *inside;
  plait_node *source = window_element(b, op, plait_operand(op, 1)->shape, index, tap, &inside);
  plait_scalar *best = unpack(&r, plait_loop_carried(r.loop));
  plait_scalar pair[] = {best[1], plait_lower_element(l, input, source, inside)};

  plait_node *keeps = plait_lower_region(l, op->regions.items[0], pair)[0].re;
  keeps = plait_guard_both(b, keeps,
                           plait_k_binary(b, PLAIT_K_LE, plait_k_int(b, type, 0), best[0].re));
  plait_node *takes = plait_guard_both(b, inside, plait_k_unary(b, PLAIT_K_NOT, keeps));
  best[0].re = plait_k_select(b, takes, plait_k_cast(b, PLAIT_K_CONVERT, type, tap), best[0].re);
  best[1] = plait_scalar_select(b, takes, pair[1], best[1]);
  return end_loop(&r, best)[0].re;
}

/* Visits the whole window and changes the chosen element, so that no address depends on data. */
static void scatter_into_window(plait_lowering *l, const plait_op *op, plait_node *index,
                                plait_node *chosen) {
  plait_kbuilder *b = l->b;
  const plait_value *source = plait_operand(op, 1), *result = plait_result(op, 0);
  plait_scalar update =
      plait_scalar_convert(b, plait_lower_element(l, source, index, NULL), result->shape.element);

  int64_t taps = plait_shape_count(window_shape(b, op));
  plait_node *tap = plait_k_begin_for(b, PLAIT_LOOP_SEQUENTIAL, taps), *inside;
  plait_node *target = window_element(b, op, source->shape, index, tap, &inside);
  plait_scalar pair[] = {plait_lower_load(l, result, target, inside), update};
  plait_scalar combined = plait_lower_region(l, op->regions.items[1], pair)[0];
  plait_node *is_chosen =
      plait_k_binary(b, PLAIT_K_EQ, chosen, plait_k_cast(b, PLAIT_K_CONVERT, chosen->type, tap));
  plait_lower_store(l, result, target, inside,
                    plait_scalar_select(b, is_chosen, combined, pair[0]));
  plait_k_end(b, 0, NULL);
}

static plait_loop_kind order_of_windows(const plait_op *op) {
  PLAIT_EACH (size, plait_op_ints(op, PLAIT_ATTR_WINDOW_DIMENSIONS)) {
    if (size > plait_op_ints(op, PLAIT_ATTR_WINDOW_STRIDES).items[size_at]) {
      return PLAIT_LOOP_SEQUENTIAL;
    }
  }
  return PLAIT_LOOP_PARALLEL;
}

/* Windows never overlap across the leading and the trailing dimensions that they do not span. */
void plait_lower_select_and_scatter(plait_lowering *l, const plait_op *op, plait_part part) {
  plait_kbuilder *b = l->b;
  const plait_value *result = plait_result(op, 0);
  plait_shape grid = plait_operand(op, 1)->shape;
  int first = 0, end = grid.rank;
  while (first < end && plait_window_is_trivial(op, first)) first++;
  while (end > first && plait_window_is_trivial(op, end - 1)) end--;
  int64_t windows = plait_dims_product(grid, first, end),
          channels = plait_dims_product(grid, end, grid.rank);
  int64_t image_size = plait_dims_product(result->shape, first, grid.rank);

  plait_node *image = plait_lower_begin_part(l, part, plait_dims_product(grid, 0, first));
  plait_scalar initial = plait_scalar_convert(b, plait_lower_only_element(l, plait_operand(op, 2)),
                                              result->shape.element);
  plait_node *pixel = plait_k_begin_for(b, PLAIT_LOOP_PARALLEL, image_size);
  plait_lower_store(l, result, plait_k_scaled_sum(b, image, image_size, pixel), NULL, initial);
  plait_k_end(b, 0, NULL);

  plait_node *window =
      plait_k_scaled_sum(b, image, windows, plait_k_begin_for(b, order_of_windows(op), windows));
  plait_node *index =
      plait_k_scaled_sum(b, window, channels, plait_k_begin_for(b, PLAIT_LOOP_PARALLEL, channels));
  scatter_into_window(l, op, index, select_in_window(l, op, index));
  plait_end_loops(b, 3);
}
