// Whether the outputs and states are right: exactly, and within an error budget.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "numerics/formats.h"
#include "properties/parallel.h"
#include "properties/recurrent/checks.h"
#include "properties/recurrent/mistakes.h"
#include "properties/recurrent/questions.h"

namespace samebits::harness::recurrent {
namespace {

/// A head may be this many times as far from the reference as the reference is once it rounds.
constexpr double kBudget = 4;
constexpr int kRandomRoundings = 4;
/// The error of fewer values than this says too little about its size.
constexpr size_t kFewestValues = 16;
/// Where rounding alone costs more than this share of a head, the case says nothing.
constexpr double kIllConditioned = 1.0 / 16;

struct Mismatch {
  Spot spot;
  Failure failure;
};
using MaybeMismatch = std::optional<Mismatch>;

/// Asks every question, and fails the trial at the first mismatch.
template <class Judge>
void judge_all(const Subject& subject, const Trace& trace, const Judge& judge) {
  const Spec& spec = subject.spec();
  oracle::Layer layer = layer_of(spec, trace);
  layer.is_chunked = subject.is_chunked();
  layer.takes_decays = spec.is_gdn() && subject.takes().gates == Gates::kDecay;
  const std::vector<Question> questions = questions_of(trace);
  const int threads = subject.trial().space().oracle_threads();
  const oracle::ForEach at_once = [&](size_t count, const auto& body) {
    parallel_for(count, threads, body);
  };
  std::vector<MaybeMismatch> mismatches(questions.size());
  parallel_for(questions.size(), threads, [&](size_t index) {
    const oracle::Row row = row_of(spec, questions[index]);
    const bool is_large = row.tokens * (spec.state_size() + 32 * spec.in_channels()) > 1 << 22;
    mismatches[index] =
        judge(layer, row, *questions[index].trace, is_large ? at_once : oracle::in_turn);
  });
  for (const MaybeMismatch& mismatch : mismatches) {
    if (mismatch) subject.fail_at(trace, mismatch->spot, mismatch->failure);
  }
}

uint32_t narrowed(float value, DType dtype) {
  if (dtype == DType::kF32) return numerics::bits_of(value);
  return dtype == DType::kBF16 ? numerics::BF16::narrow(value) : numerics::F16::narrow(value);
}

MaybeMismatch exact_mismatch(const Subject& subject, const std::vector<float>& expected, Spot spot,
                             const char* kind) {
  const Words& actual = words_of(*spot.row, spot.part, spot.save);
  const DType dtype = subject.dtype_of(spot.part);
  Words wanted(actual.size());
  for (size_t index = 0; index < wanted.size(); ++index)
    wanted[index] = narrowed(expected[index], dtype);
  const auto found = first_difference(wanted, actual, dtype);
  if (!found) return {};
  spot.element = *found;
  const auto differs = [&](size_t index) { return differ(wanted[index], actual[index], dtype); };
  const size_t size = spot.part == Part::kOut ? subject.spec().out_channels() : wanted.size();
  return Mismatch{spot,
                  {.kind = kind,
                   .expected = subject.shown(wanted[*found], spot.part),
                   .picture = subject.picture_at(spot, differs),
                   .evidence = subject.must_equal(
                       spot, std::span(wanted).subspan(*found / size * size, size))}};
}

MaybeMismatch window_mismatch(const Subject& subject,
                              const std::vector<std::vector<float>>& windows,
                              const RowTrace& trace) {
  for (size_t save = 0; save < windows.size(); ++save) {
    const char* kind = "a conv window does not hold the last inputs";
    if (auto found = exact_mismatch(subject, windows[save], {&trace, Part::kWindow, 0, save}, kind))
      return found;
  }
  return {};
}

/// A target that cannot verify drafts has no other path for several tokens.
bool takes_prefill_path(const Subject& subject, const oracle::Row& row) {
  return row.is_prefill || (row.tokens > 1 && !subject.takes().has(Feature::kSnapshots));
}

/// One row against the reference. Further roundings are tried only for a head that needs them.
class Accuracy {
 public:
  Accuracy(const Subject& subject, const oracle::Layer& layer, const oracle::Row& row,
           const oracle::ForEach& for_each, const Roundings& stated)
      : subject_(subject),
        stated_(stated),
        layer_(layer),
        row_(row),
        for_each_(for_each),
        exact_(oracle::reference(layer, row, {}, for_each)) {}

  MaybeMismatch judge(const RowTrace& trace, std::atomic<bool>& checked) {
    if (auto found = window_mismatch(subject_, exact_.windows, trace)) return found;
    if (exact_.is_extreme) return {};
    for (size_t head = 0; head < layer_.heads; ++head) {
      if (auto found = judge_head({&trace, Part::kOut, 0}, head, checked)) return found;
      for (size_t save = 0; save < exact_.states.size(); ++save) {
        if (auto found = judge_head({&trace, Part::kState, 0, save}, head, checked)) return found;
      }
    }
    return {};
  }

 private:
  static const std::vector<double>& values_of(const oracle::Outcome<double>& outcome,
                                              const Spot& spot) {
    return spot.part == Part::kOut ? outcome.out : outcome.states[spot.save];
  }

  template <class Visit>
  void for_each_in_head(const Spot& spot, size_t head, const Visit& visit) const {
    const size_t run = layer_.value_dim * (spot.part == Part::kOut ? 1 : layer_.key_dim);
    const size_t size = values_of(exact_, spot).size();
    for (size_t first = head * run; first < size; first += layer_.heads * run) {
      for (size_t index = first; index < first + run; ++index) visit(index);
    }
  }

  /// The L2 distance from the reference over a head, and the element that adds most to it.
  template <class Value>
  [[nodiscard]] std::pair<double, size_t> distance(const Spot& spot, size_t head,
                                                   const Value& value_at) const {
    const std::vector<double>& exact = values_of(exact_, spot);
    double sum = 0;
    std::pair<double, size_t> worst = {-1, 0};
    for_each_in_head(spot, head, [&](size_t index) {
      const double error = value_at(index) - exact[index];
      const double square = std::isnan(error) ? INFINITY : error * error;
      sum += square;
      if (square > worst.first) worst = {square, index};
    });
    return {std::sqrt(sum), worst.second};
  }

  const oracle::Outcome<double>& rounded(int turn) {
    using Kind = oracle::Roundings::Kind;
    if (turn == std::ssize(rounded_)) {
      const bool is_chunked = layer_.is_chunked && row_.is_prefill;
      const DType stated = takes_prefill_path(subject_, row_) ? stated_.prefill : stated_.decode;
      const oracle::Roundings roundings = {turn == 0 ? Kind::kNearest : Kind::kRandom,
                                           is_chunked ? layer_.dtype : stated,
                                           static_cast<uint32_t>(turn),
                                           stated_.gates,
                                           static_cast<size_t>(stated_.chunk),
                                           stated_.log1p};
      rounded_.push_back(oracle::reference(layer_, row_, roundings, for_each_));
    }
    return rounded_[turn];
  }

  MaybeMismatch judge_head(Spot spot, size_t head, std::atomic<bool>& checked) {
    const Words& actual = words_of(*spot.row, spot.part, spot.save);
    const size_t count = actual.size() / layer_.heads;
    if (count < kFewestValues) return {};
    const DType dtype = subject_.dtype_of(spot.part);
    const auto [error, worst] =
        distance(spot, head, [&](size_t index) { return widened(actual[index], dtype); });
    const double size = distance(spot, head, [](size_t) { return 0.0; }).first;
    // No format tells values this small from zero, and `silu` does not try to.
    const double floor = 1e-25 * std::sqrt(static_cast<double>(count));
    double shown = 0;
    for (int turn = 0; turn <= kRandomRoundings; ++turn) {
      const oracle::Outcome<double>& other = rounded(turn);
      shown = std::max(shown, distance(spot, head, [&](size_t index) {
                                return values_of(other, spot)[index];
                              }).first);
      if (other.is_extreme || shown > kIllConditioned * size + floor) return {};
      if (error <= kBudget * shown + floor) {
        checked = true;
        return {};
      }
    }
    spot.element = worst;
    const double each = kBudget * shown / std::sqrt(static_cast<double>(count));
    const auto is_off = [&](size_t index) {
      return !(std::abs(widened(actual[index], dtype) - values_of(exact_, spot)[index]) <= each);
    };
    return Mismatch{
        spot,
        {.kind = spot.part == Part::kOut ? "the output is outside the error budget"
                                         : "a state is outside the error budget",
         .detail = fmt::format(
             "head {} has an L2 error of {:.3g} on a norm of {:.3g}; rounding explains {:.3g}",
             head, error, size, shown),
         .expected = fmt::format("about {:.9g}", values_of(exact_, spot)[worst]),
         .picture = subject_.picture_at(spot, is_off),

         .evidence = evidence_for(spot, head, kBudget * shown + floor)}};
  }

  [[nodiscard]] Evidence evidence_for(const Spot& spot, size_t head, double budget) const {
    Evidence evidence = {Evidence::Kind::kNear, subject_.region_of(spot), {}, {}, budget};
    auto& box = evidence.actual.box;
    const ScheduledRow& row = spot.row->row;
    if (spot.part == Part::kOut) box = {{row.begin, row.begin + row.turn.tokens}};
    const size_t lines = spot.part == Part::kOut && layer_.width > 0 ? layer_.value_dim : 1;
    box.emplace_back(head * lines, (head + 1) * lines);
    for_each_in_head(spot, head, [&](size_t index) {
      evidence.values.push_back(values_of(exact_, spot)[index]);
    });
    return evidence;
  }

  const Subject& subject_;
  Roundings stated_;
  const oracle::Layer& layer_;
  const oracle::Row& row_;
  const oracle::ForEach& for_each_;
  oracle::Outcome<double> exact_;
  std::vector<oracle::Outcome<double>> rounded_;
};

oracle::Outcome<double> outcome_in(const Subject& subject, const RowTrace& trace) {
  const auto values = [&](Part part, size_t save) {
    std::vector<double> result;
    for (const uint32_t word : words_of(trace, part, save))
      result.push_back(widened(word, subject.dtype_of(part)));
    return result;
  };
  oracle::Outcome<double> outcome = {values(Part::kOut, 0)};
  for (size_t save = 0; save < trace.saves.size(); ++save)
    outcome.states.push_back(values(Part::kState, save));
  return outcome;
}

/// A mistake in the adapter, or else roundings that its contract does not state.
std::string suspect_of(const Subject& subject, const oracle::Layer& layer, const oracle::Row& row,
                       const RowTrace& trace) {
  if (subject.promises(Property::kOracle)) return "";
  if (std::string mistake = likely_mistake(layer, row, outcome_in(subject, trace));
      !mistake.empty())
    return mistake;
  const Roundings& stated = subject.takes().roundings;
  std::array<Roundings, 3> others = {stated, stated, stated};
  others[0].chunk = std::max(stated.chunk, 64);
  others[1].gates = layer.dtype;
  (takes_prefill_path(subject, row) ? others[2].prefill : others[2].decode) = layer.dtype;
  const oracle::ForEach in_turn = oracle::in_turn;
  for (const Roundings& other : others) {
    std::atomic<bool> checked = false;
    if (Accuracy(subject, layer, row, in_turn, other).judge(trace, checked) || !checked) continue;
    return fmt::format(
        R"(it rounds more than it states. If that is by design, set "roundings": {})",
        to_json(other));
  }
  return "";
}

}  // namespace

bool check_oracle(const Subject& subject, const Trace& trace) {
  std::atomic<bool> passed_over = false;
  judge_all(subject, trace,
            [&](const auto& layer, const auto& row, const RowTrace& actual,
                const oracle::ForEach& for_each) -> MaybeMismatch {
              if (layer.is_chunked && row.is_prefill && !subject.takes().adds_as_hopper) {
                passed_over = true;
                return {};
              }
              const oracle::Outcome<float> expected = oracle::exact(layer, row, for_each);
              MaybeMismatch found = exact_mismatch(subject, expected.out, {&actual, Part::kOut, 0},
                                                   "the output differs from the oracle's");
              for (size_t save = 0; save < expected.states.size() && !found; ++save) {
                found =
                    exact_mismatch(subject, expected.states[save], {&actual, Part::kState, 0, save},
                                   "a state differs from the oracle's");
              }
              return found ? found : window_mismatch(subject, expected.windows, actual);
            });
  subject.expect_fillers(trace);
  return !passed_over;
}

bool check_accuracy(const Subject& subject, const Trace& trace) {
  std::atomic<bool> checked = false;
  judge_all(subject, trace,
            [&](const auto& layer, const auto& row, const RowTrace& actual,
                const oracle::ForEach& for_each) {
              MaybeMismatch found =
                  Accuracy(subject, layer, row, for_each, subject.takes().roundings)
                      .judge(actual, checked);
              if (found) found->failure.suspect = suspect_of(subject, layer, row, actual);
              return found;
            });
  subject.expect_fillers(trace);
  return checked;
}

bool check_against(Subject& subject) {
  Trace other = subject.baseline();
  std::vector<Words*> parts;
  for (RowTrace& row : other.rows) {
    parts.push_back(&row.out);
    for (States& saved : row.saves) parts.insert(parts.end(), {&saved.state, &saved.window});
  }
  std::vector<Words> own(parts.size());
  std::ranges::transform(parts, own.begin(), [](Words* part) { return std::move(*part); });
  auto theirs = subject.trial().counterpart().exchange(std::move(own));
  if (!theirs) return true;
  for (size_t index = 0; index < parts.size(); ++index) *parts[index] = std::move((*theirs)[index]);
  return subject.expect_same(other, subject.baseline(), kTargetsDiffer, kTargetsDifferHow);
}

}  // namespace samebits::harness::recurrent
