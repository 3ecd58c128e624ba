// Joins the parts of top-K to the runner's interfaces.
#include "properties/topk/family.h"

#include "properties/format/files.h"
#include "properties/topk/case.h"
#include "properties/topk/checks.h"
#include "properties/topk/recording.h"

namespace samebits::harness::topk {

namespace fs = std::filesystem;

void save_spec(const Spec& spec, const fs::path& path) {
  const Spec saved = spec.recording ? save_recording(spec, tensors_beside(path)) : spec;
  replace_file(path, spec_json(saved, true));
}

bool check_property(Property property, Subject& subject) {
  switch (property) {
    case Property::kLive: return check_live(subject);
    case Property::kOracle: return check_oracle(subject);
    case Property::kAccuracy: return check_accuracy(subject);
    case Property::kFrame: return check_frame(subject);
    case Property::kPoison: return check_poison(subject);
    case Property::kRepeat: return check_repeat(subject);
    case Property::kLayout: return check_layout(subject);
    case Property::kAlone: return check_alone(subject);
    case Property::kSplit: return check_split(subject);
    case Property::kVerify: return check_verify(subject);
    case Property::kHint: return check_hint(subject);
    case Property::kExtras: return check_extras(subject);
    case Property::kDeferred: return false;
    case Property::kGraph: return check_graph(subject);
    case Property::kRoute: return check_route(subject);
    case Property::kReject: return check_reject(subject);
    case Property::kAgainst: return check_against(subject);
  }
  return false;
}

namespace {

CasePtr parse(std::string_view json, const std::string& source, const fs::path& folder) {
  return TopkCase::of(parse_spec(json, source, folder));
}

std::vector<CasePtr> first_cases(const Contract& contract, const std::string& op) {
  return TopkCase::of_all(first_specs(contract, op));
}

std::vector<CasePtr> benchmarks(const std::string& op) {
  return TopkCase::of_all(benchmark_specs(op));
}

}  // namespace

Family family() {
  return {{kDecode, kPrefill},
          parse,
          benchmarks,
          first_cases,
          focus,
          left_out,
          save_call,
          {kSwitchNames.begin(), kSwitchNames.end()}};
}

}  // namespace samebits::harness::topk
