/* The two stores that come with Plait. */
#include "collectives/store.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/hash.h"
#include "base/heap.h"
#include "base/status.h"

static plait_status not_found(const char *key) {
  return plait_errorf(PLAIT_NOT_FOUND, "the store has no key '%s'", key);
}

/* In this process */

typedef struct entry {
  struct entry *next;
  const char *key; /* follows the value */
  size_t size;
  char value[];
} entry;

PLAIT_PROCESS_LOCK(entries_lock);
static entry *entries;

static entry **find_entry(const char *key) {
  entry **at = &entries;
  while (*at && strcmp((*at)->key, key) != 0) at = &(*at)->next;
  return at;
}

/* Without a new entry, the key is just removed. */
static void replace_entry(const char *key, entry *added) {
  pthread_mutex_lock(&entries_lock);
  entry **at = find_entry(key), *old = *at;
  entry *rest = old ? old->next : NULL;
  if (added) added->next = rest;
  *at = added ? added : rest;
  pthread_mutex_unlock(&entries_lock);
  plait_free(old);
}

static plait_status process_set(void *context, const char *key, const void *value, size_t size) {
  (void)context;
  size_t key_size = strlen(key) + 1;
  entry *added = plait_malloc(sizeof *added + size + key_size);
  if (!added) return plait_out_of_memory();
  added->key = memcpy(added->value + size, key, key_size);
  added->size = size;
  memcpy(added->value, value, size);
  replace_entry(key, added);
  return NULL;
}

static plait_status process_get(void *context, const char *key, void *value, size_t capacity,
                                size_t *size) {
  (void)context;
  pthread_mutex_lock(&entries_lock);
  const entry *found = *find_entry(key);
  if (found) {
    *size = found->size;
    memcpy(value, found->value, *size < capacity ? *size : capacity);
  }
  pthread_mutex_unlock(&entries_lock);
  return found ? NULL : not_found(key);
}

static void process_remove(void *context, const char *key) {
  (void)context;
  replace_entry(key, NULL);
}

plait_store plait_process_store(void) {
  return (plait_store){NULL, process_set, process_get, process_remove};
}

/* In a directory: a file for each key, which appears whole by being renamed into place. */

typedef struct {
  char text[PATH_MAX];
} file_path;

static plait_status file_error(const char *action, const char *path) {
  return plait_errorf(PLAIT_UNAVAILABLE, "cannot %s %s: %s", action, path, strerror(errno));
}

/* The hash keeps keys apart; the rest of the name is for whoever looks at the directory. */
static plait_status path_of(const char *directory, const char *key, const char *suffix,
                            file_path *path) {
  if (!directory) return plait_errorf(PLAIT_INVALID_ARGUMENT, "the store's directory is NULL");
  char name[64] = {0};
  for (size_t i = 0; key[i] && i + 1 < sizeof name; i++) {
    name[i] = isalnum((unsigned char)key[i]) ? key[i] : '-';
  }
  int length = snprintf(path->text, sizeof path->text, "%s/%s.%016" PRIx64 "%s", directory, name,
                        plait_hash_bytes(0, key, strlen(key)), suffix);
  if ((size_t)length < sizeof path->text) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "the path of the store's directory is too long");
}

static plait_status directory_set(void *directory, const char *key, const void *value,
                                  size_t size) {
  file_path draft, path;
  PLAIT_TRY(path_of(directory, key, ".XXXXXX", &draft));
  PLAIT_TRY(path_of(directory, key, "", &path));
  if (mkdir(directory, 0700) && errno != EEXIST) return file_error("create", directory);
  int file = mkostemp(draft.text, O_CLOEXEC);
  if (file < 0) return file_error("write in", directory);

  errno = ENOSPC; /* for a short write, which sets none */
  bool is_written = write(file, value, size) == (ssize_t)size;
  if (!close(file) && is_written && !rename(draft.text, path.text)) return NULL;
  plait_status status = file_error("write", path.text);
  unlink(draft.text);
  return status;
}

static plait_status directory_get(void *directory, const char *key, void *value, size_t capacity,
                                  size_t *size) {
  file_path path;
  PLAIT_TRY(path_of(directory, key, "", &path));
  int file = open(path.text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT ? not_found(key) : file_error("read", path.text);

  struct stat facts;
  plait_status status = NULL;
  if (fstat(file, &facts) || read(file, value, capacity) < 0) {
    status = file_error("read", path.text);
  } else {
    *size = (size_t)facts.st_size;
  }
  close(file);
  return status;
}

static void directory_remove(void *directory, const char *key) {
  file_path path;
  plait_status status = path_of(directory, key, "", &path);
  if (!status) unlink(path.text);
  plait_status_free(status);
}

plait_store plait_directory_store(const char *path) {
  return (plait_store){(void *)path, directory_set, directory_get, directory_remove};
}
