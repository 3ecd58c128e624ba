// Validates a top-K call, plans it and launches it.
#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdint>
#include <limits>

#include "kernels/argument_check.h"
#include "kernels/topk/kernel.h"
#include "kernels/topk/probes.h"
#include "samebits/topk.h"

namespace samebits {
namespace topk {
namespace {

constexpr int kMaxInt = std::numeric_limits<int>::max();

template <class Params>
ArgumentCheck check_shared_fields(const Params& params) {
  ArgumentCheck check;
  check.in_range("logits.rows", params.logits.rows, 0, kTopkMaxRows);
  check.in_range("logits.columns", params.logits.columns, 0, kTopkMaxWidth);
  check.in_range("dtype", static_cast<int>(params.dtype), 0, static_cast<int>(DType::kF16));
  check.equals("out.rows", params.out.rows, params.logits.rows, "logits.rows");
  check.in_range("out.columns", params.out.columns, 1, kTopkMaxK);
  check.stride("logits.row_stride", params.logits.row_stride);
  check.stride("logits.column_stride", params.logits.column_stride);
  check.stride("out.row_stride", params.out.row_stride);
  check.stride("out.column_stride", params.out.column_stride);
  check.in_range("engine", static_cast<int>(params.engine), 0,
                 static_cast<int>(TopkEngine::kHinted));
  check.in_range("longest_row", params.longest_row, 0, std::numeric_limits<int64_t>::max());
  return check;
}

void check_pointers(const KernelArgs& args, DType dtype, const Device& device,
                    const char* ends_name, ArgumentCheck& check) {
  const auto& out = args.out;
  check.distinct_elements("out.strides", std::array{out.rows, out.columns},
                          std::array{out.row_stride, out.column_stride});
  check.pointer("out.data", out.data, 4, device);
  if (args.logits.columns > 0) {
    check.pointer("logits.data", args.logits.data, dtype == DType::kF32 ? 4 : 2, device);
  }
  check.pointer(ends_name, args.ends.data, 4, device);
  if (args.starts.size > 0) check.pointer("row_starts.data", args.starts.data, 4, device);
  if (args.hints.data != nullptr) check.pointer("hints.data", args.hints.data, 4, device);
  if (args.status != nullptr) check.pointer("status", args.status, 4, device);
}

template <class Params>
Status plan_and_launch(const Params& params, const KernelArgs& args, const char* ends_name,
                       Stream stream, TopkPlan* launched) {
  if (params.logits.rows == 0) {
    SB_PROBE("topk.launch.no_rows");
    if (launched != nullptr) *launched = {.kernel = "none", .reason = "there are no rows"};
    return {};
  }
  Device device;
  if (const Status found = device_of(params.out.data, device); !found.ok()) {
    return Status::error(found.code(), "out.data: %s", found.message());
  }
  ArgumentCheck check;
  check_pointers(args, params.dtype, device, ends_name, check);
  if (!check.ok()) return check.status();

  const int64_t width = params.logits.columns;
  const TopkBounds bounds = {params.logits.rows,
                             params.longest_row > 0 ? std::min(params.longest_row, width) : width,
                             static_cast<int>(params.out.columns)};
  const TopkPlan chosen = plan(device, bounds, {params.engine, args.hints.data != nullptr});
  if (launched != nullptr) *launched = chosen;
  return launch_kernel(device, chosen, params.dtype, args, stream);
}

Status check_decode(const TopkDecodeParams& params) {
  ArgumentCheck check = check_shared_fields(params);
  check.in_range("next_n", params.next_n, 1, kMaxInt);
  check.in_range("compress_ratio", params.compress_ratio, 1, kMaxInt);
  if (!check.ok()) return check.status();

  const int64_t rows = params.logits.rows;
  if (rows % params.next_n != 0) {
    return Status::error(Status::Code::kInvalidArgument,
                         "next_n is %d; allowed: a divisor of logits.rows, which is %" PRId64,
                         params.next_n, rows);
  }
  const int64_t requests = rows / params.next_n;
  if (params.seq_lens.size != rows) {
    check.equals("seq_lens.size", params.seq_lens.size, requests,
                 "one for each request; or one for each row");
  }
  if (params.hints.data != nullptr) {
    check.equals("hints.rows", params.hints.rows, requests, "one for each request");
    check.equals("hints.columns", params.hints.columns, params.out.columns, "out.columns");
  }
  return check.status();
}

}  // namespace
}  // namespace topk

Status topk_decode(const TopkDecodeParams& params, Stream stream, Workspace /*workspace*/,
                   TopkPlan* launched) {
  if (const Status status = topk::check_decode(params); !status.ok()) return status;
  const topk::KernelArgs args = {
      .logits = params.logits,
      .ends = params.seq_lens,
      .hints = params.hints.data != nullptr ? params.hints : Matrix<const int32_t>{},
      .out = params.out,
      .rows_per_length = params.seq_lens.size == params.logits.rows ? 1 : params.next_n,
      .rows_per_hint = params.next_n,
      .compress_ratio = params.compress_ratio};
  return topk::plan_and_launch(params, args, "seq_lens.data", stream, launched);
}

Status topk_prefill(const TopkPrefillParams& params, Stream stream, Workspace /*workspace*/,
                    TopkPlan* launched) {
  ArgumentCheck check = topk::check_shared_fields(params);
  check.equals("row_starts.size", params.row_starts.size, params.logits.rows, "logits.rows");
  check.equals("row_ends.size", params.row_ends.size, params.logits.rows, "logits.rows");
  if (!check.ok()) return check.status();
  const topk::KernelArgs args = {.logits = params.logits,
                                 .starts = params.row_starts,
                                 .ends = params.row_ends,
                                 .out = params.out,
                                 .status = params.status};
  return topk::plan_and_launch(params, args, "row_ends.data", stream, launched);
}

}  // namespace samebits
