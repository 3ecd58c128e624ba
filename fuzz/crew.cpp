#include "fuzz/crew.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <thread>
#include <utility>

#include "properties/errors.h"

namespace samebits::fuzz {
namespace {

/// Troubles in a row, with no verdict between them, that no target can be blamed for.
constexpr int kMostStrikes = 3;

}  // namespace

Crew::Crew(WorkerOptions options, std::vector<Property> properties, Journal& journal)
    : options_(std::move(options)), properties_(std::move(properties)), journal_(journal) {}

WorkerOptions Crew::alone() const {
  WorkerOptions options = options_;
  options.lanes = 1;
  return options;
}

size_t Crew::resident_bytes() const {
  const std::scoped_lock lock(mutex_);
  return process_ ? process_->resident_bytes() : 0;
}

std::optional<std::string> Crew::sickness() const {
  const std::scoped_lock lock(mutex_);
  return strikes_ >= kMostStrikes ? std::optional(last_trouble_) : std::nullopt;
}

void Crew::retire_process() {
  std::unique_lock lock(mutex_);
  const auto last = std::move(process_);
  lock.unlock();
}

void Crew::add_strike(const std::string& what) {
  journal_.add_event(what.substr(0, what.find('\n')));
  const std::scoped_lock lock(mutex_);
  last_trouble_ = what;
  ++strikes_;
}

std::shared_ptr<WorkerProcess> Crew::enter(int lane, const CasePtr& subject) {
  const std::scoped_lock starting(starting_);
  std::unique_lock lock(mutex_);
  if (strikes_ >= kMostStrikes) throw Interrupted{};
  if (!process_) {
    const auto pause =
        std::chrono::seconds(strikes_);  // A GPU may still be letting go of the last.
    lock.unlock();
    const auto start = Clock::now();
    std::this_thread::sleep_for(pause);
    auto started = std::make_shared<WorkerProcess>(options_);
    journal_.add_seconds("starting workers", start);
    lock.lock();
    process_ = std::move(started);
    running_.assign(options_.lanes, nullptr);
  }
  running_[lane] = subject;
  return process_;
}

/// The first lane to leave a process that has ended gets the other lanes' cases.
std::optional<std::vector<CasePtr>> Crew::leave(int lane, WorkerProcess& process,
                                                bool has_ended_it) {
  const std::scoped_lock lock(mutex_);
  if (process_.get() != &process) return std::nullopt;
  running_[lane] = nullptr;
  if (!has_ended_it) {
    strikes_ = 0;
    return std::nullopt;
  }
  std::exchange(process_, nullptr)->kill();
  std::erase(running_, nullptr);
  return running_;
}

std::vector<Outcome> Crew::check(int lane, const CasePtr& subject) {
  std::shared_ptr<WorkerProcess> process;
  try {
    process = enter(lane, subject);
    Outcome outcome = {
        subject,
        process->check(*subject,
                       properties_for(subject->header(), process->contract(), properties_), lane)};
    if (outcome.verdict.failure() != nullptr) outcome.history = process->history(lane);
    if (!outcome.verdict.spoils_the_process()) {
      // A slow leak shows only between cases.
      const bool has_grown = process->resident_bytes() > options_.most_bytes;
      if (leave(lane, *process, has_grown)) journal_.add_event("a worker outgrew the memory cap");
      return {std::move(outcome)};
    }
    const auto beside = leave(lane, *process, true);
    if (!beside) return {};
    journal_.add_event("a worker was replaced");
    return beside->empty() ? std::vector{std::move(outcome)}
                           : one_by_one(std::move(outcome), *beside);
  } catch (const Interrupted&) {
    return {};
  } catch (const EnvironmentError& error) {
    if (*options_.stop) return {};  // The signal reached the worker too.
    const auto beside = process ? leave(lane, *process, true) : std::nullopt;
    if (beside && beside->empty()) journal_.add_killer(*subject);
    if (!process || beside) add_strike(error.what());
    return {};
  }
}

std::vector<Outcome> Crew::one_by_one(Outcome first, const std::vector<CasePtr>& beside) {
  const std::scoped_lock keeps_the_lanes_waiting(starting_);
  const auto start = Clock::now();
  std::vector<CasePtr> cases = {first.subject};
  cases.insert(cases.end(), beside.begin(), beside.end());
  std::vector<Outcome> outcomes;
  try {
    Worker worker(alone());
    for (const CasePtr& subject : cases) {
      outcomes.push_back(
          {subject, worker.check(*subject, properties_for(subject->header(), worker.contract(),
                                                          properties_))});
    }
  } catch (const Interrupted&) {
    journal_.add_event("a fault was not traced to its case");
  } catch (const EnvironmentError& error) {
    add_strike(error.what());
    return outcomes;
  }
  journal_.add_seconds("tracing faults to their cases", start);
  const auto has_failed = [](const Outcome& outcome) {
    return outcome.verdict.failure() != nullptr;
  };
  if (std::ranges::none_of(outcomes, has_failed)) outcomes.push_back(std::move(first));
  return outcomes;
}

std::vector<WorkerOptions> crews_for(const WorkerOptions& options, int lanes,
                                     const std::vector<std::string>& gpus, bool shares_process) {
  const auto gpu_count = static_cast<int>(gpus.size());
  const int count = shares_process ? std::clamp(gpu_count, 1, lanes) : lanes;
  std::vector<WorkerOptions> crews(count, options);
  for (int index = 0; index < count; ++index) {
    crews[index].lanes = std::min((lanes + index) / count, kMostLanes);
    crews[index].most_bytes /= count;
    if (gpu_count > 0) crews[index].gpu = gpus[index % gpu_count];
  }
  return crews;
}

std::vector<std::string> gpu_names(const char* visible, int count) {
  std::vector<std::string> names;
  if (visible != nullptr) boost::split(names, visible, boost::is_any_of(","));
  for (auto index = std::ssize(names); index < count; ++index)
    names.push_back(std::to_string(index));
  names.resize(count);
  return names;
}

}  // namespace samebits::fuzz
