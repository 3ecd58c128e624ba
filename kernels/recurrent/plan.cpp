// Picks each stage's kernel and grid. No choice here changes a bit of any result, and none depends
// on the head ratio.
#include <algorithm>
#include <bit>

#include "kernels/recurrent/kernels.h"
#include "kernels/recurrent/probes.h"

namespace samebits::recurrent {
namespace {

constexpr int kWarp = 32;
constexpr int kShortestTile = 4;  ///< Of a row. A conv piece takes its window from the one before.
constexpr int kLongestDirectRow = 8;
/// Fused blocks run in waves that each wait out their latencies, where the stages would stream.
constexpr int64_t kFusedBlocksPerSm = 2;

/// Tiles are long, to spread the cost of a thread's weights, once that leaves each SM
/// `threads_per_sm` threads to run in turn.
int tile_for(const Device& device, int64_t tokens, int64_t threads_across, int shortest,
             int longest, int threads_per_sm) {
  const int64_t most = tokens * threads_across / (int64_t{threads_per_sm} * device.sm_count);
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(most, shortest, longest)));
}

/// As `piece_of` numbers them.
int pieces_of(int64_t rows, int64_t tokens, int tile) {
  return static_cast<int>(std::max<int64_t>(rows, 1) + std::max<int64_t>(tokens - 1, 0) / tile);
}

bool has_long_rows(const RecurrentBatch& batch, int64_t tokens) {
  if (batch.longest_row > 0) return batch.longest_row > kLongestDirectRow;
  return tokens > kLongestDirectRow * batch.read_slots.size;
}

void choose_scan_kernel(const ScanTensors& tensors, bool rows_are_long, ScanPlan& plan) {
  const auto& [state, snapshots, log] = tensors.pools;
  const int64_t key_dim = state.shape[3];
  if (key_dim != 64 && key_dim != 96 && key_dim != 128 && key_dim != 256) {
    SB_PROBE("scan.plan.general_key_dim");
    plan = {{"scan/general", "K is not 64, 96, 128 or 256", true}, ScanKernel::kGeneral};
  } else if (!moves_in_packs(state, 4) ||
             (snapshots.data != nullptr && !moves_in_packs(snapshots, 4))) {
    SB_PROBE("scan.plan.general_alignment");
    plan = {{"scan/general", "a pool's slots are not aligned to 4 elements", true},
            ScanKernel::kGeneral};
  } else if (rows_are_long) {
    SB_PROBE("scan.plan.pipelined");
    plan = {{"scan/pipelined", "rows are long"}, ScanKernel::kPipelined};
  } else {
    SB_PROBE("scan.plan.direct");
    plan = {{"scan/direct", "rows are short"}, ScanKernel::kDirect};
  }
}

}  // namespace

TiledPlan plan_conv(const Device& device, const Conv1dParams& params) {
  TiledPlan plan;
  if (moves_in_packs(params.x, kConvThreadChannels) &&
      moves_in_packs(params.out, kConvThreadChannels)) {
    SB_PROBE("conv1d.plan.packed");
    plan.summary = {"conv/packed", "channels are contiguous and aligned"};
  } else {
    SB_PROBE("conv1d.plan.scalar");
    plan.summary = {"conv/scalar", "x or out does not lie in aligned runs of 4 channels", true};
  }
  const auto [tokens, channels] = params.x.shape;
  const int64_t threads_across = divide_up(channels, kConvThreadChannels);
  plan.threads = kConvThreads;
  plan.blocks_across = static_cast<int>(divide_up(threads_across, plan.threads));
  plan.tile = tile_for(device, tokens, threads_across, kShortestTile, 32, 1536);
  if (plan.tile > kShortestTile) SB_PROBE("conv1d.plan.long_tiles");
  plan.pieces = pieces_of(params.batch.read_slots.size, tokens, plan.tile);
  return plan;
}

int norm_team(int64_t size) {
  const int64_t threads = std::max<int64_t>(divide_up(size, kNormThreadChannels), 1);
  return static_cast<int>(threads <= kWarp ? static_cast<int64_t>(std::bit_ceil<uint64_t>(threads))
                                           : divide_up(threads, kWarp) * kWarp);
}

TiledPlan plan_norm(const Device& device, int rows, const GatedNormParams& params) {
  TiledPlan plan;
  if (moves_in_packs(params.x, kNormThreadChannels) &&
      moves_in_packs(params.z, kNormThreadChannels) &&
      moves_in_packs(params.out, kNormThreadChannels)) {
    SB_PROBE("gated_norm.plan.packed");
    plan.summary = {"norm/packed", "channels are contiguous and aligned"};
  } else {
    SB_PROBE("gated_norm.plan.scalar");
    plan.summary = {"norm/scalar", "x, z or out does not lie in aligned runs of 8 channels", true};
  }
  const auto [tokens, groups, size] = params.x.shape;
  const int team = norm_team(size);
  plan.threads = team > kWarp ? team : 4 * kWarp;
  plan.blocks_across = static_cast<int>(divide_up(groups * team, plan.threads));
  plan.tile = tile_for(device, tokens, groups * team, rows > 0 ? kShortestTile : 1, 8, 2048);
  if (plan.tile >= kShortestTile) SB_PROBE("gated_norm.plan.long_tiles");
  plan.pieces = pieces_of(rows, tokens, plan.tile);
  return plan;
}

ScanPlan plan_scan(const Device& device, const RecurrentBatch& batch, const ScanTensors& tensors,
                   bool chunks_prefill) {
  ScanPlan plan;
  choose_scan_kernel(tensors, !chunks_prefill && has_long_rows(batch, tensors.value.shape[0]),
                     plan);
  const auto& shape = tensors.pools.state.shape;
  const int64_t state_rows = batch.read_slots.size * shape[1] * shape[2];
  const bool fills_the_gpu =
      state_rows > int64_t{kFewWarpRows} * kScanWarpsPerSm * device.sm_count / 2;
  const bool is_decode = tensors.value.shape[0] <= batch.read_slots.size ||
                         (chunks_prefill && batch.snapshot_slots.data == nullptr);
  // Memory is fastest when a decoding warp has about 4 KB in flight. With twice that, requests
  // scatter over more pages at once.
  // Where the state is only read, it takes twice the rows. A small batch's time is all latency.
  plan.defers = tensors.pools.log.data != nullptr && fills_the_gpu;
  const bool rows_are_light = plan.defers || shape[3] * size_of(tensors.pools.state.dtype) <= 256;
  if (plan.kernel == ScanKernel::kDirect && shape[3] <= kLongestKeyForManyRows && fills_the_gpu &&
      (rows_are_light || !is_decode)) {
    SB_PROBE("scan.plan.many_rows");
    plan.warp_rows = kManyWarpRows;
  }
  const int64_t head_warps = std::max<int64_t>(divide_up(shape[2], plan.warp_rows), 1);
  const auto even_share =
      static_cast<int>(divide_up(head_warps, divide_up(head_warps, kScanWarps)));
  // At least one warp stages keys and another queries. Decoding warps share nothing, and a small
  // block makes way for the next sooner.
  plan.warps =
      plan.kernel == ScanKernel::kPipelined ? kScanWarps : std::max(is_decode ? 0 : even_share, 2);
  plan.blocks_per_head = static_cast<int>(divide_up(head_warps, plan.warps));
  if (fills_the_gpu) plan.first_wave = kScanWarpsPerSm / plan.warps * device.sm_count;
  return plan;
}

FusedPlan plan_fused(const Device& device, const Stages& stages) {
  const RecurrentBatch& batch = stages.conv.batch;
  const auto [slots, heads, value_dim, key_dim] = stages.scan.pools.state.shape;
  const auto [tokens, groups, columns] = stages.scan.key.shape;
  const int64_t rows = batch.read_slots.size;
  const bool is_plain_decode =
      tokens <= rows && batch.snapshot_slots.data == nullptr && batch.is_verify.data == nullptr;
  const auto [norm_tokens, norm_groups, norm_size] = stages.norm.x.shape;
  const int team = norm_team(norm_size);
  const bool helpers_suffice =
      norm_groups * team <= groups * kFusedHelpers && (team <= kWarp || norm_groups == groups);
  if (!has_clusters(device) || !is_plain_decode || !helpers_suffice ||
      stages.conv.conv.weight.shape[1] != kFusedConvWidth || key_dim > kLongestFusedKey ||
      value_dim % kFewWarpRows != 0) {
    return {};
  }
  // As many blocks as have work for four warps each, unless that crowds the GPU. Posts need a
  // launch in clusters, so there are at least two.
  const int64_t quads = divide_up(heads / groups * value_dim, kScanWarps * kFewWarpRows);
  const int64_t fewest = std::max<int64_t>(divide_up(quads * kScanWarps, kMostFusedWarps), 2);
  const int64_t room = kFusedBlocksPerSm * device.sm_count / std::max<int64_t>(rows * groups, 1);
  const int64_t most = std::min<int64_t>(room, device.max_cluster);
  if (most < fewest) return {};
  SB_PROBE("layer.plan.fused");
  const int64_t block_quads = divide_up(quads, most);
  return {static_cast<int>(std::max(divide_up(quads, block_quads), fewest)),
          static_cast<int>(block_quads * kScanWarps)};
}

}  // namespace samebits::recurrent
