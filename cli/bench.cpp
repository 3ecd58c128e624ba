#include <fmt/core.h>

#include <chrono>
#include <cstdio>

#include "bench/measure.h"
#include "bench/table.h"
#include "cli/commands.h"
#include "cli/reporting.h"
#include "cli/targets.h"
#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/run/jobs.h"

namespace samebits::cli {
namespace {

using namespace harness;

std::vector<Job> standard_jobs(const std::vector<std::string>& ops) {
  std::vector<Job> jobs;
  for (const std::string& op : ops.empty() ? operator_names() : ops) {
    for (const CasePtr& subject : family_of(op).benchmarks(op))
      jobs.push_back({subject, "of the standard shapes"});
  }
  return jobs;
}

}  // namespace

Exit bench(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Job> jobs =
      options.files.empty() ? standard_jobs(options.ops) : load_jobs(options.files, options.ops);
  clear_reports(options);
  const std::string name = options.target == "auto" ? "cuda" : options.target;
  WorkerOptions timing = worker_options(options, name);
  timing.is_timed = true;
  Worker target(timing);
  if (target.contract().device != DeviceKind::kCuda)
    throw InputError("--target is {}, which is not on a GPU; bench times GPU targets", name);

  bench::Table table(name, target.contract().description,
                     read_file(resource("baselines.json"), kMaxCaseBytes));
  fmt::print("{}", table.heading());
  Pass pass;
  pass.target = name;
  pass.contract = target.contract();
  for (const Job& job : jobs) {
    if (options.seconds && pass.seconds >= *options.seconds) break;
    if (pass.contract.find(job.subject->header().op) == nullptr) continue;
    const Header& header = job.subject->header();
    // The standard shapes take the target's form of the gates and its other options.
    CasePtr subject = job.file.empty() ? job.subject->in_form_of(pass.contract) : job.subject;
    if (!options.switches.empty()) subject = subject->switched(options.switches);
    const bench::Measurement result = {header.op,
                                       job.file.empty() ? header.note : job.file.string(),
                                       target.check(*subject, {Property::kAccuracy})};
    fmt::print("{}", table.add(result));
    std::fflush(stdout);
    pass.count(job, result.verdict);
    pass.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (const Failure* failure = result.verdict.failure()) {
      pass.findings.push_back(save_finding(*subject, *failure, options.out));
      pass.cut_short = "a kernel that fails is not worth timing";
      break;
    }
  }
  fmt::print("{}\n", table.summary());
  return conclude(options, {.passes = {pass}, .timings = table.json()});
}

}  // namespace samebits::cli
