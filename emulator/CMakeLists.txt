add_library(samebits_emulator STATIC bulk.cpp cluster.cpp device.cpp edges.cpp fiber.cpp launch.cpp matrix.cpp)
target_link_libraries(samebits_emulator PUBLIC samebits_headers PRIVATE Boost::context samebits_tensor_core)
set_source_files_properties(matrix.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")

compile_for_host(${SAMEBITS_KERNEL_SOURCES})
add_library(samebits_kernels_emulated STATIC ${SAMEBITS_KERNEL_SOURCES})
target_compile_definitions(samebits_kernels_emulated PUBLIC SAMEBITS_PROBES)
# Kernels view shared memory as several types, as nvcc lets them.
target_compile_options(samebits_kernels_emulated PRIVATE -fno-strict-aliasing -Wno-psabi)
if(NOT SAMEBITS_INSTRUMENT)
  target_compile_options(samebits_kernels_emulated PRIVATE $<$<CONFIG:Release>:-O3>)
endif()
target_compile_options(samebits_kernels_emulated PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fsanitize-coverage=inline-bool-flag>)
target_link_libraries(samebits_kernels_emulated PUBLIC samebits_emulator PRIVATE samebits_host_math samebits_instrumented)
target_link_libraries(samebits_emulator INTERFACE samebits_kernels_emulated)
# With symbols that nothing else can replace, the compiler inlines across the shared library.
set_target_properties(samebits_emulator samebits_kernels_emulated PROPERTIES CXX_VISIBILITY_PRESET hidden)
