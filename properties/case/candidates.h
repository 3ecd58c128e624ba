#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

namespace samebits::harness {

/// Collects changes of a spec that are valid and do change it. `Spec`'s namespace has
/// `problem_with`.
template <class Spec>
class Candidates {
 public:
  using Change = std::function<void(Spec&)>;

  /// `tidy` follows each change.
  explicit Candidates(
      const Spec& spec, Change tidy = [](Spec&) {})
      : spec_(spec), tidy_(std::move(tidy)) {}

  [[nodiscard]] const Spec& spec() const { return spec_; }
  std::vector<Spec> found() && { return std::move(found_); }

  void offer(const Change& change) {
    Spec changed = spec_;
    change(changed);
    tidy_(changed);
    if (changed != spec_ && !problem_with(changed)) found_.push_back(std::move(changed));
  }

  /// Offers `goal`, then halfway to it, and so on down to one step from the present value.
  void shrink_number(const std::function<int&(Spec&)>& field, int goal) {
    Spec probe = spec_;
    const int64_t value = field(probe);
    for (int64_t distance = value - goal; distance != 0;
         distance = distance / 2 == 0 ? 0 : distance - distance / 2) {
      offer([&](Spec& spec) { field(spec) = static_cast<int>(value - distance); });
    }
  }

  /// Offers each of some members of a part of the spec at its default.
  template <class Part, class... Members>
  void reset(Part part, Members... members) {
    using Struct = std::remove_reference_t<std::invoke_result_t<Part, Spec&>>;
    const Struct defaults{};
    (offer([&](Spec& spec) { std::invoke(part, spec).*members = defaults.*members; }), ...);
  }

 private:
  const Spec& spec_;
  Change tidy_;
  std::vector<Spec> found_;
};

}  // namespace samebits::harness
