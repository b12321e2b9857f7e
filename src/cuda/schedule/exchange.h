/* How the threads of a team pass values to each other. All of them must come to each call, and all
 * get the same bits from it, so that they go on to take the same branches. */
#ifndef PLAIT_CUDA_SCHEDULE_EXCHANGE_H
#define PLAIT_CUDA_SCHEDULE_EXCHANGE_H

#include "kernel/rewrite.h"

typedef struct {
  int size;
  plait_node *rank;    /* of the thread in its team */
  plait_node *mailbox; /* shared memory between the warps of a block; made on first need */
} plait_gpu_team;

/* The leader's value. */
plait_node *plait_team_broadcast(plait_kbuilder *b, plait_gpu_team *team, plait_node *x);

/* Combines the totals of all the threads as an old reduce does. If the team is larger than a warp,
 * this includes a barrier. */
plait_node **plait_team_combine(plait_rewriter *r, plait_gpu_team *team, const plait_node *reduce,
                                plait_node **totals);

#endif
