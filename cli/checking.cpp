// check, replay and minimize: three choices of cases for one runner.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/reporting.h"
#include "cli/targets.h"
#include "fuzz/breeder.h"
#include "fuzz/cover.h"
#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/parallel.h"
#include "properties/run/jobs.h"
#include "properties/run/minimize.h"
#include "properties/run/report.h"

namespace samebits::cli {
namespace {

namespace fs = std::filesystem;
using namespace harness;

constexpr double kShrinkSecondsInCheck = 20;
constexpr double kShrinkSeconds = 300;

Pass run(const Options& options, OpenTarget& target, const JobSource& jobs,
         PassOptions pass_options) {
  const bool is_gpu = target.worker.contract().device == DeviceKind::kCuda;
  pass_options.properties = options.properties;
  pass_options.ops = options.ops;
  pass_options.workers =
      std::min(pass_options.workers, options.jobs.value_or(is_gpu ? 1 : usable_processors()));
  pass_options.known =
      known_for(known_findings(options), target.name == kProbedTarget ? "cuda" : target.name);
  pass_options.on_progress = [&](int64_t cases, size_t findings) {
    show_progress(fmt::format("{} cases checked, {} findings", cases, findings));
  };
  Pass pass = run_pass(target.worker, jobs, pass_options);
  pass.target = target.name;
  if (target.name != kProbedTarget)
    pass.fixed = fixed_among(pass_options.known, target.worker, options.ops, options.properties);
  return pass;
}

PassOptions for_files(const std::vector<Job>& jobs, std::optional<double> seconds) {
  return {.seconds = seconds, .workers = static_cast<int>(jobs.size())};
}

std::vector<Job> given_jobs(const Options& options) {
  if (case_files(options.files).empty()) {
    throw EnvironmentError("nothing to run: {} holds no .json file",
                           options.files.front().string());
  }
  return load_jobs(options.files, options.ops);
}

void minimize_all(const Options& options, OpenTarget& target, Pass& pass, double seconds) {
  target.worker.retire_process();  // Frees the GPU.
  for (size_t index = 0; index < pass.findings.size(); ++index) {
    if (!pass.findings[index].link.empty()) continue;
    show_progress(fmt::format("minimising finding {} of {}", index + 1, pass.findings.size()));
    pass.findings[index] =
        harness::minimize(target.worker.options(), pass.findings[index], seconds, options.out);
  }
}

/// Leaves out the properties that only judge results, or only repeat calls that others make.
Job for_coverage(Job job) {
  Header header = job.subject->header();
  if (header.properties.empty()) header.properties = all_of<Property>();
  std::erase_if(header.properties, [](Property property) {
    return contains(std::array{Property::kLive, Property::kOracle, Property::kAccuracy,
                               Property::kFrame, Property::kPoison, Property::kRepeat},
                    property);
  });
  header.properties.push_back(Property::kLive);
  job.subject = job.subject->with_header(header);
  return job;
}

Pass run_suite(const Options& options, OpenTarget& target, const JobSource& jobs,
               bool until_covered) {
  Pass pass = run(options, target, jobs,
                  {.seconds = options.seconds,
                   .workers = INT32_MAX,
                   .until_covered = until_covered,
                   .fail_fast = options.fail_fast,
                   .out = options.out});
  const std::vector<Finding> drafts = pass.findings;
  minimize_all(options, target, pass, kShrinkSecondsInCheck);
  for (size_t index = 0; index < drafts.size(); ++index) {
    if (drafts[index].file != pass.findings[index].file) discard(drafts[index]);
  }
  return pass;
}

/// Saves under `--out` a few cases that cover all that the given ones do, and all that fail or that
/// this target cannot judge.
Exit cover(const Options& options, const std::vector<Job>& jobs) {
  if (fs::exists(options.out) && !case_files({options.out}).empty()) {
    throw InputError("--out is {}, which holds cases already; --cover needs a folder of its own",
                     options.out.string());
  }
  OpenTarget target = open_target(options, true);
  std::vector<CasePtr> judged;
  std::vector<samebits::fuzz::Offer> offers;
  std::set<CasePtr> kept;
  for (const Job& job : jobs) kept.insert(job.subject);
  PassOptions pass_options = for_files(jobs, options.seconds);
  pass_options.on_verdict = [&](const Job& job, const Verdict& verdict) {
    if (verdict.failure() != nullptr || verdict.checked.empty()) return;
    kept.erase(job.subject);
    judged.push_back(job.subject);
    offers.push_back({samebits::fuzz::features_of(*job.subject, verdict),
                      job.subject->work(target.worker.contract().budget)});
  };
  const Pass pass = run(options, target, jobs_from(jobs), pass_options);
  for (const size_t index : samebits::fuzz::covering_set(offers)) kept.insert(judged[index]);
  std::set<fs::path> files;
  for (const Job& job : jobs) {
    if (!kept.contains(job.subject)) continue;
    fs::path file = options.out / job.file.filename();
    if (files.contains(file))
      file.replace_filename(fmt::format("{}-{}.json", file.stem().string(), files.size()));
    job.subject->save(*files.insert(file).first);
  }
  show_progress("");
  fmt::print("{} of {} cases cover the same, and are in {}\n\n", files.size(), jobs.size(),
             options.out.string());
  return conclude(options, {{pass}, true});
}

}  // namespace

Exit check(const Options& options) {
  clear_reports(options);
  const bool out_existed = fs::exists(options.out);
  OpenTarget target = open_target(options);
  SuiteOptions suite_options = {options.ops, options.seed.value_or(1), options.cases};
  if (!options.cases && !options.seconds) suite_options.generated = kDefaultCases;
  const JobSource usual_jobs =
      suite(target.worker.contract(),
            load_jobs({options.corpus.value_or(resource("corpus"))}, options.ops), suite_options);
  const JobSource jobs = [&](size_t index) {
    std::optional<Job> job = usual_jobs(index);
    if (job && !options.switches.empty()) job->subject = job->subject->switched(options.switches);
    return job;
  };

  Run run = {{run_suite(options, target, jobs, false)}, true};
  if (target.name == "cuda" && run.findings() == 0 && !run.checked_nothing()) {
    // The shipped build was judged. The probed one shows what those same cases cover.
    OpenTarget probed = {kProbedTarget, Worker(worker_options(options, kProbedTarget))};
    const JobSource same_jobs = [&](size_t index) {
      std::optional<Job> job = index < run.passes.front().jobs ? jobs(index) : std::nullopt;
      if (job && options.properties.empty()) job = for_coverage(*job);
      return job;
    };
    run.passes.push_back(run_suite(options, probed, same_jobs, true));
  }
  if (!out_existed && fs::is_directory(options.out) && fs::is_empty(options.out))
    fs::remove(options.out);
  return conclude(options, std::move(run));
}

Exit replay(const Options& options) {
  const std::vector<Job> jobs = given_jobs(options);
  for (const Job& job : jobs) {
    // One that does not was refused when it was loaded.
    if (job.subject->names_files())
      fmt::print("{}: the call obeys the contract of {}\n", job.file.string(),
                 job.subject->header().op);
  }
  std::fflush(stdout);
  clear_reports(options);
  OpenTarget target = open_target(options);
  return conclude(options,
                  {{run(options, target, jobs_from(jobs), for_files(jobs, options.seconds))}});
}

Exit minimize(const Options& options) {
  const std::vector<Job> jobs = given_jobs(options);
  clear_reports(options);
  if (options.cover) return cover(options, jobs);
  OpenTarget target = open_target(options);
  Pass pass = run(options, target, jobs_from(jobs), for_files(jobs, std::nullopt));
  for (Finding& finding : pass.findings) finding.origin = finding.file;
  minimize_all(options, target, pass, options.seconds.value_or(kShrinkSeconds));
  return conclude(options, {{pass}});
}

}  // namespace samebits::cli
