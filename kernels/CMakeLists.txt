include(GNUInstallDirs)

# The same files make the shipped library, the probed one and the emulator's.
set(sources argument_check.cpp status.cpp
  chunked/gdn.cu chunked/mamba2.cu chunked/plan.cpp
  recurrent/call_check.cpp recurrent/commit.cu recurrent/conv.cu recurrent/fused.cu recurrent/gdn.cu
  recurrent/layers.cpp recurrent/limits.cpp recurrent/log.cu recurrent/mamba2.cu recurrent/norm.cu
  recurrent/plan.cpp recurrent/stages.cpp
  topk/kernel.cu topk/launcher.cpp topk/plan.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(SAMEBITS_KERNEL_SOURCES ${sources} PARENT_SCOPE)

add_library(samebits_headers INTERFACE)
target_include_directories(samebits_headers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(samebits_headers INTERFACE cxx_std_20)

if(NOT SAMEBITS_CUDA)
  return()
endif()

function(add_kernel_library name)
  add_library(${name} STATIC ${sources} simt/cuda_launch.cpp simt/witness.cu)
  target_link_libraries(${name} PUBLIC samebits_headers CUDA::cudart_static)
endfunction()

add_kernel_library(samebits_kernels)
add_library(samebits::kernels ALIAS samebits_kernels)
set_target_properties(samebits_kernels PROPERTIES EXPORT_NAME kernels OUTPUT_NAME samebits)

if(SAMEBITS_HARNESS)
  add_kernel_library(samebits_kernels_probed)
  target_compile_definitions(samebits_kernels_probed PUBLIC SAMEBITS_PROBES)
endif()

install(TARGETS samebits_kernels samebits_headers EXPORT samebits-targets COMPONENT kernels)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT kernels)
install(EXPORT samebits-targets NAMESPACE samebits:: COMPONENT kernels
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/samebits)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/samebits-config.cmake COMPONENT kernels
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/samebits)
