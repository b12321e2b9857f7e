/* The thunks that involve other devices. Devices are named by their positions in the program. */
#ifndef PLAIT_RUNTIME_THUNKS_COLLECTIVE_H
#define PLAIT_RUNTIME_THUNKS_COLLECTIVE_H

#include "plait/collectives.h"
#include "runtime/thunk.h"

/* Rows of `width` devices. A negative number is no device. */
typedef struct {
  const int64_t *items;
  int count, width;
} plait_device_table;

typedef enum {
  PLAIT_ALL_GATHER,
  PLAIT_ALL_REDUCE,
  PLAIT_ALL_TO_ALL,
  PLAIT_BROADCAST, /* from the first of each group */
  PLAIT_PERMUTE,
  PLAIT_REDUCE_SCATTER,
} plait_collective_kind;

/* Blocks lie one after another. A device that receives nothing gets zeros. */
typedef struct {
  plait_collective_kind kind;
  plait_device_table devices; /* groups; for a permute, pairs of a source and a target */
  plait_slice input, output;
  plait_element element;
  plait_reduction reduction;
  bool is_async; /* it belongs to a group that is waited for later */
} plait_collective;

plait_thunk *plait_thunk_collective(plait_program *program, const plait_collective *collective);

/* Launches collectives as one, so that they share their waits. None uses what another writes. */
plait_thunk *plait_thunk_collective_group(plait_program *program, plait_thunk *const *members,
                                          int count);

/* Waits for a group of asynchronous collectives, which run on their clique's own stream. */
plait_thunk *plait_thunk_collective_wait(plait_program *program, const plait_thunk *group);

/* The slices, in order, of plait_thunk_ragged_all_to_all(). The four in the middle are lists of
 * i64, in rows, with equally many items for each member of a group. */
enum {
  PLAIT_RAGGED_INPUT,
  PLAIT_RAGGED_INPUT_OFFSETS,
  PLAIT_RAGGED_SEND_SIZES,
  PLAIT_RAGGED_OUTPUT_OFFSETS, /* in this device's own output */
  PLAIT_RAGGED_RECEIVE_SIZES,
  PLAIT_RAGGED_OUTPUT, /* rows that nobody sends stay as they are */
  PLAIT_RAGGED_SLICE_COUNT,
};

plait_thunk *plait_thunk_ragged_all_to_all(plait_program *program, plait_device_table groups,
                                           const plait_slice *slices, int64_t row_size);

/* The table has pairs of a source and a target. A send does not wait for its receive. */
plait_thunk *plait_thunk_device_send(plait_program *program, plait_device_table pairs, int channel,
                                     plait_slice from);
plait_thunk *plait_thunk_device_receive(plait_program *program, plait_device_table pairs,
                                        int channel, plait_slice to);

/* Writes the device's position as an i32. */
plait_thunk *plait_thunk_device_id(plait_program *program, plait_slice to);

#endif
