// Joins the parts of top-K to the runner's interfaces.
#include "properties/topk/family.h"

#include <rapidcheck.h>

#include <map>

#include "properties/case/draw.h"
#include "properties/format/files.h"
#include "properties/topk/benchmarks.h"
#include "properties/topk/checks.h"
#include "properties/topk/generate.h"
#include "properties/topk/recording.h"
#include "properties/topk/shrink.h"

namespace samebits::harness::topk {
namespace {

namespace fs = std::filesystem;

bool check(Property property, Subject& subject) {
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

CasePtr to_case(Spec spec);

std::vector<CasePtr> to_cases(std::vector<Spec> specs) {
  std::vector<CasePtr> cases;
  cases.reserve(specs.size());
  for (Spec& spec : specs) cases.push_back(to_case(std::move(spec)));
  return cases;
}

class TopkCase final : public Case {
 public:
  explicit TopkCase(Spec spec) : spec_(std::move(spec)) {}

  [[nodiscard]] const Header& header() const override { return spec_.header; }

  [[nodiscard]] CasePtr with_header(Header header) const override {
    Spec spec = spec_;
    spec.header = std::move(header);
    return to_case(std::move(spec));
  }

  [[nodiscard]] std::string json() const override { return spec_json(spec_, false); }

  void save(const fs::path& path) const override {
    const Spec saved = spec_.recording ? save_recording(spec_, tensors_beside(path)) : spec_;
    write_file(path, spec_json(saved, true));
  }

  [[nodiscard]] int64_t work(const Budget& budget) const override { return spec_.work(budget); }

  [[nodiscard]] CasePtr scaled_to(const Contract& contract) const override {
    const auto scaled = scale_down(spec_, contract);
    return scaled ? to_case(*scaled) : nullptr;
  }

  [[nodiscard]] std::vector<CasePtr> simpler() const override {
    return to_cases(simpler_specs(spec_));
  }

  void check(Trial& trial) const override {
    Subject subject(spec_, trial);
    for (const Property property : all_of<Property>()) {
      trial.check(property, [&] { return topk::check(property, subject); });
    }
  }

  [[nodiscard]] std::unique_ptr<Workload> workload(Trial& trial, int variant) const override {
    return make_workload(spec_, trial, variant);
  }

 private:
  Spec spec_;
};

CasePtr to_case(Spec spec) { return std::make_shared<TopkCase>(std::move(spec)); }

CasePtr parse(std::string_view json, const std::string& source, const fs::path& folder) {
  return to_case(parse_spec(json, source, folder));
}

rc::Gen<CasePtr> generator(const Contract& contract, const std::string& op) {
  return rc::gen::exec([contract, op, takes = takes_of(contract, op)] {
    return to_case(draw_spec(contract, takes, op));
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
      return to_case(draw_spec_at(listed.first, takes.at(op), op));
    });
    const CasePtr drawn = one(random.split()).value();
    if (drawn->work(contract.budget) <= contract.budget.work) cases.push_back(drawn);
  }
  return cases;
}

std::vector<CasePtr> benchmarks(const std::string& op) { return to_cases(benchmark_specs(op)); }

}  // namespace

Family family() { return {{kDecode, kPrefill}, parse, generator, edge_cases, benchmarks}; }

}  // namespace samebits::harness::topk
