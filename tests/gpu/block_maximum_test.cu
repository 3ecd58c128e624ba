// The device function that a scoring kernel's epilogue calls.
#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "kernels/simt/device.h"
#include "kernels/simt/launch.h"
#include "samebits/topk_maxima.h"
#include "tests/support/machine.h"

namespace samebits::test {
namespace {

template <int kLanes>
SB_KERNEL(32)
void reduce_in_place([[maybe_unused]] float* scores) {
#ifdef __CUDACC__
  scores[simt::lane()] = block_maximum<kLanes>(scores[simt::lane()]);
#endif
}

class BlockMaximum : public OnMachine {
 protected:
  template <int kLanes>
  std::vector<float> of(const std::vector<float>& scores) {
    auto* there = upload(scores);
    Device device;
    EXPECT_TRUE(device_of(there, device).ok());
    EXPECT_TRUE(simt::launch(device, {1, 1, 32, 0}, nullptr, reduce_in_place<kLanes>, there).ok());
    return download(there, 32);
  }
};

TEST_F(BlockMaximum, ReachesEachLaneOfItsBlockAndKeepsANan) {
  std::vector<float> scores(32, -INFINITY);
  scores[3] = -2;
  scores[14] = 5;
  EXPECT_THAT(of<32>(scores), testing::Each(5));
  scores[17] = -NAN;
  const std::vector<float> eights = of<8>(scores);
  EXPECT_THAT((std::vector{eights[0], eights[8], eights[23], eights[31]}),
              testing::ElementsAre(-2, 5, testing::IsNan(), -INFINITY));
}

}  // namespace
}  // namespace samebits::test
