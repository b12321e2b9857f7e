/* A program and its thunks as bytes, for the build that wrote them. Being tied to one build, the
 * encoding may change freely.
 *
 * The slices, children and source of a thunk are saved for it. Its kind's `write` adds the rest, if
 * there is any, and its `read` checks all that the kind relies on and calls the constructor. */
#ifndef PLAIT_RUNTIME_SAVED_ENCODING_H
#define PLAIT_RUNTIME_SAVED_ENCODING_H

#include "base/table.h"
#include "base/wire.h"
#include "runtime/thunk.h"

/* Needs the program's sources. Large constants that also lie in `original` are not repeated. */
void plait_program_encode(const plait_program *program, plait_bytes original, plait_text *out);

/* Makes the program with plait_program_create(arena, ...); its sources point into both inputs. The
 * arena unwinds unless the program is one that `device` can load. */
plait_program *plait_program_decode(plait_arena *arena, plait_bytes encoded, plait_bytes original,
                                    const plait_device *device);

/* The rest is for the kinds of thunk. */

struct plait_thunk_writer {
  plait_text *out;
  plait_table numbers; /* of the thunks written so far */
  int count;
};

struct plait_thunk_reader {
  plait_reader *in;
  plait_program *program; /* has all but its thunks */
  const plait_device *device;
  PLAIT_LIST(plait_thunk *) thunks; /* read so far */

  /* Of the thunk being read. The slices lie inside their blocks. */
  plait_slice *slices;
  plait_thunk **children;
  int slice_count, child_count;
};

#define PLAIT_THUNK_READERS(X) \
  X(kernel)                    \
  X(routine)                   \
  X(execution_count)           \
  X(copy)                      \
  X(sequence)                  \
  X(parallel)                  \
  X(while)                     \
  X(conditional)               \
  X(host_transfer)             \
  X(custom_call)               \
  X(collective)                \
  X(collective_group)          \
  X(collective_wait)           \
  X(ragged_all_to_all)         \
  X(device_transfer)           \
  X(device_id)

#define PLAIT_AS_THUNK_READER(kind) plait_thunk *plait_read_##kind##_thunk(plait_thunk_reader *r);
PLAIT_THUNK_READERS(PLAIT_AS_THUNK_READER)

/* Whether its vtable's `read` is in that list. */
bool plait_thunk_can_be_saved(const plait_thunk *thunk);

void plait_write_thunk(plait_thunk_writer *w, const plait_thunk *thunk);
plait_thunk *plait_read_thunk(plait_thunk_reader *r);

/* Fails unless the thunk being read has this many slices and children. */
void plait_read_arity(const plait_thunk_reader *r, int slice_count, int child_count);

/* For what thunks share: names one that ends before the present one does, such as the start of the
 * work that this waits for. The reader must check what kind it gets. */
void plait_write_earlier_thunk(plait_thunk_writer *w, const plait_thunk *earlier);
plait_thunk *plait_read_earlier_thunk(plait_thunk_reader *r);

#endif
