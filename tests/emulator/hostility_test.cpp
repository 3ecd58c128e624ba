// The emulator must expose a broken kernel, where a GPU might let it pass.
#include <gmock/gmock.h>

#include <set>
#include <string>
#include <vector>

#include "emulator/emulator.h"
#include "kernels/simt/bulk.h"
#include "kernels/simt/device.h"
#include "kernels/simt/launch.h"
#include "kernels/simt/matrix.h"

namespace samebits {
namespace {

using testing::HasSubstr;
using Log = std::vector<int>;

struct Args {
  Log* log;
};
using Kernel = void (*)(Args);

class Emulator : public testing::Test {
 protected:
  ~Emulator() override { emulator::configure(device_, 0); }

  std::string run(Kernel kernel, simt::Grid grid = {1, 1, 64, 64}, uint64_t seed = 0) {
    log_.clear();
    emulator::configure(device_, seed);
    return simt::launch(device_, grid, nullptr, kernel, Args{&log_}).message();
  }

  Device device_ = emulator::profiles().front().device;
  Log log_;
};

void log_order(Args args) {
  args.log->push_back(simt::cluster_index() * 64 + simt::thread_index());
}

TEST_F(Emulator, TheSeedAloneOrdersLanesWarpsAndBlocks) {
  std::set<int> first_threads;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    ASSERT_EQ(run(log_order, {2, 1, 64, 0}, seed), "");
    first_threads.insert(log_.front());
  }
  EXPECT_EQ(first_threads.size(), 128);
  const Log before = log_;
  run(log_order, {2, 1, 64, 0}, 1999);
  EXPECT_EQ(log_, before);
}

TEST_F(Emulator, SharedMemoryStartsAsGarbage) {
  run(
      [](Args args) {
        args.log->push_back(reinterpret_cast<int*>(simt::shared_memory())[simt::lane() % 16]);
      },
      {2, 1, 32, 64});
  EXPECT_EQ(std::set(log_.begin(), log_.end()).size(), 32);
}

TEST_F(Emulator, SharedMemoryEndsWhereTheLaunchSays) {
  EXPECT_DEATH(run([](Args) { simt::shared_memory()[64] = {}; }), "");
}

simt::Tile& tile() { return *reinterpret_cast<simt::Tile*>(simt::shared_memory()); }
simt::Signal& signal() { return *reinterpret_cast<simt::Signal*>(simt::shared_memory()); }
constexpr simt::Grid kOneGroup = {1, 1, simt::kGroupThreads, sizeof(simt::Tile)};

TEST_F(Emulator, AProductsSumsAreStaleUntilItIsAwaited) {
  const auto kernel = [](Args args) {
    if (simt::thread_index() == 0) tile() = {};
    simt::sync_block();
    simt::Panel sums = {{{7}}};
    simt::start_product<numerics::BF16>(sums, tile(), tile(), false);
    const float early = sums[0][0];
    simt::await_products<0>();
    if (simt::thread_index() == 0)
      *args.log = {static_cast<int>(early), static_cast<int>(sums[0][0])};
  };
  EXPECT_EQ(run(kernel, kOneGroup), "");
  EXPECT_EQ(log_, (Log{7, 0}));
}

TEST_F(Emulator, AProductMustBeAwaitedWithItsTileUnchanged) {
  const auto abandons = [](Args) {
    simt::Panel sums;
    simt::start_product<numerics::BF16>(sums, tile(), tile(), false);
  };
  EXPECT_THAT(run(abandons, kOneGroup), HasSubstr("never awaited a product"));
  const auto overwrites = [](Args) {
    simt::Panel sums;
    simt::start_product<numerics::BF16>(sums, tile(), tile(), false);
    simt::sync_block();
    if (simt::thread_index() == 0) ++tile().at(5, 5);
    simt::sync_block();
    simt::await_products<0>();
  };
  EXPECT_THAT(run(overwrites, kOneGroup), HasSubstr("a tile changed"));
}

TEST_F(Emulator, ASignalMustBeSetUpAndGetItsBytes) {
  EXPECT_THAT(run([](Args) { simt::arrive(signal()); }), HasSubstr("never set up"));
  const auto waits_for_bytes = [](Args) {
    if (simt::thread_index() == 0) {
      simt::init(signal(), 1);
      simt::arrive(signal(), 16);
    }
    simt::sync_block();
    simt::await(signal(), 0);
  };
  EXPECT_THAT(run(waits_for_bytes), HasSubstr("deadlock"));
}

TEST_F(Emulator, EachRoundOfASignalMustBeAwaited) {
  const auto arrives_twice = [](Args) {
    if (simt::thread_index() > 0) return;
    simt::init(signal(), 1);
    simt::arrive(signal());
    simt::arrive(signal());
  };
  EXPECT_THAT(run(arrives_twice), HasSubstr("never awaited"));
}

TEST_F(Emulator, ADeadlockIsAnErrorAndTheNextLaunchRuns) {
  EXPECT_THAT(run([](Args) { simt::warp() == 0 ? simt::sync_block() : simt::sync_cluster(); }),
              HasSubstr("deadlock"));
  EXPECT_EQ(run(log_order), "");
}

TEST_F(Emulator, BarriersDoNotWaitForThreadsThatHaveExited) {
  const Kernel kernel = [](Args args) {
    if (simt::warp() == 1 || simt::cluster_rank() == 1) return;
    simt::sync_block();
    simt::sync_cluster();
    args.log->push_back(0);
  };
  EXPECT_EQ(run(kernel, {1, 2, 64, 0}), "");
  EXPECT_EQ(log_.size(), 32);
}

TEST_F(Emulator, CollectivesNeedTheWholeWarp) {
  EXPECT_THAT(run([](Args) { simt::lane() < 16 ? simt::warp_sum(1) : simt::warp_max(1); }),
              HasSubstr("divergent"));
  EXPECT_THAT(run([](Args) { static_cast<void>(simt::lane() == 0 || simt::ballot(true) != 0); }),
              HasSubstr("has exited"));
}

TEST_F(Emulator, VectorLoadsMustBeAligned) {
  EXPECT_THAT(run([](Args) { simt::read_words<4>(simt::shared_memory() + 8); }),
              HasSubstr("misaligned"));
}

TEST_F(Emulator, ASmallCopyLandsOnlyWhenItsGroupIsAwaited) {
  const Kernel copy_twice = [](Args args) {
    alignas(16) static constexpr std::array<int, 4> kSource = {5};
    int* own = reinterpret_cast<int*>(simt::shared_memory()) + 8 * simt::thread_index();
    for (int* to : {own, own + 4}) {
      simt::copy_if<16>(true, to, kSource.data());
      simt::commit_copies();
    }
    simt::await_copies(1);
    *args.log = {own[0], own[4]};
  };
  EXPECT_THAT(run(copy_twice, {1, 1, 32, 1024}), HasSubstr("never awaited a copy"));
  EXPECT_EQ(log_, (Log{5, -1}));
}

TEST_F(Emulator, APeerMustHaveStartedAndNotExited) {
  EXPECT_THAT(
      run([](Args) { emulator::peer_address(simt::shared_memory(), 1 - simt::cluster_rank()); },
          {1, 2, 32, 64}),
      HasSubstr("has started"));
  const Kernel no_last_barrier = [](Args) {
    simt::sync_cluster();
    emulator::peer_address(simt::shared_memory(), 1 - simt::cluster_rank());
  };
  EXPECT_THAT(run(no_last_barrier, {1, 2, 32, 64}), HasSubstr("has exited"));
}

TEST_F(Emulator, ClustersNeedHopper) {
  EXPECT_THAT(simt::launch({0, 80, 108, 1024, 1024}, {1, 2, 32, 0}, nullptr, log_order, Args{&log_})
                  .message(),
              HasSubstr("no clusters"));
}

TEST_F(Emulator, AGraphRunsOnlyWhenReplayed) {
  emulator::begin_capture();
  EXPECT_EQ(run(log_order), "");
  const emulator::Graph graph = emulator::end_capture();
  EXPECT_EQ(log_.size(), 0);
  EXPECT_TRUE(emulator::replay(graph).ok());
  EXPECT_TRUE(emulator::replay(graph).ok());
  EXPECT_EQ(log_.size(), 128);
}

}  // namespace
}  // namespace samebits
