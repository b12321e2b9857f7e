/* A forked child has its parent's memory, but none of Plait's threads. What needs those remembers
 * plait_forks() as it is made, and refuses to work where that has changed. */
#ifndef PLAIT_BASE_FORK_H
#define PLAIT_BASE_FORK_H

#include <pthread.h>

#include "base/status.h"

/* The number of forks that led to this process, since the first call. */
int plait_forks(void);

/* A failure, unless `forks_before` is this process's number. */
plait_status plait_check_not_forked(int forks_before);

/* Has every fork wait for a lock and hold it, so that a child finds it free and its data whole.
 * Whoever holds one of these locks may take only those that were added before it. */
typedef struct plait_fork_guard {
  pthread_mutex_t *lock;
  struct plait_fork_guard *older;
} plait_fork_guard;

void plait_fork_guard_add(plait_fork_guard *guard, pthread_mutex_t *lock);

/* Accepts a zeroed one. */
void plait_fork_guard_remove(plait_fork_guard *guard);

/* Defines a guarded lock for data of the whole process. Its holder may take no other such lock. */
#define PLAIT_PROCESS_LOCK(name)                                \
  static pthread_mutex_t name;                                  \
  __attribute__((constructor)) static void guard_##name(void) { \
    static plait_fork_guard guard;                              \
    plait_fork_guard_add(&guard, &(name));                      \
  }                                                             \
  static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER

/* Defines one that is held while another library loads or starts. A fork cannot wait for that,
 * which may itself wait for the fork. So the child gets a free lock, and must be able to start
 * over. */
#define PLAIT_LOADING_LOCK(name)                                \
  static pthread_mutex_t name;                                  \
  static void renew_##name(void) {                              \
    pthread_mutex_init(&(name), NULL);                          \
  }                                                             \
  __attribute__((constructor)) static void guard_##name(void) { \
    pthread_atfork(NULL, NULL, renew_##name);                   \
  }                                                             \
  static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER

#endif
