/* The CPU's tuned routines: one for each kind of device/routines.h. */
#ifndef PLAIT_CPU_ROUTINES_ROUTINES_H
#define PLAIT_CPU_ROUTINES_ROUTINES_H

#include "base/status.h"
#include "cpu/isa.h"
#include "device/routines.h"

/* A routine made ready to run. It never changes, so several threads may run it at once. */
typedef struct plait_cpu_plan plait_cpu_plan;

/* The functions below take only routines that this accepts. */
bool plait_cpu_routine_supported(const plait_routine *routine);

/* How many bytes of workspace a run needs. It also depends on plait_pool_threads(), so code that
 * was compiled for one thread count is not valid for a larger one. Results do not depend on it. */
size_t plait_cpu_routine_workspace(const plait_routine *routine, plait_isa isa);

/* Fails only for lack of memory. */
plait_status plait_cpu_plan_create(const plait_routine *routine, plait_isa isa,
                                   plait_cpu_plan **plan);

/* Accepts NULL. */
void plait_cpu_plan_destroy(plait_cpu_plan *plan);

/* Runs on the caller's thread, which is in the mode of base/float_mode.h, and on the pool if that
 * pays. It allocates nothing. The workspace is aligned to 64 bytes and may hold anything. */
void plait_cpu_plan_run(const plait_cpu_plan *plan, void *const *buffers, void *workspace);

#endif
