#include "runtime/program.h"

#include "runtime/saved/encoding.h"

plait_program *plait_program_create(plait_arena *arena, const char *name) {
  plait_arena *own = plait_arena_create_child(arena);
  plait_program *program = PLAIT_NEW(own, plait_program);
  program->arena = own;
  program->name = plait_arena_printf(own, "%s", name);
  program->replica_count = program->partition_count = 1;
  program->sources.arena = arena;
  return program;
}

static plait_shape copy_shape(plait_program *program, plait_shape shape) {
  return plait_shape_make(program->arena, shape.element, shape.rank, shape.dims);
}

plait_slice plait_program_add_parameter(plait_program *program, plait_shape shape) {
  PLAIT_PUSH(program->arena, program->parameters, copy_shape(program, shape));
  return (plait_slice){PLAIT_IN_PARAMETER, program->parameters.count - 1, 0,
                       plait_shape_bytes(shape)};
}

plait_slice plait_program_add_result(plait_program *program, plait_shape shape, int alias) {
  PLAIT_PUSH(program->arena, program->results, copy_shape(program, shape));
  PLAIT_PUSH(program->arena, program->aliases, alias);
  return (plait_slice){PLAIT_IN_RESULT, program->results.count - 1, 0, plait_shape_bytes(shape)};
}

plait_slice plait_program_add_constant(plait_program *program, plait_bytes bytes) {
  int64_t offset = plait_round_up(program->constants_size, PLAIT_DEVICE_ALIGNMENT);
  PLAIT_PUSH(program->sources.arena, program->sources.constants,
             (plait_program_constant){bytes, offset});
  program->constants_size = offset + (int64_t)bytes.size;
  return (plait_slice){PLAIT_IN_CONSTANTS, 0, offset, (int64_t)bytes.size};
}

int plait_program_add_kernel(plait_program *program, plait_kernel *kernel) {
  PLAIT_PUSH(program->sources.arena, program->sources.kernels, kernel);
  return program->sources.kernels.count - 1;
}

/* Negative if the program has no such block. */
static int64_t block_size(const plait_program *program, plait_slice slice) {
  int index = slice.index;
  if (index < 0) return -1;
  switch (slice.space) {
    case PLAIT_IN_PARAMETER:
      if (index >= program->parameters.count) return -1;
      return plait_shape_bytes(program->parameters.items[index]);
    case PLAIT_IN_RESULT:
      return index < program->results.count ? plait_shape_bytes(program->results.items[index]) : -1;
    case PLAIT_IN_CONSTANTS:
      return index ? -1 : program->constants_size;
    default:
      return index ? -1 : program->scratch_size;
  }
}

bool plait_program_holds(const plait_program *program, plait_slice slice) {
  return slice.offset >= 0 && slice.size >= 0 &&
         plait_saturating_add(slice.offset, slice.size) <= block_size(program, slice);
}

static plait_status verify_thunk(plait_thunk **place, void *program) {
  const plait_thunk *thunk = *place;
  if (!plait_thunk_can_be_saved(thunk)) {
    return plait_thunk_blame(
        thunk, plait_errorf(PLAIT_INTERNAL, "this kind has no reader in runtime/saved/encoding.h"));
  }
  for (int i = 0; i < thunk->slice_count; i++) {
    if (!plait_program_holds(program, thunk->slices[i])) {
      return plait_thunk_blame(thunk,
                               plait_errorf(PLAIT_INTERNAL, "slice %d is outside its block", i));
    }
  }
  return NULL;
}

plait_status plait_program_verify(const plait_program *program) {
  bool *is_aliased = PLAIT_NEW_ARRAY(program->sources.arena, bool, program->parameters.count);
  PLAIT_EACH (alias, program->aliases) {
    if (alias == PLAIT_NO_ALIAS) continue;
    int64_t size = block_size(program, (plait_slice){PLAIT_IN_PARAMETER, alias});
    if (size != plait_shape_bytes(program->results.items[alias_at]) || is_aliased[alias]) {
      return plait_errorf(PLAIT_INTERNAL, "result %d cannot alias parameter %d", alias_at, alias);
    }
    is_aliased[alias] = true;
  }
  plait_thunk *root = program->root;
  return plait_thunk_visit(&root, verify_thunk, (void *)program);
}

static void find_peak(plait_memory_stats *stats) {
  stats->peak_bytes =
      stats->parameter_bytes + stats->result_bytes - stats->donated_bytes + stats->scratch_bytes;
}

void plait_program_count_memory(const plait_program *program, plait_memory_stats *device,
                                plait_memory_stats *host) {
  *host = (plait_memory_stats){0};
  *device = (plait_memory_stats){.constant_bytes = (size_t)program->constants_size,
                                 .scratch_bytes = (size_t)program->scratch_size};
  PLAIT_EACH (shape, program->parameters) {
    plait_memory_stats *stats = program->parameter_formats[shape_at].memory ? host : device;
    stats->parameter_bytes += (size_t)plait_shape_bytes(shape);
  }
  PLAIT_EACH (shape, program->results) {
    plait_memory_kind memory = program->result_formats[shape_at].memory;
    plait_memory_stats *stats = memory ? host : device;
    int alias = program->aliases.items[shape_at];
    stats->result_bytes += (size_t)plait_shape_bytes(shape);
    if (alias == PLAIT_NO_ALIAS || program->parameter_formats[alias].memory != memory) continue;
    stats->donated_bytes += (size_t)plait_shape_bytes(shape);
  }
  find_peak(device);
  find_peak(host);
}

void plait_slice_print(plait_slice slice, plait_text *text) {
  static const char *const names[] = {"parameter", "result", "constants", "scratch"};
  plait_text_printf(text, "%s", names[slice.space]);
  if (slice.space == PLAIT_IN_PARAMETER || slice.space == PLAIT_IN_RESULT) {
    plait_text_printf(text, "%d", slice.index);
  }
  plait_text_printf(text, "[%" PRId64 ":%" PRId64 "]", slice.offset, slice.offset + slice.size);
}

void plait_program_print(const plait_program *program, plait_text *text) {
  plait_text_printf(text, "program %s\n", program->name);
  PLAIT_EACH (shape, program->parameters) {
    plait_text_printf(text, "parameter%d: %s\n", shape_at, plait_shape_string(text->arena, shape));
  }
  PLAIT_EACH (shape, program->results) {
    plait_text_printf(text, "result%d: %s", shape_at, plait_shape_string(text->arena, shape));
    int alias = program->aliases.items[shape_at];
    if (alias != PLAIT_NO_ALIAS) plait_text_printf(text, " in parameter%d", alias);
    plait_text_printf(text, "\n");
  }
  plait_text_printf(text, "constants: %" PRId64 " bytes\nscratch: %" PRId64 " bytes\n",
                    program->constants_size, program->scratch_size);
  plait_thunk_print(program->root, 0, text);
}
