/* The handle of an executable, and PJRT's questions about it. */
#include <string.h>

#include "base/heap.h"
#include "pjrt/ffi.h"
#include "pjrt/messages.h"
#include "pjrt/plugin.h"
#include "pjrt/shardings.h"

static void release(pjrt_executable *handle) {
  if (!handle || !plait_reference_drop(&handle->references)) return;
  plait_executable_destroy(handle->executable);
  plait_arena_destroy(handle->arena);
  pthread_mutex_destroy(&handle->lock);
  plait_free(handle);
}

static struct pjrt_signature describe(plait_arena *arena, const plait_shape *shapes,
                                      const plait_format *formats, size_t count) {
  pjrt_layout_handle *layouts = PLAIT_NEW_ARRAY(arena, pjrt_layout_handle, count);
  struct pjrt_signature signature = {
      .memory_kinds = PLAIT_NEW_ARRAY(arena, const char *, count),
      .memory_kind_sizes = PLAIT_NEW_ARRAY(arena, size_t, count),
      .layouts = PLAIT_NEW_ARRAY(arena, const pjrt_layout_handle *, count),
      .types = PLAIT_NEW_ARRAY(arena, int, count),
      .ranks = PLAIT_NEW_ARRAY(arena, size_t, count),
  };
  PLAIT_LIST(int64_t) dims = {0};
  for (size_t i = 0; i < count; i++) {
    plait_shape shape = plait_pjrt_visible_shape(shapes[i]);
    signature.memory_kinds[i] = plait_memory_kind_names[formats[i].memory];
    signature.memory_kind_sizes[i] = strlen(signature.memory_kinds[i]);
    layouts[i] = (pjrt_layout_handle){false, shapes[i].rank, formats[i].layout};
    signature.layouts[i] = &layouts[i];
    signature.types[i] = plait_pjrt_type(shape.element);
    signature.ranks[i] = (size_t)shape.rank;
    for (int d = 0; d < shape.rank; d++) PLAIT_PUSH(arena, dims, shape.dims[d]);
  }
  signature.dims = dims.items;
  return signature;
}

static void add_shardings(pjrt_executable *handle, struct pjrt_signature *signature,
                          const plait_shape *shapes, const plait_sharding *shardings,
                          size_t count) {
  if (!shardings || !count) return; /* jaxlib refuses an empty list, but accepts none */
  signature->shardings = PLAIT_NEW_ARRAY(handle->arena, const char *, count);
  signature->sharding_sizes = PLAIT_NEW_ARRAY(handle->arena, size_t, count);
  for (size_t i = 0; i < count; i++) {
    pjrt_string message = plait_pjrt_write_sharding(handle->arena, &shardings[i], shapes[i].rank,
                                                    handle->info.partition_count);
    signature->shardings[i] = message.data;
    signature->sharding_sizes[i] = message.size;
  }
}

static void add_devices(pjrt_executable *handle) {
  if (handle->info.options->is_portable) return;
  size_t count = handle->device_count = handle->info.local_device_count;
  int partitions = handle->info.partition_count;
  handle->assignment = plait_pjrt_write_assignment(handle->arena, handle->executable);
  handle->devices = PLAIT_NEW_ARRAY(handle->arena, pjrt_device *, count);
  handle->logical_ids = PLAIT_NEW_ARRAY(handle->arena, struct pjrt_logical_id, count);
  PLAIT_EACH (instance, handle->executable->instances) {
    int position = instance.seat.position;
    handle->devices[instance_at] = handle->client->devices[instance.executor->id];
    handle->logical_ids[instance_at] =
        (struct pjrt_logical_id){position / partitions, position % partitions};
  }
}

static plait_status prepare_answers(plait_arena *arena, void *context) {
  pjrt_executable *handle = context;
  plait_executable_info *info = &handle->info;
  const plait_program *program = handle->executable->program;
  info->struct_size = sizeof *info;
  plait_executable_describe(handle->executable, info);
  handle->fingerprint =
      plait_pjrt_string(plait_arena_printf(arena, "%016" PRIx64, info->fingerprint));
  handle->parameters =
      describe(arena, info->parameters, info->parameter_formats, info->parameter_count);
  handle->results = describe(arena, info->results, info->result_formats, info->result_count);
  add_shardings(handle, &handle->parameters, info->parameters, program->parameter_shardings,
                info->parameter_count);
  add_shardings(handle, &handle->results, info->results, program->result_shardings,
                info->result_count);
  add_devices(handle);
  return NULL;
}

plait_status plait_pjrt_executable_adopt(pjrt_client *client, plait_executable *executable,
                                         pjrt_executable **handle) {
  pjrt_executable *made = plait_malloc(sizeof *made);
  if (!made) {
    plait_executable_destroy(executable);
    return plait_out_of_memory();
  }
  *made = (pjrt_executable){1, executable, client, .arena = plait_arena_create(),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
  plait_status status =
      made->arena ? plait_arena_run(made->arena, prepare_answers, made) : plait_out_of_memory();
  if (status) {
    release(made);
  } else {
    *handle = made;
  }
  return status;
}

/* Questions */

typedef struct {
  pjrt_header header;
  pjrt_executable *handle;
  union {
    bool boolean;
    size_t size;
    pjrt_executable *executable;
    pjrt_string string;
    pjrt_serialized serialized;
    pjrt_list list;
    struct {
      size_t count;
      const void *items;
      const size_t *sizes;
    } lists;
  };
} question;

static plait_status destroy(void *raw) {
  release(((question *)raw)->handle);
  return NULL;
}

static plait_status get_executable(void *raw) {
  question *args = raw;
  plait_reference_add(&args->handle->references);
  args->executable = args->handle;
  return NULL;
}

static plait_status delete_executable(void *raw) {
  ((question *)raw)->handle->is_deleted = true;
  return NULL;
}

static plait_status is_deleted(void *raw) {
  question *args = raw;
  args->boolean = args->handle->is_deleted;
  return NULL;
}

static plait_status name(void *raw) {
  question *args = raw;
  args->string = plait_pjrt_string(args->handle->info.name);
  return NULL;
}

static plait_status fingerprint(void *raw) {
  question *args = raw;
  args->string = args->handle->fingerprint;
  return NULL;
}

static plait_status replica_count(void *raw) {
  question *args = raw;
  args->size = (size_t)args->handle->info.replica_count;
  return NULL;
}

static plait_status partition_count(void *raw) {
  question *args = raw;
  args->size = (size_t)args->handle->info.partition_count;
  return NULL;
}

static plait_status result_count(void *raw) {
  question *args = raw;
  args->size = args->handle->info.result_count;
  return NULL;
}

static plait_status code_size(void *raw) {
  question *args = raw;
  args->size = args->handle->info.device_memory.code_bytes;
  return NULL;
}

static plait_status devices(void *raw) {
  question *args = raw;
  args->list = (pjrt_list){args->handle->devices, args->handle->device_count};
  return NULL;
}

static plait_status logical_ids(void *raw) {
  question *args = raw;
  args->list = (pjrt_list){args->handle->logical_ids, args->handle->device_count};
  return NULL;
}

static plait_status device_assignment(void *raw) {
  question *args = raw;
  args->serialized = (pjrt_serialized){args->handle->assignment, NULL, plait_pjrt_free_nothing};
  return NULL;
}

static plait_status result_types(void *raw) {
  question *args = raw;
  args->list = (pjrt_list){args->handle->results.types, args->handle->info.result_count};
  return NULL;
}

static plait_status answer_lists(question *args, size_t count, const void *items,
                                 const size_t *sizes) {
  args->lists.count = count;
  args->lists.items = items;
  args->lists.sizes = sizes;
  return NULL;
}

static plait_status result_dimensions(void *raw) {
  const pjrt_executable *handle = ((question *)raw)->handle;
  return answer_lists(raw, handle->info.result_count, handle->results.dims, handle->results.ranks);
}

static plait_status result_memory_kinds(void *raw) {
  const pjrt_executable *handle = ((question *)raw)->handle;
  return answer_lists(raw, handle->info.result_count, handle->results.memory_kinds,
                      handle->results.memory_kind_sizes);
}

static plait_status parameter_memory_kinds(void *raw) {
  const pjrt_executable *handle = ((question *)raw)->handle;
  return answer_lists(raw, handle->info.parameter_count, handle->parameters.memory_kinds,
                      handle->parameters.memory_kind_sizes);
}

static plait_status parameter_shardings(void *raw) {
  const pjrt_executable *handle = ((question *)raw)->handle;
  return answer_lists(raw, handle->info.parameter_count, handle->parameters.shardings,
                      handle->parameters.sharding_sizes);
}

static plait_status result_shardings(void *raw) {
  const pjrt_executable *handle = ((question *)raw)->handle;
  return answer_lists(raw, handle->info.result_count, handle->results.shardings,
                      handle->results.sharding_sizes);
}

enum { SHARDINGS_EXTENSION = 19 };
const pjrt_shardings_extension plait_pjrt_shardings_extension = {
    {sizeof(pjrt_shardings_extension), SHARDINGS_EXTENSION, &plait_pjrt_ffi_extension.base},
    parameter_shardings,
    result_shardings};

typedef struct {
  size_t code, arguments, outputs, aliased, temporary;
} memory_sizes;

static memory_sizes sizes_of(plait_memory_stats stats) {
  return (memory_sizes){stats.code_bytes + stats.constant_bytes, stats.parameter_bytes,
                        stats.result_bytes, stats.donated_bytes, stats.scratch_bytes};
}

static plait_status memory_stats(void *raw) {
  struct stats_args {
    pjrt_header header;
    pjrt_executable *handle;
    memory_sizes device, host;
    size_t peak, total;
  } *args = raw;
  size_t start = offsetof(struct stats_args, device);
  memset((uint8_t *)args + start, 0, args->header.struct_size - start);

  const plait_executable_info *info = &args->handle->info;
  args->device = sizes_of(info->device_memory);
  if (PJRT_HAS(args, host)) args->host = sizes_of(info->host_memory);
  size_t peak = info->device_memory.peak_bytes;
  if (PJRT_HAS(args, peak)) args->peak = peak;
  if (PJRT_HAS(args, total)) args->total = peak + args->device.code;
  return NULL;
}

void plait_pjrt_add_executable_calls(pjrt_call **calls) {
  calls[PJRT_LoadedExecutable_Fingerprint] = fingerprint;
  calls[PJRT_LoadedExecutable_Destroy] = destroy;
  calls[PJRT_LoadedExecutable_GetExecutable] = get_executable;
  calls[PJRT_LoadedExecutable_Delete] = delete_executable;
  calls[PJRT_LoadedExecutable_IsDeleted] = is_deleted;
  calls[PJRT_LoadedExecutable_AddressableDevices] = devices;
  calls[PJRT_LoadedExecutable_AddressableDeviceLogicalIds] = logical_ids;
  calls[PJRT_LoadedExecutable_GetDeviceAssignment] = device_assignment;
  calls[PJRT_Executable_Destroy] = destroy;
  calls[PJRT_Executable_Name] = name;
  calls[PJRT_Executable_Fingerprint] = fingerprint;
  calls[PJRT_Executable_NumReplicas] = replica_count;
  calls[PJRT_Executable_NumPartitions] = partition_count;
  calls[PJRT_Executable_NumOutputs] = result_count;
  calls[PJRT_Executable_SizeOfGeneratedCodeInBytes] = code_size;
  calls[PJRT_Executable_OutputElementTypes] = result_types;
  calls[PJRT_Executable_OutputDimensions] = result_dimensions;
  calls[PJRT_Executable_OutputMemoryKinds] = result_memory_kinds;
  calls[PJRT_Executable_ParameterMemoryKinds] = parameter_memory_kinds;
  calls[PJRT_Executable_GetCompiledMemoryStats] = memory_stats;
}
