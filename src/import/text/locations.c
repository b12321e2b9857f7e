/* Source locations in text. An op for which they name no line keeps its place in the text. */
#include <limits.h>

#include "import/text/text.h"

/* A location that nests deeper is unknown: a sound program is not refused for it. */
enum { MAX_DEPTH = 64 };

typedef struct plait_late_location {
  plait_mlir_op *op;
  const uint8_t *text;
} late_location;

void plait_parse_location(plait_scanner *s, plait_mlir_op *op) {
  if (!plait_accept_keyword(s, "loc")) return;
  if (plait_peek(s) != '(') plait_scan_fail(s, "expected '('");
  if (op) PLAIT_PUSH(s->arenas.scratch, s->late_locations, (late_location){op, s->at});
  plait_skip_brackets(s);
}

static plait_location first_line(plait_scanner *s, int depth);

static plait_location follow_alias(plait_scanner *s, int depth) {
  plait_alias *alias = plait_find_named(&s->aliases, plait_scan_name(s, '#'));
  if (!alias || depth >= MAX_DEPTH) return (plait_location){0};
  if (alias->location_text) {
    const uint8_t *after = s->at;
    s->at = alias->location_text;
    alias->location_text = NULL;
    alias->location = first_line(s, depth + 1);
    s->at = after;
  }
  return alias->location;
}

/* `"file":line:column`, or a string that only names what follows it. */
static plait_location parse_position(plait_scanner *s) {
  const char *file = plait_scan_key(s);
  if (!plait_accept(s, ":")) return (plait_location){0};
  plait_location location = {file, (int)plait_min(plait_scan_size(s), INT_MAX)};
  if (plait_accept(s, ":")) location.column = (int)plait_min(plait_scan_size(s), INT_MAX);
  return location;
}

/* In every kind of location the innermost line is written first, so the kinds need no parsing. */
static plait_location first_line(plait_scanner *s, int depth) {
  plait_location location = {0};
  int64_t open = 0;
  do {
    int c = plait_peek(s);
    if (c == '"') {
      location = parse_position(s);
    } else if (c == '#') {
      location = follow_alias(s, depth);
    } else if (c == '<') {
      plait_skip_brackets(s); /* a fused location's metadata */
    } else if (c) {
      open += (c == '(') - (c == ')');
      s->at++;
    } else {
      break;
    }
  } while (open > 0 && !location.file);
  return location;
}

void plait_resolve_locations(plait_scanner *s) {
  PLAIT_EACH (late, s->late_locations) {
    s->at = late.text;
    plait_location location = first_line(s, 0);
    if (location.file) late.op->location = location;
  }
}
