// The host side of `simt/`. The CUDA runtime implements it, and so does the emulator.
#pragma once

#include <cstddef>
#include <type_traits>

#include "kernels/simt/tile.h"
#include "samebits/status.h"
#include "samebits/types.h"

namespace samebits::simt {

struct Grid {
  int clusters = 0;
  int cluster_blocks = 1;
  int threads = 0;
  int shared_bytes = 0;
  /// From sm_90: the kernel may start while the one before it still runs. See `await_earlier_work`.
  bool starts_early = false;
};

/// A kernel with its one argument. The launch copies the argument.
struct KernelCall {
  void (*kernel)();
  const void* args;
  size_t args_bytes;
  void (*invoke)(void (*kernel)(), const void* args);  ///< Makes the call on the host.
};

/// Whether a kernel on `device` may dereference `data`.
bool can_reach(const Device& device, const void* data);

/// How many clusters of this size run at once, if each block takes a whole SM.
int clusters_at_once(const Device& device, int cluster_blocks);

/// For 16-bit elements in aligned runs of 8, with strides from 8 to `kMaxTiledStride`.
Status map_tiles(const Input<3>& array, TileMap& map);
inline constexpr int64_t kMaxTiledStride = (int64_t{1} << 39) - 8;

Status launch(const Device& device, const Grid& grid, Stream stream, const KernelCall& call);

template <class Args>
Status launch(const Device& device, const Grid& grid, Stream stream, void (*kernel)(Args),
              const Args& args) {
  static_assert(std::is_trivially_copyable_v<Args>);
  const auto invoke = [](void (*erased)(), const void* bytes) {
    reinterpret_cast<void (*)(Args)>(erased)(*static_cast<const Args*>(bytes));
  };
  return launch(device, grid, stream,
                {reinterpret_cast<void (*)()>(kernel), static_cast<const void*>(&args),
                 sizeof(Args), invoke});
}

}  // namespace samebits::simt
