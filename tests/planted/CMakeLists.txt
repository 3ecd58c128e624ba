# Each patch becomes an emulator target, planted/NAME.so, which is built only on request. It compiles
# the patched file and one operator's kernels. The rest comes from the sound library.
set(kernels_of_topk_decode topk/kernel.cu)
set(kernels_of_topk_prefill topk/kernel.cu)
set(kernels_of_conv1d recurrent/conv.cu)
set(kernels_of_gated_norm recurrent/norm.cu)
set(kernels_of_gdn recurrent/gdn.cu)
set(kernels_of_mamba2 recurrent/mamba2.cu)
set(kernels_of_gdn_layer recurrent/fused.cu)
set(kernels_of_mamba2_layer recurrent/fused.cu)

add_library(planted_entry OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/properties/builtin/entry.cpp
                                 ${PROJECT_SOURCE_DIR}/properties/builtin/emulator_machine.cpp)
target_link_libraries(planted_entry PUBLIC samebits_formats samebits_kernels_emulated)

file(GLOB patches CONFIGURE_DEPENDS *.patch)
file(GLOB_RECURSE originals ${PROJECT_SOURCE_DIR}/kernels/*)
foreach(patch IN LISTS patches)
  cmake_path(GET patch STEM name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patch})
  file(READ ${patch} text)
  string(REGEX MATCH "Operator: ([a-z0-9_]+)" unused "${text}")
  set(sources ${kernels_of_${CMAKE_MATCH_1}})
  if(text MATCHES "\\+\\+\\+ b/kernels/([a-z0-9_/]+\\.(cpp|cu))\n")
    # A fault in a launcher or in one kernel file needs no other file compiled.
    set(sources ${CMAKE_MATCH_1})
  elseif(text MATCHES "b/kernels/chunked/")
    list(TRANSFORM sources REPLACE recurrent/ chunked/)
  elseif(text MATCHES "b/kernels/recurrent/([a-z0-9]+)_rule")
    list(APPEND sources chunked/${CMAKE_MATCH_1}.cu)
  endif()

  set(tree ${CMAKE_CURRENT_BINARY_DIR}/${name})
  list(TRANSFORM sources PREPEND ${tree}/kernels/)
  add_custom_command(OUTPUT ${sources} DEPENDS ${patch} ${originals} COMMENT "Planting ${name}"
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/kernels ${tree}/kernels
    COMMAND patch --quiet --fuzz=0 --no-backup-if-mismatch -p1 -d ${tree} -i ${patch})
  compile_for_host(${sources})
  add_samebits_target(planted-${name} planted/${name}.so EXCLUDE_FROM_ALL ${sources})
  target_include_directories(planted-${name} BEFORE PRIVATE ${tree})
  target_compile_options(planted-${name} PRIVATE -fno-strict-aliasing -Wno-psabi -w)
  target_link_libraries(planted-${name} PRIVATE planted_entry samebits_adapters samebits_host_math)

  add_test(NAME PlantedPatch.StillApplies/${name}
           COMMAND patch --dry-run --fuzz=0 -p1 -d ${PROJECT_SOURCE_DIR} -i ${patch})
endforeach()
