#include "base/versioned.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

/* Every such struct has a second field, so this catches the size of a pointer to one. */
plait_status plait_versioned_check(const void *theirs) {
  if (!theirs) return plait_errorf(PLAIT_INVALID_ARGUMENT, "the struct to fill is NULL");
  size_t size = *(const size_t *)theirs;
  if (size > sizeof(size_t) && size % sizeof(size_t) == 0 && size <= LARGEST_STRUCT) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT,
                      "struct_size is %zu, which is not the struct's sizeof", size);
}

plait_status plait_versioned_read(const void *theirs, void *ours, size_t size) {
  memset(ours, 0, size);
  if (!theirs) return NULL;
  PLAIT_TRY(plait_versioned_check(theirs));
  size_t their_size = *(const size_t *)theirs;
  for (size_t at = size; at < their_size; at++) {
    if (((const uint8_t *)theirs)[at]) {
      return plait_errorf(PLAIT_UNIMPLEMENTED,
                          "the options set a field that Plait " PLAIT_VERSION " does not have");
    }
  }
  memcpy(ours, theirs, their_size < size ? their_size : size);
  return NULL;
}

void plait_versioned_write(void *theirs, const void *ours, size_t size) {
  size_t their_size = *(size_t *)theirs;
  for (size_t at = sizeof(size_t); at < their_size; at++) {
    ((uint8_t *)theirs)[at] = at < size ? ((const uint8_t *)ours)[at] : 0;
  }
}
