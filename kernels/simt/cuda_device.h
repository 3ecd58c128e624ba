// The device primitives on a GPU. Include `device.h` instead of this file.
#pragma once

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#define SB_DEVICE __device__ __forceinline__
#define SB_OUT_OF_LINE __device__ __noinline__
#define SB_KERNEL(max_threads) __global__ __launch_bounds__(max_threads, 1)
/// With few enough registers that `blocks` fit on an SM.
#define SB_SHARING_KERNEL(max_threads, blocks) __global__ __launch_bounds__(max_threads, blocks)
/// Lets a kernel choose between parts of its argument without copying them.
#define SB_IN_PLACE __grid_constant__
/// Whether this pass of the compiler may use the instructions that only sm_90a has.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define SB_HAS_GROUP_PRODUCTS true
#else
#define SB_HAS_GROUP_PRODUCTS false
#endif
#if __CUDA_ARCH__ >= 900
#define SB_HAS_CLUSTERS true
#else
#define SB_HAS_CLUSTERS false
#endif
#define SB_UNROLL _Pragma("unroll")
#define SB_PRAGMA(text) _Pragma(#text)
#define SB_UNROLL_BY(count) SB_PRAGMA(unroll count)

namespace samebits::simt {

/// Read anew at each use. Otherwise the compiler computes every step's per-thread addresses once,
/// at the top of the kernel, and then spills them.
SB_DEVICE int thread_index() {
  int index;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index;
}
SB_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }

/// The block's dynamic shared memory. It starts as garbage, and is aligned as the largest power of
/// two that divides its size, from 16 to 1024 bytes.
SB_DEVICE std::byte* shared_memory() {
  extern __shared__ __align__(1024) std::byte memory[];
  return memory;
}

/// The same from a whole warp. The compiler then keeps it in a register, instead of reading a slow
/// special one at each use.
SB_DEVICE std::byte* held_shared_memory() {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(shared_memory()));
  return static_cast<std::byte*>(__cvta_shared_to_generic(__shfl_sync(~0U, address, 0)));
}
SB_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Warps may meet at different calls of it, as on the emulator. With __syncthreads that would be
/// undefined, and the emulator could not tell.
SB_DEVICE void sync_block() { __barrier_sync(0); }
SB_DEVICE void sync_group() {
  __barrier_sync_count(1 + threadIdx.x / kGroupThreads, kGroupThreads);
}
SB_DEVICE void sync_warp() { __syncwarp(); }

// Warp collectives. All 32 lanes take part, and none of them orders memory.
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

SB_DEVICE uint32_t shuffle(uint32_t value, int lane) { return __shfl_sync(kAllLanes, value, lane); }
/// The sum of `value` over this lane and those below it.
SB_DEVICE uint32_t warp_prefix_sum(uint32_t value) {
  SB_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    asm volatile("{ .reg .pred p; .reg .b32 below; shfl.sync.up.b32 below|p, %0, %1, 0, -1;"
                 "@p add.u32 %0, %0, below; }"
                 : "+r"(value)
                 : "r"(distance));
  }
  return value;
}
/// Each of `values`, from the lane whose number differs from this one's by the bits of `mask`.
template <size_t kCount>
SB_DEVICE std::array<float, kCount> shuffle_xor(std::array<float, kCount> values, int mask) {
  SB_UNROLL
  for (float& value : values) value = __shfl_xor_sync(kAllLanes, value, mask);
  return values;
}
SB_DEVICE uint32_t ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }
SB_DEVICE uint32_t warp_sum(uint32_t value) { return __reduce_add_sync(kAllLanes, value); }
SB_DEVICE uint32_t warp_min(uint32_t value) { return __reduce_min_sync(kAllLanes, value); }
SB_DEVICE uint32_t warp_max(uint32_t value) { return __reduce_max_sync(kAllLanes, value); }

// Clusters. Before sm_90 a block is a cluster of one.
#if __CUDA_ARCH__ >= 900
SB_DEVICE int cluster_index() { return static_cast<int>(__clusterIdx().x); }
SB_DEVICE int cluster_rank() { return static_cast<int>(__clusterRelativeBlockRank()); }
SB_DEVICE int cluster_blocks() { return static_cast<int>(__clusterSizeInBlocks()); }
/// Releases this thread's writes. Each arrival is followed by one wait.
SB_DEVICE void cluster_arrive() { __cluster_barrier_arrive(); }
/// Releases only the setting up of signals, and so needs no fence.
SB_DEVICE void cluster_arrive_relaxed() { __cluster_barrier_arrive_relaxed(); }
SB_DEVICE void cluster_wait() { __cluster_barrier_wait(); }
#else
SB_DEVICE int cluster_index() { return static_cast<int>(blockIdx.x); }
SB_DEVICE int cluster_rank() { return 0; }
SB_DEVICE int cluster_blocks() { return 1; }
SB_DEVICE void cluster_arrive() {}
SB_DEVICE void cluster_arrive_relaxed() {}
SB_DEVICE void cluster_wait() { sync_block(); }
#endif

// Relaxed atomics.
SB_DEVICE void atomic_increment(uint32_t* counter) { atomicAdd(counter, 1U); }
SB_DEVICE void atomic_or(uint32_t* word, uint32_t bits) { atomicOr(word, bits); }
SB_DEVICE int32_t read_relaxed(const int32_t* address) {
  int32_t value;
  asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(address));
  return value;
}
SB_DEVICE void write_relaxed(int32_t* address, int32_t value) {
  asm volatile("st.relaxed.gpu.global.s32 [%0], %1;" ::"l"(address), "r"(value));
}

template <int kCount>
using NativeWords = std::conditional_t<kCount == 4, uint4, uint2>;

/// Aligned memory of any kind, in one instruction.
template <int kCount>
SB_DEVICE Words<kCount> read_words(const void* address) {
  return std::bit_cast<Words<kCount>>(*static_cast<const NativeWords<kCount>*>(address));
}
template <int kCount>
SB_DEVICE void write_words(void* address, Words<kCount> words) {
  *static_cast<NativeWords<kCount>*>(address) = std::bit_cast<NativeWords<kCount>>(words);
}

/// Starts a copy of 4, 8 or 16 aligned bytes from global to shared memory.
template <int kBytes>
SB_DEVICE void copy_if(bool condition, void* to, const void* from) {
#define SB_COPY(cache)                                                                             \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async." cache                          \
               ".shared.global [%0], [%1], %3; }"                                                  \
               :                                                                                   \
               : "r"(shared_address(to)), "l"(from), "r"(static_cast<int>(condition)), "n"(kBytes) \
               : "memory")
  if constexpr (kBytes == 16) {
    SB_COPY("cg");
  } else {
    SB_COPY("ca");  // Only the largest size may pass L1 by.
  }
#undef SB_COPY
}
/// Makes a group of the copies that this thread has started since its last group.
SB_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
/// Waits for all of this thread's groups but the last `spared`, which is at most 3.
SB_DEVICE void await_copies(int spared) {
  if (spared == 0) {
    asm volatile("cp.async.wait_group 0;" ::: "memory");
  } else if (spared == 1) {
    asm volatile("cp.async.wait_group 1;" ::: "memory");
  } else if (spared == 2) {
    asm volatile("cp.async.wait_group 2;" ::: "memory");
  } else {
    asm volatile("cp.async.wait_group 3;" ::: "memory");
  }
}

/// A load from global memory that is made here, and not put off until its value is needed.
SB_DEVICE int32_t read_now(const int32_t* address) {
  int32_t value;
  asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

/// May come before `await_earlier_work`, and is then only a guess. It leaves nothing in L1 for a
/// later load to find.
SB_DEVICE int32_t peek(const int32_t* address) { return __ldcg(address); }

/// Waits until the stream's earlier work is done and visible, then lets the next kernel start
/// early. A kernel whose grid `starts_early` calls this before it relies on what the kernel before
/// it writes, or writes what that one uses, and at the latest before it exits.
SB_DEVICE void await_earlier_work() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// In place of `await_earlier_work`, for a kernel that may follow a partner: one with which it
/// shares no writes, and which has awaited all else before it admitted this one. The two run side
/// by side.
SB_DEVICE void begin_beside(bool follows) {
#if __CUDA_ARCH__ >= 900
  if (follows) {
    // L1 may hold lines from before that work.
    asm volatile("fence.acquire.gpu; griddepcontrol.launch_dependents;" ::: "memory");
  } else {
    await_earlier_work();
  }
#endif
}

/// Later work waits only for the follower, so one of its blocks outlasts the partner.
SB_DEVICE void end_beside(bool follows) {
  if (follows && blockIdx.x == 0) await_earlier_work();
}

/// Starts moving the 128-byte line around a valid global address into L2.
SB_DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Hides how `value` was computed. Otherwise the compiler regroups sums of it to hoist their parts
/// out of loops, at a register each.
SB_DEVICE int opaque(int value) {
  asm("" : "+r"(value));
  return value;
}

/// Has a global address computed by here. Otherwise the compiler puts that off until its first use.
template <class T>
SB_DEVICE void settle(T*& address) {
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
}

/// Both values are computed. With ?: the compiler may move the work of one behind a branch.
SB_DEVICE float select(bool condition, float if_true, float if_false) {
  float picked;
  asm("slct.f32.s32 %0, %1, %2, %3;"
      : "=f"(picked)
      : "f"(if_true), "f"(if_false), "r"(condition ? 0 : -1));
  return picked;
}

SB_DEVICE int popcount(uint32_t bits) { return __popc(bits); }
SB_DEVICE int bit_width(uint32_t bits) { return 32 - __clz(static_cast<int>(bits)); }
SB_DEVICE int lowest_bit(uint32_t bits) { return __popc(~bits & (bits - 1)); }

/// Each half is all ones unless that half of `pair` is at most that of `bounds`.
template <class Format>
SB_DEVICE uint32_t pair_exceeds(uint32_t pair, uint32_t bounds) {
  using Pair = std::conditional_t<Format::kMantissaBits == 7, __nv_bfloat162, __half2>;
  return __hgtu2_mask(reinterpret_cast<const Pair&>(pair), reinterpret_cast<const Pair&>(bounds));
}

}  // namespace samebits::simt
