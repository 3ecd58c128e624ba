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

/// Adds what is wrong with a call's arrays to a check, each under its name.
class ArrayCheck {
 public:
  ArrayCheck(ArgumentCheck& check, const Device& device) : check_(check), device_(device) {}

  template <class T>
  void memory(const char* name, const Vector<T>& vector) {
    ArgumentCheck members;
    members.stride("stride", vector.size > 1 ? vector.stride : 0);
    members.pointer("data", vector.data, sizeof(T), device_);
    check_.add_within(name, members);
  }

  template <class T>
  void memory(const char* name, const Matrix<T>& matrix, size_t element_bytes = 4) {
    ArgumentCheck members;
    members.stride("row_stride", matrix.row_stride);
    members.stride("column_stride", matrix.column_stride);
    if (!std::is_const_v<T> && members.ok() && matrix.rows > 0 && matrix.columns > 0) {
      members.distinct_elements("strides", std::array{matrix.rows, matrix.columns},
                                std::array{matrix.row_stride, matrix.column_stride});
    }
    if (matrix.columns > 0) members.pointer("data", matrix.data, element_bytes, device_);
    check_.add_within(name, members);
  }

  template <class Array, class... Size>
  void optional(const char* name, const Array& array, Size... element_bytes) {
    if (array.data != nullptr) memory(name, array, element_bytes...);
  }

 private:
  ArgumentCheck& check_;
  const Device& device_;
};

/// The kernel finds a row of an absent array at null too.
template <class T>
Matrix<T> or_zeros(const Matrix<T>& matrix) {
  return matrix.data != nullptr ? matrix : Matrix<T>{};
}

template <class Params>
ArgumentCheck check_scores(const Params& params) {
  ArgumentCheck check;
  check.in_range("logits.rows", params.logits.rows, 0, kTopkMaxRows);
  check.in_range("logits.columns", params.logits.columns, 0, kTopkMaxWidth);
  check.in_range("dtype", static_cast<int>(params.dtype), 0, static_cast<int>(DType::kF16));
  return check;
}

template <class Params>
void check_lengths(const Params& params, ArgumentCheck& check) {
  check.in_range("next_n", params.next_n, 1, kMaxInt);
  check.in_range("compress_ratio", params.compress_ratio, 1, kMaxInt);
  if (!check.ok()) return;
  const int64_t rows = params.logits.rows;
  if (rows % params.next_n != 0) {
    check.add(Status::error(Status::Code::kInvalidArgument,
                            "next_n is %d; allowed: a divisor of logits.rows, which is %" PRId64,
                            params.next_n, rows));
  } else if (params.seq_lens.size != rows) {
    check.equals("seq_lens.size", params.seq_lens.size, rows / params.next_n,
                 "one for each request; or one for each row");
  }
}

template <class T, class Scores>
void check_maxima(const Matrix<T>& maxima, const Scores& logits, ArgumentCheck& check) {
  check.equals("block_maxima.rows", maxima.rows, logits.rows, "logits.rows");
  check.in_range("block_maxima.columns", maxima.columns,
                 (logits.columns + kTopkBlock - 1) / kTopkBlock, kMaxInt);
}

/// `requests` is negative if only the device knows them.
void check_extras(const TopkExtras& extras, const Matrix<int32_t>& out, int64_t requests,
                  ArgumentCheck& check) {
  const auto for_each_request = [&](const char* field, int64_t count) {
    check.in_range(field, count, std::max<int64_t>(requests, 0), requests < 0 ? kMaxInt : requests);
  };
  const auto like_out = [&](const char* name, const auto& matrix) {
    if (matrix.data == nullptr) return;
    ArgumentCheck members;
    members.equals("rows", matrix.rows, out.rows, "out.rows");
    members.equals("columns", matrix.columns, out.columns, "out.columns");
    check.add_within(name, members);
  };
  if (extras.page_table.data != nullptr) {
    for_each_request("page_table.rows", extras.page_table.rows);
    check.in_range("page_table.columns", extras.page_table.columns, 0, kMaxInt);
    check.in_range("page_size", extras.page_size, 1, kMaxInt);
    check.in_range("page_stride", extras.page_stride, 0, kMaxInt);
  }
  if (extras.offsets.data != nullptr)
    check.equals("offsets.size", extras.offsets.size, out.rows, "out.rows");
  like_out("indices", extras.indices);
  like_out("values", extras.values);
  if (extras.prior.data != nullptr) {
    check.in_range("prior.rows", extras.prior.rows, 0, kMaxInt);
    check.equals("prior.columns", extras.prior.columns, out.columns, "out.columns");
    for_each_request("slots.size", extras.slots.size);
  }
}

template <class Params>
void check_selection(const Params& params, ArgumentCheck& check) {
  check.equals("out.rows", params.out.rows, params.logits.rows, "logits.rows");
  check.in_range("out.columns", params.out.columns, 1, kTopkMaxK);
  check.in_range("engine", static_cast<int>(params.engine), 0,
                 static_cast<int>(TopkEngine::kBlockSkipping));
  check.in_range("longest_row", params.longest_row, 0, std::numeric_limits<int64_t>::max());
}

Status check_memory(const KernelArgs& args, DType dtype, const Device& device) {
  ArgumentCheck check;
  ArrayCheck arrays(check, device);
  arrays.memory("out", args.out);
  arrays.memory("logits", args.logits, size_of(dtype));
  arrays.memory(args.is_prefill() ? "row_ends" : "seq_lens", args.ends);
  if (args.is_prefill()) arrays.memory("row_starts", args.starts);
  arrays.optional("hints", args.hints);
  arrays.optional("block_maxima", args.maxima);
  arrays.optional("row_requests", args.row_requests);
  arrays.optional("page_table", args.extras.page_table);
  arrays.optional("offsets", args.extras.offsets);
  arrays.optional("indices", args.extras.indices);
  arrays.optional("values", args.extras.values, size_of(dtype));
  arrays.optional("prior", args.extras.prior);
  if (args.extras.prior.data != nullptr) arrays.memory("slots", args.extras.slots);
  if (args.status != nullptr) check.pointer("status", args.status, 4, device);
  return check.status();
}

Status find_device(const char* field, const void* data, Device& device) {
  const Status found = device_of(data, device);
  return found.ok() ? found : Status::error(found.code(), "%s: %s", field, found.message());
}

template <class Params>
KernelArgs decode_args(const Params& params) {
  return {.logits = params.logits,
          .ends = params.seq_lens,
          .rows_per_length = params.seq_lens.size == params.logits.rows ? 1 : params.next_n,
          .rows_per_request = params.next_n,
          .compress_ratio = params.compress_ratio};
}

void add_extras(TopkExtras extras, KernelArgs& args) {
  extras.indices = or_zeros(extras.indices);
  extras.values = or_zeros(extras.values);
  if (extras.page_stride == 0) extras.page_stride = extras.page_size;
  args.extras = extras;
  args.has_extras = extras.page_table.data != nullptr || extras.offsets.data != nullptr ||
                    extras.indices.data != nullptr || extras.values.data != nullptr ||
                    extras.prior.data != nullptr;
}

template <class Params>
Status plan_and_launch(const Params& params, KernelArgs args, bool has_hints, Stream stream,
                       TopkPlan* launched) {
  if (params.logits.rows == 0) {
    SB_PROBE("topk.launch.no_rows");
    if (launched != nullptr) *launched = {.kernel = "none", .reason = "there are no rows"};
    return {};
  }
  args.out = params.out;
  args.status = params.status;
  add_extras(params.extras, args);
  Device device;
  if (Status status = find_device("out.data", params.out.data, device); !status.ok()) return status;
  if (Status status = check_memory(args, params.dtype, device); !status.ok()) return status;

  const int64_t width = params.logits.columns;
  const TopkBounds bounds = {params.logits.rows,
                             params.longest_row > 0 ? std::min(params.longest_row, width) : width,
                             static_cast<int>(params.out.columns), params.dtype};
  const TopkPlan chosen =
      plan(device, bounds, {params.engine, has_hints, args.maxima.data != nullptr});
  if (launched != nullptr) *launched = chosen;
  return launch_selection(device, chosen, params.dtype, args, stream);
}

Status check_decode(const TopkDecodeParams& params) {
  ArgumentCheck check = check_scores(params);
  check_selection(params, check);
  check_lengths(params, check);
  if (!check.ok()) return check.status();

  const int64_t requests = params.logits.rows / params.next_n;
  if (params.hints.data != nullptr) {
    check.equals("hints.rows", params.hints.rows, requests, "one for each request");
    check.equals("hints.columns", params.hints.columns, params.out.columns, "out.columns");
  }
  if (params.block_maxima.data != nullptr) check_maxima(params.block_maxima, params.logits, check);
  check_extras(params.extras, params.out, requests, check);
  return check.status();
}

Status check_prefill(const TopkPrefillParams& params) {
  ArgumentCheck check = check_scores(params);
  check_selection(params, check);
  const int64_t rows = params.logits.rows;
  check.equals("row_starts.size", params.row_starts.size, rows, "logits.rows");
  check.equals("row_ends.size", params.row_ends.size, rows, "logits.rows");
  const bool has_requests = params.row_requests.data != nullptr;
  if (has_requests)
    check.equals("row_requests.size", params.row_requests.size, rows, "logits.rows");
  check_extras(params.extras, params.out, has_requests ? -1 : rows, check);
  return check.status();
}

}  // namespace
}  // namespace topk

Status topk_decode(const TopkDecodeParams& params, Stream stream, Workspace /*workspace*/,
                   TopkPlan* launched) {
  if (const Status status = topk::check_decode(params); !status.ok()) return status;
  topk::KernelArgs args = topk::decode_args(params);
  args.hints = params.hints;
  args.maxima = params.block_maxima;
  const bool has_hints = params.hints.data != nullptr || params.extras.prior.data != nullptr;
  return topk::plan_and_launch(params, args, has_hints, stream, launched);
}

Status topk_prefill(const TopkPrefillParams& params, Stream stream, Workspace /*workspace*/,
                    TopkPlan* launched) {
  if (const Status status = topk::check_prefill(params); !status.ok()) return status;
  const topk::KernelArgs args = {.logits = params.logits,
                                 .starts = params.row_starts,
                                 .ends = params.row_ends,
                                 .row_requests = params.row_requests};
  return topk::plan_and_launch(params, args, false, stream, launched);
}

Status topk_block_maxima(const TopkMaximaParams& params, Stream stream) {
  ArgumentCheck check = topk::check_scores(params);
  topk::check_lengths(params, check);
  if (check.ok()) topk::check_maxima(params.block_maxima, params.logits, check);
  if (!check.ok() || params.logits.rows == 0 || params.logits.columns == 0) return check.status();

  Device device;
  check.add(topk::find_device("block_maxima.data", params.block_maxima.data, device));
  if (!check.ok()) return check.status();
  topk::ArrayCheck arrays(check, device);
  arrays.memory("block_maxima", params.block_maxima);
  arrays.memory("logits", params.logits, size_of(params.dtype));
  arrays.memory("seq_lens", params.seq_lens);
  if (!check.ok()) return check.status();
  return topk::launch_maxima(device, params.dtype, topk::decode_args(params), params.block_maxima,
                             stream);
}

}  // namespace samebits
