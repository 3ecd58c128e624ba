// One shard of a campaign, from its start or from where it was left.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/record.h"

namespace samebits::fuzz {

struct Plan {
  std::string target;
  Contract contract;
  std::vector<WorkerOptions> crews;
  std::string environment;

  std::filesystem::path out;
  std::filesystem::path corpus;
  size_t most_corpus_bytes = 0;
  std::vector<Job> seeds;
  Shard shard;

  std::vector<std::string> ops;  ///< Empty for all, as is the next.
  std::vector<Property> properties;
  std::vector<Known> known;
  std::optional<uint32_t> seed;
  std::optional<double> seconds;  ///< Those of a run that was cut off count.
  bool is_guided = true;
  bool fail_fast = false;
  std::function<void(const std::string&)> on_progress;
};

/// Returns the record as it was last saved. `stop` ends the run at once, and the run sets it too.
Record run_campaign(Plan plan, std::atomic<bool>& stop);

}  // namespace samebits::fuzz
