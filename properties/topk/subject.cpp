#include "properties/topk/subject.h"

#include <fmt/core.h>

#include <algorithm>

#include "numerics/portable.h"
#include "properties/errors.h"

namespace samebits::harness::topk {
namespace {

/// An index with its bits, and the score that it stands for.
std::string shown(int32_t index, const std::vector<float>& scores) {
  std::string text = fmt::format("{:#010x} ({}", static_cast<uint32_t>(index), index);
  if (index >= 0 && index < std::ssize(scores)) {
    text += fmt::format(", whose score is {} = {:#010x}", scores[index],
                        numerics::bits_of(scores[index]));
  }
  return text + ")";
}

}  // namespace

Subject::Subject(const Spec& spec, Trial& trial)
    : spec_(spec),
      trial_(trial),
      takes_(takes_of(trial.target().contract(), spec.header.op)),
      answers_(trial.space(), spec, takes_.nan),
      batches_(batches_of(spec)),
      baselines_(batches_.size()) {
  if (const std::string what = lacking(spec, takes_); !what.empty()) {
    throw Unsupported("the target does not take {}", what);
  }
}

const Batch& Subject::enter(int step) {
  trial_.at_step(step);
  return batches_.at(step);
}

Call Subject::prepare(const Batch& batch, const Setup& setup) {
  return {trial_, spec_, answers_, setup, batch};
}

Result Subject::result_in(const Buffer& out, Report report) const {
  Result result = {out.read(), std::move(report), trial_.origin_of(out.matrix().data)};
  const int k = spec_.geometry.k;
  for (auto row = result.indices.begin();
       takes_.order == Order::kAny && row != result.indices.end(); row += k) {
    // As unsigned numbers, the padding comes last.
    std::sort(row, row + k, std::less<uint32_t>());  // NOLINT(modernize-use-transparent-functors)
  }
  return result;
}

Result Subject::run(const Batch& batch, const Setup& setup) {
  const Call call = prepare(batch, setup);
  Report report = trial_.enqueue(call.arguments());
  trial_.wait();
  return result_in(call.out(), std::move(report));
}

const Result& Subject::baseline(int step) {
  const Batch& batch = enter(step);
  std::optional<Result>& known = baselines_.at(step);
  if (!known) known = run(batch, setup());
  return *known;
}

std::pair<Batch, Indices> Subject::pick(int step, const Picks& picks, int next_n) {
  const Indices& all = baseline(step).indices;
  const int64_t k = spec_.geometry.k;
  Batch batch = {{}, next_n};
  Indices expected;
  for (const int row : picks) {
    if (row < 0) {
      batch.add_padding();
      expected.resize(batch.size() * k, -1);
    } else {
      batch.rows.push_back(batches_[step].rows[row]);
      expected.insert(expected.end(), all.begin() + row * k, all.begin() + (row + 1) * k);
    }
  }
  return {std::move(batch), std::move(expected)};
}

std::vector<float> Subject::scores_of(const Row& row) {
  answers_.scores().make({row});
  return answers_.scores().of(row);
}

Region Subject::region_of(const Result& result, size_t row) const {
  return {result.origin, "out", {{row, row + 1}}, false, takes_.order == Order::kAny};
}

Evidence Subject::evidence_for(const Row& row, std::span<const int32_t> expected) const {
  const bool is_from_baseline = !contains(
      std::array{Property::kOracle, Property::kAccuracy, Property::kAgainst}, trial_.property());
  for (size_t step = 0; is_from_baseline && step < batches_.size(); ++step) {
    const std::vector<Row>& rows = batches_[step].rows;
    const std::optional<Result>& known = baselines_[step];
    if (const auto found = std::ranges::find(rows, row); found != rows.end() && known)
      return {Evidence::Kind::kSame, {}, region_of(*known, found - rows.begin())};
  }
  return {Evidence::Kind::kEquals, {}, {}, {expected.begin(), expected.end()}};
}

void Subject::fail_at(const Batch& batch, const Result& result, size_t element, Failure failure) {
  const size_t row_index = element / spec_.geometry.k;
  const Row& row = batch.rows[row_index];
  failure.request = row.request;
  failure.element =
      fmt::format("out[{}, {}], in a row of {} scores (seed {}, token {})", row_index,
                  element % spec_.geometry.k, length_of(spec_, row), row.seed, row.token);
  failure.actual = shown(result.indices[element], scores_of(row));
  failure.evidence.actual = region_of(result, row_index);
  failure.evidence.actual.is_unordered |= trial_.property() == Property::kAccuracy;
  failure.kernel = result.report.kernel;
  trial_.fail(std::move(failure));
}

void Subject::expect_equal(const Batch& batch, const Indices& expected, const Result& actual,
                           const std::string& kind, const std::string& how) {
  if (expected == actual.indices) return;
  const size_t element = std::ranges::mismatch(expected, actual.indices).in1 - expected.begin();
  const size_t k = spec_.geometry.k;
  const Row& row = batch.rows[element / k];
  const std::vector<float> scores = scores_of(row);
  fail_at(batch, actual, element,
          {.kind = kind,
           .detail = how,
           .expected = shown(expected[element], scores),
           .picture =
               picture_of("out: rows by k", batch.rows.size(), spec_.geometry.k,
                          [&](size_t index) { return expected[index] != actual.indices[index]; }),
           .evidence = evidence_for(row, std::span(expected).subspan(element / k * k, k))});
}

void Subject::expect_baseline(int step, const Setup& setup, const std::string& kind,
                              const std::string& how) {
  const Indices& expected = baseline(step).indices;
  expect_equal(batches_[step], expected, run(batches_[step], setup), kind, how);
}

}  // namespace samebits::harness::topk
