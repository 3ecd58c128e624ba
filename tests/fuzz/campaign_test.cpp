// `samebits fuzz` and `samebits report`, as a user runs them.
#include <fmt/core.h>

#include <algorithm>

#include "properties/case/case.h"
#include "properties/format/files.h"
#include "tests/support/program.h"

namespace samebits::test {
namespace {

namespace fs = std::filesystem;
using harness::Json;
using testing::HasSubstr;
using testing::Not;

/// The plain example target is quick, which leaves these tests' time to the campaign itself.
std::string with_fault(const std::string& fault) {
  return fmt::format("export FAULT={} SOUND_TARGET='{}'; {}", fault,
                     harness::resource("example.so").string(),
                     on_target(harness::resource("faulty.so")));
}

class Campaign : public testing::Test {
 protected:
  Campaign() { fs::create_directory(scratch_.path() / "seeds"); }

  void add_seed(const std::string& name, int k, int width) const {
    scratch_.write(
        "seeds/" + name + ".json",
        fmt::format(
            R"({{"version": 1, "operator": "topk_prefill", "geometry": {{"k": {0}, "width": {1}}}, "requests": [{{"length": {1}}}]}})",
            k, width));
  }

  static std::string command(const std::string& start, const std::string& options) {
    return fmt::format("{} fuzz --seeds seeds --seed 1 {}", start, options);
  }
  [[nodiscard]] Outcome fuzz(const std::string& fault, const std::string& options) const {
    return scratch_.run(command(with_fault(fault), "--op topk_prefill " + options));
  }
  /// Runs `meanwhile` once the shard has published cases, with its process in $shard.
  [[nodiscard]] Outcome interrupt(const std::string& options, const std::string& meanwhile) const {
    return scratch_.run(fmt::format(
        "{} & shard=$!; until ls campaign/corpus/*.json >/dev/null 2>&1; do sleep 0.1; done; {}; "
        "wait $shard",
        command("samebits", "--target emulator --op conv1d --json report " + options), meanwhile));
  }

  [[nodiscard]] Json record() const {
    return Json::parse(
        scratch_.read(fs::directory_iterator(scratch_.path() / "campaign/shards")->path()));
  }
  [[nodiscard]] size_t cases_in(const std::string& folder) const {
    return harness::case_files({scratch_.path() / folder}).size();
  }

  void know(const Json& finding) const {
    const Json entry = {{"operator", finding["operator"]},
                        {"property", finding["property"]},
                        {"kind", finding["kind"]},
                        {"link", "https://example.org/7"},
                        {"case", finding["case"]}};
    scratch_.write("known.json", Json{{"known", Json::array({entry})}}.dump());
  }

  Scratch scratch_;
};

TEST_F(Campaign, GrowsACorpusThatReplaysAndCanBeCovered) {
  const Outcome outcome = scratch_.run(command(sound(), "--op conv1d --time 6"));
  ASSERT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_GT(outcome.json["passes"][0]["sources"].value("bred from the corpus", 0), 0);
  EXPECT_GT(cases_in("campaign/corpus"), 5);

  ASSERT_EQ(scratch_.run("mkdir all && cp -r campaign/corpus all/a && cp -r all/a all/b").code, 0);
  const Outcome all = scratch_.run(sound() + " minimize --cover all --property live --out few");
  ASSERT_EQ(all.code, 0) << all.text;
  EXPECT_LE(cases_in("few"), cases_in("campaign/corpus"));
  EXPECT_EQ(scratch_.run(sound() + " replay few --property live").json["probes_missed"],
            all.json["probes_missed"]);
  EXPECT_EQ(scratch_.run(sound() + " minimize --cover all --out few").code, 2);
}

TEST_F(Campaign, AddsNothingToAFullCorpus) {
  ASSERT_EQ(scratch_.run(command(sound(), "--op conv1d --time 2 --disk 0")).code, 0);
  EXPECT_EQ(cases_in("campaign/corpus"), 0);
}

TEST_F(Campaign, GivesEachFaultOnceWithItsBoundary) {
  add_seed("wide", 8, 40000);
  add_seed("wider", 9, 50000);
  const Outcome outcome = fuzz("wrong_past_16384", "--property accuracy --time 1");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  const Json& finding = outcome.json["findings"][0];
  EXPECT_GE(finding["occurrences"], 2);
  EXPECT_EQ(finding["boundary"], "geometry.width: 16384 passes, 16385 fails");
  EXPECT_EQ(finding["failed_replays"], finding["replays"]);
  EXPECT_EQ(cases_in("campaign/findings"), 1);
  EXPECT_EQ(scratch_.run(with_fault("wrong_past_16384") + " replay campaign/findings").code, 1);
  EXPECT_EQ(scratch_.run(with_fault("wrong_past_16384") + " replay campaign/passing").code, 0);
}

TEST_F(Campaign, MeasuresAFlakeAndStillMinimisesIt) {
  const Outcome outcome = fuzz("wrong_half_the_time", "--property accuracy --time 60 --fail-fast");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  const Json& finding = outcome.json["findings"][0];
  EXPECT_EQ(finding["minimised"], true);
  EXPECT_GT(finding["failed_replays"], 0);
  EXPECT_LT(finding["failed_replays"], finding["replays"]);
}

TEST_F(Campaign, KeepsTheEarlierCaseThatAFindingNeeds) {
  add_seed("a", 3, 100);
  add_seed("b", 8, 40000);
  add_seed("c", 4, 100);
  add_seed("d", 7, 100);
  const std::string fault = "wrong_after_a_wide_call";
  const Outcome outcome = fuzz(fault, "--property accuracy --time 60 --fail-fast --jobs 1");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  const Json saved = Json::parse(scratch_.read(outcome.json["findings"][0]["case"]));
  ASSERT_EQ(saved["earlier"].size(), 1) << saved;
  EXPECT_EQ(saved["earlier"][0]["geometry"]["width"], 16385);
  EXPECT_EQ(scratch_.run(with_fault(fault) + " replay campaign/findings").code, 1);
}

struct Death {
  const char* fault;
  const char* kind;
  const char* limit;
};
// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name.
void PrintTo(const Death& death, std::ostream* out) { *out << death.fault; }

class Deaths : public Campaign, public testing::WithParamInterface<Death> {};

TEST_P(Deaths, AreOneFindingAndTheirCaseIsNotRunAgain) {
  add_seed("wide", 8, 40000);
  const std::string options = fmt::format("--property live --time 3 --jobs 1 {}", GetParam().limit);
  const Outcome outcome = fuzz(GetParam().fault, options);
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["kind"], GetParam().kind);
  EXPECT_GT(outcome.json["passes"][0]["sources"].value("generated", 0), 0);
  EXPECT_EQ(fuzz(GetParam().fault, options).json["passes"][0]["sources"]["from the seeds"], 1);
}

INSTANTIATE_TEST_SUITE_P(
    , Deaths,
    testing::Values(Death{"crashes", "the worker died of SIGABRT", ""},
                    Death{"hangs", "the call does not return", "--timeout 0.3"},
                    Death{"takes_all_memory", "the call outgrows the memory cap", "--memory 100"}),
    testing::PrintToStringParamName());

TEST_F(Campaign, BlamesNoBystanderInASharedProcess) {
  const Outcome outcome =
      scratch_.run(command("export SHARES_PROCESS=1; " + with_fault("crashes_beside_others"),
                           "--property live --time 3 --jobs 6"));
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["boundary"], "geometry.width: 16384 passes, 16385 fails");
  EXPECT_EQ(outcome.json["findings"][0]["failed_replays"], outcome.json["findings"][0]["replays"]);
  EXPECT_THAT(record()["other_seconds"].dump(), HasSubstr("tracing faults"));
}

TEST_F(Campaign, ReplacesAWorkerThatLeaks) {
  static_cast<void>(fuzz("leaks", "--property live --time 5 --memory 40 --jobs 1"));
  EXPECT_THAT(record()["events"].dump(), HasSubstr("outgrew the memory cap"));
}

TEST_F(Campaign, ASickDeviceIsNoFinding) {
  add_seed("wide", 8, 40000);
  const Outcome outcome = fuzz("outlives_a_sick_device", "--time 60 --jobs 1");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.text, HasSubstr("broke: the device fell off the bus"));
  EXPECT_EQ(cases_in("campaign/findings"), 0);
}

TEST_F(Campaign, GoesOnAfterAWorkerIsKilledFromOutside) {
  const Outcome outcome = interrupt("--time 4", "pkill -KILL -P $shard -f ' worker '");
  EXPECT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_THAT(record()["events"].dump(), HasSubstr("killed from outside"));
}

TEST_F(Campaign, SavesOnSigtermAndResumesWithTheTimeThatIsLeft) {
  const Outcome stopped = interrupt("--time 600", "kill $shard");
  EXPECT_EQ(stopped.code, 3) << stopped.text;
  EXPECT_EQ(record()["status"], "stopped");
  EXPECT_GT(stopped.json["cases"], 0);
  // It has had more than this already.
  const Outcome resumed = scratch_.run(command(sound(), "--op conv1d --time 0.01"));
  EXPECT_EQ(resumed.code, 0) << resumed.text;
  EXPECT_GE(resumed.json["cases"], stopped.json["cases"]);
  EXPECT_THAT(record(),
              Not(testing::Truly([](const Json& json) { return json.contains("round_started"); })));
}

TEST_F(Campaign, LeavesWholeFilesOnSigkillAndRerunsWhatWasRunning) {
  EXPECT_EQ(interrupt("--time 600 --jobs 4", "kill -KILL $shard").code, 137);
  EXPECT_EQ(scratch_.run("samebits report").code, 3);
  const Outcome resumed = scratch_.run(command(sound(), "--op conv1d --time 3"));
  EXPECT_EQ(resumed.code, 0) << resumed.text;
  EXPECT_THAT(resumed.text, HasSubstr("left running by a killed shard"));
}

TEST_F(Campaign, SetsAsideACaseThatWasRunningAtTwoDeaths) {
  add_seed("wide", 8, 40000);
  scratch_.write("campaign/.running/emulator-0-of-1/again-0.json",
                 scratch_.read("seeds/wide.json"));
  const Outcome outcome = scratch_.run(command(sound(), "--op topk_prefill --time 1"));
  EXPECT_EQ(cases_in("campaign/set-aside"), 1);
  EXPECT_THAT(outcome.text, Not(HasSubstr("from the seeds")));
}

TEST_F(Campaign, LeavesWholeFilesWhenWritesFailAndThenResumes) {
  ASSERT_EQ(scratch_.run(command(sound(), "--time 2")).code, 0);
  const int64_t cases = record()["totals"]["cases"];
  // The record is longer than this, so each write of it stops part way, as on a full disk.
  const Outcome failed = scratch_.run("ulimit -f 12; " + command(sound(), "--time 2"));
  EXPECT_EQ(failed.code, 3);
  EXPECT_THAT(failed.text, HasSubstr("cannot write campaign/shards"));
  EXPECT_EQ(record()["totals"]["cases"], cases);
  EXPECT_GT(scratch_.run(command(sound(), "--time 1")).json["cases"], cases);
}

TEST_F(Campaign, RefusesToRunOneShardTwice) {
  const Outcome outcome = interrupt("", command("samebits", "--target emulator") + "; kill $shard");
  EXPECT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_THAT(outcome.text, HasSubstr("already running"));
}

TEST_F(Campaign, ReportMergesShardsAndNamesThoseThatAreMissing) {
  int64_t occurrences = 0;
  for (const char* shard : {"0/3", "2/3"}) {
    const Outcome outcome =
        fuzz("wrong_past_16384",
             fmt::format("--property accuracy --time 60 --fail-fast --shard {}", shard));
    occurrences += outcome.json["findings"][0]["occurrences"].get<int64_t>();
  }
  EXPECT_EQ(cases_in("campaign/findings"), 1);
  const Outcome merged = scratch_.run("mv campaign moved && samebits report moved --json report");
  ASSERT_EQ(merged.json["findings"].size(), 1) << merged.text;
  EXPECT_EQ(merged.json["findings"][0]["occurrences"], occurrences);
  EXPECT_THAT(scratch_.read("moved/report.html"), HasSubstr("shard 1/3 is missing"));

  know(merged.json["findings"][0]);
  EXPECT_EQ(scratch_.run("samebits report moved --known known.json").code, 3);
  EXPECT_THAT(scratch_.read("moved/report.html"), HasSubstr("Known findings: 1"));
}

TEST_F(Campaign, AKnownFindingPassesTheGateUntilItIsFixed) {
  const std::string options = "--property accuracy --time 1";
  add_seed("wide", 8, 40000);
  know(fuzz("wrong_past_16384", options).json["findings"][0]);
  const std::string gate =
      " check --op topk_prefill --property accuracy --corpus seeds --cases 3 --known known.json";
  EXPECT_EQ(fuzz("wrong_past_16384", options + " --known known.json").code, 0);
  const Outcome green = scratch_.run(with_fault("wrong_past_16384") + gate);
  EXPECT_EQ(green.code, 0) << green.text;
  EXPECT_EQ(green.json["known"][0]["link"], "https://example.org/7");

  const Outcome red = scratch_.run(with_fault("none") + gate + " --junit junit.xml");
  EXPECT_EQ(red.code, 1) << red.text;
  EXPECT_EQ(red.json["fixed"].size(), 1);
  EXPECT_THAT(scratch_.read("junit.xml"), HasSubstr("failures=\"1\""));
  EXPECT_EQ(fuzz("none", options + " --known known.json").code, 1);
  EXPECT_EQ(fuzz("none", options).code, 0);
  EXPECT_THAT(scratch_.read("campaign/report.html"), HasSubstr("Fixed findings: 1"));
}

TEST_F(Campaign, RefusesBadInputByName) {
  for (const char* shard : {"2/2", "1", "-1/2", "0/2x"}) {
    EXPECT_THAT(scratch_.run(fmt::format("samebits fuzz --shard={}", shard)).text,
                HasSubstr("--shard is"));
  }
  scratch_.write(
      "known.json",
      R"({"known": [{"operator": "gdn", "property": "live", "kind": "", "case": "a.json", "link": "javascript:1"}]})");
  EXPECT_THAT(scratch_.run("samebits fuzz --known known.json").text, HasSubstr("known[0].link"));
  EXPECT_EQ(scratch_.run("samebits report nowhere").code, 3);
}

TEST_F(Campaign, OpensAFolderOfFormatOne) {
  const Outcome outcome = scratch_.run("samebits report " SAMEBITS_SOURCE_DIR
                                       "/tests/formats/v1/campaign --html page.html --json report");
  ASSERT_EQ(outcome.json["findings"].size(), 1) << outcome.text;
  EXPECT_EQ(outcome.json["findings"][0]["boundary"], "geometry.width: 16384 passes, 16385 fails");
}

}  // namespace
}  // namespace samebits::test
