#include "collectives/watcher.h"

#include "collectives/group.h"

static _Thread_local plait_watcher *own_watcher;

plait_watcher *plait_watcher_exchange(plait_watcher *watcher) {
  plait_watcher *previous = own_watcher;
  own_watcher = watcher;
  return previous;
}

int64_t plait_watcher_number(const plait_group *group, const plait_call *call) {
  plait_watcher *watcher = own_watcher;
  return watcher && watcher->number ? watcher->number(watcher, group, call) : 0;
}

plait_status plait_watcher_check(const plait_group *group, const plait_operation *operation) {
  return own_watcher ? own_watcher->check(own_watcher, group, operation) : NULL;
}

/* The watcher of the public API */

typedef struct {
  plait_watcher base;
  bool (*should_stop)(void *context);
  void *context;
} interrupter;

static plait_status ask_caller(plait_watcher *base, const plait_group *group,
                               const plait_operation *operation) {
  (void)operation;
  const interrupter *self = (interrupter *)base;
  if (!self->should_stop(self->context)) return NULL;
  return plait_errorf(PLAIT_CANCELLED, "rank %d was interrupted", group->rank);
}

void plait_interrupt_waits_if(bool (*should_stop)(void *context), void *context) {
  static _Thread_local interrupter own;
  own = (interrupter){{.check = ask_caller}, should_stop, context};
  own_watcher = should_stop ? &own.base : NULL;
}
