# The race detector: plain C, compiled to PTX functions that the rewriter puts into a module.
find_program(CUWHY_CLANG clang REQUIRED)
file(GLOB detector_sources CONFIGURE_DEPENDS src/ptx/detector/*)
set(detector_ptx ${CMAKE_BINARY_DIR}/generated/race_detector.ptx)
add_custom_command(OUTPUT ${detector_ptx}
  COMMAND ${CUWHY_CLANG} --target=nvptx64-nvidia-cuda -march=sm_50 -std=gnu11 -O2 -Wall -Wextra
          -Wno-missing-field-initializers -ffreestanding -I${CMAKE_SOURCE_DIR}/src
          -S ${CMAKE_SOURCE_DIR}/src/ptx/detector/detector.c -o ${detector_ptx}.module
  COMMAND sed -E "s,//.*,,; s/^\\.visible //; /^(\\.(version|target|address_size).*|\\s*)$/d"
          ${detector_ptx}.module > ${detector_ptx}
  DEPENDS ${detector_sources} src/abi/races.h
  VERBATIM)
set(detector_definition "RACE_DETECTOR_PTX=\"${detector_ptx}\"")
set_source_files_properties(src/ptx/race_detector.c PROPERTIES
  OBJECT_DEPENDS ${detector_ptx} COMPILE_DEFINITIONS ${detector_definition})

# The rewriter as a program, for tests/cli/test_rewriting*.py.
file(GLOB ptx_sources CONFIGURE_DEPENDS src/ptx/*.c)
add_executable(ptx-rewrite EXCLUDE_FROM_ALL tests/ptx/rewrite.c ${ptx_sources})
set_target_properties(ptx-rewrite PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(ptx-rewrite PRIVATE -Wl,-Bstatic jansson -Wl,-Bdynamic)
if(CUWHY_SANITIZE)
  target_compile_options(ptx-rewrite PRIVATE -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(ptx-rewrite PRIVATE -fsanitize=address,undefined)
endif()
add_dependencies(test-programs ptx-rewrite)

# Only clang has libFuzzer. The object library gives the linters a command line for the source.
add_library(ptx-fuzz-entry OBJECT EXCLUDE_FROM_ALL tests/ptx/fuzz.c)
add_custom_target(ptx-fuzz
  COMMAND clang -O1 -g -D_GNU_SOURCE -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
          -I${CMAKE_SOURCE_DIR}/src ${CMAKE_SOURCE_DIR}/tests/ptx/fuzz.c ${ptx_sources}
          -D${detector_definition} -o ${CMAKE_BINARY_DIR}/tests/ptx-fuzz
  DEPENDS ${detector_ptx}
  VERBATIM)
