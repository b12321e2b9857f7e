/* A process's bulletin has the launches that it gave up last, and then its devices' stalls. */
#include "runtime/cliques/job.h"

#include <stdio.h>

#include "base/heap.h"
#include "collectives/host/bulletin.h"
#include "runtime/topology.h"

enum { SURRENDER_COUNT = 4, WORD = sizeof(uint64_t) };

typedef struct {
  plait_tally launch; /* and all before it on those devices */
  int64_t code;
  char reason[sizeof(plait_report)];
} surrender;

struct plait_job {
  const plait_client *client;
  pthread_mutex_t lock;
  plait_group *processes;                /* NULL if there is only one */
  surrender surrenders[SURRENDER_COUNT]; /* the latest first */
  plait_stall *stalls[];                 /* by local device */
};

plait_status plait_job_create(const plait_client *client, plait_job **job) {
  *job = plait_calloc(1, sizeof **job + (size_t)client->local_count * sizeof(plait_stall *));
  if (!*job) return plait_out_of_memory();
  (*job)->client = client;
  pthread_mutex_init(&(*job)->lock, NULL);
  if (!client->store) return NULL;

  plait_group_options options = {sizeof options, client->process_index, client->process_count,
                                 "processes",    client->store,         PLAIT_SECONDS_TO_MEET};
  return plait_group_create(&options, &(*job)->processes);
}

void plait_job_destroy(plait_job *job) {
  if (!job) return;
  plait_group_destroy(job->processes);
  for (int i = 0; i < job->client->local_count; i++) plait_free(job->stalls[i]);
  pthread_mutex_destroy(&job->lock);
  plait_free(job);
}

plait_rank_name plait_name_rank(const plait_client *client, int rank, int device) {
  plait_rank_name name;
  snprintf(name.text, sizeof name.text, "rank %d (device %d, in process %d)", rank, device,
           client->places[device].process);
  return name;
}

size_t plait_stall_size(const plait_client *client, int64_t tally_count) {
  return sizeof(plait_stall) + (size_t)tally_count * sizeof(plait_tally) +
         (size_t)plait_ceil_div(client->device_count, 64) * WORD;
}

/* Bulletins */

/* Leaves out what does not fit. */
static void append(plait_bulletin *bulletin, const void *data, size_t size) {
  if (size / WORD > PLAIT_BULLETIN_WORDS - bulletin->count) return;
  memcpy(bulletin->words + bulletin->count, data, size);
  bulletin->count += size / WORD;
}

/* With the lock held. */
static void compose(const plait_job *job, plait_bulletin *bulletin) {
  bulletin->count = 0;
  append(bulletin, job->surrenders, sizeof job->surrenders);
  for (int i = 0; i < job->client->local_count; i++) {
    const plait_stall *stall = job->stalls[i];
    if (stall) append(bulletin, stall, plait_stall_size(job->client, stall->tally_count));
  }
}

static void publish(const plait_job *job) {
  if (!job->processes) return;
  plait_bulletin bulletin;
  compose(job, &bulletin);
  plait_bulletin_post(job->processes, &bulletin);
}

static void read_bulletin(plait_job *job, int process, plait_bulletin *bulletin) {
  pthread_mutex_lock(&job->lock);
  if (process == job->client->process_index) {
    compose(job, bulletin);
  } else {
    plait_bulletin_read(job->processes, process, bulletin);
  }
  pthread_mutex_unlock(&job->lock);
}

/* Stalls */

void plait_job_post_stall(plait_job *job, plait_stall *stall) {
  pthread_mutex_lock(&job->lock);
  plait_stall **place = &job->stalls[stall->device - job->client->first_local];
  plait_free(*place);
  *place = stall;
  publish(job);
  pthread_mutex_unlock(&job->lock);
}

/* The size of the stall that another process's bytes begin with, or zero if there is none. */
static size_t measure_stall(const plait_client *client, const char *bytes, size_t available) {
  plait_stall head;
  if (available < sizeof head) return 0;
  memcpy(&head, bytes, sizeof head);
  if (head.device < 0 || head.device >= client->device_count || head.tally_count < 0 ||
      head.tally_count > PLAIT_BULLETIN_WORDS)
    return 0;
  size_t size = plait_stall_size(client, head.tally_count);
  return size <= available ? size : 0;
}

const plait_stall **plait_job_read_stalls(plait_job *job, plait_arena *arena) {
  const plait_client *client = job->client;
  const plait_stall **stalls = PLAIT_NEW_ARRAY(arena, const plait_stall *, client->device_count);
  for (int process = 0; process < client->process_count; process++) {
    plait_bulletin bulletin;
    read_bulletin(job, process, &bulletin);
    const char *bytes = (const char *)bulletin.words;
    size_t end = bulletin.count * WORD;
    for (size_t size, at = sizeof job->surrenders;
         at < end && (size = measure_stall(client, bytes + at, end - at)); at += size) {
      plait_stall *stall = memcpy(PLAIT_NEW_ARRAY(arena, uint64_t, size / WORD), bytes + at, size);
      stall->activity[sizeof stall->activity - 1] = 0;
      stalls[stall->device] = stall;
    }
  }
  return stalls;
}

/* Giving up */

void plait_job_give_up(plait_job *job, plait_tally launch, plait_status reason) {
  pthread_mutex_lock(&job->lock);
  surrender *all = job->surrenders;
  size_t at = 0;
  while (at < SURRENDER_COUNT - 1 && all[at].launch.key != launch.key) at++;
  if (all[at].launch.key != launch.key || all[at].launch.count < launch.count) {
    memmove(all + 1, all, at * sizeof *all);
    all[0] = (surrender){launch, plait_status_code(reason)};
    snprintf(all[0].reason, sizeof all[0].reason, "%s", plait_status_message(reason));
    publish(job);
  }
  pthread_mutex_unlock(&job->lock);
}

static plait_status check_process(plait_job *job, plait_tally launch, int rank, int device) {
  int process = job->client->places[device].process;
  plait_rank_name name = plait_name_rank(job->client, rank, device);
  pthread_mutex_lock(&job->lock);
  const char *loss = plait_rank_loss(job->processes, process);
  pthread_mutex_unlock(&job->lock);

  /* If it gave up before it went, that says more. */
  plait_bulletin bulletin;
  read_bulletin(job, process, &bulletin);
  for (size_t i = 0; i < SURRENDER_COUNT && bulletin.count * WORD >= sizeof job->surrenders; i++) {
    surrender theirs;
    memcpy(&theirs, (const char *)bulletin.words + i * sizeof theirs, sizeof theirs);
    if (theirs.launch.key != launch.key || theirs.launch.count < launch.count) continue;
    return plait_errorf((plait_code)theirs.code, "%s has given up: %.*s", name.text,
                        (int)sizeof theirs.reason, theirs.reason);
  }
  return loss ? plait_errorf(PLAIT_UNAVAILABLE, "%s is lost: %s", name.text, loss) : NULL;
}

plait_status plait_job_check_peers(plait_job *job, plait_tally launch, const int *devices,
                                   int count) {
  const plait_client *client = job->client;
  for (int rank = 0, last = -1; rank < count; rank++) {
    int process = client->places[devices[rank]].process;
    if (process == client->process_index || process == last) continue;
    PLAIT_TRY(check_process(job, launch, rank, devices[rank]));
    last = process;
  }
  return NULL;
}
