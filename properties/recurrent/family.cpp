// Joins the parts of the recurrent operators to the runner's interfaces.
#include "properties/recurrent/family.h"

#include <rapidcheck.h>

#include "properties/case/draw.h"
#include "properties/case/spec_case.h"
#include "properties/format/files.h"
#include "properties/recurrent/benchmarks.h"
#include "properties/recurrent/checks.h"
#include "properties/recurrent/generate.h"
#include "properties/recurrent/mutate.h"
#include "properties/recurrent/shrink.h"

namespace samebits::harness::recurrent {

void save_spec(const Spec& spec, const std::filesystem::path& path) {
  replace_file(path, spec_json(spec, true));
}

bool is_taken(const Spec& spec, const Contract& contract) {
  return lacking(spec, takes_of(contract, spec.header.op)).empty();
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
    case Property::kGraph: return check_graph(subject);
    case Property::kRoute: return check_route(subject);
    case Property::kReject: return check_reject(subject);
  }
  return false;
}

namespace {

using RecurrentCase = SpecCase<Spec, Subject>;

CasePtr parse(std::string_view json, const std::string& source,
              const std::filesystem::path& /*folder*/) {
  return RecurrentCase::of(parse_spec(json, source));
}

rc::Gen<CasePtr> generator(const Contract& contract, const std::string& op) {
  return rc::gen::exec([contract, op, takes = takes_of(contract, op)] {
    return RecurrentCase::of(draw_spec(contract, takes, op));
  });
}

/// The plan's edges are geometries here: each model's, through its scan or its whole layer.
std::vector<CasePtr> edge_cases(const Contract& contract, const std::vector<std::string>& ops,
                                uint32_t seed) {
  rc::Random random(seed);
  std::vector<CasePtr> cases;
  for (const Model& model : model_shards()) {
    std::vector<std::string> fitting = ops;
    std::erase_if(fitting, [&](const std::string& op) {
      return !op.starts_with(model.is_gdn ? "gdn" : "mamba2");
    });
    if (fitting.empty()) continue;
    const auto one = rc::gen::exec([&] {
      const std::string op = draw::one_of(fitting);
      return draw_spec_for(model, takes_of(contract, op), op);
    });
    Spec spec = one(random.split()).value();
    // These check few properties, and so can be larger than others.
    if (spec.work(contract.budget) > 4 * large_work(contract.budget)) continue;
    if (lacking(spec, takes_of(contract, spec.header.op)).empty())
      cases.push_back(RecurrentCase::of(std::move(spec)));
  }
  return cases;
}

std::vector<CasePtr> benchmarks(const std::string& op) {
  return RecurrentCase::of_all(benchmark_specs(op));
}

}  // namespace

Family family() { return {op_names(), parse, generator, edge_cases, benchmarks}; }

}  // namespace samebits::harness::recurrent
