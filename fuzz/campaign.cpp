#include "fuzz/campaign.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <deque>
#include <future>
#include <latch>
#include <random>
#include <thread>
#include <unordered_set>

#include "fuzz/corpus.h"
#include "fuzz/crew.h"
#include "fuzz/guide.h"
#include "fuzz/journal.h"
#include "fuzz/triage.h"
#include "properties/errors.h"

namespace samebits::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr Seconds kTick(0.05);
constexpr int kTicksToShow = 20;
constexpr int kTicksToSave = 100;
constexpr int kTicksToImport = 400;
constexpr const char* kLastChance = "left running by a killed shard";

class Campaign {
 public:
  Campaign(Plan plan, std::atomic<bool>& stop)
      : plan_(std::move(plan)),
        stop_(stop),
        breeder_(plan_.contract, plan_.ops),
        journal_(Folder(plan_.out), plan_.target, plan_.shard),
        corpus_(plan_.corpus, breeder_.operators(), plan_.most_corpus_bytes),
        scratch_(plan_.corpus / ("." + journal_.name())) {
    for (WorkerOptions& options : plan_.crews) {
      options.stop = &stop;
      crews_.emplace_back(options, plan_.properties, journal_);
    }
  }

  Record run() && {
    begin();
    Status status = Status::kBroken;
    try {
      status = run_lanes();
    } catch (const Interrupted&) {
      status = Status::kStopped;
    } catch (const InputError&) {
      throw;
    } catch (const DiskError&) {
      throw;  // The record cannot be saved either, and stands as it last was.
    } catch (const std::runtime_error& error) {
      journal_.record()->trouble = error.what();
    }
    guide_.reset();
    fs::remove_all(scratch_);
    journal_.record()->status = status;
    journal_.save();
    return *journal_.record();
  }

 private:
  void begin() {
    {
      const auto record = journal_.record();
      if (plan_.seed || record->drawn == 0)
        record->seed = plan_.seed.value_or(std::random_device()());
      seed_ = record->seed;
      record->environment = plan_.environment;
      record->pass.contract = plan_.contract;
      record->pass.probes = plan_.contract.probes(plan_.ops);
    }
    for (const CasePtr& subject : journal_.take_unfinished())
      queue_.push_back({subject, kLastChance});
    for (size_t index = plan_.shard.index; index < plan_.seeds.size(); index += plan_.shard.count) {
      queue_.push_back(plan_.seeds[index]);
    }
    import();
    journal_.save();
    if (!plan_.is_guided) return;
    fs::remove_all(scratch_);
    fs::create_directories(scratch_);
    guide_.emplace(plan_.contract, static_cast<uint32_t>(next_random().next()) | 1, scratch_,
                   plan_.corpus);
  }

  /// Queues what other shards have published.
  void import() {
    for (Job& job : corpus_.take_new()) {
      const uint32_t digest = digest_of(job.subject->json());
      const std::scoped_lock lock(mutex_);
      if (!novel_.contains(digest)) queue_.push_back(std::move(job));
    }
  }

  Status run_lanes() {
    if (!plan_.known.empty()) {
      Worker worker(crews_.front().alone());
      const std::vector<Known> fixed =
          fixed_among(plan_.known, worker, plan_.ops, plan_.properties);
      journal_.record()->pass.fixed = fixed;
    }
    Triage triage(journal_, plan_.known, crews_.front().alone());
    std::latch may_end(1);
    std::vector<std::future<void>> lanes;
    for (Crew& crew : crews_) {
      for (int lane = 0; lane < crew.lanes(); ++lane) {
        ++busy_lanes_;
        lanes.push_back(
            std::async(std::launch::async, [&, lane, number = static_cast<int>(lanes.size())] {
              guard([&] { drive(crew, lane, number, triage); });
              --busy_lanes_;
              may_end.wait();  // A worker dies with the thread that started it.
            }));
      }
    }
    guard([&] { supervise(triage); });
    while (busy_lanes_ > 0) std::this_thread::sleep_for(kTick);
    for (Crew& crew : crews_) crew.retire_process();
    may_end.count_down();
    guard([&] { triage.finish(); });
    if (error_) std::rethrow_exception(error_);
    for (const Crew& crew : crews_) {
      if (const auto sickness = crew.sickness()) throw EnvironmentError("{}", *sickness);
    }
    return is_done_ || !plan_.seconds ? Status::kFinished : Status::kStopped;
  }

  /// The first error on any thread stops them all.
  void guard(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = std::current_exception();
      stop_ = true;
    }
  }

  void supervise(Triage& triage) {
    const double deadline = journal_.record()->round_started + plan_.seconds.value_or(INFINITY);
    Sample shown = {journal_.seconds(), journal_.record()->pass.cases};
    for (int tick = 1; busy_lanes_ > 0; ++tick) {
      if (journal_.seconds() >= deadline) is_done_ = true;
      std::this_thread::sleep_for(kTick);
      triage.rethrow();
      if (tick % kTicksToShow == 0) shown = show_progress(shown);
      if (tick % kTicksToSave == 0) journal_.save();
      if (tick % kTicksToImport == 0) import();
    }
    show_progress(shown);
  }

  Sample show_progress(const Sample& before) {
    size_t resident = resident_bytes_of(getpid());
    for (const Crew& crew : crews_) resident += crew.resident_bytes();
    journal_.add_sample(feature_count_, resident);
    const auto record = journal_.record();
    const Pass& pass = record->pass;
    const Sample now = record->timeline.back();
    plan_.on_progress(fmt::format(
        "{:.0f} s: {} cases, {:.0f} a second; {} of {} probes, {} features; {} findings; {} MB",
        now.seconds, now.cases,
        static_cast<double>(now.cases - before.cases) / (now.seconds - before.seconds),
        pass.probes.size() - pass.probes_missed().size(), pass.probes.size(), now.features,
        pass.findings.size(), now.megabytes));
    return now;
  }

  rc::Random next_random() {
    const auto number = static_cast<uint64_t>(journal_.record()->drawn++);
    return {rc::Random::Key{seed_, number, static_cast<uint64_t>(plan_.shard.index), 1}};
  }

  std::optional<Job> take_queued() {
    const std::scoped_lock lock(mutex_);
    if (queue_.empty()) return std::nullopt;
    Job job = std::move(queue_.front());
    queue_.pop_front();
    return job;
  }

  /// Tells the guide about the last case. Every other case is fresh, since a corpus of survivors
  /// drifts away from what the generators were written to reach.
  Job next_job(Lesson lesson, bool is_for_a_child) {
    const auto start = Clock::now();
    std::optional<Job> job = take_queued();
    lesson.wants_child = !job && is_for_a_child;
    lesson.may_publish = corpus_.has_room();
    if (guide_) {
      if (const CasePtr child = guide_->teach(lesson)) job = {child, "bred from the corpus"};
    }
    if (!job) job = {breeder_.fresh(next_random()), "generated"};
    journal_.add_seconds("choosing cases", start);
    return *job;
  }

  void drive(Crew& crew, int lane, int number, Triage& triage) {
    Lesson lesson;
    for (int64_t turn = 0; !is_done_ && !stop_ && !crew.sickness(); ++turn) {
      const Job job = next_job(std::exchange(lesson, {}), turn % 2 == 1);
      if (journal_.is_killer(*job.subject)) continue;
      if (properties_for(job.subject->header(), plan_.contract, plan_.properties).empty()) continue;
      const InFlight running =
          journal_.note_running(number, *job.subject, job.group == kLastChance);
      const auto start = Clock::now();
      for (const Outcome& outcome : crew.check(lane, job.subject)) {
        count(job, outcome, outcome.subject == job.subject ? Clock::now() - start : Seconds{});
        if (outcome.verdict.spoils_the_process()) journal_.add_killer(*outcome.subject);
        if (outcome.verdict.failure() == nullptr) {
          lesson = lesson_from(outcome);
        } else if (triage.add(job, outcome, crew.alone()) && plan_.fail_fast) {
          is_done_ = true;
        }
      }
    }
  }

  void count(const Job& job, const Outcome& outcome, Seconds taken) {
    const auto record = journal_.record();
    record->pass.count({outcome.subject, job.group}, outcome.verdict);
    auto& seconds = record->pass.seconds_by_operator[outcome.subject->header().op];
    seconds["in the target"] += outcome.verdict.target_seconds;
    seconds["in the harness and its oracles"] +=
        std::max(taken.count() - outcome.verdict.target_seconds, 0.0);
  }

  Lesson lesson_from(const Outcome& outcome) {
    if (outcome.verdict.checked.empty() || outcome.subject->names_files()) return {};
    Lesson lesson = {outcome.subject->json(), features_of(*outcome.subject, outcome.verdict)};
    const std::scoped_lock lock(mutex_);
    for (const int feature : lesson.features) {
      if (features_[feature]) continue;
      features_.set(feature);
      ++feature_count_;
      novel_.insert(digest_of(lesson.case_json));
    }
    return lesson;
  }

  Plan plan_;
  std::atomic<bool>& stop_;
  Breeder breeder_;
  Journal journal_;
  Corpus corpus_;
  fs::path scratch_;
  uint32_t seed_ = 0;
  std::deque<Crew> crews_;
  std::optional<Guide> guide_;
  std::atomic<bool> is_done_ = false;
  std::atomic<int> busy_lanes_ = 0;
  std::atomic<int> feature_count_ = 0;

  std::mutex mutex_;
  std::exception_ptr error_;
  std::deque<Job> queue_;
  std::bitset<kFeatureSpace> features_;
  std::unordered_set<uint32_t> novel_;  ///< The cases that this run may itself have published.
};

}  // namespace

Record run_campaign(Plan plan, std::atomic<bool>& stop) {
  return Campaign(std::move(plan), stop).run();
}

}  // namespace samebits::fuzz
