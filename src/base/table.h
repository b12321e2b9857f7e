/* A hash table of pointers in an arena. A zeroed table is empty; nothing is ever removed. */
#ifndef PLAIT_BASE_TABLE_H
#define PLAIT_BASE_TABLE_H

#include "base/arena.h"

typedef struct {
  struct plait_table_slot *slots;
  size_t count, capacity;
} plait_table;

typedef bool plait_table_matches(const void *item, const void *key);

/* An item that was added under `hash` and matches `key`, or NULL. Without `matches` the hash is
 * the whole key, which makes the table a map from integers. */
void *plait_table_find(const plait_table *table, uint64_t hash, plait_table_matches *matches,
                       const void *key);

/* Adds an item, which is not NULL, beside any others of the same hash. */
void plait_table_add(plait_arena *arena, plait_table *table, uint64_t hash, void *item);

/* For a table that is a set of strings, which it does not copy. False if this one was there. */
bool plait_table_add_string(plait_arena *arena, plait_table *table, const char *string);

#endif
