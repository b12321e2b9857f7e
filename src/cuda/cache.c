/* A file is named by the hash of its key, and holds the cubin, the whole key and a checksum. So
 * neither a collision nor a torn write is ever taken for a hit. */
#include "cuda/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/heap.h"

#define SUFFIX ".plait-cubin"
#define MOST_BYTES ((int64_t)1 << 30)

enum { LONGEST_FOLDER = PATH_MAX - 64 };

/* An empty PLAIT_CUDA_CACHE turns the cache off. */
static bool find_folder(char folder[LONGEST_FOLDER]) {
  const char *chosen = getenv("PLAIT_CUDA_CACHE"), *below = "";
  if (!chosen) {
    chosen = getenv("XDG_CACHE_HOME");
    below = chosen && *chosen ? "/plait" : "/.cache/plait";
    if (!chosen || !*chosen) chosen = getenv("HOME");
  }
  return chosen && *chosen &&
         snprintf(folder, LONGEST_FOLDER, "%s%s", chosen, below) < LONGEST_FOLDER;
}

static void find_path(const char *folder, plait_cubin_key key, char path[PATH_MAX]) {
  uint64_t hash = plait_hash_bytes(plait_hash_string(key.recipe), key.source, strlen(key.source));
  snprintf(path, PATH_MAX, "%s/%016" PRIx64 SUFFIX, folder, hash);
}

/* Finding */

/* Takes the bytes off the end of the data if they are there. */
static bool strip(const char *data, size_t *size, const void *bytes, size_t count) {
  if (*size < count || memcmp(data + *size - count, bytes, count) != 0) return false;
  *size -= count;
  return true;
}

static bool leaves_cubin(plait_cubin_key key, const char *data, size_t *size) {
  if (!strip(data, size, key.source, strlen(key.source)) ||
      !strip(data, size, key.recipe, strlen(key.recipe) + 1) || *size < sizeof(uint64_t)) {
    return false;
  }
  uint64_t checksum = plait_hash_bytes(0, data, *size - sizeof checksum);
  return strip(data, size, &checksum, sizeof checksum);
}

bool plait_cubin_cache_find(plait_cubin_key key, void **cubin, size_t *size) {
  char folder[LONGEST_FOLDER], path[PATH_MAX];
  if (!find_folder(folder)) return false;
  find_path(folder, key, path);
  plait_bytes entry;
  plait_status failure = plait_file_read(path, &entry);
  plait_status_free(failure);
  if (failure) return false;
  utimensat(AT_FDCWD, path, NULL, 0); /* what was used last is dropped last */

  *cubin = (void *)entry.data;
  *size = entry.size;
  if (leaves_cubin(key, *cubin, size)) return true;
  plait_free(*cubin);
  return false;
}

/* Adding */

static void make_folders(char *folder) {
  for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    mkdir(folder, 0700);
  }
  mkdir(folder, 0700);
}

typedef struct {
  int64_t bytes, count, total_time;
} census;

/* Deletes the cubins that were last used at `cutoff` or before, and counts the others. */
static census sweep(const char *folder, int64_t cutoff) {
  census found = {0};
  DIR *listing = opendir(folder);
  if (!listing) return found;
  for (const struct dirent *entry; (entry = readdir(listing));) {
    struct stat facts;
    if (!strstr(entry->d_name, SUFFIX) || fstatat(dirfd(listing), entry->d_name, &facts, 0))
      continue;
    if (facts.st_mtime <= cutoff) {
      unlinkat(dirfd(listing), entry->d_name, 0);
    } else {
      found =
          (census){found.bytes + facts.st_size, found.count + 1, found.total_time + facts.st_mtime};
    }
  }
  closedir(listing);
  return found;
}

static void write_entry(const char *path, plait_cubin_key key, const void *cubin, size_t size) {
  uint64_t checksum = plait_hash_bytes(0, cubin, size);
  size_t recipe_size = strlen(key.recipe) + 1, source_size = strlen(key.source);
  uint8_t *entry = plait_malloc(size + sizeof checksum + recipe_size + source_size);
  if (!entry) return;
  uint8_t *end = mempcpy(entry, cubin, size);
  end = mempcpy(end, &checksum, sizeof checksum);
  end = mempcpy(end, key.recipe, recipe_size);
  end = mempcpy(end, key.source, source_size);
  plait_status_free(plait_file_write(path, (plait_bytes){entry, (size_t)(end - entry)}));
  plait_free(entry);
}

void plait_cubin_cache_add(plait_cubin_key key, const void *cubin, size_t size) {
  char folder[LONGEST_FOLDER], path[PATH_MAX];
  if (!find_folder(folder)) return;
  make_folders(folder);

  /* A folder that is too large loses what is older than its average. */
  census found = sweep(folder, INT64_MIN);
  if (found.count && found.bytes > MOST_BYTES) sweep(folder, found.total_time / found.count);

  find_path(folder, key, path);
  write_entry(path, key, cubin, size);
}
