#include "collectives/group.h"

#include "base/fork.h"
#include "base/hash.h"
#include "base/heap.h"
#include "base/needed.h"
#include "base/versioned.h"
#include "collectives/host/join.h"

enum { DEFAULT_TIMEOUT = 30 * 60, MAX_ID_LENGTH = 128, MAX_SIZE = 1 << 16 };

plait_status plait_group_check(const plait_group *group) {
  if (!group) return plait_errorf(PLAIT_INVALID_ARGUMENT, "the group is NULL");
  if (group->forks == plait_forks()) return NULL;
  return plait_errorf(PLAIT_FAILED_PRECONDITION,
                      "group '%s' belongs to the process that this one was forked from", group->id);
}

int64_t plait_duration(double seconds) {
  return (int64_t)((seconds < 1e9 ? seconds : 1e9) * 1e9);
}

plait_status plait_group_allocate(const plait_backend *backend, size_t size,
                                  const plait_group_options *options, plait_group **group) {
  size_t id_size = strlen(options->id) + 1;
  char *block = plait_calloc(1, size + id_size);
  if (!block) return plait_out_of_memory();
  *group = (plait_group *)block;
  **group = (plait_group){.backend = backend,
                          .references = 1,
                          .rank = options->rank,
                          .size = options->size,
                          .id = memcpy(block + size, options->id, id_size),
                          .id_hash = plait_hash_string(options->id),
                          .timeout = options->timeout,
                          .forks = plait_forks()};
  return NULL;
}

void plait_group_release(plait_group *group) {
  if (plait_reference_drop(&group->references)) plait_free(group);
}

static plait_status check_options(const plait_group_options *options) {
  if (options->size < 1 || options->size > MAX_SIZE) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "a group has 1 to %d ranks, not %d", MAX_SIZE,
                        options->size);
  }
  if (options->rank < 0 || options->rank >= options->size) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no rank %d in a group of %d",
                        options->rank, options->size);
  }
  if (!(options->timeout > 0)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the timeout is %g seconds", options->timeout);
  }
  if (!options->id || strlen(options->id) > MAX_ID_LENGTH) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "a group needs an id of at most %d bytes",
                        MAX_ID_LENGTH);
  }
  if (options->store && !(options->store->set && options->store->get)) {
    return plait_errorf(PLAIT_INVALID_ARGUMENT, "the store lacks set or get");
  }
  return NULL;
}

plait_status plait_group_create(const plait_group_options *options, plait_group **group) {
  PLAIT_NEED(group);
  *group = NULL;
  PLAIT_NEED(options);
  plait_group_options full;
  PLAIT_TRY(plait_versioned_read(options, &full, sizeof full));
  if (!full.id) full.id = "world";
  if (full.timeout == 0) full.timeout = DEFAULT_TIMEOUT;
  PLAIT_TRY(check_options(&full));
  return plait_host_group_create(&full, group);
}

/* Also finds the caller's position among them. */
static plait_status check_members(const plait_group *parent, const int *ranks, int size,
                                  int *position) {
  *position = -1;
  for (int i = 0; ranks && i < size; i++) {
    if (ranks[i] < 0 || ranks[i] >= parent->size) {
      return plait_errorf(PLAIT_INVALID_ARGUMENT, "there is no rank %d in a group of %d", ranks[i],
                          parent->size);
    }
    for (int j = 0; j < i; j++) {
      if (ranks[j] != ranks[i]) continue;
      return plait_errorf(PLAIT_INVALID_ARGUMENT, "rank %d is listed twice", ranks[i]);
    }
    if (ranks[i] == parent->rank) *position = i;
  }
  if (*position >= 0) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT, "rank %d is not among the subgroup's members",
                      parent->rank);
}

plait_status plait_subgroup_create(plait_group *parent, const char *id, const int *ranks, int size,
                                   double timeout, plait_group **group) {
  PLAIT_NEED(group);
  *group = NULL;
  PLAIT_TRY(plait_group_check(parent));
  plait_group_options options = {.size = size, .id = id, .timeout = timeout};
  if (timeout == 0) options.timeout = parent->timeout;
  PLAIT_TRY(check_members(parent, ranks, size, &options.rank));
  PLAIT_TRY(check_options(&options));
  return parent->backend->split(parent, &options, ranks, group);
}

void plait_group_abort_with(plait_group *group, plait_code code, const char *reason) {
  if (!group || group->forks != plait_forks()) return;
  group->backend->abort(group,
                        plait_errorf(code, "rank %d aborted the group: %s", group->rank, reason));
}

void plait_group_abort(plait_group *group, const char *reason) {
  plait_group_abort_with(group, PLAIT_ABORTED, reason ? reason : "no reason given");
}

void plait_group_destroy(plait_group *group) {
  if (!group || group->forks != plait_forks()) return;
  group->backend->close(group);
  plait_group_release(group);
}

int plait_group_rank(const plait_group *group) {
  return group->rank;
}

int plait_group_size(const plait_group *group) {
  return group->size;
}

const char *plait_group_id(const plait_group *group) {
  return group->id;
}

const char *plait_group_backend(const plait_group *group) {
  return group->backend->name;
}

const char *plait_group_transport(const plait_group *group, int rank) {
  return rank >= 0 && rank < group->size ? group->backend->transport(group, rank) : NULL;
}
