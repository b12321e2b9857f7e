/* What a program says about the memory and the layout of its parameters and results. */
#include <stdlib.h>
#include <string.h>

#include "base/format.h"
#include "import/translate/translate.h"

static const char *string_in(const plait_translation *t, const plait_attr *attrs,
                             const char *name) {
  const plait_attr *attr = plait_attr_item(attrs, name);
  return attr ? plait_translation_as_string(t, name, attr) : "";
}

static plait_memory_kind memory_named(const plait_translation *t, const char *name) {
  if (!*name) return PLAIT_DEVICE_MEMORY;
  for (int kind = 0; kind < PLAIT_MEMORY_KIND_COUNT; kind++) {
    if (!strcmp(name, plait_memory_kind_names[kind])) return (plait_memory_kind)kind;
  }
  plait_translation_fail(t, PLAIT_INVALID_ARGUMENT, "there is no memory kind \"%.40s\"", name);
}

/* Such as "{0,1}". Tiles and the like would follow a colon. */
static const int *layout_written(const plait_translation *t, const char *text, int rank) {
  if (!*text || !strcmp(text, "default") || !strcmp(text, "auto")) return NULL;
  int *layout = PLAIT_NEW_ARRAY(t->arenas.lasting, int, rank), count = 0;
  const char *next = text + 1;
  for (char *end; count < rank && *next >= '0' && *next <= '9'; next = end + (*end == ',')) {
    layout[count++] = (int)plait_min(strtol(next, &end, 10), PLAIT_MAX_RANK);
  }
  if (*next == ':') {
    plait_translation_fail(t, PLAIT_UNIMPLEMENTED,
                           "a layout may only order the dimensions, unlike %.100s", text);
  }
  PLAIT_DEMAND(t, *text == '{' && count == rank && !strcmp(next, "}"),
               "%.100s is no layout of %d dimensions", text, rank);
  return layout;
}

/* `is_open` may be NULL. */
static const plait_format *read_formats(const plait_translation *t, const char *name,
                                        plait_values values, bool *is_open) {
  plait_attr_items described = plait_items_of(plait_mlir_find(t->source, name));
  plait_format *formats = PLAIT_NEW_ARRAY(t->arenas.lasting, plait_format, values.count);
  if (described.count != values.count) return formats;

  PLAIT_EACH (value, values) {
    const plait_attr *attrs = &described.items[value_at];
    plait_format *format = &formats[value_at];
    format->memory = memory_named(t, string_in(t, attrs, "mhlo.memory_kind"));
    const char *layout = string_in(t, attrs, "mhlo.layout_mode");
    if (is_open) is_open[value_at] = !strcmp(layout, "auto");
    format->layout = layout_written(t, layout, value->shape.rank);
    plait_status failure = plait_format_check(value->shape.rank, format);
    if (failure) plait_translation_blame(t, failure);
  }
  return formats;
}

void plait_read_end_formats(const plait_translation *t, plait_function *main) {
  bool *is_open = PLAIT_NEW_ARRAY(t->arenas.lasting, bool, main->body->results.count);
  main->parameter_formats = read_formats(t, "arg_attrs", main->body->parameters, NULL);
  main->result_formats = read_formats(t, "res_attrs", main->body->results, is_open);
  main->has_open_layout = is_open;
}
