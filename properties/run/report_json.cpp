#include <fstream>

#include "properties/format/json.h"
#include "properties/run/report.h"

namespace samebits::harness {
namespace {

Json to_tree(const Finding& finding, const Pass& pass) {
  const Failure& failure = finding.failure;
  const auto or_null = [](int value) { return value < 0 ? Json() : Json(value); };
  return {{"target", finding.target.empty() ? pass.target : finding.target},
          {"operator", finding.subject->header().op},
          {"property", name_of(failure.property)},
          {"kind", failure.kind},
          {"detail", failure.detail},
          {"likely", failure.suspect},
          {"request", or_null(failure.request)},
          {"step", or_null(failure.step)},
          {"element", failure.element},
          {"expected", failure.expected},
          {"actual", failure.actual},
          {"kernel", failure.kernel},
          {"occurrences", finding.occurrences},
          {"minimised", finding.minimised},
          {"reproduced", finding.reproduced()},
          {"replays", finding.replays},
          {"failed_replays", finding.failed_replays},
          {"boundary", finding.boundary},
          {"found_after", finding.found_after},
          {"minimised_in", finding.minimised_in},
          {"environment", finding.environment},
          {"link", finding.link},
          {"case", finding.file.string()},
          {"replay", finding.replay}};
}

Json to_tree(const Pass& pass) {
  Json checked = Json::object();
  for (const auto& [what, count] : pass.checked) {
    checked[what.first][std::string(name_of(what.second))] = count;
  }
  return {{"target", pass.target},
          {"description", pass.contract.description},
          {"cases", pass.cases},
          {"seconds", pass.seconds},
          {"sources", pass.groups},
          {"checked", checked},
          {"not_checked", pass.not_checked()},
          {"skipped", pass.skipped},
          {"kernels", pass.kernels},
          {"stopped", pass.cut_short},
          {"seconds_by_operator", pass.seconds_by_operator}};
}

}  // namespace

std::string json_report(const Run& run) {
  Json findings = Json::array();
  Json known = Json::array();
  Json fixed = Json::array();
  Json passes = Json::array();
  double seconds = 0;
  for (const Pass& pass : run.passes) {
    for (const Finding& finding : pass.findings)
      (finding.link.empty() ? findings : known).push_back(to_tree(finding, pass));
    for (const Known& entry : pass.fixed) fixed.push_back(Json::parse(to_json(entry)));
    passes.push_back(to_tree(pass));
    seconds += pass.seconds;
  }
  Json report = {{"target", run.passes.front().target},
                 {"cases", run.passes.front().cases},
                 {"seconds", seconds},
                 {"probes_missed", run.passes.back().probes_missed()},
                 {"findings", findings},
                 {"known", known},
                 {"fixed", fixed},
                 {"outcome", run.outcome()},
                 {"passes", passes}};
  if (!run.timings.empty()) report["timings"] = Json::parse(run.timings);
  return indented(report);
}

bool is_json_report(const std::filesystem::path& file) {
  constexpr std::string_view kOpening = "{\n  \"target\": ";
  std::string opening(kOpening.size(), '\0');
  std::ifstream(file).read(opening.data(), std::ssize(opening));
  return opening == kOpening;
}

}  // namespace samebits::harness
