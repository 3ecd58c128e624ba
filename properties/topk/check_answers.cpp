// Whether each step's answer is right.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "oracles/topk.h"
#include "properties/topk/checks.h"

namespace samebits::harness::topk {
namespace {

struct Flaw {
  size_t slot;
  Failure failure;
};

/// `best` is the oracle's answer for the row.
std::optional<Flaw> flaw_in(std::span<const int32_t> chosen, std::span<const int32_t> best,
                            const std::vector<float>& scores, Ties ties) {
  const size_t valid = std::min(chosen.size(), scores.size());
  std::vector<bool> taken(scores.size());
  for (size_t slot = 0; slot < chosen.size(); ++slot) {
    const int32_t index = chosen[slot];
    if (slot >= valid) {
      if (index != -1)
        return Flaw{slot, {.kind = "the padding is not -1", .expected = "0xffffffff (-1)"}};
    } else if (index < 0 || index >= std::ssize(scores)) {
      return Flaw{slot,
                  {.kind = "an index is out of range",
                   .expected = fmt::format("0 to {}", scores.size() - 1)}};
    } else if (taken[index]) {
      return Flaw{slot, {.kind = "an index is repeated", .expected = "an index not yet given"}};
    } else {
      taken[index] = true;
    }
  }
  if (valid == 0) return std::nullopt;

  // The choice is a top K if its worst score is no worse than any winner that it leaves out.
  const auto worst = std::ranges::max_element(chosen.first(valid), [&](int32_t a, int32_t b) {
    return oracles::outranks(scores[a], scores[b]);
  });
  for (const int32_t winner : best.first(valid)) {
    if (taken[winner] || !oracles::outranks(scores[winner], scores[*worst])) continue;
    return Flaw{static_cast<size_t>(worst - chosen.begin()),
                {.kind = "a higher score is left out",
                 .expected = fmt::format("{:#010x} ({}, whose score is {})", winner, winner,
                                         scores[winner])}};
  }
  const auto skipped =
      std::ranges::find_if(best.first(valid), [&](int32_t winner) { return !taken[winner]; });
  if (ties == Ties::kAny || skipped == best.first(valid).end()) return std::nullopt;
  return Flaw{static_cast<size_t>(worst - chosen.begin()),
              {.kind = "a tie does not go to the lower index",
               .expected = fmt::format("{:#010x} ({})", *skipped, *skipped),
               .evidence = {Evidence::Kind::kEquals, {}, {}, {best.begin(), best.end()}}}};
}

std::string likely_mistake(std::span<const int32_t> chosen, std::span<const int32_t> best,
                           std::vector<float> scores, int start) {
  const auto is_choice = [&](Indices indices, int shift) {
    for (int32_t& index : indices) index += index >= 0 ? shift : 0;
    Indices sorted(chosen.begin(), chosen.end());
    std::ranges::sort(sorted);
    std::ranges::sort(indices);
    return sorted == indices;
  };
  if (start > 0 && is_choice({best.begin(), best.end()}, start))
    return "the indices count from column 0, and not from the row's start";
  if (scores.size() < 2 * best.size() || best.size() < 8) return "";
  for (float& score : scores) score = -score;
  return is_choice(oracles::top_k(scores, static_cast<int>(best.size())), 0)
             ? "the lowest scores are chosen, and not the highest"
             : "";
}

/// In an order that a script can use: NaN above infinity, and both finite.
std::vector<double> ranks_of(const std::vector<float>& scores) {
  std::vector<double> ranks(scores.size());
  std::ranges::transform(scores, ranks.begin(), [](double score) {
    return std::isnan(score) ? 1e301 : std::clamp(score, -1e300, 1e300);
  });
  return ranks;
}

}  // namespace

void expect_a_top_k(Subject& subject, const Batch& batch, const Result& result) {
  const Indices expected = subject.answers().expected(batch);
  const size_t k = subject.spec().geometry.k;
  for (size_t row = 0; row < batch.rows.size(); ++row) {
    const auto chosen = std::span(result.indices).subspan(row * k, k);
    const auto best = std::span(expected).subspan(row * k, k);
    if (std::ranges::equal(chosen, best)) continue;
    const std::vector<float> scores = subject.scores_of(batch.rows[row]);
    if (auto flaw = flaw_in(chosen, best, scores, subject.takes().ties)) {
      if (flaw->failure.evidence.kind == Evidence::Kind::kNone)
        flaw->failure.evidence = {Evidence::Kind::kTopK, {}, {}, ranks_of(scores)};
      flaw->failure.suspect = likely_mistake(chosen, best, scores, batch.rows[row].start);
      const auto is_not_best = [&](size_t index) {
        // As unsigned numbers, the oracle's indices and its padding ascend.
        return !std::ranges::binary_search(
            std::span(expected).subspan(index / k * k, k),
            static_cast<uint32_t>(result.indices[index]), {},
            [](int32_t best) { return static_cast<uint32_t>(best); });
      };
      flaw->failure.picture = picture_of("out: rows by k, where the oracle has no such index",
                                         batch.rows.size(), k, is_not_best);
      subject.fail_at(batch, result, row * k + flaw->slot, flaw->failure);
    }
  }
}

bool check_live(Subject& subject) {
  for (int step = 0; step < subject.steps(); ++step) subject.baseline(step);
  return true;
}

bool check_oracle(Subject& subject) {
  for (int step = 0; step < subject.steps(); ++step) {
    const Batch& batch = subject.enter(step);
    subject.expect_equal(batch, subject.answers().expected(batch), subject.baseline(step),
                         "the indices differ from the oracle's", "");
  }
  return true;
}

bool check_accuracy(Subject& subject) {
  for (int step = 0; step < subject.steps(); ++step) {
    expect_a_top_k(subject, subject.enter(step), subject.baseline(step));
  }
  return true;
}

bool check_against(Subject& subject) {
  std::vector<Words> own;
  for (int step = 0; step < subject.steps(); ++step) {
    const Indices& indices = subject.baseline(step).indices;
    own.emplace_back(indices.begin(), indices.end());
  }
  const auto theirs = subject.trial().counterpart().exchange(own);
  for (int step = 0; theirs && step < subject.steps(); ++step) {
    subject.expect_equal(subject.enter(step), {(*theirs)[step].begin(), (*theirs)[step].end()},
                         subject.baseline(step), kTargetsDiffer, kTargetsDifferHow);
  }
  return true;
}

}  // namespace samebits::harness::topk
