/* The compiler: StableHLO in, thunks and kernels out. */
#ifndef PLAIT_COMPILER_COMPILER_H
#define PLAIT_COMPILER_COMPILER_H

#include "device/device.h"
#include "runtime/program.h"
#include "runtime/recipe.h"

/* A kernel as lowering wrote it, and the host memory of its buffers. */
typedef struct {
  const plait_kernel *kernel;
  void *const *buffers;
} plait_host_job;

/* Runs jobs in order on this machine's CPU, whatever the program's device. It never unwinds. */
typedef plait_status plait_host_runner(const plait_host_job *jobs, int count);

typedef struct {
  const plait_device *device; /* asked only which routines it supports, and for their workspace */
  plait_dump *dump;           /* may be NULL */

  /* If not NULL, it is filled in, with pointers into `analysis_arena`. */
  plait_analysis *analysis;
  plait_arena *analysis_arena;

  plait_host_runner *run_on_host; /* without it, only small constants are folded */
} plait_compile_target;

/* Compiles a recipe that has been checked, inside plait_arena_run(). The program comes from
 * plait_program_create(arena, ...), and its sources may point into the recipe's. The caller
 * verifies, dumps and loads it. */
plait_status plait_compile_program(plait_arena *arena, const plait_recipe *recipe,
                                   const plait_compile_target *target, plait_program **program);

#endif
