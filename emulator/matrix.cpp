// Gathers a warp's fragments into matrices, multiplies those, and hands the sums back.
#include "kernels/simt/matrix.h"

#include "emulator/cluster.h"
#include "numerics/tensor_core.h"

namespace samebits::emulator {
namespace {

using simt::kBlockSize;
using simt::kTileSize;

/// Visits each element of a row of `kBlocks` blocks, with its index in the row-major matrix.
template <class Operand, int kBlocks, class Visit>
void for_each_element(const LaneOperands& lanes, Visit visit) {
  for (int lane = 0; lane < kLanes; ++lane) {
    auto& operand = *static_cast<Operand*>(lanes[lane]);
    for (int block = 0; block < kBlocks; ++block) {
      for (int element = 0; element < 8; ++element) {
        visit(operand, block, element,
              (simt::row_in_block(lane, element) * kBlocks + block) * kBlockSize +
                  simt::column_in_block(lane, element));
      }
    }
  }
}

uint16_t half_of(const simt::Fragment& block, int element) {
  return static_cast<uint16_t>(block[element / 2] >> element % 2 * 16);
}

constexpr int transposed_index(int index) {
  return index % kBlockSize * kBlockSize + index / kBlockSize;
}

}  // namespace

void transpose_block(const LaneOperands& lanes) {
  std::array<uint32_t, size_t{kBlockSize} * kBlockSize> matrix;
  for_each_element<simt::Fragment, 1>(lanes, [&](auto& own, int, int element, int index) {
    matrix[transposed_index(index)] = half_of(own, element);
  });
  for_each_element<simt::Fragment, 1>(lanes, [&](auto& own, int, int element, int index) {
    if (element % 2 == 0) own[element / 2] = matrix[index] | matrix[index + 1] << 16;
  });
}

template <class Format>
void multiply_blocks(const LaneOperands& lanes) {
  using Matrix = std::array<float, size_t{kBlockSize} * kBlockSize>;
  Matrix a;
  Matrix b;
  Matrix c;
  for_each_element<BlockProduct, 1>(lanes, [&](auto& own, int, int element, int index) {
    a[index] = Format::widen(half_of(*own.a, element));
    b[transposed_index(index)] = Format::widen(half_of(*own.b, element));
    c[index] = (*own.sums)[element];
  });
  numerics::tensor_product<Format>(a, b, c, kBlockSize);
  for_each_element<BlockProduct, 1>(
      lanes, [&](auto& own, int, int element, int index) { (*own.sums)[element] = c[index]; });
}

template <class Format>
void multiply_by_tile(const LaneOperands& lanes) {
  std::array<float, size_t{kBlockSize} * kTileSize> a;
  std::array<float, size_t{kTileSize} * kTileSize> b;
  std::array<float, size_t{kBlockSize} * kTileSize> c;
  const auto& first = *static_cast<const TileProduct*>(lanes[0]);
  for (int row = 0; row < kTileSize; ++row) {
    for (int column = 0; column < kTileSize; ++column) {
      b[first.is_transposed ? column * kTileSize + row : row * kTileSize + column] =
          Format::widen(first.b->at(row, column));
    }
  }
  for_each_element<TileProduct, 4>(lanes, [&](auto& own, int block, int element, int index) {
    a[index] = Format::widen(half_of((*own.a)[block], element));
    c[index] = own.accumulates ? (*own.sums)[block][element] : 0;
  });
  numerics::tensor_product<Format>(a, b, c, kTileSize);
  for_each_element<TileProduct, 4>(lanes, [&](auto& own, int block, int element, int index) {
    (*own.sums)[block][element] = c[index];
  });
}

template void multiply_blocks<numerics::BF16>(const LaneOperands&);
template void multiply_blocks<numerics::F16>(const LaneOperands&);
template void multiply_by_tile<numerics::BF16>(const LaneOperands&);
template void multiply_by_tile<numerics::F16>(const LaneOperands&);

void start(const TileProduct& product) {
  Thread& thread = Cluster::thread();
  const auto queue = Cluster::current().products();
  if (thread.products_started - thread.products_done == static_cast<int>(queue.size()))
    fault("more products in flight than the emulator models");
  queue[thread.products_started++ % queue.size()] = product;
}

const TileProduct* take_product(int left) {
  Thread& thread = Cluster::thread();
  if (thread.products_started - thread.products_done <= left) return nullptr;
  const auto queue = Cluster::current().products();
  return &queue[thread.products_done++ % queue.size()];
}

}  // namespace samebits::emulator
