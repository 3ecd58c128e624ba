#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "properties/topk/batch.h"
#include "properties/topk/scores.h"

namespace samebits::harness::topk {

/// K indices for each row, row after row.
using Indices = std::vector<int32_t>;

/// The oracle's answers for a case's rows, and the hints made from them. Each is worked out once.
class Answers {
 public:
  Answers(Space& space, const Spec& spec, NanRule nan)
      : spec_(spec), threads_(space.oracle_threads()), scores_(space, spec, nan) {}

  Scores& scores() { return scores_; }

  Indices expected(const Batch& batch);
  /// One row of hints for each request: its own, unless `replacement` is given.
  Indices hints(const Batch& batch, const std::optional<Hints>& replacement);
  /// The bits of `columns` maxima for each row, with `dead` for the blocks past its length.
  Indices maxima(const Batch& batch, Maxima kind, int64_t columns, int32_t dead);

 private:
  using Question = std::pair<Row, Hints>;

  Indices gather(const std::vector<Question>& questions);
  [[nodiscard]] Indices work_out(const Row& row, const Hints& hints) const;

  const Spec& spec_;
  int threads_;
  Scores scores_;
  std::map<Question, Indices> known_;
  std::map<std::pair<Row, Maxima>, Indices> known_maxima_;
};

}  // namespace samebits::harness::topk
