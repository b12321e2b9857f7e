/* Makes a thunk of each launch. */
#include "compiler/emit/emit.h"

#include <string.h>

#include "base/hash.h"
#include "compiler/collectives.h"
#include "compiler/emit/parts.h"
#include "kernel/fingerprint.h"

typedef struct {
  plait_bytes fingerprint;
  int number;
} known_kernel;

typedef struct {
  plait_planner *p;
  plait_table kernels;
} emitter;

static bool has_fingerprint(const void *item, const void *key) {
  const plait_bytes *x = &((const known_kernel *)item)->fingerprint, *y = key;
  return x->size == y->size && !memcmp(x->data, y->data, x->size);
}

/* Equal kernels, such as those of a model's repeated layers, are compiled once. */
static plait_thunk *emit_kernel(emitter *e, plait_launch launch) {
  plait_planner *p = e->p;
  plait_arena *arena = plait_arena_create_child(p->arena);
  plait_lowered_launch lowered = plait_lower_launch(p, arena, launch);
  plait_bytes fingerprint = plait_kernel_fingerprint(arena, lowered.kernel);
  uint64_t hash = plait_hash_bytes(0, fingerprint.data, fingerprint.size);

  known_kernel *known = plait_table_find(&e->kernels, hash, has_fingerprint, &fingerprint);
  bool is_new = !known;
  if (is_new) {
    known = PLAIT_NEW(p->arena, known_kernel);
    *known = (known_kernel){fingerprint, plait_program_add_kernel(p->program, lowered.kernel)};
    plait_table_add(p->arena, &e->kernels, hash, known);
  }
  plait_thunk *thunk = plait_thunk_kernel(p->program, known->number, lowered.buffers.items);
  if (!is_new) plait_arena_destroy(arena);
  return thunk;
}

static plait_thunk *emit_routine(const plait_planner *p, const plait_step *step) {
  const plait_op *op = step->stages.items[0]->op;
  const plait_routine_call *call = plait_plan_of(p, plait_result(op, 0))->call;
  plait_slice buffers[PLAIT_ROUTINE_MAX_BUFFERS];
  int count = plait_routine_operand_count(&call->routine);
  for (int i = 0; i < count; i++) {
    plait_value *value = call->operands[i].value;
    int64_t skipped = call->operands[i].offset * plait_elements[value->shape.element].bytes;
    buffers[i] = plait_slice_of(p, value);
    buffers[i].offset += skipped;
    buffers[i].size -= skipped;
  }
  PLAIT_EACH (result, op->results) buffers[count + result_at] = plait_slice_of(p, result);
  return plait_thunk_routine(p->program, &call->routine, buffers, step->workspace->slice);
}

static plait_status emit_block(emitter *e, const plait_block_plan *plan, plait_thunk **thunk);

static plait_status emit_control(emitter *e, const plait_stage *stage, plait_thunk **thunk) {
  const plait_planner *p = e->p;
  plait_thunk **blocks = PLAIT_NEW_ARRAY(p->arena, plait_thunk *, stage->regions.count);
  PLAIT_EACH (region, stage->regions) PLAIT_TRY(emit_block(e, region, &blocks[region_at]));

  if (stage->op->code == PLAIT_OP_WHILE) {
    plait_value *predicate = stage->op->regions.items[0]->results.items[0];
    *thunk = plait_thunk_while(p->program, blocks[0], plait_slice_of(p, predicate), blocks[1]);
  } else {
    plait_slice index = plait_slice_of(p, plait_operand(stage->op, 0));
    *thunk = plait_thunk_conditional(p->program, index, blocks, stage->regions.count);
  }
  return NULL;
}

/* Leaves `thunk` NULL if there is nothing to do. */
static plait_status emit_launch(emitter *e, plait_launch launch, plait_thunk **thunk) {
  const plait_step *step = launch.steps[0];
  switch (launch.is_small ? PLAIT_STEP_LOOPS : step->kind) {
    case PLAIT_STEP_LOOPS:
      *thunk = emit_kernel(e, launch);
      return NULL;
    case PLAIT_STEP_ROUTINE:
      *thunk = emit_routine(e->p, step);
      return NULL;
    case PLAIT_STEP_COPY:
      *thunk = plait_thunk_copy(e->p->program, step->to->slice, step->from->slice);
      return NULL;
    case PLAIT_STEP_CONTROL:
      return emit_control(e, step->stages.items[0], thunk);
    default:
      if (plait_is_plain_collective(step->stages.items[0]->op)) {
        return plait_emit_collectives(e->p, step, thunk);
      }
      return plait_emit_foreign(e->p, step->stages.items[0]->op, thunk);
  }
}

static const char *source_of(const plait_planner *p, plait_launch launch) {
  for (int i = launch.step_count - 1; i >= 0; i--) {
    PLAIT_EACH (stage, launch.steps[i]->stages) {
      if (stage->op->location.file) return plait_source_line(p, stage->op);
    }
  }
  return NULL;
}

static plait_status add_thunk(emitter *e, plait_launch launch, plait_thunk_list *thunks) {
  plait_planner *p = e->p;
  plait_thunk *thunk = NULL;
  PLAIT_TRY(emit_launch(e, launch, &thunk));
  if (!thunk) return NULL;
  PLAIT_PUSH(p->arena, p->emitted, (plait_emitted){launch, thunk});
  PLAIT_PUSH(p->arena, *thunks, plait_thunk_at(p->program, thunk, source_of(p, launch)));
  return NULL;
}

static plait_status emit_block(emitter *e, const plait_block_plan *plan, plait_thunk **thunk) {
  plait_planner *p = e->p;
  plait_thunk_list thunks = {0};
  for (int next = 0; next < plan->launches.count;) {
    plait_thunk_list together = {0};
    do {
      PLAIT_TRY(add_thunk(e, plan->launches.items[next++], &together));
    } while (next < plan->launches.count && plan->launches.items[next].is_beside_last);
    if (!together.count) continue;
    PLAIT_PUSH(p->arena, thunks,
               together.count == 1
                   ? together.items[0]
                   : plait_thunk_parallel(p->program, together.items, together.count));
  }
  *thunk = thunks.count == 1 ? thunks.items[0]
                             : plait_thunk_sequence(p->program, thunks.items, thunks.count);
  return NULL;
}

plait_status plait_emit_thunks(plait_planner *p) {
  return emit_block(&(emitter){p}, p->blocks.items[0], &p->program->root);
}
