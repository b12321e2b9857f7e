/* Orders the positions of a row by their keys, for sort and top_k.
 *
 * An item holds 32 bits of a key's number above a position. Items are stably sorted by those bits,
 * twice for a 64-bit key: a few by insertion, more by a network on vectors, and very many digit by
 * digit. */
#ifndef PLAIT_CPU_ROUTINES_SORT_ORDER_H
#define PLAIT_CPU_ROUTINES_SORT_ORDER_H

#include "cpu/routines/sort/keys.h"

enum { PLAIT_MOST_INSERTED = 16 };

/* Returns the greatest of the `count` sorted values and the new one, and keeps the others sorted.
 * It takes no branch that depends on them. */
INLINE uint64_t plait_insert_sorted(uint64_t *sorted, int64_t count, uint64_t value) {
  for (int64_t i = 0; i < count; i++) {
    uint64_t old = sorted[i];
    sorted[i] = old < value ? old : value;
    value ^= old ^ sorted[i];
  }
  return value;
}

/* Two aligned areas of plait_items_room() each: for the items, and to sort them through. */
typedef struct {
  uint64_t *items, *spare;
  int64_t count;
} plait_sort_items;

int64_t plait_items_room(int64_t count);

/* Sorts a row of `length` keys that nothing else follows, through the items' memory. Returns false,
 * having written nothing, if sorting items is the better or the only way. */
bool plait_keys_sort(plait_sort_items items, const plait_key_order *order, plait_row keys,
                     int64_t length, char *to);

/* Fills in the positions of a row's first `count` keys, and sorts them. */
void plait_items_start_sorted(plait_sort_items *items, const plait_key_order *order, plait_row keys,
                              int64_t count);

/* Only the low halves of the items count on entry and on return: they are the positions. */
void plait_items_sort(plait_sort_items *items, const plait_key_order *order, plait_row keys);

/* Leaves the first `k` positions of the sorted row, for k from 1 to `length`. There must be room
 * for plait_items_select_room() items. */
void plait_items_select(plait_sort_items *items, const plait_key_order *order, plait_row keys,
                        int64_t length, int64_t k);
int64_t plait_items_select_room(int64_t length, int64_t k);

/* Writes the elements of a row at the items' positions, `stride` bytes apart. */
void plait_items_gather(const plait_sort_items *items, plait_row from, int bytes, char *to,
                        int64_t stride);

#endif
