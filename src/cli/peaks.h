/* The most that a client's first device can do, as the best of a few runs of two programs. */
#ifndef PLAIT_CLI_PEAKS_H
#define PLAIT_CLI_PEAKS_H

#include "base/arena.h"
#include "plait/plait.h"

typedef struct {
  double flops; /* a second, in a product of two f32 matrices of 768 x 768 */
  double bytes; /* read and written a second, in negating 64 MB */
} plait_peaks;

plait_status plait_measure_peaks(plait_arena *arena, plait_client *client, plait_peaks *peaks);

#endif
