// Bulk copies and signals on the emulator. `kernels/simt/cuda_bulk.h` documents them.
//
// A copy spoils its destination at once, and reads its source at some later time.
#pragma once

#include <algorithm>
#include <functional>

namespace samebits::emulator {

/// What a `TileMap` holds here. Strides count elements.
struct TiledArray {
  uint16_t* data;
  std::array<int64_t, 3> shape;
  std::array<int64_t, 3> strides;

  static TiledArray of(const simt::TileMap& map) {
    TiledArray array;
    std::memcpy(&array, &map, sizeof(array));
    return array;
  }

  /// Visits the runs of 8 that lie in both the array and the tile.
  template <class Visit>
  void for_each_run(simt::Corner corner, Visit visit) const {
    if (corner.token < 0 || corner.column < 0 || corner.head < 0 || corner.head >= shape[1]) return;
    const int64_t rows = std::min<int64_t>(simt::kTileSize, shape[0] - corner.token);
    const int64_t columns = std::min<int64_t>(simt::kTileSize, shape[2] - corner.column);
    for (int row = 0; row < rows; ++row) {
      uint16_t* line = data + (corner.token + row) * strides[0] + corner.head * strides[1];
      for (int column = 0; column < columns; column += 8)
        visit(line + corner.column + column, simt::Tile::index_of(row, column));
    }
  }
};

inline constexpr size_t kRunBytes = 16;

/// Changes what the signal's round still waits for.
void count_at(simt::Signal& signal, int arrivals, int bytes);
Turn wait_at(simt::Signal& signal, int round);
void leave(simt::Signal& signal);

/// Runs `copy` at some later time, and then counts the bytes at the signal.
void start_copy(void* to, int bytes, simt::Signal& signal, const std::function<void()>& copy);

template <class T>
T* in_block(T* own, int rank) {
  return const_cast<T*>(static_cast<const T*>(peer_address(own, rank)));
}

}  // namespace samebits::emulator

namespace samebits::simt {

void init(Signal& signal, int arrivals);
inline void arrive(Signal& signal, int bytes = 0) { emulator::count_at(signal, -1, bytes); }
inline void arrive_at(Signal& own, int rank) { arrive(*emulator::in_block(&own, rank)); }

SB_INLINE void await(Signal& signal, int round) {
  emulator::wait_at(signal, round).pass();
  emulator::leave(signal);
}

inline void publish_to_bulk() {}

inline void load_tile(Tile& tile, const TileMap& map, Corner corner, Signal& signal,
                      int blocks = 1) {
  emulator::require_aligned(&tile, alignof(Tile));
  for (int block = 0; block < blocks; ++block) {
    const int rank = blocks > 1 ? block : cluster_rank();
    Tile* to = emulator::in_block(&tile, rank);
    emulator::start_copy(to, sizeof(Tile), *emulator::in_block(&signal, rank),
                         [to, corner, array = emulator::TiledArray::of(map)] {
                           *to = {};
                           array.for_each_run(corner, [&](const uint16_t* run, int index) {
                             std::memcpy(&to->elements[index], run, emulator::kRunBytes);
                           });
                         });
  }
}

inline void prefetch_tile(const TileMap& /*map*/, Corner /*corner*/) {}

inline void store_tile(const Tile& tile, const TileMap& map, Corner corner) {
  emulator::TiledArray::of(map).for_each_run(corner, [&](uint16_t* run, int index) {
    std::memcpy(run, &tile.elements[index], emulator::kRunBytes);
  });
}

inline void send(void* own, int bytes, Signal& own_signal, int rank) {
  emulator::require_aligned(own, emulator::kRunBytes);
  if (bytes % emulator::kRunBytes != 0) emulator::fault("a bulk copy of an odd size");
  void* to = emulator::in_block(own, rank);
  emulator::start_copy(to, bytes, *emulator::in_block(&own_signal, rank),
                       [=] { std::memcpy(to, own, bytes); });
}

inline void post(Words<4>* own, Words<4> quad, Signal& own_signal, int rank) {
  Words<4>* to = emulator::in_block(own, rank);
  emulator::start_copy(to, sizeof(quad), *emulator::in_block(&own_signal, rank),
                       [=] { *to = quad; });
}

inline void prefetch_map(const TileMap& /*map*/) {}

}  // namespace samebits::simt
