#include "properties/run/pass.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <mutex>

#include "properties/errors.h"

namespace samebits::harness {
namespace {

/// Each hang costs a whole timeout, and a target that hangs this often hangs on most cases.
constexpr int kMostHangs = 5;

class Runner {
 public:
  Runner(const JobSource& jobs, const PassOptions& options) : jobs_(jobs), options_(options) {}

  Pass run(Worker& first) && {
    pass_.contract = first.contract();
    pass_.probes = pass_.contract.probes(options_.ops);
    std::vector<std::future<void>> others;
    for (int lane = 1; lane < options_.workers; ++lane) {
      others.push_back(std::async(std::launch::async, [&, lane] {
        Worker worker(first.options());
        drain(worker, lane);
      }));
    }
    drain(first, 0);
    for (auto& other : others) other.get();
    pass_.seconds = elapsed();
    for (auto& [index, finding] : findings_) pass_.findings.push_back(std::move(finding));
    return std::move(pass_);
  }

 private:
  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

  std::optional<std::pair<size_t, Job>> take_job() {
    const std::scoped_lock lock(mutex_);
    if (!pass_.cut_short.empty() || (options_.seconds && elapsed() >= *options_.seconds)) return {};
    auto job = jobs_(pass_.jobs);
    if (!job) return {};
    return std::pair{pass_.jobs++, std::move(*job)};
  }

  void drain(Worker& worker, int lane) {
    try {
      while (const auto taken = take_job()) {
        const auto& [index, job] = *taken;
        const double started = elapsed();
        const Verdict verdict = check(worker, lane, job);
        record(index, job, verdict, elapsed() - started, worker);
      }
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      pass_.cut_short = error.what();  // Stops the other lanes.
      throw;
    }
  }

  Verdict check(Worker& worker, int lane, const Job& job) const {
    const Header& header = job.subject->header();
    Verdict verdict;
    if (worker.contract().find(header.op) == nullptr) {
      verdict.skipped = "the target lacks " + header.op;
    } else if (const auto wanted = properties_for(header, worker.contract(), options_.properties);
               !wanted.empty()) {
      std::optional<InFlight> record;
      if (!options_.out.empty())
        record.emplace(options_.out / fmt::format(".running-{}-{}.json", getpid(), lane),
                       *job.subject);
      try {
        verdict = worker.check(*job.subject, wanted);
      } catch (const InputError& error) {
        throw InputError("{}: {}", job.file.empty() ? "a generated case" : job.file.string(),
                         error.what());
      }
    }
    if (verdict.checked.empty() && verdict.failures.empty() && verdict.skipped.empty()) {
      verdict.skipped = "no chosen property that the target promises applies";
    }
    return verdict;
  }

  void record(size_t index, const Job& job, const Verdict& verdict, double seconds,
              const Worker& worker) {
    const std::scoped_lock lock(mutex_);
    pass_.count(job, verdict);
    if (options_.on_verdict) options_.on_verdict(job, verdict);
    pass_.seconds_by_operator[job.subject->header().op][job.group] += seconds;
    if (options_.until_covered && pass_.probes_missed().empty())
      pass_.cut_short = "every probe was hit";
    for (const Failure& failure : verdict.failures) record_failure(index, job, failure, worker);
    if (options_.on_progress) options_.on_progress(pass_.cases, findings_.size());
  }

  void record_failure(size_t index, const Job& job, const Failure& failure, const Worker& worker) {
    const Signature signature = signature_of(*job.subject, failure);
    const std::string link = link_for(options_.known, signature);
    if (options_.fail_fast && link.empty()) pass_.cut_short = "--fail-fast";
    const bool is_basic = !failure.suspect.empty() || failure.property == Property::kLive;
    if (job.group == kFirstPass && is_basic && link.empty())
      pass_.cut_short = "the plainest call fails, so check the adapter and its contract first";
    if (options_.out.empty()) {
      findings_.emplace(
          index,
          Finding{.failure = failure, .subject = job.subject, .file = job.file, .link = link});
      return;
    }
    if (failure.kind == kHang && ++hangs_ == kMostHangs) {
      pass_.cut_short = fmt::format("{} calls hung", kMostHangs);
    }
    for (auto& [first_index, seen] : findings_) {
      if (seen.signature() != signature) continue;
      ++seen.occurrences;
      return;
    }
    Finding finding = save_finding(*job.subject, failure, options_.out);
    finding.origin = job.file;
    finding.link = link;
    finding.found_after = elapsed();
    finding.history = worker.history();
    findings_.emplace(index, std::move(finding));
  }

  const JobSource& jobs_;
  const PassOptions& options_;
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;

  int hangs_ = 0;
  std::map<size_t, Finding> findings_;  ///< By job, so that their order is not the workers' timing.
  Pass pass_;
};

}  // namespace

void Pass::count(const Job& job, const Verdict& verdict) {
  const std::string& op = job.subject->header().op;
  if (!verdict.skipped.empty()) ++skipped[verdict.skipped];
  if (!verdict.checked.empty() || !verdict.failures.empty()) {
    ++cases;
    ++groups[job.group];
  }
  for (const Property property : verdict.checked) ++checked[{op, property}];
  kernels.insert(verdict.kernels.begin(), verdict.kernels.end());
  // The others, such as edges, only guide a fuzzer.
  std::ranges::copy_if(verdict.probes, std::inserter(probes_hit, probes_hit.end()),
                       [&](const std::string& name) { return probes.contains(name); });
  for (const Failure& failure : verdict.failures) ++checked[{op, failure.property}];
}

std::map<std::string, std::vector<std::string>> Pass::not_checked() const {
  std::map<std::string, std::vector<std::string>> lists;
  for (const OperatorContract& op : contract.operators) {
    const auto has_run = [&](Property property) { return checked.contains({op.name, property}); };
    if (std::ranges::none_of(all_of<Property>(), has_run)) continue;
    std::vector<std::string> list;
    for (const Property property : promisable_properties()) {
      if (!contains(op.properties, property)) list.emplace_back(name_of(property));
    }
    std::ranges::move(family_of(op.name).left_out(contract, op.name), std::back_inserter(list));
    if (!list.empty()) lists[op.name] = list;
  }
  return lists;
}

std::vector<std::string> Pass::probes_missed() const {
  std::vector<std::string> missed;
  std::ranges::set_difference(probes, probes_hit, std::back_inserter(missed));
  return missed;
}

Pass run_pass(Worker& first, const JobSource& jobs, const PassOptions& options) {
  return Runner(jobs, options).run(first);
}

}  // namespace samebits::harness
