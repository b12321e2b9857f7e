/* Describes an attention op to a device, with the data movement before it as strides. */
#include "compiler/attention/attention.h"
#include "compiler/routines/routines.h"
#include "compiler/routines/view.h"

enum { COLUMN_DIM = 4 }; /* a matrix has five dimensions, and its columns are always the last */

static plait_attention_tensor describe_tensor(plait_shape shape, const char *axes,
                                              plait_view view) {
  plait_attention_tensor tensor = {true, view.base->shape.element};
  for (int d = 0; d < shape.rank; d++) {
    int64_t stride = shape.dims[d] > 1 ? view.strides[d] : 0;
    switch (d ? axes[d - 1] : 'b') {
      case 'b':
        tensor.batch = stride;
        break;
      case 'h':
        tensor.head = stride;
        break;
      case 'g':
        tensor.group = stride;
        break;
      default:
        *(d == COLUMN_DIM ? &tensor.column : &tensor.row) = stride;
    }
  }
  return tensor;
}

static void describe(plait_arena *arena, const plait_op *op, bool looks_through,
                     plait_routine_call *call) {
  plait_attention_parts parts = plait_attention_parts_of(op);
  call->routine = plait_routine_make(PLAIT_ROUTINE_ATTENTION);
  plait_attention *a = &call->routine.attention;
  *a = (plait_attention){
      .is_backward = plait_attention_is_backward(&parts),
      .batch = plait_operand(op, 0)->shape.dims[0],
      .heads = plait_attention_size(&parts, 'h'),
      .group = plait_attention_size(&parts, 'g'),
      .queries = plait_attention_size(&parts, 't'),
      .keys = plait_attention_size(&parts, 's'),
      .depth = plait_attention_size(&parts, 'd'),
      .width = plait_attention_size(&parts, 'w'),
      .rules = parts.rules,
  };

  plait_ints roles = plait_op_ints(op, PLAIT_ATTR_ROLES);
  PLAIT_EACH (role, roles) {
    plait_value *value = parts.tensors[role];
    bool is_operand = role_at < op->operands.count;
    plait_view view = looks_through && is_operand && role != PLAIT_ATTENTION_SEEDS
                          ? plait_deepest_view(arena, value, role != PLAIT_ATTENTION_STATISTICS)
                          : plait_dense_view(arena, value);
    a->tensors[role] =
        describe_tensor(value->shape, plait_attention_axes(role, parts.has_heads_first), view);
    if (!is_operand) continue;
    call->operands[role_at].value = view.base;
    call->operands[role_at].offset = view.offset;
  }
}

/* A device that cannot read the operands where they lie may still take copies. */
static bool find_call(plait_arena *arena, const plait_device *device, const plait_op *op,
                      plait_routine_call *call) {
  PLAIT_EACH (operand, op->operands) {
    if (!plait_shape_count(operand->shape)) return false;
  }
  describe(arena, op, true, call);
  if (plait_device_supports(device, &call->routine)) return true;
  describe(arena, op, false, call);
  return plait_device_supports(device, &call->routine);
}

bool plait_device_takes_attention(plait_arena *arena, const plait_device *device,
                                  const plait_op *op) {
  return find_call(arena, device, op, &(plait_routine_call){0});
}

bool plait_match_attention(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  return find_call(p->arena, p->device, op, call);
}
