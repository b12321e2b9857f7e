#include "import/mlir.h"

#include <string.h>

#include "ir/literal.h"

/* Tuples that share members could otherwise flatten to exponentially many tensors. */
enum { MAX_LEAVES = 1 << 16 };

bool plait_mlir_is_printed(const plait_mlir_name *name) {
  return !strchr(name->written, '.');
}

bool plait_mlir_is(const plait_mlir_op *op, const char *name) {
  return !strcmp(op->name->name, name);
}

const plait_attr *plait_mlir_find(const plait_mlir_op *op, const char *name) {
  PLAIT_EACH (attr, op->attrs) {
    if (attr.name[0] == name[0] && !strcmp(attr.name, name)) return attr.value;
  }
  return NULL;
}

plait_attr_items plait_items_of(const plait_attr *attr) {
  if (!attr || attr->kind != PLAIT_ATTR_IS_ARRAY) return (plait_attr_items){0};
  return (plait_attr_items){attr->list.items, attr->list.count};
}

static const char *after_prefix(const char *string, const char *prefix) {
  size_t length = strlen(prefix);
  return strncmp(string, prefix, length) ? NULL : string + length;
}

plait_mlir_name *plait_mlir_name_create(plait_arenas arenas, const char *written) {
  static const char *const implied[] = {"stablehlo.", "mhlo.", "func.", "builtin."};
  plait_mlir_name *name = PLAIT_NEW(arenas.scratch, plait_mlir_name);
  name->written = name->name = written;
  for (size_t i = 0; i < PLAIT_COUNT_OF(implied); i++) {
    const char *rest = after_prefix(written, implied[i]);
    if (rest) name->name = rest;
  }

  const char *versioned = after_prefix(written, "vhlo.");
  const char *version = versioned ? strrchr(versioned, '_') : NULL;
  if (version) {
    plait_bytes stem = {(const uint8_t *)versioned, (size_t)(version - versioned)};
    name->name = (const char *)plait_mlir_string(arenas, stem).string.data;
  }
  return name;
}

plait_mlir_value *plait_mlir_add_value(plait_arenas arenas, plait_mlir_values *list,
                                       const plait_mlir_type *type) {
  plait_mlir_value *value = PLAIT_NEW(arenas.scratch, plait_mlir_value);
  value->type = type;
  PLAIT_PUSH(arenas.scratch, *list, value);
  return value;
}

static plait_mlir_type *create_type(plait_arenas arenas, plait_mlir_type_kind kind) {
  plait_mlir_type *type = PLAIT_NEW(arenas.scratch, plait_mlir_type);
  type->kind = kind;
  return type;
}

static const plait_mlir_type *create_tensor(plait_arenas arenas, plait_shape shape) {
  plait_mlir_type *type = create_type(arenas, PLAIT_MLIR_TENSOR);
  type->shape = plait_shape_make(arenas.lasting, shape.element, shape.rank, shape.dims);
  type->leaves = (plait_shapes){&type->shape, 1};
  return type;
}

const plait_mlir_type *plait_mlir_element(plait_arenas arenas, plait_element element) {
  if (element == PLAIT_TOKEN) return create_tensor(arenas, (plait_shape){element});
  plait_mlir_type *type = create_type(arenas, PLAIT_MLIR_ELEMENT);
  type->shape.element = element;
  type->what = "scalars outside a tensor";
  return type;
}

const plait_mlir_type *plait_mlir_unsupported(plait_arenas arenas, const char *what) {
  plait_mlir_type *type = create_type(arenas, PLAIT_MLIR_UNSUPPORTED);
  type->what = what;
  return type;
}

const plait_mlir_type *plait_mlir_complex(plait_arenas arenas, const plait_mlir_type *part) {
  if (part->kind == PLAIT_MLIR_ELEMENT) {
    if (part->shape.element == PLAIT_F32) return plait_mlir_element(arenas, PLAIT_C64);
    if (part->shape.element == PLAIT_F64) return plait_mlir_element(arenas, PLAIT_C128);
  }
  return plait_mlir_unsupported(arenas, "complex numbers of parts other than f32 and f64");
}

const plait_mlir_type *plait_mlir_tuple(plait_arenas arenas, plait_mlir_types members) {
  plait_mlir_type *type = create_type(arenas, PLAIT_MLIR_TUPLE);
  type->members = members;
  PLAIT_EACH (member, members) {
    if (member->what) return plait_mlir_unsupported(arenas, member->what);
    if (type->leaves.count + member->leaves.count > MAX_LEAVES) {
      return plait_mlir_unsupported(arenas, "tuples of more than 65536 tensors");
    }
    PLAIT_EACH (leaf, member->leaves) PLAIT_PUSH(arenas.scratch, type->leaves, leaf);
  }
  return type;
}

bool plait_bytes_spell(plait_bytes bytes, const char *word) {
  return bytes.size == strlen(word) && !memcmp(bytes.data, word, bytes.size);
}

const plait_mlir_type *plait_mlir_named_type(plait_arenas arenas, plait_bytes name) {
  plait_bytes signless = name;
  if (name.size > 2 && !memcmp(name.data, "si", 2))
    signless = (plait_bytes){name.data + 1, name.size - 1};
  for (int element = 0; element < PLAIT_ELEMENT_COUNT; element++) {
    if (plait_bytes_spell(signless, plait_elements[element].name))
      return plait_mlir_element(arenas, element);
  }
  if (plait_bytes_spell(name, "index")) return plait_mlir_element(arenas, PLAIT_I64);

  int shown = (int)plait_min((int64_t)name.size, 60);
  return plait_mlir_unsupported(arenas, plait_arena_printf(arenas.scratch, "values of type %.*s",
                                                           shown, (const char *)name.data));
}

const plait_mlir_type *plait_mlir_tensor(plait_arenas arenas, const plait_mlir_type *element,
                                         plait_ints dims) {
  if (element->kind == PLAIT_MLIR_UNSUPPORTED) return element;
  if (element->kind != PLAIT_MLIR_ELEMENT) return plait_mlir_unsupported(arenas, "nested tensors");
  PLAIT_EACH (size, dims) {
    if (size < 0) return plait_mlir_unsupported(arenas, "dynamic shapes");
  }

  plait_shape shape = {element->shape.element, dims.count, dims.items};
  plait_status failure = plait_shape_check(shape);
  if (!failure) return create_tensor(arenas, shape);
  plait_status_free(failure);
  return plait_mlir_unsupported(arenas, "tensors of over 64 dimensions or 2^48 elements");
}

plait_attr plait_mlir_string(plait_arenas arenas, plait_bytes bytes) {
  uint8_t *copy = plait_arena_allocate(arenas.lasting, bytes.size + 1, 1);
  if (bytes.size) memcpy(copy, bytes.data, bytes.size);
  return (plait_attr){PLAIT_ATTR_IS_STRING, .string = {copy, bytes.size}};
}

plait_attr plait_mlir_unread(void) {
  return plait_attr_string("<an attribute that Plait does not read>");
}

plait_attr plait_mlir_number(plait_element element, uint64_t bits) {
  if (!plait_element_is_float(element))
    return plait_attr_int(element, plait_integer_decode(element, bits));
  return (plait_attr){PLAIT_ATTR_IS_FLOAT, element, .real = plait_float_decode(element, bits)};
}

/* Bools come a byte or a bit each. A lone 0x00 or 0xFF means the same read either way. */
static bool are_packed_bools(plait_shape shape, plait_bytes raw) {
  int64_t count = plait_shape_count(shape);
  return shape.element == PLAIT_BOOL && count > 1 && raw.size == (size_t)plait_ceil_div(count, 8);
}

static const void *unpack_bools(plait_arena *arena, plait_bytes raw) {
  uint8_t *bools = plait_arena_allocate(arena, raw.size, 8);
  for (size_t i = 0; i < 8 * raw.size; i++) bools[i] = raw.data[i / 8] >> (i % 8) & 1;
  return bools;
}

/* Clears the bits that a narrow element does not use, so that equal constants have equal bytes. */
static const void *copy_elements(plait_arena *arena, plait_element element, plait_bytes raw) {
  uint8_t *copy = plait_arena_copy(arena, raw.data, raw.size, 1);
  int bits = plait_elements[element].bits;
  for (size_t i = 0; bits < 8 && i < raw.size; i++) copy[i] &= (uint8_t)((1 << bits) - 1);
  return copy;
}

bool plait_mlir_literal(plait_arenas arenas, plait_shape shape, plait_bytes raw, plait_attr *out) {
  plait_literal literal = {shape};
  if (are_packed_bools(shape, raw)) {
    literal.data = unpack_bools(arenas.lasting, raw);
  } else {
    literal.is_splat = raw.size == (size_t)plait_elements[shape.element].bytes;
    if (raw.size != plait_literal_size(literal) || shape.element == PLAIT_TOKEN) return false;
    literal.data = copy_elements(arenas.lasting, shape.element, raw);
  }
  *out = (plait_attr){PLAIT_ATTR_IS_LITERAL, .literal = plait_literal_compact(literal)};
  return true;
}
