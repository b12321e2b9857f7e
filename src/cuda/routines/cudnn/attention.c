/* Which attention cuDNN takes, and how its tensors get there. attention_graph.c has the graphs. */
#include "cuda/routines/method.h"

#if PLAIT_HAS_CUDNN

#include "cuda/routines/cudnn/graph.h"

enum { BATCH, HEAD, GROUP, ROW, COLUMN };
enum { STRIDE_MULTIPLE = 8, TILE = 128, LEAST_WORKSPACE = 1 << 20, LONGEST_SEQUENCE = 1 << 23 };

/* Batches and heads are each an axis of a grid of blocks. With more, cuDNN makes a plan but cannot
 * launch it. */
enum { LONGEST_GRID_AXIS = 65535 };

static bool has(const plait_attention *a, plait_attention_role role) {
  return a->tensors[role].is_present;
}

/* The rules. They are the same for both passes, since a backward pass that ran elsewhere would
 * draw other dropout masks than its forward pass. */

static bool takes_sizes(int architecture, const plait_attention *a) {
  int64_t widest = architecture == 90 && a->depth == a->width ? 256 : 128;
  return architecture >= 80 && a->depth % 8 == 0 && a->width % 8 == 0 &&
         plait_max(a->depth, a->width) <= widest && a->keys > 1 &&
         plait_max(a->queries, a->keys) <= LONGEST_SEQUENCE &&
         plait_max(a->batch, a->heads * a->group) <= LONGEST_GRID_AXIS;
}

/* From sm_100 to sm_110, some backward passes have no plan, which a forward pass cannot foresee.
 * A single query gets plans, but PyTorch holds that cuDNN does not support it with dropout. */
static bool takes_dropout(int architecture, const plait_attention *a) {
  return (architecture < 100 || architecture >= 120) && a->queries > 1;
}

static bool is_one_per_batch(const plait_attention_tensor *tensor) {
  return !tensor->head && !tensor->group;
}

/* cuDNN's bands hold the diagonal. So only lengths can leave a query with nothing to see, and
 * without them a score that is very low is as good as none. */
static bool takes_masks(const plait_attention *a) {
  const plait_attention_rules *rules = &a->rules;
  bool has_window = rules->lowest > -a->queries, has_band = has_window || rules->highest < a->keys;
  bool has_lengths = has(a, PLAIT_ATTENTION_QUERY_LENGTHS) || has(a, PLAIT_ATTENTION_KEY_LENGTHS);
  if (has(a, PLAIT_ATTENTION_MASK)) return false;
  if (rules->lowest > 0 || rules->highest < 0 || (has_window && a->queries > a->keys)) return false;
  if (has_lengths) {
    return rules->hiding == PLAIT_HIDDEN_IS_LEFT_OUT &&
           is_one_per_batch(&a->tensors[PLAIT_ATTENTION_QUERY_LENGTHS]) &&
           is_one_per_batch(&a->tensors[PLAIT_ATTENTION_KEY_LENGTHS]);
  }
  return rules->hiding == PLAIT_HIDDEN_IS_LEFT_OUT || !has_band ||
         (rules->fill <= -1e30 && !has(a, PLAIT_ATTENTION_BIAS));
}

static bool takes_elements(const plait_attention *a) {
  int64_t element = a->tensors[PLAIT_ATTENTION_QUERY].element;
  int64_t bias = a->tensors[PLAIT_ATTENTION_BIAS].element;
  return (element == PLAIT_F16 || element == PLAIT_BF16) &&
         a->tensors[PLAIT_ATTENTION_KEY].element == element &&
         a->tensors[PLAIT_ATTENTION_VALUE].element == element &&
         (!has(a, PLAIT_ATTENTION_BIAS) || bias == element || bias == PLAIT_F32);
}

/* Buffers */

/* A length beyond the tensor's would have cuDNN read past the end. */
static plait_cuda_number read_length(plait_kbuilder *b, const plait_cuda_buffer *buffer,
                                     plait_node **indices, int64_t most) {
  plait_node *length = plait_cuda_buffer_load(b, buffer, indices).re;
  length = plait_k_binary(b, PLAIT_K_MAX, length, plait_k_int(b, PLAIT_K_I32, 0));
  return (plait_cuda_number){
      plait_k_binary(b, PLAIT_K_MIN, length, plait_k_int(b, PLAIT_K_I32, most))};
}

static plait_cuda_number read_queries(plait_kbuilder *b, const plait_routine *routine,
                                      const plait_cuda_buffer *buffer, plait_node **indices) {
  return read_length(b, buffer, indices, routine->attention.queries);
}

static plait_cuda_number read_keys(plait_kbuilder *b, const plait_routine *routine,
                                   const plait_cuda_buffer *buffer, plait_node **indices) {
  return read_length(b, buffer, indices, routine->attention.keys);
}

static plait_cuda_buffer lay_out(const plait_attention *a, plait_attention_role role, int64_t rows,
                                 int64_t columns) {
  const plait_attention_tensor *t = &a->tensors[role];
  return (plait_cuda_buffer){(plait_element)t->element,
                             (plait_element)a->tensors[PLAIT_ATTENTION_QUERY].element, .rank = 5,
                             .axes = {{a->batch, t->batch},
                                      {a->heads, t->head},
                                      {a->group, t->group},
                                      {rows, t->row},
                                      {columns, t->column}}};
}

static plait_cuda_buffer pass(plait_cuda_buffer buffer, bool suits) {
  suits &= buffer.element == buffer.library_element;
  buffer.passing = suits ? PLAIT_PASS_ALIGNED : PLAIT_PASS_REARRANGED;
  return buffer;
}

/* Rows must be contiguous and aligned, and heads evenly spaced. */
static plait_cuda_buffer pass_rows(plait_cuda_buffer buffer) {
  int64_t head_stride;
  bool suits =
      buffer.axes[COLUMN].stride == 1 && plait_cuda_buffer_merge(&buffer, HEAD, 2, &head_stride);
  for (int i = BATCH; i < COLUMN; i++) {
    plait_cuda_axis axis = buffer.axes[i];
    suits &= axis.size == 1 || (axis.stride > 0 && axis.stride % STRIDE_MULTIPLE == 0);
  }
  return pass(buffer, suits);
}

static plait_cuda_buffer pass_dense(plait_cuda_buffer buffer, plait_element element) {
  buffer.library_element = element;
  return pass(buffer, plait_cuda_buffer_is_dense(&buffer));
}

/* Our gradients are for each query head, which cuDNN gives only if each has its own operand. */
static plait_cuda_buffer pass_shared(const plait_attention *a, plait_attention_role role,
                                     int64_t columns) {
  plait_cuda_buffer buffer = lay_out(a, role, a->keys, columns);
  if (!a->is_backward && !a->tensors[PLAIT_ATTENTION_KEY].group &&
      !a->tensors[PLAIT_ATTENTION_VALUE].group) {
    buffer.axes[GROUP].size = 1;
  }
  return pass_rows(buffer);
}

static plait_cuda_buffer pass_bias(const plait_attention *a, plait_attention_role role) {
  plait_cuda_buffer buffer = lay_out(a, role, a->queries, a->keys);
  if (!has(a, PLAIT_ATTENTION_BIAS_GRADIENT)) {
    if (!buffer.axes[BATCH].stride) buffer.axes[BATCH].size = 1;
    if (is_one_per_batch(&a->tensors[role])) buffer.axes[HEAD].size = buffer.axes[GROUP].size = 1;
  }
  if (role == PLAIT_ATTENTION_BIAS) return pass_dense(buffer, buffer.element);
  /* The gradient is cleared in whole words. */
  return pass(buffer, plait_cuda_buffer_is_dense(&buffer) && a->keys % 2 == 0);
}

static plait_cuda_buffer pass_lengths(const plait_attention *a, plait_attention_role role,
                                      plait_cuda_reader *read) {
  plait_cuda_buffer buffer = lay_out(a, role, 1, 1);
  buffer.axes[HEAD].size = buffer.axes[GROUP].size = 1;
  buffer.library_element = PLAIT_I32;
  buffer.read = read;
  return pass(buffer, false);
}

static plait_cuda_buffer arrange_tensor(const plait_attention *a, plait_attention_role role) {
  switch (role) {
    case PLAIT_ATTENTION_QUERY:
    case PLAIT_ATTENTION_QUERY_GRADIENT:
      return pass_rows(lay_out(a, role, a->queries, a->depth));
    case PLAIT_ATTENTION_OUTPUT:
    case PLAIT_ATTENTION_OUTPUT_GRADIENT:
      return pass_rows(lay_out(a, role, a->queries, a->width));
    case PLAIT_ATTENTION_KEY:
    case PLAIT_ATTENTION_KEY_GRADIENT:
      return pass_shared(a, role, a->depth);
    case PLAIT_ATTENTION_VALUE:
    case PLAIT_ATTENTION_VALUE_GRADIENT:
      return pass_shared(a, role, a->width);
    case PLAIT_ATTENTION_STATISTICS:
      return pass_dense(lay_out(a, role, a->queries, 1), PLAIT_F32);
    case PLAIT_ATTENTION_QUERY_LENGTHS:
      return pass_lengths(a, role, read_queries);
    case PLAIT_ATTENTION_KEY_LENGTHS:
      return pass_lengths(a, role, read_keys);
    case PLAIT_ATTENTION_SEEDS:
      return (plait_cuda_buffer){PLAIT_U32, PLAIT_U32, PLAIT_PASS_ALIGNED, .rank = 1,
                                 .axes = {{PLAIT_DROPOUT_SEED_WORDS, 1}}};
    default:
      return pass_bias(a, role);
  }
}

/* The backward pass sums the queries' gradient in f32, in whole tiles. To give the bias's, it
 * stores that of every score. There may be lengths to make up, too. */
static int64_t workspace_size(const plait_attention *a) {
  int64_t rows = a->batch * a->heads * a->group * plait_round_up(a->queries, TILE);
  int64_t row_size = a->is_backward ? 2 * 4 * (plait_round_up(a->depth, TILE) + 2) : 0;
  if (has(a, PLAIT_ATTENTION_BIAS_GRADIENT)) row_size += 4 * plait_round_up(a->keys, TILE);
  return LEAST_WORKSPACE + 4 * a->batch + rows * row_size;
}

static bool arrange(int architecture, const plait_routine *routine,
                    plait_cuda_arrangement *arrangement) {
  const plait_attention *a = &routine->attention;
  if (!takes_sizes(architecture, a) || !takes_masks(a) || !takes_elements(a)) return false;
  if (has(a, PLAIT_ATTENTION_SEEDS) && !takes_dropout(architecture, a)) return false;
  for (plait_attention_role role = 0; role < PLAIT_ATTENTION_ROLE_COUNT; role++) {
    if (has(a, role))
      arrangement->buffers[plait_attention_buffer(a, role)] = arrange_tensor(a, role);
  }
  arrangement->workspace_size = workspace_size(a);
  arrangement->is_committed = has(a, PLAIT_ATTENTION_SEEDS);
  return true;
}

const plait_cuda_method plait_cudnn_attention = PLAIT_CUDNN_METHOD(arrange);

#endif
