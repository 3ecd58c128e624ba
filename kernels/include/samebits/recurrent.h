// What the recurrent operators share: the packed batch, the state pools and the plan.
//
// A row's outputs and states depend on that row alone, and equal the scalar oracle's bit for bit.
// docs/recurrent.md gives the order of operations.
//
// Launchers never allocate, synchronise or read device memory, so a CUDA graph can capture them.
// The batch is read on the device at each replay. An output must not overlap an input.
#pragma once

#include <cstddef>
#include <cstdint>

#include "samebits/status.h"
#include "samebits/types.h"

namespace samebits {

inline constexpr int kRecurrentMaxRows = 1 << 16;
inline constexpr int kRecurrentMaxTokens = 1 << 22;
inline constexpr int kRecurrentMaxSnapshots = 1 << 12;  ///< For each row.
inline constexpr int kRecurrentMaxChannels = 1 << 17;
inline constexpr int kRecurrentMaxHeads = 512;
inline constexpr int kRecurrentMaxValueDim = 512;
inline constexpr int kRecurrentMaxKeyDim = 256;  ///< It must also be a multiple of 4.

/// A prefill row is cut into chunks of this many tokens, from its first. Its 16-bit state is
/// rounded after each chunk, and any other row's after each token.
inline constexpr int kChunkTokens = 64;

/// The updates that a slot's log holds, and so the most tokens of a verify row that uses it.
inline constexpr int kLogEntries = 8;

enum class Numerics : uint8_t {
  kRecurrent,  ///< Every row takes the recurrence, token by token. The same bits on every GPU.
  /// Prefill rows take tensor cores, chunk by chunk, and other rows the recurrence. The same bits
  /// on all GPUs whose tensor cores add as Hopper's do.
  kChunked,
};

/// Rows of packed tokens, in any order. Only `offsets` and `read_slots` are required.
///
/// Every read sees the pools as they were before the call. Rows may share a read slot. A slot that
/// a row writes may be its own read slot, but no other row may name it.
///
/// - A row whose read slot is negative, or `pad_slot`, is inactive: its output is zero.
/// - A row with a slot outside its pool, or with snapshots out of order, outputs NaN and sets
///   `kStatusBadSlot`.
/// - A row whose offsets run backwards or outside the tokens is skipped and sets
///   `kStatusBadOffsets`. The rows that it overlaps are then unspecified.
///
/// None of these touches any state. Tokens that belong to no row are ignored and not written.
struct RecurrentBatch {
  Vector<const int32_t> offsets;     ///< [rows + 1]
  Vector<const int32_t> read_slots;  ///< [rows]
  /// [rows], by default the read slots. Negative, or `pad_slot`, for none. An empty row leaves its
  /// read slot alone, and passes its initial state on to any other.
  Vector<const int32_t> write_slots = {};
  /// [rows], by default true. False starts the row from zero, whatever its slot holds.
  Vector<const uint8_t> has_state = {};
  /// [rows], by default true for rows of several tokens. Verify rows must say false.
  Vector<const uint8_t> is_prefill = {};
  /// [rows, S]: where to save the state of a row cut short. These are slots of the operator's
  /// snapshot pool if it is given one, and else of its state pool. Negative for none, as is
  /// `pad_slot` in the state pool.
  Matrix<const int32_t> snapshot_slots = {};
  /// [rows, S], ascending, by default 1 to S: how many of the row's tokens each snapshot has seen.
  /// One outside 0 to the row's length is not taken.
  Matrix<const int32_t> snapshot_positions = {};
  int pad_slot = -1;
  uint32_t* status = nullptr;
  /// The row length to tune for, or 0 to guess it from the shapes. It changes no bit.
  int longest_row = 0;
  /// [rows], by default false. True leaves the row's tokens in its write slot as drafts, which
  /// count only once `accept` has taken them. It needs a log, and a conv window with a spare column
  /// for each token. Such a row is no prefill. With more tokens than fit, its slot counts as bad.
  Vector<const uint8_t> is_verify = {};
};

/// The state of GDN or Mamba2, in any type. Each slot is dense, and the slot stride is free.
struct StatePools {
  Output<4> state;           ///< [slots, heads, V, K]
  Output<4> snapshots = {};  ///< Optional, of the same type and slot shape.
  /// Optional, for fp32 state: [slots, log_words], aligned to 16 bytes. Decodes then note their
  /// updates here and write the state only now and then, with the same bits. So every call on the
  /// pool must be given it, until `flush`. A row of zeros is an empty log.
  Matrix<int32_t> log = {};
};

/// The columns of a log. `groups` is the number of key heads.
constexpr int64_t log_words(int64_t heads, int64_t groups, int64_t value_dim, int64_t key_dim) {
  const int64_t strips = heads * ((value_dim + 7) / 8);
  return (strips + 7) / 8 * 8 + kLogEntries * (8 * strips + 2 * heads + 2 * groups * key_dim);
}

struct RecurrentPlan {
  const char* kernel = "";  ///< "operator/variant"
  const char* reason = "";
  bool fallback = false;  ///< A slower, more general kernel runs.
  size_t workspace_bytes = 0;
};

/// After a verify step, copies each row's accepted snapshot into the row's own slot.
///
/// A row that accepts 0, or whose slot is negative or `pad_slot`, copies nothing. So does one with
/// a count or a slot out of range, which sets `kStatusBadSlot`.
struct CommitParams {
  Matrix<const int32_t> snapshot_slots;  ///< [rows, S], as in the verify step.
  Vector<const int32_t> accepted;        ///< [rows]: n takes column n - 1.
  Vector<const int32_t> slots;           ///< [rows]
  StatePools pools = {};                 ///< Optional.
  Output<3> conv_state = {};             ///< Optional, with `conv_snapshots`, as in `Conv`.
  Output<3> conv_snapshots = {};
  int pad_slot = -1;
  uint32_t* status = nullptr;
};

Status commit(const CommitParams& params, Stream stream);

/// After a step with `is_verify`, and before the next on those slots, keeps each row's first
/// drafts.
///
/// A row whose slot is negative or `pad_slot` is passed over. So is one with a slot out of range,
/// or a count that no row could have had, which sets `kStatusBadSlot`.
struct AcceptParams {
  Vector<const int32_t> accepted;  ///< [rows], from 0 to the row's tokens.
  Vector<const int32_t> slots;     ///< [rows]: the step's write slots.
  StatePools pools = {};           ///< Optional, with a log.
  Output<3> conv_state = {};       ///< Optional, as in `Conv`.
  int conv_width = 4;
  int pad_slot = -1;
  uint32_t* status = nullptr;
};

Status accept(const AcceptParams& params, Stream stream);

/// Brings states up to date and empties their logs, so that other code can read them. Drafts that
/// have not been accepted stay out of the state, and can still be accepted.
struct FlushParams {
  Vector<const int32_t> slots;  ///< Distinct, or else negative or `pad_slot` for none.
  StatePools pools;
  int pad_slot = -1;
  uint32_t* status = nullptr;  ///< Gets `kStatusBadSlot` for a slot out of range.
};

Status flush(const FlushParams& params, Stream stream);

}  // namespace samebits
