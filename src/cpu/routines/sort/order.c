#include "cpu/routines/sort/order.h"

#include "cpu/routines/simd/kernels.h"

enum { WIDE_DIGITS_FROM = 2048, NARROW_DIGIT = 8, WIDE_DIGIT = 11 };
enum { LEAST_ROOM = 64, LONGEST_NETWORK = 1 << 15, INDEX_BITS = 16 };

/* The networks' items are normal f64s, with a key's number above an index. */
static const uint64_t exponent = (uint64_t)1 << 62, index_mask = (1 << INDEX_BITS) - 1;

INLINE void load_keys(int bytes, plait_sort_items items, plait_key_order order, plait_row keys,
                      int shift) {
  for (int64_t i = 0; i < items.count; i++) {
    uint32_t position = (uint32_t)items.items[i];
    items.items[i] = number_of(bytes, &order, keys, position) >> shift << 32 | position;
  }
}

static void trade_places(plait_sort_items *items) {
  *items = (plait_sort_items){items->spare, items->items, items->count};
}

static void sort_by_insertion(plait_sort_items *items) {
  uint64_t *sorted = items->spare;
  for (int64_t i = 0; i < items->count; i++) {
    sorted[i] = plait_insert_sorted(sorted, i, items->items[i] >> 32 << 32 | (uint64_t)i);
  }
  for (int64_t i = 0; i < items->count; i++) sorted[i] = items->items[(uint32_t)sorted[i]];
  trade_places(items);
}

static int64_t power_of_two_from(int64_t count) {
  return count <= 1 ? 1 : (int64_t)2 << (63 - __builtin_clzll((uint64_t)count - 1));
}

int64_t plait_items_room(int64_t count) {
  if (count > LONGEST_NETWORK) return plait_round_up(count, LEAST_ROOM);
  return plait_max(LEAST_ROOM, power_of_two_from(count));
}

typedef struct {
  const plait_simd_kernels *kernels;
  int64_t lanes, vectors; /* no vectors, if another way takes fewer cycles */
} network;

static network choose_network(const plait_key_order *order, plait_element element, int64_t count) {
  if (count <= PLAIT_MOST_INSERTED || count > LONGEST_NETWORK) return (network){0};
  const plait_simd_kernels *kernels = plait_simd_kernels_for(order->isa, element);
  int64_t lanes = kernels->lanes;
  int64_t size = power_of_two_from(plait_max(count, PLAIT_NETWORK_LEAST_VECTORS * lanes));
  int64_t levels = __builtin_ctzll((uint64_t)size),
          vectors = size >> __builtin_ctzll((uint64_t)lanes);
  bool is_quicker =
      vectors * levels * (levels + 1) / 3 < (count + 60) * plait_min(order->bits + 4, 32);
  return (network){kernels, lanes, is_quicker ? vectors : 0};
}

/* Writes the first `count` of a network's sorted numbers in order. */
INLINE void read_out(int bytes, network n, const void *numbers, int64_t count, char *to,
                     int64_t stride) {
  for (int64_t lane = 0; lane * n.vectors < count; lane++) {
    const char *from = (const char *)numbers + lane * bytes;
#pragma GCC unroll 4
    for (int64_t left = plait_min(n.vectors, count - lane * n.vectors); left > 0; left--) {
      memcpy(to, from, (size_t)bytes);
      from += n.lanes * bytes;
      to += stride;
    }
  }
}

static void pad_and_sort(network n, uint64_t *numbers, int64_t count) {
  for (int64_t i = count; i < n.vectors * n.lanes; i++) numbers[i] = exponent | exponent >> 1;
  n.kernels->sort_numbers(numbers, n.vectors);
}

static void sort_by_network(plait_sort_items items, network n) {
  uint64_t *numbers = items.spare;
  for (int64_t i = 0; i < items.count; i++) {
    numbers[i] = exponent | items.items[i] >> 32 << INDEX_BITS | (uint64_t)i;
  }
  pad_and_sort(n, numbers, items.count);
  for (int64_t i = 0; i < n.vectors * n.lanes; i++)
    numbers[i] = items.items[numbers[i] & index_mask];
  read_out(8, n, numbers, items.count, (char *)items.items, 8);
}

/* Writes the signed numbers of keys of 32 bits. Returns false if an unusual key made one wrong. */
static bool load_quads(plait_key_order order, plait_row keys, int64_t count, quad *quads) {
  int64_t quad_count = plait_ceil_div(count, 4);
  quads[quad_count - 1] = (quad){0};
  if (keys.stride == 4) memcpy(quads, keys.data, (size_t)count * 4);
  for (int64_t i = 0; keys.stride != 4 && i < count; i++) {
    memcpy((char *)quads + i * 4, keys.data + i * keys.stride, 4);
  }
  quad unusual = {0};
  for (int64_t i = 0; i < quad_count; i++) {
    unusual |= are_unusual(&order, quads[i]);
    quads[i] = signed_numbers(&order, quads[i]);
  }
  return !order.canonical || !any_of(unusual);
}

bool plait_keys_sort(plait_sort_items items, const plait_key_order *order, plait_row keys,
                     int64_t length, char *to) {
  network n = choose_network(order, PLAIT_F32, length);
  quad *quads = (quad *)items.items;
  if (order->bits != 32 || !n.vectors || !load_quads(*order, keys, length, quads)) return false;
  for (int64_t i = length; i < n.vectors * n.lanes; i++) {
    memcpy((char *)quads + i * 4, &(int32_t){INT32_MAX}, 4);
  }
  n.kernels->sort_numbers(quads, n.vectors);

  int32_t flips = (int32_t)(order->flips ^ order->sign),
          negative_flips = (int32_t)order->negative_flips;
  for (int64_t i = 0; i < n.vectors * n.lanes / 4; i++) {
    quad bits = quads[i] ^ flips;
    quads[i] = bits ^ (negative_flips & bits >> 31);
  }
  read_out(4, n, quads, length, to, keys.stride);
  return true;
}

/* While positions are in order they can break the ties themselves, which saves looking them up. */
static bool start_by_network(plait_sort_items items, const plait_key_order *order, plait_row keys) {
  network n = choose_network(order, PLAIT_F64, items.count);
  quad *quads = (quad *)items.items, *numbers = (quad *)items.spare, positions = {0, 1, 2, 3};
  if (order->bits != 32 || !n.vectors || !load_quads(*order, keys, items.count, quads))
    return false;
  for (int64_t i = 0; i < plait_ceil_div(items.count, 4); i++, positions += 4) {
    quad low = (quad)((unsigned_quad)quads[i] << INDEX_BITS) | positions;
    quad high = (quads[i] >> (32 - INDEX_BITS)) + (int32_t)(exponent >> 32);
    numbers[2 * i] = __builtin_shufflevector(low, high, 0, 4, 1, 5);
    numbers[2 * i + 1] = __builtin_shufflevector(low, high, 2, 6, 3, 7);
  }
  pad_and_sort(n, items.spare, items.count);
  for (int64_t i = 0; i < n.vectors * n.lanes / 2; i++) numbers[i] &= (int32_t)index_mask;
  read_out(8, n, numbers, items.count, (char *)items.items, 8);
  return true;
}

INLINE void sort_by_digits(plait_sort_items *items, int width) {
  uint32_t counts[3 << WIDE_DIGIT], radix = 1U << width;
  int digits = (int)plait_ceil_div(32, width);
  memset(counts, 0, sizeof *counts * radix * (size_t)digits);
  for (int64_t i = 0; i < items->count; i++) {
    uint64_t key = items->items[i] >> 32;
#pragma GCC unroll 4
    for (int d = 0; d < digits; d++) counts[d * radix + (key >> d * width) % radix]++;
  }
  for (int d = 0; d < digits; d++) {
    uint32_t *next = counts + d * radix;
    int shift = 32 + d * width;
    plait_sort_items at = *items;
    if (next[(at.items[0] >> shift) % radix] == at.count) continue; /* all have the same digit */
    for (uint32_t digit = 0, start = 0; digit < radix; digit++) {
      start += next[digit];
      next[digit] = start - next[digit];
    }
    for (int64_t i = 0; i < at.count; i++)
      at.spare[next[(at.items[i] >> shift) % radix]++] = at.items[i];
    trade_places(items);
  }
}

void plait_items_sort(plait_sort_items *items, const plait_key_order *order, plait_row keys) {
  network n = choose_network(order, PLAIT_F64, items->count);
  for (int shift = 0; shift < order->bits; shift += 32) {
    WITH_CONSTANT_SIZE(order->bytes, load_keys, *items, *order, keys, shift);
    if (items->count <= PLAIT_MOST_INSERTED) {
      sort_by_insertion(items);
    } else if (n.vectors) {
      sort_by_network(*items, n);
    } else if (items->count < WIDE_DIGITS_FROM) {
      sort_by_digits(items, NARROW_DIGIT);
    } else {
      sort_by_digits(items, WIDE_DIGIT);
    }
  }
}

void plait_items_start_sorted(plait_sort_items *items, const plait_key_order *order, plait_row keys,
                              int64_t count) {
  items->count = count;
  if (start_by_network(*items, order, keys)) return;
  for (int64_t i = 0; i < count; i++) items->items[i] = (uint64_t)i;
  plait_items_sort(items, order, keys);
}

INLINE void gather(int bytes, plait_sort_items items, plait_row from, char *to, int64_t stride) {
  for (int64_t i = 0; i < items.count; i++) {
    memcpy(to + i * stride, from.data + (uint32_t)items.items[i] * from.stride, (size_t)bytes);
  }
}

void plait_items_gather(const plait_sort_items *items, plait_row from, int bytes, char *to,
                        int64_t stride) {
  if (bytes == 16) {
    gather(16, *items, from, to, stride);
  } else {
    WITH_CONSTANT_SIZE(bytes, gather, *items, from, to, stride);
  }
}
