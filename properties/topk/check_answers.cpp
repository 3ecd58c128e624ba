// Whether each step's answer is right.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "oracles/topk.h"
#include "properties/topk/checks.h"
#include "properties/topk/scores.h"

namespace samebits::harness::topk {
namespace {

struct Flaw {
  size_t slot;
  Failure failure;
};

/// `best` is the oracle's answer for the row.
std::optional<Flaw> flaw_in(std::span<const int32_t> chosen, std::span<const int32_t> best,
                            const std::vector<float>& scores) {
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
  return std::nullopt;
}

}  // namespace

void expect_a_top_k(Subject& subject, const Batch& batch, const Result& result) {
  const Indices expected = subject.answers().expected(batch);
  const size_t k = subject.spec().geometry.k;
  for (size_t row = 0; row < batch.rows.size(); ++row) {
    const auto chosen = std::span(result.indices).subspan(row * k, k);
    const auto best = std::span(expected).subspan(row * k, k);
    if (std::ranges::equal(chosen, best)) continue;
    if (auto flaw = flaw_in(chosen, best, scores_of(subject.spec(), batch.rows[row]))) {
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

}  // namespace samebits::harness::topk
