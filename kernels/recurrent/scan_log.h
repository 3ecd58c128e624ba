// A warp's use of the log: it replays entries into the state that it holds, and adds new ones.
#pragma once

#include "kernels/recurrent/log.h"
#include "kernels/recurrent/scan_state.h"

namespace samebits::recurrent {

/// A warp's copy of the entries, so that they all arrive after one wait.
template <class Shape>
struct alignas(16) LogTile {
  static constexpr int kStrips = Shape::kWarpRows / kStripRows;

  float keys[kLogEntries * Shape::kChunks * kChunkColumns];
  float updates[kStrips][kLogEntries][kStripRows];
  float decays[kLogEntries];
};

template <class Shape, class Rule>
class Logbook {
  using Tile = LogTile<Shape>;

 public:
  /// The warps' tiles start `tiles_at` bytes into shared memory.
  SB_DEVICE Logbook(const ScanArgs<Rule>& args, const Place& place, int tiles_at)
      : args_(args), place_(place), tiles_at_(tiles_at) {}
  SB_DEVICE Logbook(const ScanArgs<Rule>& args, const Place& place)
      : Logbook(args, place, ScanStorage<Shape>::bytes_for(args.warps)) {}

  /// Lane 0's word, for `replay`. Other loads can wait alongside.
  [[nodiscard]] SB_DEVICE int32_t read_mark(const Row& row) const {
    const bool reads = row.has_state && simt::lane() == 0 && has_strip(0);
    return reads ? simt::read_now(&log().mark(row.read_slot, first_strip())) : 0;
  }

  /// Brings a state that has been loaded from `slot` up to date.
  SB_DEVICE Mark replay(int slot, int32_t word, State<Shape>& state) const {
    const Mark mark = Mark::of(static_cast<int32_t>(simt::shuffle(word, 0)));
    if (mark.length == 0) return mark;
    SB_PROBE("scan.log.replay");
    Tile& tile = own_tile();
    fetch(slot, mark, tile);
    const float* key = tile.keys + 4 * Shape::eighth();
    const float* updates = &tile.updates[0][0][Shape::row_of(0)];
    SB_UNROLL_BY(1)
    for (int entry = 0; entry < mark.length; ++entry, key += key_dim(), updates += kStripRows) {
      typename Shape::Columns columns = {};
      SB_UNROLL
      for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
        if (Shape::holds(chunk, key_dim()))
          columns[chunk] = read_floats(key + chunk * kChunkColumns);
      }
      typename Shape::RowValues correction;
      SB_UNROLL
      for (int own = 0; own < Shape::kThreadRows; ++own)
        correction[own] = updates[offset_of_row(own)];
      state.decay(tile.decays[entry]);
      state.add(correction, columns);
    }
    return mark;
  }

  /// As the entry after those that `mark` counts.
  SB_DEVICE void append(int slot, Mark mark, const Token<Shape>& token,
                        const typename Shape::RowValues& correction) const {
    float* updates =
        log().updates(slot, first_strip()) + mark.length * kStripRows + Shape::row_of(0);
    SB_UNROLL
    for (int own = 0; own < Shape::kThreadRows; ++own) {
      if (Shape::eighth() == 0 && has_strip(own * kLaneGroups / kStripRows))
        updates[offset_of_row(own)] = correction[own];
    }
    if (place_.first_row > 0 || Shape::row_of(0) > 0) return;
    if (Shape::eighth() == 0)
      log().decays(slot, mark.bank, place_.head)[mark.length] = token.gates.decay;
    if (place_.head != place_.group * args_.heads_per_group.value()) return;
    float* key =
        log().keys(slot, mark.bank, place_.group) + mark.length * key_dim() + 4 * Shape::eighth();
    SB_UNROLL
    for (int chunk = 0; chunk < Shape::kChunks; ++chunk) {
      if (Shape::holds(chunk, key_dim()))
        write_floats(key + chunk * kChunkColumns, token.key[chunk]);
    }
  }

  SB_DEVICE void set_mark(int slot, Mark mark) const {
    SB_UNROLL
    for (int strip = 0; strip < Tile::kStrips; ++strip) {
      if (simt::lane() == 0 && has_strip(strip))
        log().mark(slot, first_strip() + strip) = mark.word();
    }
  }

 private:
  [[nodiscard]] SB_DEVICE const Log& log() const { return args_.log; }
  [[nodiscard]] SB_DEVICE int key_dim() const {
    return Shape::kGeneral ? args_.key_dim : Shape::kChunks * kChunkColumns;
  }
  [[nodiscard]] SB_DEVICE int first_strip() const {
    return log().strip_of(place_.head, place_.first_row);
  }
  [[nodiscard]] SB_DEVICE bool has_strip(int strip) const {
    return place_.first_row + strip * kStripRows < args_.value_dim;
  }
  /// From the thread's first row's u to that of another of its rows, in the same entry.
  static constexpr int offset_of_row(int own) {
    const int row = own * kLaneGroups;
    return row / kStripRows * kLogEntries * kStripRows + row % kStripRows;
  }
  [[nodiscard]] SB_DEVICE Tile& own_tile() const {
    return reinterpret_cast<Tile*>(simt::shared_memory() + tiles_at_)[simt::warp()];
  }

  SB_DEVICE void fetch(int slot, Mark mark, Tile& tile) const {
    const int lane = simt::lane();
    const float* keys = log().keys(slot, mark.bank, place_.group);
    SB_UNROLL
    for (int step = 0; step < kLogEntries * Shape::kChunks / 4; ++step) {
      const int first = 4 * (step * simt::kWarpSize + lane);
      simt::copy_if<16>(first < mark.length * key_dim(), tile.keys + first, keys + first);
    }
    // Half a warp for each strip, and two lanes for each entry.
    const int strip = lane / (2 * kLogEntries);
    simt::copy_if<16>(
        strip < Tile::kStrips && has_strip(strip) && lane / 2 % kLogEntries < mark.length,
        &tile.updates[0][0][0] + 4 * lane, log().updates(slot, first_strip()) + 4 * lane);
    simt::copy_if<4>(lane < mark.length, tile.decays + lane % kLogEntries,
                     log().decays(slot, mark.bank, place_.head) + lane);
    simt::commit_copies();
    simt::await_copies(0);
    simt::sync_warp();
  }

  const ScanArgs<Rule>& args_;
  const Place& place_;
  int tiles_at_;
};

}  // namespace samebits::recurrent
