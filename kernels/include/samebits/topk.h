// Exact top-K indices for a sparse-attention indexer.
//
// A row has one right answer, and every engine gives it on every GPU and in every batch:
//   - scores are ordered by value, with NaN highest and -0 equal to +0;
//   - ties go to the lower index;
//   - the chosen indices are written in ascending order, then -1 up to K.
//
// Launchers never allocate, synchronise or read device memory, so a CUDA graph can capture them.
// Lengths are read on the device at each replay. No output may overlap another array.
#pragma once

#include <cstdint>
#include <optional>

#include "samebits/status.h"
#include "samebits/topk_maxima.h"
#include "samebits/types.h"

namespace samebits {

inline constexpr int kTopkMaxK = 4096;
inline constexpr int kTopkMaxWidth = 1 << 22;
inline constexpr int kTopkMaxRows = 1 << 24;

/// How the threshold is found. This changes speed only.
enum class TopkEngine : uint8_t {
  kAuto,
  kRadix,          ///< Histograms of the whole row.
  kSelfSampling,   ///< Guessed from a sample of the row, then verified and refined.
  kHinted,         ///< Guessed from the scores at `hints` or `prior`, then verified and refined.
  kBlockSkipping,  ///< As `kHinted`, but it reads only the blocks that `block_maxima` allow.
};

/// TensorRT-LLM's options. One that is unset has the default that it has there.
struct TopkSwitches {
  std::optional<bool> enable_heuristic_topk = {};
  std::optional<bool> use_self_sampling_topk = {};
  std::optional<bool> use_gvr_emission = {};

  /// With none of them set, these give `kAuto`.
  [[nodiscard]] constexpr TopkEngine decode_engine() const {
    if (!enable_heuristic_topk && !use_self_sampling_topk && !use_gvr_emission)
      return TopkEngine::kAuto;
    if (!enable_heuristic_topk.value_or(false)) return TopkEngine::kRadix;
    if (use_self_sampling_topk.value_or(true)) return TopkEngine::kSelfSampling;
    return use_gvr_emission.value_or(false) ? TopkEngine::kBlockSkipping : TopkEngine::kHinted;
  }
  [[nodiscard]] constexpr TopkEngine prefill_engine() const {
    return decode_engine() >= TopkEngine::kHinted ? TopkEngine::kRadix : decode_engine();
  }
};

/// What a call can do with the winners beyond listing them. All of it is optional.
struct TopkExtras {
  /// [requests, pages]. Index i becomes table[request][i / page_size] * page_stride + i % page_size
  /// in `out`, or -1 if that entry is negative or past the table.
  Matrix<const int32_t> page_table = {};
  int page_size = 1;
  int page_stride = 0;                 ///< 0 for `page_size`.
  Vector<const int32_t> offsets = {};  ///< [rows]. Added to what `out` holds, except to -1.
  Matrix<int32_t> indices = {};        ///< [rows, K]. The winners before either change.
  Matrix<void> values = {};  ///< [rows, K]. Their scores, then the type's lowest finite number.

  /// [slots, K]. The winners of each request's last row go to its slot, where the next decode
  /// finds them as hints. Any content is safe.
  Matrix<int32_t> prior = {};
  Vector<const int32_t> slots = {};  ///< [requests], with `prior`. Negative for none.
};

/// Draft j of request b is row b * next_n + j. Its first n scores compete, where
///   n = min(width, max(0, seq_lens[b] - next_n + j + 1) / compress_ratio).
/// If `seq_lens` has one entry per row, n = min(width, max(0, seq_lens[row]) / compress_ratio).
struct TopkDecodeParams {
  Matrix<const void> logits;  ///< [rows, width]
  DType dtype = DType::kF32;
  Vector<const int32_t> seq_lens;  ///< [rows / next_n] or [rows]
  Matrix<int32_t> out;             ///< [rows, K]
  int next_n = 1;
  int compress_ratio = 1;
  Matrix<const int32_t> hints = {};  ///< Optional, [rows / next_n, K]. Any values are safe.
  TopkEngine engine = TopkEngine::kAuto;
  int64_t longest_row = 0;  ///< The n to tune for, or 0 for the width. Longer rows stay exact.
  /// Optional, [rows, at least width / 32 rounded up]. None may rank below a score of its block
  /// that competes, or the answer is wrong. One that is too high costs only time.
  Matrix<const float> block_maxima = {};
  TopkExtras extras = {};
  uint32_t* status = nullptr;  ///< Optional.
};

/// Writes the maximum of each block's competing scores. Blocks that have none are left alone.
struct TopkMaximaParams {
  Matrix<const void> logits;  ///< This and the rest are as for decode.
  DType dtype = DType::kF32;
  Vector<const int32_t> seq_lens;
  Matrix<float> block_maxima;
  int next_n = 1;
  int compress_ratio = 1;
};

/// The columns [row_starts[r], row_ends[r]) of row r compete, and indices count from the start.
/// A window with end <= start is empty. Any other that reaches outside [0, width] selects
/// nothing and sets `kStatusBadWindow`.
struct TopkPrefillParams {
  Matrix<const void> logits;  ///< [rows, width]
  DType dtype = DType::kF32;
  Vector<const int32_t> row_starts;  ///< [rows]
  Vector<const int32_t> row_ends;    ///< [rows]
  Matrix<int32_t> out;               ///< [rows, K]
  uint32_t* status = nullptr;        ///< Optional.
  TopkEngine engine = TopkEngine::kAuto;
  int64_t longest_row = 0;  ///< As for decode.
  /// Optional, [rows]. Each row's request, or a negative number. A request's rows are neighbours.
  /// Without it, each row is a request.
  Vector<const int32_t> row_requests = {};
  TopkExtras extras = {};
};

/// What the host knows about a call.
struct TopkBounds {
  int64_t rows = 0;
  int64_t longest_row = 0;
  int k = 0;
  DType dtype = DType::kF32;
};

struct TopkOptions {
  TopkEngine engine = TopkEngine::kAuto;
  bool has_hints = false;  ///< Or a prior, in decode.
  bool has_block_maxima = false;
};

struct TopkPlan {
  TopkEngine engine = TopkEngine::kAuto;
  int threads = 0;          ///< Per block.
  int cluster = 0;          ///< Blocks per row.
  int capacity = 0;         ///< Candidates that a block can stage.
  int whole_row_limit = 0;  ///< A row up to this long is left to the cluster's first block.
  int shared_bytes = 0;
  size_t workspace_bytes = 0;
  bool fallback = false;    ///< The requested engine, or the fastest variant, cannot run.
  const char* kernel = "";  ///< "engine/variant"
  const char* reason = "";
  int depth = 0;            ///< Chunks that each warp has in flight.
  bool uses_hints = false;  ///< If not, a prior need not be allocated.
  bool sorts_rows = false;  ///< The longest rows start first.

  bool operator==(const TopkPlan&) const = default;
};

/// A pure function, which launchers call each time with the device of `logits`.
TopkPlan plan(const Device& device, const TopkBounds& bounds, const TopkOptions& options);

/// `launched`, if given, receives the plan that ran.
Status topk_decode(const TopkDecodeParams& params, Stream stream, Workspace workspace = {},
                   TopkPlan* launched = nullptr);
Status topk_prefill(const TopkPrefillParams& params, Stream stream, Workspace workspace = {},
                    TopkPlan* launched = nullptr);
Status topk_block_maxima(const TopkMaximaParams& params, Stream stream);

}  // namespace samebits
