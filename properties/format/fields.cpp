#include "properties/format/fields.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "properties/errors.h"
#include "properties/format/json.h"

namespace samebits::harness {
namespace {

std::string shortened(const Json& json) {
  const std::string text = json.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= 48 ? text : text.substr(0, 45) + "...";
}

}  // namespace

Fields::Fields(Json& json, bool reading, const std::string& source, std::string path)
    : json_(json), reading_(reading), source_(source), path_(std::move(path)) {}

void Fields::read(std::string_view text, const std::string& source, const Visit& visit) {
  Json json = parse_json(text, source);
  Fields fields(json, true, source, "");
  visit(fields);
}

std::string Fields::write(const Visit& visit, bool indent) {
  Json json;
  const std::string no_source;
  Fields fields(json, false, no_source, "");
  visit(fields);
  return indent ? indented(json) : one_line(json);
}

bool Fields::has(std::string_view name) const { return json_.contains(std::string(name)); }

std::string Fields::path_to(std::string_view name) const {
  return fmt::format("{}{}{}", path_, path_.empty() || name.empty() ? "" : ".", name);
}

void Fields::fail(std::string_view name, std::string_view problem) const {
  const std::string path = path_to(name);
  throw InputError("{}: {} {}", source_, path.empty() ? "the top level" : path, problem);
}

void Fields::expect(bool holds, std::string_view allowed) const {
  if (!holds) fail("", fmt::format("is {}; allowed: {}", shortened(json_), allowed));
}

void Fields::scalar(bool& value) {
  if (!reading_) json_ = value;
  expect(json_.is_boolean(), "true or false");
  value = json_;
}

void Fields::scalar(double& value) {
  if (!reading_) json_ = value;
  expect(json_.is_number() && std::isfinite(static_cast<float>(json_.get<double>())),
         "a number that fp32 can hold");
  value = json_;
}

void Fields::scalar(std::string& value) {
  if (!reading_) json_ = value;
  expect(json_.is_string(), "text");
  value = json_;
}

void Fields::scalar(std::filesystem::path& value) {
  std::string text = value;
  scalar(text);
  value = text;
}

void Fields::scalar(RawJson& value) {
  if (reading_) {
    value.text = one_line(json_);
  } else if (!value.text.empty()) {
    json_ = Json::parse(value.text);
  }
}

int64_t Fields::integer(int64_t value, Bounds bounds) {
  if (!reading_) return json_ = value;
  // Some JSON writers spell every number as a float. Every bound in use is exact in a double.
  const double number = json_.is_number() ? json_.get<double>() : NAN;
  if (number != std::floor(number) || std::abs(number) > 0x1p53 ||
      number < static_cast<double>(bounds.low) || number > static_cast<double>(bounds.high)) {
    expect(false, fmt::format("a whole number from {} to {}", bounds.low, bounds.high));
  }
  return static_cast<int64_t>(number);
}

size_t Fields::choice(size_t value, std::span<const std::string_view> names) {
  if (!reading_) json_ = names[value];
  const auto found = std::ranges::find(names, json_.is_string() ? json_.get<std::string>() : "");
  if (found == names.end()) expect(false, fmt::format("{}", fmt::join(names, ", ")));
  return found - names.begin();
}

size_t Fields::begin_list(size_t size) {
  if (!reading_) json_ = Json::array_t(size);
  expect(json_.is_array(), "a list");
  return json_.size();
}

Fields Fields::element(size_t index) {
  return {json_[index], reading_, source_, fmt::format("{}[{}]", path_, index)};
}

void Fields::begin_object() {
  if (!reading_) json_ = Json::object();
  expect(json_.is_object(), "an object");
}

void Fields::member(std::string_view name, bool is_required, const Visit& visit) {
  known_.emplace_back(name);
  if (reading_ && !has(name)) {
    if (is_required) fail(name, "is missing");
    return;
  }
  Fields field(json_[std::string(name)], reading_, source_, path_to(name));
  visit(field);
}

void Fields::end_object(const Visit& describe_defaults) {
  if (reading_) {
    for (const auto& [name, value] : json_.items()) {
      if (others_allowed_ || contains(known_, name)) continue;
      const std::string quoted = shortened(name);
      fail(quoted.substr(1, quoted.size() - 2),
           fmt::format("is not a field; allowed: {}", fmt::join(known_, ", ")));
    }
    return;
  }
  Json defaults = Json::object();
  Fields default_fields(defaults, false, source_, path_);
  describe_defaults(default_fields);
  for (const auto& [name, value] : defaults.items()) {
    if (has(name) && json_[name] == value && !contains(required_, name)) json_.erase(name);
  }
}

}  // namespace samebits::harness
