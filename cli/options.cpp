#include "cli/options.h"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <boost/program_options.hpp>
#include <iostream>
#include <sstream>

#include "fuzz/record.h"
#include "properties/case/case.h"
#include "properties/errors.h"
#include "properties/run/worker_process.h"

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
    {"fuzz", "", "Search for faults, guided by coverage, until --time is up or a signal comes"},
    {"report", "[DIR]", "Merge the shards of a campaign into one HTML page"},
    {"replay", "CASE...", "Check saved cases, given as files or folders, exactly as they are"},
    {"minimize", "CASE...", "Shrink saved cases that fail, and save the results under --out"},
    {"export", "CASE...", "Turn findings into scripts that reproduce them without samebits"},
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

struct Option {
  const char* name;
  const char* placeholder;  ///< Null for a flag.
  std::string_view
      commands;  ///< With spaces between. Empty for all. A command takes an option's first entry.
  std::string help;
};

std::vector<Option> all_options() {
  constexpr std::string_view kRunners = "check fuzz replay minimize export";
  return {
      {"target", "TARGET", "report", "no effect: all targets in the folder are merged"},
      {"target", "TARGET", "",
       "auto (the default: cuda if there is a GPU, else emulator), cuda, emulator, FILE.so or "
       "FILE.py"},
      {"against", "TARGET", "report", "for the replay commands, if the campaign had it"},
      {"against", "TARGET", kRunners, "another target, whose results must have the same bits"},
      {"model", "FILE", "check fuzz info",
       "a Hugging Face config.json, whose operators and sizes to use"},
      {"tp", "N", "check fuzz info", "the model's tensor-parallel size (1)"},
      {"op", "NAME,...", "check fuzz replay minimize export bench info",
       fmt::format("only these operators: {}", fmt::join(harness::operator_names(), ", "))},
      {"property", "NAME,...", "bench", "no effect: bench checks accuracy"},
      {"property", "NAME,...", kRunners,
       fmt::format("only these properties: {}", fmt::join(names_of(Property{}), ", "))},
      {"seed", "N", "check", "for generated cases (1)"},
      {"seed", "N", "fuzz", "for new cases (a random one, which the shard keeps)"},
      {"seed", "N", "replay minimize export bench", "no effect: a case holds its own seeds"},
      {"time", "SECONDS", "minimize", "the most to spend on each case (300)"},
      {"time", "SECONDS", "fuzz",
       "the shard's budget; a run that was cut off gets what is left of it"},
      {"time", "SECONDS", "check replay bench", "start no case after this long"},
      {"out", "DIR", "fuzz report", "the campaign's folder (campaign)"},
      {"time", "SECONDS", "export", "no effect"},
      {"out", "DIR", "export", "where each finding gets a folder (exports)"},
      {"out", "DIR", "replay", "no effect: replay saves nothing"},
      {"out", "DIR", "check minimize bench", "where findings are saved (findings)"},
      {"timeout", "SECONDS", kRunners,
       fmt::format("a call that takes longer is a hang ({})", kDefaultTimeout)},
      {"compile-timeout", "SECONDS", kRunners,
       fmt::format("the same for the host's part of a call, if the target compiles ({})",
                   harness::kDefaultCompileTimeout)},
      {"jobs", "N", "fuzz",
       "cases at once (one for each processor, or for each GPU if the target cannot share one)"},
      {"jobs", "N", "check replay minimize",
       "workers (one for a GPU, else one for each processor)"},
      {"cases", "N", "check",
       fmt::format("cases to generate for each operator ({}; with --time, no limit)",
                   kDefaultCases)},
      {"corpus", "DIR", "check", "saved cases to check first, in place of the built-in ones"},
      {"corpus", "DIR", "fuzz",
       "cases to breed from, and to add to (corpus in the campaign's folder)"},
      {"seeds", "DIR", "fuzz",
       "cases to check first, in place of the built-in corpus and the plan's edges"},
      {"shard", "I/N", "fuzz", "this run's place, from 0, among N that share the folder (0/1)"},
      {"memory", "MB", "fuzz", "for all workers together (three quarters of the machine's)"},
      {"disk", "MB", "fuzz",
       fmt::format("add to the corpus only while it is smaller ({})", kDefaultDiskMegabytes)},
      {"unguided", nullptr, "fuzz", "only generate cases, and breed none"},
      {"fail-fast", nullptr, "check fuzz", "start no case after the first new finding"},
      {"cover", nullptr, "minimize",
       "instead, save under --out a few of the cases that cover what all do"},
      {"known", "FILE", "check fuzz replay report",
       "findings that fail the run only once they are fixed"},
      {"html", "FILE", "report", "write the page here (report.html in the campaign's folder)"},
      {"junit", "FILE", "export", "no effect"},
      {"junit", "FILE", "check fuzz report replay minimize bench", "write JUnit XML"},
      {"json", "FILE", "", "write the results as JSON"},
      {"help,h", nullptr, "", "show this"},
  };
}

const po::value_semantic* value_for(const Option& option) {
  if (option.placeholder == nullptr) return new po::untyped_value(true);
  const std::string_view kind = option.placeholder;
  if (kind == "NAME,...") return valued<Names>(option.placeholder);
  if (kind == "N" || kind == "MB") return valued<int64_t>(option.placeholder);
  if (kind == "BOOL") return valued<bool>(option.placeholder);
  if (kind == "SECONDS") return valued<double>(option.placeholder);
  return valued<std::string>(option.placeholder);
}

po::options_description options_of(std::string_view command) {
  po::options_description options("Options", 100);
  std::vector<Option> all = all_options();
  for (const harness::Family& family : harness::families()) {
    for (const std::string& name : family.switches) {
      all.insert(all.end() - 1,
                 {name.c_str(), "BOOL", "check bench",
                  fmt::format("chooses the engine of {}", fmt::join(family.operators, " and "))});
    }
  }
  for (const Option& option : all) {
    Names commands;
    boost::split(commands, option.commands, boost::is_space());
    if (!option.commands.empty() && !contains(commands, command)) continue;
    if (options.find_nothrow(option.name, false) != nullptr) continue;
    options.add_options()(option.name, value_for(option), option.help.c_str());
  }
  return options;
}

/// An option that may be repeated, or hold several names with commas.
Names names_in(const po::variables_map& given, const std::string& option, const Names& allowed) {
  Names names;
  if (!given.contains(option)) return names;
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
  if (!given.contains(option)) return std::nullopt;
  const T value = given[option].as<T>();
  if (value >= low && value <= high) return value;
  throw InputError("--{} is {}; allowed: {} to {}", option, value, low, high);
}

std::string text_in(const po::variables_map& given, const std::string& option,
                    const std::string& fallback) {
  if (!given.contains(option)) return fallback;
  if (given[option].as<std::string>().empty()) throw InputError("--{} is empty", option);
  return given[option].as<std::string>();
}

void read_campaign_values(const po::variables_map& given, Options& options) {
  constexpr int64_t kMostMegabytes = 1 << 30;
  options.html = text_in(given, "html", "");
  options.unguided = given.contains("unguided");
  if (given.contains("seeds")) options.seeds = text_in(given, "seeds", "");
  if (const auto megabytes = number_in<int64_t>(given, "memory", 1, kMostMegabytes))
    options.memory_bytes = *megabytes << 20;
  if (const auto megabytes = number_in<int64_t>(given, "disk", 0, kMostMegabytes))
    options.disk_bytes = *megabytes << 20;
  std::istringstream shard(text_in(given, "shard", "0/1"));
  char slash = 0;
  shard >> options.shard >> slash >> options.shards;
  if (!shard || !shard.eof() || slash != '/' || options.shard < 0 ||
      options.shard >= options.shards || options.shards > fuzz::kMostShards) {
    throw InputError("--shard is {:?}; allowed: I/N, with I from 0 to N - 1 and N up to {}",
                     shard.str(), fuzz::kMostShards);
  }
}

void read_target_values(const po::variables_map& given, Options& options) {
  options.target = text_in(given, "target", options.target);
  options.against = text_in(given, "against", "");
  options.model = text_in(given, "model", "");
  options.ranks = static_cast<int>(number_in<int64_t>(given, "tp", 1, 512).value_or(1));
  if (given.contains("tp") && options.model.empty()) throw InputError("--tp needs --model");
  for (const auto& [name, given_value] : given) {
    if (const auto* is_on = boost::any_cast<bool>(&given_value.value()))
      options.switches[name] = *is_on;
  }
  options.compile_timeout = number_in(given, "compile-timeout", 0.01, 1e6);
}

void read_values(const po::variables_map& given, Options& options) {
  const bool is_campaign = options.command == "fuzz" || options.command == "report";
  options.out = text_in(given, "out", is_campaign ? "campaign" : "findings");
  if (options.command == "export") options.out = text_in(given, "out", "exports");
  read_target_values(given, options);
  options.known = text_in(given, "known", "");
  options.cover = given.contains("cover");
  read_campaign_values(given, options);
  options.json = text_in(given, "json", "");
  options.junit = text_in(given, "junit", "");
  options.ops = names_in(given, "op", harness::operator_names());
  const auto all = names_of(Property{});
  for (const std::string& name : names_in(given, "property", {all.begin(), all.end()})) {
    options.properties.push_back(static_cast<Property>(std::ranges::find(all, name) - all.begin()));
  }
  options.seed = number_in<int64_t>(given, "seed", 0, UINT32_MAX);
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
  if (given.contains("help")) {
    std::cout << fmt::format("Usage: samebits {} [OPTIONS] {}\n{}.\n\n", command.name,
                             command.operands, command.purpose)
              << shown << "\n"
              << kExitCodes;
    return std::nullopt;
  }
  Options options;
  options.arguments = arguments;
  options.command = command.name;
  read_values(given, options);
  const Names files = po::collect_unrecognized(parsed.options, po::include_positional);
  options.files.assign(files.begin(), files.end());
  if (contains(options.properties, Property::kAgainst) && options.against.empty())
    throw InputError("--property against needs --against");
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
