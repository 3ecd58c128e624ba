add_library(samebits_oracles STATIC topk.cpp)
