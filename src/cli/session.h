/* A program that the command has open, and the handles that it has made for it. */
#ifndef PLAIT_CLI_SESSION_H
#define PLAIT_CLI_SESSION_H

#include "api/saving.h"
#include "cli/command_line.h"

typedef struct {
  plait_arena *arena;
  const plait_command_line *line;
  plait_bytes file;
  bool is_saved;
  plait_saved saved; /* StableHLO alone is taken as a saved executable without sections */

  plait_client *client; /* NULL until the program is loaded */
  plait_executable *executable;
  plait_executable_info info;
  int64_t load_nanoseconds;

  /* As plait_execute() has them. */
  PLAIT_LIST(plait_buffer *) arguments, results;
  plait_profile *profile;
} plait_session;

typedef plait_status plait_session_work(plait_session *session);

/* Reads the program that the command line names, does the work, and destroys every handle. */
plait_status plait_session_run(plait_arena *arena, const plait_command_line *line,
                               plait_session_work *work);

/* Both replace the executable with one made from `saved`. The first needs neither devices nor
 * handlers. The second makes the client too. */
plait_status plait_session_compile(plait_session *session);
plait_status plait_session_load(plait_session *session);

/* Runs it on the arguments, replaces the results, and waits for them. */
plait_status plait_session_execute(plait_session *session, plait_profile *profile);

void plait_session_drop_arguments(plait_session *session);

#endif
