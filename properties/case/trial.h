#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "properties/case/counterpart.h"
#include "properties/case/verdict.h"
#include "properties/target/target.h"

namespace samebits::harness {

class Transcript;

/// One case's run on one target. Properties reach the target only through it, so it knows what was
/// going on when a call is refused, faults or never returns.
class Trial {
 public:
  /// Hears where the trial is when control passes to the target, and null when it is back. The
  /// target is then either in a call, or has work on the device.
  using Watcher = std::function<void(const Failure* place, bool is_in_call)>;

  Trial(const Target& target, std::vector<Property> wanted, Watcher watcher = {},
        Counterpart counterpart = {}, Transcript* transcript = nullptr);

  [[nodiscard]] const Counterpart& counterpart() const { return counterpart_; }
  [[nodiscard]] Property property() const { return place_.property; }
  /// Of the call with this output, among those that were last waited for.
  [[nodiscard]] Origin origin_of(const void* out) const;
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] Space& space() const { return target_.space(); }

  /// Runs `body` if the property is wanted and nothing has failed yet. It counts as checked only if
  /// `body` says that the case gave it something to check.
  void check(Property property, const std::function<bool()>& body);
  void at_step(int step) { place_.step = step; }

  /// Ends the property. Fields that `failure` leaves empty are filled in from the trial's place.
  [[noreturn]] void fail(Failure failure) const;

  [[nodiscard]] std::optional<Report> plan(const Arguments& arguments);
  /// Starts a call that may be refused.
  Report attempt(const Arguments& arguments, int stream = 0);
  /// Starts a valid call, so that a refusal fails `route`.
  Report enqueue(const Arguments& arguments, int stream = 0);
  /// Records the calls that `calls` starts on stream 0.
  [[nodiscard]] Graph capture(const std::function<void()>& calls);
  void launch(const Graph& graph);
  /// Returns when everything started has finished.
  void wait();

  [[nodiscard]] Verdict verdict() &&;

 private:
  void hand_over();
  void tell(const Failure* place, bool is_in_call) const;

  const Target& target_;
  std::vector<Property> wanted_;
  Watcher watcher_;
  Counterpart counterpart_;
  Transcript* transcript_;
  Failure place_;
  bool target_has_control_ = false;
  Verdict verdict_;
};

}  // namespace samebits::harness
