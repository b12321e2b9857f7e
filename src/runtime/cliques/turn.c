#include "runtime/cliques/turn.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/heap.h"
#include "collectives/group.h"
#include "runtime/client.h"
#include "runtime/cliques/devices.h"

static const plait_mode blocking = {.sync_op = true};

int64_t plait_cliques_number_launch(const plait_seat *seat) {
  plait_clique *whole = plait_whole_clique(seat);
  return whole ? ++whole->launches_queued : 0;
}

/* Forming */

typedef struct {
  char text[128];
} group_id;

/* Faults name the group, so its id starts with as many of its devices as there is room for. */
static group_id name_group(const plait_clique *clique, uint64_t scope) {
  enum { ROOM = 64 };
  group_id id;
  size_t length = (size_t)snprintf(id.text, sizeof id.text, "devices");
  for (int rank = 0; rank < clique->size && length < ROOM; rank++) {
    length += (size_t)snprintf(id.text + length, sizeof id.text - length, " %d",
                               clique->device_ids[rank]);
  }
  snprintf(id.text + length, sizeof id.text - length, " #%" PRIx64,
           plait_hash_mix(clique->hash, scope));
  return id;
}

static void report_rank(const void *context, int rank, plait_report *report) {
  const plait_clique *clique = context;
  plait_report_add(report, "%s",
                   plait_name_rank(clique->client, rank, clique->device_ids[rank]).text);
}

/* A rank's number in one clique of many says little about which process to look at. */
static plait_status name_ranks(plait_clique *clique, plait_status forming) {
  if (forming) return forming;
  clique->group->report_rank = report_rank;
  clique->group->rank_context = clique;
  return NULL;
}

/* The launch's number sets each attempt apart from the last. Without a store the ids are the whole
 * process's, which may have several clients. */
static plait_status form_whole(const plait_client *client, plait_clique *whole) {
  const plait_store *store = whole->spans_processes ? client->store : NULL;
  uint64_t scope = plait_hash_mix(store ? 0 : (uintptr_t)client, (uint64_t)whole->launches_begun);
  group_id id = name_group(whole, scope);
  plait_group_options options = {sizeof options, whole->rank, whole->size, id.text, store};
  return name_ranks(whole, plait_group_create(&options, &whole->group));
}

static plait_status form_part(plait_group *whole, plait_clique_request part) {
  int *ranks = plait_calloc((size_t)part.key.size, sizeof *ranks);
  if (!ranks) return plait_out_of_memory();
  for (int i = 0; i < part.key.size; i++) ranks[i] = plait_clique_position(part.key, i);
  plait_status status = plait_subgroup_create(whole, name_group(part.clique, 0).text, ranks,
                                              part.key.size, 0, &part.clique->group);
  plait_free(ranks);
  return name_ranks(part.clique, status);
}

static plait_status provide_windows(plait_clique *clique, size_t size) {
  if (size <= (clique->windows ? clique->windows->size : 0)) return NULL;
  plait_windows_close(clique->windows);
  clique->windows = NULL;
  return plait_windows_open(clique->group, size, &clique->windows);
}

/* Parts that only other programs use go too, so that all members always have the same ones. */
static void dissolve_all(const plait_seat *seat, plait_status reason) {
  const plait_clique *whole = plait_whole_clique(seat);
  for (plait_clique *each = seat->client->cliques.first; each; each = each->next) {
    if (each->whole == whole) plait_clique_dissolve(each, reason);
  }
}

/* Comparing launches */

static plait_status gather_bytes(plait_group *group, void *own, size_t size, void **all) {
  int64_t count = plait_group_size(group);
  *all = plait_calloc((size_t)count, size);
  if (!*all) return plait_out_of_memory();
  return plait_all_gather(group, (plait_span){own, (int64_t)size, PLAIT_U8},
                          (plait_span){*all, count * (int64_t)size, PLAIT_U8}, 0, -1, blocking,
                          NULL);
}

/* All ranks have found the same two, so they can go on to exchange the programs' names. */
static plait_status describe_difference(const plait_turn *turn, int rank, bool is_same_program,
                                        plait_status *disagreement) {
  enum { NAME_SIZE = 64 };
  const plait_seat *seat = turn->asked.seat;
  char own[NAME_SIZE] = {0}, (*names)[NAME_SIZE];
  snprintf(own, sizeof own, "%s", turn->asked.program);
  plait_status status =
      gather_bytes(plait_whole_clique(seat)->group, own, sizeof own, (void **)&names);
  if (!status) {
    *disagreement = plait_errorf(
        PLAIT_FAILED_PRECONDITION,
        "%s and %s %s, '%.*s' and '%.*s'; all processes must launch the same programs in the same "
        "order",
        plait_name_rank(seat->client, 0, seat->device_ids[0]).text,
        plait_name_rank(seat->client, rank, seat->device_ids[rank]).text,
        is_same_program ? "are at different launches of one program"
                        : "have launched different programs",
        NAME_SIZE, names[0], NAME_SIZE, names[rank]);
  }
  plait_free(names);
  return status;
}

/* `disagreement` is what every rank finds alike, and so leaves the group sound. */
static plait_status compare_launches(plait_turn *turn, plait_status *disagreement) {
  const plait_clique *whole = plait_whole_clique(turn->asked.seat);
  plait_launch_stamp *stamps;
  plait_status status =
      gather_bytes(whole->group, &turn->asked.stamp, sizeof *stamps, (void **)&stamps);
  for (int rank = 1; rank < whole->size && !status && !*disagreement; rank++) {
    if (!memcmp(&stamps[rank], &stamps[0], sizeof *stamps)) continue;
    status = describe_difference(turn, rank, stamps[rank].fingerprint == stamps[0].fingerprint,
                                 disagreement);
  }
  plait_free(stamps);
  return status;
}

/* The turn */

static plait_status open_cliques(plait_turn *turn, plait_status *disagreement) {
  const plait_seat *seat = turn->asked.seat;
  plait_clique *whole = plait_whole_clique(seat);
  turn->phase = PLAIT_FORMING;
  if (!whole->group) PLAIT_TRY(form_whole(seat->client, whole));

  turn->phase = PLAIT_COMPARING;
  if (whole->spans_processes) PLAIT_TRY(compare_launches(turn, disagreement));
  if (*disagreement) return NULL;

  turn->phase = PLAIT_FORMING;
  PLAIT_EACH (each, seat->cliques->merged) {
    if (!each.clique->group) PLAIT_TRY(form_part(whole->group, each));
    PLAIT_TRY(provide_windows(each.clique, each.needs.window_size));
  }
  turn->phase = PLAIT_RUNNING;
  return plait_cliques_form_on_device(seat);
}

static void end_turn(plait_turn *turn, plait_status failure) {
  plait_watcher_exchange(turn->outer_watcher);
  if (!failure) return;
  plait_job_give_up(turn->asked.seat->client->job, plait_turn_launch(turn), failure);
  dissolve_all(turn->asked.seat, failure);
}

plait_status plait_cliques_acquire(plait_turn *turn, plait_turn_request asked) {
  turn->asked = asked;
  if (!*asked.program) turn->asked.program = "main";
  plait_clique *whole = plait_whole_clique(asked.seat);
  if (!whole) return NULL;
  bool has_missed_one = whole->launches_begun != asked.number - 1; /* its queue had no room */
  if (has_missed_one) dissolve_all(asked.seat, plait_out_of_memory());
  whole->launches_begun = asked.number;

  plait_turn_watch(turn);
  plait_status disagreement = NULL, status = open_cliques(turn, &disagreement);
  if (status || disagreement) end_turn(turn, status);
  return status ? status : disagreement;
}

static plait_status conclude(plait_turn *turn) {
  const plait_seat *seat = turn->asked.seat;
  PLAIT_EACH (each, seat->cliques->merged) PLAIT_TRY(plait_clique_settle(each.clique));
  turn->phase = PLAIT_CONCLUDING;
  return plait_barrier(plait_whole_clique(seat)->group, blocking, NULL);
}

plait_status plait_cliques_release(plait_turn *turn, plait_status failure) {
  if (!plait_whole_clique(turn->asked.seat)) return NULL;
  plait_status late = failure ? NULL : conclude(turn);
  end_turn(turn, failure ? failure : late);
  return late;
}
