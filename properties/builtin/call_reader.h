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

  template <class Void, size_t kAxes>
  [[nodiscard]] Array<Void, kAxes> array(std::string_view name) const {
    const DLTensor& found = tensor(name, kAxes, 0);
    Array<Void, kAxes> array = {found.data, dtype_of(name)};
    std::copy_n(found.shape, kAxes, array.shape.begin());
    std::copy_n(found.strides, kAxes, array.strides.begin());
    return array;
  }

  /// `T` is void for floats of any type, a 32-bit integer, or a byte for flags.
  template <class T>
  [[nodiscard]] Matrix<T> matrix(std::string_view name) const {
    const DLTensor& found = tensor(name, 2, kIntegerBytes<T>);
    return {static_cast<T*>(found.data), found.shape[0], found.shape[1], found.strides[0],
            found.strides[1]};
  }

  template <class T>
  [[nodiscard]] Vector<T> vector(std::string_view name) const {
    const DLTensor& found = tensor(name, 1, kIntegerBytes<T>);
    return {static_cast<T*>(found.data), found.shape[0], found.strides[0]};
  }

  /// int32, or the low halves of int64.
  [[nodiscard]] Vector<const int32_t> offsets(std::string_view name) const;

  [[nodiscard]] int number(std::string_view name, int fallback) const;
  [[nodiscard]] float real(std::string_view name, float fallback) const;

  /// The first value stands in for a missing option.
  template <class Enum>
  [[nodiscard]] Enum choice(std::string_view name, Enum absent = {}) const {
    const SamebitsOption* option = find_option(name);
    if (option == nullptr) return absent;
    const std::string_view text = option->text != nullptr ? option->text : "a number";
    const auto names = names_of(Enum{});
    if (!contains(names, text))
      throw InputError("{} is {}; allowed: {}", name, text, fmt::join(names, ", "));
    return static_cast<Enum>(std::ranges::find(names, text) - names.begin());
  }

 private:
  template <class T>
  static constexpr size_t kIntegerBytes =
      std::is_void_v<T> ? 0 : sizeof(std::conditional_t<std::is_void_v<T>, char, T>);

  [[nodiscard]] double any_number(std::string_view name, double fallback) const;
  [[nodiscard]] const DLTensor* find_tensor(std::string_view name) const;
  [[nodiscard]] const SamebitsOption* find_option(std::string_view name) const;
  [[nodiscard]] const DLTensor& tensor(std::string_view name, int axes, size_t integer_bytes) const;

  const SamebitsCall& call_;
};

}  // namespace samebits::harness::builtin
