#include "tests/support/program.h"

namespace samebits::test {
namespace {

using testing::HasSubstr;

class Usage : public testing::Test {
 protected:
  Usage() {
    scratch_.write("case.json", case_with(R"({"k": 8, "width": 100})", R"({"length": 100})"));
  }

  void expect(const std::string& command, int code, const std::string& text) const {
    const Outcome outcome = scratch_.run(command);
    EXPECT_EQ(outcome.code, code) << command << "\n" << outcome.text;
    EXPECT_THAT(outcome.text, HasSubstr(text)) << command;
  }

  Scratch scratch_;
};

TEST_F(Usage, EveryCommandHasHelp) {
  for (const std::string command : {"check", "replay", "minimize", "bench", "info"}) {
    expect("samebits --help", 0, "  " + command);
    expect("samebits " + command + " --help", 0, "Usage: samebits " + command);
  }
}

TEST_F(Usage, MistakesExitWithTwoAndSayWhatIsAllowed) {
  expect("samebits", 2, "no command");
  expect("samebits chekc", 2, "there is no command \"chekc\"");
  expect("samebits check --prop oracle", 2, "--prop");
  expect("samebits check --property orcale", 2, "allowed: live, oracle");
  expect("samebits check --op topk", 2, "allowed: topk_decode, topk_prefill");
  expect("samebits check --seed=-1", 2, "--seed is -1");
  expect("samebits check --time soon", 2, "--time");
  expect("samebits check --time nan", 2, "--time is nan");
  expect("samebits check case.json", 2, "samebits replay");
  expect("samebits check --target missing.so", 2, "missing.so");
  expect("samebits check --target case.json", 2, "cannot load the target");
  expect("samebits replay", 2, "needs a case file");
  expect("samebits replay missing.json", 2, "missing.json: No such file");
  expect("samebits replay case.json --json case.json", 2, "both a case and a report");
  expect("samebits bench --target emulator", 2, "not on a GPU");
}

TEST_F(Usage, AnUnknownProfileNamesItsFile) {
  scratch_.write("odd.json", case_with(R"({"k": 1, "width": 1})", R"({"length": 1})",
                                       R"("machine": {"profile": "h99"})"));
  expect(sound() + " replay odd.json", 2, "odd.json: machine.profile is \"h99\"; allowed: h100, ");
}

TEST_F(Usage, ARunThatCheckedNothingExitsWithThree) {
  expect(sound() + " check --time 0", 3, "NOTHING WAS CHECKED");
  expect(sound() + " replay case.json --property split", 3, "NOTHING WAS CHECKED");
  expect(sound() + " replay case.json --op topk_prefill --junit junit.xml", 3,
         "NOTHING WAS CHECKED");
  EXPECT_THAT(scratch_.read("junit.xml"), HasSubstr("errors=\"1\""));
  expect("mkdir empty && samebits replay empty", 3, "holds no .json file");
}

TEST_F(Usage, AMissingGpuIsAnErrorOnlyWhenAskedFor) {
  expect("CUDA_VISIBLE_DEVICES= samebits check --target cuda", 3, "samebits: ");
  expect("CUDA_VISIBLE_DEVICES= samebits replay case.json", 0, "PASSED on emulator");
}

TEST_F(Usage, AReportThatCannotBeWrittenStopsTheRun) {
  expect("samebits check --target emulator --json case.json/report", 3,
         "cannot write case.json/report");
}

TEST_F(Usage, APassingRunReportsAndLeavesNothingBehind) {
  const Outcome outcome =
      scratch_.run(sound() + " check --op topk_prefill --property oracle,frame --cases 5");
  ASSERT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_EQ(outcome.json["target"], "emulator");
  EXPECT_EQ(outcome.json["passes"][0]["sources"]["generated with seed 1"], 5);
  EXPECT_EQ(outcome.json["passes"][0]["checked"]["topk_prefill"],
            harness::Json({{"oracle", outcome.json["cases"]}, {"frame", outcome.json["cases"]}}));
  EXPECT_THAT(outcome.json["probes_missed"], testing::Contains("topk.window.bad"));
  EXPECT_THAT(outcome.json["probes_missed"], testing::Not(testing::Contains("topk.window.decode")));
  EXPECT_THAT(outcome.text, testing::Not(HasSubstr("\033")));
  EXPECT_FALSE(std::filesystem::exists(scratch_.path() / "findings"));
}

TEST_F(Usage, AReportAmongTheCasesIsPassedOver) {
  expect(
      "samebits replay . --target emulator --json old.json && samebits replay . --target emulator",
      0, "1 from files");
  expect("samebits replay old.json", 2, "old.json: version is missing");
}

TEST_F(Usage, ATerminalSeesProgress) {
  expect("script -qec 'samebits replay case.json --target emulator' /dev/null", 0,
         "1 cases checked");
}

TEST_F(Usage, AnotherCorpusTakesThePlaceOfOursAndFailFastStopsAtItsFirstFinding) {
  scratch_.write("mine/a.json", case_with(R"({"k": 2, "width": 5})", R"({"length": 5})"));
  const Outcome outcome = scratch_.run(
      faulty("unordered") + " check --op topk_decode --corpus mine --fail-fast --jobs 1");
  EXPECT_EQ(outcome.code, 1) << outcome.text;
  EXPECT_EQ(outcome.json["cases"], 1);
  EXPECT_EQ(outcome.json["findings"].size(), 1);
  EXPECT_EQ(scratch_.run(sound() + " check --corpus missing").code, 2);
}

// The sanitizer runs are limited to these cases.
TEST_F(Usage, ThePathCorpusReachesEveryProbeInsideTheKernel) {
  const Outcome outcome =
      scratch_.run(sound() + " replay '" SAMEBITS_SOURCE_DIR "'/corpus/*/paths");
  ASSERT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_THAT(outcome.json["probes_missed"].get<std::vector<std::string>>(),
              testing::Each(testing::HasSubstr(".plan.")));
}

TEST_F(Usage, CasesOfEveryReleasedFormatStillPass) {
  expect(sound() + " replay '" SAMEBITS_SOURCE_DIR "/tests/formats'", 0, "5 from files");
}

}  // namespace
}  // namespace samebits::test
