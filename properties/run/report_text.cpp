#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "properties/run/report.h"

namespace samebits::harness {
namespace {

std::string line(std::string_view label, const std::string& text) {
  if (text.empty()) return "";
  return fmt::format("  {:<11}{}\n", label, boost::replace_all_copy(text, "\n", "\n             "));
}

std::string number(int value) { return value < 0 ? "" : std::to_string(value); }

template <class Counts>
std::string tally(const Counts& counts, fmt::format_string<const int&, const std::string&> format,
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
         line("checked", checked_text(pass)) +
         line("skipped", tally(pass.skipped, "{}: {}", "\n")) +
         line("kernels", fmt::format("{}", fmt::join(pass.kernels, ", "))) +
         line("probes", with_probes ? probes_text(pass) : "") + line("stopped", pass.cut_short);
}

}  // namespace

size_t Run::findings() const {
  size_t count = 0;
  for (const Pass& pass : passes) count += pass.findings.size();
  return count;
}

std::string failure_text(const Failure& failure) {
  return line("detail", failure.detail) + line("request", number(failure.request)) +
         line("step", number(failure.step)) + line("element", failure.element) +
         line("expected", failure.expected) + line("actual", failure.actual) +
         line("kernel", failure.kernel);
}

std::string finding_text(const Finding& finding) {
  const Failure& failure = finding.failure;
  std::string state = finding.minimised ? " (minimised)" : "";
  if (!finding.reproduced) state = " (did not fail again: a race, or it needs the cases before it)";
  return fmt::format("{} fails {}: {}\n", finding.subject->header().op, name_of(failure.property),
                     failure.kind) +
         failure_text(failure) +
         line("during",
              failure.met_in == failure.property ? "" : std::string(name_of(failure.met_in))) +
         line("seen",
              finding.occurrences > 1 ? fmt::format("in {} cases", finding.occurrences) : "") +
         line("origin", finding.origin.string()) + line("case", finding.file.string() + state) +
         line("replay", finding.replay);
}

std::string text_report(const Run& run) {
  std::string text;
  for (const Pass& pass : run.passes) {
    for (const Finding& finding : pass.findings) text += finding_text(finding) + "\n";
  }
  for (const Pass& pass : run.passes) text += pass_text(pass, run.aims_at_coverage);
  const std::string& target = run.passes.front().target;
  if (run.findings() > 0) {
    return text + fmt::format("FAILED on {}: {} finding{}\n", target, run.findings(),
                              run.findings() == 1 ? "" : "s");
  }
  return text + fmt::format("{} on {}\n", run.checked_nothing() ? "NOTHING WAS CHECKED" : "PASSED",
                            target);
}

}  // namespace samebits::harness
