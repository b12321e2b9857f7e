#include "cpu/module.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/float_mode.h"
#include "base/hash.h"
#include "base/heap.h"
#include "base/pool.h"
#include "cpu/emit/emit.h"
#include "cpu/schedule/schedule.h"
#include "kernel/legalize.h"
#include "kernel/portable.h"
#include "kernel/print.h"
#include "kernel/verify.h"

enum {
  NODES_WORTH_THREADS = 500, /* fewer compile before a sleeping worker wakes */
  LARGEST_STACK_FRAME = 4096,
};

typedef struct {
  plait_kernel_entry *entry; /* or else: */
  const plait_portable *portable;
  plait_arena *arena; /* holds `portable`, or the machine code until it is mapped */
  int64_t task_count, frame_size;
} compiled_kernel;

struct plait_cpu_module {
  uint8_t *code;
  size_t code_size;
  int count;
  compiled_kernel kernels[];
};

/* Compiling. */

/* One kernel's way through the compiler, which takes one thread. */
typedef struct {
  plait_isa isa;
  const plait_kernel *source;
  plait_text *listing;
  compiled_kernel *compiled;
  plait_machine_code code;
  plait_status status;
} compilation;

typedef struct {
  const compilation *job;
  const plait_kernel *kernel;
} listing_entry;

static plait_status list_kernel(plait_arena *arena, void *context) {
  (void)arena;
  const listing_entry *entry = context;
  plait_kernel_print(entry->kernel, entry->job->listing);
  return NULL;
}

/* With the hash, two dumps show whether the emitter wrote the same. */
static plait_status list_code(plait_arena *arena, void *context) {
  (void)arena;
  const compilation *job = context;
  plait_bytes code = job->code.bytes;
  plait_text_printf(job->listing, "// %zu bytes of machine code, with hash %016" PRIx64 "\n",
                    code.size, plait_hash_bytes(0, code.data, code.size));
  return NULL;
}

static plait_status compile(plait_arena *arena, void *context) {
  compilation *job = context;
  bool is_native = plait_emit_supports(job->isa);
  plait_arena *scratch = plait_arena_create_child(arena);
  const plait_kernel *scheduled =
      plait_cpu_schedule(scratch, job->source, plait_isa_vector_bytes(job->isa));
  const plait_kernel *legal = plait_kernel_legalize(is_native ? scratch : arena, scheduled);

  if (job->listing) {
    PLAIT_TRY(plait_arena_run(job->listing->arena, list_kernel, &(listing_entry){job, legal}));
    PLAIT_TRY(plait_kernel_verify(scratch, legal, true));
  }

  job->compiled->task_count = legal->task_count;
  if (is_native) {
    job->code = plait_emit(arena, job->isa, legal);
    job->compiled->frame_size = job->code.frame_size;
    if (job->listing) PLAIT_TRY(plait_arena_run(job->listing->arena, list_code, job));
  } else {
    job->compiled->portable = plait_portable_create(arena, legal);
    job->compiled->frame_size = plait_portable_frame_size(job->compiled->portable);
  }
  plait_arena_destroy(scratch);
  return NULL;
}

static void compile_task(void *context, int64_t task, int worker) {
  (void)worker;
  compilation *job = (compilation *)context + task;
  plait_arena *arena = job->compiled->arena = plait_arena_create();
  job->status = arena ? plait_arena_run(arena, compile, job) : plait_out_of_memory();
}

static plait_status compile_all(compilation *jobs, int count) {
  int64_t node_count = 0;
  for (int i = 0; i < count; i++) node_count += jobs[i].source->node_count;

  plait_float_mode mode = plait_float_mode_enter();
  if (node_count >= NODES_WORTH_THREADS && !jobs[0].listing) {
    plait_pool_run(count, compile_task, jobs);
  } else {
    for (int i = 0; i < count; i++) compile_task(jobs, i, 0);
  }
  plait_float_mode_restore(mode);

  plait_status first = NULL;
  for (int i = count - 1; i >= 0; i--) {
    if (!jobs[i].status) continue;
    plait_status_free(first);
    first = jobs[i].status;
  }
  return first;
}

static size_t padded_size(const compilation *job) {
  return (size_t)plait_round_up((int64_t)job->code.bytes.size, PLAIT_CODE_ALIGNMENT);
}

/* The pages are writable first, and executable only afterwards. */
static plait_status map_code(plait_cpu_module *module, const compilation *jobs) {
  size_t size = 0;
  for (int i = 0; i < module->count; i++) size += padded_size(&jobs[i]);
  if (!size) return NULL;

  uint8_t *code =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (code == MAP_FAILED) return plait_out_of_memory();
  module->code = code;
  module->code_size = size;

  for (int i = 0; i < module->count; i++) {
    compiled_kernel *kernel = &module->kernels[i];
    memcpy(code, jobs[i].code.bytes.data, jobs[i].code.bytes.size);
    kernel->entry = (plait_kernel_entry *)(uintptr_t)(code + jobs[i].code.entry);
    plait_arena_destroy(kernel->arena);
    kernel->arena = NULL;
    code += padded_size(&jobs[i]);
  }

  __builtin___clear_cache((char *)module->code, (char *)code);
  if (mprotect(module->code, size, PROT_READ | PROT_EXEC) == 0) return NULL;
  return plait_errorf(
      PLAIT_PERMISSION_DENIED,
      "cannot make generated code executable (errno %d); PLAIT_ISA=portable needs none", errno);
}

/* An aid to profiling, so it is no error if the file cannot be written. */
static void add_to_perf_map(const plait_cpu_module *module, const compilation *jobs) {
  char path[64];
  (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
  int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return;
  for (int i = 0; i < module->count; i++) {
    (void)dprintf(file, "%" PRIxPTR " %zx %s\n", (uintptr_t)module->kernels[i].entry,
                  jobs[i].code.bytes.size - jobs[i].code.entry, jobs[i].source->name);
  }
  close(file);
}

plait_status plait_cpu_module_create(plait_isa isa, const plait_kernel *const *kernels, int count,
                                     plait_text *listing, plait_cpu_module **out) {
  plait_cpu_module *module =
      plait_calloc(1, sizeof *module + (size_t)count * sizeof(compiled_kernel));
  compilation *jobs = plait_calloc((size_t)count, sizeof *jobs);
  plait_status status = plait_out_of_memory();
  if (module && jobs) {
    module->count = count;
    for (int i = 0; i < count; i++) {
      jobs[i] = (compilation){isa, kernels[i], listing, &module->kernels[i]};
    }
    status = compile_all(jobs, count);
    if (!status) status = map_code(module, jobs);
    if (!status && listing && module->code) add_to_perf_map(module, jobs);
  }

  plait_free(jobs);
  if (status) plait_cpu_module_destroy(module);
  *out = status ? NULL : module;
  return status;
}

void plait_cpu_module_destroy(plait_cpu_module *module) {
  if (!module) return;
  for (int i = 0; i < module->count; i++) plait_arena_destroy(module->kernels[i].arena);
  if (module->code) munmap(module->code, module->code_size);
  plait_free(module);
}

size_t plait_cpu_module_code_size(const plait_cpu_module *module) {
  return module->code_size;
}

/* Frames that are too large for the stack. The launching thread lends them to all the workers. */

typedef struct {
  int64_t size;
  _Alignas(PLAIT_FRAME_ALIGNMENT) uint8_t bytes[];
} frame_store;

static pthread_key_t store_key;
static bool has_store_key;
static pthread_once_t store_key_creation = PTHREAD_ONCE_INIT;

static void create_store_key(void) {
  has_store_key = pthread_key_create(&store_key, plait_free) == 0;
}

/* Returns NULL when memory runs out. */
static uint8_t *thread_frames(int64_t size) {
  pthread_once(&store_key_creation, create_store_key);
  if (!has_store_key) return NULL;
  frame_store *store = pthread_getspecific(store_key);
  if (store && store->size >= size) return store->bytes;

  frame_store *larger = plait_malloc_aligned(sizeof *larger + (size_t)size, PLAIT_FRAME_ALIGNMENT);
  if (!larger || pthread_setspecific(store_key, larger) != 0) {
    plait_free(larger);
    return NULL;
  }
  plait_free(store);
  larger->size = size;
  return larger->bytes;
}

/* Launching. */

typedef struct {
  const compiled_kernel *kernel;
  void *const *buffers;
  const atomic_bool *cancelled;
  uint8_t *frames; /* one for each worker, or NULL if the stack will do */
} launch;

static inline void run_task(void *context, int64_t task, int worker) {
  const launch *job = context;
  const compiled_kernel *kernel = job->kernel;
  _Alignas(PLAIT_FRAME_ALIGNMENT) uint8_t on_stack[LARGEST_STACK_FRAME];
  uint8_t *frame = job->frames ? job->frames + worker * kernel->frame_size : on_stack;
  if (kernel->entry) {
    kernel->entry(job->buffers, frame, task, job->cancelled);
  } else {
    plait_portable_run(kernel->portable, job->buffers, frame, task, job->cancelled);
  }
}

plait_status plait_cpu_module_launch(const plait_cpu_module *module, int kernel,
                                     void *const *buffers, const atomic_bool *cancelled) {
  static const atomic_bool never = false;
  launch job = {&module->kernels[kernel], buffers, cancelled ? cancelled : &never};
  int64_t task_count = job.kernel->task_count;

  if (job.kernel->frame_size > LARGEST_STACK_FRAME) {
    job.frames =
        thread_frames(job.kernel->frame_size * (task_count > 1 ? plait_pool_threads() : 1));
    if (!job.frames) return plait_out_of_memory();
  }
  if (task_count == 1) {
    run_task(&job, 0, 0);
  } else {
    plait_pool_run(task_count, run_task, &job);
  }
  return NULL;
}
