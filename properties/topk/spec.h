// A top-K case as data. docs/cases.md describes each field.
#pragma once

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
#include "properties/topk/recipe.h"
#include "properties/topk/takes.h"
#include "samebits/topk.h"

namespace samebits::harness::topk {

inline constexpr int kMaxRequests = 1 << 16;
inline constexpr int kMaxStepRows = 1 << 16;
inline constexpr int kMaxSteps = 64;
inline constexpr int kMaxSlots = 4096;
inline constexpr int kMaxNextN = 64;
inline constexpr int64_t kMaxElements = 1 << 30;  ///< Scores and outputs, over all steps.
inline constexpr int64_t kMaxExtent = int64_t{1} << 33;

enum class HintPattern : uint8_t {
  kNone,
  kConstant,
  kExact,
  kStale,
  kOtherRequest,
  kRandom,
  kDuplicated,
  kMostlyNegative,
  kOutOfRange,
  kSmallest,
  kTopTwo,
  kRecorded,
};

constexpr auto names_of(HintPattern /*tag*/) {
  return std::to_array<std::string_view>({"none", "constant", "exact", "stale", "other_request",
                                          "random", "duplicated", "mostly_negative", "out_of_range",
                                          "smallest", "top_two", "recorded"});
}

struct Hints {
  HintPattern pattern = HintPattern::kNone;
  int value = 0;

  auto operator<=>(const Hints&) const = default;

  bool operator==(const Hints&) const = default;
};

/// How a decode's block maxima are made.
enum class Maxima : uint8_t { kNone, kExact, kLoose };

constexpr auto names_of(Maxima /*tag*/) {
  return std::to_array<std::string_view>({"none", "exact", "loose"});
}

/// What the property `extras` asks of each call, beyond the indices.
struct Extras {
  int page_size = 0;  ///< 0 for no page table.
  int page_stride = 0;
  bool missing_pages = false;
  bool offsets = false;
  bool indices = false;
  bool values = false;
  int slots = 0;  ///< Of a prior that lasts through the steps.

  bool operator==(const Extras&) const = default;
};

struct Request {
  uint32_t seed = 0;
  int length = 0;  ///< Decode: `seq_lens`. Prefill: the window of the last token.
  int start = 0;
  int tokens = 1;
  int copies = 1;  ///< Copy c is this request with the seed `seed + c`.
  int ragged = 0;  ///< The most that a copy's seed takes off its length.
  int row = -1;    ///< The request's first row of recorded logits, in place of `scores`.
  Values scores = {};
  std::vector<Mark> marks = {};
  Hints hints = {};

  bool operator==(const Request&) const = default;
};

struct Step {
  std::vector<int> batch = {};  ///< Empty for all requests, in order.
  int advance = 0;
  bool graph = true;

  bool operator==(const Step&) const = default;
};

struct Geometry {
  static constexpr int kUnset = -1;

  DType dtype = DType::kF32;
  int k = 0;
  int width = kUnset;
  int next_n = 1;
  int compress_ratio = 1;

  bool operator==(const Geometry&) const = default;
};

struct Options {
  TopkEngine engine = TopkEngine::kAuto;
  bool per_row_lengths = false;
  int longest_row = 0;
  Maxima maxima = Maxima::kNone;
  int launches = 0;  ///< For `repeat`. 0 leaves it to the target's budget.

  bool operator==(const Options&) const = default;
};

struct Layout {
  View logits;
  View lengths;
  View hints;
  View out;
  View maxima = {};

  bool operator==(const Layout&) const = default;
};

class Recording;

struct Spec {
  Header header;
  Geometry geometry;
  Options options;
  Extras extras;
  Layout layout;
  std::string tensors;
  std::vector<Request> requests;
  std::vector<Step> steps = {{}};

  std::shared_ptr<const Recording> recording;  ///< The file that `tensors` names.

  [[nodiscard]] bool is_decode() const { return header.op == kDecode; }
  [[nodiscard]] bool names_files() const { return !tensors.empty(); }
  [[nodiscard]] bool has_hints() const;
  [[nodiscard]] std::vector<int> batch_of(const Step& step) const;
  /// For one copy.
  [[nodiscard]] int rows_of(const Request& request) const {
    return is_decode() ? geometry.next_n : request.tokens;
  }
  [[nodiscard]] int64_t rows_of(const Step& step) const;
  [[nodiscard]] int64_t work(const Budget& budget) const;

  bool operator==(const Spec&) const = default;
};

/// What is wrong with a spec whose fields are each in range.
std::optional<Problem> problem_with(const Spec& spec);
/// What the spec needs that the target does not take, or nothing.
std::string lacking(const Spec& spec, const Takes& takes);

Spec parse_spec(std::string_view json, const std::string& source,
                const std::filesystem::path& folder);
std::string spec_json(const Spec& spec, bool indent);

}  // namespace samebits::harness::topk
