/* Process groups: collective and point-to-point operations between threads, processes and hosts.
 *
 * All ranks call a group's collectives in the same order, and every call is compared across them.
 * A disagreement, a lost rank or a timeout is a fault: it fails the group's operations on every
 * rank, from then on, and leaves their outputs undefined. An argument that one rank can tell is
 * wrong fails that call alone, as if it had not been made. Any thread may use a group, a task or a
 * stream; a forked child may not.
 *
 * plait_group_options may grow at its end: zero it, and set `struct_size`. The other structs never
 * change, and the enums may gain values. */
#ifndef PLAIT_COLLECTIVES_H
#define PLAIT_COLLECTIVES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "plait/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Meeting ---- */

/* Where ranks find each other. The struct is copied, but its context must outlive the groups that
 * were made with it, and their subgroups. Any thread may call the functions, several at once. */
typedef struct {
  void *context;
  /* Replaces any earlier value. */
  plait_status (*set)(void *context, const char *key, const void *value, size_t size);
  /* Copies at most `capacity` bytes and reports the whole size. It does not wait for a key that is
   * missing, but fails with PLAIT_NOT_FOUND. */
  plait_status (*get)(void *context, const char *key, void *value, size_t capacity, size_t *size);
  /* Without this one, each id serves only once. */
  void (*remove)(void *context, const char *key);
} plait_store;

/* A store in a directory that all ranks share, and no other job. `path` is not copied. */
PLAIT_EXPORT plait_store plait_directory_store(const char *path);

/* Reads the variables that torchrun, mpirun or srun has set. */
PLAIT_EXPORT plait_status plait_rank_from_environment(int *rank, int *size);

/* ---- Groups ---- */

typedef struct plait_group plait_group;

typedef struct {
  size_t struct_size; /* sizeof(plait_group_options) */
  int rank, size;
  const char *id;           /* sets it apart from others that form in the store; NULL is "world" */
  const plait_store *store; /* NULL if all ranks are threads of this process */
  double timeout;           /* seconds that an operation may go without progress; 0 is 30 minutes */
  const char *host;         /* ranks that differ in this never share memory; usually NULL */
} plait_group_options;

/* Blocks until all ranks have called it. */
PLAIT_EXPORT plait_status plait_group_create(const plait_group_options *options,
                                             plait_group **group);

/* Makes a group of some of the parent's ranks, in the order given, over the parent's connections.
 * Only they call it. The parent may have had a fault, and may be destroyed first. A timeout of 0 is
 * the parent's. */
PLAIT_EXPORT plait_status plait_subgroup_create(plait_group *parent, const char *id,
                                                const int *ranks, int size, double timeout,
                                                plait_group **group);

/* Causes a fault, which gives all ranks the reason. */
PLAIT_EXPORT void plait_group_abort(plait_group *group, const char *reason);

/* Waits for this rank's operations, and leaves the group. Tasks stay valid. Accepts NULL. */
PLAIT_EXPORT void plait_group_destroy(plait_group *group);

PLAIT_EXPORT int plait_group_rank(const plait_group *group);
PLAIT_EXPORT int plait_group_size(const plait_group *group);

/* These strings live as long as the group. The last two are for people, and may be reworded. */
PLAIT_EXPORT const char *plait_group_id(const plait_group *group);
PLAIT_EXPORT const char *plait_group_backend(const plait_group *group);
/* In words, how data reaches a rank; NULL if there is no such rank. */
PLAIT_EXPORT const char *plait_group_transport(const plait_group *group, int rank);

/* ---- Streams ---- */

/* A stream for the caller's compute: a thread that runs functions in order. It keeps the first
 * failure for the next synchronize, and an operation queued behind a failure is a fault. */
PLAIT_EXPORT plait_status plait_calc_stream_create(plait_stream **stream);
PLAIT_EXPORT plait_status plait_calc_stream_call(plait_stream *stream,
                                                 plait_status (*function)(void *), void *context);
/* Fails in one of the stream's own functions. */
PLAIT_EXPORT plait_status plait_calc_stream_synchronize(plait_stream *stream);
/* Finishes the queued work first. Accepts NULL. */
PLAIT_EXPORT void plait_calc_stream_destroy(plait_stream *stream);

/* How an operation is ordered with compute. It always starts after what the calc stream holds. */
typedef struct {
  bool sync_op;         /* later compute waits for it; otherwise it overlaps later compute */
  bool use_calc_stream; /* it runs on the calc stream rather than the group's; needs sync_op */
  /* NULL is the calling thread, so that a call with sync_op blocks, and returns the outcome. */
  plait_stream *calc_stream;
} plait_mode;

/* ---- Tasks ---- */

typedef struct plait_task plait_task;

typedef enum {
  PLAIT_TASK_BARRIER = 0,
  PLAIT_TASK_ALL_REDUCE = 1,
  PLAIT_TASK_ALL_GATHER = 2,
  PLAIT_TASK_ALL_TO_ALL = 3,
  PLAIT_TASK_BROADCAST = 4,
  PLAIT_TASK_REDUCE = 5,
  PLAIT_TASK_REDUCE_SCATTER = 6,
  PLAIT_TASK_SCATTER = 7,
  PLAIT_TASK_GATHER = 8,
  PLAIT_TASK_SEND = 9,
  PLAIT_TASK_RECV = 10,
} plait_task_kind;

/* Whether it has ended, well or badly. Until then its buffers are in use. */
PLAIT_EXPORT bool plait_task_is_done(const plait_task *task);

/* Returns the operation's outcome. After `timeout` seconds, unless that is negative, it returns
 * PLAIT_DEADLINE_EXCEEDED instead, and the operation goes on. The group's own timeout has that code
 * too, but then the task is done. */
PLAIT_EXPORT plait_status plait_task_wait(plait_task *task, double timeout);

/* Makes the stream's later work wait for the task, whose failure becomes the stream's. */
PLAIT_EXPORT plait_status plait_task_wait_on_stream(plait_task *task, plait_stream *stream);

PLAIT_EXPORT int plait_task_rank(const plait_task *task);
PLAIT_EXPORT plait_task_kind plait_task_kind_of(const plait_task *task);
PLAIT_EXPORT bool plait_task_is_sync(const plait_task *task);

/* Gives up the handle; the operation goes on. Accepts NULL. */
PLAIT_EXPORT void plait_task_release(plait_task *task);

/* From now on, whenever this thread waits for other ranks, it calls should_stop(context) some
 * twenty times a second. A result of true is a fault of that group, with PLAIT_CANCELLED. The
 * function must not use any group or task. NULL undoes this. */
PLAIT_EXPORT void plait_interrupt_waits_if(bool (*should_stop)(void *context), void *context);

/* ---- Operations ----
 *
 * Each gives a task, or NULL when it fails; `task` itself may be NULL. An input and an output are
 * apart, or else in place: the same, or the smaller being this rank's block of the larger. */

/* A flattened tensor. */
typedef struct {
  void *data;
  int64_t count;
  plait_element element;
} plait_span;

/* Floats narrower than 32 bits accumulate in f32. Minimum and maximum keep NaNs. */
typedef enum {
  PLAIT_REDUCE_SUM = 0,
  PLAIT_REDUCE_PRODUCT = 1,
  PLAIT_REDUCE_MIN = 2,     /* not of complex numbers */
  PLAIT_REDUCE_MAX = 3,     /* nor this */
  PLAIT_REDUCE_AVERAGE = 4, /* of floats and complex numbers */
  PLAIT_REDUCE_AND = 5,     /* these three of integers and booleans */
  PLAIT_REDUCE_OR = 6,
  PLAIT_REDUCE_XOR = 7,
} plait_reduction;

PLAIT_EXPORT plait_status plait_barrier(plait_group *group, plait_mode mode, plait_task **task);

/* All ranks get the same bits. */
PLAIT_EXPORT plait_status plait_all_reduce(plait_group *group, plait_span input, plait_span output,
                                           plait_reduction reduction, plait_mode mode,
                                           plait_task **task);

/* Only the root's output is used. */
PLAIT_EXPORT plait_status plait_reduce(plait_group *group, plait_span input, plait_span output,
                                       plait_reduction reduction, int root, plait_mode mode,
                                       plait_task **task);

/* The input has a block for each rank. */
PLAIT_EXPORT plait_status plait_reduce_scatter(plait_group *group, plait_span input,
                                               plait_span output, plait_reduction reduction,
                                               plait_mode mode, plait_task **task);

/* Only the root's input is used. */
PLAIT_EXPORT plait_status plait_broadcast(plait_group *group, plait_span input, plait_span output,
                                          int root, plait_mode mode, plait_task **task);

/* Only the root's input is used. It has a block for each rank. */
PLAIT_EXPORT plait_status plait_scatter(plait_group *group, plait_span input, plait_span output,
                                        int root, plait_mode mode, plait_task **task);

/* Only the root's output is used. It has a block for each rank. */
PLAIT_EXPORT plait_status plait_gather(plait_group *group, plait_span input, plait_span output,
                                       int root, plait_mode mode, plait_task **task);

/* Gathers `numel` elements of each input, from `offset` on. A `numel` of -1 is the whole tensor,
 * whatever the offset; so too for send and recv. */
PLAIT_EXPORT plait_status plait_all_gather(plait_group *group, plait_span input, plait_span output,
                                           int64_t offset, int64_t numel, plait_mode mode,
                                           plait_task **task);

/* Blocks lie in the order of the ranks. They are equal if both lists of counts are NULL, and only
 * then may it be in place. */
PLAIT_EXPORT plait_status plait_all_to_all(plait_group *group, plait_span input, plait_span output,
                                           const int64_t *input_counts,
                                           const int64_t *output_counts, plait_mode mode,
                                           plait_task **task);

/* Sends and receives of one pair of ranks and one tag match in order. They need no order with
 * other tags or with collectives. A send ends only once its receive has begun. */
PLAIT_EXPORT plait_status plait_send(plait_group *group, plait_span input, int64_t offset,
                                     int64_t numel, int peer, int tag, plait_mode mode,
                                     plait_task **task);
PLAIT_EXPORT plait_status plait_recv(plait_group *group, plait_span output, int64_t offset,
                                     int64_t numel, int peer, int tag, plait_mode mode,
                                     plait_task **task);

/* This thread's operations between the two calls, on any groups, launch at the end and progress
 * together; the end does the waiting that sync_op asks for. None may use what another writes, and
 * all ranks must group their collectives alike. Pairs may nest. */
PLAIT_EXPORT void plait_group_start(void);
PLAIT_EXPORT plait_status plait_group_end(void);

#ifdef __cplusplus
}
#endif

#endif
