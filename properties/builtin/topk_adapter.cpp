#include <algorithm>

#include "kernels/topk/probes.h"
#include "properties/builtin/builtin.h"
#include "properties/builtin/topk_edges.h"
#include "properties/topk/takes.h"
#include "samebits/topk.h"

namespace samebits::harness::builtin {
namespace {

std::string takes(std::span<const NamedDevice> devices) {
  topk::Takes takes;
  takes.dtypes = all_of<DType>();
  takes.engines = all_of<TopkEngine>();
  takes.per_row_lengths = true;
  takes.strided = true;
  takes.extras = true;
  takes.makes_maxima = true;
  add_topk_edges(devices, takes);
  return to_json(takes);
}

/// The switches and `engine` are two ways to say one thing.
TopkEngine engine_of(const CallReader& call) {
  const auto named = call.choice<TopkEngine>("engine");
  const TopkEngine engine =
      topk::engine_from(named, call.op() == topk::kDecode, [&](const char* name) {
        const int value = call.number(name, -1);
        return value < 0 ? std::nullopt : std::optional(value != 0);
      });
  if (named != TopkEngine::kAuto && named != engine) {
    throw InputError("engine is {}; allowed: auto or {}, which {} and its fellows choose",
                     name_of(named), name_of(engine), topk::kSwitchNames[0]);
  }
  return engine;
}

TopkExtras extras_of(const CallReader& call) {
  TopkExtras extras;
  if (call.has("page_table")) {
    extras.page_table = call.matrix<const int32_t>("page_table");
    extras.page_size = call.number("page_size", 1);
    extras.page_stride = call.number("page_stride", 0);
  }
  if (call.has("offsets")) extras.offsets = call.vector<const int32_t>("offsets");
  if (call.has("indices")) extras.indices = call.matrix<int32_t>("indices");
  if (call.has("values")) {
    if (call.dtype_of("values") != call.dtype_of("logits")) {
      throw InputError("values.dtype is {}; allowed: that of logits",
                       name_of(call.dtype_of("values")));
    }
    extras.values = call.matrix<void>("values");
  }
  if (call.has("prior")) {
    extras.prior = call.matrix<int32_t>("prior");
    extras.slots = call.vector<const int32_t>("slots");
  }
  return extras;
}

template <class T>
Matrix<T> maxima_of(const CallReader& call) {
  if (const DType dtype = call.dtype_of("block_maxima"); dtype != DType::kF32)
    throw InputError("block_maxima.dtype is {}; allowed: f32", name_of(dtype));
  const auto [data, rows, columns, row_stride, column_stride] = call.matrix<void>("block_maxima");
  return {static_cast<T*>(data), rows, columns, row_stride, column_stride};
}

template <class Params>
Params scores_params(const CallReader& call) {
  Params params;
  params.logits = call.matrix<const void>("logits");
  params.dtype = call.dtype_of("logits");
  return params;
}

template <class Params>
Params shared_params(const CallReader& call) {
  auto params = scores_params<Params>(call);
  params.out = call.matrix<int32_t>("out");
  params.engine = engine_of(call);
  params.longest_row = call.number("longest_row", 0);
  params.extras = extras_of(call);
  if (call.has("status")) params.status = call.vector<uint32_t>("status").data;
  return params;
}

template <class Params>
Params with_lengths(Params params, const CallReader& call) {
  params.seq_lens = call.vector<const int32_t>("seq_lens");
  params.next_n = call.number("next_n", 1);
  params.compress_ratio = call.number("compress_ratio", 1);
  return params;
}

TopkDecodeParams decode_params(const CallReader& call) {
  auto params = with_lengths(shared_params<TopkDecodeParams>(call), call);
  if (call.has("hints")) params.hints = call.matrix<const int32_t>("hints");
  if (call.has("block_maxima")) params.block_maxima = maxima_of<const float>(call);
  return params;
}

TopkPrefillParams prefill_params(const CallReader& call) {
  auto params = shared_params<TopkPrefillParams>(call);
  params.row_starts = call.vector<const int32_t>("row_starts");
  params.row_ends = call.vector<const int32_t>("row_ends");
  if (call.has("row_requests")) params.row_requests = call.vector<const int32_t>("row_requests");
  return params;
}

TopkMaximaParams maxima_params(const CallReader& call) {
  auto params = with_lengths(scores_params<TopkMaximaParams>(call), call);
  params.block_maxima = maxima_of<float>(call);
  return params;
}

Status plan_call(const CallReader& call, SamebitsReport& report) {
  if (call.op() == topk::kBlockMaxima) return {};
  const auto params = shared_params<TopkDecodeParams>(call);
  Device device;
  if (const Status status = device_of(params.out.data, device); !status.ok()) return status;
  const int64_t width = params.logits.columns;
  const TopkBounds bounds = {params.out.rows,
                             params.longest_row > 0 ? std::min(params.longest_row, width) : width,
                             static_cast<int>(params.out.columns), params.dtype};
  const bool has_hints = call.has("hints") || (call.op() == topk::kDecode && call.has("prior"));
  report_plan(plan(device, bounds, {params.engine, has_hints, call.has("block_maxima")}), report);
  return {};
}

Status run_call(const CallReader& call, SamebitsReport& report) {
  if (call.op() == topk::kBlockMaxima) return topk_block_maxima(maxima_params(call), call.stream());
  TopkPlan launched;
  const Status status =
      call.op() == topk::kDecode
          ? topk_decode(decode_params(call), call.stream(), call.workspace(), &launched)
          : topk_prefill(prefill_params(call), call.stream(), call.workspace(), &launched);
  report_plan(launched, report);
  return status;
}

}  // namespace

Adapter topk_adapter() {
  return {{topk::kDecode, topk::kPrefill},
          takes,
          plan_call,
          run_call,
          samebits::topk::kProbes,
          samebits::topk::take_probe_hits,
          {topk::kBlockMaxima}};
}

}  // namespace samebits::harness::builtin
