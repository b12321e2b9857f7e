#include "cpu/routines/convolution/spans.h"

/* Its position i and its tap j meet the input at origin + i * position_move + j * tap_move. */
typedef struct {
  int64_t first_position, position_step, positions;
  int64_t first_tap, tap_step, taps;
  int64_t origin, position_move, tap_move;
} phase;

typedef struct {
  int64_t first, end;
} tap_range;

static int64_t position_step(const plait_convolution_dim *dim) {
  return dim->lhs_dilation / plait_gcd(dim->window_stride, dim->lhs_dilation);
}

static phase phase_from(const plait_convolution_dim *dim, int64_t position) {
  int64_t dilation = dim->lhs_dilation, start = position * dim->window_stride - dim->padding;
  phase p = {
      .first_position = position,
      .position_step = position_step(dim),
      .tap_step = dilation / plait_gcd(dim->rhs_dilation, dilation),
  };
  while (p.first_tap < dim->rhs_size && (start + p.first_tap * dim->rhs_dilation) % dilation) {
    p.first_tap++;
  }
  p.positions = plait_ceil_div(dim->result_size - position, p.position_step);
  p.taps = plait_ceil_div(dim->rhs_size - p.first_tap, p.tap_step);
  p.origin = (start + p.first_tap * dim->rhs_dilation) / dilation;
  p.position_move = dim->window_stride * p.position_step / dilation;
  p.tap_move = dim->rhs_dilation * p.tap_step / dilation;
  return p;
}

/* Neither bound grows with the position, so equal ranges are neighbours. */
static tap_range taps_inside(const phase *p, int64_t input_size, int64_t position) {
  int64_t start = p->origin + position * p->position_move;
  int64_t first = plait_ceil_div(-start, p->tap_move);
  int64_t end = plait_ceil_div(input_size - start, p->tap_move);
  return (tap_range){plait_min(plait_max(first, 0), p->taps),
                     plait_min(plait_max(end, 0), p->taps)};
}

/* The first position after `first` with other taps. */
static int64_t span_end(const phase *p, int64_t input_size, int64_t first) {
  tap_range taps = taps_inside(p, input_size, first);
  int64_t same = first, other = p->positions;
  for (int64_t probe = first + 1; other - same > 1; probe = same + (other - same) / 2) {
    tap_range found = taps_inside(p, input_size, probe);
    *(found.first == taps.first && found.end == taps.end ? &same : &other) = probe;
  }
  return other;
}

static plait_tap_span make_span(const plait_convolution_dim *dim, const phase *p, int64_t first,
                                int64_t end) {
  tap_range taps = taps_inside(p, dim->lhs_size, first);
  plait_tap_span span = {
      .positions = {end - first, p->position_move * dim->lhs, 0, p->position_step * dim->result},
      .start.result = (p->first_position + first * p->position_step) * dim->result,
  };
  if (taps.end <= taps.first) return span;

  int64_t tap = p->first_tap + taps.first * p->tap_step;
  int64_t rhs_step = (dim->reversed ? -p->tap_step : p->tap_step) * dim->rhs;
  span.taps = (plait_product_dim){taps.end - taps.first, p->tap_move * dim->lhs, rhs_step, 0};
  span.start.lhs = (p->origin + first * p->position_move + taps.first * p->tap_move) * dim->lhs;
  span.start.rhs = (dim->reversed ? dim->rhs_size - 1 - tap : tap) * dim->rhs;
  return span;
}

bool plait_spans_find(const plait_convolution_dim *dim, plait_spans *out) {
  out->count = 0;
  int64_t phases = plait_min(position_step(dim), dim->result_size);
  for (int64_t position = 0; position < phases; position++) {
    phase p = phase_from(dim, position);
    for (int64_t first = 0, end; first < p.positions; first = end) {
      if (out->count == PLAIT_MAX_SPANS) return false;
      end = span_end(&p, dim->lhs_size, first);
      out->spans[out->count++] = make_span(dim, &p, first, end);
    }
  }
  return true;
}

void plait_spans_margins(const plait_convolution_dim *dim, int64_t *before, int64_t *after) {
  int64_t last = (dim->result_size - 1) * dim->window_stride +
                 (dim->rhs_size - 1) * dim->rhs_dilation - dim->padding;
  *before = plait_max(0, dim->padding) / dim->lhs_dilation;
  *after = plait_max(0, plait_floor_div(last, dim->lhs_dilation) + 1 - dim->lhs_size);
}
