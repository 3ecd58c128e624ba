#include "oracles/topk.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace samebits::oracles {

int64_t decode_length(int64_t seq_len, int next_n, int draft, int compress_ratio, int64_t width) {
  return std::min(width, std::max<int64_t>(0, seq_len - next_n + draft + 1) / compress_ratio);
}

bool outranks(float score, float other) {
  return std::isnan(score) ? !std::isnan(other) : score > other;
}

std::vector<int32_t> top_k(std::span<const float> scores, int k) {
  std::vector<int32_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto chosen_end = order.begin() + std::min<ptrdiff_t>(k, std::ssize(order));
  std::nth_element(order.begin(), chosen_end, order.end(), [&](int32_t a, int32_t b) {
    return outranks(scores[a], scores[b]) || (!outranks(scores[b], scores[a]) && a < b);
  });
  std::vector<int32_t> chosen(order.begin(), chosen_end);
  std::ranges::sort(chosen);
  chosen.resize(k, -1);
  return chosen;
}

}  // namespace samebits::oracles
