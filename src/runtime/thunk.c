#include "runtime/thunks/thunks.h"

void *plait_thunk_create(plait_program *program, const plait_thunk_vtable *vtable, size_t size,
                         const plait_slice *slices, int slice_count) {
  plait_thunk *thunk = plait_arena_allocate(program->arena, 1, size);
  thunk->vtable = vtable;
  thunk->slices = PLAIT_COPY_ARRAY(program->arena, plait_slice, slices, slice_count);
  thunk->slice_count = slice_count;
  thunk->state_offset = program->state_size;
  program->state_size += (size_t)plait_round_up((int64_t)vtable->state_size, sizeof(void *));
  return thunk;
}

plait_thunk *plait_thunk_at(plait_program *program, plait_thunk *thunk, const char *source) {
  thunk->source = source && *source ? plait_arena_printf(program->arena, "%s", source) : NULL;
  return thunk;
}

plait_status plait_thunk_visit(plait_thunk **place, plait_thunk_visitor *visitor, void *context) {
  PLAIT_TRY(visitor(place, context));
  plait_thunk *thunk = *place;
  for (int i = 0; i < thunk->child_count; i++) {
    PLAIT_TRY(plait_thunk_visit(&thunk->children[i], visitor, context));
  }
  return NULL;
}

static plait_status take_number(plait_thunk **place, void *count) {
  (*place)->number = (*(int *)count)++;
  return NULL;
}

int plait_thunk_number(plait_thunk *root) {
  int count = 0;
  plait_thunk_visit(&root, take_number, &count);
  return count;
}

void plait_thunk_print(const plait_thunk *thunk, int depth, plait_text *text) {
  plait_text_printf(text, "%*s%s", 2 * depth, "", thunk->vtable->name);
  if (thunk->vtable->print) {
    plait_text_printf(text, " ");
    thunk->vtable->print(thunk, text);
  }
  for (int i = 0; i < thunk->slice_count; i++) {
    plait_text_printf(text, i ? ", " : " (");
    plait_slice_print(thunk->slices[i], text);
  }
  if (thunk->slice_count) plait_text_printf(text, ")");
  if (thunk->source) plait_text_printf(text, " at %s", thunk->source);
  plait_text_printf(text, "\n");
  for (int i = 0; i < thunk->child_count; i++)
    plait_thunk_print(thunk->children[i], depth + 1, text);
}

plait_status plait_thunk_blame(const plait_thunk *thunk, plait_status status) {
  if (!status) return NULL;
  status = plait_status_wrap(status, "%s", thunk->vtable->name);
  return thunk->source ? plait_status_wrap(status, "%s", thunk->source) : status;
}
