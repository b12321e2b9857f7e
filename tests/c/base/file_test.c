#include "base/file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"
#include "support/test.h"

static void a_file_may_reach_the_limit_but_not_pass_it(void **state) {
  (void)state;
  char path[] = "/tmp/plait-file-XXXXXX";
  close(mkstemp(path));
  assert_ok(plait_file_write(path, (plait_bytes){(const uint8_t *)"12345", 5}));

  plait_bytes contents;
  assert_ok(plait_file_read_at_most(path, 5, &contents));
  assert_int_equal(contents.size, 5);
  assert_memory_equal(contents.data, "12345", 5);
  plait_free((void *)contents.data);
  assert_error(plait_file_read_at_most(path, 4, &contents), PLAIT_RESOURCE_EXHAUSTED,
               "over 4 bytes");
  unlink(path);
}

static void an_endless_stream_is_refused(void **state) {
  (void)state;
  plait_bytes contents;
  assert_error(plait_file_read_at_most("/dev/zero", 1000, &contents), PLAIT_RESOURCE_EXHAUSTED,
               "over 1000 bytes");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_file_may_reach_the_limit_but_not_pass_it),
      cmocka_unit_test(an_endless_stream_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
