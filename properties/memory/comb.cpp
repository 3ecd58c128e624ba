#include "properties/memory/comb.h"

namespace samebits::harness {
namespace {

constexpr int kMostTries = 256;

}  // namespace

int64_t Comb::clash(int64_t offset, const Bands& bands) const {
  for (int64_t band = 0; band < bands.count; ++band) {
    const int64_t start = offset + band * bands.pitch;
    const auto next = starts_by_end_.upper_bound(start);
    if (next == starts_by_end_.end()) break;
    if (next->second < start + bands.bytes) return next->first - start;
  }
  return 0;
}

std::optional<int64_t> Comb::take(const Bands& bands) {
  int64_t offset = 0;
  for (int tries = 0; tries < kMostTries && offset + bands.extent() <= bytes_; ++tries) {
    if (const int64_t further = clash(offset, bands); further > 0) {
      offset += (further + 255) / 256 * 256;
      continue;
    }
    for (int64_t band = 0; band < bands.count; ++band) {
      const int64_t start = offset + band * bands.pitch;
      starts_by_end_[start + bands.bytes] = start;
    }
    return offset;
  }
  return std::nullopt;
}

void Comb::give(int64_t offset, const Bands& bands) {
  for (int64_t band = 0; band < bands.count; ++band)
    starts_by_end_.erase(offset + band * bands.pitch + bands.bytes);
}

}  // namespace samebits::harness
