// The top-K part of a target's contract.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "properties/format/fields.h"
#include "properties/target/contract.h"
#include "samebits/topk.h"

namespace samebits {

constexpr auto names_of(TopkEngine /*tag*/) {
  return std::to_array<std::string_view>(
      {"auto", "radix", "self_sampling", "hinted", "block_skipping"});
}

namespace harness::topk {

inline constexpr const char* kDecode = "topk_decode";
inline constexpr const char* kPrefill = "topk_prefill";
inline constexpr const char* kBlockMaxima = "topk_block_maxima";

/// TensorRT-LLM's options, as calls, the command line and Python name them.
inline constexpr std::array kSwitchNames = {"enable_heuristic_topk", "use_self_sampling_topk",
                                            "use_gvr_emission"};

/// `setting(name)` gives each switch as an optional bool. `engine` stands if none is set.
template <class Setting>
TopkEngine engine_from(TopkEngine engine, bool is_decode, Setting setting) {
  const TopkSwitches switches = {setting(kSwitchNames[0]), setting(kSwitchNames[1]),
                                 setting(kSwitchNames[2])};
  const TopkEngine switched = is_decode ? switches.decode_engine() : switches.prefill_engine();
  return switched == TopkEngine::kAuto ? engine : switched;
}

/// A shape next to which the target changes its plan.
struct Edge {
  std::string profile;
  int k = 0;
  int rows = 0;
  int length = 0;

  auto operator<=>(const Edge&) const = default;
};

enum class Ties : uint8_t { kAny, kLowest };
enum class NanRule : uint8_t { kHighest, kLowest, kNever };
enum class Order : uint8_t { kRepeatable, kAny };

constexpr auto names_of(Ties /*tag*/) { return std::to_array<std::string_view>({"any", "lowest"}); }
constexpr auto names_of(NanRule /*tag*/) {
  return std::to_array<std::string_view>({"highest", "lowest", "never"});
}
constexpr auto names_of(Order /*tag*/) {
  return std::to_array<std::string_view>({"repeatable", "any"});
}

struct Takes {
  std::vector<DType> dtypes = {DType::kF32};
  int max_k = kTopkMaxK;
  int max_width = kTopkMaxWidth;
  std::vector<TopkEngine> engines = {TopkEngine::kAuto};
  bool per_row_lengths = false;
  bool strided = false;
  bool extras = false;
  bool makes_maxima = false;
  std::vector<Edge> edges = {};
  std::vector<int> capacities = {};  ///< Of the target's candidate buffers.

  std::vector<int> ks = {};  ///< Empty for any.
  bool drafts = true;
  bool compression = true;
  Ties ties = Ties::kAny;
  NanRule nan = NanRule::kHighest;
  Order order = Order::kRepeatable;
  /// What generated cases keep to, though the target takes more. As is the next, if it is not 0.
  std::vector<int> usual_ks = {};
  int usual_ratio = 0;

  [[nodiscard]] const std::vector<int>& drawn_ks() const {
    return usual_ks.empty() ? ks : usual_ks;
  }
  [[nodiscard]] bool hints() const { return contains(engines, TopkEngine::kHinted); }
  [[nodiscard]] bool maxima() const { return contains(engines, TopkEngine::kBlockSkipping); }
};

void describe(Fields& fields, Takes& takes);
Takes takes_of(const Contract& contract, const std::string& op);

}  // namespace harness::topk
}  // namespace samebits
