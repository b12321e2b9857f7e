/* PJRT's questions about a device, its description and its memory. */
#include <stdio.h>
#include <string.h>

#include "pjrt/plugin.h"

void plait_pjrt_describe_device(pjrt_device *device, const char *kind, int id,
                                plait_device_place place) {
  *device = (pjrt_device){
      .kind = kind,
      .id = id,
      .place = place,
      .slice_index = {{sizeof(pjrt_named_value)},
                      plait_pjrt_string("slice_index"),
                      PJRT_VALUE_IS_INT,
                      .integer = place.slice,
                      .count = 1},
  };
  (void)snprintf(device->name, sizeof device->name, "PlaitDevice(id=%d)", id);
}

typedef struct {
  pjrt_header header;
  union {
    pjrt_device *device;
    pjrt_memory *memory;
  };
  union {
    int integer;
    bool boolean;
    void *handle;
    pjrt_string string;
    pjrt_list list;
  };
} question;

static plait_status device_process(void *raw) {
  question *args = raw;
  args->integer = args->device->place.process;
  return NULL;
}

static plait_status is_addressable(void *raw) {
  question *args = raw;
  args->boolean = args->device->executor != NULL;
  return NULL;
}

static plait_status local_id(void *raw) {
  question *args = raw;
  const pjrt_device *device = args->device;
  args->integer = device->executor ? device->id - device->client->client->first_local : -1;
  return NULL;
}

static plait_status device_id(void *raw) {
  question *args = raw;
  args->integer = args->device->id;
  return NULL;
}

static plait_status device_kind(void *raw) {
  question *args = raw;
  args->string = plait_pjrt_string(args->device->kind);
  return NULL;
}

static plait_status device_name(void *raw) {
  question *args = raw;
  args->string = plait_pjrt_string(args->device->name);
  return NULL;
}

static plait_status device_description(void *raw) {
  question *args = raw;
  args->handle = args->device;
  return NULL;
}

static plait_status description_attributes(void *raw) {
  struct {
    pjrt_header header;
    pjrt_device *device;
    size_t count;
    const pjrt_named_value *attributes;
  } *args = raw;
  args->count = 1;
  args->attributes = &args->device->slice_index;
  return NULL;
}

static plait_status device_attributes(void *raw) {
  struct {
    pjrt_header header;
    pjrt_device *device;
    const pjrt_named_value *attributes;
    size_t count;
    void *owner, (*free_owner)(void *);
  } *args = raw;
  args->attributes = &args->device->slice_index;
  args->count = 1;
  args->owner = NULL;
  args->free_owner = plait_pjrt_free_nothing;
  return NULL;
}

static plait_status device_memories(void *raw) {
  question *args = raw;
  args->list =
      (pjrt_list){&args->device->client->memories[plait_pjrt_memory_id(args->device->memories)],
                  PLAIT_MEMORY_KIND_COUNT};
  return NULL;
}

static plait_status default_memory(void *raw) {
  question *args = raw;
  args->handle = &args->device->memories[PLAIT_DEVICE_MEMORY];
  return NULL;
}

typedef struct {
  int64_t value;
  bool is_set;
} statistic;

static plait_status memory_stats(void *raw) {
  struct stats_args {
    pjrt_header header;
    pjrt_device *device;
    int64_t bytes_in_use;
    statistic peak_bytes_in_use, allocation_count, largest_allocation, bytes_limit;
    statistic reserved, peak_reserved, reservable, largest_free_block, pool_bytes;
  } *args = raw;
  size_t start = offsetof(struct stats_args, bytes_in_use);
  if (!PJRT_HAS(args, pool_bytes.is_set)) {
    return plait_errorf(PLAIT_UNIMPLEMENTED, "the caller's PJRT is too old for memory statistics");
  }
  if (!args->device->executor) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the device is another process's");
  }
  memset((uint8_t *)args + start, 0, args->header.struct_size - start);

  plait_device *device = args->device->executor->device;
  plait_memory_usage usage = device->vtable->memory_usage(device);
  args->bytes_in_use = usage.bytes_in_use;
  args->peak_bytes_in_use = (statistic){usage.peak_bytes_in_use, true};
  args->allocation_count = (statistic){usage.allocation_count, true};
  args->bytes_limit = (statistic){usage.bytes_limit, true};
  args->pool_bytes.value = usage.bytes_in_use + usage.bytes_cached;
  args->pool_bytes.is_set = true;
  return NULL;
}

static plait_status memory_id(void *raw) {
  question *args = raw;
  args->integer = plait_pjrt_memory_id(args->memory);
  return NULL;
}

static plait_status memory_kind(void *raw) {
  question *args = raw;
  args->string = plait_pjrt_string(plait_memory_kind_names[args->memory->kind]);
  return NULL;
}

static plait_status memory_kind_id(void *raw) {
  question *args = raw;
  args->integer = (int)args->memory->kind;
  return NULL;
}

static plait_status memory_devices(void *raw) {
  question *args = raw;
  const pjrt_device *device = args->memory->device;
  args->list = (pjrt_list){&device->client->devices[device->id], 1};
  return NULL;
}

void plait_pjrt_add_device_calls(pjrt_call **calls) {
  calls[PJRT_DeviceDescription_Id] = device_id;
  calls[PJRT_DeviceDescription_ProcessIndex] = device_process;
  calls[PJRT_DeviceDescription_Attributes] = description_attributes;
  calls[PJRT_DeviceDescription_Kind] = device_kind;
  calls[PJRT_DeviceDescription_DebugString] = device_name;
  calls[PJRT_DeviceDescription_ToString] = device_name;
  calls[PJRT_Device_GetDescription] = device_description;
  calls[PJRT_Device_GetAttributes] = device_attributes;
  calls[PJRT_Device_IsAddressable] = is_addressable;
  calls[PJRT_Device_LocalHardwareId] = local_id;
  calls[PJRT_Device_AddressableMemories] = device_memories;
  calls[PJRT_Device_DefaultMemory] = default_memory;
  calls[PJRT_Device_MemoryStats] = memory_stats;
  calls[PJRT_Memory_Id] = memory_id;
  calls[PJRT_Memory_Kind] = memory_kind;
  calls[PJRT_Memory_Kind_Id] = memory_kind_id;
  calls[PJRT_Memory_DebugString] = memory_kind;
  calls[PJRT_Memory_ToString] = memory_kind;
  calls[PJRT_Memory_AddressableByDevices] = memory_devices;
}
