#include "runtime/saved/container.h"

#include <pthread.h>
#include <string.h>

#include "base/heap.h"

/* The first byte and the line ends show a transfer that took the file for text. */
static const uint8_t signature[8] = {0x89, 'P', 'L', 'A', 'I', 'T', '\r', '\n'};

/* Offsets in the file's header, and in a section's. */
enum { CHECKSUM_AT = 8, VERSION_AT = 12, FILE_SIZE_AT = 16 };
enum { KEY_SIZE_AT = 4, DATA_SIZE_AT = 8, SECTION_HEADER_SIZE = 16 };

static uint64_t load(const uint8_t *at, int size) {
  uint64_t value = 0;
  for (int i = 0; i < size; i++) value |= (uint64_t)at[i] << 8 * i;
  return value;
}

static void store(uint8_t *at, int size, uint64_t value) {
  for (int i = 0; i < size; i++) at[i] = (uint8_t)(value >> 8 * i);
}

/* The checksum: zlib's CRC-32, sixteen bytes at a time. */

enum { CRC_STEP = 16 };
static uint32_t crc_tables[CRC_STEP][256]; /* of a byte that is followed by so many zeros */

static void fill_crc_tables(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int zeros = 0; zeros < CRC_STEP; zeros++) {
      for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
      crc_tables[zeros][byte] = crc;
    }
  }
}

static uint32_t checksum(const uint8_t *file, size_t size) {
  static pthread_once_t filling = PTHREAD_ONCE_INIT;
  pthread_once(&filling, fill_crc_tables);

  uint32_t crc = UINT32_MAX;
  size_t at = VERSION_AT;
  for (; size - at >= CRC_STEP; at += CRC_STEP) {
    uint32_t next = 0;
#pragma GCC unroll 16
    for (int i = CRC_STEP - 1; i >= 0; i--) {
      uint8_t carried = i < 4 ? (uint8_t)(crc >> 8 * i) : 0;
      next ^= crc_tables[CRC_STEP - 1 - i][file[at + i] ^ carried];
    }
    crc = next;
  }
  for (; at < size; at++) crc = crc >> 8 ^ crc_tables[0][(uint8_t)crc ^ file[at]];
  return ~crc;
}

/* Writing */

void plait_container_seal(uint8_t *file, size_t size) {
  store(file + FILE_SIZE_AT, 8, size);
  store(file + CHECKSUM_AT, 4, checksum(file, size));
}

static uint8_t *append(uint8_t *at, plait_bytes bytes) {
  if (bytes.size) memcpy(at, bytes.data, bytes.size);
  return at + bytes.size;
}

plait_status plait_container_pack(plait_sections sections, plait_bytes *file) {
  size_t size = PLAIT_CONTAINER_HEADER_SIZE;
  PLAIT_EACH (section, sections) size += SECTION_HEADER_SIZE + section.key.size + section.data.size;
  uint8_t *data = plait_malloc(size);
  if (!data) return plait_out_of_memory();

  memcpy(data, signature, sizeof signature);
  store(data + VERSION_AT, 4, PLAIT_FORMAT_VERSION);
  uint8_t *at = data + PLAIT_CONTAINER_HEADER_SIZE;
  PLAIT_EACH (section, sections) {
    memcpy(at, section.kind, PLAIT_SECTION_KIND_SIZE);
    store(at + KEY_SIZE_AT, 4, section.key.size);
    store(at + DATA_SIZE_AT, 8, section.data.size);
    at = append(append(at + SECTION_HEADER_SIZE, section.key), section.data);
  }
  plait_container_seal(data, size);
  *file = (plait_bytes){data, size};
  return NULL;
}

/* Reading */

bool plait_container_has_signature(plait_bytes file) {
  return file.size >= sizeof signature && !memcmp(file.data, signature, sizeof signature);
}

static plait_status check_header(plait_bytes file) {
  if (!plait_container_has_signature(file)) {
    return plait_errorf(PLAIT_DATA_LOSS, "this is not a saved executable: it has no signature");
  }
  if (file.size < PLAIT_CONTAINER_HEADER_SIZE) {
    return plait_errorf(PLAIT_DATA_LOSS, "the saved executable is cut off inside its header");
  }
  uint64_t size = load(file.data + FILE_SIZE_AT, 8), version = load(file.data + VERSION_AT, 4);
  if (size != file.size) {
    return plait_errorf(PLAIT_DATA_LOSS,
                        "the saved executable is %s: it has %zu bytes, and should have %" PRIu64,
                        size > file.size ? "cut off" : "damaged", file.size, size);
  }
  if (load(file.data + CHECKSUM_AT, 4) != checksum(file.data, file.size)) {
    return plait_errorf(PLAIT_DATA_LOSS, "the saved executable is damaged: its checksum is wrong");
  }
  if (!version || version > PLAIT_FORMAT_VERSION) {
    return plait_errorf(PLAIT_UNIMPLEMENTED,
                        "the executable was saved in version %" PRIu64
                        " of the format, and this Plait reads up to %d: get a newer one",
                        version, PLAIT_FORMAT_VERSION);
  }
  return NULL;
}

/* Takes the next section off `rest`, if a whole one is there. */
static bool take_section(plait_bytes *rest, plait_section *section) {
  if (rest->size < SECTION_HEADER_SIZE) return false;
  size_t room = rest->size - SECTION_HEADER_SIZE;
  uint64_t key_size = load(rest->data + KEY_SIZE_AT, 4);
  uint64_t data_size = load(rest->data + DATA_SIZE_AT, 8);
  if (key_size > room || data_size > room - key_size) return false;

  const uint8_t *key = rest->data + SECTION_HEADER_SIZE;
  *section = (plait_section){.key = {key, key_size}, .data = {key + key_size, data_size}};
  memcpy(section->kind, rest->data, PLAIT_SECTION_KIND_SIZE);
  *rest = (plait_bytes){key + key_size + data_size, room - key_size - data_size};
  return true;
}

plait_status plait_container_unpack(plait_arena *arena, plait_bytes file,
                                    plait_sections *sections) {
  PLAIT_TRY(check_header(file));
  *sections = (plait_sections){0};
  plait_bytes rest = {file.data + PLAIT_CONTAINER_HEADER_SIZE,
                      file.size - PLAIT_CONTAINER_HEADER_SIZE};
  for (plait_section section; rest.size;) {
    if (!take_section(&rest, &section)) {
      return plait_errorf(PLAIT_DATA_LOSS, "a section runs past the end of the saved executable");
    }
    PLAIT_PUSH(arena, *sections, section);
  }
  return NULL;
}

const plait_section *plait_sections_find(plait_sections sections, const char *kind,
                                         plait_bytes key) {
  PLAIT_EACH (section, sections) {
    if (!strcmp(section.kind, kind) && section.key.size == key.size &&
        (!key.size || !memcmp(section.key.data, key.data, key.size))) {
      return &sections.items[section_at];
    }
  }
  return NULL;
}
