/* PJRT's calls that make a client and ask about it. */
#include <stdio.h>

#include "base/build.h"
#include "base/heap.h"
#include "pjrt/plugin.h"

typedef struct {
  pjrt_header header;
  const pjrt_named_value *options;
  size_t option_count;
  pjrt_callback get, put;
  pjrt_client *client;
  pjrt_callback try_get;
} create_args;

/* Leaves the value alone if there is no such option. */
static plait_status read_option(const create_args *args, const char *name, int *value) {
  for (size_t i = 0; i < args->option_count; i++) {
    const pjrt_named_value *option = &args->options[i];
    if (!plait_pjrt_string_is(option->name, name)) continue;
    if (option->type != PJRT_VALUE_IS_INT || option->integer < 0 || option->integer > INT32_MAX) {
      return plait_errorf(PLAIT_INVALID_ARGUMENT, "the option %s must be a count", name);
    }
    *value = (int)option->integer;
  }
  return NULL;
}

static plait_status open_client(const create_args *args, pjrt_client *client) {
  plait_client_options options = {sizeof options};
  PLAIT_TRY(read_option(args, "num_devices", &options.device_count));
  PLAIT_TRY(read_option(args, "node_id", &options.process_index));
  PLAIT_TRY(read_option(args, "num_nodes", &options.process_count));
  plait_store store;
  if (options.process_count > 1 && PJRT_HAS(args, try_get) && args->put.call &&
      args->try_get.call) {
    store = plait_pjrt_open_store(&client->store, args->put, args->try_get);
    options.store = &store;
  }
  return plait_client_create(&options, &client->client);
}

static void add_device(pjrt_client *client, int id) {
  pjrt_device *device = client->devices[id] = &client->device_table[id];
  plait_pjrt_describe_device(device, client->client->executors[0].device->kind, id,
                             client->client->places[id]);
  device->client = client;
  device->executor = plait_client_executor(client->client, id);
  for (int kind = 0; kind < PLAIT_MEMORY_KIND_COUNT; kind++) {
    device->memories[kind] = (pjrt_memory){device, kind};
    client->memories[plait_pjrt_memory_id(&device->memories[kind])] = &device->memories[kind];
  }
}

static plait_status describe(pjrt_client *client) {
  (void)snprintf(client->version, sizeof client->version, "Plait %s (build %s; %s)",
                 plait_version(), plait_build_id, client->client->executors[0].device->description);
  size_t count = (size_t)client->client->device_count;
  client->device_table = plait_calloc(count, sizeof *client->device_table);
  client->devices = plait_calloc(count, sizeof *client->devices);
  client->memories = plait_calloc(count * PLAIT_MEMORY_KIND_COUNT, sizeof *client->memories);
  if (!client->device_table || !client->devices || !client->memories) return plait_out_of_memory();
  for (size_t id = 0; id < count; id++) add_device(client, (int)id);
  return NULL;
}

/* The store's callbacks end with this handle, and an execution may be meeting its peers there. */
static void stop_using_store(plait_client *client) {
  plait_client_cancel(client);
  for (int i = 0; i < client->local_count; i++) plait_executor_drain(&client->executors[i]);
}

static void destroy(pjrt_client *client) {
  if (!client) return;
  if (client->client && client->client->store) stop_using_store(client->client);
  plait_client_destroy(client->client);
  plait_free(client->device_table);
  plait_free(client->devices);
  plait_free(client->memories);
  plait_free(client);
}

static plait_status client_create(void *raw) {
  create_args *args = raw;
  pjrt_client *client = plait_calloc(1, sizeof *client);
  if (!client) return plait_out_of_memory();
  plait_status status = open_client(args, client);
  if (!status) status = describe(client);
  if (status) {
    destroy(client);
    return status;
  }
  args->client = client;
  return NULL;
}

/* The arguments of a question that needs only the client. */
typedef struct {
  pjrt_header header;
  pjrt_client *client;
  union {
    int integer;
    pjrt_string string;
    pjrt_list list;
  };
} client_args;

static plait_status client_destroy(void *raw) {
  destroy(((client_args *)raw)->client);
  return NULL;
}

static plait_status platform_version(void *raw) {
  client_args *args = raw;
  args->string = plait_pjrt_string(args->client->version);
  return NULL;
}

static plait_status process_index(void *raw) {
  client_args *args = raw;
  args->integer = args->client->client->process_index;
  return NULL;
}

static plait_status all_devices(void *raw) {
  client_args *args = raw;
  args->list = (pjrt_list){args->client->devices, (size_t)args->client->client->device_count};
  return NULL;
}

static plait_status local_devices(void *raw) {
  client_args *args = raw;
  args->list = (pjrt_list){args->client->devices + args->client->client->first_local,
                           (size_t)args->client->client->local_count};
  return NULL;
}

static plait_status local_memories(void *raw) {
  client_args *args = raw;
  const plait_client *client = args->client->client;
  args->list =
      (pjrt_list){args->client->memories + (size_t)client->first_local * PLAIT_MEMORY_KIND_COUNT,
                  (size_t)client->local_count * PLAIT_MEMORY_KIND_COUNT};
  return NULL;
}

typedef struct {
  pjrt_header header;
  pjrt_client *client;
  int id;
  pjrt_device *device;
} lookup_args;

static plait_status lookup_among(lookup_args *args, int first, int count) {
  if (args->id < 0 || args->id >= count) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no device %d", args->id);
  }
  args->device = args->client->devices[first + args->id];
  return NULL;
}

static plait_status lookup_device(void *raw) {
  return lookup_among(raw, 0, ((lookup_args *)raw)->client->client->device_count);
}

static plait_status lookup_local_device(void *raw) {
  const plait_client *client = ((lookup_args *)raw)->client->client;
  return lookup_among(raw, client->first_local, client->local_count);
}

static plait_status default_device_assignment(void *raw) {
  struct {
    pjrt_header header;
    pjrt_client *client;
    int replicas, partitions;
    size_t room;
    int *ids;
  } *args = raw;
  int64_t count = (int64_t)args->replicas * args->partitions;
  if (count < 1 || count > args->client->client->device_count || (size_t)count > args->room) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT,
                        "cannot assign %d devices to %d replicas of %d partitions",
                        args->client->client->device_count, args->replicas, args->partitions);
  }
  for (int id = 0; id < count; id++) args->ids[id] = id;
  return NULL;
}

void plait_pjrt_add_client_calls(pjrt_call **calls) {
  calls[PJRT_Client_Create] = client_create;
  calls[PJRT_Client_Destroy] = client_destroy;
  calls[PJRT_Client_PlatformName] = plait_pjrt_platform_name;
  calls[PJRT_Client_PlatformVersion] = platform_version;
  calls[PJRT_Client_ProcessIndex] = process_index;
  calls[PJRT_Client_Devices] = all_devices;
  calls[PJRT_Client_AddressableDevices] = local_devices;
  calls[PJRT_Client_AddressableMemories] = local_memories;
  calls[PJRT_Client_LookupDevice] = lookup_device;
  calls[PJRT_Client_LookupAddressableDevice] = lookup_local_device;
  calls[PJRT_Client_DefaultDeviceAssignment] = default_device_assignment;
  /* The collectives notice a lost process for themselves. */
  calls[PJRT_Client_UpdateGlobalProcessInfo] = plait_pjrt_do_nothing;
}
