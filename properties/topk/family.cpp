// Joins the parts of top-K to the runner's interfaces.
#include "properties/topk/family.h"

#include <rapidcheck.h>

#include <map>

#include "properties/case/draw.h"
#include "properties/case/spec_case.h"
#include "properties/format/files.h"
#include "properties/topk/benchmarks.h"
#include "properties/topk/checks.h"
#include "properties/topk/generate.h"
#include "properties/topk/mutate.h"
#include "properties/topk/recording.h"
#include "properties/topk/shrink.h"

namespace samebits::harness::topk {

namespace fs = std::filesystem;

void save_spec(const Spec& spec, const fs::path& path) {
  const Spec saved = spec.recording ? save_recording(spec, tensors_beside(path)) : spec;
  replace_file(path, spec_json(saved, true));
}

bool is_taken(const Spec& spec, const Contract& contract) {
  return lacking(spec, takes_of(contract, spec.header.op)).empty();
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
    case Property::kGraph: return check_graph(subject);
    case Property::kRoute: return check_route(subject);
    case Property::kReject: return check_reject(subject);
  }
  return false;
}

namespace {

using TopkCase = SpecCase<Spec, Subject>;

CasePtr parse(std::string_view json, const std::string& source, const fs::path& folder) {
  return TopkCase::of(parse_spec(json, source, folder));
}

rc::Gen<CasePtr> generator(const Contract& contract, const std::string& op) {
  return rc::gen::exec([contract, op, takes = takes_of(contract, op)] {
    return TopkCase::of(draw_spec(contract, takes, op));
  });
}

/// Operators that list the same edge share a plan there, so the edge goes to one of them.
std::vector<CasePtr> edge_cases(const Contract& contract, const std::vector<std::string>& ops,
                                uint32_t seed) {
  std::map<std::string, Takes> takes;
  std::map<Edge, std::vector<std::string>> listed_by;
  for (const std::string& op : ops) {
    takes[op] = takes_of(contract, op);
    for (const Edge& edge : takes[op].edges) listed_by[edge].push_back(op);
  }
  rc::Random random(seed);
  std::vector<CasePtr> cases;
  for (const auto& listed : listed_by) {
    const auto one = rc::gen::exec([&] {
      const std::string op = draw::one_of(listed.second);
      return TopkCase::of(draw_spec_at(listed.first, takes.at(op), op));
    });
    const CasePtr drawn = one(random.split()).value();
    if (drawn->work(contract.budget) <= contract.budget.work) cases.push_back(drawn);
  }
  return cases;
}

std::vector<CasePtr> benchmarks(const std::string& op) {
  return TopkCase::of_all(benchmark_specs(op));
}

}  // namespace

Family family() { return {{kDecode, kPrefill}, parse, generator, edge_cases, benchmarks}; }

}  // namespace samebits::harness::topk
