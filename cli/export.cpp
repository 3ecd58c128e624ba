// export: a finding as a script and its data, which need no samebits.
#include <fmt/core.h>
#include <sys/wait.h>

#include <fstream>
#include <set>
#include <sstream>

#include "cli/commands.h"

#include "cli/reporting.h"
#include "cli/targets.h"
#include "properties/case/transcript.h"
#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/run/jobs.h"

namespace samebits::cli {
namespace {

namespace fs = std::filesystem;
using namespace harness;

constexpr int kTries = 5;
constexpr const char* kScript = "reproduce.py";
constexpr int kReproduced = 1;

/// The parts of the worker's own Python that the target needs, as one file.
std::string script_for(const fs::path& target) {
  std::string script = "# Reproduces the fault in finding.json. Exit codes: 1 reproduced, 0 not, 2 "
                       "could not run.\n\n";

  for (const char* part : {"arrays", "abi", is_python(target) ? "module" : "library", "replayer"}) {
    std::istringstream lines(
        read_file(resource("samebits_worker") / fmt::format("{}.py", part), kMaxCaseBytes));
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("from .")) script += line + '\n';
    }
    script += "\n\n";
  }
  return script + fmt::format("if __name__ == \"__main__\":\n    main({})\n",
                              is_python(target) ? "Module" : "Library");
}

class Export {
 public:
  Export(const Options& options, WorkerOptions worker, fs::path folder)
      : options_(options), worker_(std::move(worker)), folder_(std::move(folder)) {
    worker_.transcript = fs::absolute(folder_);
  }

  /// Runs the case until it fails, and leaves that run's calls in the folder.
  std::optional<Failure> record(const Case& subject) {
    for (int tries = 0; tries < kTries; ++tries) {
      fs::remove_all(folder_);
      fs::create_directories(folder_);
      Worker worker(worker_);
      const auto wanted = properties_for(subject.header(), worker.contract(), options_.properties);
      const Verdict verdict = wanted.empty() ? Verdict{} : worker.check(subject, wanted);
      if (verdict.failure() != nullptr) return *verdict.failure();
      if (verdict.checked.empty()) break;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool can_show(const Failure& failure) const {
    const bool needs_no_result = failure.property == Property::kLive || failure.kind == kRefused ||
                                 failure.kind == kUncaptured;
    return !failure.kind.ends_with(kInTheOtherTarget) &&
           (needs_no_result || fs::exists(folder_ / Transcript::kEvidence));
  }

  void write_script(const Case& subject, const Failure& failure) const {
    const std::string target = is_python(worker_.library) ? "target.py" : "target.so";
    fs::copy_file(worker_.library, folder_ / target);
    write_file(folder_ / kScript, script_for(worker_.library));
    write_file(folder_ / "finding.json",
               indented({{"says", fmt::format("{} fails {}: {}", subject.header().op,
                                              name_of(failure.property), failure.kind)},
                         {"detail", failure.detail},
                         {"target", target},
                         {"timeout", worker_.timeout},
                         {"compile_timeout", worker_.compile_timeout}}));
  }

  /// With only the calls that the failure names if they are enough, and else with all.
  [[nodiscard]] bool confirm() const {
    std::vector<Json> all;
    std::ifstream lines(folder_ / Transcript::kEvents);
    for (std::string line; std::getline(lines, line);) all.push_back(Json::parse(line));
    const std::set<int> named = episodes_named(all);
    std::vector<Json> few = all;
    std::erase_if(few, [&](const Json& event) {
      return event["do"] != "machine" && !named.contains(event["episode"]);
    });
    const bool is_cut = few.size() < all.size() && reproduces(few, false);
    if (is_cut) remove_unused_data();
    return is_cut || reproduces(all, true);
  }

 private:
  [[nodiscard]] std::set<int> episodes_named(const std::vector<Json>& events) const {
    std::ifstream file(folder_ / Transcript::kEvidence);
    if (!file) return {events.back()["episode"].get<int>()};
    const Json evidence = Json::parse(file);
    return {evidence["actual"]["episode"].get<int>(),
            evidence.value("other", evidence["actual"])["episode"].get<int>()};
  }

  [[nodiscard]] bool reproduces(const std::vector<Json>& events, bool shows_failure) const {
    std::string text;
    for (const Json& event : events) text += one_line(event) + '\n';
    write_file(folder_ / Transcript::kEvents, text);
    Process script({python_program(), "-B", fs::absolute(folder_ / kScript)}, 1);
    script.channel().receive();
    const int status = script.end();
    const bool has_reproduced = WIFEXITED(status) && WEXITSTATUS(status) == kReproduced &&
                                script.output().starts_with("REPRODUCED");
    if (has_reproduced || shows_failure) fmt::print("{}", script.output());
    return has_reproduced;
  }

  void remove_unused_data() const {
    std::stringstream texts;
    texts << std::ifstream(folder_ / Transcript::kEvents).rdbuf()
          << std::ifstream(folder_ / Transcript::kEvidence).rdbuf();
    const std::string text = texts.str();
    for (const fs::path& file : fs::directory_iterator(folder_ / Transcript::kData)) {
      if (!text.contains(file.filename().string())) fs::remove(file);
    }
  }

  const Options& options_;
  WorkerOptions worker_;
  fs::path folder_;
};

/// Made under a hidden name, so that only a confirmed one ever has the real name.
Exit export_one(const Options& options, const WorkerOptions& worker, const Job& job) {
  const fs::path folder = options.out / job.file.stem();
  const fs::path draft = options.out / ("." + job.file.stem().string());
  Export made(options, worker, draft);
  const std::optional<Failure> failure = made.record(*job.subject);
  std::pair<Exit, std::string> outcome = {Exit::kBadInput, "it does not fail on this target"};
  if (failure && !made.can_show(*failure)) {
    outcome.second = fmt::format("a script cannot show this: {}", failure->kind);
  } else if (failure) {
    made.write_script(*job.subject, *failure);
    outcome = {made.confirm() ? Exit::kPassed : Exit::kBadEnvironment,
               "the script does not reproduce it"};
  }
  if (outcome.first == Exit::kPassed) {
    fs::rename(draft, folder);
    fmt::print("{}: confirmed by {}\n", job.file.string(), (folder / kScript).string());
  } else {
    fs::remove_all(draft);
    fmt::print(stderr, "samebits: {} is not exported: {}\n", job.file.string(), outcome.second);
  }
  return outcome.first;
}

}  // namespace

Exit export_findings(const Options& options) {
  const std::vector<Job> jobs = load_jobs(options.files, options.ops);
  if (jobs.empty())
    throw EnvironmentError("nothing to export in {}", options.files.front().string());
  clear_reports(options);
  std::set<fs::path> folders;
  for (const Job& job : jobs) {
    const fs::path folder = options.out / job.file.stem();
    if (fs::exists(folder) || !folders.insert(folder).second)
      throw InputError("{} is taken; move it away, or give another --out", folder.string());
  }
  const WorkerOptions worker = open_target(options).worker.options();
  Exit worst = Exit::kPassed;
  Json exports = Json::array();
  for (const Job& job : jobs) {
    const Exit outcome = export_one(options, worker, job);
    worst = std::max(worst, outcome);
    if (outcome == Exit::kPassed)
      exports.push_back({{"case", job.file}, {"script", options.out / job.file.stem() / kScript}});
  }
  if (!options.json.empty())
    write_file(options.json, indented({{"target", options.target}, {"exports", exports}}));
  return worst;
}

}  // namespace samebits::cli
