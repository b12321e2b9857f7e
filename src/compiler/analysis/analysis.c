#include "compiler/analysis/analysis.h"

#include "base/hash.h"
#include "ir/print.h"
#include "runtime/thunk.h"

/* Thunks */

/* Each has its own cost so far. Returns the number of the last thunk inside this one. */
static int describe_thunk(plait_arena *arena, const plait_thunk *thunk, int depth,
                          plait_thunk_info *thunks, int *last_inside) {
  plait_thunk_info *info = &thunks[thunk->number];
  plait_text details = {arena};
  if (thunk->vtable->print) thunk->vtable->print(thunk, &details);
  info->kind = thunk->vtable->name;
  info->details = plait_text_string(&details);
  info->source = plait_arena_printf(arena, "%s", thunk->source ? thunk->source : "");
  info->depth = depth;

  int last = thunk->number;
  for (int i = 0; i < thunk->child_count; i++) {
    last = describe_thunk(arena, thunk->children[i], depth + 1, thunks, last_inside);
    plait_cost inner = thunks[thunk->children[i]->number].cost;
    if (!thunk->vtable->runs_one_child) {
      plait_cost_add(&info->cost, inner);
    } else if (plait_cost_exceeds(inner, info->cost)) {
      info->cost = inner;
    }
  }
  return last_inside[thunk->number] = last;
}

/* The buffer assignment */

typedef struct {
  plait_arena *arena;
  plait_table by_storage;
  PLAIT_LIST(plait_scratch_block *) blocks;
  size_t first_thunk, last_thunk; /* of the launch that is being visited */
} block_finder;

static void note_use(void *context, plait_storage *storage, bool is_written) {
  (void)is_written;
  block_finder *f = context;
  plait_slice slice = storage->slice;
  if (storage->is_local || slice.space != PLAIT_IN_SCRATCH || !slice.size) return;

  uint64_t key = plait_hash_mix(0, (uintptr_t)storage);
  plait_scratch_block *block = plait_table_find(&f->by_storage, key, NULL, NULL);
  if (!block) {
    block = PLAIT_NEW(f->arena, plait_scratch_block);
    *block = (plait_scratch_block){(size_t)slice.offset, (size_t)slice.size, f->first_thunk};
    plait_table_add(f->arena, &f->by_storage, key, block);
    PLAIT_PUSH(f->arena, f->blocks, block);
  }
  if (f->first_thunk < block->first_thunk) block->first_thunk = f->first_thunk;
  if (f->last_thunk > block->last_thunk) block->last_thunk = f->last_thunk;
}

static void find_blocks(const plait_planner *p, const int *last_inside, plait_arena *arena,
                        plait_analysis *analysis) {
  block_finder f = {p->arena};
  PLAIT_EACH (emitted, p->emitted) {
    f.first_thunk = (size_t)emitted.thunk->number;
    f.last_thunk = (size_t)last_inside[emitted.thunk->number];
    for (int i = 0; i < emitted.launch.step_count; i++) {
      plait_visit_storage(p, emitted.launch.steps[i], emitted.launch.is_small, note_use, &f);
    }
  }
  plait_scratch_block *blocks = PLAIT_NEW_ARRAY(arena, plait_scratch_block, f.blocks.count);
  PLAIT_EACH (block, f.blocks) blocks[block_at] = *block;
  analysis->blocks = blocks;
  analysis->block_count = (size_t)f.blocks.count;
}

static void count_live_bytes(plait_arena *arena, const plait_analysis *analysis,
                             plait_thunk_info *thunks) {
  size_t *freed_after = PLAIT_NEW_ARRAY(arena, size_t, analysis->thunk_count);
  for (size_t i = 0; i < analysis->block_count; i++) {
    plait_scratch_block block = analysis->blocks[i];
    thunks[block.first_thunk].live_bytes += block.size;
    freed_after[block.last_thunk] += block.size;
  }
  for (size_t i = 1; i < analysis->thunk_count; i++) {
    thunks[i].live_bytes += thunks[i - 1].live_bytes - freed_after[i - 1];
  }
}

static const char *write_text(const plait_planner *p, plait_arena *arena) {
  plait_text text = {p->arena};
  plait_module_print(p->module, &text);
  plait_text_printf(&text, "\n");
  plait_program_print(p->program, &text);
  return plait_arena_copy(arena, plait_text_string(&text), text.size + 1, 1);
}

plait_analysis plait_analyze(const plait_planner *p, plait_arena *arena) {
  int count = plait_thunk_number(p->program->root);
  plait_thunk_info *thunks = PLAIT_NEW_ARRAY(arena, plait_thunk_info, count);
  const plait_cost *costs = plait_launch_costs(p);
  PLAIT_EACH (emitted, p->emitted) thunks[emitted.thunk->number].cost = costs[emitted_at];
  int *last_inside = PLAIT_NEW_ARRAY(p->arena, int, count);
  describe_thunk(arena, p->program->root, 0, thunks, last_inside);

  plait_analysis analysis = {.text = write_text(p, arena),
                             .cost = thunks[0].cost,
                             .thunk_count = (size_t)count,
                             .thunks = thunks};
  find_blocks(p, last_inside, arena, &analysis);
  count_live_bytes(p->arena, &analysis, thunks);
  return analysis;
}
