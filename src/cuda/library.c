#include "cuda/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fork.h"

PLAIT_LOADING_LOCK(lock);

/* A file that is there but does not load is an error, rather than a reason to take another. */
static void *open_file(const char *file) {
  const char *folders = getenv("PLAIT_CUDA_PATH");
  while (folders && *folders) {
    size_t length = strcspn(folders, ":");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)length, folders, file);
    if (length && access(path, F_OK) == 0) return dlopen(path, RTLD_NOW);
    folders += length + (folders[length] == ':');
  }
  return dlopen(file, RTLD_NOW);
}

static plait_status load(plait_cuda_library *library) {
  void *handle = open_file(library->file);
  if (!handle) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "%s is missing: %s, or name its folder in PLAIT_CUDA_PATH (%s)",
                        library->title, library->advice, dlerror());
  }
  void **functions = library->functions;
  for (int i = 0; library->names[i]; i++) {
    functions[i] = dlsym(handle, library->names[i]);
    if (functions[i]) continue;
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "%s is too old, since %s lacks %s: %s",
                        library->title, library->file, library->names[i], library->advice);
  }
  library->is_loaded = true;
  return NULL;
}

plait_status plait_cuda_library_load(plait_cuda_library *library) {
  if (library->is_loaded) return NULL;
  pthread_mutex_lock(&lock);
  plait_status status = library->is_loaded ? NULL : load(library);
  pthread_mutex_unlock(&lock);
  return status;
}
