#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "properties/case/case.h"

namespace samebits::cli {

inline constexpr double kDefaultTimeout = 20;
inline constexpr int kDefaultCases = 50;
inline constexpr int kDefaultDiskMegabytes = 256;

struct Options {
  std::vector<std::string> arguments;  ///< As they were typed, with the program first.
  std::string command;
  std::vector<std::filesystem::path> files;
  std::string target = "auto";
  std::string against;
  std::filesystem::path model;
  int ranks = 1;
  std::optional<double> compile_timeout;
  std::vector<std::string> ops;
  std::vector<harness::Property> properties;
  harness::Switches switches;
  std::optional<uint32_t> seed;
  std::optional<int> cases;
  std::optional<std::filesystem::path> corpus;
  std::optional<std::filesystem::path> seeds;
  std::filesystem::path known;
  bool fail_fast = false;
  bool unguided = false;
  bool cover = false;
  int shard = 0;
  int shards = 1;
  std::optional<size_t> memory_bytes;
  size_t disk_bytes = size_t{kDefaultDiskMegabytes} << 20;
  std::optional<double> seconds;
  double timeout = kDefaultTimeout;
  std::optional<int> jobs;
  std::filesystem::path out;
  std::filesystem::path json;
  std::filesystem::path junit;
  std::filesystem::path html;
};

/// Nothing if it has printed the help or the version. Bad usage is an InputError.
std::optional<Options> parse_options(const std::vector<std::string>& arguments);

}  // namespace samebits::cli
