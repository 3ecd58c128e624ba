#include "properties/run/pass.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <chrono>
#include <future>
#include <mutex>

#include "properties/errors.h"
#include "properties/format/files.h"

namespace samebits::harness {
namespace {

namespace fs = std::filesystem;

/// Each hang costs a whole timeout, and a target that hangs this often hangs on most cases.
constexpr int kMostHangs = 5;

/// The case that a worker is running, kept on disk in case the whole machine goes down. It is
/// hidden, so that replaying the folder passes over it.
class InFlight {
 public:
  InFlight(const fs::path& out, int lane, const Case& subject) {
    if (out.empty()) return;
    file_ = out / fmt::format(".running-{}-{}.json", getpid(), lane);
    write_file(file_, subject.json());
  }
  ~InFlight() {
    std::error_code ignored;
    fs::remove(file_, ignored);
  }
  InFlight(const InFlight&) = delete;
  InFlight& operator=(const InFlight&) = delete;

 private:
  fs::path file_;
};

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
        record(index, job, verdict, elapsed() - started);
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
      const InFlight record(options_.out, lane, *job.subject);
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

  void record(size_t index, const Job& job, const Verdict& verdict, double seconds) {
    const std::scoped_lock lock(mutex_);
    pass_.count(job, verdict);
    pass_.seconds_by_operator[job.subject->header().op][job.group] += seconds;
    if (options_.until_covered && pass_.probes_missed().empty())
      pass_.cut_short = "every probe was hit";
    for (const Failure& failure : verdict.failures) record_failure(index, job, failure);
    if (options_.fail_fast && !findings_.empty()) pass_.cut_short = "--fail-fast";
    if (options_.on_progress) options_.on_progress(pass_.cases, findings_.size());
  }

  void record_failure(size_t index, const Job& job, const Failure& failure) {
    if (options_.out.empty()) {
      findings_.emplace(index, Finding{failure, job.subject, job.file});
      return;
    }
    if (failure.kind == kHang && ++hangs_ == kMostHangs) {
      pass_.cut_short = fmt::format("{} calls hung", kMostHangs);
    }
    for (auto& [first_index, known] : findings_) {
      if (known.subject->header().op == job.subject->header().op &&
          same_signature(known.failure, failure)) {
        ++known.occurrences;
        return;
      }
    }
    findings_.emplace(index, save_finding(*job.subject, failure, options_.out))
        .first->second.origin = job.file;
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
  probes_hit.insert(verdict.probes.begin(), verdict.probes.end());
  for (const Failure& failure : verdict.failures) ++checked[{op, failure.property}];
}

std::vector<std::string> Pass::probes_missed() const {
  std::vector<std::string> missed;
  std::ranges::set_difference(probes, probes_hit, std::back_inserter(missed));
  return missed;
}

Pass run_pass(Worker& first, const JobSource& jobs, const PassOptions& options) {
  return Runner(jobs, options).run(first);
}

bool same_signature(const Failure& one, const Failure& other) {
  return one.property == other.property && one.kind == other.kind;
}

Finding save_finding(const Case& subject, const Failure& failure, const fs::path& out) {
  Header header = subject.header();
  header.note = fmt::format("{}: {}", name_of(failure.property), failure.kind);
  header.properties = {failure.property};
  if (failure.met_in != failure.property) header.properties.push_back(failure.met_in);
  const CasePtr narrowed = subject.with_header(header);

  const std::string json = narrowed->json();
  boost::crc_32_type digest;
  digest.process_bytes(json.data(), json.size());
  const fs::path file = out / fmt::format("{}-{}-{:08x}.json", header.op, name_of(failure.property),
                                          digest.checksum());
  narrowed->save(file);
  return {failure, narrowed, file};
}

void discard(const Finding& finding) {
  fs::remove(finding.file);
  fs::remove(tensors_beside(finding.file));
}

}  // namespace samebits::harness
