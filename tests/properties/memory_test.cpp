// Buffers and fills, which must behave alike in host and GPU memory.
#include <gmock/gmock.h>

#include <boost/crc.hpp>
#include <numeric>

#include "properties/memory/buffer.h"
#include "properties/memory/comb.h"
#include "properties/topk/scores.h"
#include "tests/support/machine.h"

namespace samebits::test {
namespace {

using namespace harness;
using testing::ElementsAre;

class Memory : public OnMachine {};

TEST_F(Memory, AViewDecidesWhereElementsLie) {
  Buffer buffer(space(), kInt32, 2, 2,
                {.offset = 3, .row_gap = 1, .column_stride = 2, .reversed = true});
  buffer.poison(0);
  buffer.write(std::vector{1, 2, 3, 4});
  const auto* first = static_cast<const int32_t*>(buffer.matrix().data);
  EXPECT_THAT(download(first - 4, 7), ElementsAre(3, 0, 4, 0, 1, 0, 2));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first - 4) % 256, 12);
  EXPECT_THAT(buffer.read(), ElementsAre(1, 2, 3, 4));
}

TEST(Comb, BuffersLieInEachOthersGapsAndNeverMeet) {
  Comb comb(1 << 20);
  std::vector<int> users(1 << 20);
  std::vector<std::pair<int64_t, Bands>> laid;
  for (int64_t count = 2; count < 20; ++count) {
    const Bands bands = {count, 300 + 7 * count, 900'000 / (count - 1)};
    const int64_t offset = laid.emplace_back(comb.take(bands).value_or(-1), bands).first;
    ASSERT_EQ(offset % 256, 0);
    for (int64_t byte = 0; byte < count * bands.bytes; ++byte)
      ASSERT_EQ(users.at(offset + byte / bands.bytes * bands.pitch + byte % bands.bytes)++, 0);
  }
  const Bands whole = {1, 1 << 20, 0};
  EXPECT_EQ(comb.take(whole), std::nullopt);
  for (const auto& [offset, bands] : laid) comb.give(offset, bands);
  EXPECT_EQ(comb.take(whole), 0);
}

TEST_F(Memory, LargeCopiesComeBackWhole) {
  std::vector<int32_t> values(3 * Space::kMostSharedBytes + 5);
  std::ranges::iota(values, 1);
  Buffer buffer(space(), kInt32, 1, std::ssize(values));
  buffer.write(values);
  EXPECT_TRUE(buffer.read() == values);
}

TEST_F(Memory, GuardsWatchBothEndsOfDistantRows) {
  Buffer buffer(space(), kInt32, 2, 4, {.row_gap = 1 << 20});
  const int64_t pitch = buffer.matrix().strides[0] * 4;
  for (const int64_t offset : {int64_t{-1024}, int64_t{16}, pitch - 1, pitch + 16 + 1023}) {
    buffer.poison(1);
    const Allocation before = buffer.snapshot();
    EXPECT_FALSE(buffer.first_change_since(before));
    space().copy_in(static_cast<char*>(buffer.matrix().data) + offset, "\2", 1);
    EXPECT_THAT(buffer.first_change_since(before),
                testing::Optional(testing::FieldsAre(offset, 1, 2)));
  }
}

/// Saved cases mean what these digests say.
TEST_F(Memory, EveryPatternKeepsItsBitsOnEveryMachine) {
  constexpr int kLength = 50'000;
  std::vector<uint32_t> digests;
  for (const DType dtype : all_of<DType>()) {
    topk::Spec spec;
    spec.header.op = topk::kDecode;
    spec.geometry = {.dtype = dtype, .k = 1, .width = kLength};
    for (const topk::Pattern pattern : all_of<topk::Pattern>()) {
      const auto place = static_cast<topk::Place>(spec.requests.size() % 4);
      spec.requests.push_back({.seed = 7,
                               .length = kLength,
                               .scores = {pattern, -0.3, 2.5},
                               .marks = {{place, 900, 11, 3, 40, {pattern, 1e-39, 1e-38}}}});
    }
    const topk::Batch batch = batches_of(spec)[0];
    const Buffer logits(space(), dlpack_type(dtype), batch.size(), kLength);
    topk::Scores(space(), spec, topk::NanRule::kHighest).fill(batch, logits.matrix());
    const size_t size = dtype == DType::kF32 ? 4 : 2;
    const auto bytes =
        download(static_cast<const uint8_t*>(logits.matrix().data), size * kLength * batch.size());
    boost::crc_32_type digest;
    digest.process_bytes(bytes.data(), bytes.size());
    digests.push_back(digest.checksum());
  }
  EXPECT_THAT(digests, ElementsAre(3350014351, 2534541395, 176244215));
}

}  // namespace
}  // namespace samebits::test
