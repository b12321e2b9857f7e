/* What the parts of the text reader share. There is no list of tokens: each function looks at the
 * next characters, after any space and comments. */
#ifndef PLAIT_IMPORT_TEXT_TEXT_H
#define PLAIT_IMPORT_TEXT_TEXT_H

#include "import/mlir.h"

typedef struct {
  plait_arenas arenas;
  const uint8_t *start, *at, *end;
  int depth; /* of types, attributes and locations */

  plait_table aliases; /* of attributes, locations and types */
  bool is_in_alias;

  plait_table op_names, values;
  struct plait_scope *scope;
  int region_depth;

  /* Lines are counted up to here, on demand. */
  const uint8_t *counted, *line_start;
  int line;

  /* Locations may be defined after their use, so they are read last. */
  PLAIT_LIST(struct plait_late_location) late_locations;
} plait_scanner;

/* Unwinds with the line, the column and the text there. */
_Noreturn void plait_scan_fail(plait_scanner *s, const char *format, ...) PLAIT_PRINTF(2, 3);

/* Where the next token starts. */
plait_location plait_scan_position(plait_scanner *s);

/* The next character, which is not taken, or 0 at the end. */
int plait_peek(plait_scanner *s);

/* Takes the token if it is next. A keyword must be a whole word. */
bool plait_accept(plait_scanner *s, const char *token);
bool plait_accept_keyword(plait_scanner *s, const char *keyword);
void plait_expect(plait_scanner *s, const char *token);
void plait_expect_keyword(plait_scanner *s, const char *keyword);

/* Drives a list whose opening bracket has been taken: `for (i = 0; plait_more(s, i, "]"); i++)`. */
bool plait_more(plait_scanner *s, int64_t position, const char *closing);

/* Empty if no word is next. */
plait_bytes plait_scan_word(plait_scanner *s);

/* A word after its sigil, which is included: "%arg0", "#loc1". */
plait_bytes plait_scan_name(plait_scanner *s, char sigil);

plait_attr plait_scan_string(plait_scanner *s);

/* A word or a string, as a string that lasts. */
const char *plait_scan_key(plait_scanner *s);

/* A string of hexadecimal digits after "0x", as the bytes that it spells. */
plait_bytes plait_scan_hex(plait_scanner *s);

/* Digits alone, as in a shape. */
int64_t plait_scan_size(plait_scanner *s);

/* The bit pattern of a number of this type, which is not complex. */
uint64_t plait_scan_number(plait_scanner *s, plait_element element);

/* Passes over a number, and says whether it has a point or an exponent. */
bool plait_skip_number(plait_scanner *s);

/* From an opening bracket to the one that closes it. */
void plait_skip_brackets(plait_scanner *s);

/* Bounds the recursion of what can nest. The caller lowers `depth` again. */
void plait_scan_descend(plait_scanner *s);

/* A table of structures that each start with their name, a plait_bytes. */
void *plait_find_named(const plait_table *table, plait_bytes name);
void *plait_add_named(plait_scanner *s, plait_table *table, plait_bytes name, size_t size);

const plait_mlir_type *plait_parse_type(plait_scanner *s);

/* One type, or any number in parentheses. */
plait_mlir_types plait_parse_types(plait_scanner *s);

/* A number's type may follow it after a colon, except in `keyword = value`, where a colon starts
 * the op's own types. */
plait_attr plait_parse_attr(plait_scanner *s);
plait_attr plait_parse_keyword_value(plait_scanner *s);

/* What follows the word `dense`. */
plait_attr plait_parse_dense(plait_scanner *s, const plait_mlir_type **type);

/* What follows the word `array`. */
plait_attr plait_parse_dense_array(plait_scanner *s);

/* Fails if the key is among those claimed before. */
void plait_claim_key(plait_scanner *s, plait_table *claimed, const char *key);

/* These two are dictionaries. */
plait_attr plait_parse_dictionary(plait_scanner *s);
plait_attr plait_parse_convolution_dims(plait_scanner *s);

/* Shardy's attributes. `kind` is what follows `#sdy`, such as ".mesh". */
plait_attr plait_parse_sdy_attr(plait_scanner *s, plait_bytes kind);
plait_attr plait_parse_mesh(plait_scanner *s);
plait_attr plait_parse_sharding(plait_scanner *s);
plait_attr plait_parse_shardings(plait_scanner *s);
plait_attr plait_parse_manual_axes(plait_scanner *s);

typedef struct {
  plait_bytes name;
  const plait_mlir_type *type;
  const plait_attr *attr;
  const uint8_t *location_text; /* what follows `loc`, until it has been read */
  plait_location location;
} plait_alias;

/* `#name = ...` or `!name = ...`. */
void plait_parse_alias(plait_scanner *s);

/* Takes `loc(...)` if it is next. `op` may be NULL. */
void plait_parse_location(plait_scanner *s, plait_mlir_op *op);
void plait_resolve_locations(plait_scanner *s);

/* Gathers the items of an array, or of a dictionary if they have names. */
typedef struct {
  PLAIT_LIST(plait_attr) items;
  PLAIT_LIST(const char *) names;
} plait_items;

void plait_items_add(plait_scanner *s, plait_items *list, const char *name, plait_attr item);
plait_attr plait_items_finish(plait_items list, plait_attr_kind kind);

/* Dimension numbers and channel handles are spread out, as in bytecode. */
void plait_add_attr(plait_scanner *s, plait_mlir_op *op, const char *name, plait_attr value);
void plait_add_attrs(plait_scanner *s, plait_mlir_op *op, plait_attr dictionary);

void plait_parse_operand(plait_scanner *s, plait_mlir_op *op);

typedef struct {
  plait_bytes name;
  const plait_mlir_type *type;
} plait_parameter;

typedef PLAIT_LIST(plait_parameter) plait_parameters;

/* `(%a: type, ...)`. With `attrs`, gives the array of the dictionaries that may follow each. */
plait_parameters plait_parse_parameters(plait_scanner *s, plait_attr *attrs);

/* `{ ops }`, which becomes the op's next region. */
void plait_parse_region(plait_scanner *s, plait_mlir_op *op, plait_parameters parameters);

/* Fails at `written_at` unless the values have these types. */
void plait_check_types(plait_scanner *s, const uint8_t *written_at, plait_mlir_types types,
                       plait_mlir_values values);

/* `(operand types) -> result types`. Checks the first and returns the second. */
plait_mlir_types plait_parse_signature(plait_scanner *s, const plait_mlir_op *op);

/* An op that is in no block yet. */
plait_mlir_op *plait_create_named(plait_scanner *s, plait_bytes name, plait_location location);

/* All that follows the name of an op in its pretty form. Returns the types of its results, of which
 * the text has named `named_count`. */
plait_mlir_types plait_parse_pretty(plait_scanner *s, plait_mlir_op *op, int64_t named_count);

#endif
