/* What the files that make thunks share. */
#ifndef PLAIT_COMPILER_EMIT_PARTS_H
#define PLAIT_COMPILER_EMIT_PARTS_H

#include "compiler/plan/plan.h"
#include "runtime/thunks/collective.h"
#include "runtime/thunks/thunks.h"

typedef PLAIT_LIST(plait_thunk *) plait_thunk_list;

static inline plait_slice plait_slice_of(const plait_planner *p, plait_value *value) {
  return plait_storage_of(p, value)->slice;
}

/* Such as "model.py:41", or NULL if that is unknown. */
static inline const char *plait_source_line(const plait_planner *p, const plait_op *op) {
  plait_location at = op->location;
  return at.file ? plait_arena_printf(p->arena, "%s:%d", at.file, at.line) : NULL;
}

/* launch_kernel.c */

typedef struct {
  plait_kernel *kernel;
  PLAIT_LIST(plait_slice) buffers;
} plait_lowered_launch;

/* The kernel, in `arena`, of a launch that is small or is one step of loops. */
plait_lowered_launch plait_lower_launch(const plait_planner *p, plait_arena *arena,
                                        plait_launch launch);

/* collectives.c */

/* The op's groups or pairs. */
plait_device_table plait_device_table_of(const plait_op *op);

/* For a step of plain collectives. */
plait_status plait_emit_collectives(plait_planner *p, const plait_step *step, plait_thunk **thunk);

/* foreign.c */

/* For any other foreign op. None of its results shares storage with an operand. `thunk` stays NULL
 * if there is nothing to do. Fails for an op that is not supported. */
plait_status plait_emit_foreign(plait_planner *p, const plait_op *op, plait_thunk **thunk);

/* custom_call.c */

/* Appends a copy for each result that starts as an operand, and then the call. */
plait_status plait_emit_custom_call(plait_planner *p, const plait_op *op, plait_thunk_list *thunks);

#endif
