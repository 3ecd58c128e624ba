// Lines of text between two processes, over a socket.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace samebits::harness {

/// Owns one end of a socket.
class Channel {
 public:
  using Patience = std::optional<std::chrono::duration<double>>;

  explicit Channel(int socket) : socket_(socket) {}
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// If the other end has gone, the next `receive` says so.
  void send(const std::string& line) const;
  /// Nothing if the other end has gone, or has been silent for longer than `patience`.
  std::optional<std::string> receive(Patience patience = {});
  [[nodiscard]] bool timed_out() const { return timed_out_; }
  /// Lets the other end see the end of its input.
  void stop_sending() const;

 private:
  int socket_;
  std::string pending_;
  bool timed_out_ = false;
};

}  // namespace samebits::harness
