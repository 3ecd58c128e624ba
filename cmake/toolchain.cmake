# Languages, GPU architectures, and the flags that the same-bits promise depends on.
set(CMAKE_CXX_STANDARD 20)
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
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  # Debian 12's CMake is one patch release short of knowing this flag.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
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
