// Joins the parts of the recurrent operators to the runner's interfaces.
#include "properties/recurrent/family.h"

#include "properties/format/files.h"
#include "properties/recurrent/case.h"
#include "properties/recurrent/checks.h"
#include "properties/recurrent/recording.h"
#include "properties/recurrent/saved_call.h"

namespace samebits::harness::recurrent {

void save_spec(const Spec& spec, const std::filesystem::path& path) {
  const Spec saved = spec.recording ? save_recording(spec, tensors_beside(path)) : spec;
  replace_file(path, spec_json(saved, true));
}

bool check_property(Property property, Subject& subject) {
  switch (property) {
    case Property::kLive: return !subject.baseline().rows.empty();
    case Property::kOracle: return check_oracle(subject, subject.baseline());
    case Property::kAccuracy: return check_accuracy(subject, subject.baseline());
    case Property::kFrame: return check_frame(subject);
    case Property::kPoison: return check_poison(subject);
    case Property::kRepeat: return check_repeat(subject);
    case Property::kLayout: return check_layout(subject);
    case Property::kAlone: return check_alone(subject);
    case Property::kSplit: return check_split(subject);
    case Property::kVerify: return subject.spec().has_batch() && check_verify(subject);
    case Property::kHint: return check_hint(subject);
    case Property::kExtras: return false;
    case Property::kDeferred: return check_deferred(subject);
    case Property::kGraph: return check_graph(subject);
    case Property::kRoute: return check_route(subject);
    case Property::kReject: return check_reject(subject);
    case Property::kAgainst: return check_against(subject);
  }
  return false;
}

namespace {

CasePtr parse(std::string_view json, const std::string& source,
              const std::filesystem::path& folder) {
  return RecurrentCase::of(parse_spec(json, source, folder));
}

std::vector<CasePtr> first_cases(const Contract& contract, const std::string& op) {
  return RecurrentCase::of_all(first_specs(contract, op));
}

std::vector<CasePtr> benchmarks(const std::string& op) {
  return RecurrentCase::of_all(benchmark_specs(op));
}

}  // namespace

Family family() { return {op_names(), parse, benchmarks, first_cases, focus, left_out, save_call}; }

}  // namespace samebits::harness::recurrent
