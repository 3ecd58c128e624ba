// Copies each row's accepted snapshot into its slot.
#include <array>

#include "kernels/recurrent/batch.h"
#include "kernels/recurrent/elements.h"
#include "kernels/simt/launch.h"

namespace samebits::recurrent::commit {

SB_DEFINE_PROBES

namespace {

constexpr int kThreads = 256;
constexpr int kMovesPerThread = 4;

struct Args {
  Table<int32_t> snapshot_slots;
  int snapshot_columns;
  Table<int32_t> accepted;
  Table<int32_t> slots;
  Output<3> from;  ///< The shapes and strides of both count units, and not elements.
  Output<3> to;
  int from_slots;
  int to_slots;
  int pad_slot;
  uint32_t* status;
  int blocks_across;
  Log log;  ///< Of the pool that is copied to.
};

/// -1 if the row copies nothing.
SB_DEVICE int source_of(const Args& args, int row, int slot) {
  const int accepted = args.accepted.at(row);
  if (accepted == 0 || named_slot(slot, args.pad_slot) < 0) {
    SB_PROBE("commit.nothing");
    return -1;
  }
  if (accepted > 0 && accepted <= args.snapshot_columns && slot < args.to_slots) {
    const int source = args.snapshot_slots.at(row, accepted - 1);
    if (source >= 0 && source < args.from_slots) return source;
  }
  SB_PROBE("commit.bad");
  report(args.status, kStatusBadSlot);
  return -1;
}

template <class Unit>
SB_SHARING_KERNEL(kThreads, 4)
void copy_slots(const Args args) {
  simt::await_earlier_work();
  const int row = simt::cluster_index() / args.blocks_across;
  const int slot = args.slots.at(row);
  const int source = source_of(args, row, slot);
  if (source < 0) return;
  if (args.log.is_given() && simt::cluster_index() % args.blocks_across == 0) {
    SB_PROBE("commit.empties_log");
    for (int strip = simt::thread_index(); strip < args.log.strips(); strip += kThreads)
      args.log.mark(slot, strip) = 0;
  }

  const auto columns = static_cast<int>(args.from.shape[2]);
  const auto count = static_cast<int>(args.from.shape[1]) * columns;
  const int first = simt::cluster_index() % args.blocks_across * kThreads * kMovesPerThread +
                    simt::thread_index();
  const auto at = [&](const Output<3>& pool, int pool_slot, int unit) {
    return static_cast<Unit*>(pool.data) +
           offset_of(pool, pool_slot, unit / columns, unit % columns);
  };
  std::array<Unit, kMovesPerThread> units = {};
  SB_UNROLL
  for (int move = 0; move < kMovesPerThread; ++move) {
    const int unit = first + move * kThreads;
    if (unit < count) units[move] = *at(args.from, source, unit);
  }
  SB_UNROLL
  for (int move = 0; move < kMovesPerThread; ++move) {
    const int unit = first + move * kThreads;
    if (unit < count) *at(args.to, slot, unit) = units[move];
  }
}

}  // namespace
}  // namespace samebits::recurrent::commit

namespace samebits::recurrent {

Status launch_commit(const Device& device, const CommitParams& params, const Output<3>& from,
                     const Output<3>& to, Stream stream) {
  using commit::copy_slots;
  const BatchArgs limits = commit_limits(params);
  commit::Args args = {.snapshot_slots = Table(params.snapshot_slots),
                       .snapshot_columns = static_cast<int>(params.snapshot_slots.columns),
                       .accepted = Table(params.accepted),
                       .slots = Table(params.slots),
                       .from = from,
                       .to = to,
                       .from_slots = limits.snapshot_pool_slots,
                       .to_slots = limits.slots,
                       .pad_slot = params.pad_slot,
                       .status = params.status,
                       .blocks_across = 0,
                       .log = to.data == params.pools.state.data ? Log(params.pools) : Log()};
  auto* kernel = to.dtype == DType::kF32 ? copy_slots<uint32_t> : copy_slots<uint16_t>;
  const int pack = 16 / size_of(to.dtype);
  if (moves_in_packs(from, pack) && moves_in_packs(to, pack)) {
    SB_PROBE("commit.packed");
    kernel = copy_slots<simt::Words<4>>;
    for (Output<3>* pool : {&args.from, &args.to}) {
      pool->shape[2] /= pack;
      pool->strides = {pool->strides[0] / pack, pool->strides[1] / pack, 1};
    }
  } else {
    SB_PROBE("commit.scalar");
  }
  args.blocks_across = static_cast<int>(divide_up(args.from.shape[1] * args.from.shape[2],
                                                  commit::kThreads * commit::kMovesPerThread));
  const simt::Grid grid = {static_cast<int>(params.slots.size) * args.blocks_across, 1,
                           commit::kThreads, 0, starts_early(device)};
  return simt::launch(device, grid, stream, kernel, args);
}

}  // namespace samebits::recurrent
