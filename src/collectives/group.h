/* What groups and tasks have in common, and what a back end adds to them. */
#ifndef PLAIT_COLLECTIVES_GROUP_H
#define PLAIT_COLLECTIVES_GROUP_H

#include "base/references.h"
#include "base/status.h"
#include "collectives/call.h"

/* Arguments reach a back end already checked, and it need not know about group start and end. */
typedef struct {
  const char *name;
  unsigned kinds;                /* a bit for each plait_task_kind that it offers */
  size_t task_size;              /* of its own struct, which starts with a plait_task */
  bool launches_groups_together; /* a batch comes as one list, whichever of its groups it is on */

  /* Queues a list of tasks to progress together, each after what its calc stream holds, and takes
   * a reference to each. It never waits for a stream. Whatever goes wrong, it ends them all with
   * plait_task_finish(). With `is_attended`, the caller promises to wait for every one next. */
  void (*launch)(plait_group *, plait_task *tasks, bool is_attended);
  /* Optional: the same as a launch and a wait, for a caller that needs no task. It may decline, by
   * returning false. */
  bool (*run)(plait_group *, const plait_operation *, plait_status *outcome);
  /* Returns once the task is done or plait_now() reaches the deadline. */
  void (*wait)(plait_task *, int64_t deadline);
  plait_status (*wait_on_stream)(plait_task *, plait_stream *);

  /* Of the options, only rank, size, id and timeout are set. */
  plait_status (*split)(plait_group *parent, const plait_group_options *, const int *ranks,
                        plait_group **);
  const char *(*transport)(const plait_group *, int rank);
  /* Consumes the status. */
  void (*abort)(plait_group *, plait_status);
  /* Waits for its tasks, and frees all but the group's own heap block. */
  void (*close)(plait_group *);
} plait_backend;

/* The first member of every back end's group. Each task holds a reference. */
struct plait_group {
  const plait_backend *backend;
  plait_references references;
  int rank, size;
  char *id;
  uint64_t id_hash;
  double timeout;
  int forks; /* that led to the process that made it */

  /* Optional, and set before the first operation: how a fault names a rank. */
  void (*report_rank)(const void *context, int rank, plait_report *);
  const void *rank_context;
};

struct plait_task {
  plait_references references;
  plait_group *group;
  plait_operation operation;
  plait_mode mode;
  plait_task *next; /* among those launched with it */
  atomic_bool is_launched, is_done;
  plait_status status;           /* once it is done */
  int64_t launched_at, ended_at; /* by plait_now(), unless it has sync_op */
};

/* Allocates a back end's group of `size` bytes, zeroed but for what the options say. */
plait_status plait_group_allocate(const plait_backend *backend, size_t size,
                                  const plait_group_options *options, plait_group **group);
void plait_group_release(plait_group *group);

/* Fails for NULL, and in a forked child. */
plait_status plait_group_check(const plait_group *group);

/* As plait_group_abort(), with the fault's code. */
void plait_group_abort_with(plait_group *group, plait_code code, const char *reason);

/* Launches an operation, now or at plait_group_end(). It owns the operation's heap block. */
plait_status plait_group_submit(plait_group *group, plait_operation *operation, plait_mode mode,
                                plait_task **task);

/* A task with one reference, which owns the operation's heap block; or NULL, without memory. The
 * back end's part is zeroed. */
plait_task *plait_task_create(plait_group *group, const plait_operation *operation,
                              plait_mode mode);

/* Returns its argument. */
plait_task *plait_task_retain(plait_task *task);

/* Consumes the status. */
void plait_task_finish(plait_task *task, plait_status status);

/* Nanoseconds, at most some decades. */
int64_t plait_duration(double seconds);

#endif
