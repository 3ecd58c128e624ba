// The target that $SOUND_TARGET names, with the fault that $FAULT names planted in front of it.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/support/faulty_call.h"

namespace samebits::test {
namespace {

/// Asks the driver itself, so that this file builds with no toolkit.
bool is_captured_by_cuda(void* stream) {
  static void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  int status = 0;
  reinterpret_cast<int (*)(void*, int*)>(dlsym(driver, "cuStreamIsCapturing"))(stream, &status);
  return status != 0;
}

Faults wrong_answers() {
  return {
      {"unordered",
       [](Call& call) {
         call.run();
         call.swap_first_two(0);
       }},
      {"drops_the_tail",
       [](Call& call) {
         if (call.is_decode()) call.width() = std::min<int64_t>(call.width(), 4096);
         call.run();
       }},
      {"repeats_an_index",
       [](Call& call) {
         call.run();
         if (call.k() > 1 && call.at("out", 0, 1) >= 0) call.at("out", 0, 1) = call.at("out", 0, 0);
       }},
      {"depends_on_batch_size",
       [](Call& call) {
         call.run();
         if (call.rows() > 3) call.swap_first_two(0);
       }},
      {"reuses_the_last_token",
       [](Call& call) {
         call.run();
         for (int64_t row = 1; row < call.rows() && !call.is_decode(); ++row) {
           if (call.at("row_ends", row) != call.at("row_ends", row - 1) + 1) continue;
           call.at("out", row, call.k() - 1) = call.at("out", row - 1, call.k() - 1);
         }
       }},
      {"drafts_see_the_future",
       [](Call& call) {
         if (call.is_decode()) call.replace("seq_lens", call.lengths(call.rows()));
         call.run();
       }},
      {"ignores_the_page_stride",
       [](Call& call) {
         if (call.has("page_table")) call.option("page_stride").number = 0;
         call.run();
       }},
      {"trusts_hints",
       [](Call& call) {
         call.run();
         if (call.has("hints")) call.at("out", 0, 0) = call.at("hints", 0, 0);
       }},
  };
}

Faults memory_faults() {
  return {
      {"writes_past_the_row",
       [](Call& call) {
         call.run();
         call.at("out", call.rows() - 1, call.k()) = 0;
       }},
      {"writes_to_an_input",
       [](Call& call) {
         call.run();
         call.at(call.is_decode() ? "seq_lens" : "row_ends", 0) ^= 1;
       }},
      {"overruns_the_workspace",
       [](Call& call) {
         call.run();
         call.workspace()[64] = 0;
       }},
      {"skips_the_padding",
       [](Call& call) {
         int32_t& last = call.at("out", 0, call.k() - 1);
         const int32_t before = last;
         call.run();
         if (last == -1) last = before;
       }},
      {"needs_a_clean_workspace",
       [](Call& call) {
         call.run();
         if (call.workspace()[0] != 0) call.swap_first_two(0);
       }},
      {"width_as_stride",
       [](Call& call) {
         int64_t& stride = call.tensor("logits").strides[0];
         stride = std::min(stride, call.width());
         call.run();
       }},
      {"offsets_wrap",
       [](Call& call) {
         int64_t& stride = call.tensor("logits").strides[0];
         if (stride * (call.rows() - 1) > UINT32_MAX) stride = 0;
         call.run();
       }},
  };
}

Faults history_faults() {
  return {
      {"every_third_call",
       [](Call& call) {
         static int calls = 0;
         call.run();
         if (++calls % 3 == 0) call.at("out", 0, 0) = calls;
       }},
      {"only_once_a_process",
       [](Call& call) {
         static int calls = 0;
         call.run();
         if (++calls == 30) call.at("out", 0, 0) = -5;
       }},
      {"lengths_read_at_capture",
       [](Call& call) {
         if (capturing && call.is_decode())
           call.replace("seq_lens", call.lengths(call.tensor("seq_lens").shape[0]));
         call.run();
       }},
      {"narrow_under_capture",
       [](Call& call) {
         if (is_captured_by_cuda(call.stream())) call.width() /= 2;
         call.run();
       }},
  };
}

Faults dispatch_faults() {
  return {
      {"always_radix",
       [](Call& call) {
         call.option("engine").text = "radix";
         call.run();
       }},
      {"silent_fallback",
       [](Call& call) {
         call.run();
         call.report().fallback = 0;
       }},
      {"refuses_odd_widths",
       [](Call& call) {
         if (call.width() % 2 == 1) call.width() = -1;
         call.run();
       }},
      {"accepts_ratio_zero",
       [](Call& call) {
         if (call.is_decode() && call.option("compress_ratio").number == 0)
           call.option("compress_ratio").number = 1;
         call.run();
       }},
      {"vague_refusals",
       [](Call& call) {
         if (call.run() == SAMEBITS_REFUSED)
           std::snprintf(call.report().message, 16, "bad\x01\xff input");
       }},
      {"never_sets_status",
       [](Call& call) {
         call.run();
         if (call.has("status")) call.at("status", 0) = 0;
       }},
  };
}

/// Each strikes only on wide rows, so that a run also has cases to go on with.
Faults deaths() {
  const auto when_wide = [](const std::function<void(Call&)>& strike) {
    return [strike](Call& call) {
      if (call.tensor("logits").ndim == 2 && call.width() > 30000 && call.width() < 50000)
        strike(call);
      call.run();
    };
  };
  return {
      {"crashes", when_wide([](Call&) {
         std::fputs("last words\n", stderr);
         std::abort();
       })},
      {"exits", when_wide([](Call&) { _exit(0); })},
      {"hangs", when_wide([](Call&) { pause(); })},
      {"is_killed", when_wide([](Call&) { std::raise(SIGKILL); })},
      {"wild_stride",
       when_wide([](Call& call) { call.tensor("logits").strides[0] = int64_t{1} << 37; })},
  };
}

int run(const SamebitsCall* raw, SamebitsReport* report) {
  static const auto fault = [] {
    Faults all;
    for (Faults some : {wrong_answers(), memory_faults(), history_faults(), dispatch_faults(),
                        deaths(), campaign_faults(), recurrent_faults()}) {
      all.merge(some);
    }
    return all.at(std::getenv("FAULT"));
  }();
  if (raw->op == std::string("commit")) return sound().run(raw, report);
  Call call(*raw, *report);
  fault(call);
  return call.code();
}

const char* contract() {
  if (access(kSickFile, F_OK) == 0) return R"({"unavailable": "the device fell off the bus"})";
  if (std::getenv("SHARES_PROCESS") == nullptr) return sound().contract();
  static const std::string json =
      R"({"shares_process": true, )" + std::string(std::strchr(sound().contract(), '{') + 1);
  return json.c_str();
}

SamebitsTarget make_target() {
  SamebitsTarget target = sound();
  target.contract = contract;
  target.run = run;
  target.plan = [](const SamebitsCall* call, SamebitsReport* report) {
    const int code = sound().plan != nullptr ? sound().plan(call, report) : SAMEBITS_OK;
    if (std::string_view(call->op).starts_with("topk")) report->workspace_bytes = 64;
    return code;
  };
  if (target.begin_capture != nullptr) {
    target.begin_capture = [] {
      capturing = true;
      sound().begin_capture();
    };
    target.set_machine = [](const char* name, uint64_t seed) {
      profile = name;
      sound().set_machine(name, seed);
    };
    target.end_capture = [] {
      capturing = false;
      return sound().end_capture();
    };
  }
  return target;
}

}  // namespace
}  // namespace samebits::test

const SamebitsTarget* samebits_target() {
  static const SamebitsTarget target = samebits::test::make_target();
  return &target;
}
