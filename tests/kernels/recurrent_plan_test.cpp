// `route` as a table: every architecture by every real geometry, with no GPU.
#include <gmock/gmock.h>

#include "kernels/recurrent/kernels.h"
#include "properties/recurrent/models.h"

namespace samebits {
namespace {

using harness::recurrent::Geometry;
using testing::HasSubstr;

constexpr auto kDevices = std::to_array<Device>({
    {0, 80, 108, 163 << 10, 164 << 10},
    {0, 86, 84, 99 << 10, 100 << 10},
    {0, 89, 142, 99 << 10, 100 << 10},
    {0, 90, 132, 227 << 10, 228 << 10, 16, true},
    {0, 100, 148, 227 << 10, 228 << 10, 16},
    {0, 103, 160, 227 << 10, 228 << 10, 16},
    {0, 120, 170, 99 << 10, 100 << 10, 8},
});

template <class Params>
Params layer_of(const Geometry& geometry, DType state_dtype, int64_t rows, int64_t tokens) {
  const int64_t values = geometry.heads * geometry.value_dim;
  const int64_t channels = values + 2 * geometry.groups * geometry.key_dim;
  Params params;
  params.batch.read_slots.size = rows;
  // Slices of one projection.
  params.x = {nullptr, DType::kBF16, {tokens, channels}, {channels + values, 1}};
  params.z = {nullptr, DType::kBF16, {tokens, values}, {channels + values, 1}};
  params.out = {nullptr, DType::kBF16, {tokens, values}};
  params.conv.weight = {nullptr, DType::kBF16, {channels, 4}};
  params.pools.state = {
      nullptr, state_dtype, {100, geometry.heads, geometry.value_dim, geometry.key_dim}};
  return params;
}

void expect_fast(const Device& device, const harness::recurrent::Model& model, DType dtype) {
  const char* chunks = model.is_gdn ? "chunks/either" : "chunks/single";
  if (!device.is_90a || model.geometry.key_dim > 128) chunks = "chunks/portable";
  for (const auto& [numerics, rows, tokens, kernel] :
       {std::tuple{Numerics::kChunked, 256, 256, "scan/direct"},
        {Numerics::kChunked, 64, 2111, chunks},
        {Numerics::kRecurrent, 64, 256, "scan/direct"},
        {Numerics::kRecurrent, 64, 2111, "scan/pipelined"}}) {
    const auto plan_of = [&](auto params) {
      params.numerics = numerics;
      return plan(device, params);
    };
    const RecurrentPlan chosen =
        model.is_gdn ? plan_of(layer_of<GdnLayerParams>(model.geometry, dtype, rows, tokens))
                     : plan_of(layer_of<Mamba2LayerParams>(model.geometry, dtype, rows, tokens));
    ASSERT_FALSE(chosen.fallback) << model.name << " on sm_" << device.arch << ": "
                                  << chosen.reason;
    ASSERT_STREQ(chosen.kernel, kernel) << model.name << " on sm_" << device.arch;
  }
}

TEST(RecurrentPlan, EveryModelTakesAFastPathOnEveryArchitecture) {
  const auto models = harness::recurrent::model_shards();
  ASSERT_EQ(models.size(), 54);
  for (const Device& device : kDevices) {
    for (const auto& model : models) {
      for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16})
        expect_fast(device, model, dtype);
    }
  }
}

TEST(RecurrentPlan, ADecodeOfOneRowIsFusedWhereAClusterHoldsAKeyGroup) {
  for (const Device& device : kDevices) {
    for (const auto& [name, is_gdn, geometry] : harness::recurrent::model_shards()) {
      const RecurrentPlan chosen =
          is_gdn ? plan(device, layer_of<GdnLayerParams>(geometry, DType::kF32, 1, 1))
                 : plan(device, layer_of<Mamba2LayerParams>(geometry, DType::kF32, 1, 1));
      const bool fits = device.arch >= 90 && geometry.key_dim <= 128 &&
                        geometry.heads / geometry.groups * geometry.value_dim <= 1024;
      EXPECT_STREQ(chosen.kernel, fits ? "layer/fused" : "scan/direct")
          << name << " on sm_" << device.arch;
    }
  }
}

TEST(RecurrentPlan, ALayerIsNotFusedIfARowMayBeChunked) {
  auto params =
      layer_of<GdnLayerParams>({.heads = 32, .groups = 16, .value_dim = 128}, DType::kF32, 2, 2);
  EXPECT_STREQ(plan(kDevices[3], params).kernel, "scan/direct");
  params.numerics = Numerics::kRecurrent;
  EXPECT_STREQ(plan(kDevices[3], params).kernel, "layer/fused");
}

TEST(RecurrentPlan, GdnLaunchesOneTeamWhereTheShapesOrTheHintSettleIt) {
  const auto kernel_for = [](int rows, int tokens, int longest_row,
                             const Device& device = kDevices[3]) {
    auto params = layer_of<GdnLayerParams>({.heads = 32, .groups = 16, .value_dim = 128},
                                           DType::kF32, rows, tokens);
    params.batch.longest_row = longest_row;
    return std::string(plan(device, params).kernel);
  };
  EXPECT_EQ(kernel_for(1, 8192, 0), "chunks/spread");
  EXPECT_EQ(kernel_for(8, 8192, 0), "chunks/either");
  EXPECT_EQ(kernel_for(8, 8192, 1024), "chunks/pair");
  EXPECT_EQ(kernel_for(8, 8192, 8185), "chunks/spread");
  EXPECT_EQ(kernel_for(8, 100, 0), "chunks/pair");
  Device plain_sm_90 = kDevices[3];
  plain_sm_90.is_90a = false;
  EXPECT_EQ(kernel_for(1, 8192, 0, plain_sm_90), "chunks/portable");
}

TEST(RecurrentPlan, AVerifyStepIsNotPlannedAsAPrefill) {
  auto params =
      layer_of<GdnLayerParams>({.heads = 32, .groups = 16, .value_dim = 128}, DType::kF32, 64, 256);
  const int32_t table = 0;
  params.batch.snapshot_slots = {&table, 64, 4};
  EXPECT_STREQ(plan(kDevices[3], params).kernel, "scan/direct");
  params.batch.longest_row = 200;
  EXPECT_STREQ(plan(kDevices[3], params).kernel, "chunks/spread");
}

TEST(RecurrentPlan, OnlyHopperAndLaterStartEarly) {
  for (const Device& device : kDevices)
    EXPECT_EQ(recurrent::starts_early(device), device.arch > 89);
}

TEST(RecurrentPlan, AFallbackSaysWhy) {
  const Geometry usual = {.heads = 4, .groups = 2, .value_dim = 128};
  const auto reason_after = [&](const std::function<void(GdnLayerParams&)>& change) {
    auto params = layer_of<GdnLayerParams>(usual, DType::kF32, 2, 2);
    change(params);
    const RecurrentPlan chosen = plan(kDevices[3], params);
    return std::string(chosen.fallback ? chosen.reason : "none");
  };
  EXPECT_EQ(reason_after([](auto& params) { params.pools.state.strides[0] += 4; }), "none");
  EXPECT_THAT(reason_after([](auto& params) { params.pools.state.strides[0] += 1; }),
              HasSubstr("not aligned"));
  EXPECT_THAT(reason_after([](auto& params) { params.pools.state.shape[3] = 32; }),
              HasSubstr("K is not"));
  EXPECT_THAT(reason_after([](auto& params) { params.x.strides[1] = 2; }), HasSubstr("runs of 4"));
  EXPECT_THAT(reason_after([](auto& params) { params.z.strides[0] += 4; }), HasSubstr("runs of 8"));
}

TEST(RecurrentPlan, ALayersWorkspaceHoldsTheConvsOutput) {
  const auto params = layer_of<Mamba2LayerParams>({.heads = 128, .groups = 8, .value_dim = 64},
                                                  DType::kF32, 3, 100);
  EXPECT_EQ(plan(kDevices[0], params).workspace_bytes, 100 * 10240 * 2);
}

TEST(Divisor, DividesAsTheOperatorDoes) {
  for (const int value : {1, 2, 3, 7, 24, 30, 127, 512, 1000, 65535}) {
    const recurrent::Divisor divisor(value);
    for (const int number : {0, 1, value - 1, value, INT32_MAX / value * value - 1, INT32_MAX}) {
      EXPECT_EQ(divisor.quotient(number), number / value) << number << " / " << value;
      EXPECT_EQ(divisor.remainder(number), number % value);
    }
  }
}

}  // namespace
}  // namespace samebits
