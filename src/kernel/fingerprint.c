/* Nodes are numbered from 1 as they are defined, and a constant is spelled out at each use. A new
 * op needs nothing here, unless its node has details beyond `bits`. */
#include "kernel/fingerprint.h"

#include "base/wire.h"
#include "kernel/node.h"
#include "kernel/verify.h"

/* Writing */

typedef struct {
  plait_text out;
  int *numbers; /* by id. Ids have gaps where nodes were pruned, so they may differ. */
  int count;
} writer;

static void write_value(writer *w, const plait_node *node) {
  plait_write_int(&w->out, node->type);
  plait_write_int(&w->out, node->lanes);
  plait_write_int(&w->out, node->immediate);
}

static void write_uses(writer *w, int count, plait_node *const *nodes) {
  plait_write_int(&w->out, count);
  for (int i = 0; i < count; i++) {
    plait_write_int(&w->out, w->numbers[nodes[i]->id]);
    if (plait_node_is_const(nodes[i])) write_value(w, nodes[i]);
  }
}

static bool has_memory(plait_kopcode op) {
  return op == PLAIT_K_BUFFER || op == PLAIT_K_LOCAL || op == PLAIT_K_TABLE;
}

static void write_details(writer *w, const plait_node *node) {
  if (node->op == PLAIT_K_AFFINE) {
    plait_write_words(&w->out, node->factors, (size_t)node->operand_count * sizeof(int64_t));
  } else if (plait_node_is_access(node)) {
    plait_write_int(&w->out, node->access->bytes);
    plait_write_int(&w->out, node->access->stride);
    plait_write_int(&w->out, node->access->displacement);
  } else if (node->op == PLAIT_K_TABLE) {
    plait_write_blob(&w->out, (plait_bytes){node->memory->data, (size_t)node->memory->size});
  } else if (has_memory(node->op)) {
    plait_write_int(&w->out, node->memory->size);
    plait_write_int(&w->out, node->memory->is_written);
  }
}

static void write_block(writer *w, const plait_kblock *block);

static void write_control(writer *w, const plait_node *node) {
  plait_write_int(&w->out, node->control->kind);
  plait_write_int(&w->out, node->control->step);
  for (int i = 0; i < plait_control_block_count(node); i++) {
    write_block(w, node->control->blocks[i]);
  }
  PLAIT_EACH (result, node->control->results) w->numbers[result->id] = ++w->count;
}

static void write_node(writer *w, const plait_node *node) {
  plait_write_int(&w->out, node->op);
  write_uses(w, node->operand_count, node->operands);
  if (plait_node_is_control(node)) {
    write_control(w, node);
    return;
  }
  write_value(w, node);
  if (plait_ktype_is_integer(node->type)) {
    plait_write_int(&w->out, node->low);
    plait_write_int(&w->out, node->high);
  }
  write_details(w, node);
  w->numbers[node->id] = ++w->count;
}

/* Parameters and results follow from their control node. No block holds a constant, so that op
 * can end the list. */
static void write_block(writer *w, const plait_kblock *block) {
  PLAIT_EACH (parameter, block->parameters) w->numbers[parameter->id] = ++w->count;
  PLAIT_EACH (node, block->nodes) {
    if (node->op != PLAIT_K_RESULT) write_node(w, node);
  }
  plait_write_int(&w->out, PLAIT_K_CONST);
  write_uses(w, block->yields.count, block->yields.items);
}

plait_bytes plait_kernel_fingerprint(plait_arena *arena, const plait_kernel *kernel) {
  writer w = {{arena}, PLAIT_NEW_ARRAY(arena, int, kernel->node_count)};
  plait_write_int(&w.out, kernel->buffer_count);
  plait_write_int(&w.out, kernel->task_count);
  write_block(&w, kernel->body);
  return plait_text_bytes(&w.out);
}

/* Reading. Nodes go back as they were, without the builder's simplifications. What the verifier
 * takes for granted is checked here. */

enum { DEEPEST_BLOCK = 512 };
#define LARGEST_SIZE (16 * PLAIT_MAX_ELEMENTS)

typedef struct {
  plait_reader in;
  plait_kbuilder *b;
  plait_nodes defined;
} reader;

static void define(reader *r, plait_nodes nodes) {
  PLAIT_EACH (node, nodes) PLAIT_PUSH(r->in.arena, r->defined, node);
}

static plait_node *read_use(reader *r) {
  int64_t number = plait_read_int(&r->in, 0, r->defined.count);
  if (number) {
    plait_node *node = r->defined.items[number - 1];
    plait_read_require(&r->in, node->type != PLAIT_K_VOID, "an operand is not a value");
    return node;
  }
  plait_ktype type = (plait_ktype)plait_read_int(&r->in, PLAIT_K_BOOL, PLAIT_K_F64);
  int lanes = (int)plait_read_int(&r->in, 1, 1);
  return plait_k_const(r->b, type, lanes, (uint64_t)plait_read_any_int(&r->in));
}

static plait_nodes read_uses(reader *r) {
  int count = plait_read_length(&r->in);
  plait_nodes uses = {PLAIT_NEW_ARRAY(r->in.arena, plait_node *, count), count, count};
  for (int i = 0; i < count; i++) uses.items[i] = read_use(r);
  return uses;
}

/* Those that enter or leave a block. */
static plait_nodes require_no_address(const reader *r, plait_nodes values) {
  PLAIT_EACH (value, values) {
    plait_read_require(&r->in, value->type != PLAIT_K_ADDRESS, "a block takes or gives an address");
  }
  return values;
}

static void read_details(plait_reader *in, plait_node *draft) {
  if (draft->op == PLAIT_K_AFFINE) {
    int64_t *factors = PLAIT_NEW_ARRAY(in->arena, int64_t, draft->operand_count);
    plait_read_words(in, factors, (size_t)draft->operand_count * sizeof *factors);
    draft->factors = factors;
  } else if (plait_node_is_access(draft)) {
    draft->access = PLAIT_NEW(in->arena, plait_access);
    draft->access->bytes = (int)plait_read_int(in, 1, sizeof(int64_t));
    draft->access->stride = plait_read_int(in, -LARGEST_SIZE, LARGEST_SIZE);
    draft->access->displacement = plait_read_int(in, -LARGEST_SIZE, LARGEST_SIZE);
  } else if (draft->op == PLAIT_K_TABLE) {
    plait_bytes bytes = plait_read_blob(in);
    draft->memory = PLAIT_NEW(in->arena, plait_memory);
    *draft->memory = (plait_memory){(int64_t)bytes.size, .data = bytes.data};
  } else if (has_memory(draft->op)) {
    draft->memory = PLAIT_NEW(in->arena, plait_memory);
    draft->memory->size = plait_read_int(in, 0, LARGEST_SIZE);
    draft->memory->is_written = plait_read_int(in, draft->op == PLAIT_K_LOCAL, 1);
  }
}

static plait_node *read_plain(reader *r, plait_kopcode op, plait_nodes operands) {
  plait_reader *in = &r->in;
  plait_ktype type = (plait_ktype)plait_read_int(in, PLAIT_K_VOID, PLAIT_K_ADDRESS);
  bool is_address = has_memory(op) || op == PLAIT_K_OFFSET;
  bool is_void = op == PLAIT_K_STORE || op == PLAIT_K_BREAK;
  plait_read_require(in, is_address == (type == PLAIT_K_ADDRESS) && is_void == !type,
                     "a node's type does not suit its op");
  plait_read_require(in, op != PLAIT_K_TASK && op != PLAIT_K_LANE, "the kernel is scheduled");

  int lanes = (int)plait_read_int(in, 1, 1);
  plait_node draft = plait_node_draft(op, type, lanes, operands.count, operands.items);
  draft.immediate = plait_read_any_int(in);
  if (plait_ktype_is_integer(type)) {
    draft.low = plait_read_int(in, draft.low, draft.high);
    draft.high = plait_read_int(in, draft.low, draft.high);
  }
  read_details(in, &draft);
  return plait_node_append(r->b, &draft, r->b->block);
}

static bool is_extent(const plait_node *node) {
  return plait_node_is_const(node) && node->immediate >= 0 && node->immediate <= LARGEST_SIZE;
}

static plait_node *begin_control(reader *r, plait_kopcode op, plait_nodes operands) {
  plait_loop_kind kind = (plait_loop_kind)plait_read_int(&r->in, 0, PLAIT_LOOP_GRID);
  int64_t step = plait_read_int(&r->in, op == PLAIT_K_LOOP, LARGEST_SIZE);
  plait_node **x = operands.items;
  if (op == PLAIT_K_WHILE) return plait_k_begin_while(r->b, operands.count, x);

  plait_read_require(&r->in, op == PLAIT_K_IF ? operands.count == 1 : operands.count >= 2,
                     "the number of operands is wrong");
  if (op == PLAIT_K_IF) return plait_k_begin_if(r->b, x[0]);
  if (op == PLAIT_K_REDUCE) {
    return plait_k_begin_reduce(r->b, x[0], x[1], operands.count - 2, x + 2);
  }
  plait_read_require(&r->in, kind == PLAIT_LOOP_SEQUENTIAL || operands.count == 2,
                     "a parallel loop carries values");
  plait_read_require(&r->in, kind != PLAIT_LOOP_GRID || (is_extent(x[0]) && is_extent(x[1])),
                     "a grid loop is not of a fixed size");
  return plait_k_begin_loop(r->b, kind, x[0], x[1], step, operands.count - 2, x + 2);
}

static plait_nodes read_block(reader *r);

static void read_control(reader *r, plait_kopcode op, plait_nodes operands) {
  plait_read_require(&r->in, r->b->block->depth < DEEPEST_BLOCK, "blocks nest too deeply");
  plait_node *node = begin_control(r, op, operands);
  plait_nodes yields = read_block(r);
  if (op == PLAIT_K_IF || op == PLAIT_K_REDUCE) {
    plait_k_next_block(r->b, yields.count, yields.items);
    yields = read_block(r);
  }
  plait_k_end(r->b, yields.count, yields.items);
  define(r, node->control->results);
}

/* Fills the open block, and returns what it yields. */
static plait_nodes read_block(reader *r) {
  define(r, r->b->block->parameters);
  for (;;) {
    plait_kopcode op = (plait_kopcode)plait_read_int(&r->in, 0, PLAIT_K_OP_COUNT - 1);
    plait_nodes operands = read_uses(r);
    if (op == PLAIT_K_CONST) return require_no_address(r, operands);
    if (plait_node_is_control(&(plait_node){op})) {
      read_control(r, op, require_no_address(r, operands));
    } else {
      plait_node *node = read_plain(r, op, operands);
      PLAIT_PUSH(r->in.arena, r->defined, node);
    }
  }
}

plait_kernel *plait_kernel_restore(plait_arena *arena, const char *name, plait_bytes fingerprint) {
  reader r = {{arena, fingerprint}, plait_kbuilder_create(arena, name)};
  plait_kernel *kernel = r.b->kernel;
  kernel->buffer_count = (int)plait_read_int(&r.in, 0, INT32_MAX);
  kernel->task_count = plait_read_int(&r.in, 1, 1);
  plait_read_require(&r.in, !read_block(&r).count, "the kernel's body yields values");
  plait_read_end(&r.in);

  plait_status status = plait_kernel_verify(arena, kernel, false);
  if (status) plait_arena_unwind(arena, status);
  return kernel;
}
