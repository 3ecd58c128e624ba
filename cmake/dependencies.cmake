# The harness's libraries. All are linked statically, so that a build can be copied to a GPU node.
find_package(rapidcheck QUIET)
if(NOT rapidcheck_FOUND)
  message(FATAL_ERROR "The harness needs system packages. On Debian, `ci/setup build` in a clone installs them.")
endif()
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context program_options)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# A node's own C++ runtime, which Python may have loaded first, is often older than the compiler's.
if(NOT SAMEBITS_INSTRUMENT)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()

find_package(Threads REQUIRED)
find_library(PUGIXML_LIBRARY libpugixml.a REQUIRED)
file(GLOB clang_runtimes /usr/lib/llvm-*/lib/clang/*/lib/linux)
list(SORT clang_runtimes COMPARE NATURAL ORDER DESCENDING)
find_library(LIBFUZZER_LIBRARY libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
             HINTS ${clang_runtimes} REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
include_directories(SYSTEM ${DLPACK_INCLUDE_DIR} ${RANDOM123_INCLUDE_DIR})

if(NOT SAMEBITS_CUDA)
  find_path(THRUST_INCLUDE_DIR thrust/for_each.h REQUIRED)
  include_directories(SYSTEM ${THRUST_INCLUDE_DIR})
  add_compile_definitions(THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP)
endif()

# A library that the harness can load: it exports samebits_target and nothing else.
function(add_samebits_target name file)
  add_library(${name} MODULE ${ARGN})
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file STEM stem)
  set_target_properties(${name} PROPERTIES PREFIX "" OUTPUT_NAME ${stem}
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/target.map)
endfunction()
