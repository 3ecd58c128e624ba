#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "properties/case/trial.h"
#include "properties/topk/answers.h"
#include "properties/topk/batch.h"
#include "properties/topk/call.h"

namespace samebits::harness::topk {

struct Result {
  Indices indices;
  Report report;
  Origin origin;
};

/// Rows of a step's batch by number, with -1 for a request of padding.
using Picks = std::vector<int>;

/// A case on a target: what the properties share.
class Subject {
 public:
  /// Throws Unsupported if the case is outside the target's contract.
  Subject(const Spec& spec, Trial& trial);

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const Takes& takes() const { return takes_; }
  [[nodiscard]] Trial& trial() const { return trial_; }
  [[nodiscard]] const Budget& budget() const { return trial_.target().contract().budget; }
  [[nodiscard]] Setup setup() const { return Setup::of(spec_); }
  Answers& answers() { return answers_; }

  [[nodiscard]] int steps() const { return static_cast<int>(batches_.size()); }
  /// Also makes `step` the one that a failure names.
  const Batch& enter(int step);

  Call prepare(const Batch& batch, const Setup& setup);
  /// Of a call that has been waited for. Its rows are sorted if the target has no order.
  [[nodiscard]] Result result_in(const Buffer& out, Report report) const;
  Result run(const Batch& batch, const Setup& setup);
  /// The step as the case describes it. The bitwise properties compare with this and not with the
  /// oracle, so that they hold for a target with another tie rule.
  const Result& baseline(int step);

  /// The picked rows, and what the baseline says of them.
  std::pair<Batch, Indices> pick(int step, const Picks& picks, int next_n);

  /// Fails the trial with `kind` at the first difference.
  void expect_equal(const Batch& batch, const Indices& expected, const Result& actual,
                    const std::string& kind, const std::string& how);
  /// Runs the whole step under `setup`, and expects the baseline.
  void expect_baseline(int step, const Setup& setup, const std::string& kind,
                       const std::string& how);

  /// Fails the trial at one element of the output.
  [[noreturn]] void fail_at(const Batch& batch, const Result& result, size_t element,
                            Failure failure);
  std::vector<float> scores_of(const Row& row);

 private:
  [[nodiscard]] Region region_of(const Result& result, size_t row) const;
  [[nodiscard]] Evidence evidence_for(const Row& row, std::span<const int32_t> expected) const;

  const Spec& spec_;
  Trial& trial_;
  Takes takes_;
  Answers answers_;
  std::vector<Batch> batches_;
  std::vector<std::optional<Result>> baselines_;
};

}  // namespace samebits::harness::topk
