// The top-K part of a target's contract.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "properties/format/fields.h"
#include "samebits/topk.h"

namespace samebits {

constexpr auto names_of(TopkEngine /*tag*/) {
  return std::to_array<std::string_view>({"auto", "radix", "self_sampling", "hinted"});
}

namespace harness::topk {

inline constexpr const char* kDecode = "topk_decode";
inline constexpr const char* kPrefill = "topk_prefill";

/// A shape next to which the target changes its plan.
struct Edge {
  std::string profile;
  int k = 0;
  int rows = 0;
  int length = 0;

  auto operator<=>(const Edge&) const = default;
};

struct Takes {
  std::vector<DType> dtypes = {DType::kF32};
  int max_k = kTopkMaxK;
  int max_width = kTopkMaxWidth;
  std::vector<TopkEngine> engines = {TopkEngine::kAuto};
  bool per_row_lengths = false;
  bool strided = false;
  std::vector<Edge> edges = {};
  std::vector<int> capacities = {};  ///< Of the target's candidate buffers.

  [[nodiscard]] bool hints() const { return contains(engines, TopkEngine::kHinted); }
};

void describe(Fields& fields, Takes& takes);

}  // namespace harness::topk
}  // namespace samebits
