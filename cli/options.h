#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "properties/property.h"

namespace samebits::cli {

inline constexpr double kDefaultTimeout = 20;
inline constexpr int kDefaultCases = 50;

struct Options {
  std::string program;  ///< As it was typed.
  std::string command;
  std::vector<std::filesystem::path> files;
  std::string target = "auto";
  std::vector<std::string> ops;
  std::vector<harness::Property> properties;
  uint32_t seed = 1;
  std::optional<int> cases;
  std::optional<std::filesystem::path> corpus;
  bool fail_fast = false;
  std::optional<double> seconds;
  double timeout = kDefaultTimeout;
  std::optional<int> jobs;
  std::filesystem::path out = "findings";
  std::filesystem::path json;
  std::filesystem::path junit;
};

/// Nothing if it has printed the help or the version. Bad usage is an InputError.
std::optional<Options> parse_options(const std::vector<std::string>& arguments);

}  // namespace samebits::cli
