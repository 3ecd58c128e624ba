// A production call, on its way to becoming a case.
#pragma once

#include <filesystem>
#include <map>

#include <span>
#include <string>
#include <vector>

#include "properties/format/names.h"
#include "properties/memory/elements.h"
#include "properties/memory/view.h"
#include "properties/target/arguments.h"
#include "samebits/target.h"

namespace samebits::harness {

/// Whatever is malformed is an InputError. The values are not judged here.
class LiveCall {
 public:
  explicit LiveCall(const SamebitsCall& call);

  [[nodiscard]] const std::string& op() const { return arguments_.op; }
  [[nodiscard]] bool has(const std::string& name) const {
    return arguments_.tensors.contains(name);
  }
  [[nodiscard]] const Tensor& tensor(const std::string& name, size_t axes) const;
  [[nodiscard]] DType dtype_of(const std::string& name) const;
  [[nodiscard]] double number(const std::string& name, double fallback) const;
  [[nodiscard]] int whole_number(const std::string& name, int fallback) const;
  /// The first value stands in for a missing option.
  template <class Enum>
  [[nodiscard]] Enum choice(const std::string& name, Enum absent = {}) const {
    if (!arguments_.options.contains(name)) return absent;
    return static_cast<Enum>(choice_among(name, names_of(Enum{})));
  }

  /// Copies a tensor to the host, and keeps it for `save`.
  Words keep(const std::string& name);
  /// Keeps some lines of it instead, each shaped like `line`.
  void keep_lines(const std::string& name, const Tensor& line, const std::vector<Tensor>& lines);
  void save(const std::filesystem::path& file) const;

  /// How a matrix with these strides sits in its buffer. If no view can say it, the result is the
  /// compact one, and `note` says so.
  View view_of(const std::string& name, int64_t rows, int64_t columns, int64_t row_stride,
               int64_t column_stride);
  View view_of(const std::string& name);
  void note_lost_strides(const std::string& name) { lost_.push_back(name); }
  [[nodiscard]] std::string note() const;

 private:
  struct Kept {
    std::string dtype;
    std::vector<int64_t> shape;
    std::vector<std::byte> bytes;
  };

  [[nodiscard]] size_t choice_among(const std::string& name,
                                    std::span<const std::string_view> names) const;
  void store(const std::string& name, std::vector<int64_t> shape, const Words& words);
  [[nodiscard]] Words fetch(Tensor tensor) const;

  Arguments arguments_;
  bool is_on_gpu_ = false;
  Stream stream_;
  std::map<std::string, Kept> kept_;
  std::vector<std::string> lost_;
};

}  // namespace samebits::harness
