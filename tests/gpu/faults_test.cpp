// Faults that only a real device has.
#include "tests/support/machine.h"
#include "tests/support/program.h"

namespace samebits::test {
namespace {

using testing::HasSubstr;

class GpuFaults : public OnMachine {
 protected:
  Outcome replay(const std::string& fault, const std::string& arguments) {
    scratch_.write("wide.json",
                   case_with(R"({"k": 8, "width": 40000})", R"({"length": 40000, "copies": 2})"));
    scratch_.write("narrow.json", case_with(R"({"k": 8, "width": 100})", R"({"length": 100})"));
    return scratch_.run(faulty(fault, "cuda") + " " + arguments + " wide.json narrow.json");
  }

  Scratch scratch_;
};

TEST_F(GpuFaults, ADeadContextIsOneFindingAndTheRunGoesOn) {
  const Outcome outcome = replay("wild_stride", "replay");
  ASSERT_EQ(outcome.code, 1) << outcome.text;
  ASSERT_EQ(outcome.json["findings"].size(), 1);
  EXPECT_EQ(outcome.json["findings"][0]["property"], "live");
  EXPECT_THAT(outcome.text, HasSubstr("cudaErrorIllegalAddress"));
  EXPECT_EQ(outcome.json["passes"][0]["checked"]["topk_decode"]["reject"], 1);
}

TEST_F(GpuFaults, ACampaignTracesADeadContextToItsCase) {
  scratch_.write("seeds/narrow.json", case_with(R"({"k": 8, "width": 100})", R"({"length": 100})"));
  scratch_.write("seeds/wide.json",
                 case_with(R"({"k": 8, "width": 30001})", R"({"length": 9, "copies": 2})"));
  const Outcome outcome = scratch_.run(
      faulty("wild_stride", "cuda") +
      " fuzz --seeds seeds --op topk_decode --property live --seed 1 --jobs 2 --fail-fast");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["kind"], "device fault");
  EXPECT_EQ(outcome.json["findings"][0]["failed_replays"], outcome.json["findings"][0]["replays"]);
}

TEST_F(GpuFaults, ArgumentsThatChangeAfterCaptureShowInRealGraphs) {
  const Outcome outcome = replay("narrow_under_capture", "minimize --property graph");
  ASSERT_EQ(outcome.code, 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["property"], "graph");
  EXPECT_EQ(outcome.json["findings"][0]["minimised"], true);
}

TEST_F(GpuFaults, BenchGivesAWrongAnswerNoTime) {
  const Outcome outcome = replay("narrow_under_capture", "bench");
  ASSERT_EQ(outcome.code, 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["property"], "accuracy");
  EXPECT_EQ(outcome.json["timings"].size(), 0);
}

}  // namespace
}  // namespace samebits::test
