/* The thunks that run other thunks. Once an execution is cancelled they return early, and its
 * caller reports that. */
#include "runtime/saved/encoding.h"
#include "runtime/thunks/thunks.h"

static void *with_children(plait_program *program, plait_thunk *thunk, plait_thunk *const *children,
                           int count) {
  thunk->children = PLAIT_COPY_ARRAY(program->arena, plait_thunk *, children, count);
  thunk->child_count = count;
  return thunk;
}

/* Waits for the stream, and brings the thunk's one slice to the host. */
static plait_status read_choice(const plait_thunk *thunk, const plait_run *run, void *choice) {
  plait_slice slice = thunk->slices[0];
  PLAIT_TRY(run->device->vtable->copy(run->stream, PLAIT_DEVICE_TO_HOST, choice,
                                      plait_run_address(run, slice), (size_t)slice.size));
  return plait_stream_synchronize(run->stream);
}

/* Sequence */

static plait_status execute_sequence(const plait_thunk *thunk, const plait_run *run) {
  for (int i = 0; i < thunk->child_count && !plait_run_is_cancelled(run); i++) {
    PLAIT_TRY(plait_thunk_execute(thunk->children[i], run));
  }
  return NULL;
}

plait_thunk *plait_read_sequence_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 0, r->child_count);
  return plait_thunk_sequence(r->program, r->children, r->child_count);
}

plait_thunk *plait_thunk_sequence(plait_program *program, plait_thunk *const *thunks, int count) {
  static const plait_thunk_vtable vtable = {
      .name = "sequence", .execute = execute_sequence, .read = plait_read_sequence_thunk};
  plait_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, NULL, 0);
  return with_children(program, thunk, thunks, count);
}

/* While */

static plait_status execute_while(const plait_thunk *thunk, const plait_run *run) {
  for (;;) {
    uint8_t goes_on;
    PLAIT_TRY(plait_thunk_execute(thunk->children[0], run));
    PLAIT_TRY(read_choice(thunk, run, &goes_on));
    if (!goes_on || plait_run_is_cancelled(run)) return NULL;
    PLAIT_TRY(plait_thunk_execute(thunk->children[1], run));
  }
}

plait_thunk *plait_read_while_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 1, 2);
  plait_read_require(r->in, r->slices[0].size == sizeof(uint8_t), "a predicate is not one byte");
  return plait_thunk_while(r->program, r->children[0], r->slices[0], r->children[1]);
}

plait_thunk *plait_thunk_while(plait_program *program, plait_thunk *condition,
                               plait_slice predicate, plait_thunk *body) {
  static const plait_thunk_vtable vtable = {
      .name = "while", .execute = execute_while, .read = plait_read_while_thunk};
  assert(predicate.size == sizeof(uint8_t));
  plait_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, &predicate, 1);
  return with_children(program, thunk, (plait_thunk *[]){condition, body}, 2);
}

/* Conditional */

static plait_status execute_conditional(const plait_thunk *thunk, const plait_run *run) {
  uint32_t index; /* so a negative one is out of range too */
  PLAIT_TRY(read_choice(thunk, run, &index));
  if (plait_run_is_cancelled(run)) return NULL;
  return plait_thunk_execute(thunk->children[plait_min(index, thunk->child_count - 1)], run);
}

plait_thunk *plait_read_conditional_thunk(plait_thunk_reader *r) {
  plait_read_arity(r, 1, (int)plait_max(r->child_count, 1));
  plait_read_require(r->in, r->slices[0].size == sizeof(uint32_t), "an index is not an i32");
  return plait_thunk_conditional(r->program, r->slices[0], r->children, r->child_count);
}

plait_thunk *plait_thunk_conditional(plait_program *program, plait_slice index,
                                     plait_thunk *const *branches, int count) {
  static const plait_thunk_vtable vtable = {.name = "conditional",
                                            .runs_one_child = true,
                                            .execute = execute_conditional,
                                            .read = plait_read_conditional_thunk};
  assert(index.size == sizeof(uint32_t) && count > 0);
  plait_thunk *thunk = plait_thunk_create(program, &vtable, sizeof *thunk, &index, 1);
  return with_children(program, thunk, branches, count);
}
