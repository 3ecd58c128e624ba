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

TEST(TopkPlan, BlockSkippingFallsBackByWhatItLacks) {
  using enum TopkEngine;
  const auto planned = [](bool has_hints, bool has_maxima) {
    const TopkPlan made = plan(kH100, {64, 65536, 512}, {kBlockSkipping, has_hints, has_maxima});
    return std::tuple{made.engine, made.uses_hints, made.fallback};
  };
  EXPECT_EQ(planned(true, true), std::tuple(kBlockSkipping, true, false));
  EXPECT_EQ(planned(false, true), std::tuple(kBlockSkipping, false, true));
  EXPECT_EQ(planned(true, false), std::tuple(kHinted, true, true));
  EXPECT_EQ(planned(false, false), std::tuple(kSelfSampling, false, true));
}

TEST(TopkPlan, AutoSkipsBlocksOnlyWhereFewHoldAWinner) {
  const TopkOptions all = {TopkEngine::kAuto, true, true};
  EXPECT_EQ(plan(kH100, {64, 1 << 20, 512}, all).engine, TopkEngine::kBlockSkipping);
  EXPECT_FALSE(plan(kH100, {64, 1 << 20, 512}, all).uses_hints);
  EXPECT_EQ(plan(kH100, {64, 32768, 2048}, all).engine, TopkEngine::kSelfSampling);
}

TEST(TopkPlan, TheSwitchesMeanWhatTheyDoInTensorRtLlm) {
  using enum TopkEngine;
  const auto engines = [](const TopkSwitches& switches) {
    return std::pair{switches.decode_engine(), switches.prefill_engine()};
  };
  EXPECT_EQ(engines({}), std::pair(kAuto, kAuto));
  EXPECT_EQ(engines({false, false, true}), std::pair(kRadix, kRadix));
  EXPECT_EQ(engines({.use_self_sampling_topk = true}), std::pair(kRadix, kRadix));
  EXPECT_EQ(engines({true}), std::pair(kSelfSampling, kSelfSampling));
  EXPECT_EQ(engines({true, true, true}), std::pair(kSelfSampling, kSelfSampling));
  EXPECT_EQ(engines({true, false}), std::pair(kHinted, kRadix));
  EXPECT_EQ(engines({true, false, true}), std::pair(kBlockSkipping, kRadix));
}

void expect_launchable(const Device& device, const TopkBounds& bounds) {
  const TopkPlan planned = plan(device, bounds, {});
  EXPECT_LE(planned.shared_bytes, device.shared_bytes_per_block);
  EXPECT_LE(planned.cluster, std::min(device.sm_count, device.max_cluster));
  EXPECT_GE(planned.capacity, bounds.k + kTopkBlock);
  EXPECT_GE(planned.whole_row_limit, bounds.k);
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
