#include "fuzz/cover.h"

#include <algorithm>
#include <queue>
#include <tuple>
#include <unordered_set>

namespace samebits::fuzz {

// Greedy. A gain only ever falls, so one that is still the highest when recounted is the best.
std::vector<size_t> covering_set(const std::vector<Offer>& offers) {
  std::unordered_set<int> covered;
  const auto bid_of = [&](size_t index) {
    const auto gain = std::ranges::count_if(
        offers[index].features, [&](int feature) { return !covered.contains(feature); });
    return std::tuple{gain, -offers[index].work, index};
  };
  std::priority_queue<decltype(bid_of(0))> bids;
  for (size_t index = 0; index < offers.size(); ++index) bids.push(bid_of(index));
  std::vector<size_t> chosen;
  while (!bids.empty()) {
    const auto bid = bid_of(std::get<2>(bids.top()));
    const auto [gain, thrift, index] = bid;
    bids.pop();
    if (gain == 0) continue;
    if (!bids.empty() && bid < bids.top()) {
      bids.push(bid);
      continue;
    }
    chosen.push_back(index);
    covered.insert(offers[index].features.begin(), offers[index].features.end());
  }
  return chosen;
}

}  // namespace samebits::fuzz
