// The recurrent operators' part of a target's contract.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "properties/format/fields.h"
#include "properties/target/contract.h"
#include "samebits/recurrent.h"

namespace samebits {

constexpr auto names_of(Numerics /*tag*/) {
  return std::to_array<std::string_view>({"recurrent", "chunked"});
}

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
/// The calls that go with a log.
inline constexpr const char* kAccept = "accept";
inline constexpr const char* kFlush = "flush";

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
  kChunked,  ///< Both kinds of `numerics`.
  kLog,      ///< With `is_verify`, `accept` and `flush`.
};

constexpr auto names_of(Feature /*tag*/) {
  return std::to_array<std::string_view>({"strided", "reset", "padding", "write_slots", "snapshots",
                                          "commit", "conv_window", "options", "split_anywhere",
                                          "chunked", "log"});
}

/// What the operator computes.
struct Options {
  static constexpr double kNoLimit = std::numeric_limits<float>::max();

  Numerics numerics = Numerics::kRecurrent;
  bool conv_bias = true;
  bool silu = true;
  bool l2_norm = true;
  bool prepared_gates = false;  ///< GDN takes no a_log, and Mamba2 applies no softplus.
  bool double_beta = false;
  double scale = 0;
  bool dt_bias = true;
  bool d = true;
  bool z = false;
  double dt_min = -kNoLimit;
  double dt_max = kNoLimit;
  bool gate_first = false;
  bool shared_norm_weight = true;
  double epsilon = 0;  ///< 0 for that of the models which gate in this order.

  bool operator==(const Options&) const = default;
};

struct Shape {
  int heads = 1;
  int groups = 1;
  int value_dim = 0;
  int key_dim = 128;
  int width = 4;

  bool operator==(const Shape&) const = default;
};

enum class StateLayout : uint8_t { kVK, kKV };
enum class Gates : uint8_t { kAsOptions, kRaw, kPrepared, kDecay };
enum class PadOutput : uint8_t { kZero, kAny };

constexpr auto names_of(StateLayout /*tag*/) {
  return std::to_array<std::string_view>({"vk", "kv"});
}
constexpr auto names_of(Gates /*tag*/) {
  return std::to_array<std::string_view>({"as_options", "raw", "prepared", "decay"});
}
constexpr auto names_of(PadOutput /*tag*/) {
  return std::to_array<std::string_view>({"zero", "any"});
}

/// Where a target rounds, which sets its error budget.
struct Roundings {
  DType prefill = DType::kF32;  ///< The narrowest type of products' operands, as is the next.
  DType decode = DType::kF32;
  DType gates = DType::kF32;
  int chunk = 0;
  /// Otherwise softplus may be log(1 + exp(x)), which loses a step below 1e-7 altogether.
  bool log1p = false;
};

struct Takes {
  std::vector<DType> dtypes = {DType::kBF16};
  std::vector<DType> state_dtypes = {DType::kF32};
  std::vector<int> key_dims = {};  ///< Empty for any, as is the next.
  std::vector<int> value_dims = {};
  std::vector<Feature> features = {};
  /// With these, and compact tensors, `route` allows no fallback.
  std::vector<int> fast_key_dims = {};

  std::vector<Shape> shapes = {};  ///< Empty for any, as is the next.
  std::vector<int> pad_slots = {};
  bool prefill = true;
  bool resumes = true;
  Options options = {};
  Gates gates = Gates::kAsOptions;
  StateLayout state_layout = StateLayout::kVK;
  PadOutput pad_output = PadOutput::kZero;
  Roundings roundings = {};
  /// What generated cases keep to, though the target takes more.
  std::vector<Shape> usual_shapes = {};
  bool adds_as_hopper = true;  ///< Otherwise the exact oracle says nothing of chunked rows.

  [[nodiscard]] const std::vector<Shape>& drawn_shapes() const {
    return usual_shapes.empty() ? shapes : usual_shapes;
  }
  /// All that a target without the feature `options` ever gets.
  [[nodiscard]] Options usual_options() const;
  /// A target with one kind of numerics plays every case in that.
  [[nodiscard]] Numerics numerics_for(const Options& wanted) const {
    return has(Feature::kChunked) ? wanted.numerics : options.numerics;
  }
  [[nodiscard]] bool has(Feature feature) const { return contains(features, feature); }
};

void describe(Fields& fields, Options& options);
void describe(Fields& fields, Roundings& roundings);
void describe(Fields& fields, Shape& shape);
void describe(Fields& fields, Takes& takes);
Takes takes_of(const Contract& contract, const std::string& op);

}  // namespace harness::recurrent
}  // namespace samebits
