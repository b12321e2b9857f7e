/* The kinds of thunk. Each is made in the program's arena, with a copy of every array passed. */
#ifndef PLAIT_RUNTIME_THUNKS_THUNKS_H
#define PLAIT_RUNTIME_THUNKS_THUNKS_H

#include "runtime/thunk.h"

/* Launches the kernel that plait_program_add_kernel() numbered, with a slice for each buffer. */
plait_thunk *plait_thunk_kernel(plait_program *program, int kernel, const plait_slice *buffers);

/* Runs a routine that the device supports. `buffers` are its operands, then its results. The
 * workspace has plait_device_workspace_size() bytes, at an offset that keeps the alignment. */
plait_thunk *plait_thunk_routine(plait_program *program, const plait_routine *routine,
                                 const plait_slice *buffers, plait_slice workspace);

/* Writes a ui32: how often it has run on this device before. It is the offset of dropout. */
plait_thunk *plait_thunk_execution_count(plait_program *program, plait_slice to);

/* The slices have one size, and are the same memory or do not overlap. */
plait_thunk *plait_thunk_copy(plait_program *program, plait_slice to, plait_slice from);

plait_thunk *plait_thunk_sequence(plait_program *program, plait_thunk *const *thunks, int count);

/* Kernel thunks, none of which writes what another uses. */
plait_thunk *plait_thunk_parallel(plait_program *program, plait_thunk *const *kernels, int count);

/* Runs `condition`, which writes the one byte of `predicate`, and stops if that is zero. Otherwise
 * it runs `body` and starts again. */
plait_thunk *plait_thunk_while(plait_program *program, plait_thunk *condition,
                               plait_slice predicate, plait_thunk *body);

/* Runs the branch that the i32 in `index` names, or the last one if it names none. */
plait_thunk *plait_thunk_conditional(plait_program *program, plait_slice index,
                                     plait_thunk *const *branches, int count);

/* These call the execute options' callbacks, and wait for them. */
plait_thunk *plait_thunk_send(plait_program *program, int64_t channel, plait_slice from);
plait_thunk *plait_thunk_receive(plait_program *program, int64_t channel, plait_slice to);

/* Sets the thunk's source to a copy of `source`, which may be NULL. Returns the thunk. */
plait_thunk *plait_thunk_at(plait_program *program, plait_thunk *thunk, const char *source);

#endif
