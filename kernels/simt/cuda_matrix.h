// The tensor cores on a GPU. Include `matrix.h` instead of this file. A whole warp makes each call.
#pragma once

#include <type_traits>

#include "numerics/formats.h"

namespace samebits::simt {

SB_DEVICE Fragment transposed(const Fragment& block) {
  const auto flip = [](uint32_t quarter) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(quarter));
    return quarter;
  };
  return {flip(block[0]), flip(block[2]), flip(block[1]), flip(block[3])};
}

namespace detail {

/// The run of 8 elements that this lane names in a matrix load or store.
template <bool kTransposed>
SB_DEVICE uint32_t run_address(const Tile& tile, int block_row, int block_column) {
  const unsigned own = threadIdx.x;
  const unsigned row = kTransposed ? own % 8 + own / 16 % 2 * 8 : own % 16;
  const unsigned half = kTransposed ? own / 8 % 2 : own / 16 % 2;
  return shared_address(&tile) + block_row * kBlockSize * 128 +
         ((row * 128 + (half ^ row % 8) * 16) ^ block_column * 32);
}

}  // namespace detail

/// The tile's block in that row and column of blocks, or the block's transpose.
template <bool kTransposed = false>
SB_DEVICE Fragment load_block(const Tile& tile, int block_row, int block_column) {
  const uint32_t address = detail::run_address<kTransposed>(tile, block_row, block_column);
  Fragment block;
#define SB_LOAD(order)                                                                     \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(block[0]), "=r"(block[1]), "=r"(block[2]), "=r"(block[3])            \
               : "r"(address)                                                              \
               : "memory")
  if constexpr (kTransposed) {
    SB_LOAD(".trans");
  } else {
    SB_LOAD("");
  }
#undef SB_LOAD
  return block;
}

template <bool kTransposed = false>
SB_DEVICE void store_block(Tile& tile, int block_row, int block_column, const Fragment& block) {
#if __CUDA_ARCH__ >= 900
  const uint32_t address = detail::run_address<kTransposed>(tile, block_row, block_column);
#define SB_STORE(order)                                                                    \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" order ".shared.b16 [%0], {%1, %2, %3, %4};" \
               :                                                                           \
               : "r"(address), "r"(block[0]), "r"(block[1]), "r"(block[2]), "r"(block[3])  \
               : "memory")
  if constexpr (kTransposed) {
    SB_STORE(".trans");
  } else {
    SB_STORE("");
  }
#undef SB_STORE
#else
  const Fragment upright = kTransposed ? transposed(block) : block;
  SB_UNROLL
  for (int pair = 0; pair < 4; ++pair) {
    uint16_t& first = tile.at(block_row * kBlockSize + row_in_block(lane(), 2 * pair),
                              block_column * kBlockSize + column_in_block(lane(), 2 * pair));
    reinterpret_cast<uint32_t&>(first) = upright[pair];
  }
#endif
}

/// sums += a b^T, as one step of `numerics/tensor_core.h` on Hopper.
template <class Format>
SB_DEVICE void multiply_add(Sums& sums, const Fragment& a, const Fragment& b) {
  SB_UNROLL
  for (int half = 0; half < 2; ++half) {
    float* c = &sums[4 * half];
#define SB_MULTIPLY(type)                                               \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "    \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[half]), "r"(b[half + 2]))
    if constexpr (std::is_same_v<Format, numerics::BF16>) {
      SB_MULTIPLY("bf16");
    } else {
      SB_MULTIPLY("f16");
    }
#undef SB_MULTIPLY
  }
}

// The rest needs sm_90a, and all four warps of a group.

/// Has the compiler neither move a use of these registers up past here, nor a write down.
SB_DEVICE void settle(Panel& sums) {
  SB_UNROLL
  for (int index = 0; index < 32; ++index) asm volatile("" : "+f"(sums[index / 8][index % 8]));
}

/// The assembler moves no instruction across this one, which does nothing outside a profiler.
SB_DEVICE void keep_order() { asm volatile("pmevent 0;" ::: "memory"); }

namespace detail {

/// The low word of a tile's descriptor. The high word, 0x40000040, says: swizzled by 128 bytes, and
/// 1024 bytes to the next eight rows.
SB_DEVICE uint32_t descriptor_of(const Tile& tile) {
  return shared_address(&tile) / 16 % (1 << 14);
}

#define SB_BLOCK(use, s) \
  use(s[0]), use(s[1]), use(s[2]), use(s[3]), use(s[4]), use(s[5]), use(s[6]), use(s[7])
#define SB_MULTIPLY(type, use, rest, ...)                                                          \
  asm volatile("{ .reg .pred p; .reg .b64 a, b; setp.ne.b32 p, %32, 0;"                            \
               "mov.b64 b, {%33, 0x40000040}; mov.b64 a, {%34, 0x40000040};"                       \
               "wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type " "                     \
               "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, "      \
               "%17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, " rest \
               "; }"                                                                               \
               : SB_BLOCK(use, sums[0]), SB_BLOCK(use, sums[1]), SB_BLOCK(use, sums[2]),           \
                 SB_BLOCK(use, sums[3])                                                            \
               : "r"(accumulates ? 1 : 0), "r"(b), __VA_ARGS__)
#define SB_STEP_IN(type, ...)             \
  if (accumulates) {                      \
    SB_MULTIPLY(type, "+f", __VA_ARGS__); \
  } else {                                \
    SB_MULTIPLY(type, "=f", __VA_ARGS__); \
  }
#define SB_STEP(...)                                      \
  if constexpr (std::is_same_v<Format, numerics::BF16>) { \
    SB_STEP_IN("bf16", __VA_ARGS__)                       \
  } else {                                                \
    SB_STEP_IN("f16", __VA_ARGS__)                        \
  }

template <class Format, bool kTransposed>
SB_DEVICE void start_step(Panel& sums, const Fragment& a, uint32_t b, bool accumulates) {
  SB_STEP("{%34, %35, %36, %37}, b, p, 1, 1, %38", "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]),
          "n"(kTransposed ? 0 : 1))
}

template <class Format>
SB_DEVICE void start_step(Panel& sums, uint32_t a, uint32_t b, bool accumulates) {
  SB_STEP("a, b, p, 1, 1, 0, 0", "r"(a))
}

#undef SB_STEP
#undef SB_STEP_IN
#undef SB_MULTIPLY
#undef SB_BLOCK

}  // namespace detail

/// Starts sums = a b, or a b^T, on top of the sums if it `accumulates`. Each warp has 16 rows of a
/// and of the sums. Nothing else may touch the three until `await_products`, but for a later
/// product that accumulates.
template <class Format, bool kTransposed>
SB_DEVICE void start_product(Panel& sums, Strip& a, const Tile& b, bool accumulates) {
  SB_UNROLL
  for (int index = 0; index < 16; ++index) asm volatile("" : "+r"(a[index / 4][index % 4]));
  if (accumulates) settle(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  const uint32_t first = detail::descriptor_of(b);
  SB_UNROLL
  for (int step = 0; step < kTileBlocks; ++step) {
    detail::start_step<Format, kTransposed>(sums, a[step], first + step * (kTransposed ? 2 : 128),
                                            accumulates || step > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// The same for a b^T, where a is a tile too. The group's warp w has the rows from 16 w on.
template <class Format>
SB_DEVICE void start_product(Panel& sums, const Tile& a, const Tile& b, bool accumulates) {
  if (accumulates) settle(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  SB_UNROLL
  for (int step = 0; step < kTileBlocks; ++step) {
    detail::start_step<Format>(sums, detail::descriptor_of(a) + 2 * step,
                               detail::descriptor_of(b) + 2 * step, accumulates || step > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the last `kLeft` products. `settle` their sums before reading them.
template <int kLeft>
SB_DEVICE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
}

/// Leaves each of the group's threads this many registers. The block's total cannot grow.
template <int kCount>
SB_DEVICE void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}
template <int kCount>
SB_DEVICE void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

}  // namespace samebits::simt
