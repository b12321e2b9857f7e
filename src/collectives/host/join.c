/* Forming a group and taking it apart. */
#include "collectives/host/join.h"

#include <time.h>

#include "base/hash.h"
#include "base/heap.h"
#include "collectives/host/roster.h"
#include "collectives/store.h"

/* Frames in memory should stay in a core's cache; those on a network should fill its pipe. Both
 * shrink as a rank's peers multiply. */
enum { MEMORY_FRAME_SIZE = 64 << 10, NETWORK_FRAME_SIZE = 256 << 10, PEERS_AT_FULL_SIZE = 8 };

/* A rank that fails to join leaves its entries for this long, so that the rest can see why. */
enum { LINGER_NANOSECONDS = 300 * 1000 * 1000 };

static const plait_backend host_backend;

static void close_group(plait_group *base) {
  plait_host_group *group = (plait_host_group *)base;
  plait_engine_stop(group);
  if (group->board) group->board->has_left = true;
  for (int rank = 0; group->peers && rank < base->size; rank++) {
    plait_link *link = group->peers[rank].link;
    if (link) link->vtable->destroy(link);
    plait_pairwise_forget(&group->peers[rank]);
  }
  for (int rank = 0; group->peers && rank < base->size; rank++) {
    plait_mailbox_release(group->peers[rank].mailbox);
  }
  if (group->network && plait_reference_drop(&group->network->references)) {
    group->network->vtable->destroy(group->network);
  }
  plait_status_free(group->fault);
  plait_status_free(group->abort_reason);
  plait_free(group->exchange.step.transfers);
  plait_free(group->exchange.operands);
  plait_free(group->exchange.scratch);
  plait_free(group->topology.leader_of);
  plait_free(group->peers);
  plait_free(group->host);
}

static plait_status allocate(plait_host_group *group, const char *host) {
  size_t size = (size_t)group->base.size;
  pthread_mutex_init(&group->lock, NULL);
  group->host = plait_strdup(host);
  group->peers = plait_calloc(size, sizeof *group->peers);
  group->exchange.step.transfers = plait_calloc(size, sizeof(plait_transfer));
  group->exchange.operands = plait_calloc(size, sizeof(void *));
  int *lists = group->topology.leader_of = plait_calloc(4 * size, sizeof(int));
  if (!group->host || !group->peers || !group->exchange.step.transfers ||
      !group->exchange.operands || !lists) {
    return plait_out_of_memory();
  }
  group->topology.everyone.ranks = lists + size;
  group->topology.neighbours.ranks = lists + 2 * size;
  group->topology.leaders.ranks = lists + 3 * size;

  plait_mailbox **own = &group->peers[group->base.rank].mailbox;
  PLAIT_TRY(plait_mailbox_create(own));
  group->board = (*own)->board;
  return NULL;
}

static void add_member(plait_team *team, int rank) {
  team->ranks[team->count++] = rank;
}

/* Every rank derives the same hosts and frame size from the same cards. */
static void survey(plait_host_group *group, const plait_card *cards) {
  plait_topology *topology = &group->topology;
  topology->rank = group->base.rank;
  topology->is_one_process = true;
  cpu_set_t cpus = {0};
  for (int rank = 0; rank < group->base.size; rank++) {
    int leader = 0;
    while (cards[leader].host != cards[rank].host) leader++;
    topology->leader_of[rank] = leader;
    add_member(&topology->everyone, rank);
    if (leader == rank) add_member(&topology->leaders, rank);

    const plait_mailbox *mailbox = group->peers[rank].mailbox;
    topology->is_one_process &= mailbox && mailbox->is_in_process;
    if (!mailbox) continue;
    add_member(&topology->neighbours, rank);
    CPU_OR(&cpus, &cpus, &cards[rank].cpus);
  }
  group->is_crowded = topology->neighbours.count > CPU_COUNT(&cpus);

  int frame_size = topology->leaders.count > 1 ? NETWORK_FRAME_SIZE : MEMORY_FRAME_SIZE;
  for (int peers = PEERS_AT_FULL_SIZE; peers < group->base.size; peers *= 2) frame_size /= 2;
  topology->frame_size = (int)plait_max(frame_size, PLAIT_BUNDLE_SIZE);
}

static plait_status link_neighbours(plait_host_group *group) {
  plait_team team = group->topology.neighbours;
  int frame_size = group->topology.frame_size;
  plait_neighbour self = {group->peers[group->base.rank].mailbox};
  for (int i = 0; i < team.count; i++) {
    PLAIT_TRY(plait_mailbox_map_rings(group->peers[team.ranks[i]].mailbox,
                                      plait_memory_rings_size(team.count, frame_size)));
    if (team.ranks[i] == group->base.rank) self.position = i;
  }
  for (int i = 0; i < team.count; i++) {
    plait_peer *peer = &group->peers[team.ranks[i]];
    plait_neighbour other = {peer->mailbox, i};
    PLAIT_TRY(plait_memory_link_create(self, other, frame_size, &peer->link));
  }
  return NULL;
}

static plait_status link_other_hosts(plait_roster *roster, const plait_host_group *parent) {
  plait_host_group *group = roster->group;
  if (!parent) {
    PLAIT_TRY(plait_roster_connect_hosts(roster));
  } else if (parent->network) {
    group->network = parent->network;
    plait_reference_add(&group->network->references);
  } else {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "a rank has left the host of its parent group");
  }
  const plait_mailbox *own = group->peers[group->base.rank].mailbox;
  for (int rank = 0; rank < group->base.size; rank++) {
    plait_peer *peer = &group->peers[rank];
    if (peer->mailbox) continue;
    plait_network_end end = {roster->cards[rank].mailbox.token, peer->station};
    PLAIT_TRY(group->network->vtable->create_link(group->network, own, end,
                                                  group->topology.frame_size, &peer->link));
  }
  return NULL;
}

static plait_status connect_ranks(plait_roster *roster, const plait_host_group *parent) {
  plait_host_group *group = roster->group;
  PLAIT_TRY(plait_roster_exchange_cards(roster));
  survey(group, roster->cards);
  group->is_crowded |= parent && parent->is_crowded;

  size_t frame_size = (size_t)group->topology.frame_size;
  group->exchange.scratch = plait_malloc(frame_size + (size_t)group->base.size * PLAIT_BUNDLE_SIZE);
  if (!group->exchange.scratch) return plait_out_of_memory();
  group->exchange.bundles = group->exchange.scratch + frame_size;

  PLAIT_TRY(link_neighbours(group));
  return group->topology.leaders.count > 1 ? link_other_hosts(roster, parent) : NULL;
}

/* Never zero. A process that shares its rank with another could read frames that are meant for that
 * one, so the ranks compare whom they have found. */
static int32_t hash_members(const plait_roster *roster) {
  uint64_t hash = 0;
  for (int rank = 0; rank < roster->group->base.size; rank++) {
    hash = plait_hash_mix(hash, roster->cards[rank].mailbox.token);
  }
  return (int32_t)(hash >> 33) | 1;
}

/* Not through plait_barrier(), which would wait for the end of an open batch. */
static plait_status meet(const plait_roster *roster) {
  plait_host_group *group = roster->group;
  char *nothing = group->exchange.scratch;
  plait_operation barrier = {
      {.kind = PLAIT_TASK_BARRIER, .tag = hash_members(roster)}, nothing, nothing};
  plait_status status = NULL;
  plait_engine_run(&group->base, &barrier, &status); /* no other thread knows the group yet */
  plait_status_free(status);
  return plait_status_clone(group->fault);
}

static bool entries_may_explain(plait_status status) {
  plait_code code = plait_status_code(status);
  return code == PLAIT_INVALID_ARGUMENT || code == PLAIT_FAILED_PRECONDITION ||
         code == PLAIT_OUT_OF_RANGE || code == PLAIT_UNAVAILABLE;
}

/* After the first meeting nobody needs the entries, and after the second none is left, so the id
 * can serve again at once. */
static plait_status form(plait_roster *roster, const plait_host_group *parent) {
  plait_host_group *group = roster->group;
  plait_status status = connect_ranks(roster, parent);
  if (!status) status = meet(roster);
  if (entries_may_explain(status)) {
    nanosleep(&(struct timespec){.tv_nsec = LINGER_NANOSECONDS}, NULL);
  }
  plait_roster_withdraw(roster);
  for (int rank = 0; rank < group->base.size; rank++) {
    plait_mailbox *mailbox = group->peers[rank].mailbox;
    if (!mailbox || (mailbox->is_in_process && rank != group->base.rank)) continue;
    plait_mailbox_close_file(mailbox);
  }
  return status ? status : meet(roster);
}

/* Every member sees the same parent, whose first rank's token sets it apart from all others. */
static uint64_t lineage_of(const plait_host_group *parent, const int *ranks, int size) {
  return parent ? plait_hash_bytes(parent->token, ranks, (size_t)size * sizeof *ranks) | 1 : 0;
}

static plait_status join(plait_host_group *group, const plait_host_group *parent,
                         const int *ranks) {
  int size = group->base.size;
  for (int rank = 0; rank < size; rank++) {
    group->peers[rank].station = parent ? parent->peers[ranks[rank]].station : rank;
  }
  plait_roster roster = {group, lineage_of(parent, ranks, size),
                         plait_now() + plait_duration(group->base.timeout),
                         plait_calloc((size_t)size, sizeof(plait_card))};
  if (!roster.cards) return plait_out_of_memory();
  plait_status status = form(&roster, parent);
  group->token = roster.cards[0].mailbox.token;
  plait_free(roster.cards);
  return status;
}

static plait_status create(const plait_group_options *options, const plait_host_group *parent,
                           const int *ranks, plait_group **made) {
  plait_group *base;
  PLAIT_TRY(plait_group_allocate(&host_backend, sizeof(plait_host_group), options, &base));
  plait_host_group *group = (plait_host_group *)base;
  group->store = options->store ? *options->store : plait_process_store();
  plait_status status = allocate(group, options->host ? options->host : "");
  if (!status) status = join(group, parent, ranks);
  if (!status) {
    *made = base;
    return NULL;
  }
  plait_group_destroy(base);
  return plait_status_wrap(status, "forming group '%s' as rank %d", options->id, options->rank);
}

plait_status plait_host_group_create(const plait_group_options *options, plait_group **group) {
  return create(options, NULL, NULL, group);
}

static plait_status split(plait_group *base, const plait_group_options *options, const int *ranks,
                          plait_group **group) {
  const plait_host_group *parent = (plait_host_group *)base;
  plait_group_options inherited = *options;
  inherited.store = &parent->store;
  inherited.host = parent->host;
  return create(&inherited, parent, ranks, group);
}

static const char *transport(const plait_group *group, int rank) {
  return ((const plait_host_group *)group)->peers[rank].link->transport;
}

static const plait_backend host_backend = {
    .name = "host",
    .kinds = (1u << PLAIT_TASK_KIND_COUNT) - 1,
    .task_size = sizeof(plait_host_task),
    .launch = plait_engine_launch,
    .run = plait_engine_run,
    .wait = plait_engine_wait,
    .wait_on_stream = plait_engine_wait_on_stream,
    .split = split,
    .transport = transport,
    .abort = plait_engine_abort,
    .close = close_group,
};
