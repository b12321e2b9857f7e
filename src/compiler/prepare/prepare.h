/* Rewrites of tensor IR that suit how the compiler plans, in the order in which compiler.c runs
 * them. All but the first follow the general passes, and nothing simplifies what they build. */
#ifndef PLAIT_COMPILER_PREPARE_PREPARE_H
#define PLAIT_COMPILER_PREPARE_PREPARE_H

#include "compiler/compiler.h"
#include "ir/ir.h"

/* Gives the products that state no precision this one. */
void plait_round_factors(plait_module *module, plait_precision precision);

/* For a wide device: turns a scan of a few long lines into scans of many short ones. */
plait_status plait_split_scans(plait_module *module);

/* Puts reshapes and transposes around each collective, so that its blocks lie one after another,
 * and spells out any reduction that process groups lack. */
plait_status plait_shape_collectives(plait_module *module);

/* Puts transposes around each custom call, so that its row-major operands and results lie in memory
 * as its layouts ask. The call keeps its layouts, which tell what shapes the handler expects, so
 * this runs exactly once. */
plait_status plait_apply_layouts(plait_module *module);

/* Leaves only short chains of reshapes, which whatever follows may walk for each use. */
plait_status plait_cut_reshape_chains(plait_module *module);

/* Spells out a product of a vector with a matrix that is not in memory, so that they fuse. */
plait_status plait_fuse_matvecs(plait_module *module);

/* Gives large products and convolutions the types that routines take: a complex one becomes four
 * real ones, and narrow integers, floats of one byte and floats mixed with f64 are converted. */
plait_status plait_retype_products(plait_module *module);

/* Lays the small weights of products in loops out for vectors, once. Those transposes have the
 * attribute is_kept, which stops their users from absorbing them again. */
plait_status plait_orient_weights(plait_module *module);

/* Turns an update of nearly all of a tensor, at a fixed place, into a choice between the old and
 * the new elements. An update that reads its own target, as a stencil does, then takes one pass. */
plait_status plait_widen_updates(plait_module *module);

/* Where a loop overwrites every row of a carry unread, as scan does with its outputs, starts it
 * from a constant with the attribute is_unread. That takes memory, but nothing is written to it. */
plait_status plait_skip_fills(plait_module *module);

/* Gives a stencil's loop two turns in each body, so that it need not copy its state back. */
plait_status plait_alternate_buffers(plait_module *module);

/* Turns a long reduction into partial ones and a reduction of their results. That gives threads
 * rows to share, keeps columns in cache, and stops rounding errors from growing with the length.
 * The cuts depend on the shape alone. */
plait_status plait_split_reductions(plait_module *module);

/* Does the work that the program would repeat on its large constants, once, with `run`. That takes
 * time in proportion to their size, and no new constant is larger than its sources. */
plait_status plait_precompute(plait_module *module, plait_host_runner *run);

/* Turns a long scatter that accumulates into several, each with a target of its own, which threads
 * can share. The cuts depend on the shapes alone. */
plait_status plait_split_scatters(plait_module *module);

/* Gives each in-place update and each block result its own constant, iota or broadcast. Filling
 * memory is cheaper than copying it, and the other users need not load it. */
plait_status plait_unshare_fills(plait_module *module);

#endif
