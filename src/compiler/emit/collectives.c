/* Makes the thunks of collectives that plait_shape_collectives() has seen. */
#include "compiler/collectives.h"
#include "compiler/emit/parts.h"
#include "ir/collectives.h"

plait_device_table plait_device_table_of(const plait_op *op) {
  const plait_attr *pairs = plait_op_find(op, PLAIT_ATTR_SOURCE_TARGET_PAIRS);
  plait_device_groups rows = pairs ? (plait_device_groups){pairs->ints, 2} : plait_op_groups(op);
  return (plait_device_table){rows.devices.items, rows.devices.count, rows.size};
}

static plait_collective_kind kind_of(const plait_op *op) {
  switch (op->code) {
    case PLAIT_OP_ALL_GATHER:
      return PLAIT_ALL_GATHER;
    case PLAIT_OP_ALL_REDUCE:
      return PLAIT_ALL_REDUCE;
    case PLAIT_OP_ALL_TO_ALL:
      return PLAIT_ALL_TO_ALL;
    case PLAIT_OP_COLLECTIVE_BROADCAST:
      return PLAIT_BROADCAST;
    case PLAIT_OP_REDUCE_SCATTER:
      return PLAIT_REDUCE_SCATTER;
    default:
      return PLAIT_PERMUTE;
  }
}

static plait_status emit_one(plait_planner *p, const plait_op *op, bool is_async,
                             plait_thunk **thunk) {
  plait_collective collective = {
      .kind = kind_of(op),
      .devices = plait_device_table_of(op),
      .input = plait_slice_of(p, plait_operand(op, 0)),
      .output = plait_slice_of(p, plait_result(op, 0)),
      .element = plait_result(op, 0)->shape.element,
      .is_async = is_async,
  };
  if (op->regions.count && !plait_find_reduction(op, &collective.reduction)) {
    return plait_op_blame(op,
                          plait_errorf(PLAIT_UNIMPLEMENTED,
                                       "groups of different sizes need a sum, product, minimum, "
                                       "maximum or bitwise reduction of a usual type"));
  }
  *thunk = plait_thunk_collective(p->program, &collective);
  plait_thunk_at(p->program, *thunk, plait_source_line(p, op));
  return NULL;
}

plait_status plait_emit_collectives(plait_planner *p, const plait_step *step, plait_thunk **thunk) {
  if (step->is_wait) {
    *thunk = plait_thunk_collective_wait(p->program, step->started);
    return NULL;
  }
  int count = step->stages.count;
  plait_thunk **members = PLAIT_NEW_ARRAY(p->arena, plait_thunk *, count);
  PLAIT_EACH (stage, step->stages)
    PLAIT_TRY(emit_one(p, stage->op, step->wait, &members[stage_at]));
  bool is_alone = count == 1 && !step->wait;
  *thunk = is_alone ? members[0] : plait_thunk_collective_group(p->program, members, count);
  if (step->wait) step->wait->started = *thunk;
  return NULL;
}
