#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "properties/errors.h"
#include "properties/format/names.h"
#include "properties/target/arguments.h"
#include "samebits/target.h"
#include "samebits/types.h"

namespace samebits::harness::builtin {

/// Turns a call's tensors and options into the library's types. What does not convert is an
/// InputError; the values themselves are for the launcher to judge.
class CallReader {
 public:
  explicit CallReader(const SamebitsCall& call) : call_(call) {}

  [[nodiscard]] std::string_view op() const { return call_.op; }
  [[nodiscard]] Stream stream() const { return static_cast<Stream>(call_.stream); }
  [[nodiscard]] Workspace workspace() const { return {call_.workspace, call_.workspace_bytes}; }

  [[nodiscard]] bool has(std::string_view tensor) const { return find_tensor(tensor) != nullptr; }
  [[nodiscard]] DType dtype_of(std::string_view name) const;

  /// `T` is void for floats of any type, or a 32-bit integer.
  template <class T>
  [[nodiscard]] Matrix<T> matrix(std::string_view name) const {
    const DLTensor& found = tensor(name, 2, !std::is_void_v<T>);
    return {static_cast<T*>(found.data), found.shape[0], found.shape[1], found.strides[0],
            found.strides[1]};
  }

  template <class T>
  [[nodiscard]] Vector<T> vector(std::string_view name) const {
    const DLTensor& found = tensor(name, 1, !std::is_void_v<T>);
    return {static_cast<T*>(found.data), found.shape[0], found.strides[0]};
  }

  [[nodiscard]] int number(std::string_view name, int fallback) const;

  /// The first value stands in for a missing option.
  template <class Enum>
  [[nodiscard]] Enum choice(std::string_view name) const {
    const SamebitsOption* option = find_option(name);
    if (option == nullptr) return Enum{};
    const std::string_view text = option->text != nullptr ? option->text : "a number";
    const auto names = names_of(Enum{});
    if (!contains(names, text))
      throw InputError("{} is {}; allowed: {}", name, text, fmt::join(names, ", "));
    return static_cast<Enum>(std::ranges::find(names, text) - names.begin());
  }

 private:
  [[nodiscard]] const DLTensor* find_tensor(std::string_view name) const;
  [[nodiscard]] const SamebitsOption* find_option(std::string_view name) const;
  [[nodiscard]] const DLTensor& tensor(std::string_view name, int axes, bool is_int32) const;

  const SamebitsCall& call_;
};

}  // namespace samebits::harness::builtin
