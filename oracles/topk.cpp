#include "oracles/topk.h"

#include <algorithm>
#include <cmath>

namespace samebits::oracles {

int64_t decode_length(int64_t seq_len, int next_n, int draft, int compress_ratio, int64_t width) {
  return std::min(width, std::max<int64_t>(0, seq_len - next_n + draft + 1) / compress_ratio);
}

bool outranks(float score, float other) {
  return std::isnan(score) ? !std::isnan(other) : score > other;
}

std::vector<int32_t> top_k(std::span<const float> scores, int k) {
  std::vector<int32_t> chosen;
  const ptrdiff_t count = std::min<ptrdiff_t>(k, std::ssize(scores));
  if (count > 0) {
    // A score that does not outrank the last of the best so far cannot be needed.
    std::vector<float> best(scores.begin(), scores.begin() + count);
    const auto cut_back = [&] {
      std::nth_element(best.begin(), best.begin() + count - 1, best.end(),
                       [](float a, float b) { return outranks(a, b); });
      best.resize(count);
    };
    cut_back();
    for (const float score : scores.subspan(count)) {
      if (outranks(score, best[count - 1])) best.push_back(score);
      if (std::ssize(best) == 3 * count) cut_back();
    }
    cut_back();
    const float last = best.back();
    auto ties_left =
        std::ranges::count_if(best, [&](float score) { return !outranks(score, last); });
    for (int32_t index = 0; index < std::ssize(scores); ++index) {
      if (outranks(last, scores[index])) continue;
      if (outranks(scores[index], last) || ties_left-- > 0) chosen.push_back(index);
    }
  }
  chosen.resize(k, -1);
  return chosen;
}

}  // namespace samebits::oracles
