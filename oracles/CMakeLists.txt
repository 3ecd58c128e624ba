add_library(samebits_oracles STATIC recurrent_exact.cpp recurrent_reference.cpp topk.cpp)
target_link_libraries(samebits_oracles PUBLIC samebits_headers PRIVATE samebits_host_math)
target_compile_options(samebits_oracles PRIVATE -O3 -fno-semantic-interposition)
