#include "bench/table.h"

#include <fmt/core.h>

#include <cmath>

#include "properties/format/fields.h"
#include "properties/format/json.h"

namespace samebits::bench {

using harness::Fields;
using harness::Json;

void describe(Fields& fields, Baseline& baseline) {
  fields.required("operator", baseline.op);
  fields.required("name", baseline.name);
  fields.required("fastest", baseline.fastest);
  fields.optional("exact", baseline.exact);
  fields.optional("invariant", baseline.invariant);
  fields.allow_others();  // Whose times they are.
}

namespace {

struct Baselines {
  std::string device;
  std::vector<Baseline> points;
};

void describe(Fields& fields, Baselines& baselines) {
  fields.required("device", baselines.device);
  fields.required("points", baselines.points);
  fields.allow_others();
}

}  // namespace

Table::Table(std::string target, std::string device, const std::string& baselines_json)
    : target_(std::move(target)), device_(std::move(device)) {
  const auto recorded = harness::from_json<Baselines>(baselines_json, "the baselines");
  if (device_.starts_with(recorded.device)) baselines_ = recorded.points;
}

const Baseline* Table::baseline_of(const Measurement& measurement) const {
  for (const Baseline& baseline : baselines_) {
    if (baseline.op == measurement.op && baseline.name == measurement.name) return &baseline;
  }
  return nullptr;
}

std::string Table::heading() const {
  return fmt::format(
      "{}: {}. Microseconds a call, on cold inputs.\n{:<13}{:<32}{:>8}{:>8}{}  kernel\n", target_,
      device_, "operator", "case", "time", "floor",
      baselines_.empty() ? "" : " fastest*  exact*  invar.*");
}

std::string Table::add(const Measurement& measurement) {
  measurements_.push_back(measurement);
  const std::string label = fmt::format("{:<13}{:<32}", measurement.op, measurement.name);
  if (!measurement.is_timed())
    return label + (measurement.verdict.failures.empty() ? "skipped\n" : "FAILED\n");
  std::string peers(baselines_.empty() ? 0 : 26, ' ');
  if (const Baseline* baseline = baseline_of(measurement)) {
    const auto shown = [](double time) { return time > 0 ? fmt::format("{:.1f}", time) : ""; };
    peers = fmt::format("{:>9}{:>8}{:>9}", shown(baseline->fastest), shown(baseline->exact),
                        shown(baseline->invariant));
  }
  return fmt::format("{}{:>8.1f}{:>8.1f}{}  {}\n", label, measurement.verdict.microseconds,
                     measurement.verdict.floor_microseconds, peers, measurement.kernel());
}

std::pair<double, int> Table::speed_up(double Baseline::* column) const {
  double log_sum = 0;
  int points = 0;
  for (const Measurement& measurement : measurements_) {
    const Baseline* baseline = baseline_of(measurement);
    if (baseline == nullptr || baseline->exact == 0 || !measurement.is_timed()) continue;
    log_sum += std::log(baseline->*column / measurement.verdict.microseconds);
    ++points;
  }
  return {std::exp(log_sum / points), points};
}

std::string Table::summary() const {
  const auto [over_exact, points] = speed_up(&Baseline::exact);
  if (points == 0) return baselines_.empty() ? "" : "* Recorded in another run.\n";
  return fmt::format(
      "* Recorded in another run: the fastest peer, the fastest that is always "
      "exact, and the fastest\n"
      "  that is also batch-invariant. Speed-up in geometric mean over {} top-K cases: "
      "{:.2f}, {:.2f} and {:.2f}.\n",
      points, speed_up(&Baseline::fastest).first, over_exact, speed_up(&Baseline::invariant).first);
}

std::string Table::json() const {
  const auto rounded = [](double value) { return std::round(value * 100) / 100; };
  Json timings = Json::array();
  for (const Measurement& measurement : measurements_) {
    if (!measurement.is_timed()) continue;
    timings.push_back({{"operator", measurement.op},
                       {"name", measurement.name},
                       {"kernel", measurement.kernel()},
                       {"us", rounded(measurement.verdict.microseconds)},
                       {"floor_us", rounded(measurement.verdict.floor_microseconds)}});
  }
  return harness::one_line(timings);
}

}  // namespace samebits::bench
