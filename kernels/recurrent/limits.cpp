// A batch as the kernels take it, with the limits that its metadata is held to.
#include <algorithm>

#include "kernels/recurrent/kernels.h"

namespace samebits::recurrent {
namespace {

template <size_t kAxes>
void limit_to(const Output<kAxes>& state, const Output<kAxes>& snapshots, BatchArgs& args) {
  const auto fewer = [](int known, int64_t slots) {
    return static_cast<int>(std::min<int64_t>(known, slots));
  };
  const bool has_second_pool = snapshots.data != nullptr;
  args.slots = fewer(args.slots, state.shape[0]);
  args.snapshot_pool_slots =
      fewer(args.snapshot_pool_slots, (has_second_pool ? snapshots : state).shape[0]);
  if (!has_second_pool) args.snapshot_pad_slot = args.pad_slot;
}

}  // namespace

BatchArgs batch_args(const RecurrentBatch& batch, int64_t tokens, const StatePools* pools,
                     const Conv* conv) {
  BatchArgs args;
  args.offsets = Table(batch.offsets);
  args.read_slots = Table(batch.read_slots);
  args.write_slots = batch.write_slots.data != nullptr ? Table(batch.write_slots) : args.read_slots;
  args.has_state = Table(batch.has_state);
  args.is_prefill = Table(batch.is_prefill);
  args.is_verify = Table(batch.is_verify);
  args.rows = static_cast<int>(batch.read_slots.size);
  args.tokens = static_cast<int>(tokens);
  args.pad_slot = batch.pad_slot;
  args.status = batch.status;
  args.snapshot_columns = static_cast<int>(batch.snapshot_slots.columns);
  args.snapshot_slots = Table(batch.snapshot_slots);
  args.snapshot_positions = Table(batch.snapshot_positions);
  if (pools != nullptr) limit_to(pools->state, pools->snapshots, args);
  if (conv == nullptr) return args;
  if (conv->slots.data == nullptr) {
    limit_to(conv->state, conv->snapshots, args);
  } else if (pools == nullptr) {
    args.snapshot_columns = 0;  // Nothing in the call takes any.
  }
  args.conv_slots = Table(conv->slots);
  args.conv_offsets = Table(conv->offsets);
  args.has_conv_tables = args.conv_slots.is_given() || args.conv_offsets.is_given();
  args.conv_pool_slots = static_cast<int>(conv->state.shape[0]);
  args.spare_conv_columns = static_cast<int>(conv->state.shape[2] - conv->weight.shape[1] + 1);
  args.most_drafts = std::min(args.most_drafts, args.spare_conv_columns);
  return args;
}

BatchArgs commit_limits(const CommitParams& params) {
  BatchArgs args =
      batch_args({}, 0, params.pools.state.data != nullptr ? &params.pools : nullptr, nullptr);
  if (params.conv_state.data != nullptr) limit_to(params.conv_state, params.conv_snapshots, args);
  return args;
}

}  // namespace samebits::recurrent
