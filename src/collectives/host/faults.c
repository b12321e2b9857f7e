/* Finding faults, and saying whose they are. The rank that finds one posts its text, and the others
 * adopt that, so all name the same culprit. */
#include "collectives/host/state.h"

enum { MAX_LINES = 8, MAX_RANKS_PER_LINE = 8, LONG_STALL_NANOSECONDS = 2000 * 1000 * 1000 };

static void read_notice(const plait_host_group *group, int rank, plait_notice *notice) {
  plait_link *link = group->peers[rank].link;
  link->vtable->read_notice(link, notice);
}

static void report_rank(plait_report *report, const plait_host_group *group, int rank) {
  if (group->base.report_rank) {
    group->base.report_rank(group->base.rank_context, rank, report);
  } else {
    plait_report_add(report, "rank %d", rank);
  }
}

static bool is_before(uint32_t sequence, uint32_t other) {
  return (int32_t)(sequence - other) < 0;
}

static const plait_call *current_collective(const plait_host_group *group) {
  if (group->exchange.phase == PLAIT_IDLE) return NULL;
  return &group->collectives.first->base.operation.call;
}

/* A rank that has finished a collective has given the others all they need to finish it too. */
static bool has_finished_current(const plait_host_group *group, const plait_notice *notice) {
  const plait_call *current = current_collective(group);
  return current && !is_before(notice->finished, current->sequence);
}

static plait_status fault_of(const plait_notice *notice) {
  return plait_errorf(notice->fault_code, "%.*s", (int)sizeof notice->fault.text,
                      notice->fault.text);
}

plait_status plait_find_peer_fault(plait_host_group *group) {
  for (int rank = 0; rank < group->base.size; rank++) {
    plait_notice notice;
    read_notice(group, rank, &notice);
    if (notice.fault_code && !has_finished_current(group, &notice)) return fault_of(&notice);
  }
  return NULL;
}

plait_status plait_bad_payload(plait_host_group *group, int rank) {
  plait_notice notice;
  read_notice(group, rank, &notice);
  if (notice.fault_code) return fault_of(&notice);
  return plait_errorf(PLAIT_DATA_LOSS, "rank %d sent a frame that fits no operation", rank);
}

static void report_numbered(plait_report *report, const plait_call *call) {
  if (!plait_call_is_pairwise(call)) {
    if (call->sequence <= PLAIT_JOINING_BARRIERS) {
      plait_report_add(report, "joining the group");
      return;
    }
    plait_report_add(report, "collective %" PRIu32 ", ", call->sequence - PLAIT_JOINING_BARRIERS);
  }
  plait_report_call(report, call);
}

/* Disagreements */

typedef struct {
  plait_call call;
  int ranks[MAX_RANKS_PER_LINE];
  int rank_count;
} line;

typedef struct {
  line lines[MAX_LINES];
  int count;
} call_table;

/* Without room for another line, only a rank that `must_show` gets one, in place of the last. */
static void tabulate(call_table *table, int rank, const plait_call *call, bool must_show) {
  int at = 0;
  while (at < table->count && !plait_call_equal(&table->lines[at].call, call)) at++;
  if (at == table->count) {
    if (at >= MAX_LINES - 2 && !must_show) return;
    table->lines[table->count++] = (line){*call};
  }
  line *row = &table->lines[at];
  if (row->rank_count < MAX_RANKS_PER_LINE) row->ranks[row->rank_count] = rank;
  row->rank_count++;
}

static void report_table(plait_report *report, const call_table *table) {
  for (const line *row = table->lines; row < table->lines + table->count; row++) {
    plait_report_add(report, "\n  rank%s", row->rank_count > 1 ? "s" : "");
    for (int i = 0; i < row->rank_count && i < MAX_RANKS_PER_LINE; i++) {
      plait_report_add(report, "%s %d", i ? "," : "", row->ranks[i]);
    }
    if (row->rank_count > MAX_RANKS_PER_LINE) {
      plait_report_add(report, " and %d more", row->rank_count - MAX_RANKS_PER_LINE);
    }
    plait_report_add(report, ": ");
    plait_report_call(report, &row->call);
  }
}

plait_status plait_disagreement(plait_host_group *group, const plait_call *own, int rank,
                                const plait_call *theirs) {
  if (own->kind == PLAIT_TASK_BARRIER && own->tag) {
    return plait_errorf(PLAIT_FAILED_PRECONDITION,
                        "ranks %d and %d have found different members: two processes have one "
                        "rank, or two jobs share the store",
                        group->base.rank, rank);
  }
  bool is_pairwise = plait_call_is_pairwise(own);
  bool differs_by_pair = own->kind == PLAIT_TASK_ALL_TO_ALL && own->variant && theirs->variant;
  call_table table = {0};
  for (int each = 0; each < group->base.size; each++) {
    if (each == group->base.rank) tabulate(&table, each, own, true);
    if (each == rank) tabulate(&table, each, theirs, true);
    if (each == group->base.rank || each == rank || is_pairwise || differs_by_pair) continue;
    plait_notice notice;
    read_notice(group, each, &notice);
    if (notice.collective.sequence == own->sequence) {
      tabulate(&table, each, &notice.collective, false);
    }
  }
  plait_report report = {"the ranks disagree"};
  if (!is_pairwise) {
    plait_report_add(&report, " on collective %" PRIu32, own->sequence - PLAIT_JOINING_BARRIERS);
  }
  if (differs_by_pair) {
    plait_report_add(&report, ", in the block from rank %d to rank %d", rank, group->base.rank);
  }
  plait_report_add(&report, ":");
  report_table(&report, &table);
  return plait_status_create(PLAIT_INVALID_ARGUMENT, report.text);
}

/* Timeouts */

static void report_laggard(plait_report *report, const plait_host_group *group, int rank,
                           const char *state) {
  plait_notice notice;
  read_notice(group, rank, &notice);
  plait_report_add(report, "\n  ");
  report_rank(report, group, rank);
  plait_report_add(report, " %s; its last operation was ", state);
  report_numbered(report, &notice.latest);
}

/* A notice from another host may be older than the rank's frame. */
static bool has_arrived(const plait_host_group *group, int rank, const plait_call *call) {
  plait_notice notice;
  read_notice(group, rank, &notice);
  plait_link *link = group->peers[rank].link;
  return !is_before(notice.collective.sequence, call->sequence) ||
         link->vtable->peek(link, PLAIT_LANE_COLLECTIVE);
}

static void report_laggards(plait_report *report, plait_host_group *group, const plait_call *call) {
  bool have_all_arrived = true;
  for (int rank = 0; rank < group->base.size; rank++) {
    if (has_arrived(group, rank, call)) continue;
    have_all_arrived = false;
    report_laggard(report, group, rank, "has not arrived");
  }
  for (int rank = 0; have_all_arrived && rank < group->base.size; rank++) {
    if (plait_exchange_awaits(group, rank)) report_laggard(report, group, rank, "has stalled");
  }
}

static plait_status check_deadline(plait_host_group *group, plait_host_task *task, int64_t now) {
  if (!task->idle_since) task->idle_since = now;
  if (now - task->idle_since < plait_duration(group->base.timeout)) return NULL;

  const plait_call *call = &task->base.operation.call;
  plait_report report = {0};
  plait_report_add(&report, "rank %d timed out after %g s in ", group->base.rank,
                   group->base.timeout);
  report_numbered(&report, call);
  plait_report_add(&report, ":");
  if (plait_call_is_pairwise(call)) {
    bool has_begun = task->bytes_left != plait_call_block_size(call);
    report_laggard(&report, group, call->rank, has_begun ? "has stalled" : "has not arrived");
  } else {
    report_laggards(&report, group, call);
  }
  return plait_status_create(PLAIT_DEADLINE_EXCEEDED, report.text);
}

/* Lost ranks */

static bool has_pairwise_with(const plait_host_group *group, int rank) {
  const plait_host_task *task = group->pairwise.first;
  while (task && task->base.operation.call.rank != rank) task = task->next;
  return task;
}

/* A collective that waits for one rank is doomed by the loss of any other that has not finished it.
 * A notice from another host may be behind on that, so it takes a longer stall to believe. */
static bool is_stalled_without(const plait_host_group *group, int rank, const plait_notice *notice,
                               int64_t now) {
  if (!current_collective(group) || has_finished_current(group, notice)) return false;
  int64_t since = group->collectives.first->idle_since;
  return since && (group->peers[rank].mailbox || now - since > LONG_STALL_NANOSECONDS);
}

static plait_status check_presence(plait_host_group *group, int rank, int64_t now) {
  plait_peer *peer = &group->peers[rank];
  plait_notice notice;
  read_notice(group, rank, &notice);
  if (!has_pairwise_with(group, rank) && !plait_exchange_awaits(group, rank) &&
      !is_stalled_without(group, rank, &notice, now))
    return NULL;
  if (peer->loss) {
    PLAIT_TRY(plait_find_peer_fault(group)); /* which may be why it left */
    plait_report name = {0};
    report_rank(&name, group, rank);
    return plait_errorf(PLAIT_UNAVAILABLE, "%s is lost: %s", name.text, peer->loss);
  }
  peer->loss = peer->link->vtable->loss(peer->link);
  /* Frames from another host may trail the farewell. */
  bool may_be_trailing = !peer->loss && has_finished_current(group, &notice);
  if (notice.has_left && !may_be_trailing) peer->loss = "it has left the group";
  return NULL;
}

plait_status plait_patrol(plait_host_group *group, int64_t now) {
  for (int rank = 0; rank < group->base.size; rank++) PLAIT_TRY(check_presence(group, rank, now));
  if (current_collective(group)) PLAIT_TRY(check_deadline(group, group->collectives.first, now));
  for (plait_host_task *task = group->pairwise.first; task; task = task->next) {
    PLAIT_TRY(check_deadline(group, task, now));
  }
  return NULL;
}
