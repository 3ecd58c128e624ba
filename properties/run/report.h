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

  [[nodiscard]] size_t findings() const;
  [[nodiscard]] bool checked_nothing() const { return passes.front().cases == 0; }
};

std::string text_report(const Run& run);
std::string json_report(const Run& run);
std::string junit_report(const Run& run);

/// Whether `json_report` wrote this file. Reports are often kept in the folder of their findings.
bool is_json_report(const std::filesystem::path& file);

/// The lines that say what differed, and where.
std::string failure_text(const Failure& failure);
std::string finding_text(const Finding& finding);

}  // namespace samebits::harness
