// What the launchers hand to the kernels. Decode and prefill differ only in their metadata.
#pragma once

#include <cstdint>

#include "kernels/topk/storage.h"
#include "samebits/topk.h"

namespace samebits::topk {

struct KernelArgs {
  Matrix<const void> logits;
  Vector<const int32_t> starts = {};  ///< Null in decode.
  Vector<const int32_t> ends;         ///< `seq_lens` in decode.
  Matrix<int32_t> out = {};
  int rows_per_length = 1;
  int rows_per_request = 1;
  int compress_ratio = 1;

  // From the plan.
  Storage storage = {};
  int depth = 0;
  int whole_row_limit = 0;
  bool is_usual = false;  ///< Dense rows that sample themselves and skip nothing.
  bool is_radix = false;
  bool uses_hints = false;
  bool sorts_rows = false;
  bool has_extras = false;

  Matrix<const float> maxima = {};
  Matrix<const int32_t> hints = {};
  Vector<const int32_t> row_requests = {};
  uint32_t* status = nullptr;
  TopkExtras extras = {};

  [[nodiscard]] SB_PORTABLE bool is_prefill() const { return starts.size > 0; }
};

Status launch_selection(const Device& device, const TopkPlan& plan, DType dtype, KernelArgs args,
                        Stream stream);
/// It uses the scores and their lengths alone.
Status launch_maxima(const Device& device, DType dtype, const KernelArgs& args,
                     const Matrix<float>& maxima, Stream stream);

}  // namespace samebits::topk
