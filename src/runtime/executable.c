#include "runtime/executable.h"

#include "runtime/cliques/clique.h"
#include "runtime/launch.h"

/* The stages of thunks */

typedef struct {
  plait_executable *executable;
  const plait_instance *instance;
} staging;

static plait_status prepare_thunk(plait_thunk **place, void *context) {
  const staging *on = context;
  const plait_thunk *thunk = *place;
  if (thunk->vtable->prepare) {
    thunk->vtable->prepare(thunk, &on->instance->seat, &on->executable->requests);
  }
  return NULL;
}

static plait_status initialize_thunk(plait_thunk **place, void *context) {
  const plait_instance *instance = ((staging *)context)->instance;
  const plait_thunk *thunk = *place;
  if (!thunk->vtable->initialize) return NULL;
  void *state = instance->state + thunk->state_offset;
  return plait_thunk_blame(thunk, thunk->vtable->initialize(thunk, &instance->seat, state));
}

static plait_status release_thunk(plait_thunk **place, void *context) {
  const plait_instance *instance = ((staging *)context)->instance;
  const plait_thunk *thunk = *place;
  if (thunk->vtable->release) {
    thunk->vtable->release(instance->seat.device, instance->state + thunk->state_offset);
  }
  return NULL;
}

static plait_status run_stage(plait_executable *executable, plait_thunk_visitor *stage) {
  for (int i = 0; i < executable->instances.count; i++) {
    staging on = {executable, &executable->instances.items[i]};
    PLAIT_TRY(plait_thunk_visit(&executable->program->root, stage, &on));
  }
  return NULL;
}

/* Loading */

/* Without a list, position i is device i. */
static plait_status assign_devices(plait_executable *made, int origin) {
  const plait_compile_options *options = &made->recipe.options;
  plait_program *program = made->program;
  int count = program->replica_count * program->partition_count;
  if (options->devices && options->device_count != (size_t)count) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the program is for %d devices, but was given %zu",
                        count, options->device_count);
  }
  if (options->is_portable && count > 1) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "a program for %d devices cannot be portable",
                        count);
  }

  int available = made->client ? made->client->device_count : PLAIT_MAX_DEVICES;
  int *devices = PLAIT_NEW_ARRAY(program->arena, int, count);
  bool *is_taken = PLAIT_NEW_ARRAY(program->sources.arena, bool, available);
  for (int position = 0; position < count; position++) {
    int64_t device = (int64_t)origin + (options->devices ? options->devices[position] : position);
    if (device < 0 || device >= available) {
      return plait_errorf(PLAIT_INVALID_ARGUMENT,
                          "the program needs device %" PRId64 ", but there are %d", device,
                          available);
    }
    if (is_taken[device]) {
      return plait_errorf(PLAIT_INVALID_ARGUMENT, "device %" PRId64 " is assigned twice", device);
    }
    is_taken[device] = true;
    devices[position] = (int)device;
  }
  made->devices = devices;
  return NULL;
}

static plait_status find_slices(plait_executable *made) {
  const plait_client *client = made->client;
  int *sizes = PLAIT_NEW_ARRAY(made->program->arena, int, client->process_count);
  size_t count = 0;
  for (int device = 0; device < client->device_count; device++) {
    count += !sizes[client->places[device].slice]++;
  }
  plait_slice_config compiled = made->recipe.options.slices;
  made->slices = (plait_slice_config){sizes, count};
  return compiled.count ? plait_slices_check(compiled, made->slices) : NULL;
}

static void add_instance(plait_executable *made, const int *devices, int position) {
  plait_program *program = made->program;
  plait_executor *executor = plait_client_executor(made->client, devices[position]);
  if (!executor) return;
  plait_instance instance = {
      .seat = {made->client, executor->device, devices, position, program->replica_count,
               program->partition_count, plait_clique_requests_create(program->arena)},
      .executor = executor,
      .state = PLAIT_NEW_ARRAY(program->arena, uint8_t, program->state_size),
  };
  made->instance_devices[made->instances.count] = executor->id;
  PLAIT_PUSH(program->arena, made->instances, instance);
}

/* A portable program has an instance on every local device, each of which is alone. */
static void seat_instances(plait_executable *made) {
  const plait_client *client = made->client;
  plait_program *program = made->program;
  made->instance_devices = PLAIT_NEW_ARRAY(program->arena, int, client->local_count);
  if (made->recipe.options.is_portable) {
    for (int i = 0; i < client->local_count; i++) add_instance(made, &client->executors[i].id, 0);
    return;
  }
  for (int position = 0; position < program->replica_count * program->partition_count; position++) {
    add_instance(made, made->devices, position);
  }
}

static plait_status upload_constants(const plait_program *program, plait_instance *instance) {
  plait_executor *executor = instance->executor;
  PLAIT_TRY(
      plait_allocation_create(executor, (size_t)program->constants_size, &instance->constants));

  plait_stream *stream;
  PLAIT_TRY(plait_executor_borrow_stream(executor, &stream));
  plait_status status = NULL;
  PLAIT_EACH (constant, program->sources.constants) {
    uint8_t *to = (uint8_t *)instance->constants->address + constant.offset;
    status = executor->device->vtable->copy(stream, PLAIT_HOST_TO_DEVICE, to, constant.bytes.data,
                                            constant.bytes.size);
    if (status) break;
  }
  return plait_executor_return_stream(executor, stream, status);
}

/* Devices that share the host's memory share one copy. */
static plait_status place_constants(plait_executable *made) {
  plait_instance *instances = made->instances.items;
  for (int i = 0; i < made->instances.count; i++) {
    if (i && instances[i].seat.device->shares_host_memory) {
      instances[i].constants = plait_allocation_retain(instances[0].constants);
    } else {
      PLAIT_TRY_IN(upload_constants(made->program, &instances[i]), "the program's constants");
    }
  }
  return NULL;
}

static void give_default_formats(plait_program *program) {
  if (!program->parameter_formats) {
    program->parameter_formats =
        PLAIT_NEW_ARRAY(program->arena, plait_format, program->parameters.count);
  }
  if (!program->result_formats) {
    program->result_formats = PLAIT_NEW_ARRAY(program->arena, plait_format, program->results.count);
  }
}

static plait_status load_kernels(plait_device *device, const plait_program_sources *sources,
                                 plait_dump *dump, plait_kernel_set **loaded) {
  plait_kernel *const *kernels = sources->kernels.items;
  int count = sources->kernels.count;
  if (!sources->code.size || !device->vtable->reload) {
    return device->vtable->load(device, sources->arena, kernels, count, dump, loaded);
  }
  return device->vtable->reload(device, sources->arena, kernels, count, sources->code, dump,
                                loaded);
}

plait_status plait_executable_assemble(plait_destination to, plait_program *program,
                                       const plait_recipe *recipe, plait_dump *dump,
                                       plait_executable **executable) {
  if (to.client) PLAIT_TRY(plait_check_not_forked(to.client->forks));
  PLAIT_DUMP_STAGE(dump, "thunks", plait_program_print, program);
  PLAIT_TRY(plait_program_verify(program));
  give_default_formats(program);
  plait_settings settings;
  PLAIT_TRY(plait_settings_read(&recipe->options, &settings));

  plait_device *device = to.client ? to.client->executors[0].device : to.stand_in;
  plait_executable *made = PLAIT_NEW(program->arena, plait_executable);
  *made = (plait_executable){
      .references = 1,
      .client = to.client,
      .device = device,
      .program = program,
      .recipe = plait_recipe_copy(program->arena, recipe),
      .thunk_count = plait_thunk_number(program->root),
      .last_nanoseconds = INT64_MAX,
      .inline_nanoseconds = settings.inline_milliseconds * 1e6,
  };
  PLAIT_TRY(assign_devices(made, to.origin));
  if (to.client) {
    PLAIT_TRY(find_slices(made));
    seat_instances(made);
    plait_client_retain(to.client);
  }
  plait_arena_detach(program->arena);
  *executable = made;

  PLAIT_TRY(load_kernels(device, &program->sources, dump, &made->kernels));
  PLAIT_TRY(place_constants(made));
  program->sources = (plait_program_sources){0};

  PLAIT_TRY(run_stage(made, prepare_thunk));
  PLAIT_TRY(run_stage(made, initialize_thunk));
  PLAIT_EACH (instance, made->instances) {
    PLAIT_TRY(plait_cliques_initialize(&instance.seat, &made->requests));
  }
  if (made->requests.has_new_cliques) PLAIT_TRY(plait_launch_forming(made));
  plait_dump_time(dump, "initialize");
  return NULL;
}

plait_executable *plait_executable_retain(plait_executable *executable) {
  plait_reference_add(&executable->references);
  return executable;
}

void plait_executable_destroy(plait_executable *executable) {
  if (!executable || !plait_reference_drop(&executable->references)) return;
  plait_client *client = executable->client;
  plait_device *device = executable->device;
  run_stage(executable, release_thunk);
  if (executable->kernels) device->vtable->unload(executable->kernels);
  PLAIT_EACH (instance, executable->instances) plait_allocation_release(instance.constants);
  if (executable->analysis) plait_arena_destroy(executable->analysis->arena);
  plait_arena_destroy(executable->program->arena);
  if (client) {
    plait_client_release(client);
  } else {
    device->vtable->destroy(device);
  }
}
