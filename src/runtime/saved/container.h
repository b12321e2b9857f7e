/* The outer layer of a saved executable: a header with a checksum, and then sections. Every later
 * version must read what this one writes. docs/format.md has the layout. */
#ifndef PLAIT_RUNTIME_SAVED_CONTAINER_H
#define PLAIT_RUNTIME_SAVED_CONTAINER_H

#include "base/list.h"

enum { PLAIT_FORMAT_VERSION = 1, PLAIT_SECTION_KIND_SIZE = 4 };

/* A kind that starts with a capital letter must be understood. Any other may be dropped or ignored,
 * and its key says what it is good for. */
typedef struct {
  char kind[PLAIT_SECTION_KIND_SIZE + 1];
  plait_bytes key, data;
} plait_section;

typedef PLAIT_LIST(plait_section) plait_sections;

/* Whether the bytes start as a saved executable does. */
bool plait_container_has_signature(plait_bytes file);

/* Free the data with plait_free(). */
plait_status plait_container_pack(plait_sections sections, plait_bytes *file);

/* Refuses a file that is cut off, damaged or of a later version. The sections point into it. */
plait_status plait_container_unpack(plait_arena *arena, plait_bytes file, plait_sections *sections);

/* The first with this kind and key, or NULL. */
const plait_section *plait_sections_find(plait_sections sections, const char *kind,
                                         plait_bytes key);

/* Writes the size and the checksum that suit the rest of the file, which is at least a header. */
enum { PLAIT_CONTAINER_HEADER_SIZE = 24 };
void plait_container_seal(uint8_t *file, size_t size);

#endif
