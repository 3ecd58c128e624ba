#include "fuzz/triage.h"

#include <algorithm>
#include <utility>

#include "properties/errors.h"
#include "properties/run/minimize.h"

namespace samebits::fuzz {
namespace {

/// The replays before and after bring it to a minute.
constexpr double kShrinkSeconds = 50;

auto find_in(std::vector<Finding>& findings, const Signature& signature) {
  return std::ranges::find(findings, signature, &Finding::signature);
}

}  // namespace

Triage::Triage(Journal& journal, std::vector<Known> known, const WorkerOptions& options)
    : journal_(journal), known_(std::move(known)) {
  {
    const auto record = journal.record();
    for (Finding& finding : record->pass.findings) {
      finding.link = link_for(known_, finding.signature());
      tasks_.push_back({finding.signature(), options});
    }
  }
  thread_ = std::async(std::launch::async, [this] { work(); });
}

bool Triage::add(const Job& job, const Outcome& outcome, const WorkerOptions& options) {
  const Failure& failure = *outcome.verdict.failure();
  const Signature signature = signature_of(*outcome.subject, failure);
  const std::string link = link_for(known_, signature);
  {
    const auto record = journal_.record();
    std::vector<Finding>& findings = record->pass.findings;
    if (const auto seen = find_in(findings, signature); seen != findings.end()) {
      ++seen->occurrences;
      return link.empty();
    }
    std::erase_if(record->mended, [&](const Finding& old) { return old.signature() == signature; });
    Finding draft = save_finding(*outcome.subject, failure, journal_.folder().findings());
    if (outcome.subject == job.subject) draft.origin = job.file;
    draft.history = outcome.history;
    draft.link = link;
    draft.found_after = journal_.seconds();
    draft.environment = record->environment + (options.gpu ? ", GPU " + *options.gpu : "");
    findings.push_back(std::move(draft));
  }
  journal_.save();
  push({signature, options});
  return link.empty();
}

void Triage::push(Task task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

void Triage::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_one();
}

void Triage::rethrow() {
  if (thread_.valid() && thread_.wait_for(Seconds(0)) == std::future_status::ready) thread_.get();
}

void Triage::finish() {
  close();
  if (thread_.valid()) thread_.get();
}

void Triage::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    const auto start = Clock::now();
    try {
      examine(task);
    } catch (const Interrupted&) {
      return;  // The finding stays as it was saved, and the next run minimises it.
    } catch (const EnvironmentError& error) {
      if (*task.options.stop) return;
      journal_.add_event(std::string("a finding could not be minimised: ") + error.what());
    }
    journal_.add_seconds("minimising", start);
    journal_.save();
  }
}

void Triage::examine(const Task& task) {
  Finding finding = [&] {
    const auto record = journal_.record();
    return *find_in(record->pass.findings, task.signature);
  }();
  WorkerOptions options = task.options;
  if (!finding.target.empty()) options.library = options.probed;
  std::optional<Worker> worker;
  try {
    worker.emplace(options);
  } catch (const EnvironmentError&) {
    // A device that cannot even start a worker is sick, and what it has just shown means nothing.
    if (*options.stop || finding.history.empty()) throw;
    journal_.add_event("a failure was put down to a sick device");
    settle(finding, std::nullopt);
    return;
  }
  if (finding.replays > 0) {
    if (finding.failed_replays < finding.replays ||
        !passes_now(*worker, *finding.subject, finding.failure.property))
      return;
    const auto record = journal_.record();
    const auto old = find_in(record->pass.findings, task.signature);
    record->mended.push_back(*old);
    record->pass.findings.erase(old);
  } else if (finding.link.empty()) {
    worker.reset();
    const std::optional<Finding> theirs = from_another_shard(finding);
    settle(finding, theirs ? *theirs : minimized(finding, options));
  }
}

std::optional<Finding> Triage::from_another_shard(const Finding& draft) {
  const std::string target = journal_.record()->pass.target;
  for (Record& record : journal_.folder().load_all()) {
    const auto theirs = find_in(record.pass.findings, draft.signature());
    if (record.pass.target == target && theirs != record.pass.findings.end() && theirs->minimised)
      return *theirs;
  }
  return std::nullopt;
}

Finding Triage::minimized(const Finding& draft, WorkerOptions options) const {
  const Folder& folder = journal_.folder();
  // A finding must replay on one build, so each is tried alone.
  const std::filesystem::path probed = std::exchange(options.probed, {});
  Finding result = minimize(options, draft, kShrinkSeconds, folder.findings());
  if (!result.reproduced() && !probed.empty()) {
    options.library = probed;
    const Finding other = minimize(options, draft, kShrinkSeconds, folder.findings());
    if (other.reproduced()) {
      result = other;
      result.target = probed.stem();
    }
  }
  if (result.passing) result.passing->save(folder.passing_case(result));
  return result;
}

/// Puts `result`, or nothing, in the draft's place.
void Triage::settle(const Finding& draft, std::optional<Finding> result) {
  {
    const auto record = journal_.record();
    const auto place = find_in(record->pass.findings, draft.signature());
    if (result) {
      result->occurrences = place->occurrences;
      result->environment = place->environment;
      *place = *result;
    } else {
      record->pass.findings.erase(place);
    }
  }
  journal_.save();
  if (!result || result->file != draft.file) discard(draft);
}

}  // namespace samebits::fuzz
