#include "reword.h"

#include <ctype.h>
#include <string.h>

#include "base/element.h"
#include "base/list.h"
#include "base/text.h"
#include "ir/ops.h"
#include "support/test.h"

typedef enum { SIZE, NUMBER, ELEMENT, OP, VALUE, NAME, PUNCTUATION } word_kind;

typedef struct {
  word_kind kind;
  const char *text;
} word;

typedef PLAIT_LIST(word) words;

static const char *const numbers[] = {
    "0",
    "1",
    "2",
    "3",
    "4",
    "5",
    "7",
    "8",
    "15",
    "16",
    "17",
    "33",
    "64",
    "65",
    "100",
    "129",
    "1000",
    "4097",
    "-1",
    "-5",
    "65536",
    "2147483647",
    "4294967296",
    "281474976710656",
    "9223372036854775807",
    "-9223372036854775808",
};

static word_kind kind_of_name(const char *name) {
  for (int element = 0; element < PLAIT_TOKEN; element++) {
    if (!strcmp(name, plait_elements[element].name)) return ELEMENT;
  }
  return strncmp(name, "stablehlo.", strlen("stablehlo.")) == 0 ? OP : NAME;
}

static size_t end_of_word(plait_bytes text, size_t start) {
  const uint8_t *at = text.data;
  size_t end = start + 1;
  if (isdigit(at[start])) {
    while (end < text.size && isdigit(at[end])) end++;
  } else if (at[start] == '%' || isalpha(at[start])) {
    while (end < text.size && (isalnum(at[end]) || at[end] == '_' || at[end] == '.')) end++;
  }
  return end;
}

static words split_words(plait_arena *arena, plait_bytes text) {
  words found = {0};
  for (size_t start = 0, end; start < text.size; start = end) {
    end = end_of_word(text, start);
    word next = {PUNCTUATION,
                 plait_arena_printf(arena, "%.*s", (int)(end - start), text.data + start)};
    uint8_t first = text.data[start];
    if (first == '%') next.kind = VALUE;
    if (isalpha(first)) next.kind = kind_of_name(next.text);
    if (isdigit(first)) next.kind = end < text.size && text.data[end] == 'x' ? SIZE : NUMBER;
    PLAIT_PUSH(arena, found, next);
    if (next.kind == SIZE) {
      PLAIT_PUSH(arena, found, (word){PUNCTUATION, "x"});
      end++;
    }
  }
  return found;
}

/* Returns -1 if there is none. */
static int pick(words all, word_kind kind, uint64_t *random) {
  int chosen = -1, seen = 0;
  PLAIT_EACH (each, all) {
    if (each.kind == kind && !random_between(random, 0, seen++)) chosen = each_at;
  }
  return chosen;
}

static const char *substitute(plait_arena *arena, words all, word_kind kind, uint64_t *random) {
  uint64_t choice = random_bits(random);
  switch (kind) {
    case SIZE:
    case NUMBER:
      return numbers[choice % PLAIT_COUNT_OF(numbers)];
    case ELEMENT:
      return plait_elements[choice % PLAIT_TOKEN].name;
    case OP:
      return plait_arena_printf(arena, "stablehlo.%s", plait_ops[choice % PLAIT_OP_COUNT].name);
    default:
      return all.items[pick(all, kind, random)].text;
  }
}

plait_bytes reword(plait_arena *arena, plait_bytes text, uint64_t *random) {
  words all = split_words(arena, text);
  word_kind kind = (word_kind)random_between(random, SIZE, NAME);
  int chosen = pick(all, kind, random);
  if (chosen < 0) return text;

  const char *old = all.items[chosen].text, *new = substitute(arena, all, kind, random);
  bool is_everywhere = kind == SIZE || kind == ELEMENT || !random_between(random, 0, 3);
  /* Attributes repeat sizes too, as the limits of a slice do. */
  bool is_of_any_kind = random_between(random, 0, 1);
  plait_text out = {arena};
  PLAIT_EACH (each, all) {
    bool is_alike = (is_of_any_kind || each.kind == kind) && !strcmp(each.text, old);
    plait_text_printf(&out, "%s",
                      each_at == chosen || (is_everywhere && is_alike) ? new : each.text);
  }
  return (plait_bytes){(const uint8_t *)out.data, out.size};
}
