#include "cli/words.h"

#include <string.h>

#include "base/text.h"

/* The bytes of the character that starts here, or zero if it is invalid or a control. */
static size_t printable_size(const uint8_t *at) {
  if (*at < 0x80) return *at >= ' ' && *at != 0x7f;
  size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
  uint32_t code = *at & 0x7fU >> size;
  for (size_t i = 1; i < size; i++) {
    if ((at[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3f);
  }
  static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
  bool is_surrogate = code >= 0xd800 && code < 0xe000;
  bool starts_well = *at >= 0xc0 && *at < 0xf8;
  return starts_well && code >= least[size] && code < 0x110000 && !is_surrogate ? size : 0;
}

/* The characters in `special` go through `format`, as numbers. */
static const char *escape(plait_arena *arena, const char *string, const char *special,
                          const char *format) {
  plait_text text = {arena};
  while (*string) {
    size_t size = printable_size((const uint8_t *)string);
    if (!size) {
      plait_text_printf(&text, "\uFFFD");
    } else if (strchr(special, *string)) {
      plait_text_printf(&text, format, *string);
    } else {
      plait_text_append(&text, string, size);
    }
    string += size ? size : 1;
  }
  return plait_text_string(&text);
}

const char *plait_as_json(plait_arena *arena, const char *string) {
  if (!string) return "null";
  return plait_arena_printf(arena, "\"%s\"", escape(arena, string, "\"\\", "\\%c"));
}

const char *plait_as_html(plait_arena *arena, const char *string) {
  return escape(arena, string, "<>&\"'", "&#%d;");
}

const char *plait_as_plain(plait_arena *arena, const char *string) {
  return escape(arena, string, "", "%c");
}

static const char *scaled(plait_arena *arena, double value, const char *const *prefixes,
                          const char *unit) {
  const char *const *prefix = prefixes;
  for (; value >= 999.5 && prefix[1]; prefix++) value /= 1000;
  int decimals = prefix == prefixes || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return plait_arena_printf(arena, "%.*f%s%s%s", decimals, value, **prefix || *unit ? " " : "",
                            *prefix, unit);
}

const char *plait_as_time(plait_arena *arena, double nanoseconds) {
  return scaled(arena, nanoseconds, (const char *[]){"n", "u", "m", "", NULL}, "s");
}

const char *plait_as_quantity(plait_arena *arena, double value, const char *unit) {
  return scaled(arena, value, (const char *[]){"", "k", "M", "G", "T", "P", NULL}, unit);
}
