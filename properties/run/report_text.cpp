#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "properties/run/report.h"

namespace samebits::harness {
namespace {

std::string line(std::string_view label, const std::string& text) {
  if (text.empty()) return "";
  return fmt::format("  {:<10} {}\n", label,
                     boost::replace_all_copy(text, "\n", "\n             "));
}

std::string number(int value) { return value < 0 ? "" : std::to_string(value); }

template <class Counts>
std::string tally(const Counts& counts,
                  fmt::format_string<const int64_t&, const std::string&> format,
                  std::string_view separator) {
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(fmt::format(format, count, name));
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string checked_text(const Pass& pass) {
  std::map<std::string, std::vector<std::string>> by_op;
  for (const auto& [what, count] : pass.checked) {
    by_op[what.first].push_back(fmt::format("{} {}", name_of(what.second), count));
  }
  std::vector<std::string> lines;
  lines.reserve(by_op.size());
  for (const auto& [op, counts] : by_op)
    lines.push_back(fmt::format("{}: {}", op, fmt::join(counts, ", ")));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string not_checked_text(const Pass& pass) {
  std::vector<std::string> lines;
  for (const auto& [op, list] : pass.not_checked())
    lines.push_back(fmt::format("{}: {}", op, fmt::join(list, ", ")));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string probes_text(const Pass& pass) {
  const std::vector<std::string> missed = pass.probes_missed();
  const size_t all = pass.probes.size();
  if (all == 0) return "";
  return fmt::format("{} of {} hit{}{}", all - missed.size(), all,
                     missed.empty() ? "" : "; missed ", fmt::join(missed, ", "));
}

std::string pass_text(const Pass& pass, bool with_probes) {
  const std::string& description = pass.contract.description;
  return fmt::format("{}{}{}\n", pass.target, description.empty() ? "" : ": ", description) +
         line("cases", fmt::format("{} in {:.1f} s{}{}", pass.cases, pass.seconds,
                                   pass.cases > 0 ? ": " : "", tally(pass.groups, "{} {}", ", "))) +
         line("checked", checked_text(pass)) + line("not checked", not_checked_text(pass)) +
         line("skipped", tally(pass.skipped, "{}: {}", "\n")) +
         line("kernels", fmt::format("{}", fmt::join(pass.kernels, ", "))) +
         line("probes", with_probes ? probes_text(pass) : "") + line("stopped", pass.cut_short);
}

}  // namespace

size_t Run::findings() const {
  size_t count = 0;
  for (const Pass& pass : passes) count += std::ranges::count(pass.findings, "", &Finding::link);
  return count;
}

size_t Run::fixed() const {
  size_t count = 0;
  for (const Pass& pass : passes) count += pass.fixed.size();
  return count;
}

std::string Run::outcome() const {
  std::set<std::string> names;
  for (const Pass& pass : passes) names.insert(pass.target);
  if (names.contains("cuda")) names.erase("cuda-probed");
  const std::string targets = fmt::format("{}", fmt::join(names, ", "));
  const auto counted = [](size_t count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  if (findings() > 0)
    return fmt::format("FAILED on {}: {}", targets, counted(findings(), "finding"));
  if (fixed() > 0)
    return fmt::format("FAILED on {}: {} fixed", targets, counted(fixed(), "known finding"));
  if (!incomplete.empty()) return fmt::format("INCOMPLETE on {}: {}", targets, incomplete);
  return fmt::format("{} on {}", checked_nothing() ? "NOTHING WAS CHECKED" : "PASSED", targets);
}

std::string fixed_text(const Known& known) {
  return fmt::format("{} no longer fails {}: {}\n", known.signature.op,
                     name_of(known.signature.property), known.signature.kind) +
         line("known as", known.link) + line("case", known.file.string()) +
         line("to do", "take it out of the known findings");
}

std::string flake_text(const Finding& finding) {
  if (finding.replays == 0) return "";
  return fmt::format("{} of {} failed{}", finding.failed_replays, finding.replays,
                     finding.reproduced() ? "" : ": a rare race, or a fault of the machine");
}

std::string failure_text(const Failure& failure) {
  return line("likely", failure.suspect) + line("detail", failure.detail) +
         line("request", number(failure.request)) + line("step", number(failure.step)) +
         line("element", failure.element) + line("expected", failure.expected) +
         line("actual", failure.actual) + line("kernel", failure.kernel);
}

std::string finding_text(const Finding& finding) {
  const Failure& failure = finding.failure;
  const size_t earlier = finding.subject->header().earlier.size();
  return fmt::format("{} fails {}: {}\n", finding.subject->header().op, name_of(failure.property),
                     failure.kind) +
         failure_text(failure) +
         line("during",
              failure.met_in == failure.property ? "" : std::string(name_of(failure.met_in))) +
         line("seen",
              finding.occurrences > 1 ? fmt::format("in {} cases", finding.occurrences) : "") +
         line("replays", flake_text(finding)) + line("boundary", finding.boundary) +
         line("needs",
              earlier == 0 ? "" : fmt::format("{} earlier, which the case holds", earlier)) +
         line("known as", finding.link) + line("found on", finding.environment) +
         line("origin", finding.origin.string()) +
         line("case", finding.file.string() + (finding.minimised ? " (minimised)" : "")) +
         line("replay", finding.replay);
}

std::string text_report(const Run& run) {
  std::string text;
  for (const Pass& pass : run.passes) {
    for (const Finding& finding : pass.findings) text += finding_text(finding) + "\n";
    for (const Known& known : pass.fixed) text += fixed_text(known) + "\n";
  }
  for (const Pass& pass : run.passes) text += pass_text(pass, run.aims_at_coverage);
  return text + run.outcome() + "\n";
}

}  // namespace samebits::harness
