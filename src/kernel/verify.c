/* Each check returns what is wrong, or NULL. */
#include "kernel/verify.h"

typedef struct {
  const plait_kernel *kernel;
  bool must_be_legal;
  bool *is_visible; /* by id */
} verifier;

#define REQUIRE(condition, problem)   \
  do {                                \
    if (!(condition)) return problem; \
  } while (0)

static bool is_scalar(const plait_node *node, plait_ktype type) {
  return node->type == type && node->lanes == 1;
}

static bool is_number(plait_ktype type) {
  return plait_ktype_is_float(type) || plait_ktype_is_integer(type);
}

static bool is_like(const plait_node *a, const plait_node *b) {
  return a->type == b->type && a->lanes == b->lanes;
}

/* Whether a list, from position `first` on, is like the results of a control node. */
static bool is_like_results(const plait_node *node, plait_node *const *items, int count,
                            int first) {
  if (count - first != node->control->results.count) return false;
  PLAIT_EACH (result, node->control->results) {
    if (!is_like(result, items[first + result_at])) return false;
  }
  return true;
}

static bool takes_type(plait_kopcode op, plait_ktype type) {
  switch (op) {
    case PLAIT_K_SELECT:
      return is_number(type) || type == PLAIT_K_BOOL;
    case PLAIT_K_AND:
    case PLAIT_K_OR:
    case PLAIT_K_XOR:
    case PLAIT_K_NOT:
      return plait_ktype_is_integer(type) || type == PLAIT_K_BOOL;
    case PLAIT_K_ADD:
    case PLAIT_K_SUB:
    case PLAIT_K_MUL:
    case PLAIT_K_DIV:
    case PLAIT_K_NEG:
    case PLAIT_K_ABS:
    case PLAIT_K_MIN:
    case PLAIT_K_MAX:
    case PLAIT_K_EQ:
    case PLAIT_K_NE:
    case PLAIT_K_LT:
    case PLAIT_K_LE:
      return is_number(type);
    case PLAIT_K_FMA:
    case PLAIT_K_SQRT:
    case PLAIT_K_FLOOR:
    case PLAIT_K_CEIL:
    case PLAIT_K_TRUNC:
    case PLAIT_K_ROUND:
    case PLAIT_K_LESSER:
    case PLAIT_K_GREATER:
      return plait_ktype_is_float(type);
    default:
      return plait_kops[op].traits & PLAIT_K_ABSTRACT ? plait_ktype_is_float(type)
                                                      : plait_ktype_is_integer(type);
  }
}

static const char *check_lanewise(const plait_node *node) {
  plait_ktype to = node->type, from = node->operands[node->operand_count - 1]->type;
  for (int i = 0; i < node->operand_count; i++) {
    bool is_condition = node->op == PLAIT_K_SELECT && i == 0;
    REQUIRE(node->operands[i]->lanes == node->lanes, "an operand has other lanes");
    REQUIRE(node->operands[i]->type == (is_condition ? PLAIT_K_BOOL : from),
            "an operand has the wrong type");
  }

  bool fits;
  switch (node->op) {
    case PLAIT_K_CONVERT:
    case PLAIT_K_UCONVERT:
      fits = is_number(from) && is_number(to);
      break;
    case PLAIT_K_BITCAST:
      fits = is_number(from) && is_number(to) && plait_ktype_bytes(from) == plait_ktype_bytes(to);
      break;
    case PLAIT_K_FROM_HALF:
      fits = from == PLAIT_K_I32 && to == PLAIT_K_F32;
      break;
    case PLAIT_K_TO_HALF:
      fits = from == PLAIT_K_F32 && to == PLAIT_K_I32;
      break;
    default:
      fits = takes_type(node->op, from) &&
             to == (plait_node_has_trait(node, PLAIT_K_COMPARES) ? PLAIT_K_BOOL : from);
  }
  return fits ? NULL : "the op does not take these types";
}

static const char *check_access(const plait_node *node) {
  const plait_node *value = node->op == PLAIT_K_LOAD ? node : node->operands[3];
  const plait_node *index = node->operands[1], *mask = node->operands[2];
  int bytes = node->access->bytes;
  REQUIRE(is_scalar(node->operands[0], PLAIT_K_ADDRESS), "the address is not one");
  REQUIRE(index->lanes == 1 ? index->type == PLAIT_K_I64
                            : index->lanes == value->lanes && plait_ktype_is_integer(index->type),
          "the index is neither a scalar i64 nor an integer for each lane");
  REQUIRE(mask->type == PLAIT_K_BOOL && mask->lanes == value->lanes,
          "the mask is not a bool for each lane");
  REQUIRE(is_number(value->type), "the value is not a number");
  REQUIRE(bytes == plait_ktype_bytes(value->type) ||
              (value->type == PLAIT_K_I32 && (bytes == 1 || bytes == 2)),
          "the item size does not suit the type");
  return NULL;
}

static int count_breaks(const plait_kblock *block) {
  int count = 0;
  PLAIT_EACH (node, block->nodes) count += node->op == PLAIT_K_BREAK;
  return count;
}

static const char *check_loop(const plait_node *node) {
  const plait_kblock *body = node->control->blocks[0];
  int bounds = node->op == PLAIT_K_WHILE ? 0 : 2;
  REQUIRE(is_like_results(node, node->operands, node->operand_count, bounds),
          "the initial values are unlike the results");

  if (node->op == PLAIT_K_WHILE) {
    REQUIRE(count_breaks(body) == 1, "there is not exactly one break");
  } else {
    REQUIRE(is_scalar(node->operands[0], PLAIT_K_I64) && is_scalar(node->operands[1], PLAIT_K_I64),
            "the bounds are not scalar i64s");
    REQUIRE(body->parameters.count && is_scalar(body->parameters.items[0], PLAIT_K_I64),
            "the index is not a scalar i64");
  }

  if (node->op == PLAIT_K_REDUCE) {
    const plait_kblock *combine = node->control->blocks[1];
    int count = node->control->results.count;
    REQUIRE(
        combine &&
            is_like_results(node, combine->parameters.items, combine->parameters.count, count) &&
            is_like_results(node, combine->parameters.items, count, 0),
        "block 1 does not take two sets of results");
    return NULL;
  }
  REQUIRE(node->op == PLAIT_K_WHILE || node->control->step > 0, "the step is not positive");
  REQUIRE(is_like_results(node, body->parameters.items, body->parameters.count, bounds / 2),
          "the carried values are unlike the results");
  return NULL;
}

static const char *check_control(const plait_node *node) {
  const plait_control *control = node->control;
  REQUIRE(control->blocks[0], "there is no block");
  for (int i = 0; i < plait_control_block_count(node); i++) {
    const plait_kblock *block = control->blocks[i];
    REQUIRE(block->owner == node && block->parent == node->block &&
                block->depth == node->block->depth + 1,
            "a block does not know its place");
    REQUIRE(is_like_results(node, block->yields.items, block->yields.count, 0),
            "the yields are unlike the results");
  }
  if (node->op != PLAIT_K_IF) return check_loop(node);

  REQUIRE(is_scalar(node->operands[0], PLAIT_K_BOOL), "the condition is not a scalar bool");
  REQUIRE(control->blocks[1], "there is no block 1");
  return NULL;
}

static bool are_indices(const plait_node *node) {
  for (int i = 0; i < node->operand_count; i++) {
    if (!is_scalar(node->operands[i], PLAIT_K_I64)) return false;
  }
  return is_scalar(node, PLAIT_K_I64);
}

/* Of the ops that have no check of their own. */
static bool is_well_formed(const verifier *v, const plait_node *node) {
  const plait_node *x = node->operand_count ? node->operands[0] : node, *owner = node->block->owner;
  int64_t n = node->immediate;
  switch (node->op) {
    case PLAIT_K_BUFFER:
      return !owner && n >= 0 && n < v->kernel->buffer_count;
    case PLAIT_K_LOCAL:
    case PLAIT_K_TABLE:
    case PLAIT_K_TASK:
      return !owner;
    case PLAIT_K_THREAD:
    case PLAIT_K_SHARED:
    case PLAIT_K_BARRIER:
      return v->kernel->thread_count > 0;
    case PLAIT_K_SHUFFLE:
      return v->kernel->thread_count > 0 && is_like(node, x) && is_number(node->type) &&
             is_scalar(node->operands[1], PLAIT_K_I32);
    case PLAIT_K_RESULT:
      return plait_node_is_control(x) && x->block == node->block && n >= 0 &&
             n < x->control->results.count && x->control->results.items[n] == node;
    case PLAIT_K_AFFINE:
      return are_indices(node);
    case PLAIT_K_FLOOR_DIV:
      return are_indices(node) && n > 0;
    case PLAIT_K_SPLAT:
      return is_scalar(x, node->type) && node->lanes > 1;
    case PLAIT_K_LANE:
      return plait_ktype_is_integer(node->type);
    case PLAIT_K_FIRST_LANE:
      return is_scalar(node, x->type) && x->lanes > 1;
    case PLAIT_K_SWAP_LANES:
      return is_like(node, x) && n > 0 && n < node->lanes && !(n & (n - 1));
    case PLAIT_K_ANY_LANE:
      return is_scalar(node, PLAIT_K_BOOL) && x->type == PLAIT_K_BOOL && x->lanes > 1;
    case PLAIT_K_OFFSET:
      return is_scalar(x, PLAIT_K_ADDRESS) && is_scalar(node->operands[1], PLAIT_K_I64);
    case PLAIT_K_BREAK:
      return owner && owner->op == PLAIT_K_WHILE && is_scalar(x, PLAIT_K_BOOL);
    default:
      return false; /* constants and parameters are not among a block's nodes */
  }
}

static bool is_usable(const verifier *v, const plait_node *node) {
  return node && node->id >= 0 && node->id < v->kernel->node_count &&
         (plait_node_is_const(node) || v->is_visible[node->id]);
}

static const char *check_node(const verifier *v, const plait_kblock *block,
                              const plait_node *node) {
  int arity = plait_kops[node->op].operand_count;
  REQUIRE(node->id >= 0 && node->id < v->kernel->node_count && !v->is_visible[node->id],
          "the id is out of range or taken");
  REQUIRE(node->block == block, "it does not know its block");
  REQUIRE(!v->must_be_legal || !plait_node_has_trait(node, PLAIT_K_ABSTRACT), "the op is abstract");
  REQUIRE(arity < 0 || arity == node->operand_count, "the number of operands is wrong");
  REQUIRE(node->type == PLAIT_K_VOID || (node->lanes > 0 && node->lanes <= PLAIT_MAX_LANES &&
                                         !(node->lanes & (node->lanes - 1))),
          "the number of lanes is not allowed");
  for (int i = 0; i < node->operand_count; i++) {
    REQUIRE(is_usable(v, node->operands[i]), "an operand is not defined here");
  }

  if (plait_node_has_trait(node, PLAIT_K_LANEWISE)) return check_lanewise(node);
  if (plait_node_is_control(node)) return check_control(node);
  if (plait_node_is_access(node)) return check_access(node);
  return is_well_formed(v, node) ? NULL : "its operands, type or place do not suit the op";
}

static plait_status report(const plait_node *node, const char *problem) {
  return plait_errorf(PLAIT_INTERNAL, "%s %%%d: %s", plait_kops[node->op].name, node->id, problem);
}

static plait_status verify_block(const verifier *v, const plait_kblock *block) {
  PLAIT_EACH (parameter, block->parameters) v->is_visible[parameter->id] = true;
  PLAIT_EACH (node, block->nodes) {
    const char *problem = check_node(v, block, node);
    if (problem) return report(node, problem);
    for (int i = 0; i < plait_control_block_count(node); i++) {
      PLAIT_TRY(verify_block(v, node->control->blocks[i]));
    }
    v->is_visible[node->id] = true;
  }
  PLAIT_EACH (value, block->yields) {
    if (!is_usable(v, value)) return report(block->owner, "a yield is not defined here");
  }

  PLAIT_EACH (parameter, block->parameters) v->is_visible[parameter->id] = false;
  PLAIT_EACH (node, block->nodes) v->is_visible[node->id] = false;
  return NULL;
}

plait_status plait_kernel_verify(plait_arena *arena, const plait_kernel *kernel,
                                 bool must_be_legal) {
  verifier v = {kernel, must_be_legal, PLAIT_NEW_ARRAY(arena, bool, kernel->node_count)};
  PLAIT_TRY_IN(verify_block(&v, kernel->body), "kernel %s", kernel->name);
  return NULL;
}
