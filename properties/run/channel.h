// What a supervisor and its worker say to each other: one JSON object a line, over a socket.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "properties/case/verdict.h"
#include "properties/format/fields.h"

namespace samebits::harness {

/// The worker's end of the socket.
inline constexpr int kWorkerSocket = 3;

struct Order {
  std::string case_json;
  std::vector<Property> properties;
};

struct Message {
  enum class Kind : uint8_t {
    kContract,
    kInTarget,
    kOutOfTarget,
    kVerdict,
    kBadInput,
    kBadEnvironment
  };

  Kind kind = Kind::kContract;
  std::string text = {};  ///< The contract, or what is bad.
  Failure place = {};     ///< Where the trial is, for kInTarget.
  Verdict verdict = {};
};

constexpr auto names_of(Message::Kind /*tag*/) {
  return std::to_array<std::string_view>(
      {"contract", "in_target", "out_of_target", "verdict", "bad_input", "bad_environment"});
}

void describe(Fields& fields, Order& order);
void describe(Fields& fields, Message& message);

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
