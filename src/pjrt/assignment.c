/* XLA's DeviceAssignmentProto, in both directions. */
#include "pjrt/messages.h"
#include "pjrt/protobuf.h"

/* The numbers of fields */
enum { ASSIGNMENT_REPLICAS = 1, ASSIGNMENT_PARTITIONS = 2, ASSIGNMENT_PARTITION = 3 };
enum { PARTITION_DEVICES = 1 };

/* The message lists the devices of each partition in turn, and we those of each replica. */
plait_status plait_pjrt_read_assignment(plait_arena *arena, plait_bytes message,
                                        plait_compile_options *options) {
  plait_proto_ints listed = {0};
  int partitions = 0;
  for (plait_proto_field field, inner; message.size;) {
    PLAIT_TRY(plait_proto_read_field(&message, &field));
    if (field.number != ASSIGNMENT_PARTITION) continue;
    partitions++;
    while (field.bytes.size) {
      PLAIT_TRY(plait_proto_read_field(&field.bytes, &inner));
      if (inner.number == PARTITION_DEVICES)
        PLAIT_TRY(plait_proto_read_ints(arena, inner.bytes, &listed));
    }
  }
  if (!listed.count || !partitions || listed.count % partitions) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the device assignment is empty or ragged");
  }

  int replicas = listed.count / partitions;
  int *devices = PLAIT_NEW_ARRAY(arena, int, listed.count);
  PLAIT_EACH (device, listed)
    devices[device_at % replicas * partitions + device_at / replicas] = device;
  options->devices = devices;
  options->device_count = (size_t)listed.count;
  return NULL;
}

pjrt_string plait_pjrt_write_assignment(plait_arena *arena, const plait_executable *executable) {
  int replicas = executable->program->replica_count;
  int partitions = executable->program->partition_count;
  plait_text message = {arena};
  plait_proto_write_int(&message, ASSIGNMENT_REPLICAS, replicas);
  plait_proto_write_int(&message, ASSIGNMENT_PARTITIONS, partitions);

  int *devices = PLAIT_NEW_ARRAY(arena, int, replicas);
  for (int p = 0; p < partitions; p++) {
    for (int r = 0; r < replicas; r++) devices[r] = executable->devices[r * partitions + p];
    plait_text partition = {arena};
    plait_proto_write_ints(&partition, PARTITION_DEVICES, devices, replicas);
    plait_proto_write_message(&message, ASSIGNMENT_PARTITION, &partition);
  }
  return plait_proto_finish(&message);
}
