#include "oracles/topk.h"

#include <gmock/gmock.h>

#include <cmath>

namespace samebits::oracles {
namespace {

using testing::ElementsAre;

std::vector<int32_t> best(const std::vector<float>& scores, int k) { return top_k(scores, k); }

TEST(TopkOracle, WritesAscendingIndicesThenPadding) {
  EXPECT_THAT(best({1, 9, 3, 8}, 2), ElementsAre(1, 3));
  EXPECT_THAT(best({2, 1}, 4), ElementsAre(0, 1, -1, -1));
  EXPECT_THAT(best({}, 1), ElementsAre(-1));
}

TEST(TopkOracle, GivesTiesToTheLowerIndex) {
  EXPECT_THAT(best({5, 5, 7, 5}, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(best({-1, -0.0F, 0.0F}, 1), ElementsAre(1));
  EXPECT_THAT(best({-INFINITY, -INFINITY, 0}, 2), ElementsAre(0, 2));
}

TEST(TopkOracle, RanksEveryNanHighestAndEqual) {
  EXPECT_THAT(best({INFINITY, -NAN, NAN}, 1), ElementsAre(1));
  EXPECT_THAT(best({INFINITY, NAN, 3, -NAN}, 2), ElementsAre(1, 3));
}

TEST(TopkOracle, SubtractsDraftsBeforeItDivides) {
  EXPECT_EQ(decode_length(65540, 4, 2, 4, 1 << 20), 16384);
  EXPECT_EQ(decode_length(65540, 4, 3, 4, 1 << 20), 16385);
  EXPECT_EQ(decode_length(65540, 4, 3, 4, 100), 100);
  EXPECT_EQ(decode_length(0, 2, 0, 1, 100), 0);
  EXPECT_EQ(decode_length(INT32_MIN, 4, 0, 1, 100), 0);
}

}  // namespace
}  // namespace samebits::oracles
