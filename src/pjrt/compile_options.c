/* XLA's CompileOptionsProto, in both directions. */
#include <string.h>

#include "pjrt/messages.h"
#include "pjrt/protobuf.h"
#include "runtime/xla_types.h"

/* The numbers of fields */
enum {
  OPTIONS_LAYOUT = 1,
  OPTIONS_TUPLED = 2,
  OPTIONS_BUILD = 3,
  OPTIONS_PORTABLE = 4,
  OPTIONS_PROFILE_VERSION = 5,
  OPTIONS_SLICES = 6, /* the plugin's own bytes: a varint for each slice */
  OPTIONS_OVERRIDE = 7,
  OPTIONS_PRECISION = 10,
};
enum { BUILD_REPLICAS = 4, BUILD_PARTITIONS = 5, BUILD_ASSIGNMENT = 9 };
enum { BUILD_OPEN_RESULTS = 12, BUILD_OPEN_PARAMETERS = 18 };
enum { SHAPE_TYPE = 2, SHAPE_DIMS = 3, SHAPE_MEMBER = 4, SHAPE_LAYOUT = 5, SHAPE_IS_DYNAMIC = 6 };
enum { LAYOUT_ORDER = 1, LAYOUT_TILE = 6 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VALUE_STRING = 1, VALUE_BOOL = 2, VALUE_INT = 3, VALUE_DOUBLE = 4 };

enum { XLA_HIGHEST_PRECISION = 2, XLA_TUPLE = 13 };

/* Reading */

typedef struct {
  plait_arena *arena;
  plait_recipe *recipe;
  PLAIT_LIST(plait_layout) layouts;
  PLAIT_LIST(plait_override) overrides;
} reader;

static const char *read_string(const reader *r, plait_bytes bytes) {
  return plait_arena_printf(r->arena, "%.*s", (int)bytes.size,
                            bytes.size ? (const char *)bytes.data : "");
}

/* Callers say 1 when they mean nothing, so that leaves it to the program. */
static int read_count(plait_proto_field field) {
  return field.integer > 1 ? (int)plait_min((int64_t)(field.integer & INT64_MAX), INT32_MAX) : 0;
}

static plait_status read_build_options(const reader *r, plait_bytes message) {
  plait_compile_options *options = &r->recipe->options;
  for (plait_proto_field field; message.size;) {
    PLAIT_TRY(plait_proto_read_field(&message, &field));
    if (field.number == BUILD_REPLICAS) options->replica_count = read_count(field);
    if (field.number == BUILD_PARTITIONS) options->partition_count = read_count(field);
    if (field.number == BUILD_OPEN_PARAMETERS) r->recipe->open_parameters = field.bytes;
    if (field.number == BUILD_OPEN_RESULTS) r->recipe->open_results = field.bytes;
    if (field.number == BUILD_ASSIGNMENT) {
      PLAIT_TRY(plait_pjrt_read_assignment(r->arena, field.bytes, options));
    }
  }
  return NULL;
}

static plait_status read_layout(const reader *r, plait_bytes message, plait_proto_ints *order) {
  for (plait_proto_field field; message.size;) {
    PLAIT_TRY(plait_proto_read_field(&message, &field));
    if (field.number == LAYOUT_ORDER)
      PLAIT_TRY(plait_proto_read_ints(r->arena, field.bytes, order));
    if (field.number == LAYOUT_TILE) {
      return plait_errorf(PLAIT_UNIMPLEMENTED, "a layout may only order the dimensions");
    }
  }
  return NULL;
}

/* The members of a tuple stand for parameters of their own. */
static plait_status read_shape(reader *r, plait_bytes message, int depth) {
  if (depth > PLAIT_MAX_RANK) return plait_errorf(PLAIT_INVALID_ARGUMENT, "tuples nest too deeply");
  plait_proto_ints order = {0};
  bool is_tuple = false;
  for (plait_proto_field field; message.size;) {
    PLAIT_TRY(plait_proto_read_field(&message, &field));
    if (field.number == SHAPE_TYPE) is_tuple = field.integer == XLA_TUPLE;
    if (field.number == SHAPE_MEMBER) PLAIT_TRY(read_shape(r, field.bytes, depth + 1));
    if (field.number == SHAPE_LAYOUT) PLAIT_TRY(read_layout(r, field.bytes, &order));
  }
  if (!is_tuple) PLAIT_PUSH(r->arena, r->layouts, (plait_layout){order.items, (size_t)order.count});
  return NULL;
}

static plait_status read_value(const reader *r, plait_bytes message, plait_override *override) {
  for (plait_proto_field field; message.size;) {
    PLAIT_TRY(plait_proto_read_field(&message, &field));
    if (field.number == VALUE_STRING) {
      override->type = PLAIT_OVERRIDE_STRING;
      override->value.string = read_string(r, field.bytes);
    } else if (field.number == VALUE_BOOL) {
      override->type = PLAIT_OVERRIDE_BOOL;
      override->value.boolean = field.integer;
    } else if (field.number == VALUE_INT) {
      override->type = PLAIT_OVERRIDE_INT;
      override->value.integer = (int64_t)field.integer;
    } else if (field.number == VALUE_DOUBLE && field.bytes.size == sizeof(double)) {
      override->type = PLAIT_OVERRIDE_DOUBLE;
      memcpy(&override->value.real, field.bytes.data, sizeof(double));
    }
  }
  return NULL;
}

static plait_status read_override(reader *r, plait_bytes entry) {
  plait_override override = {"", PLAIT_OVERRIDE_STRING, {""}};
  for (plait_proto_field field; entry.size;) {
    PLAIT_TRY(plait_proto_read_field(&entry, &field));
    if (field.number == ENTRY_KEY) override.name = read_string(r, field.bytes);
    if (field.number == ENTRY_VALUE) PLAIT_TRY(read_value(r, field.bytes, &override));
  }
  PLAIT_PUSH(r->arena, r->overrides, override);
  return NULL;
}

static plait_status read_field(reader *r, plait_proto_field field) {
  plait_compile_options *options = &r->recipe->options;
  plait_proto_ints sizes = {0};
  switch (field.number) {
    case OPTIONS_LAYOUT:
      return read_shape(r, field.bytes, 0);
    case OPTIONS_TUPLED:
      options->parameters_are_tupled = field.integer;
      return NULL;
    case OPTIONS_BUILD:
      return read_build_options(r, field.bytes);
    case OPTIONS_PORTABLE:
      options->is_portable = field.integer;
      return NULL;
    case OPTIONS_PROFILE_VERSION:
      options->profile_version = (int64_t)field.integer;
      return NULL;
    case OPTIONS_SLICES:
      PLAIT_TRY(plait_proto_read_ints(r->arena, field.bytes, &sizes));
      options->slices = (plait_slice_config){sizes.items, (size_t)sizes.count};
      return NULL;
    case OPTIONS_OVERRIDE:
      return read_override(r, field.bytes);
    case OPTIONS_PRECISION: /* XLA's is the least that a product may have */
      options->matrix_precision = field.integer ? PLAIT_PRECISION_FULL : PLAIT_PRECISION_DEFAULT;
      return NULL;
    default:
      return NULL;
  }
}

plait_status plait_pjrt_read_compile_options(plait_arena *arena, plait_bytes options,
                                             plait_recipe *recipe) {
  *recipe = (plait_recipe){
      recipe->source, {.target = recipe->options.target}, .divisions = recipe->divisions};
  reader r = {arena, recipe};
  for (plait_proto_field field; options.size;) {
    PLAIT_TRY(plait_proto_read_field(&options, &field));
    PLAIT_TRY(read_field(&r, field));
  }
  recipe->options.parameter_layouts = r.layouts.items;
  recipe->options.parameter_layout_count = (size_t)r.layouts.count;
  recipe->options.overrides = r.overrides.items;
  recipe->options.override_count = (size_t)r.overrides.count;
  return NULL;
}

/* Writing */

plait_text plait_pjrt_shape_message(plait_arena *arena, plait_shape shape) {
  plait_text message = {arena};
  plait_proto_write_int(&message, SHAPE_TYPE, plait_xla_types[shape.element]);
  for (int d = 0; d < shape.rank; d++) {
    plait_proto_write_int(&message, SHAPE_DIMS, shape.dims[d]);
    plait_proto_write_int(&message, SHAPE_IS_DYNAMIC, false);
  }
  return message;
}

pjrt_string plait_pjrt_write_tuple_shape(plait_arena *arena, const pjrt_string *members,
                                         int count) {
  plait_text message = {arena};
  plait_proto_write_int(&message, SHAPE_TYPE, XLA_TUPLE);
  for (int i = 0; i < count; i++) {
    plait_proto_write_bytes(&message, SHAPE_MEMBER, members[i].data, members[i].size);
  }
  return plait_proto_finish(&message);
}

static void write_shape(plait_text *message, plait_shape shape, plait_layout layout) {
  plait_text inner = plait_pjrt_shape_message(message->arena, shape), order = {message->arena};
  if (layout.minor_to_major) {
    plait_proto_write_ints(&order, LAYOUT_ORDER, layout.minor_to_major, shape.rank);
    plait_proto_write_message(&inner, SHAPE_LAYOUT, &order);
  }
  plait_proto_write_message(message, OPTIONS_LAYOUT, &inner);
}

static void write_build_options(plait_text *message, const plait_executable *executable) {
  const plait_recipe *recipe = &executable->recipe;
  plait_text build = {message->arena};
  plait_proto_write_int(&build, BUILD_REPLICAS, executable->program->replica_count);
  plait_proto_write_int(&build, BUILD_PARTITIONS, executable->program->partition_count);
  if (recipe->options.devices) {
    pjrt_string assignment = plait_pjrt_write_assignment(message->arena, executable);
    plait_proto_write_bytes(&build, BUILD_ASSIGNMENT, assignment.data, assignment.size);
  }
  plait_bytes results = recipe->open_results, parameters = recipe->open_parameters;
  plait_proto_write_bytes(&build, BUILD_OPEN_RESULTS, results.data, results.size);
  plait_proto_write_bytes(&build, BUILD_OPEN_PARAMETERS, parameters.data, parameters.size);
  plait_proto_write_message(message, OPTIONS_BUILD, &build);
}

static void write_override(plait_text *message, plait_override override) {
  plait_text entry = {message->arena}, value = {message->arena};
  if (override.type == PLAIT_OVERRIDE_BOOL) {
    plait_proto_write_int(&value, VALUE_BOOL, override.value.boolean);
  } else if (override.type == PLAIT_OVERRIDE_INT) {
    plait_proto_write_int(&value, VALUE_INT, override.value.integer);
  } else if (override.type == PLAIT_OVERRIDE_DOUBLE) {
    plait_proto_write_double(&value, VALUE_DOUBLE, override.value.real);
  } else if (override.type == PLAIT_OVERRIDE_STRING && override.value.string) {
    plait_proto_write_string(&value, VALUE_STRING, override.value.string);
  }
  plait_proto_write_string(&entry, ENTRY_KEY, override.name);
  plait_proto_write_message(&entry, ENTRY_VALUE, &value);
  plait_proto_write_message(message, OPTIONS_OVERRIDE, &entry);
}

/* XLA has no field for rounding, so that becomes an override, which any later one replaces. */
static void write_precision(plait_text *message, plait_precision precision) {
  if (precision == PLAIT_PRECISION_FULL) {
    plait_proto_write_int(message, OPTIONS_PRECISION, XLA_HIGHEST_PRECISION);
  } else if (precision != PLAIT_PRECISION_DEFAULT) {
    const char *name = precision == PLAIT_PRECISION_TF32 ? "tf32" : "bf16";
    write_override(message, (plait_override){"plait_matrix_precision", .value.string = name});
  }
}

pjrt_string plait_pjrt_write_compile_options(plait_arena *arena,
                                             const plait_executable *executable) {
  const plait_compile_options *options = &executable->recipe.options;
  plait_text message = {arena};
  for (size_t i = 0; i < options->parameter_layout_count; i++) {
    write_shape(&message, executable->program->parameters.items[i], options->parameter_layouts[i]);
  }
  plait_proto_write_int(&message, OPTIONS_TUPLED, options->parameters_are_tupled);
  write_build_options(&message, executable);
  plait_proto_write_int(&message, OPTIONS_PORTABLE, options->is_portable);
  plait_proto_write_int(&message, OPTIONS_PROFILE_VERSION, options->profile_version);
  plait_proto_write_ints(&message, OPTIONS_SLICES, options->slices.sizes,
                         (int)options->slices.count);
  write_precision(&message, options->matrix_precision);
  for (size_t i = 0; i < options->override_count; i++) {
    write_override(&message, options->overrides[i]);
  }
  return plait_proto_finish(&message);
}
