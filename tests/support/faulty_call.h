// What planted faults work with.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "samebits/target.h"

namespace samebits::test {

inline const SamebitsTarget& sound() {
  static void* library = dlopen(std::getenv("SOUND_TARGET"), RTLD_NOW | RTLD_LOCAL);
  return *reinterpret_cast<decltype(&samebits_target)>(dlsym(library, "samebits_target"))();
}

inline bool capturing = false;
/// The emulated device.
inline std::string profile;

/// A call that a fault may change before it passes it on.
class Call {
 public:
  Call(const SamebitsCall& call, SamebitsReport& report)
      : call_(call),
        report_(report),
        tensors_(call.tensors, call.tensors + call.tensor_count),
        options_(call.options, call.options + call.option_count) {}

  int run() {
    call_.tensors = tensors_.data();
    call_.tensor_count = tensors_.size();
    call_.options = options_.data();
    return code_ = sound().run(&call_, &report_);
  }

  [[nodiscard]] int code() const { return code_; }
  [[nodiscard]] bool is_decode() const { return call_.op == std::string("topk_decode"); }
  [[nodiscard]] auto* workspace() const { return static_cast<uint8_t*>(call_.workspace); }
  [[nodiscard]] void* stream() const { return call_.stream; }
  SamebitsReport& report() { return report_; }

  bool has(std::string_view name) {
    return std::ranges::find(tensors_, name, &SamebitsTensor::name) != tensors_.end();
  }
  DLTensor& tensor(std::string_view name) {
    return std::ranges::find(tensors_, name, &SamebitsTensor::name)->tensor;
  }
  void drop(std::string_view name) {
    std::erase_if(tensors_, [&](const SamebitsTensor& given) { return given.name == name; });
  }
  SamebitsOption& option(std::string_view name) {
    return *std::ranges::find(options_, name, &SamebitsOption::name);
  }

  int64_t rows() { return tensor("out").shape[0]; }
  int64_t k() { return tensor("out").shape[1]; }
  int64_t& width() { return tensor("logits").shape[1]; }
  int32_t& at(std::string_view name, int64_t row, int64_t column = 0) {
    const DLTensor& found = tensor(name);
    const int64_t across = found.ndim == 2 ? column * found.strides[1] : 0;
    return static_cast<int32_t*>(found.data)[row * found.strides[0] + across];
  }

  /// Leaves the right set in the wrong order.
  void swap_first_two(int64_t row) {
    if (k() > 1 && at("out", row, 1) >= 0) std::swap(at("out", row, 0), at("out", row, 1));
  }

  /// Swaps a vector for values that outlive the call, as a captured graph needs.
  void replace(std::string_view name, const std::vector<int32_t>& values) {
    static std::deque<std::vector<int32_t>> kept;
    DLTensor& replaced = tensor(name);
    replaced.data = kept.emplace_back(values).data();
    replaced.dtype.bits = 32;
    replaced.shape[0] = std::ssize(values);
    replaced.strides[0] = 1;
  }

  std::vector<int32_t> lengths(int64_t count) {
    std::vector<int32_t> values(count);
    for (int64_t index = 0; index < count; ++index) {
      values[index] = at("seq_lens", index * tensor("seq_lens").shape[0] / count);
    }
    return values;
  }

 private:
  SamebitsCall call_;
  SamebitsReport& report_;
  std::vector<SamebitsTensor> tensors_;
  std::vector<SamebitsOption> options_;
  int code_ = SAMEBITS_OK;
};

using Faults = std::map<std::string, std::function<void(Call&)>>;

/// Where this exists, the device is gone.
inline constexpr const char* kSickFile = "sick";

Faults campaign_faults();
Faults recurrent_faults();

}  // namespace samebits::test
