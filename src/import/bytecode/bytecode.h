/* What the parts of the bytecode reader share. The format is MLIR's, versions 0 to 6. */
#ifndef PLAIT_IMPORT_BYTECODE_BYTECODE_H
#define PLAIT_IMPORT_BYTECODE_BYTECODE_H

#include "import/mlir.h"

typedef enum {
  PLAIT_DIALECT_OTHER,
  PLAIT_DIALECT_BUILTIN,
  PLAIT_DIALECT_VHLO,
  PLAIT_DIALECT_SDY,
  PLAIT_DIALECT_STABLEHLO,
} plait_dialect;

/* An attribute or a type, which is decoded when first used. */
typedef struct {
  plait_bytes bytes;
  plait_dialect dialect;
  bool is_text; /* the dialect had no binary encoding for it */

  const plait_attr *attr;
  const plait_mlir_type *type;
  int height;     /* how deep the entries inside it nest */
  int64_t weight; /* how many it holds, counting shared ones each time */

  bool has_location;
  plait_location location;
} plait_entry;

typedef struct {
  plait_entry *items;
  int count;
} plait_entries;

typedef struct {
  plait_arenas arenas;
  const uint8_t *start;
  uint64_t version;
  PLAIT_LIST(plait_attr) strings;
  plait_entries attrs, types;
} plait_bytecode;

/* Reading past the end unwinds with an error. */
typedef struct {
  plait_bytecode *file;
  const uint8_t *at, *end;
  plait_entry *entry; /* the one being decoded, if any */
  int depth;
} plait_cursor;

_Noreturn void plait_cursor_fail(const plait_cursor *c, const char *format, ...) PLAIT_PRINTF(2, 3);

plait_cursor plait_cursor_over(plait_bytecode *file, plait_bytes bytes);
plait_bytes plait_read_bytes(plait_cursor *c, uint64_t size);
uint8_t plait_read_byte(plait_cursor *c);
uint64_t plait_read_varint(plait_cursor *c);
int64_t plait_read_signed(plait_cursor *c);

/* A varint whose lowest bit is a flag. */
uint64_t plait_read_flagged(plait_cursor *c, bool *flag);

/* A number of items, each of which takes at least one of the remaining bytes. */
int plait_read_count(plait_cursor *c);

/* Checks an index into a table of `count` items, named by `what`. */
int plait_cursor_index(const plait_cursor *c, uint64_t index, int count, const char *what);

const plait_attr *plait_string_at(plait_cursor *c, uint64_t index);
const plait_mlir_type *plait_type_at(plait_cursor *c, uint64_t index);

const plait_attr *plait_read_attr(plait_cursor *c);
const plait_attr *plait_read_optional_attr(plait_cursor *c); /* may be NULL */
const plait_mlir_type *plait_read_type(plait_cursor *c);
plait_location plait_read_location(plait_cursor *c);
plait_ints plait_read_ints(plait_cursor *c);

/* A cursor over an entry that `c` refers to. Leaving adds the entry's size to that of c's own. */
plait_cursor plait_entry_enter(const plait_cursor *c, plait_entry *entry);
void plait_entry_leave(plait_cursor *c, const plait_entry *entry);

/* The names of an op's properties, in their order in the file and ended by NULL; NULL for an
 * unknown op. A leading '?' marks an optional one. */
const char *const *plait_property_names(const char *op_name);

#endif
