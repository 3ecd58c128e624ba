#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/options.h"
#include "fuzz/guide.h"
#include "properties/errors.h"
#include "properties/run/serve.h"

namespace samebits::cli {
namespace {

Exit run(const std::vector<std::string>& arguments) {
  if (arguments.size() == 4 && arguments[1] == "worker") {
    harness::serve(arguments[2], arguments[3]);
    return Exit::kPassed;
  }
  if (arguments.size() == 5 && arguments[1] == "guide") {
    samebits::fuzz::serve_as_guide(arguments[2], arguments[3], arguments[4]);
  }
  const auto options = parse_options(arguments);
  if (!options) return Exit::kPassed;
  const std::map<std::string, Exit (*)(const Options&)> commands = {
      {"check", check},   {"replay", replay}, {"minimize", minimize}, {"fuzz", fuzz},
      {"report", report}, {"bench", bench},   {"info", info}};
  return commands.at(options->command)(*options);
}

int fail(const std::exception& error, Exit code) {
  std::cerr << "samebits: " << error.what() << "\n";
  return static_cast<int>(code);
}

}  // namespace
}  // namespace samebits::cli

int main(int argc, char** argv) {
  using namespace samebits::cli;
  try {
    return static_cast<int>(run({argv, argv + argc}));
  } catch (const samebits::harness::InputError& error) {
    return fail(error, Exit::kBadInput);
  } catch (const std::exception& error) {
    return fail(error, Exit::kBadEnvironment);
  }
}
