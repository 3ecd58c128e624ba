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
  add_topk_edges(devices, takes);
  return to_json(takes);
}

template <class Params>
Params shared_params(const CallReader& call) {
  Params params;
  params.logits = call.matrix<const void>("logits");
  params.dtype = call.dtype_of("logits");
  params.out = call.matrix<int32_t>("out");
  params.engine = call.choice<TopkEngine>("engine");
  params.longest_row = call.number("longest_row", 0);
  return params;
}

TopkDecodeParams decode_params(const CallReader& call) {
  auto params = shared_params<TopkDecodeParams>(call);
  params.seq_lens = call.vector<const int32_t>("seq_lens");
  params.next_n = call.number("next_n", 1);
  params.compress_ratio = call.number("compress_ratio", 1);
  if (call.has("hints")) params.hints = call.matrix<const int32_t>("hints");
  return params;
}

TopkPrefillParams prefill_params(const CallReader& call) {
  auto params = shared_params<TopkPrefillParams>(call);
  params.row_starts = call.vector<const int32_t>("row_starts");
  params.row_ends = call.vector<const int32_t>("row_ends");
  if (call.has("status")) params.status = call.vector<uint32_t>("status").data;
  return params;
}

Status plan_call(const CallReader& call, SamebitsReport& report) {
  const auto params = shared_params<TopkDecodeParams>(call);
  Device device;
  if (const Status status = device_of(params.out.data, device); !status.ok()) return status;
  const int64_t width = params.logits.columns;
  const TopkBounds bounds = {params.out.rows,
                             params.longest_row > 0 ? std::min(params.longest_row, width) : width,
                             static_cast<int>(params.out.columns)};
  report_plan(plan(device, bounds, {params.engine, call.has("hints")}), report);
  return {};
}

Status run_call(const CallReader& call, SamebitsReport& report) {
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
  return {{topk::kDecode, topk::kPrefill}, takes, plan_call, run_call, samebits::topk::kProbes,
          samebits::topk::take_probe_hits};
}

}  // namespace samebits::harness::builtin
