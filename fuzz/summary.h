// The shards of a campaign, merged.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "fuzz/record.h"
#include "properties/run/report.h"

namespace samebits::fuzz {

struct Summary {
  Run run;  ///< A pass for each target, with each fault once.
  std::map<std::string, std::vector<Finding>> mended;  ///< By target, as is the next.
  std::map<std::string, std::vector<Shard>> missing;
  std::vector<Record> records;
};

/// `records` are not empty. With `expects_all`, a shard that has no record is missing.
Summary summarize(std::vector<Record> records, const std::vector<Known>& known, bool expects_all);

}  // namespace samebits::fuzz
