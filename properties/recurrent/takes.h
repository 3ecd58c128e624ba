// The recurrent operators' part of a target's contract.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "properties/format/fields.h"
#include "samebits/recurrent.h"

namespace samebits {

constexpr auto names_of(Numerics /*tag*/) { return std::to_array<std::string_view>({"recurrent"}); }

namespace harness::recurrent {

enum class Op : uint8_t { kConv1d, kGdn, kMamba2, kGatedNorm, kGdnLayer, kMamba2Layer };

constexpr auto names_of(Op /*tag*/) {
  return std::to_array<std::string_view>(
      {"conv1d", "gdn", "mamba2", "gated_norm", "gdn_layer", "mamba2_layer"});
}

/// `name` is one of the names above.
Op op_named(std::string_view name);
std::vector<std::string> op_names();

/// The call that follows a verify step whose snapshots went to a second pool.
inline constexpr const char* kCommit = "commit";

/// What a target may take beyond the usual call: compact tensors, offsets and slots.
enum class Feature : uint8_t {
  kStrided,
  kReset,       ///< `has_state`
  kPadding,     ///< Inactive and empty rows, and tokens that belong to no row.
  kWriteSlots,  ///< With `is_prefill`.
  kSnapshots,   ///< In the state pool, with `write_slots`.
  kCommit,      ///< Snapshots in a second pool.
  kConvWindow,  ///< `conv_slots` and `conv_offsets`
  kOptions,     ///< Anything but a case's default options.
  kSplitAnywhere,
};

constexpr auto names_of(Feature /*tag*/) {
  return std::to_array<std::string_view>({"strided", "reset", "padding", "write_slots", "snapshots",
                                          "commit", "conv_window", "options", "split_anywhere"});
}

struct Takes {
  std::vector<DType> dtypes = {DType::kBF16};
  std::vector<DType> state_dtypes = {DType::kF32};
  std::vector<int> key_dims = {};  ///< Empty for any, as is the next.
  std::vector<int> value_dims = {};
  std::vector<Feature> features = {};
  /// The narrowest type that products' operands are rounded to. It sets the error budget.
  DType working_dtype = DType::kF32;
  /// With these, and compact tensors, `route` allows no fallback.
  std::vector<int> fast_key_dims = {};

  [[nodiscard]] bool has(Feature feature) const { return contains(features, feature); }
};

void describe(Fields& fields, Takes& takes);

}  // namespace harness::recurrent
}  // namespace samebits
