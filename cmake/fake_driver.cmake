# A stand-in driver and a program that uses it, for testing the agent without a GPU.
add_library(fake-driver SHARED EXCLUDE_FROM_ALL tests/fake/driver.c)
set_target_properties(fake-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)
target_link_options(fake-driver PRIVATE -Wl,-Bsymbolic)
target_link_libraries(fake-driver PRIVATE pthread dl)

add_library(fake-nvml SHARED EXCLUDE_FROM_ALL tests/fake/nvml.c)
set_target_properties(fake-nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)
add_library(fake-debugger SHARED EXCLUDE_FROM_ALL tests/fake/debugger.c)
set_target_properties(fake-debugger PROPERTIES OUTPUT_NAME cudadebugger SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)
add_dependencies(test-programs fake-nvml fake-debugger)

foreach(name linked by-address spread)
  add_executable(actor-${name} EXCLUDE_FROM_ALL tests/fake/actor.c)
  set_target_properties(actor-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)
  target_compile_options(actor-${name} PRIVATE -O0 -fdebug-prefix-map=${CMAKE_SOURCE_DIR}=${CMAKE_SOURCE_DIR})
  target_link_libraries(actor-${name} PRIVATE pthread dl)
  add_dependencies(test-programs actor-${name})
endforeach()
target_link_libraries(actor-linked PRIVATE fake-driver)
target_compile_definitions(actor-by-address PRIVATE BY_ADDRESS)
target_sources(actor-spread PRIVATE tests/fake/far_segment.c)
target_link_libraries(actor-spread PRIVATE fake-driver -no-pie -Wl,--section-start=.far=0x7ffb00000000,--no-gc-sections)

add_library(fake-runtime SHARED EXCLUDE_FROM_ALL tests/fake/runtime.c)
add_executable(runtime-user EXCLUDE_FROM_ALL tests/fake/runtime.c)
set_target_properties(fake-runtime PROPERTIES OUTPUT_NAME cudart-fake C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)
set_target_properties(runtime-user PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake)
target_compile_definitions(runtime-user PRIVATE PROGRAM)
target_compile_options(runtime-user PRIVATE -O0)
target_link_libraries(fake-runtime PRIVATE fake-driver)
target_link_libraries(runtime-user PRIVATE fake-runtime)
add_dependencies(test-programs runtime-user)
