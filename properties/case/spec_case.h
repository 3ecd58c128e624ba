#pragma once

#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "properties/case/case.h"
#include "properties/case/trial.h"

namespace samebits::harness {

/// A family's `Spec` as a Case. The family's namespace has the functions that this calls.
template <class Spec, class Subject>
class SpecCase final : public Case {
 public:
  explicit SpecCase(Spec spec) : spec_(std::move(spec)) {}

  static CasePtr of(Spec spec) { return std::make_shared<SpecCase>(std::move(spec)); }

  static std::vector<CasePtr> of_all(std::vector<Spec> specs) {
    std::vector<CasePtr> cases;
    cases.reserve(specs.size());
    for (Spec& spec : specs) cases.push_back(of(std::move(spec)));
    return cases;
  }

  [[nodiscard]] const Spec& spec() const { return spec_; }
  [[nodiscard]] const Header& header() const override { return spec_.header; }

  [[nodiscard]] CasePtr with_header(Header header) const override {
    Spec spec = spec_;
    spec.header = std::move(header);
    return of(std::move(spec));
  }

  [[nodiscard]] std::string json() const override { return spec_json(spec_, false); }
  void save(const std::filesystem::path& path) const override { save_spec(spec_, path); }
  [[nodiscard]] bool names_files() const override { return spec_.names_files(); }
  [[nodiscard]] int64_t work(const Budget& budget) const override { return spec_.work(budget); }

  [[nodiscard]] CasePtr scaled_to(const Contract& contract) const override {
    if (contract.find(spec_.header.op) == nullptr) return nullptr;
    const auto adapted = spec_.names_files() ? std::nullopt : adapted_to(spec_, contract);
    const auto scaled = scale_down(adapted.value_or(spec_), contract);
    if (scaled) return of(*scaled);
    return adapted ? of(*adapted) : nullptr;
  }

  [[nodiscard]] CasePtr in_form_of(const Contract& contract) const override {
    return of(with_usual_options(spec_, contract));
  }

  [[nodiscard]] CasePtr switched(const Switches& switches) const override {
    if constexpr (requires { with_switches(spec_, switches); }) {
      return of(with_switches(spec_, switches));
    } else {
      return of(spec_);
    }
  }

  [[nodiscard]] std::vector<CasePtr> simpler() const override {
    return of_all(simpler_specs(spec_));
  }

  [[nodiscard]] std::string compiled_form() const override { return compiled_form_of(spec_); }

  [[nodiscard]] std::vector<std::string> features() const override {
    return coarse_features(spec_);
  }

  void check(Trial& trial) const override {
    Subject subject(spec_, trial);
    for (const Property property : all_of<Property>()) {
      trial.check(property, [&] { return check_property(property, subject); });
    }
  }

  [[nodiscard]] std::unique_ptr<Workload> workload(Trial& trial, int variant) const override {
    return make_workload(spec_, trial, variant);
  }

 private:
  Spec spec_;
};

}  // namespace samebits::harness
