#include "support/every_thunk.h"

#include "kernel/builder.h"
#include "runtime/ffi/custom_call.h"
#include "runtime/thunks/collective.h"
#include "runtime/thunks/thunks.h"

static const plait_device_table group = {(const int64_t[]){1, 0}, 2, 2};
static const plait_device_table pairs = {(const int64_t[]){0, 1, 1, 0}, 4, 2};

static plait_slice scratch(int64_t offset, int64_t size) {
  return (plait_slice){PLAIT_IN_SCRATCH, 0, offset, size};
}

static plait_thunk *make_collective(plait_program *p, plait_collective_kind kind, bool is_async) {
  plait_collective collective = {.kind = kind,
                                 .devices = kind == PLAIT_PERMUTE ? pairs : group,
                                 .input = scratch(0, kind == PLAIT_ALL_GATHER ? 8 : 16),
                                 .output = scratch(64, kind == PLAIT_REDUCE_SCATTER ? 8 : 16),
                                 .element = PLAIT_I32,
                                 .reduction = PLAIT_REDUCE_XOR,
                                 .is_async = is_async};
  return plait_thunk_collective(p, &collective);
}

static plait_thunk *make_custom_call(plait_program *p, plait_shape shape, plait_slice *slices) {
  static const uint8_t bytes[] = {1, 2, 3, 4};
  const plait_call_attribute inner[] = {{"text", PLAIT_CALL_STRING, .bytes = {bytes, 3}}};
  const plait_call_attribute items[] = {
      {"scale", PLAIT_CALL_SCALAR, PLAIT_F32, {bytes, 4}},
      {"axes", PLAIT_CALL_ARRAY, PLAIT_I16, {bytes, 4}},
      {"more", PLAIT_CALL_DICTIONARY, .items = inner, .item_count = 1},
  };
  plait_custom_call call = {
      .target = "dce_sink",
      .attributes = {.kind = PLAIT_CALL_DICTIONARY, .items = items, .item_count = 3},
      .operand_count = 1,
      .result_count = 1,
      .shapes = (plait_shape[]){shape, shape},
      .slices = slices};
  return plait_thunk_custom_call(p, &call);
}

static plait_kernel *make_kernel(plait_arena *arena) {
  static const int32_t primes[] = {2, 3, 5, 7};
  plait_kbuilder *b = plait_kbuilder_create(arena, "primes");
  plait_access word = {sizeof *primes, .stride = 1};
  plait_node *table = plait_k_table(b, primes, sizeof primes);
  plait_node *index = plait_k_begin_for(b, PLAIT_LOOP_GRID, PLAIT_COUNT_OF(primes));
  plait_k_store(b, word, plait_k_buffer(b, 0, sizeof primes, true), index, NULL,
                plait_k_load(b, PLAIT_K_I32, 1, word, table, index, NULL));
  plait_k_end(b, 0, NULL);
  return plait_kbuilder_finish(b);
}

plait_program *make_program_of_every_thunk(plait_arena *arena) {
  plait_program *p = plait_program_create(arena, "everything");
  p->replica_count = 2;
  p->scratch_size = 128;
  plait_shape shape = {PLAIT_I32, 1, (int64_t[]){4}};
  plait_slice ends[] = {plait_program_add_parameter(p, shape),
                        plait_program_add_result(p, shape, 0)};
  plait_slice text = plait_program_add_constant(p, (plait_bytes){(const uint8_t *)"constant", 8});
  plait_slice lists[PLAIT_RAGGED_SLICE_COUNT];
  for (int i = 0; i < PLAIT_RAGGED_SLICE_COUNT; i++) lists[i] = scratch(16 * i, 16);

  plait_thunk *members[] = {make_collective(p, PLAIT_ALL_REDUCE, true),
                            make_collective(p, PLAIT_PERMUTE, true)};
  plait_thunk *started = plait_thunk_collective_group(p, members, 2);
  plait_thunk *branches[] = {plait_thunk_send(p, 5, ends[0]),
                             plait_thunk_receive(p, PLAIT_FEED_CHANNEL, ends[1])};
  plait_thunk *choice = plait_thunk_conditional(p, scratch(0, 4), branches, 2);
  int kernel = plait_program_add_kernel(p, make_kernel(arena));
  plait_thunk *kernels[] = {plait_thunk_kernel(p, kernel, &lists[0]),
                            plait_thunk_kernel(p, kernel, &lists[1])};
  plait_thunk *steps[] = {
      started,
      plait_thunk_at(p, plait_thunk_copy(p, scratch(8, 8), text), "model.py:41"),
      plait_thunk_collective_wait(p, started),
      plait_thunk_while(p, plait_thunk_device_id(p, scratch(0, 4)), scratch(0, 1), choice),
      make_collective(p, PLAIT_ALL_GATHER, false),
      make_collective(p, PLAIT_ALL_TO_ALL, false),
      make_collective(p, PLAIT_BROADCAST, false),
      make_collective(p, PLAIT_REDUCE_SCATTER, false),
      plait_thunk_ragged_all_to_all(p, group, lists, 4),
      plait_thunk_device_send(p, pairs, 7, ends[0]),
      plait_thunk_device_receive(p, pairs, 7, ends[1]),
      make_custom_call(p, shape, ends),
      plait_thunk_execution_count(p, scratch(0, 4)),
      plait_thunk_parallel(p, kernels, 2),
  };
  p->root = plait_thunk_sequence(p, steps, PLAIT_COUNT_OF(steps));
  return p;
}
