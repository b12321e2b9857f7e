#include "collectives/host/mailbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/heap.h"

#define FILE_NAME "plait-mailbox"

enum { BOARD_SIZE = 64 << 10 }; /* a whole number of pages on any machine */
static_assert(sizeof(plait_board) <= BOARD_SIZE, "the rings follow the board");

/* Guards the list of this process's own mailboxes, and every mailbox's count, file and rings. */
PLAIT_PROCESS_LOCK(lock);
static plait_mailbox *own_mailboxes;

static plait_status system_error(const char *action) {
  bool is_exhausted = errno == ENOMEM || errno == EMFILE || errno == ENFILE;
  return plait_errorf(is_exhausted ? PLAIT_RESOURCE_EXHAUSTED : PLAIT_UNAVAILABLE,
                      "cannot %s shared memory: %s", action, strerror(errno));
}

/* Processes */

typedef enum { RUNNING, ENDED, UNKNOWN } process_state;

/* Reads fields 3 (state), 20 (threads) and 22 (start time) of /proc/PID/stat. Unlike a pidfd or a
 * socket, that costs no descriptor per peer, and no forked child can keep it alive. */
static process_state examine_process(int pid, uint64_t *started) {
  char text[1024];
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return errno == ENOENT || errno == ESRCH ? ENDED : UNKNOWN;
  ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  text[size > 0 ? size : 0] = 0;

  const char *fields[23] = {[2] = strrchr(text, ')')};
  for (int i = 3; i <= 22 && fields[i - 1]; i++) fields[i] = strchr(fields[i - 1] + 1, ' ');
  if (!fields[22]) return UNKNOWN;
  *started = strtoull(fields[22], NULL, 10);
  bool is_zombie = fields[3][1] == 'Z' || fields[3][1] == 'X';
  return is_zombie && strtol(fields[20], NULL, 10) <= 1 ? ENDED : RUNNING;
}

bool plait_mailbox_owner_is_alive(const plait_mailbox *mailbox) {
  if (mailbox->is_in_process) return true;
  uint64_t started = mailbox->address.started;
  return examine_process(mailbox->address.pid, &started) != ENDED &&
         started == mailbox->address.started;
}

/* Mappings */

/* A forked child must not keep the memory alive, nor write to it. */
static plait_status map(int file, size_t offset, size_t size, void **memory) {
  void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
  if (mapped == MAP_FAILED) return system_error("map");
  madvise(mapped, size, MADV_DONTFORK);
  *memory = mapped;
  return NULL;
}

/* Consumes the file. */
static plait_status wrap_file(int file, const plait_mailbox_address *address,
                              plait_mailbox **mailbox) {
  void *board = NULL;
  plait_mailbox *made = plait_malloc(sizeof *made);
  plait_status status = made ? map(file, 0, BOARD_SIZE, &board) : plait_out_of_memory();
  if (!made || status) {
    close(file);
    plait_free(made);
    return status;
  }
  *made = (plait_mailbox){*address, board, .file = file, .references = 1};
  *mailbox = made;
  return NULL;
}

plait_status plait_mailbox_create(plait_mailbox **mailbox) {
  plait_mailbox_address address = {.pid = getpid(), .file = memfd_create(FILE_NAME, MFD_CLOEXEC)};
  if (address.file < 0) return system_error("create");
  examine_process(address.pid, &address.started);
  if (fchmod(address.file, 0600) || ftruncate(address.file, BOARD_SIZE) ||
      getrandom(&address.token, sizeof address.token, 0) < 0 ||
      pwrite(address.file, &address.token, sizeof address.token, 0) < 0) {
    plait_status status = system_error("prepare");
    close(address.file);
    return status;
  }
  PLAIT_TRY(wrap_file(address.file, &address, mailbox));

  pthread_mutex_lock(&lock);
  (*mailbox)->is_in_process = true;
  (*mailbox)->next = own_mailboxes;
  own_mailboxes = *mailbox;
  pthread_mutex_unlock(&lock);
  return NULL;
}

static plait_mailbox *find_own(uint64_t token) {
  pthread_mutex_lock(&lock);
  plait_mailbox *found = own_mailboxes;
  while (found && (found->address.token != token || found->file < 0)) found = found->next;
  if (found) found->references++;
  pthread_mutex_unlock(&lock);
  return found;
}

plait_status plait_mailbox_open(const plait_mailbox_address *address, plait_mailbox **mailbox) {
  *mailbox = NULL;
  if (address->pid == getpid()) {
    *mailbox = find_own(address->token);
    return NULL;
  }
  /* The address may be stale, so see what the descriptor is before opening it. */
  char path[64], target[sizeof "/memfd:" FILE_NAME] = {0};
  snprintf(path, sizeof path, "/proc/%d/fd/%d", address->pid, address->file);
  int file = -1;
  if (readlink(path, target, sizeof target - 1) >= 0) {
    if (strcmp(target, "/memfd:" FILE_NAME) != 0) return NULL;
    file = open(path, O_RDWR | O_CLOEXEC);
  }
  if (file < 0) return errno == ENOENT ? NULL : system_error("open another process's");

  uint64_t token = 0;
  if (pread(file, &token, sizeof token, 0) > 0 && token == address->token) {
    return wrap_file(file, address, mailbox);
  }
  close(file);
  return NULL;
}

plait_status plait_mailbox_map_rings(plait_mailbox *mailbox, size_t size) {
  pthread_mutex_lock(&lock);
  plait_status status = NULL;
  if (!mailbox->rings) {
    status = ftruncate(mailbox->file, (off_t)(BOARD_SIZE + size))
                 ? system_error("grow")
                 : map(mailbox->file, BOARD_SIZE, size, (void **)&mailbox->rings);
    mailbox->rings_size = size;
  }
  if (!status && mailbox->rings_size != size) {
    status = plait_errorf(PLAIT_FAILED_PRECONDITION, "two groups are forming under one id");
  }
  pthread_mutex_unlock(&lock);
  return status;
}

void plait_mailbox_close_file(plait_mailbox *mailbox) {
  pthread_mutex_lock(&lock);
  if (mailbox->file >= 0) close(mailbox->file);
  mailbox->file = -1;
  pthread_mutex_unlock(&lock);
}

void plait_mailbox_release(plait_mailbox *mailbox) {
  if (!mailbox) return;
  pthread_mutex_lock(&lock);
  bool is_last = --mailbox->references == 0;
  if (is_last && mailbox->is_in_process) {
    plait_mailbox **at = &own_mailboxes;
    while (*at != mailbox) at = &(*at)->next;
    *at = mailbox->next;
  }
  pthread_mutex_unlock(&lock);
  if (!is_last) return;

  plait_mailbox_close_file(mailbox);
  if (mailbox->rings) munmap(mailbox->rings, mailbox->rings_size);
  munmap(mailbox->board, BOARD_SIZE);
  plait_free(mailbox);
}

/* Boards. The sequence number is in a call's last word, which is written last and read first. */

enum { CALL_WORDS = sizeof(plait_call) / sizeof(uint64_t) };

static void write_call(plait_shared_call *shared, const plait_call *call) {
  uint64_t words[CALL_WORDS];
  memcpy(words, call, sizeof words);
  for (int i = 0; i < CALL_WORDS; i++) {
    atomic_store_explicit(&shared->words[i], words[i], memory_order_release);
  }
}

static void read_call(const plait_shared_call *shared, plait_call *call) {
  uint64_t words[CALL_WORDS];
  for (int i = CALL_WORDS - 1; i >= 0; i--) words[i] = shared->words[i];
  memcpy(call, words, sizeof words);
}

void plait_board_post_call(plait_board *board, const plait_call *call) {
  write_call(&board->latest, call);
  if (!plait_call_is_pairwise(call)) write_call(&board->collective, call);
}

void plait_board_post_fault(plait_board *board, plait_status fault) {
  plait_report_add(&board->fault, "%s", plait_status_message(fault));
  board->fault_code = plait_status_code(fault);
}

void plait_board_read(const plait_board *board, plait_notice *notice) {
  notice->has_left = board->has_left;
  notice->fault_code = board->fault_code;
  notice->finished = board->finished;
  read_call(&board->collective, &notice->collective);
  read_call(&board->latest, &notice->latest);
  if (notice->fault_code) notice->fault = board->fault;
}

void plait_board_post_bulletin(plait_board *board, const plait_bulletin *bulletin) {
  board->bulletin_version++;
  board->bulletin_count = (uint32_t)bulletin->count;
  for (size_t i = 0; i < bulletin->count; i++) board->bulletin[i] = bulletin->words[i];
  board->bulletin_version++;
}

bool plait_board_read_bulletin(const plait_board *board, plait_bulletin *bulletin) {
  uint32_t version = board->bulletin_version, count = board->bulletin_count;
  for (size_t i = 0; i < count; i++) bulletin->words[i] = board->bulletin[i];
  bool is_whole = version % 2 == 0 && version == board->bulletin_version;
  bulletin->count = is_whole ? count : 0;
  return is_whole;
}
