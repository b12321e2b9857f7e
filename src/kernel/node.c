/* Making, sharing and placing nodes. */
#include "kernel/node.h"

#include <string.h>

#include "base/hash.h"

plait_node plait_node_draft(plait_kopcode op, plait_ktype type, int lanes, int operand_count,
                            plait_node *const *operands) {
  return (plait_node){
      .op = op,
      .type = type,
      .lanes = lanes,
      .operand_count = operand_count,
      .operands = (plait_node **)operands,
      .low = type == PLAIT_K_I32 ? INT32_MIN : INT64_MIN,
      .high = type == PLAIT_K_I32 ? INT32_MAX : INT64_MAX,
  };
}

plait_node *plait_node_create(plait_kbuilder *b, const plait_node *draft, plait_kblock *block) {
  size_t operand_bytes = (size_t)draft->operand_count * sizeof(plait_node *);
  plait_node *node = plait_arena_allocate(b->arena, 1, sizeof *node + operand_bytes);
  *node = *draft;
  node->id = b->kernel->node_count++;
  node->block = block;
  node->operands = (plait_node **)(node + 1);
  for (int i = 0; i < draft->operand_count; i++) node->operands[i] = draft->operands[i];

  if (node->op == PLAIT_K_AFFINE) {
    node->factors = PLAIT_COPY_ARRAY(b->arena, int64_t, draft->factors, draft->operand_count);
  } else if (plait_node_is_access(node)) {
    node->access = PLAIT_COPY_ARRAY(b->arena, plait_access, draft->access, 1);
  } else if (node->type == PLAIT_K_ADDRESS && node->op != PLAIT_K_OFFSET) {
    node->memory = PLAIT_COPY_ARRAY(b->arena, plait_memory, draft->memory, 1);
  }
  return node;
}

plait_node *plait_node_append(plait_kbuilder *b, const plait_node *draft, plait_kblock *block) {
  plait_node *node = plait_node_create(b, draft, block);
  PLAIT_PUSH(b->arena, block->nodes, node);
  return node;
}

static uint64_t hash_node(const plait_node *node) {
  uint64_t hash = (uint64_t)node->op << 16 | (uint64_t)node->type << 8 | (uint64_t)node->lanes;
  hash = plait_hash_mix(plait_hash_mix(0, hash), node->bits);
  for (int i = 0; i < node->operand_count; i++) {
    hash = plait_hash_mix(hash, (uint64_t)node->operands[i]->id);
    if (node->op == PLAIT_K_AFFINE) hash = plait_hash_mix(hash, (uint64_t)node->factors[i]);
  }
  if (node->op == PLAIT_K_LOAD) hash = plait_hash_mix(hash, (uint64_t)node->access->displacement);
  return hash;
}

static bool same_details(const plait_node *x, const plait_node *y) {
  switch (x->op) {
    case PLAIT_K_AFFINE:
      return !memcmp(x->factors, y->factors, (size_t)x->operand_count * sizeof *x->factors);
    case PLAIT_K_LOAD:
      return x->access->bytes == y->access->bytes && x->access->stride == y->access->stride &&
             x->access->displacement == y->access->displacement;
    case PLAIT_K_TABLE:
      return x->memory->data == y->memory->data && x->memory->size == y->memory->size;
    default:
      return true;
  }
}

/* The latest of some equal nodes. The others are in blocks that have closed. */
typedef struct {
  plait_node *node;
} shared_node;

static bool is_equal(const void *item, const void *key) {
  const plait_node *node = ((const shared_node *)item)->node, *draft = key;
  if (node->op != draft->op || node->type != draft->type || node->lanes != draft->lanes ||
      node->bits != draft->bits || node->operand_count != draft->operand_count) {
    return false;
  }
  for (int i = 0; i < node->operand_count; i++) {
    if (node->operands[i] != draft->operands[i]) return false;
  }
  return same_details(node, draft);
}

bool plait_access_is_in_bounds(const plait_node *address, plait_access access,
                               const plait_node *index) {
  if (address->op == PLAIT_K_OFFSET || access.displacement) return false;
  return index->low >= 0 && index->high < address->memory->size / access.bytes;
}

/* It costs little where it is not needed, and much inside a loop. */
static bool is_address_arithmetic(const plait_node *draft) {
  bool is_cheap = draft->op == PLAIT_K_ADD || draft->op == PLAIT_K_MUL || draft->op == PLAIT_K_SHL;
  return draft->op == PLAIT_K_OFFSET ||
         (is_cheap && draft->type == PLAIT_K_I64 && draft->lanes == 1);
}

/* A load stays under whatever may keep it from running, unless it cannot fault. */
static plait_kblock *outermost_home(const plait_kbuilder *b, const plait_node *draft) {
  if (draft->type == PLAIT_K_ADDRESS && draft->op != PLAIT_K_OFFSET) return b->kernel->body;
  if (draft->op == PLAIT_K_TASK || is_address_arithmetic(draft)) return b->kernel->body;
  if (draft->op != PLAIT_K_LOAD) return b->block->branch;
  bool is_safe = draft->lanes == 1 &&
                 plait_access_is_in_bounds(draft->operands[0], *draft->access, draft->operands[1]);
  return is_safe ? b->block->branch : b->block->certain;
}

static plait_node *place(plait_kbuilder *b, const plait_node *draft) {
  if (draft->op == PLAIT_K_CONST) return plait_node_create(b, draft, NULL);
  plait_kblock *home = outermost_home(b, draft);
  for (int i = 0; i < draft->operand_count; i++) {
    plait_kblock *block = draft->operands[i]->block;
    if (block && block->depth > home->depth) home = block;
  }
  return plait_node_append(b, draft, home);
}

plait_node *plait_node_share(plait_kbuilder *b, const plait_node *draft) {
  uint64_t hash = hash_node(draft);
  shared_node *known = plait_table_find(&b->shared, hash, is_equal, draft);
  if (!known) {
    known = PLAIT_NEW(b->arena, shared_node);
    plait_table_add(b->arena, &b->shared, hash, known);
  } else if (!known->node->block || plait_kblock_within(b->block, known->node->block)) {
    return known->node;
  }
  known->node = place(b, draft);
  return known->node;
}
