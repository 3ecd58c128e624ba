// Each primitive gives the same stated result on a GPU and on the emulator.
#include <gmock/gmock.h>

#include <cstdint>
#include <vector>

#include "kernels/simt/bulk.h"
#include "kernels/simt/device.h"
#include "kernels/simt/launch.h"
#include "numerics/formats.h"
#include "numerics/functions.h"
#include "tests/support/machine.h"

namespace samebits::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Results = std::vector<uint32_t>;

struct Args {
  const uint32_t* in;
  uint32_t* out;
};

enum class Use : uint8_t {
  kPlace,
  kShuffle,
  kBallot,
  kSum,
  kMin,
  kMax,
  kPrefixSum,
  kBlockBarrier,
  kWarpBarrier,
  kAtomics,
  kPeer,
  kCopies,
  kBits,
  kPairs,
  kWidenHalf,
  kShuffleXor,
  kWords,
  kEarly,
  kFunctions,
};

SB_DEVICE uint32_t* shared_words() { return reinterpret_cast<uint32_t*>(simt::shared_memory()); }

SB_DEVICE uint32_t use_atomics(const Args& args) {
  if (simt::thread_index() == 0) *shared_words() = 0;
  simt::sync_block();
  simt::atomic_increment(shared_words());
  simt::atomic_or(const_cast<uint32_t*>(args.in), 1U << (simt::thread_index() % 5));
  simt::sync_block();
  return *shared_words();
}

SB_DEVICE uint32_t meet_at_different_calls() {
  if (simt::warp() == 0) {
    simt::sync_block();
    return shared_words()[63 - simt::lane()];
  }
  const int partner = simt::opaque(31 - simt::lane());
  simt::sync_block();
  return shared_words()[partner];
}

SB_DEVICE uint32_t hear_from_next_block(uint32_t own) {
  if (!SB_HAS_CLUSTERS) return 0;
  auto* inbox = reinterpret_cast<simt::Words<4>*>(shared_words());
  auto& signal = *reinterpret_cast<simt::Signal*>(inbox + simt::block_threads());
  if (simt::thread_index() == 0) simt::init(signal, 1);
  simt::cluster_arrive_relaxed();
  simt::cluster_wait();
  if (simt::thread_index() == 0) simt::arrive(signal, 16 * simt::block_threads());
  const int before = (simt::cluster_rank() + simt::cluster_blocks() - 1) % simt::cluster_blocks();
  simt::post(inbox + simt::thread_index(), {{0, 0, 0, own}}, signal, before);
  simt::await(signal, 0);
  return inbox[simt::thread_index()].word[3];
}

SB_DEVICE uint32_t use_copies(const Args& args) {
  uint32_t* own = shared_words() + 8 * simt::thread_index();
  own[6] = 9;
  simt::prefetch(args.in);
  simt::copy_if<16>(true, own, args.in + 4);
  simt::commit_copies();
  simt::copy_if<8>(true, own + 4, args.in + 2);
  simt::copy_if<8>(false, own + 6, nullptr);
  simt::commit_copies();
  simt::await_copies(1);
  const uint32_t first = own[3];
  simt::await_copies(0);
  auto* word = reinterpret_cast<int32_t*>(args.out + simt::thread_index());
  simt::write_relaxed(word, static_cast<int32_t>(first * 100 + own[5] * 10 + own[6]));
  return simt::read_relaxed(word);
}

SB_DEVICE uint32_t use_words(const Args& args) {
  uint32_t* own = shared_words() + 4 * simt::thread_index();
  simt::write_words(own, simt::read_words<4>(args.in));
  simt::write_words(own, simt::read_words<2>(args.in + 4));
  return own[1] * 10 + own[3];
}

SB_DEVICE uint32_t count_after_earlier_work(const Args& args, uint32_t id) {
  const auto* count = reinterpret_cast<const int32_t*>(args.out + id);
  static_cast<void>(simt::peek(count));
  simt::await_earlier_work();
  return simt::read_now(count) + 1;
}

/// A digest of every number rule, over 64 bit patterns that are spread across all floats.
SB_PORTABLE uint32_t digest_of_functions(uint32_t id) {
  uint32_t digest = 0;
  for (uint32_t turn = 0; turn < 64; ++turn) {
    const float x =
        numerics::float_of(id << 16 | (turn < 2 ? turn << 15 : (id * 64 + turn) * 40503 % 65536));
    const float above_one = numerics::at_most(1 + fabsf(x), 0x1p120F);
    const uint32_t brain = numerics::BF16::narrow_pair(-x, x);
    const uint32_t half = numerics::F16::narrow_pair(-x, x);
    for (const float y :
         {numerics::exp(x), numerics::sigmoid(x), numerics::silu(x), numerics::softplus(x),
          numerics::reciprocal(above_one), numerics::reciprocal_sqrt(1e-6F + fabsf(x)),
          numerics::at_least(x, 0.0F), numerics::at_most(x, 0.0F), numerics::BF16::widen(brain),
          numerics::BF16::widen_high(brain), numerics::F16::widen(half),
          numerics::F16::widen_high(half)}) {
      digest = digest * 31 + (std::isnan(y) ? 1 : numerics::bits_of(y));
    }
  }
  return digest;
}

template <Use kUse>
SB_DEVICE uint32_t use(const Args& args, uint32_t id) {
  const int thread = simt::thread_index();
  switch (kUse) {
    case Use::kPlace:
      return simt::cluster_index() * 1000 + simt::block_threads() / 32 * 100 + simt::warp() * 32 +
             simt::lane();
    case Use::kShuffle: return simt::shuffle(id, 31 - simt::lane());
    case Use::kBallot: return simt::ballot(id % 16 == 1);
    case Use::kSum: return simt::warp_sum(id);
    case Use::kMin: return simt::warp_min(id - 1);
    case Use::kMax: return simt::warp_max(id - 1);
    case Use::kPrefixSum: return simt::warp_prefix_sum(id);
    case Use::kBlockBarrier: shared_words()[thread] = id; return meet_at_different_calls();
    case Use::kWarpBarrier:
      shared_words()[thread] = id;
      simt::sync_warp();
      return shared_words()[thread ^ 31];
    case Use::kAtomics: return use_atomics(args);
    case Use::kPeer: return hear_from_next_block(id);
    case Use::kCopies: return use_copies(args);
    case Use::kBits:
      return simt::lowest_bit(args.in[id % 4] | 0x100) * 10000 +
             simt::popcount(args.in[id % 4]) * 100 + simt::bit_width(args.in[id % 4]);
    case Use::kPairs:
      return (simt::pair_exceeds<numerics::BF16>(args.in[id % 4], args.in[4]) & 0x00FF00FF) |
             (simt::pair_exceeds<numerics::F16>(args.in[id % 4], args.in[4]) & 0xFF00FF00);
    case Use::kWidenHalf: return numerics::bits_of(numerics::F16::widen(static_cast<uint16_t>(id)));
    case Use::kShuffleXor: {
      const auto [first, second] = simt::shuffle_xor<2>({static_cast<float>(id), 1000.0F * id}, 5);
      return static_cast<uint32_t>(simt::select(id < 32, first, second));
    }
    case Use::kWords: return use_words(args);
    case Use::kEarly: return count_after_earlier_work(args, id);
    case Use::kFunctions: return digest_of_functions(id);
  }
  return 0;
}

template <Use kUse>
SB_KERNEL(1024)
void kernel(const Args args) {
  const int block = simt::cluster_index() * simt::cluster_blocks() + simt::cluster_rank();
  const int id = block * simt::block_threads() + simt::thread_index();
  args.out[id] = use<kUse>(args, id);
}

class Primitives : public OnMachine {
 protected:
  /// What each thread's `use` returned.
  template <Use kUse>
  Results run(const Results& in = {0}, simt::Grid grid = {1, 1, 64, 256}) {
    const size_t threads = static_cast<size_t>(grid.clusters) * grid.cluster_blocks * grid.threads;
    args_ = {upload(in), upload(Results(threads))};
    const Status status = simt::launch(device(), grid, nullptr, kernel<kUse>, args_);
    EXPECT_TRUE(status.ok()) << status.message();
    return download(args_.out, threads);
  }

  Device device() {
    Device found;
    EXPECT_TRUE(device_of(upload(Results(1)), found).ok());
    return found;
  }

  static Results at(const Results& all, const std::vector<size_t>& ids) {
    Results some;
    for (const size_t id : ids) some.push_back(all[id]);
    return some;
  }

  Args args_{};
};

TEST_F(Primitives, ThreadsKnowTheirPlace) {
  EXPECT_THAT(at(run<Use::kPlace>({0}, {2, 1, 64, 0}), {0, 33, 127}), ElementsAre(200, 233, 1263));
}

TEST_F(Primitives, ShufflesStayInTheirWarp) {
  EXPECT_THAT(at(run<Use::kShuffle>(), {0, 31, 32}), ElementsAre(31, 0, 63));
}

TEST_F(Primitives, ReductionsAreUnsignedAndPerWarp) {
  EXPECT_THAT(run<Use::kBallot>(), Each(0x00020002));
  EXPECT_THAT(at(run<Use::kSum>(), {0, 63}), ElementsAre(496, 1520));
  EXPECT_THAT(at(run<Use::kMin>(), {0, 63}), ElementsAre(0, 31));
  EXPECT_THAT(at(run<Use::kMax>(), {5, 63}), ElementsAre(0xFFFFFFFF, 62));
  EXPECT_THAT(at(run<Use::kPrefixSum>(), {4, 31, 33}), ElementsAre(10, 496, 65));
}

TEST_F(Primitives, BarriersPublishSharedMemory) {
  EXPECT_THAT(at(run<Use::kBlockBarrier>(), {0, 40, 63}), ElementsAre(63, 23, 0));
  EXPECT_THAT(at(run<Use::kWarpBarrier>(), {0, 40, 63}), ElementsAre(31, 55, 32));
}

TEST_F(Primitives, AtomicsLoseNothing) {
  EXPECT_THAT(run<Use::kAtomics>({64}, {3, 1, 1024, 4}), Each(1024));
  EXPECT_THAT(download(args_.in, 1), ElementsAre(64 + 31));
}

TEST_F(Primitives, BlocksOfAClusterPostToEachOther) {
  if (device().arch < 90) GTEST_SKIP() << "clusters need sm_90";
  EXPECT_THAT(at(run<Use::kPeer>({0}, {2, 8, 64, 1040}), {1, 448, 1023}), ElementsAre(65, 0, 575));
  const int widest = device().max_cluster;
  EXPECT_GE(widest, 8);
  EXPECT_THAT(at(run<Use::kPeer>({0}, {1, widest, 64, 1040}), {1, size_t{64} * widest - 1}),
              ElementsAre(65, 63));
}

TEST_F(Primitives, CopiesArriveGroupByGroup) {
  EXPECT_THAT(run<Use::kCopies>({0, 1, 2, 3, 4, 5, 6, 7}, {1, 1, 64, 2048}), Each(739));
}

TEST_F(Primitives, BitsAreCounted) {
  EXPECT_THAT(at(run<Use::kBits>({0, 1, 0x50, 0xFFFFFFFF}), {0, 1, 2, 3}),
              ElementsAre(80000, 101, 40207, 3232));
}

TEST_F(Primitives, PairsCompareAsTheirFormatDoes) {
  // Against -0: both zeros, both least subnormals, two NaNs, and what only fp16 takes for one.
  const Results in = {0x00008000, 0x00018001, 0xFFFF7FC1, 0xFC01FC00, 0x80008000};
  EXPECT_THAT(at(run<Use::kPairs>(in), {0, 1, 2, 3}),
              ElementsAre(0, 0xFFFF0000, 0xFFFFFFFF, 0xFF000000));
}

TEST_F(Primitives, EveryHalfWidensAsOnTheHost) {
  const Results widened = run<Use::kWidenHalf>({0}, {64, 1, 1024, 0});
  for (uint32_t bits = 0; bits < widened.size(); ++bits) {
    if ((bits & 0x7FFF) > 0x7C00) {
      ASSERT_TRUE(std::isnan(numerics::float_of(widened[bits]))) << bits;
    } else {
      ASSERT_EQ(widened[bits],
                numerics::bits_of(numerics::F16::widen(static_cast<uint16_t>(bits))));
    }
  }
}

TEST_F(Primitives, SeveralValuesCrossLanesAtOnce) {
  EXPECT_THAT(at(run<Use::kShuffleXor>(), {0, 7, 32}), ElementsAre(5, 2, 37000));
}

TEST_F(Primitives, WordsMoveTogether) {
  EXPECT_THAT(run<Use::kWords>({1, 2, 3, 4, 5, 6}, {1, 1, 64, 1024}), Each(64));
}

TEST_F(Primitives, AKernelThatStartsEarlySeesTheWorkBeforeIt) {
  const Device own = device();
  const Args args = {nullptr, upload(Results(128))};
  space().synchronize();
  for (int launch = 0; launch < 200; ++launch) {
    ASSERT_TRUE(simt::launch(own, {2, 1, 64, 0, own.arch >= 90}, space().stream(0),
                             kernel<Use::kEarly>, args)
                    .ok());
  }
  EXPECT_THAT(download(args.out, 128), Each(200));
}

TEST_F(Primitives, TheNumberRulesGiveTheHostsBits) {
  const Results digests = run<Use::kFunctions>({0}, {64, 1, 1024, 0});
  for (uint32_t id = 0; id < digests.size(); ++id)
    ASSERT_EQ(digests[id], digest_of_functions(id)) << id;
}

TEST_F(Primitives, AnImpossibleLaunchIsAnErrorThatDoesNotStick) {
  const Device own = device();
  const simt::Grid greedy = {1, 1, 64, own.shared_bytes_per_block + 16};
  EXPECT_EQ(simt::launch(own, greedy, nullptr, kernel<Use::kSum>, Args{}).code(),
            Status::Code::kDeviceError);
  EXPECT_EQ(run<Use::kSum>()[0], 496);
}

}  // namespace
}  // namespace samebits::test
