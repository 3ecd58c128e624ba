#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>

#include "properties/run/channel.h"

namespace samebits::harness {

/// A child that runs `samebits worker LIBRARY`. It ends with the thread that started it.
class Process {
 public:
  explicit Process(const std::filesystem::path& library);
  /// Gives the child a moment to exit by itself, which is when tools write their reports.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  Channel& channel() { return *channel_; }

  /// Kills the child if it still runs, and returns its status as `waitpid` gives it.
  int end();

  void forget_output() const;
  /// The start of what the child has printed, as plain ASCII.
  [[nodiscard]] std::string output() const;

 private:
  pid_t pid_ = 0;
  int log_;
  std::unique_ptr<Channel> channel_;
};

}  // namespace samebits::harness
