#pragma once

#include <string>
#include <utility>
#include <vector>

#include "bench/measure.h"

namespace samebits::bench {

/// Other kernels' recorded times for one benchmark, in microseconds.
struct Baseline {
  std::string op;
  std::string name;
  double fastest = 0;
  double exact = 0;      ///< The fastest that is always exact. 0 where none was recorded.
  double invariant = 0;  ///< The fastest that is exact and gives one answer in every batch.
};

/// Measurements beside the baselines that were recorded on the same kind of GPU.
class Table {
 public:
  Table(std::string target, std::string device, const std::string& baselines_json);

  [[nodiscard]] std::string heading() const;
  /// Returns the measurement's line.
  std::string add(const Measurement& measurement);
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] std::string json() const;

 private:
  [[nodiscard]] const Baseline* baseline_of(const Measurement& measurement) const;
  /// The geometric mean of a baseline's time over ours, where all three are recorded, and the
  /// number of points in it.
  [[nodiscard]] std::pair<double, int> speed_up(double Baseline::* column) const;

  std::string target_;
  std::string device_;
  std::vector<Baseline> baselines_;
  std::vector<Measurement> measurements_;
};

}  // namespace samebits::bench
