#include "compiler/attention/masks.h"

#include <math.h>
#include <string.h>

#include "ir/literal.h"

/* Sums of this many positions and constants, each within the bound, are exact even in f32. */
enum { MOST_OPS_READ = 64, MOST_POSITION_DEPTH = 3, LARGEST_POSITION = 1 << 20 };

typedef struct {
  const plait_score_axes *axes;
  int ops_left;
} reader;

static plait_labelled operand_of(plait_labelled x, int position) {
  return (plait_labelled){plait_operand(x.value->op, position), x.labels};
}

/* Positions */

/* per_query * t + per_key * s + constant. */
typedef struct {
  int64_t per_query, per_key, constant;
} position;

static position combined(position x, int64_t sign, position y) {
  return (position){x.per_query + sign * y.per_query, x.per_key + sign * y.per_key,
                    x.constant + sign * y.constant};
}

static bool is_small_integer(double number) {
  return fabs(number) <= LARGEST_POSITION && number == trunc(number);
}

static bool counts_along(const plait_score_axes *axes, int axis, position *p) {
  p->per_query = axis == axes->query;
  p->per_key = axis == axes->key;
  return (p->per_query || p->per_key) && axes->sizes[axis] <= LARGEST_POSITION;
}

static double element_at(plait_literal literal, int64_t index) {
  plait_element element = literal.shape.element;
  if (!plait_element_is_float(element)) return (double)plait_literal_integer(literal, index);
  return plait_float_decode(element, plait_bits_load(element, literal.data, index));
}

/* A constant that counts up along the queries or the keys, as a folded iota does. */
static bool read_counting(const plait_score_axes *axes, plait_labelled x, position *p) {
  plait_labels along = plait_labels_within(x.labels, 1U << axes->query | 1U << axes->key);
  plait_literal literal = plait_op_literal(x.value->op);
  double first = element_at(literal, 0);
  if (along.count != 1 || !is_small_integer(first) || !counts_along(axes, along.items[0], p))
    return false;
  p->constant = (int64_t)first;

  int64_t stride = 1, size = axes->sizes[along.items[0]];
  for (int i = x.labels.count - 1; x.labels.items[i] != along.items[0]; i--)
    stride *= axes->sizes[x.labels.items[i]];
  for (int64_t i = 0, count = plait_shape_count(literal.shape); i < count; i++) {
    if (element_at(literal, i) != (double)(p->constant + i / stride % size)) return false;
  }
  return true;
}

static bool read_position(const plait_score_axes *axes, plait_labelled x, int depth, position *p) {
  x = plait_origin_of(axes, x);
  const plait_op *op = x.value->op;
  plait_element element = x.value->shape.element;
  if (!op || (element != PLAIT_I32 && element != PLAIT_I64 && element != PLAIT_F32)) return false;

  *p = (position){0};
  double number;
  position other;
  plait_labels along;
  switch (op->code) {
    case PLAIT_OP_CONSTANT:
      if (!plait_splat_number(x.value, &number)) return read_counting(axes, x, p);
      p->constant = is_small_integer(number) ? (int64_t)number : 0;
      return is_small_integer(number);
    case PLAIT_OP_IOTA:
      return plait_labels_of_dims(axes, x, PLAIT_INTS(plait_op_int(op, PLAIT_ATTR_IOTA_DIMENSION)),
                                  &along) &&
             along.count == 1 && counts_along(axes, along.items[0], p);
    case PLAIT_OP_CONVERT:
      return depth && read_position(axes, operand_of(x, 0), depth - 1, p);
    case PLAIT_OP_ADD:
    case PLAIT_OP_SUBTRACT:
      if (!depth || !read_position(axes, operand_of(x, 0), depth - 1, p) ||
          !read_position(axes, operand_of(x, 1), depth - 1, &other)) {
        return false;
      }
      *p = combined(*p, op->code == PLAIT_OP_ADD ? 1 : -1, other);
      return true;
    default:
      return false;
  }
}

static bool read_length(const plait_score_axes *axes, plait_labelled x,
                        plait_mask_condition *condition) {
  x = plait_origin_of(axes, x);
  bool varies = plait_labels_have(x.labels, axes->query) || plait_labels_have(x.labels, axes->key);
  if (varies || condition->length.value || x.value->shape.element != PLAIT_I32) return false;
  condition->length = x;
  return true;
}

/* Reads a comparison of positions, or of a position and a length. */
static bool read_comparison(const plait_score_axes *axes, plait_labelled x,
                            plait_mask_condition *condition) {
  plait_direction direction = plait_op_int(x.value->op, PLAIT_ATTR_COMPARISON_DIRECTION);
  bool is_total = plait_op_int(x.value->op, PLAIT_ATTR_COMPARE_TYPE) == PLAIT_ORDER_TOTAL;
  if (direction == PLAIT_EQ || direction == PLAIT_NE || is_total) return false;

  /* It holds if excess + length_sign * length < 0. */
  position excess = {.constant = direction == PLAIT_LE || direction == PLAIT_GE ? -1 : 0}, side;
  int64_t length_sign = 0;
  for (int i = 0; i < 2; i++) {
    int64_t sign = (i == 0) == (direction == PLAIT_LT || direction == PLAIT_LE) ? 1 : -1;
    if (read_position(axes, operand_of(x, i), MOST_POSITION_DEPTH, &side)) {
      excess = combined(excess, sign, side);
    } else if (read_length(axes, operand_of(x, i), condition)) {
      length_sign = sign;
    } else {
      return false;
    }
  }

  int64_t slope = length_sign ? -length_sign : excess.per_key;
  if (!length_sign && (slope == 1 || slope == -1) && excess.per_query == -slope) {
    condition->kind = PLAIT_CONDITION_BAND;
  } else if (length_sign && excess.per_query * excess.per_key == 0 &&
             excess.per_query + excess.per_key == slope) {
    condition->kind = excess.per_key ? PLAIT_CONDITION_KEY_LENGTH : PLAIT_CONDITION_QUERY_LENGTH;
  } else {
    return false;
  }
  condition->holds_below = slope == 1;
  condition->limit = slope == 1 ? -excess.constant : excess.constant + 1;
  return true;
}

/* Constants */

/* Each row is the one above, moved right by one. */
static bool has_equal_diagonals(plait_literal literal, int64_t rows, int64_t columns) {
  int64_t bytes = plait_elements[literal.shape.element].bytes;
  const char *row = literal.data;
  for (int64_t r = 1; r < rows; r++, row += columns * bytes) {
    if (memcmp(row, row + (columns + 1) * bytes, (size_t)((columns - 1) * bytes)) != 0)
      return false;
  }
  return true;
}

/* A matrix of queries and keys that changes its value at one or two diagonals. */
static bool read_band(const plait_score_axes *axes, plait_labelled x, plait_mask *mask) {
  plait_literal literal = plait_op_literal(x.value->op);
  plait_element element = literal.shape.element;
  if (plait_labels_set(x.labels) != (1U << axes->query | 1U << axes->key) ||
      (element != PLAIT_BOOL && !plait_is_attention_float(element)))
    return false;
  int64_t queries = axes->sizes[axes->query], keys = axes->sizes[axes->key];
  bool has_keys_first = x.labels.items[0] == axes->key;
  if (!has_equal_diagonals(literal, has_keys_first ? keys : queries,
                           has_keys_first ? queries : keys))
    return false;

  *mask = (plait_mask){0};
  double previous = 0;
  for (int64_t ahead = 1 - queries; ahead < keys; ahead++) {
    int64_t t = plait_max(-ahead, 0), s = plait_max(ahead, 0);
    double value = element_at(literal, has_keys_first ? s * queries + t : t * keys + s);
    if (ahead == 1 - queries) mask->elsewhere = previous = value;
    if (value == previous) continue;
    if (isnan(value) || mask->count == 2 || (mask->count && value != mask->elsewhere)) return false;
    if (!mask->count) mask->where_all_hold = value;
    mask->items[mask->count] = (plait_mask_condition){
        .kind = PLAIT_CONDITION_BAND, .holds_below = mask->count > 0, .limit = ahead};
    mask->count++;
    previous = value;
  }
  return mask->count > 0;
}

/* Element-wise ops on masks */

static bool compare(plait_direction direction, double x, double y) {
  const bool results[] = {[PLAIT_EQ] = x == y, [PLAIT_NE] = x != y, [PLAIT_GE] = x >= y,
                          [PLAIT_GT] = x > y,  [PLAIT_LE] = x <= y, [PLAIT_LT] = x < y};
  return results[direction];
}

/* NaN for what is not understood. */
static double compute(const plait_op *op, const double *x) {
  bool on_bools = plait_operand(op, 0)->shape.element == PLAIT_BOOL;
  switch (op->code) {
    case PLAIT_OP_CONVERT:
      return x[0];
    case PLAIT_OP_NEGATE:
      return -x[0];
    case PLAIT_OP_NOT:
      return on_bools ? 1 - x[0] : NAN;
    case PLAIT_OP_ADD:
      return x[0] + x[1];
    case PLAIT_OP_SUBTRACT:
      return x[0] - x[1];
    case PLAIT_OP_MULTIPLY:
      return x[0] * x[1];
    case PLAIT_OP_AND:
      return on_bools ? x[0] * x[1] : NAN;
    case PLAIT_OP_OR:
      return on_bools ? x[0] + x[1] : NAN;
    case PLAIT_OP_COMPARE:
      if (plait_op_int(op, PLAIT_ATTR_COMPARE_TYPE) == PLAIT_ORDER_TOTAL) return NAN;
      return compare(plait_op_int(op, PLAIT_ATTR_COMPARISON_DIRECTION), x[0], x[1]);
    case PLAIT_OP_SELECT:
      return x[0] != 0 ? x[1] : x[2];
    default:
      return NAN;
  }
}

static double compute_rounded(const plait_op *op, const double *operands) {
  double x = compute(op, operands);
  plait_element element = plait_result(op, 0)->shape.element;
  if (isnan(x)) return x;
  if (plait_is_attention_float(element))
    return plait_float_decode(element, plait_float_encode(element, x));
  if (element == PLAIT_BOOL) return x != 0;
  return plait_element_is_integer(element) && (x == 0 || x == 1) ? x : NAN;
}

/* The negation of several conditions is no conjunction. */
static bool turn_over(plait_mask *mask) {
  if (mask->count != 1) return false;
  mask->items[0].is_negated = !mask->items[0].is_negated;
  mask->items[0].holds_below = !mask->items[0].holds_below;
  double was = mask->where_all_hold;
  mask->where_all_hold = mask->elsewhere;
  mask->elsewhere = was;
  return true;
}

/* The result is a mask of all the operands' conditions if it is the same wherever any fails. */
static bool conjoin(const plait_op *op, const plait_mask *operands, plait_mask *result) {
  *result = (plait_mask){0};
  unsigned varying = 0;
  for (int i = 0; i < op->operands.count; i++) {
    if (result->count + operands[i].count > PLAIT_MOST_CONDITIONS) return false;
    PLAIT_EACH (condition, operands[i]) result->items[result->count++] = condition;
    if (operands[i].count) varying |= 1U << i;
  }

  for (unsigned failing = varying;; failing = (failing - 1) & varying) {
    double values[3] = {0};
    for (int i = 0; i < op->operands.count; i++) {
      values[i] = failing >> i & 1 ? operands[i].elsewhere : operands[i].where_all_hold;
    }
    result->where_all_hold = compute_rounded(op, values);
    if (failing == varying) result->elsewhere = result->where_all_hold;
    if (isnan(result->where_all_hold) || (failing && result->where_all_hold != result->elsewhere))
      return false;
    if (!failing) return true;
  }
}

static bool read_mask(reader *r, plait_labelled x, plait_mask *mask);

static bool read_elementwise(reader *r, plait_labelled x, plait_mask *mask) {
  const plait_op *op = x.value->op;
  if (!op || !plait_op_has_trait(op, PLAIT_ELEMENTWISE) || r->ops_left-- <= 0) return false;
  plait_mask operands[3];
  for (int i = 0; i < op->operands.count; i++) {
    if (!read_mask(r, operand_of(x, i), &operands[i])) return false;
  }

  /* Turning one operand over at a time, in the order of a Gray code, tries every way round. */
  for (unsigned way = 1; !conjoin(op, operands, mask); way++) {
    if (way == 1U << op->operands.count) return false;
    turn_over(&operands[__builtin_ctz(way)]);
  }
  return true;
}

/* Models make one mask for their longest sequence, and cut from it. A band stays a band. */
static bool read_slice(reader *r, plait_labelled x, plait_mask *mask) {
  const plait_op *op = plait_made_by(x.value, PLAIT_OP_SLICE);
  if (!op || !plait_ints_all(plait_op_ints(op, PLAIT_ATTR_STRIDES), 1) || r->ops_left-- <= 0)
    return false;
  plait_shape whole = plait_operand(op, 0)->shape;
  plait_score_axes wider = *r->axes;
  int64_t ahead = 0; /* of the slice's first pair */
  for (int d = 0; d < whole.rank; d++) {
    if (whole.dims[d] == x.value->shape.dims[d]) continue;
    plait_labels along;
    if (!plait_labels_of_dims(r->axes, x, PLAIT_INTS(d), &along) || along.count != 1) return false;
    int axis = along.items[0];
    wider.sizes[axis] = whole.dims[d];
    ahead += ((axis == wider.key) - (axis == wider.query)) *
             plait_op_ints(op, PLAIT_ATTR_START_INDICES).items[d];
  }

  reader inner = {&wider, r->ops_left};
  bool is_band = read_mask(&inner, operand_of(x, 0), mask);
  r->ops_left = inner.ops_left;
  for (int i = 0; is_band && i < mask->count; i++) {
    is_band = mask->items[i].kind == PLAIT_CONDITION_BAND;
    mask->items[i].limit -= ahead;
  }
  return is_band;
}

static plait_mask one_condition(plait_mask_condition condition) {
  return (plait_mask){{condition}, 1, 1, 0};
}

static bool read_mask(reader *r, plait_labelled x, plait_mask *mask) {
  x = plait_origin_of(r->axes, x);
  double number;
  plait_mask_condition condition = {x};
  if (plait_splat_number(x.value, &number)) {
    *mask = (plait_mask){.where_all_hold = number, .elsewhere = number};
    return !isnan(number) &&
           (plait_element_is_float(x.value->shape.element) || is_small_integer(number));
  }
  if (plait_made_by(x.value, PLAIT_OP_COMPARE) && read_comparison(r->axes, x, &condition)) {
    *mask = one_condition(condition);
    return true;
  }
  if (plait_made_by(x.value, PLAIT_OP_CONSTANT) && read_band(r->axes, x, mask)) return true;
  if (read_elementwise(r, x, mask) || read_slice(r, x, mask)) return true;
  *mask = one_condition((plait_mask_condition){x});
  return x.value->shape.element == PLAIT_BOOL;
}

bool plait_read_mask(const plait_score_axes *axes, plait_labelled x, double wanted,
                     plait_mask *mask) {
  if (!read_mask(&(reader){axes, MOST_OPS_READ}, x, mask)) return false;
  if (mask->elsewhere == wanted) turn_over(mask);
  if (mask->where_all_hold == wanted && mask->elsewhere != wanted) return true;

  *mask = one_condition((plait_mask_condition){plait_origin_of(axes, x)});
  if (wanted == 0) turn_over(mask);
  return x.value->shape.element == PLAIT_BOOL;
}
