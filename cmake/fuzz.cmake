# Each file in tests/fuzz is a quick seeded test; with CUWHY_FUZZ and clang, it is a fuzzer.
option(CUWHY_FUZZ "Build the targets in tests/fuzz with libFuzzer" OFF)
if(CUWHY_FUZZ)
  # clang also objects to NULL + 0, which is the end of every empty table.
  target_compile_options(core PUBLIC -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow)
endif()

add_custom_command(OUTPUT ${CMAKE_BINARY_DIR}/seeds/done DEPENDS tests/fuzz/seeds.sh VERBATIM
  COMMAND ${CMAKE_SOURCE_DIR}/tests/fuzz/seeds.sh ${CMAKE_BINARY_DIR} ${CUWHY_TOOLKIT})
add_custom_target(fuzz-seeds DEPENDS ${CMAKE_BINARY_DIR}/seeds/done)
add_dependencies(fuzz-seeds cuwhy slow-actor)
add_custom_target(fuzzers)
add_dependencies(test-programs fuzzers fuzz-seeds)

# The test damages each seed that many times.
function(fuzz_target name rounds)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL tests/fuzz/${name}.c tests/fuzz/support/fuzz.c)
  set_target_properties(fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  target_link_libraries(fuzz-${name} PRIVATE core)
  add_dependencies(fuzzers fuzz-${name})
  if(CUWHY_FUZZ)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz-${name} PRIVATE tests/fuzz/support/replay.c)
    add_test(NAME fuzz-${name} COMMAND fuzz-${name} ${rounds} ${CMAKE_BINARY_DIR}/seeds/${name}
             WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
  endif()
endfunction()

fuzz_target(capture 20)
fuzz_target(dump 40)
fuzz_target(fatbin 400)
fuzz_target(log 20)
fuzz_target(snapshot 400)
fuzz_target(suppressions 2000)
