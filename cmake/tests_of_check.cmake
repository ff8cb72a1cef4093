# What the tests of `check` need without a GPU: a stand-in driver, a program for it, and code in every form.
set(folder ${CMAKE_BINARY_DIR}/fake/check)
add_library(check-driver SHARED EXCLUDE_FROM_ALL
            tests/check/driver_code.c tests/check/driver_memory.c tests/check/driver_races.c
            tests/check/driver_rest.c)
set_target_properties(check-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_options(check-driver PRIVATE -Wl,-Bsymbolic)
add_library(fake-nvrtc SHARED EXCLUDE_FROM_ALL tests/check/compiler.c)
target_compile_definitions(fake-nvrtc PRIVATE IS_LIBRARY)
set_target_properties(check-driver fake-nvrtc PROPERTIES C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${folder})

add_custom_command(OUTPUT ${folder}/libc10_cuda.so
  COMMAND c++ -std=c++17 -O1 -shared -fPIC -isystem ${CUWHY_TOOLKIT}/include ${CMAKE_SOURCE_DIR}/tests/check/c10_cuda.cpp
          -Wl,-soname,libc10_cuda.so -o ${folder}/libc10_cuda.so
  DEPENDS tests/check/c10_cuda.cpp check-driver)
set(code ${folder}/libc10_cuda.so)
foreach(form "kernels.ptx -ptx -arch=sm_90 -lineinfo" "kernels.fatbin -fatbin -arch=sm_90 -lineinfo"
             "older.fatbin -fatbin -arch=sm_75 -lineinfo" "kernels.cubin -cubin -arch=sm_90 -lineinfo"
             "no_lines.fatbin -fatbin -arch=sm_90" "closed.cubin -cubin -arch=sm_90"
             "unfused.fatbin -fatbin -arch=sm_90 -Xptxas -fmad=false"
             "unfused.cubin -cubin -arch=sm_90 -lineinfo -Xptxas --fmad=false"
             "mixed.fatbin -fatbin -gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_75,code=compute_75")
  separate_arguments(form)
  list(POP_FRONT form name)
  add_custom_command(OUTPUT ${folder}/${name}
    COMMAND ${CUWHY_TOOLKIT}/bin/nvcc ${form} ${CMAKE_SOURCE_DIR}/tests/check/kernels.cu -o ${folder}/${name}
    DEPENDS tests/check/kernels.cu check-driver)
  list(APPEND code ${folder}/${name})
endforeach()
add_custom_target(check-code DEPENDS ${code})

add_executable(check-actor EXCLUDE_FROM_ALL tests/check/actor.c)
add_dependencies(check-actor check-code)
target_compile_options(check-actor PRIVATE -O0 -fPIC -fdebug-prefix-map=${CMAKE_SOURCE_DIR}=${CMAKE_SOURCE_DIR})
target_link_libraries(check-actor PRIVATE check-driver ${folder}/libc10_cuda.so pthread)
add_executable(compiling-actor EXCLUDE_FROM_ALL tests/check/compiler.c)
target_link_libraries(compiling-actor PRIVATE fake-nvrtc dl)
set_target_properties(check-actor compiling-actor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
add_dependencies(test-programs check-actor compiling-actor)

# The programs for tests/gpu. All but `closed` carry PTX for the architecture that runs.
function(programs_for_check)
  set(CUWHY_NVCC_TARGETS -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_90,code=compute_90
      -gencode=arch=compute_90,code=sm_90)
  set(flags -g -lineinfo)
  foreach(name off_by_one late_escape index_wraps into_neighbour use_after_free graph_stale_pointer shared_overflow
               local_overflow shared_misaligned healthy_pixels healthy_idioms uninitialized_read shared_race)
    gpu_program(check/${name} tests/programs/${name}.cu ${flags})
  endforeach()
  foreach(name faults healthy unwritten)
    gpu_program(check/${name} tests/programs/check_${name}.cu ${flags} -L${CMAKE_BINARY_DIR}/stub -lcuda)
    add_dependencies(program-check-${name} driver-stub)
  endforeach()
  gpu_program(check/sort tests/programs/check_sort.cu ${flags})
  gpu_program(check/races tests/programs/check_races.cu ${flags})
  gpu_program(check/linked tests/programs/check_linked.cu ${flags} -rdc=true
              ${CMAKE_SOURCE_DIR}/tests/programs/check_linked_part.cu)
  set(CUWHY_NVCC_TARGETS -gencode=arch=compute_90,code=sm_90)
  gpu_program(check/closed tests/programs/check_faults.cu -g -L${CMAKE_BINARY_DIR}/stub -lcuda)
  add_dependencies(program-check-closed driver-stub)
endfunction()
programs_for_check()
