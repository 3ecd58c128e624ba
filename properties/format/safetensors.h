#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "samebits/types.h"

namespace samebits::harness {

/// In the order of DType.
inline std::vector<std::string> stored_float_types() { return {"F32", "BF16", "F16"}; }
inline std::string stored_name_of(DType dtype) {
  return stored_float_types().at(static_cast<size_t>(dtype));
}

/// A row-major tensor whose bytes someone else owns. They need not be aligned.
struct StoredTensor {
  std::string dtype;  ///< As the format spells it: "F32", "BF16", "I32" and so on.
  std::vector<int64_t> shape;
  std::span<const std::byte> bytes;

  /// Of a tensor of floats.
  [[nodiscard]] DType float_type() const;
  /// An I32 or I64 tensor's elements.
  [[nodiscard]] std::vector<int64_t> integers() const;
};

/// A mapped safetensors file. Every problem with it is an InputError that names it.
class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& path);

  [[nodiscard]] bool has(const std::string& name) const { return tensors_.contains(name); }
  /// The tensor must exist, have one of `dtypes`, and have as many bytes as its shape needs.
  [[nodiscard]] const StoredTensor& get(const std::string& name,
                                        const std::vector<std::string>& dtypes) const;

 private:
  std::string source_;
  std::shared_ptr<const void> mapping_;
  std::map<std::string, StoredTensor> tensors_;
};

void write_safetensors(const std::filesystem::path& path,
                       const std::map<std::string, StoredTensor>& tensors);

}  // namespace samebits::harness
