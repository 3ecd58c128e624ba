// Where the cases of a pass come from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "properties/run/pass.h"

namespace samebits::harness {

/// Loads every file now, so that a bad one stops the run before it starts. `ops` empty means all.
std::vector<Job> load_jobs(const std::vector<std::filesystem::path>& paths,
                           const std::vector<std::string>& ops);

JobSource jobs_from(std::vector<Job> jobs);

/// Those of the target's operators, in its sizes and within its budget.
std::vector<Job> fitted_to(const Contract& contract, std::vector<Job> jobs,
                           const std::string& group);

std::vector<Job> edge_jobs(const Contract& contract, const std::vector<std::string>& ops,
                           uint32_t seed);

std::vector<Job> first_jobs(const Contract& contract, const std::vector<std::string>& ops);

struct SuiteOptions {
  std::vector<std::string> ops;  ///< Empty for all that the target has.
  uint32_t seed = 0;
  std::optional<size_t> generated;  ///< For each operator. Nothing for no end.
};

/// The first pass, the corpus, the plan's edges, and then generated cases.
JobSource suite(const Contract& contract, std::vector<Job> corpus, const SuiteOptions& options);

}  // namespace samebits::harness
