// Memory that a worker shares with its supervisor, where each lane posts what it is doing. That
// changes hundreds of times in a case, which is too often for messages, and it outlasts a crash.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <optional>

#include "properties/case/verdict.h"

namespace samebits::harness {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline constexpr int kMostLanes = 64;

class Post {
 public:
  /// As a `Trial::Watcher`.
  void update(const Failure* place, bool is_in_call = false);

  /// Nothing while the harness has control.
  [[nodiscard]] std::optional<Seconds> time_in_target() const;
  [[nodiscard]] bool is_in_call() const { return is_in_call_ != 0; }
  /// The last that was posted.
  [[nodiscard]] Failure place() const;

 private:
  std::atomic<Clock::rep> since_;  ///< 0 while the harness has control.
  std::atomic<int> is_in_call_;
  Property met_in_;
  int step_;
  std::array<char, 64> kernel_;
};

class Board {
 public:
  /// Takes over a file from `memfd_create`.
  explicit Board(int file);
  ~Board();
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;

  [[nodiscard]] int file() const { return file_; }
  [[nodiscard]] Post& post(int lane) const { return posts_->at(lane); }

 private:
  using Posts = std::array<Post, kMostLanes>;

  int file_;
  Posts* posts_ = nullptr;
};

}  // namespace samebits::harness
