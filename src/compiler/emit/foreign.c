/* Makes the thunks of the ops that neither kernels nor routines carry out. */
#include "compiler/emit/parts.h"

/* The last operand and the last result are tokens. */
static void emit_transfer(plait_planner *p, const plait_op *op, plait_thunk_list *thunks) {
  bool is_host = plait_op_int(op, PLAIT_ATTR_IS_HOST_TRANSFER);
  int64_t channel = plait_op_int(op, PLAIT_ATTR_CHANNEL_ID);
  plait_device_table pairs = plait_device_table_of(op);
  for (int i = 0; i < op->operands.count - 1; i++) {
    plait_slice from = plait_slice_of(p, plait_operand(op, i));
    PLAIT_PUSH(p->arena, *thunks,
               is_host ? plait_thunk_send(p->program, channel, from)
                       : plait_thunk_device_send(p->program, pairs, (int)channel, from));
  }
  for (int i = 0; i < op->results.count - 1; i++) {
    plait_slice to = plait_slice_of(p, plait_result(op, i));
    PLAIT_PUSH(p->arena, *thunks,
               is_host ? plait_thunk_receive(p->program, channel, to)
                       : plait_thunk_device_receive(p->program, pairs, (int)channel, to));
  }
}

static void emit_ragged_all_to_all(plait_planner *p, const plait_op *op, plait_thunk_list *thunks) {
  plait_slice slices[PLAIT_RAGGED_SLICE_COUNT] = {plait_slice_of(p, plait_operand(op, 0))};
  for (int i = PLAIT_RAGGED_INPUT_OFFSETS; i < PLAIT_RAGGED_OUTPUT; i++)
    slices[i] = plait_slice_of(p, plait_operand(op, i + 1));
  plait_value *output = plait_result(op, 0);
  slices[PLAIT_RAGGED_OUTPUT] = plait_slice_of(p, output);
  int64_t row_size = plait_shape_bytes(output->shape) / output->shape.dims[0];
  PLAIT_PUSH(p->arena, *thunks,
             plait_thunk_copy(p->program, plait_slice_of(p, output),
                              plait_slice_of(p, plait_operand(op, 1))));
  PLAIT_PUSH(
      p->arena, *thunks,
      plait_thunk_ragged_all_to_all(p->program, plait_device_table_of(op), slices, row_size));
}

static plait_status emit_op(plait_planner *p, const plait_op *op, plait_thunk_list *thunks) {
  switch (op->code) {
    case PLAIT_OP_AFTER_ALL:
      return NULL;
    case PLAIT_OP_CUSTOM_CALL:
      PLAIT_TRY_IN(plait_emit_custom_call(p, op, thunks), "%s",
                   plait_op_string(op, PLAIT_ATTR_CALL_TARGET_NAME));
      return NULL;
    case PLAIT_OP_SEND:
    case PLAIT_OP_RECV:
      emit_transfer(p, op, thunks);
      return NULL;
    case PLAIT_OP_RAGGED_ALL_TO_ALL:
      emit_ragged_all_to_all(p, op, thunks);
      return NULL;
    case PLAIT_OP_EXECUTION_COUNT:
      PLAIT_PUSH(p->arena, *thunks,
                 plait_thunk_execution_count(p->program, plait_slice_of(p, plait_result(op, 0))));
      return NULL;
    case PLAIT_OP_DEVICE_ID:
      PLAIT_PUSH(p->arena, *thunks,
                 plait_thunk_device_id(p->program, plait_slice_of(p, plait_result(op, 0))));
      return NULL;
    default:
      return plait_errorf(PLAIT_UNIMPLEMENTED, "this op is not supported");
  }
}

plait_status plait_emit_foreign(plait_planner *p, const plait_op *op, plait_thunk **thunk) {
  plait_thunk_list thunks = {0};
  plait_status status = emit_op(p, op, &thunks);
  if (status) return plait_op_blame(op, status);

  PLAIT_EACH (each, thunks) plait_thunk_at(p->program, each, plait_source_line(p, op));
  if (thunks.count == 1) *thunk = thunks.items[0];
  if (thunks.count > 1) *thunk = plait_thunk_sequence(p->program, thunks.items, thunks.count);
  return NULL;
}
