#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "properties/memory/elements.h"

namespace samebits::harness {

inline constexpr const char* kTargetsDiffer = "the two targets differ";
inline constexpr const char* kTargetsDifferHow = "expected is from the --against target";

/// For `against`, two workers run a case in turn. The first leaves its results in a file.
struct Counterpart {
  std::filesystem::path file;
  bool is_first = false;

  /// The first's results, or nothing for the first itself.
  [[nodiscard]] std::optional<std::vector<Words>> exchange(std::vector<Words> own) const;
};

}  // namespace samebits::harness
