# What both sides of the target ABI use.
add_library(samebits_formats STATIC format/fields.cpp format/json.cpp target/contract.cpp
                                   recurrent/takes.cpp topk/takes.cpp)
target_include_directories(samebits_formats PUBLIC include)
target_link_libraries(samebits_formats PUBLIC samebits_headers fmt::fmt-header-only nlohmann_json::nlohmann_json)

set(thrust_sources memory/buffer.cu memory/elements.cu recurrent/values.cu topk/scores.cu)
add_library(samebits_properties STATIC
  ${thrust_sources}
  parallel.cpp
  case/breeding.cpp case/case.cpp case/counterpart.cpp case/families.cpp case/frame.cpp case/live_call.cpp case/model.cpp
  case/picture.cpp case/refusals.cpp case/transcript.cpp case/trial.cpp case/verdict.cpp
  format/files.cpp format/safetensors.cpp
  memory/comb.cpp memory/host_space.cpp memory/space.cpp memory/view.cpp
    recurrent/adapt.cpp recurrent/breeding.cpp recurrent/features.cpp recurrent/benchmarks.cpp recurrent/check_answers.cpp recurrent/check_batching.cpp
  recurrent/check_deferred.cpp recurrent/check_dispatch.cpp recurrent/check_history.cpp recurrent/check_memory.cpp
  recurrent/check_refusals.cpp recurrent/engine.cpp recurrent/family.cpp recurrent/generate.cpp
  recurrent/generate_history.cpp recurrent/history.cpp recurrent/models.cpp recurrent/mutate.cpp recurrent/operands.cpp
    recurrent/mistakes.cpp recurrent/recording.cpp recurrent/saved_call.cpp recurrent/saved_rows.cpp
  recurrent/questions.cpp recurrent/schedule.cpp recurrent/shrink.cpp recurrent/spec.cpp
  recurrent/spec_json.cpp recurrent/storage.cpp recurrent/subject.cpp
  run/board.cpp run/boundary.cpp run/channel.cpp run/finding.cpp run/jobs.cpp run/known.cpp
  run/minimize.cpp run/pass.cpp run/process.cpp run/report_json.cpp
  run/report_junit.cpp run/report_text.cpp run/serve.cpp run/worker.cpp run/worker_process.cpp
  target/target.cpp
    topk/adapt.cpp topk/breeding.cpp topk/features.cpp topk/answers.cpp topk/batch.cpp topk/benchmarks.cpp topk/call.cpp topk/check_answers.cpp
  topk/check_batching.cpp topk/check_engines.cpp topk/check_extras.cpp topk/extras.cpp topk/check_history.cpp topk/check_memory.cpp
  topk/check_refusals.cpp topk/family.cpp topk/generate.cpp topk/generate_scores.cpp
  topk/mutate.cpp topk/recording.cpp topk/shrink.cpp topk/spec.cpp topk/spec_json.cpp topk/subject.cpp)
target_link_libraries(samebits_properties
  PUBLIC samebits_formats samebits_oracles rapidcheck Boost::headers
  PRIVATE ${PUGIXML_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
if(SAMEBITS_CUDA)
  target_sources(samebits_properties PRIVATE memory/cuda_memory.cpp memory/cuda_space.cpp)
  target_link_libraries(samebits_properties PUBLIC CUDA::cudart_static)
else()
  target_sources(samebits_properties PRIVATE memory/no_cuda_space.cpp)
  compile_for_host(${thrust_sources})
endif()

if(SAMEBITS_INSTRUMENT STREQUAL "address")
  # The readers, which tests/fuzz/readers.cpp fuzzes.
  set_source_files_properties(case/case.cpp format/fields.cpp format/json.cpp format/safetensors.cpp
        recurrent/recording.cpp recurrent/spec.cpp recurrent/spec_json.cpp topk/recording.cpp topk/spec.cpp topk/spec_json.cpp
    PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()

add_library(samebits_adapters OBJECT builtin/call_reader.cpp builtin/recurrent_adapter.cpp
                                     builtin/topk_adapter.cpp builtin/topk_edges.cpp)
target_link_libraries(samebits_adapters PUBLIC samebits_formats)

function(add_builtin_target name machine kernels)
  add_samebits_target(target_${name} targets/${name}.so builtin/entry.cpp builtin/${machine}_machine.cpp)
  target_link_libraries(target_${name} PRIVATE samebits_adapters ${kernels})
  set_property(GLOBAL APPEND PROPERTY SAMEBITS_BUILTIN_TARGETS target_${name})
endfunction()

add_builtin_target(emulator emulator samebits_kernels_emulated)
if(SAMEBITS_CUDA)
  add_library(samebits_tensor_probe STATIC builtin/tensor_probe.cu)
  target_link_libraries(samebits_tensor_probe PUBLIC samebits_headers samebits_tensor_core)
  add_builtin_target(cuda cuda "samebits_tensor_probe;samebits_kernels")
  add_builtin_target(cuda-probed cuda "samebits_tensor_probe;samebits_kernels_probed")
endif()

install(DIRECTORY include/ TYPE INCLUDE COMPONENT harness)
