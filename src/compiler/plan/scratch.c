/* Lays the scratch storage out in one arena, by replaying the launches against a best-fit heap. */
#include <stdlib.h>
#include <string.h>

#include "compiler/plan/plan.h"

typedef struct {
  int64_t start, end;
} gap;

typedef struct {
  plait_arena *arena;
  PLAIT_LIST(gap) gaps; /* in order, none touching the next or `top` */
  int64_t top, peak;
} heap;

enum { MOST_GAPS_SEARCHED = 256 }; /* keeps the layout linear in the number of values */

/* Large tensors that start a whole number of pages apart would compete for the same cache sets. */
static int64_t padded_size(const plait_storage *storage) {
  enum { PAGE = 4096, SMALLEST_STAGGERED = 16 * PAGE, STAGGER = 9 * PLAIT_DEVICE_ALIGNMENT };
  int64_t size = plait_round_up(storage->slice.size, PLAIT_DEVICE_ALIGNMENT);
  return size >= SMALLEST_STAGGERED && size % PAGE == 0 ? size + STAGGER : size;
}

static void remove_gap(heap *h, int at) {
  h->gaps.count--;
  memmove(&h->gaps.items[at], &h->gaps.items[at + 1], (size_t)(h->gaps.count - at) * sizeof(gap));
}

static int64_t take(heap *h, int64_t size) {
  gap *best = NULL;
  for (int i = 0; i < h->gaps.count && i < MOST_GAPS_SEARCHED; i++) {
    gap *g = &h->gaps.items[i];
    if (g->end - g->start >= size && (!best || g->end - g->start < best->end - best->start)) {
      best = g;
    }
  }
  if (!best) {
    int64_t start = h->top;
    h->top = plait_saturating_add(start, size);
    h->peak = plait_max(h->peak, h->top);
    return start;
  }
  int64_t start = best->start;
  best->start += size;
  if (best->start == best->end) remove_gap(h, (int)(best - h->gaps.items));
  return start;
}

static void give_back(heap *h, gap freed) {
  int at = 0;
  for (int end = h->gaps.count; at < end;) {
    int middle = at + (end - at) / 2;
    if (h->gaps.items[middle].start < freed.start) {
      at = middle + 1;
    } else {
      end = middle;
    }
  }
  if (at < h->gaps.count && h->gaps.items[at].start == freed.end) {
    freed.end = h->gaps.items[at].end;
    remove_gap(h, at);
  }
  if (at > 0 && h->gaps.items[at - 1].end == freed.start) {
    freed.start = h->gaps.items[--at].start;
    remove_gap(h, at);
  }
  if (freed.end == h->top) {
    h->top = freed.start;
    return;
  }
  PLAIT_PUSH(h->arena, h->gaps, freed);
  memmove(&h->gaps.items[at + 1], &h->gaps.items[at],
          (size_t)(h->gaps.count - 1 - at) * sizeof(gap));
  h->gaps.items[at] = freed;
}

typedef struct {
  int time; /* twice the launch, plus one for the end of a use */
  int order;
  plait_storage *storage;
} event;

/* Of what starts together, what lives longest goes first, so that the rest frees one stretch. */
static int compare_events(const void *left, const void *right) {
  const event *x = left, *y = right;
  if (x->time != y->time) return x->time < y->time ? -1 : 1;
  if (x->storage->last_launch != y->storage->last_launch) {
    return x->storage->last_launch > y->storage->last_launch ? -1 : 1;
  }
  return x->order - y->order;
}

void plait_place_scratch(plait_planner *p) {
  PLAIT_LIST(event) events = {0};
  PLAIT_EACH (storage, p->scratch) {
    if (storage->is_local || !storage->first_launch || !storage->slice.size) continue;
    PLAIT_PUSH(p->arena, events, (event){2 * storage->first_launch, storage_at, storage});
    PLAIT_PUSH(p->arena, events, (event){2 * storage->last_launch + 1, storage_at, storage});
  }
  if (events.count) qsort(events.items, (size_t)events.count, sizeof(event), compare_events);

  heap h = {p->arena};
  PLAIT_EACH (next, events) {
    plait_slice *slice = &next.storage->slice;
    if (next.time % 2 == 0) {
      slice->offset = take(&h, padded_size(next.storage));
    } else {
      give_back(&h, (gap){slice->offset, slice->offset + padded_size(next.storage)});
    }
    if (h.peak == INT64_MAX) {
      plait_arena_unwind(p->arena,
                         plait_errorf(PLAIT_RESOURCE_EXHAUSTED,
                                      "the program's temporary values need over 2^63 bytes"));
    }
  }
  p->program->scratch_size = h.peak;
}
