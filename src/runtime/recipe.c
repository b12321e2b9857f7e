#include "runtime/recipe.h"

#include <string.h>

#include "base/hash.h"
#include "base/sharding.h"

static plait_status check_list(const char *name, const void *items, size_t count) {
  if (items || !count) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the options count %zu %s, but the list is NULL",
                      count, name);
}

static plait_status check_counts(const plait_compile_options *options) {
  int replicas = options->replica_count, partitions = options->partition_count;
  if (replicas < 0 || partitions < 0 ||
      plait_max(replicas, 1) * plait_max(partitions, 1) > PLAIT_MAX_DEVICES) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there cannot be %d replicas of %d partitions",
                        replicas, partitions);
  }
  for (size_t i = 0; i < options->slices.count; i++) {
    if (options->slices.sizes[i] > 0) continue;
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "slice %zu has no device", i);
  }
  return NULL;
}

/* Even one that is ignored is copied and saved by its type. */
static plait_status check_override_types(const plait_compile_options *options) {
  for (size_t i = 0; i < options->override_count; i++) {
    plait_override_type type = options->overrides[i].type;
    if ((unsigned)type <= PLAIT_OVERRIDE_DOUBLE) continue;
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "override %zu has a value of type %d", i,
                        (int)type);
  }
  return NULL;
}

plait_status plait_recipe_check(const plait_recipe *recipe, plait_settings *settings) {
  const plait_compile_options *options = &recipe->options;
  if (!recipe->source.data || !recipe->source.size) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the program is empty");
  }
  PLAIT_TRY(check_list("devices", options->devices, options->device_count));
  PLAIT_TRY(check_list("layouts", options->parameter_layouts, options->parameter_layout_count));
  PLAIT_TRY(check_list("slices", options->slices.sizes, options->slices.count));
  PLAIT_TRY(check_list("overrides", options->overrides, options->override_count));
  PLAIT_TRY(check_counts(options));
  if (options->is_portable && options->device_count) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "a portable executable is assigned no device");
  }
  PLAIT_TRY(plait_settings_read(options, settings));
  return check_override_types(options);
}

/* Copying. What is NULL stays so, and an empty list of devices becomes so. */

static void *copy_list(plait_arena *arena, const void *items, size_t count, size_t size) {
  return items ? plait_arena_copy(arena, items, count, size) : NULL;
}

#define COPY_LIST(arena, items, count) copy_list(arena, items, count, sizeof *(items))

static const char *copy_string(plait_arena *arena, const char *string) {
  return string ? COPY_LIST(arena, string, strlen(string) + 1) : NULL;
}

static plait_bytes copy_bytes(plait_arena *arena, plait_bytes bytes) {
  return (plait_bytes){COPY_LIST(arena, bytes.data, bytes.size), bytes.size};
}

static plait_compile_options copy_options(plait_arena *arena, plait_compile_options options) {
  options.struct_size = sizeof options;
  options.devices =
      options.device_count ? COPY_LIST(arena, options.devices, options.device_count) : NULL;
  options.target = copy_string(arena, options.target);
  options.slices.sizes = COPY_LIST(arena, options.slices.sizes, options.slices.count);

  plait_layout *layouts =
      COPY_LIST(arena, options.parameter_layouts, options.parameter_layout_count);
  for (size_t i = 0; i < options.parameter_layout_count; i++) {
    layouts[i].minor_to_major = COPY_LIST(arena, layouts[i].minor_to_major, layouts[i].rank);
  }
  options.parameter_layouts = layouts;

  plait_override *overrides = COPY_LIST(arena, options.overrides, options.override_count);
  for (size_t i = 0; i < options.override_count; i++) {
    overrides[i].name = copy_string(arena, overrides[i].name);
    if (overrides[i].type != PLAIT_OVERRIDE_STRING) continue;
    overrides[i].value.string = copy_string(arena, overrides[i].value.string);
  }
  options.overrides = overrides;
  return options;
}

plait_recipe plait_recipe_copy(plait_arena *arena, const plait_recipe *recipe) {
  return (plait_recipe){copy_bytes(arena, recipe->source), copy_options(arena, recipe->options),
                        copy_bytes(arena, recipe->open_parameters),
                        copy_bytes(arena, recipe->open_results),
                        copy_bytes(arena, recipe->divisions)};
}

uint64_t plait_recipe_hash(uint64_t hash, const plait_recipe *recipe) {
  const plait_compile_options *options = &recipe->options;
  hash = plait_hash_bytes(hash, options->devices, options->device_count * sizeof(int));
  hash = plait_hash_bytes(hash, options->slices.sizes, options->slices.count * sizeof(int));
  hash = plait_hash_mix(hash, plait_hash_string(options->target ? options->target : ""));
  hash = plait_hash_mix(plait_hash_mix(hash, options->parameters_are_tupled), options->is_portable);
  hash = plait_hash_mix(hash, (uint64_t)options->profile_version);
  hash = plait_hash_bytes(hash, recipe->open_parameters.data, recipe->open_parameters.size);
  return plait_hash_bytes(hash, recipe->open_results.data, recipe->open_results.size);
}

plait_status plait_slices_check(plait_slice_config compiled, plait_slice_config given) {
  if (!given.count) return NULL;
  PLAIT_TRY(check_list("slices", given.sizes, given.count));
  if (given.count != compiled.count) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "the executable was compiled for %zu slices, not %zu", compiled.count,
                        given.count);
  }
  for (size_t i = 0; i < given.count; i++) {
    if (given.sizes[i] == compiled.sizes[i]) continue;
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "the executable was compiled for %d devices in slice %zu, not %d",
                        compiled.sizes[i], i, given.sizes[i]);
  }
  return NULL;
}
