#include "base/fork.h"

#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

PLAIT_PROCESS_LOCK(data_lock);
PLAIT_LOADING_LOCK(loading_lock);

static sem_t is_held, may_finish;
static int halves_written;

static void assert_in_child(bool (*check)(void)) {
  pid_t child = fork();
  if (!child) _exit(check() ? 0 : 1);
  int outcome;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
}

static void *write_slowly(void *unused) {
  pthread_mutex_lock(&data_lock);
  halves_written++;
  sem_post(&is_held);
  usleep(50000);
  halves_written++;
  pthread_mutex_unlock(&data_lock);
  return unused;
}

static bool is_data_free_and_whole(void) {
  return !pthread_mutex_trylock(&data_lock) && halves_written == 2;
}

static void a_fork_waits_for_a_lock_of_the_process(void **state) {
  (void)state;
  pthread_t writer;
  assert_int_equal(pthread_create(&writer, NULL, write_slowly, NULL), 0);
  sem_wait(&is_held);
  assert_in_child(is_data_free_and_whole);
  pthread_join(writer, NULL);
}

static void *load_until_told(void *unused) {
  pthread_mutex_lock(&loading_lock);
  sem_post(&is_held);
  sem_wait(&may_finish);
  pthread_mutex_unlock(&loading_lock);
  return unused;
}

static bool is_loading_free(void) {
  return !pthread_mutex_trylock(&loading_lock);
}

static void a_child_does_not_wait_for_a_library_that_was_loading(void **state) {
  (void)state;
  pthread_t loader;
  assert_int_equal(pthread_create(&loader, NULL, load_until_told, NULL), 0);
  sem_wait(&is_held);
  assert_in_child(is_loading_free);
  assert_false(is_loading_free());
  sem_post(&may_finish);
  pthread_join(loader, NULL);
}

int main(void) {
  sem_init(&is_held, 0, 0);
  sem_init(&may_finish, 0, 0);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_fork_waits_for_a_lock_of_the_process),
      cmocka_unit_test(a_child_does_not_wait_for_a_library_that_was_loading),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
