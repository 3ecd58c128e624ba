// What the launcher hands to the kernel. Decode and prefill differ only in their windows.
#pragma once

#include <cstdint>

#include "samebits/topk.h"

namespace samebits::topk {

struct KernelArgs {
  Matrix<const void> logits;
  Vector<const int32_t> starts = {};  ///< Null in decode.
  Vector<const int32_t> ends;         ///< `seq_lens` in decode.
  Matrix<const int32_t> hints = {};
  Matrix<int32_t> out;
  uint32_t* status = nullptr;
  int rows_per_length = 1;
  int rows_per_hint = 1;
  int compress_ratio = 1;
  TopkEngine engine = TopkEngine::kAuto;
  int capacity = 0;
  int whole_row_limit = 0;
};

Status launch_kernel(const Device& device, const TopkPlan& plan, DType dtype, KernelArgs args,
                     Stream stream);

}  // namespace samebits::topk
