# What the tests of `run --slice` need: a stand-in driver with a program for it, and a program for a GPU.
set(folder ${CMAKE_BINARY_DIR}/fake/slices)
add_library(slices-driver SHARED EXCLUDE_FROM_ALL tests/slices/driver.c)
set_target_properties(slices-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${folder})
target_link_options(slices-driver PRIVATE -Wl,-Bsymbolic)
target_link_libraries(slices-driver PRIVATE pthread)

add_custom_command(OUTPUT ${folder}/kernels.ptx
  COMMAND ${CUWHY_TOOLKIT}/bin/nvcc -ptx -arch=sm_90 ${CMAKE_SOURCE_DIR}/tests/slices/kernels.cu -o ${folder}/kernels.ptx
  DEPENDS tests/slices/kernels.cu slices-driver)
add_executable(slices-actor EXCLUDE_FROM_ALL tests/slices/actor.c ${folder}/kernels.ptx)
set_target_properties(slices-actor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
target_compile_options(slices-actor PRIVATE -fPIC) # so that it shares the driver's variables
target_link_libraries(slices-actor PRIVATE slices-driver)
add_dependencies(test-programs slices-actor)

function(programs_for_slices)
  set(CUWHY_NVCC_TARGETS -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_90,code=compute_90
      -gencode=arch=compute_90,code=sm_90)
  gpu_program(long_launch tests/programs/long_launch.cu -g -lineinfo)
endfunction()
programs_for_slices()
