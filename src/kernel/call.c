#include "kernel/call.h"

enum { NODES_BETWEEN_POLLS = 1 << 24 };

static bool holds_loop(const plait_kblock *block) {
  PLAIT_EACH (node, block->nodes) {
    if (node->op == PLAIT_K_LOOP || node->op == PLAIT_K_WHILE) return true;
    for (int i = 0; i < plait_control_block_count(node); i++) {
      if (holds_loop(node->control->blocks[i])) return true;
    }
  }
  return false;
}

static bool is_in_loop(const plait_node *node) {
  const plait_node *owner = node->block->owner;
  return owner && (owner->op != PLAIT_K_IF || is_in_loop(owner));
}

bool plait_loop_polls(const plait_node *loop) {
  if (loop->op == PLAIT_K_WHILE) return true;
  if (loop->control->kind != PLAIT_LOOP_SEQUENTIAL) return false;

  const plait_kblock *body = loop->control->blocks[0];
  double trips = ((double)loop->operands[1]->high - (double)loop->operands[0]->low) /
                 (double)loop->control->step;
  return trips * (body->nodes.count + 1) >= NODES_BETWEEN_POLLS ||
         (!is_in_loop(loop) && holds_loop(body));
}

/* From which node of the kernel's body to which a local is needed. */
typedef struct {
  const plait_node *node;
  int first, last;
} local_span;

typedef struct {
  plait_arena *arena;
  local_span **span_of;           /* by id */
  PLAIT_LIST(local_span *) spans; /* in order of first use */
  int position;
} span_finder;

static void extend_span(span_finder *finder, const plait_node *local) {
  local_span **span = &finder->span_of[local->id];
  if (!*span) {
    *span = PLAIT_NEW(finder->arena, local_span);
    **span = (local_span){local, finder->position};
    PLAIT_PUSH(finder->arena, finder->spans, *span);
  }
  (*span)->last = finder->position;
}

static void find_spans(span_finder *finder, const plait_kblock *block) {
  PLAIT_EACH (node, block->nodes) {
    if (!block->owner) finder->position = node_at;
    if (plait_node_is_access(node)) {
      const plait_node *base = plait_access_base(node);
      if (base->op == PLAIT_K_LOCAL) extend_span(finder, base);
    }
    for (int i = 0; i < plait_control_block_count(node); i++) {
      find_spans(finder, node->control->blocks[i]);
    }
  }
}

/* Locals form a stack: each goes above the highest one that is still needed. */
int64_t plait_kernel_place_locals(plait_arena *arena, const plait_kernel *kernel,
                                  int64_t *offsets) {
  span_finder finder = {arena, PLAIT_NEW_ARRAY(arena, local_span *, kernel->node_count)};
  find_spans(&finder, kernel->body);

  PLAIT_LIST(local_span *) stack = {0};
  int64_t size = 0;
  PLAIT_EACH (span, finder.spans) {
    while (stack.count && stack.items[stack.count - 1]->last < span->first) stack.count--;
    const plait_node *below = stack.count ? stack.items[stack.count - 1]->node : NULL;
    int64_t end = below ? offsets[below->id] + below->memory->size : 0;

    offsets[span->node->id] = plait_round_up(end, PLAIT_FRAME_ALIGNMENT);
    size = plait_max(size, offsets[span->node->id] + span->node->memory->size);
    PLAIT_PUSH(arena, stack, span);
  }
  return plait_round_up(size, PLAIT_FRAME_ALIGNMENT);
}
