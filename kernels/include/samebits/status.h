#pragma once

#include <array>
#include <cstdint>

namespace samebits {

/// The outcome of a call. It owns its text, so returning one never allocates.
class [[nodiscard]] Status {
 public:
  enum class Code : uint8_t {
    kOk,
    kInvalidArgument,    ///< Nothing was launched. The message names the field and its value.
    kUnsupportedDevice,  ///< The library holds no code that the tensors' device can run.
    kDeviceError,        ///< The CUDA runtime reported an error.
  };

  Status() = default;
  [[gnu::format(printf, 2, 3)]] static Status error(Code code, const char* format, ...);

  [[nodiscard]] bool ok() const { return code_ == Code::kOk; }
  [[nodiscard]] Code code() const { return code_; }
  [[nodiscard]] const char* message() const { return message_.data(); }

 private:
  Code code_ = Code::kOk;
  std::array<char, 191> message_{};
};

}  // namespace samebits
