#include "runtime/thunks/clique_thunk.h"

#include <string.h>

void plait_clique_thunk_set_devices(plait_program *program, plait_clique_thunk *thunk,
                                    plait_device_table table) {
  thunk->devices = PLAIT_NEW_ARRAY(program->arena, int, table.count);
  thunk->count = table.count;
  thunk->width = table.width;
  for (int first = 0; first < table.count; first += table.width) {
    int next = first;
    for (int i = first; i < first + table.width; i++) {
      thunk->devices[i] = PLAIT_NOBODY;
      if (table.items[i] >= 0) thunk->devices[next++] = (int)table.items[i];
    }
  }
}

plait_clique_key plait_clique_thunk_key(const plait_clique_thunk *thunk, const plait_seat *seat) {
  if (thunk->has_pairs)
    return (plait_clique_key){NULL, plait_seat_count(seat), thunk->communication};
  for (int i = 0; i < thunk->count; i++) {
    if (thunk->devices[i] != seat->position) continue;
    plait_clique_key key = {&thunk->devices[i - i % thunk->width], 0, thunk->communication};
    while (key.size < thunk->width && key.positions[key.size] != PLAIT_NOBODY) key.size++;
    return key;
  }
  return (plait_clique_key){0};
}

void plait_clique_thunk_prepare(const plait_thunk *thunk, const plait_seat *seat,
                                plait_requests *requests) {
  (void)requests;
  plait_request_clique(seat, thunk, plait_clique_thunk_key((const plait_clique_thunk *)thunk, seat),
                       (plait_clique_requirements){0});
}

plait_status plait_clique_thunk_initialize(const plait_thunk *thunk, const plait_seat *seat,
                                           void *state) {
  const plait_clique_thunk *self = (const plait_clique_thunk *)thunk;
  plait_clique_state *own = state;
  if (!seat->device->shares_host_memory && !seat->device->groups) {
    return plait_errorf(PLAIT_UNIMPLEMENTED, "there is no back end for collectives on a %s device",
                        seat->device->kind);
  }
  own->source = own->target = PLAIT_NOBODY;
  for (int i = 0; self->has_pairs && i < self->count; i += 2) {
    if (self->devices[i] == seat->position) own->target = self->devices[i + 1];
    if (self->devices[i + 1] == seat->position) own->source = self->devices[i];
  }
  plait_clique_key key = plait_clique_thunk_key(self, seat);
  return key.size ? plait_clique_find(seat, key, &own->clique) : NULL;
}

plait_status plait_run_fill_with_zeros(const plait_run *run, plait_slice slice) {
  static char zeros[1 << 18]; /* not const, so that it takes no room in the library */
  char *address = plait_run_address(run, slice);
  if (run->device->shares_host_memory) {
    memset(address, 0, (size_t)slice.size);
    return NULL;
  }
  for (int64_t at = 0; at < slice.size; at += sizeof zeros) {
    PLAIT_TRY(run->device->vtable->copy(run->stream, PLAIT_HOST_TO_DEVICE, address + at, zeros,
                                        (size_t)plait_min(slice.size - at, sizeof zeros)));
  }
  return NULL;
}

void plait_clique_thunk_print(const plait_thunk *thunk, plait_text *text) {
  const plait_clique_thunk *self = (const plait_clique_thunk *)thunk;
  const char *between = self->has_pairs ? ">" : ",";
  for (int i = 0; i < self->count; i++) {
    plait_text_printf(text, "%s%d%s", i % self->width ? between : "{", self->devices[i],
                      (i + 1) % self->width ? "" : "}");
  }
}

void plait_write_device_table(const plait_thunk *thunk, plait_thunk_writer *w) {
  const plait_clique_thunk *self = (const plait_clique_thunk *)thunk;
  plait_write_int(w->out, self->count);
  plait_write_int(w->out, self->width);
  for (int i = 0; i < self->count; i++) plait_write_int(w->out, self->devices[i]);
}

plait_device_table plait_read_device_table(plait_thunk_reader *r, bool has_pairs) {
  plait_reader *in = r->in;
  int count = plait_read_length(in);
  int width = (int)(has_pairs ? plait_read_int(in, 2, 2) : plait_read_int(in, 1, count));
  plait_read_require(in, count % width == 0, "a table of devices is ragged");

  int device_count = r->program->replica_count * r->program->partition_count;
  int64_t *items = PLAIT_NEW_ARRAY(in->arena, int64_t, count);
  plait_table placed = {0};
  for (int i = 0; i < count; i++) {
    items[i] = plait_read_int(in, has_pairs ? 0 : PLAIT_NOBODY, device_count - 1);
    if (items[i] == PLAIT_NOBODY) continue;
    uint64_t key = 2 * (uint64_t)items[i] + (has_pairs && i % 2);
    plait_read_require(in, !plait_table_find(&placed, key, NULL, NULL), "a device is listed twice");
    plait_table_add(in->arena, &placed, key, &items[i]);
  }
  return (plait_device_table){items, count, width};
}
