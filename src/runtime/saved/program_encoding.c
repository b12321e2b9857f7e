/* All of a program but its thunks. Each writer stands beside its reader. */
#include <string.h>

#include "base/format.h"
#include "kernel/fingerprint.h"
#include "runtime/saved/encoding.h"

#define LARGEST_BLOCK ((int64_t)1 << 60)

/* Shardings */

static void write_shardings(plait_text *out, const plait_sharding *shardings, int count,
                            int partition_count) {
  plait_write_int(out, shardings != NULL);
  for (int i = 0; shardings && i < count; i++) {
    plait_write_tiling(out, &shardings[i]);
    const int *order = shardings[i].order;
    plait_write_int(out, order != NULL);
    for (int p = 0; order && p < partition_count; p++) plait_write_int(out, order[p]);
  }
}

static const int *read_order(plait_reader *in, const plait_program *program) {
  if (!plait_read_int(in, 0, 1)) return NULL;
  int *order = PLAIT_NEW_ARRAY(program->arena, int, program->partition_count);
  for (int p = 0; p < program->partition_count; p++) {
    order[p] = (int)plait_read_int(in, 0, program->partition_count - 1);
  }
  return order;
}

static const plait_sharding *read_shardings(plait_reader *in, const plait_program *program,
                                            const plait_shape *shapes, int count) {
  if (!plait_read_int(in, 0, 1)) return NULL;
  plait_sharding *shardings = PLAIT_NEW_ARRAY(program->arena, plait_sharding, count);
  for (int i = 0; i < count; i++) {
    shardings[i] = plait_read_tiling(in, shapes[i].rank, program->partition_count);
    shardings[i].order = read_order(in, program);
  }
  return shardings;
}

/* Formats */

static void write_formats(plait_text *out, const plait_format *formats, const plait_shape *shapes,
                          int count) {
  for (int i = 0; i < count; i++) {
    plait_format format = formats ? formats[i] : (plait_format){0};
    plait_write_int(out, format.memory);
    plait_write_int(out, format.layout != NULL);
    for (int d = 0; format.layout && d < shapes[i].rank; d++)
      plait_write_int(out, format.layout[d]);
  }
}

static const plait_format *read_formats(plait_reader *in, const plait_program *program,
                                        const plait_shape *shapes, int count) {
  plait_format *formats = PLAIT_NEW_ARRAY(program->arena, plait_format, count);
  for (int i = 0; i < count; i++) {
    formats[i].memory = (plait_memory_kind)plait_read_int(in, 0, PLAIT_MEMORY_KIND_COUNT - 1);
    if (!plait_read_int(in, 0, 1)) continue;
    int rank = shapes[i].rank, *layout = PLAIT_NEW_ARRAY(program->arena, int, rank);
    for (int d = 0; d < rank; d++) layout[d] = (int)plait_read_int(in, 0, rank - 1);
    formats[i].layout = layout;
    plait_status status = plait_format_check(rank, &formats[i]);
    if (status) plait_arena_unwind(program->arena, status);
  }
  return formats;
}

/* The signature */

static void write_signature(plait_text *out, const plait_program *program) {
  plait_write_int(out, program->replica_count);
  plait_write_int(out, program->partition_count);
  plait_write_int(out, program->may_not_end);
  plait_write_int(out, program->parameters.count);
  PLAIT_EACH (shape, program->parameters) plait_write_shape(out, shape);
  plait_write_int(out, program->results.count);
  PLAIT_EACH (shape, program->results) {
    plait_write_shape(out, shape);
    plait_write_int(out, program->aliases.items[shape_at]);
  }
  write_shardings(out, program->parameter_shardings, program->parameters.count,
                  program->partition_count);
  write_shardings(out, program->result_shardings, program->results.count, program->partition_count);
  write_formats(out, program->parameter_formats, program->parameters.items,
                program->parameters.count);
  write_formats(out, program->result_formats, program->results.items, program->results.count);
  plait_write_int(out, (int64_t)program->fingerprint);
}

static void read_signature(plait_reader *in, plait_program *program) {
  program->replica_count = (int)plait_read_int(in, 1, PLAIT_MAX_DEVICES);
  program->partition_count = (int)plait_read_int(in, 1, PLAIT_MAX_DEVICES / program->replica_count);
  program->may_not_end = plait_read_int(in, 0, 1);
  for (int left = plait_read_length(in); left > 0; left--) {
    plait_program_add_parameter(program, plait_read_shape(in));
  }
  for (int left = plait_read_length(in); left > 0; left--) {
    plait_shape shape = plait_read_shape(in);
    int alias = (int)plait_read_int(in, PLAIT_NO_ALIAS, program->parameters.count - 1);
    plait_program_add_result(program, shape, alias);
  }
  program->parameter_shardings =
      read_shardings(in, program, program->parameters.items, program->parameters.count);
  program->result_shardings =
      read_shardings(in, program, program->results.items, program->results.count);
  program->parameter_formats =
      read_formats(in, program, program->parameters.items, program->parameters.count);
  program->result_formats =
      read_formats(in, program, program->results.items, program->results.count);
  program->fingerprint = (uint64_t)plait_read_int(in, INT64_MIN, INT64_MAX);
}

/* Constants. A model's weights are most of its file, and the original program has them already. */

enum { SMALLEST_SOUGHT = 4096, NOT_FOUND = -1 };

/* Constants mostly keep their order, so the search starts where the last one ended. */
static int64_t find(plait_bytes constant, plait_bytes original, size_t *start) {
  if (constant.size < SMALLEST_SOUGHT || constant.size > original.size) return NOT_FOUND;
  const uint8_t *found =
      memmem(original.data + *start, original.size - *start, constant.data, constant.size);
  if (!found && *start) found = memmem(original.data, original.size, constant.data, constant.size);
  if (!found) return NOT_FOUND;
  *start = (size_t)(found - original.data) + constant.size;
  return found - original.data;
}

static void write_constants(plait_text *out, const plait_program *program, plait_bytes original) {
  size_t start = 0;
  plait_write_int(out, program->sources.constants.count);
  PLAIT_EACH (constant, program->sources.constants) {
    int64_t offset = find(constant.bytes, original, &start);
    plait_write_int(out, offset);
    if (offset == NOT_FOUND) {
      plait_write_blob(out, constant.bytes);
    } else {
      plait_write_int(out, (int64_t)constant.bytes.size);
    }
  }
}

static plait_bytes read_constant(plait_reader *in, plait_bytes original) {
  int64_t offset = plait_read_int(in, NOT_FOUND, (int64_t)original.size - 1);
  if (offset == NOT_FOUND) return plait_read_blob(in);
  int64_t size = plait_read_int(in, 0, (int64_t)original.size - offset);
  return (plait_bytes){original.data + offset, (size_t)size};
}

/* The whole */

void plait_program_encode(const plait_program *program, plait_bytes original, plait_text *out) {
  plait_write_string(out, program->name);
  write_signature(out, program);
  plait_write_int(out, program->scratch_size);
  write_constants(out, program, original);

  plait_write_int(out, program->sources.kernels.count);
  PLAIT_EACH (kernel, program->sources.kernels) {
    plait_write_string(out, kernel->name);
    plait_write_blob(out, plait_kernel_fingerprint(out->arena, kernel));
  }
  plait_write_thunk(&(plait_thunk_writer){out}, program->root);
}

plait_program *plait_program_decode(plait_arena *arena, plait_bytes encoded, plait_bytes original,
                                    const plait_device *device) {
  plait_reader in = {arena, encoded};
  plait_program *program = plait_program_create(arena, plait_read_string(&in));
  read_signature(&in, program);
  program->scratch_size = plait_read_int(&in, 0, LARGEST_BLOCK);
  for (int left = plait_read_length(&in); left > 0; left--) {
    plait_program_add_constant(program, read_constant(&in, original));
  }

  for (int left = plait_read_length(&in); left > 0; left--) {
    const char *name = plait_read_string(&in);
    plait_program_add_kernel(program, plait_kernel_restore(arena, name, plait_read_blob(&in)));
  }
  program->root = plait_read_thunk(&(plait_thunk_reader){&in, program, device});
  plait_read_end(&in);

  plait_status status = plait_program_verify(program);
  if (status) plait_arena_unwind(arena, status);
  return program;
}
