// A whole recurrent target: GDN on the host, with libm and its own order of operations.
//
//   c++ -std=c++23 -O2 -shared -fPIC -fvisibility=hidden -Iproperties/include
//       examples/plain_gdn_target.cpp -o mine.so
//   build/default/samebits check --target mine.so
#include <samebits/target.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

namespace {

// With no "features", calls have compact bf16 tensors, an fp32 state, offsets and slots.
const char* contract() {
  return R"({"device": "cpu", "operators": [{"name": "gdn",
             "properties": ["live", "accuracy", "frame", "poison", "repeat", "alone", "split"]}]})";
}

float widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t narrow(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

class Gdn {
 public:
  explicit Gdn(const SamebitsCall& call) : tensors_(call.tensors, call.tensor_count) {}

  void run() const {
    const DLTensor& state = tensor("state");
    for (int64_t row = 0; row < tensor("read_slots").shape[0]; ++row) {
      const int32_t* offsets = at<int32_t>("offsets", row);
      for (int64_t head = 0; head < state.shape[1]; ++head) {
        auto* s = at<float>("state", *at<int32_t>("read_slots", row), head);
        for (int32_t token = offsets[0]; token < offsets[1]; ++token) step(token, head, s);
      }
    }
  }

 private:
  [[nodiscard]] const DLTensor& tensor(std::string_view name) const {
    return std::ranges::find(tensors_, name, &SamebitsTensor::name)->tensor;
  }

  template <class T>
  [[nodiscard]] T* at(std::string_view name, int64_t first, int64_t second = 0) const {
    const DLTensor& found = tensor(name);
    const int64_t across = found.ndim > 1 ? second * found.strides[1] : 0;
    return static_cast<T*>(found.data) + first * found.strides[0] + across;
  }

  [[nodiscard]] std::vector<float> unit_vector(std::string_view name, int64_t token,
                                               int64_t head) const {
    const int64_t* shape = tensor(name).shape;
    const uint16_t* bits = at<uint16_t>(name, token, head * shape[1] / tensor("v").shape[1]);
    std::vector<float> vector(shape[2]);
    std::transform(bits, bits + shape[2], vector.begin(), widen);
    const float norm =
        std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 1e-6F));
    for (float& element : vector) element /= norm;
    return vector;
  }

  void step(int64_t token, int64_t head, float* s) const {
    const std::vector<float> q = unit_vector("q", token, head);
    const std::vector<float> k = unit_vector("k", token, head);
    const float a = widen(*at<uint16_t>("a", token, head)) + widen(*at<uint16_t>("dt_bias", head));
    const float softplus = a > 20 ? a : std::log1p(std::exp(a));
    const float alpha = std::exp(-std::exp(*at<float>("a_log", head)) * softplus);
    const float beta = 1 / (1 + std::exp(-widen(*at<uint16_t>("b", token, head))));
    const uint16_t* v = at<uint16_t>("v", token, head);
    auto* out = at<uint16_t>("out", token, head);
    for (int64_t line = 0; line < tensor("v").shape[2]; ++line, s += k.size()) {
      for (size_t column = 0; column < k.size(); ++column) s[column] *= alpha;
      const float u = beta * (widen(v[line]) - std::inner_product(k.begin(), k.end(), s, 0.0F));
      for (size_t column = 0; column < k.size(); ++column) s[column] += u * k[column];
      out[line] = narrow(std::inner_product(q.begin(), q.end(), s, 0.0F) /
                         std::sqrt(static_cast<float>(q.size())));
    }
  }

  std::span<const SamebitsTensor> tensors_;
};

int run(const SamebitsCall* call, SamebitsReport* /*report*/) {
  Gdn(*call).run();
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
