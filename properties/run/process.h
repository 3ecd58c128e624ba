#pragma once

#include <sys/types.h>

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "properties/run/board.h"
#include "properties/run/channel.h"

namespace samebits::harness {

size_t resident_bytes_of(pid_t process);

std::string this_program();
/// SAMEBITS_PYTHON, or else the one on the PATH.
std::string python_program();

/// This program, or another, as a child with a board and a channel for each lane. It ends with the
/// thread that started it.
class Process {
 public:
  /// `arguments` start with the program. `variables` are NAME=VALUE, and take the place of this
  /// process's own.
  Process(std::vector<std::string> arguments, int lanes, std::vector<std::string> variables = {});
  /// Gives the child a moment to exit by itself, which is when tools write their reports.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  Channel& channel(int lane = 0) { return channels_.at(lane); }
  [[nodiscard]] const Board& board() const { return board_; }

  /// Kills the child if it still runs, and returns its status as `waitpid` gives it.
  int end();
  [[nodiscard]] size_t resident_bytes() const { return resident_bytes_of(pid_); }

  void forget_output() const;
  /// The start of what the child has printed, as plain ASCII.
  [[nodiscard]] std::string output() const;

 private:
  pid_t pid_ = 0;
  int log_;
  Board board_;
  std::deque<Channel> channels_;
  std::mutex ending_;
  std::optional<int> status_;
};

/// As an argument list, which ends in null.
std::vector<char*> pointers_to(std::vector<std::string>& texts);

/// The child's side.
struct Parent {
  /// Also ties this process's life to its parent's.
  Parent();

  Board board;
  std::deque<Channel> channels;

 private:
  explicit Parent(const std::vector<int>& files);
};

}  // namespace samebits::harness
