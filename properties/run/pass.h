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
#include "properties/run/worker.h"

namespace samebits::harness {

struct Job {
  CasePtr subject;
  std::string group;                ///< For the summary, as in "12 from the corpus".
  std::filesystem::path file = {};  ///< Where the case came from, if it is unchanged.
};

/// The job with this number, or nothing after the last. It is called by one thread at a time.
using JobSource = std::function<std::optional<Job>(size_t index)>;

struct Finding {
  Failure failure;
  CasePtr subject;
  std::filesystem::path file;
  std::filesystem::path origin = {};  ///< The case file that first showed it, if any.
  int occurrences = 1;
  bool minimised = false;
  bool reproduced = true;
  std::string replay = {};  ///< The command.
};

struct PassOptions {
  std::vector<Property> properties = {};  ///< Empty for all, as is the next.
  std::vector<std::string> ops = {};
  std::optional<double> seconds = {};
  int workers = 1;
  bool until_covered = false;  ///< Ends the pass once no probe is left to hit.
  bool fail_fast = false;
  /// Findings are saved here as they are met, one for each signature. If it is empty, each failing
  /// job is a finding and keeps its own file.
  std::filesystem::path out = {};
  std::function<void(size_t cases, size_t findings)> on_progress = {};
};

struct Pass {
  std::string target;
  Contract contract;
  double seconds = 0;
  size_t jobs = 0;
  size_t cases = 0;  ///< Those in which at least one property was checked.
  std::map<std::string, int> groups;
  std::map<std::string, std::map<std::string, double>> seconds_by_operator;  ///< And by group.
  std::map<std::string, int> skipped;                                        ///< By reason.
  std::map<std::pair<std::string, Property>, int> checked;
  std::set<std::string> kernels;
  std::set<std::string> probes;  ///< Those of the chosen operators.
  std::set<std::string> probes_hit;
  std::vector<Finding> findings;
  std::string cut_short;  ///< Why the pass ended early, if it did.

  /// Adds a job to the totals. Its failure, if any, is for the caller to make a finding of.
  void count(const Job& job, const Verdict& verdict);
  [[nodiscard]] std::vector<std::string> probes_missed() const;
};

/// `first` runs on this thread. Any other workers are like it.
Pass run_pass(Worker& first, const JobSource& jobs, const PassOptions& options);

/// Whether the two are one bug, as far as the harness can tell.
bool same_signature(const Failure& one, const Failure& other);

/// The case, set to check just what failed, under a name made from its content.
Finding save_finding(const Case& subject, const Failure& failure, const std::filesystem::path& out);
/// Removes what `save_finding` wrote.
void discard(const Finding& finding);

}  // namespace samebits::harness
