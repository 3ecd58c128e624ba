// A Hugging Face config.json, from which each family takes its geometry.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "properties/target/contract.h"

namespace samebits::harness {

class ModelConfig {
 public:
  /// `ranks` is the tensor-parallel size.
  ModelConfig(const std::filesystem::path& file, int ranks);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] bool has(const std::string& name) const { return numbers_.contains(name); }
  /// The whole numbers in a field, be it one, a list or a map.
  [[nodiscard]] std::set<int> numbers(const std::string& name) const;
  /// The first of `names` that the file has. It is an InputError if that is not from 1 to `most`,
  /// or if there is none.
  [[nodiscard]] int size(std::initializer_list<const char*> names, int most) const;

 private:
  std::filesystem::path file_;
  int ranks_;
  std::map<std::string, std::set<int>> numbers_;
};

/// Steers generated cases to the model's operators and sizes. With no model, it holds a target that
/// compiles to a few sizes.
Contract focused(Contract contract, const std::optional<ModelConfig>& model);

}  // namespace samebits::harness
