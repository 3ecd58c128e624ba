#include "properties/memory/buffer.h"

#include <thrust/equal.h>
#include <thrust/mismatch.h>

#include <array>
#include <cstring>
#include <utility>

#include "properties/memory/elements.h"
#include "properties/memory/policy.h"

namespace samebits::harness {
namespace {

constexpr int64_t kGuardBytes = 1024;

}  // namespace

/// Works on the watched bytes, a piece for each index.
struct Buffer::Sweep {
  enum class Action : uint8_t { kPoison, kSave, kCompare };

  Action action;
  uint8_t poison = 0;
  uint8_t* snapshot = nullptr;
  bool* has_changed = nullptr;

  uint8_t* bands = nullptr;
  int64_t band_bytes = 0;
  int64_t band_pitch = 0;
  int64_t piece_bytes = 0;

  [[nodiscard]] SB_PORTABLE int64_t band_pieces() const {
    return (band_bytes + piece_bytes - 1) / piece_bytes;
  }

  SB_PORTABLE void operator()(int64_t index) const {
    const int64_t band = index / band_pieces();
    const int64_t first = index % band_pieces() * piece_bytes;
    const int64_t bytes = band_bytes - first < piece_bytes ? band_bytes - first : piece_bytes;
    uint8_t* now = bands + band * band_pitch + first;
    if (action == Action::kPoison) {
      memset(now, poison, bytes);
      return;
    }
    uint8_t* then = snapshot + band * band_bytes + first;
    if (action == Action::kSave) {
      memcpy(then, now, bytes);
    } else if (!thrust::equal(thrust::seq, now, now + bytes, then)) {
      *has_changed = true;
    }
  }
};

Buffer::Buffer(Space& space, DLDataType dtype, int64_t rows, int64_t columns, const View& view)
    : space_(&space) {
  const int64_t size = dtype.bits / 8;
  const int64_t lines = view.transposed ? columns : rows;
  const int64_t line_extent = view.line_extent(view.transposed ? rows : columns);
  const int64_t pitch = line_extent + view.row_gap;
  const int64_t margins = 2 * kGuardBytes + view.offset * size;

  bands_.bytes = view.extent(rows, columns) * size + margins;

  if (view.row_gap > kMaxWatchedGap && lines > 1) {
    bands_.count = lines;
    bands_.bytes = line_extent * size + margins;
    bands_.pitch = pitch * size;
  }

  memory_ = space.allocate_bands(bands_);
  if (space.on_buffer) space.on_buffer(memory_, bands_);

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
  return reinterpret_cast<uint8_t*>(memory_.get()) + index * bands_.pitch;
}

void Buffer::start(Sweep sweep) const {
  sweep.bands = band(0);
  sweep.band_bytes = bands_.bytes;
  sweep.band_pitch = bands_.pitch;
  sweep.piece_bytes = space_->is_cuda() ? 16 : bands_.bytes;
  for_each_index(*space_, bands_.count * sweep.band_pieces(), sweep);
}

void Buffer::poison(uint8_t byte) { start({Sweep::Action::kPoison, byte}); }

void Buffer::write(std::span<const int32_t> values) {
  write_lines(*space_, matrix_, first_lines(matrix_.shape[0]),
              {reinterpret_cast<const uint32_t*>(values.data()), values.size()});
}

std::vector<int32_t> Buffer::read() const {
  const Words words = read_lines(*space_, matrix_, first_lines(matrix_.shape[0]));
  return {words.begin(), words.end()};
}

Allocation Buffer::snapshot() const {
  Allocation copy = space_->allocate(bands_.count * bands_.bytes);
  start({Sweep::Action::kSave, 0, reinterpret_cast<uint8_t*>(copy.get())});
  return copy;
}

bool Buffer::any_changed(const std::map<const Buffer*, Allocation>& snapshots) {
  Space& space = *snapshots.begin()->first->space_;
  const Allocation flag = space.share(std::array{false});
  auto* has_changed = reinterpret_cast<bool*>(flag.get());
  space.together([&] {
    for (const auto& [buffer, snapshot] : snapshots) {
      buffer->start(
          {Sweep::Action::kCompare, 0, reinterpret_cast<uint8_t*>(snapshot.get()), has_changed});
    }
  });
  space.synchronize();
  return *has_changed;
}

std::optional<Buffer::Change> Buffer::first_change_since(const Allocation& snapshot) const {
  if (!any_changed({{this, snapshot}})) return std::nullopt;
  for (int64_t index = 0; index < bands_.count; ++index) {
    uint8_t* now = band(index);
    uint8_t* then = reinterpret_cast<uint8_t*>(snapshot.get()) + index * bands_.bytes;
    const int64_t same = with_policy(*space_, [&](auto policy) {
      return thrust::mismatch(policy, now, now + bands_.bytes, then).first - now;
    });
    if (same == bands_.bytes) continue;
    Change change = {now + same - static_cast<uint8_t*>(matrix_.data), 0, 0};
    space_->copy_out(&change.before, then + same, 1);
    space_->copy_out(&change.after, now + same, 1);
    return change;
  }
  return std::nullopt;
}

}  // namespace samebits::harness
