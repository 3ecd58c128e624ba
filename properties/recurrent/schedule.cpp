#include "properties/recurrent/schedule.h"

#include <algorithm>
#include <set>
#include <utility>

namespace samebits::harness::recurrent {
namespace {

class Slots {
 public:
  Slots(int pad_slot, int shuffle) : shuffle_(shuffle), used_({pad_slot}) {}

  int take(int wanted = -1) {
    int slot = wanted;
    while (slot < 0 || !used_.insert(slot).second) {
      slot = freed_.empty() ? fresh_++ ^ shuffle_ : freed_.back();
      if (!freed_.empty()) freed_.pop_back();
    }
    count_ = std::max(count_, slot + 1);
    return slot;
  }

  /// No other row may name the slot in this step, so it is free only after it.
  void retire(int slot) { retired_.push_back(slot); }

  void end_step() {
    for (const int slot : std::exchange(retired_, {})) {
      if (slot >= 0 && used_.erase(slot) > 0) freed_.push_back(slot);
    }
  }

  [[nodiscard]] int count() const { return count_; }

 private:
  int shuffle_;
  int fresh_ = 0;
  int count_ = 1;
  std::set<int> used_;
  std::vector<int> freed_;
  std::vector<int> retired_;
};

struct Tenant {
  int own_slot = -1;
  Home home;  ///< Not in its own slot while it reads a shared prefix.
  size_t last_batch = 0;
};

class Scheduler {
 public:
  Scheduler(const Spec& spec, const History& history, int shuffle, const Logging& logging)
      : history_(history),
        speculation_(spec.serving.speculation),
        in_window_(speculation_ == Speculation::kWindow && spec.has_conv()),
        slots_(spec.serving.pad_slot, shuffle),
        tenants_(history.owners.size()) {
    schedule_.owners = history.owners;
    schedule_.pad_slot = spec.serving.pad_slot;
    schedule_.has_conv_tables = in_window_;
    schedule_.logging = logging;
  }

  Schedule run() && {
    for (size_t index = 0; index < history_.batches.size(); ++index) {
      for (const Turn& turn : history_.batches[index].turns) {
        if (turn.request >= 0) tenants_[turn.request].last_batch = index;
      }
    }
    for (size_t index = 0; index < history_.batches.size(); ++index) add_call(index);
    schedule_.slots = std::max(slots_.count(), schedule_.pad_slot + 1);
    return std::move(schedule_);
  }

 private:
  void add_call(size_t index) {
    const Batch& batch = history_.batches[index];
    Call call = {{}, {0}, 0, batch.step, batch.graph};
    second_pool_used_ = 0;
    for (const Turn& turn : batch.turns) {
      ScheduledRow row = {turn, call.tokens};
      if (turn.request >= 0) {
        serve(row, index);
      } else {
        pad(row);
      }
      call.tokens += turn.tokens;
      if (turn.defect >= Defect::kNegativeOffset) {
        call.offsets.push_back(turn.defect == Defect::kHugeOffset ? INT32_MAX : INT32_MIN);
        call.rows.push_back(row);
      }
      call.offsets.push_back(call.tokens);
      schedule_.snapshot_columns =
          std::max<int>(schedule_.snapshot_columns, row.snapshot_slots.size());
      call.rows.push_back(std::move(row));
    }
    slots_.end_step();
    call.tokens += batch.spare_tokens;
    schedule_.second_pool_slots = std::max(schedule_.second_pool_slots, second_pool_used_);
    schedule_.most_rows = std::max<int>(schedule_.most_rows, call.rows.size());
    schedule_.most_tokens = std::max(schedule_.most_tokens, call.tokens);
    schedule_.calls.push_back(std::move(call));
  }

  /// A slot that lasts for this step.
  int scratch_slot() {
    const int slot = slots_.take();
    slots_.retire(slot);
    return slot;
  }

  /// All else about a row with a defect is sound, so that it has slots to damage.
  void pad(ScheduledRow& row) {
    const Defect defect = row.turn.defect;
    const int slot = defect == Defect::kNone || defect == Defect::kAcceptedCount
                         ? schedule_.pad_slot
                         : scratch_slot();
    row.has_state = true;
    row.initial = {defect == Defect::kReadSlot ? kPastThePool : slot,
                   defect == Defect::kConvSlot ? kPastThePool : slot,
                   defect == Defect::kConvOffset ? -1 : 0};
    row.write_slot = defect == Defect::kWriteSlot ? kPastThePool : slot;
    if (defect == Defect::kSnapshotSlot || defect == Defect::kSnapshotOrder) {
      const bool is_order = defect == Defect::kSnapshotOrder;
      row.snapshot_slots = {snapshot_home().slot, is_order ? snapshot_home().slot : kPastThePool};
      row.snapshot_positions = {1, is_order ? 0 : 1};
    }
    if (defect == Defect::kAcceptedCount) {
      row.accepted = -1;
      row.commit_slot = scratch_slot();
    }
  }

  void arrive(const Owner& owner, Tenant& tenant, ScheduledRow& row) {
    tenant.own_slot = slots_.take(owner.slot);
    int slot = tenant.own_slot;
    if (owner.prefix > 0) {
      const auto [shared, is_new] = prefixes_.try_emplace(owner.prefix);
      if (is_new) shared->second = slots_.take();
      slot = shared->second;
    }
    // A newcomer finds whatever accepted count the row's last owner left.
    tenant.home = {slot, in_window_ ? slots_.take() : slot, in_window_ && !owner.resumed ? 77 : 0};
    row.is_arrival = owner.resumed;
  }

  void serve(ScheduledRow& row, size_t batch) {
    const Turn& turn = row.turn;
    const Owner& owner = history_.owners[turn.request];
    Tenant& tenant = tenants_[turn.request];
    if (tenant.own_slot < 0) arrive(owner, tenant, row);
    row.initial = tenant.home;
    row.has_state = owner.resumed || turn.first > 0;
    if (in_window_ && turn.kind != RowKind::kPrefill) {
      schedule_.spare_conv_columns = std::max(schedule_.spare_conv_columns, turn.tokens - 1);
    }
    const Logging& logging = schedule_.logging;
    if (turn.kind == RowKind::kVerify && logging.takes_drafts && !in_window_ &&
        turn.tokens <= kLogEntries) {
      verify_in_log(row, tenant);
    } else if (turn.kind == RowKind::kVerify) {
      verify(row, tenant);
    } else {
      advance(row, tenant);
    }
    const int cut = turn.kind == RowKind::kVerify ? turn.accept : turn.tokens;
    if (row.has_state || cut > 0) row.saves.push_back({cut, tenant.home, true});
    const bool is_last = batch + 1 == history_.batches.size();
    const uint32_t draw = (owner.seed + static_cast<uint32_t>(batch)) * 0x9E3779B9U >> 16;
    // A slot that has no state yet holds garbage, and a shared one no entries.
    if (logging.flush_period > 0 && (is_last || draw % logging.flush_period == 0) &&
        (row.has_state || cut > 0) && tenant.home.slot == tenant.own_slot) {
      row.flush_slot = tenant.own_slot;
    }
    if (tenant.last_batch == batch) {
      slots_.retire(tenant.own_slot);
      if (in_window_) slots_.retire(tenant.home.conv_slot);
    }
  }

  Home snapshot_home() {
    const bool in_second_pool = speculation_ == Speculation::kCommit;
    const int slot = in_second_pool ? second_pool_used_++ : scratch_slot();
    return {slot, in_window_ ? -1 : slot, 0, in_second_pool};
  }

  static void add_snapshot(ScheduledRow& row, int position, const Home& home) {
    row.snapshot_slots.push_back(home.slot);
    row.snapshot_positions.push_back(position);
    row.saves.push_back({position, home, false});
  }

  void move_out(Tenant& tenant) {
    slots_.retire(tenant.own_slot);
    tenant.own_slot = slots_.take();
  }

  /// The tenant's own slot, once the row has left `cut` tokens there.
  [[nodiscard]] Home home_after(const ScheduledRow& row, const Tenant& tenant, int cut) const {
    if (!in_window_) return {tenant.own_slot, tenant.own_slot};
    const int offset = row.turn.kind == RowKind::kPrefill ? 0 : cut - 1;
    return {tenant.own_slot, tenant.home.conv_slot, cut == 0 ? tenant.home.conv_offset : offset};
  }

  void advance(ScheduledRow& row, Tenant& tenant) {
    for (const int position : row.turn.snapshots) add_snapshot(row, position, snapshot_home());
    if (row.turn.move) move_out(tenant);
    row.write_slot = tenant.own_slot;
    tenant.home = home_after(row, tenant, row.turn.tokens);
  }

  void verify_in_log(ScheduledRow& row, Tenant& tenant) {
    if (row.turn.move) move_out(tenant);
    row.logs_drafts = schedule_.accepts = true;
    row.write_slot = tenant.own_slot;
    tenant.home = home_after(row, tenant, row.turn.accept);
    schedule_.spare_conv_columns = std::max(schedule_.spare_conv_columns, row.turn.tokens);
  }

  void verify(ScheduledRow& row, Tenant& tenant) {
    const Turn& turn = row.turn;
    const bool commits = speculation_ == Speculation::kCommit;
    // As in vLLM, the state after the first token replaces the one that the row reads.
    const int first_slot = tenant.own_slot;
    if (!commits && turn.accept > 1) move_out(tenant);
    for (int seen = 1; seen <= turn.tokens; ++seen) {
      Home home = home_after(row, tenant, seen);
      if (commits) {
        home = snapshot_home();
      } else if (seen != turn.accept) {
        home.slot = seen == 1 && turn.accept > 1 ? first_slot : scratch_slot();
        if (!in_window_) home.conv_slot = home.slot;
      }
      add_snapshot(row, seen, home);
    }
    if (turn.accept > 0) tenant.home = home_after(row, tenant, turn.accept);
    if (commits && turn.tokens > 0) {
      schedule_.commits = true;
      row.accepted = turn.accept;
      row.commit_slot = tenant.own_slot;
    }
  }

  const History& history_;
  Speculation speculation_;
  bool in_window_;
  Slots slots_;
  std::vector<Tenant> tenants_;
  std::map<int, int> prefixes_;
  int second_pool_used_ = 0;
  Schedule schedule_;
};

int in_pool(int slot, int slots) { return slot == kPastThePool ? slots : slot; }

/// A slot and a position. An unused entry has no slot, or a stale one past the row's end.
std::pair<int, int> snapshot_entry(const Schedule& schedule, const ScheduledRow& row, int column) {
  const bool has_second_pool = schedule.second_pool_slots > 0;
  if (column < std::ssize(row.snapshot_slots)) {
    const int slots = has_second_pool ? schedule.second_pool_slots : schedule.slots;
    return {in_pool(row.snapshot_slots[column], slots), row.snapshot_positions[column]};
  }
  if (column >= row.turn.tokens && column % 2 == 1) return {0, column + 1};
  return {has_second_pool ? -1 : schedule.pad_slot, column + 1};
}

}  // namespace

Schedule schedule_of(const Spec& spec, const History& history, int shuffle, Numerics numerics,
                     const Logging& logging) {
  Schedule schedule = Scheduler(spec, history, shuffle, logging).run();
  schedule.numerics = numerics;
  return schedule;
}

Call Schedule::padded(Call call) const {
  while (std::ssize(call.rows) < most_rows) {
    call.rows.push_back({.turn = padding(0),
                         .begin = call.offsets.back(),
                         .initial = {pad_slot, pad_slot},
                         .has_state = true,
                         .write_slot = pad_slot});
    call.offsets.push_back(call.offsets.back());
  }
  call.tokens = most_tokens;
  return call;
}

std::map<std::string, Table> tables_of(const Schedule& schedule, const Call& call) {
  std::map<std::string, Table> tables;
  const auto add = [&](const char* name, int value, bool is_default) {
    Table& table = tables[name];
    table.words.push_back(value);
    table.is_default = table.is_default && is_default;
  };

  for (const int offset : call.offsets) add("offsets", offset, false);
  for (const ScheduledRow& row : call.rows) {
    const bool is_prefill = row.turn.kind == RowKind::kPrefill;
    add("read_slots", in_pool(row.initial.slot, schedule.slots), false);
    add("write_slots", in_pool(row.write_slot, schedule.slots), row.write_slot == row.initial.slot);
    add("has_state", row.has_state ? 1 : 0, row.has_state);
    // Only chunks tell a prompt of one token from a decode.
    const bool kind_matters = row.turn.tokens > (schedule.numerics == Numerics::kChunked ? 0 : 1);
    add("is_prefill", is_prefill ? 1 : 0, !kind_matters || is_prefill == (row.turn.tokens > 1));
    add("conv_slots", in_pool(row.initial.conv_slot, schedule.slots), !schedule.has_conv_tables);
    add("conv_offsets", row.initial.conv_offset, !schedule.has_conv_tables);
    add("accepted", row.accepted, !schedule.commits);
    add("slots", row.commit_slot, !schedule.commits);
    add("is_verify", row.logs_drafts ? 1 : 0, !schedule.accepts);
    add("accepted_drafts", row.logs_drafts ? row.turn.accept : 0, !schedule.accepts);
    add("draft_slots", row.logs_drafts ? row.write_slot : schedule.pad_slot, !schedule.accepts);
    add("flush_slots", row.flush_slot, schedule.logging.flush_period == 0);
    for (int column = 0; column < schedule.snapshot_columns; ++column) {
      const auto [slot, position] = snapshot_entry(schedule, row, column);
      add("snapshot_slots", slot, false);
      add("snapshot_positions", position, position == column + 1);
    }
  }
  return tables;
}

}  // namespace samebits::harness::recurrent
