// A whole target: fp32 prefill top-K on the host, with its own tie rule and output order.
//
//   c++ -std=c++23 -O2 -shared -fPIC -fvisibility=hidden -Iproperties/include
//       examples/partial_sort_target.cpp -o mine.so
//   build/default/samebits check --target mine.so
#include <samebits/target.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

namespace {

// With no "properties", the target is held to live, accuracy and frame. With no "takes", it gets
// compact fp32 tensors.
const char* contract() { return R"({"device": "cpu", "operators": [{"name": "topk_prefill"}]})"; }

const DLTensor& tensor(const SamebitsCall* call, std::string_view name) {
  const std::span tensors(call->tensors, call->tensor_count);
  return std::ranges::find(tensors, name, &SamebitsTensor::name)->tensor;
}

void select(std::span<const float> scores, std::span<int32_t> out) {
  std::vector<int32_t> order(scores.size());
  std::ranges::iota(order | std::views::reverse, 0);
  const auto chosen = order.begin() + std::min(std::ssize(out), std::ssize(order));
  std::partial_sort(order.begin(), chosen, order.end(), [&](int32_t a, int32_t b) {
    return std::isnan(scores[a]) ? !std::isnan(scores[b]) : scores[a] > scores[b];
  });
  std::fill(std::copy(order.begin(), chosen, out.begin()), out.end(), -1);
}

int run(const SamebitsCall* call, SamebitsReport* /*report*/) {
  const DLTensor& logits = tensor(call, "logits");
  const DLTensor& out = tensor(call, "out");
  const auto* starts = static_cast<const int32_t*>(tensor(call, "row_starts").data);
  const auto* ends = static_cast<const int32_t*>(tensor(call, "row_ends").data);
  for (int64_t row = 0; row < out.shape[0]; ++row) {
    const float* scores = static_cast<const float*>(logits.data) + row * logits.strides[0];
    int32_t* indices = static_cast<int32_t*>(out.data) + row * out.strides[0];
    select({scores + starts[row], scores + ends[row]}, {indices, indices + out.shape[1]});
  }
  return SAMEBITS_OK;
}

}  // namespace

const SamebitsTarget* samebits_target() {
  static SamebitsTarget target;
  target.abi = SAMEBITS_TARGET_ABI;
  target.contract = contract;
  target.run = run;
  return &target;
}
