/* Describes a Fourier transform to a device. */
#include "compiler/routines/routines.h"

/* In elements. Below this a kernel wins, as it can stay inside a compiled loop. */
enum { SMALLEST_CALL = 16 };

bool plait_match_fft(const plait_planner *p, plait_op *op, plait_routine_call *call) {
  (void)p;
  static const plait_transform transforms[] = {
      [PLAIT_FFT] = PLAIT_TRANSFORM_FFT,
      [PLAIT_IFFT] = PLAIT_TRANSFORM_IFFT,
      [PLAIT_RFFT] = PLAIT_TRANSFORM_RFFT,
      [PLAIT_IRFFT] = PLAIT_TRANSFORM_IRFFT,
  };
  plait_shape operand = plait_operand(op, 0)->shape;
  plait_ints lengths = plait_op_ints(op, PLAIT_ATTR_FFT_LENGTH);
  if (plait_shape_count(operand) < SMALLEST_CALL || lengths.count > PLAIT_FFT_MAX_DIMS)
    return false;

  call->operands[0].value = plait_operand(op, 0);
  call->routine = plait_routine_make(PLAIT_ROUTINE_FFT);
  plait_fft *fft = &call->routine.fft;
  fft->transform = transforms[plait_op_int(op, PLAIT_ATTR_FFT_TYPE)];
  fft->element = plait_element_part(operand.element) == PLAIT_F32 ? PLAIT_C64 : PLAIT_C128;
  fft->batch = 1;
  for (int d = 0; d < operand.rank - lengths.count; d++) fft->batch *= operand.dims[d];
  fft->dim_count = lengths.count;
  for (int d = 0; d < lengths.count; d++) fft->lengths[d] = lengths.items[d];
  return true;
}
