/* Turns locals into SSA values. Each item of a local becomes a slot that holds its current value.
 * A loop carries every slot that it stores to, and pruning drops those that it need not. */
#include "kernel/loops.h"
#include "kernel/rewrite.h"

enum { MOST_SLOTS = 256 }; /* of one local */

typedef struct {
  plait_node *value;         /* NULL until first stored */
  const plait_node *seen_in; /* the last control node that listed it */
} slot;

typedef struct {
  int item_bytes; /* 0 if never accessed, -1 if it must stay in memory */
  slot *slots;
} local_state;

/* A slot that a control node stores to, by way of one of its stores. */
typedef struct {
  slot *slot;
  const plait_node *store;
} changed_slot;

typedef PLAIT_LIST(changed_slot) changed_slots;

typedef struct {
  plait_rewriter r;
  plait_arena *arena;
  local_state *locals; /* by id */
  int promoted_count;

  changed_slots loop_changes; /* of the innermost while */
  bool *is_saved;             /* for each of those: whether its break wrote it to memory */
} promoter;

static bool is_in_reduce(const plait_node *node) {
  for (const plait_kblock *block = node->block; block->owner; block = block->parent) {
    if (block->owner->op == PLAIT_K_REDUCE) return true;
  }
  return false;
}

static bool is_promotable(const plait_node *node, const plait_node *local) {
  const plait_node *index = node->operands[1];
  int64_t count = local->memory->size / node->access->bytes;
  return node->operands[0] == local && node->lanes == 1 && !node->access->displacement &&
         plait_node_is_const(index) && index->immediate >= 0 && index->immediate < count &&
         count <= MOST_SLOTS && (node->op == PLAIT_K_LOAD || !is_in_reduce(node));
}

static void note_access(void *context, const plait_node *node) {
  promoter *p = context;
  if (!plait_node_is_access(node) || plait_access_base(node)->op != PLAIT_K_LOCAL) return;
  const plait_node *local = plait_access_base(node);
  int *bytes = &p->locals[local->id].item_bytes;
  bool fits = (!*bytes || *bytes == node->access->bytes) && is_promotable(node, local);
  p->promoted_count += (int)fits - (*bytes > 0);
  *bytes = fits ? node->access->bytes : -1;
}

static slot *slot_of(const promoter *p, const plait_node *access) {
  const plait_node *base = plait_access_base(access);
  local_state *local = &p->locals[base->id];
  if (local->item_bytes <= 0) return NULL;
  if (!local->slots) {
    local->slots = PLAIT_NEW_ARRAY(p->arena, slot, base->memory->size / local->item_bytes);
  }
  return &local->slots[access->operands[1]->immediate];
}

static plait_node *read_slot(plait_kbuilder *b, const slot *s, plait_ktype type) {
  return s->value ? plait_k_cast(b, PLAIT_K_BITCAST, type, s->value) : plait_k_const(b, type, 1, 0);
}

static void access_slot(plait_rewriter *r, const plait_node *old, slot *s) {
  plait_kbuilder *b = r->b;
  plait_node *mask = plait_rewritten(r, old->operands[2]);
  if (old->op == PLAIT_K_LOAD) {
    plait_rewrite_as(
        r, old,
        plait_k_select(b, mask, read_slot(b, s, old->type), plait_k_const(b, old->type, 1, 0)));
    return;
  }
  plait_node *value = plait_rewritten(r, old->operands[3]);
  if (old->access->bytes < 4) {
    value = plait_k_binary(b, PLAIT_K_AND, value,
                           plait_k_int(b, PLAIT_K_I32, (1 << 8 * old->access->bytes) - 1));
  }
  s->value = plait_k_select(b, mask, value, read_slot(b, s, value->type));
}

static void find_changes(const promoter *p, const plait_node *control, const plait_node *node,
                         changed_slots *changes) {
  for (int i = 0; i < plait_control_block_count(node); i++) {
    PLAIT_EACH (inner, node->control->blocks[i]->nodes) find_changes(p, control, inner, changes);
  }
  slot *s = node->op == PLAIT_K_STORE ? slot_of(p, node) : NULL;
  if (!s || s->seen_in == control) return;
  s->seen_in = control;
  PLAIT_PUSH(p->arena, *changes, (changed_slot){s, node});
}

/* `count` values, followed by those of the slots. */
static plait_node **with_slots(const promoter *p, int count, plait_node *const *values,
                               changed_slots changes) {
  plait_node **all = PLAIT_NEW_ARRAY(p->arena, plait_node *, count + changes.count);
  for (int i = 0; i < count; i++) all[i] = values[i];
  PLAIT_EACH (change, changes) {
    all[count + change_at] = read_slot(p->r.b, change.slot, change.store->operands[3]->type);
  }
  return all;
}

static void set_slots(changed_slots changes, plait_node *const *values, int first) {
  PLAIT_EACH (change, changes) change.slot->value = values[first + change_at];
}

/* A while's results are its values from the top of the last iteration, so whatever changes between
 * there and the break takes the way through memory. If nothing reads it, that is pruned. */
static void save_before_break(promoter *p) {
  plait_rewriter *r = &p->r;
  plait_nodes carried = r->b->block->parameters;
  PLAIT_EACH (change, p->loop_changes) {
    const plait_node *store = change.store;
    p->is_saved[change_at] =
        change.slot->value != carried.items[carried.count - p->loop_changes.count + change_at];
    if (!p->is_saved[change_at]) continue;
    plait_k_store(r->b, *store->access, plait_rewritten(r, store->operands[0]),
                  plait_rewritten(r, store->operands[1]), NULL, change.slot->value);
  }
}

static void reload_after_break(promoter *p) {
  plait_rewriter *r = &p->r;
  PLAIT_EACH (change, p->loop_changes) {
    const plait_node *store = change.store;
    if (!p->is_saved[change_at]) continue;
    change.slot->value = plait_k_load(r->b, store->operands[3]->type, 1, *store->access,
                                      plait_rewritten(r, store->operands[0]),
                                      plait_rewritten(r, store->operands[1]), NULL);
  }
}

static void finish_loop(promoter *p, const plait_node *old, const plait_node *loop,
                        changed_slots changes) {
  plait_rewriter *r = &p->r;
  int count = old->control->results.count;
  set_slots(changes, plait_loop_carried(loop), count);
  plait_node **yields =
      plait_rewrite_block(r, old->control->blocks[0], r->b->block->parameters.items);
  plait_k_end(r->b, count + changes.count, with_slots(p, count, yields, changes));
  plait_rewrite_results_as(r, old, plait_control_results(loop));
  set_slots(changes, plait_control_results(loop), count);
}

static void promote_in_loop(promoter *p, const plait_node *old, changed_slots changes) {
  plait_rewriter *r = &p->r;
  int count = old->control->results.count;
  plait_node *begin = plait_rewritten(r, old->operands[0]),
             *end = plait_rewritten(r, old->operands[1]);
  plait_node **initial = with_slots(p, count, plait_rewrite_initial(r, old), changes);
  finish_loop(p, old,
              plait_k_begin_loop(r->b, old->control->kind, begin, end, old->control->step,
                                 count + changes.count, initial),
              changes);
}

static void promote_in_while(promoter *p, const plait_node *old, changed_slots changes) {
  changed_slots outer_changes = p->loop_changes;
  bool *outer_saved = p->is_saved;
  p->loop_changes = changes;
  p->is_saved = PLAIT_NEW_ARRAY(p->arena, bool, changes.count);

  int count = old->operand_count;
  plait_node **initial =
      with_slots(p, count, plait_rewritten_all(&p->r, count, old->operands), changes);
  finish_loop(p, old, plait_k_begin_while(p->r.b, count + changes.count, initial), changes);
  reload_after_break(p);
  p->loop_changes = outer_changes;
  p->is_saved = outer_saved;
}

static void promote_in_if(promoter *p, const plait_node *old, changed_slots changes) {
  plait_rewriter *r = &p->r;
  int count = old->control->results.count;
  plait_node **before = with_slots(p, 0, NULL, changes);
  plait_node *branch = plait_k_begin_if(r->b, plait_rewritten(r, old->operands[0]));
  for (int i = 0; i < 2; i++) {
    set_slots(changes, before, 0);
    plait_node **yields =
        with_slots(p, count, plait_rewrite_block(r, old->control->blocks[i], NULL), changes);
    (i ? plait_k_end : plait_k_next_block)(r->b, count + changes.count, yields);
  }
  plait_rewrite_results_as(r, old, plait_control_results(branch));
  set_slots(changes, plait_control_results(branch), count);
}

static bool promote(plait_rewriter *r, const plait_node *old) {
  promoter *p = (promoter *)r;
  if (old->op == PLAIT_K_BREAK) save_before_break(p);
  if (plait_node_is_access(old) && slot_of(p, old)) {
    access_slot(r, old, slot_of(p, old));
    return true;
  }
  if (!plait_node_is_control(old)) return false;

  changed_slots changes = {0};
  find_changes(p, old, old, &changes);
  if (old->op == PLAIT_K_WHILE) {
    promote_in_while(p, old, changes);
  } else if (changes.count) {
    (old->op == PLAIT_K_IF ? promote_in_if : promote_in_loop)(p, old, changes);
  }
  return old->op == PLAIT_K_WHILE || changes.count;
}

const plait_kernel *plait_kernel_promote_locals(plait_arena *arena, const plait_kernel *kernel) {
  promoter p = {.arena = arena, .locals = PLAIT_NEW_ARRAY(arena, local_state, kernel->node_count)};
  plait_kblock_walk(kernel->body, note_access, &p);
  if (!p.promoted_count) return kernel;
  plait_rewriter_init(&p.r, arena, kernel, promote);
  return plait_rewriter_run(&p.r);
}
