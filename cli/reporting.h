#pragma once

#include <string>

#include "cli/commands.h"
#include "cli/options.h"
#include "properties/run/report.h"

namespace samebits::cli {

/// Replaces the terminal's last line. Logs get nothing.
void show_progress(const std::string& text);

/// A report that cannot be written should stop the run before it starts, and an old one should not
/// pass for this run's.
void clear_reports(const Options& options);

/// Those of `--known`, for any target.
std::vector<harness::Known> known_findings(const Options& options);

void add_replay_commands(const Options& options, harness::Run& run);

/// Prints the run's summary, writes its reports, and gives its exit code.
Exit conclude(const Options& options, harness::Run run);

}  // namespace samebits::cli
