/* Public structs that start with `size_t struct_size`, from callers built with any version. */
#ifndef PLAIT_BASE_VERSIONED_H
#define PLAIT_BASE_VERSIONED_H

#include "base/status.h"

/* Refuses NULL, and a size that no version's struct has. */
plait_status plait_versioned_check(const void *theirs);

/* Copies the caller's struct, which may be NULL, into ours of `size` bytes. What it lacks is zero.
 * Fails if it sets a field that this version does not have. */
plait_status plait_versioned_read(const void *theirs, void *ours, size_t size);

/* Fills as much as the caller's struct has room for, with zeros beyond ours. */
void plait_versioned_write(void *theirs, const void *ours, size_t size);

#endif
