# Where there is no GPU, these compile and then skip.
add_tests(gpu_tests PREFIX gpu. SOURCES ${machine_tests} block_maximum_test.cu faults_test.cpp tensor_probe_test.cpp
          LIBRARIES test_support samebits_tensor_probe samebits_kernels)
target_compile_definitions(gpu_tests PRIVATE SAMEBITS_TEST_ON_GPU)
install(TARGETS gpu_tests faulty_target DESTINATION libexec/samebits/tests COMPONENT gpu_tests EXCLUDE_FROM_ALL)

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME Library.Installs
         COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component kernels --prefix ${prefix})
add_test(NAME Library.LinksWithoutTheHarness
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer consumer-build
                 --build-generator ${CMAKE_GENERATOR}
                 --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/..
                 --test-command consumer)
set_tests_properties(Library.Installs PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(Library.LinksWithoutTheHarness PROPERTIES FIXTURES_REQUIRED installed)
