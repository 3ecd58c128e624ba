#include "properties/case/trial.h"

#include <utility>

#include "properties/errors.h"

namespace samebits::harness {
namespace {

struct Violation {
  Failure failure;
};

}  // namespace

Trial::Trial(const Target& target, std::vector<Property> wanted, Watcher watcher)
    : target_(target), wanted_(std::move(wanted)), watcher_(std::move(watcher)) {}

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
  }
  for (Failure& failure : verdict_.failures) failure.met_in = property;
}

void Trial::fail(Failure failure) const {
  failure.property = place_.property;
  if (failure.step < 0) failure.step = place_.step;
  if (failure.kernel.empty()) failure.kernel = place_.kernel;
  throw Violation{std::move(failure)};
}

void Trial::hand_over(int stream) {
  if (!is_ready_.at(stream)) space().finish_own_work(stream);
  is_ready_.at(stream) = true;
  if (watcher_) watcher_(&place_);
}

void Trial::wait() {
  space().synchronize();
  is_ready_ = {};
  if (watcher_) watcher_(nullptr);
}

std::optional<Report> Trial::plan(const Arguments& arguments) {
  if (watcher_) watcher_(&place_);
  auto planned = target_.plan(arguments);
  if (watcher_) watcher_(nullptr);
  if (planned) place_.kernel = planned->kernel;
  return planned;
}

Report Trial::attempt(const Arguments& arguments, int stream) {
  hand_over(stream);
  Report report = target_.run(arguments, space().stream(stream));
  if (!report.kernel.empty()) place_.kernel = report.kernel;
  if (report.code != SAMEBITS_OK && report.code != SAMEBITS_REFUSED) {
    throw DeviceFault("{}", report.message);
  }
  return report;
}

Report Trial::enqueue(const Arguments& arguments, int stream) {
  Report report = attempt(arguments, stream);
  if (report.code == SAMEBITS_REFUSED) {
    throw Violation{{.property = Property::kRoute,
                     .kind = "a call within the contract was refused",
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
    graph = target_.capture(space().stream(0), calls);
  } catch (const DeviceFault& fault) {
    fail({.kind = "the call cannot be captured", .detail = fault.what()});
  }
  wait();
  return graph;
}

void Trial::launch(const Graph& graph) {
  hand_over();
  graph.launch(space().stream(0));
}

Verdict Trial::verdict() && { return std::move(verdict_); }

}  // namespace samebits::harness
