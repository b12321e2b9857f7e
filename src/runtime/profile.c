#include "runtime/profile.h"

#include <string.h>

#include "base/fork.h"
#include "base/heap.h"
#include "base/needed.h"
#include "base/versioned.h"
#include "runtime/executable.h"

enum { MOST_SPANS = 1 << 20 };

struct plait_profile {
  plait_references references;
  pthread_mutex_t lock;
  plait_recording all; /* each span of a whole execution holds a reference to its executable */
  plait_profile_span *last_read;
};

/* Returns how many of `count` more spans now fit. */
static size_t make_room(plait_recording *recording, size_t count) {
  size_t wanted = (size_t)plait_min((int64_t)(recording->count + count), MOST_SPANS);
  if (wanted > recording->capacity) {
    size_t capacity = (size_t)plait_min(2 * (int64_t)wanted, MOST_SPANS);
    plait_profile_span *spans = plait_realloc(recording->spans, capacity * sizeof *spans);
    if (!spans) return 0;
    recording->spans = spans;
    recording->capacity = capacity;
  }
  return wanted - recording->count;
}

/* Recording */

plait_status plait_thunk_execute_timed(const plait_thunk *thunk, const plait_run *run) {
  plait_recording *recording = run->recording;
  if (!make_room(recording, 1)) {
    recording->dropped_count++;
    return thunk->vtable->execute(thunk, run);
  }
  size_t at = recording->count++;
  int64_t start = plait_now();
  plait_status status = thunk->vtable->execute(thunk, run);
  status = plait_status_first(status, plait_stream_synchronize(run->stream));

  plait_profile_span span = recording->whole;
  span.thunk = thunk->number;
  span.start = start;
  span.duration = plait_now() - start;
  recording->spans[at] = span;
  return status;
}

/* Collectives that launch together take turns, so each is shown from the end of the last. */
void plait_record_communication(plait_recording *recording, const plait_thunk *thunk, int64_t start,
                                int64_t end) {
  if (!make_room(recording, 1)) {
    recording->dropped_count++;
    return;
  }
  plait_profile_span span = recording->whole;
  span.thunk = thunk->number;
  span.stream_id = PLAIT_COMMUNICATION_STREAM;
  span.start = plait_max(start, recording->communication_end);
  span.duration = plait_max(end - span.start, 0);
  recording->communication_end = span.start + span.duration;
  recording->spans[recording->count++] = span;
}

const char *plait_stream_title(plait_arena *arena, int64_t stream_id) {
  if (stream_id == PLAIT_COMMUNICATION_STREAM) return "communication";
  return plait_arena_printf(arena, "stream %" PRId64, stream_id);
}

void plait_profile_add(plait_profile *profile, const plait_recording *recording) {
  if (!profile) return;
  pthread_mutex_lock(&profile->lock);
  plait_recording *all = &profile->all;
  size_t kept = make_room(all, 1 + recording->count);
  if (kept) {
    all->spans[all->count] = recording->whole;
    plait_executable_retain(recording->whole.executable);
  }
  if (kept > 1) {
    memcpy(&all->spans[all->count + 1], recording->spans, (kept - 1) * sizeof *all->spans);
  }
  all->count += kept;
  all->dropped_count += recording->dropped_count + 1 + recording->count - kept;
  pthread_mutex_unlock(&profile->lock);
}

/* Profiles */

plait_status plait_profile_create(plait_profile **profile) {
  PLAIT_NEED(profile);
  plait_profile *made = plait_malloc(sizeof *made);
  if (!made) return plait_out_of_memory();
  *made = (plait_profile){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  *profile = made;
  return NULL;
}

plait_profile *plait_profile_retain(plait_profile *profile) {
  if (profile) plait_reference_add(&profile->references);
  return profile;
}

void plait_profile_release(plait_profile *profile) {
  if (!profile || !plait_reference_drop(&profile->references)) return;
  for (size_t i = 0; i < profile->all.count; i++) {
    const plait_profile_span *span = &profile->all.spans[i];
    if (span->thunk == PLAIT_WHOLE_EXECUTION) plait_executable_destroy(span->executable);
  }
  pthread_mutex_destroy(&profile->lock);
  plait_free(profile->all.spans);
  plait_free(profile->last_read);
  plait_free(profile);
}

void plait_profile_destroy(plait_profile *profile) {
  plait_profile_stop(profile);
  plait_profile_release(profile);
}

plait_status plait_profile_read(plait_profile *profile, plait_profile_info *info) {
  PLAIT_NEED(profile);
  PLAIT_TRY(plait_versioned_check(info));
  pthread_mutex_lock(&profile->lock);
  size_t count = profile->all.count;
  plait_profile_span *copy = plait_malloc(count * sizeof *copy);
  if (copy) {
    if (count) memcpy(copy, profile->all.spans, count * sizeof *copy);
    plait_free(profile->last_read);
    profile->last_read = copy;
    plait_profile_info all = {0, count, copy, profile->all.dropped_count};
    plait_versioned_write(info, &all, sizeof all);
  }
  pthread_mutex_unlock(&profile->lock);
  return copy ? NULL : plait_out_of_memory();
}

/* The profile of the whole process. Its lock is taken only while there is one. */

static _Atomic(plait_profile *) started;
PLAIT_PROCESS_LOCK(started_lock);

plait_status plait_profile_start(plait_profile *profile) {
  PLAIT_NEED(profile);
  plait_profile *other = NULL;
  if (atomic_compare_exchange_strong(&started, &other, profile)) return NULL;
  return plait_errorf(PLAIT_FAILED_PRECONDITION, "a profile has been started already");
}

void plait_profile_stop(plait_profile *profile) {
  pthread_mutex_lock(&started_lock);
  atomic_compare_exchange_strong(&started, &profile, NULL);
  pthread_mutex_unlock(&started_lock);
}

plait_profile *plait_profile_started(void) {
  if (!atomic_load_explicit(&started, memory_order_relaxed)) return NULL;
  pthread_mutex_lock(&started_lock);
  plait_profile *profile = plait_profile_retain(started);
  pthread_mutex_unlock(&started_lock);
  return profile;
}
