// What a failure rests on, in terms that a script can check on the calls' own tensors.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace samebits::harness {

/// One call to the target.
struct Origin {
  int episode = 0;            ///< The calls between two waits are one episode.
  const void* out = nullptr;  ///< Its output tells it from the episode's other calls.
};

/// Part of one of a call's tensors, as the episode left it.
struct Region {
  Origin origin = {};
  std::string tensor = {};
  std::vector<std::pair<int64_t, int64_t>> box = {};  ///< From and to, on the first axes.
  bool is_swapped = false;                            ///< The last two axes trade places.
  bool is_unordered = false;
};

struct Evidence {
  enum class Kind : uint8_t {
    kNone,
    kSame,       ///< `actual` must have the bits of `other`.
    kEquals,     ///< It must be `values`.
    kNear,       ///< It must be within `budget` of `values`, in L2.
    kTopK,       ///< It must index the highest of `values`.
    kUnchanged,  ///< The byte at `actual.origin.out` must be as it was before the episode.
  };

  Kind kind = Kind::kNone;
  Region actual = {};
  Region other = {};
  std::vector<double> values = {};
  double budget = 0;
};

}  // namespace samebits::harness
