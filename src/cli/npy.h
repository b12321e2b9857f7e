/* NumPy's .npy files, of every version, order and byte order. */
#ifndef PLAIT_CLI_NPY_H
#define PLAIT_CLI_NPY_H

#include "base/shape.h"

/* Dense and row-major, in this machine's byte order. */
typedef struct {
  plait_shape shape;
  void *data;
} plait_array;

plait_array plait_array_create(plait_arena *arena, plait_shape shape); /* of zeros */

/* NumPy stores bfloat16 and the other types that it gets from ml_dtypes as untyped bytes. Those are
 * taken to be `expected` if that is such a type, of the same size. A bad file unwinds the arena. */
plait_array plait_npy_read(plait_arena *arena, plait_bytes file, plait_element expected);

plait_bytes plait_npy_write(plait_arena *arena, plait_array array);

#endif
