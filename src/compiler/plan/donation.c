#include "compiler/plan/donation.h"

#include "base/table.h"
#include "runtime/program.h"

/* The results of one size that have no parameter yet, in order. */
typedef struct {
  PLAIT_LIST(int) results;
  int taken;
} waiting_list;

static waiting_list *list_for(plait_arena *arena, plait_table *lists, const plait_value *value) {
  uint64_t size = (uint64_t)plait_shape_bytes(value->shape);
  waiting_list *list = plait_table_find(lists, size, NULL, NULL);
  if (!list) {
    list = PLAIT_NEW(arena, waiting_list);
    plait_table_add(arena, lists, size, list);
  }
  return list;
}

const int *plait_pair_donations(const plait_module *module) {
  plait_values parameters = module->main->body->parameters, results = module->main->body->results;
  const int *donations = module->main->donations;
  int *aliases = PLAIT_NEW_ARRAY(module->arena, int, results.count);
  for (int i = 0; i < results.count; i++) aliases[i] = PLAIT_NO_ALIAS;

  PLAIT_EACH (parameter, parameters) {
    int result = donations[parameter_at];
    if (result < 0 || result >= results.count) continue;
    if (plait_shape_bytes(parameter->shape) == plait_shape_bytes(results.items[result]->shape)) {
      aliases[result] = parameter_at;
    }
  }

  plait_table lists = {0};
  PLAIT_EACH (result, results) {
    if (aliases[result_at] != PLAIT_NO_ALIAS) continue;
    waiting_list *list = list_for(module->arena, &lists, result);
    PLAIT_PUSH(module->arena, list->results, result_at);
  }
  PLAIT_EACH (parameter, parameters) {
    if (donations[parameter_at] != PLAIT_DONATED_TO_ANY) continue;
    waiting_list *list = list_for(module->arena, &lists, parameter);
    if (list->taken < list->results.count) {
      aliases[list->results.items[list->taken++]] = parameter_at;
    }
  }
  return aliases;
}
