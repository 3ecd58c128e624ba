// Real logits, from a safetensors file that a case names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "properties/format/safetensors.h"
#include "properties/topk/spec.h"

namespace samebits::harness::topk {

class Recording {
 public:
  explicit Recording(const std::filesystem::path& path);

  [[nodiscard]] const Safetensors& file() const { return file_; }
  [[nodiscard]] DType dtype() const { return logits_.float_type(); }
  [[nodiscard]] int64_t rows() const { return logits_.shape[0]; }
  [[nodiscard]] int64_t width() const { return logits_.shape[1]; }
  [[nodiscard]] std::span<const std::byte> scores(int64_t row, int64_t start, int64_t length) const;

  [[nodiscard]] bool has_hints(int k) const {
    return hints_.shape.size() == 2 && hints_.shape[1] == k;
  }
  /// Those of the request that `row` belongs to.
  [[nodiscard]] std::vector<int32_t> hints(int64_t row) const;

 private:
  Safetensors file_;
  StoredTensor logits_;
  StoredTensor hints_;
};

/// Opens `spec.tensors`, and takes from it the dtype, and the width and requests if the spec has
/// none.
void attach_recording(Spec& spec, const std::filesystem::path& folder);

void save_call(LiveCall& call, const std::filesystem::path& path);

/// Writes the rows that `spec` uses to `path`, and returns the spec that names them from beside it.
Spec save_recording(Spec spec, const std::filesystem::path& path);

}  // namespace samebits::harness::topk
