#include "properties/case/draw.h"
#include "properties/recurrent/case.h"
#include "properties/recurrent/family.h"
#include "properties/recurrent/generate.h"
#include "properties/recurrent/mutate.h"

namespace samebits::harness::recurrent {
namespace {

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
      Spec spec = draw_spec_for(model, takes_of(contract, op), op);
      if (!contains(contract.find(op)->properties, Property::kOracle))
        spec.header.properties.push_back(Property::kAccuracy);
      return spec;
    });
    Spec spec = one(random.split()).value();
    // These check few properties, and so can be larger than others.
    if (spec.work(contract.budget) > 4 * large_work(contract.budget)) continue;
    if (is_taken(spec, contract)) cases.push_back(RecurrentCase::of(std::move(spec)));
  }
  return cases;
}

}  // namespace

Breeding breeding() { return {family, generator, edge_cases, child_of<RecurrentCase>}; }

}  // namespace samebits::harness::recurrent
