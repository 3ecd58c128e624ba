#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "bench/measure.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "fuzz/guide.h"
#include "properties/errors.h"
#include "properties/run/serve.h"

namespace samebits::cli {
namespace {

Exit run(const std::vector<std::string>& arguments) {
  if (arguments.size() == 4 && arguments[1] == "worker") {
    harness::serve([&](int lane, int lanes) { return harness::Target(arguments[2], lane, lanes); },
                   arguments[3], samebits::bench::measure);
    return Exit::kPassed;
  }
  if (arguments.size() == 5 && arguments[1] == "guide") {
    samebits::fuzz::serve_as_guide(arguments[2], arguments[3], arguments[4]);
  }
  const auto options = parse_options(arguments);
  if (!options) return Exit::kPassed;
  const std::map<std::string, Exit (*)(const Options&)> commands = {
      {"check", check},   {"replay", replay}, {"minimize", minimize}, {"fuzz", fuzz},
      {"report", report}, {"bench", bench},   {"info", info},         {"export", export_findings}};
  return commands.at(options->command)(*options);
}

}  // namespace
}  // namespace samebits::cli

int main(int argc, char** argv) {
  using namespace samebits::cli;
  try {
    return static_cast<int>(run({argv, argv + argc}));
  } catch (const std::exception& error) {
    std::cerr << "samebits: " << error.what() << "\n";
    const bool is_input = dynamic_cast<const samebits::harness::InputError*>(&error) != nullptr;
    return static_cast<int>(is_input ? Exit::kBadInput : Exit::kBadEnvironment);
  }
}
