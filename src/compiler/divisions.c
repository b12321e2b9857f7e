/* The answers follow each other in the order of their calls in the inlined program. docs/format.md
 * has their encoding. */
#include "compiler/divisions.h"

#include <string.h>

#include "base/hash.h"
#include "base/wire.h"
#include "import/import.h"
#include "ir/fingerprint.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

static plait_status import_body(const plait_module *outer, plait_bytes program,
                                plait_module **body) {
  *body = NULL;
  if (!program.size) return NULL;
  plait_device_counts counts = {outer->replica_count, outer->partition_count};
  PLAIT_TRY_IN(plait_import_for(outer->arena, program, counts, body), "its partitioned form");
  return plait_inline(*body);
}

/* Partitioning the body, whose tensors are all whole, only clears away its annotations. */
static plait_block *adopt_body(plait_module *module, plait_module *body) {
  if (!body) return NULL;
  plait_partition_module(body, (plait_open_ends){0}, NULL, module->arena, NULL);
  return plait_block_clone(module, body->main->body);
}

/* Asking */

typedef struct {
  plait_call_divider base;
  const plait_call_owner *owner;
  plait_text answers;
} inquirer;

static void write_shardings(plait_text *out, const plait_sharding *shardings, int count) {
  plait_write_int(out, count);
  for (int i = 0; i < count; i++) plait_write_tiling(out, &shardings[i]);
}

static bool owner_knows(plait_call_divider *base, const char *target) {
  return ((inquirer *)base)->owner->knows(target);
}

static plait_status ask_owner(plait_call_divider *base, plait_module *module,
                              plait_divided_call *call) {
  inquirer *self = (inquirer *)base;
  plait_bytes program = {0};
  PLAIT_TRY(self->owner->divide(module, call, &program));
  plait_write_string(&self->answers, plait_op_string(call->op, PLAIT_ATTR_CALL_TARGET_NAME));
  write_shardings(&self->answers, call->operands, call->op->operands.count);
  write_shardings(&self->answers, call->results, call->op->results.count);
  plait_write_blob(&self->answers, program);

  plait_module *body;
  PLAIT_TRY(import_body(module, program, &body));
  call->body = adopt_body(module, body);
  return NULL;
}

plait_status plait_ask_for_divisions(plait_arena *arena, const plait_call_owner *owner,
                                     plait_recipe *recipe) {
  plait_module *module;
  plait_device_counts counts = {recipe->options.replica_count, recipe->options.partition_count};
  PLAIT_TRY(plait_import_for(arena, recipe->source, counts, &module));
  if (module->partition_count == 1) return NULL;
  PLAIT_TRY(plait_inline(module));
  PLAIT_TRY(plait_simplify_indices(module));

  inquirer self = {{owner_knows, ask_owner}, owner, {arena}};
  plait_open_ends open = {recipe->open_parameters, recipe->open_results};
  plait_partition_module(module, open, &self.base, arena, NULL);
  recipe->divisions = plait_text_bytes(&self.answers);
  return NULL;
}

/* Repeating */

typedef PLAIT_LIST(plait_sharding) sharding_list;

typedef struct {
  const char *target;
  sharding_list operands, results;
  plait_module *body;
} answer;

typedef struct {
  plait_call_divider base;
  PLAIT_LIST(answer) answers;
  int next;
} repeater;

static bool has_answered(plait_call_divider *base, const char *target) {
  PLAIT_EACH (given, ((repeater *)base)->answers) {
    if (!strcmp(given.target, target)) return true;
  }
  return false;
}

static bool take_shardings(sharding_list given, plait_values values, plait_sharding *shardings) {
  if (given.count != values.count) return false;
  PLAIT_EACH (sharding, given) {
    int count = sharding.digits.count;
    if (count && sharding.dims[count - 1] >= values.items[sharding_at]->shape.rank) return false;
    shardings[sharding_at] = sharding;
  }
  return true;
}

static plait_status repeat_answer(plait_call_divider *base, plait_module *module,
                                  plait_divided_call *call) {
  repeater *self = (repeater *)base;
  const answer *given =
      self->next < self->answers.count ? &self->answers.items[self->next++] : NULL;
  const char *target = plait_op_string(call->op, PLAIT_ATTR_CALL_TARGET_NAME);
  if (!given || strcmp(given->target, target) != 0 ||
      !take_shardings(given->operands, call->op->operands, call->operands) ||
      !take_shardings(given->results, call->op->results, call->results)) {
    return plait_errorf(PLAIT_DATA_LOSS, "the saved division does not fit it");
  }
  call->body = adopt_body(module, given->body);
  return NULL;
}

static sharding_list read_shardings(plait_reader *in, const plait_module *module, uint64_t *hash) {
  sharding_list list = {0};
  const uint8_t *start = in->rest.data;
  for (int left = plait_read_length(in); left > 0; left--)
    PLAIT_PUSH(in->arena, list, plait_read_tiling(in, PLAIT_MAX_RANK, module->partition_count));
  *hash = plait_hash_bytes(*hash, start, (size_t)(in->rest.data - start));
  return list;
}

static bool forget_configuration(plait_builder *b, plait_op *op) {
  if (op->code == PLAIT_OP_CUSTOM_CALL &&
      has_answered(b->context, plait_op_string(op, PLAIT_ATTR_CALL_TARGET_NAME)))
    plait_op_set(b->module, op, PLAIT_ATTR_BACKEND_CONFIG, plait_attr_string(""));
  return false;
}

plait_status plait_read_divisions(plait_module *module, plait_bytes divisions, uint64_t *hash,
                                  plait_call_divider **divider) {
  *divider = NULL;
  if (!divisions.size) return NULL;
  repeater *self = PLAIT_NEW(module->arena, repeater);
  self->base = (plait_call_divider){has_answered, repeat_answer};
  for (plait_reader in = {module->arena, divisions}; in.rest.size;) {
    answer given = {plait_read_string(&in)};
    given.operands = read_shardings(&in, module, hash);
    given.results = read_shardings(&in, module, hash);
    PLAIT_TRY(import_body(module, plait_read_blob(&in), &given.body));
    if (given.body) *hash = plait_hash_mix(*hash, plait_module_fingerprint(given.body));
    PLAIT_PUSH(module->arena, self->answers, given);
  }
  PLAIT_EACH (function, module->functions)
    plait_rewrite(module, function->body, forget_configuration, self);
  *divider = &self->base;
  return NULL;
}
