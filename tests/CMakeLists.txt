find_package(GTest REQUIRED)
include(GoogleTest)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE PRE_TEST)

function(add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "PREFIX" "SOURCES;LIBRARIES")
  add_executable(${name} ${given_SOURCES})
  target_link_libraries(${name} PRIVATE ${given_LIBRARIES} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} TEST_PREFIX "${given_PREFIX}" NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
endfunction()

if(SAMEBITS_INSTRUMENT STREQUAL "thread")
  add_tests(race_tests SOURCES emulator/races_test.cpp LIBRARIES samebits_emulator samebits_instrumented)
  return()
endif()

add_samebits_target(faulty_target tests/faulty.so support/campaign_faults.cpp support/faulty_target.cpp
                    support/recurrent_faults.cpp)
target_link_libraries(faulty_target PRIVATE samebits_formats ${CMAKE_DL_LIBS})
add_samebits_target(example_target tests/example.so ${PROJECT_SOURCE_DIR}/examples/partial_sort_target.cpp)
add_samebits_target(gdn_example_target tests/gdn_example.so ${PROJECT_SOURCE_DIR}/examples/plain_gdn_target.cpp)
foreach(example example_target gdn_example_target)
  target_include_directories(${example} PRIVATE ${PROJECT_SOURCE_DIR}/properties/include)
endforeach()

add_library(test_support STATIC support/program.cpp)
target_link_libraries(test_support PUBLIC samebits_properties GTest::gmock)
add_dependencies(test_support samebits faulty_target example_target gdn_example_target)

# These run on both machines: here on the emulator, and in gpu/ on a GPU.
set(machine_tests kernels/matrix_test.cu kernels/primitives_test.cu kernels/recurrent_test.cpp
                  kernels/topk_test.cpp properties/memory_test.cpp)
list(TRANSFORM machine_tests PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
compile_for_host(${machine_tests})

add_tests(host_tests
  SOURCES ${machine_tests}
          cli/faults_test.cpp cli/recordings_test.cpp cli/recurrent_faults_test.cpp cli/usage_test.cpp
          emulator/hostility_test.cpp fuzz/campaign_test.cpp fuzz/parts_test.cpp
          kernels/recurrent_plan_test.cpp kernels/topk_plan_test.cpp
          numerics/formats_test.cpp numerics/functions_test.cpp numerics/tensor_core_test.cpp
          oracles/chunked_test.cpp oracles/recurrent_test.cpp
          oracles/topk_test.cpp properties/case_files_test.cpp properties/generators_test.cpp
          properties/histories_test.cpp
  LIBRARIES test_support samebits_fuzz samebits_kernels_emulated samebits_tensor_core)
target_compile_definitions(host_tests PRIVATE SAMEBITS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(SAMEBITS_INSTRUMENT STREQUAL "address")
  add_executable(fuzz_readers fuzz/readers.cpp)
  target_link_libraries(fuzz_readers PRIVATE samebits_properties)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()

add_subdirectory(planted)
if(SAMEBITS_CUDA)
  add_subdirectory(gpu)
endif()
