/* A thread's watcher hears of the operations that the thread launches, and may end its waits. So
 * whoever uses several groups can cancel, and find what no one group can see: a circle of waits. */
#ifndef PLAIT_COLLECTIVES_WATCHER_H
#define PLAIT_COLLECTIVES_WATCHER_H

#include "collectives/call.h"

typedef struct plait_watcher plait_watcher;

struct plait_watcher {
  /* Optional. The operation keeps the result as its `number`. */
  int64_t (*number)(plait_watcher *, const plait_group *, const plait_call *);

  /* Called some twenty times a second during a wait. A failure becomes the group's fault. There is
   * an operation only if the thread does nothing else until that one ends. */
  plait_status (*check)(plait_watcher *, const plait_group *, const plait_operation *);
};

/* Sets this thread's watcher, which may be NULL, and returns the one before. */
plait_watcher *plait_watcher_exchange(plait_watcher *watcher);

/* Tells this thread's watcher of a launch. Without one that numbers them, the result is zero. */
int64_t plait_watcher_number(const plait_group *group, const plait_call *call);

/* For back ends. Without a watcher it finds nothing. */
plait_status plait_watcher_check(const plait_group *group, const plait_operation *operation);

#endif
