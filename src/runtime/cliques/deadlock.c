/* A stall says what a device needs of some others, and all that it has launched itself. If that is
 * less than another stall needs of it, then the other can end only after this one has. A circle of
 * such stalls can never end. That holds however old each report is and however slow any device or
 * link may be, so nothing here depends on time, and a slow job is never taken for a stuck one. */
#include "runtime/cliques/deadlock.h"

#include "collectives/call.h"
#include "runtime/client.h"

static int64_t count_of(const plait_stall *stall, uint64_t key) {
  for (int64_t i = 0; i < stall->tally_count; i++) {
    if (stall->tallies[i].key == key) return stall->tallies[i].count;
  }
  return 0;
}

static bool waits_for(const plait_stall *waiter, const plait_stall *other) {
  if (!(plait_stall_others(waiter)[other->device / 8] >> other->device % 8 & 1)) return false;
  if (count_of(other, waiter->launch.key) < waiter->launch.count) return true;
  return other->launch.key == waiter->launch.key && other->launch.count == waiter->launch.count &&
         count_of(other, waiter->needed.key) < waiter->needed.count;
}

typedef struct {
  const plait_client *client;
  int device;
  plait_status found;
} search;

static plait_status describe_circle(const search *from, const plait_stall *const *stalls,
                                    const int *awaited) {
  plait_report report = {"the ranks wait for each other, so none can go on:"};
  int device = from->device;
  do {
    const plait_stall *stall = stalls[device];
    device = awaited[device];
    plait_report_add(&report, "\n  %s waits for device %d %s",
                     plait_name_rank(from->client, stall->rank, stall->device).text, device,
                     stall->activity);
  } while (device != from->device);
  return plait_status_create(PLAIT_FAILED_PRECONDITION, report.text);
}

/* Goes breadth first to those who wait for the device, and so finds a shortest circle. */
static plait_status search_circle(plait_arena *arena, void *context) {
  search *from = context;
  int count = from->client->device_count;
  const plait_stall **stalls = plait_job_read_stalls(from->client->job, arena);
  if (!stalls[from->device]) return NULL;

  int *awaited = PLAIT_NEW_ARRAY(arena, int, count), *queue = PLAIT_NEW_ARRAY(arena, int, count);
  bool *is_reached = PLAIT_NEW_ARRAY(arena, bool, count);
  queue[0] = from->device;
  for (int next = 0, end = 1; next < end; next++) {
    for (int waiter = 0; waiter < count; waiter++) {
      if (is_reached[waiter] || !stalls[waiter] || !waits_for(stalls[waiter], stalls[queue[next]]))
        continue;
      is_reached[waiter] = true;
      awaited[waiter] = queue[next];
      if (waiter == from->device) {
        from->found = describe_circle(from, stalls, awaited);
        return NULL;
      }
      queue[end++] = waiter;
    }
  }
  return NULL;
}

/* A search that runs out of memory has found nothing, and the next may do better. */
plait_status plait_find_deadlock(const plait_client *client, int device) {
  search from = {client, device};
  plait_status_free(plait_with_arena(search_circle, &from));
  return from.found;
}
