/* The attributes of the builtin, VHLO and Shardy dialects, and source locations. */
#include <limits.h>
#include <string.h>

#include "base/table.h"
#include "import/bytecode/bytecode.h"

typedef struct encoding encoding;
typedef plait_attr decoder(plait_cursor *c, const encoding *how);

struct encoding {
  decoder *decode;
  const char *layout;   /* of a record: a letter for each field, as in read_field() */
  const char *names[8]; /* of a record's fields, or of an enumeration's values */
};

static plait_attr unit(plait_cursor *c, const encoding *how) {
  (void)c, (void)how;
  return plait_attr_int(PLAIT_BOOL, true);
}

static plait_attr boolean(plait_cursor *c, const encoding *how) {
  (void)how;
  return plait_attr_int(PLAIT_BOOL, plait_read_varint(c) != 0);
}

static plait_attr choice(plait_cursor *c, const encoding *how) {
  uint64_t value = plait_read_varint(c);
  if (value >= PLAIT_COUNT_OF(how->names) || !how->names[value]) {
    plait_cursor_fail(c, "an enumeration has no value %" PRIu64, value);
  }
  return plait_attr_string(how->names[value]);
}

static plait_attr number(plait_cursor *c, const encoding *how) {
  (void)how;
  const plait_mlir_type *type = plait_read_type(c);
  plait_element element = type->shape.element;
  if (type->kind != PLAIT_MLIR_ELEMENT || plait_element_is_complex(element))
    return plait_mlir_unread();
  bool is_short = plait_elements[element].bits <= 8;
  return plait_mlir_number(element, is_short ? plait_read_byte(c) : (uint64_t)plait_read_signed(c));
}

/* As text has it: the name of an element type. An unsupported type's description ends in that. */
static plait_attr type_name(plait_cursor *c, const encoding *how) {
  (void)how;
  const plait_mlir_type *type = plait_read_type(c);
  if (type->what && strstr(type->what, "tf32")) return plait_attr_string("tf32");
  if (type->kind != PLAIT_MLIR_ELEMENT) return plait_mlir_unread();
  return plait_attr_string(plait_elements[type->shape.element].name);
}

static plait_attr read_literal(plait_cursor *c, const plait_mlir_type *type) {
  if (type->kind != PLAIT_MLIR_TENSOR) return plait_mlir_unread();
  plait_bytes raw = plait_read_bytes(c, plait_read_varint(c));
  plait_attr attr;
  if (!plait_mlir_literal(c->file->arenas, type->shape, raw, &attr)) {
    plait_cursor_fail(c, "a constant's %zu bytes do not suit its type", raw.size);
  }
  return attr;
}

static plait_attr tensor(plait_cursor *c, const encoding *how) {
  (void)how;
  return read_literal(c, plait_read_type(c));
}

static plait_attr dense_array(plait_cursor *c, const encoding *how) {
  (void)how;
  const plait_mlir_type *element = plait_read_type(c);
  int64_t count = plait_read_count(c);
  return read_literal(c, plait_mlir_tensor(c->file->arenas, element, (plait_ints){&count, 1}));
}

static plait_attr array(plait_cursor *c, const encoding *how) {
  (void)how;
  int count = plait_read_count(c);
  plait_attr *items = PLAIT_NEW_ARRAY(c->file->arenas.lasting, plait_attr, count);
  for (int i = 0; i < count; i++) items[i] = *plait_read_attr(c);
  return (plait_attr){PLAIT_ATTR_IS_ARRAY, .list = {items, NULL, count}};
}

static const char *read_string_attr(plait_cursor *c) {
  const plait_attr *attr = plait_read_attr(c);
  if (attr->kind != PLAIT_ATTR_IS_STRING) plait_cursor_fail(c, "a name is not a string");
  return (const char *)attr->string.data;
}

static plait_attr dictionary(plait_cursor *c, const encoding *how) {
  (void)how;
  int count = plait_read_count(c);
  plait_attr *items = PLAIT_NEW_ARRAY(c->file->arenas.lasting, plait_attr, count);
  const char **names = PLAIT_NEW_ARRAY(c->file->arenas.lasting, const char *, count);
  plait_table claimed = {0};
  for (int i = 0; i < count; i++) {
    names[i] = read_string_attr(c);
    if (!plait_table_add_string(c->file->arenas.scratch, &claimed, names[i]))
      plait_cursor_fail(c, "the attribute %s is given twice", names[i]);
    items[i] = *plait_read_attr(c);
  }
  return (plait_attr){PLAIT_ATTR_IS_DICTIONARY, .list = {items, names, count}};
}

/* Returns false for an optional field that is absent. */
static bool read_field(plait_cursor *c, char letter, plait_attr *field) {
  const plait_attr *optional = NULL;
  bool is_present = true;
  switch (letter) {
    case 'a':
      *field = *plait_read_attr(c);
      return true;
    case 'A':
      *field = array(c, NULL);
      return true;
    case 'b':
      *field = plait_attr_int(PLAIT_BOOL, plait_read_byte(c) != 0);
      return true;
    case 'i':
      *field = plait_attr_int(PLAIT_I64, plait_read_signed(c));
      return true;
    case 'I':
      *field = (plait_attr){PLAIT_ATTR_IS_INTS, PLAIT_I64, .ints = plait_read_ints(c)};
      return true;
    case 's':
      *field = *plait_string_at(c, plait_read_varint(c));
      return true;
    case 'n': /* an optional number */
      *field = plait_attr_int(PLAIT_I64, (int64_t)plait_read_flagged(c, &is_present));
      return is_present;
    case 'f': /* an attribute after a flag */
      if (plait_read_varint(c)) optional = plait_read_attr(c);
      break;
    default:
      optional = plait_read_optional_attr(c);
  }
  if (optional) *field = *optional;
  return optional != NULL;
}

static plait_attr record(plait_cursor *c, const encoding *how) {
  plait_attr items[PLAIT_COUNT_OF(how->names)];
  const char *names[PLAIT_COUNT_OF(how->names)];
  int count = 0;
  for (int i = 0; how->layout[i]; i++) {
    if (read_field(c, how->layout[i], &items[count])) names[count++] = how->names[i];
  }
  plait_arena *arena = c->file->arenas.lasting;
  return (plait_attr){PLAIT_ATTR_IS_DICTIONARY,
                      .list = {PLAIT_COPY_ARRAY(arena, plait_attr, items, count),
                               PLAIT_COPY_ARRAY(arena, const char *, names, count), count}};
}

/* An attribute that stands for its first field. */
static plait_attr field(plait_cursor *c, const encoding *how) {
  plait_attr value = {0};
  read_field(c, how->layout[0], &value);
  return value;
}

static const encoding builtin_encodings[] = {
    [0] = {array},        [1] = {dictionary}, [2] = {field, "s"},
    [3] = {field, "s"},   [4] = {field, "a"}, /* a symbol */
    [7] = {unit},         [8] = {number},     [9] = {number},
    [17] = {dense_array}, [18] = {tensor},
};

static const encoding vhlo_encodings[] = {
    [1] = {array},
    [2] = {boolean},
    [3] = {choice, NULL, {"EQ", "NE", "GE", "GT", "LE", "LT"}},
    [4] = {choice, NULL, {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}},
    [5] = {choice,
           NULL,
           {"API_VERSION_UNSPECIFIED", "API_VERSION_ORIGINAL", "API_VERSION_STATUS_RETURNING",
            "API_VERSION_STATUS_RETURNING_UNIFIED", "API_VERSION_TYPED_FFI"}},
    [6] = {dictionary},
    [7] = {choice, NULL, {"FFT", "IFFT", "RFFT", "IRFFT"}},
    [8] = {number},
    [9] = {number},
    [10] = {record, "IiI", {"output_tuple_indices", "operand_index", "operand_tuple_indices"}},
    [11] = {choice, NULL, {"DEFAULT", "HIGH", "HIGHEST"}},
    [12] = {choice, NULL, {"DEFAULT", "THREE_FRY", "PHILOX"}},
    [13] = {choice, NULL, {NULL, "UNIFORM", "NORMAL"}},
    [14] = {field, "s"},
    [15] = {tensor},
    [16] = {choice, NULL, {"TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}},
    [17] = {type_name},
    [21] = {record, "ii", {"pre_size", "size"}},
    [22] = {record, "af", {"name", "sub_axis"}},
    [23] = {record, "aa", {"mesh", "axes"}},
    [24] = {record, "ai", {"name", "size"}},
    [25] = {record, "ao", {"axes", "device_ids"}},
};

static const encoding sdy_encodings[] = {
    [0] = {array}, /* manual axes */
    [1] = {record, "si", {"name", "size"}},
    [2] = {record, "AI", {"axes", "device_ids"}},
    [3] = {record, "ii", {"pre_size", "size"}},
    [4] = {record, "so", {"name", "sub_axis"}},
    [5] = {record, "Abn", {"axes", "is_closed", "priority"}},
    [6] = {record, "aAA", {"mesh", "dimensions", "replicated"}},
    [7] = {array},      /* a sharding for each value */
    [8] = {field, "I"}, /* a dimension's factors */
    [9] = {array},      /* a tensor's dimensions */
    [10] = {record,
            "IAAIIIIb",
            {"factor_sizes", "operands", "results", "reduction", "need_replication", "permutation",
             "blocked_propagation", "is_custom"}},
    [11] = {array}, /* axes */
    [12] = {array}, /* lists of axes */
    [13] = {record, "Aii", {"axes", "source", "target"}},
    [14] = {array},
    [15] = {record, "aAAA", {"mesh", "dimensions", "replicated", "unreduced"}},
    [16] = {array},
    [17] = {record, "aAAAi", {"mesh", "dimensions", "replicated", "unreduced", "reduction"}},
};

static const struct {
  const encoding *items;
  size_t count;
} dialects[] = {
    [PLAIT_DIALECT_BUILTIN] = {builtin_encodings, PLAIT_COUNT_OF(builtin_encodings)},
    [PLAIT_DIALECT_VHLO] = {vhlo_encodings, PLAIT_COUNT_OF(vhlo_encodings)},
    [PLAIT_DIALECT_SDY] = {sdy_encodings, PLAIT_COUNT_OF(sdy_encodings)},
    [PLAIT_DIALECT_STABLEHLO] = {NULL, 0},
};

static plait_attr decode(plait_cursor *c) {
  if (c->entry->is_text) return plait_mlir_unread();
  uint64_t code = plait_read_varint(c);
  if (code >= dialects[c->entry->dialect].count) return plait_mlir_unread();
  const encoding *how = &dialects[c->entry->dialect].items[code];
  return how->decode ? how->decode(c, how) : plait_mlir_unread();
}

static plait_entry *entry_at(plait_cursor *c, uint64_t index) {
  plait_entries attrs = c->file->attrs;
  return &attrs.items[plait_cursor_index(c, index, attrs.count, "attribute")];
}

static const plait_attr *attr_at(plait_cursor *c, uint64_t index) {
  plait_entry *entry = entry_at(c, index);
  if (!entry->attr) {
    plait_cursor inner = plait_entry_enter(c, entry);
    plait_attr attr = decode(&inner);
    entry->attr = PLAIT_COPY_ARRAY(c->file->arenas.scratch, plait_attr, &attr, 1);
  }
  plait_entry_leave(c, entry);
  return entry->attr;
}

const plait_attr *plait_read_attr(plait_cursor *c) {
  return attr_at(c, plait_read_varint(c));
}

const plait_attr *plait_read_optional_attr(plait_cursor *c) {
  bool is_present;
  uint64_t index = plait_read_flagged(c, &is_present);
  return is_present ? attr_at(c, index) : NULL;
}

static plait_location read_position(plait_cursor *c, bool is_range) {
  plait_location location = {read_string_attr(c)};
  int count = is_range ? plait_read_count(c) : 2;
  if (count > 0) location.line = (int)(plait_read_varint(c) & INT_MAX);
  if (count > 1) location.column = (int)(plait_read_varint(c) & INT_MAX);
  return location;
}

static plait_location first_known(plait_cursor *c, int count) {
  plait_location location = {0};
  for (int i = 0; i < count && !location.file; i++) location = plait_read_location(c);
  return location;
}

static plait_location decode_location(plait_cursor *c) {
  enum { CALL_SITE = 10, POSITION, FUSED, FUSED_WITH_DATA, NAMED, RANGE = 22 };
  switch (plait_read_varint(c)) {
    case CALL_SITE: /* the callee comes first */
      return first_known(c, 2);
    case POSITION:
      return read_position(c, false);
    case RANGE:
      return read_position(c, true);
    case FUSED:
    case FUSED_WITH_DATA:
      return first_known(c, plait_read_count(c));
    case NAMED:
      plait_read_varint(c);
      return plait_read_location(c);
    default:
      return (plait_location){0};
  }
}

/* A sound program is never refused for its locations: one that nests too deeply is unknown. */
plait_location plait_read_location(plait_cursor *c) {
  enum { MAX_DEPTH = 64 };
  plait_entry *entry = entry_at(c, plait_read_varint(c));
  bool is_readable = entry->dialect == PLAIT_DIALECT_BUILTIN && !entry->is_text;
  if (!entry->has_location && is_readable && c->depth < MAX_DEPTH) {
    plait_cursor inner = plait_entry_enter(c, entry);
    entry->has_location = true;
    entry->location = decode_location(&inner);
  }
  return entry->location;
}
