// Whether a row's answer depends on the rows that it is sent with.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "properties/topk/checks.h"

namespace samebits::harness::topk {
namespace {

Picks run_of(int first, int count) {
  Picks picks(count);
  std::ranges::iota(picks, first);
  return picks;
}

void append(Picks& picks, const Picks& more) {
  picks.insert(picks.end(), more.begin(), more.end());
}

void expect_picked(Subject& subject, int step, const Picks& picks, int next_n,
                   const std::string& kind, const std::string& how) {
  const auto [batch, expected] = subject.pick(step, picks, next_n);
  Setup setup = subject.setup();
  if (batch.size() > subject.enter(step).size()) {
    // Rows that lie gigabytes apart cannot also be many.
    for (View* view :
         {&setup.layout.logits, &setup.layout.hints, &setup.layout.out, &setup.layout.maxima}) {
      view->row_gap %= 4096;
    }
  }
  subject.expect_equal(batch, expected, subject.run(batch, setup), kind, how);
}

/// The first and last group of rows, and one from each of the first few requests.
std::set<int> groups_to_isolate(const Batch& batch) {
  constexpr size_t kMost = 8;
  std::set<int> groups = {0, batch.groups() - 1};
  std::set<int> requests = {batch.rows.front().request, batch.rows.back().request};
  for (int group = 0; group < batch.groups() && groups.size() < kMost; ++group) {
    const int first = group * batch.next_n;
    if (requests.insert(batch.rows[first].request).second) groups.insert(group);
  }
  return groups;
}

/// The groups backwards, and as many more among padding as take the batch to another size class.
Picks reversed_in_crowd(Subject& subject, const Batch& batch) {
  const Geometry& geometry = subject.spec().geometry;
  const int64_t affordable = subject.budget().usual_work() /
                             (geometry.width + geometry.k + subject.budget().row_cost) /
                             batch.next_n;
  const int64_t groups =
      std::clamp<int64_t>(affordable, batch.groups() + 1, 2 * batch.groups() + 64);
  Picks picks = {-1};
  for (int placed = 1; placed < groups; ++placed) {
    append(picks, run_of((batch.groups() - 1 - (placed - 1) % batch.groups()) * batch.next_n,
                         batch.next_n));
  }
  return picks;
}

}  // namespace

bool check_alone(Subject& subject) {
  const std::string kind = "the result depends on the rest of the batch";
  for (int step = 0; step < subject.steps(); ++step) {
    const Batch& batch = subject.enter(step);
    const int next_n = batch.next_n;
    for (const int group : batch.groups() > 1 ? groups_to_isolate(batch) : std::set<int>{}) {
      expect_picked(
          subject, step, run_of(group * next_n, next_n), next_n, kind,
          fmt::format("expected is from row {} of the step, actual from it alone", group * next_n));
    }
    expect_picked(subject, step, reversed_in_crowd(subject, batch), next_n, kind,
                  "expected is from the step, actual from its requests reversed in a larger batch");
  }
  return true;
}

bool check_split(Subject& subject) {
  bool checked = false;
  for (int step = 0; step < subject.steps(); ++step) {
    // Each prompt is cut in two, as a scheduler with a token budget would cut it.
    const Batch& batch = subject.enter(step);
    Picks heads;
    Picks tails;
    for (int row = 0; row < batch.size() && !subject.spec().is_decode(); ++row) {
      const Row& own = batch.rows[row];
      const auto tokens = static_cast<uint32_t>(subject.spec().requests[own.request].tokens);
      const auto cut = static_cast<int>(tokens == 1 ? 1 : 1 + own.seed % (tokens - 1));
      (own.token < cut ? heads : tails).push_back(row);
    }
    if (tails.empty()) continue;
    const std::string kind = "the result depends on where a prompt is cut";
    expect_picked(subject, step, heads, 1, kind, "actual is from the first of two calls");
    expect_picked(subject, step, tails, 1, kind, "actual is from the second of two calls");
    checked = true;
  }
  return checked;
}

bool check_verify(Subject& subject) {
  const int next_n = subject.spec().geometry.next_n;
  if (next_n == 1) return false;
  for (int step = 0; step < subject.steps(); ++step) {
    for (int draft = 0; draft < next_n; ++draft) {
      Picks picks;
      for (int row = draft; row < subject.enter(step).size(); row += next_n) picks.push_back(row);
      expect_picked(
          subject, step, picks, 1, "a draft's row differs from a plain decode",
          fmt::format("expected is draft {} of {}, actual a decode of that token", draft, next_n));
    }
  }
  return true;
}

}  // namespace samebits::harness::topk
