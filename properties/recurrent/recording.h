// Real inputs, weights and states, from a safetensors file that a case names.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "properties/format/safetensors.h"
#include "properties/memory/elements.h"
#include "properties/recurrent/operands.h"

namespace samebits::harness::recurrent {

class Recording {
 public:
  explicit Recording(const std::filesystem::path& path);

  /// Null if the file lacks it.
  [[nodiscard]] const StoredTensor* find(const std::string& name) const;

 private:
  Safetensors file_;
  std::map<std::string, StoredTensor> tensors_;
};

void attach_recording(Spec& spec, const std::filesystem::path& folder);
/// Where the spec and its tensors disagree.
std::optional<Problem> recording_problem(const Spec& spec);

/// Tokens, states or windows by their lines. A weight is one line.
Words recorded_lines(const Spec& spec, Role role, std::span<const int> lines);

/// Writes the lines that `spec` uses to `path`, and returns the spec that names them from beside
/// it.
Spec save_recording(Spec spec, const std::filesystem::path& path);

}  // namespace samebits::harness::recurrent
