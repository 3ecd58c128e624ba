// Exact top-K indices for a sparse-attention indexer.
//
// A row has one right answer, and every engine gives it on every GPU and in every batch:
//   - scores are ordered by value, with NaN highest and -0 equal to +0;
//   - ties go to the lower index;
//   - the chosen indices are written in ascending order, then -1 up to K.
//
// Launchers never allocate, synchronise or read device memory, so a CUDA graph can capture them.
// Lengths are read on the device at each replay. `out` must not overlap an input.
#pragma once

#include <cstdint>

#include "samebits/status.h"
#include "samebits/types.h"

namespace samebits {

inline constexpr int kTopkMaxK = 4096;
inline constexpr int kTopkMaxWidth = 1 << 22;
inline constexpr int kTopkMaxRows = 1 << 24;

/// How the threshold is found. This changes speed only.
enum class TopkEngine : uint8_t {
  kAuto,
  kRadix,         ///< Histograms of the whole row.
  kSelfSampling,  ///< Guessed from a sample of the row, then verified and refined.
  kHinted,        ///< Guessed from the scores at `hints`, then verified and refined.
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
};

/// What the host knows about a call.
struct TopkBounds {
  int64_t rows = 0;
  int64_t longest_row = 0;
  int k = 0;
};

struct TopkOptions {
  TopkEngine engine = TopkEngine::kAuto;
  bool has_hints = false;
};

struct TopkPlan {
  TopkEngine engine = TopkEngine::kAuto;
  int threads = 0;          ///< Per block.
  int cluster = 0;          ///< Blocks per row.
  int capacity = 0;         ///< Candidates that a block can stage.
  int whole_row_limit = 0;  ///< A row up to this long is staged whole and needs no threshold.
  int shared_bytes = 0;
  size_t workspace_bytes = 0;
  bool fallback = false;    ///< The requested engine, or the fastest variant, cannot run.
  const char* kernel = "";  ///< "engine/variant"
  const char* reason = "";

  bool operator==(const TopkPlan&) const = default;
};

/// A pure function, which launchers call each time with the device of `logits`.
TopkPlan plan(const Device& device, const TopkBounds& bounds, const TopkOptions& options);

/// `launched`, if given, receives the plan that ran.
Status topk_decode(const TopkDecodeParams& params, Stream stream, Workspace workspace = {},
                   TopkPlan* launched = nullptr);
Status topk_prefill(const TopkPrefillParams& params, Stream stream, Workspace workspace = {},
                    TopkPlan* launched = nullptr);

}  // namespace samebits
