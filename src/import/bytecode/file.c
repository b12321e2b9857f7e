/* Reads a bytecode file: its sections, its tables, and then its ops. */
#include <stdlib.h>
#include <string.h>

#include "import/bytecode/bytecode.h"

/* The newest StableHLO whose ops Plait knows. */
enum { NEWEST_MAJOR = 1, NEWEST_MINOR = 25 };

/* The versions of the container that brought each change. */
enum {
  SINCE_DIALECT_VERSIONS = 1,
  SINCE_NESTED_SECTIONS = 2,
  SINCE_USE_ORDERS = 3,
  SINCE_OPTIONAL_LOCATIONS = 4,
  SINCE_PROPERTIES = 5,
  NEWEST_CONTAINER = 6,
};

enum { STRINGS, DIALECTS, ENTRIES, ENTRY_SIZES, OPS, PROPERTIES = 8, SECTION_COUNT };

/* Which parts of an op are present. */
enum {
  HAS_ATTRS = 1 << 0,
  HAS_RESULTS = 1 << 1,
  HAS_OPERANDS = 1 << 2,
  HAS_SUCCESSORS = 1 << 3,
  HAS_REGIONS = 1 << 4,
  HAS_USE_ORDERS = 1 << 5,
  HAS_PROPERTIES = 1 << 6,
};

static const uint8_t magic[] = {'M', 'L', 0xef, 'R'};

typedef struct {
  plait_mlir_name *name;
  const char *const *properties;
} op_kind;

typedef struct {
  plait_bytecode file;
  plait_arena *scratch;
  PLAIT_LIST(const char *) dialects;
  PLAIT_LIST(op_kind) kinds;
  PLAIT_LIST(plait_bytes) properties;

  /* A region numbers its values after those of the regions around it, from `first_value`. Those
   * not yet defined are NULL. */
  plait_mlir_values values;
  int first_value;
  int depth;
} reader;

bool plait_is_bytecode(plait_bytes program) {
  return program.size >= sizeof magic && !memcmp(program.data, magic, sizeof magic);
}

static _Noreturn void refuse(reader *r, plait_status failure) {
  plait_arena_unwind(r->scratch, failure);
}

static void check_producer(reader *r, const char *producer) {
  static const char prefix[] = "StableHLO_v";
  if (strncmp(producer, prefix, strlen(prefix)) != 0) return;
  const char *version = producer + strlen(prefix);
  char *rest;
  long major = strtol(version, &rest, 10), minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
  if (major < NEWEST_MAJOR || (major == NEWEST_MAJOR && minor <= NEWEST_MINOR)) return;
  refuse(r, plait_errorf(PLAIT_UNIMPLEMENTED,
                         "the program is StableHLO %.32s, but Plait reads versions up to %d.%d",
                         version, NEWEST_MAJOR, NEWEST_MINOR));
}

static void read_header(reader *r, plait_cursor *c) {
  plait_read_bytes(c, sizeof magic);
  r->file.version = plait_read_varint(c);
  const char *producer = (const char *)c->at;
  plait_read_bytes(c, strnlen(producer, (size_t)(c->end - c->at)) + 1);
  check_producer(r, producer);
  if (r->file.version <= NEWEST_CONTAINER) return;
  refuse(r,
         plait_errorf(PLAIT_UNIMPLEMENTED,
                      "the program is MLIR bytecode %" PRIu64 ", but Plait reads versions up to %d",
                      r->file.version, NEWEST_CONTAINER));
}

static plait_cursor read_section(plait_cursor *c, int *id) {
  enum { IS_ALIGNED = 0x80 };
  uint8_t header = plait_read_byte(c);
  uint64_t size = plait_read_varint(c);
  if (header & IS_ALIGNED) {
    uint64_t alignment = plait_read_varint(c);
    if (!alignment) plait_cursor_fail(c, "a section has an alignment of zero");
    plait_read_bytes(c, (alignment - (uint64_t)(c->at - c->file->start) % alignment) % alignment);
  }
  *id = plait_cursor_index(c, header & ~IS_ALIGNED, SECTION_COUNT, "kind of section");
  return plait_cursor_over(c->file, plait_read_bytes(c, size));
}

/* The sizes come first, from the last string's to the first's, and count a final zero. */
static void read_strings(reader *r, plait_cursor *c) {
  int count = plait_read_count(c);
  plait_attr *strings = PLAIT_NEW_ARRAY(r->scratch, plait_attr, count);
  for (int i = count - 1; i >= 0; i--) {
    uint64_t size = plait_read_varint(c);
    if (!size || size > (uint64_t)(c->end - c->at))
      plait_cursor_fail(c, "a string has a wrong size");
    c->end -= size;
    strings[i] = plait_mlir_string(r->file.arenas, (plait_bytes){c->end, size - 1});
  }
  r->file.strings.items = strings;
  r->file.strings.count = count;
}

/* Later versions put a flag below the index of the name. */
static const char *read_name(plait_cursor *c, bool has_flag, bool *flag) {
  *flag = false;
  uint64_t index = has_flag ? plait_read_flagged(c, flag) : plait_read_varint(c);
  return (const char *)plait_string_at(c, index)->string.data;
}

static const char *read_dialect(reader *r, plait_cursor *c) {
  return r->dialects
      .items[plait_cursor_index(c, plait_read_varint(c), r->dialects.count, "dialect")];
}

static void read_op_kinds(reader *r, plait_cursor *c) {
  const char *dialect = read_dialect(r, c);
  if (!strcmp(dialect, "stablehlo") || !strcmp(dialect, "func") || !strcmp(dialect, "mhlo")) {
    refuse(r, plait_errorf(PLAIT_UNIMPLEMENTED,
                           "the bytecode has ops of the %s dialect, whose encoding is not stable: "
                           "serialise it as a StableHLO portable artifact, or as text",
                           dialect));
  }
  for (int count = plait_read_count(c); count > 0; count--) {
    bool was_registered;
    const char *name = read_name(c, r->file.version >= SINCE_PROPERTIES, &was_registered);
    name = plait_arena_printf(r->scratch, "%.64s.%.64s", dialect, name);
    op_kind kind = {plait_mlir_name_create(r->file.arenas, name), plait_property_names(name)};
    PLAIT_PUSH(r->scratch, r->kinds, kind);
  }
}

static void read_dialects(reader *r, plait_cursor *c) {
  for (int count = plait_read_count(c); count > 0; count--) {
    bool has_version;
    int id;
    PLAIT_PUSH(r->scratch, r->dialects,
               read_name(c, r->file.version >= SINCE_DIALECT_VERSIONS, &has_version));
    if (has_version) read_section(c, &id);
  }
  if (r->file.version >= SINCE_OPTIONAL_LOCATIONS) plait_read_varint(c); /* how many kinds follow */
  while (c->at < c->end) read_op_kinds(r, c);
}

static plait_dialect dialect_named(const char *name) {
  if (!strcmp(name, "builtin")) return PLAIT_DIALECT_BUILTIN;
  if (!strcmp(name, "vhlo")) return PLAIT_DIALECT_VHLO;
  if (!strcmp(name, "sdy")) return PLAIT_DIALECT_SDY;
  return strcmp(name, "stablehlo") ? PLAIT_DIALECT_OTHER : PLAIT_DIALECT_STABLEHLO;
}

static plait_entries locate_entries(reader *r, plait_cursor *sizes, plait_cursor *data, int count) {
  plait_entries entries = {PLAIT_NEW_ARRAY(r->scratch, plait_entry, count)};
  while (entries.count < count) {
    plait_dialect dialect = dialect_named(read_dialect(r, sizes));
    int group = plait_read_count(sizes);
    if (group > count - entries.count)
      plait_cursor_fail(sizes, "there are more entries than declared");
    for (; group > 0; group--) {
      bool is_binary;
      plait_bytes bytes = plait_read_bytes(data, plait_read_flagged(sizes, &is_binary));
      entries.items[entries.count++] = (plait_entry){bytes, dialect, !is_binary};
    }
  }
  return entries;
}

static void read_tables(reader *r, plait_cursor *sections) {
  read_strings(r, &sections[STRINGS]);
  read_dialects(r, &sections[DIALECTS]);

  plait_cursor *sizes = &sections[ENTRY_SIZES], *properties = &sections[PROPERTIES];
  int attr_count = plait_read_count(sizes), type_count = plait_read_count(sizes);
  r->file.attrs = locate_entries(r, sizes, &sections[ENTRIES], attr_count);
  r->file.types = locate_entries(r, sizes, &sections[ENTRIES], type_count);

  if (properties->at == properties->end) return;
  for (int count = plait_read_count(properties); count > 0; count--) {
    PLAIT_PUSH(r->scratch, r->properties,
               plait_read_bytes(properties, plait_read_varint(properties)));
  }
}

static void read_attrs(reader *r, plait_cursor *c, plait_mlir_op *op) {
  const plait_attr *attrs = plait_read_attr(c);
  if (attrs->kind != PLAIT_ATTR_IS_DICTIONARY)
    plait_cursor_fail(c, "attributes are not a dictionary");
  for (int i = 0; i < attrs->list.count; i++) {
    PLAIT_PUSH(r->scratch, op->attrs,
               (plait_mlir_attr){attrs->list.names[i], &attrs->list.items[i]});
  }
}

static void read_properties(reader *r, plait_cursor *c, const char *const *names,
                            plait_mlir_op *op) {
  int index = plait_cursor_index(c, plait_read_varint(c), r->properties.count, "set of properties");
  plait_cursor fields = plait_cursor_over(&r->file, r->properties.items[index]);
  for (; names && *names; names++) {
    bool is_optional = **names == '?';
    const plait_attr *value =
        is_optional ? plait_read_optional_attr(&fields) : plait_read_attr(&fields);
    if (!value) continue;
    const char *name = *names + is_optional;
    if (plait_mlir_find(op, name)) plait_cursor_fail(c, "the attribute %s is given twice", name);
    PLAIT_PUSH(r->scratch, op->attrs, (plait_mlir_attr){name, value});
  }
}

static void read_operands(reader *r, plait_cursor *c, plait_mlir_op *op) {
  int visible = r->values.count - r->first_value;
  for (int count = plait_read_count(c); count > 0; count--) {
    int index = plait_cursor_index(c, plait_read_varint(c), visible, "value");
    plait_mlir_value *value = r->values.items[r->first_value + index];
    if (!value) plait_cursor_fail(c, "value %d is used before it is defined", index);
    PLAIT_PUSH(r->scratch, op->operands, value);
  }
}

/* The order of each value's uses matters only to MLIR. */
static void skip_use_orders(plait_cursor *c, int value_count) {
  for (int count = value_count > 1 ? plait_read_count(c) : 1; count > 0; count--) {
    if (value_count > 1) plait_read_varint(c);
    bool are_pairs;
    for (uint64_t left = plait_read_flagged(c, &are_pairs); left > 0; left--) plait_read_varint(c);
  }
}

static void define(reader *r, plait_cursor *c, plait_mlir_values values, int *next) {
  if (values.count > r->values.count - *next)
    plait_cursor_fail(c, "a region has more values than declared");
  PLAIT_EACH (value, values) r->values.items[(*next)++] = value;
}

static plait_mlir_block *read_region(reader *r, plait_cursor *c);

static void read_regions(reader *r, plait_cursor *c, plait_mlir_op *op) {
  if (++r->depth > PLAIT_MLIR_MAX_NESTING) {
    refuse(r,
           plait_errorf(PLAIT_UNIMPLEMENTED, "regions nest more than %d deep", PLAIT_MAX_NESTING));
  }
  bool is_isolated;
  uint64_t count = plait_read_flagged(c, &is_isolated);
  int outer_first = r->first_value, id;
  if (is_isolated) r->first_value = r->values.count;

  plait_cursor section = {0};
  for (; count > 0; count--) {
    /* Some writers gave each region a section, and others gave them all one. */
    bool is_nested = is_isolated && r->file.version >= SINCE_NESTED_SECTIONS;
    if (is_nested && section.at == section.end) section = read_section(c, &id);
    plait_mlir_block *region = read_region(r, is_nested ? &section : c);
    PLAIT_PUSH(r->scratch, op->regions, region);
  }
  r->first_value = outer_first;
  r->depth--;
}

static plait_mlir_op *read_op(reader *r, plait_cursor *c) {
  op_kind kind =
      r->kinds.items[plait_cursor_index(c, plait_read_varint(c), r->kinds.count, "kind of op")];
  uint8_t parts = plait_read_byte(c);
  plait_mlir_op *op = PLAIT_NEW(r->scratch, plait_mlir_op);
  op->name = kind.name;
  op->location = plait_read_location(c);

  if (parts & HAS_ATTRS) read_attrs(r, c, op);
  if (parts & HAS_PROPERTIES) read_properties(r, c, kind.properties, op);
  for (int count = parts & HAS_RESULTS ? plait_read_count(c) : 0; count > 0; count--) {
    plait_mlir_add_value(r->file.arenas, &op->results, plait_read_type(c));
  }
  if (parts & HAS_OPERANDS) read_operands(r, c, op);
  if (parts & HAS_SUCCESSORS) plait_cursor_fail(c, "StableHLO has no branches between blocks");
  if (parts & HAS_USE_ORDERS) skip_use_orders(c, op->results.count);
  if (parts & HAS_REGIONS) read_regions(r, c, op);
  return op;
}

static void read_parameters(reader *r, plait_cursor *c, plait_mlir_block *block) {
  for (int count = plait_read_count(c); count > 0; count--) {
    bool has_location = true;
    uint64_t type = r->file.version >= SINCE_OPTIONAL_LOCATIONS
                        ? plait_read_flagged(c, &has_location)
                        : plait_read_varint(c);
    if (has_location) plait_read_varint(c);
    plait_mlir_add_value(r->file.arenas, &block->parameters, plait_type_at(c, type));
  }
  if (r->file.version >= SINCE_USE_ORDERS && plait_read_byte(c))
    skip_use_orders(c, block->parameters.count);
}

static plait_mlir_block *read_block(reader *r, plait_cursor *c, int next_value) {
  plait_mlir_block *block = PLAIT_NEW(r->scratch, plait_mlir_block);
  bool has_parameters;
  uint64_t op_count = plait_read_flagged(c, &has_parameters);
  if (has_parameters) read_parameters(r, c, block);
  define(r, c, block->parameters, &next_value);
  for (; op_count > 0; op_count--) {
    plait_mlir_op *op = read_op(r, c);
    define(r, c, op->results, &next_value);
    PLAIT_PUSH(r->scratch, block->ops, op);
  }
  return block;
}

static plait_mlir_block *read_region(reader *r, plait_cursor *c) {
  uint64_t block_count = plait_read_varint(c);
  if (!block_count) return PLAIT_NEW(r->scratch, plait_mlir_block);
  if (block_count > 1) plait_cursor_fail(c, "a region has %" PRIu64 " blocks", block_count);

  int first = r->values.count;
  for (int count = plait_read_count(c); count > 0; count--) PLAIT_PUSH(r->scratch, r->values, NULL);
  plait_mlir_block *block = read_block(r, c, first);
  r->values.count = first;
  return block;
}

plait_mlir_block *plait_read_bytecode(plait_arenas arenas, plait_bytes program) {
  reader r = {{arenas, program.data}, arenas.scratch};
  plait_cursor c = plait_cursor_over(&r.file, program);
  read_header(&r, &c);

  plait_cursor sections[SECTION_COUNT] = {0};
  while (c.at < c.end) {
    int id;
    plait_cursor section = read_section(&c, &id);
    if (sections[id].file) plait_cursor_fail(&c, "section %d appears twice", id);
    sections[id] = section;
  }
  for (int id = 0; id <= OPS; id++) {
    if (!sections[id].file) plait_cursor_fail(&c, "section %d is missing", id);
  }

  read_tables(&r, sections);
  return read_block(&r, &sections[OPS], 0);
}
