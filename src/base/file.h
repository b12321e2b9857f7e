/* Whole files. Errors name the path. */
#ifndef PLAIT_BASE_FILE_H
#define PLAIT_BASE_FILE_H

#include "base/status.h"

/* Reads a file or a pipe. Free the data with plait_free(). Its reader will make a copy, so one of
 * over half the machine's memory is refused, before the kernel has to kill the process. */
plait_status plait_file_read(const char *path, plait_bytes *contents);
plait_status plait_file_read_at_most(const char *path, size_t most, plait_bytes *contents);

/* Whatever goes wrong, even a crash, a regular file has either its old contents or all the new. */
plait_status plait_file_write(const char *path, plait_bytes contents);

#endif
