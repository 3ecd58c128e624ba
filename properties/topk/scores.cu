#include "properties/topk/scores.h"

#include <algorithm>
#include <span>

#include "numerics/formats.h"
#include "properties/memory/policy.h"
#include "properties/topk/patterns.h"
#include "properties/topk/recording.h"

namespace samebits::harness::topk {
namespace {

struct RowSource {
  Recipe recipe;
  RowKey key;
  int start;
  int length;
  int64_t recorded_at;  ///< The row's place among the recorded bytes, or -1 if it is generated.
};

template <class Format>
struct Fill {
  using Bits = typename Format::Bits;

  const RowSource* sources;
  const std::byte* recorded;
  Matrix<Bits> logits;
  int longest;

  SB_PORTABLE void operator()(int64_t index) const {
    const int64_t row = index / longest;
    const auto position = static_cast<int>(index - row * longest);
    const RowSource& source = sources[row];
    if (position >= source.length) return;
    logits.data[row * logits.row_stride + (source.start + position) * logits.column_stride] =
        source.recorded_at >= 0
            ? reinterpret_cast<const Bits*>(recorded + source.recorded_at)[position]
            : score_bits<Format>(source.recipe, source.key, position, source.length);
  }
};

RowSource source_of(const Spec& spec, const Row& row, std::vector<std::byte>& recorded) {
  RowSource source = {
      {}, {row.seed, static_cast<uint32_t>(row.context)}, row.start, length_of(spec, row), -1};
  if (row.request < 0 || source.length == 0) return source;
  const Request& request = spec.requests[row.request];
  source.recipe.base = request.scores;
  for (const Mark& mark : request.marks) source.recipe.marks[source.recipe.mark_count++] = mark;
  if (request.row >= 0) {
    const auto bytes = spec.recording->scores(request.row + row.token, row.start, source.length);
    source.recorded_at = std::ssize(recorded);
    recorded.insert(recorded.end(), bytes.begin(), bytes.end());
  }
  return source;
}

template <class Format>
void fill(Space& space, const Spec& spec, const Batch& batch, const Tensor& logits) {
  std::vector<RowSource> sources;
  std::vector<std::byte> recorded;
  int longest = 0;
  for (const Row& row : batch.rows) {
    longest = std::max(longest, sources.emplace_back(source_of(spec, row, recorded)).length);
  }
  const Allocation sources_there = space.share(sources);
  const Allocation recorded_there = space.share(recorded);
  const Matrix<typename Format::Bits> matrix = {static_cast<typename Format::Bits*>(logits.data),
                                                logits.shape[0], logits.shape[1], logits.strides[0],
                                                logits.strides[1]};
  for_each_index(space, int64_t{longest} * batch.size(),
                 Fill<Format>{reinterpret_cast<const RowSource*>(sources_there.get()),
                              recorded_there.get(), matrix, longest},
                 {sources_there, recorded_there});
}

template <class Format>
std::vector<float> widened_row(const Spec& spec, const Row& row) {
  std::vector<std::byte> recorded;
  RowSource source = source_of(spec, row, recorded);
  source.start = 0;
  std::vector<typename Format::Bits> bits(source.length);
  const Fill<Format> fill_row = {
      &source, recorded.data(), {bits.data(), 1, source.length}, source.length};
  std::vector<float> scores(source.length);
  for (int position = 0; position < source.length; ++position) {
    fill_row(position);
    scores[position] = Format::widen(bits[position]);
  }
  return scores;
}

template <class Visit>
auto with_format(DType dtype, Visit visit) {
  if (dtype == DType::kF32) return visit(numerics::F32{});
  return dtype == DType::kBF16 ? visit(numerics::BF16{}) : visit(numerics::F16{});
}

}  // namespace

void fill_scores(Space& space, const Spec& spec, const Batch& batch, const Tensor& logits) {
  with_format(spec.geometry.dtype,
              [&](auto format) { fill<decltype(format)>(space, spec, batch, logits); });
}

std::vector<float> scores_of(const Spec& spec, const Row& row) {
  return with_format(spec.geometry.dtype,
                     [&](auto format) { return widened_row<decltype(format)>(spec, row); });
}

}  // namespace samebits::harness::topk
