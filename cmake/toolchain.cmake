# Languages, GPU architectures, and the flags that the same-bits promise depends on.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}; allowed: 16 or later")
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(SAMEBITS_CACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DIR=${PROJECT_SOURCE_DIR}/build/ccache CCACHE_DEPEND=1 ccache)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

if(SAMEBITS_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(STATUS "No CUDA toolkit: building the emulator target alone")
    set(SAMEBITS_CUDA OFF)
  endif()
endif()

if(SAMEBITS_CUDA)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE local_gpus ERROR_QUIET)
    set(architecture 90)
    if(local_gpus MATCHES "^([89]|[1-9][0-9])\\.([0-9])")
      set(architecture ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
    endif()
    string(REGEX REPLACE "^90$" "90a" architecture ${architecture})
    set(CMAKE_CUDA_ARCHITECTURES ${architecture}-real)
  endif()
  enable_language(CUDA)
  # nvcc may need an older GCC, whose C++ runtime must not take the place of ours in a link.
  list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/gcc/")
  set(CMAKE_CUDA_STANDARD 20)  # The newest that nvcc 13.0 has.
  set(CMAKE_CUDA_EXTENSIONS OFF)
  find_package(CUDAToolkit 12.0 REQUIRED)
  message(STATUS "GPU architectures: ${CMAKE_CUDA_ARCHITECTURES}")
endif()

include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;-Xcompiler=-ffp-contract=off>")

# For host code that computes as the kernels do. A software fma is exact too, but 39 times slower.
add_library(samebits_host_math INTERFACE)
target_compile_options(samebits_host_math INTERFACE -fno-trapping-math -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(samebits_host_math INTERFACE -mfma)
endif()

# Has the host compiler build .cu files, for the targets of the calling directory.
function(compile_for_host)
  list(FILTER ARGN INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
endfunction()
