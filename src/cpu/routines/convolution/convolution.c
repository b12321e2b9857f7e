/* A convolution is a set of products, one for each choice of a span in every spatial dimension.
 * Their rows are the batch and the positions, their columns the output features, their depth the
 * taps and the input features, and their batch the groups. So nothing is unfolded, no padding is
 * multiplied, and both gradients are convolutions like any other.
 *
 * Where the estimates favour it, an operand is copied first: lhs with its padding, which leaves one
 * span for each phase, or either into an order that suits the vectors. */
#include <math.h>
#include <string.h>

#include "cpu/routines/convolution/operand.h"
#include "cpu/routines/convolution/spans.h"
#include "cpu/routines/method.h"
#include "cpu/routines/product/multiply.h"

enum { MOST_PRODUCTS = 4096, MOST_PRODUCTS_WITHOUT_PADDING = 128 };
enum { LONGEST_STEP = 1 << 14 }; /* times any stride, it cannot overflow */
enum { BATCH_AXIS, FEATURE_AXIS, FIRST_SPATIAL_AXIS };

/* One way to do it. */
typedef struct {
  plait_convolution conv; /* on the copies, where there are any */
  plait_operand_copy copies[2];
  plait_product_set set;
  double cycles; /* infinite if it would take too many products */
} approach;

typedef struct {
  plait_operand_copy copies[2];
  int64_t copied_at[2]; /* in the workspace */
  plait_product_set set;
  plait_blocked_product products[];
} convolution_plan;

/* The product without its spatial dimensions. */
static plait_product product_of_features(const plait_convolution *conv) {
  int64_t groups = conv->feature_groups * conv->batch_groups;
  int64_t batch = conv->batch / conv->batch_groups, outputs = conv->output_features / groups;
  int64_t inputs = conv->input_features / conv->feature_groups;
  __typeof__(conv->strides) s = conv->strides;
  int64_t group_stride = conv->batch_groups > 1 ? batch * s.lhs_batch : inputs * s.lhs_feature;

  plait_product p = {conv->elements};
  plait_product_dims_add(&p.batch, (plait_product_dim){groups, group_stride, outputs * s.rhs_output,
                                                       outputs * s.result_feature});
  plait_product_dims_add(&p.rows, (plait_product_dim){batch, s.lhs_batch, 0, s.result_batch});
  plait_product_dims_add(&p.columns,
                         (plait_product_dim){outputs, 0, s.rhs_output, s.result_feature});
  plait_product_dims_add(&p.depth, (plait_product_dim){inputs, s.lhs_feature, s.rhs_input, 0});
  return p;
}

/* Returns how many products they make, or INT64_MAX. */
static int64_t find_spans(const plait_convolution *conv, plait_spans *spans) {
  int64_t products = 1;
  for (int64_t d = 0; d < conv->dim_count; d++) {
    if (!plait_spans_find(&conv->dims[d], &spans[d])) return INT64_MAX;
    products *= spans[d].count;
  }
  return products;
}

static double work_of(const plait_tap_span *span) {
  return (double)span->positions.size * (double)plait_max(span->taps.size, 1);
}

static double share_of(const plait_spans *spans, const plait_tap_span *span) {
  double total = 0;
  for (int64_t i = 0; i < spans->count; i++) total += work_of(&spans->spans[i]);
  return work_of(span) / total;
}

/* Returns false if there would be more than `limit` products. */
static bool add_products(const plait_convolution *conv, int64_t limit, plait_product_set *set) {
  plait_spans spans[PLAIT_CONVOLUTION_MAX_DIMS];
  int64_t count = find_spans(conv, spans);
  if (count > limit) return false;
  plait_product features = product_of_features(conv);
  for (int64_t i = 0; i < count; i++) {
    plait_product product = features;
    plait_offsets start = {0};
    double share = 1;
    for (int64_t d = 0, rest = i; d < conv->dim_count; rest /= spans[d++].count) {
      const plait_tap_span *span = &spans[d].spans[rest % spans[d].count];
      plait_product_dims_add(&product.rows, span->positions);
      plait_product_dims_add(&product.depth, span->taps);
      start.lhs += span->start.lhs;
      start.rhs += span->start.rhs;
      start.result += span->start.result;
      share *= share_of(&spans[d], span);
    }
    plait_product_set_add(set, &product, start, share);
  }
  return true;
}

static const plait_simd_kernels *kernels_of(const plait_convolution *conv, plait_isa isa) {
  return plait_simd_kernels_for(isa, (plait_element)conv->elements.result);
}

static approach with_lhs_padded(approach a, int innermost, plait_isa isa) {
  plait_convolution *conv = &a.conv;
  plait_copy_axis axes[FIRST_SPATIAL_AXIS + PLAIT_CONVOLUTION_MAX_DIMS] = {
      [BATCH_AXIS] = {conv->batch, .stride = &conv->strides.lhs_batch},
      [FEATURE_AXIS] = {conv->input_features, .stride = &conv->strides.lhs_feature},
  };
  for (int64_t d = 0; d < conv->dim_count; d++) {
    plait_convolution_dim *dim = &conv->dims[d];
    plait_copy_axis *axis = &axes[FIRST_SPATIAL_AXIS + d];
    *axis = (plait_copy_axis){dim->lhs_size, .stride = &dim->lhs};
    plait_spans_margins(dim, &axis->before, &axis->after);
    dim->lhs_size += axis->before + axis->after;
    dim->padding -= axis->before * dim->lhs_dilation;
  }
  a.copies[0] = plait_operand_copy_plan(kernels_of(conv, isa), (plait_element)conv->elements.lhs,
                                        axes, FIRST_SPATIAL_AXIS + (int)conv->dim_count, innermost);
  conv->elements.lhs = kernels_of(conv, isa)->element;
  return a;
}

static approach with_rhs_outputs_last(approach a, plait_isa isa) {
  plait_convolution *conv = &a.conv;
  plait_copy_axis axes[FIRST_SPATIAL_AXIS + PLAIT_CONVOLUTION_MAX_DIMS] = {
      {conv->output_features, .stride = &conv->strides.rhs_output},
      {conv->input_features / conv->feature_groups, .stride = &conv->strides.rhs_input},
  };
  for (int64_t d = 0; d < conv->dim_count; d++) {
    plait_convolution_dim *dim = &conv->dims[d];
    axes[FIRST_SPATIAL_AXIS + d] = (plait_copy_axis){dim->rhs_size, .stride = &dim->rhs};
  }
  a.copies[1] = plait_operand_copy_plan(kernels_of(conv, isa), (plait_element)conv->elements.rhs,
                                        axes, FIRST_SPATIAL_AXIS + (int)conv->dim_count, 0);
  conv->elements.rhs = kernels_of(conv, isa)->element;
  return a;
}

/* Estimates an approach, and keeps it if it is the best so far. */
static void consider(approach a, plait_isa isa, approach *best) {
  a.cycles = a.copies[0].cycles + a.copies[1].cycles;
  a.set = (plait_product_set){isa, plait_pool_threads()};
  int64_t limit = a.copies[0].is_made ? MOST_PRODUCTS : MOST_PRODUCTS_WITHOUT_PADDING;
  if (a.cycles >= best->cycles || !add_products(&a.conv, limit, &a.set)) return;
  a.cycles += a.set.cycles;
  if (a.cycles < best->cycles) *best = a;
}

static approach choose_approach(const plait_convolution *conv, plait_isa isa) {
  approach direct = {*conv, .cycles = INFINITY}, best = direct;
  consider(direct, isa, &best);
  if (best.set.count != 1) consider(with_lhs_padded(direct, -1, isa), isa, &best);

  /* With a group for each feature, only the groups can fill the vectors. */
  bool real_lhs = conv->elements.lhs == kernels_of(conv, isa)->element;
  if (conv->feature_groups > 1 && (conv->strides.lhs_feature != 1 || !real_lhs)) {
    consider(with_lhs_padded(direct, FEATURE_AXIS, isa), isa, &best);
  } else if (conv->batch_groups > 1 && (conv->strides.lhs_batch != 1 || !real_lhs)) {
    consider(with_lhs_padded(direct, BATCH_AXIS, isa), isa, &best);
  }

  /* Otherwise each product would pack rhs anew. */
  bool real_rhs = conv->elements.rhs == kernels_of(conv, isa)->element;
  if (best.set.count > 1 && (conv->strides.rhs_output != 1 || !real_rhs)) {
    consider(with_rhs_outputs_last(best, isa), isa, &best);
  }
  return best;
}

/* Declines when the phases are too many, or when the padding, if it must be copied, is vast. */
static bool supports_convolution(const plait_routine *routine) {
  const plait_convolution *conv = &routine->convolution;
  if (!plait_strategy_supports(routine, conv->elements)) return false;
  plait_spans spans[PLAIT_CONVOLUTION_MAX_DIMS];
  double growth = 1;
  for (int64_t d = 0; d < conv->dim_count; d++) {
    const plait_convolution_dim *dim = &conv->dims[d];
    if (plait_max(dim->window_stride, plait_max(dim->lhs_dilation, dim->rhs_dilation)) >
        LONGEST_STEP)
      return false;
    int64_t before, after;
    plait_spans_margins(dim, &before, &after);
    growth *= (double)(before + dim->lhs_size + after) /
              (double)plait_max(1, dim->lhs_size + dim->rhs_size + dim->result_size);
  }
  if (growth > 64) return false;
  approach padded = with_lhs_padded((approach){*conv}, -1, PLAIT_ISA_PORTABLE);
  return find_spans(&padded.conv, spans) <= MOST_PRODUCTS;
}

static plait_routine_needs plan_convolution(const plait_routine *routine, plait_isa isa,
                                            void *memory) {
  approach best = choose_approach(&routine->convolution, isa);
  int64_t workspace = plait_product_set_workspace(&best.set);
  int64_t lhs_at = plait_reserve(&workspace, best.copies[0].bytes);
  int64_t rhs_at = plait_reserve(&workspace, best.copies[1].bytes);

  convolution_plan *plan = memory;
  if (plan) {
    *plan = (convolution_plan){{best.copies[0], best.copies[1]},
                               {lhs_at, rhs_at},
                               {isa, best.set.threads, plan->products, routine->epilogue}};
    add_products(&best.conv, MOST_PRODUCTS, &plan->set);
  }
  size_t size = sizeof *plan + (size_t)best.set.count * sizeof *plan->products;
  return (plait_routine_needs){(int64_t)size, workspace};
}

static void run_convolution(const void *memory, void *const *buffers, char *workspace) {
  const convolution_plan *plan = memory;
  void *used[PLAIT_ROUTINE_MAX_BUFFERS];
  memcpy(used, buffers,
         (3 + (size_t)plait_epilogue_operand_count(plan->set.epilogue)) * sizeof *used);
  for (int i = 0; i < 2; i++) {
    if (!plan->copies[i].is_made) continue;
    used[i] = workspace + plan->copied_at[i];
    plait_operand_copy_run(&plan->copies[i], buffers[i], used[i]);
  }
  plait_product_set_run(&plan->set, used, workspace);
}

const plait_routine_method plait_convolution_method = {supports_convolution, plan_convolution,
                                                       run_convolution};
