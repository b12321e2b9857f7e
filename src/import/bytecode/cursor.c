/* The primitives of bytecode. No other file touches its bytes. */
#include <limits.h>

#include "import/bytecode/bytecode.h"

/* Entries may share others, so a small file could describe a huge or a cyclic one. */
enum { MAX_ENTRY_HEIGHT = 100, MAX_ENTRY_WEIGHT = 1 << 22 };

void plait_cursor_fail(const plait_cursor *c, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  plait_status failure = plait_verrorf(PLAIT_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  failure = plait_status_wrap(failure, "damaged bytecode at byte %td", c->at - c->file->start);
  plait_arena_unwind(c->file->arenas.scratch, failure);
}

plait_cursor plait_cursor_over(plait_bytecode *file, plait_bytes bytes) {
  return (plait_cursor){file, bytes.data, bytes.data + bytes.size};
}

plait_bytes plait_read_bytes(plait_cursor *c, uint64_t size) {
  if (size > (uint64_t)(c->end - c->at)) plait_cursor_fail(c, "the data ends too soon");
  c->at += size;
  return (plait_bytes){c->at - size, size};
}

uint8_t plait_read_byte(plait_cursor *c) {
  return plait_read_bytes(c, 1).data[0];
}

/* The first byte's trailing zeros count the bytes that follow. */
uint64_t plait_read_varint(plait_cursor *c) {
  unsigned first = plait_read_byte(c);
  if (first & 1) return first >> 1;
  int more = first ? __builtin_ctz(first) : 8;
  const uint8_t *bytes = plait_read_bytes(c, (uint64_t)more).data;
  uint64_t rest = 0;
  for (int i = 0; i < more; i++) rest |= (uint64_t)bytes[i] << (8 * i);
  return first ? rest << (7 - more) | first >> (more + 1) : rest;
}

int64_t plait_read_signed(plait_cursor *c) {
  uint64_t zigzag = plait_read_varint(c);
  return (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

uint64_t plait_read_flagged(plait_cursor *c, bool *flag) {
  uint64_t value = plait_read_varint(c);
  *flag = value & 1;
  return value >> 1;
}

int plait_read_count(plait_cursor *c) {
  uint64_t count = plait_read_varint(c);
  if (count > (uint64_t)plait_min(c->end - c->at, INT_MAX / 2)) {
    plait_cursor_fail(c, "a list of %" PRIu64 " items is longer than its data", count);
  }
  return (int)count;
}

plait_ints plait_read_ints(plait_cursor *c) {
  int count = plait_read_count(c);
  int64_t *items = PLAIT_NEW_ARRAY(c->file->arenas.lasting, int64_t, count);
  for (int i = 0; i < count; i++) items[i] = plait_read_signed(c);
  return (plait_ints){items, count};
}

int plait_cursor_index(const plait_cursor *c, uint64_t index, int count, const char *what) {
  if (index >= (uint64_t)count) plait_cursor_fail(c, "there is no %s %" PRIu64, what, index);
  return (int)index;
}

const plait_attr *plait_string_at(plait_cursor *c, uint64_t index) {
  return &c->file->strings.items[plait_cursor_index(c, index, c->file->strings.count, "string")];
}

plait_cursor plait_entry_enter(const plait_cursor *c, plait_entry *entry) {
  if (c->depth > MAX_ENTRY_HEIGHT) plait_cursor_fail(c, "attributes or types nest too deeply");
  plait_cursor inner = plait_cursor_over(c->file, entry->bytes);
  inner.entry = entry;
  inner.depth = c->depth + 1;
  return inner;
}

void plait_entry_leave(plait_cursor *c, const plait_entry *entry) {
  plait_entry *outer = c->entry;
  if (!outer) return;
  outer->height = (int)plait_max(outer->height, entry->height + 1);
  outer->weight += entry->weight + 1;
  if (outer->height > MAX_ENTRY_HEIGHT || outer->weight > MAX_ENTRY_WEIGHT) {
    plait_cursor_fail(c, "an attribute or a type is too deep or too large");
  }
}
