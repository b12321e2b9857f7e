/* What programs built against a released Plait rely on. Add rows, but never change or remove one,
 * except that a struct that has grown names its new last field. public_names_test.py checks that
 * every function, struct and constant has a row. */
#include "plait/ffi.h"
#include "plait/plait.h"
#include "support/test.h"

#define IS_SAME_TYPE(a, b) __builtin_types_compatible_p(a, b)
#define MEMBER(record, field) (((record *)0)->field)

#define VALUE(name, value) assert_true((name) == (value))
#define FUNCTION(name, result, parameters) \
  assert_true(IS_SAME_TYPE(__typeof__(name), result parameters))
#define FINAL(record, size) assert_int_equal(sizeof(record), size)
#define FIELD(record, field, offset, type)           \
  assert_true(offsetof(record, field) == (offset) && \
              IS_SAME_TYPE(__typeof__(MEMBER(record, field)), type))

/* It ends with no padding, in which a later field would lie without changing `struct_size`. */
#define GROWS(record, last)                         \
  assert_true(offsetof(record, struct_size) == 0 && \
              offsetof(record, last) + sizeof MEMBER(record, last) == sizeof(record))

static void constants_keep_their_values(void **state) {
  (void)state;
  VALUE(PLAIT_OK, 0);
  VALUE(PLAIT_CANCELLED, 1);
  VALUE(PLAIT_UNKNOWN, 2);
  VALUE(PLAIT_INVALID_ARGUMENT, 3);
  VALUE(PLAIT_DEADLINE_EXCEEDED, 4);
  VALUE(PLAIT_NOT_FOUND, 5);
  VALUE(PLAIT_ALREADY_EXISTS, 6);
  VALUE(PLAIT_PERMISSION_DENIED, 7);
  VALUE(PLAIT_RESOURCE_EXHAUSTED, 8);
  VALUE(PLAIT_FAILED_PRECONDITION, 9);
  VALUE(PLAIT_ABORTED, 10);
  VALUE(PLAIT_OUT_OF_RANGE, 11);
  VALUE(PLAIT_UNIMPLEMENTED, 12);
  VALUE(PLAIT_INTERNAL, 13);
  VALUE(PLAIT_UNAVAILABLE, 14);
  VALUE(PLAIT_DATA_LOSS, 15);

  VALUE(PLAIT_BOOL, 0);
  VALUE(PLAIT_I2, 1);
  VALUE(PLAIT_I4, 2);
  VALUE(PLAIT_I8, 3);
  VALUE(PLAIT_I16, 4);
  VALUE(PLAIT_I32, 5);
  VALUE(PLAIT_I64, 6);
  VALUE(PLAIT_U2, 7);
  VALUE(PLAIT_U4, 8);
  VALUE(PLAIT_U8, 9);
  VALUE(PLAIT_U16, 10);
  VALUE(PLAIT_U32, 11);
  VALUE(PLAIT_U64, 12);
  VALUE(PLAIT_F16, 13);
  VALUE(PLAIT_BF16, 14);
  VALUE(PLAIT_F32, 15);
  VALUE(PLAIT_F64, 16);
  VALUE(PLAIT_C64, 17);
  VALUE(PLAIT_C128, 18);
  VALUE(PLAIT_F4E2M1FN, 19);
  VALUE(PLAIT_F8E3M4, 20);
  VALUE(PLAIT_F8E4M3, 21);
  VALUE(PLAIT_F8E4M3FN, 22);
  VALUE(PLAIT_F8E4M3FNUZ, 23);
  VALUE(PLAIT_F8E4M3B11FNUZ, 24);
  VALUE(PLAIT_F8E5M2, 25);
  VALUE(PLAIT_F8E5M2FNUZ, 26);
  VALUE(PLAIT_F8E8M0FNU, 27);
  VALUE(PLAIT_TOKEN, 28);

  VALUE(PLAIT_FEED_CHANNEL, -1);

  VALUE(PLAIT_TASK_BARRIER, 0);
  VALUE(PLAIT_TASK_ALL_REDUCE, 1);
  VALUE(PLAIT_TASK_ALL_GATHER, 2);
  VALUE(PLAIT_TASK_ALL_TO_ALL, 3);
  VALUE(PLAIT_TASK_BROADCAST, 4);
  VALUE(PLAIT_TASK_REDUCE, 5);
  VALUE(PLAIT_TASK_REDUCE_SCATTER, 6);
  VALUE(PLAIT_TASK_SCATTER, 7);
  VALUE(PLAIT_TASK_GATHER, 8);
  VALUE(PLAIT_TASK_SEND, 9);
  VALUE(PLAIT_TASK_RECV, 10);

  VALUE(PLAIT_REDUCE_SUM, 0);
  VALUE(PLAIT_REDUCE_PRODUCT, 1);
  VALUE(PLAIT_REDUCE_MIN, 2);
  VALUE(PLAIT_REDUCE_MAX, 3);
  VALUE(PLAIT_REDUCE_AVERAGE, 4);
  VALUE(PLAIT_REDUCE_AND, 5);
  VALUE(PLAIT_REDUCE_OR, 6);
  VALUE(PLAIT_REDUCE_XOR, 7);

  VALUE(PLAIT_DEVICE_MEMORY, 0);
  VALUE(PLAIT_PINNED_HOST_MEMORY, 1);
  VALUE(PLAIT_UNPINNED_HOST_MEMORY, 2);

  VALUE(PLAIT_PRECISION_DEFAULT, 0);
  VALUE(PLAIT_PRECISION_FULL, 1);
  VALUE(PLAIT_PRECISION_TF32, 2);
  VALUE(PLAIT_PRECISION_BF16, 3);

  VALUE(PLAIT_OVERRIDE_STRING, 0);
  VALUE(PLAIT_OVERRIDE_BOOL, 1);
  VALUE(PLAIT_OVERRIDE_INT, 2);
  VALUE(PLAIT_OVERRIDE_DOUBLE, 3);

  VALUE(PLAIT_WHOLE_EXECUTION, -1);

  VALUE(PLAIT_AUTOMATIC, 0);
  VALUE(PLAIT_SYNCHRONOUS, 1);
  VALUE(PLAIT_ASYNCHRONOUS, 2);
  VALUE(PLAIT_COMMUNICATION_STREAM, INT64_MIN);
}

static void final_structs_keep_their_fields(void **state) {
  (void)state;
  FINAL(plait_shape, 16);
  FIELD(plait_shape, element, 0, plait_element);
  FIELD(plait_shape, rank, 4, int);
  FIELD(plait_shape, dims, 8, const int64_t *);

  FINAL(plait_store, 32);
  FIELD(plait_store, context, 0, void *);
  FIELD(plait_store, set, 8, plait_status(*)(void *, const char *, const void *, size_t));
  FIELD(plait_store, get, 16, plait_status(*)(void *, const char *, void *, size_t, size_t *));
  FIELD(plait_store, remove, 24, void (*)(void *, const char *));

  FINAL(plait_mode, 16);
  FIELD(plait_mode, sync_op, 0, bool);
  FIELD(plait_mode, use_calc_stream, 1, bool);
  FIELD(plait_mode, calc_stream, 8, plait_stream *);

  FINAL(plait_span, 24);
  FIELD(plait_span, data, 0, void *);
  FIELD(plait_span, count, 8, int64_t);
  FIELD(plait_span, element, 16, plait_element);

  FINAL(plait_format, 16);
  FIELD(plait_format, memory, 0, plait_memory_kind);
  FIELD(plait_format, layout, 8, const int *);

  FINAL(plait_slice_config, 16);
  FIELD(plait_slice_config, sizes, 0, const int *);
  FIELD(plait_slice_config, count, 8, size_t);

  FINAL(plait_override, 24);
  FIELD(plait_override, name, 0, const char *);
  FIELD(plait_override, type, 8, plait_override_type);
  FIELD(plait_override, value.string, 16, const char *);
  FIELD(plait_override, value.boolean, 16, bool);
  FIELD(plait_override, value.integer, 16, int64_t);
  FIELD(plait_override, value.real, 16, double);

  FINAL(plait_layout, 16);
  FIELD(plait_layout, minor_to_major, 0, const int *);
  FIELD(plait_layout, rank, 8, size_t);

  FINAL(plait_memory_stats, 56);
  FIELD(plait_memory_stats, code_bytes, 0, size_t);
  FIELD(plait_memory_stats, constant_bytes, 8, size_t);
  FIELD(plait_memory_stats, parameter_bytes, 16, size_t);
  FIELD(plait_memory_stats, result_bytes, 24, size_t);
  FIELD(plait_memory_stats, donated_bytes, 32, size_t);
  FIELD(plait_memory_stats, scratch_bytes, 40, size_t);
  FIELD(plait_memory_stats, peak_bytes, 48, size_t);

  FINAL(plait_tile, 16);
  FIELD(plait_tile, index, 0, int64_t);
  FIELD(plait_tile, count, 8, int64_t);

  FINAL(plait_cost, 24);
  FIELD(plait_cost, flops, 0, double);
  FIELD(plait_cost, transcendentals, 8, double);
  FIELD(plait_cost, bytes_accessed, 16, double);

  FINAL(plait_thunk_info, 64);
  FIELD(plait_thunk_info, kind, 0, const char *);
  FIELD(plait_thunk_info, details, 8, const char *);
  FIELD(plait_thunk_info, source, 16, const char *);
  FIELD(plait_thunk_info, depth, 24, int);
  FIELD(plait_thunk_info, cost, 32, plait_cost);
  FIELD(plait_thunk_info, live_bytes, 56, size_t);

  FINAL(plait_scratch_block, 32);
  FIELD(plait_scratch_block, offset, 0, size_t);
  FIELD(plait_scratch_block, size, 8, size_t);
  FIELD(plait_scratch_block, first_thunk, 16, size_t);
  FIELD(plait_scratch_block, last_thunk, 24, size_t);

  FINAL(plait_profile_span, 56);
  FIELD(plait_profile_span, executable, 0, plait_executable *);
  FIELD(plait_profile_span, thunk, 8, int64_t);
  FIELD(plait_profile_span, launch, 16, int64_t);
  FIELD(plait_profile_span, device, 24, int);
  FIELD(plait_profile_span, stream_id, 32, int64_t);
  FIELD(plait_profile_span, start, 40, int64_t);
  FIELD(plait_profile_span, duration, 48, int64_t);

  FINAL(plait_chunk, 48);
  FIELD(plait_chunk, device, 0, int);
  FIELD(plait_chunk, channel, 8, int64_t);
  FIELD(plait_chunk, data, 16, void *);
  FIELD(plait_chunk, offset, 24, size_t);
  FIELD(plait_chunk, size, 32, size_t);
  FIELD(plait_chunk, total_size, 40, size_t);

  FINAL(plait_channel, 32);
  FIELD(plait_channel, id, 0, int64_t);
  FIELD(plait_channel, callback, 8, plait_status(*)(void *, const plait_chunk *));
  FIELD(plait_channel, context, 16, void *);
  FIELD(plait_channel, chunk_size, 24, size_t);

  FINAL(plait_user_data, 16);
  FIELD(plait_user_data, type_id, 0, int64_t);
  FIELD(plait_user_data, data, 8, void *);
}

static void growing_structs_keep_their_fields(void **state) {
  (void)state;
  GROWS(plait_group_options, host);
  FIELD(plait_group_options, rank, 8, int);
  FIELD(plait_group_options, size, 12, int);
  FIELD(plait_group_options, id, 16, const char *);
  FIELD(plait_group_options, store, 24, const plait_store *);
  FIELD(plait_group_options, timeout, 32, double);
  FIELD(plait_group_options, host, 40, const char *);

  GROWS(plait_client_options, store);
  FIELD(plait_client_options, backend, 8, const char *);
  FIELD(plait_client_options, device_count, 16, int);
  FIELD(plait_client_options, process_index, 20, int);
  FIELD(plait_client_options, process_count, 24, int);
  FIELD(plait_client_options, store, 32, const plait_store *);

  GROWS(plait_client_info, reserved);
  FIELD(plait_client_info, device_count, 8, int);
  FIELD(plait_client_info, first_local_device, 12, int);
  FIELD(plait_client_info, local_device_count, 16, int);
  FIELD(plait_client_info, reserved, 20, int);

  GROWS(plait_compile_options, override_count);
  FIELD(plait_compile_options, devices, 8, const int *);
  FIELD(plait_compile_options, device_count, 16, size_t);
  FIELD(plait_compile_options, replica_count, 24, int);
  FIELD(plait_compile_options, partition_count, 28, int);
  FIELD(plait_compile_options, parameter_layouts, 32, const plait_layout *);
  FIELD(plait_compile_options, parameter_layout_count, 40, size_t);
  FIELD(plait_compile_options, parameters_are_tupled, 48, bool);
  FIELD(plait_compile_options, is_portable, 49, bool);
  FIELD(plait_compile_options, target, 56, const char *);
  FIELD(plait_compile_options, matrix_precision, 64, plait_precision);
  FIELD(plait_compile_options, profile_version, 72, int64_t);
  FIELD(plait_compile_options, slices, 80, plait_slice_config);
  FIELD(plait_compile_options, overrides, 96, const plait_override *);
  FIELD(plait_compile_options, override_count, 104, size_t);

  GROWS(plait_load_options, slices);
  FIELD(plait_load_options, origin, 8, int);
  FIELD(plait_load_options, recompiles, 12, bool);
  FIELD(plait_load_options, slices, 16, plait_slice_config);

  GROWS(plait_executable_info, execute_options);
  FIELD(plait_executable_info, name, 8, const char *);
  FIELD(plait_executable_info, fingerprint, 16, uint64_t);
  FIELD(plait_executable_info, options, 24, const plait_compile_options *);
  FIELD(plait_executable_info, parameter_count, 32, size_t);
  FIELD(plait_executable_info, result_count, 40, size_t);
  FIELD(plait_executable_info, parameters, 48, const plait_shape *);
  FIELD(plait_executable_info, results, 56, const plait_shape *);
  FIELD(plait_executable_info, parameter_formats, 64, const plait_format *);
  FIELD(plait_executable_info, result_formats, 72, const plait_format *);
  FIELD(plait_executable_info, device_memory, 80, plait_memory_stats);
  FIELD(plait_executable_info, host_memory, 136, plait_memory_stats);
  FIELD(plait_executable_info, replica_count, 192, int);
  FIELD(plait_executable_info, partition_count, 196, int);
  FIELD(plait_executable_info, local_device_count, 200, size_t);
  FIELD(plait_executable_info, local_devices, 208, const int *);
  FIELD(plait_executable_info, slices, 216, plait_slice_config);
  FIELD(plait_executable_info, own_slice, 232, int);
  FIELD(plait_executable_info, why_recompiled, 240, const char *);
  FIELD(plait_executable_info, execute_options, 248, const struct plait_execute_options *);

  GROWS(plait_analysis, blocks);
  FIELD(plait_analysis, text, 8, const char *);
  FIELD(plait_analysis, cost, 16, plait_cost);
  FIELD(plait_analysis, thunk_count, 40, size_t);
  FIELD(plait_analysis, block_count, 48, size_t);
  FIELD(plait_analysis, thunks, 56, const plait_thunk_info *);
  FIELD(plait_analysis, blocks, 64, const plait_scratch_block *);

  GROWS(plait_profile_info, dropped_count);
  FIELD(plait_profile_info, span_count, 8, size_t);
  FIELD(plait_profile_info, spans, 16, const plait_profile_span *);
  FIELD(plait_profile_info, dropped_count, 24, size_t);

  GROWS(plait_execute_options, profile);
  FIELD(plait_execute_options, kept_arguments, 8, const int64_t *);
  FIELD(plait_execute_options, kept_argument_count, 16, size_t);
  FIELD(plait_execute_options, sends, 24, const plait_channel *);
  FIELD(plait_execute_options, receives, 32, const plait_channel *);
  FIELD(plait_execute_options, send_count, 40, size_t);
  FIELD(plait_execute_options, receive_count, 48, size_t);
  FIELD(plait_execute_options, user_data, 56, const plait_user_data *);
  FIELD(plait_execute_options, user_data_count, 64, size_t);
  FIELD(plait_execute_options, launch_id, 72, uint64_t);
  FIELD(plait_execute_options, stream_id, 80, int64_t);
  FIELD(plait_execute_options, mode, 88, plait_execute_mode);
  FIELD(plait_execute_options, device, 92, int);
  FIELD(plait_execute_options, arguments_are_tupled, 96, bool);
  FIELD(plait_execute_options, results_are_tupled, 97, bool);
  FIELD(plait_execute_options, checks_only_sizes, 98, bool);
  FIELD(plait_execute_options, slices, 104, plait_slice_config);
  FIELD(plait_execute_options, profile, 120, plait_profile *);

  GROWS(plait_save_options, execute_options);
  FIELD(plait_save_options, execute_options, 8, const plait_execute_options *);

  GROWS(plait_ffi_handler, execute);
  FIELD(plait_ffi_handler, instantiate, 8, void *);
  FIELD(plait_ffi_handler, prepare, 16, void *);
  FIELD(plait_ffi_handler, initialize, 24, void *);
  FIELD(plait_ffi_handler, execute, 32, void *);

  GROWS(plait_ffi_clique_request, window_size);
  FIELD(plait_ffi_clique_request, positions, 8, const int *);
  FIELD(plait_ffi_clique_request, size, 16, int);
  FIELD(plait_ffi_clique_request, barrier_count, 20, int);
  FIELD(plait_ffi_clique_request, window_size, 24, size_t);
}

static void the_functions_of_collectives_keep_their_types(void **state) {
  (void)state;
  FUNCTION(plait_directory_store, plait_store, (const char *));
  FUNCTION(plait_rank_from_environment, plait_status, (int *, int *));
  FUNCTION(plait_group_create, plait_status, (const plait_group_options *, plait_group **));
  FUNCTION(plait_subgroup_create, plait_status,
           (plait_group *, const char *, const int *, int, double, plait_group **));
  FUNCTION(plait_group_abort, void, (plait_group *, const char *));
  FUNCTION(plait_group_destroy, void, (plait_group *));
  FUNCTION(plait_group_rank, int, (const plait_group *));
  FUNCTION(plait_group_size, int, (const plait_group *));
  FUNCTION(plait_group_id, const char *, (const plait_group *));
  FUNCTION(plait_group_backend, const char *, (const plait_group *));
  FUNCTION(plait_group_transport, const char *, (const plait_group *, int));
  FUNCTION(plait_calc_stream_create, plait_status, (plait_stream **));
  FUNCTION(plait_calc_stream_call, plait_status, (plait_stream *, plait_status(*)(void *), void *));
  FUNCTION(plait_calc_stream_synchronize, plait_status, (plait_stream *));
  FUNCTION(plait_calc_stream_destroy, void, (plait_stream *));
  FUNCTION(plait_task_is_done, bool, (const plait_task *));
  FUNCTION(plait_task_wait, plait_status, (plait_task *, double));
  FUNCTION(plait_task_wait_on_stream, plait_status, (plait_task *, plait_stream *));
  FUNCTION(plait_task_rank, int, (const plait_task *));
  FUNCTION(plait_task_kind_of, plait_task_kind, (const plait_task *));
  FUNCTION(plait_task_is_sync, bool, (const plait_task *));
  FUNCTION(plait_task_release, void, (plait_task *));
  FUNCTION(plait_interrupt_waits_if, void, (bool (*)(void *), void *));
  FUNCTION(plait_barrier, plait_status, (plait_group *, plait_mode, plait_task **));
  FUNCTION(plait_all_reduce, plait_status,
           (plait_group *, plait_span, plait_span, plait_reduction, plait_mode, plait_task **));
  FUNCTION(
      plait_reduce, plait_status,
      (plait_group *, plait_span, plait_span, plait_reduction, int, plait_mode, plait_task **));
  FUNCTION(plait_reduce_scatter, plait_status,
           (plait_group *, plait_span, plait_span, plait_reduction, plait_mode, plait_task **));
  FUNCTION(plait_broadcast, plait_status,
           (plait_group *, plait_span, plait_span, int, plait_mode, plait_task **));
  FUNCTION(plait_scatter, plait_status,
           (plait_group *, plait_span, plait_span, int, plait_mode, plait_task **));
  FUNCTION(plait_gather, plait_status,
           (plait_group *, plait_span, plait_span, int, plait_mode, plait_task **));
  FUNCTION(plait_all_gather, plait_status,
           (plait_group *, plait_span, plait_span, int64_t, int64_t, plait_mode, plait_task **));
  FUNCTION(plait_all_to_all, plait_status,
           (plait_group *, plait_span, plait_span, const int64_t *, const int64_t *, plait_mode,
            plait_task **));
  FUNCTION(plait_send, plait_status,
           (plait_group *, plait_span, int64_t, int64_t, int, int, plait_mode, plait_task **));
  FUNCTION(plait_recv, plait_status,
           (plait_group *, plait_span, int64_t, int64_t, int, int, plait_mode, plait_task **));
  FUNCTION(plait_group_start, void, (void));
  FUNCTION(plait_group_end, plait_status, (void));
}

static void the_other_functions_keep_their_types(void **state) {
  (void)state;
  FUNCTION(plait_status_create, plait_status, (plait_code, const char *));
  FUNCTION(plait_status_code, plait_code, (plait_status));
  FUNCTION(plait_status_message, const char *, (plait_status));
  FUNCTION(plait_status_free, void, (plait_status));
  FUNCTION(plait_event_is_ready, bool, (const plait_event *));
  FUNCTION(plait_event_wait, plait_status, (plait_event *));
  FUNCTION(plait_event_on_ready, plait_status, (plait_event *, plait_event_callback *, void *));
  FUNCTION(plait_event_release, void, (plait_event *));
  FUNCTION(plait_version, const char *, (void));
  FUNCTION(plait_client_create, plait_status, (const plait_client_options *, plait_client **));
  FUNCTION(plait_client_describe, void, (const plait_client *, plait_client_info *));
  FUNCTION(plait_client_cancel, void, (plait_client *));
  FUNCTION(plait_client_destroy, void, (plait_client *));
  FUNCTION(plait_shape_size, size_t, (plait_shape));
  FUNCTION(plait_buffer_from_host, plait_status,
           (plait_client *, int, plait_shape, const void *, const int64_t *, plait_buffer **));
  FUNCTION(plait_buffer_from_host_as, plait_status,
           (plait_client *, int, plait_shape, const void *, const int64_t *, plait_format,
            plait_buffer **));
  FUNCTION(
      plait_buffer_borrow, plait_status,
      (plait_client *, int, plait_shape, const void *, void (*)(void *), void *, plait_buffer **));
  FUNCTION(plait_buffer_copy, plait_status, (plait_buffer *, int, plait_buffer **));
  FUNCTION(plait_buffer_shape, plait_shape, (const plait_buffer *));
  FUNCTION(plait_buffer_format, plait_format, (const plait_buffer *));
  FUNCTION(plait_buffer_to_host, plait_status, (plait_buffer *, void *, size_t));
  FUNCTION(plait_tuple_create, plait_status, (plait_buffer *const *, size_t, plait_buffer **));
  FUNCTION(plait_tuple_member, plait_buffer *, (const plait_buffer *, size_t));
  FUNCTION(plait_buffer_destroy, void, (plait_buffer *));
  FUNCTION(
      plait_compile, plait_status,
      (plait_client *, const void *, size_t, const plait_compile_options *, plait_executable **));
  FUNCTION(
      plait_load, plait_status,
      (plait_client *, const plait_executable *, const plait_load_options *, plait_executable **));
  FUNCTION(plait_executable_destroy, void, (plait_executable *));
  FUNCTION(plait_executable_describe, void, (const plait_executable *, plait_executable_info *));
  FUNCTION(plait_executable_parameter_tiles, plait_status,
           (const plait_executable *, size_t, int, plait_tile *));
  FUNCTION(plait_executable_result_tiles, plait_status,
           (const plait_executable *, size_t, int, plait_tile *));
  FUNCTION(plait_executable_analyze, plait_status, (plait_executable *, plait_analysis *));
  FUNCTION(plait_profile_create, plait_status, (plait_profile **));
  FUNCTION(plait_profile_start, plait_status, (plait_profile *));
  FUNCTION(plait_profile_stop, void, (plait_profile *));
  FUNCTION(plait_profile_read, plait_status, (plait_profile *, plait_profile_info *));
  FUNCTION(plait_profile_destroy, void, (plait_profile *));
  FUNCTION(plait_execute, plait_status,
           (plait_executable *, plait_buffer *const *, size_t, const plait_execute_options *,
            plait_buffer **, size_t, plait_event **));
  FUNCTION(plait_executable_save, plait_status,
           (const plait_executable *, const char *, const plait_save_options *));
  FUNCTION(plait_executable_open, plait_status,
           (plait_client *, const char *, const plait_load_options *, plait_executable **));
  FUNCTION(plait_executable_serialize, plait_status,
           (const plait_executable *, const plait_save_options *, void **, size_t *));
  FUNCTION(plait_serialized_free, void, (void *));
  FUNCTION(plait_executable_deserialize, plait_status,
           (plait_client *, const void *, size_t, const plait_load_options *, plait_executable **));
  FUNCTION(plait_ffi_register_handler, plait_status, (const char *, const plait_ffi_handler *));
  FUNCTION(plait_ffi_register_type, plait_status, (const char *, void *, const void *));
  FUNCTION(plait_ffi_position, void, (const void *, int *, int *));
  FUNCTION(plait_ffi_request_clique, plait_status, (void *, const plait_ffi_clique_request *));
  FUNCTION(plait_ffi_clique, plait_status, (void *, plait_group **, void *const **));
  FUNCTION(plait_ffi_device_communicator, plait_status, (void *, const void **));
  assert_true(IS_SAME_TYPE(plait_event_callback, void(void *, plait_status)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(constants_keep_their_values),
      cmocka_unit_test(final_structs_keep_their_fields),
      cmocka_unit_test(growing_structs_keep_their_fields),
      cmocka_unit_test(the_functions_of_collectives_keep_their_types),
      cmocka_unit_test(the_other_functions_keep_their_types),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
