/* For the pointers that a public call cannot do without. */
#ifndef PLAIT_BASE_NEEDED_H
#define PLAIT_BASE_NEEDED_H

#include "base/status.h"

/* Returns a failure that names the argument, if it is NULL. */
#define PLAIT_NEED(argument)                                                                 \
  do {                                                                                       \
    if (!(argument)) return plait_errorf(PLAIT_INVALID_ARGUMENT, "`%s` is NULL", #argument); \
  } while (0)

#endif
