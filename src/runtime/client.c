#include "runtime/client.h"

#include <string.h>

#include "base/heap.h"
#include "base/versioned.h"
#include "runtime/topology.h"

static plait_status check_options(const plait_client_options *options) {
  if (options->device_count < 0 || options->device_count > PLAIT_MOST_LOCAL_DEVICES) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "a process has from 1 to %d devices, not %d",
                        PLAIT_MOST_LOCAL_DEVICES, options->device_count);
  }
  if (options->process_count < 0 || options->process_index < 0 ||
      options->process_index >= plait_max(options->process_count, 1)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no process %d among %d",
                        options->process_index, options->process_count);
  }
  const plait_store *store = options->store;
  if (options->process_count > 1 && !(store && store->set && store->get)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT,
                        "several processes need a store to meet in, with `set` and `get`");
  }
  return NULL;
}

/* One compile serves them all. */
static plait_status check_alike(const plait_device *first, const plait_device *other, int index) {
  if (strcmp(first->description, other->description) == 0) return NULL;
  return plait_errorf(
      PLAIT_FAILED_PRECONDITION,
      "a client's devices must be alike, but device 0 is \"%s\" and device %d \"%s\"",
      first->description, index, other->description);
}

static plait_status start(plait_client *client, plait_device_opener *open_device, int local_count) {
  client->executors = plait_calloc((size_t)local_count, sizeof *client->executors);
  if (!client->executors) return plait_out_of_memory();
  client->local_count = local_count;
  for (int i = 0; i < local_count; i++) {
    plait_executor *executor = &client->executors[i];
    executor->client = client;
    PLAIT_TRY(open_device(i, &executor->device));
    PLAIT_TRY(check_alike(client->executors[0].device, executor->device, i));
    PLAIT_TRY(plait_executor_start(executor));
  }
  PLAIT_TRY(plait_find_devices(client));
  for (int i = 0; i < local_count; i++) client->executors[i].id = client->first_local + i;
  plait_fork_guard_add(&client->fork_guard, &client->lock);
  return plait_job_create(client, &client->job);
}

plait_status plait_client_open(plait_device_opener *open_device,
                               const plait_client_options *options, plait_client **client) {
  PLAIT_TRY(check_options(options));
  plait_client *made = plait_malloc(sizeof *made);
  if (!made) return plait_out_of_memory();
  *made = (plait_client){.references = 1,
                         .forks = plait_forks(),
                         .process_index = options->process_index,
                         .process_count = (int)plait_max(options->process_count, 1),
                         .lock = PTHREAD_MUTEX_INITIALIZER};
  if (options->process_count > 1) {
    made->own_store = *options->store;
    made->store = &made->own_store;
  }

  plait_status status = start(made, open_device, (int)plait_max(options->device_count, 1));
  if (status) {
    plait_client_release(made);
    return status;
  }
  *client = made;
  return NULL;
}

plait_client *plait_client_retain(plait_client *client) {
  plait_reference_add(&client->references);
  return client;
}

void plait_client_release(plait_client *client) {
  if (!plait_reference_drop(&client->references) || client->forks != plait_forks()) return;
  plait_fork_guard_remove(&client->fork_guard);
  plait_clique_cache_clear(&client->cliques);
  plait_job_destroy(client->job);
  for (int i = 0; i < client->local_count; i++) plait_executor_finish(&client->executors[i]);
  pthread_mutex_destroy(&client->lock);
  plait_free(client->executors);
  plait_free(client->places);
  plait_free(client);
}

void plait_client_destroy(plait_client *client) {
  if (!client) return;
  plait_client_cancel(client);
  plait_client_release(client);
}

void plait_client_describe(const plait_client *client, plait_client_info *info) {
  plait_client_info all = {0, client->device_count, client->first_local, client->local_count};
  plait_versioned_write(info, &all, sizeof all);
}

plait_executor *plait_client_executor(const plait_client *client, int device) {
  bool is_local =
      device >= client->first_local && device - client->first_local < client->local_count;
  return is_local ? &client->executors[device - client->first_local] : NULL;
}

plait_status plait_client_find_executor(const plait_client *client, int device,
                                        plait_executor **executor) {
  *executor = plait_client_executor(client, device);
  if (*executor) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "this process has devices %d to %d, and not %d",
                      client->first_local, client->first_local + client->local_count - 1, device);
}
