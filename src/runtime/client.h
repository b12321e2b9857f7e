/* A client: the devices of all the processes of a job, and an executor for each of this process's.
 * Buffers and executables keep it alive. */
#ifndef PLAIT_RUNTIME_CLIENT_H
#define PLAIT_RUNTIME_CLIENT_H

#include "base/fork.h"
#include "base/references.h"
#include "base/thread.h"
#include "plait/plait.h"
#include "runtime/cliques/clique.h"
#include "runtime/executor.h"

typedef struct {
  int process;
  int slice; /* its host, numbered in the order of the processes */
  bool shares_our_cpus;
} plait_device_place;

struct plait_client {
  plait_references references;
  int forks; /* a child may read and destroy buffers, but launch nothing */
  plait_fork_guard fork_guard;

  /* Devices are numbered from 0, process by process. */
  int device_count, first_local, local_count;
  plait_device_place *places;
  plait_executor *executors;
  int process_index, process_count;
  const plait_store *store; /* NULL in one process */
  plait_store own_store;
  plait_job *job;
  plait_clique_cache cliques;

  /* Guards the fields below, the executors' queues, and which allocation each buffer has. Launches
   * enter their queues under it, so all queues have them in one order. It is never held while work
   * runs. */
  pthread_mutex_t lock;
  struct plait_launch *unfinished;
  int64_t launch_count;
  plait_signal dequeued;
};

/* Makes the process's device number `index`. */
typedef plait_status plait_device_opener(int index, plait_device **device);

/* As plait_client_create(), with devices of the caller's kind. The options are whole. */
plait_status plait_client_open(plait_device_opener *open_device,
                               const plait_client_options *options, plait_client **client);

plait_client *plait_client_retain(plait_client *client);
void plait_client_release(plait_client *client);

/* NULL unless the device is this process's. */
plait_executor *plait_client_executor(const plait_client *client, int device);

/* The same, or else an error that says why not. */
plait_status plait_client_find_executor(const plait_client *client, int device,
                                        plait_executor **executor);

#endif
