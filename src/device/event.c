#include "device/event.h"

#include "base/fork.h"
#include "base/heap.h"
#include "base/needed.h"
#include "base/references.h"
#include "base/thread.h"

typedef struct listener {
  struct listener *next;
  plait_event_callback *callback;
  void *context;
} listener;

struct plait_event {
  plait_references references;
  _Atomic(listener *) listeners; /* newest first; &closed once the event has happened */
  plait_status status;
  plait_signal happened;
  int forks; /* what is pending at a fork never happens in the child */
};

static listener closed;

/* These two count no references. */
static plait_event done = {.listeners = &closed};
static plait_event out_of_memory = {.listeners = &closed};

static bool is_static(const plait_event *event) {
  return event == &done || event == &out_of_memory;
}

static plait_status status_of(const plait_event *event) {
  return event == &out_of_memory ? plait_out_of_memory() : event->status;
}

plait_status plait_event_create(plait_event **event) {
  *event = plait_malloc(sizeof **event);
  if (!*event) return plait_out_of_memory();
  **event = (plait_event){.references = 1, .forks = plait_forks()};
  return NULL;
}

plait_event *plait_event_done(void) {
  return &done;
}

plait_event *plait_event_failed(plait_status status) {
  plait_event *event = plait_malloc(sizeof *event);
  if (!event) {
    plait_status_free(status);
    return &out_of_memory;
  }
  *event = (plait_event){.references = 1, .listeners = &closed, .status = status};
  return event;
}

plait_event *plait_event_retain(plait_event *event) {
  if (!is_static(event)) plait_reference_add(&event->references);
  return event;
}

void plait_event_release(plait_event *event) {
  if (!event || is_static(event) || !plait_reference_drop(&event->references)) return;
  plait_status_free(event->status);
  plait_free(event);
}

static listener *reverse(listener *list) {
  listener *reversed = NULL;
  for (listener *next; list; list = next) {
    next = list->next;
    list->next = reversed;
    reversed = list;
  }
  return reversed;
}

void plait_event_complete(plait_event *event, plait_status status) {
  event->status = status;
  listener *list = atomic_exchange(&event->listeners, &closed);
  assert(list != &closed);
  plait_signal_raise(&event->happened);

  for (listener *next, *each = reverse(list); each; each = next) {
    next = each->next;
    each->callback(each->context, status);
    plait_free(each);
  }
}

bool plait_event_is_ready(const plait_event *event) {
  return atomic_load(&event->listeners) == &closed;
}

bool plait_event_wait_until(plait_event *event, int64_t deadline) {
  return plait_event_is_ready(event) || plait_signal_wait(&event->happened, 0, deadline);
}

plait_status plait_event_wait(plait_event *event) {
  PLAIT_NEED(event);
  if (!plait_event_is_ready(event)) PLAIT_TRY(plait_check_not_forked(event->forks));
  plait_event_wait_until(event, PLAIT_NO_DEADLINE);
  return plait_status_clone(status_of(event));
}

/* Returns false if the event has happened. */
static bool add_listener(plait_event *event, listener *added) {
  added->next = atomic_load(&event->listeners);
  while (added->next != &closed) {
    if (atomic_compare_exchange_weak(&event->listeners, &added->next, added)) return true;
  }
  return false;
}

plait_status plait_event_on_ready(plait_event *event, plait_event_callback *callback,
                                  void *context) {
  PLAIT_NEED(event);
  PLAIT_NEED(callback);
  if (!plait_event_is_ready(event)) {
    PLAIT_TRY(plait_check_not_forked(event->forks));
    listener *added = plait_malloc(sizeof *added);
    if (!added) return plait_out_of_memory();
    *added = (listener){.callback = callback, .context = context};
    if (add_listener(event, added)) return NULL;
    plait_free(added);
  }
  callback(context, status_of(event));
  return NULL;
}
