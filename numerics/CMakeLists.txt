# Every other number rule is a header. This one is built alone, since most of the time of the
# emulator and the exact oracle is spent in it, and sanitizers would make it sixty times slower.
add_library(samebits_tensor_core STATIC tensor_core.cpp tensor_probe.cpp)
target_link_libraries(samebits_tensor_core PRIVATE samebits_host_math)
target_compile_options(samebits_tensor_core PRIVATE -O3 -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
set_target_properties(samebits_tensor_core PROPERTIES CXX_VISIBILITY_PRESET hidden)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(samebits_tensor_core PRIVATE -mavx2)
endif()
