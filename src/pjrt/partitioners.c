#include "pjrt/partitioners.h"

#include <string.h>

#include "base/heap.h"
#include "compiler/divisions.h"
#include "pjrt/messages.h"
#include "pjrt/plugin.h"
#include "pjrt/protobuf.h"
#include "pjrt/shardings.h"

typedef struct {
  pjrt_string shape;
  bool has_sharding;
  pjrt_string sharding;
} described_value;

typedef struct {
  int64_t version;
  void *owner; /* of all that comes back */
  void (*free_owner)(void *owner);
  bool has_error;
  int code;
  pjrt_string message;

  size_t operand_count;
  described_value *operands, result;
  plait_bytes configuration;

  plait_bytes program, *operand_shardings, result_sharding;
} partition_args;

/* More callbacks follow, which propagate shardings for GSPMD. With Shardy, a rule does that. */
typedef struct callbacks {
  int64_t version;
  void *data;
  void (*destroy)(struct callbacks *self);
  void (*partition)(struct callbacks *self, partition_args *args);
} callbacks;

/* The registry. It only grows, at its head, so it is read without a lock. */

typedef struct registration {
  const struct registration *next;
  callbacks *callbacks;
  char target[];
} registration;

static _Atomic(const registration *) partitioners;

static plait_status add_partitioner(void *raw) {
  const struct {
    size_t struct_size;
    pjrt_string target;
    callbacks *callbacks;
  } *args = raw;
  registration *added = plait_malloc(sizeof *added + args->target.size + 1);
  if (!added) return plait_out_of_memory();
  memcpy(added->target, args->target.data, args->target.size);
  added->target[args->target.size] = '\0';
  added->callbacks = args->callbacks;
  added->next = partitioners;
  while (!atomic_compare_exchange_weak(&partitioners, &added->next, added)) {
  }
  return NULL;
}

/* A batched target needs no registering: its call says how many batch dimensions it has. */
enum { PARTITIONER_EXTENSION = 2 };
const pjrt_partitioner_extension plait_pjrt_partitioner_extension = {
    {sizeof(pjrt_partitioner_extension), PARTITIONER_EXTENSION},
    add_partitioner,
    plait_pjrt_do_nothing};

static callbacks *find_callbacks(const char *target) {
  for (const registration *entry = partitioners; entry; entry = entry->next) {
    if (!strcmp(entry->target, target)) return entry->callbacks;
  }
  return NULL;
}

/* Asking a partitioner. It knows tensors by XLA's ShapeProto, and several results as a tuple. */

static described_value describe(const plait_module *module, plait_shape shape,
                                const plait_sharding *sharding) {
  plait_text message = plait_pjrt_shape_message(module->arena, shape);
  return (described_value){
      plait_proto_finish(&message), true,
      plait_pjrt_write_sharding(module->arena, sharding, shape.rank, module->partition_count)};
}

static described_value describe_results(const plait_module *module,
                                        const plait_divided_call *call) {
  plait_values results = call->op->results;
  if (results.count == 1) return describe(module, results.items[0]->shape, call->results);

  pjrt_string *shapes = PLAIT_NEW_ARRAY(module->arena, pjrt_string, results.count);
  pjrt_string *shardings = PLAIT_NEW_ARRAY(module->arena, pjrt_string, results.count);
  PLAIT_EACH (result, results) {
    described_value member = describe(module, result->shape, &call->results[result_at]);
    shapes[result_at] = member.shape;
    shardings[result_at] = member.sharding;
  }
  return (described_value){
      plait_pjrt_write_tuple_shape(module->arena, shapes, results.count), true,
      plait_pjrt_write_tuple_sharding(module->arena, shardings, results.count)};
}

typedef struct {
  const plait_module *module;
  plait_divided_call *call;
  partition_args args;
  plait_bytes program;
} question;

static plait_status read_shardings(const plait_module *module, const plait_bytes *messages,
                                   plait_values values, plait_sharding *shardings) {
  PLAIT_EACH (value, values) {
    PLAIT_TRY(plait_pjrt_read_sharding(module->arena, messages[value_at], value->shape.rank,
                                       module->partition_count, &shardings[value_at]));
  }
  return NULL;
}

static plait_status take_answer(plait_arena *arena, void *context) {
  question *q = context;
  const partition_args *args = &q->args;
  if (args->has_error)
    return plait_pjrt_make_error(args->code, args->message.data, args->message.size);

  const plait_op *op = q->call->op;
  plait_bytes *results = PLAIT_NEW_ARRAY(arena, plait_bytes, op->results.count);
  if (op->results.count == 1) {
    results[0] = args->result_sharding;
  } else {
    PLAIT_TRY(plait_pjrt_read_tuple_sharding(args->result_sharding, results, op->results.count));
  }
  q->program = (plait_bytes){plait_arena_copy(arena, args->program.data, args->program.size, 1),
                             args->program.size};
  PLAIT_TRY(read_shardings(q->module, args->operand_shardings, op->operands, q->call->operands));
  return read_shardings(q->module, results, op->results, q->call->results);
}

static plait_bytes configuration_of(const plait_op *op) {
  const plait_attr *attr = plait_op_find(op, PLAIT_ATTR_BACKEND_CONFIG);
  return (attr->kind == PLAIT_ATTR_IS_STRING ? *attr : plait_attr_string("")).string;
}

static plait_status ask_partitioner(callbacks *partitioner, const plait_module *module,
                                    plait_divided_call *call, plait_bytes *program) {
  plait_values operands = call->op->operands;
  question q = {module, call};
  q.args.operand_count = (size_t)operands.count;
  q.args.operands = PLAIT_NEW_ARRAY(module->arena, described_value, operands.count);
  PLAIT_EACH (operand, operands)
    q.args.operands[operand_at] = describe(module, operand->shape, &call->operands[operand_at]);
  q.args.result = describe_results(module, call);
  q.args.configuration = configuration_of(call->op);

  partitioner->partition(partitioner, &q.args);
  plait_status status = plait_arena_run(module->arena, take_answer, &q);
  if (q.args.free_owner) q.args.free_owner(q.args.owner);
  *program = q.program;
  return status;
}

/* Inspecting. Nothing registers this call: its configuration holds the callback itself. */

static const char inspecting_target[] = "InspectSharding";

typedef struct inspection {
  pjrt_string sharding;
  const char *error;
  void *error_owner;
  void (*free_error)(struct inspection *self);
} inspection;

static plait_status inspect(const plait_module *module, plait_divided_call *call) {
  struct {
    void (*call)(void *data, inspection *args);
    void *data;
  } callback;
  plait_bytes configuration = configuration_of(call->op);
  if (configuration.size != sizeof callback || call->op->operands.count != 1 ||
      call->op->results.count != 1) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "%s needs a callback, an operand and a result",
                        inspecting_target);
  }
  memcpy(&callback, configuration.data, sizeof callback);

  call->results[0] = call->operands[0];
  inspection args = {describe(module, plait_operand(call->op, 0)->shape, call->operands).sharding};
  callback.call(callback.data, &args);
  if (!args.error) return NULL;
  plait_status failure = plait_errorf(PLAIT_UNKNOWN, "inspecting a sharding: %s", args.error);
  args.free_error(&args);
  return failure;
}

static bool knows(const char *target) {
  return find_callbacks(target) || !strcmp(target, inspecting_target);
}

static plait_status divide(const plait_module *module, plait_divided_call *call,
                           plait_bytes *program) {
  callbacks *partitioner = find_callbacks(plait_op_string(call->op, PLAIT_ATTR_CALL_TARGET_NAME));
  return partitioner ? ask_partitioner(partitioner, module, call, program) : inspect(module, call);
}

static bool mentions(plait_bytes source, const char *target) {
  return source.size && memmem(source.data, source.size, target, strlen(target));
}

/* Asking takes an import and a propagation of its own, which most programs are spared. */
plait_status plait_pjrt_ask_partitioners(plait_arena *arena, plait_recipe *recipe) {
  bool may_need_one = mentions(recipe->source, inspecting_target);
  for (const registration *entry = partitioners; entry; entry = entry->next)
    may_need_one |= mentions(recipe->source, entry->target);
  static const plait_call_owner owner = {knows, divide};
  return may_need_one ? plait_ask_for_divisions(arena, &owner, recipe) : NULL;
}
