// JSON for plain structs. A type has one `describe(Fields&, T&)`, which both reads and writes it.
//
// Reading is strict: an unknown, repeated, mistyped or out-of-range field is an InputError that
// gives the file and the path to the field. Writing leaves out what has its default value.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "properties/format/names.h"

namespace samebits::harness {

struct Bounds {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};

/// A value kept as JSON text, for someone else to read.
struct RawJson {
  std::string text;

  bool operator==(const RawJson&) const = default;
};

/// One JSON value, being read or written.
class Fields {
 public:
  using Visit = std::function<void(Fields&)>;

  static void read(std::string_view text, const std::string& source, const Visit& visit);
  /// With `indent`, objects that fit on a line still take one line.
  static std::string write(const Visit& visit, bool indent = false);

  template <class T>
  void required(std::string_view name, T& value, Bounds bounds = {}) {
    member(name, true, [&](Fields& field) { field.value(value, bounds); });
    required_.emplace_back(name);
  }

  /// For a list, `bounds` apply to its elements.
  template <class T>
  void optional(std::string_view name, T& value, Bounds bounds = {}) {
    member(name, false, [&](Fields& field) { field.value(value, bounds); });
  }

  /// Describes this whole value as a struct.
  template <class T>
  void object(T& value) {
    begin_object();
    describe(*this, value);
    end_object([](Fields& fields) {
      T defaults{};
      describe(fields, defaults);
    });
  }

  [[nodiscard]] bool reading() const { return reading_; }
  [[nodiscard]] bool has(std::string_view name) const;
  /// For a reader that knows only some of an object's fields.
  void allow_others() { others_allowed_ = true; }
  /// `name` is a path below this value, or empty for the value itself.
  [[noreturn]] void fail(std::string_view name, std::string_view problem) const;

 private:
  Fields(nlohmann::ordered_json& json, bool reading, const std::string& source, std::string path);

  template <class T>
  void value(T& value, Bounds bounds) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(choice(static_cast<size_t>(value), names_of(value)));
    } else if constexpr (requires { scalar(value); }) {
      scalar(value);
    } else if constexpr (std::integral<T>) {
      bounds.low = std::max<int64_t>(bounds.low, std::numeric_limits<T>::min());
      bounds.high = std::min<int64_t>(bounds.high, std::numeric_limits<T>::max());
      value = static_cast<T>(integer(value, bounds));
    } else {
      object(value);
    }
  }

  template <class T>
  void value(std::vector<T>& values, Bounds bounds) {
    values.resize(begin_list(values.size()));
    for (size_t index = 0; index < values.size(); ++index)
      element(index).value(values[index], bounds);
  }

  /// As a list.
  template <class T>
  void value(std::set<T>& values, Bounds bounds) {
    std::vector<T> list(values.begin(), values.end());
    value(list, bounds);
    values = {list.begin(), list.end()};
  }

  /// As a list of pairs.
  template <class Key, class T>
  void value(std::map<Key, T>& values, Bounds bounds) {
    std::vector<std::pair<Key, T>> list(values.begin(), values.end());
    value(list, bounds);
    values = {list.begin(), list.end()};
  }

  template <class First, class Second>
  void value(std::pair<First, Second>& pair, Bounds bounds) {
    expect(begin_list(2) == 2, "a list of two");
    element(0).value(pair.first, bounds);
    element(1).value(pair.second, bounds);
  }

  void scalar(std::filesystem::path& value);
  void scalar(bool& value);
  void scalar(double& value);
  void scalar(std::string& value);
  void scalar(RawJson& value);
  int64_t integer(int64_t value, Bounds bounds);
  size_t choice(size_t value, std::span<const std::string_view> names);
  size_t begin_list(size_t size);
  Fields element(size_t index);
  void begin_object();
  void end_object(const Visit& describe_defaults);
  void member(std::string_view name, bool is_required, const Visit& visit);
  void expect(bool holds, std::string_view allowed) const;
  [[nodiscard]] std::string path_to(std::string_view name) const;

  nlohmann::ordered_json& json_;
  bool reading_;
  const std::string& source_;
  std::string path_;
  std::vector<std::string> known_;
  std::vector<std::string> required_;
  bool others_allowed_ = false;
};

template <class T>
T from_json(std::string_view text, const std::string& source) {
  T value{};
  Fields::read(text, source, [&](Fields& fields) { fields.object(value); });
  return value;
}

template <class T>
std::string to_json(T value, bool indent = false) {
  return Fields::write([&](Fields& fields) { fields.object(value); }, indent);
}

}  // namespace samebits::harness
