// The folder of cases that shards share.
#pragma once

#include <atomic>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "properties/run/pass.h"

namespace samebits::fuzz {

using namespace harness;

class Corpus {
 public:
  Corpus(std::filesystem::path folder, std::vector<std::string> ops, size_t most_bytes);

  /// The cases that have appeared since the last time. A bad file is an InputError.
  std::vector<Job> take_new();
  [[nodiscard]] bool has_room() const { return bytes_ < most_bytes_; }

 private:
  std::filesystem::path folder_;
  std::vector<std::string> ops_;
  size_t most_bytes_;
  std::atomic<size_t> bytes_ = 0;
  std::set<std::filesystem::path> seen_;
};

}  // namespace samebits::fuzz
