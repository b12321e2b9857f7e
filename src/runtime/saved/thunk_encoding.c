/* A thunk is its children, its slices, its source, the number of its kind, and what that writes. */
#include "runtime/saved/encoding.h"
#include "runtime/thunks/thunks.h"

enum { DEEPEST_THUNK = 512 };

#define AS_ROW(kind) plait_read_##kind##_thunk,
static plait_thunk *(*const readers[])(plait_thunk_reader *) = {PLAIT_THUNK_READERS(AS_ROW)};

static int kind_number(const plait_thunk *thunk) {
  for (int i = 0; i < (int)PLAIT_COUNT_OF(readers); i++) {
    if (readers[i] == thunk->vtable->read) return i;
  }
  return -1;
}

bool plait_thunk_can_be_saved(const plait_thunk *thunk) {
  return kind_number(thunk) >= 0;
}

static void write_slice(plait_text *out, plait_slice slice) {
  plait_write_int(out, slice.space);
  plait_write_int(out, slice.index);
  plait_write_int(out, slice.offset);
  plait_write_int(out, slice.size);
}

static plait_slice read_slice(plait_thunk_reader *r) {
  plait_slice slice;
  slice.space = (plait_space)plait_read_int(r->in, 0, PLAIT_SPACE_COUNT - 1);
  slice.index = (int)plait_read_int(r->in, 0, INT32_MAX);
  slice.offset = plait_read_any_int(r->in);
  slice.size = plait_read_any_int(r->in);
  plait_read_require(r->in, plait_program_holds(r->program, slice), "a slice is outside its block");
  return slice;
}

void plait_write_thunk(plait_thunk_writer *w, const plait_thunk *thunk) {
  plait_write_int(w->out, thunk->child_count);
  for (int i = 0; i < thunk->child_count; i++) plait_write_thunk(w, thunk->children[i]);
  plait_write_int(w->out, thunk->slice_count);
  for (int i = 0; i < thunk->slice_count; i++) write_slice(w->out, thunk->slices[i]);
  plait_write_string(w->out, thunk->source);
  plait_write_int(w->out, kind_number(thunk));
  if (thunk->vtable->write) thunk->vtable->write(thunk, w);

  int *number = PLAIT_NEW(w->out->arena, int);
  *number = w->count++;
  plait_table_add(w->out->arena, &w->numbers, (uintptr_t)thunk, number);
}

static plait_thunk *read_nested(plait_thunk_reader *r, int depth) {
  plait_reader *in = r->in;
  plait_read_require(in, depth < DEEPEST_THUNK, "thunks nest too deeply");
  PLAIT_LIST(plait_thunk *) children = {0}; /* grown, since each level could claim the same bytes */
  for (int left = plait_read_length(in); left > 0; left--) {
    plait_thunk *child = read_nested(r, depth + 1);
    PLAIT_PUSH(in->arena, children, child);
  }
  r->children = children.items;
  r->child_count = children.count;

  r->slice_count = plait_read_length(in);
  r->slices = PLAIT_NEW_ARRAY(in->arena, plait_slice, r->slice_count);
  for (int i = 0; i < r->slice_count; i++) r->slices[i] = read_slice(r);

  const char *source = plait_read_string(in);
  plait_thunk *thunk = readers[plait_read_int(in, 0, PLAIT_COUNT_OF(readers) - 1)](r);
  PLAIT_PUSH(in->arena, r->thunks, thunk);
  return plait_thunk_at(r->program, thunk, source);
}

plait_thunk *plait_read_thunk(plait_thunk_reader *r) {
  return read_nested(r, 0);
}

void plait_read_arity(const plait_thunk_reader *r, int slice_count, int child_count) {
  plait_read_require(r->in, r->slice_count == slice_count && r->child_count == child_count,
                     "a thunk has the wrong number of slices or children");
}

void plait_write_earlier_thunk(plait_thunk_writer *w, const plait_thunk *earlier) {
  const int *number = plait_table_find(&w->numbers, (uintptr_t)earlier, NULL, NULL);
  assert(number);
  plait_write_int(w->out, *number);
}

plait_thunk *plait_read_earlier_thunk(plait_thunk_reader *r) {
  return r->thunks.items[plait_read_int(r->in, 0, r->thunks.count - 1)];
}
