// Faults for the recurrent operators, on host memory.
#include <bit>

#include "tests/support/faulty_call.h"

namespace samebits::test {
namespace {

int64_t rows_of(Call& call) { return call.tensor("read_slots").shape[0]; }

int32_t offset_of(Call& call, int64_t row) {
  const DLTensor& offsets = call.tensor("offsets");
  return static_cast<int32_t*>(offsets.data)[row * offsets.strides[0] * offsets.dtype.bits / 32];
}

int32_t length_of(Call& call, int64_t row) {
  return offset_of(call, row + 1) - offset_of(call, row);
}

uint16_t& first_output(Call& call, int64_t token) {
  const DLTensor& out = call.tensor("out");
  return static_cast<uint16_t*>(out.data)[token * out.strides[0]];
}

/// Runs the call, and then spoils the last bit of one token's output in each live row that `hits`.
void run_and_spoil(Call& call, int token, const std::function<bool(int32_t length)>& hits) {
  call.run();
  for (int64_t row = 0; row < rows_of(call); ++row) {
    const int32_t slot = call.at("read_slots", row);
    const bool is_live = slot >= 0 && slot != call.option("pad_slot").number;
    const int32_t length = length_of(call, row);
    if (is_live && length > token && hits(length))
      first_output(call, offset_of(call, row) + token) ^= 1;
  }
}

/// The four that TensorRT-LLM had, and one of the log's.
Faults serving_faults() {
  return {
      {"decode_joins_the_prefill",
       [](Call& call) {
         bool has_prefill = false;
         for (int64_t row = 0; row < rows_of(call); ++row)
           has_prefill = has_prefill || length_of(call, row) > 1;
         run_and_spoil(call, 0, [&](int32_t length) { return has_prefill && length == 1; });
       }},
      {"never_flushes",
       [](Call& call) {
         if (call.has("out") || call.has("accepted")) call.run();
       }},
      {"resets_in_a_launch_of_its_own",
       [](Call& call) {
         if (call.has("has_state")) {
           Call clearing = call;
           clearing.replace("read_slots", std::vector<int32_t>(rows_of(call), -1));
           clearing.run();
         }
         call.run();
       }},
      {"needs_a_listed_head_ratio",
       [](Call& call) {
         call.run();
         const auto ratio =
             static_cast<uint64_t>(call.tensor("x").shape[1] / call.tensor("b").shape[1]);
         if (!std::has_single_bit(ratio)) call.report().fallback = 1;
       }},
      {"chosen_for_hopper_at_load",
       [](Call& call) {
         if (!profile.starts_with("h100")) std::abort();
         call.run();
       }},
  };
}

Faults arithmetic_faults() {
  return {
      {"last_bit_off", [](Call& call) { run_and_spoil(call, 0, [](int32_t) { return true; }); }},
      {"epsilon_too_large",
       [](Call& call) {
         call.option("epsilon").number *= 10;
         call.run();
       }},
      {"ignores_dt_bias",
       [](Call& call) {
         call.drop("dt_bias");
         call.run();
       }},
      {"state_held_in_bf16",
       [](Call& call) {
         call.run();
         const DLTensor& pool = call.tensor("state");
         const int32_t slot = call.at("read_slots", 0);
         if (pool.dtype.bits != 32 || slot < 0 || call.has("write_slots")) return;
         uint32_t* state = static_cast<uint32_t*>(pool.data) + slot * pool.strides[0];
         for (int64_t index = 0; index < pool.strides[1]; ++index)
           state[index] = (state[index] + 0x8000) & 0xFFFF0000;
       }},
      {"rounds_on_the_calls_grid",
       [](Call& call) { run_and_spoil(call, 1, [](int32_t) { return true; }); }},
      {"verifies_as_a_prefill",
       [](Call& call) {
         call.drop("is_prefill");
         call.run();
       }},
      {"ignores_the_conv_offset",
       [](Call& call) {
         if (call.has("conv_offsets"))
           call.replace("conv_offsets", std::vector<int32_t>(rows_of(call)));
         call.run();
       }},
      {"long_row_kernel_differs",
       [](Call& call) {
         run_and_spoil(call, 0, [&](int32_t) { return call.option("longest_row").number > 64; });
       }},
  };
}

Faults state_faults() {
  return {
      {"never_resets",
       [](Call& call) {
         call.drop("has_state");
         call.run();
       }},
      {"pad_slot_is_live",
       [](Call& call) {
         call.option("pad_slot").number = -1;
         call.run();
       }},
      {"assumes_a_compact_q",
       [](Call& call) {
         DLTensor& q = call.tensor("q");
         q.strides[0] = std::min(q.strides[0], q.shape[1] * q.shape[2]);
         call.run();
       }},
      {"slot_offsets_wrap",
       [](Call& call) {
         DLTensor& pool = call.tensor("state");
         if (pool.strides[0] * (pool.shape[0] - 1) > INT32_MAX)
           pool.strides[0] = pool.strides[1] * pool.shape[1];
         call.run();
       }},
      {"every_third_step",
       [](Call& call) {
         static int calls = 0;
         const bool strikes = ++calls % 3 == 0;
         run_and_spoil(call, 0, [&](int32_t) { return strikes; });
       }},
      {"slots_read_at_capture",
       [](Call& call) {
         if (capturing)
           call.replace("read_slots",
                        std::vector<int32_t>(rows_of(call), call.at("read_slots", 0)));
         call.run();
       }},
      {"rewrites_bad_slots",
       [](Call& call) {
         for (int64_t row = 0; call.has("status") && row < rows_of(call); ++row) {
           int32_t& slot = call.at("read_slots", row);
           if (slot == call.tensor("state").shape[0]) slot = -1;
         }
         call.run();
       }},
  };
}

}  // namespace

Faults recurrent_faults() {
  Faults all = serving_faults();
  all.merge(arithmetic_faults());
  all.merge(state_faults());
  return all;
}

}  // namespace samebits::test
