// How a row's scores are described. docs/cases.md defines each pattern and place; saved cases
// depend on those definitions, so they may be added to but not changed.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace samebits::harness::topk {

enum class Pattern : uint8_t {
  kConstant,
  kRamp,
  kNormal,
  kUniform,
  kLevels,
  kRelu,
  kRealistic,
  kConsecutive,
  kZeros,
  kSubnormal,
  kInfinity,
  kMinusInfinity,
  kNan,
  kSpecials,
  kBits,
};

constexpr auto names_of(Pattern /*tag*/) {
  return std::to_array<std::string_view>({"constant", "ramp", "normal", "uniform", "levels", "relu",
                                          "realistic", "consecutive", "zeros", "subnormal",
                                          "infinity", "minus_infinity", "nan", "specials", "bits"});
}

struct Values {
  Pattern pattern = Pattern::kNormal;
  double offset = 0;
  double scale = 1;

  bool operator==(const Values&) const = default;
};

enum class Place : uint8_t { kFirst, kLast, kScattered, kComb };

constexpr auto names_of(Place /*tag*/) {
  return std::to_array<std::string_view>({"first", "last", "scattered", "comb"});
}

/// `count` positions whose scores follow other values than the rest of the row.
struct Mark {
  Place place = Place::kFirst;
  int count = 0;
  int skip = 0;  ///< Positions passed over before the first marked one.
  int run = 1;   ///< A comb marks `run` positions out of every `period`.
  int period = 1;
  Values values = {};

  bool operator==(const Mark&) const = default;
};

inline constexpr int kMaxMarks = 3;

}  // namespace samebits::harness::topk
