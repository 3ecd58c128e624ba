#include "cli/reporting.h"

#include <fmt/core.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstdio>

#include "properties/errors.h"
#include "properties/format/files.h"

namespace samebits::cli {
namespace {

namespace fs = std::filesystem;
using namespace harness;

std::string shell_word(const std::string& text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:";
  if (text.starts_with('-')) return shell_word("./" + text);
  if (text.find_first_not_of(kPlain) == std::string::npos) return text;
  return "'" + boost::replace_all_copy(text, "'", "'\\''") + "'";
}

std::string replay_command(const Options& options, const std::string& target,
                           const fs::path& file) {
  std::string command =
      fmt::format("{} replay --target {}", shell_word(options.arguments.at(0)), shell_word(target));
  if (!options.against.empty()) command += " --against " + shell_word(options.against);
  if (options.timeout != kDefaultTimeout) command += fmt::format(" --timeout {}", options.timeout);
  if (options.compile_timeout)
    command += fmt::format(" --compile-timeout {}", *options.compile_timeout);
  return command + " " + shell_word(file.string());
}

}  // namespace

void show_progress(const std::string& text) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K{}", text);
}

void clear_reports(const Options& options) {
  for (const fs::path& report : {options.json, options.junit}) {
    if (report.empty()) continue;
    for (const fs::path& input : options.files) {
      std::error_code absent;
      if (fs::equivalent(input, report, absent)) {
        throw InputError("{} is both a case and a report to write", report.string());
      }
    }
    write_file(report, "");
    if (fs::is_regular_file(fs::symlink_status(report))) fs::remove(report);
  }
}

std::vector<Known> known_findings(const Options& options) {
  return options.known.empty() ? std::vector<Known>{} : load_known(options.known);
}

void add_replay_commands(const Options& options, Run& run) {
  for (Pass& pass : run.passes) {
    for (Finding& finding : pass.findings)
      finding.replay = replay_command(
          options, finding.target.empty() ? pass.target : finding.target, finding.file);
  }
}

Exit conclude(const Options& options, Run run) {
  add_replay_commands(options, run);
  show_progress("");
  fmt::print("{}", text_report(run));
  std::fflush(stdout);
  if (!options.json.empty()) write_file(options.json, json_report(run));
  if (!options.junit.empty()) write_file(options.junit, junit_report(run));
  if (run.findings() + run.fixed() > 0) return Exit::kFindings;
  return run.checked_nothing() || !run.incomplete.empty() ? Exit::kBadEnvironment : Exit::kPassed;
}

}  // namespace samebits::cli
