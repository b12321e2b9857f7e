/* The types of the builtin and VHLO dialects. */
#include <string.h>

#include "import/bytecode/bytecode.h"

enum {
  BUILTIN_INTEGER = 0,
  BUILTIN_COMPLEX = 9,
  BUILTIN_TENSOR = 13,
  BUILTIN_TUPLE = 15,
  VHLO_COMPLEX = 1,
  VHLO_TENSOR = 20,
  VHLO_TUPLE = 23,
  VHLO_FUTURE = 42,
  STABLEHLO_TOKEN = 0,
};

/* The types without fields, by their codes and their names in text. */
static const char *const builtin_names[] = {
    [1] = "index",     [3] = "bf16",        [4] = "f16",         [5] = "f32",
    [6] = "f64",       [21] = "tf32",       [22] = "f8E5M2",     [23] = "f8E4M3",
    [24] = "f8E4M3FN", [25] = "f8E5M2FNUZ", [26] = "f8E4M3FNUZ", [27] = "f8E4M3B11FNUZ",
    [28] = "f8E3M4",   [29] = "f4E2M1FN",   [30] = "f6E2M3FN",   [31] = "f6E3M2FN",
    [32] = "f8E8M0FNU"};

static const char *const vhlo_names[] = {[0] = "i1",
                                         [2] = "bf16",
                                         [3] = "f16",
                                         [4] = "f32",
                                         [5] = "f64",
                                         [6] = "f8E4M3FN",
                                         [7] = "f8E5M2",
                                         [9] = "index",
                                         [10] = "i4",
                                         [11] = "i8",
                                         [12] = "i16",
                                         [13] = "i32",
                                         [14] = "i64",
                                         [15] = "ui4",
                                         [16] = "ui8",
                                         [17] = "ui16",
                                         [18] = "ui32",
                                         [19] = "ui64",
                                         [22] = "!stablehlo.token",
                                         [27] = "f8E4M3FNUZ",
                                         [28] = "f8E5M2FNUZ",
                                         [29] = "f8E4M3B11FNUZ",
                                         [31] = "i2",
                                         [32] = "ui2",
                                         [34] = "tf32",
                                         [35] = "f8E4M3",
                                         [36] = "f8E3M4",
                                         [37] = "f4E2M1FN",
                                         [38] = "f6E2M3FN",
                                         [39] = "f6E3M2FN",
                                         [40] = "f8E8M0FNU",
                                         [43] = "f8E5M3FNU"};

static const char *const vhlo_refusals[] = {[21] = "dynamic shapes",
                                            [24] = "quantised types",
                                            [25] = "dynamic shapes",
                                            [30] = "quantised types",
                                            [41] = "buffer types"};

#define LOOK_UP(table, code) ((code) < PLAIT_COUNT_OF(table) ? (table)[code] : NULL)

static const plait_mlir_type *named(plait_cursor *c, const char *name) {
  return plait_mlir_named_type(c->file->arenas, plait_attr_string(name ? name : "unknown").string);
}

static const plait_mlir_type *read_tensor(plait_cursor *c) {
  plait_ints dims = plait_read_ints(c);
  return plait_mlir_tensor(c->file->arenas, plait_read_type(c), dims);
}

static const plait_mlir_type *read_tuple(plait_cursor *c) {
  plait_mlir_types members = {0};
  for (int count = plait_read_count(c); count > 0; count--) {
    PLAIT_PUSH(c->file->arenas.scratch, members, plait_read_type(c));
  }
  return plait_mlir_tuple(c->file->arenas, members);
}

static const plait_mlir_type *read_integer(plait_cursor *c) {
  enum { UNSIGNED = 2 };
  uint64_t width_and_sign = plait_read_varint(c);
  const char *prefix = (width_and_sign & 3) == UNSIGNED ? "ui" : "i";
  return named(
      c, plait_arena_printf(c->file->arenas.scratch, "%s%" PRIu64, prefix, width_and_sign >> 2));
}

static const plait_mlir_type *decode_builtin(plait_cursor *c, uint64_t code) {
  if (code == BUILTIN_INTEGER) return read_integer(c);
  if (code == BUILTIN_COMPLEX) return plait_mlir_complex(c->file->arenas, plait_read_type(c));
  if (code == BUILTIN_TENSOR) return read_tensor(c);
  if (code == BUILTIN_TUPLE) return read_tuple(c);
  return named(c, LOOK_UP(builtin_names, code));
}

static const plait_mlir_type *decode_vhlo(plait_cursor *c, uint64_t code) {
  if (code == VHLO_COMPLEX) return plait_mlir_complex(c->file->arenas, plait_read_type(c));
  if (code == VHLO_TENSOR) return read_tensor(c);
  if (code == VHLO_TUPLE || code == VHLO_FUTURE) return read_tuple(c);
  const char *refusal = LOOK_UP(vhlo_refusals, code);
  if (refusal) return plait_mlir_unsupported(c->file->arenas, refusal);
  return named(c, LOOK_UP(vhlo_names, code));
}

static const plait_mlir_type *decode(plait_cursor *c) {
  const plait_entry *entry = c->entry;
  if (entry->is_text) {
    plait_bytes name = {entry->bytes.data,
                        strnlen((const char *)entry->bytes.data, entry->bytes.size)};
    return plait_mlir_named_type(c->file->arenas, name);
  }
  uint64_t code = plait_read_varint(c);
  if (entry->dialect == PLAIT_DIALECT_BUILTIN) return decode_builtin(c, code);
  if (entry->dialect == PLAIT_DIALECT_VHLO) return decode_vhlo(c, code);
  bool is_token = entry->dialect == PLAIT_DIALECT_STABLEHLO && code == STABLEHLO_TOKEN;
  return named(c, is_token ? plait_elements[PLAIT_TOKEN].name : NULL);
}

const plait_mlir_type *plait_type_at(plait_cursor *c, uint64_t index) {
  plait_entries types = c->file->types;
  plait_entry *entry = &types.items[plait_cursor_index(c, index, types.count, "type")];
  if (!entry->type) {
    plait_cursor inner = plait_entry_enter(c, entry);
    entry->type = decode(&inner);
  }
  plait_entry_leave(c, entry);
  return entry->type;
}

const plait_mlir_type *plait_read_type(plait_cursor *c) {
  return plait_type_at(c, plait_read_varint(c));
}
