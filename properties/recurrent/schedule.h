// What a serving engine makes of a history: slots for its requests, and each call's metadata.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "properties/recurrent/history.h"

namespace samebits::harness::recurrent {

/// Where a request's states lie.
struct Home {
  int slot = -1;
  int conv_slot = -1;  ///< -1 where no window is kept.
  int conv_offset = 0;
  bool in_second_pool = false;
};

/// A state that a call leaves behind.
struct Saved {
  int cut;  ///< The row's tokens that it has seen.
  Home home;
  bool is_kept;  ///< The request goes on from it.
};

/// How an engine uses a log.
struct Logging {
  bool is_on = false;
  bool takes_drafts = false;  ///< In place of the case's speculation, where they fit.
  /// About one row in this many is flushed after its call, and every row of the last. 0 for none.
  int flush_period = 0;
  bool flushes_before_accepting = false;  ///< As well as after.
};

struct ScheduledRow {
  Turn turn = {};
  int begin = 0;
  Home initial = {};
  bool has_state = false;
  bool is_arrival = false;  ///< `initial` must be filled before the call.
  int write_slot = -1;
  std::vector<int> snapshot_slots = {};
  std::vector<int> snapshot_positions = {};
  int accepted = 0;  ///< For the commit call, as is the next.
  int commit_slot = -1;
  std::vector<Saved> saves = {};
  bool logs_drafts = false;
  int flush_slot = -1;
};

struct Call {
  std::vector<ScheduledRow> rows;
  std::vector<int> offsets;
  int tokens = 0;
  int step = 0;
  bool graph = true;
};

struct Schedule {
  std::vector<Owner> owners;
  std::vector<Call> calls;
  int pad_slot = -1;
  int slots = 0;
  int second_pool_slots = 0;
  int most_rows = 0;
  int most_tokens = 0;
  int snapshot_columns = 0;
  int spare_conv_columns = 0;
  bool has_conv_tables = false;
  bool commits = false;
  bool accepts = false;
  Logging logging;
  Numerics numerics = Numerics::kRecurrent;

  /// Adds the empty, inactive rows that bring a call up to the shape of a captured graph.
  [[nodiscard]] Call padded(Call call) const;
};

/// Stands for the first slot past the end of a pool, whose size is not known yet.
inline constexpr int kPastThePool = INT32_MAX - 1;

/// Freed slots are handed on at once, still dirty. Fresh ones come in an order that `shuffle` sets.
Schedule schedule_of(const Spec& spec, const History& history, int shuffle,
                     Numerics numerics = Numerics::kRecurrent, const Logging& logging = {});

/// A call's integer tensors by name. Optional ones are there even if they hold only defaults.
struct Table {
  std::vector<uint32_t> words;
  bool is_default = true;
};
std::map<std::string, Table> tables_of(const Schedule& schedule, const Call& call);

}  // namespace samebits::harness::recurrent
