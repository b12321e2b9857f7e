/* Finds the first few of a row in order, mostly by seeing that a key is not among them. */
#include "cpu/routines/sort/order.h"

enum { SCANNED_AT_ONCE = 32 };

int64_t plait_items_select_room(int64_t length, int64_t k) {
  return plait_min(length, plait_items_room(2 * k + 16));
}

/* The first position from `next` on near which a key may go before `limit`. */
INLINE int64_t skip_worse(const plait_key_order *order, plait_row keys, uint64_t limit,
                          int64_t next, int64_t length) {
  if (order->bits != 32 || keys.stride != 4 || order->canonical) return next;
  for (; next + SCANNED_AT_ONCE <= length; next += SCANNED_AT_ONCE) {
    quad better = {0};
#pragma GCC unroll 8
    for (int64_t i = 0; i < SCANNED_AT_ONCE; i += 4) {
      quad bits;
      memcpy(&bits, keys.data + (next + i) * 4, sizeof bits);
      better |= signed_numbers(order, bits) < (int32_t)(limit ^ order->sign);
    }
    if (any_of(better)) break;
  }
  return next;
}

/* Adds positions from `next` on whose keys go before that of the last item, until the room is full.
 * Returns where it stopped. */
INLINE int64_t add_better(int bytes, plait_sort_items *items, plait_key_order order, plait_row keys,
                          int64_t next, int64_t length, int64_t room) {
  uint64_t limit = number_of(bytes, &order, keys, (uint32_t)items->items[items->count - 1]);
  uint64_t *all = items->items;
  int64_t count = items->count;
  while (next < length && count < room) {
    next = skip_worse(&order, keys, limit, next, length);
    for (int64_t end = plait_min(length, next + SCANNED_AT_ONCE); next < end && count < room;
         next++) {
      all[count] = (uint64_t)next;
      count += number_of(bytes, &order, keys, (uint32_t)next) < limit;
    }
  }
  items->count = count;
  return next;
}

/* For a small k, and keys of up to 32 bits, which leave room in an item for the position. */
INLINE void select_by_insertion(int bytes, uint64_t *best, plait_key_order order, plait_row keys,
                                int64_t length, int64_t k) {
  for (int64_t i = 0; i < k; i++) best[i] = UINT64_MAX;
  for (int64_t next = 0; next < length;) {
    for (int64_t end = plait_min(length, next + SCANNED_AT_ONCE); next < end; next++) {
      uint64_t item = number_of(bytes, &order, keys, (uint32_t)next) << 32 | (uint64_t)next;
      if (next < 4 * k || item < best[k - 1]) plait_insert_sorted(best, k, item);
    }
    next = skip_worse(&order, keys, best[k - 1] >> 32, next, length);
  }
}

/* Every sort but the last makes way for at least half the room, so the whole takes linear time. */
void plait_items_select(plait_sort_items *items, const plait_key_order *order, plait_row keys,
                        int64_t length, int64_t k) {
  if (k <= PLAIT_MOST_INSERTED && order->bits <= 32) {
    WITH_CONSTANT_SIZE(order->bytes, select_by_insertion, items->items, *order, keys, length, k);
    items->count = k;
    return;
  }
  int64_t room = plait_items_select_room(length, k), next = room;
  plait_items_start_sorted(items, order, keys, room);
  for (;;) {
    items->count = k;
    if (next == length) return;
    next = WITH_CONSTANT_SIZE(order->bytes, add_better, items, *order, keys, next, length, room);
    plait_items_sort(items, order, keys);
  }
}
