#include "properties/topk/batch.h"

#include <algorithm>

#include "oracles/topk.h"
#include "properties/topk/patterns.h"

namespace samebits::harness::topk {

void Batch::add_padding(int64_t seq_len) {
  for (int draft = 0; draft < next_n; ++draft) {
    rows.push_back({.token = draft, .context = seq_len - next_n + draft + 1});
  }
}

int64_t length_of_copy(const Request& request, uint32_t seed) {
  const int64_t shortening = random_words({seed, 0}, 0, 2).v[0] % (request.ragged + 1);
  return std::max<int64_t>(request.length - shortening, INT32_MIN);
}

std::vector<Batch> batches_of(const Spec& spec) {
  std::vector<int64_t> advanced(spec.requests.size());
  std::vector<Batch> batches;
  for (const Step& step : spec.steps) {
    Batch& batch = batches.emplace_back(Batch{{}, spec.geometry.next_n});
    for (const int id : spec.batch_of(step)) {
      const Request& request = spec.requests[id];
      const int tokens = spec.rows_of(request);
      advanced[id] += step.advance;
      for (int copy = 0; copy < request.copies; ++copy) {
        const uint32_t seed = request.seed + copy;
        const int64_t length = length_of_copy(request, seed) + advanced[id];
        for (int token = 0; token < tokens; ++token) {
          const int64_t context = length - tokens + token + 1;
          // A prefill window is causal, and empty before the request's first position.
          batch.rows.push_back({id, seed, token, request.start,
                                spec.is_decode() ? context : std::max<int64_t>(context, 0)});
        }
      }
    }
  }
  return batches;
}

bool is_bad(const Spec& spec, const Row& row) {
  return !spec.is_decode() && row.context > 0 &&
         (row.start < 0 || row.start + row.context > spec.geometry.width);
}

int length_of(const Spec& spec, const Row& row) {
  const auto [dtype, k, width, next_n, ratio] = spec.geometry;
  if (!spec.is_decode())
    return is_bad(spec, row) ? 0 : static_cast<int>(std::max<int64_t>(row.context, 0));
  const int64_t seq_len = row.context + next_n - 1 - row.token;
  return static_cast<int>(oracles::decode_length(seq_len, next_n, row.token, ratio, width));
}

}  // namespace samebits::harness::topk
