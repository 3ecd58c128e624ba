// A run's results for people, for programs and for CI servers.
#pragma once

#include <string>
#include <vector>

#include "properties/run/pass.h"

namespace samebits::harness {

struct Run {
  /// The first judges the target. A second reruns its cases on the probed build.
  std::vector<Pass> passes;
  /// Whether the cases were chosen to reach every probe, so that a missed one is worth a mention.
  bool aims_at_coverage = false;
  /// What `bench` measured, as a JSON list.
  std::string timings = {};

  /// Why a run with no finding has not passed either.
  std::string incomplete = {};

  /// Those that are not known.
  [[nodiscard]] size_t findings() const;
  [[nodiscard]] size_t fixed() const;
  [[nodiscard]] bool checked_nothing() const { return passes.front().cases == 0; }
  /// The summary's last line.
  [[nodiscard]] std::string outcome() const;
};

std::string text_report(const Run& run);
std::string json_report(const Run& run);
std::string junit_report(const Run& run);

/// XML cannot hold control characters or broken UTF-8, even escaped, but paths and targets'
/// messages can.
std::string xml_safe(const std::string& raw);

/// Whether `json_report` wrote this file. Reports are often kept in the folder of their findings.
bool is_json_report(const std::filesystem::path& file);

/// The lines that say what differed, and where.
std::string failure_text(const Failure& failure);
std::string finding_text(const Finding& finding);
std::string fixed_text(const Known& known);
/// Empty if it has not been replayed.
std::string flake_text(const Finding& finding);

}  // namespace samebits::harness
