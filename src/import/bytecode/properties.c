/* Since version 5 an op's own attributes are stored without their names, in alphabetical order.
 * Ops whose attributes Plait never looks at are left out. */
#include <stdlib.h>
#include <string.h>

#include "import/bytecode/bytecode.h"

typedef struct {
  const char *op_name;
  const char *const *names;
} row;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Sorted by the op's name. */
static const row rows[] = {
    {"builtin.module", NAMES("?sym_name", "?sym_visibility")},
    {"sdy.constant", NAMES("value")},
    {"sdy.manual_computation", NAMES("in_shardings", "manual_axes", "out_shardings")},
    {"sdy.mesh", NAMES("mesh", "sym_name")},
    {"sdy.propagation_barrier", NAMES("allowed_direction")},
    {"sdy.reshard", NAMES("sharding")},
    {"sdy.sharding_constraint", NAMES("sharding")},
    {"sdy.sharding_group", NAMES("group_id")},
    {"vhlo.all_gather_v1",
     NAMES("all_gather_dim", "channel_id", "replica_groups", "use_global_device_ids")},
    {"vhlo.all_gather_v2",
     NAMES("all_gather_dim", "channel_id", "replica_groups", "use_global_device_ids")},
    {"vhlo.all_reduce_v1", NAMES("channel_id", "replica_groups", "use_global_device_ids")},
    {"vhlo.all_reduce_v2", NAMES("channel_id", "replica_groups", "use_global_device_ids")},
    {"vhlo.all_to_all_v1",
     NAMES("channel_id", "concat_dimension", "replica_groups", "split_count", "split_dimension")},
    {"vhlo.all_to_all_v2",
     NAMES("channel_id", "concat_dimension", "replica_groups", "split_count", "split_dimension")},
    {"vhlo.batch_norm_grad_v1", NAMES("epsilon", "feature_index")},
    {"vhlo.batch_norm_inference_v1", NAMES("epsilon", "feature_index")},
    {"vhlo.batch_norm_training_v1", NAMES("epsilon", "feature_index")},
    {"vhlo.broadcast_in_dim_v1", NAMES("broadcast_dimensions")},
    {"vhlo.broadcast_v1", NAMES("broadcast_sizes")},
    {"vhlo.call_v1", NAMES("callee")},
    {"vhlo.cholesky_v1", NAMES("lower")},
    {"vhlo.collective_broadcast_v1", NAMES("channel_id", "replica_groups")},
    {"vhlo.collective_broadcast_v2", NAMES("channel_id", "has_dynamic_root", "replica_groups")},
    {"vhlo.collective_permute_v1", NAMES("channel_id", "source_target_pairs")},
    {"vhlo.collective_reduce_v1",
     NAMES("channel_id", "has_dynamic_root", "replica_groups", "use_global_device_ids")},
    {"vhlo.compare_v1", NAMES("compare_type", "comparison_direction")},
    {"vhlo.composite_v1", NAMES("composite_attributes", "decomposition", "name", "version")},
    {"vhlo.composite_v2", NAMES("composite_attributes", "decomposition", "name", "version")},
    {"vhlo.concatenate_v1", NAMES("dimension")},
    {"vhlo.constant_v1", NAMES("value")},
    {"vhlo.convolution_v1",
     NAMES("batch_group_count", "feature_group_count", "input_batch_dimension",
           "input_feature_dimension", "input_spatial_dimensions", "kernel_input_feature_dimension",
           "kernel_output_feature_dimension", "kernel_spatial_dimensions", "lhs_dilation",
           "output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions",
           "padding", "precision_config", "rhs_dilation", "window_reversal", "window_strides")},
    {"vhlo.cross-replica-sum_v1", NAMES("replica_groups")},
    {"vhlo.custom_call_v1",
     NAMES("api_version", "backend_config", "call_target_name", "called_computations",
           "has_side_effect", "operand_layouts", "output_operand_aliases", "result_layouts")},
    {"vhlo.custom_call_v2", NAMES("api_version", "backend_config", "call_target_name",
                                  "called_computations", "has_side_effect", "operand_layouts",
                                  "output_operand_aliases", "result_layouts", "result_tilings")},
    {"vhlo.dot_general_v1",
     NAMES("lhs_batching_dimensions", "lhs_contracting_dimensions", "precision_config",
           "rhs_batching_dimensions", "rhs_contracting_dimensions")},
    {"vhlo.dot_general_v2",
     NAMES("accumulation_type", "allow_imprecise_accumulation", "lhs_batching_dimensions",
           "lhs_component_count", "lhs_contracting_dimensions", "lhs_precision_type",
           "num_primitive_operations", "precision_config", "rhs_batching_dimensions",
           "rhs_component_count", "rhs_contracting_dimensions", "rhs_precision_type")},
    {"vhlo.dot_v1", NAMES("precision_config")},
    {"vhlo.dynamic_slice_v1", NAMES("slice_sizes")},
    {"vhlo.einsum_v1", NAMES("einsum_config")},
    {"vhlo.fft_v1", NAMES("fft_length", "fft_type")},
    {"vhlo.func_v1",
     NAMES("arg_attrs", "function_type", "res_attrs", "sym_name", "sym_visibility")},
    {"vhlo.gather_v1", NAMES("collapsed_slice_dims", "index_vector_dim", "indices_are_sorted",
                             "offset_dims", "slice_sizes", "start_index_map")},
    {"vhlo.gather_v2", NAMES("collapsed_slice_dims", "index_vector_dim", "indices_are_sorted",
                             "offset_dims", "operand_batching_dims", "slice_sizes",
                             "start_index_map", "start_indices_batching_dims")},
    {"vhlo.get_dimension_size_v1", NAMES("dimension")},
    {"vhlo.get_tuple_element_v1", NAMES("index")},
    {"vhlo.iota_v1", NAMES("iota_dimension")},
    {"vhlo.map_v1", NAMES("dimensions")},
    {"vhlo.pad_v1", NAMES("edge_padding_high", "edge_padding_low", "interior_padding")},
    {"vhlo.recv_v1", NAMES("channel_id", "channel_type", "is_host_transfer")},
    {"vhlo.recv_v2",
     NAMES("channel_id", "channel_type", "is_host_transfer", "source_target_pairs")},
    {"vhlo.reduce_precision_v1", NAMES("exponent_bits", "mantissa_bits")},
    {"vhlo.reduce_scatter_v1",
     NAMES("channel_id", "replica_groups", "scatter_dimension", "use_global_device_ids")},
    {"vhlo.reduce_v1", NAMES("dimensions")},
    {"vhlo.reduce_window_v1",
     NAMES("base_dilations", "padding", "window_dilations", "window_dimensions", "window_strides")},
    {"vhlo.reverse_v1", NAMES("dimensions")},
    {"vhlo.rng_bit_generator_v1", NAMES("rng_algorithm")},
    {"vhlo.rng_v1", NAMES("rng_distribution")},
    {"vhlo.scatter_v1",
     NAMES("index_vector_dim", "indices_are_sorted", "inserted_window_dims",
           "scatter_dims_to_operand_dims", "unique_indices", "update_window_dims")},
    {"vhlo.scatter_v2",
     NAMES("index_vector_dim", "indices_are_sorted", "input_batching_dims", "inserted_window_dims",
           "scatter_dims_to_operand_dims", "scatter_indices_batching_dims", "unique_indices",
           "update_window_dims")},
    {"vhlo.select_and_scatter_v1", NAMES("padding", "window_dimensions", "window_strides")},
    {"vhlo.send_v1", NAMES("channel_id", "channel_type", "is_host_transfer")},
    {"vhlo.send_v2",
     NAMES("channel_id", "channel_type", "is_host_transfer", "source_target_pairs")},
    {"vhlo.slice_v1", NAMES("limit_indices", "start_indices", "strides")},
    {"vhlo.sort_v1", NAMES("dimension", "is_stable")},
    {"vhlo.torch_index_select_v1", NAMES("batch_dims", "dim")},
    {"vhlo.transpose_v1", NAMES("permutation")},
    {"vhlo.triangular_solve_v1", NAMES("left_side", "lower", "transpose_a", "unit_diagonal")},
    {"vhlo.unary_einsum_v1", NAMES("einsum_config")},
};

static int compare_with_row(const void *op_name, const void *candidate) {
  return strcmp(op_name, ((const row *)candidate)->op_name);
}

const char *const *plait_property_names(const char *op_name) {
  const row *found = bsearch(op_name, rows, PLAIT_COUNT_OF(rows), sizeof *rows, compare_with_row);
  return found ? found->names : NULL;
}
