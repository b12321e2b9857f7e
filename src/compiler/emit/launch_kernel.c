/* Puts the lowerings of a launch's stages together into one kernel. */
#include "compiler/emit/parts.h"
#include "lower/op.h"

enum { LARGEST_SHADOW = 512 }; /* in bytes */

typedef struct {
  plait_storage *storage;
  bool is_written;
  plait_node *address;
  plait_node *shadowed; /* the buffer that a local at `address` stands in for */
} used_storage;

typedef struct {
  const plait_planner *p;
  plait_kbuilder *b;
  plait_lowering *l;
  plait_table by_storage;
  PLAIT_LIST(used_storage *) used;
} assembler;

static used_storage *find_use(const assembler *a, const plait_storage *storage) {
  return plait_table_find(&a->by_storage, (uintptr_t)storage, NULL, NULL);
}

static void note_use(void *context, plait_storage *storage, bool is_written) {
  assembler *a = context;
  used_storage *use = find_use(a, storage);
  if (!use) {
    use = PLAIT_NEW(a->b->arena, used_storage);
    use->storage = storage;
    plait_table_add(a->b->arena, &a->by_storage, (uintptr_t)storage, use);
    PLAIT_PUSH(a->b->arena, a->used, use);
  }
  use->is_written |= is_written;
}

/* Moves any bits unchanged, in the width and the registers that the storage's values use. */
static void copy_words(plait_kbuilder *b, const plait_storage *like, plait_node *to,
                       plait_node *from) {
  plait_element element = plait_element_part(like->element);
  plait_access word = {plait_elements[element].bytes, .stride = 1};
  if (!like->slice.size) return;
  plait_ktype type = word.bytes < 4 ? PLAIT_K_I32 : plait_scalar_ktype(element);
  plait_node *index = plait_k_begin_for(b, PLAIT_LOOP_PARALLEL, like->slice.size / word.bytes);
  plait_k_store(b, word, to, index, NULL, plait_k_load(b, type, 1, word, from, index, NULL));
  plait_k_end(b, 0, NULL);
}

/* With `shadows`, small buffers that are written are worked on in locals, which can become
 * registers. That pays where a loop carries them. */
static void give_addresses(const assembler *a, bool shadows, plait_lowered_launch *lowered) {
  plait_kbuilder *b = a->b;
  PLAIT_EACH (use, a->used) {
    int64_t size = use->storage->slice.size;
    if (use->storage->is_local) {
      use->address = plait_k_local(b, size);
      continue;
    }
    use->address = plait_k_buffer(b, lowered->buffers.count, size, use->is_written);
    PLAIT_PUSH(b->arena, lowered->buffers, use->storage->slice);
    if (!shadows || !use->is_written || size > LARGEST_SHADOW) continue;
    use->shadowed = use->address;
    use->address = plait_k_local(b, size);
    copy_words(b, use->storage, use->address, use->shadowed);
  }
}

static void place(const assembler *a, plait_value *value) {
  value = plait_unreshaped(value);
  const plait_storage *storage = plait_storage_of(a->p, value);
  if (storage) plait_lowering_place(a->l, value, find_use(a, storage)->address, NULL);
}

static void lower_stage(const assembler *a, const plait_stage *stage, plait_part part) {
  if (plait_op_find(stage->op, PLAIT_ATTR_IS_UNREAD)) return;
  PLAIT_EACH (read, stage->reads) {
    if (read.is_read) place(a, read.value);
  }
  PLAIT_EACH (result, stage->op->results) {
    place(a, result);
    if (!plait_plan_of(a->p, result)->stays_in_row) continue;
    int64_t length = plait_shape_count(result->shape) / part.rows;
    plait_node *row = plait_k_local(a->b, plait_shape_bytes(result->shape) / part.rows);
    plait_lowering_place(a->l, result, row, plait_k_affine(a->b, 1, &part.row, &length, 0));
  }
  plait_lower_op(a->l, stage->op, part);
}

static void lower_loops(const assembler *a, const plait_step *step, plait_loop_kind kind) {
  if (step->stages.count == 1) {
    lower_stage(a, step->stages.items[0], (plait_part){1, plait_k_index(a->b, 0), kind});
    return;
  }
  plait_part part = {step->rows, plait_k_begin_for(a->b, kind, step->rows), PLAIT_LOOP_PARALLEL};
  PLAIT_EACH (stage, step->stages) lower_stage(a, stage, part);
  plait_k_end(a->b, 0, NULL);
}

static plait_node *load_scalar(const assembler *a, plait_value *value) {
  place(a, value);
  return plait_lower_load(a->l, plait_unreshaped(value), plait_k_index(a->b, 0), NULL).re;
}

static void lower_small_steps(const assembler *a, plait_step *const *steps, int count);

static void lower_block(const assembler *a, const plait_block_plan *plan) {
  lower_small_steps(a, plan->steps.items, plan->steps.count);
}

static void lower_control(const assembler *a, const plait_stage *stage) {
  plait_kbuilder *b = a->b;
  if (stage->op->code == PLAIT_OP_WHILE) {
    const plait_block_plan *condition = stage->regions.items[0];
    plait_k_begin_while(b, 0, NULL);
    lower_block(a, condition);
    plait_k_break(
        b, plait_k_unary(b, PLAIT_K_NOT, load_scalar(a, condition->block->results.items[0])));
    lower_block(a, stage->regions.items[1]);
    plait_k_end(b, 0, NULL);
    return;
  }

  plait_node *choice = load_scalar(a, plait_operand(stage->op, 0));
  PLAIT_EACH (branch, stage->regions) {
    plait_k_begin_if(b, plait_case_takes(b, choice, branch_at, stage->regions.count));
    lower_block(a, branch);
    plait_k_end(b, 0, NULL);
  }
}

static void lower_small_steps(const assembler *a, plait_step *const *steps, int count) {
  for (int i = 0; i < count; i++) {
    const plait_step *step = steps[i];
    if (step->kind == PLAIT_STEP_COPY) {
      copy_words(a->b, step->to, find_use(a, step->to)->address, find_use(a, step->from)->address);
    } else if (step->kind == PLAIT_STEP_CONTROL) {
      lower_control(a, step->stages.items[0]);
    } else {
      lower_loops(a, step, PLAIT_LOOP_PARALLEL);
    }
  }
}

/* Names a kernel after its last op, for dumps and profilers. */
static const char *name_of(plait_arena *arena, const plait_planner *p, plait_launch launch) {
  const plait_step *last = launch.steps[launch.step_count - 1];
  const char *name = "copy";
  if (last->stages.count) {
    name = plait_ops[last->stages.items[last->stages.count - 1]->op->code].name;
  }
  return plait_arena_printf(arena, "k%d_%s", p->program->sources.kernels.count, name);
}

plait_lowered_launch plait_lower_launch(const plait_planner *p, plait_arena *arena,
                                        plait_launch launch) {
  assembler a = {p, plait_kbuilder_create(arena, name_of(arena, p, launch))};
  a.l = plait_lowering_create(a.b, p->use_counts);
  a.l->is_wide = p->device->is_wide;
  bool has_control = false;
  for (int i = 0; i < launch.step_count; i++) {
    plait_visit_storage(p, launch.steps[i], true, note_use, &a);
    has_control |= launch.steps[i]->kind == PLAIT_STEP_CONTROL;
  }

  plait_lowered_launch lowered = {0};
  give_addresses(&a, has_control, &lowered);
  if (launch.is_small) {
    lower_small_steps(&a, launch.steps, launch.step_count);
  } else {
    lower_loops(&a, launch.steps[0], PLAIT_LOOP_GRID);
  }
  PLAIT_EACH (use, a.used) {
    if (use->shadowed) copy_words(a.b, use->storage, use->shadowed, use->address);
  }
  lowered.kernel = plait_kbuilder_finish(a.b);
  return lowered;
}
