// A case of a recurrent operator, as data: a serving history. docs/cases.md describes each field.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "properties/case/case.h"
#include "properties/memory/view.h"
#include "properties/recurrent/takes.h"

namespace samebits::harness::recurrent {

inline constexpr int kMaxRequests = 1 << 13;  ///< Copies included.
inline constexpr int kMaxSteps = 256;
inline constexpr int kMaxStepRows = 1 << 13;
inline constexpr int kMaxStepTokens = 1 << 17;
inline constexpr int kMaxDrafts = 64;  ///< The tokens of a row that is not a prefill.
inline constexpr int kMaxSnapshots = 256;
inline constexpr int kMaxSlot = 1 << 13;
inline constexpr int kMaxGap = 1 << 13;
/// Of activations and saved states, over all steps.
inline constexpr int64_t kMaxElements = int64_t{1} << 30;

/// The properties play a history some twenty times, and bring every state back to the host. So a
/// suite's cases stay well below what a GPU's budget allows for one call.
inline constexpr int64_t kUsualWork = 1 << 20;
inline int64_t large_work(const Budget& budget) { return std::min<int64_t>(budget.work, 1 << 24); }

struct Geometry {
  DType dtype = DType::kBF16;
  DType state_dtype = DType::kF32;
  DType weight_dtype = DType::kBF16;    ///< The conv's weights, and dt_bias.
  DType parameter_dtype = DType::kF32;  ///< The other parameters.
  bool f32_conv_state = false;
  int heads = 1;
  int groups = 1;
  int value_dim = 0;
  int key_dim = 128;
  int width = 4;

  bool operator==(const Geometry&) const = default;
};

enum class Decay : uint8_t { kUsual, kNone, kSlow, kFast, kMixed };

constexpr auto names_of(Decay /*tag*/) {
  return std::to_array<std::string_view>({"usual", "none", "slow", "fast", "mixed"});
}

struct Weights {
  uint32_t seed = 0;
  Decay decay = Decay::kUsual;

  bool operator==(const Weights&) const = default;
};

/// Where the states after each draft go.
enum class Speculation : uint8_t { kSlots, kCommit, kWindow };

constexpr auto names_of(Speculation /*tag*/) {
  return std::to_array<std::string_view>({"slots", "commit", "window"});
}

/// How the engine calls it.
struct Serving {
  Speculation speculation = Speculation::kSlots;
  int pad_slot = -1;
  int longest_row = 0;
  int launches = 0;  ///< For `repeat`. 0 leaves it to the target's budget.
  bool log = false;  ///< For `bench`. `deferred` always passes one, and other properties never.

  bool operator==(const Serving&) const = default;
};

enum class Far : uint8_t { kNone, kSlots, kTokens };

constexpr auto names_of(Far /*tag*/) {
  return std::to_array<std::string_view>({"none", "slots", "tokens"});
}

/// One tensor's own place, as a saved call had it.
struct OwnView {
  std::string tensor;
  View view = {};
  int head_gap = 0;

  bool operator==(const OwnView&) const = default;
};

struct Layout {
  View activations = {};
  View gates = {};
  View weights = {};
  View metadata = {};
  View out = {};
  View pools = {};
  bool fused = false;  ///< The activations are slices of one buffer, and the gates of another.
  int head_gap = 0;
  bool conv_channels_last = false;
  bool wide_offsets = false;
  Far far = Far::kNone;  ///< Which lie so far apart that the last is past 2^far_bits elements.
  int far_bits = 31;
  bool staggered = false;  ///< No two buffers have the same strides.
  std::vector<OwnView> own = {};

  bool operator==(const Layout&) const = default;
};

enum class Pattern : uint8_t { kNormal, kRepeatedKeys, kSpecials, kNan };

constexpr auto names_of(Pattern /*tag*/) {
  return std::to_array<std::string_view>({"normal", "repeated_keys", "specials", "nan"});
}

struct Values {
  Pattern pattern = Pattern::kNormal;
  double scale = 1;
  bool wide_gates = false;

  bool operator==(const Values&) const = default;
};

/// Where a request's values lie in the case's tensors. Any beyond them are generated.
struct Recorded {
  int first = 0;
  int tokens = 0;
  int state = -1;  ///< The line of the state that it arrives with, as is the next of the window.
  int window = -1;

  bool operator==(const Recorded&) const = default;
};

struct Request {
  uint32_t seed = 0;
  int copies = 1;  ///< Copy c is this request with the seed `seed + c`, in the next row.
  Values values = {};
  bool resumed = false;  ///< It arrives with a state.
  int prefix = 0;  ///< Resumed requests with the same positive number share that state's slot.
  int slot = -1;   ///< Taken if it is free.
  Recorded recorded = {};

  bool operator==(const Request&) const = default;
};

enum class RowKind : uint8_t { kDecode, kPrefill, kVerify };

constexpr auto names_of(RowKind /*tag*/) {
  return std::to_array<std::string_view>({"decode", "prefill", "verify"});
}

struct Row {
  int request = -1;  ///< -1 for padding.
  RowKind kind = RowKind::kDecode;
  int tokens = 1;
  int accept = 1;
  bool move = false;  ///< The final state goes to a new slot.
  std::vector<int> snapshots = {};

  bool operator==(const Row&) const = default;
};

struct Step {
  std::vector<Row> rows = {};
  int spare_tokens = 0;
  bool graph = true;

  bool operator==(const Step&) const = default;
};

class Recording;

struct Spec {
  Header header;
  Geometry geometry;
  Weights weights;
  Options options;
  Serving serving;
  Layout layout;
  std::vector<Request> requests;
  std::vector<Step> steps;
  std::string tensors;
  std::string breach;  ///< How a saved call broke the contract. Such a case cannot run.

  std::shared_ptr<const Recording> recording;  ///< The file that `tensors` names.

  [[nodiscard]] Op op() const { return op_named(header.op); }
  [[nodiscard]] bool is_layer() const { return op() == Op::kGdnLayer || op() == Op::kMamba2Layer; }
  [[nodiscard]] bool is_gdn() const { return op() == Op::kGdn || op() == Op::kGdnLayer; }
  [[nodiscard]] bool is_mamba2() const { return op() == Op::kMamba2 || op() == Op::kMamba2Layer; }
  [[nodiscard]] bool has_conv() const { return op() == Op::kConv1d || is_layer(); }
  [[nodiscard]] bool has_scan() const { return is_gdn() || is_mamba2(); }
  [[nodiscard]] bool has_norm() const { return op() == Op::kGatedNorm || is_layer(); }
  [[nodiscard]] bool has_batch() const { return op() != Op::kGatedNorm; }

  [[nodiscard]] bool names_files() const { return !tensors.empty(); }

  [[nodiscard]] Shape shape() const;
  /// Only the sizes that the operator has.
  void take_shape(const Shape& shape);
  /// Also if there are none.
  [[nodiscard]] bool has_shape_among(const std::vector<Shape>& shapes) const;

  [[nodiscard]] int64_t out_channels() const {
    return int64_t{geometry.heads} * geometry.value_dim;
  }
  /// Of the conv, and of the scan's q, k and v together.
  [[nodiscard]] int64_t in_channels() const {
    return out_channels() + (has_scan() ? 2 * geometry.groups * geometry.key_dim : 0);
  }
  [[nodiscard]] int64_t state_size() const {
    return has_scan() ? out_channels() * geometry.key_dim : 0;
  }
  [[nodiscard]] int64_t norm_size() const {
    return op() == Op::kMamba2Layer ? out_channels() / geometry.groups : geometry.value_dim;
  }
  [[nodiscard]] bool gates_first() const { return is_layer() ? is_mamba2() : options.gate_first; }
  [[nodiscard]] float norm_epsilon() const {
    if (options.epsilon != 0) return static_cast<float>(options.epsilon);
    return gates_first() ? 1e-5F : 1e-6F;
  }
  [[nodiscard]] DType conv_state_dtype() const {
    return geometry.f32_conv_state ? DType::kF32 : geometry.dtype;
  }

  [[nodiscard]] int copies_of(const Row& row) const {
    return row.request < 0 ? 1 : requests[row.request].copies;
  }
  /// Of one copy.
  [[nodiscard]] int64_t work_of(const Row& row, const Budget& budget) const;
  [[nodiscard]] int64_t work(const Budget& budget) const;

  bool operator==(const Spec&) const = default;
};

/// What is wrong with a spec whose fields are each in range.
std::optional<Problem> problem_with(const Spec& spec);
/// What the spec needs that the target does not take, or nothing.
std::string lacking(const Spec& spec, const Takes& takes);

Spec parse_spec(std::string_view json, const std::string& source,
                const std::filesystem::path& folder = {});
std::string spec_json(const Spec& spec, bool indent);

}  // namespace samebits::harness::recurrent
