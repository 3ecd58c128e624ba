#include "fuzz/journal.h"

#include <fmt/chrono.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "properties/errors.h"

namespace samebits::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostSamples = 256;
constexpr size_t kMostKillers = 4096;
constexpr std::string_view kLastChance = "again";

std::shared_ptr<std::FILE> lock(const fs::path& folder, const std::string& name) {
  std::error_code ignored;  // Opening the file then fails, with the same cause.
  fs::create_directories(folder, ignored);
  std::FILE* file = std::fopen((folder / "lock").c_str(), "we");
  if (file == nullptr) {
    throw DiskError("cannot write in {}: {}", folder.string(),
                    std::generic_category().message(errno));
  }
  std::shared_ptr<std::FILE> held(file, std::fclose);
  // Some cluster file systems have no locks, and give another error.
  if (flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError("{} is already running in this folder; give each run its own --shard", name);
  }
  return held;
}

}  // namespace

Journal::Journal(const Folder& folder, const std::string& target, const Shard& shard)
    : folder_(folder),
      name_(shard_name(target, shard)),
      lock_file_(lock(folder.running(name_), name_)) {
  if (fs::exists(folder.record_file(name_))) record_ = folder.load(folder.record_file(name_));
  earlier_seconds_ = record_.pass.seconds;
  if (record_.status == Status::kFinished) record_.round_started = earlier_seconds_;
  record_.status = Status::kRunning;
  record_.trouble.clear();
  record_.shard = shard;
  record_.pass.target = target;
}

void Journal::add_seconds(const std::string& what, Clock::time_point since) {
  record()->other_seconds[what] += Seconds(Clock::now() - since).count();
}

void Journal::add_sample(int features, size_t resident_bytes) {
  const Access own = record();
  std::vector<Sample>& timeline = own->timeline;
  // The last sample is always the latest. It is kept only if it is far enough from the one before.
  const double spacing = 2 * seconds() / kMostSamples;
  if (timeline.size() > 1 &&
      timeline.back().seconds - timeline[timeline.size() - 2].seconds < spacing)
    timeline.pop_back();
  timeline.push_back(
      {seconds(), own->pass.cases, features, static_cast<int>(resident_bytes >> 20)});
  if (timeline.size() <= kMostSamples) return;
  double kept = -spacing;
  std::erase_if(timeline, [&](const Sample& sample) {
    const bool is_close = sample.seconds - kept < spacing && &sample != &timeline.back();
    if (!is_close) kept = sample.seconds;
    return is_close;
  });
}

void Journal::add_killer(const Case& subject) {
  const uint32_t digest = digest_of(subject.json());
  const Access own = record();
  own->killers.push_back(digest);
  if (own->killers.size() > kMostKillers) own->killers.erase(own->killers.begin());
}

bool Journal::is_killer(const Case& subject) {
  if (record()->killers.empty()) return false;
  const uint32_t digest = digest_of(subject.json());
  return contains(record()->killers, digest);
}

std::vector<CasePtr> Journal::take_unfinished() {
  std::vector<CasePtr> cases;
  for (const fs::path& file : case_files({folder_.running(name_)})) {
    try {
      const CasePtr subject = load_case(file);
      if (file.filename().string().starts_with(kLastChance)) {
        subject->save(folder_.set_aside() / fmt::format("{:08x}.json", digest_of(subject->json())));
        add_killer(*subject);
        add_event("a case was set aside, since the shard died twice while it ran");
      } else {
        cases.push_back(subject);
      }
    } catch (const InputError&) {
      add_event("a running case was lost with its machine");
    }
    fs::remove(file);
  }
  return cases;
}

InFlight Journal::note_running(int lane, const Case& subject, bool is_last_chance) const {
  return {folder_.running(name_) /
              fmt::format("{}-{}.json", is_last_chance ? kLastChance : "lane", lane),
          subject};
}

void Journal::save() {
  const std::scoped_lock in_turn(saving_);
  Record copy = [&] {
    const Access own = record();
    own->pass.seconds = seconds();
    own->saved_at = fmt::format("{:%F %R} UTC", fmt::gmtime(std::time(nullptr)));
    return *own;
  }();
  folder_.save(name_, std::move(copy));
}

}  // namespace samebits::fuzz
