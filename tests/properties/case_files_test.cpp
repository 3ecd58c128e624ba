#include <boost/algorithm/string/replace.hpp>

#include "properties/case/case.h"
#include "properties/errors.h"
#include "properties/format/files.h"
#include "tests/support/program.h"

namespace samebits::test {
namespace {

using namespace harness;
using testing::HasSubstr;

constexpr const char* kGeometry = R"({"k": 8, "width": 100})";
constexpr const char* kRequest = R"({"length": 90})";

std::string meaning(const std::string& text) { return parse_case(text, "x.json", {})->json(); }

std::string complaint(const std::string& text) {
  try {
    return "accepted as " + meaning(text);
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(CaseFiles, SpellingChangesNothing) {
  const std::string clean = meaning(case_with(kGeometry, kRequest));
  EXPECT_EQ(meaning("\xEF\xBB\xBF{\r\n\t\"requests\":[{\"length\":9e1,\"copies\":1}],\r\n"
                    "\"geometry\":{\"width\":100.0,\"k\":8},\"operator\":\"topk_decode\","
                    "\"version\":1}\r\n\r\n"),
            clean);
}

TEST(CaseFiles, EveryTruncationIsRefused) {
  const std::string whole = case_with(kGeometry, kRequest);
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(complaint(whole.substr(0, size)), HasSubstr("x.json: not valid UTF-8 JSON"));
  }
  EXPECT_THAT(complaint(whole.substr(0, whole.find("100"))), HasSubstr("after field \"width\""));
}

TEST(CaseFiles, ANewerVersionIsRefusedBeforeItsFieldsAreJudged) {
  EXPECT_EQ(complaint(R"({"new": 1, "operator": "gdn2", "version": 2})"),
            "x.json: version is 2, from a newer samebits; this one reads up to 1");
}

TEST(CaseFiles, AComplaintNamesTheFieldItsValueAndWhatIsAllowed) {
  const std::vector<std::pair<std::string, std::string>> examples = {
      {"[]", "the top level is []; allowed: an object"},
      {"{}", "version is missing"},
      {R"({"version": 1, "operator": "topk"})",
       "operator is \"topk\"; allowed: topk_decode, topk_prefill"},
      {case_with(R"({"k": 8})", kRequest), "geometry.width is missing"},
      {case_with(R"({"k": 4097, "width": 1})", kRequest),
       "geometry.k is 4097; allowed: a whole number from 1 to 4096"},
      {case_with(R"({"k": "8", "width": 1})", kRequest), "geometry.k is \"8\"; allowed: a whole"},
      {case_with(R"({"k": 1.5, "width": 1})", kRequest), "geometry.k is 1.5; allowed: a whole"},
      {case_with(R"({"k": 1, "k": 2, "width": 1})", kRequest), "\"k\" appears twice"},
      {case_with(R"({"k": 1, "width": 1, "dtype": "fp32"})", kRequest),
       "geometry.dtype is \"fp32\"; allowed: f32, bf16, f16"},
      {case_with(kGeometry, ""), "requests has 0 entries; allowed: 1 to 65536"},
      {case_with(kGeometry, R"({"length": 1}, {"length": 1, "copy": 2})"),
       "requests[1].copy is not a field; allowed: seed, "},
      {case_with(kGeometry, R"({"length": 4294967297})"), "requests[0].length is 4294967297"},
      {case_with(kGeometry, R"({"length": 1, "start": 4})"),
       "requests[0].start is 4; allowed: 0 in decode"},
      {case_with(kGeometry, R"({"length": 1, "row": 0})"), "requests[0].row is 0; allowed"},
      {case_with(kGeometry, R"({"length": 1, "hints": {"pattern": "recorded"}})"),
       "requests[0].hints.pattern is recorded"},
      {case_with(kGeometry, R"({"length": 1, "scores": {"pattern": "ramp", "scale": 1e39}})"),
       "requests[0].scores.scale is 1e+39"},
      {case_with(kGeometry, kRequest, R"("steps": [{"batch": [1]}])"),
       "steps[0].batch is 1; allowed: requests 0 to 0"},
      {case_with(kGeometry, R"({"length": 2147483647})", R"("steps": [{"advance": 1}])"),
       "requests[0].length is 2147483648"},
      {boost::replace_all_copy(case_with(kGeometry, R"({"length": 90, "start": 11})"), "decode",
                               "prefill"),
       "requests[0].length is 90; allowed: at most 89"},
  };
  for (const auto& [text, expected] : examples)
    EXPECT_THAT(complaint(text), HasSubstr("x.json: " + expected));
}

TEST(CaseFiles, OversizedOnesAreRefused) {
  EXPECT_THAT(
      complaint(case_with(R"({"k": 8, "width": 4194304})", R"({"length": 1, "copies": 256})")),
      HasSubstr("allowed: at most 1073741824"));
  EXPECT_THAT(complaint(case_with(kGeometry, R"({"length": 1, "copies": 65536}, {"length": 1})")),
              HasSubstr("steps[0] has 65537 rows"));
  EXPECT_THAT(complaint(case_with(kGeometry, R"({"length": 1, "copies": 4})",
                                  R"("layout": {"out": {"row_gap": 4e9}})")),
              HasSubstr("layout.out spans"));
  EXPECT_THAT(complaint(std::string(100'000, '[')), HasSubstr("nested more than 16 levels"));

  const Scratch scratch;
  scratch.write("big.json", std::string(kMaxCaseBytes + 1, ' '));
  const Outcome outcome = scratch.run(sound() + " replay big.json");
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.text,
              HasSubstr("big.json: the file has 8388609 bytes; allowed: at most 8388608"));
}

TEST(CaseFiles, SavingKeepsEveryField) {
  const Scratch scratch;
  for (const auto& file : case_files({SAMEBITS_SOURCE_DIR "/tests/formats/v1/decode.json",
                                      SAMEBITS_SOURCE_DIR "/tests/formats/v1/history.json",
                                      SAMEBITS_SOURCE_DIR "/tests/formats/v1/prefill.json"})) {
    load_case(file)->save(scratch.path() / "copy.json");
    EXPECT_EQ(nlohmann::json::parse(scratch.read("copy.json")),
              nlohmann::json::parse(read_file(file, kMaxCaseBytes)));
  }
}

}  // namespace
}  // namespace samebits::test
