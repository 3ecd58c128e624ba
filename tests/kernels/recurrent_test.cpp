// The C++ interface as engines call it: their metadata maps onto one batch shape, and every mapping
// gives the bits of plain decodes. docs/engines.md explains each.
#include <gmock/gmock.h>

#include <boost/crc.hpp>
#include <numeric>
#include <random>

#include "numerics/formats.h"
#include "samebits/gdn.h"
#include "samebits/mamba2.h"
#include "tests/support/machine.h"

namespace samebits::test {
namespace {

using Halves = std::vector<uint16_t>;
using testing::Each;
using testing::HasSubstr;

constexpr int64_t kHeads = 3;
constexpr int64_t kValueDim = 16;
constexpr int64_t kKeyDim = 64;
constexpr int64_t kValues = kHeads * kValueDim;
constexpr int64_t kChannels = kValues + 2 * kKeyDim;
constexpr int64_t kProjection = kChannels + kValues + 8;  // x, z, and then b and a.
constexpr int64_t kState = kValues * kKeyDim;
constexpr int64_t kSlots = 8;
constexpr uint16_t kNan = 0x7FFF;

/// From the engine's raw output, which the standard fixes, so that a digest of results can be too.
Halves random_halves(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  Halves values(count);
  for (uint16_t& value : values)
    value = numerics::BF16::narrow(static_cast<float>(random() % 4001) / 2000 - 1);
  return values;
}

class Engines : public OnMachine {
 protected:
  template <class T>
  Vector<const T> vector(const std::vector<T>& values) {
    return {upload(values), std::ssize(values)};
  }
  Vector<const int32_t> ints(const std::vector<int32_t>& values) { return vector(values); }
  Vector<const uint8_t> flags(const std::vector<uint8_t>& values) { return vector(values); }

  /// Pools start as NaN, as stale slots may be.
  Output<4> state_pool() {
    return {
        upload(Halves(kSlots * kState, kNan)), DType::kBF16, {kSlots, kHeads, kValueDim, kKeyDim}};
  }
  Output<3> conv_pool() {
    return {upload(Halves(kSlots * kChannels * 3, kNan)), DType::kBF16, {kSlots, kChannels, 3}};
  }

  GdnLayerParams new_layer() {
    GdnLayerParams layer;
    layer.conv = {.weight = {upload(random_halves(kChannels * 4, 1)), DType::kBF16, {kChannels, 4}},
                  .state = conv_pool()};
    layer.pools.state = state_pool();
    layer.rule.a_log = {upload(std::vector{-4.0F, -2.0F, 0.0F}), DType::kF32, {kHeads}};
    layer.norm.weight = {upload(random_halves(kValueDim, 2)), DType::kBF16, {kValueDim}};
    return layer;
  }

  /// Each token is a number, which stands for its projection.
  void feed(GdnLayerParams& layer, const std::vector<int>& tokens) {
    Halves projections;
    for (const int token : tokens)
      std::ranges::copy(random_halves(kProjection, token), std::back_inserter(projections));
    const uint16_t* data = upload(projections);
    const auto slice = [&](int64_t first, int64_t count) {
      return Input<2>{data + first, DType::kBF16, {std::ssize(tokens), count}, {kProjection, 1}};
    };
    layer.x = slice(0, kChannels);
    layer.z = slice(kChannels, kValues);
    layer.rule.b = slice(kChannels + kValues, kHeads);
    layer.rule.a = slice(kChannels + kValues + kHeads, kHeads);
    layer.out = {upload(Halves(tokens.size() * kValues, 0x1234)), DType::kBF16, layer.z.shape};
  }

  Workspace workspace_for(const Input<2>& x) {
    return {upload(Halves(x.shape[0] * kChannels)),
            static_cast<size_t>(x.shape[0] * kChannels * 2)};
  }

  /// Each token's output.
  std::vector<Halves> outputs(const Output<2>& out) {
    std::vector<Halves> rows;
    rows.reserve(out.shape[0]);
    for (int64_t token = 0; token < out.shape[0]; ++token)
      rows.push_back(download(static_cast<uint16_t*>(out.data) + token * kValues, kValues));
    return rows;
  }

  std::vector<Halves> step(GdnLayerParams layer, const RecurrentBatch& batch,
                           const std::vector<int>& tokens) {
    layer.batch = batch;
    feed(layer, tokens);
    const Status status = gdn_layer(layer, nullptr, workspace_for(layer.x));
    EXPECT_TRUE(status.ok()) << status.message();
    return outputs(layer.out);
  }

  /// The last output of a request that is alone: a prompt, and then one decode for each token.
  Halves alone(const std::vector<int>& prompt, const std::vector<int>& decodes) {
    const GdnLayerParams layer = new_layer();
    Halves last = step(layer,
                       {.offsets = ints({0, static_cast<int>(prompt.size())}),
                        .read_slots = ints({0}),
                        .has_state = flags({0}),
                        .is_prefill = flags({1})},
                       prompt)
                      .back();
    for (const int token : decodes) last = step(layer, {ints({0, 1}), ints({0})}, {token}).back();
    EXPECT_THAT(last, Each(testing::Ne(kNan)));
    return last;
  }
};

TEST_F(Engines, TensorRtLlmPutsPrefillsFirstAndCommitsFromScratch) {
  GdnLayerParams layer = new_layer();
  // Slot 0 is live, and the graph's dummies share the reserved slot 7.
  step(layer,
       {.offsets = ints({0, 2, 3, 4}),
        .read_slots = ints({0, 7, 7}),
        .has_state = flags({0, 1, 1}),
        .pad_slot = 7},
       {10, 11, 0, 0});

  layer.pools.snapshots = state_pool();
  layer.conv.snapshots = conv_pool();
  // Scratch is by batch row. The prefill takes no snapshots, and the verify row writes no slot.
  const Matrix<const int32_t> scratch = {ints({-1, -1, -1, 3, 4, 5}).data, 2, 3};
  const auto mixed = step(
      layer,
      {ints({0, 1, 4}), ints({3, 0}), ints({3, -1}), flags({0, 1}), flags({1, 0}), scratch, {}, 7},
      {20, 12, 13, 14});
  EXPECT_EQ(mixed[0], alone({20}, {}));
  EXPECT_EQ(mixed[3], alone({10, 11}, {12, 13, 14}));

  ASSERT_TRUE(commit({scratch, ints({0, 2}), ints({3, 0}), layer.pools, layer.conv.state,
                      layer.conv.snapshots, 7},
                     nullptr)
                  .ok());
  const auto decoded = step(layer, {ints({0, 1, 2}), ints({3, 0})}, {21, 15});
  EXPECT_EQ(decoded[0], alone({20}, {21}));
  EXPECT_EQ(decoded[1], alone({10, 11}, {12, 13, 15}));
}

TEST_F(Engines, VllmPutsDecodesFirstWithASlotForEachDraft) {
  GdnLayerParams layer = new_layer();
  // Channels come last, and the window has room for two drafts. Block 0 is the null block.
  layer.conv.state = {upload(Halves(kSlots * kChannels * 5, kNan)),
                      DType::kBF16,
                      {kSlots, kChannels, 5},
                      {5 * kChannels, 1, kChannels}};
  const Matrix<const int32_t> blocks = {ints({4, 5, 6, 0, 0, 0, 2, 0, 0}).data, 3, 3};
  layer.conv.slots = {blocks.data, 3, 3};
  layer.conv.offsets = ints({0, 0, 0});
  // cu_seqlens is int64, whose low halves are every second int32.
  const auto wide = [&](const std::vector<int64_t>& offsets) {
    return Vector<const int32_t>{reinterpret_cast<const int32_t*>(upload(offsets)), 4, 2};
  };
  step(layer,
       {.offsets = wide({0, 2, 2, 2}),
        .read_slots = ints({4, 0, 0}),
        .has_state = flags({0, 0, 0}),
        .pad_slot = 0},
       {10, 11});

  const Matrix<const int32_t> drafts = {ints({4, 5, 6, 0, 0, 0, 0, 0, 0}).data, 3, 3};
  const auto mixed = step(layer,
                          {wide({0, 3, 4, 6}),
                           layer.conv.slots,
                           ints({0, 0, 2}),
                           flags({1, 0, 0}),
                           flags({0, 0, 1}),
                           drafts,
                           {},
                           0},
                          {12, 13, 14, 0, 20, 21});
  EXPECT_EQ(mixed[2], alone({10, 11}, {12, 13, 14}));
  EXPECT_THAT(mixed[3], Each(0));

  // Two were accepted: read the second block, and the window from offset 1. Nothing was copied.
  layer.conv.offsets = ints({1, 0, 0});
  const auto decoded = step(layer,
                            {.offsets = wide({0, 1, 1, 2}),
                             .read_slots = ints({5, 0, 2}),
                             .write_slots = layer.conv.slots,
                             .pad_slot = 0},
                            {15, 22});
  EXPECT_EQ(decoded[0], alone({10, 11}, {12, 13, 15}));
  EXPECT_EQ(decoded[1], alone({20, 21}, {22}));
  EXPECT_THAT(download(static_cast<uint16_t*>(layer.pools.state.data), kState), Each(kNan));
}

TEST_F(Engines, SglangPadsWithEmptyRowsAndCachesPrefixes) {
  const GdnLayerParams layer = new_layer();
  std::vector<int> prompt(70);
  std::ranges::iota(prompt, 100);
  // The state at the last chunk boundary goes to slot 6, for the prefix cache.
  const auto first = step(layer,
                          {.offsets = ints({0, 70, 70}),
                           .read_slots = ints({1, -1}),
                           .has_state = flags({0, 0}),
                           .snapshot_slots = {ints({6, -1}).data, 2, 1},
                           .snapshot_positions = {ints({64, 0}).data, 2, 1}},
                          prompt);

  // Two hits read that slot and write their own, so nothing is copied and a hit equals a miss.
  std::vector<int> tails(prompt.begin() + 64, prompt.end());
  tails.insert(tails.end(), {164, 7});
  const auto hits = step(layer, {ints({0, 6, 8, 8}), ints({6, 6, -1}), ints({2, 3, -1})}, tails);
  EXPECT_EQ(hits[5], first[69]);
  prompt.resize(65);
  prompt.push_back(7);
  EXPECT_EQ(hits[7], alone(prompt, {}));
}

TEST_F(Engines, ALayerEqualsItsStagesInSequence) {
  GdnLayerParams layer = new_layer();
  const RecurrentBatch batch = {
      .offsets = ints({0, 5, 6}), .read_slots = ints({2, 1}), .has_state = flags({0, 0})};
  const std::vector<int> tokens = {1, 2, 3, 4, 5, 6};
  const auto whole = step(layer, batch, tokens);

  feed(layer, tokens);
  uint16_t* mixed = upload(Halves(6 * kChannels));
  const auto part = [&](int64_t first, int64_t heads, int64_t size) {
    return Input<3>{mixed + first, DType::kBF16, {6, heads, size}, {kChannels, size, 1}};
  };
  const Output<3> out = {layer.out.data, DType::kBF16, {6, kHeads, kValueDim}};
  ASSERT_TRUE(
      conv1d({batch, layer.x, {mixed, DType::kBF16, layer.x.shape}, layer.conv}, nullptr).ok());
  ASSERT_TRUE(gdn({batch, part(0, 1, kKeyDim), part(kKeyDim, 1, kKeyDim),
                   part(2 * kKeyDim, kHeads, kValueDim), out, layer.pools, layer.rule},
                  nullptr)
                  .ok());
  ASSERT_TRUE(gated_norm({out,
                          {layer.z.data, DType::kBF16, out.shape, {kProjection, kValueDim, 1}},
                          out,
                          layer.norm},
                         nullptr)
                  .ok());
  EXPECT_EQ(outputs(layer.out), whole);
}

/// These stand until `kNumericsVersion` changes.
class Digests : public Engines {
 protected:
  uint32_t digest_in(Numerics numerics) {
    static_assert(kNumericsVersion == 2);
    GdnLayerParams layer = new_layer();
    layer.numerics = numerics;
    std::vector<int> tokens(100);
    std::ranges::iota(tokens, 0);
    const RecurrentBatch batch = {
        .offsets = ints({0, 100}), .read_slots = ints({0}), .has_state = flags({0})};
    std::vector<Halves> results = step(layer, batch, tokens);

    feed(layer, tokens);
    const Mamba2Rule rule = {layer.rule.a,
                             {upload(std::vector{-0.01F, -1.0F, -4.0F}), DType::kF32, {kHeads}},
                             layer.rule.a_log};
    const Mamba2LayerParams other = {
        batch,      layer.x,
        layer.z,    layer.out,
        layer.conv, layer.pools,
        rule,       {{upload(random_halves(kValues, 3)), DType::kBF16, {kValues}}},
        numerics};
    EXPECT_TRUE(mamba2_layer(other, nullptr, workspace_for(layer.x)).ok());
    std::ranges::copy(outputs(layer.out), std::back_inserter(results));

    boost::crc_32_type digest;
    for (const Halves& row : results) digest.process_bytes(row.data(), row.size() * 2);
    return digest.checksum();
  }
};

TEST_F(Digests, OfTheRecurrenceAreTheSameOnEveryMachine) {
  EXPECT_EQ(digest_in(Numerics::kRecurrent), 2044680420U);
}

TEST_F(Digests, OfChunksAreTheSameOnTheEmulatorAndHopper) {
  Device device;
  ASSERT_TRUE(device_of(ints({0}).data, device).ok());
  if (device.arch != 90) GTEST_SKIP() << "other tensor cores may add in another way";
  EXPECT_EQ(digest_in(Numerics::kChunked), 4191131684U);
}

TEST_F(Engines, RefusalsSayWhatIsAllowed) {
  const auto refusal = [&](const std::function<void(GdnLayerParams&)>& change) {
    GdnLayerParams layer = new_layer();
    layer.batch = {ints({0, 1}), ints({0})};
    feed(layer, {1});
    change(layer);
    return std::string(gdn_layer(layer, nullptr, workspace_for(layer.x)).message());
  };
  EXPECT_EQ(refusal([](auto&) {}), "");
  EXPECT_EQ(refusal([](auto& layer) { layer.x.dtype = DType::kF32; }),
            "x.dtype is f32; allowed: bf16, f16");
  EXPECT_EQ(refusal([](auto& layer) { layer.pools.state.shape[3] = 62; }),
            "state.shape[3] is 62; allowed: a multiple of 4");
  EXPECT_THAT(refusal([](auto& layer) { layer.x.shape[1] -= 2; }),
              HasSubstr("x.shape[1] is 174; allowed: 48 + 128 *"));
  EXPECT_THAT(refusal([](auto& layer) { layer.batch.offsets.size = 1; }),
              HasSubstr("1 more than read_slots.size"));
  EXPECT_THAT(refusal([&](auto& layer) { layer.pools.snapshots = state_pool(); }),
              HasSubstr("both pools or neither"));
  EXPECT_THAT(refusal([](auto& layer) { std::swap(layer.rule.a_log, layer.rule.dt_bias); }),
              HasSubstr("a_log."));
}

}  // namespace
}  // namespace samebits::test
