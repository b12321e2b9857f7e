add_library(fuzz_targets OBJECT reword.c targets.c)
target_link_libraries(fuzz_targets PUBLIC test_support)

add_executable(fuzz_test fuzz_test.c)
target_link_libraries(fuzz_test PRIVATE fuzz_targets)
add_test(NAME fuzz_test COMMAND fuzz_test)

# Compiled in every build, so that it is checked, but linked only where libFuzzer is asked for.
add_library(fuzzer_entry OBJECT fuzzer.c)
target_link_libraries(fuzzer_entry PUBLIC test_support)
if(PLAIT_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzer_entry fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
