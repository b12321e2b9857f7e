/* The watcher of a turn. It tallies what the device launches, so that in a long wait it can tell
 * the job how far it has come and what it needs. */
#include <stdio.h>

#include "base/hash.h"
#include "base/heap.h"
#include "collectives/group.h"
#include "runtime/client.h"
#include "runtime/cliques/deadlock.h"
#include "runtime/cliques/turn.h"

/* This only saves work: a search is right whenever it is made. They thin out as a wait goes on. */
enum { PATIENCE_NANOSECONDS = 100 * 1000 * 1000, WAITED_PER_PAUSE = 8 };

/* A group's collectives have one order, as have the sends, or the receives, of one pair and tag. An
 * operation needs the one of the same number from its counterparts. */
static uint64_t key_of(const plait_group *group, const plait_call *call, bool is_counterpart) {
  if (!plait_call_is_pairwise(call)) return group->id_hash;
  bool sends = call->kind == PLAIT_TASK_SEND;
  uint64_t from = (uint64_t)(sends ? group->rank : call->rank);
  uint64_t to = (uint64_t)(sends ? call->rank : group->rank);
  uint64_t key = plait_hash_mix(group->id_hash, from << 32 | to);
  return plait_hash_mix(key, (uint64_t)(uint32_t)call->tag << 1 | (sends != is_counterpart));
}

static int64_t count_operation(plait_watcher *watcher, const plait_group *group,
                               const plait_call *call) {
  plait_turn *turn = (plait_turn *)watcher;
  if (turn->tally_count > PLAIT_MOST_TALLIES) return 0;
  uint64_t key = key_of(group, call, false);
  for (int i = 0; i < turn->tally_count; i++) {
    if (turn->tallies[i].key == key) return ++turn->tallies[i].count;
  }
  if (turn->tally_count < PLAIT_MOST_TALLIES)
    turn->tallies[turn->tally_count] = (plait_tally){key, 1};
  turn->tally_count++;
  return 1;
}

/* Stalls */

static int own_device(const plait_turn *turn) {
  return turn->asked.seat->device_ids[turn->asked.seat->position];
}

/* Counts the device's wholes, from a place in the cache on, and writes their tallies if asked. */
static int tally_launches(const plait_clique *from, int device, plait_tally *tallies) {
  int count = 0;
  for (const plait_clique *each = from; each; each = each->next) {
    if (each->whole != each || each->device_ids[each->rank] != device) continue;
    if (tallies) tallies[count] = (plait_tally){each->hash, each->launches_begun};
    count++;
  }
  return count;
}

static void describe_activity(const plait_turn *turn, const plait_call *call, plait_stall *stall) {
  plait_report report = {0};
  if (!call || turn->phase == PLAIT_COMPARING) {
    plait_report_add(&report, "to launch");
  } else if (turn->phase == PLAIT_CONCLUDING) {
    plait_report_add(&report, "at the end of");
  } else {
    plait_report_add(&report, "in ");
    plait_report_call(&report, call);
    plait_report_add(&report, " of");
  }
  snprintf(stall->activity, sizeof stall->activity, "%.100s %.60s", report.text,
           turn->asked.program);
}

/* Without a call, the device waits for the others to begin the launch. */
static bool post_stall(const plait_turn *turn, const plait_clique *clique, const plait_call *call) {
  const plait_seat *seat = turn->asked.seat;
  const plait_clique *cache = seat->client->cliques.first;
  int device = own_device(turn), count = turn->tally_count + tally_launches(cache, device, NULL);
  plait_stall *stall = plait_calloc(1, plait_stall_size(seat->client, count));
  if (!stall) return false;

  *stall = (plait_stall){device, seat->position, plait_turn_launch(turn), turn->needed,
                         .tally_count = count};
  memcpy(stall->tallies, turn->tallies, (size_t)turn->tally_count * sizeof *turn->tallies);
  tally_launches(cache, device, stall->tallies + turn->tally_count);
  describe_activity(turn, call, stall);
  for (int rank = 0; rank < clique->size; rank++) {
    if (call && plait_call_is_pairwise(call) && rank != call->rank) continue;
    int other = clique->device_ids[rank];
    plait_stall_others(stall)[other / 8] |= (uint8_t)(1 << other % 8);
  }
  plait_job_post_stall(seat->client->job, stall);
  return true;
}

static plait_status check_stall(plait_turn *turn, const plait_clique *clique,
                                const plait_operation *operation) {
  const plait_call *call = operation ? &operation->call : NULL;
  plait_tally needed = {0};
  if (call) needed = (plait_tally){key_of(clique->group, call, true), operation->number};

  int64_t now = plait_now();
  if (!turn->waiting_since || memcmp(&needed, &turn->needed, sizeof needed) != 0) {
    turn->needed = needed;
    turn->waiting_since = now;
    turn->next_search = now + PATIENCE_NANOSECONDS;
    turn->is_posted = false;
  }
  if (now < turn->next_search || turn->tally_count > PLAIT_MOST_TALLIES) return NULL;
  turn->next_search = now + (now - turn->waiting_since) / WAITED_PER_PAUSE;
  if (!turn->is_posted) turn->is_posted = post_stall(turn, clique, call);
  return turn->is_posted ? plait_find_deadlock(turn->asked.seat->client, own_device(turn)) : NULL;
}

/* The check */

/* NULL for a group of a callback's or a handler's own. */
static const plait_clique *clique_of(const plait_turn *turn, const plait_group *group) {
  PLAIT_EACH (each, turn->asked.seat->cliques->merged) {
    if (each.clique->group == group) return each.clique;
  }
  return NULL;
}

static plait_status check_wait(plait_watcher *watcher, const plait_group *group,
                               const plait_operation *operation) {
  plait_turn *turn = (plait_turn *)watcher;
  const plait_seat *seat = turn->asked.seat;
  const plait_clique *whole = plait_whole_clique(seat);
  const plait_clique *clique = turn->phase == PLAIT_FORMING ? whole : clique_of(turn, group);
  if (!clique) return NULL;

  if (*turn->asked.cancelled) {
    return plait_errorf(PLAIT_CANCELLED, "the execution was cancelled on %s",
                        plait_name_rank(seat->client, seat->position, own_device(turn)).text);
  }
  if (turn->phase != PLAIT_FORMING) return operation ? check_stall(turn, clique, operation) : NULL;

  /* A group that has yet to form cannot watch its ranks. */
  PLAIT_TRY(plait_job_check_peers(seat->client->job, plait_turn_launch(turn), whole->device_ids,
                                  whole->size));
  return check_stall(turn, whole, NULL);
}

void plait_turn_watch(plait_turn *turn) {
  turn->watcher = (plait_watcher){count_operation, check_wait};
  turn->waiting_since = 0;
  turn->tally_count = 0;
  turn->outer_watcher = plait_watcher_exchange(&turn->watcher);
}
