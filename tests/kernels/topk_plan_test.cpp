#include <gmock/gmock.h>

#include <string>

#include "emulator/emulator.h"
#include "samebits/topk.h"

namespace samebits {
namespace {

constexpr Device kH100 = {0, 90, 132, 227 << 10, 228 << 10, 16};
constexpr Device kA100 = {0, 80, 108, 163 << 10, 164 << 10};
constexpr Device kRtx5090 = {0, 120, 170, 99 << 10, 100 << 10, 8};

TEST(TopkPlan, SplitsOnlyLongRowsInSmallBatches) {
  EXPECT_STREQ(plan(kH100, {8, 131072, 2048}, {}).kernel, "self_sampling/cluster");
  EXPECT_STREQ(plan(kH100, {8, 8192, 2048}, {}).kernel, "self_sampling/block");
  EXPECT_STREQ(plan(kH100, {256, 131072, 2048}, {}).kernel, "self_sampling/block");
  EXPECT_FALSE(plan(kH100, {256, 131072, 2048}, {}).fallback);
}

TEST(TopkPlan, TheWidestClustersAreForAFewVeryLongRows) {
  EXPECT_EQ(plan(kH100, {4, 1 << 20, 2048}, {}).cluster, 16);
  EXPECT_EQ(plan(kH100, {5, 1 << 20, 2048}, {}).cluster, 8);
  EXPECT_EQ(plan(kH100, {1, 131072, 2048}, {}).cluster, 8);
}

TEST(TopkPlan, ClustersAreNotKeptFromNewerGpus) {
  EXPECT_EQ(plan(kRtx5090, {1, 1 << 20, 2048}, {}).cluster, 8);
}

TEST(TopkPlan, ReportsWhatAnOlderGpuLacks) {
  const TopkPlan planned = plan(kA100, {1, 1 << 20, 2048}, {TopkEngine::kRadix});
  EXPECT_STREQ(planned.kernel, "radix/block");
  EXPECT_TRUE(planned.fallback);
  EXPECT_THAT(planned.reason, testing::HasSubstr("sm_90"));
}

TEST(TopkPlan, HintsRunTheHintedEngineOnlyWhenItIsAskedFor) {
  EXPECT_EQ(plan(kH100, {64, 65536, 512}, {TopkEngine::kHinted, true}).engine, TopkEngine::kHinted);
  EXPECT_EQ(plan(kH100, {64, 65536, 512}, {TopkEngine::kAuto, true}).engine,
            TopkEngine::kSelfSampling);
  EXPECT_TRUE(plan(kH100, {64, 65536, 512}, {TopkEngine::kHinted, false}).fallback);
}

void expect_launchable(const Device& device, const TopkBounds& bounds) {
  const TopkPlan planned = plan(device, bounds, {});
  EXPECT_LE(planned.shared_bytes, device.shared_bytes_per_block);
  EXPECT_LE(planned.cluster, std::min(device.sm_count, device.max_cluster));
  EXPECT_GE(planned.capacity, bounds.k);
  EXPECT_GE(planned.whole_row_limit, bounds.k);
  EXPECT_LE(planned.whole_row_limit, 2 * planned.capacity);
  EXPECT_NE(std::string(planned.reason), "");
}

TEST(TopkPlan, FitsEveryDeviceAtEverySize) {
  for (const emulator::Profile& profile : emulator::profiles()) {
    for (int64_t rows = 1; rows <= kTopkMaxRows; rows *= 4) {
      for (int64_t length = 0; length <= kTopkMaxWidth; length = 2 * length + 1) {
        for (const int k : {1, 2048, kTopkMaxK})
          expect_launchable(profile.device, {rows, length, k});
      }
    }
  }
}

}  // namespace
}  // namespace samebits
