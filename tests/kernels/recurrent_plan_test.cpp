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
    {0, 90, 132, 227 << 10, 228 << 10, 16},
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
  params.pools.state = {
      nullptr, state_dtype, {100, geometry.heads, geometry.value_dim, geometry.key_dim}};
  return params;
}

TEST(RecurrentPlan, EveryModelTakesAFastPathOnEveryArchitecture) {
  const auto models = harness::recurrent::model_shards();
  ASSERT_EQ(models.size(), 54);
  for (const Device& device : kDevices) {
    for (const auto& [name, is_gdn, geometry] : models) {
      for (const DType dtype : {DType::kF32, DType::kBF16, DType::kF16}) {
        for (const auto& [rows, tokens, kernel] : {std::tuple{1, 1, "scan/direct"},
                                                   {256, 256, "scan/direct"},
                                                   {64, 256, "scan/direct"},
                                                   {64, 2111, "scan/pipelined"}}) {
          const RecurrentPlan chosen =
              is_gdn ? plan(device, layer_of<GdnLayerParams>(geometry, dtype, rows, tokens))
                     : plan(device, layer_of<Mamba2LayerParams>(geometry, dtype, rows, tokens));
          ASSERT_FALSE(chosen.fallback)
              << name << " on sm_" << device.arch << ": " << chosen.reason;
          ASSERT_STREQ(chosen.kernel, kernel) << name << " on sm_" << device.arch;
        }
      }
    }
  }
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
