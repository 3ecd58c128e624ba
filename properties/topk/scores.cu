#include "properties/topk/scores.h"

#include <algorithm>
#include <cmath>
#include <cstring>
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
  int64_t first;  ///< Among the elements that are made.
  int length;
  int64_t recorded_at;  ///< The row's place among the recorded bytes, or -1 if it is generated.
};

template <class Format>
struct Make {
  using Bits = typename Format::Bits;

  const RowSource* sources;
  const std::byte* recorded;
  std::byte* made;
  int longest;
  bool bans_nan;

  SB_PORTABLE void operator()(int64_t index) const {
    const int64_t row = index / longest;
    const auto position = static_cast<int>(index - row * longest);
    const RowSource& source = sources[row];
    if (position >= source.length) return;
    const Bits bits = source.recorded_at >= 0
                          ? reinterpret_cast<const Bits*>(recorded + source.recorded_at)[position]
                          : score_bits<Format>(source.recipe, source.key, position, source.length);
    reinterpret_cast<Bits*>(made)[source.first + position] =
        bans_nan && std::isnan(Format::widen(bits)) ? Format::narrow(INFINITY) : bits;
  }
};

RowSource source_of(const Spec& spec, const Row& row, std::vector<std::byte>& recorded) {
  RowSource source = {
      {}, {row.seed, static_cast<uint32_t>(row.context)}, 0, length_of(spec, row), -1};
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

template <class Visit>
auto with_format(DType dtype, Visit visit) {
  if (dtype == DType::kF32) return visit(numerics::F32{});
  return dtype == DType::kBF16 ? visit(numerics::BF16{}) : visit(numerics::F16{});
}

struct RowCopy {
  const std::byte* from;
  int start;
  int length;
};

template <class Bits>
struct Spread {
  const RowCopy* rows;
  Matrix<Bits> logits;
  int run;  ///< Of positions, for each index.
  int row_runs;

  SB_PORTABLE void operator()(int64_t index) const {
    const int64_t row = index / row_runs;
    const auto first = static_cast<int>(index - row * row_runs) * run;
    const auto [from, start, length] = rows[row];
    Bits* to = logits.data + row * logits.row_stride + start * logits.column_stride;
    for (int position = first; position < first + run && position < length; ++position) {
      to[position * logits.column_stride] = reinterpret_cast<const Bits*>(from)[position];
    }
  }
};

}  // namespace

void Scores::make(const std::vector<Row>& rows) {
  std::vector<RowSource> sources;
  std::vector<std::byte> recorded;
  Block& block = blocks_.emplace_back();
  int64_t elements = 0;
  int longest = 0;
  for (const Row& row : rows) {
    if (!places_.try_emplace(row, Place{&block, elements}).second) continue;
    RowSource& source = sources.emplace_back(source_of(spec_, row, recorded));
    source.first = elements;
    elements += source.length;
    longest = std::max(longest, source.length);
  }
  if (elements == 0) return;
  block.here.resize(elements * size_of(spec_.geometry.dtype));
  block.there = space_.allocate(block.here.size());
  const Allocation sources_there = space_.share(sources);
  const Allocation recorded_there = space_.share(recorded);
  with_format(spec_.geometry.dtype, [&](auto format) {
    for_each_index(space_, longest * std::ssize(sources),
                   Make<decltype(format)>{reinterpret_cast<const RowSource*>(sources_there.get()),
                                          recorded_there.get(), block.there.get(), longest,
                                          nan_ == NanRule::kNever});
  });
  space_.copy_out(block.here.data(), block.there.get(), block.here.size());
}

std::vector<float> Scores::of(const Row& row) const {
  const Place& place = places_.at(row);
  std::vector<float> scores(length_of(spec_, row));
  with_format(spec_.geometry.dtype, [&](auto format) {
    using Format = decltype(format);
    const auto* bits = reinterpret_cast<const typename Format::Bits*>(place.block->here.data());
    for (size_t position = 0; position < scores.size(); ++position)
      scores[position] = Format::widen(bits[place.first + position]);
  });
  if (nan_ == NanRule::kLowest)
    std::ranges::replace_if(scores, [](float score) { return std::isnan(score); }, -INFINITY);
  return scores;
}

uint32_t Scores::bits_at(const Row& row, int position) const {
  const Place& place = places_.at(row);
  const size_t size = size_of(spec_.geometry.dtype);
  uint32_t bits = 0;
  std::memcpy(&bits, &place.block->here.at((place.first + position) * size), size);
  return bits;
}

void Scores::fill(const Batch& batch, const Tensor& logits) {
  make(batch.rows);
  std::vector<RowCopy> rows;
  int longest = 0;
  for (const Row& row : batch.rows) {
    const Place& place = places_.at(row);
    const int length = length_of(spec_, row);
    rows.push_back({place.block->there.get() + place.first * size_of(spec_.geometry.dtype),
                    length > 0 ? row.start : 0, length});
    longest = std::max(longest, length);
  }
  if (longest == 0) return;
  const int run = space_.is_cuda() ? 1 : longest;
  const Allocation rows_there = space_.share(rows);
  with_format(spec_.geometry.dtype, [&](auto format) {
    using Bits = typename decltype(format)::Bits;
    const Matrix<Bits> matrix = {static_cast<Bits*>(logits.data), logits.shape[0], logits.shape[1],
                                 logits.strides[0], logits.strides[1]};
    for_each_index(space_, int64_t{longest / run} * batch.size(),
                   Spread<Bits>{reinterpret_cast<const RowCopy*>(rows_there.get()), matrix, run,
                                longest / run},
                   {rows_there});
  });
}

}  // namespace samebits::harness::topk
