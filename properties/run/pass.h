// One run of cases over one target.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "properties/case/case.h"
#include "properties/case/verdict.h"
#include "properties/run/finding.h"
#include "properties/run/known.h"
#include "properties/run/worker.h"

namespace samebits::harness {

inline constexpr const char* kFirstPass = "in the first pass";

struct Job {
  CasePtr subject;
  std::string group;                ///< For the summary, as in "12 from the corpus".
  std::filesystem::path file = {};  ///< Where the case came from, if it is unchanged.
};

/// The job with this number, or nothing after the last. It is called by one thread at a time.
using JobSource = std::function<std::optional<Job>(size_t index)>;

struct PassOptions {
  std::vector<Property> properties = {};  ///< Empty for all, as is the next.
  std::vector<std::string> ops = {};
  std::optional<double> seconds = {};
  int workers = 1;
  bool until_covered = false;  ///< Ends the pass once no probe is left to hit.
  bool fail_fast = false;
  std::vector<Known> known = {};
  /// Findings are saved here as they are met, one for each signature. If it is empty, each failing
  /// job is a finding and keeps its own file.
  std::filesystem::path out = {};
  std::function<void(const Job&, const Verdict&)> on_verdict = {};  ///< One thread at a time.
  std::function<void(int64_t cases, size_t findings)> on_progress = {};
};

struct Pass {
  std::string target;
  Contract contract;
  double seconds = 0;
  size_t jobs = 0;
  int64_t cases = 0;  ///< Those in which at least one property was checked.
  std::map<std::string, int64_t> groups;
  std::map<std::string, std::map<std::string, double>> seconds_by_operator;  ///< And by group.
  std::map<std::string, int64_t> skipped;                                    ///< By reason.
  std::map<std::pair<std::string, Property>, int64_t> checked;
  std::set<std::string> kernels;
  std::set<std::string> probes;  ///< Those of the chosen operators.
  std::set<std::string> probes_hit;
  std::vector<Finding> findings;
  std::vector<Known> fixed;  ///< Known findings that no longer show.
  std::string cut_short;     ///< Why the pass ended early, if it did.

  /// Adds a job to the totals. Its failure, if any, is for the caller to make a finding of.
  void count(const Job& job, const Verdict& verdict);
  /// For each operator that ran: the properties that it does not promise, and what it does not
  /// take.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> not_checked() const;
  [[nodiscard]] std::vector<std::string> probes_missed() const;
};

/// `first` runs on this thread. Any other workers are like it.
Pass run_pass(Worker& first, const JobSource& jobs, const PassOptions& options);

}  // namespace samebits::harness
