// Turns a row's metadata, whatever it holds, into a window that lies inside the row.
#pragma once

#include <cstdint>

#include "kernels/simt/device.h"
#include "kernels/topk/kernel.h"
#include "kernels/topk/probes.h"

namespace samebits::topk {

struct Window {
  int start;
  int length;
};

SB_DEVICE Window decode_window(const KernelArgs& args, int row) {
  SB_PROBE("topk.window.decode");
  const int request = row / args.rows_per_length;
  const int later_drafts = (request + 1) * args.rows_per_length - 1 - row;
  const int32_t tokens = args.ends.data[request * args.ends.stride];
  if (tokens < later_drafts) {
    SB_PROBE("topk.window.negative_length");
    return {0, 0};
  }
  const int length = (tokens - later_drafts) / args.compress_ratio;
  if (length > args.logits.columns) {
    SB_PROBE("topk.window.clamped_to_width");
    return {0, static_cast<int>(args.logits.columns)};
  }
  return {0, length};
}

SB_DEVICE Window prefill_window(const KernelArgs& args, int row) {
  SB_PROBE("topk.window.prefill");
  const int32_t start = args.starts.data[row * args.starts.stride];
  const int32_t end = args.ends.data[row * args.ends.stride];
  if (end <= start) {
    SB_PROBE("topk.window.empty");
    return {0, 0};
  }
  if (start < 0 || end > args.logits.columns) {
    SB_PROBE("topk.window.bad");
    if (args.status != nullptr && simt::thread_index() == 0) {
      simt::atomic_or(args.status, kStatusBadWindow);
    }
    return {0, 0};
  }
  return {start, end - start};
}

SB_DEVICE Window window_of(const KernelArgs& args, int row) {
  return args.starts.data == nullptr ? decode_window(args, row) : prefill_window(args, row);
}

}  // namespace samebits::topk
