/* plait_execute(): checks the call, and takes tuples apart and puts them together around it. */
#include "base/format.h"
#include "base/heap.h"
#include "base/needed.h"
#include "base/versioned.h"
#include "runtime/launch.h"

/* Options */

static plait_status check_channels(const plait_channel *channels, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (channels[i].callback) continue;
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the callback of channel %" PRId64 " is NULL",
                        channels[i].id);
  }
  return NULL;
}

static plait_status check_kept(const plait_program *program, const plait_execute_options *options) {
  for (size_t i = 0; i < options->kept_argument_count; i++) {
    int64_t position = options->kept_arguments[i];
    if (position >= 0 && position < program->parameters.count) continue;
    return plait_errorf(PLAIT_INVALID_ARGUMENT,
                        "there is no argument %" PRId64 " to keep, among %d", position,
                        program->parameters.count);
  }
  return NULL;
}

static plait_status check_options(const plait_executable *executable,
                                  const plait_execute_options *options) {
  if ((options->kept_argument_count && !options->kept_arguments) ||
      (options->send_count && !options->sends) || (options->receive_count && !options->receives) ||
      (options->user_data_count && !options->user_data)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "a list in the options has a count, but is NULL");
  }
  if ((unsigned)options->mode > PLAIT_ASYNCHRONOUS) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no execute mode %d", (int)options->mode);
  }
  if (options->arguments_are_tupled && !executable->recipe.options.parameters_are_tupled) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT,
                        "the arguments are tupled, but it was not compiled for tupled parameters");
  }
  PLAIT_TRY(check_kept(executable->program, options));
  PLAIT_TRY(check_channels(options->sends, options->send_count));
  PLAIT_TRY(check_channels(options->receives, options->receive_count));
  return plait_slices_check(executable->recipe.options.slices, options->slices);
}

static plait_status choose_instances(plait_invocation *call) {
  const plait_executable *executable = call->executable;
  if (!executable->client) {
    const char *target = executable->recipe.options.target;
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "the executable was compiled %s%s, and has not been loaded",
                        target ? "for the target " : "without a client", target ? target : "");
  }
  call->instances = executable->instances.items;
  call->instance_count = executable->instances.count;
  if (!executable->recipe.options.is_portable) return NULL;

  plait_executor *executor;
  PLAIT_TRY(plait_client_find_executor(executable->client, call->options.device, &executor));
  call->instances += executor - executable->client->executors;
  call->instance_count = 1;
  return NULL;
}

/* Arguments */

typedef struct {
  plait_shape shape;
  const int *layout;
} tensor_type;

static const char *type_string(plait_arena *arena, tensor_type type) {
  plait_text text = {arena};
  plait_shape_print(type.shape, &text);
  if (type.layout) {
    plait_text_printf(&text, " in the layout ");
    plait_layout_print(type.shape.rank, type.layout, &text);
  }
  return plait_text_string(&text);
}

static plait_status describe_mismatch(plait_arena *arena, void *context) {
  const tensor_type *types = context;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the program takes %s, but was given %s",
                      type_string(arena, types[0]), type_string(arena, types[1]));
}

static bool suits(const plait_invocation *call, tensor_type wanted, const plait_buffer *buffer) {
  if (call->options.checks_only_sizes || wanted.shape.element == PLAIT_TOKEN) {
    return plait_shape_bytes(buffer->shape) == plait_shape_bytes(wanted.shape);
  }
  return plait_shape_equal(buffer->shape, wanted.shape) &&
         plait_layout_equal(wanted.shape.rank, buffer->format.layout, wanted.layout);
}

static plait_status check_argument(const plait_invocation *call, const plait_executor *executor,
                                   tensor_type wanted, const plait_buffer *buffer) {
  if (!buffer) return plait_errorf(PLAIT_INVALID_ARGUMENT, "it is NULL");
  if (buffer->members) return plait_buffer_tuple_error();
  if (buffer->executor != executor) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "it is not on device %d of this client",
                        executor->id);
  }
  if (suits(call, wanted, buffer)) return NULL;

  tensor_type types[] = {wanted, {buffer->shape, buffer->format.layout}};
  return plait_with_arena(describe_mismatch, types);
}

static plait_status check_arguments(const plait_invocation *call) {
  const plait_program *program = call->executable->program;
  plait_buffer *const *next = call->arguments;
  for (int i = 0; i < call->instance_count; i++) {
    PLAIT_EACH (shape, program->parameters) {
      tensor_type wanted = {shape, program->parameter_formats[shape_at].layout};
      PLAIT_TRY_IN(check_argument(call, call->instances[i].executor, wanted, *next++),
                   "argument %d", shape_at);
    }
  }
  return NULL;
}

static plait_status check_counts(const plait_invocation *call, size_t argument_count,
                                 size_t result_count) {
  const plait_program *program = call->executable->program;
  size_t parameters = call->options.arguments_are_tupled ? 1 : (size_t)program->parameters.count;
  size_t results = call->options.results_are_tupled ? 1 : (size_t)program->results.count;
  parameters *= (size_t)call->instance_count;
  results *= (size_t)call->instance_count;
  if (argument_count == parameters && result_count == results) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT,
                      "the program has %zu parameters and %zu results, but the call %zu and %zu",
                      parameters, results, argument_count, result_count);
}

static plait_status check_lists(plait_buffer *const *arguments, size_t argument_count,
                                plait_buffer *const *results, size_t result_count) {
  if (argument_count) PLAIT_NEED(arguments);
  if (result_count) PLAIT_NEED(results);
  bool are_apart = !argument_count || !result_count ||
                   (uintptr_t)(arguments + argument_count) <= (uintptr_t)results ||
                   (uintptr_t)(results + result_count) <= (uintptr_t)arguments;
  if (are_apart) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the lists of arguments and results overlap");
}

static plait_status launch_checked(const plait_invocation *call, plait_event **done) {
  PLAIT_TRY(check_arguments(call));
  return plait_launch_start(call, done);
}

/* Tuples */

static plait_status untuple_arguments(plait_invocation *call, plait_buffer **flat) {
  size_t count = (size_t)call->executable->program->parameters.count;
  for (int i = 0; i < call->instance_count; i++) {
    const plait_buffer *tuple = call->arguments[i];
    if (!tuple || !tuple->members || tuple->member_count != count) {
      return plait_errorf(PLAIT_INVALID_ARGUMENT, "argument %d is not a tuple of %zu buffers", i,
                          count);
    }
    for (size_t k = 0; k < count; k++) flat[(size_t)i * count + k] = tuple->members[k];
  }
  call->arguments = flat;
  return NULL;
}

/* The tuples come first, since nothing may fail once arguments have been donated. */
static plait_status launch_into_tuples(plait_invocation *call, plait_buffer **flat,
                                       plait_event **done) {
  size_t count = (size_t)call->executable->program->results.count;
  plait_buffer **tuples = call->results;
  plait_status status = NULL;
  for (int i = 0; i < call->instance_count; i++) {
    tuples[i] = plait_tuple_create_empty(count);
    if (!tuples[i]) status = plait_out_of_memory();
  }
  call->results = flat;
  if (!status) status = launch_checked(call, done);

  for (int i = 0; i < call->instance_count; i++) {
    if (status) {
      plait_buffer_destroy(tuples[i]);
      tuples[i] = NULL;
      continue;
    }
    for (size_t k = 0; k < count; k++) {
      tuples[i]->members[k] = *flat++;
      tuples[i]->members[k]->is_member = true;
    }
  }
  return status;
}

static plait_status launch_with_tuples(plait_invocation *call, plait_event **done) {
  const plait_program *program = call->executable->program;
  size_t argument_count = (size_t)call->instance_count * (size_t)program->parameters.count;
  size_t result_count = (size_t)call->instance_count * (size_t)program->results.count;
  plait_buffer **flat = plait_calloc(argument_count + result_count, sizeof *flat);
  if (!flat) return plait_out_of_memory();

  plait_status status = call->options.arguments_are_tupled ? untuple_arguments(call, flat) : NULL;
  if (!status) {
    status = call->options.results_are_tupled
                 ? launch_into_tuples(call, flat + argument_count, done)
                 : launch_checked(call, done);
  }
  plait_free(flat);
  return status;
}

plait_status plait_execute(plait_executable *executable, plait_buffer *const *arguments,
                           size_t argument_count, const plait_execute_options *options,
                           plait_buffer **results, size_t result_count, plait_event **done) {
  PLAIT_NEED(executable);
  plait_invocation call = {.executable = executable, .arguments = arguments, .results = results};
  PLAIT_TRY(plait_versioned_read(options, &call.options, sizeof call.options));
  PLAIT_TRY(check_options(executable, &call.options));
  PLAIT_TRY(choose_instances(&call));
  PLAIT_TRY(check_counts(&call, argument_count, result_count));
  PLAIT_TRY(check_lists(arguments, argument_count, results, result_count));

  bool has_tuples = call.options.arguments_are_tupled || call.options.results_are_tupled;
  return has_tuples ? launch_with_tuples(&call, done) : launch_checked(&call, done);
}
