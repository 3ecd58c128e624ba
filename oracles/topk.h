// Top-K as the contract states it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace samebits::oracles {

/// How many scores compete in draft `draft` of a request with `seq_len` tokens.
int64_t decode_length(int64_t seq_len, int next_n, int draft, int compress_ratio, int64_t width);

/// The contract's order of values: NaN is highest, and -0 equals +0.
bool outranks(float score, float other);

/// The positions of the `k` best scores, ties to the lower one, ascending and padded with -1.
std::vector<int32_t> top_k(std::span<const float> scores, int k);

}  // namespace samebits::oracles
