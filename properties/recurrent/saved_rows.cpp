#include "properties/recurrent/saved_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "properties/errors.h"

namespace samebits::harness::recurrent {
namespace {

class Table {
 public:
  Table(LiveCall& call, const std::string& name, int64_t rows, size_t axes = 1) {
    if (!call.has(name)) return;
    const Tensor& tensor = call.tensor(name, axes);
    if (tensor.shape[0] != rows)
      throw InputError("{} has {} entries; allowed: {}", name, tensor.shape[0], rows);
    columns_ = axes == 1 ? 1 : static_cast<int>(tensor.shape[1]);
    words_ = call.keep(name);
  }

  [[nodiscard]] int columns() const { return columns_; }
  [[nodiscard]] int at(int row, int fallback, int column = 0) const {
    return column < columns_ ? static_cast<int>(words_[row * columns_ + column]) : fallback;
  }

 private:
  int columns_ = 0;
  Words words_;
};

/// Who names each slot of a pool.
class Pool {
 public:
  Pool(const LiveCall& call, const std::string& name, size_t axes)
      : name_(name), slots_(call.has(name) ? call.tensor(name, axes).shape[0] : INT32_MAX) {}

  void read(int row, int slot) { note(row, slot); }
  void write(int row, int slot) {
    note(row, slot);
    if (slot >= 0 && !written_.insert(slot).second && breach_.empty() && users_[slot].size() == 1)
      breach_ = fmt::format("row {} writes slot {} of {} twice", row, slot, name_);
  }

  [[nodiscard]] std::string breach() const {
    for (const int slot : breach_.empty() ? written_ : std::set<int>{}) {
      const std::set<int>& rows = users_.at(slot);
      if (rows.size() == 1) continue;
      return fmt::format("rows {} and {} both name slot {} of {}, and it is written", *rows.begin(),
                         *rows.rbegin(), slot, name_);
    }
    return breach_;
  }

 private:
  void note(int row, int slot) {
    if (slot >= 0) users_[slot].insert(row);
    if (slot >= slots_ && breach_.empty())
      breach_ = fmt::format("row {} names slot {}, but {} has {}", row, slot, name_, slots_);
  }

  std::string name_;
  int64_t slots_;
  std::map<int, std::set<int>> users_;
  std::set<int> written_;
  std::string breach_;
};

std::string slot_breach(const std::vector<SavedRow>& rows, const LiveCall& call, bool is_conv) {
  const size_t axes = is_conv ? 3 : 4;
  const std::string second_name = is_conv ? "conv_snapshots" : "snapshots";
  Pool pool(call, is_conv ? "conv_state" : "state", axes);
  Pool second(call, second_name, axes);
  for (int index = 0; index < std::ssize(rows); ++index) {
    const SavedRow& row = rows[index];
    if (row.read_slot < 0) continue;
    if (is_conv && call.has("conv_slots")) {
      pool.write(index, row.conv_slot);
      continue;
    }
    pool.read(index, row.read_slot);
    if (row.end > row.begin || row.write_slot != row.read_slot) pool.write(index, row.write_slot);
    for (const auto& [position, slot] : row.snapshots)
      (call.has(second_name) ? second : pool).write(index, slot);
  }
  return pool.breach().empty() ? second.breach() : pool.breach();
}

}  // namespace

std::vector<SavedRow> rows_of(LiveCall& call) {
  const int64_t count = call.tensor("read_slots", 1).shape[0];
  static_cast<void>(call.tensor("offsets", 1));
  const Table offsets(call, "offsets", count + 1);
  const Table read_slots(call, "read_slots", count);
  const Table write_slots(call, "write_slots", count);
  const Table conv_slots(call, "conv_slots", count);
  const Table conv_offsets(call, "conv_offsets", count);
  const Table has_state(call, "has_state", count);
  const Table is_prefill(call, "is_prefill", count);
  const Table snapshot_slots(call, "snapshot_slots", count, 2);
  const Table positions(call, "snapshot_positions", count, 2);
  const int pad_slot = call.whole_number("pad_slot", -1);
  const auto real = [&](int slot) { return slot < 0 || slot == pad_slot ? -1 : slot; };
  const bool has_second_pool = call.has("snapshots") || call.has("conv_snapshots");

  std::vector<SavedRow> rows;
  for (int index = 0; index < count; ++index) {
    SavedRow row = {offsets.at(index, 0), offsets.at(index + 1, 0), real(read_slots.at(index, 0))};
    const int64_t tokens = int64_t{row.end} - row.begin;
    row.write_slot = real(write_slots.at(index, row.read_slot));
    row.conv_slot = conv_slots.at(index, row.read_slot);
    row.conv_offset = conv_offsets.at(index, 0);
    row.has_state = has_state.at(index, 1) != 0;
    row.is_prefill = is_prefill.at(index, tokens > 1 ? 1 : 0) != 0;
    for (int column = 0; column < snapshot_slots.columns(); ++column) {
      const int slot = snapshot_slots.at(index, -1, column);
      const int position = positions.at(index, column + 1, column);
      if ((has_second_pool ? slot : real(slot)) >= 0 && position >= 0 && position <= tokens)
        row.snapshots.emplace_back(position, slot);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

std::string breach_in(const std::vector<SavedRow>& rows, const LiveCall& call, const Spec& spec) {
  const int64_t tokens = call.tensor("out", spec.has_conv() ? 2 : 3).shape[0];
  const int64_t spare_columns =
      spec.has_conv() ? call.tensor("conv_state", 3).shape[2] - (spec.geometry.width - 1) : 0;
  for (size_t index = 0; index < rows.size(); ++index) {
    const SavedRow& row = rows[index];
    if (row.begin < 0 || row.end < row.begin || row.end > tokens) {
      return fmt::format("offsets give row {} the tokens from {} to {}, of {}", index, row.begin,
                         row.end, tokens);
    }
    if (row.read_slot < 0) continue;
    if (!std::ranges::is_sorted(row.snapshots, {}, &std::pair<int, int>::first))
      return fmt::format("the snapshot positions of row {} do not ascend", index);
    const bool is_outside =
        row.conv_slot < 0 || row.conv_offset < 0 || row.conv_offset > spare_columns;
    if (spec.has_conv() && row.has_state && is_outside)
      return fmt::format("the conv window of row {} lies outside conv_state", index);
  }
  std::string breach = spec.has_scan() ? slot_breach(rows, call, false) : "";
  return breach.empty() && spec.has_conv() ? slot_breach(rows, call, true) : breach;
}

}  // namespace samebits::harness::recurrent
