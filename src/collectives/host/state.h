/* The host back end's group, which its few files share.
 *
 * At most one thread at a time is a group's driver, and moves all of its tasks along: a thread that
 * waits for one of them, or else the group's own. See engine.c. */
#ifndef PLAIT_COLLECTIVES_HOST_STATE_H
#define PLAIT_COLLECTIVES_HOST_STATE_H

#include "collectives/group.h"
#include "collectives/host/algorithms.h"
#include "collectives/host/network.h"

enum {
  PLAIT_JOINING_BARRIERS = 2,   /* the collectives of a group before its user's first */
  PLAIT_BUNDLE_SIZE = 32 << 10, /* also the smallest frame size */
};

typedef struct plait_host_task {
  plait_task base;
  struct plait_host_task *next;
  bool is_attended;
  bool is_direct;       /* it lives on the driver's stack, and no other thread knows of it */
  bool is_held;         /* until its calc stream gets to it */
  plait_event *reached; /* which this tells, while the task is being launched */

  plait_schedule schedule; /* of a collective */
  bool is_matched;         /* a receive has announced itself; a send has found its receive */
  int64_t bytes_left;      /* of a send or a receive; -1 once the last frame has passed */
  int64_t idle_since;      /* progress sets it to zero, and the next patrol to the time */
} plait_host_task;

typedef struct {
  plait_host_task *first, *last;
} plait_task_queue;

typedef struct plait_invitation plait_invitation;

typedef struct {
  plait_link *link;       /* there is one to oneself too */
  plait_mailbox *mailbox; /* NULL on another host */
  int station;
  const char *loss; /* what the last patrol saw */

  /* In the current step of the current collective. */
  plait_transfer transfer;
  const char *payload;

  plait_invitation *invitations;   /* its receives that no send has taken up yet, oldest first */
  uint64_t drained_in, blocked_in; /* passes over the sends and receives */
} plait_peer;

/* The collectives under way: the first of the queue, and its companions. */
typedef struct {
  enum { PLAIT_IDLE, PLAIT_SENDING, PLAIT_RECEIVING, PLAIT_SETTLING } phase;
  int64_t step_index, step_count;
  plait_step step;
  const void **operands; /* by rank */
  char *scratch;         /* a frame */
  char *bundles;         /* by rank */
} plait_exchange;

typedef struct {
  plait_group base;
  plait_topology topology;
  plait_peer *peers;
  plait_board *board;
  plait_store store;
  plait_network *network; /* NULL unless it spans hosts */
  char *host;             /* the option */
  uint64_t token;         /* of its first rank's mailbox */
  bool is_crowded;        /* its or its parent's ranks on this host outnumber their CPUs */

  pthread_mutex_t lock;
  plait_task_queue inbox;
  uint32_t sequence;
  plait_status abort_reason;
  plait_status fault; /* set once, by the driver */
  bool has_driver, has_waiter, has_thread, is_closed;
  bool is_busy; /* the last driver left tasks under way */
  pthread_t thread;

  atomic_bool has_news, has_failed;
  _Atomic int64_t unfinished;
  _Atomic int64_t yield_ban, yield_ban_end; /* a duration and a time */
  plait_signal changed; /* for waiters: a task is done or may start, or the driver has left */
  plait_signal needed;  /* for the group's thread */

  /* The driver's. */
  plait_task_queue collectives, pairwise;
  plait_exchange exchange;
  const plait_operation *awaited; /* for its watcher */
  uint64_t pairwise_passes;
  unsigned busy_passes;
  int64_t next_patrol;
} plait_host_group;

static inline void plait_queue_push(plait_task_queue *queue, plait_host_task *task) {
  task->next = NULL;
  *(queue->first ? &queue->last->next : &queue->first) = task;
  queue->last = task;
}

static inline plait_host_task *plait_queue_pop(plait_task_queue *queue) {
  plait_host_task *task = queue->first;
  queue->first = task->next;
  return task;
}

/* engine.c: the back end's calls of the same names. */
void plait_engine_launch(plait_group *base, plait_task *tasks, bool is_attended);
bool plait_engine_run(plait_group *base, const plait_operation *operation, plait_status *outcome);
void plait_engine_wait(plait_task *task, int64_t deadline);
plait_status plait_engine_wait_on_stream(plait_task *task, plait_stream *stream);
void plait_engine_abort(plait_group *base, plait_status reason);
/* Waits for all tasks. After that nothing drives the group. */
void plait_engine_stop(plait_host_group *group);
/* Ends a task that is in no queue. Consumes the status. */
void plait_engine_finish(plait_host_group *group, plait_host_task *task, plait_status status);

/* exchange.c runs collectives, and pairwise.c sends and receives. To advance is to do a little of
 * what can be done without waiting, and to set `moved` if there was any. A failure is a fault. */
void plait_exchange_form_bundles(plait_task *tasks);
plait_status plait_exchange_advance(plait_host_group *group, bool *moved);
bool plait_exchange_awaits(plait_host_group *group, int rank);
plait_status plait_pairwise_advance(plait_host_group *group, bool *moved);
void plait_pairwise_forget(plait_peer *peer);

/* faults.c: each returns a fault, or NULL if it finds none. */
plait_status plait_find_peer_fault(plait_host_group *group);
/* Looks for lost ranks and timeouts. It trusts a loss only the second time that it sees it, since
 * the rank may have sent its last frames just before. */
plait_status plait_patrol(plait_host_group *group, int64_t now);
/* `own` and `theirs` differ. */
plait_status plait_disagreement(plait_host_group *group, const plait_call *own, int rank,
                                const plait_call *theirs) __attribute__((returns_nonnull));
/* For a payload that could not be acquired, or that is not of the size agreed on. */
plait_status plait_bad_payload(plait_host_group *group, int rank) __attribute__((returns_nonnull));

#endif
