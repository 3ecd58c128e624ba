# `address` covers every file. `thread` and `coverage` cover only the targets that link
# samebits_instrumented: the kernels on the emulator.
add_library(samebits_instrumented INTERFACE)

if(SAMEBITS_INSTRUMENT STREQUAL "address")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(SAMEBITS_ASAN _GLIBCXX_ASSERTIONS)
elseif(SAMEBITS_INSTRUMENT STREQUAL "thread")
  target_compile_options(samebits_instrumented INTERFACE -fsanitize=thread)
  target_link_options(samebits_instrumented INTERFACE -fsanitize=thread)
  add_compile_definitions(SAMEBITS_TSAN)
elseif(SAMEBITS_INSTRUMENT STREQUAL "coverage")
  target_compile_options(samebits_instrumented INTERFACE -fprofile-instr-generate -fcoverage-mapping)
  target_link_options(samebits_instrumented INTERFACE -fprofile-instr-generate)
elseif(SAMEBITS_INSTRUMENT)
  message(FATAL_ERROR "SAMEBITS_INSTRUMENT is ${SAMEBITS_INSTRUMENT}; allowed: address, thread, coverage")
endif()
