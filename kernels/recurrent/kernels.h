// What the launchers hand to the kernels, and the plan of each.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/recurrent/log.h"
#include "samebits/conv1d.h"
#include "samebits/gated_norm.h"
#include "samebits/gdn.h"
#include "samebits/mamba2.h"

namespace samebits::recurrent {

constexpr int64_t divide_up(int64_t count, int64_t each) { return (count + each - 1) / each; }

/// Divides numbers below 2^31 in two instructions instead of twenty.
class Divisor {
 public:
  explicit constexpr Divisor(int64_t value)
      : value_(static_cast<int>(value)),
        shift_(31 + 64 - std::countl_zero(static_cast<uint64_t>(value - 1))),
        factor_(static_cast<uint32_t>(divide_up(int64_t{1} << shift_, value))) {}

  [[nodiscard]] constexpr int value() const { return value_; }
  [[nodiscard]] constexpr int quotient(int number) const {
    return static_cast<int>(uint64_t{static_cast<uint32_t>(number)} * factor_ >> shift_);
  }
  [[nodiscard]] constexpr int remainder(int number) const {
    return number - quotient(number) * value_;
  }

 private:
  int value_;
  int shift_;
  uint32_t factor_;
};

/// So that an entry's index fits in 32 bits, which every block's first instructions depend on.
inline constexpr int64_t kMaxTableExtent = INT32_MAX;

/// A vector or a matrix of metadata, which may be absent.
template <class T>
struct Table {
  const T* data = nullptr;
  int row_stride = 0;
  int column_stride = 0;

  Table() = default;
  explicit Table(const Vector<const T>& vector)
      : data(vector.data), row_stride(static_cast<int>(vector.stride)) {}
  explicit Table(const Matrix<const T>& matrix)
      : data(matrix.data),
        row_stride(static_cast<int>(matrix.row_stride)),
        column_stride(static_cast<int>(matrix.column_stride)) {}

  [[nodiscard]] constexpr bool is_given() const { return data != nullptr; }
  [[nodiscard]] constexpr const T& at(int row, int column = 0) const {
    return data[row * row_stride + column * column_stride];
  }
  [[nodiscard]] constexpr int at_or(int row, int absent) const {
    return is_given() ? at(row) : absent;
  }
};

/// A batch with the limits of every pool in the call, so that all stages of a layer agree on which
/// rows are bad.
struct BatchArgs {
  Table<int32_t> offsets;
  Table<int32_t> read_slots;
  Table<int32_t> write_slots;
  Table<uint8_t> has_state;
  Table<uint8_t> is_prefill;
  Table<uint8_t> is_verify;
  int rows = 0;
  int tokens = 0;
  int slots = INT32_MAX;
  int pad_slot = -1;
  int snapshot_columns = 0;
  bool has_conv_tables = false;
  bool chunks_prefill = false;
  bool follows = false;  ///< The kernel launched just before has the batch's other rows.

  uint32_t* status = nullptr;
  Table<int32_t> snapshot_slots;
  Table<int32_t> snapshot_positions;
  int snapshot_pool_slots = INT32_MAX;
  int snapshot_pad_slot = -1;
  Table<int32_t> conv_slots;
  Table<int32_t> conv_offsets;
  int conv_pool_slots = 0;
  int most_drafts = kLogEntries;
  int spare_conv_columns = 0;  ///< Beyond W - 1.
};

/// Either of `pools` and `conv` may be null.
BatchArgs batch_args(const RecurrentBatch& batch, int64_t tokens, const StatePools* pools,
                     const Conv* conv);
/// Of these, only the slot counts are set.
BatchArgs commit_limits(const CommitParams& params);

/// `main`, which tells of the other stage's fallback if it has none of its own.
inline RecurrentPlan with_fallback_of(const RecurrentPlan& main, const RecurrentPlan& other) {
  return other.fallback && !main.fallback ? RecurrentPlan{main.kernel, other.reason, true} : main;
}

/// The grid of a kernel that is parallel over tokens: each piece of a row takes `blocks_across`
/// blocks.
struct TiledPlan {
  RecurrentPlan summary;
  int tile = 0;  ///< The tokens of a piece.
  int pieces = 0;
  int blocks_across = 0;
  int threads = 0;
};

inline constexpr int kConvThreads = 128;
inline constexpr int kConvThreadChannels = 4;
TiledPlan plan_conv(const Device& device, const Conv1dParams& params);
Status launch_conv(const Device& device, const TiledPlan& plan, const BatchArgs& batch,
                   const Conv1dParams& params, Stream stream);

inline constexpr int kNormThreadChannels = 8;
/// The threads that share a group: a power of two within a warp, or whole warps.
int norm_team(int64_t size);
/// With no rows, every token is normed.
TiledPlan plan_norm(const Device& device, int rows, const GatedNormParams& params);
Status launch_norm(const Device& device, const TiledPlan& plan, const BatchArgs& batch,
                   const GatedNormParams& params, Stream stream);

/// GDN and Mamba2 are one scan, S = decay * S + u key^T and out = S query, with two rules for the
/// decay and for u.
struct ScanTensors {
  Input<3> query;
  Input<3> key;
  Input<3> value;
  Input<3> z;
  Output<3> out;
  StatePools pools;
};

enum class ScanKernel : uint8_t {
  kDirect,     ///< All warps stage a few tokens, then step through them.
  kPipelined,  ///< Half the warps stage tokens ahead of the others.
  kGeneral,    ///< Direct, for any K and any alignment of the pools.
};

inline constexpr int kScanWarps = 4;  ///< That hold state, at most.
inline constexpr int kScanWarpsPerSm = 16;

/// The rows of the state that one warp holds. More of them spread the cost of a token, but take
/// longer.
inline constexpr int kFewWarpRows = 8;
inline constexpr int kManyWarpRows = 16;
inline constexpr int kLongestKeyForManyRows = 128;

struct ScanPlan {
  RecurrentPlan summary;
  ScanKernel kernel = ScanKernel::kDirect;
  int warp_rows = kFewWarpRows;
  int warps = 0;
  int blocks_per_head = 0;
  /// The blocks that start while the kernel before still runs, if they fill the GPU. They prefetch
  /// only half their state, since more would push that kernel's out of L2.
  int first_wave = 0;
  bool defers = false;  ///< Decodes add to the log where they can, and do not write the state.
};

/// With `chunks_prefill`, it is planned for the other rows alone.
ScanPlan plan_scan(const Device& device, const RecurrentBatch& batch, const ScanTensors& tensors,
                   bool chunks_prefill);
Status launch_scan(const Device& device, const ScanPlan& plan, const BatchArgs& batch,
                   const ScanTensors& tensors, const GdnRule& rule, Stream stream);
Status launch_scan(const Device& device, const ScanPlan& plan, const BatchArgs& batch,
                   const ScanTensors& tensors, const Mamba2Rule& rule, Stream stream);

/// The rows of a head's state that one group of the chunked scan holds.
inline constexpr int kSliceRows = 64;

/// How a kernel of the chunked scan puts its groups of four warps to work.
enum class Team : uint8_t {
  kPortable,  ///< One group does everything for a slice, with no instruction that only Hopper has.
  kSingle,    ///< One group of a block prepares, and one steps. A cluster shares its keys.
  kPair,      ///< One prepares, and two step a slice each. It gets the most from an SM.
  kSpread,    ///< Some blocks of a cluster step a slice each, and others prepare. It is quickest.
};

constexpr int steppers_of(Team team) { return team == Team::kPair ? 2 : 1; }

/// Which batches a kernel takes, by the ratio of all their chunks to those of their longest row.
struct Share {
  float above = -1;
  float up_to = INFINITY;
};

struct ChunkKernel {
  Team team = Team::kPortable;
  int item_blocks = 1;       ///< Of a cluster, that step.
  int workers = 0;           ///< 0 for no launch.
  int preparing_blocks = 0;  ///< Of a cluster, that do nothing else.
  Share share = {};
};

struct ChunkPlan {
  RecurrentPlan summary;
  /// Two where only the device can tell which suits the batch. The other then ends at once.
  std::array<ChunkKernel, 2> kernels = {};
  bool expects_none = false;
};

bool activations_are_packed(const ScanTensors& tensors);
ChunkPlan plan_chunks(const Device& device, const RecurrentBatch& batch, const ScanTensors& tensors,
                      bool predicts);
Status launch_chunks(const Device& device, const ChunkKernel& kernel, const BatchArgs& batch,
                     const ScanTensors& tensors, const GdnRule& rule, Stream stream);
Status launch_chunks(const Device& device, const ChunkKernel& kernel, const BatchArgs& batch,
                     const ScanTensors& tensors, const Mamba2Rule& rule, Stream stream);

/// GDN or Mamba2 on a whole batch: chunks for prefill rows, and beside them the recurrence for the
/// rest.
struct CorePlan {
  ScanPlan scan;
  ChunkPlan chunks;

  template <class Params>
  CorePlan(const Device& device, const Params& params, const ScanTensors& tensors) {
    if (params.numerics == Numerics::kChunked && may_have_prefill(params.batch, tensors)) {
      chunks = plan_chunks(device, params.batch, tensors,
                           std::is_same_v<decltype(params.rule), GdnRule>);
    }
    scan = plan_scan(device, params.batch, tensors, has_chunks());
  }

  [[nodiscard]] bool has_chunks() const { return chunks.kernels[0].workers > 0; }
  [[nodiscard]] RecurrentPlan summary() const {
    if (!has_chunks() || chunks.expects_none) return scan.summary;
    return with_fallback_of(chunks.summary, scan.summary);
  }

  template <class Rule>
  Status launch(const Device& device, BatchArgs batch, const ScanTensors& tensors, const Rule& rule,
                Stream stream) const {
    batch.chunks_prefill = has_chunks();
    Status status;
    const auto add = [&](const auto& launcher) {
      if (status.ok()) status = launcher();
      batch.follows = true;
    };
    const auto add_scan = [&] {
      add([&] { return launch_scan(device, scan, batch, tensors, rule, stream); });
    };
    // What takes longest goes first.
    if (chunks.expects_none) add_scan();
    for (const ChunkKernel& kernel : chunks.kernels) {
      if (kernel.workers > 0)
        add([&] { return launch_chunks(device, kernel, batch, tensors, rule, stream); });
    }
    if (!chunks.expects_none) add_scan();
    return status;
  }

 private:
  static bool may_have_prefill(const RecurrentBatch& batch, const ScanTensors& tensors) {
    return tensors.value.shape[0] > (batch.is_prefill.data != nullptr ? 0 : 1);
  }
};

/// A layer as its three stages. The conv writes the workspace, the scan writes the output, and the
/// norm then works on that in place.
struct Stages {
  Conv1dParams conv;
  ScanTensors scan;
  GatedNormParams norm;
};

inline constexpr int kFusedConvWidth = 4;
inline constexpr int kLongestFusedKey = 128;
inline constexpr int kMostFusedWarps = 16;  ///< Of a block, that hold state.
inline constexpr int kFusedHelpers = 128;   ///< The threads of a block that convolve and norm.

/// One kernel for all three stages. A cluster takes the heads of one key group.
struct FusedPlan {
  int cluster_blocks = 0;  ///< 0 where the stages run apart.
  int warps = 0;           ///< Of a block, that hold state.
};

/// For a call with no chunked row, whose stages all take their packed kernels.
FusedPlan plan_fused(const Device& device, const Stages& stages);
Status launch_fused(const Device& device, const FusedPlan& plan, const BatchArgs& batch,
                    const Stages& stages, const GdnRule& rule, Stream stream);
Status launch_fused(const Device& device, const FusedPlan& plan, const BatchArgs& batch,
                    const Stages& stages, const Mamba2Rule& rule, Stream stream);

/// Slots are seen as matrices here.
Status launch_commit(const Device& device, const CommitParams& params, const Output<3>& from,
                     const Output<3>& to, Stream stream);

Status launch_accept(const Device& device, const AcceptParams& params, Stream stream);
Status launch_flush(const Device& device, const FlushParams& params, Stream stream);

constexpr bool starts_early(const Device& device) { return device.arch >= 90; }

/// Whether each run of `count` elements along the last axis can move in one instruction.
template <class Void, size_t kAxes>
bool moves_in_packs(const Array<Void, kAxes>& array, int count) {
  const auto address = reinterpret_cast<uintptr_t>(array.data);
  bool fits = address % (count * size_of(array.dtype)) == 0 && array.shape.back() % count == 0 &&
              array.strides.back() == 1;
  for (size_t axis = 0; axis + 1 < kAxes; ++axis) {
    if (array.shape[axis] > 1 && array.strides[axis] % count != 0) fits = false;
  }
  return fits;
}

}  // namespace samebits::recurrent
