/* Finds devices that wait for each other in a circle. */
#ifndef PLAIT_RUNTIME_CLIQUES_DEADLOCK_H
#define PLAIT_RUNTIME_CLIQUES_DEADLOCK_H

#include "runtime/cliques/job.h"

/* Fails, with what each of them waits for, if the device's last stall is part of such a circle. */
plait_status plait_find_deadlock(const plait_client *client, int device);

#endif
