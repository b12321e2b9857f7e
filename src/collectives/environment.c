/* A process's rank, as its launcher gives it. */
#include <limits.h>
#include <stdlib.h>

#include "base/needed.h"
#include "plait/collectives.h"

/* The innermost launcher comes first: torchrun and mpirun both run inside Slurm jobs. */
static const struct {
  const char *rank, *size;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},                           /* torchrun */
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, /* Open MPI */
    {"PMI_RANK", "PMI_SIZE"},                         /* MPICH and Intel MPI */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},         /* srun */
};

static plait_status read_number(const char *name, const char *text, long low, long high,
                                int *number) {
  char *end;
  long value = strtol(text, &end, 10);
  if (end == text || *end || value < low || value > high) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "%s is '%s', not a number from %ld to %ld", name,
                        text, low, high);
  }
  *number = (int)value;
  return NULL;
}

plait_status plait_rank_from_environment(int *rank, int *size) {
  PLAIT_NEED(rank);
  PLAIT_NEED(size);
  for (size_t i = 0; i < PLAIT_COUNT_OF(launchers); i++) {
    const char *rank_text = getenv(launchers[i].rank), *size_text = getenv(launchers[i].size);
    if (!rank_text || !size_text) continue;
    PLAIT_TRY(read_number(launchers[i].size, size_text, 1, INT_MAX, size));
    return read_number(launchers[i].rank, rank_text, 0, *size - 1L, rank);
  }
  return plait_errorf(PLAIT_NOT_FOUND,
                      "the environment names no rank: start the program with torchrun, mpirun or "
                      "srun, or set RANK and WORLD_SIZE");
}
