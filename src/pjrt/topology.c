/* PJRT's topologies, which stand for devices that are not here, and its call that compiles for one.
 * A topology's name is a target, with perhaps a number of devices: "avx512" or "sm_90:8". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/backends.h"
#include "base/hash.h"
#include "base/heap.h"
#include "pjrt/plugin.h"

typedef struct {
  char *target;
  char name[96], version[128];
  plait_device *stand_in;
  int device_count;
  pjrt_device *device_table, **devices;
} topology;

static void free_topology(topology *self) {
  if (!self) return;
  if (self->stand_in) self->stand_in->vtable->destroy(self->stand_in);
  plait_free(self->target);
  plait_free(self->device_table);
  plait_free(self->devices);
  plait_free(self);
}

static plait_status read_name(topology *self, pjrt_string name) {
  self->target = plait_pjrt_copy_string(name);
  if (!self->target) return plait_out_of_memory();
  char *colon = strchr(self->target, ':'), *end = "";
  long count = colon ? strtol(colon + 1, &end, 10) : 1;
  if (*end || count < 1 || count > PLAIT_MAX_DEVICES) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT,
                        "a topology is a target and from 1 to %d devices, unlike \"%.60s\"",
                        PLAIT_MAX_DEVICES, self->target);
  }
  if (colon) *colon = 0;
  self->device_count = (int)count;
  return NULL;
}

static plait_status fill(topology *self, pjrt_string name) {
  PLAIT_TRY(read_name(self, name));
  PLAIT_TRY(plait_stand_in_create(self->target, &self->stand_in));
  (void)snprintf(self->name, sizeof self->name, "%s:%d", self->target, self->device_count);
  (void)snprintf(self->version, sizeof self->version, "Plait %s (%s)", plait_version(),
                 self->stand_in->description);

  self->device_table = plait_calloc((size_t)self->device_count, sizeof *self->device_table);
  self->devices = plait_calloc((size_t)self->device_count, sizeof *self->devices);
  if (!self->device_table || !self->devices) return plait_out_of_memory();
  for (int id = 0; id < self->device_count; id++) {
    self->devices[id] = &self->device_table[id];
    plait_pjrt_describe_device(self->devices[id], self->stand_in->kind, id,
                               (plait_device_place){0});
  }
  return NULL;
}

static plait_status make(pjrt_string name, topology **made) {
  topology *self = plait_calloc(1, sizeof *self);
  plait_status status = self ? fill(self, name) : plait_out_of_memory();
  if (status) {
    free_topology(self);
  } else {
    *made = self;
  }
  return status;
}

static plait_status create(void *raw) {
  struct {
    pjrt_header header;
    pjrt_string name;
    const pjrt_named_value *options;
    size_t option_count;
    topology *made;
  } *args = raw;
  if (!args->option_count) return make(args->name, &args->made);
  return plait_errorf(PLAIT_INVALID_ARGUMENT,
                      "a topology has no options, only a name such as \"avx512:8\"");
}

static plait_status deserialize(void *raw) {
  struct {
    pjrt_header header;
    pjrt_string name;
    topology *made;
  } *args = raw;
  return make(args->name, &args->made);
}

typedef struct {
  pjrt_header header;
  topology *self;
  union {
    uint64_t fingerprint;
    pjrt_string string;
    pjrt_serialized serialized;
    pjrt_list list;
  };
} question;

static plait_status destroy(void *raw) {
  free_topology(((question *)raw)->self);
  return NULL;
}

static plait_status platform_version(void *raw) {
  question *args = raw;
  args->string = plait_pjrt_string(args->self->version);
  return NULL;
}

static plait_status devices(void *raw) {
  question *args = raw;
  args->list = (pjrt_list){args->self->devices, (size_t)args->self->device_count};
  return NULL;
}

static plait_status attributes(void *raw) {
  question *args = raw;
  args->list = (pjrt_list){NULL, 0};
  return NULL;
}

static plait_status serialize(void *raw) {
  question *args = raw;
  char *name = plait_strdup(args->self->name);
  if (!name) return plait_out_of_memory();
  args->serialized = (pjrt_serialized){plait_pjrt_string(name), name, plait_free};
  return NULL;
}

static plait_status fingerprint(void *raw) {
  question *args = raw;
  args->fingerprint = plait_hash_string(args->self->name);
  return NULL;
}

static plait_status compile(void *raw) {
  struct {
    pjrt_header header;
    const topology *self;
    const pjrt_program *program;
    plait_bytes options;
    pjrt_client *unused_client;
    pjrt_executable *handle;
  } *args = raw;
  return plait_pjrt_compile(NULL, args->self->target, args->program, args->options, &args->handle);
}

void plait_pjrt_add_topology_calls(pjrt_call **calls) {
  calls[PJRT_TopologyDescription_Create] = create;
  calls[PJRT_TopologyDescription_Deserialize] = deserialize;
  calls[PJRT_TopologyDescription_Destroy] = destroy;
  calls[PJRT_TopologyDescription_PlatformName] = plait_pjrt_platform_name;
  calls[PJRT_TopologyDescription_PlatformVersion] = platform_version;
  calls[PJRT_TopologyDescription_GetDeviceDescriptions] = devices;
  calls[PJRT_TopologyDescription_Attributes] = attributes;
  calls[PJRT_TopologyDescription_Serialize] = serialize;
  calls[PJRT_TopologyDescription_Fingerprint] = fingerprint;
  calls[PJRT_Compile] = compile;
}
