/* The whole's group is created, and the parts' are split from it.
 *
 * Every device must take part in each split, but knows only its own requests. So they go in rounds:
 * each names the first part that it lacks, and those that all their members have named are split
 * off together. All devices order their requests alike, so each round forms at least one. */
#include "runtime/cliques/devices.h"

#include "base/heap.h"
#include "collectives/device_groups.h"

/* Transfers are buffered, so they go through the host. */
static plait_clique *first_lacking(const plait_seat *seat) {
  PLAIT_EACH (each, seat->cliques->merged) {
    if (each.key.communication == PLAIT_FOR_COLLECTIVES && !each.clique->device_group)
      return each.clique;
  }
  return NULL;
}

typedef struct {
  uint64_t hash;
  int64_t size; /* zero if the device lacks nothing */
} wish;

/* The first rank that has the same wish as `rank`, if all who must have; otherwise -1. */
static int colour_of(const wish *wishes, int count, int rank) {
  int first = -1, named = 0;
  for (int i = count - 1; i >= 0; i--) {
    if (!wishes[i].size || wishes[i].hash != wishes[rank].hash) continue;
    first = i;
    named++;
  }
  return named == wishes[rank].size ? first : -1;
}

static plait_status split_in_rounds(const plait_seat *seat, plait_clique *whole, wish *wishes) {
  for (;;) {
    plait_clique *part = first_lacking(seat);
    wish own = part ? (wish){part->hash, part->size} : (wish){0};
    PLAIT_TRY(plait_all_gather(whole->group, (plait_span){&own, 2, PLAIT_U64},
                               (plait_span){wishes, 2 * (int64_t)whole->size, PLAIT_U64}, 0, -1,
                               (plait_mode){.sync_op = true}, NULL));
    bool is_wanted = false, is_possible = false;
    for (int rank = 0; rank < whole->size; rank++) {
      is_wanted |= wishes[rank].size != 0;
      is_possible |= wishes[rank].size && colour_of(wishes, whole->size, rank) >= 0;
    }
    if (!is_wanted) return NULL;
    if (!is_possible)
      return plait_errorf(PLAIT_FAILED_PRECONDITION,
                          "the devices have requested different cliques");

    int colour = colour_of(wishes, whole->size, whole->rank);
    plait_clique *joined = colour >= 0 ? part : NULL;
    plait_group *made;
    PLAIT_TRY(seat->device->groups->split(whole->device_group, colour,
                                          joined ? joined->group : NULL, &made));
    if (joined) joined->device_group = made;
  }
}

plait_status plait_cliques_form_on_device(const plait_seat *seat) {
  const plait_group_factory *groups = seat->device->groups;
  plait_clique *whole = plait_whole_clique(seat);
  if (!groups) return NULL;
  if (!whole->device_group)
    PLAIT_TRY(groups->create(seat->device, whole->group, &whole->device_group));

  wish *wishes = plait_calloc((size_t)whole->size, sizeof *wishes);
  if (!wishes) return plait_out_of_memory();
  plait_status status = split_in_rounds(seat, whole, wishes);
  plait_free(wishes);
  PLAIT_TRY(status);

  PLAIT_EACH (each, seat->cliques->merged) {
    if (!each.needs.barrier_count) continue;
    PLAIT_TRY(groups->device_communicator(each.clique->device_group, each.needs.barrier_count,
                                          &each.clique->device_communicator));
  }
  return NULL;
}
