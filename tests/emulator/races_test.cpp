// Under ThreadSanitizer, a missing barrier is reported whatever order the threads ran in.
#include <gtest/gtest.h>

#include "emulator/emulator.h"
#include "kernels/simt/bulk.h"
#include "kernels/simt/launch.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the runtime's hook.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }

namespace samebits {
namespace {

struct Args {
  void (*between)();
  int partner_mask;
  int partner_block;
  int* out;
};

/// Each thread writes a word, does `between`, and reads a partner's word.
void exchange(Args args) {
  auto* words = reinterpret_cast<int*>(simt::shared_memory());
  simt::sync_cluster();
  words[simt::thread_index()] = 1;
  args.between();
  const int value = *emulator::in_block(words + (simt::thread_index() ^ args.partner_mask),
                                        simt::cluster_rank() ^ args.partner_block);
  simt::sync_cluster();
  if (simt::thread_index() + simt::cluster_rank() == 0) args.out[0] = value;
}

int run(void (*between)(), int partner_mask, int partner_block, int clusters = 1) {
  int out = 0;
  const Status status =
      simt::launch(emulator::profiles().front().device, {clusters, 2, 64, 256}, nullptr, exchange,
                   Args{between, partner_mask, partner_block, &out});
  return status.ok() ? out : -1;
}

TEST(Races, TheRightBarrierIsEnough) {
  EXPECT_EQ(run(simt::sync_warp, 1, 0), 1);
  EXPECT_EQ(run(simt::sync_block, 32, 0), 1);
  EXPECT_EQ(run(simt::sync_cluster, 0, 1), 1);
}

TEST(Races, ANarrowerOneIsNot) {
  EXPECT_DEATH(run([] { simt::shuffle(0, 0); }, 1, 0), "data race");
  EXPECT_DEATH(run(simt::sync_warp, 32, 0), "data race");
  EXPECT_DEATH(run(simt::sync_block, 0, 1), "data race");
}

TEST(Races, SuccessiveClustersAreConcurrent) {
  EXPECT_DEATH(run(simt::sync_cluster, 0, 0, 2), "data race");
}

}  // namespace
}  // namespace samebits
