// Writes down all that a target is asked, with the memory that it is given, for `samebits export`.
#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "properties/case/case.h"
#include "properties/case/evidence.h"
#include "properties/format/json.h"
#include "properties/memory/space.h"
#include "properties/target/arguments.h"

namespace samebits::harness {

/// Each event is on disk before it happens, so a crash leaves a whole transcript.
class Transcript {
 public:
  static constexpr const char* kEvents = "calls.jsonl";
  static constexpr const char* kEvidence = "evidence.json";
  static constexpr const char* kData = "data";

  Transcript(Space& space, std::filesystem::path folder);
  ~Transcript() { space_.on_buffer = nullptr; }
  Transcript(const Transcript&) = delete;
  Transcript& operator=(const Transcript&) = delete;

  [[nodiscard]] int episode() const { return episode_; }

  void add_machine(const Machine& machine);
  void add_call(const Arguments& arguments, int stream);
  void begin_capture();
  void end_capture();
  void add_launch();
  void end_episode();
  void conclude(const Evidence& evidence);

 private:
  struct Known {
    std::weak_ptr<std::byte> owner;
    const std::byte* start;
    Bands bands;
  };

  /// The buffer that an episode had at an address, and the offset into it.
  [[nodiscard]] Json place_of(const void* address, std::optional<int> episode = {}) const;
  [[nodiscard]] Json memory_of(const std::set<size_t>& buffers);
  [[nodiscard]] Json to_tree(const Region& region) const;
  [[nodiscard]] std::string store(std::span<const std::byte> bytes) const;
  void add(Json event);

  Space& space_;
  std::filesystem::path folder_;
  std::ofstream events_;
  std::vector<Known> known_;
  std::vector<std::set<size_t>> used_ = {{}};  ///< For each episode.
  std::set<size_t> in_graph_;
  bool is_capturing_ = false;
  int episode_ = 0;
};

}  // namespace samebits::harness
