// The rows of a production call, read from its tables.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "properties/case/live_call.h"
#include "properties/recurrent/spec.h"

namespace samebits::harness::recurrent {

struct SavedRow {
  int begin = 0;
  int end = 0;
  int read_slot = -1;  ///< -1 for none, as are the other slots.
  int write_slot = -1;
  int conv_slot = -1;
  int conv_offset = 0;
  bool has_state = true;
  bool is_prefill = false;
  std::vector<std::pair<int, int>> snapshots = {};  ///< Positions and slots, of those taken.
};

std::vector<SavedRow> rows_of(LiveCall& call);

/// How the rows break the rules of a batch, or nothing.
std::string breach_in(const std::vector<SavedRow>& rows, const LiveCall& call, const Spec& spec);

}  // namespace samebits::harness::recurrent
