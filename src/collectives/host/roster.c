#include "collectives/host/roster.h"

#include <stdio.h>
#include <time.h>

#include "base/hash.h"
#include "base/heap.h"
#include "base/machine.h"
#include "collectives/watcher.h"

/* Goes up with any change to cards, mailboxes, frames or the choice of algorithms. */
enum { PROTOCOL_VERSION = 3 };

enum { FIRST_PAUSE = 50 * 1000, LONGEST_PAUSE = 20 * 1000 * 1000, MAX_ADDRESS_SIZE = 64 << 10 };

typedef struct {
  char text[256];
} key;

static key card_key(const plait_roster *roster, int rank) {
  key made;
  snprintf(made.text, sizeof made.text, "plait/%s/%" PRIx64 "/%d", roster->group->base.id,
           roster->lineage, rank);
  return made;
}

static key address_key(const plait_roster *roster, int rank) {
  key made;
  snprintf(made.text, sizeof made.text, "plait/address/%" PRIx64,
           roster->cards[rank].mailbox.token);
  return made;
}

static plait_status put(const plait_roster *roster, key name, const void *value, size_t size) {
  const plait_store *store = &roster->group->store;
  PLAIT_TRY_IN(store->set(store->context, name.text, value, size), "the store");
  return NULL;
}

/* The size is zero for a key that is missing. */
static plait_status look_up(const plait_roster *roster, key name, void *value, size_t capacity,
                            size_t *size) {
  const plait_store *store = &roster->group->store;
  plait_status status = store->get(store->context, name.text, value, capacity, size);
  if (!status) return NULL;
  if (plait_status_code(status) != PLAIT_NOT_FOUND) return plait_status_wrap(status, "the store");
  plait_status_free(status);
  *size = 0;
  return NULL;
}

void plait_roster_withdraw(const plait_roster *roster) {
  const plait_host_group *group = roster->group;
  const plait_store *store = &group->store;
  if (!store->remove) return;
  store->remove(store->context, card_key(roster, group->base.rank).text);
  if (group->topology.leaders.count > 1 && !roster->lineage) {
    store->remove(store->context, address_key(roster, group->base.rank).text);
  }
}

/* Waiting for every rank */

typedef plait_status fetch_function(plait_roster *, int rank, void *context, bool *is_there);

static plait_status report_missing(plait_roster *roster, int first, fetch_function *fetch,
                                   void *context) {
  plait_report report = {0};
  plait_report_add(&report, "timed out after %g s; not arrived: rank %d",
                   roster->group->base.timeout, first);
  for (int rank = first + 1; rank < roster->group->base.size; rank++) {
    bool is_there = false;
    PLAIT_TRY(fetch(roster, rank, context, &is_there));
    if (!is_there) plait_report_add(&report, ", rank %d", rank);
  }
  return plait_status_create(PLAIT_DEADLINE_EXCEEDED, report.text);
}

static plait_status fetch_all(plait_roster *roster, fetch_function *fetch, void *context) {
  int64_t pause = FIRST_PAUSE;
  for (int rank = 0; rank < roster->group->base.size;) {
    bool is_there = false;
    PLAIT_TRY(fetch(roster, rank, context, &is_there));
    if (is_there) {
      rank++;
      continue;
    }
    if (plait_now() >= roster->deadline) return report_missing(roster, rank, fetch, context);
    if (pause == LONGEST_PAUSE) PLAIT_TRY(plait_watcher_check(&roster->group->base, NULL));
    nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    pause = plait_min(2 * pause, LONGEST_PAUSE);
  }
  return NULL;
}

/* Cards */

/* A card whose mailbox is gone is left from an earlier job, and its rank has yet to replace it. */
static plait_status fetch_card(plait_roster *roster, int rank, void *context, bool *is_there) {
  (void)context;
  plait_host_group *group = roster->group;
  plait_card *card = &roster->cards[rank];
  size_t size = sizeof *card;
  if (rank != group->base.rank) {
    PLAIT_TRY(look_up(roster, card_key(roster, rank), card, sizeof *card, &size));
  }
  if (!size) return NULL;
  if (size != sizeof *card || card->version != PROTOCOL_VERSION) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION, "rank %d runs another version of Plait", rank);
  }
  plait_peer *peer = &group->peers[rank];
  if (!peer->mailbox && card->host == roster->cards[group->base.rank].host) {
    PLAIT_TRY_IN(plait_mailbox_open(&card->mailbox, &peer->mailbox), "rank %d", rank);
    if (!peer->mailbox) return NULL;
  }
  *is_there = true;
  if (card->size == group->base.size) return NULL;
  return plait_errorf(PLAIT_INVALID_ARGUMENT,
                      "the ranks disagree on its size: rank %d says %d, rank %d says %" PRId64,
                      group->base.rank, group->base.size, rank, card->size);
}

plait_status plait_roster_exchange_cards(plait_roster *roster) {
  const plait_host_group *group = roster->group;
  plait_card *own = &roster->cards[group->base.rank];
  uint64_t host = plait_hash_bytes(plait_machine_identity(), group->host, strlen(group->host));
  *own = (plait_card){PROTOCOL_VERSION, host, group->base.size,
                      group->peers[group->base.rank].mailbox->address};
  if (sched_getaffinity(0, sizeof own->cpus, &own->cpus)) memset(&own->cpus, -1, sizeof own->cpus);
  PLAIT_TRY(put(roster, card_key(roster, group->base.rank), own, sizeof *own));
  return fetch_all(roster, fetch_card, NULL);
}

/* Network addresses. A rank that has none publishes why, so that the others do not wait for it. */

typedef struct {
  uint64_t code;                /* a plait_code */
  char bytes[MAX_ADDRESS_SIZE]; /* the address, or the text of the failure */
} address_entry;

static plait_status fetch_address(plait_roster *roster, int rank, void *context, bool *is_there) {
  plait_host_group *group = roster->group;
  address_entry *entry = context;
  size_t size;
  PLAIT_TRY(look_up(roster, address_key(roster, rank), entry, sizeof *entry, &size));
  *is_there = size > sizeof entry->code;
  if (!*is_there) return NULL;
  if (size > sizeof *entry) {
    return plait_errorf(PLAIT_OUT_OF_RANGE, "rank %d has a network address of %zu bytes", rank,
                        size);
  }
  if (entry->code) {
    return plait_errorf(entry->code, "rank %d: %.*s", rank, (int)(size - sizeof entry->code),
                        entry->bytes);
  }
  if (group->peers[rank].mailbox) return NULL;
  PLAIT_TRY_IN(group->network->vtable->connect(group->network, rank, entry->bytes), "rank %d",
               rank);
  return NULL;
}

static plait_status publish_address(const plait_roster *roster, address_entry *entry) {
  plait_host_group *group = roster->group;
  plait_status status = plait_network_create(group->base.size, &group->network);
  const char *text = plait_status_message(status);
  plait_bytes value =
      status ? (plait_bytes){(const uint8_t *)text, strlen(text)} : group->network->address;
  size_t size = (size_t)plait_min((int64_t)value.size, MAX_ADDRESS_SIZE);
  entry->code = plait_status_code(status);
  memcpy(entry->bytes, value.data, size);

  plait_status stored =
      put(roster, address_key(roster, group->base.rank), entry, sizeof entry->code + size);
  return plait_status_first(status, stored);
}

plait_status plait_roster_connect_hosts(plait_roster *roster) {
  address_entry *entry = plait_malloc(sizeof *entry);
  if (!entry) return plait_out_of_memory();
  plait_status status = publish_address(roster, entry);
  if (!status) status = fetch_all(roster, fetch_address, entry);
  plait_free(entry);
  return status;
}
