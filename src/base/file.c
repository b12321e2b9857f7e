#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/machine.h"

static plait_status failure(const char *action, const char *path, int error) {
  plait_code code = PLAIT_FAILED_PRECONDITION;
  if (error == ENOENT) code = PLAIT_NOT_FOUND;
  if (error == EACCES || error == EPERM || error == EROFS) code = PLAIT_PERMISSION_DENIED;
  if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == ENOMEM) {
    code = PLAIT_RESOURCE_EXHAUSTED;
  }
  char words[128];
  return plait_errorf(code, "cannot %s %s: %s", action, path,
                      strerror_r(error, words, sizeof words));
}

/* The functions on descriptors return zero or an errno. */

/* Fails with EFBIG past `most` bytes, without reading them if the file knows its size. */
static int read_all(int file, size_t most, uint8_t **data, size_t *size) {
  struct stat facts;
  if (fstat(file, &facts)) return errno;
  if ((size_t)facts.st_size > most) return EFBIG;
  for (size_t capacity = 0; *size <= most;) {
    if (*size == capacity) {
      capacity = capacity ? 2 * capacity : (size_t)facts.st_size + 1; /* room to see the end */
      if (capacity > most) capacity = most + 1;
      uint8_t *larger = plait_realloc(*data, capacity);
      if (!larger) return ENOMEM;
      *data = larger;
    }
    ssize_t count = read(file, *data + *size, capacity - *size);
    if (!count) return 0;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) *size += (size_t)count;
  }
  return EFBIG;
}

plait_status plait_file_read_at_most(const char *path, size_t most, plait_bytes *contents) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return failure("read", path, errno);
  uint8_t *data = NULL;
  size_t size = 0;
  int error = read_all(file, most, &data, &size);
  close(file);
  if (!error) {
    *contents = (plait_bytes){data, size};
    return NULL;
  }
  plait_free(data);
  if (error != EFBIG) return failure("read", path, error);
  return plait_errorf(PLAIT_RESOURCE_EXHAUSTED,
                      "cannot read %s: it has over %zu bytes, too many for this machine's memory",
                      path, most);
}

plait_status plait_file_read(const char *path, plait_bytes *contents) {
  return plait_file_read_at_most(path, (size_t)plait_machine_memory() / 2, contents);
}

static int write_all(int file, plait_bytes contents) {
  for (size_t done = 0; done < contents.size;) {
    ssize_t count = write(file, contents.data + done, contents.size - done);
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += (size_t)count;
  }
  return 0;
}

static int write_in_place(const char *path, plait_bytes contents) {
  int file = open(path, O_WRONLY | O_CLOEXEC);
  if (file < 0) return errno;
  int error = write_all(file, contents);
  close(file);
  return error;
}

/* In the folder of `path`, so that it can be renamed. Returns the descriptor, or -1. */
static int create_beside(const char *path, char *name, size_t size) {
  static atomic_uint count;
  const char *slash = strrchr(path, '/');
  int folder_size = slash ? (int)(slash + 1 - path) : 0, file;
  do {
    (void)snprintf(name, size, "%.*s.plait-%d-%u", folder_size, path, (int)getpid(), count++);
    file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (file < 0 && errno == EEXIST);
  return file;
}

static int replace(const char *path, const struct stat *old, plait_bytes contents) {
  char temporary[PATH_MAX + 32];
  if (strlen(path) >= PATH_MAX) return ENAMETOOLONG;
  int file = create_beside(path, temporary, sizeof temporary);
  if (file < 0) return errno;
  if (old) (void)fchmod(file, old->st_mode & 0777); /* some file systems have no modes */

  int error = write_all(file, contents);
  if (!error && fsync(file)) error = errno;
  if (close(file) && !error) error = errno;
  if (!error && rename(temporary, path)) error = errno;
  if (error) unlink(temporary);
  return error;
}

plait_status plait_file_write(const char *path, plait_bytes contents) {
  struct stat old;
  char target[PATH_MAX]; /* a symbolic link stays one */
  int error;
  if (stat(path, &old)) {
    error = replace(path, NULL, contents);
  } else if (!S_ISREG(old.st_mode)) {
    error = write_in_place(path, contents);
  } else {
    error = realpath(path, target) ? replace(target, &old, contents) : errno;
  }
  return error ? failure("write", path, error) : NULL;
}
