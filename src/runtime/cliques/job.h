/* What the devices of a job tell each other outside their cliques, for when those cannot help: a
 * device that has waited for long says for what, and one that gives up a launch says why.
 *
 * Processes are joined by a group that runs no operations. It carries their bulletins, and knows
 * which of them are lost. Any thread may call these, and none of them waits. */
#ifndef PLAIT_RUNTIME_CLIQUES_JOB_H
#define PLAIT_RUNTIME_CLIQUES_JOB_H

#include "base/arena.h"
#include "plait/plait.h"

typedef struct plait_job plait_job;

/* Some kind of event, by a hash that all devices share, and how often it has happened. */
typedef struct {
  uint64_t key;
  int64_t count;
} plait_tally;

/* A device that does nothing more until some others have. It holds no pointer. */
typedef struct {
  int32_t device, rank;
  plait_tally launch; /* the number of its own among the launches on those devices */
  plait_tally needed; /* of the others, within that launch; zeros if only that they begin it */
  char activity[168];

  int64_t tally_count;
  plait_tally tallies[]; /* its own; then a bit for each device of the job, set for those others */
} plait_stall;

size_t plait_stall_size(const plait_client *client, int64_t tally_count);

static inline uint8_t *plait_stall_others(const plait_stall *stall) {
  return (uint8_t *)(stall->tallies + stall->tally_count);
}

/* Waits for every process to call it. The client has its places. */
plait_status plait_job_create(const plait_client *client, plait_job **job);

/* Accepts NULL. */
void plait_job_destroy(plait_job *job);

/* Takes the heap block, in place of the last of that device. */
void plait_job_post_stall(plait_job *job, plait_stall *stall);

/* The last that is known of each device, however old, or NULL. Call it inside plait_arena_run(). */
const plait_stall **plait_job_read_stalls(plait_job *job, plait_arena *arena);

/* Says that this process will not do its part of the launch. The reason is not consumed. */
void plait_job_give_up(plait_job *job, plait_tally launch, plait_status reason);

/* Fails if another process of the launch has given it up, or is lost. */
plait_status plait_job_check_peers(plait_job *job, plait_tally launch, const int *devices,
                                   int count);

/* "rank 2 (device 5, in process 1)". */
typedef struct {
  char text[64];
} plait_rank_name;

plait_rank_name plait_name_rank(const plait_client *client, int rank, int device);

#endif
