// Faults that are already in a tracker. They keep a gate green for as long as they show.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "properties/run/finding.h"
#include "properties/run/worker.h"

namespace samebits::harness {

struct Known {
  Signature signature;
  std::string link;
  std::filesystem::path file;  ///< A case that shows it.
  std::string target;          ///< Empty for any.
  bool is_flaky = false;       ///< So a pass does not mean that it is fixed.
  CasePtr subject;
};

void describe(Fields& fields, Known& known);

/// With their cases. Every problem is an InputError.
std::vector<Known> load_known(const std::filesystem::path& path);
/// A library is known by its file's name, wherever it lies.
std::vector<Known> known_for(std::vector<Known> known, const std::string& target);

/// Empty for a new finding.
std::string link_for(const std::vector<Known>& known, const Signature& signature);

/// Those of `ops` and `properties`, where empty means all, whose cases now pass.
std::vector<Known> fixed_among(const std::vector<Known>& known, Worker& worker,
                               const std::vector<std::string>& ops,
                               const std::vector<Property>& properties);

}  // namespace samebits::harness
