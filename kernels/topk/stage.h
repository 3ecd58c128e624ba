#pragma once

#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/sources.h"
#include "kernels/topk/storage.h"

namespace samebits::topk {

/// A block's view of its shared memory. The stage holds a sample first, and candidates later.
struct Stage {
  Scratch& scratch;
  uint32_t* keys;
  int32_t* indices;
  int capacity;

  static SB_DEVICE Stage of(int capacity) {
    auto* scratch = reinterpret_cast<Scratch*>(simt::shared_memory());
    auto* keys = reinterpret_cast<uint32_t*>(scratch + 1);
    return {*scratch, keys, reinterpret_cast<int32_t*>(keys + capacity), capacity};
  }

  SB_DEVICE void put(int slot, uint32_t key, int index) const {
    keys[slot] = key;
    indices[slot] = index;
  }

  [[nodiscard]] SB_DEVICE StagedKeys first(int count) const { return {keys, count}; }
};

}  // namespace samebits::topk
