/* A turn is one execution's hold on its device's cliques.
 *
 * It ends with a barrier, unless the device has failed, in which case it aborts its cliques. So all
 * devices agree on the outcome, and after a failure all form the cliques anew. In between, every
 * wait in a clique ends if the launch is cancelled, or if the devices wait for each other. */
#ifndef PLAIT_RUNTIME_CLIQUES_TURN_H
#define PLAIT_RUNTIME_CLIQUES_TURN_H

#include "collectives/watcher.h"
#include "runtime/cliques/clique.h"

/* What processes compare, to know that they run the same launch of the same program. */
typedef struct {
  uint64_t fingerprint, launch_id;
} plait_launch_stamp;

typedef struct {
  const plait_seat *seat;
  const char *program;
  plait_launch_stamp stamp;
  int64_t number; /* from plait_cliques_number_launch() */
  const atomic_bool *cancelled;
} plait_turn_request;

enum { PLAIT_MOST_TALLIES = 256 };

/* For turn.c and watch.c. */
typedef struct {
  plait_watcher watcher;
  plait_watcher *outer_watcher;
  plait_turn_request asked;
  enum { PLAIT_FORMING, PLAIT_COMPARING, PLAIT_RUNNING, PLAIT_CONCLUDING } phase;

  /* The wait that the last check found. */
  plait_tally needed;
  int64_t waiting_since, next_search;
  bool is_posted;

  int tally_count; /* of the operations in this turn; one too many if some have none */
  plait_tally tallies[PLAIT_MOST_TALLIES];
} plait_turn;

/* As a launch enters the queues, under the client's lock. Zero if the program has no cliques. */
int64_t plait_cliques_number_launch(const plait_seat *seat);

/* Forms what is not formed yet. Every device of a launch acquires, even if that has failed already.
 * The turn need not be initialised, and stays with this thread. */
plait_status plait_cliques_acquire(plait_turn *turn, plait_turn_request asked);

/* Follows a successful acquire. `failure` is the execution's so far, and is not consumed; the
 * result is any new one. */
plait_status plait_cliques_release(plait_turn *turn, plait_status failure);

/* watch.c: makes the turn this thread's watcher. */
void plait_turn_watch(plait_turn *turn);

static inline plait_tally plait_turn_launch(const plait_turn *turn) {
  return (plait_tally){plait_whole_clique(turn->asked.seat)->hash, turn->asked.number};
}

#endif
