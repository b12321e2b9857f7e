/* Chooses how many threads work on each item of a flattened kernel, and which loops they share. */
#ifndef PLAIT_CUDA_SCHEDULE_TEAM_CHOICE_H
#define PLAIT_CUDA_SCHEDULE_TEAM_CHOICE_H

#include "kernel/kernel.h"

enum {
  PLAIT_LARGEST_TEAM = 512,
  PLAIT_MOST_SHARED_TOTALS = 32, /* of a reduce that a team shares */
};

typedef struct {
  const plait_node *grid; /* the loop over items, or NULL */
  int64_t item_count;
  int size;

  /* By id. No shared loop lies in another. A private local is used within one, or by a team of one,
   * so each thread has its own. */
  bool *is_shared, *is_private;
} plait_team_choice;

plait_team_choice plait_choose_team(plait_arena *arena, const plait_kernel *kernel);

#endif
