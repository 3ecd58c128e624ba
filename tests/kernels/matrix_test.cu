// Tensor cores and bulk copies give the same stated result on a GPU and on the emulator.
#include <gmock/gmock.h>

#include <random>

#include "kernels/simt/bulk.h"
#include "kernels/simt/launch.h"
#include "kernels/simt/matrix.h"
#include "oracles/matrix.h"
#include "tests/support/machine.h"

namespace samebits::test {
namespace {

using numerics::BF16;
using oracle::Dense;
using simt::kTileBlocks;
using simt::kTileSize;
using simt::Tile;

constexpr int kTokens = 100;
constexpr int kColumns = 72;

struct Args {
  simt::TileMap in;
  simt::TileMap out;
  float* sums;
};

struct Shared {
  Tile a;
  Tile b;
  simt::Signal loaded;
  simt::Signal sent;

  static SB_DEVICE Shared& of_block() { return *reinterpret_cast<Shared*>(simt::shared_memory()); }
};

/// For a cluster of two. The second tile hangs over both ends of the array.
SB_DEVICE void load_both(const Args& args, Shared& shared) {
  if (simt::thread_index() == 0) {
    simt::init(shared.loaded, 1);
    simt::init(shared.sent, 1);
  }
  simt::sync_cluster();
  if (simt::thread_index() == 0) {
    simt::arrive(shared.loaded, 2 * sizeof(Tile));
    simt::load_tile(shared.a, args.in, {0, 0, 0}, shared.loaded);
    if (simt::cluster_rank() == 0)
      simt::load_tile(shared.b, args.in, {50, 1, 16}, shared.loaded, 2);
  }
  simt::await(shared.loaded, 0);
}

enum class Way : uint8_t { kBlocks, kRegisters, kTiles, kUpright };

template <Way kWay>
SB_KERNEL(simt::kGroupThreads)
void multiply(SB_IN_PLACE const Args args) {
  if constexpr (SB_HAS_GROUP_PRODUCTS) {
    Shared& shared = Shared::of_block();
    load_both(args, shared);
    simt::Strip rows;
    for (int step = 0; step < kTileBlocks; ++step)
      rows[step] = simt::load_block(shared.a, simt::warp(), step);
    simt::Panel sums = {};
    for (int index = 0; index < 16 && kWay == Way::kBlocks; ++index)
      simt::multiply_add<BF16>(sums[index % 4], rows[index / 4],
                               simt::load_block(shared.b, index % 4, index / 4));
    if (kWay == Way::kTiles) simt::start_product<BF16>(sums, shared.a, shared.b, false);
    if (kWay == Way::kRegisters || kWay == Way::kUpright)
      simt::start_product<BF16, kWay == Way::kRegisters>(sums, rows, shared.b, false);
    simt::await_products<0>();
    simt::settle(sums);
    for (int index = 0; index < 32 && simt::cluster_rank() == 1; ++index) {
      const int row = simt::warp() * 16 + simt::row_in_block(simt::lane(), index % 8);
      args.sums[row * kTileSize + index / 8 * 16 + simt::column_in_block(simt::lane(), index % 8)] =
          sums[index / 8][index % 8];
    }
    simt::sync_cluster();
  }
}

/// Block 0 transposes b into a, and sends that to block 1, which stores it.
SB_KERNEL(simt::kGroupThreads)
void relay(SB_IN_PLACE const Args args) {
  if constexpr (SB_HAS_GROUP_PRODUCTS) {
    Shared& shared = Shared::of_block();
    load_both(args, shared);
    for (int block = 0; block < kTileBlocks && simt::cluster_rank() == 0; ++block) {
      const simt::Fragment flipped =
          simt::transposed(simt::load_block<true>(shared.b, block, simt::warp()));
      simt::store_block<true>(shared.a, simt::warp(), block, flipped);
    }
    simt::publish_to_bulk();
    simt::sync_cluster();
    const bool is_first = simt::thread_index() == 0;
    if (simt::cluster_rank() == 0 && is_first) simt::send(&shared.a, sizeof(Tile), shared.sent, 1);
    if (simt::cluster_rank() == 1) {
      if (is_first) simt::arrive(shared.sent, sizeof(Tile));
      simt::await(shared.sent, 0);
      if (is_first) simt::store_tile(shared.a, args.out, {60, 0, 24});
    }
    simt::sync_cluster();
  }
}

class Matrices : public OnMachine {
 protected:
  void SetUp() override {
    OnMachine::SetUp();
    if (IsSkipped()) return;
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    for (uint16_t& value : in_) value = BF16::narrow(normal(random) * std::exp(2 * normal(random)));
    out_ = upload(in_);
    ASSERT_TRUE(device_of(out_, device_).ok());
    if (!device_.is_90a) GTEST_SKIP() << "not sm_90a";
    args_.sums = upload(std::vector<float>(size_t{kTileSize} * kTileSize));
    ASSERT_TRUE(
        simt::map_tiles({upload(in_), DType::kBF16, {kTokens, 2, kColumns}}, args_.in).ok());
    ASSERT_TRUE(simt::map_tiles({out_, DType::kBF16, {kTokens, 2, kColumns}}, args_.out).ok());
  }

  std::vector<float> run(void (*kernel)(Args)) {
    const Status status =
        simt::launch(device_, {1, 2, simt::kGroupThreads, sizeof(Shared)}, nullptr, kernel, args_);
    EXPECT_TRUE(status.ok()) << status.message();
    return download(args_.sums, size_t{kTileSize} * kTileSize);
  }

  [[nodiscard]] Dense tile_at(size_t token, size_t head, size_t column) const {
    return Dense::of(kTileSize, kTileSize, [&](size_t i, size_t j) {
      const bool is_inside = token + i < kTokens && column + j < kColumns;
      return is_inside ? BF16::widen(in_[((token + i) * 2 + head) * kColumns + column + j]) : 0;
    });
  }

  std::vector<uint16_t> in_ = std::vector<uint16_t>(size_t{kTokens} * 2 * kColumns);
  uint16_t* out_ = nullptr;
  Device device_;
  Args args_ = {};
};

TEST_F(Matrices, EveryWayToMultiplyFollowsTheRule) {
  const Dense a = tile_at(0, 0, 0);
  const Dense b = tile_at(50, 1, 16);
  const std::vector<float> expected = product(DType::kBF16, a, b.transposed()).values;
  EXPECT_EQ(run(multiply<Way::kBlocks>), expected);
  EXPECT_EQ(run(multiply<Way::kUpright>), product(DType::kBF16, a, b).values);
  EXPECT_EQ(run(multiply<Way::kRegisters>), expected);
  EXPECT_EQ(run(multiply<Way::kTiles>), expected);
}

TEST_F(Matrices, AStoreWritesOnlyWhatLiesWithinTheArray) {
  run(relay);
  const Dense b = tile_at(50, 1, 16);
  std::vector<uint16_t> expected = in_;
  for (size_t token = 60; token < kTokens; ++token) {
    for (size_t column = 24; column < kColumns; ++column)
      expected[token * 2 * kColumns + column] = BF16::narrow(b(column - 24, token - 60));
  }
  EXPECT_EQ(download(out_, in_.size()), expected);
}

}  // namespace
}  // namespace samebits::test
