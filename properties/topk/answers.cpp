#include "properties/topk/answers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <ranges>

#include "oracles/topk.h"
#include "properties/parallel.h"
#include "properties/topk/patterns.h"
#include "properties/topk/recording.h"
#include "properties/topk/scores.h"

namespace samebits::harness::topk {
namespace {

/// The hints that are made slot by slot, with no look at the scores.
int32_t blind_hint(const Hints& hints, const Row& row, int length, int slot, int k) {
  const auto word_at = [&](int at) {
    return random_words({row.seed, static_cast<uint32_t>(row.context)}, at, 3).v[0];
  };
  const auto in_row = [&](int at) {
    return static_cast<int32_t>(word_at(at) % std::max(length, 1));
  };
  const std::array<int32_t, 6> outside = {length, length + 1, INT32_MAX, INT32_MIN, -2, 1 << 24};
  switch (hints.pattern) {
    case HintPattern::kConstant: return hints.value;
    case HintPattern::kRandom: return in_row(slot);
    case HintPattern::kDuplicated: return in_row(slot / 2);
    case HintPattern::kMostlyNegative: return slot < k / 3 ? in_row(slot) : -1;
    case HintPattern::kOutOfRange: return slot % 8 == 7 ? in_row(slot) : outside[word_at(slot) % 6];
    default: return -1;
  }
}

/// The row whose scores the hints are made from.
Row row_behind(const Spec& spec, Row row, const Hints& hints) {
  if (hints.pattern == HintPattern::kStale) row.context -= spec.geometry.next_n;
  if (hints.pattern == HintPattern::kOtherRequest) row.seed = ~row.seed;
  return row;
}

/// Half of the loose ones are exact, so that they still meet thresholds from either side.
Indices maxima_of(const Row& row, const std::vector<float>& scores, Maxima kind) {
  Indices maxima;
  for (const auto block : scores | std::views::chunk(kTopkBlock)) {
    const float exact = std::ranges::min(block, oracles::outranks);
    const std::array raised = {std::nextafter(exact, INFINITY), exact + 1, INFINITY, NAN};
    const uint32_t pick = random_words({row.seed, 0}, maxima.size(), 4).v[0] % (2 * raised.size());
    const bool is_raised = kind == Maxima::kLoose && pick < raised.size() && !std::isnan(exact);
    maxima.push_back(std::bit_cast<int32_t>(is_raised ? raised.at(pick) : exact));
  }
  return maxima;
}

}  // namespace

Indices Answers::maxima(const Batch& batch, Maxima kind, int64_t columns, int32_t dead) {
  scores_.make(batch.rows);
  Indices all;
  for (const Row& row : batch.rows) {
    const auto [entry, is_new] = known_maxima_.try_emplace({row, kind});
    if (is_new) entry->second = maxima_of(row, scores_.of(row), kind);
    all.append_range(entry->second);
    all.resize(all.size() + columns - entry->second.size(), dead);
  }
  return all;
}

Indices Answers::work_out(const Row& row, const Hints& hints) const {
  const int k = spec_.geometry.k;
  Indices made(k);
  switch (hints.pattern) {
    case HintPattern::kExact:
    case HintPattern::kStale:
    case HintPattern::kOtherRequest:
      return oracles::top_k(scores_.of(row_behind(spec_, row, hints)), k);
    case HintPattern::kSmallest: {
      std::vector<float> scores = scores_.of(row);
      for (float& score : scores) score = std::isnan(score) ? -INFINITY : -score;
      return oracles::top_k(scores, k);
    }
    case HintPattern::kTopTwo: {
      const Indices two = oracles::top_k(scores_.of(row), 2);
      for (int slot = 0; slot < k; ++slot) made[slot] = two[slot % 2];
      return made;
    }
    case HintPattern::kRecorded:
      return spec_.recording->hints(spec_.requests[row.request].row + row.token);
    default:
      for (int slot = 0; slot < k; ++slot)
        made[slot] = blind_hint(hints, row, length_of(spec_, row), slot, k);
      return made;
  }
}

Indices Answers::gather(const std::vector<Question>& questions) {
  std::vector<decltype(known_)::iterator> fresh;
  std::vector<Row> rows;
  for (const Question& question : questions) {
    const auto [entry, is_new] = known_.try_emplace(question);
    if (!is_new) continue;
    fresh.push_back(entry);
    rows.push_back(row_behind(spec_, question.first, question.second));
  }
  scores_.make(rows);
  parallel_for(fresh.size(), threads_, [&](size_t index) {
    auto& [question, answer] = *fresh[index];
    answer = work_out(question.first, question.second);
  });
  Indices all;
  all.reserve(questions.size() * spec_.geometry.k);
  for (const Question& question : questions) {
    const Indices& answer = known_.at(question);
    all.insert(all.end(), answer.begin(), answer.end());
  }
  return all;
}

Indices Answers::expected(const Batch& batch) {
  std::vector<Question> questions;
  questions.reserve(batch.rows.size());
  for (const Row& row : batch.rows) questions.emplace_back(row, Hints{HintPattern::kExact});
  return gather(questions);
}

Indices Answers::hints(const Batch& batch, const std::optional<Hints>& replacement) {
  std::vector<Question> questions;
  for (int last = batch.next_n - 1; last < batch.size(); last += batch.next_n) {
    const Row& row = batch.rows[last];
    const Hints own = row.request < 0 ? Hints{} : spec_.requests[row.request].hints;
    questions.emplace_back(row, replacement.value_or(own));
  }
  return gather(questions);
}

}  // namespace samebits::harness::topk
