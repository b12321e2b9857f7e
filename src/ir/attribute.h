/* Attributes: the constant parameters of ops. They are immutable, so ops may share them. */
#ifndef PLAIT_IR_ATTRIBUTE_H
#define PLAIT_IR_ATTRIBUTE_H

#include "base/shape.h"

/* The names are VHLO's, where dimension numbers are separate attributes. After import an op has
 * every attribute of its signature, with defaults filled in. `padding` is a flat list of low and
 * high pairs.
 *
 * A few are in no signature, and may be absent: device and sharding_rule (ir/annotation.h),
 * precision (below), and is_kept and is_unread, which are the compiler's notes to itself. */
#define PLAIT_ATTRS(X) /* id, name, form */                                  \
  X(API_VERSION, "api_version", INT)                                         \
  X(BACKEND_CONFIG, "backend_config", ANY)                                   \
  X(BAND, "band", INTS)                                                      \
  X(BASE_DILATIONS, "base_dilations", INTS)                                  \
  X(BATCH_GROUP_COUNT, "batch_group_count", INT)                             \
  X(BROADCAST_DIMENSIONS, "broadcast_dimensions", INTS)                      \
  X(CALLEE, "callee", STRING)                                                \
  X(CALL_TARGET_NAME, "call_target_name", STRING)                            \
  X(CHANNEL_ID, "channel_id", INT)                                           \
  X(COLLAPSED_SLICE_DIMS, "collapsed_slice_dims", INTS)                      \
  X(COMPARE_TYPE, "compare_type", ORDER)                                     \
  X(COMPARISON_DIRECTION, "comparison_direction", DIRECTION)                 \
  X(COMPOSITE_ATTRIBUTES, "composite_attributes", ANY)                       \
  X(CONCAT_DIMENSION, "concat_dimension", INT)                               \
  X(DEVICE, "device", INT)                                                   \
  X(DEVICES, "devices", INTS)                                                \
  X(DIMENSION, "dimension", INT)                                             \
  X(DIMENSIONS, "dimensions", INTS)                                          \
  X(DROPOUT_RATE, "dropout_rate", FLOAT)                                     \
  X(EDGE_PADDING_HIGH, "edge_padding_high", INTS)                            \
  X(EDGE_PADDING_LOW, "edge_padding_low", INTS)                              \
  X(EXPONENT_BITS, "exponent_bits", INT)                                     \
  X(FEATURE_GROUP_COUNT, "feature_group_count", INT)                         \
  X(FFT_LENGTH, "fft_length", INTS)                                          \
  X(FFT_TYPE, "fft_type", FFT)                                               \
  X(FILL, "fill", FLOAT)                                                     \
  X(GROUP_ID, "group_id", INT)                                               \
  X(GROUP_SIZE, "group_size", INT)                                           \
  X(HAS_SIDE_EFFECT, "has_side_effect", BOOL)                                \
  X(HEADS_FIRST, "heads_first", BOOL)                                        \
  X(HIDING, "hiding", HIDING)                                                \
  X(INDEX_VECTOR_DIM, "index_vector_dim", INT)                               \
  X(INDICES_ARE_SORTED, "indices_are_sorted", BOOL)                          \
  X(INPUT_BATCHING_DIMS, "input_batching_dims", INTS)                        \
  X(INPUT_BATCH_DIMENSION, "input_batch_dimension", INT)                     \
  X(INPUT_FEATURE_DIMENSION, "input_feature_dimension", INT)                 \
  X(INPUT_SPATIAL_DIMENSIONS, "input_spatial_dimensions", INTS)              \
  X(INSERTED_WINDOW_DIMS, "inserted_window_dims", INTS)                      \
  X(INTERIOR_PADDING, "interior_padding", INTS)                              \
  X(IOTA_DIMENSION, "iota_dimension", INT)                                   \
  X(IS_HOST_TRANSFER, "is_host_transfer", BOOL)                              \
  X(IS_KEPT, "is_kept", BOOL)                                                \
  X(IS_STABLE, "is_stable", BOOL)                                            \
  X(IS_UNREAD, "is_unread", BOOL)                                            \
  X(K, "k", INT)                                                             \
  X(KERNEL_INPUT_FEATURE_DIMENSION, "kernel_input_feature_dimension", INT)   \
  X(KERNEL_OUTPUT_FEATURE_DIMENSION, "kernel_output_feature_dimension", INT) \
  X(KERNEL_SPATIAL_DIMENSIONS, "kernel_spatial_dimensions", INTS)            \
  X(LEFT_SIDE, "left_side", BOOL)                                            \
  X(LHS_BATCHING_DIMENSIONS, "lhs_batching_dimensions", INTS)                \
  X(LHS_CONTRACTING_DIMENSIONS, "lhs_contracting_dimensions", INTS)          \
  X(LHS_DILATION, "lhs_dilation", INTS)                                      \
  X(LIMIT_INDICES, "limit_indices", INTS)                                    \
  X(LOWER, "lower", BOOL)                                                    \
  X(MANTISSA_BITS, "mantissa_bits", INT)                                     \
  X(NAME, "name", STRING)                                                    \
  X(OFFSET_DIMS, "offset_dims", INTS)                                        \
  X(OPERAND_BATCHING_DIMS, "operand_batching_dims", INTS)                    \
  X(OPERAND_LAYOUTS, "operand_layouts", ANY)                                 \
  X(OUTPUT_BATCH_DIMENSION, "output_batch_dimension", INT)                   \
  X(OUTPUT_FEATURE_DIMENSION, "output_feature_dimension", INT)               \
  X(OUTPUT_SPATIAL_DIMENSIONS, "output_spatial_dimensions", INTS)            \
  X(PADDING, "padding", INTS)                                                \
  X(PERMUTATION, "permutation", INTS)                                        \
  X(PRECISION, "precision", INT)                                             \
  X(RESULT_ALIASES, "result_aliases", INTS)                                  \
  X(RESULT_LAYOUTS, "result_layouts", ANY)                                   \
  X(REVERSE, "reverse", BOOL)                                                \
  X(RHS_BATCHING_DIMENSIONS, "rhs_batching_dimensions", INTS)                \
  X(RHS_CONTRACTING_DIMENSIONS, "rhs_contracting_dimensions", INTS)          \
  X(RHS_DILATION, "rhs_dilation", INTS)                                      \
  X(RNG_ALGORITHM, "rng_algorithm", RNG)                                     \
  X(ROLES, "roles", INTS)                                                    \
  X(SCALE, "scale", FLOAT)                                                   \
  X(SCATTER_DIMS_TO_OPERAND_DIMS, "scatter_dims_to_operand_dims", INTS)      \
  X(SCATTER_INDICES_BATCHING_DIMS, "scatter_indices_batching_dims", INTS)    \
  X(SHARDING, "sharding", INTS)                                              \
  X(SHARDING_RULE, "sharding_rule", INTS)                                    \
  X(SLICE_SIZES, "slice_sizes", INTS)                                        \
  X(SOURCE_TARGET_PAIRS, "source_target_pairs", INTS)                        \
  X(START_INDEX_MAP, "start_index_map", INTS)                                \
  X(START_INDICES, "start_indices", INTS)                                    \
  X(START_INDICES_BATCHING_DIMS, "start_indices_batching_dims", INTS)        \
  X(STRIDES, "strides", INTS)                                                \
  X(TRANSPOSE_A, "transpose_a", TRANSPOSE)                                   \
  X(UNIQUE_INDICES, "unique_indices", BOOL)                                  \
  X(UNIT_DIAGONAL, "unit_diagonal", BOOL)                                    \
  X(UPDATE_WINDOW_DIMS, "update_window_dims", INTS)                          \
  X(VALUE, "value", LITERAL)                                                 \
  X(WINDOW_DILATIONS, "window_dilations", INTS)                              \
  X(WINDOW_DIMENSIONS, "window_dimensions", INTS)                            \
  X(WINDOW_REVERSAL, "window_reversal", INTS)                                \
  X(WINDOW_STRIDES, "window_strides", INTS)

#define PLAIT_AS_ATTR_KEY(id, ...) PLAIT_ATTR_##id,
typedef enum { PLAIT_ATTRS(PLAIT_AS_ATTR_KEY) PLAIT_ATTR_COUNT } plait_attr_key;

/* The values of the attributes that are enumerations. */
typedef enum { PLAIT_EQ, PLAIT_NE, PLAIT_GE, PLAIT_GT, PLAIT_LE, PLAIT_LT } plait_direction;
typedef enum { PLAIT_ORDER_NATURAL, PLAIT_ORDER_TOTAL } plait_compare_type;
typedef enum { PLAIT_FFT, PLAIT_IFFT, PLAIT_RFFT, PLAIT_IRFFT } plait_fft_type;
typedef enum { PLAIT_NO_TRANSPOSE, PLAIT_TRANSPOSE, PLAIT_ADJOINT } plait_transpose;
typedef enum { PLAIT_RNG_DEFAULT, PLAIT_RNG_THREE_FRY, PLAIT_RNG_PHILOX } plait_rng_algorithm;

/* Only imported products have the attribute precision, and the rest are of the highest. Below that,
 * a device may round f32 operands to TF32. */
enum { PLAIT_UNSTATED_PRECISION, PLAIT_HIGH_PRECISION, PLAIT_HIGHEST_PRECISION };

typedef struct {
  const int64_t *items;
  int count;
} plait_ints;

/* A tensor's elements as they lie in memory. A splat holds one element that stands for all. */
typedef struct {
  plait_shape shape;
  const void *data;
  bool is_splat;
} plait_literal;

typedef enum {
  PLAIT_ATTR_IS_INT, /* booleans and enumerations too */
  PLAIT_ATTR_IS_FLOAT,
  PLAIT_ATTR_IS_INTS,
  PLAIT_ATTR_IS_STRING,
  PLAIT_ATTR_IS_LITERAL,
  PLAIT_ATTR_IS_ARRAY,
  PLAIT_ATTR_IS_DICTIONARY,
} plait_attr_kind;

typedef struct plait_attr {
  plait_attr_kind kind;
  plait_element element; /* of an int or a float, where the program gave one */
  union {
    int64_t integer;
    double real;
    plait_ints ints;
    plait_bytes string; /* a zero byte follows it */
    plait_literal literal;
    struct {
      const struct plait_attr *items;
      const char *const *names; /* of a dictionary's items */
      int count;
    } list;
  };
} plait_attr;

typedef struct {
  const char *name;
  bool has_any_kind;
  plait_attr_kind kind;
  const char *const *choices; /* the names of an enumeration's values */
  int choice_count;
} plait_attr_info;

extern const plait_attr_info plait_attrs[PLAIT_ATTR_COUNT];

/* A list that lives as long as the enclosing block: `PLAIT_INTS(1, 0)`. */
#define PLAIT_INTS(...) \
  ((plait_ints){(const int64_t[]){__VA_ARGS__}, PLAIT_COUNT_OF(((const int64_t[]){__VA_ARGS__}))})

static inline plait_ints plait_shape_dims(plait_shape shape) {
  return (plait_ints){shape.dims, shape.rank};
}

static inline plait_attr plait_attr_int(plait_element element, int64_t value) {
  return (plait_attr){PLAIT_ATTR_IS_INT, element, .integer = value};
}

/* These two do not copy. */
plait_attr plait_attr_ints(const int64_t *items, int count);
plait_attr plait_attr_string(const char *string);

/* A dictionary's item, or NULL. Any other attribute, and NULL, has no items. */
const plait_attr *plait_attr_item(const plait_attr *dictionary, const char *name);

bool plait_attr_equal(const plait_attr *a, const plait_attr *b);
uint64_t plait_attr_hash(uint64_t hash, const plait_attr *attr);

/* The bytes at `literal.data`. */
size_t plait_literal_size(plait_literal literal);

bool plait_ints_equal(plait_ints a, plait_ints b);
bool plait_ints_all(plait_ints list, int64_t value);
bool plait_ints_increase(plait_ints list);

/* The position of `value` in the list, or -1. */
static inline int plait_ints_find(plait_ints list, int64_t value) {
  for (int i = 0; i < list.count; i++) {
    if (list.items[i] == value) return i;
  }
  return -1;
}

static inline bool plait_ints_contain(plait_ints list, int64_t value) {
  return plait_ints_find(list, value) >= 0;
}

#endif
