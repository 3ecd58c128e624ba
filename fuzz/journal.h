// A running shard's record, for any thread.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "fuzz/record.h"

namespace samebits::fuzz {

class Journal {
 public:
  /// Takes up the shard where it was left, if it has run before. Refuses if it is running now.
  Journal(const Folder& folder, const std::string& target, const Shard& shard);

  [[nodiscard]] const Folder& folder() const { return folder_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Holds the lock for as long as it lasts.
  class Access {
   public:
    Access(std::mutex& mutex, Record& record) : lock_(mutex), record_(record) {}
    Record* operator->() const { return &record_; }
    Record& operator*() const { return record_; }

   private:
    std::scoped_lock<std::mutex> lock_;
    Record& record_;
  };
  Access record() { return {mutex_, record_}; }

  /// Of all runs.
  [[nodiscard]] double seconds() const {
    return earlier_seconds_ + Seconds(Clock::now() - start_).count();
  }
  void add_seconds(const std::string& what, Clock::time_point since);
  void add_event(const std::string& what) { ++record()->events[what]; }
  void add_sample(int features, size_t resident_bytes);

  void add_killer(const Case& subject);
  bool is_killer(const Case& subject);

  /// The cases that were running when the shard was last killed. They get one more chance: those
  /// that were already having it may take the whole machine down, and are set aside.
  std::vector<CasePtr> take_unfinished();
  [[nodiscard]] InFlight note_running(int lane, const Case& subject, bool is_last_chance) const;

  void save();

 private:
  Folder folder_;
  std::string name_;
  std::shared_ptr<std::FILE> lock_file_;
  std::mutex mutex_;
  std::mutex saving_;
  Record record_;
  double earlier_seconds_ = 0;
  Clock::time_point start_ = Clock::now();
};

}  // namespace samebits::fuzz
