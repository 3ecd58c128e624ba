#include "cli/options.h"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <boost/program_options.hpp>
#include <iostream>

#include "properties/case/case.h"
#include "properties/errors.h"

namespace samebits::cli {
namespace {

namespace po = boost::program_options;
using harness::contains;
using harness::InputError;
using harness::Property;
using Names = std::vector<std::string>;

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view purpose;
};

constexpr auto kCommands = std::to_array<Command>({
    {"check", "", "Check the corpus, the plan's edges and generated cases"},
    {"replay", "CASE...", "Check saved cases, given as files or folders, exactly as they are"},
    {"minimize", "CASE...", "Shrink saved cases that fail, and save the results under --out"},
    {"bench", "[CASE...]", "Time the standard shapes, or the first step of each case, on a GPU"},
    {"info", "", "Show the build, the targets and what they promise"},
});

constexpr std::string_view kExitCodes = "Exit codes: 0 passed, 1 findings, 2 bad usage or input, 3 "
                                        "the environment failed or nothing ran.\n";

std::string overview() {
  std::string text = "Usage: samebits COMMAND [OPTIONS]\n\n";
  for (const Command& command : kCommands)
    text += fmt::format("  {:<10}{}\n", command.name, command.purpose);
  return text +
         fmt::format("\n`samebits COMMAND --help` lists a command's options.\n{}", kExitCodes);
}

template <class T>
auto* valued(const char* placeholder) {
  return po::value<T>()->value_name(placeholder);
}

po::options_description options_of(std::string_view command) {
  po::options_description options("Options", 100);
  const auto add = [&](const char* name, const po::value_semantic* value, const std::string& help) {
    options.add_options()(name, value, help.c_str());
  };
  add("target", valued<std::string>("TARGET"),
      "auto (the default: cuda if there is a GPU, else emulator), cuda, emulator or FILE.so");
  add("op", valued<Names>("NAME,..."),
      fmt::format("only these operators: {}", fmt::join(harness::operator_names(), ", ")));
  if (command != "info") {
    add("property", valued<Names>("NAME,..."),
        command == "bench"
            ? "no effect: bench checks accuracy"
            : fmt::format("only these properties: {}", fmt::join(names_of(Property{}), ", ")));
    add("seed", valued<int64_t>("N"),
        command == "check" ? "for generated cases (1)" : "no effect: a case holds its own seeds");
    add("time", valued<double>("SECONDS"),
        command == "minimize" ? "the most to spend on each case (300)"
                              : "start no case after this long");
    add("out", valued<std::string>("DIR"),
        command == "replay" ? "no effect: replay saves nothing"
                            : "where findings are saved (findings)");
    add("junit", valued<std::string>("FILE"), "write JUnit XML");
  }
  if (command != "info" && command != "bench") {
    add("timeout", valued<double>("SECONDS"),
        fmt::format("a call that takes longer is a hang ({})", kDefaultTimeout));
    add("jobs", valued<int64_t>("N"), "workers (one for a GPU, else one for each processor)");
  }
  if (command == "check") {
    add("cases", valued<int64_t>("N"),
        fmt::format("cases to generate for each operator ({}; with --time, no limit)",
                    kDefaultCases));
    add("corpus", valued<std::string>("DIR"),
        "saved cases to check first, in place of the built-in ones");
    options.add_options()("fail-fast", "start no case after the first finding");
  }
  add("json", valued<std::string>("FILE"), "write the results as JSON");
  options.add_options()("help,h", "show this");
  return options;
}

/// An option that may be repeated, or hold several names with commas.
Names names_in(const po::variables_map& given, const std::string& option, const Names& allowed) {
  Names names;
  if (given.count(option) == 0) return names;
  Names typed;
  boost::split(typed, boost::join(given[option].as<Names>(), ","), boost::is_any_of(","));
  for (std::string& name : typed) {
    boost::trim(name);
    if (!contains(allowed, name)) {
      throw InputError("--{} is {:?}; allowed: {}", option, name, fmt::join(allowed, ", "));
    }
    if (!contains(names, name)) names.push_back(name);
  }
  return names;
}

template <class T>
std::optional<T> number_in(const po::variables_map& given, const std::string& option, T low,
                           T high) {
  if (given.count(option) == 0) return std::nullopt;
  const T value = given[option].as<T>();
  if (value >= low && value <= high) return value;
  throw InputError("--{} is {}; allowed: {} to {}", option, value, low, high);
}

std::string text_in(const po::variables_map& given, const std::string& option,
                    const std::string& fallback) {
  if (given.count(option) == 0) return fallback;
  if (given[option].as<std::string>().empty()) throw InputError("--{} is empty", option);
  return given[option].as<std::string>();
}

void read_values(const po::variables_map& given, Options& options) {
  options.target = text_in(given, "target", options.target);
  options.out = text_in(given, "out", options.out);
  options.json = text_in(given, "json", "");
  options.junit = text_in(given, "junit", "");
  options.ops = names_in(given, "op", harness::operator_names());
  const auto all = names_of(Property{});
  for (const std::string& name : names_in(given, "property", {all.begin(), all.end()})) {
    options.properties.push_back(static_cast<Property>(std::ranges::find(all, name) - all.begin()));
  }
  options.seed = static_cast<uint32_t>(
      number_in<int64_t>(given, "seed", 0, UINT32_MAX).value_or(options.seed));
  options.cases = number_in<int64_t>(given, "cases", 0, INT32_MAX);
  if (given.contains("corpus")) options.corpus = given["corpus"].as<std::string>();
  options.fail_fast = given.contains("fail-fast");
  options.jobs = number_in<int64_t>(given, "jobs", 1, 1024);
  options.seconds = number_in(given, "time", 0.0, 1e8);
  options.timeout = number_in(given, "timeout", 0.01, 1e6).value_or(options.timeout);
}

std::optional<Options> parse_command(const Command& command, const Names& arguments) {
  const po::options_description shown = options_of(command.name);
  po::variables_map given;
  // No abbreviations: a later option must not change what a script's command means.
  const auto parsed =
      po::command_line_parser(Names(arguments.begin() + 2, arguments.end()))
          .options(shown)
          .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
          .run();
  po::store(parsed, given);
  if (given.count("help") > 0) {
    std::cout << fmt::format("Usage: samebits {} [OPTIONS] {}\n{}.\n\n", command.name,
                             command.operands, command.purpose)
              << shown << "\n"
              << kExitCodes;
    return std::nullopt;
  }
  Options options;
  options.program = arguments[0];
  options.command = command.name;
  read_values(given, options);
  const Names files = po::collect_unrecognized(parsed.options, po::include_positional);
  options.files.assign(files.begin(), files.end());
  if (command.operands.empty() && !files.empty()) {
    throw InputError("{} takes no files, but got {:?}; `samebits replay` checks saved cases",
                     command.name, files[0]);
  }
  if (command.operands == "CASE..." && files.empty()) {
    throw InputError("{} needs a case file or a folder of them", command.name);
  }
  return options;
}

}  // namespace

std::optional<Options> parse_options(const Names& arguments) {
  if (arguments.size() < 2) throw InputError("no command given\n{}", overview());
  const std::string& first = arguments[1];
  if (first == "--help" || first == "-h" || first == "help" || first == "--version") {
    std::cout << (first == "--version" ? "samebits " SAMEBITS_VERSION "\n" : overview());
    return std::nullopt;
  }
  const auto* command = std::ranges::find(kCommands, first, &Command::name);
  if (command == kCommands.end())
    throw InputError("there is no command {:?}\n{}", first, overview());
  try {
    return parse_command(*command, arguments);
  } catch (const po::error& error) {
    throw InputError("{}; see `samebits {} --help`", error.what(), first);
  }
}

}  // namespace samebits::cli
