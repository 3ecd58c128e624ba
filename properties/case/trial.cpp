#include "properties/case/trial.h"

#include <utility>

#include "properties/case/transcript.h"
#include "properties/errors.h"

namespace samebits::harness {
namespace {

struct Violation {
  Failure failure;
};

}  // namespace

Trial::Trial(const Target& target, std::vector<Property> wanted, Watcher watcher,
             Counterpart counterpart, Transcript* transcript)
    : target_(target),
      wanted_(std::move(wanted)),
      watcher_(std::move(watcher)),
      counterpart_(std::move(counterpart)),
      transcript_(transcript) {}

Origin Trial::origin_of(const void* out) const {
  return {transcript_ != nullptr ? transcript_->episode() - 1 : 0, out};
}

void Trial::check(Property property, const std::function<bool()>& body) {
  if (!contains(wanted_, property) || verdict_.failure() != nullptr) return;
  place_ = {.property = property, .met_in = property};
  try {
    if (body()) verdict_.checked.push_back(property);
  } catch (Violation& violation) {
    verdict_.failures.push_back(std::move(violation.failure));
  } catch (const DeviceFault& fault) {
    verdict_.failures.push_back({.property = Property::kLive,
                                 .kind = "device fault",
                                 .detail = fault.what(),
                                 .step = place_.step,
                                 .kernel = place_.kernel});
  } catch (const Unsupported& reason) {
    verdict_.skipped = reason.what();
    if (target_has_control_) wait();
  }
  for (Failure& failure : verdict_.failures) failure.met_in = property;
}

void Trial::fail(Failure failure) const {
  failure.property = place_.property;
  if (failure.step < 0) failure.step = place_.step;
  if (failure.kernel.empty()) failure.kernel = place_.kernel;
  throw Violation{std::move(failure)};
}

void Trial::tell(const Failure* place, bool is_in_call) const {
  if (watcher_) watcher_(place, is_in_call);
}

void Trial::hand_over() {
  // The harness's own fills run on another stream.
  if (!std::exchange(target_has_control_, true)) space().synchronize();
  tell(&place_, true);
}

void Trial::wait() {
  tell(&place_, false);
  space().synchronize();
  target_has_control_ = false;
  tell(nullptr, false);
  if (transcript_ != nullptr) transcript_->end_episode();
}

std::optional<Report> Trial::plan(const Arguments& arguments) {
  tell(&place_, true);
  auto planned = target_.plan(arguments);
  tell(nullptr, false);
  if (planned) place_.kernel = planned->kernel;
  return planned;
}

Report Trial::attempt(const Arguments& arguments, int stream) {
  hand_over();
  if (transcript_ != nullptr) transcript_->add_call(arguments, stream);
  Report report = target_.run(arguments, space().stream(stream));
  if (!report.kernel.empty()) place_.kernel = report.kernel;
  if (report.code == SAMEBITS_OK || report.code == SAMEBITS_REFUSED) return report;
  if (report.code == SAMEBITS_NOT_IMPLEMENTED) throw Unsupported("{}", report.message);
  if (report.code != SAMEBITS_THREW) throw DeviceFault("{}", report.message);
  throw Violation{
      {.kind = "the call raises an error", .detail = report.message, .step = place_.step}};
}

Report Trial::enqueue(const Arguments& arguments, int stream) {
  Report report = attempt(arguments, stream);
  if (report.code == SAMEBITS_REFUSED) {
    throw Violation{{.property = Property::kRoute,
                     .kind = kRefused,
                     .detail = report.message,
                     .step = place_.step}};
  }
  if (!report.kernel.empty() && !contains(verdict_.kernels, report.kernel)) {
    verdict_.kernels.push_back(report.kernel);
  }
  return report;
}

Graph Trial::capture(const std::function<void()>& calls) {
  hand_over();
  Graph graph;
  try {
    if (transcript_ != nullptr) transcript_->begin_capture();
    graph = target_.capture(space().stream(0), calls);
    if (transcript_ != nullptr) transcript_->end_capture();
  } catch (const DeviceFault& fault) {
    fail({.kind = kUncaptured, .detail = fault.what()});
  } catch (const Violation& violation) {
    if (violation.failure.property != Property::kLive) throw;
    fail({.kind = kUncaptured, .detail = violation.failure.detail});
  }
  wait();
  return graph;
}

void Trial::launch(const Graph& graph) {
  hand_over();
  if (transcript_ != nullptr) transcript_->add_launch();
  graph.launch(space().stream(0));
}

Verdict Trial::verdict() && { return std::move(verdict_); }

}  // namespace samebits::harness
