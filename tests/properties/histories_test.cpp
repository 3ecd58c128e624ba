// Generated histories must be valid, keep the kernels' rules on slots, and reach every kind of row.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <set>

#include "properties/errors.h"
#include "properties/recurrent/generate.h"
#include "properties/recurrent/schedule.h"
#include "properties/recurrent/shrink.h"

namespace samebits::harness::recurrent {
namespace {

using testing::HasSubstr;

const Takes& everything() {
  static const Takes takes = {
      {DType::kBF16, DType::kF16}, all_of<DType>(), {}, {}, all_of<Feature>()};
  return takes;
}

std::vector<Spec> draw_many(const Budget& budget, const Takes& takes, int count) {
  Contract contract;
  contract.budget = budget;
  std::vector<Spec> specs;
  for (int seed = 0; seed < count; ++seed) {
    const auto one =
        rc::gen::exec([&] { return draw_spec(contract, takes, op_names()[seed % 6]); });
    specs.push_back(one(rc::Random(seed)).value());
  }
  return specs;
}

TEST(Histories, EveryCaseIsValidForItsTargetAndSurvivesItsFile) {
  const Takes plain = {.key_dims = {128}, .value_dims = {128}};
  for (const Takes& takes : {everything(), plain}) {
    for (const Budget& budget : {Budget{1 << 27, 0}, Budget{640 << 10, 40 << 10}}) {
      for (const Spec& spec : draw_many(budget, takes, 1500)) {
        const std::string json = spec_json(spec, true);
        ASSERT_EQ(spec_json(parse_spec(json, json), true), json);
        ASSERT_EQ(lacking(spec, takes), "") << json;
        ASSERT_LE(spec.work(budget), 4 * large_work(budget)) << json;
      }
    }
  }
}

TEST(Histories, NoRowNamesASlotThatAnotherWrites) {
  for (const Spec& spec : draw_many({1 << 27, 0}, everything(), 1500)) {
    for (const Call& call : schedule_of(spec, history_of(spec), 3).calls) {
      std::map<std::pair<bool, int>, std::set<const ScheduledRow*>> named;
      std::set<std::pair<bool, int>> written;
      for (const ScheduledRow& row : call.rows) {
        if (row.turn.request < 0) continue;
        named[{false, row.initial.slot}].insert(&row);
        for (const auto& [cut, home, is_kept] : row.saves) {
          named[{home.in_second_pool, home.slot}].insert(&row);
          if (cut > 0 || home.slot != row.initial.slot)
            written.emplace(home.in_second_pool, home.slot);
        }
      }
      for (const auto& slot : written) ASSERT_EQ(named[slot].size(), 1) << spec_json(spec, true);
    }
  }
}

/// The kinds of row and batch that have broken such kernels.
std::set<std::string> kinds_in(const Spec& spec) {
  std::set<std::string> kinds;
  const auto note = [&](const char* kind, bool is_there) {
    if (is_there) kinds.insert(kind);
  };
  std::set<int> used_slots;
  for (const Call& call : schedule_of(spec, history_of(spec), 0).calls) {
    std::set<RowKind> row_kinds;
    std::multiset<int> read_slots;
    for (const auto& row : call.rows) {
      const Turn& turn = row.turn;
      note("padding", turn.request < 0);
      if (turn.request < 0) continue;
      const bool is_prompt = turn.kind == RowKind::kPrefill && !row.has_state;
      note("a dirty slot", is_prompt && used_slots.contains(row.initial.slot));
      note("a one-token prompt", is_prompt && turn.tokens == 1);
      note("a second piece", turn.kind == RowKind::kPrefill && turn.first > 0);
      note("a partial accept", turn.kind == RowKind::kVerify && turn.accept < turn.tokens);
      note("an empty row", turn.tokens == 0);
      note("a snapshot inside a row", !turn.snapshots.empty() && turn.snapshots[0] % 64 != 0);
      note("a rounded prefill", turn.tokens > 64 && spec.geometry.state_dtype != DType::kF32);
      note("a shared read slot", read_slots.contains(row.initial.slot));
      read_slots.insert(row.initial.slot);
      used_slots.insert(row.initial.slot);
      row_kinds.insert(turn.kind);
    }
    note("all three kinds at once", row_kinds.size() == 3);
    note("thousands of rows", call.rows.size() > 2000);
  }
  const Geometry& geometry = spec.geometry;
  note("three heads to a key", geometry.heads == 3 * geometry.groups);
  note("many steps", spec.steps.size() > 12);
  note("far slots", spec.layout.far == Far::kSlots);
  return kinds;
}

TEST(Histories, ReachEveryKindOfRow) {
  std::set<std::string> kinds;
  for (const Spec& spec : draw_many({1 << 27, 0}, everything(), 3000)) {
    if (spec.has_scan()) kinds.merge(kinds_in(spec));
  }
  EXPECT_EQ(kinds.size(), 14) << testing::PrintToString(kinds);
}

TEST(Histories, ShrinkingEndsAtOneSmallRow) {
  for (Spec spec : draw_many({640 << 10, 40 << 10}, everything(), 30)) {
    int turns = 0;
    for (auto simpler = simpler_specs(spec); !simpler.empty(); simpler = simpler_specs(spec)) {
      spec = simpler.front();
      ASSERT_LT(++turns, 200) << spec_json(spec, true);
    }
    EXPECT_EQ(spec.steps.size(), 1);
    EXPECT_EQ(spec.out_channels(), 1);
  }
}

TEST(Histories, ABadFileIsRefusedByField) {
  const auto complaint = [](const std::string& geometry, const std::string& rows) -> std::string {
    try {
      parse_spec(R"({"version": 1, "operator": "gdn", "requests": [{}], "geometry": {)" + geometry +
                     R"(}, "steps": [{"rows": [)" + rows + "]}]}",
                 "a.json");
    } catch (const InputError& error) {
      return error.what();
    }
    return "";
  };
  const std::string small = R"("value_dim": 8)";
  const std::string decode = R"({"request": 0})";
  EXPECT_EQ(complaint(small, decode), "");
  EXPECT_EQ(complaint(small, R"({"request": 1})"),
            "a.json: steps[0].rows[0].request is 1, but there are 1 requests");
  EXPECT_THAT(complaint(small, decode + "," + decode),
              HasSubstr("rows[1].request already has a row"));
  EXPECT_THAT(complaint(small, R"({"request": 0, "kind": "verify", "accept": 2})"),
              HasSubstr("accept is 2; allowed: 0 to tokens"));
  EXPECT_THAT(complaint(small, R"({"request": 0, "snapshots": [1, 0]})"),
              HasSubstr("snapshots must ascend"));
  EXPECT_THAT(complaint(small + R"(, "heads": 3, "groups": 2)", decode),
              HasSubstr("geometry.groups is 2"));
  EXPECT_THAT(complaint(R"("value_dim": 128, "heads": 256)",
                        R"({"request": 0, "kind": "prefill", "tokens": 100000})"),
              HasSubstr("allowed: up to 1073741824"));
}

}  // namespace
}  // namespace samebits::harness::recurrent
