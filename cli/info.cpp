#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/targets.h"
#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/format/json.h"
#include "samebits/target.h"

namespace samebits::cli {
namespace {

using namespace harness;

void print_operator(const OperatorContract& op) {
  std::vector<std::string_view> promised;
  std::ranges::transform(op.properties, std::back_inserter(promised), name_of<Property>);
  fmt::print("  {} promises {}\n", op.name, fmt::join(promised, ", "));
  const Json takes = Json::parse(op.takes.text);
  for (const auto& [field, value] : takes.items()) {
    const std::string text = one_line(value);
    fmt::print("    {}: {}\n", field,
               text.size() > 80 ? fmt::format("{} entries", value.size()) : text);
  }
}

void print_contract(const std::string& name, const Contract& contract, const Options& options) {
  fmt::print("\n{}: {}\n", name, contract.description);
  if (!contract.profiles.empty())
    fmt::print("  profiles: {}\n", fmt::join(contract.profiles, ", "));
  if (const size_t probes = contract.probes(options.ops).size(); probes > 0)
    fmt::print("  probes: {}\n", probes);
  for (const OperatorContract& op : contract.operators) {
    if (options.ops.empty() || contains(options.ops, op.name)) print_operator(op);
  }
}

}  // namespace

Exit info(const Options& options) {
  fmt::print("samebits {}: numerics version {}, case format {}, target ABI {}\n", SAMEBITS_VERSION,
             kNumericsVersion, kCaseVersion, int{SAMEBITS_TARGET_ABI});
  Json contracts = Json::object();
  const bool is_auto = options.target == "auto";
  std::vector<std::string> names = {options.target};
  if (is_auto) names = {"cuda", "emulator"};
  for (const std::string& name : names) {
    try {
      const Contract contract = Worker(worker_options(options, name)).contract();
      print_contract(name, contract, options);
      contracts[name] = Json::parse(to_json(contract));
    } catch (const EnvironmentError& error) {
      if (!is_auto) throw;
      fmt::print("\n{}: {}\n", name, error.what());
      contracts[name] = {{"unavailable", error.what()}};
    }
  }
  if (!options.json.empty()) {
    write_file(options.json, indented({{"version", SAMEBITS_VERSION},
                                       {"numerics_version", kNumericsVersion},
                                       {"case_version", kCaseVersion},
                                       {"targets", contracts}}));
  }
  return Exit::kPassed;
}

}  // namespace samebits::cli
