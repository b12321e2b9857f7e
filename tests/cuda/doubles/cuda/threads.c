/* The order of blocks, of warps and of lanes keeps changing, each warp runs as far ahead of the
 * others as barriers let it, and shared memory starts as NaNs. So a race changes the result.
 *
 * A kernel whose threads never meet is a plain loop. In any other, each thread is a fiber. */
#include "doubles/cuda/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "base/float_mode.h"
#include "base/hash.h"
#include "doubles/double.h"

enum {
  WARP = 32,
  MOST_THREADS = 1024,
  MOST_SHARED = 48 << 10,
  STACK_BYTES = (2 << 20) + 4096 + 64, /* uneven, so that the fibers' frames share no cache set */
  FINISHED = 0,                        /* in place of a gpu_meeting */
};

typedef void *jump_buffer[5];
typedef struct machine machine;

typedef struct {
  gpu_thread base;
  machine *machine;
  size_t shared_bytes;
  jump_buffer place;
  int meeting, line;
  unsigned lane;
  unsigned long long brought, taken;
} fiber;

struct machine {
  const gpu_entry *entry;
  void *const *arguments;
  uint64_t seed;
  jump_buffer scheduler;
  char *stacks;
  unsigned started_count;
  size_t poisoned_bytes;
  fiber fibers[MOST_THREADS];
  _Alignas(16) char shared[MOST_SHARED];
};

static pthread_key_t machine_key;

/* Fibers. The C library's own switch makes system calls, so it only starts them. An abort()
 * follows each switch, since a tail call would give up the frame that the fiber comes back to. */

__attribute__((noreturn)) static void jump_now(void **to) {
  __builtin_longjmp(to, 1);
}

/* Hidden from the compiler, which would otherwise count on the registers that it leaves alone. */
static void (*volatile const jump)(void **) = jump_now;

__attribute__((noinline)) static void switch_to(void **from, void **to) {
  if (__builtin_setjmp(from)) return;
  jump(to);
  abort();
}

static void run_fiber(int index) {
  machine *m = pthread_getspecific(machine_key);
  fiber *self = &m->fibers[index];
  for (;;) {
    self->meeting = self->line = FINISHED;
    switch_to(self->place, m->scheduler);
    m->entry->run(&self->base, m->arguments);
  }
}

__attribute__((noinline)) static void enter_fiber(machine *m, const ucontext_t *context) {
  if (__builtin_setjmp(m->scheduler)) return;
  setcontext(context);
  abort();
}

static void start_fiber(machine *m, unsigned index) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack =
      (stack_t){.ss_sp = m->stacks + (size_t)index * STACK_BYTES, .ss_size = STACK_BYTES};
  makecontext(&context, (void (*)(void))run_fiber, 1, (int)index);
  enter_fiber(m, &context);
}

static unsigned long long meet(gpu_thread *thread, gpu_meeting meeting, int line,
                               unsigned long long value, unsigned lane) {
  fiber *self = (fiber *)thread;
  self->meeting = meeting;
  self->line = line;
  self->brought = value;
  self->lane = lane % WARP;
  switch_to(self->place, self->machine->scheduler);
  return self->taken;
}

/* Every thread asks for the same arrays in the same order, and the first to ask poisons one. */
static char *shared(gpu_thread *thread, unsigned long size) {
  fiber *self = (fiber *)thread;
  machine *m = self->machine;
  size_t start = (self->shared_bytes + 15) / 16 * 16;
  self->shared_bytes = start + size;
  CUDA_DOUBLE_REQUIRE(self->shared_bytes <= MOST_SHARED, "a kernel has too much shared memory");
  if (m->poisoned_bytes < self->shared_bytes) {
    memset(m->shared + start, 0xff, size);
    m->poisoned_bytes = self->shared_bytes;
  }
  return m->shared + start;
}

/* Orders */

typedef struct {
  unsigned count, first;
  bool is_backward;
} order;

static order choose_order(machine *m, unsigned count) {
  assert(count > 0);
  uint64_t bits = m->seed = plait_hash_mix(m->seed, count);
  return (order){count, bits & 2 ? (unsigned)(bits >> 32) % count : 0, bits & 1};
}

static unsigned nth(order o, unsigned n) {
  n = (n + o.first) % o.count;
  return o.is_backward ? o.count - 1 - n : n;
}

/* Blocks */

static void require_together(const fiber *x, const fiber *y) {
  CUDA_DOUBLE_REQUIRE(x->meeting == y->meeting && x->line == y->line,
                      "thread %u of a kernel waits at line %d, but thread %u at line %d",
                      x->base.thread.x, x->line, y->base.thread.x, y->line);
}

/* Until it finishes, or waits for the block. */
static void run_warp(machine *m, fiber *lanes) {
  do {
    order o = choose_order(m, WARP);
    for (unsigned i = 0; i < WARP; i++) switch_to(m->scheduler, lanes[nth(o, i)].place);
    for (unsigned i = 0; i < WARP; i++) {
      require_together(&lanes[0], &lanes[i]);
      lanes[i].taken = lanes[lanes[i].lane].brought;
    }
  } while (lanes->meeting == GPU_SYNC_WARP || lanes->meeting == GPU_SHUFFLE);
}

static void run_in_fibers(machine *m, unsigned threads) {
  CUDA_DOUBLE_REQUIRE(threads % WARP == 0, "threads that meet do not fill their warps");
  while (m->started_count < threads) start_fiber(m, m->started_count++);
  do {
    order o = choose_order(m, threads / WARP);
    for (unsigned i = 0; i < o.count; i++) run_warp(m, &m->fibers[(size_t)nth(o, i) * WARP]);
    for (size_t i = 0; i < threads; i += WARP) require_together(m->fibers, &m->fibers[i]);
  } while (m->fibers->meeting != FINISHED);
}

static void run_block(machine *m, unsigned block, unsigned threads) {
  m->poisoned_bytes = 0;
  for (unsigned i = 0; i < threads; i++) {
    m->fibers[i].base = (gpu_thread){{i}, {block}, meet, shared};
    m->fibers[i].machine = m;
    m->fibers[i].shared_bytes = 0;
  }
  if (m->entry->meets) {
    run_in_fibers(m, threads);
    return;
  }
  order o = choose_order(m, threads);
  for (unsigned i = 0; i < threads; i++) m->entry->run(&m->fibers[nth(o, i)].base, m->arguments);
}

/* The machine of each thread of the host */

static void destroy_machine(void *context) {
  machine *m = context;
  munmap(m->stacks, (size_t)MOST_THREADS * STACK_BYTES);
  free(m);
}

static void create_key(void) {
  pthread_key_create(&machine_key, destroy_machine);
}

static machine *own_machine(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_key);
  machine *m = pthread_getspecific(machine_key);
  if (m) return m;
  m = calloc(1, sizeof *m);
  CUDA_DOUBLE_REQUIRE(m, "the host is out of memory");
  m->stacks = mmap(NULL, (size_t)MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  CUDA_DOUBLE_REQUIRE(m->stacks != MAP_FAILED, "the host has no room for the fibers' stacks");
  madvise(m->stacks, (size_t)MOST_THREADS * STACK_BYTES, MADV_NOHUGEPAGE);
  pthread_setspecific(machine_key, m);
  return m;
}

/* The host flushes subnormals of f64 along with those of f32, which a GPU does not. */
void run_grid(const gpu_entry *entry, unsigned blocks, unsigned threads, void *const *arguments) {
  machine *m = own_machine();
  m->entry = entry;
  m->arguments = arguments;
  plait_float_mode mode = plait_float_mode_enter();
  order o = choose_order(m, blocks);
  for (unsigned i = 0; i < blocks; i++) run_block(m, nth(o, i), threads);
  plait_float_mode_restore(mode);
}
