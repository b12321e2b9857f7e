/* XLA's messages for compile options, shapes and device assignments. */
#ifndef PLAIT_PJRT_MESSAGES_H
#define PLAIT_PJRT_MESSAGES_H

#include "api/compile.h"
#include "pjrt/abi.h"

/* Replaces all of the recipe but its source, target and divisions with what a CompileOptionsProto
 * says. The recipe then points into that message and the arena. */
plait_status plait_pjrt_read_compile_options(plait_arena *arena, plait_bytes options,
                                             plait_recipe *recipe);
pjrt_string plait_pjrt_write_compile_options(plait_arena *arena,
                                             const plait_executable *executable);

/* A ShapeProto without a layout, and that of a tuple from those of its members. */
plait_text plait_pjrt_shape_message(plait_arena *arena, plait_shape shape);
pjrt_string plait_pjrt_write_tuple_shape(plait_arena *arena, const pjrt_string *members, int count);

/* A DeviceAssignmentProto. */
plait_status plait_pjrt_read_assignment(plait_arena *arena, plait_bytes message,
                                        plait_compile_options *options);
pjrt_string plait_pjrt_write_assignment(plait_arena *arena, const plait_executable *executable);

#endif
