// A campaign's folder, and what each shard keeps in it. docs/fuzzing.md describes both.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "properties/run/pass.h"

namespace samebits::fuzz {

using namespace harness;

inline constexpr int kRecordVersion = 1;
inline constexpr int kMostShards = 10'000;

struct Shard {
  int index = 0;
  int count = 1;
};

struct Sample {
  double seconds = 0;
  int64_t cases = 0;
  int features = 0;
  int megabytes = 0;  ///< Resident, in the supervisor and its lanes' workers.
};

/// A shard that was killed is still said to be running.
enum class Status : uint8_t { kRunning, kStopped, kFinished, kBroken };

constexpr auto names_of(Status /*tag*/) {
  return std::to_array<std::string_view>({"running", "stopped", "finished", "broken"});
}

/// Only its own shard writes it, so shards need no locks between them.
struct Record {
  Shard shard;
  Status status = Status::kRunning;
  std::string trouble;  ///< What broke.
  std::string environment;
  std::string saved_at;

  uint32_t seed = 0;
  int64_t drawn = 0;         ///< How far the seed has been used.
  double round_started = 0;  ///< The seconds of the earlier runs that have used up their time.

  Pass pass;                    ///< Over all runs.
  std::vector<Finding> mended;  ///< Earlier findings whose cases now pass.
  std::map<std::string, double> other_seconds;
  std::map<std::string, int64_t> events;
  std::vector<Sample> timeline;
  std::vector<uint32_t> killers;  ///< The digests of cases that are not to run again.
};

class Folder {
 public:
  explicit Folder(std::filesystem::path root) : root_(std::move(root)) {}

  [[nodiscard]] std::filesystem::path findings() const { return root_ / "findings"; }
  [[nodiscard]] std::filesystem::path set_aside() const { return root_ / "set-aside"; }
  [[nodiscard]] std::filesystem::path passing_case(const Finding& finding) const {
    return root_ / "passing" / finding.file.filename();
  }
  [[nodiscard]] std::filesystem::path running(const std::string& name) const {
    return root_ / ".running" / name;
  }
  [[nodiscard]] std::filesystem::path record_file(const std::string& name) const {
    return root_ / "shards" / (name + ".shard");
  }

  void save(const std::string& name, Record record) const;
  /// A finding whose case has been deleted is forgotten.
  [[nodiscard]] Record load(const std::filesystem::path& file) const;
  [[nodiscard]] std::vector<Record> load_all() const;

 private:
  std::filesystem::path root_;
};

/// For a shard's files.
std::string shard_name(const std::string& target, const Shard& shard);

}  // namespace samebits::fuzz
