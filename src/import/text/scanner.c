/* The tokens of MLIR text. */
#include <limits.h>
#include <string.h>

#include "base/hash.h"
#include "import/decimal.h"
#include "import/text/text.h"
#include "ir/literal.h"

enum { MAX_DEPTH = 100, MAX_SHOWN = 40 };

/* The C library's tests depend on the locale. */
static bool is_one_of(int c, const char *characters) {
  return c && strchr(characters, c);
}

static bool is_digit(int c) {
  return c >= '0' && c <= '9';
}

static bool is_letter(int c) {
  return ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_';
}

static bool is_in_word(int c) {
  return is_letter(c) || is_digit(c) || c == '.' || c == '$';
}

static int digit_value(int c) {
  if (is_digit(c)) return c - '0';
  return (c | ' ') >= 'a' && (c | ' ') <= 'f' ? (c | ' ') - 'a' + 10 : -1;
}

static int ahead(const plait_scanner *s, ptrdiff_t distance) {
  return s->end - s->at > distance ? s->at[distance] : 0;
}

int plait_peek(plait_scanner *s) {
  for (;; s->at++) {
    int c = ahead(s, 0);
    if (c == '/' && ahead(s, 1) == '/') {
      while (s->at + 1 < s->end && s->at[1] != '\n' && s->at[1] != '\r') s->at++;
    } else if (c != ' ' && (c < '\t' || c > '\r')) {
      return c;
    }
  }
}

plait_location plait_scan_position(plait_scanner *s) {
  plait_peek(s);
  if (!s->counted || s->counted > s->at) {
    s->counted = s->line_start = s->start;
    s->line = 1;
  }
  for (; s->counted < s->at; s->counted++) {
    bool is_lone_return =
        *s->counted == '\r' && (s->counted + 1 == s->end || s->counted[1] != '\n');
    if (*s->counted != '\n' && !is_lone_return) continue;
    s->line += s->line < INT_MAX;
    s->line_start = s->counted + 1;
  }
  return (plait_location){"<text>", s->line, (int)plait_min(s->at - s->line_start + 1, INT_MAX)};
}

/* The rest of the line, in ASCII, since the message may go to a reader that insists on UTF-8. */
static const char *offending_text(plait_scanner *s) {
  if (s->at == s->end) return "the end of the text";
  plait_text text = {s->arenas.scratch};
  plait_text_printf(&text, "'");
  for (const uint8_t *c = s->at; c < s->end && c - s->at < MAX_SHOWN && !is_one_of(*c, "\r\n");
       c++) {
    plait_text_printf(&text, *c >= ' ' && *c <= '~' ? "%c" : "\\x%02X", *c);
  }
  plait_text_printf(&text, "'");
  return plait_text_string(&text);
}

void plait_scan_fail(plait_scanner *s, const char *format, ...) {
  plait_location position = plait_scan_position(s);
  const char *found = offending_text(s);
  va_list arguments;
  va_start(arguments, format);
  plait_status failure = plait_verrorf(PLAIT_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  failure = plait_status_wrap(failure, "line %d, column %d, at %s", position.line, position.column,
                              found);
  plait_arena_unwind(s->arenas.scratch, failure);
}

void plait_scan_descend(plait_scanner *s) {
  if (++s->depth > MAX_DEPTH) plait_scan_fail(s, "this nests more than %d deep", MAX_DEPTH);
}

bool plait_accept(plait_scanner *s, const char *token) {
  if (plait_peek(s) != token[0]) return false;
  size_t length = strlen(token);
  if ((size_t)(s->end - s->at) < length || memcmp(s->at, token, length) != 0) return false;
  s->at += length;
  return true;
}

bool plait_accept_keyword(plait_scanner *s, const char *keyword) {
  if (!plait_accept(s, keyword)) return false;
  if (!is_in_word(ahead(s, 0))) return true;
  s->at -= strlen(keyword);
  return false;
}

void plait_expect(plait_scanner *s, const char *token) {
  if (!plait_accept(s, token)) plait_scan_fail(s, "expected '%s'", token);
}

void plait_expect_keyword(plait_scanner *s, const char *keyword) {
  if (!plait_accept_keyword(s, keyword)) plait_scan_fail(s, "expected '%s'", keyword);
}

bool plait_more(plait_scanner *s, int64_t position, const char *closing) {
  if (plait_accept(s, closing)) return false;
  if (position && !plait_accept(s, ",")) plait_scan_fail(s, "expected ',' or '%s'", closing);
  return true;
}

plait_bytes plait_scan_word(plait_scanner *s) {
  bool is_word = is_letter(plait_peek(s));
  const uint8_t *first = s->at;
  while (is_word && is_in_word(ahead(s, 0))) s->at++;
  return (plait_bytes){first, (size_t)(s->at - first)};
}

plait_bytes plait_scan_name(plait_scanner *s, char sigil) {
  if (plait_peek(s) != sigil || !is_in_word(ahead(s, 1)))
    plait_scan_fail(s, "expected a name that starts with '%c'", sigil);
  const uint8_t *first = s->at++;
  while (is_in_word(ahead(s, 0)) || (ahead(s, 0) == '-' && ahead(s, 1) != '>')) s->at++;
  return (plait_bytes){first, (size_t)(s->at - first)};
}

/* Returns what is between the quotes. */
static plait_bytes skip_string(plait_scanner *s) {
  if (plait_peek(s) != '"') plait_scan_fail(s, "expected a string");
  ptrdiff_t length = 1;
  for (int c; (c = ahead(s, length)) != '"'; length += c == '\\' ? 2 : 1) {
    if (length >= s->end - s->at || c == '\n' || c == '\r')
      plait_scan_fail(s, "the string does not end on its line");
  }
  s->at += length + 1;
  return (plait_bytes){s->at - length, (size_t)length - 1};
}

static uint8_t unescape(plait_scanner *s, const uint8_t **escape) {
  const uint8_t *c = *escape + 1; /* the closing quote ends any escape */
  bool is_hex = digit_value(c[0]) >= 0 && digit_value(c[1]) >= 0;
  if (!is_hex && !is_one_of(*c, "nt\"\\")) {
    s->at = *escape;
    plait_scan_fail(s, "unknown escape in a string");
  }
  *escape += is_hex ? 2 : 1;
  if (is_hex) return (uint8_t)(16 * digit_value(c[0]) + digit_value(c[1]));
  return *c == 'n' ? '\n' : *c == 't' ? '\t' : *c;
}

plait_attr plait_scan_string(plait_scanner *s) {
  plait_bytes raw = skip_string(s);
  uint8_t *bytes = plait_arena_allocate(s->arenas.lasting, raw.size + 1, 1);
  size_t size = 0;
  for (const uint8_t *c = raw.data; c < raw.data + raw.size; c++) {
    bytes[size++] = *c == '\\' ? unescape(s, &c) : *c;
  }
  return (plait_attr){PLAIT_ATTR_IS_STRING, .string = {bytes, size}};
}

plait_bytes plait_scan_hex(plait_scanner *s) {
  plait_expect(s, "\"0x");
  size_t size = 0;
  while (digit_value(ahead(s, 2 * size)) >= 0 && digit_value(ahead(s, 2 * size + 1)) >= 0) size++;
  uint8_t *bytes = plait_arena_allocate(s->arenas.scratch, size, 1);
  for (size_t i = 0; i < size; i++, s->at += 2)
    bytes[i] = (uint8_t)(16 * digit_value(s->at[0]) + digit_value(s->at[1]));
  plait_expect(s, "\"");
  return (plait_bytes){bytes, size};
}

const char *plait_scan_key(plait_scanner *s) {
  if (plait_peek(s) == '"') return (const char *)plait_scan_string(s).string.data;
  plait_bytes word = plait_scan_word(s);
  if (!word.size) plait_scan_fail(s, "expected a name");
  return (const char *)plait_mlir_string(s->arenas, word).string.data;
}

static uint64_t scan_digits(plait_scanner *s, int base, uint64_t largest) {
  const uint8_t *first = s->at;
  uint64_t value = 0;
  bool is_too_large = false;
  for (int digit; (digit = digit_value(ahead(s, 0))) >= 0 && digit < base; s->at++) {
    is_too_large |=
        __builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value);
  }
  if (s->at == first) plait_scan_fail(s, "expected a number");
  if (!is_too_large && value <= largest) return value;
  s->at = first;
  plait_scan_fail(s, "the number is too large for its type");
}

int64_t plait_scan_size(plait_scanner *s) {
  plait_peek(s);
  return (int64_t)scan_digits(s, 10, INT64_MAX);
}

static double scan_decimal(plait_scanner *s) {
  double value;
  size_t length = plait_read_decimal((plait_bytes){s->at, (size_t)(s->end - s->at)}, &value);
  if (!length) plait_scan_fail(s, "expected a number");
  s->at += length;
  return value;
}

/* A float in hexadecimal is its bit pattern. An integer may be given as signed or as unsigned. */
uint64_t plait_scan_number(plait_scanner *s, plait_element element) {
  if (element == PLAIT_BOOL && plait_accept_keyword(s, "true")) return 1;
  if (element == PLAIT_BOOL && plait_accept_keyword(s, "false")) return 0;
  const plait_element_info *info = &plait_elements[element];
  uint64_t ones = UINT64_MAX >> (64 - info->bits);
  bool is_negative = info->kind != PLAIT_KIND_UNSIGNED && plait_accept(s, "-");
  bool is_float = info->kind == PLAIT_KIND_FLOAT;
  bool is_hex = !(is_float && is_negative) && plait_accept(s, "0x");
  plait_peek(s);
  if (is_float && !is_hex) {
    double magnitude = scan_decimal(s);
    return plait_float_encode(element, is_negative ? -magnitude : magnitude);
  }
  uint64_t magnitude = scan_digits(s, is_hex ? 16 : 10, is_negative ? ones / 2 + 1 : ones);
  return is_negative ? (0 - magnitude) & ones : magnitude;
}

bool plait_skip_number(plait_scanner *s) {
  plait_accept(s, "-");
  if (plait_accept(s, "0x")) {
    scan_digits(s, 16, UINT64_MAX);
    return false;
  }
  const uint8_t *digit = s->at;
  scan_decimal(s);
  while (digit < s->at && is_digit(*digit)) digit++;
  return digit < s->at;
}

void plait_skip_brackets(plait_scanner *s) {
  plait_peek(s);
  const uint8_t *opening = s->at;
  int64_t open = 0;
  do {
    int c = plait_peek(s);
    if (s->at == s->end) {
      s->at = opening;
      plait_scan_fail(s, "this bracket is never closed");
    }
    if (c == '"') {
      skip_string(s);
    } else if (!plait_accept(s, "->")) {
      open += is_one_of(c, "([{<") - is_one_of(c, ")]}>");
      s->at++;
    }
  } while (open > 0);
}

static bool has_name(const void *item, const void *name) {
  const plait_bytes *a = item, *b = name;
  return a->size == b->size && !memcmp(a->data, b->data, a->size);
}

void *plait_find_named(const plait_table *table, plait_bytes name) {
  return plait_table_find(table, plait_hash_bytes(0, name.data, name.size), has_name, &name);
}

void *plait_add_named(plait_scanner *s, plait_table *table, plait_bytes name, size_t size) {
  plait_bytes *item = plait_arena_allocate(s->arenas.scratch, 1, size);
  *item = name;
  plait_table_add(s->arenas.scratch, table, plait_hash_bytes(0, name.data, name.size), item);
  return item;
}
