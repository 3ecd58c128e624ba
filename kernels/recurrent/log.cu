// The calls between steps that act on logs: accept and flush.
#include "kernels/recurrent/log.h"

#include <algorithm>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/elements.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent::logs {

SB_DEFINE_PROBES

namespace {

constexpr int kThreads = 256;

/// The slots of a call, each of which takes `blocks_across` blocks.
struct Slots {
  Table<int32_t> table;
  int count;  ///< In the pools.
  int pad_slot;
  uint32_t* status;
  int blocks_across;

  [[nodiscard]] SB_DEVICE int row() const { return simt::cluster_index() / blocks_across; }
  [[nodiscard]] SB_DEVICE int block() const { return simt::cluster_index() % blocks_across; }

  /// Negative for none.
  [[nodiscard]] SB_DEVICE int own(bool is_sound = true) const {
    const int slot = named_slot(table.at(row()), pad_slot);
    if (slot < 0 || (slot < count && is_sound)) return slot;
    SB_PROBE("log.bad_slot");
    report(status, kStatusBadSlot);
    return -1;
  }
};

struct AcceptArgs {
  Slots slots;
  Table<int32_t> accepted;
  int most_drafts;
  Log log;
  Output<3> conv_state;
  int history;
};

/// A thread moves one channel's window past the accepted drafts.
template <class Element>
SB_DEVICE void advance_window(const AcceptArgs& args, int slot, int channel, int accepted) {
  SB_PROBE("log.accept.window");
  auto* window =
      static_cast<Element*>(args.conv_state.data) + offset_of(args.conv_state, slot, channel, 0);
  const int64_t stride = args.conv_state.strides[2];
  Element kept[kConvMaxWidth - 1] = {};
  SB_UNROLL
  for (int tap = 0; tap < kConvMaxWidth - 1; ++tap) {
    if (tap < args.history) kept[tap] = window[(accepted + tap) * stride];
  }
  SB_UNROLL
  for (int tap = 0; tap < kConvMaxWidth - 1; ++tap) {
    if (tap < args.history) window[tap * stride] = kept[tap];
  }
}

SB_KERNEL(kThreads) void accept_drafts(const AcceptArgs args) {
  simt::await_earlier_work();
  const int accepted = args.accepted.at(args.slots.row());
  const int slot = args.slots.own(accepted >= 0 && accepted <= args.most_drafts);
  if (slot < 0 || accepted == 0) return;
  const int item = args.slots.block() * kThreads + simt::thread_index();
  if (item < args.log.strips()) {
    SB_PROBE("log.accept.marks");
    int32_t& word = args.log.mark(slot, item);
    const Mark mark = Mark::of(word);
    word = Mark{std::min(mark.length + accepted, +kLogEntries), mark.bank}.word();
  }
  if (item >= args.conv_state.shape[1]) return;
  if (args.conv_state.dtype == DType::kF32) {
    advance_window<uint32_t>(args, slot, item, accepted);
  } else {
    advance_window<uint16_t>(args, slot, item, accepted);
  }
}

struct FlushArgs {
  Slots slots;
  Log log;
  Output<4> state;
};

/// Applies the entries to one column of a strip.
SB_DEVICE void fold(const FlushArgs& args, int slot, int strip, Mark mark, int column) {
  const auto key_dim = static_cast<int>(args.state.shape[3]);
  const int head = strip / args.log.head_strips();
  const int first_row = strip % args.log.head_strips() * kStripRows;
  const auto rows = static_cast<int>(args.state.shape[2]) - first_row;
  float* first = static_cast<float*>(args.state.data) + slot * args.state.strides[0] +
                 (head * args.state.shape[2] + first_row) * key_dim + column;
  Floats<kStripRows> elements = {};
  SB_UNROLL
  for (int row = 0; row < kStripRows; ++row) {
    if (row < rows) elements[row] = first[row * key_dim];
  }
  const float* updates = args.log.updates(slot, strip);
  const float* decays = args.log.decays(slot, mark.bank, head);
  const float* keys = args.log.keys(slot, mark.bank, args.log.group_of(head)) + column;
  for (int entry = 0; entry < mark.length; ++entry) {
    SB_UNROLL
    for (int row = 0; row < kStripRows; ++row) {
      elements[row] = fmaf(updates[entry * kStripRows + row], keys[entry * key_dim],
                           elements[row] * decays[entry]);
    }
  }
  SB_UNROLL
  for (int row = 0; row < kStripRows; ++row) {
    if (row < rows) first[row * key_dim] = elements[row];
  }
}

/// Moves one number of each entry after the first `folded` to the front.
SB_DEVICE void move_up(float* to, const float* from, int stride, int folded) {
  Floats<kLogEntries - 1> later = {};
  SB_UNROLL
  for (int entry = 0; entry < kLogEntries - 1; ++entry) {
    if (folded + entry < kLogEntries) later[entry] = from[(folded + entry) * stride];
  }
  SB_UNROLL
  for (int entry = 0; entry < kLogEntries - 1; ++entry) {
    if (folded + entry < kLogEntries) to[entry * stride] = later[entry];
  }
}

/// The entries after the log's end may be drafts that have yet to be accepted. Shared parts go to
/// the other bank, since other strips may still be reading this one.
SB_DEVICE void keep_drafts(const FlushArgs& args, int slot, int strip, Mark mark, int thread) {
  const Log& log = args.log;
  const auto key_dim = static_cast<int>(args.state.shape[3]);
  const int head = strip / log.head_strips();
  const int group = log.group_of(head);
  const int bank = mark.bank ^ 1;
  if (thread == 0) log.mark(slot, strip) = Mark{0, bank}.word();
  float* updates = log.updates(slot, strip) + thread;
  if (thread < kStripRows) move_up(updates, updates, kStripRows, mark.length);
  if (strip != log.strip_of(head, 0)) return;
  if (thread == 0)
    move_up(log.decays(slot, bank, head), log.decays(slot, mark.bank, head), 1, mark.length);
  if (thread >= key_dim || (head > 0 && log.group_of(head - 1) == group)) return;
  move_up(log.keys(slot, bank, group) + thread, log.keys(slot, mark.bank, group) + thread, key_dim,
          mark.length);
}

/// A block takes a strip, and a thread a column of it.
SB_KERNEL(kThreads) void flush_strips(const FlushArgs args) {
  static_assert(kThreads >= kRecurrentMaxKeyDim);
  simt::await_earlier_work();
  const int slot = args.slots.own();
  if (slot < 0) return;
  const int strip = args.slots.block();
  const Mark mark = Mark::of(args.log.mark(slot, strip));
  if (mark.length == 0) return;
  SB_PROBE("log.flush");
  const int thread = simt::thread_index();
  if (thread < args.state.shape[3]) fold(args, slot, strip, mark, thread);
  simt::sync_block();  // All have read the mark and the strip's u.
  keep_drafts(args, slot, strip, mark, thread);
}

template <class Params>
Slots slots_of(const Params& params, int64_t count, int64_t blocks_across) {
  return {Table(params.slots), static_cast<int>(count), params.pad_slot, params.status,
          static_cast<int>(blocks_across)};
}

}  // namespace
}  // namespace samebits::recurrent::logs

namespace samebits::recurrent {

Status launch_accept(const Device& device, const AcceptParams& params, Stream stream) {
  logs::AcceptArgs args = {{}, Table(params.accepted), kLogEntries, {}, {}, params.conv_width - 1};
  int64_t slots = INT32_MAX;
  if (params.pools.state.data != nullptr) {
    args.log = Log(params.pools);
    slots = params.pools.state.shape[0];
  }
  if (params.conv_state.data != nullptr) {
    args.conv_state = params.conv_state;
    args.most_drafts =
        std::min(kLogEntries, static_cast<int>(params.conv_state.shape[2]) - args.history);
    slots = std::min(slots, params.conv_state.shape[0]);
  }
  const int64_t items = std::max<int64_t>(args.log.strips(), args.conv_state.shape[1]);
  args.slots = logs::slots_of(params, slots, divide_up(items, logs::kThreads));
  const simt::Grid grid = {static_cast<int>(params.slots.size) * args.slots.blocks_across, 1,
                           logs::kThreads, 0, starts_early(device)};
  return simt::launch(device, grid, stream, logs::accept_drafts, args);
}

Status launch_flush(const Device& device, const FlushParams& params, Stream stream) {
  const Log log(params.pools);
  const Output<4>& state = params.pools.state;
  const auto threads =
      static_cast<int>(divide_up(state.shape[3], simt::kWarpSize)) * simt::kWarpSize;
  const simt::Grid grid = {static_cast<int>(params.slots.size) * log.strips(), 1, threads, 0,
                           starts_early(device)};
  return simt::launch(device, grid, stream, logs::flush_strips,
                      {logs::slots_of(params, state.shape[0], log.strips()), log, state});
}

}  // namespace samebits::recurrent
