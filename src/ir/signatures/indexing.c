/* The signatures of gather and scatter. Each pairs a tensor that is indexed with a tensor of
 * windows, by the same dimension numbers under different names. */
#include "ir/signature.h"

typedef struct {
  plait_attr_key window, collapsed, batching, index_batching, index_map;
} numbering;

static const numbering gather_numbering = {
    PLAIT_ATTR_OFFSET_DIMS, PLAIT_ATTR_COLLAPSED_SLICE_DIMS, PLAIT_ATTR_OPERAND_BATCHING_DIMS,
    PLAIT_ATTR_START_INDICES_BATCHING_DIMS, PLAIT_ATTR_START_INDEX_MAP};

static const numbering scatter_numbering = {
    PLAIT_ATTR_UPDATE_WINDOW_DIMS, PLAIT_ATTR_INSERTED_WINDOW_DIMS, PLAIT_ATTR_INPUT_BATCHING_DIMS,
    PLAIT_ATTR_SCATTER_INDICES_BATCHING_DIMS, PLAIT_ATTR_SCATTER_DIMS_TO_OPERAND_DIMS};

static plait_status check_sorted_dims(const plait_op *op, plait_attr_key key, int rank,
                                      uint64_t *seen) {
  PLAIT_TRY(plait_check_dims(op, key, rank, seen));
  PLAIT_REQUIRE(plait_ints_increase(plait_op_ints(op, key)), "%s must be sorted",
                plait_attrs[key].name);
  return NULL;
}

static plait_status check_indices(const plait_op *op, numbering keys, plait_shape indices) {
  plait_shape whole = plait_operand_shape(op, 0);
  int64_t vector = plait_op_int(op, PLAIT_ATTR_INDEX_VECTOR_DIM);
  PLAIT_REQUIRE(plait_element_is_integer(indices.element), "the indices must be integers");
  PLAIT_REQUIRE(vector >= 0 && vector <= indices.rank, "index_vector_dim is out of range");

  uint64_t seen = 0;
  PLAIT_TRY(check_sorted_dims(op, keys.batching, whole.rank, &seen));
  PLAIT_TRY(plait_check_dims(op, keys.index_map, whole.rank, &seen));
  PLAIT_REQUIRE(
      plait_op_ints(op, keys.index_map).count == (vector < indices.rank ? indices.dims[vector] : 1),
      "%s is not as long as an index vector", plait_attrs[keys.index_map].name);

  plait_ints batching = plait_op_ints(op, keys.batching);
  seen = vector < indices.rank ? (uint64_t)1 << vector : 0;
  PLAIT_TRY(plait_check_length(op, keys.index_batching, batching.count));
  PLAIT_TRY(plait_check_dims(op, keys.index_batching, indices.rank, &seen));
  plait_ints index_batching = plait_op_ints(op, keys.index_batching);
  PLAIT_EACH (d, batching) {
    PLAIT_REQUIRE(whole.dims[d] == indices.dims[index_batching.items[d_at]],
                  "the batching dimensions' sizes differ");
  }
  return NULL;
}

/* Writes the size of a window in each dimension of the indexed tensor, or -1 where it has none. */
static plait_status check_windows(const plait_op *op, numbering keys, plait_shape indices,
                                  plait_shape windows, int64_t *sizes) {
  PLAIT_TRY(check_indices(op, keys, indices));
  plait_shape whole = plait_operand_shape(op, 0);
  uint64_t dropped = 0, in_window = 0;
  PLAIT_TRY(plait_check_dims(op, keys.batching, whole.rank, &dropped));
  PLAIT_TRY(check_sorted_dims(op, keys.collapsed, whole.rank, &dropped));
  PLAIT_TRY(check_sorted_dims(op, keys.window, windows.rank, &in_window));
  PLAIT_TRY(plait_check_length(op, keys.window, whole.rank - __builtin_popcountll(dropped)));

  plait_ints window = plait_op_ints(op, keys.window);
  int64_t vector = plait_op_int(op, PLAIT_ATTR_INDEX_VECTOR_DIM);
  PLAIT_REQUIRE(windows.rank == window.count + indices.rank - (vector < indices.rank),
                "the rank of the windows does not match the indices and %s",
                plait_attrs[keys.window].name);
  for (int d = 0, batch = 0; d < windows.rank; d++) {
    if (in_window >> d & 1) continue;
    PLAIT_REQUIRE(windows.dims[d] == indices.dims[batch + (batch >= vector)],
                  "dimension %d of the windows does not match the indices", d);
    batch++;
  }
  for (int d = 0, next = 0; d < whole.rank; d++) {
    sizes[d] = dropped >> d & 1 ? -1 : windows.dims[window.items[next++]];
    PLAIT_REQUIRE(sizes[d] <= whole.dims[d], "the window does not fit dimension %d", d);
  }
  return NULL;
}

static plait_status check_gather(const plait_op *op) {
  plait_shape whole = plait_operand_shape(op, 0), windows = plait_result_shape(op, 0);
  int64_t found[PLAIT_MAX_RANK] = {0};
  PLAIT_TRY(check_windows(op, gather_numbering, plait_operand_shape(op, 1), windows, found));
  PLAIT_TRY(plait_check_length(op, PLAIT_ATTR_SLICE_SIZES, whole.rank));

  /* A result with elements needs something to read in the dimensions that are collapsed, too. */
  int64_t least = plait_shape_count(windows) ? 1 : 0;
  const int64_t *sizes = plait_op_ints(op, PLAIT_ATTR_SLICE_SIZES).items;
  for (int d = 0; d < whole.rank; d++) {
    bool fits = found[d] >= 0 ? sizes[d] == found[d]
                              : sizes[d] >= least && sizes[d] <= plait_min(whole.dims[d], 1);
    PLAIT_REQUIRE(fits, "slice_sizes is wrong for dimension %d", d);
  }
  return plait_check_result(op, whole.element, plait_shape_dims(windows));
}

static plait_status check_scatter(const plait_op *op) {
  int count = op->results.count;
  PLAIT_REQUIRE(count && op->operands.count == 2 * count + 1,
                "needs indices, and an input and an update for each result");
  plait_values inputs = {op->operands.items, count};
  plait_values updates = {op->operands.items + count + 1, count};
  PLAIT_TRY(plait_check_same_dims(inputs));
  PLAIT_TRY(plait_check_same_dims(updates));
  PLAIT_EACH (update, updates) {
    PLAIT_REQUIRE(update->shape.element == inputs.items[update_at]->shape.element,
                  "an update has another element type than its input");
  }
  PLAIT_TRY(plait_check_reducer(op->regions.items[0], inputs));
  PLAIT_TRY(plait_check_same_shapes("the results", op->results, inputs));

  int64_t sizes[PLAIT_MAX_RANK];
  return check_windows(op, scatter_numbering, plait_operand_shape(op, count),
                       updates.items[0]->shape, sizes);
}

const plait_signature plait_signature_gather = {
    check_gather, PLAIT_TENSORS, 1, 0,
    PLAIT_KEYS(PLAIT_ATTR_OFFSET_DIMS, PLAIT_ATTR_COLLAPSED_SLICE_DIMS,
               PLAIT_ATTR_OPERAND_BATCHING_DIMS, PLAIT_ATTR_START_INDICES_BATCHING_DIMS,
               PLAIT_ATTR_START_INDEX_MAP, PLAIT_ATTR_INDEX_VECTOR_DIM, PLAIT_ATTR_SLICE_SIZES,
               PLAIT_ATTR_INDICES_ARE_SORTED)};

const plait_signature plait_signature_scatter = {
    check_scatter, PLAIT_TENSORS, PLAIT_VARIADIC, 1,
    PLAIT_KEYS(PLAIT_ATTR_UPDATE_WINDOW_DIMS, PLAIT_ATTR_INSERTED_WINDOW_DIMS,
               PLAIT_ATTR_INPUT_BATCHING_DIMS, PLAIT_ATTR_SCATTER_INDICES_BATCHING_DIMS,
               PLAIT_ATTR_SCATTER_DIMS_TO_OPERAND_DIMS, PLAIT_ATTR_INDEX_VECTOR_DIM,
               PLAIT_ATTR_INDICES_ARE_SORTED, PLAIT_ATTR_UNIQUE_INDICES)};
