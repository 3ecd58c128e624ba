#pragma once

namespace samebits::harness {

/// Keeps the process's other threads out of the CUDA driver for a scope. They spin meanwhile: at
/// the driver's own lock they would sleep, and waking one costs several launches.
class DriverTurn {
 public:
  explicit DriverTurn(bool is_needed = true);
  ~DriverTurn();
  DriverTurn(const DriverTurn&) = delete;
  DriverTurn& operator=(const DriverTurn&) = delete;

 private:
  bool is_held_;
};

int experiment(int bit);

}  // namespace samebits::harness
