// The library as an engine calls it, with answers that are worked out by hand.
#include "samebits/topk.h"

#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>
#include <numeric>

#include "tests/support/machine.h"

namespace samebits::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Ints = std::vector<int32_t>;

class Topk : public OnMachine {
 protected:
  Matrix<int32_t> output(int64_t rows, int64_t k) { return {upload(Ints(rows * k, -7)), rows, k}; }

  Ints result(const Status& status, const Matrix<int32_t>& out) {
    EXPECT_TRUE(status.ok()) << status.message();
    return download(out.data, out.rows * out.columns);
  }
};

TEST_F(Topk, DecodeFollowsTheOrderAndTheLengthRule) {
  // All four rows are the same memory.
  const float* scores = upload<float>({-0.0F, 0.0F, -1, -NAN, INFINITY, 7});
  const TopkDecodeParams params = {.logits = {scores, 4, 6, 0},
                                   .seq_lens = {upload(Ints{10, 2}), 2},
                                   .out = output(4, 2),
                                   .next_n = 2,
                                   .compress_ratio = 2};
  EXPECT_THAT(result(topk_decode(params, nullptr), params.out),
              ElementsAre(0, 3, 3, 4, -1, -1, 0, -1));
}

TEST_F(Topk, PrefillCountsFromTheWindowAndFlagsBadOnes) {
  const uint16_t* one_three_two_four = upload<uint16_t>({0x3C00, 0x4200, 0x4000, 0x4400});
  const TopkPrefillParams params = {.logits = {one_three_two_four, 3, 4, 0},
                                    .dtype = DType::kF16,
                                    .row_starts = {upload(Ints{1, 0, 3}), 3},
                                    .row_ends = {upload(Ints{4, 5, 1}), 3},
                                    .out = output(3, 2),
                                    .status = upload<uint32_t>({8})};
  EXPECT_THAT(result(topk_prefill(params, nullptr), params.out), ElementsAre(0, 2, -1, -1, -1, -1));
  EXPECT_THAT(download(params.status, 1), ElementsAre(8 | kStatusBadWindow));
}

TEST_F(Topk, EveryEngineTakesTheLongestRowAndLargestK) {
  std::vector<float> rising(kTopkMaxWidth);
  std::ranges::iota(rising, 0);
  Ints last(kTopkMaxK);
  std::ranges::iota(last, kTopkMaxWidth - kTopkMaxK);
  TopkDecodeParams params;
  params.logits = {upload(rising), 1, kTopkMaxWidth};
  params.seq_lens = {upload(Ints{kTopkMaxWidth}), 1};
  params.hints = {upload(last), 1, kTopkMaxK};
  for (const auto engine : {TopkEngine::kRadix, TopkEngine::kSelfSampling, TopkEngine::kHinted}) {
    params.engine = engine;
    params.out = output(1, kTopkMaxK);
    TopkPlan launched;
    EXPECT_EQ(result(topk_decode(params, nullptr, {}, &launched), params.out), last);
    EXPECT_EQ(launched.engine, engine);
  }
}

TEST_F(Topk, PagesOffsetsAndValuesFollowTheWinners) {
  TopkDecodeParams params = {.logits = {upload<float>({9, 1, 8, 2, 7, 6}), 2, 6, 0},
                             .seq_lens = {upload(Ints{6, 3}), 2},
                             .out = output(2, 4)};
  float* values = upload(std::vector<float>(8));
  params.extras = {.page_table = {upload(Ints{5, -1, 3, 7, 4, 0}), 2, 3},
                   .page_size = 2,
                   .page_stride = 10,
                   .offsets = {upload(Ints{100, 200}), 2},
                   .indices = output(2, 4),
                   .values = {values, 2, 4}};
  EXPECT_THAT(result(topk_decode(params, nullptr), params.out),
              ElementsAre(150, -1, 130, 131, 270, 271, 240, -1));
  EXPECT_THAT(download(params.extras.indices.data, 8), ElementsAre(0, 2, 4, 5, 0, 1, 2, -1));
  EXPECT_THAT(download(values, 8), ElementsAre(9, 8, 7, 6, 9, 1, 8, -FLT_MAX));
}

TEST_F(Topk, PrefillSeedsThePriorAndDecodeKeepsItUp) {
  const float* rising = upload<float>({1, 2, 3, 4, 5, 6});
  const Matrix<int32_t> prior = output(3, 2);
  const TopkPrefillParams prefill = {.logits = {rising, 4, 6, 0},
                                     .row_starts = {upload(Ints{0}), 4, 0},
                                     .row_ends = {upload(Ints{3, 4, 1, 6}), 4},
                                     .out = output(4, 2),
                                     .row_requests = {upload(Ints{0, 0, 1, -1}), 4},
                                     .extras = {.prior = prior, .slots = {upload(Ints{2, 0}), 2}}};
  EXPECT_THAT(result(topk_prefill(prefill, nullptr), prior), ElementsAre(0, -1, -7, -7, 2, 3));

  const TopkDecodeParams decode = {.logits = {rising, 2, 6, 0},
                                   .seq_lens = {upload(Ints{6}), 1},
                                   .out = output(2, 2),
                                   .next_n = 2,
                                   .engine = TopkSwitches{true, false}.decode_engine(),
                                   .extras = {.prior = prior, .slots = {upload(Ints{2}), 1}}};
  TopkPlan launched;
  EXPECT_THAT(result(topk_decode(decode, nullptr, {}, &launched), prior),
              ElementsAre(0, -1, -7, -7, 4, 5));
  EXPECT_TRUE(launched.uses_hints);
}

TEST_F(Topk, MaximaCoverTheScoresThatCompete) {
  std::vector<float> scores(100, -3);
  scores[40] = NAN;
  scores[65] = -2;
  scores[66] = 9;
  auto* maxima = upload<float>({1, 1, 1, 1});
  ASSERT_TRUE(topk_block_maxima({.logits = {upload(scores), 1, 100},
                                 .seq_lens = {upload(Ints{66}), 1},
                                 .block_maxima = {maxima, 1, 4}},
                                nullptr)
                  .ok());
  EXPECT_THAT(download(maxima, 4), ElementsAre(-3, testing::IsNan(), -2, 1));
}

// Maxima that are too low break the contract, and are the one way to see what goes unread.
TEST_F(Topk, BlocksBelowTheThresholdAreSkipped) {
  std::vector<float> scores(1 << 15);
  std::ranges::iota(scores, 0);
  std::vector<float> maxima(scores.size() / kTopkBlock, INFINITY);
  scores[5000] = 1e9;
  std::fill_n(&maxima[5000 / kTopkBlock - 1], 3, 0.0F);
  TopkDecodeParams params = {.logits = {upload(scores), 1, 1 << 15},
                             .seq_lens = {upload(Ints{1 << 15}), 1},
                             .out = output(1, 2),
                             .engine = TopkEngine::kBlockSkipping,
                             .block_maxima = {upload(maxima), 1, 1 << 10}};
  EXPECT_THAT(result(topk_decode(params, nullptr), params.out), ElementsAre(32766, 32767));
  params.engine = TopkEngine::kSelfSampling;
  EXPECT_THAT(result(topk_decode(params, nullptr), params.out), ElementsAre(5000, 32767));
}

TEST_F(Topk, ColumnsMayRunBackwards) {
  const TopkDecodeParams params = {.logits = {upload<float>({9, 1, 8, 2}) + 3, 1, 4, 0, -1},
                                   .seq_lens = {upload(Ints{4}), 1},
                                   .out = output(1, 2)};
  EXPECT_THAT(result(topk_decode(params, nullptr), params.out), ElementsAre(1, 3));
}

TEST_F(Topk, RefusalsNameTheFieldItsValueAndWhatIsAllowed) {
  const TopkDecodeParams valid = {.logits = {upload<float>({1, 2, 3, 4}), 2, 2},
                                  .seq_lens = {upload(Ints{2, 2}), 2},
                                  .out = output(2, 2)};
  const auto message_for = [&](auto spoil) {
    TopkDecodeParams params = valid;
    spoil(params);
    const Status status = topk_decode(params, nullptr);
    EXPECT_EQ(status.code(), Status::Code::kInvalidArgument);
    return std::string(status.message());
  };
  EXPECT_EQ(message_for([](auto& params) { params.out.columns = 4097; }),
            "out.columns is 4097; allowed: 1 to 4096");
  EXPECT_EQ(message_for([](auto& params) { params.next_n = 3; }),
            "next_n is 3; allowed: a divisor of logits.rows, which is 2");
  EXPECT_THAT(message_for([](auto& params) { params.out.row_stride = 1; }),
              HasSubstr("out.strides[0] is 1; allowed: strides that keep elements apart"));
  EXPECT_THAT(message_for([](auto& params) { params.out.row_stride = INT64_MIN; }),
              HasSubstr("out.row_stride is "));
  if (space().is_cuda()) {
    const Ints on_host = {2, 2};
    EXPECT_THAT(message_for([&](auto& params) { params.seq_lens.data = on_host.data(); }),
                HasSubstr("allowed: memory on GPU 0"));
  }
  EXPECT_THAT(download(valid.out.data, 4), testing::Each(-7));
}

}  // namespace
}  // namespace samebits::test
