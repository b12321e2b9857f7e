/* A clique is some devices in an order, and the process group that joins them.
 *
 * Thunks request cliques by key in the prepare stage. Every device then forms them in an order that
 * it derives alone: larger cliques first, then by their first request. The first is always the
 * whole, of all the program's devices, and the rest are its parts and are made from it. The client
 * keeps them for all later programs. turn.h has what an execution does with them. */
#ifndef PLAIT_RUNTIME_CLIQUES_CLIQUE_H
#define PLAIT_RUNTIME_CLIQUES_CLIQUE_H

#include "collectives/host/windows.h"
#include "runtime/cliques/job.h"
#include "runtime/thunk.h"

/* Operations on one clique have one order, so traffic that has none gets cliques of its own. */
typedef enum { PLAIT_FOR_COLLECTIVES, PLAIT_FOR_TRANSFERS } plait_communication;

typedef struct {
  const int *positions; /* of its devices in the program, by rank; NULL for all, in order */
  int size;
  plait_communication communication;
} plait_clique_key;

static inline int plait_clique_position(plait_clique_key key, int rank) {
  return key.positions ? key.positions[rank] : rank;
}

/* One device's end of a clique. Only that device's executions use it, one at a time. */
typedef struct plait_clique {
  /* From acquire to release. */
  plait_group *group;
  plait_group *device_group;       /* over the first, if the device has groups of its own */
  const void *device_communicator; /* of that, if any request has required barriers */
  plait_windows *windows;          /* if any request has required them */
  int rank, size;

  /* These never change. */
  const plait_client *client;
  struct plait_clique *next, *whole; /* a whole is its own */
  uint64_t hash;                     /* of its devices and its communication */
  plait_communication communication;
  bool spans_processes;

  atomic_bool is_requested;
  struct plait_posted_send *posted;

  /* Of a whole. All its devices number the launches on them alike, from 1. */
  int64_t launches_queued; /* under the client's lock */
  int64_t launches_begun;

  int device_ids[];
} plait_clique;

/* A client's cliques. A zeroed one is empty, and it only ever grows. */
typedef struct {
  _Atomic(plait_clique *) first;
} plait_clique_cache;

void plait_clique_cache_clear(plait_clique_cache *cache);

/* What a clique must have beside its group, for handlers that work on their peers' memory. */
typedef struct {
  size_t window_size; /* on every member */
  int barrier_count;  /* of its device communicator */
} plait_clique_requirements;

typedef struct {
  plait_clique_key key;
  plait_clique_requirements needs;
  int64_t id;
  plait_clique *clique; /* once initialized */
} plait_clique_request;

struct plait_clique_requests {
  plait_arena *arena;
  PLAIT_LIST(plait_clique_request) merged;
};

/* What a seat has requested, which is at first nothing. */
plait_clique_requests *plait_clique_requests_create(plait_arena *arena);

/* Equal keys merge, with the union of their requirements. If one device of a program requests, all
 * must, so one that is in no clique passes a key of size zero. Positions are not copied. */
void plait_request_clique(const plait_seat *seat, const plait_thunk *by, plait_clique_key key,
                          plait_clique_requirements needs);

/* The same, for one that has been found already. */
void plait_request_known_clique(const plait_seat *seat, const plait_thunk *by,
                                const plait_clique *clique, plait_clique_requirements needs);

/* For initialize. The clique lasts as long as the client. */
plait_status plait_clique_find(const plait_seat *seat, plait_clique_key key, plait_clique **clique);

/* After the last request: puts the seat's in order, and finds their cliques. */
plait_status plait_cliques_initialize(const plait_seat *seat, plait_requests *requests);

/* After that. NULL if the program has no cliques. */
static inline plait_clique *plait_whole_clique(const plait_seat *seat) {
  return seat->cliques->merged.count ? seat->cliques->merged.items[0].clique : NULL;
}

/* Aborts its group, if it has one, and leaves it to be formed again. The reason is not consumed. */
void plait_clique_dissolve(plait_clique *clique, plait_status reason);

/* Sends a copy of the bytes, and returns at once. */
plait_status plait_clique_post(plait_clique *clique, const void *data, int64_t size, int peer,
                               int tag);

/* Waits until all that was posted has been received. */
plait_status plait_clique_settle(plait_clique *clique);

#endif
