/* Mutation of StableHLO text by whole words. Changed bytes rarely get past the verifier, since a
 * size or a type is repeated wherever it is used. Changing every use at once reaches the compiler.
 */
#ifndef PLAIT_TESTS_FUZZ_REWORD_H
#define PLAIT_TESTS_FUZZ_REWORD_H

#include "base/arena.h"

/* Replaces one number, element type, op, value or other name with another of its kind. */
plait_bytes reword(plait_arena *arena, plait_bytes text, uint64_t *random);

#endif
