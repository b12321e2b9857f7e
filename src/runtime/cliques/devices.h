/* Cliques on devices that have process groups of their own, such as GPUs. */
#ifndef PLAIT_RUNTIME_CLIQUES_DEVICES_H
#define PLAIT_RUNTIME_CLIQUES_DEVICES_H

#include "runtime/cliques/clique.h"

/* Once the seat's cliques have their host groups, gives them what they lack on the device. All the
 * devices of a program call it together. */
plait_status plait_cliques_form_on_device(const plait_seat *seat);

#endif
