/* Chooses how a product meets the micro-kernels: which of its dimensions lies along the vectors,
 * the size of a tile, and which buffers must be copied. Each way gets an estimate of its cycles,
 * from the shape and the instruction set alone, and the cheapest wins. */
#ifndef PLAIT_CPU_ROUTINES_PRODUCT_STRATEGY_H
#define PLAIT_CPU_ROUTINES_PRODUCT_STRATEGY_H

#include "cpu/routines/dims.h"
#include "cpu/routines/simd/kernels.h"

typedef struct {
  const plait_simd_kernels *kernels;

  /* Rearranged so that the columns lie along the vectors, unless the form is the inner one. In the
   * lanewise form they are a batch dimension of the original, and lhs has them too. */
  plait_product product;
  bool is_integer; /* the elements are i32s, which are moved as f32s */
  bool swapped;    /* lhs and rhs have changed places */
  int64_t batch, rows, columns, depth;

  plait_tile_form form;
  int tile_rows, tile_vectors;
  bool packs_lhs;     /* a few rows at a time, each contiguous */
  bool packs_rhs;     /* into panels as wide as a tile */
  bool streams_rhs;   /* it comes from far away for few rows, so it is read in long runs */
  int64_t streams;    /* if not 0, the depth is [steps, streams], which lie far apart in rhs */
  bool stages_result; /* sums into a plain matrix first */

  double cycles;
} plait_strategy;

bool plait_strategy_supports(const plait_routine *routine, plait_product_elements elements);

/* For a product with at least one element in its result. */
plait_strategy plait_strategy_choose(const plait_product *product, plait_isa isa);

static inline int64_t plait_strategy_real_bytes(const plait_strategy *strategy) {
  return plait_elements[strategy->kernels->element].bytes;
}

static inline int64_t plait_strategy_tile_columns(const plait_strategy *strategy) {
  return (int64_t)strategy->tile_vectors * strategy->kernels->lanes;
}

/* Whether each product of the batch is one panel, in place, so that a call can do several. */
static inline bool plait_strategy_batch_is_panels(const plait_strategy *s) {
  return s->batch > 1 && s->form != PLAIT_TILE_INNER &&
         s->columns <= plait_strategy_tile_columns(s) && !s->packs_lhs && !s->packs_rhs &&
         !s->stages_result;
}

/* The type that the micro-kernels read rhs in. */
static inline plait_element plait_strategy_tile_element(const plait_strategy *strategy) {
  if (strategy->is_integer) return PLAIT_I32;
  return strategy->packs_rhs ? strategy->kernels->element
                             : (plait_element)strategy->product.elements.rhs;
}

#endif
