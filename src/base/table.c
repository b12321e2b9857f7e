#include "base/table.h"

#include <string.h>

#include "base/hash.h"

typedef struct plait_table_slot {
  uint64_t hash;
  void *item;
} slot;

static size_t first_slot(const plait_table *table, uint64_t hash) {
  return plait_hash_mix(0, hash) & (table->capacity - 1);
}

void *plait_table_find(const plait_table *table, uint64_t hash, plait_table_matches *matches,
                       const void *key) {
  if (!table->count) return NULL;
  size_t last = table->capacity - 1;
  for (size_t at = first_slot(table, hash); table->slots[at].item; at = (at + 1) & last) {
    slot found = table->slots[at];
    if (found.hash == hash && (!matches || matches(found.item, key))) return found.item;
  }
  return NULL;
}

static void place(plait_table *table, slot entry) {
  size_t at = first_slot(table, entry.hash);
  while (table->slots[at].item) at = (at + 1) & (table->capacity - 1);
  table->slots[at] = entry;
  table->count++;
}

static void grow(plait_arena *arena, plait_table *table) {
  plait_table larger = {.capacity = table->capacity ? 4 * table->capacity : 32};
  larger.slots = PLAIT_NEW_ARRAY(arena, slot, larger.capacity);
  for (size_t at = 0; at < table->capacity; at++) {
    if (table->slots[at].item) place(&larger, table->slots[at]);
  }
  *table = larger;
}

void plait_table_add(plait_arena *arena, plait_table *table, uint64_t hash, void *item) {
  if (2 * table->count >= table->capacity) grow(arena, table);
  place(table, (slot){hash, item});
}

static bool is_same_string(const void *item, const void *key) {
  return !strcmp(item, key);
}

bool plait_table_add_string(plait_arena *arena, plait_table *table, const char *string) {
  uint64_t hash = plait_hash_string(string);
  if (plait_table_find(table, hash, is_same_string, string)) return false;
  plait_table_add(arena, table, hash, (void *)string);
  return true;
}
