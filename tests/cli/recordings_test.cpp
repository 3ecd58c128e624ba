// Cases that name a safetensors file of real logits.
#include <numeric>
#include <ranges>

#include "properties/format/safetensors.h"
#include "tests/support/program.h"
#include "tests/support/scores.h"

namespace samebits::test {
namespace {

using harness::StoredTensor;
using testing::HasSubstr;

constexpr int kRows = 6;
constexpr int kWidth = 6000;

template <class T>
StoredTensor stored(const std::string& dtype, std::vector<int64_t> shape,
                    const std::vector<T>& values) {
  return {dtype, std::move(shape), std::as_bytes(std::span(values))};
}

class Recordings : public testing::Test {
 protected:
  /// Falling scores, but for one late winner in row 3.
  Recordings() {
    std::ranges::iota(logits_ | std::views::reverse, 0);
    logits_[3 * kWidth + 5000] = 1e9F;
    save({{"seq_lens", stored("I64", {3}, lengths_)}, {"hints", stored("I32", {3, 4}, hints_)}});
  }

  void save(std::map<std::string, StoredTensor> tensors, const std::string& op = "topk_decode") {
    tensors.try_emplace("logits", stored("F32", {kRows, kWidth}, logits_));
    write_safetensors(scratch_.path() / "in/real.safetensors", tensors);
    scratch_.write("in/real.json", R"({"version": 1, "operator": ")" + op +
                                       R"(", "tensors": "real.safetensors", )" +
                                       R"("geometry": {"k": 4)" +
                                       (op == "topk_decode" ? R"(, "next_n": 2}})" : "}}"));
  }

  void expect_refusal(const std::string& text) const {
    const Outcome outcome = scratch_.run(sound() + " replay in");
    EXPECT_EQ(outcome.code, 2);
    EXPECT_THAT(outcome.text, testing::AllOf(HasSubstr("in/real.json: tensors"), HasSubstr(text)));
  }

  Scratch scratch_;
  std::vector<float> logits_ = std::vector<float>(size_t{kRows} * kWidth);
  std::vector<int64_t> lengths_ = {kWidth, kWidth, 3};
  std::vector<int32_t> hints_ = std::vector<int32_t>(12, 7);
};

TEST_F(Recordings, DecodeGetsEveryProperty) {
  const Outcome outcome = scratch_.run(sound() + " replay in/real.json");
  ASSERT_EQ(outcome.code, 0) << outcome.text;
  EXPECT_EQ(outcome.json["passes"][0]["checked"]["topk_decode"].size(), 13);
}

TEST_F(Recordings, PrefillWindowsHoldTheRecordedScores) {
  const std::vector<int32_t> starts = {0, 1, 9, 4999, 7, 0};
  const std::vector<int32_t> ends = {kWidth, 2, 3, 5002, 900, 0};
  save({{"row_starts", stored("I32", {kRows}, starts)}, {"row_ends", stored("I32", {kRows}, ends)}},
       "topk_prefill");
  EXPECT_EQ(scratch_.run(sound() + " replay in").code, 0);
  const auto spec =
      harness::topk::parse_spec(scratch_.read("in/real.json"), "", scratch_.path() / "in");
  EXPECT_THAT(test::scores_of(spec, batches_of(spec)[0].rows[3]),
              testing::ElementsAre(13000, 1e9F, 12998));
}

TEST_F(Recordings, AFindingTakesJustItsRowsAlong) {
  const Outcome outcome =
      scratch_.run(faulty("drops_the_tail") + " minimize in --property accuracy");
  ASSERT_EQ(outcome.code, 1) << outcome.text;
  const std::filesystem::path file = outcome.json["findings"][0]["case"];
  const harness::Safetensors kept(scratch_.path() / harness::tensors_beside(file));
  EXPECT_THAT(kept.get("logits", {"F32"}).shape, testing::ElementsAre(1, 5001));
  EXPECT_EQ(
      scratch_.run("rm -r in && mv findings moved && " + faulty("drops_the_tail") + " replay moved")
          .code,
      1);
}

TEST_F(Recordings, AGeometryThatContradictsTheFileIsRefused) {
  const std::string tensors = R"("tensors": "real.safetensors")";
  scratch_.write("in/real.json", case_with(R"({"k": 4, "dtype": "bf16"})", "", tensors));
  expect_refusal("logits is f32, but geometry.dtype is bf16");
  scratch_.write("in/real.json", case_with(R"({"k": 4, "width": 6001})", "", tensors));
  expect_refusal("logits has 6000 columns, but geometry.width is 6001");
}

TEST_F(Recordings, BadFilesAreNamed) {
  const std::string whole = scratch_.read("in/real.safetensors");
  for (const size_t size : {size_t{0}, size_t{7}, size_t{40}, whole.size() - 1}) {
    scratch_.write("in/real.safetensors", whole.substr(0, size));
    expect_refusal("truncated");
  }
  save({});
  expect_refusal("has no tensor \"seq_lens\"");
  save({{"seq_lens", stored("F64", {3}, lengths_)}});
  expect_refusal("seq_lens.dtype is \"F64\"; allowed: I32, I64");
  save({{"seq_lens", stored("I64", {4}, lengths_)}});
  expect_refusal("seq_lens.shape is [4], which does not match its 24 bytes");
  save({{"seq_lens", stored("I32", {12}, hints_)}});
  expect_refusal("seq_lens has 12 entries for 6 rows");
  save({{"logits", stored("F32", {int64_t{kRows} * kWidth}, logits_)}});
  expect_refusal("logits.shape is [36000]");
  std::filesystem::remove(scratch_.path() / "in/real.safetensors");
  expect_refusal("No such file");
}

}  // namespace
}  // namespace samebits::test
