// Every property of the recurrent operators must catch a planted fault.
#include "properties/format/files.h"
#include "properties/recurrent/spec.h"
#include "tests/support/program.h"

namespace samebits::test {
namespace {

struct Planted {
  const char* fault;
  const char* op;
  const char* property;
  const char* kind;
  int rows;  ///< The smallest case that shows the fault has no more than this, over all its steps.
};

constexpr auto kPlanted = std::to_array<Planted>({
    {"decode_joins_the_prefill", "gdn_layer", "alone", "rest of the batch", 2},
    {"resets_in_a_launch_of_its_own", "gdn", "route", "extra launches", 1},
    {"needs_a_listed_head_ratio", "mamba2", "route", "takes the slow path", 1},
    {"chosen_for_hopper_at_load", "gdn", "live", "died of SIGABRT", 1},
    {"last_bit_off", "conv1d", "oracle", "output differs from the oracle's", 1},
    {"epsilon_too_large", "gated_norm", "accuracy", "output is outside the error budget", 4},
    {"ignores_dt_bias", "mamba2_layer", "accuracy", "outside the error budget", 1},
    {"state_held_in_bf16", "mamba2", "accuracy", "a state is outside the error budget", 1},
    {"rounds_on_the_calls_grid", "gdn", "split", "where a prompt is cut", 1},
    {"verifies_as_a_prefill", "mamba2", "verify", "differs from plain decodes", 1},
    {"ignores_the_conv_offset", "conv1d", "verify", "differs from plain decodes", 2},
    {"long_row_kernel_differs", "gdn", "hint", "depends on longest_row", 1},
    {"never_flushes", "mamba2", "deferred", "a log changes the result", 2},
    {"never_resets", "mamba2_layer", "poison", "dead memory", 1},
    {"pad_slot_is_live", "gdn", "frame", "near state", 1},
    {"assumes_a_compact_q", "gdn", "layout", "depends on the layout", 2},
    {"slot_offsets_wrap", "gdn", "layout", "depends on the layout", 3},
    {"every_third_step", "mamba2", "repeat", "reruns disagree", 3},
    {"slots_read_at_capture", "gdn_layer", "graph", "graph replay differs", 1},
    {"rewrites_bad_slots", "gdn", "reject", "near read_slots", 1},
    {"never_sets_status", "mamba2", "reject", "status word is wrong", 1},
    {"vague_refusals", "gated_norm", "reject", "does not name the field", 1},
});

class PlantedRecurrentFault : public testing::TestWithParam<Planted> {};

TEST_P(PlantedRecurrentFault, IsCaughtMinimisedAndReplayed) {
  const auto& [fault, op, property, kind, most_rows] = GetParam();
  const std::string minimised = Scratch().catch_planted(fault, op, property, kind);
  ASSERT_FALSE(minimised.empty());
  const auto spec = harness::recurrent::parse_spec(minimised, "the finding");
  int rows = 0;
  for (const auto& step : spec.steps) {
    for (const auto& row : step.rows) rows += spec.copies_of(row);
  }
  EXPECT_LE(rows, most_rows) << minimised;
  EXPECT_LE(spec.out_channels(), 32) << minimised;
}

INSTANTIATE_TEST_SUITE_P(Every, PlantedRecurrentFault, testing::ValuesIn(kPlanted),
                         [](const auto& info) { return info.param.fault; });

TEST(PlantedRecurrentFaults, CoverEveryProperty) {
  for (const harness::Property promised : harness::promisable_properties()) {
    if (promised == harness::Property::kExtras) continue;  // It is top-K's alone.
    const std::string_view property = harness::name_of(promised);
    EXPECT_NE(std::ranges::find(kPlanted, property, &Planted::property), kPlanted.end())
        << property;
  }
}

TEST(NoFalseAlarm, OnAnotherOrderOfOperations) {
  const Outcome outcome =
      Scratch().run(on_target(harness::resource("gdn_example.so")) + " check --cases 300");
  EXPECT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_GE(outcome.json["passes"][0]["checked"]["gdn"]["accuracy"], 250);
}

}  // namespace
}  // namespace samebits::test
