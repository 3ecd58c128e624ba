// Every property must catch a planted fault, and the finding must minimise and replay.
#include <fmt/core.h>

#include "properties/format/files.h"
#include "properties/topk/spec.h"
#include "tests/support/program.h"

namespace samebits::test {
namespace {

using testing::HasSubstr;

struct Planted {
  const char* fault;
  const char* property;
  const char* kind;
  /// The smallest case that shows the fault is no larger than this.
  int rows;
  int width;
  const char* op = "topk_decode";
};

constexpr auto kPlanted = std::to_array<Planted>({
    {"crashes", "live", "died of SIGABRT", 1, 30001},
    {"exits", "live", "exited with status 0", 1, 30001},
    {"unordered", "oracle", "differ from the oracle's", 1, 2},
    {"drops_the_tail", "accuracy", "a higher score is left out", 1, 8192},
    {"repeats_an_index", "accuracy", "an index is repeated", 1, 2},
    {"writes_past_the_row", "frame", "near out", 1, 0},
    {"writes_to_an_input", "frame", "near seq_lens", 1, 0},
    {"overruns_the_workspace", "frame", "near workspace", 1, 0},
    {"skips_the_padding", "poison", "dead memory", 1, 0},
    {"needs_a_clean_workspace", "poison", "dead memory", 1, 2},
    {"every_third_call", "repeat", "reruns disagree", 1, 0},
    {"width_as_stride", "layout", "depends on the layout", 2, 16},
    {"offsets_wrap", "layout", "depends on the layout", 5, 16},
    {"depends_on_batch_size", "alone", "rest of the batch", 4, 2},
    {"reuses_the_last_token", "split", "where a prompt is cut", 3, 16, "topk_prefill"},
    {"drafts_see_the_future", "verify", "differs from a plain decode", 2, 16},
    {"trusts_hints", "hint", "the engine or the hints", 1, 2},
    {"ignores_the_page_stride", "extras", "out does not follow", 1, 1},
    {"lengths_read_at_capture", "graph", "graph replay differs", 1, 1},
    {"always_radix", "route", "planned kernel did not run", 1, 0},
    {"silent_fallback", "route", "fallback is not reported", 1, 0},
    {"refuses_odd_widths", "route", "within the contract was refused", 1, 1},
    {"accepts_ratio_zero", "reject", "bad arguments were accepted", 1, 0},
    {"vague_refusals", "reject", "does not name the field", 1, 0},
    {"never_sets_status", "reject", "status word is wrong", 1, 0, "topk_prefill"},
});

class PlantedFault : public testing::TestWithParam<Planted> {};

TEST_P(PlantedFault, IsCaughtMinimisedAndReplayed) {
  const auto& [fault, property, kind, rows, width, op] = GetParam();
  const Scratch scratch;
  const std::string minimised = scratch.catch_planted(fault, op, property, kind);
  ASSERT_FALSE(minimised.empty());
  const auto spec = harness::topk::parse_spec(minimised, "the finding", {});
  EXPECT_EQ(spec.steps.size(), 1) << minimised;
  EXPECT_LE(spec.rows_of(spec.steps[0]), rows) << minimised;
  EXPECT_LE(spec.geometry.width, width) << minimised;
}

INSTANTIATE_TEST_SUITE_P(Every, PlantedFault, testing::ValuesIn(kPlanted),
                         [](const auto& info) { return info.param.fault; });

TEST(PlantedFaults, CoverEveryProperty) {
  for (const harness::Property promised : harness::promisable_properties()) {
    if (promised == harness::Property::kDeferred) continue;  // Top-K has no log.
    const std::string_view property = harness::name_of(promised);
    EXPECT_NE(std::ranges::find(kPlanted, property, &Planted::property), kPlanted.end())
        << property;
  }
}

class Findings : public testing::Test {
 protected:
  Findings() {
    scratch_.write("cases/a-wide.json",
                   case_with(R"({"k": 8, "width": 40000})", R"({"length": 40000})"));
    scratch_.write("cases/b-narrow.json",
                   case_with(R"({"k": 8, "width": 100})", R"({"length": 100})"));
  }

  Scratch scratch_;
};

TEST_F(Findings, AHangIsOneFindingAndTheRunGoesOn) {
  const Outcome outcome = scratch_.run(faulty("hangs") + " replay cases --timeout 2 --jobs 1");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["kind"], "the call does not return");
  EXPECT_EQ(outcome.json["passes"][0]["checked"]["topk_decode"]["reject"], 1);
  EXPECT_THAT(outcome.text, HasSubstr("--timeout 2 cases/a-wide.json"));
}

TEST_F(Findings, ACrashShowsTheKernelAndWhatTheTargetPrinted) {
  const Outcome outcome = scratch_.run(faulty("crashes") + " replay cases");
  EXPECT_THAT(outcome.text, HasSubstr("last words"));
  EXPECT_EQ(outcome.json["findings"][0]["kernel"], "self_sampling/cluster");
}

TEST_F(Findings, AWorkerKilledFromOutsideIsNotBlamedOnTheTarget) {
  const Outcome outcome = scratch_.run(faulty("is_killed") + " replay cases");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.text, HasSubstr("killed from outside"));
}

TEST_F(Findings, SayWhatDifferedAndWhere) {
  scratch_.write("ramp.json",
                 case_with(R"({"k": 2, "width": 5})",
                           R"({"length": 0}, {"length": 4, "scores": {"pattern": "ramp"}})",
                           R"("steps": [{"batch": [0]}, {"batch": [1, 0], "advance": 1}])"));
  const Outcome outcome = scratch_.run(faulty("unordered") + " replay ramp.json");
  EXPECT_THAT(outcome.text,
              HasSubstr("topk_decode fails oracle: the indices differ from the oracle's\n"
                        "  request    1\n"
                        "  step       1\n"
                        "  element    out[0, 0], in a row of 5 scores (seed 0, token 0)\n"
                        "  expected   0x00000003 (3, whose score is 3 = 0x40400000)\n"
                        "  actual     0x00000004 (4, whose score is 4 = 0x40800000)\n"
                        "  kernel     self_sampling/block\n"
                        "  case       ramp.json\n"
                        "  replay     samebits replay --target "));
}

TEST_F(Findings, MinimizeLeavesItsInputsAlone) {
  const std::string before = scratch_.read("cases/a-wide.json");
  const Outcome outcome =
      scratch_.run(faulty("drops_the_tail") + " minimize cases --property oracle --out cases");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["minimised"], true);
  EXPECT_EQ(scratch_.read("cases/a-wide.json"), before);
  EXPECT_EQ(scratch_.run(faulty("drops_the_tail") + " replay cases --property oracle")
                .json["findings"]
                .size(),
            2);
}

TEST_F(Findings, OneThatNeedsEarlierCasesKeepsThem) {
  const Outcome outcome =
      scratch_.run(faulty("only_once_a_process") +
                   " check --op topk_decode --property oracle --cases 0 --jobs 1");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  EXPECT_THAT(scratch_.read(outcome.json["findings"][0]["case"]), HasSubstr("earlier"));
  EXPECT_EQ(scratch_.run(faulty("only_once_a_process") + " replay findings").code, 1);
}

TEST_F(Findings, OddNamesAndMessagesStayText) {
  const std::string options = R"sh( --junit junit.xml --out="-it's <a> \$(touch oops)")sh";
  const Outcome outcome = scratch_.run(faulty("vague_refusals") + " minimize cases" + options);
  ASSERT_EQ(outcome.code, 1) << outcome.text;
  const std::string replay = outcome.json["findings"][0]["replay"];
  EXPECT_EQ(scratch_.run(faulty("vague_refusals") + " info && " + replay).code, 1);
  EXPECT_FALSE(std::filesystem::exists(scratch_.path() / "oops"));
  const std::string xml = scratch_.read("junit.xml");
  EXPECT_THAT(xml, HasSubstr("failures=\"1\""));
  EXPECT_THAT(xml, HasSubstr("it's &lt;a&gt;"));
  EXPECT_THAT(xml, HasSubstr("bad \xEF\xBF\xBD input"));
}

TEST(NoFalseAlarm, OnAnotherTieRuleAndOrder) {
  const Scratch scratch;
  const std::string example = on_target(harness::resource("example.so"));
  const Outcome outcome = scratch.run(example + " check --cases 300");
  EXPECT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_GE(outcome.json["passes"][0]["checked"]["topk_prefill"]["accuracy"], 300);
  EXPECT_EQ(scratch.run(example + " check --property oracle").code, 3);
}

}  // namespace
}  // namespace samebits::test
