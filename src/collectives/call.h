/* What a rank asks of a group, and the part of it that ranks compare. */
#ifndef PLAIT_COLLECTIVES_CALL_H
#define PLAIT_COLLECTIVES_CALL_H

#include <string.h>

#include "base/element.h"
#include "plait/collectives.h"

enum { PLAIT_TASK_KIND_COUNT = PLAIT_TASK_RECV + 1, PLAIT_REDUCTION_COUNT = PLAIT_REDUCE_XOR + 1 };

/* A call's signature. It has no padding, and what a kind does not use is zero. */
typedef struct {
  int64_t count;     /* elements in one block */
  int32_t rank;      /* the root or the peer */
  int32_t tag;       /* of a send or a receive; the barriers that form a group have a hash here */
  uint32_t sequence; /* of a collective within its group */
  uint8_t kind;      /* a plait_task_kind */
  uint8_t element;
  uint8_t variant;    /* the plait_reduction; of an all_to_all, whether blocks are uneven */
  uint8_t companions; /* how many of the next collectives share its rendezvous */
} plait_call;

/* A call whose arguments have been checked. */
typedef struct {
  plait_call call;
  const char *input;
  char *output;
  int64_t input_size, output_size; /* in bytes; zero where this rank has none */
  /* Of an uneven all_to_all: in elements, where each rank's block starts and the last one ends.
   * Both lists are one heap block. */
  int64_t *input_starts, *output_starts;
  int64_t number; /* see watcher.h */
} plait_operation;

static inline bool plait_call_equal(const plait_call *a, const plait_call *b) {
  return !memcmp(a, b, sizeof *a);
}

static inline bool plait_call_is_pairwise(const plait_call *call) {
  return call->kind == PLAIT_TASK_SEND || call->kind == PLAIT_TASK_RECV;
}

static inline int64_t plait_call_block_size(const plait_call *call) {
  return call->count * plait_elements[call->element].bytes;
}

/* How many elements fit. Their sizes are powers of two, and a small call would feel a division. */
static inline int64_t plait_elements_in(int64_t size, plait_element element) {
  return size >> __builtin_ctz((unsigned)plait_elements[element].bytes);
}

static inline bool plait_ranges_overlap(const void *a, int64_t a_size, const void *b,
                                        int64_t b_size) {
  uintptr_t x = (uintptr_t)a, y = (uintptr_t)b;
  return a_size && b_size && x < y + (uintptr_t)b_size && y < x + (uintptr_t)a_size;
}

/* These accept any number, since it may come from another process. */
const char *plait_task_kind_name(unsigned kind);
const char *plait_reduction_name(unsigned reduction);

/* The text of an error, which is cut short rather than allocate. A zeroed one is empty. */
typedef struct {
  char text[1024];
} plait_report;

void plait_report_add(plait_report *report, const char *format, ...) PLAIT_PRINTF(2, 3);

/* "reduce(1024 x f32, sum, root 0)". */
void plait_report_call(plait_report *report, const plait_call *call);

#endif
