#include "device/host_stream.h"

#include "base/fork.h"
#include "base/heap.h"
#include "base/thread.h"

/* Keeps the first of a stream's failures. */
static void keep_failure(plait_status *kept, plait_status status) {
  *kept = plait_status_first(*kept, status);
}

static plait_status take_failure(plait_status *kept) {
  plait_status status = *kept;
  *kept = NULL;
  return status;
}

/* Immediate streams */

typedef struct {
  plait_stream base;
  plait_status failure;
} immediate_stream;

static plait_status immediate_call(plait_stream *base, plait_host_function *function,
                                   void *context) {
  keep_failure(&((immediate_stream *)base)->failure, function(context));
  return NULL;
}

static plait_status immediate_synchronize(plait_stream *base) {
  return take_failure(&((immediate_stream *)base)->failure);
}

static plait_status immediate_record(plait_stream *base, plait_event *event) {
  plait_event_complete(event, immediate_synchronize(base));
  return NULL;
}

static plait_status immediate_wait(plait_stream *base, plait_event *event) {
  keep_failure(&((immediate_stream *)base)->failure, plait_event_wait(event));
  return NULL;
}

static void immediate_destroy(plait_stream *base) {
  plait_status_free(immediate_synchronize(base));
  plait_free(base);
}

plait_status plait_immediate_stream_create(plait_stream **stream) {
  static const plait_stream_vtable vtable = {immediate_call, immediate_record, immediate_wait,
                                             immediate_synchronize, immediate_destroy};
  immediate_stream *made = plait_malloc(sizeof *made);
  if (!made) return plait_out_of_memory();
  *made = (immediate_stream){{&vtable}};
  *stream = &made->base;
  return NULL;
}

/* Streams with a thread */

typedef enum { CALL, RECORD, WAIT, SYNCHRONIZE } work_kind;

typedef struct work {
  struct work *next;
  work_kind kind;
  plait_host_function *function;
  void *context; /* of a call; the event of a record or wait; where a synchronize puts its status */
} work;

typedef struct {
  plait_stream base;
  const char *name;
  int forks;
  plait_status failure; /* belongs to the thread */

  pthread_mutex_t lock;
  work *first, *last;
  bool is_started, is_closing, frees_itself;
  pthread_t thread;

  _Atomic int64_t queued_count, done_count;
  plait_signal queued, done;
} host_stream;

static _Thread_local const host_stream *current_stream;

static void perform(host_stream *stream, work *item) {
  switch (item->kind) {
    case CALL:
      keep_failure(&stream->failure, item->function(item->context));
      break;
    case RECORD:
      plait_event_complete(item->context, take_failure(&stream->failure));
      plait_event_release(item->context);
      break;
    case WAIT:
      keep_failure(&stream->failure, plait_event_wait(item->context));
      plait_event_release(item->context);
      break;
    case SYNCHRONIZE: /* the item is on the stack of the thread that waits */
      *(plait_status *)item->context = take_failure(&stream->failure);
      return;
  }
  plait_free(item);
}

/* Blocks until there is work. Returns NULL once the stream is closing and has none. */
static work *next_work(host_stream *stream) {
  for (;;) {
    uint32_t seen = plait_signal_read(&stream->queued);
    pthread_mutex_lock(&stream->lock);
    work *item = stream->first;
    if (item) stream->first = item->next;
    bool is_closing = stream->is_closing;
    pthread_mutex_unlock(&stream->lock);
    if (item || is_closing) return item;
    plait_signal_wait(&stream->queued, seen, PLAIT_NO_DEADLINE);
  }
}

static void free_stream(host_stream *stream) {
  plait_status_free(stream->failure);
  pthread_mutex_destroy(&stream->lock);
  plait_free(stream);
}

static void *run_stream(void *context) {
  host_stream *stream = context;
  current_stream = stream;
  for (work *item; (item = next_work(stream));) {
    perform(stream, item);
    atomic_fetch_add(&stream->done_count, 1);
    plait_signal_raise(&stream->done);
  }
  if (stream->frees_itself) free_stream(stream);
  return NULL;
}

/* `position` is the done_count at which the item will be done. */
static plait_status append(host_stream *stream, work *item, int64_t *position) {
  PLAIT_TRY(plait_check_not_forked(stream->forks));
  pthread_mutex_lock(&stream->lock);
  plait_status status = NULL;
  if (!stream->is_started) {
    status = plait_thread_start(stream->name, run_stream, stream, &stream->thread);
  }
  if (!status) {
    stream->is_started = true;
    *(stream->first ? &stream->last->next : &stream->first) = item;
    stream->last = item;
    *position = atomic_fetch_add(&stream->queued_count, 1) + 1;
    plait_signal_raise(&stream->queued);
  }
  pthread_mutex_unlock(&stream->lock);
  return status;
}

static plait_status append_copy(plait_stream *base, work item) {
  work *copy = plait_malloc(sizeof *copy);
  if (!copy) return plait_out_of_memory();
  *copy = item;
  int64_t position;
  plait_status status = append((host_stream *)base, copy, &position);
  if (status) plait_free(copy);
  return status;
}

static plait_status append_event(plait_stream *base, work_kind kind, plait_event *event) {
  plait_status status =
      append_copy(base, (work){.kind = kind, .context = plait_event_retain(event)});
  if (status) plait_event_release(event);
  return status;
}

static plait_status host_call(plait_stream *base, plait_host_function *function, void *context) {
  return append_copy(base, (work){.kind = CALL, .function = function, .context = context});
}

static plait_status host_record(plait_stream *base, plait_event *event) {
  return append_event(base, RECORD, event);
}

static plait_status host_wait(plait_stream *base, plait_event *event) {
  return append_event(base, WAIT, event);
}

static plait_status host_synchronize(plait_stream *base) {
  host_stream *stream = (host_stream *)base;
  assert(current_stream != stream);
  if (!atomic_load(&stream->queued_count)) return NULL;

  plait_status failure = NULL;
  work item = {.kind = SYNCHRONIZE, .context = &failure};
  int64_t position = 0;
  PLAIT_TRY(append(stream, &item, &position));
  for (;;) {
    uint32_t seen = plait_signal_read(&stream->done);
    if (atomic_load(&stream->done_count) >= position) return failure;
    plait_signal_wait(&stream->done, seen, PLAIT_NO_DEADLINE);
  }
}

static void host_destroy(plait_stream *base) {
  host_stream *stream = (host_stream *)base;
  if (stream->forks != plait_forks()) return;
  pthread_mutex_lock(&stream->lock);
  stream->is_closing = true;
  stream->frees_itself = current_stream == stream;
  plait_signal_raise(&stream->queued);
  pthread_mutex_unlock(&stream->lock);

  if (stream->frees_itself) {
    pthread_detach(stream->thread);
    return;
  }
  if (stream->is_started) pthread_join(stream->thread, NULL);
  free_stream(stream);
}

plait_status plait_host_stream_create(const char *name, plait_stream **stream) {
  static const plait_stream_vtable vtable = {host_call, host_record, host_wait, host_synchronize,
                                             host_destroy};
  host_stream *made = plait_malloc(sizeof *made);
  if (!made) return plait_out_of_memory();
  *made = (host_stream){
      .base = {&vtable}, .name = name, .forks = plait_forks(), .lock = PTHREAD_MUTEX_INITIALIZER};
  *stream = &made->base;
  return NULL;
}

bool plait_host_stream_is_current(plait_stream *stream) {
  return current_stream == (host_stream *)stream;
}
