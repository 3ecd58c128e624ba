#include "properties/case/draw.h"
#include "properties/topk/case.h"
#include "properties/topk/family.h"
#include "properties/topk/generate.h"
#include "properties/topk/mutate.h"

namespace samebits::harness::topk {
namespace {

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
    const std::vector<int>& ks = takes[op].drawn_ks();
    for (const Edge& edge : takes[op].edges) {
      if (ks.empty() || contains(ks, edge.k)) listed_by[edge].push_back(op);
    }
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

}  // namespace

Breeding breeding() { return {family, generator, edge_cases, child_of<TopkCase>}; }

}  // namespace samebits::harness::topk
