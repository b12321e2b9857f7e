/* Cuts a spatial dimension of a convolution into spans: evenly spaced positions of the result whose
 * windows meet real input at the same taps. Within a span no tap falls on padding or between
 * dilated elements, so the span is a plain strided product.
 *
 * With a dilated input, the positions first fall into phases by which taps meet an element. A phase
 * is then one span for its interior, and one for each position whose window crosses an end. */
#ifndef PLAIT_CPU_ROUTINES_CONVOLUTION_SPANS_H
#define PLAIT_CPU_ROUTINES_CONVOLUTION_SPANS_H

#include "cpu/routines/dims.h"

enum { PLAIT_MAX_SPANS = 64 };

typedef struct {
  plait_product_dim positions, taps; /* there may be no taps */
  plait_offsets start;
} plait_tap_span;

typedef struct {
  int64_t count;
  plait_tap_span spans[PLAIT_MAX_SPANS];
} plait_spans;

/* Returns false if there are too many. */
bool plait_spans_find(const plait_convolution_dim *dim, plait_spans *out);

/* How many zeros before and after the input keep every window inside it. */
void plait_spans_margins(const plait_convolution_dim *dim, int64_t *before, int64_t *after);

#endif
