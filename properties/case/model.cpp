#include "properties/case/model.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <cmath>

#include "properties/case/case.h"
#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/format/json.h"

namespace samebits::harness {
namespace {

constexpr size_t kMostConfigBytes = 16 << 20;
constexpr size_t kMostConfigKeys = 1 << 14;

Json parse_config(const std::filesystem::path& file) {
  std::string text = read_file(file, kMostConfigBytes);
  // Python writes these, as in Nemotron-H's time_step_limit. No text of the file is ever used.
  for (const char* word : {"-Infinity", "Infinity", "NaN"}) boost::replace_all(text, word, "null");
  Json config = parse_json(text, file.string(), kMostConfigKeys);
  if (!config.is_object()) throw InputError("{}: is not a JSON object", file.string());
  // Multimodal models keep their language model's settings apart.
  for (const char* part : {"text_config", "llm_config"}) {
    if (config.contains(part) && config[part].is_object()) return config[part];
  }
  return config;
}

}  // namespace

ModelConfig::ModelConfig(const std::filesystem::path& file, int ranks)
    : file_(std::filesystem::is_directory(file) ? file / "config.json" : file), ranks_(ranks) {
  const Json config = parse_config(file_);
  for (const auto& [name, field] : config.items()) {
    std::set<int>& numbers = numbers_[name];
    // A lone number iterates as itself.
    for (const Json& value : field) {
      const double number = value.is_number() ? value.get<double>() : NAN;
      if (number == std::floor(number))
        numbers.insert(static_cast<int>(std::clamp<double>(number, INT32_MIN, INT32_MAX)));
    }
  }
}

std::set<int> ModelConfig::numbers(const std::string& name) const {
  return numbers_.contains(name) ? numbers_.at(name) : std::set<int>{};
}

int ModelConfig::size(std::initializer_list<const char*> names, int most) const {
  for (const char* name : names) {
    if (!numbers_.contains(name)) continue;
    const std::set<int>& found = numbers_.at(name);
    if (found.empty()) throw InputError("{}: {} is not a whole number", file_.string(), name);
    if (found.size() == 1 && *found.begin() >= 1 && *found.begin() <= most) return *found.begin();
    throw InputError("{}: {} is {}; allowed: 1 to {}", file_.string(), name, fmt::join(found, ", "),
                     most);
  }
  throw InputError("{}: {} is missing", file_.string(), *names.begin());
}

Contract focused(Contract contract, const std::optional<ModelConfig>& model) {
  if (!model && !contract.compiles) return contract;
  std::vector<OperatorContract> kept;
  for (OperatorContract op : contract.operators) {
    if (!contains(operator_names(), op.name)) continue;
    op.takes.text = family_of(op.name).focus(contract, op.name, model ? &*model : nullptr);
    if (!op.takes.text.empty()) kept.push_back(op);
  }
  if (model && kept.empty()) {
    throw InputError("{}: the model uses none of the target's operators. GDN needs "
                     "linear_num_value_heads, Mamba2 mamba_num_heads, and top-K index_topk",
                     model->file().string());
  }
  contract.operators = kept;
  return contract;
}

}  // namespace samebits::harness
