#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "properties/memory/space.h"

namespace samebits::harness {

/// Lays buffers into one range so that no two bands meet. Each uses a tiny part of its extent, so
/// the cases of all lanes fit in the gaps of one another.
class Comb {
 public:
  explicit Comb(int64_t bytes) : bytes_(bytes) {}

  /// An offset that is a multiple of 256, or nothing if none is found soon.
  std::optional<int64_t> take(const Bands& bands);
  void give(int64_t offset, const Bands& bands);

 private:
  /// How much further on the buffer must lie to pass the first band that it meets, or 0.
  [[nodiscard]] int64_t clash(int64_t offset, const Bands& bands) const;

  int64_t bytes_;
  std::map<int64_t, int64_t> starts_by_end_;
};

}  // namespace samebits::harness
