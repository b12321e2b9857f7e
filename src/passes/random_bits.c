/* The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
 * The state is a key and then a counter. Which counter gives which element follows XLA. */
#include "ir/rewrite.h"
#include "ir/shorthand.h"
#include "passes/passes.h"

typedef plait_value *word;

static word add(plait_builder *b, word x, word y) {
  return plait_build_binary(b, PLAIT_OP_ADD, x, y);
}

static word mix(plait_builder *b, word x, word y) {
  return plait_build_binary(b, PLAIT_OP_XOR, x, y);
}

static word spread(plait_builder *b, word scalar, word like) {
  return plait_build_broadcast(b, scalar, plait_shape_dims(like->shape), (plait_ints){0});
}

static word low_half(plait_builder *b, word x) {
  return plait_build_convert(b, x, PLAIT_U32);
}

static word high_half(plait_builder *b, word x) {
  return low_half(b, with_number(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL, x, 32));
}

static word join_halves(plait_builder *b, word low, word high) {
  word upper = with_number(b, PLAIT_OP_SHIFT_LEFT, plait_build_convert(b, high, PLAIT_U64), 32);
  return plait_build_binary(b, PLAIT_OP_OR, plait_build_convert(b, low, PLAIT_U64), upper);
}

static word state_word(plait_builder *b, plait_value *state, int position) {
  return plait_build_reshape(b, plait_build_slice_along(b, state, 0, position, position + 1),
                             (plait_ints){0});
}

static word count_from(plait_builder *b, word first, int64_t count) {
  word steps = plait_build_iota(b, plait_shape_make(b->module->arena, PLAIT_U64, 1, &count), 0);
  return add(b, spread(b, first, steps), steps);
}

/* Takes `run` elements of each part in turn. */
static word interleave(plait_builder *b, plait_values parts, int64_t run) {
  int64_t runs = plait_shape_count(parts.items[0]->shape) / plait_max(run, 1);
  PLAIT_EACH (part, parts)
    parts.items[part_at] = plait_build_reshape(b, part, PLAIT_INTS(runs, run));
  return plait_build_reshape(b, plait_build_concatenate(b, parts, 1),
                             PLAIT_INTS(runs * run * parts.count));
}

static void three_fry(plait_builder *b, word key, word *x) {
  static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  word keys[3] = {spread(b, low_half(b, key), x[0]), spread(b, high_half(b, key), x[0])};
  keys[2] = with_number(b, PLAIT_OP_XOR, mix(b, keys[0], keys[1]), 0x1BD11BDA);
  for (int step = 0;; step++) {
    x[0] = add(b, x[0], keys[step % 3]);
    x[1] = add(b, x[1], with_number(b, PLAIT_OP_ADD, keys[(step + 1) % 3], step));
    if (step == 5) return;
    for (int i = 0; i < 4; i++) {
      int rotation = rotations[step % 2 * 4 + i];
      word left = with_number(b, PLAIT_OP_SHIFT_LEFT, x[1], rotation);
      word right = with_number(b, PLAIT_OP_SHIFT_RIGHT_LOGICAL, x[1], 32 - rotation);
      x[0] = add(b, x[0], x[1]);
      x[1] = mix(b, plait_build_binary(b, PLAIT_OP_OR, left, right), x[0]);
    }
  }
}

/* The first dimension of even size, or else the longest. */
static int paired_dimension(plait_shape shape) {
  int longest = 0;
  for (int d = 0; d < shape.rank; d++) {
    if (shape.dims[d] % 2 == 0) return d;
    if (shape.dims[d] > shape.dims[longest]) longest = d;
  }
  return longest;
}

/* A counter gives 64 bits: one wide element, or two that are neighbours in one dimension. */
static word three_fry_bits(plait_builder *b, word *state, plait_shape shape) {
  int64_t outer = 1, size = 1, inner = 1;
  for (int d = 0, along = paired_dimension(shape); d < shape.rank; d++) {
    *(d < along ? &outer : d == along ? &size : &inner) *= shape.dims[d];
  }
  bool is_wide = plait_elements[shape.element].bits == 64;
  int64_t rows = is_wide ? size : plait_ceil_div(size, 2);
  word counters = count_from(b, state[1], outer * rows * inner);
  state[1] = with_number(b, PLAIT_OP_ADD, state[1], (double)(outer * rows * inner));

  word x[2] = {low_half(b, counters), high_half(b, counters)};
  three_fry(b, state[0], x);
  if (is_wide) return join_halves(b, x[0], x[1]);
  word pairs = interleave(b, (plait_values){x, 2}, inner);
  return plait_build_slice_along(
      b, plait_build_reshape(b, pairs, PLAIT_INTS(outer, 2 * rows, inner)), 1, 0, size);
}

static void philox(plait_builder *b, word key, word *x) {
  word keys[2] = {low_half(b, key), high_half(b, key)};
  for (int round = 0; round < 10; round++) {
    word first =
        with_number(b, PLAIT_OP_MULTIPLY, plait_build_convert(b, x[0], PLAIT_U64), 0xD2511F53);
    word second =
        with_number(b, PLAIT_OP_MULTIPLY, plait_build_convert(b, x[2], PLAIT_U64), 0xCD9E8D57);
    word upper = mix(b, high_half(b, second), x[1]), lower = mix(b, high_half(b, first), x[3]);
    x[0] = mix(b, upper, spread(b, keys[0], upper));
    x[1] = low_half(b, second);
    x[2] = mix(b, lower, spread(b, keys[1], lower));
    x[3] = low_half(b, first);
    keys[0] = with_number(b, PLAIT_OP_ADD, keys[0], 0x9E3779B9);
    keys[1] = with_number(b, PLAIT_OP_ADD, keys[1], 0xBB67AE85);
  }
}

/* The upper word of a 128-bit counter, whose lower word has gone from `before` to `after`. */
static word carry_into(plait_builder *b, word upper, word before, word after) {
  word has_wrapped = plait_build_compare(b, PLAIT_LT, after, spread(b, before, after));
  word carry = plait_build_convert(b, has_wrapped, PLAIT_U64);
  return add(b, spread(b, upper, after), carry);
}

/* A counter of 128 bits gives as many. */
static word philox_bits(plait_builder *b, word *state, plait_shape shape) {
  bool is_wide = plait_elements[shape.element].bits == 64;
  int64_t count = plait_shape_count(shape), counter_count = plait_ceil_div(count, is_wide ? 2 : 4);
  word lower = count_from(b, state[1], counter_count),
       upper = carry_into(b, state[2], state[1], lower);
  word next = with_number(b, PLAIT_OP_ADD, state[1], (double)counter_count);
  state[2] = carry_into(b, state[2], state[1], next);
  state[1] = next;

  word x[4] = {low_half(b, lower), high_half(b, lower), low_half(b, upper), high_half(b, upper)};
  philox(b, state[0], x);
  if (is_wide) {
    x[0] = join_halves(b, x[0], x[1]);
    x[1] = join_halves(b, x[2], x[3]);
  }
  return plait_build_slice_along(b, interleave(b, (plait_values){x, is_wide ? 2 : 4}, 1), 0, 0,
                                 count);
}

static plait_element unsigned_like(plait_element element) {
  static const plait_element by_bytes[] = {
      [1] = PLAIT_U8, [2] = PLAIT_U16, [4] = PLAIT_U32, [8] = PLAIT_U64};
  return by_bytes[plait_elements[element].bytes];
}

static bool expand(plait_builder *b, plait_op *op) {
  if (op->code != PLAIT_OP_RNG_BIT_GENERATOR) return false;
  int length = (int)plait_operand(op, 0)->shape.dims[0];
  word state[3]; /* with only two words, Philox takes the key for the counter's upper one */
  for (int i = 0; i < 3; i++) state[i] = state_word(b, plait_operand(op, 0), i % length);

  plait_shape shape = plait_result(op, 1)->shape;
  bool is_three_fry = plait_op_int(op, PLAIT_ATTR_RNG_ALGORITHM) == PLAIT_RNG_THREE_FRY;
  word bits = is_three_fry ? three_fry_bits(b, state, shape) : philox_bits(b, state, shape);
  bits = plait_build_convert(b, plait_build_reshape(b, bits, plait_shape_dims(shape)),
                             unsigned_like(shape.element));
  bits = plait_build_bitcast(b, bits, shape.element);

  for (int i = 0; i < 3; i++) state[i] = plait_build_reshape(b, state[i], PLAIT_INTS(1));
  plait_value *new_state = plait_build_concatenate(b, (plait_values){state, length}, 0);
  return plait_replace_all(op, PLAIT_VALUES(new_state, bits));
}

plait_status plait_expand_random_bits(plait_module *module) {
  plait_rewrite(module, module->main->body, expand, NULL);
  return NULL;
}
