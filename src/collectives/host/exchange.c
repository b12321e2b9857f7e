/* Runs the steps of collectives over the links, and checks the signature on every frame.
 *
 * Small collectives that were launched together form a bundle, and take their steps together. A
 * bundle's frame holds the signatures of the companions, then each collective's payload. */
#include "collectives/host/state.h"

enum { LARGEST_BUNDLED = 8 << 10, MAX_COMPANIONS = UINT8_MAX };

#define LANE PLAIT_LANE_COLLECTIVE

static const plait_call *call_of(const plait_host_task *task) {
  return &task->base.operation.call;
}

/* Bounds what a collective needs of a frame in any step, and of the scratch. */
static int64_t footprint(const plait_call *call) {
  int wide = plait_elements[plait_accumulator_of(call->element)].bytes;
  return call->count < 0 ? INT64_MAX : call->count * wide + (int64_t)sizeof *call;
}

void plait_exchange_form_bundles(plait_task *tasks) {
  plait_call *first = NULL;
  int64_t used = 0;
  for (plait_task *task = tasks; task; task = task->next) {
    plait_call *call = &task->operation.call;
    if (plait_call_is_pairwise(call)) continue;
    int64_t size = footprint(call);
    if (size > LARGEST_BUNDLED) {
      first = NULL;
    } else if (first && first->companions < MAX_COMPANIONS && used + size <= PLAIT_BUNDLE_SIZE) {
      first->companions++;
      used += size;
    } else {
      first = call;
      used = size;
    }
  }
}

/* A walk over the collectives under way. */
typedef struct {
  plait_host_task *task; /* NULL at the end */
  int remaining;
  char *scratch;
} member;

static member first_member(const plait_host_group *group) {
  plait_host_task *first = group->collectives.first;
  return (member){first, call_of(first)->companions, group->exchange.scratch};
}

static member next_member(member at) {
  if (!at.remaining) return (member){0};
  return (member){at.task->next, at.remaining - 1, at.scratch + footprint(call_of(at.task))};
}

/* Returns false if the member has no more steps. */
static bool plan(plait_host_group *group, member at) {
  plait_exchange *exchange = &group->exchange;
  if (exchange->step_index >= at.task->schedule.step_count) return false;
  plait_schedule_plan(&at.task->schedule, &group->topology, &at.task->base.operation,
                      exchange->step_index, at.scratch, &exchange->step);
  return true;
}

/* The signature on the frames to or from a rank, by which `starts` is given. */
static plait_call signature(const plait_host_task *task, const int64_t *starts, int rank) {
  plait_call call = *call_of(task);
  if (starts) call.count = starts[rank + 1] - starts[rank];
  return call;
}

/* Sending */

static int signatures_size(const plait_host_group *group) {
  return call_of(group->collectives.first)->companions * (int)sizeof(plait_call);
}

static char *bundle_for(const plait_host_group *group, int rank) {
  return group->exchange.bundles + (size_t)rank * PLAIT_BUNDLE_SIZE;
}

static void add_to_bundle(plait_host_group *group, int rank, const plait_transfer *part) {
  plait_transfer *whole = &group->peers[rank].transfer;
  if (part->receive_size != PLAIT_NO_FRAME) {
    if (whole->receive_size == PLAIT_NO_FRAME) whole->receive_size = signatures_size(group);
    whole->receive_size += part->receive_size;
  }
  if (part->send_size == PLAIT_NO_FRAME) return;

  char *bundle = bundle_for(group, rank);
  if (whole->send_size == PLAIT_NO_FRAME) {
    whole->send_size = 0;
    for (member at = next_member(first_member(group)); at.task; at = next_member(at)) {
      memcpy(bundle + whole->send_size, call_of(at.task), sizeof(plait_call));
      whole->send_size += sizeof(plait_call);
    }
  }
  if (part->send_size) memcpy(bundle + whole->send_size, part->from, (size_t)part->send_size);
  whole->send_size += part->send_size;
}

static void pack_bundles(plait_host_group *group) {
  for (int rank = 0; rank < group->base.size; rank++) {
    group->peers[rank].transfer =
        (plait_transfer){bundle_for(group, rank), NULL, PLAIT_NO_FRAME, PLAIT_NO_FRAME};
  }
  for (member at = first_member(group); at.task; at = next_member(at)) {
    if (!plan(group, at)) continue;
    for (int rank = 0; rank < group->base.size; rank++) {
      if (rank != group->base.rank)
        add_to_bundle(group, rank, &group->exchange.step.transfers[rank]);
    }
  }
}

static void begin_step(plait_host_group *group) {
  if (signatures_size(group)) {
    pack_bundles(group);
  } else {
    plan(group, first_member(group));
    for (int rank = 0; rank < group->base.size; rank++) {
      group->peers[rank].transfer = group->exchange.step.transfers[rank];
    }
  }
  plait_transfer *own = &group->peers[group->base.rank].transfer;
  own->send_size = own->receive_size = PLAIT_NO_FRAME;
  group->exchange.phase = PLAIT_SENDING;
}

/* Each rank starts with the next one, so that they do not all turn to the same. */
static bool send_frames(plait_host_group *group, bool *moved) {
  const plait_host_task *task = group->collectives.first;
  bool may_lend = !signatures_size(group) && !group->exchange.step.overwrites_what_it_sends;
  bool is_done = true;
  for (int i = 1, rank = group->base.rank; i < group->base.size; i++) {
    if (++rank == group->base.size) rank = 0;
    plait_peer *peer = &group->peers[rank];
    if (peer->transfer.send_size == PLAIT_NO_FRAME) continue;
    plait_frame frame = {signature(task, task->base.operation.input_starts, rank),
                         peer->transfer.send_size};
    if (peer->link->vtable->send(peer->link, LANE, &frame, peer->transfer.from, may_lend)) {
      peer->transfer.send_size = PLAIT_NO_FRAME;
      *moved = true;
    } else {
      is_done = false;
    }
  }
  return is_done;
}

/* Receiving */

/* A bundle is never lent, so its payload can be looked at freely. */
static plait_status check_companions(plait_host_group *group, int rank, const plait_frame *frame) {
  plait_link *link = group->peers[rank].link;
  const char *signatures = link->vtable->acquire(link, LANE);
  if (!signatures || frame->size < signatures_size(group)) return plait_bad_payload(group, rank);
  for (member at = next_member(first_member(group)); at.task; at = next_member(at)) {
    plait_call theirs;
    memcpy(&theirs, signatures, sizeof theirs);
    signatures += sizeof theirs;
    if (!plait_call_equal(call_of(at.task), &theirs)) {
      return plait_disagreement(group, call_of(at.task), rank, &theirs);
    }
  }
  return NULL;
}

static plait_status check_frames(plait_host_group *group, bool *have_arrived) {
  const plait_host_task *task = group->collectives.first;
  *have_arrived = true;
  for (int rank = 0; rank < group->base.size; rank++) {
    const plait_peer *peer = &group->peers[rank];
    if (peer->transfer.receive_size == PLAIT_NO_FRAME) continue;
    const plait_frame *frame = peer->link->vtable->peek(peer->link, LANE);
    if (!frame) {
      *have_arrived = false;
      continue;
    }
    plait_call own = signature(task, task->base.operation.output_starts, rank);
    if (!plait_call_equal(&own, &frame->call)) {
      return plait_disagreement(group, &own, rank, &frame->call);
    }
    if (own.companions) PLAIT_TRY(check_companions(group, rank, frame));
    if (frame->size != peer->transfer.receive_size) return plait_bad_payload(group, rank);
  }
  return NULL;
}

/* Takes the planned step's part of each payload. */
static void apply_step(plait_host_group *group) {
  const plait_step *step = &group->exchange.step;
  int operand_count = 0;
  for (int rank = 0; rank < group->base.size; rank++) {
    const plait_transfer *transfer = &step->transfers[rank];
    bool is_own = rank == group->base.rank;
    int size = is_own ? transfer->send_size : transfer->receive_size;
    if (size <= 0) continue;
    const char *payload = is_own ? transfer->from : group->peers[rank].payload;
    if (!is_own) group->peers[rank].payload += size;

    if (step->fold.count) {
      group->exchange.operands[operand_count++] = payload;
    } else if (transfer->to != payload) {
      memcpy(transfer->to, payload, (size_t)size);
    }
  }
  if (step->fold.count) plait_fold_run(&step->fold, group->exchange.operands, operand_count);
}

static plait_status consume_frames(plait_host_group *group) {
  int withdrawn = -1;
  for (int rank = 0; rank < group->base.size; rank++) {
    plait_peer *peer = &group->peers[rank];
    if (peer->transfer.receive_size == PLAIT_NO_FRAME) continue;
    peer->payload = peer->link->vtable->acquire(peer->link, LANE);
    if (peer->payload) {
      peer->payload += signatures_size(group);
    } else {
      withdrawn = rank;
    }
  }
  for (member at = first_member(group); at.task && withdrawn < 0; at = next_member(at)) {
    if (!signatures_size(group) || plan(group, at)) apply_step(group);
  }
  for (int rank = 0; rank < group->base.size; rank++) {
    plait_peer *peer = &group->peers[rank];
    if (peer->transfer.receive_size != PLAIT_NO_FRAME)
      peer->link->vtable->release(peer->link, LANE);
  }
  return withdrawn < 0 ? NULL : plait_bad_payload(group, withdrawn);
}

/* The life of a bundle */

/* Returns false while some of the companions are still to be admitted. */
static bool begin(plait_host_group *group) {
  plait_exchange *exchange = &group->exchange;
  exchange->step_index = exchange->step_count = 0;
  for (member at = first_member(group); at.task; at = next_member(at)) {
    if (at.remaining && !at.task->next) return false;
    plait_schedule_choose(&group->topology, &at.task->base.operation, &at.task->schedule);
    exchange->step_count = plait_max(exchange->step_count, at.task->schedule.step_count);
  }
  plait_board_post_call(group->board, call_of(group->collectives.first));
  begin_step(group);
  return true;
}

static void end(plait_host_group *group) {
  const plait_call *first = call_of(group->collectives.first);
  atomic_store_explicit(&group->board->finished, first->sequence + first->companions,
                        memory_order_release);
  for (int count = first->companions + 1; count > 0; count--) {
    plait_engine_finish(group, plait_queue_pop(&group->collectives), NULL);
  }
  group->exchange.phase = PLAIT_IDLE;
}

bool plait_exchange_awaits(plait_host_group *group, int rank) {
  const plait_peer *peer = &group->peers[rank];
  switch (group->exchange.phase) {
    case PLAIT_SENDING:
      return peer->transfer.send_size != PLAIT_NO_FRAME;
    case PLAIT_RECEIVING:
      return peer->transfer.receive_size != PLAIT_NO_FRAME &&
             !peer->link->vtable->peek(peer->link, LANE);
    case PLAIT_SETTLING:
      return !peer->link->vtable->is_settled(peer->link, LANE);
    default:
      return false;
  }
}

static bool is_settled(plait_host_group *group) {
  for (int rank = 0; rank < group->base.size; rank++) {
    if (plait_exchange_awaits(group, rank)) return false;
  }
  return true;
}

static plait_status receive_step(plait_host_group *group, bool *moved) {
  bool have_arrived;
  PLAIT_TRY(check_frames(group, &have_arrived));
  if (!have_arrived) return NULL;
  PLAIT_TRY(consume_frames(group));
  *moved = true;
  if (++group->exchange.step_index < group->exchange.step_count) {
    begin_step(group);
  } else {
    group->exchange.phase = PLAIT_SETTLING;
  }
  return NULL;
}

plait_status plait_exchange_advance(plait_host_group *group, bool *moved) {
  plait_exchange *exchange = &group->exchange;
  if (exchange->phase == PLAIT_IDLE && !begin(group)) return NULL;

  bool stepped = false;
  if (exchange->phase == PLAIT_SENDING && send_frames(group, &stepped)) {
    exchange->phase = PLAIT_RECEIVING;
  }
  if (exchange->phase == PLAIT_RECEIVING) PLAIT_TRY(receive_step(group, &stepped));
  if (stepped) {
    group->collectives.first->idle_since = 0;
    *moved = true;
  }
  if (exchange->phase == PLAIT_SETTLING && is_settled(group)) {
    end(group);
    *moved = true;
  }
  return NULL;
}
