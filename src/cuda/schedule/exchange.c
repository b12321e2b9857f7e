#include "cuda/schedule/exchange.h"

#include "kernel/shorthand.h"
#include "kernel/threads.h"

enum { SLOT_BYTES = 8 };

/* Bools travel as integers. */
static plait_node *pack(plait_kbuilder *b, plait_node *x) {
  if (x->type != PLAIT_K_BOOL) return x;
  return plait_k_select(b, x, plait_k_int(b, PLAIT_K_I32, 1), plait_k_int(b, PLAIT_K_I32, 0));
}

static plait_node *unpack(plait_kbuilder *b, plait_node *packed, const plait_node *like) {
  return like->type == PLAIT_K_BOOL ? k_ne(b, packed, k_int(b, packed, 0)) : packed;
}

static plait_node *shuffle(plait_kbuilder *b, plait_node *x, plait_node *place) {
  return unpack(b, plait_k_shuffle(b, pack(b, x), k_convert(b, PLAIT_K_I32, place)), x);
}

static plait_node *place_in_warp(plait_kbuilder *b, const plait_gpu_team *team) {
  return plait_k_floor_mod(b, team->rank, PLAIT_WARP);
}

/* Replaces each value by the one that the first thread of warp `from` has. The first barrier lets
 * the readers of the previous exchange finish. */
static void pass_between_warps(plait_kbuilder *b, plait_gpu_team *team, int count,
                               plait_node **values, plait_node *from) {
  int warps = team->size / PLAIT_WARP;
  if (!team->mailbox) team->mailbox = plait_k_shared(b, 0);
  plait_memory *memory = team->mailbox->memory;
  memory->size = plait_max(memory->size, count * warps * SLOT_BYTES);

  plait_node *warp = plait_k_floor_div(b, team->rank, PLAIT_WARP);
  plait_node *is_first = k_eq(b, place_in_warp(b, team), plait_k_index(b, 0));
  for (int reads = 0; reads < 2; reads++) {
    plait_k_barrier(b, team->size);
    for (int i = 0; i < count; i++) {
      plait_node *packed = pack(b, values[i]);
      int bytes = plait_ktype_bytes(packed->type);
      plait_access slots = {bytes, 1, .displacement = i * warps * SLOT_BYTES / bytes};
      if (reads) {
        values[i] = unpack(b, plait_k_load(b, packed->type, 1, slots, team->mailbox, from, NULL),
                           values[i]);
      } else {
        plait_k_store(b, slots, team->mailbox, warp, is_first, packed);
      }
    }
  }
}

plait_node *plait_team_broadcast(plait_kbuilder *b, plait_gpu_team *team, plait_node *x) {
  if (team->size == PLAIT_WARP) return shuffle(b, x, plait_k_index(b, 0));
  if (team->size > PLAIT_WARP) pass_between_warps(b, team, 1, &x, plait_k_index(b, 0));
  return x;
}

/* Afterwards the first thread of the warp has the combination of the first `width`. */
static plait_node **combine_in_warp(plait_rewriter *r, const plait_gpu_team *team,
                                    const plait_node *reduce, plait_node **totals, int width) {
  plait_kbuilder *b = r->b;
  int count = reduce->control->results.count;
  for (int distance = 1; distance < width; distance *= 2) {
    plait_node *partner = k_xor(b, place_in_warp(b, team), plait_k_index(b, distance));
    plait_node **others = PLAIT_NEW_ARRAY(b->arena, plait_node *, count);
    for (int i = 0; i < count; i++) others[i] = shuffle(b, totals[i], partner);
    totals = plait_rewrite_combine(r, reduce, totals, others);
  }
  return totals;
}

plait_node **plait_team_combine(plait_rewriter *r, plait_gpu_team *team, const plait_node *reduce,
                                plait_node **totals) {
  plait_kbuilder *b = r->b;
  int count = reduce->control->results.count, warps = team->size / PLAIT_WARP;
  totals = combine_in_warp(r, team, reduce, totals, PLAIT_WARP);
  if (warps > 1) {
    pass_between_warps(b, team, count, totals, plait_k_floor_mod(b, team->rank, warps));
    totals = combine_in_warp(r, team, reduce, totals, warps);
  }
  for (int i = 0; i < count; i++) totals[i] = shuffle(b, totals[i], plait_k_index(b, 0));
  return totals;
}
