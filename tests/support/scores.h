#pragma once

#include <vector>

#include "properties/topk/scores.h"

namespace samebits::test {

inline std::vector<float> scores_of(const harness::topk::Spec& spec,
                                    const harness::topk::Row& row) {
  const auto host = harness::make_host_space();
  harness::topk::Scores scores(*host, spec, harness::topk::NanRule::kHighest);
  scores.make({row});
  return scores.of(row);
}

}  // namespace samebits::test
