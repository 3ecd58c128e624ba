#include <fmt/core.h>

#include <chrono>
#include <cstdio>

#include "bench/measure.h"
#include "bench/table.h"
#include "cli/commands.h"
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
    for (const CasePtr& subject : family_of(op).benchmarks(op)) jobs.push_back({subject, ""});
  }
  return jobs;
}

}  // namespace

Exit bench(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Job> jobs =
      options.files.empty() ? standard_jobs(options.ops) : load_jobs(options.files, options.ops);
  const std::string name = options.target == "auto" ? "cuda" : options.target;
  // Loaded into this process: with no supervisor between calls, nothing disturbs the timing.
  const Target target(library_of(name));
  if (!target.space().is_cuda())
    throw InputError("--target is {}, which is not on a GPU; bench times GPU targets", name);

  bench::Table table(name, target.contract().description,
                     read_file(resource("baselines.json"), kMaxCaseBytes));
  fmt::print("{}", table.heading());
  size_t timed = 0;
  bool wrong = false;
  for (const Job& job : jobs) {
    if (target.contract().find(job.subject->header().op) == nullptr) continue;
    const auto result = bench::measure(
        target, *job.subject, job.file.empty() ? job.subject->header().note : job.file.string());
    fmt::print("{}", table.add(result));
    std::fflush(stdout);
    timed += result.skipped.empty() ? 1 : 0;
    wrong |= result.failure.has_value();
    if (result.failure && result.failure->property == Property::kLive)
      break;  // The context is dead.
  }
  fmt::print("{}", table.summary());
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (!options.json.empty()) write_file(options.json, table.json(elapsed.count()));
  if (timed == 0) throw EnvironmentError("nothing was timed");
  return wrong ? Exit::kFindings : Exit::kPassed;
}

}  // namespace samebits::cli
