// A case's steps, spelled out so that properties can rearrange them. It says nothing of slots.
#pragma once

#include <cstdint>
#include <vector>

#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

/// One copy of a request.
struct Owner : Request {
  int request = 0;
};

/// Bad metadata, for a row that has no owner.
enum class Defect : uint8_t {
  kNone,
  kReadSlot,
  kWriteSlot,
  kSnapshotSlot,
  kSnapshotOrder,
  kConvSlot,
  kConvOffset,
  kAcceptedCount,
  kNegativeOffset,  ///< This and the next take up two rows.
  kHugeOffset,
};

/// A row. Its `request` is an index of the history's owners.
struct Turn : Row {
  int first = 0;  ///< The tokens that the owner has kept so far.
  /// A token's values follow from the owner's seed, its position and this. Each verify step has its
  /// own, so that a rejected draft differs from the token that later takes its place.
  int salt = 0;
  Defect defect = Defect::kNone;
};

struct Batch {
  std::vector<Turn> turns = {};
  int spare_tokens = 0;
  bool graph = true;
  int step = 0;  ///< Of the case, for a failure to name.
};

struct History {
  std::vector<Owner> owners;
  std::vector<Batch> batches;

  /// Appends `batch` unless it has no rows.
  void add(Batch batch);
};

History history_of(const Spec& spec);

Turn padding(int tokens, Defect defect = Defect::kNone);
/// The tokens from `from` to `to` of a row, with those of its snapshots that fall in them.
Turn piece_of(const Turn& turn, int from, int to);

}  // namespace samebits::harness::recurrent
