#include "cuda/schedule/layout.h"

#include <stdlib.h>

#include "kernel/threads.h"

enum {
  BLOCK_THREADS = 128, /* of a block of several teams */
  MOST_BLOCKS = 1 << 14,
  MOST_PRIVATE_BYTES = 1024,    /* the driver reserves them for every thread that the GPU holds */
  MOST_SHARED_BYTES = 44 << 10, /* of a kernel's 48 KiB; the team's mailbox gets the rest */
  MOST_WORKSPACE = 256 << 20,   /* unless one block needs more */
};

static int smaller_first(const void *left, const void *right) {
  const plait_node *x = *(plait_node *const *)left, *y = *(plait_node *const *)right;
  if (x->memory->size == y->memory->size) return x->id - y->id;
  return x->memory->size < y->memory->size ? -1 : 1;
}

static void place_locals(plait_nodes locals, const plait_team_choice *choice,
                         plait_gpu_layout *layout) {
  int64_t private_bytes = 0, shared_bytes = 0;
  layout->workspace_per_block = 0;
  PLAIT_EACH (local, locals) {
    bool is_private = choice->is_private[local->id];
    int64_t size = plait_round_up(plait_max(local->memory->size, 1), 16);
    int64_t all =
        plait_saturating_mul(size, layout->teams_per_block * (is_private ? choice->size : 1));
    plait_local_place *place = &layout->places[local->id];
    if (is_private && size <= MOST_PRIVATE_BYTES - private_bytes) {
      *place = (plait_local_place){PLAIT_IN_THREAD, size};
      private_bytes += size;
    } else if (all <= MOST_SHARED_BYTES - shared_bytes) {
      *place = (plait_local_place){PLAIT_IN_BLOCK, size};
      shared_bytes += all;
    } else {
      *place = (plait_local_place){PLAIT_IN_WORKSPACE, size, layout->workspace_per_block};
      layout->workspace_per_block = plait_saturating_add(layout->workspace_per_block, all);
    }
  }
}

plait_gpu_layout plait_gpu_lay_out(plait_arena *arena, const plait_kernel *kernel,
                                   const plait_team_choice *choice) {
  plait_nodes locals = {0};
  PLAIT_EACH (node, kernel->body->nodes) {
    if (node->op == PLAIT_K_LOCAL) PLAIT_PUSH(arena, locals, node);
  }
  if (locals.count) qsort(locals.items, (size_t)locals.count, sizeof(plait_node *), smaller_first);

  /* Only a barrier of a whole block holds a team that is larger than a warp. */
  int64_t teams = choice->size > PLAIT_WARP ? 1 : BLOCK_THREADS / choice->size;
  plait_gpu_layout layout = {
      (int)plait_max(plait_min(teams, choice->item_count), 1),
      .places = PLAIT_NEW_ARRAY(arena, plait_local_place, kernel->node_count)};
  place_locals(locals, choice, &layout);

  /* Fewer teams may fit in shared memory, but a block should still have a warp. */
  while (layout.teams_per_block > 1 && layout.workspace_per_block &&
         (layout.teams_per_block * choice->size > PLAIT_WARP ||
          layout.workspace_per_block > MOST_WORKSPACE)) {
    layout.teams_per_block /= 2;
    place_locals(locals, choice, &layout);
  }
  int64_t most = plait_min(MOST_WORKSPACE / plait_max(layout.workspace_per_block, 1), MOST_BLOCKS);
  layout.block_count =
      plait_max(plait_min(plait_ceil_div(choice->item_count, layout.teams_per_block), most), 1);
  return layout;
}
