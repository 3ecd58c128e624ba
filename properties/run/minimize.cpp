#include "properties/run/minimize.h"

#include <rapidcheck.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "properties/run/boundary.h"

namespace samebits::harness {
namespace {

constexpr int kMostReplays = 20;
constexpr Seconds kReplayTime(4);
constexpr int kTriesToPass = 3;
/// While shrinking a hang, a call that takes this long is taken for one.
constexpr double kShortTimeout = 1;

CasePtr with_earlier(const Case& subject, std::vector<RawJson> earlier) {
  Header header = subject.header();
  header.earlier = std::move(earlier);
  return subject.with_header(header);
}

/// Fewer earlier cases first, since each try runs them all.
std::vector<CasePtr> simpler_than(const Case& subject) {
  const std::vector<RawJson>& earlier = subject.header().earlier;
  std::vector<CasePtr> candidates;
  for (ptrdiff_t size = std::ssize(earlier); size > 0; size /= 2) {
    for (ptrdiff_t first = 0; first + size <= std::ssize(earlier); first += size) {
      std::vector<RawJson> fewer = earlier;
      fewer.erase(fewer.begin() + first, fewer.begin() + first + size);
      candidates.push_back(with_earlier(subject, fewer));
    }
  }
  std::ranges::move(subject.simpler(), std::back_inserter(candidates));
  const std::vector<CasePtr> cases = earlier_cases(subject.header(), "the case");
  for (size_t index = 0; index < cases.size() && cases.size() <= 3; ++index) {
    for (const CasePtr& simpler : cases[index]->simpler()) {
      std::vector<RawJson> changed = earlier;
      changed[index] = {simpler->json()};
      candidates.push_back(with_earlier(subject, changed));
    }
  }
  return candidates;
}

struct Replays {
  CasePtr subject;
  int all = 0;
  int failed = 0;
  Failure failure = {};

  /// How often a smaller case must pass before it is believed.
  [[nodiscard]] int tries() const { return failed == all ? 1 : std::min(3 * all / failed, 16); }
};

class Minimizer {
 public:
  Minimizer(const WorkerOptions& options, const Finding& finding, double seconds)
      : finding_(finding), signature_(finding.signature()), time_(seconds), judge_(options) {
    if (finding.failure.kind != kHang) return;
    WorkerOptions hasty = options;
    hasty.timeout = std::min(options.timeout, kShortTimeout);
    hasty_.emplace(hasty);
  }

  /// The case as it was found, or else after what its process had run.
  Replays reproduce() {
    Replays alone = replay(finding_.subject, true);
    if (alone.failed > 0 || finding_.history.empty()) return alone;
    std::vector<RawJson> earlier;
    earlier.reserve(finding_.history.size());
    for (const CasePtr& one : finding_.history) earlier.push_back({one->json()});
    // The last is the case itself, whose other properties may have made the calls that it needs.
    for (const auto end : {earlier.end() - 1, earlier.end()}) {
      if (end == earlier.begin()) continue;
      Replays later = replay(with_earlier(*finding_.subject, {earlier.begin(), end}), true);
      if (later.failed > 0) return later;
    }
    return alone;
  }

  /// One process for many tries is quick, but there a try may fail because of those before it.
  Replays shrink(const Replays& start) {
    for (const bool in_new_processes : {false, true}) {
      const Replays small = replay(smallest_from(start, in_new_processes), false);
      if (small.failed > 0) return small;
    }
    has_finished_ = false;
    return start;
  }

  [[nodiscard]] bool has_finished() const { return has_finished_; }
  [[nodiscard]] double seconds() const { return Seconds(Clock::now() - start_).count(); }
  [[nodiscard]] const std::vector<CasePtr>& passing_neighbours() const { return passing_; }

 private:
  Verdict check(Worker& worker, const Case& subject) const {
    return worker.check(subject, {finding_.failure.met_in});
  }
  [[nodiscard]] bool is_alike(const Case& subject, const Verdict& verdict) const {
    return verdict.failure() != nullptr && signature_of(subject, *verdict.failure()) == signature_;
  }

  Replays replay(const CasePtr& subject, bool is_brief) {
    const auto deadline = Clock::now() + kReplayTime;
    Replays replays = {subject};
    while (replays.all < kMostReplays &&
           (Clock::now() < deadline || (replays.failed == 0 && replays.all < kTriesToPass))) {
      judge_.retire_process();
      const Verdict verdict = check(judge_, *subject);
      ++replays.all;
      if (!is_alike(*subject, verdict)) continue;
      replays.failure = *verdict.failure();
      if (++replays.failed == kTriesToPass && is_brief) break;
    }
    return replays;
  }

  CasePtr smallest_from(const Replays& start, bool in_new_processes) {
    Worker& worker = hasty_ && !in_new_processes ? *hasty_ : judge_;
    const auto still_fails = [&](const CasePtr& candidate) {
      // Each other form would cost a compilation.
      if (worker.contract().compiles &&
          candidate->compiled_form() != start.subject->compiled_form())
        return false;
      bool has_passed = true;
      for (int tries = 0; tries < start.tries(); ++tries) {
        has_finished_ = has_finished_ && Clock::now() < start_ + time_;
        if (!has_finished_) return false;
        if (in_new_processes) worker.retire_process();
        const Verdict verdict = check(worker, *candidate);
        if (is_alike(*candidate, verdict)) {
          passing_.clear();
          return true;
        }
        has_passed = has_passed && !verdict.checked.empty();
      }
      if (has_passed) passing_.push_back(candidate);
      return false;
    };
    passing_.clear();
    const auto tree = rc::shrinkable::shrinkRecur(start.subject, [](const CasePtr& subject) {
      return rc::seq::fromContainer(simpler_than(*subject));
    });
    return rc::shrinkable::findLocalMin(tree, still_fails).first;
  }

  const Finding& finding_;
  Signature signature_;
  Clock::time_point start_ = Clock::now();
  Seconds time_;
  Worker judge_;
  std::optional<Worker> hasty_;
  bool has_finished_ = true;
  std::vector<CasePtr> passing_;
};

}  // namespace

Finding minimize(const WorkerOptions& options, Finding finding, double seconds,
                 const std::filesystem::path& out) {
  Minimizer minimizer(options, finding, seconds);
  Replays replays = minimizer.reproduce();
  if (replays.failed > 0) {
    replays = minimizer.shrink(replays);
    if (replays.failure.suspect.empty()) replays.failure.suspect = finding.failure.suspect;
    finding.first_picture = std::exchange(finding.failure, replays.failure).picture;
  }
  finding.minimised = replays.failed > 0 && minimizer.has_finished();
  if (finding.minimised) {
    std::tie(finding.passing, finding.boundary) =
        nearest_of(minimizer.passing_neighbours(), *replays.subject);
  }
  const Finding saved = save_finding(*replays.subject, finding.failure, out);
  finding.subject = saved.subject;
  finding.file = saved.file;
  finding.history.clear();
  finding.replays = replays.all;
  finding.failed_replays = replays.failed;
  finding.minimised_in = minimizer.seconds();
  return finding;
}

bool passes_now(Worker& worker, const Case& subject, Property property) {
  const std::vector<Property> wanted =
      properties_for(subject.header(), worker.contract(), {property});
  for (int tries = 0; tries < kTriesToPass && !wanted.empty(); ++tries) {
    const Verdict verdict = worker.check(subject, wanted);
    if (verdict.failure() != nullptr || !contains(verdict.checked, property)) return false;
  }
  return !wanted.empty();
}

}  // namespace samebits::harness
