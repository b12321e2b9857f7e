#include "compiler/fingerprint.h"

#include "base/hash.h"
#include "ir/fingerprint.h"

static uint64_t hash_formats(uint64_t hash, const plait_format *formats, plait_values values) {
  PLAIT_EACH (value, values) {
    plait_format format = formats[value_at];
    size_t size = format.layout ? (size_t)value->shape.rank * sizeof(int) : 0;
    hash = plait_hash_bytes(plait_hash_mix(hash, format.memory), format.layout, size);
  }
  return hash;
}

uint64_t plait_compile_fingerprint(const plait_module *module, const plait_recipe *recipe,
                                   const plait_settings *settings, const plait_program *program) {
  uint64_t hash = plait_recipe_hash(plait_module_fingerprint(module), recipe);
  hash = hash_formats(hash, program->parameter_formats, module->main->body->parameters);
  hash = hash_formats(hash, program->result_formats, module->main->body->results);
  return plait_settings_hash(hash, settings);
}
