// Turns a row's metadata, whatever it holds, into places that lie inside the arrays.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/kernel.h"
#include "kernels/topk/probes.h"

namespace samebits::topk {

/// Null for an absent matrix.
template <class T>
SB_DEVICE Vector<T> row_of(const Matrix<T>& matrix, int row) {
  return {matrix.data + row * matrix.row_stride, matrix.columns, matrix.column_stride};
}

template <class T, class Void>
SB_DEVICE Matrix<T> as(const Matrix<Void>& matrix) {
  return {static_cast<T*>(matrix.data), matrix.rows, matrix.columns, matrix.row_stride,
          matrix.column_stride};
}

SB_DEVICE void report(const KernelArgs& args, uint32_t status) {
  if (args.status != nullptr) simt::atomic_or(args.status, status);
}

/// Of numbers that are not negative. Most divisors are powers of two, and a row waits for this.
SB_DEVICE int quotient(int value, int divisor) {
  if ((divisor & (divisor - 1)) == 0) return value >> (simt::bit_width(divisor) - 1);
  return static_cast<int>(static_cast<unsigned>(value) / static_cast<unsigned>(divisor));
}

struct Window {
  int start = 0;
  int length = 0;
  bool is_bad = false;
};

/// Where a row's bounds are. That much is known before earlier work has written them.
struct Metadata {
  const int32_t* start;  ///< The same as `end` in decode.
  const int32_t* end;
  int later_drafts;

  static SB_DEVICE Metadata of(const KernelArgs& args, int row) {
    const int entry = quotient(row, args.rows_per_length);
    const int32_t* end = args.ends.data + entry * args.ends.stride;
    return {args.is_prefill() ? args.starts.data + row * args.starts.stride : end, end,
            (entry + 1) * args.rows_per_length - 1 - row};
  }

  [[nodiscard]] SB_DEVICE Window window(const KernelArgs& args) const {
    const auto width = static_cast<int>(args.logits.columns);
    const int32_t first = simt::read_now(start);
    const int32_t last = simt::read_now(end);
    return args.is_prefill() ? prefill_window(first, last, width)
                             : decode_window(last, args.compress_ratio, width);
  }

 private:
  [[nodiscard]] SB_DEVICE Window decode_window(int32_t tokens, int compress_ratio,
                                               int width) const {
    SB_PROBE("topk.window.decode");
    if (tokens < later_drafts) {
      SB_PROBE("topk.window.negative_length");
      return {};
    }
    const int length = quotient(tokens - later_drafts, compress_ratio);
    if (length > width) SB_PROBE("topk.window.clamped_to_width");
    return {0, std::min(length, width)};
  }

  static SB_DEVICE Window prefill_window(int32_t first, int32_t last, int width) {
    SB_PROBE("topk.window.prefill");
    if (last <= first) {
      SB_PROBE("topk.window.empty");
      return {};
    }
    if (first < 0 || last > width) {
      SB_PROBE("topk.window.bad");
      return {.is_bad = true};
    }
    return {first, last - first};
  }
};

/// Negative for a row of padding.
SB_DEVICE int request_of(const KernelArgs& args, int row) {
  const auto& listed = args.row_requests;
  return listed.data != nullptr ? listed.data[row * listed.stride] : row / args.rows_per_request;
}

SB_DEVICE bool is_last_row(const KernelArgs& args, int row) {
  return row + 1 == args.out.rows || request_of(args, row + 1) != request_of(args, row);
}

/// Null if the row's request has no slot.
SB_DEVICE Vector<int32_t> prior_of(const KernelArgs& args, int row) {
  const auto& slots = args.extras.slots;
  if (args.extras.prior.data == nullptr) return {};
  const int request = request_of(args, row);
  if (request < 0) return {};
  const int slot = request < slots.size ? slots.data[request * slots.stride] : INT32_MAX;
  if (slot >= args.extras.prior.rows) {
    SB_PROBE("topk.prior.bad_slot");
    report(args, kStatusBadSlot);
    return {};
  }
  return slot < 0 ? Vector<int32_t>{} : row_of(args.extras.prior, slot);
}

}  // namespace samebits::topk
