/* Rewrites a flattened kernel as what one thread of a team does.
 *
 * Outside the shared loops every value is the same in all of a team's threads. So they all take the
 * same branches, and a barrier or a shuffle may stand anywhere there. */
#include "cuda/schedule/exchange.h"
#include "cuda/schedule/hazards.h"
#include "cuda/schedule/layout.h"
#include "cuda/schedule/nests.h"
#include "cuda/schedule/schedule.h"
#include "kernel/shorthand.h"
#include "kernel/threads.h"

enum { TURNS_BETWEEN_LOOKS = 1024 }; /* at the flag that stops a while, which is far away */

typedef struct {
  plait_rewriter r;
  plait_team_choice choice;
  plait_gpu_layout layout;
  plait_hazards hazards;
  plait_gpu_team team;
  plait_node *slot; /* of the team in its block */

  bool is_alone;    /* the code is in a shared loop, or the team is one thread */
  plait_node *turn; /* of the innermost while */
  bool can_stop;
} former;

static int64_t workspace_bytes(const former *f) {
  return plait_saturating_mul(f->layout.workspace_per_block, f->layout.block_count);
}

static plait_node *place_local(const former *f, const plait_node *old) {
  plait_kbuilder *b = f->r.b;
  plait_local_place place = f->layout.places[old->id];
  if (place.space == PLAIT_IN_THREAD) return plait_k_local(b, place.size);

  plait_node *copy = f->choice.is_private[old->id] ? plait_k_thread(b) : f->slot;
  plait_node *offset = plait_k_affine(b, 1, &copy, &place.size, place.offset);
  if (place.space == PLAIT_IN_BLOCK) {
    return plait_k_offset(b, plait_k_shared(b, (copy->high + 1) * place.size), offset);
  }
  plait_node *workspace = plait_k_buffer(b, f->r.source->buffer_count, workspace_bytes(f), true);
  return plait_k_offset(
      b, workspace, plait_k_scaled_sum(b, plait_k_task(b), f->layout.workspace_per_block, offset));
}

/* Puts a barrier before an access or a shared loop, if it needs one. */
static void order(former *f, const plait_node *old) {
  if (plait_hazards_conflict(&f->hazards, old)) {
    plait_k_barrier(f->r.b, f->team.size);
    plait_hazards_clear(&f->hazards);
  }
  plait_hazards_add(&f->hazards, old);
}

static void store_as_leader(former *f, const plait_node *old) {
  plait_kbuilder *b = f->r.b;
  plait_node **x = plait_rewritten_all(&f->r, old->operand_count, old->operands);
  plait_node *is_leader = k_eq(b, f->team.rank, plait_k_index(b, 0));
  plait_k_store(b, *old->access, x[0], x[1], k_and(b, x[2], is_leader), x[3]);
}

/* Loops */

/* Every `step`th iteration of an old loop or reduce, from the `first` on. Returns its results. */
static plait_node **take_iterations(plait_rewriter *r, const plait_node *old, plait_node *first,
                                    int64_t step) {
  plait_kbuilder *b = r->b;
  int count = old->control->results.count;
  plait_node *begin = plait_k_scaled_sum(b, first, 1, plait_rewritten(r, old->operands[0]));
  plait_node *end = plait_rewritten(r, old->operands[1]), **initial = plait_rewrite_initial(r, old);
  if (begin->high < end->low && end->high - step <= begin->low) {
    return plait_rewrite_iteration(r, old, begin, initial);
  }
  plait_node *loop = plait_k_begin_loop(b, PLAIT_LOOP_SEQUENTIAL, begin, end, step, count, initial);
  plait_k_end(b, count,
              plait_rewrite_iteration(r, old, plait_loop_index(loop), plait_loop_carried(loop)));
  return plait_control_results(loop);
}

static void share_items(former *f, const plait_node *grid) {
  plait_kbuilder *b = f->r.b;
  int64_t teams = f->layout.block_count * f->layout.teams_per_block;
  if (teams < f->choice.item_count) plait_hazards_add_locals(&f->hazards, grid);
  take_iterations(&f->r, grid,
                  plait_k_scaled_sum(b, plait_k_task(b), f->layout.teams_per_block, f->slot),
                  teams);
}

static void share_loop(former *f, const plait_node *old) {
  order(f, old);
  f->is_alone = true;
  plait_node **results = take_iterations(&f->r, old, f->team.rank, f->team.size);
  if (old->op == PLAIT_K_REDUCE) {
    results = plait_team_combine(&f->r, &f->team, old, results);
    if (f->team.size > PLAIT_WARP) plait_hazards_clear(&f->hazards);
  }
  f->is_alone = false;
  plait_rewrite_results_as(&f->r, old, results);
}

/* It also carries the number of its turns. */
static void copy_while(former *f, const plait_node *old) {
  plait_rewriter *r = &f->r;
  int count = old->operand_count;
  plait_node **values = PLAIT_NEW_ARRAY(r->b->arena, plait_node *, count + 1);
  for (int i = 0; i < count; i++) values[i] = plait_rewritten(r, old->operands[i]);
  values[count] = plait_k_int(r->b, PLAIT_K_I32, 1);
  plait_node *loop = plait_k_begin_while(r->b, count + 1, values), *outer_turn = f->turn;

  f->turn = plait_loop_carried(loop)[count];
  plait_node **next = plait_rewrite_block(r, plait_loop_body(old), plait_loop_carried(loop));
  for (int i = 0; i < count; i++) values[i] = next[i];
  values[count] = k_add(r->b, f->turn, k_int(r->b, f->turn, 1));
  f->turn = outer_turn;
  plait_k_end(r->b, count + 1, values);
  plait_rewrite_results_as(r, old, plait_control_results(loop));
}

static void break_or_stop(former *f, const plait_node *old) {
  plait_kbuilder *b = f->r.b;
  plait_node *zero = k_int(b, f->turn, 0);
  plait_node *look =
      plait_k_begin_if(b, k_eq(b, k_mask(b, f->turn, TURNS_BETWEEN_LOOKS - 1), zero));
  plait_node *flag =
      plait_k_buffer(b, f->r.source->buffer_count + (workspace_bytes(f) > 0), 4, true);
  plait_node *seen =
      plait_k_load(b, PLAIT_K_I32, 1, (plait_access){4, 1}, flag, plait_k_index(b, 0), NULL);
  if (!f->is_alone) seen = plait_team_broadcast(b, &f->team, seen);
  plait_k_next_block(b, 1, &seen);
  plait_k_end(b, 1, &zero);

  plait_node *stops = k_ne(b, plait_control_results(look)[0], zero);
  plait_k_break(b, k_or(b, plait_rewritten(&f->r, old->operands[0]), stops));
  f->can_stop = true;
}

static void copy_if(former *f, const plait_node *old) {
  plait_rewriter *r = &f->r;
  int count = old->control->results.count;
  uint8_t *before = plait_hazards_save(&f->hazards);
  plait_node *branch = plait_k_begin_if(r->b, plait_rewritten(r, old->operands[0]));
  plait_k_next_block(r->b, count, plait_rewrite_block(r, old->control->blocks[0], NULL));
  f->hazards.pending = before;
  plait_k_end(r->b, count, plait_rewrite_block(r, old->control->blocks[1], NULL));
  plait_rewrite_results_as(r, old, plait_control_results(branch));
}

static void copy_control(former *f, const plait_node *old) {
  if (old->op == PLAIT_K_WHILE) {
    copy_while(f, old);
  } else if (old->op == PLAIT_K_REDUCE) {
    plait_rewrite_results_as(&f->r, old, take_iterations(&f->r, old, plait_k_index(f->r.b, 0), 1));
  } else if (old->op == PLAIT_K_IF && !f->is_alone) {
    copy_if(f, old);
  } else {
    plait_rewrite_copy(&f->r, old);
  }
}

/* Any part of it may have run before it ends, and of a loop, before an iteration begins. */
static void copy_control_together(former *f, const plait_node *old) {
  if (old->op != PLAIT_K_IF) plait_hazards_add(&f->hazards, old);
  uint8_t *before = plait_hazards_save(&f->hazards);
  copy_control(f, old);
  f->hazards.pending = before;
  plait_hazards_add(&f->hazards, old);
}

static bool rewrite(plait_rewriter *r, const plait_node *old) {
  former *f = (former *)r;
  if (old->op == PLAIT_K_LOCAL) {
    plait_rewrite_as(r, old, place_local(f, old));
  } else if (old->op == PLAIT_K_BREAK) {
    break_or_stop(f, old);
  } else if (old == f->choice.grid) {
    share_items(f, old);
  } else if (f->choice.is_shared[old->id]) {
    share_loop(f, old);
  } else if (plait_node_is_control(old)) {
    (f->is_alone ? copy_control : copy_control_together)(f, old);
  } else if (!f->is_alone && plait_touches_written(old)) {
    order(f, old);
    if (old->op == PLAIT_K_LOAD) return false;
    store_as_leader(f, old);
  } else {
    return false;
  }
  return true;
}

plait_gpu_kernel plait_gpu_form_teams(plait_arena *arena, const plait_kernel *kernel) {
  former f = {.choice = plait_choose_team(arena, kernel)};
  f.layout = plait_gpu_lay_out(arena, kernel, &f.choice);
  f.hazards = plait_hazards_start(arena, kernel, &f.choice);
  f.is_alone = f.choice.size == 1;

  plait_rewriter_init(&f.r, arena, kernel, rewrite);
  plait_kbuilder *b = f.r.b;
  b->kernel->task_count = f.layout.block_count;
  b->kernel->thread_count = f.layout.teams_per_block * f.choice.size;
  f.slot = plait_k_floor_div(b, plait_k_thread(b), f.choice.size);
  f.team = (plait_gpu_team){f.choice.size, plait_k_floor_mod(b, plait_k_thread(b), f.choice.size)};
  const plait_kernel *formed = plait_rewriter_run(&f.r);
  return (plait_gpu_kernel){formed, workspace_bytes(&f), f.can_stop};
}
