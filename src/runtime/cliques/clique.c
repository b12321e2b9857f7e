#include "runtime/cliques/clique.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/heap.h"
#include "collectives/group.h"
#include "runtime/client.h"

typedef struct plait_posted_send {
  struct plait_posted_send *next;
  plait_task *task;
  char bytes[];
} posted_send;

/* Requests */

static int rank_of(plait_clique_key key, int position) {
  int rank = 0;
  while (plait_clique_position(key, rank) != position) rank++;
  return rank;
}

static bool keys_are_equal(plait_clique_key a, plait_clique_key b) {
  if (a.size != b.size || a.communication != b.communication) return false;
  for (int rank = 0; rank < a.size; rank++) {
    if (plait_clique_position(a, rank) != plait_clique_position(b, rank)) return false;
  }
  return true;
}

typedef plait_clique_request request;

plait_clique_requests *plait_clique_requests_create(plait_arena *arena) {
  plait_clique_requests *requests = PLAIT_NEW(arena, plait_clique_requests);
  requests->arena = arena;
  return requests;
}

static void add_request(plait_clique_requests *requests, request added) {
  for (int i = 0; i < requests->merged.count; i++) {
    request *equal = &requests->merged.items[i];
    if (!keys_are_equal(equal->key, added.key)) continue;
    equal->id = plait_min(equal->id, added.id);
    if (added.needs.window_size > equal->needs.window_size)
      equal->needs.window_size = added.needs.window_size;
    equal->needs.barrier_count =
        (int)plait_max(equal->needs.barrier_count, added.needs.barrier_count);
    return;
  }
  PLAIT_PUSH(requests->arena, requests->merged, added);
}

/* Thunks have their state in the order in which they were made, which is the same everywhere. */
void plait_request_clique(const plait_seat *seat, const plait_thunk *by, plait_clique_key key,
                          plait_clique_requirements needs) {
  add_request(seat->cliques, (request){{.size = plait_seat_count(seat)}, .id = -1});
  if (key.size) add_request(seat->cliques, (request){key, needs, (int64_t)by->state_offset});
}

void plait_request_known_clique(const plait_seat *seat, const plait_thunk *by,
                                const plait_clique *clique, plait_clique_requirements needs) {
  int *positions = PLAIT_NEW_ARRAY(seat->cliques->arena, int, clique->size);
  for (int rank = 0; rank < clique->size; rank++) {
    while (seat->device_ids[positions[rank]] != clique->device_ids[rank]) positions[rank]++;
  }
  plait_clique_key key = {positions, clique->size, clique->communication};
  plait_request_clique(seat, by, key, needs);
}

static int compare_requests(const void *left, const void *right) {
  const request *x = left, *y = right;
  if (x->key.size != y->key.size) return y->key.size - x->key.size;
  return (x->id > y->id) - (x->id < y->id);
}

plait_status plait_cliques_initialize(const plait_seat *seat, plait_requests *requests) {
  request *all = seat->cliques->merged.items;
  int count = seat->cliques->merged.count;
  if (!count) return NULL;
  requests->may_block = true;
  qsort(all, (size_t)count, sizeof *all, compare_requests);
  for (int i = 0; i < count; i++) {
    PLAIT_TRY(plait_clique_find(seat, all[i].key, &all[i].clique));
    bool is_new = !atomic_exchange(&all[i].clique->is_requested, true);
    requests->has_new_cliques |= is_new && !all[0].clique->spans_processes;
  }
  return NULL;
}

/* The cache */

static bool is_same(const plait_clique *known, const plait_clique *wanted) {
  bool is_whole = wanted->whole == wanted;
  return known->hash == wanted->hash && known->size == wanted->size &&
         known->rank == wanted->rank && known->whole == (is_whole ? known : wanted->whole) &&
         known->communication == wanted->communication &&
         !memcmp(known->device_ids, wanted->device_ids, (size_t)wanted->size * sizeof(int));
}

/* Takes the clique, and gives the cache's own like it. */
static plait_clique *intern(plait_clique_cache *cache, plait_clique *made) {
  made->next = cache->first;
  do {
    for (plait_clique *known = made->next; known; known = known->next) {
      if (!is_same(known, made)) continue;
      plait_free(made);
      return known;
    }
  } while (!atomic_compare_exchange_weak(&cache->first, &made->next, made));
  return made;
}

plait_status plait_clique_find(const plait_seat *seat, plait_clique_key key,
                               plait_clique **clique) {
  plait_clique_key all = {.size = plait_seat_count(seat)};
  plait_clique *whole = NULL;
  if (!keys_are_equal(key, all)) PLAIT_TRY(plait_clique_find(seat, all, &whole));

  size_t ids_size = (size_t)key.size * sizeof(int);
  plait_clique *made = plait_calloc(1, sizeof *made + ids_size);
  if (!made) return plait_out_of_memory();
  made->client = seat->client;
  made->whole = whole ? whole : made;
  made->communication = key.communication;
  made->rank = rank_of(key, seat->position);
  made->size = key.size;
  for (int rank = 0; rank < key.size; rank++) {
    made->device_ids[rank] = seat->device_ids[plait_clique_position(key, rank)];
    made->spans_processes |= !plait_client_executor(seat->client, made->device_ids[rank]);
  }
  made->hash = plait_hash_bytes(key.communication, made->device_ids, ids_size);
  *clique = intern(&seat->client->cliques, made);
  return NULL;
}

void plait_clique_cache_clear(plait_clique_cache *cache) {
  for (plait_clique *next, *clique = atomic_exchange(&cache->first, NULL); clique; clique = next) {
    next = clique->next;
    plait_group_destroy(clique->device_group);
    plait_group_destroy(clique->group);
    plait_windows_close(clique->windows);
    plait_free(clique);
  }
}

/* Posted sends */

static void drop_first_send(posted_send **list) {
  posted_send *dropped = *list;
  *list = dropped->next;
  plait_task_release(dropped->task);
  plait_free(dropped);
}

plait_status plait_clique_post(plait_clique *clique, const void *data, int64_t size, int peer,
                               int tag) {
  for (posted_send **at = &clique->posted; *at;) {
    if (plait_task_is_done((*at)->task)) {
      PLAIT_TRY(plait_task_wait((*at)->task, -1));
      drop_first_send(at);
    } else {
      at = &(*at)->next;
    }
  }
  posted_send *made = plait_malloc(sizeof *made + (size_t)size);
  if (!made) return plait_out_of_memory();
  *made = (posted_send){.next = clique->posted};
  plait_span bytes = {memcpy(made->bytes, data, (size_t)size), size, PLAIT_U8};
  plait_status status =
      plait_send(clique->group, bytes, 0, -1, peer, tag, (plait_mode){0}, &made->task);
  if (status) {
    plait_free(made);
  } else {
    clique->posted = made;
  }
  return status;
}

plait_status plait_clique_settle(plait_clique *clique) {
  for (; clique->posted; drop_first_send(&clique->posted))
    PLAIT_TRY(plait_task_wait(clique->posted->task, -1));
  return NULL;
}

void plait_clique_dissolve(plait_clique *clique, plait_status reason) {
  plait_group_abort_with(clique->device_group, plait_status_code(reason),
                         plait_status_message(reason));
  plait_group_destroy(clique->device_group);
  clique->device_group = NULL;
  clique->device_communicator = NULL;
  plait_group_abort_with(clique->group, plait_status_code(reason), plait_status_message(reason));
  plait_group_destroy(clique->group);
  clique->group = NULL;
  plait_windows_close(clique->windows);
  clique->windows = NULL;
  while (clique->posted) drop_first_send(&clique->posted);
}
