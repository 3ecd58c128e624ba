#include "properties/memory/buffer.h"

#include <thrust/fill.h>
#include <thrust/mismatch.h>

#include <utility>

#include "properties/memory/elements.h"
#include "properties/memory/policy.h"

namespace samebits::harness {
namespace {

constexpr int64_t kGuardBytes = 1024;
constexpr int64_t kMaxWatchedGap = 1 << 16;

}  // namespace

Buffer::Buffer(Space& space, DLDataType dtype, int64_t rows, int64_t columns, const View& view)
    : space_(&space) {
  const int64_t size = dtype.bits / 8;
  const int64_t lines = view.transposed ? columns : rows;
  const int64_t line_extent = view.line_extent(view.transposed ? rows : columns);
  const int64_t pitch = line_extent + view.row_gap;
  const int64_t margins = 2 * kGuardBytes + view.offset * size;

  band_bytes_ = view.extent(rows, columns) * size + margins;
  memory_ = space.allocate(band_bytes_);
  if (view.row_gap > kMaxWatchedGap && lines > 1) {
    bands_ = lines;
    band_bytes_ = line_extent * size + margins;
    band_pitch_ = pitch * size;
  }

  const int64_t first = view.offset + (view.reversed && lines > 0 ? (lines - 1) * pitch : 0);
  matrix_ = {memory_.get() + kGuardBytes + first * size,
             dtype,
             {rows, columns},
             {view.reversed ? -pitch : pitch, view.column_stride}};
  if (view.transposed) std::swap(matrix_.strides[0], matrix_.strides[1]);
}

Tensor Buffer::vector() const {
  return {matrix_.data, matrix_.dtype, {matrix_.shape[1]}, {matrix_.strides[1]}};
}

uint8_t* Buffer::band(int64_t index) const {
  return reinterpret_cast<uint8_t*>(memory_.get()) + index * band_pitch_;
}

void Buffer::poison(uint8_t byte) {
  for (int64_t index = 0; index < bands_; ++index) {
    with_policy(*space_,
                [&](auto policy) { thrust::fill_n(policy, band(index), band_bytes_, byte); });
  }
}

void Buffer::write(std::span<const int32_t> values) {
  write_lines(*space_, matrix_, first_lines(matrix_.shape[0]),
              {reinterpret_cast<const uint32_t*>(values.data()), values.size()});
}

std::vector<int32_t> Buffer::read() const {
  const Words words = read_lines(*space_, matrix_, first_lines(matrix_.shape[0]));
  return {words.begin(), words.end()};
}

Allocation Buffer::snapshot() const {
  Allocation copy = space_->allocate(bands_ * band_bytes_);
  for (int64_t index = 0; index < bands_; ++index) {
    space_->copy(copy.get() + index * band_bytes_, band(index), band_bytes_);
  }
  return copy;
}

std::optional<Buffer::Change> Buffer::first_change_since(const Allocation& snapshot) const {
  for (int64_t index = 0; index < bands_; ++index) {
    uint8_t* now = band(index);
    uint8_t* then = reinterpret_cast<uint8_t*>(snapshot.get()) + index * band_bytes_;
    const int64_t same = with_policy(*space_, [&](auto policy) {
      return thrust::mismatch(policy, now, now + band_bytes_, then).first - now;
    });
    if (same == band_bytes_) continue;
    Change change = {now + same - static_cast<uint8_t*>(matrix_.data), 0, 0};
    space_->copy(&change.before, then + same, 1);
    space_->copy(&change.after, now + same, 1);
    return change;
  }
  return std::nullopt;
}

}  // namespace samebits::harness
