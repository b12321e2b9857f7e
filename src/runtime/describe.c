/* The answers about an executable that need nothing but its program. */
#include "base/needed.h"
#include "base/versioned.h"
#include "runtime/executable.h"

void plait_executable_describe(const plait_executable *executable, plait_executable_info *info) {
  const plait_program *program = executable->program;
  plait_executable_info all = {
      .name = program->name,
      .fingerprint = program->fingerprint,
      .options = &executable->recipe.options,
      .parameter_count = (size_t)program->parameters.count,
      .result_count = (size_t)program->results.count,
      .parameters = program->parameters.items,
      .results = program->results.items,
      .parameter_formats = program->parameter_formats,
      .result_formats = program->result_formats,
      .replica_count = program->replica_count,
      .partition_count = program->partition_count,
      .local_device_count = (size_t)executable->instances.count,
      .local_devices = executable->instance_devices,
      .why_recompiled = program->why_recompiled,
      .execute_options = program->execute_options,
  };
  const plait_client *client = executable->client;
  all.slices = client ? executable->slices : all.options->slices;
  all.own_slice = client ? client->places[client->first_local].slice : 0;
  plait_program_count_memory(program, &all.device_memory, &all.host_memory);

  const plait_device *device = executable->device;
  all.device_memory.code_bytes = device->vtable->code_size(executable->kernels);
  if (!device->shares_host_memory) { /* it works on copies of what is on the host */
    size_t copies = all.host_memory.parameter_bytes + all.host_memory.result_bytes;
    all.device_memory.scratch_bytes += copies;
    all.device_memory.peak_bytes += copies;
  }
  plait_versioned_write(info, &all, sizeof all);
}

static plait_status find_tiles(const plait_program *program, const plait_sharding *sharding,
                               int rank, int partition, plait_tile *tiles) {
  PLAIT_NEED(tiles);
  if (partition < 0 || partition >= program->partition_count) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no partition %d among %d", partition,
                        program->partition_count);
  }
  int number = partition;
  for (int i = 0; sharding && sharding->order && i < program->partition_count; i++) {
    if (sharding->order[i] == partition) number = i;
  }
  for (int d = 0; d <= rank; d++) {
    plait_digits digits = {0};
    if (sharding) digits = plait_sharding_get(sharding, d < rank ? d : PLAIT_UNREDUCED);
    tiles[d] = (plait_tile){plait_digits_tile_of(&digits, number), plait_digits_tiles(&digits)};
  }
  return NULL;
}

plait_status plait_executable_parameter_tiles(const plait_executable *executable, size_t parameter,
                                              int partition, plait_tile *tiles) {
  PLAIT_NEED(executable);
  const plait_program *program = executable->program;
  if (parameter >= (size_t)program->parameters.count) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no parameter %zu", parameter);
  }
  const plait_sharding *all = program->parameter_shardings;
  return find_tiles(program, all ? &all[parameter] : NULL,
                    program->parameters.items[parameter].rank, partition, tiles);
}

plait_status plait_executable_result_tiles(const plait_executable *executable, size_t result,
                                           int partition, plait_tile *tiles) {
  PLAIT_NEED(executable);
  const plait_program *program = executable->program;
  if (result >= (size_t)program->results.count) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no result %zu", result);
  }
  const plait_sharding *all = program->result_shardings;
  return find_tiles(program, all ? &all[result] : NULL, program->results.items[result].rank,
                    partition, tiles);
}
